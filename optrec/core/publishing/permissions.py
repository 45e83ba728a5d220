"""A rewritten file is open to the same people as the file that it replaces."""

import os
import shutil
import stat
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path


def inherit(new: Path, folder: Path, earlier: Collection[str]) -> None:
    """From the earlier entry of the same name or, if the format has changed, from the one with the same stem."""
    same_stem = [name for name in earlier if Path(name).stem == new.stem]
    if not same_stem:
        return
    old = folder / (new.name if new.name in same_stem else same_stem[0])
    pairs = []
    if old.is_dir() and new.is_dir():
        old_parts = [part for part in old.iterdir() if part.is_file()]
        if old_parts:
            first_part = min(old_parts)
            pairs = [(first_part, part) for part in new.iterdir()]
    pairs.append((old, new))
    for source, entry in pairs:
        copy(source, entry)
        with suppress(OSError):
            os.utime(entry)  # it is new, though `copy` gave it the earlier times


def make_private(folder: Path) -> None:
    with suppress(OSError):  # some disks, such as FAT, have no permissions
        folder.chmod(stat.S_IMODE(folder.stat().st_mode) & ~0o077)


def copy(old: Path, new: Path) -> None:
    """Copies the owners, the mode, any access control list and the times, as far as the disk and the user allow."""
    before = old.stat()
    mode = stat.S_IMODE(before.st_mode)
    if new.is_dir() and not old.is_dir():
        mode |= (mode & 0o444) >> 2  # whoever may read a folder also needs to enter it
    elif old.is_dir() and not new.is_dir():
        mode &= 0o666
    _copy_owners(before, new)
    if new.stat().st_gid != before.st_gid:
        mode &= ~0o070 | (mode & 0o007) << 3  # another group gets no more than everyone had
    with suppress(OSError):
        shutil.copystat(old, new)
    with suppress(OSError):
        new.chmod(mode)


def _copy_owners(before: os.stat_result, new: Path) -> None:
    """As far as this user may: anyone can choose among their own groups, but only root can give a file away."""
    if hasattr(os, "chown"):
        with suppress(OSError):
            os.chown(new, -1, before.st_gid)
            os.chown(new, before.st_uid, -1)
