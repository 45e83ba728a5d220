"""Lines that are no sale, and products that are not for sale, by their statuses and flags."""

import re
import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from optrec.core.arrays import Bools
from optrec.core.errors import InputError, listed
from optrec.data.receipts import cells
from optrec.data.receipts.lines import Event
from optrec.data.receipts.mapped import MappedTable
from optrec.data.receipts.parsing import event_named

# All patterns are for a header or a word without its spaces and punctuation.
_STATUS_HEADERS = {
    "receipts": "(order|line|item|lineitem|orderitem|transaction|invoice|sale)?status|(order|transaction)state",
    "items": "(product|item|listing)?status",
}
_FURTHER_STATUS_HEADERS = {
    "receipts": "(order)?(payment|financial|fulfill?ment|shipping|shipment|delivery|return|refund)status",
    "items": "(stock|inventory|lifecycle)status|availability",
}
"""These count only where they have a word that rules a row out."""
_FLAG_HEADERS = {
    "receipts": {"cancelled": "(order)?(is|was)?(cancell?(ed|ation)?|void(ed)?|returned|refunded)(at|on|date|flag)?"},
    "items": {
        "discontinued": "(is)?(discontinued|archived|deleted|delisted|inactive|disabled)(at|on|date|flag)?|sellenddate",
        "available": "(is)?(active|available|enabled|published|forsale|instock)(flag)?",
    },
}
_COUNTING = {
    "receipts": (
        "(partial|partly|pending|awaiting|ready|complete|process|ship|deliver|success|authori[sz]).*|in(process|progress"
        "|transit)|(un)?(paid|shipped|fulfilled)|dispatched|invoiced|approved|confirmed|closed|created|new|open|placed"
        "|ordered|(on)?hold(ed)?|succeeded|ok|done|finished|settled|captured|sold|sale|purchased?|received|accepted"
        "|resolved|packed|pickedup|collected|outfordelivery|backorder(ed)?|active|valid|posted|due|sent"
    ),
    "items": (
        "active|publish(ed)?|live|enabled|available|current|new|listed|visible|(for|on)sale|(in|low|limited)stock"
        "|clearance|(on)?(pre|back)order"
    ),
}
_RULED_OUT = {
    "receipts": (
        "(?!partial|partly|not?return|not?refund|notcancel).*(cancel|return(?!ing|able)|refund(?!able)|reject|fail|declined).*|void(ed)?"
        "|denied|reversed|chargeback|expired|abandoned|(checkout|auto)?draft|trash|deleted|fraud|unavailable|restocked"
    ),
    "items": (
        "draft|archived?|inactive|discontinued|disabled|deleted|(de|un)listed|retired|obsolete|(un|not)available"
        "|unpublished|private|hidden|outofstock|soldout|incomplete|trash|eol|endoflife"
    ),
}
_MOST_STATUSES = 30
"""A column with more words than this describes something else."""
_NEGATED = "not?(return|refund|cancel).*"
_MAY_BE_A_STATUS = {
    "receipts": "(?!customer|member|account|loyalty).*(status|state|stage|type|kind|outcome|result|estado|statut).*",
    "items": ".*(status|state|stage|lifecycle|estado|statut).*",
}


def with_statuses(found: MappedTable) -> MappedTable:
    """With the usual columns of statuses and flags, for the names that are still open."""
    if found.role not in _STATUS_HEADERS:
        return found
    columns = found.table.columns
    if found.is_open("status"):
        main = cells.headers_like(found.unused(), _STATUS_HEADERS[found.role])
        further = cells.headers_like(found.unused(), _FURTHER_STATUS_HEADERS[found.role])
        found = found.using("status", *main, *(header for header in further if _ruling_words(found, header)))
    for name, pattern in _FLAG_HEADERS[found.role].items():
        if found.is_open(name):
            headers = cells.headers_like(found.unused(), pattern)
            found = found.using(name, *(header for header in headers if _can_be_flag(columns[header])))
    return found


def _can_be_flag(column: pa.Array) -> bool:
    """A date, such as that of a cancellation, also says that something has happened."""
    return cells.holds_flags(column) or cells.holds_dates(column)


def questions(found: MappedTable) -> Iterator[str]:
    """About each unused column with words such as `cancelled`, if its header may mean a status."""
    if not found.is_open("status") or (found.role == "receipts" and not found.is_open("event")):
        return
    for header in cells.headers_like(found.unused(), _MAY_BE_A_STATUS[found.role]):
        if words := _ruling_words(found, header):
            choices = {found.option("status", header): "such rows are to be left out"}
            if found.role == "receipts" and all(map(_is_event, cells.words(found.table.columns[header]))):
                choices[found.option("event", header)] = "such rows are returns of what other rows sold"
            choices[found.option("status", *found.headers.get("status", ())[:1])] = "it is about something else"
            yield found.question(f"{header} may be a status, as it has {words[0]!r}.", choices)


