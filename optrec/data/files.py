"""Finding an instance's tables on disk, and reading them."""

import os
from collections.abc import Mapping
from pathlib import Path

import pyarrow as pa
from pyarrow import csv

from optrec import bundled
from optrec.data.instance import Instance
from optrec.data.published import read_published
from optrec.data.table import Table
from optrec.errors import InputError, listed, suggest

PathLike = str | os.PathLike[str]

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_SUFFIXES = (*_SEPARATORS, ".parquet")


def read(
    path: PathLike | None = None,
    *,
    items: PathLike | None = None,
    users: PathLike | None = None,
    scores: PathLike | None = None,
    exclusions: PathLike | None = None,
    columns: Mapping[str, str] | None = None,
    format: str | None = None,
    index: int = 0,
) -> Instance:
    """Reads a folder of tables, a lone items table, or a bundled instance by name.

    The keywords name tables that are elsewhere. `columns` maps names to headers, as in `Instance`.
    With a `format` (knapsack, mknap or gap), the path is a file of research problems, of which `index` picks one.
    """
    named = {"items": items, "users": users, "scores": scores, "exclusions": exclusions}
    files = {role: Path(file) for role, file in named.items() if file is not None}
    if format is not None or index:
        if format is None or path is None or files or columns:
            raise InputError(
                "A published problem is read from one path, with a format and perhaps an index, and no tables."
            )
        return read_published(Path(path), format, index)
    model_file = None
    if path is not None:
        place = locate(path)
        if place.is_file() or place.suffix == ".parquet":
            files.setdefault("items", place)
        else:
            files |= {role: file for role in named if role not in files and (file := _find(place, role))}
            model_file = place / "model.toml" if (place / "model.toml").is_file() else None
    if "items" not in files:
        raise InputError(
            f"{path or 'The instance'} has no items table. Add items.csv or items.parquet, or name one with --items."
        )
    tables = {role: read_table(file) for role, file in files.items()}
    instance = Instance(**tables, columns=columns)
    instance.files, instance.model = tuple(file.absolute() for file in files.values()), model_file
    return instance


def locate(path: PathLike) -> Path:
    """The path itself if it exists, else the bundled instance of that name."""
    if os.path.exists(path):
        return Path(path)
    if found := bundled.instances().get(str(path)):
        return found
    raise InputError(
        f"{path}: there is no such file or folder, and no bundled instance of that name. "
        + suggest(str(path), bundled.instances())
    )


def read_table(path: Path) -> Table:
    """Reads a CSV, TSV or Parquet file, or a folder of Parquet parts. CSV cells stay text."""
    suffix = ".parquet" if path.is_dir() else path.suffix.lower()
    if not path.exists():
        raise InputError(f"{path}: there is no such file.")
    if suffix not in _SUFFIXES:
        raise InputError(f"{path}: tables are read from {listed(_SUFFIXES)} files. Save it as one of those.")
    try:
        if suffix == ".parquet":
            from pyarrow import parquet

            return Table.from_arrow(str(path), parquet.read_table(path))
        return Table.from_arrow(str(path), _read_text(path, _SEPARATORS[suffix]), first_line=2)
    except (pa.ArrowException, UnicodeDecodeError, OSError) as error:
        form = "Parquet" if suffix == ".parquet" else f"UTF-8, with {_SEPARATORS[suffix]!r} between columns"
        raise InputError(f"{path} cannot be read ({error}). Save it as {form} and one header row.") from error


def _read_text(path: Path, separator: str) -> pa.Table:
    # Empty lines are kept for now, so that row numbers are those that an editor shows.
    parse = csv.ParseOptions(delimiter=separator, ignore_empty_lines=False, newlines_in_values=True)
    serial = csv.ReadOptions(use_threads=False)
    with csv.open_csv(path, serial, parse) as header:
        as_text = csv.ConvertOptions(column_types=dict.fromkeys(header.schema.names, pa.large_string()))
    return csv.read_csv(path, serial, parse, as_text)


def _find(folder: Path, role: str) -> Path | None:
    found = [
        file
        for file in sorted(folder.iterdir())
        if file.stem.lower() == role or file.name.lower().startswith(f"{role}.csv.gz")
    ]
    # A table in a form that we cannot read must be refused, not passed over as if it were absent.
    found = [file for file in found if file.suffix.lower() in _SUFFIXES or file.is_dir()] or found
    if len(found) > 1:
        names = listed(file.name for file in found)
        raise InputError(f"{folder} has {names}. Remove one, or choose with --{role}.")
    return found[0] if found else None
