"""Reads tables from the sheets of an Excel workbook."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import pyarrow as pa

from optrec.data.layout import HEADER_ROWS, header_row, known_names
from optrec.data.options import ReadOptions
from optrec.data.table import Table, column_name
from optrec.errors import InputError, listed


def sheet_names(path: Path) -> list[str]:
    with _opened(path) as sheets:
        return [sheet.title for sheet in sheets]


def read_sheet(path: Path, role: str, options: ReadOptions) -> Table:
    """The sheet named after the role, or else the only one that looks like a table."""
    with _opened(path) as sheets:
        sheet = _chosen(path, sheets, role, options)
        source = f"{path}, sheet {sheet.title}" if len(sheets) > 1 else str(path)
        rows = list(_rows(sheet))
    if not any(cell is not None for row in rows for cell in row):
        raise InputError(f"{source} is empty. Add a header, and rows below it.")
    top = header_row(rows, options.headers)
    columns = list(zip_longest(*rows[top:]))
    names = ["" if column[0] is None else str(column[0]) for column in columns]
    table = pa.table([_column(column[1:]) for column in columns], names)
    return Table.from_arrow(source, table, first_line=top + 2).written_in(options.decimal, options.headers)


@contextmanager
def _opened(path: Path) -> Iterator[list[Any]]:
    # Quicker readers turn an error cell such as #DIV/0! into an empty one, which a default would then fill.
    from openpyxl import load_workbook

    try:
        with (
            warnings.catch_warnings(action="ignore"),  # about styles and extensions, which do not matter here
            path.open("rb") as file,
            closing(load_workbook(file, read_only=True, data_only=True)) as book,
        ):
            yield book.worksheets
    except InputError:
        raise
    except Exception as error:  # a damaged workbook raises zip, XML, key, type and value errors alike
        raise InputError(f"{path} cannot be read ({error}). Save it again as .xlsx, with no password.") from error


def _chosen(path: Path, sheets: list[Any], role: str, options: ReadOptions) -> Any:
    found = [sheet for sheet in sheets if column_name(sheet.title) == role] or [
        sheet
        for sheet in sheets
        if len(sheets) == 1 or any(known_names(row, options.headers) for row in islice(_rows(sheet), HEADER_ROWS))
    ]
    if len(found) != 1:
        names = listed(repr(sheet.title) for sheet in found or sheets)
        raise InputError(f"{path} has the sheets {names}. Give the name {role!r} to the one that holds the {role}.")
    return found[0]


def _rows(sheet: Any) -> Iterator[list[Any]]:
    sheet.reset_dimensions()  # some programs record a wrong size, which would cut rows off
    return ([_value(cell) for cell in row] for row in sheet.iter_rows())


def _value(cell: Any) -> Any:
    """A cell's value. The number 7 in the format 000 is the code 007."""
    if type(cell.value) is int and re.fullmatch("00+", cell.number_format or ""):
        return str(cell.value).zfill(len(cell.number_format))
    return cell.value


def _column(cells: Sequence[Any]) -> pa.Array:
    if all(cell is None or (type(cell) in (int, float) and abs(cell) < 2**53) for cell in cells):
        return pa.array(cells)
    return pa.array([None if cell is None else _text(cell) for cell in cells], pa.large_string())


def _text(cell: Any) -> str:
    text = str(cell).strip()
    # A fourth decimal keeps the number 1.234 from being taken for text with a thousands separator.
    return f"{text}0" if isinstance(cell, float) and re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text) else text
