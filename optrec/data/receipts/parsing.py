"""From the cells of receipts files to numbers: ids across files, events, quantities and money."""

import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from optrec.core.arrays import Bools, Floats, Ints
from optrec.core.errors import InputError
from optrec.data import ids
from optrec.data.receipts import cells
from optrec.data.receipts.lines import Event
from optrec.data.receipts.mapped import optional
from optrec.data.table import Labels, Table

_EVENTS = {
    Event.PURCHASE: "purchased?|buy|bought|order(ed)?|sale|payment|transaction|rat(e|ed|ing)|",
    Event.RETURN: "return(ed)?|refund(ed)?|cancel(l?ed|lation)?",
    Event.CART: "(add(ed)?(to)?)?(cart|basket|wishlist)|(begin)?checkout|like|favou?rite",
    Event.VIEW: "(page|product|item|detail)?view(ed|item)?|click(ed)?|detail|selectitem",
    Event.OTHER: "remove(d)?(fromcart)?|impression|search",
}
_NO_ID = {"user": rf"{cells.NULL}|-|(guest|anonymous|unknown|walk[ -]?in)( customer)?", "item": cells.NULL}
MEASURES = ("quantity", "amount", "price", "cost", "profit", "rating", "engagement", "order_share")


def event_named(word: str) -> Event | None:
    bare = re.sub(r"[\s_-]", "", word.lower())
    return next((event for event, pattern in _EVENTS.items() if re.fullmatch(pattern, bare)), None)


def refuse_unlike(tables: Sequence[Table]) -> None:
    """Each file needs the columns that another has, though a price will do for an amount."""
    for name in ("basket", "time", *MEASURES):
        names = ("price", "amount") if name in ("price", "amount") else (name,)
        having = [table.source for table in tables if name in table]
        if not having:
            continue
        lacking = [table for table in tables if table.columns.keys().isdisjoint(names)]
        if name != "time":  # a file of views has no money in it
            lacking = [table for table in lacking if "event" not in table]
        if lacking:
            raise InputError(
                f"{lacking[0].source} has no {name} column, but {having[0]} has. "
                "Give files with the same columns, and name a product list with --items."
            )


def without_nulls(table: Table, key: str, listed: Table | None) -> Table:
    """With a blank for each word that an export writes for no user or no item, unless the shop lists one so called."""
    words = cells.words_like(table.columns[key], _NO_ID[key])
    if listed is not None:
        words = words.filter(ids.find(words, listed.columns[key]) < 0)
    if not len(words):
        return table
    note = f"The {key} {words[0].as_py()!r} is taken for none. If it is a real one, put it in the list of {key}s."
    return table.with_columns({key: cells.blanked(table.columns[key], words)}).noting(note)


def visits(basket: Ints | None, time: Floats, date: Floats) -> Ints | None:
    """Each line's basket. Tills use their numbers again, so those of different days differ.

    Without baskets it is None, unless a zone puts some line on another day than its time does.
    """
    if basket is None:
        return None if (np.floor(time) == date).all() else pd.factorize(date)[0]
    day_of = np.zeros(basket.max() + 2)
    day_of[basket] = date
    if (day_of[basket] == date).all() and basket.min() >= 0:
        return basket
    return np.asarray(pd.factorize((date - date.min()).astype(np.int64) * len(day_of) + basket + 1)[0])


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
    new_codes = np.split(code, np.cumsum([len(part.names) for part in parts[:-1]]))
    recoded = [np.append(new, -1)[part.codes] for new, part in zip(new_codes, parts, strict=True)]
    return Labels(np.concatenate(recoded), joined)


def stacked(tables: Sequence[Table], without: Collection[str] = ()) -> dict[str, pa.ChunkedArray]:
    """The columns of several files, other than those that hold lists. A file that lacks a column has it empty."""
    found = {}
    for name in dict.fromkeys(name for table in tables for name in table.columns if name not in without):
        kinds = {table.columns[name].type for table in tables if name in table}
        if not any(map(pa.types.is_nested, kinds)):
            kind = next(iter(kinds))
            columns = [table.columns[name] if name in table else pa.nulls(len(table), kind) for table in tables]
            found[name] = pa.chunked_array(columns if len(kinds) == 1 else map(ids.text, columns))
    return found


