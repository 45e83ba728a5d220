"""Reads one table from a file."""

from pathlib import Path

import pyarrow as pa
from pyarrow import csv

from optrec.data.table import Table
from optrec.errors import InputError, listed

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
SUFFIXES = (*_SEPARATORS, ".parquet")


def read_table(path: Path) -> Table:
    """Reads a CSV, TSV or Parquet file, or a folder of Parquet parts. CSV cells stay text."""
    suffix = ".parquet" if path.is_dir() else path.suffix.lower()
    if not path.exists():
        raise InputError(f"{path}: there is no such file.")
    if suffix not in SUFFIXES:
        raise InputError(f"{path}: tables are read from {listed(SUFFIXES)} files. Save it as one of those.")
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
