"""Rows of scores and exclusions that name an id which the items or users table lacks.

Scores and purchase histories outlive catalogues, so such a row is skipped.
It is refused if its id may be a known one in another spelling, since a score or a ban would then be lost.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from optrec.core.arrays import Bools, Ints
from optrec.core.errors import InputError
from optrec.data import ids
from optrec.data.table import Table

_ANY = -2
"""In place of a position, for a cell that could stand for any id."""
_NO_ID = {
    r"^$": "is empty",
    r"(?i)^(\*|all|any|everyone)$": "is <{key}>, but a row names one {key}",
    r"(?i)^\d([.,]\d+)?e\+\d+$": "is <{key}>, which has lost its last digits",
}
"""What is wrong with an unknown id that matches each pattern."""
_WESTERN = r"^[\x00-\x{17f}\x{192}\x{2c6}\x{2dc}\x{2013}-\x{2122}\x{fffd}]*$"
"""Text that could be bytes of any encoding that were read as Windows-1252."""
_LIST = r"[,;|\t\r\n]"
_STRAYS = r"\x1b\[[\d;]*m|</?\w[^<>]*>|&#?\w+;|[^[:ascii:]]"
"""A terminal's colour codes, HTML, and any character beyond ASCII."""


def known_pairs(table: Table, users: Table, items: Table) -> tuple[Ints, int]:
    """Each row's user and item as one number, in rising order, and the count of rows that were skipped."""
    table.require("user", "item")
    listings = {"user": users, "item": items}
    found = {key: ids.find(table.columns[key], listing.columns[key]) for key, listing in listings.items()}
    known = (found["user"] >= 0) & (found["item"] >= 0)
    pairs = np.sort(found["user"][known] * len(items) + found["item"][known])
    if known.all():
        return pairs, 0
    rows = np.flatnonzero(~known)
    skipped = table.take(rows)
    found = {key: position[rows] for key, position in found.items()}
    meant = {key: _meant(skipped.columns[key], found[key], listing.columns[key]) for key, listing in listings.items()}
    user, item = meant["user"], meant["item"]
    may_be_known = (user != -1) & (item != -1)
    is_listed_anyway = (user >= 0) & (item >= 0) & np.isin(user * len(items) + item, pairs)
    lost = may_be_known & ~is_listed_anyway
    for key, listing in listings.items():
        _refuse_misspelt(skipped, key, lost & (found[key] < 0), meant[key], listing)
    if not len(pairs):
        key = "item" if (found["item"] < 0).all() or found["user"][0] >= 0 else "user"
        raise nothing_matches(skipped, key, listings[key])
    return pairs, len(rows)


def refuse_misspelt_items(unknown: Table, items: Table) -> None:
    """For rows of scores whose items are all unknown."""
    meant = _meant(unknown.columns["item"], np.full(len(unknown), -1), items.columns["item"])
    _refuse_misspelt(unknown, "item", meant != -1, meant, items)


def nothing_matches(table: Table, key: str, listing: Table) -> InputError:
    """For a table of which every row would be skipped. The first row's `key` is not in `listing`."""
    return InputError(
        f"{table.source}: no row matches the other tables. For example, {key} {_id(table, key, 0)!r} is not in "
        f"{listing.source}, whose ids look like {_id(listing, key, 0)!r}. Use the same ids in both."
    )


def _id(table: Table, key: str, row: int) -> str:
    return str(ids.text(table.columns[key][row : row + 1]).fill_null("")[0])


def _refuse_misspelt(table: Table, key: str, wrong: Bools, meant: Ints, listing: Table) -> None:
    if not wrong.any():
        return
    rows = np.flatnonzero(wrong)
    first = int(rows[np.argmin(table.lines[rows])])
    if meant[first] >= 0:
        advice = f"Did you mean {_id(listing, key, meant[first])!r}? Ids match exactly, and a row names one {key}."
        raise table.fault(rows, f"{key} <{key}> is not in {listing.source}. {advice}")
    cell = _cells(table.columns[key][first : first + 1])
    problems = (problem for pattern, problem in _NO_ID.items() if pc.match_substring_regex(cell, pattern)[0].as_py())
    if pa.types.is_floating(table.columns[key].type):
        other = "is <{key}>, a float that is too large to hold all its digits"
    else:
        other = "is <{key}>, which may be a known id that a wrong encoding has garbled (see --encoding)"
    problem = next(problems, other).format(key=key)
    raise table.fault(rows, f"{key} {problem}. Fill in an id, or remove the row.")


def _cells(column: pa.Array) -> pa.Array:
    return pc.if_else(ids.is_blank(column), pa.scalar("", pa.large_string()), ids.text(column))


def _meant(column: pa.Array, found: Ints, known: pa.Array) -> Ints:
    """The position that was found, or else that of the known id that each cell may stand for, or `_ANY`, or -1."""
    meant = found.copy()
    rows = np.flatnonzero(found < 0)
    if not len(rows):
        return meant
    encoded = pc.dictionary_encode(column.take(rows), null_encoding="encode")
    spellings = encoded.dictionary
    cells = _cells(spellings)
    both_integers = pa.types.is_integer(column.type) and pa.types.is_integer(known.type)
    position = np.full(len(cells), -1) if both_integers else _near_matches(cells, known)
    no_id = pc.match_substring_regex(cells, "|".join(f"(?:{pattern})" for pattern in _NO_ID))
    damaged = no_id.to_numpy(zero_copy_only=False) | _is_rounded(spellings) | _is_garbled(cells, known)
    position[(position < 0) & damaged] = _ANY
    meant[rows] = position[encoded.indices.to_numpy()]
    return meant


def _near_matches(cells: pa.Array, known: pa.Array) -> Ints:
    """The known id that each cell is loosely the same as: whole, without strays, or as the start of a list."""
    without_strays = pc.replace_substring_regex(cells, _STRAYS, "")
    first_listed = pc.replace_substring_regex(cells, f"(?s){_LIST}.*", "")
    loose = ids.loosely(known)
    matches = []
    for spelling in map(ids.loosely, (cells, without_strays, first_listed)):
        matches.append(pc.index_in(pc.if_else(pc.equal(spelling, ""), None, spelling), loose, skip_nulls=True))
    return np.array(pc.coalesce(*matches).fill_null(-1), dtype=np.int64)


def _is_garbled(cells: pa.Array, known: pa.Array) -> Bools:
    """Whether each cell has the same ASCII as a known id, with other letters that a wrong encoding could explain."""
    foreign = r"(?:[^[:ascii:]]|\?)+"
    suspect = pc.match_substring_regex(cells, foreign)
    if not pc.any(suspect).as_py():
        return np.zeros(len(cells), dtype=np.bool_)
    known = ids.text(known)
    outlines = pc.replace_substring_regex(cells, foreign, "?")
    known_outlines = pc.replace_substring_regex(known, foreign, "?")
    cell_garbled = pc.and_(pc.match_substring_regex(cells, _WESTERN), pc.is_in(outlines, known_outlines))
    known_garbled = pc.is_in(outlines, known_outlines.filter(pc.match_substring_regex(known, _WESTERN)))
    return np.asarray(pc.or_(cell_garbled, known_garbled).to_numpy(zero_copy_only=False))


def _is_rounded(column: pa.Array) -> Bools:
    """Whether each cell is a float beyond the range in which its type holds every whole number."""
    if not pa.types.is_floating(column.type):
        return np.zeros(len(column), dtype=np.bool_)
    return np.asarray(np.spacing(np.abs(column.fill_null(0).to_numpy())) > 1)