def measures(tables: Sequence[Table]) -> dict[str, NDArray[Any]]:
    """Each line's event, quantity and whatever else is given. Money is for the whole line."""
    found = {
        name: np.concatenate([_numbers(table, name) for table in tables])
        for name in MEASURES
        if any(name in table for table in tables)
    }
    event = np.concatenate([_events(table) for table in tables])
    quantity = _quantities(found, len(event))
    # Without a column of quantities, a return is of one unit, as each purchase is.
    uncounted = np.concatenate(
        [np.ones(len(table), np.bool_) if "quantity" in table else _refunds(table) for table in tables]
    )
    uncounted &= ~(abs(quantity) > 0) & (abs(found["amount"]) > 0 if "amount" in found else False)
    quantity[np.isnan(quantity) | ((quantity == 0) & (event > Event.RETURN))] = 1
    price = found.pop("price", None)
    cost = found.pop("cost", None)
    if price is not None:
        found["amount"] = _filled(found.get("amount"), price * quantity)
    if cost is not None and "amount" in found:
        found["profit"] = _filled(found.get("profit"), abs(found["amount"]) - abs(cost * quantity))
    elif cost is not None:
        found["cost"] = abs(cost * quantity)
    if "amount" in found:
        refund = (event == Event.PURCHASE) & (found["amount"] < 0) & (quantity >= 0)
        refund |= (event == Event.RETURN) & uncounted
        event[refund] = Event.RETURN
        quantity[refund] = np.nan
    event[(event == Event.PURCHASE) & (quantity < 0)] = Event.RETURN
    event[(event <= Event.RETURN) & (quantity == 0)] = Event.OTHER
    return found | {"event": event, "quantity": abs(quantity)}


def _quantities(found: dict[str, Floats], lines: int) -> Floats:
    """Takes them out of the columns. Where one is not given, an amount beside a unit's price shows it."""
    given = found.pop("quantity") if "quantity" in found else np.full(lines, np.nan)
    if "amount" not in found or "price" not in found:
        return given
    known = (found["amount"] > 0) & (found["price"] > 0)
    return _filled(given, (found["amount"] / np.where(known, found["price"], np.nan)).round(9))


def _refunds(table: Table) -> Bools:
    if "event" not in table:
        return np.zeros(len(table), dtype=np.bool_)
    codes, words = table.labels("event")
    is_refund = ["refund" in word.lower() for word in ids.text(words).to_pylist()]
    return np.array([*is_refund, False])[codes]  # the last is for a blank, whose code is -1


def _filled(given: Floats | None, implied: Floats) -> Floats:
    return implied if given is None else np.where(np.isnan(given), implied, given)


def _numbers(table: Table, name: str) -> Floats:
    if name not in table:
        return np.full(len(table), np.nan)
    with optional(name):
        numbers = cells.numbers(table, name)
    if name in ("rating", "engagement") and (numbers < 0).any():
        negative = np.flatnonzero(numbers < 0)
        raise table.fault(negative, f"{name} is <{name}>. Shift the scale so that it starts at 0 or above.")
    return numbers


def _events(table: Table) -> NDArray[np.int8]:
    if "event" not in table:
        return np.zeros(len(table), dtype=np.int8)
    codes, words = table.labels("event")
    events = [event_named(word) for word in ids.text(words).to_pylist()]
    events.append(Event.PURCHASE)  # for a blank, whose code is -1
    found = np.array([-1 if event is None else event for event in events], dtype=np.int8)[codes]
    if len(unknown := np.flatnonzero(found < 0)):
        with optional("event"):
            raise table.fault(unknown, "event is <event>. Write purchase, return, cart or view.")
    return found
