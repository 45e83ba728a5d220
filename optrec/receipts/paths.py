"""The files of receipts that a user's paths, patterns and folders stand for."""

from collections import Counter
from collections.abc import Iterable
from glob import glob
from pathlib import Path

from optrec.data.files import PathLike
from optrec.data.reading import SUFFIXES, unzipped_name
from optrec.errors import InputError, listed


def receipt_files(paths: Iterable[PathLike], lists: Iterable[Path]) -> list[Path]:
    """Each file once. A folder or a pattern leaves out the lists of products and customers."""
    others, files = {path.resolve() for path in lists}, dict[Path, Path]()
    for path in map(Path, paths):
        found = [path]
        if path.is_dir() and path.suffix != ".parquet":
            found = [file for file in sorted(path.iterdir()) if unzipped_name(file).suffix in SUFFIXES]
            found = [file for file in found if not file.name.startswith((".", "~$", "_"))]
            found = [file for file in found if file.resolve() not in others and file.stem.lower() != "readme"]
            if not found:
                raise InputError(f"{path} holds no {listed(SUFFIXES)} files. Name the receipts.")
        elif not path.exists():
            found = [file for file in map(Path, sorted(glob(str(path)))) if file.resolve() not in others] or found
        stems = Counter((file.parent, unzipped_name(file).stem) for file in found)
        if twice := [file.name for file in found if stems[file.parent, unzipped_name(file).stem] > 1]:
            raise InputError(f"{path} has {listed(twice[:2])}, which may hold the same lines. Name the files to read.")
        files |= {file.resolve(): file for file in found}
    return list(files.values())
