"""Which column of a shop's export is which.

`--column` decides first, then the layout of a shop system, then our own name, and then a usual header.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import pyarrow as pa

from optrec.core.errors import InputError, listed
from optrec.data import ids
from optrec.data.id_headers import ID, ID_HEADERS, matching
from optrec.data.receipts import statuses, time_headers, vendors
from optrec.data.receipts.mapped import DISCOUNTS, STATUSES, MappedTable
from optrec.data.receipts.vendors import Layout
from optrec.data.table import Table

_UNIT = "(usd|eur|gbp)?"
_COUNT = "(qty|quantity|units)"
# Each name has patterns in order of preference, for a header without its spaces and punctuation.
_USUAL = {
    **ID_HEADERS,
    "basket": (f"(basket|order|invoice|receipt|transaction){ID}", "order|invoice|receipt"),
    "quantity": (f"((order|unit|item|lineitem|sale|net|total)s?)?{_COUNT}(sold|ordered|shipped|bought|purchased)?",),
    "amount": (
        f"(net(sales|revenue)|sales|salesvalue|salesamount|line(amount|total)|revenue){_UNIT}",
        f"(rowtotal|extended(price|amount)){_UNIT}",
    ),
    "price": (
        f"((unit|item|lineitem|product)?price|price(each|perunit)){_UNIT}",
        f"(list|retail|regular)price{_UNIT}",
    ),
    "cost": (f"((unit|item)cost|costper(unit|item)){_UNIT}",),
    "profit": (),
    "rating": (),
    "engagement": (),
    "event": ("eventtype|action",),
    "name": ("(product|item|lineitem)name", "title", "(product|item)?description"),
    "category": ("(product|item)category",),
}
# In a table with quantities, these could be for the whole line.
_PER_UNIT = {
    "price": (f"(unit|product|item)?(selling|sell|sales?|retail|list)price{_UNIT}",),
    "cost": (f"((product|standard)?cost(price)?|(buy|buying|purchase)price){_UNIT}",),
}
_NAMES = {
    "receipts": tuple(_USUAL),
    "items": ("item", "name", "category", "price", "cost", "profit"),
    "users": ("user",),
    "scores": ("user", "item"),
    "picks": ("user", "item"),
}
_SAMPLE_ROWS = 20_000


def recognised(table: Table, role: str, headers: Mapping[str, str]) -> Table:
    """The table under our names, with a note of the headers that were recognised."""
    return mapped(table, role, headers).named()


def mapped(table: Table, role: str, headers: Mapping[str, str], *, alone: bool = True) -> MappedTable:
    """Finds the column of each name. A name in `headers` may be for one role, as in `items.item`.

    With an empty header, a name is not to be used. `alone` says that there are no tables of other roles.
    """
    layout = vendors.layout_of(table, role)
    table = layout.prepared(table) if layout else table
    given = {name: header for name, header in for_role(headers, role).items() if header in table or not header}
    chosen = {name: (header,) for name, header in given.items() if header}
    found = MappedTable(table, role, chosen, frozenset(given), layout, alone)
    if layout:
        found = _with_layout(found, layout)
    for name in _NAMES[role]:
        if found.is_open(name):
            found = found.using(name, *_usual(found, name))
    if role == "receipts":
        found = time_headers.with_times(_without_strange_name(found))
    return statuses.with_statuses(found)


def for_role(headers: Mapping[str, str], role: str) -> dict[str, str]:
    """The user's choices that apply to the tables of one role."""
    general = {name: header for name, header in headers.items() if "." not in name}
    return general | {name.partition(".")[2]: header for name, header in headers.items() if name.startswith(f"{role}.")}


def matches(name: str, headers: Iterable[str], *, per_unit: bool = False) -> list[str]:
    """The headers that fit a name best. `per_unit` says that the table's money cannot be for several units."""
    headers = list(headers)
    if name in headers:
        return [name]
    patterns = _USUAL[name] + (_PER_UNIT.get(name, ()) if per_unit else ())
    return matching(patterns, headers)


def refuse_unclear(receipts: Sequence[Table], lists: Mapping[str, Table], headers: Mapping[str, str]) -> None:
    """A header such as `id` may be the product's in the list, and the line's own in the receipts."""
    for key in ("user", "item"):
        header = headers.get(key, "")
        in_list = f"{key}s" in lists and header in lists[f"{key}s"]
        if f"receipts.{key}" in headers or not in_list or matches(key, [header]):
            continue
        for table in receipts:
            if header in table and (others := matches(key, table.columns)):
                raise InputError(
                    f"{table.source} has both {header} and {others[0]}. If {header} is the {key} only in the list, "
                    f"write --column {key}s.{key}={header}. If it is in both, add --column receipts.{key}={header}."
                )


def _with_layout(found: MappedTable, layout: Layout) -> MappedTable:
    """The layout decides each name that the user has not, if the table has one of its headers for it."""
    overruled = set(found.settled)
    if "price" in found and "amount" in layout.columns:
        overruled.add("amount")
    if "amount" in found:
        overruled.update(["price", "order_subtotal", *DISCOUNTS])
    for name, wanted in layout.columns.items():
        headers = vendors.present(found.table, wanted)
        if name in overruled or (wanted and not headers):
            continue
        if name not in STATUSES and len(headers) > 1:
            found, headers = _merged(found, headers)
        found = replace(found.using(name, *headers), settled=found.settled | {name})
    return found


def _merged(found: MappedTable, headers: list[str]) -> tuple[MappedTable, list[str]]:
    """With one column that has the first filled cell of each row."""
    table = found.table
    if not ids.is_blank(table.columns[headers[0]]).any():
        return found, headers[:1]
    header = " or ".join(headers)
    return replace(found, table=table.with_columns({header: vendors.first_filled(table, headers)})), [header]


def _usual(found: MappedTable, name: str) -> list[str]:
    one_unit_each = "quantity" not in found and "amount" not in found and name == "price"
    headers = matches(name, found.unused(), per_unit=found.role == "items" or one_unit_each)
    if name in ("name", "category"):
        return headers[:1]
    if len(headers) > 1:
        # Exports have columns that the shop never fills in.
        headers = [header for header in headers if not ids.is_blank(found.table.columns[header]).all()] or headers[:1]
    if len(headers) > 1:
        raise InputError(
            f"{found.table.source}: {listed(headers)} could each be the {name}. "
            f"Choose one with {found.option(name, 'HEADER')}."
        )
    if not headers and found.role == f"{name}s" and "id" in found.table:
        return ["id"]
    return headers


def _without_strange_name(found: MappedTable) -> MappedTable:
    """A column called `name` that does not go with the item is someone else's, such as the customer's."""
    if found.headers.get("name") != ("name",) or "item" not in found or not found.is_open("name"):
        return found
    columns = {name: found.column(name) for name in ("item", "name")}
    if any(pa.types.is_nested(column.type) for column in columns.values()):
        return found
    sample = pa.table(columns)[:_SAMPLE_ROWS].drop_null()
    items = len(sample.group_by("item").aggregate([]))
    pairs = len(sample.group_by(["item", "name"]).aggregate([]))
    if pairs - items < 0.5 * min(items, len(sample) - items):
        return found
    table = found.table.noting("The receipts' name is not used, as it is not shown to go with the item.")
    others = matches("name", found.unused())
    headers = {name: header for name, header in found.headers.items() if name != "name"}
    return replace(found, table=table, headers=headers).using("name", *others[:1])
