"""`Storage` in an object store, which has no renaming, links or locks, but writes each object in one step."""

import shutil
import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path

from optrec.core.location import RemotePath
from optrec.core.workers import worker_pool

_LARGEST_COPY = 5 * 10**9
"""S3 copies no larger object in one request."""
_CHUNK = 2**23
_COPIES_AT_ONCE = 16


def make_folder(folder: RemotePath) -> None:
    folder.filesystem.create_dir(folder.path)


def write(file: RemotePath, writer: Callable[[Path], object], _scratch: RemotePath) -> None:
    with tempfile.TemporaryDirectory(prefix="optrec-") as folder:
        local = Path(folder, f"upload{file.suffix.lower()}")
        writer(local)
        _stream(local, file)


def duplicate(source: RemotePath, target: RemotePath) -> None:
    if source.is_dir():
        make_folder(target)
        with worker_pool(_COPIES_AT_ONCE) as pool:
            list(pool.map(lambda part: duplicate(part, target / part.name), source.iterdir()))
    elif source.filesystem.get_file_info(source.path).size > _LARGEST_COPY:
        _stream(source, target)
    else:
        source.filesystem.copy_file(source.path, target.path)


def install(source: RemotePath, target: RemotePath, scratch: RemotePath) -> None:
    if source.is_dir() or target.is_dir():
        remove(target, scratch)
    duplicate(source, target)


def remove(entry: RemotePath, _scratch: RemotePath) -> None:
    if entry.is_dir():
        entry.filesystem.delete_dir(entry.path)
    else:
        entry.unlink(missing_ok=True)


def remove_folder(folder: RemotePath) -> None:
    with suppress(OSError):
        remove(folder, folder)


def locked(_file: RemotePath, *, wait: bool = True) -> AbstractContextManager[None]:
    return nullcontext()


def _stream(source: Path | RemotePath, target: RemotePath) -> None:
    with source.open("rb") as reader, target.open("wb") as upload:
        shutil.copyfileobj(reader, upload, _CHUNK)
