"""`Storage` on a local disk, and the further operations that only a disk has."""

import ctypes
import os
import shutil
import stat
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from optrec.core.publishing import permissions

# Linux's constants for the system call renameat2.
_AT_FDCWD = -100
_RENAME_EXCHANGE = 2


def make_folder(folder: Path) -> None:
    folder.mkdir(exist_ok=True)


def write(file: Path, writer: Callable[[Path], object], scratch: Path) -> None:
    """Each attempt has a name of its own, as a worker that was thought lost may still be writing the same file."""
    attempt = scratch / f"{uuid.uuid4().hex}{file.suffix.lower()}"
    writer(attempt)
    os.replace(attempt, file)


def duplicate(source: Path, target: Path) -> None:
    """Gives an entry a second name. Its bytes are copied only if the disk has no hard links."""
    if source.is_dir():
        target.mkdir()
        for part in source.iterdir():
            duplicate(part, target / part.name)
    else:
        with suppress(OSError):
            os.link(os.path.realpath(source), target)
            return
        shutil.copyfile(source, target)
    permissions.copy(source, target)


def install(source: Path, target: Path, scratch: Path) -> None:
    spare = scratch / uuid.uuid4().hex
    duplicate(source, spare)
    move_over(spare, target)


def move_over(source: Path, target: Path) -> None:
    """Replaces the target in one step. Outside Linux, replacing a folder takes two.

    What was there may be left beside the source.
    """
    if os.path.lexists(target) and (_is_folder(source) or _is_folder(target)):
        if _exchanged(source, target):
            return
        os.replace(target, source.with_name(uuid.uuid4().hex))
    os.replace(source, target)


def remove(entry: Path, scratch: Path) -> None:
    if os.path.lexists(entry):
        os.replace(entry, scratch / uuid.uuid4().hex)


def remove_folder(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)


def link(place: Path, destination: Path, scratch: Path) -> None:
    """Puts a symbolic link in an entry's place."""
    spare = scratch / uuid.uuid4().hex
    os.symlink(destination, spare)
    move_over(spare, place)


def is_foreign(entry: Path) -> bool:
    """Whether it is a link, or belongs to another user in a shared folder with the sticky bit, such as /tmp."""
    try:
        is_sticky = bool(entry.parent.stat().st_mode & stat.S_ISVTX)
        return entry.is_symlink() or (is_sticky and entry.stat().st_uid != os.geteuid())
    except FileNotFoundError:  # its own run has just removed it
        return True


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _exchanged(first: Path, second: Path) -> bool:
    """Swaps two entries in one step, which Linux can do. Returns whether it did."""
    swap = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    if swap is None:
        return False
    status: int = swap(_AT_FDCWD, bytes(first), _AT_FDCWD, bytes(second), _RENAME_EXCHANGE)
    return status == 0


def flush(entry: Path) -> None:
    """Waits until the bytes are on the disk, so that a power cut cannot leave an empty file in place of a full one."""
    files = entry.iterdir() if entry.is_dir() else [entry]
    for file in files:
        with file.open("rb+") as content:
            os.fsync(content.fileno())


@contextmanager
def locked(file: Path, *, wait: bool = True) -> Iterator[bool | None]:
    """Holds a lock, which the system releases if this process dies. The file is there only while it is held."""
    with ExitStack() as stack:
        taken: bool | None
        try:
            stack.callback(_release, file, _acquire(file, wait))
            taken = True
        except BlockingIOError:
            taken = False
        except OSError, ImportError:
            taken = None
        yield taken


def _acquire(file: Path, wait: bool) -> int:
    import fcntl

    while True:
        with ExitStack() as stack:
            descriptor = os.open(file, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
            # The last holder removes the file, and a lock on a removed file keeps nobody out.
            with suppress(FileNotFoundError):
                if os.path.samestat(os.fstat(descriptor), os.stat(file)):
                    stack.pop_all()
                    return descriptor


def _release(file: Path, descriptor: int) -> None:
    try:
        with suppress(OSError):
            file.unlink()
    finally:
        os.close(descriptor)
