"""Ids are labels: how they are ordered, and when an id in one table is the same as one in another.

`007`, `7` and `NA` are three ids. But the integer 7 matches the text `7`, and so does `7.0` in a column
in which every id ends in `.0`, which is what a spreadsheet or a missing value makes of integers.
An accented letter is the same whether it is stored as one character or as two.
"""

import unicodedata
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from optrec.core.arrays import Bools, Ints

_INTEGER = r"^(0|-?[1-9]\d{0,17})$"
_ZERO_DECIMALS = r"\.(00?|0{4,})$"
"""How a whole number ends when it is written as a float or a DECIMAL. In 1.000, the point may separate thousands."""


def text(column: pa.Array) -> pa.Array:
    """Any column as text, without surrounding spaces."""
    if pa.types.is_floating(column.type):
        try:
            column = pc.cast(column, pa.int64())
        except pa.ArrowInvalid:
            return pc.cast(column, pa.large_string())
    if pa.types.is_decimal(column.type):  # Arrow writes 2 as 2.000000000, and 0 as 0E-9
        return pc.replace_substring_regex(column.cast(pa.large_string()), r"^(0)E-\d+$|\.0*$|(\.\d*[1-9])0+$", r"\1\2")
    return pc.utf8_trim_whitespace(pc.cast(column, pa.large_string()))


def as_shown(column: pa.Array) -> pa.Array:
    """The ids as results spell them, which is as they came. Only DECIMAL ids change: 2.000000000 is shown as 2."""
    return sort_keys(column) if pa.types.is_decimal(column.type) else column


def is_blank(column: pa.Array) -> Bools:
    if pa.types.is_integer(column.type) and not column.null_count:
        return np.zeros(len(column), dtype=np.bool_)
    blank = pc.is_null(column, nan_is_null=True)
    if pa.types.is_large_string(column.type):
        blank = pc.or_kleene(blank, pc.or_(pc.equal(column, ""), pc.utf8_is_space(column)))
    return np.asarray(blank.to_numpy(zero_copy_only=False))


def encode(column: pa.Array) -> tuple[Ints, pa.Array]:
    """Codes into the sorted distinct ids (-1 for a blank), and those ids as they came."""
    spelling, spellings = _distinct(column)
    key, keys = _distinct(sort_keys(spellings))
    order = pc.sort_indices(keys).to_numpy()
    rank = np.empty(len(keys), dtype=np.int64)
    rank[order] = np.arange(len(keys))
    example = np.empty(len(keys), dtype=np.int64)
    # Of an id's several spellings, the one that is kept must not depend on the order of the rows.
    by_spelling = np.arange(len(key)) if len(keys) == len(key) else pc.sort_indices(spellings).to_numpy()
    example[rank[key[by_spelling]]] = by_spelling
    return _per_row(rank[key], spelling), as_shown(spellings.take(example))


def _per_row(values: Ints, codes: Ints, blank: int = -1) -> Ints:
    """`values[codes]`, with `blank` wherever the code is -1."""
    return np.append(values, blank)[codes]


def find(column: pa.Array, known: pa.Array) -> Ints:
    """The position in `known` of each id in the column, or -1."""
    spelling, spellings = _distinct(column)
    position = pc.index_in(spellings, known) if spellings.type == known.type else pa.nulls(len(spellings), "int32")
    if position.null_count:
        as_written = pc.index_in(text(spellings), text(known))
        position = pc.coalesce(position, as_written)
    if position.null_count:
        position = pc.coalesce(position, pc.index_in(text(sort_keys(spellings)), text(sort_keys(known))))
    if position.null_count:
        position = pc.coalesce(position, pc.index_in(_composed(text(spellings)), _composed(text(known))))
    return _per_row(position.fill_null(-1).to_numpy().astype(np.int64), spelling)


def joined(parts: Sequence[pa.Array]) -> pa.Array:
    """Ids from several places, as they came if all are written in one way."""
    if len({(part.type, _ends_in_zero(part)) for part in parts}) == 1:
        return pa.concat_arrays(parts)
    keys = [sort_keys(part) for part in parts]
    whole = pa.types.is_integer(parts[0].type) and all(pa.types.is_integer(key.type) for key in keys)
    return pa.concat_arrays([key.cast(pa.int64()) if whole else text(key) for key in keys])


