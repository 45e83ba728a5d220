"""Reads one table from a file or a folder of parts, on disk or in an object store."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa

from optrec.core.errors import InputError, listed
from optrec.core.location import Location, PathLike, location
from optrec.data.delimited import read_delimited
from optrec.data.delta import open_delta
from optrec.data.layout import without_totals
from optrec.data.naming import SEPARATORS, SUFFIXES, WORKBOOKS, unzipped_name
from optrec.data.parquet import Parquet, open_parts
from optrec.data.partitioned_table import DELTA_LOG, Part, keys_above, parts_of, refuse_part_of_delta, unified
from optrec.data.read_options import ReadOptions
from optrec.data.stored import StoredScores
from optrec.data.table import Table, column_name
from optrec.data.workbook import read_sheet


def read_table(path: PathLike, options: ReadOptions | None = None, role: str = "picks") -> Table:
    """Reads delimited text, Parquet, a workbook's sheet for the role, a folder of such parts, or a Delta table."""
    place = location(path)
    options = options or ReadOptions()
    with _readable(place):
        opened = _opened(place, options, role)
        return opened if isinstance(opened, Table) else _with_notation(opened.table(), options)


def read_scores(place: Location, options: ReadOptions, most_rows: int) -> Table | StoredScores:
    """Like `read_table`, but Parquet files with more than `most_rows` rows stay on disk."""
    with _readable(place):
        opened = _opened(place, options, "scores")
        if isinstance(opened, Table):
            return opened
        if opened.dataset.count_rows() > most_rows:
            return StoredScores.of(opened, options.decimal)
        return _with_notation(opened.table(), options)


@contextmanager
def _readable(place: Location) -> Iterator[None]:
    """Turns other libraries' errors into an InputError that names the file."""
    try:
        yield
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError) as error:  # fsspec raises ValueError
        raise InputError(f"{place} cannot be read ({error}). Check it, or save it again.") from error


def _opened(place: Location, options: ReadOptions, role: str) -> Table | Parquet:
    """Parquet files, whose rows can be read a batch at a time, or else the whole table."""
    if not place.is_dir():
        _require_table_file(place)
        parts = [Part(place, {})]
    elif (place / DELTA_LOG).is_dir():
        delta = open_delta(place)
        return _with_notation(delta, options) if isinstance(delta, Table) else delta
    else:
        parts = parts_of(place)
    if role == "receipts":  # they may be named by a pattern, such as `sales/date=*/*.parquet`
        parts = [Part(part.file, keys_above(part.file) | dict(part.keys)) for part in parts]
    # Hive and Athena give their Parquet parts no suffix.
    parquet = [part for part in parts if unzipped_name(part.file).suffix not in (*SEPARATORS, *WORKBOOKS)]
    if not parquet:
        return _stacked(place, [_text_part(part, options, role) for part in parts])
    if len(parquet) < len(parts):
        other = next(part for part in parts if part not in parquet)
        names = f"{parquet[0].file.name} and {other.file.name}"
        raise InputError(f"{place} has parts of different kinds, such as {names}. Keep only the table's parts in it.")
    refuse_part_of_delta(place)
    return open_parts(place, parts)


def _require_table_file(place: Location) -> None:
    if not place.exists():
        raise InputError(f"{place}: there is no such file.")
    if unzipped_name(place).suffix not in SUFFIXES:
        raise InputError(f"{place}: tables are read from {listed(SUFFIXES)} files. Save it as one of those.")


def _with_notation(table: Table, options: ReadOptions) -> Table:
    return table.written_in(options.decimal, options.headers)


def _text_part(part: Part, options: ReadOptions, role: str) -> Table:
    suffix = unzipped_name(part.file).suffix
    if suffix in WORKBOOKS:
        table = without_totals(read_sheet(part.file, role, options))
    else:
        table = without_totals(read_delimited(part.file, SEPARATORS[suffix], options))
    keys = {column_name(key): pa.scalar(value, pa.large_string()) for key, value in part.keys.items()}
    return table.with_columns({key: pa.repeat(value, len(table)) for key, value in keys.items() if key not in table})


def _stacked(folder: Location, parts: Sequence[Table]) -> Table:
    """The parts' rows, one after another, with their columns matched by name."""
    if len(parts) == 1 and not folder.is_dir():
        return parts[0]
    schema, notes = unified(str(folder), [pa.table(part.columns).schema for part in parts])
    first = parts[0]
    unrelated = [part for part in parts if first.columns.keys().isdisjoint(part.columns)]
    if unrelated:
        raise InputError(f"{unrelated[0].source} has none of the columns of {first.source}. Give each part a header.")
    return Table.stacked(str(folder), parts, schema).noting(*notes)
