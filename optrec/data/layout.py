"""Where the table lies among a file's rows: below any title, and above any row of totals."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from optrec.data.table import Table, column_name
from optrec.errors import InputError

HEADER_ROWS = 50
"""The header is among this many first rows."""

_USUAL = {"user", "item", "score", "price", "profit", "cost", "demand", "budget", "satisfaction", "quantity"}
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum|summe|gesamt|totaal|totale", re.IGNORECASE)


def known_names(row: Sequence[object], headers: Mapping[str, str]) -> int:
    """How many cells name a usual column, or one of the user's own `headers`."""
    return len({column_name(cell) for cell in row} & {*_USUAL, *headers.values()})


def header_row(rows: Sequence[Sequence[object]], headers: Mapping[str, str]) -> int:
    """The first of the rows with the most known names and, among those, the most words."""

    def likeness(number: int) -> tuple[int, int]:
        words = sum(isinstance(cell, str) and any(map(str.isalpha, cell)) for cell in rows[number])
        return known_names(rows[number], headers), words

    return max(range(min(len(rows), HEADER_ROWS)), key=likeness)


def without_totals(table: Table) -> Table:
    """Drops a last row that is called Total and holds a column's sum. The name alone could be a brand."""
    last = len(table) - 1
    cells = (str(cell).strip() for name in table.columns if last > 0 and (cell := table.cell(name, last)))
    if not _TOTAL.fullmatch(label := next(cells, "")):
        return table
    probe, place = replace(table), f"{table.source}, row {table.lines[last]}"
    for name in table.columns:
        with suppress(InputError), np.errstate(all="ignore"):
            numbers = probe.numbers(name, blanks=True)
            if numbers[last] and np.isclose(np.nansum(numbers[:last]), numbers[last], rtol=1e-4, atol=0):
                return table.slice(0, last).noting(f"{place}: skipped this row of totals.")
    return table.noting(f"{place}: {label!r} is read as data, since it holds no column's sum.")
