"""Which column of a shop's export is which. `--column` decides; else our own name; else a usual header."""

import re
from collections.abc import Iterable, Mapping

from optrec.data.table import Table
from optrec.errors import InputError, listed

_ID = "(id|key|no|nr|number|code)"
_UNIT = "(usd|eur|gbp)?"
# Each name has patterns in order of preference, for a header without its spaces and punctuation.
_USUAL = {
    "user": (f"(user|customer|cust|client|household|member|visitor|shopper){_ID}", "customer|client|household"),
    "item": (f"(item|product|article|movie|sku|stock){_ID}|sku", "product|article"),
    "basket": (f"(basket|order|invoice|receipt|transaction){_ID}", "order|invoice|receipt"),
    "time": ("(order|invoice|transaction|purchase|sale|event)?(timestamp|datetime|date|time)",),
    "quantity": ("qty|units|(order|unit|item)s?quantity",),
    "amount": (f"(sales|salesvalue|salesamount|lineamount|linetotal|revenue){_UNIT}",),
    "price": (f"(unit|item|list|retail)?price{_UNIT}",),
    "cost": (f"(unit|item)cost{_UNIT}",),
    "event": ("eventtype|action",),
    "name": ("(product|item)name", "title", "(product|item)?description"),
    "category": ("(product|item)category",),
}
ROLES = {
    "receipts": (*_USUAL, "profit", "rating", "engagement"),
    "items": ("item", "name", "category", "price", "cost"),
    "users": ("user",),
    "scores": ("user", "item"),
}


def recognised(table: Table, role: str, given: Mapping[str, str]) -> Table:
    """The table under our names, with a note of each header that was recognised."""
    # A calendar date beside a time of day is the one that orders the lines.
    clock_only = role == "receipts" and "time" not in given and "date" in table and "time" in table
    table = table.renamed({"time": "date"} if clock_only else {}).renamed(given)
    found = {
        name: header
        for name in ROLES[role]
        if name not in table and (header := _usual(table, name, [key for key in table.columns if key not in given]))
    }
    if not found:
        return table
    choices = ", ".join(f"{name}={header}" for name, header in found.items())
    return table.renamed(found).noting(f"Columns of the {role}: {choices}. --column chooses others.")


def _usual(table: Table, name: str, headers: Iterable[str]) -> str | None:
    bare = {header: re.sub(r"[\W_]", "", header) for header in headers}
    for pattern in _USUAL.get(name, ()):
        matches = [header for header, word in bare.items() if re.fullmatch(pattern, word)]
        if name == "time" and len(matches) > 1:
            matches = [header for header in matches if not re.search("(?<!date)time$", bare[header])] or matches
        if len(matches) > 1 and name not in ("name", "category"):
            raise InputError(
                f"{table.source}: {listed(matches)} could each be the {name}. Choose one with --column {name}=HEADER."
            )
        if matches:
            return matches[0]
    return None
