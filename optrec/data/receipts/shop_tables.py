"""The items and users tables of an instance, from the shop's lists and its receipts."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from optrec.core import decimals
from optrec.core.arrays import Bools, Floats
from optrec.core.errors import InputError
from optrec.data.number_formats import Notation
from optrec.data.receipts.register import Register
from optrec.data.table import Table, column_name

_DESCRIBING = {"item": ("name", "department", "category", "subcategory", "sub_category", "brand"), "user": ("segment",)}
"""Columns of the receipts that are taken over. Any other may be about the sale, or be personal."""


def shop_table(
    register: Register, kept: Bools, estimates: Mapping[str, Floats], used: Sequence[str], notes: list[str]
) -> pa.Table:
    """The ids, the estimates that are complete, every column of the list, and the `used` columns of the receipts."""
    rows = np.flatnonzero(kept)
    columns = {register.key: register.ids.filter(kept)}
    if (given := register.given) is not None:
        place = pa.array(rows, mask=rows >= len(given))
        for name in given.columns:
            if name == register.key or name in estimates:
                continue
            if (column := _portable(given, name)) is None:
                notes.append(f"Left out {name}, where a mark could separate thousands or decimals. Give --decimal.")
            else:
                columns[name] = column.take(place)
    for name in (*_DESCRIBING[register.key], *map(column_name, used)):
        if name in register.seen and name not in columns:
            columns[name] = register.seen[name].filter(kept)
    columns |= {name: pa.array(values[rows]) for name, values in estimates.items() if not np.isnan(values[rows]).any()}
    if "cost" in columns and "price" in columns and "profit" in columns:
        as_listed = register.numbers("price")[rows] == estimates["price"][rows]
        cost = np.where(as_listed, register.numbers("cost")[rows], np.nan)
        implied = decimals.add(estimates["price"][rows], -estimates["profit"][rows])
        columns["cost"] = pa.array(np.where(np.isnan(cost), implied, cost))
    return pa.table(columns)


def _portable(table: Table, name: str) -> pa.Array | None:
    """A column that means the same beside others with decimal points, or None if nobody can tell what it means."""
    column = table.columns[name]
    mark = "[,.]" if table.notation.doubts_points else ","
    if not pa.types.is_large_string(column.type) or not pc.any(pc.match_substring_regex(column, mark)).as_py():
        return column
    with suppress(InputError):
        return pa.array(table.numbers(name, blanks=True), from_pandas=True)
    with suppress(InputError):
        # If naming a decimal mark makes it readable, it holds unclear numbers. Otherwise it is text.
        replace(table, notation=Notation(".")).numbers(name, blanks=True)
        return None
    return column
