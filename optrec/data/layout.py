"""Where the table lies among a file's rows: below any title, and above any row of totals."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

import numpy as np

from optrec.core.errors import InputError
from optrec.data.id_headers import ID_HEADERS, bare
from optrec.data.table import Table, column_name

HEADER_ROWS = 50
"""The header is among this many first rows."""

_USUAL = {"user", "item", "score", "price", "profit", "cost", "demand", "budget", "satisfaction", "quantity"}
_ID_HEADER = re.compile("|".join(patterns[0] for patterns in ID_HEADERS.values()))
"""Such as `customer_id`. A word such as `product` could as well be a cell of data."""
_SUM = re.compile(r"=(SUM|SUBTOTAL)\(", re.IGNORECASE)
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum|summe|gesamt|totaal|totale", re.IGNORECASE)


def known_names(row: Sequence[object], headers: Mapping[str, str]) -> int:
    """How many cells name a usual column, or one of the user's own `headers`."""
    names = {_name(str(cell)) for cell in row}
    return sum(is_usual or name in headers.values() for name, is_usual in names)


@lru_cache(maxsize=4096)
def _name(cell: str) -> tuple[str, bool]:
    """The cell as a column's name, and whether that is a usual one. A file's first rows are looked at many times."""
    name = column_name(cell)
    return name, name in _USUAL or bool(_ID_HEADER.fullmatch(bare(name)))


def header_row(rows: Sequence[Sequence[object]], headers: Mapping[str, str]) -> int:
    """The first of the rows with the most known names and, among those, the most words."""

    def likeness(number: int) -> tuple[int, int]:
        words = sum(isinstance(cell, str) and any(map(str.isalpha, cell)) for cell in rows[number])
        return known_names(rows[number], headers), words

    return max(range(min(len(rows), HEADER_ROWS)), key=likeness)


def without_totals(table: Table) -> Table:
    """Drops a last row that is called Total and holds a column's sum. The name alone could be a brand.

    It also drops the fence that closes a table pasted from Markdown.
    """
    last = len(table) - 1
    if last < 1:
        return table
    cells = (table.cell(name, last) for name in table.columns)
    label = str(next(filter(None, cells), "")).strip()
    if label == "```":
        return without_totals(table.slice(0, last))
    if not _TOTAL.fullmatch(label):
        return table
    place = f"{table.source}, row {table.lines[last]}"
    probe = replace(table)  # a copy, as a table remembers which of its columns were read as numbers
    if any(_ends_in_sum(probe, name) for name in table.columns):
        return table.slice(0, last).noting(f"{place}: skipped this row of totals.")
    return table.noting(f"{place}: {label!r} is read as data, since it holds no column's sum.")


def _ends_in_sum(table: Table, name: str) -> bool:
    if table.has_formulas and _SUM.match(str(table.cell(name, len(table) - 1))):
        return True
    with suppress(InputError), np.errstate(all="ignore"):
        numbers = table.numbers(name, blanks=True)
        return bool(numbers[-1] and np.isclose(np.nansum(numbers[:-1]), numbers[-1], rtol=1e-4, atol=0))
    return False
