"""What the cells of an export hold: numbers, words, flags, or one of the many spellings of nothing."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from optrec.core.arrays import Bools, Floats, Ints
from optrec.core.errors import InputError
from optrec.data import ids
from optrec.data.id_headers import bare, matching
from optrec.data.table import Table

NULL = r"n/?a|#n/a|null|\\n|none|nan|nat|<na>|undefined|\(blank\)|\(not set\)"
_YES = r"1(\.0+)?|true|t|yes|y|x"
_NO = r"0(\.0+)?|false|f|no|n|-"
_NUMBER = r"^[(+−-]? ?([^\d\s]{1,3} ?)?[+-]?[.,]?\d[\d.,'\p{Zs}]*(e[+-]?\d+)? ?[^\d\s]{0,3}$"
_DATE = r"^\d{1,4}[./-]\d{1,2}[./-]\d{2,4}|^(19|20)\d\d[01]\d[0-3]\d$|(?i:^(\d\d?[ -])?[a-z]{3,9}\.?[ -]\d.*\d\d)"
_PROBED_CELLS = 100


def headers_like(headers: Iterable[str], pattern: str) -> list[str]:
    """The headers that match a pattern, once their spaces and punctuation are removed."""
    return matching([pattern], headers)


def words_like(column: pa.Array, pattern: str) -> pa.Array:
    """The distinct cells of a column of text that match a pattern."""
    if not pa.types.is_large_string(column.type):
        return column[:0]
    distinct = column.unique()
    return distinct.filter(pc.match_substring_regex(distinct, rf"(?i)^\s*({pattern})\s*$"))


def blanked(column: pa.Array, words: pa.Array) -> pa.Array:
    """With a null in place of each of these words."""
    if not len(words):
        return column
    return pc.if_else(pc.is_in(column, words), pa.scalar(None, column.type), column)


def filled_in_groups(column: pa.Array, group: Ints) -> pa.Array:
    """Each empty cell takes a value from another row of its group. The group -1 is none."""
    blank = ids.is_blank(column)
    if not blank.any():
        return column
    filled = np.flatnonzero(~blank & (group >= 0))[::-1]
    first = np.full(group.max() + 2, -1)
    first[group[filled]] = filled
    return column.take(np.where(blank & (first[group] >= 0), first[group], np.arange(len(column))))


def numbers(table: Table, header: str, *, finite: bool = True) -> Floats:
    """A column as numbers, with NaN for an empty cell or a word such as NULL."""
    try:
        found = table.numbers(header, blanks=True)
    except InputError:
        column = blanked(table.columns[header], words_like(table.columns[header], NULL))
        found = table.with_columns({header: column}).numbers(header, blanks=True)
    if finite and np.isinf(found).any():
        raise table.fault(np.flatnonzero(np.isinf(found)), f"{header} is <{header}>. Write a finite number.")
    return found


def words(column: pa.Array) -> list[str]:
    """The distinct cells as text, other than the empty ones."""
    if pa.types.is_nested(column.type):
        return []
    return [word for word in dict.fromkeys(ids.text(column.unique()).to_pylist()) if not _is_null(word)]


def where(column: pa.Array, test: Callable[[str], bool]) -> Bools:
    """Which cells pass a test, which is run once for each distinct word. An empty cell does not pass."""
    encoded = pc.dictionary_encode(column, null_encoding="encode")
    passed = [not _is_null(word) and test(word) for word in ids.text(encoded.dictionary).to_pylist()]
    return np.asarray(np.array(passed, dtype=np.bool_)[encoded.indices.to_numpy()])


def plain(word: str) -> str:
    """A word as it is compared: in lower case and ordinary letters, without spaces or punctuation."""
    return bare(unicodedata.normalize("NFKC", word).casefold())


def is_no(word: str) -> bool:
    return bool(re.fullmatch(_NO, word, re.IGNORECASE))


def is_set(word: str) -> bool:
    """Whether a flag or a date says that something has happened. Databases write years such as 9999 for never."""
    if written := re.match(r"(\d{4})[./-]\d\d?[./-]|\d\d?[./-]\d\d?[./-](\d{4})", word):
        return 1970 < int(written[1] or written[2]) <= date.today().year
    return not is_no(word)


def holds_flags(column: pa.Array) -> bool:
    return all(re.fullmatch(f"{_YES}|{_NO}", word, re.IGNORECASE) for word in words(column))


def holds_numbers(column: pa.Array) -> bool:
    return not pa.types.is_temporal(column.type) and mostly_match(column, _NUMBER)


def has_other_than_zero(column: pa.Array) -> bool:
    return bool(pc.any(pc.match_substring_regex(ids.text(column.unique()), "[1-9]")).as_py())


def holds_dates(column: pa.Array) -> bool:
    return mostly_match(column, _DATE)


def mostly_match(column: pa.Array, pattern: str) -> bool:
    """Whether most of the first cells that are not empty match a pattern."""
    if pa.types.is_nested(column.type):
        return False
    found = words(column[:_PROBED_CELLS]) or words(column.unique()[:_PROBED_CELLS])
    if not found:
        return False
    matching_count: int = pc.sum(pc.match_substring_regex(pa.array(found), pattern)).as_py()
    return matching_count > len(found) / 2


def _is_null(word: str | None) -> bool:
    return not word or bool(re.fullmatch(NULL, word, re.IGNORECASE))
