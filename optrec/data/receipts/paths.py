"""The files of receipts that a user's paths, patterns and folders stand for."""

from collections import Counter
from collections.abc import Iterable

from optrec.core.errors import InputError, listed
from optrec.core.location import Location, PathLike, entries_of, location, matches_of
from optrec.data.naming import SUFFIXES, unzipped_name
from optrec.data.partitioned_table import is_one_table


def receipt_files(paths: Iterable[PathLike], lists: Iterable[Location]) -> list[Location]:
    """Each file once. A folder or a pattern leaves out the lists of products and customers."""
    others = {path.resolve() for path in lists}
    files: dict[Location, Location] = {}
    for path in map(location, paths):
        try:
            found = _files_at(path, others)
        except OSError as error:
            raise InputError(f"{path} cannot be read ({error}). Check that you have access to it.") from error
        stems = Counter((file.parent, unzipped_name(file).stem) for file in found)
        if twice := [file.name for file in found if stems[file.parent, unzipped_name(file).stem] > 1]:
            raise InputError(f"{path} has {listed(twice[:2])}, which may hold the same lines. Name the files to read.")
        files |= {file.resolve(): file for file in found}
    return list(files.values())


def _files_at(path: Location, others: set[Location]) -> list[Location]:
    if not path.exists():
        return [file for file in matches_of(path) if file.resolve() not in others] or [path]
    if not path.is_dir() or is_one_table(path):
        return [path]
    found = [file for file in entries_of(path) if unzipped_name(file).suffix in SUFFIXES]
    found = [file for file in found if not file.name.startswith((".", "~$", "_"))]
    found = [file for file in found if file.resolve() not in others and file.stem.lower() != "readme"]
    if not found:
        raise InputError(f"{path} holds no {listed(SUFFIXES)} files. Name the receipts.")
    return found
