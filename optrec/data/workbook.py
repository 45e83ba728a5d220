"""Reads tables from the sheets of an Excel workbook."""

import io
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import islice, zip_longest
from typing import Any
from zipfile import ZipFile

import pyarrow as pa

from optrec.core.errors import InputError, listed
from optrec.core.location import Location
from optrec.data.layout import HEADER_ROWS, header_row, known_names
from optrec.data.naming import refuse_similar_sheets
from optrec.data.read_options import ReadOptions
from optrec.data.table import Table, column_name

# openpyxl's quick mode shows neither merged ranges nor whether a value came from a formula, so the XML is searched.
_MERGED = re.compile(rb"""mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)""")
_FORMULA = re.compile(rb"f(?<=[<:]f)[\s>/]")
"""The opening tag of a formula. Starting with the rare letter makes the search quick."""
_VALUED_FORMULA = re.compile(rb"(?:</f>|<f\s[^>]*/>)<v>(?!0?<)")
"""A formula with a saved value that is neither empty nor 0."""
_NOT_CALCULATED = re.compile(rb'fullCalcOnLoad="(1|true)"|calcOnSave="(0|false)"')
"""How a library that cannot calculate marks its workbooks. XlsxWriter saves 0 as the value of every formula."""
_ORDER_TOTAL = re.compile("total|amount|sales|revenue")


def sheet_names(path: Location) -> list[str]:
    """Reads no cells."""
    from openpyxl.reader.excel import ExcelReader

    with _readable(path):
        reader = ExcelReader(io.BytesIO(path.read_bytes()), read_only=True, keep_links=False)
        reader.read_manifest()
        reader.read_workbook()
        return [sheet.name for sheet, part in reader.parser.find_sheets() if "chartsheet" not in part.Type]


def read_sheet(path: Location, role: str, options: ReadOptions) -> Table:
    """The sheet named after the role, or else the only one that looks like a table."""
    content = path.read_bytes()
    with _opened(path, content) as sheets:
        sheet = _chosen(path, sheets, role, options)
        source = f"{path}, sheet {sheet.title}" if len(sheets) > 1 else str(path)
        rows = list(_rows(sheet))
        with sheet._get_source() as file:
            xml = file.read()
        formulas = {}
        if len(_FORMULA.findall(xml)) > len(_VALUED_FORMULA.findall(xml)):
            formulas = _uncalculated(path, content, sheet)
    for (row, column), formula in formulas.items():
        rows[row][column] = formula
    if not any(cell is not None for row in rows for cell in row):
        raise InputError(f"{source} is empty. Add a header, and rows below it.")
    top = header_row(rows, options.headers)
    _fill_merged(rows, [cells.decode() for cells in _MERGED.findall(xml)], top, role)
    columns = list(zip_longest(*rows[top:]))
    names = ["" if column[0] is None else str(column[0]) for column in columns]
    cells = pa.table([_column(column[1:]) for column in columns], names)
    table = replace(Table.from_arrow(source, cells, first_line=top + 2), has_formulas=bool(formulas))
    return table.written_in(options.decimal, options.headers)


def _uncalculated(path: Location, content: bytes, saved: Any) -> dict[tuple[int, int], str]:
    """The formulas that have no saved value, or only a placeholder, by their row and column from 0."""
    with ZipFile(io.BytesIO(content)) as archive:
        books = [name for name in archive.namelist() if name.endswith("workbook.xml")]
        placeholders = any(_NOT_CALCULATED.search(archive.read(name)) for name in books)

    def is_missing(cell: Any) -> bool:
        if cell.value is None:
            return placeholders or cell.data_type != "str"  # a formula may come to empty text
        return placeholders and str(cell.value) in ("0", "0.0", "00:00:00")  # the last is 0 in a date's format

    found = {}
    with _opened(path, content, values=False) as sheets:
        written = next(sheet for sheet in sheets if sheet.title == saved.title)
        written.reset_dimensions()
        for row, (cells, values) in enumerate(zip(written.iter_rows(), saved.iter_rows(), strict=True)):
            for column, (cell, value) in enumerate(zip(cells, values, strict=True)):
                if cell.data_type == "f" and is_missing(value):
                    found[row, column] = "=" + str(getattr(cell.value, "text", cell.value)).removeprefix("=")
    return found


def _fill_merged(rows: list[list[Any]], ranges: Sequence[str], top: int, role: str) -> None:
    """Gives every cell of a merged range the value that is shown across it. `top` is the header's row, from 0."""
    from openpyxl.utils.cell import range_boundaries

    if not ranges:
        return
    width = max(map(len, rows))
    for row in rows:
        row += [None] * (width - len(row))
    for cells in ranges:
        left, first, right, last = [number - 1 for number in range_boundaries(cells) if number]  # from 0
        if first >= len(rows) or left >= width:
            continue
        value = rows[first][left]
        if first <= top <= last:  # a header that is two rows high
            rows[first][left] = None
            rows[top][left] = value
        # An order's total that spans its lines must not count once for each.
        elif first > top and not (role == "receipts" and _ORDER_TOTAL.search(column_name(rows[top][left]))):
            for row in rows[first : last + 1]:
                row[left : right + 1] = [value] * len(row[left : right + 1])


@contextmanager
def _opened(path: Location, content: bytes, *, values: bool = True) -> Iterator[list[Any]]:
    """The sheets, whose formulas give their saved values, or else their text."""
    # Quicker readers turn an error cell such as #DIV/0! into an empty one, which a default would then fill.
    from openpyxl import load_workbook

    with _readable(path), closing(load_workbook(io.BytesIO(content), read_only=True, data_only=values)) as book:
        yield book.worksheets


@contextmanager
def _readable(path: Location) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which do not matter here
            yield
    except InputError:
        raise
    except Exception as error:  # a damaged workbook raises zip, XML, key, type and value errors alike
        raise InputError(f"{path} cannot be read ({error}). Save it again as .xlsx, with no password.") from error


def _chosen(path: Location, sheets: list[Any], role: str, options: ReadOptions) -> Any:
    def looks_like_table(sheet: Any) -> bool:
        return any(known_names(row, options.headers) for row in islice(_rows(sheet), HEADER_ROWS))

    found = [sheet for sheet in sheets if column_name(sheet.title) == role]
    if not found:
        found = sheets if len(sheets) == 1 else list(filter(looks_like_table, sheets))
    if len(found) != 1:
        names = listed(repr(sheet.title) for sheet in found or sheets)
        raise InputError(f"{path} has the sheets {names}. Give the name {role!r} to the one that holds the {role}.")
    if role == "exclusions":
        refuse_similar_sheets(path, [sheet.title for sheet in sheets if sheet is not found[0]], role, found[0].title)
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
