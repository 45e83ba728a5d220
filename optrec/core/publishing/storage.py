"""What publishing needs of a local disk or an object store. An entry is a file, or a folder that holds one table."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Protocol

from optrec.core.location import Location, entries_of
from optrec.core.publishing import disk, object_store

Writer = Callable[[Path], object]
"""Writes a file at the local path that it is given."""


class Storage(Protocol):
    """A module whose functions take its own kind of path. `scratch` is a folder for their temporary files."""

    def make_folder(self, folder: Any, /) -> None:
        """Does nothing if it exists."""

    def write(self, file: Any, writer: Writer, scratch: Any, /) -> None:
        """The file appears only once the writer has finished."""

    def duplicate(self, source: Any, target: Any, /) -> None:
        """Copies an entry to a name that is free."""

    def install(self, source: Any, target: Any, scratch: Any, /) -> None:
        """Copies an entry over another. A file replaces a file in one step."""

    def remove(self, entry: Any, scratch: Any, /) -> None:
        """Does nothing if it is absent."""

    def remove_folder(self, folder: Any, /) -> None:
        """Removes as much as it can of a temporary folder, and raises nothing."""

    def locked(self, file: Any, /, *, wait: bool = True) -> AbstractContextManager[bool | None]:
        """Gives True if the lock was taken, False if another process holds it, and None if there are no locks here."""


def storage_of(place: Location) -> Storage:
    return disk if isinstance(place, Path) else object_store


def entries(folder: Location) -> list[Location]:
    """In order of name. A folder that does not exist has none."""
    try:
        return entries_of(folder)
    except FileNotFoundError, NotADirectoryError:
        return []
