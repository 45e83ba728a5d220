"""The headers under which shops and libraries keep the ids of users and items, such as `Customer ID` or `SKU`."""

import re
from collections.abc import Iterable, Sequence

ID = "(id|key|no|nr|number|code)"
"""The words that end the header of an id."""

ID_HEADERS = {
    "user": (f"(user|customer|cust|client|household|member|visitor|shopper){ID}", "customer|client|household"),
    "item": (f"(item|product|article|movie|sku|stock){ID}|(lineitem)?sku", "product|article"),
}
"""Patterns in order of preference, for a header in lower case without its spaces and punctuation."""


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
