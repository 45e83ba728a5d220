"""From the cells of receipts files to numbers: ids across files, events, quantities and money."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from optrec.arrays import Floats
from optrec.data import ids
from optrec.data.table import Labels, Table
from optrec.errors import InputError
from optrec.receipts.headers import optional
from optrec.receipts.lines import Event

_EVENTS = {
    Event.PURCHASE: "purchased?|buy|bought|order(ed)?|sale|transaction|rat(e|ed|ing)|",
    Event.RETURN: "return(ed)?|refund(ed)?|cancel(l?ed|lation)?",
    Event.CART: "(add(ed)?(to)?)?(cart|basket|wishlist)|(begin)?checkout|like|favou?rite",
    Event.VIEW: "(page|product|item|detail)?view(ed|item)?|click(ed)?|detail|selectitem",
    Event.OTHER: "remove(d)?(fromcart)?|impression|search",
}
MEASURES = ("quantity", "amount", "price", "cost", "profit", "rating", "engagement")


def event_named(word: str) -> Event | None:
    bare = re.sub(r"[\s_-]", "", word.lower())
    return next((event for event, pattern in _EVENTS.items() if re.fullmatch(pattern, bare)), None)


def refuse_unlike(tables: Sequence[Table]) -> None:
    for name in ("basket", "time", "event", *MEASURES):
        having = [name in table for table in tables]
        # A file of views has no money in it, and one of purchases needs no events.
        if any(having) and name != "event":
            for table in tables:
                if name not in table and (name == "time" or "event" not in table):
                    raise InputError(
                        f"{table.source} has no {name} column, but {tables[having.index(True)].source} has. "
                        "Give files with the same columns, and name a product list with --items."
                    )


def joined_labels(tables: Sequence[Table], name: str) -> Labels:
    """One column of several files. An id may be `7.0` in a file that has blanks, and `7` in the next."""
    parts = [
        Labels(*ids.encode(table.columns[name])) if name in table else Labels(np.full(len(table), -1), pa.nulls(0))
        for table in tables
    ]
    if len(parts) == 1:
        return parts[0]
    names = [part.names for part in parts if len(part.names)] or [pa.array([], pa.large_string())]
    code, joined = ids.encode(ids.joined(names))
    own = np.split(code, np.cumsum([len(part.names) for part in parts[:-1]]))
    return Labels(np.concatenate([np.append(o, -1)[part.codes] for o, part in zip(own, parts, strict=True)]), joined)


def measures(tables: Sequence[Table]) -> dict[str, NDArray[Any]]:
    """Each line's event, quantity and whatever else is given. Money is for the whole line."""
    found = {
        name: np.concatenate([_numbers(table, name) for table in tables])
        for name in MEASURES
        if any(name in table for table in tables)
    }
    event = np.concatenate([_events(table) for table in tables])
    quantity = np.nan_to_num(found.pop("quantity", np.ones(len(event))), nan=1)
    price, cost = found.pop("price", None), found.pop("cost", None)
    if price is not None:
        found["amount"] = _filled(found.get("amount"), price * quantity)
    if cost is not None and "amount" in found:
        found["profit"] = _filled(found.get("profit"), abs(found["amount"]) - abs(cost * quantity))
    elif cost is not None:
        found["cost"] = abs(cost * quantity)
    if "amount" in found:
        refund = (event == Event.PURCHASE) & (found["amount"] < 0) & (quantity > 0)
        event[refund], quantity[refund] = Event.RETURN, np.nan
    event[(event == Event.PURCHASE) & (quantity < 0)] = Event.RETURN
    event[(event <= Event.RETURN) & (quantity == 0)] = Event.OTHER
    return found | {"event": event, "quantity": abs(quantity)}


def _filled(given: Floats | None, implied: Floats) -> Floats:
    return implied if given is None else np.where(np.isnan(given), implied, given)


def _numbers(table: Table, name: str) -> Floats:
    if name not in table:
        return np.full(len(table), np.nan)
    with optional(name):
        numbers = table.with_columns({}).numbers(name, blanks=True)  # a copy, so that the table keeps no cache
    if len(endless := np.flatnonzero(np.isinf(numbers))):
        raise table.fault(endless, f"{name} is <{name}>. Write a finite number.")
    if name in ("rating", "engagement") and len(negative := np.flatnonzero(numbers < 0)):
        raise table.fault(negative, f"{name} is <{name}>. Shift the scale so that it starts at 0 or above.")
    return numbers


def _events(table: Table) -> NDArray[np.int8]:
    if "event" not in table:
        return np.zeros(len(table), dtype=np.int8)
    codes, words = table.labels("event")
    events = [event_named(word) for word in ids.text(words).to_pylist()]
    found = np.array([-1 if event is None else event for event in [*events, Event.PURCHASE]], dtype=np.int8)[codes]
    if len(unknown := np.flatnonzero(found < 0)):
        with optional("event"):
            raise table.fault(unknown, "event is <event>. Write purchase, return, cart or view.")
    return found