def _ends_in_zero(column: pa.Array) -> bool:
    if not pa.types.is_large_string(column.type):
        return False
    # The first id settles it for nearly every column.
    return all(pc.all(pc.match_substring_regex(some, _ZERO_DECIMALS)).as_py() for some in (column[:1], column))


def _composed(words: pa.Array) -> pa.Array:
    """With each accented letter as one character. macOS writes é as two."""
    accented = pc.invert(pc.string_is_ascii(words)).fill_null(False)
    if not pc.any(accented).as_py():
        return words
    composed = [unicodedata.normalize("NFC", word) for word in words.filter(accented).to_pylist()]
    return pc.replace_with_mask(words, accented, pa.array(composed, words.type))


def loosely(column: pa.Array) -> pa.Array:
    """The ids without their case, width, accents, punctuation, leading zeros and zero decimals."""
    folded = pc.utf8_lower(pc.utf8_normalize(text(column), "NFKD"))
    folded = pc.replace_substring_regex(folded, r"(\d)[-_/](\d)", r"\1x\2")  # 1-23 and 12-3 are not alike
    letters = pc.replace_substring_regex(folded, r"[.,](00?|0{4,})$|[^\pL\pN]", "")
    return pc.utf8_ltrim(letters, "0")


def lookalike(one: pa.Array, known: pa.Array) -> str | None:
    """A known id that is loosely the same as this one, for a message."""
    position = pc.index_in(loosely(one), loosely(known))[0].as_py()
    return None if position is None else str(text(known)[position])


def bucket(column: pa.Array, edges: pa.Array) -> Ints:
    """For each id, the number of edges at or below it, or 0 for a blank. The edges are sort keys, in order."""
    spelling, spellings = _distinct(column)
    keys = sort_keys(spellings)
    if not pa.types.is_integer(edges.type):
        keys = text(keys)
    elif not pa.types.is_integer(keys.type):  # some id is unknown, and will be refused wherever it lands
        is_integer = pc.match_substring_regex(keys, _INTEGER)
        keys = pc.if_else(is_integer, keys, pa.scalar("0", keys.type)).cast("int64")
    places = np.searchsorted(edges.to_numpy(zero_copy_only=False), keys.to_numpy(zero_copy_only=False), side="right")
    return _per_row(places, spelling, blank=0)


def _distinct(column: pa.Array) -> tuple[Ints, pa.Array]:
    """Codes into the distinct spellings (-1 for a blank), and those spellings."""
    if pa.types.is_signed_integer(column.type) and not column.null_count and len(column):
        numbers = column.to_numpy()
        low = int(numbers.min())
        high = int(numbers.max())
        if high - low < len(column) // 4:  # a table over the range is several times quicker than hashing
            offset = np.subtract(numbers, low, dtype=np.int64)
            present = np.zeros(high - low + 1, dtype=np.bool_)
            present[offset] = True
            codes = offset if present.all() else (np.cumsum(present) - 1).take(offset)
            return codes, pa.array(np.flatnonzero(present) + low, column.type)
    encoded = pc.dictionary_encode(column)
    codes = encoded.indices.fill_null(-1).to_numpy().astype(np.int64)
    blank = is_blank(encoded.dictionary)
    if not blank.any():
        return codes, encoded.dictionary
    renumbered = np.where(blank, -1, np.cumsum(~blank) - 1)
    return _per_row(renumbered, codes), encoded.dictionary.filter(~blank)


def sort_keys(spellings: pa.Array) -> pa.Array:
    """What ids are compared by: integers if all are, so that the order is the same in every file format."""
    if pa.types.is_signed_integer(spellings.type):
        return spellings
    keys = _composed(text(spellings))
    if _ends_in_zero(keys):
        keys = pc.replace_substring_regex(keys, _ZERO_DECIMALS, "")
    return pc.cast(keys, pa.int64()) if pc.all(pc.match_substring_regex(keys, _INTEGER)).as_py() else keys
