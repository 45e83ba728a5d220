"""Which column of a shop's export is which. `--column` decides; else our own name; else a usual header."""

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

import pyarrow as pa

from optrec.data.table import Table
from optrec.errors import InputError, listed
from optrec.receipts.times import TIME_OF_DAY, is_clock

_ID = "(id|key|no|nr|number|code)"
_UNIT = "(usd|eur|gbp)?"
_COUNT = "(qty|quantity|units)"
_LIKE_A_COUNT = "qty|quantit|units(_|$)|items_?sold|^(count|pieces|pcs|menge|anzahl|aantal|qté|cantidad)$"
_OCCASION = "(order|invoice|transaction|purchase|sale|event)?"
# Each name has patterns in order of preference, for a header without its spaces and punctuation.
_USUAL = {
    "user": (f"(user|customer|cust|client|household|member|visitor|shopper){_ID}", "customer|client|household"),
    "item": (f"(item|product|article|movie|sku|stock){_ID}|(lineitem)?sku", "product|article"),
    "basket": (f"(basket|order|invoice|receipt|transaction){_ID}", "order|invoice|receipt"),
    "time": (f"{_OCCASION}(timestamp|datetime|date)|createdat", f"{_OCCASION}time"),
    "quantity": (f"((order|unit|item|lineitem|sale|net|total)s?)?{_COUNT}(sold|ordered|shipped|bought|purchased)?",),
    "amount": (f"(sales|salesvalue|salesamount|lineamount|linetotal|revenue){_UNIT}",),
    "price": (f"(unit|item|lineitem|list|retail)?price{_UNIT}",),
    "cost": (f"(unit|item)cost{_UNIT}",),
    "event": ("eventtype|action",),
    "name": ("(product|item|lineitem)name", "title", "(product|item)?description"),
    "category": ("(product|item)category",),
}
_ROLES = {
    "receipts": tuple(_USUAL),
    "items": ("item", "name", "category", "price", "cost"),
    "users": ("user",),
    "scores": ("user", "item"),
    "picks": ("user", "item"),
}
_MISLEADING = {"time": "it is beside a date, and not like 15:04", "name": "it is not shown to go with the item"}
_SAMPLE_ROWS = 20_000


def recognised(table: Table, role: str, headers: Mapping[str, str]) -> Table:
    """The table under our names, with a note of each header that was recognised.

    A name in `headers` may be for one role, as in `items.item`. With an empty header, it is not to be used.
    """
    given = {name: header for name, header in headers.items() if "." not in name}
    given |= {name.partition(".")[2]: header for name, header in headers.items() if name.startswith(f"{role}.")}
    table = _with_time_of_day(table, given.get("time")) if role == "receipts" else table
    table = _set_aside(table.renamed(given), [name for name, header in given.items() if not header])
    chosen = [name for name, header in given.items() if name in table or not header]
    found: dict[str, str] = {}
    for name in (name for name in _ROLES[role] if name not in chosen):
        others = [header for header in table.columns if header not in (*chosen, name)]
        if role == "receipts" and name in table and _misleads(table, name, found.get("item", "item"), others):
            table = _set_aside(table, [name]).noting(f"The receipts' {name} is not used, as {_MISLEADING[name]}.")
        if name not in table and (
            header := _usual(table, name, others) or "id" * (f"{name}s" == role and "id" in table)
        ):
            found[name] = header
    if role == "receipts" and "quantity" not in (*chosen, *found):
        table = _without_quantity(table, not {"price", "amount"}.isdisjoint([*chosen, *found, *table.columns]))
    choices = ", ".join(f"{name}={header}" for name, header in found.items())
    return (
        table.renamed(found).noting(f"Columns of the {role}: {choices}. --column chooses others.") if found else table
    )


def refuse_unclear(tables: Mapping[str, Sequence[Table]], headers: Mapping[str, str]) -> None:
    """A header such as `id` may be the product's in the list, and the line's own in the receipts."""
    for key in ("user", "item"):
        header = headers.get(key, "")
        if f"receipts.{key}" not in headers and any(header in table for table in tables[f"{key}s"]):
            for table in (table for table in tables["receipts"] if header in table and not _matches(key, [header])):
                for other in [key] * (key in table and key != header) or _matches(key, table.columns):
                    raise InputError(
                        f"{table.source} has both {header} and {other}. If {header} is the {key} only in the list, "
                        f"write --column {key}s.{key}={header}. If it is in both, add --column receipts.{key}={header}."
                    )


@contextmanager
def optional(name: str) -> Iterator[None]:
    """Adds to a complaint about a column that it may not be what it seems."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{error} If that column is no {name}, name another, or none: --column {name}=") from None


def _with_time_of_day(table: Table, named: str | None) -> Table:
    """A column of clock times beside a date becomes `time_of_day`."""
    date, clock = _USUAL["time"]
    if named or any(re.fullmatch(date, _bare(header)) for header in table.columns):
        for header in table.columns:
            if header != named and re.fullmatch(clock, _bare(header)) and is_clock(table.columns[header]):
                return table.renamed({TIME_OF_DAY: header})
    return table


def _without_quantity(table: Table, priced: bool) -> Table:
    """To take every line for one unit would make purchases of returns, so a column that may count them is no guess."""
    if "quantity" in table:
        return table
    for header in (header for header in table.columns if re.search(_LIKE_A_COUNT, header)):
        choice = shlex.quote(f"quantity={header}")
        raise InputError(
            f"{table.source}: {header} may be the quantity. If it is, give --column {choice}. "
            "If each line is one unit, give --column quantity="
        )
    return table.noting("The receipts have no quantity, so each line is one unit.") if priced else table


def _set_aside(table: Table, names: Iterable[str]) -> Table:
    return table.renamed({f"{name}_as_given": name for name in names})


def _misleads(table: Table, name: str, item: str, others: Sequence[str]) -> bool:
    """A `time` beside a date is no date itself. A `name` that does not go with the item is someone else's."""
    if name == "time":
        return any(re.fullmatch(_USUAL["time"][0], _bare(header)) for header in others)
    if name != "name" or item not in table or any(pa.types.is_nested(table.columns[x].type) for x in (name, item)):
        return False
    sample = pa.table({"item": table.columns[item], "name": table.columns[name]})[:_SAMPLE_ROWS].drop_null()
    items, pairs = (len(sample.group_by(keys).aggregate([])) for keys in (["item"], ["item", "name"]))
    return pairs - items >= 0.5 * min(items, len(sample) - items)


def _bare(header: str) -> str:
    return re.sub(r"[\W_]", "", header)


def _matches(name: str, headers: Iterable[str]) -> list[str]:
    bare = {header: _bare(header) for header in headers}
    by_pattern = ([header for header in bare if re.fullmatch(pattern, bare[header])] for pattern in _USUAL[name])
    return next(filter(None, by_pattern), [])


def _usual(table: Table, name: str, headers: Iterable[str]) -> str | None:
    matches = _matches(name, headers)
    if len(matches) > 1 and name not in ("name", "category"):
        raise InputError(
            f"{table.source}: {listed(matches)} could each be the {name}. Choose one with --column {name}=HEADER."
        )
    return matches[0] if matches else None