def refuse_unknown_words(tables: Sequence[MappedTable], skipped: Collection[str]) -> None:
    """Asks about statuses that may or may not count, until the user has said which ones of that role to skip."""
    words: dict[tuple[str, str], set[str]] = {}
    for found in tables:
        for header in found.headers.get("status", ()):
            words.setdefault((found.role, header), set()).update(cells.words(found.table.columns[header]))
    own = set(map(_word, skipped))
    explained = {role for (role, _), seen in words.items() if own.intersection(map(_word, seen))}
    if skipped and not explained:  # these files happen to have none of them
        return
    unexplained = [found for found in tables if found.role not in explained]
    for found in unexplained:
        for header in found.headers.get("status", ()):
            _refuse_unknown_words(found, header, sorted(words[found.role, header]))


def ruled_out(found: MappedTable, skipped: Collection[str]) -> Bools:
    """The lines that are no sale, or the products that are not for sale.

    `skipped` are the user's own statuses for those.
    """
    out = np.zeros(len(found.table), dtype=np.bool_)
    columns = found.table.columns
    own = set(map(_word, skipped))
    if found.layout:
        own.update(map(_word, found.layout.unsold))
    for header in found.headers.get("status", ()):
        out |= cells.where(columns[header], lambda word: _word(word) in own or _rules_out(word, found.role))
    for header in (*found.headers.get("cancelled", ()), *found.headers.get("discontinued", ())):
        out |= cells.where(columns[header], cells.is_set)
    for header in found.headers.get("available", ()):
        out |= cells.where(columns[header], lambda word: cells.is_no(word) or word == "-1")
    return out


def with_their_returns(cancelled: Bools, lines: Mapping[str, Any]) -> Bools:
    """Settles which returns are left out with the cancelled lines.

    Some exports mark a sale as refunded, and also have a row for its refund. That row must not cancel another sale.
    Any other return stands, whatever its status.
    """
    returns = lines["event"] == Event.RETURN
    if not (cancelled.any() and returns.any()):
        return cancelled
    sales = cancelled & ~returns

    def like_a_cancelled_sale(*names: str) -> Bools:
        keys = pd.MultiIndex.from_arrays([lines[name][returns | sales] for name in names])
        found = np.zeros(len(returns), dtype=np.bool_)
        found[returns | sales] = keys.isin(keys[sales[returns | sales]])
        return found

    refunds = cancelled & like_a_cancelled_sale("user", "item")
    if "basket" in lines:
        refunds |= like_a_cancelled_sale("user", "item", "basket")
    return np.asarray(sales | refunds)


def _word(text: str) -> str:
    """WordPress writes `wc-completed`."""
    return cells.plain(text.removeprefix("wc-").removesuffix(".0"))


def _rules_out(word: str, role: str) -> bool:
    return bool(re.fullmatch(_RULED_OUT[role], _word(word)))


def _ruling_words(found: MappedTable, header: str) -> list[str]:
    column = found.table.columns[header]
    if not pa.types.is_large_string(column.type) or len(column[:10_000].unique()) > _MOST_STATUSES:
        return []
    return [word for word in cells.words(column) if _rules_out(word, found.role)]


def _is_event(word: str) -> bool:
    return event_named(word) is not None


def _refuse_unknown_words(found: MappedTable, header: str, words: Sequence[str]) -> None:
    """A column with one word throughout tells no rows apart, so that word needs no meaning."""
    known = f"{_COUNTING[found.role]}|{_RULED_OUT[found.role]}|{_NEGATED}"
    unknown = [word for word in words if not re.fullmatch(known, _word(word))]
    usual = [word for word in words if _rules_out(word, found.role)]
    named_by_user = not found.is_open("status") and not found.layout
    if not unknown or len(set(map(_word, words))) == 1 or (named_by_user and usual):
        return
    meaning = "is no sale" if found.role == "receipts" else "is not for sale"
    choices = {
        f"--skip-status {shlex.quote(word)}": f"that {meaning}; the option may be repeated" for word in unknown[:8]
    }
    if usual:
        choices[f"--skip-status {shlex.quote(usual[0])}"] = "the unknown statuses all count"
    choices[found.option("status")] = "every row counts"
    problem = f"{header} has {listed(map(repr, unknown[:8]))}, which may or may not count."
    raise InputError(found.question(problem, choices))


def nothing_left(found: MappedTable) -> InputError:
    names = [name for name in ("status", *_FLAG_HEADERS[found.role]) if name in found]
    headers = listed(header for name in names for header in found.headers[name])
    options = " ".join(found.option(name) for name in names)
    return InputError(f"{found.table.source}: every row is ruled out by {headers}. To count them all, give {options}")
