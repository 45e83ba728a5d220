"""One output file, written whole or not at all, and never over an input."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from optrec.core.errors import InputError
from optrec.core.location import Location, PathLike, location
from optrec.core.publishing.draft import drafting
from optrec.core.publishing.storage import Writer


@dataclass(frozen=True)
class Destination:
    path: Location

    @classmethod
    def of(cls, path: PathLike, suffixes: Sequence[str], inputs: Iterable[PathLike] = ()) -> Destination:
        """Refuses a path that cannot be used, so that this is known before any work is done."""
        file = location(path)
        if file.suffix.lower() not in suffixes:
            raise InputError(f"Cannot write {file}. Name a file that ends in {' or '.join(suffixes)}.")
        if isinstance(file, Path) and not os.path.isdir(file.parent):
            raise InputError(f"Cannot write {file}: there is no folder {file.parent}. Make it, or choose another.")
        target = real(file)
        with drafting(target.parent, shown=file):
            sources = [source for source in map(location, inputs) if source.exists()]
            holders = [source for source in sources if real(source) in target.parents]
            source = holders[0] if holders else input_at(target, sources)
            if source:
                raise InputError(f"Cannot write {file}: {source} is an input. Choose another name.")
            if target.exists() and not target.is_file():
                raise InputError(f"Cannot write {file}: it is not a file. Choose another name.")
        return cls(file)

    def write(self, writer: Writer) -> None:
        """The writer fills a temporary file with the same ending, which then takes this one's place."""
        target = real(self.path)

        def write_with_ending(file: Path) -> None:
            named = file.with_suffix(self.path.suffix.lower())  # the target of a link may have another suffix
            writer(named)
            named.replace(file)

        with drafting(target.parent, shown=self.path) as draft:
            draft.write(target.name, write_with_ending)
            draft.publish()


def input_at(output: Location, inputs: Iterable[PathLike]) -> Location | None:
    """An input that replacing this output would lose: the same file, or a part of it."""
    target = real(output)
    for source in map(location, inputs):
        resolved = real(source)
        if target == resolved or target in resolved.parents or _same_file(source, target):
            return source
    return None


def real(place: Location) -> Location:
    """Absolute, and with any symbolic links followed."""
    return Path(os.path.realpath(place)) if isinstance(place, Path) else place


def _same_file(first: Location, second: Location) -> bool:
    """Some disks ignore the case of names, so different paths can be one file."""
    if not (isinstance(first, Path) and isinstance(second, Path)):
        return False
    return os.path.exists(first) and os.path.exists(second) and first.samefile(second)
