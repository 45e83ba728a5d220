"""What an order says for all of its lines: in a file of orders, or only in the order's first row."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from optrec.core.arrays import Bools, Ints
from optrec.core.errors import InputError, counted, listed
from optrec.data import ids
from optrec.data.id_headers import bare
from optrec.data.receipts import cells, headers, parsing, times, vendors
from optrec.data.receipts.mapped import MappedTable
from optrec.data.table import Table

_OF_THE_ORDER = ("user", "basket", "time", times.TIME_OF_DAY, times.DAY, "status", "cancelled", "currency")
_SUMS = ".*(total|amount|price|sales|revenue|value|cost|profit|discount|refund(?!ed$)|qty|quantity|units).*"


def joined(tables: Sequence[Table], chosen: Mapping[str, str]) -> list[Table]:
    """The tables of lines, each with the columns of its orders. A table of orders has no item.

    `chosen` has the headers that the user named.
    """
    lines = [table for table in tables if _headers(table, "item", chosen) or vendors.layout_of(table, "receipts")]
    orders = [table for table in tables if table not in lines]
    if not (lines and orders):
        return list(tables)
    return [_with_orders(table, orders, chosen) for table in lines]


def with_follow_on_rows(found: MappedTable) -> MappedTable:
    """Fills in the customer, time and status where only an order's first row has them."""
    names = [name for name in _OF_THE_ORDER if name in found]
    if "basket" not in found or "user" not in found:
        return found
    blank = {name: ids.is_blank(found.column(name)) for name in ("user", "time", "status") if name in found}
    if not any(rows.any() for rows in blank.values()):
        return found
    follows = _follow_on_rows(found, blank)
    if not follows.any() and not found.layout:
        return found
    order: Ints = np.cumsum(~follows, dtype=np.int64)
    table = found.table
    if found.layout:  # its order numbers are never used again, so the rows need not be together
        basket = cells.filled_in_groups(found.column("basket"), order)
        table = table.with_columns({found.header("basket"): basket})
        order = ids.encode(basket)[0]
    of_the_order = [header for name in names for header in found.headers[name]]
    filled = {header: cells.filled_in_groups(table.columns[header], order) for header in of_the_order}
    return replace(found, table=table.with_columns(filled))


def order_numbers(found: MappedTable) -> Ints:
    """A number for each line's order. A line without a basket is an order of its own."""
    number = np.arange(len(found.table))
    if "basket" not in found:
        return number
    basket = ids.encode(found.column("basket"))[0]
    number = np.where(basket < 0, len(number) + number, basket)
    for name in ("user", "time"):
        if name in found:
            codes = ids.encode(found.column(name))[0]
            number = pd.factorize(number * (codes.max() + 2) + codes + 1)[0]
    return number


def _follow_on_rows(found: MappedTable, blank: Mapping[str, Bools]) -> Bools:
    """The rows that leave something blank, and belong to the order of the row above."""
    same_basket = _as_above(found.column("basket"))
    follows = blank["user"] | blank.get("time", False)
    # A status that belongs to the line may be blank anywhere. The order's is blank on all rows but the first.
    if "status" in blank and (blank["status"] == same_basket).all():
        follows = follows | same_basket
    if "time" not in found:
        return np.asarray(follows & same_basket)
    unnumbered = blank["user"] & blank["time"] & ids.is_blank(found.column("basket"))
    # Tills use their numbers again, so a row with a time of its own must have the order's.
    return np.asarray(unnumbered | (follows & same_basket & (blank["time"] | _as_above(found.column("time")))))


def _as_above(column: pa.Array) -> Bools:
    if pa.types.is_nested(column.type):
        return np.zeros(len(column), dtype=np.bool_)
    same = pc.equal(column[1:], column[:-1]).fill_null(False).to_numpy(zero_copy_only=False)
    return np.asarray(np.append(False, same) & ~ids.is_blank(column))


def _headers(table: Table, name: str, chosen: Mapping[str, str]) -> list[str]:
    return [chosen[name]] if chosen.get(name, "") in table else headers.matches(name, table.columns)


def _keys(lines: Table, orders: Table, chosen: Mapping[str, str]) -> tuple[str, str]:
    """The header of the order's id in the lines, and in the orders."""
    in_lines = _headers(lines, "basket", chosen)
    in_orders = _headers(orders, "basket", chosen)
    shared = [(left, right) for left in in_lines for right in orders.columns if bare(left) == bare(right)]
    if "id" in orders and chosen.get("basket", "") not in orders:
        in_orders = ["id"]
    pairs = shared or [(left, right) for left in in_lines for right in in_orders]
    if len(pairs) != 1:
        raise InputError(
            f"{orders.source}: there is no 'item' column. If it holds the orders of the lines in {lines.source}, name "
            "the order's id with --column basket=HEADER. Otherwise name the item with --column item=HEADER, or leave "
            "the file out. Lists of products and customers go with --items and --users."
        )
    return pairs[0]


def _with_orders(lines: Table, orders: Sequence[Table], chosen: Mapping[str, str]) -> Table:
    keys = [_keys(lines, table, chosen) for table in orders]
    key = keys[0][0]
    if _headers(lines, "user", chosen) and not any(_headers(table, "user", chosen) for table in orders):
        orders[0].require("item")
    known = _one_row_each([table.renamed({key: own}) for table, (_, own) in zip(orders, keys, strict=True)], key)
    place = ids.find(lines.columns[key], known[key])
    sources = listed(table.source for table in orders)
    if (place < 0).all():
        raise InputError(
            f"No {key} of {lines.source} is in {sources}. Name the order's id with --column basket=HEADER."
        )
    lines = lines.noting(f"The lines were joined to their orders by {key}.")
    if (place < 0).any():
        skipped = counted(int((place < 0).sum()), "line")
        lines = lines.take(np.flatnonzero(place >= 0)).noting(f"{lines.source}: {skipped} with no order, skipped.")
    added = {}
    for header, column in known.items():
        # An order's total must not be taken for a line's, nor its second number for the basket.
        is_sum = cells.headers_like([header], _SUMS) and not header.startswith("order")
        is_unclear = header in lines or headers.matches("basket", [header])
        if header != key:
            renamed = is_unclear or (is_sum and header not in chosen.values())
            added[f"order_{header}" if renamed else header] = column.take(place[place >= 0])
    columns = lines.columns | {header: column for header, column in added.items() if header not in lines}
    return replace(lines, source=f"{lines.source} (with its orders from {sources})", columns=columns)


def _one_row_each(orders: Sequence[Table], key: str) -> dict[str, pa.Array]:
    """The columns of all the orders. Of an order that is in several files, the last file's row counts."""
    for table in orders:
        _refuse_repeats(table, key)
    codes, names = parsing.joined_labels(orders, key)
    last = np.zeros(len(names), dtype=np.int64)
    last[codes[codes >= 0]] = np.flatnonzero(codes >= 0)
    columns = {header: column.take(last).combine_chunks() for header, column in parsing.stacked(orders).items()}
    return columns | {key: names}


def _refuse_repeats(orders: Table, key: str) -> None:
    codes = orders.labels(key).codes
    if len(repeats := np.flatnonzero(pd.Series(codes).duplicated() & (codes >= 0))):
        problem = f"{key} <{key}> is also in an earlier row, and there is no 'item' column."
        raise orders.fault(repeats, f"{problem} Keep one row for each order, or give --column item=HEADER.")
