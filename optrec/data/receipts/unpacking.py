"""Exports that have one row for each order, with its lines in numbered columns or in the text of a cell."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa

from optrec.core.errors import InputError
from optrec.data import ids
from optrec.data.table import Table, column_name


def lines(table: Table, cells: str, line: str, field: str = "", columns: str = "") -> Table:
    """The table with a row for each line, whose fields are in new columns such as `item_quantity`.

    Each argument is a regular expression.
    `cells` matches the headers of the columns whose text holds lines, and `line` matches one line in that text.
    Its named groups are the line's fields, unless `field` matches each name and value within the line.
    `columns` matches headers that have a line's number and a field's name. They count where there are no `cells`.
    """
    packed = [header for header in table.columns if re.fullmatch(cells, header)]
    numbered = [header for header in table.columns if columns and re.fullmatch(columns, header)]
    found = pd.DataFrame(_in_text(table, packed, line, field) if packed else _in_columns(table, numbered, columns))
    if found.empty:
        raise InputError(f"{table.source}: no order has a line. Export the orders with their products.")
    found = found.sort_values("row", kind="stable")
    orders = {header: column for header, column in table.columns.items() if header not in {*packed, *numbered}}
    rows = Table(table.source, orders, table.lines, table.notation, table.notes).take(np.asarray(found.pop("row")))
    fields = {column_name(f"item {name}"): pa.array(cell, pa.large_string()) for name, cell in found.items()}
    return rows.with_columns(fields)


def _in_text(table: Table, headers: list[str], line: str, field: str) -> Iterator[dict[str, object]]:
    for header in headers:
        for row, text in enumerate(ids.text(table.columns[header]).to_pylist()):
            found = list(re.finditer(line, text or "", re.DOTALL))
            if text and not found:
                raise table.fault(np.array([row]), f"{header} is <{header}>. Export one row for each line instead.")
            for match in found:
                # A product's own attributes come after the usual fields, and must not replace them.
                fields = dict(reversed(re.findall(field, match[0]))) if field else match.groupdict()
                yield {**fields, "row": row}


def _in_columns(table: Table, headers: list[str], pattern: str) -> list[dict[str, object]]:
    found: dict[tuple[int, int], dict[str, object]] = {}
    for header in headers:
        number, name = re.findall(pattern, header)[0]
        column = table.columns[header]
        rows = np.flatnonzero(~ids.is_blank(column))
        for row, cell in zip(rows.tolist(), ids.text(column.take(rows)).to_pylist(), strict=True):
            found.setdefault((row, int(number)), {"row": row})[name] = cell
    return list(found.values())
