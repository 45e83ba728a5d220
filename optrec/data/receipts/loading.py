"""From a shop's tables to tables under our names, with what their other columns say already applied."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from optrec.core.arrays import Bools, Ints
from optrec.core.errors import InputError, counted
from optrec.data import ids
from optrec.data.receipts import ambiguous_columns, currencies, discounts, headers, orders, parsing, statuses
from optrec.data.receipts.mapped import QUALIFIERS, MappedTable
from optrec.data.table import Table, require_headers


@dataclass(frozen=True, eq=False)
class Loaded:
    mapped: list[MappedTable]
    """The files of receipts, under their own headers."""
    parts: list[Table]
    """The same under our names, with money net of discounts and refunds."""
    cancelled: Bools
    """For each line of all the parts, whether its status says that it is no sale."""
    foreign: Bools
    """For each line, whether its money is in another currency than the chosen one."""
    lists: dict[str, Table]
    """The shop's `items` and `users`, where given."""
    withdrawn: Bools | None
    """For each row of the items, whether it is not for sale."""
    aliases: dict[str, str]
    """Our name for each header that is in use."""


def load(
    receipts: Sequence[Table],
    lists: Mapping[str, Table],
    chosen: Mapping[str, str],
    beside: Sequence[Table],
    currency: str | None,
    skip_status: Collection[str],
) -> Loaded:
    """`chosen` has the headers that the user named, which may also be those of the tables `beside` these."""
    files, mapped_lists = _mapped(receipts, lists, chosen, beside)
    products = mapped_lists.get("items")
    if products is not None:
        ambiguous_columns.refuse_doubtful_list(products)
    numbers = [_numbers_from_text(found) for found in files]
    files = [discounts.with_discount(found, products) for found in files]
    # Files with the same headers have the same meaning, and the longest shows it best.
    by_length = sorted(files, key=lambda found: len(found.table))
    longest = {tuple(found.table.columns): found for found in by_length}
    for found in longest.values():
        ambiguous_columns.refuse_doubtful(found, products)
    with_money = files if products is None else [*files, products]
    statuses.refuse_unknown_words(with_money, skip_status)
    currencies.refuse_mixed(with_money, currency)
    parts = [found.named() for found in files]
    parsing.refuse_unlike(parts)
    has_money = "price" in files[0] or "amount" in files[0]
    if has_money and "quantity" not in files[0] and files[0].is_open("quantity"):
        parts[0] = parts[0].noting("The receipts have no quantity, so each line is one unit.")
    parts = [
        part.with_columns(read | discounts.net_columns(found, products))
        for part, found, read in zip(parts, files, numbers, strict=True)
    ]
    named = {role: found.named() for role, found in mapped_lists.items()}
    withdrawn = None
    if products is not None:
        named["items"], withdrawn = _products(products, named["items"], currency, skip_status)
    for key in ("user", "item"):
        parts = [parsing.without_nulls(part, key, named.get(f"{key}s")) for part in parts]
    cancelled = np.concatenate([statuses.ruled_out(found, skip_status) for found in files])
    if cancelled.all():
        raise statuses.nothing_left(files[0])
    foreign = np.concatenate([currencies.foreign_rows(found, currency) for found in files])
    return Loaded(files, parts, cancelled, foreign, named, withdrawn, _aliases([*files, *mapped_lists.values()]))


def _mapped(
    receipts: Sequence[Table], lists: Mapping[str, Table], chosen: Mapping[str, str], beside: Sequence[Table]
) -> tuple[list[MappedTable], dict[str, MappedTable]]:
    """The files of receipts, and the lists by their role, with the meaning of each column."""
    filled = [table for table in receipts if len(table)]
    if not filled:
        raise InputError("The receipts have no rows. Add some below the header.")
    empty_lists = [table for table in lists.values() if not len(table)]
    if empty_lists:
        raise InputError(f"{empty_lists[0].source} has no rows. Add some below the header.")
    lines = orders.joined(filled, headers.for_role(chosen, "receipts"))
    wanted = {name: header for name, header in chosen.items() if header}
    require_headers([*receipts, *lines, *lists.values(), *beside], wanted)
    headers.refuse_unclear(lines, lists, chosen)
    files = [headers.mapped(table, "receipts", chosen, alone="items" not in lists) for table in lines]
    mapped = {role: headers.mapped(table, role, chosen, alone=False) for role, table in lists.items()}
    for found in sorted(files, key=lambda found: "user" in found):  # a file of orders has no item, and needs none
        found.require("item", "user")
    for role, found in mapped.items():
        found.require(role.removesuffix("s"))
    if any(found.layout for found in files):
        files = [_with_lower_case_emails(found) for found in files]
        mapped = {role: _with_lower_case_emails(found) for role, found in mapped.items()}
    if "items" in mapped and mapped["items"].layout and "name" in mapped["items"]:
        files = [_with_listed_ids(found, mapped["items"]) if found.layout else found for found in files]
    if "users" in mapped and mapped["users"].layout:
        mapped["users"] = _one_row_for_each_user(mapped["users"])
    if "items" in mapped:
        mapped["items"] = currencies.with_currency(mapped["items"])
    return [orders.with_follow_on_rows(currencies.with_currency(found)) for found in files], mapped


