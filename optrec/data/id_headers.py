"""The headers under which shops and libraries keep the ids of users and items, such as `Customer ID` or `SKU`."""

import re
from collections.abc import Iterable, Sequence

from optrec.core.errors import InputError, listed
from optrec.data.table import Table

ID = "(id|key|no|nr|number|code)"
"""The words that end the header of an id."""

ID_HEADERS = {
    "user": (f"(user|customer|cust|client|household|member|visitor|shopper){ID}", "customer|client|household"),
    "item": (f"(item|product|article|movie|sku|stock){ID}|(lineitem)?sku", "product|article"),
}
"""Patterns in order of preference, for a header in lower case without its spaces and punctuation."""
_ONLY_ID = {"items": "item", "users": "user", "pairs": "item"}
"""The tables that do not have both ids."""


def bare(header: str) -> str:
    """The header without its spaces and punctuation."""
    return re.sub(r"[\W_]", "", header)


def matching(patterns: Sequence[str], headers: Iterable[str]) -> list[str]:
    """The headers that match the first pattern that any of them matches."""
    spellings = {header: bare(header) for header in headers}
    for pattern in patterns:
        if found := [header for header, spelling in spellings.items() if re.fullmatch(pattern, spelling)]:
            return found
    return []


def with_id_columns(table: Table, role: str) -> Table:
    """The table with `user` and `item` columns, as its role needs, from the usual headers where it lacks them."""
    found = {}
    for key in ID_HEADERS:
        if key in table or key != _ONLY_ID.get(role, key):
            continue
        headers = matching(ID_HEADERS[key], table.columns)
        if not headers and role == f"{key}s" and "id" in table:
            headers = ["id"]
        if len(headers) > 1:
            raise InputError(
                f"{table.source}: {listed(headers)} could each be the {key}. Choose one with --column {key}=HEADER."
            )
        if headers:
            found[key] = headers[0]
    if not found:
        return table
    choices = ", ".join(f"{key}={header}" for key, header in found.items())
    return table.renamed(found).noting(f"Columns of the {role}: {choices}. --column chooses others.")
