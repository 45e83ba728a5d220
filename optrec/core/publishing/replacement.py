"""Replaces several entries of a folder as one change, and leaves the folder's other entries alone.

No system call does that, so it takes many steps. The new entries are in the draft's `new`, and the earlier ones are
first duplicated in its `old`. One of two methods follows. After a failure at any step, `settle` finishes or undoes it.

With symbolic links, each name is made a link to `current/NAME`, while `current` is a link to `old`. Pointing `current`
at `new` then changes them all at once, and plain files take the links' place. The folder is never a mixture.

Without links, entries are copied in one by one. The record (such as summary.json) is removed first and added last,
so a folder that has its record is whole. The draft has a file called `copying` until the last step.
"""

import os
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from optrec.core.digest import digest
from optrec.core.location import Location
from optrec.core.publishing import disk
from optrec.core.publishing.storage import entries, storage_of


@dataclass(frozen=True)
class Replacement:
    work: Location
    """The draft's hidden folder, which is inside the folder that changes."""

    @property
    def folder(self) -> Location:
        return self.work.parent

    @property
    def record(self) -> str | None:
        """The record of the output that is being copied in, if one is."""
        marker = self.work / "copying"
        # Another user's draft is private until its replacement begins.
        with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
            return marker.read_bytes().decode()
        return None

    @property
    def is_unsettled(self) -> bool:
        """Whether the folder still depends on the draft."""
        is_linked = isinstance(self.work, Path) and os.path.islink(self.work / "current")
        return is_linked or self.record is not None

    def perform(self, earlier: Collection[str], record: str) -> None:
        """Puts the new entries in place of the earlier ones. `settle` must follow, whether or not this succeeds."""
        storage = storage_of(self.work)
        names = sorted({*earlier, *self._names()})
        if len(names) == 1:
            self._copy("new", names[0])
            return
        storage.make_folder(self.work / "old")
        for name in sorted(earlier):
            storage.duplicate(self.folder / name, self.work / "old" / name)
        if isinstance(self.work, Path) and _begin_linking(self.work):
            for name in names:
                disk.link(self.work.parent / name, _route(self.work, name), self.work)
            disk.link(self.work / "current", Path("new"), self.work)
        else:
            storage.write(self.work / "copying", lambda file: file.write_bytes(record.encode()), self.work)
            self._copy_in("new", names, record)
            (self.work / "copying").unlink()

    def settle(self) -> None:
        """Leaves the folder with plain entries, all earlier or all new, so that the draft can be removed."""
        if (record := self.record) is not None:
            # An entry that is as it was is not touched, as it may be the locked one that caused the failure.
            changed = [name for name in self._names() if not _same(self.work / "old" / name, self.folder / name)]
            if changed:
                self._copy_in("old", changed, record)
            (self.work / "copying").unlink()
        elif isinstance(self.work, Path) and self.is_unsettled:
            for name in self._names():
                if _awaits_entry(self.work, name):
                    self._copy("current", name)
            (self.work / "current").unlink()

    def _names(self) -> list[str]:
        return sorted({entry.name for side in ("old", "new") for entry in entries(self.work / side)})

    def _copy_in(self, side: str, names: Collection[str], record: str) -> None:
        has_record = record in self._names()
        if has_record:
            storage_of(self.work).remove(self.folder / record, self.work)
        for name in sorted(set(names) - {record}):
            self._copy(side, name)
        if has_record:
            self._copy(side, record)

    def _copy(self, side: str, name: str) -> None:
        """Makes the folder's entry like that of one side, which may not have it."""
        storage = storage_of(self.work)
        source = self.work / side / name
        if source.exists():
            storage.install(source, self.folder / name, self.work)
        else:
            storage.remove(self.folder / name, self.work)


def _begin_linking(work: Path) -> bool:
    if os.name == "posix":  # Windows cannot replace a link to a folder in one step
        with suppress(OSError):
            os.symlink("old", work / "current")
    return (work / "current").is_symlink()


def _route(work: Path, name: str) -> Path:
    """Where the folder's link of this name points during the replacement."""
    return Path(work.name, "current", name)


def _awaits_entry(work: Path, name: str) -> bool:
    """Whether the name is a link into this draft, or is missing. Anything else is in place, or is the user's."""
    place = work.parent / name
    return place.readlink() == _route(work, name) if place.is_symlink() else not place.exists()


def _same(first: Location, second: Location) -> bool:
    if first.is_file() and second.is_file():
        return digest(first) == digest(second)
    if first.is_dir() and second.is_dir():
        names = {entry.name for entry in [*entries(first), *entries(second)]}
        return all(_same(first / name, second / name) for name in names)
    return not first.exists() and not second.exists()
