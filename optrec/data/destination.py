"""One output file, written whole or not at all, and never over an input."""

import os
import uuid
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from optrec.errors import InputError


@dataclass(frozen=True)
class Destination:
    path: Path

    @classmethod
    def of(cls, path: str | os.PathLike[str], suffixes: Sequence[str], inputs: Iterable[Path] = ()) -> "Destination":
        """Refuses a path that cannot be used, so that this is known before any work is done."""
        path = Path(path)
        if path.suffix.lower() not in suffixes:
            raise InputError(f"Cannot write {path}. Name a file that ends in {' or '.join(suffixes)}.")
        if not os.path.isdir(path.parent):
            raise InputError(f"Cannot write {path}: there is no folder {path.parent}. Make it, or choose another.")
        target = Path(os.path.realpath(path))
        for source in filter(os.path.exists, inputs):
            if source.resolve() in target.parents or (os.path.exists(target) and target.samefile(source)):
                raise InputError(f"Cannot write {path}: {source} is an input. Choose another name.")
        if os.path.exists(target) and not target.is_file():
            raise InputError(f"Cannot write {path}: it is not a file. Choose another name.")
        return cls(path)

    def write(self, writer: Callable[[Path], object]) -> None:
        """Has the writer fill a hidden file with the same ending, which then takes this one's place."""
        target = Path(os.path.realpath(self.path))
        draft = target.with_name(f".optrec-{uuid.uuid4().hex[:12]}{self.path.suffix.lower()}")
        try:
            writer(draft)
            draft.replace(target)
        except OSError as error:
            raise InputError(
                f"Cannot write {self.path}: {error.strerror or error}. Nothing there was changed."
            ) from error
        finally:
            draft.unlink(missing_ok=True)
