"""An output is written in a hidden folder, and published only when it is complete."""

import os
import shutil
import uuid
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from optrec.core.errors import InputError
from optrec.core.location import Location
from optrec.core.publishing import disk, permissions
from optrec.core.publishing.replacement import Replacement
from optrec.core.publishing.storage import Writer, entries, storage_of

_PREFIX = ".optrec-draft-"
_FOLDER_LOCK = ".optrec-lock"
"""Held while a folder's entries change, so that runs take turns."""
_DRAFT_LOCK = "lock"
"""Held as long as a draft's run lives, so that other runs can tell an abandoned draft from one in use."""


@dataclass(frozen=True)
class Draft:
    """An output that is being written. It can be sent to other processes, which then write their own files into it."""

    folder: Location
    """Where it will be published."""
    work: Location
    """Its hidden folder: inside that one or, if that does not exist yet, in the nearest one above it."""
    record: str
    """In an output of several files, the one by which a reader knows that it is whole."""

    @property
    def new(self) -> Location:
        """Everything in this folder is published."""
        return self.work / "new"

    @property
    def scratch(self) -> Location:
        """A folder for temporary files."""
        return self.work / "scratch"

    def write(self, name: str, writer: Writer) -> None:
        self.write_at(self.new / name, writer)

    def write_bytes(self, name: str, content: bytes) -> None:
        self.write(name, lambda file: file.write_bytes(content))

    def write_at(self, file: Location, writer: Writer) -> None:
        storage_of(file).write(file, writer, self.scratch)

    def publish(self, earlier: Callable[[], Collection[str]] = tuple) -> None:
        """Puts the new entries in the folder, in place of any of the same names.

        `earlier` names other entries that must go. It is called once no other run can change the folder.
        """
        if self._became_folder():
            return
        with ExitStack() as stack:
            stack.enter_context(storage_of(self.folder).locked(self.folder / _FOLDER_LOCK))
            _clear_abandoned(self.folder, self.record, own=self.work.name)
            names = {*earlier(), *(entry.name for entry in entries(self.new))}
            present = [name for name in names if (self.folder / name).exists()]
            replacement = Replacement(self.folder / self.work.name)
            stack.callback(_discard_if_possible, replacement)
            if isinstance(self.work, Path) and isinstance(self.folder, Path):
                _prepare_on_disk(self.work, self.folder, present)
            replacement.perform(present, self.record)

    def _became_folder(self) -> bool:
        """On a disk, a folder that does not exist yet is published by one renaming."""
        if not (isinstance(self.work, Path) and isinstance(self.folder, Path)):
            return False
        with disk.locked(self.work.parent / _FOLDER_LOCK):
            if self.folder.exists():
                return False
            self.folder.parent.mkdir(parents=True, exist_ok=True)
            os.replace(self.work / "new", self.folder)
            return True


@contextmanager
def drafting(folder: Location, record: str = "", *, shown: object = None) -> Iterator[Draft]:
    """A draft for a folder that need not exist yet. Errors name `shown`, or else the folder.

    What an earlier run left unfinished there is settled first, so the caller finds a whole output or none.
    """
    try:
        target = Path(os.path.realpath(folder)) if isinstance(folder, Path) else folder
        home = _home(target)
        if home.is_file():
            obstacle = "it" if home == target else home
            raise InputError(f"Cannot write to {shown or folder}: {obstacle} is a file. Name a folder.")
        draft = Draft(target, home / f"{_PREFIX}{uuid.uuid4().hex[:12]}", record)
        storage = storage_of(home)
        with ExitStack() as stack:
            with storage.locked(home / _FOLDER_LOCK):
                _clear_abandoned(home, record)
                storage.make_folder(draft.work)
                stack.callback(_remove_if_settled, Replacement(draft.work))
                stack.enter_context(storage.locked(draft.work / _DRAFT_LOCK))
            if isinstance(draft.work, Path):
                permissions.make_private(draft.work)
            storage.make_folder(draft.new)
            storage.make_folder(draft.scratch)
            yield draft
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"Cannot write to {shown or folder}: {_cause(error)}. Nothing there was lost.") from error


def require_whole(folder: Location, record: str) -> None:
    """For readers. Settles an output that a killed run left half replaced or, failing that, refuses the folder."""
    if not any(replacement.is_unsettled for replacement in _drafts(folder)):
        return
    with storage_of(folder).locked(folder / _FOLDER_LOCK) as taken:
        if taken:
            with suppress(OSError):
                _clear_abandoned(folder, record)
        if any(replacement.record == record for replacement in _drafts(folder)):
            raise InputError(
                f"{folder} is half rewritten, by a command that is still running or was stopped. "
                "Wait for it to end, or run it again."
            )


def is_temporary(entry: Location) -> bool:
    """Whether this is one of the hidden entries that publishing uses."""
    return entry.name.startswith(_PREFIX) or entry.name == _FOLDER_LOCK


def _home(folder: Location) -> Location:
    """Where the draft for a folder goes. A store has no renaming, so there it is always the folder itself."""
    if isinstance(folder, Path):
        return next(place for place in (folder, *folder.parents) if place.exists())
    return folder


def _prepare_on_disk(work: Path, folder: Path, present: Collection[str]) -> None:
    """Gives the new entries their permissions, and puts the draft where the folder's readers can follow links to it."""
    disk.remove_folder(work / "scratch")
    if present:
        for entry in (work / "new").iterdir():
            disk.flush(entry)
            permissions.inherit(entry, folder, present)
    if work.parent != folder:
        os.replace(work, folder / work.name)
    with suppress(OSError):
        shutil.copymode(folder, folder / work.name)


def _drafts(folder: Location) -> list[Replacement]:
    works = [entry for entry in entries(folder) if entry.name.startswith(_PREFIX)]
    return [Replacement(work) for work in works if not (isinstance(work, Path) and disk.is_foreign(work))]


def _clear_abandoned(folder: Location, record: str, own: str = "") -> None:
    """Settles and removes the drafts of runs that have died. The caller holds the folder's lock, if it has one.

    Where there are no locks, nothing shows whether a run is alive. Then only a half-copied output with this record
    is taken as abandoned, so runs that write different outputs never disturb each other.
    """
    for replacement in _drafts(folder):
        if replacement.work.name == own:
            continue
        with storage_of(folder).locked(replacement.work / _DRAFT_LOCK, wait=False) as taken:
            is_abandoned = replacement.record == record if taken is None else taken
            if is_abandoned:
                replacement.settle()
                _remove_if_settled(replacement)


def _discard_if_possible(replacement: Replacement) -> None:
    with suppress(OSError):  # the next run tries again
        replacement.settle()
        _remove_if_settled(replacement)


def _remove_if_settled(replacement: Replacement) -> None:
    with suppress(OSError):
        if not replacement.is_unsettled:
            storage_of(replacement.work).remove_folder(replacement.work)


def _cause(error: OSError) -> str:
    """The system's words, and the name of the user's file if the error is about one."""
    paths = [Path(path) for path in (error.filename2, error.filename) if isinstance(path, str | Path)]
    names = [path.name for path in paths if not any(map(is_temporary, (path, *path.parents)))]
    words = str(error.strerror or error).rstrip(".")
    return f"{words} ({names[0]})" if names else words