def _numbers_from_text(found: MappedTable) -> dict[str, pa.Array]:
    """Read once, here, as the table keeps them for every later step."""
    names = [name for name in ("quantity", "amount", "price", "cost", "profit") if name in found]
    written = [name for name in names if pa.types.is_large_string(found.column(name).type)]
    return {name: pa.array(found.numbers(name), from_pandas=True) for name in written}


def _with_lower_case_emails(found: MappedTable) -> MappedTable:
    """Shop systems keep an address as the customer typed it, which may differ from one order to the next."""
    if "user" not in found or not pa.types.is_large_string(found.column("user").type):
        return found
    column = found.column("user")
    lower = pc.if_else(pc.match_substring(column, "@"), pc.utf8_lower(column), column)
    return replace(found, table=found.table.with_columns({found.header("user"): lower}))


def _with_listed_ids(found: MappedTable, products: MappedTable) -> MappedTable:
    """A line that was sold without a SKU has the product's name for an id. It takes the id that the list has now."""
    written = ids.text(found.column("item"))
    listed = ids.text(products.column("item"))
    place = ids.find(written, ids.text(products.column("name")))
    by_name = (place >= 0) & (ids.find(written, listed) < 0)
    if not by_name.any():
        return found
    column = pc.if_else(by_name, listed.take(np.maximum(place, 0)), written)
    header = f"{found.header('item')} by the list"
    return replace(found, table=found.table.with_columns({header: column})).using("item", header)


def _one_row_for_each_user(found: MappedTable) -> MappedTable:
    """A shop system's list has customers without an address, whom no order can name."""
    codes = ids.encode(found.column("user"))[0]
    rows = np.flatnonzero((codes >= 0) & ~pd.Series(codes).duplicated())
    table = found.table.take(rows)
    if skipped := len(codes) - len(rows):
        table = table.noting(f"{table.source}: {counted(skipped, 'row')} with no id or a repeated one, skipped.")
    return replace(found, table=table)


def _products(
    found: MappedTable, table: Table, currency: str | None, skip_status: Collection[str]
) -> tuple[Table, Bools]:
    """The list with its money in the chosen currency, and which of its rows are not for sale."""
    withdrawn = statuses.ruled_out(found, skip_status)
    if withdrawn.all():
        raise statuses.nothing_left(found)
    money = {name: found.numbers(name) for name in ("price", "cost", "profit") if name in found}
    if "sale_price" in found:
        reduced = found.numbers("sale_price")
        money["price"] = np.where(reduced > 0, reduced, found.numbers("price"))
    if "margin_rate" in found:
        rate = found.numbers("margin_rate")
        share = rate / (100 if (abs(rate) > 1).any() else 1)
        money["profit"] = (money.get("price", np.nan) * share).round(9)
    foreign = currencies.foreign_rows(found, currency)
    table = table.with_columns(
        {name: pa.array(np.where(foreign, np.nan, numbers), from_pandas=True) for name, numbers in money.items()}
    )
    if found.layout or foreign.any():
        rows = _distinct_products(table, withdrawn | foreign)
        return table.take(rows), withdrawn[rows]
    return table, withdrawn


def _distinct_products(table: Table, inferior: Bools) -> Ints:
    """Shop systems let variants share a SKU. An `inferior` row gives way, and so does a copy at the same price."""
    rows = pd.DataFrame({"item": table.labels("item").codes, "inferior": inferior})
    rows["price"] = table.numbers("price", blanks=True) if "price" in table else np.nan
    rows = rows[rows["item"] >= 0].sort_values("inferior", kind="stable")
    gives_way = rows.duplicated(["item", "price"]) | (rows["inferior"] & rows.duplicated("item"))
    return np.sort(rows.index[~gives_way].to_numpy())


def _aliases(tables: Sequence[MappedTable]) -> dict[str, str]:
    return {
        found.header(name): name
        for found in tables
        for name in found.headers
        if name not in QUALIFIERS.get(found.role, ())
    }
