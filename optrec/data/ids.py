"""Ids are labels: how they are ordered, and when an id in one table is the same as one in another.

`007`, `7` and `NA` are three ids. But the integer 7 matches the text `7`, and so does `7.0` in a column
in which every id ends in `.0`, which is what a spreadsheet or a missing value makes of integers.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from optrec.arrays import Bools, Ints

_INTEGER = r"^(0|-?[1-9]\d{0,17})$"


def text(column: pa.Array) -> pa.Array:
    """Any column as text, without surrounding spaces."""
    if pa.types.is_floating(column.type):
        try:
            column = pc.cast(column, pa.int64())
        except pa.ArrowInvalid:
            return pc.cast(column, pa.large_string())
    return pc.utf8_trim_whitespace(pc.cast(column, pa.large_string()))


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
    example[rank[key]] = np.arange(len(key))
    return np.append(rank[key], -1)[spelling], spellings.take(example)


def find(column: pa.Array, known: pa.Array) -> Ints:
    """The position in `known` of each id in the column, or -1."""
    spelling, spellings = _distinct(column)
    position = pc.index_in(spellings, known) if spellings.type == known.type else pa.nulls(len(spellings), "int32")
    if position.null_count:
        as_written = pc.index_in(text(spellings), text(known))
        position = pc.coalesce(position, as_written)
    if position.null_count:
        position = pc.coalesce(position, pc.index_in(text(sort_keys(spellings)), text(sort_keys(known))))
    if position.null_count:  # macOS writes é as two characters
        position = pc.coalesce(position, pc.index_in(*(pc.utf8_normalize(text(x), "NFD") for x in (spellings, known))))
    return np.append(position.fill_null(-1).to_numpy().astype(np.int64), -1)[spelling]


def joined(parts: Sequence[pa.Array]) -> pa.Array:
    """Ids from several places, as they came if all are written in one way."""
    if len({(part.type, _ends_in_zero(part)) for part in parts}) == 1:
        return pa.concat_arrays(parts)
    keys = [sort_keys(part) for part in parts]
    whole = pa.types.is_integer(parts[0].type) and all(pa.types.is_integer(key.type) for key in keys)
    return pa.concat_arrays([key.cast(pa.int64()) if whole else text(key) for key in keys])


def _ends_in_zero(column: pa.Array) -> bool:
    return pa.types.is_large_string(column.type) and bool(pc.all(pc.ends_with(column, ".0")).as_py())


def lookalike(one: pa.Array, known: pa.Array) -> str | None:
    """A known id that differs from this one only in case, width, punctuation or leading zeros, for a message."""
    bare = (
        pc.replace_substring_regex(pc.utf8_lower(pc.utf8_normalize(text(column), "NFKD")), r"^0+|[^\pL\pN]", "")
        for column in (one, known)
    )
    position = pc.index_in(*bare)[0].as_py()
    return None if position is None else str(text(known)[position])


def bucket(column: pa.Array, edges: pa.Array) -> Ints:
    """How many of the edges, which are rising sort keys, each id has reached. A blank has reached none."""
    spelling, spellings = _distinct(column)
    keys = sort_keys(spellings)
    if not pa.types.is_integer(edges.type):
        keys = text(keys)
    elif not pa.types.is_integer(keys.type):  # some id is unknown, and will be refused wherever it lands
        keys = pc.cast(pc.if_else(pc.match_substring_regex(keys, _INTEGER), keys, pa.scalar("0", keys.type)), "int64")
    places = np.searchsorted(edges.to_numpy(zero_copy_only=False), keys.to_numpy(zero_copy_only=False), side="right")
    return np.append(places, 0)[spelling]


def _distinct(column: pa.Array) -> tuple[Ints, pa.Array]:
    """Codes into the distinct spellings (-1 for a blank), and those spellings."""
    if pa.types.is_signed_integer(column.type) and not column.null_count and len(column):
        numbers = column.to_numpy()
        low, high = int(numbers.min()), int(numbers.max())
        if high - low < len(column) // 4:  # a table over the range is several times quicker than hashing
            present, offset = np.zeros(high - low + 1, dtype=np.bool_), np.subtract(numbers, low, dtype=np.int64)
            present[offset] = True
            spellings = pa.array(np.flatnonzero(present) + low, column.type)
            return offset if present.all() else (np.cumsum(present) - 1).take(offset), spellings
    encoded = pc.dictionary_encode(column)
    codes = encoded.indices.fill_null(-1).to_numpy().astype(np.int64)
    blank = is_blank(encoded.dictionary)
    if not blank.any():
        return codes, encoded.dictionary
    return np.append(np.where(blank, -1, np.cumsum(~blank) - 1), -1)[codes], encoded.dictionary.filter(~blank)


def sort_keys(spellings: pa.Array) -> pa.Array:
    """What ids are compared by: integers if all are, so that the order is the same in every file format."""
    if pa.types.is_signed_integer(spellings.type):
        return spellings
    keys = text(spellings)
    if pc.all(pc.ends_with(keys, ".0")).as_py():
        keys = pc.utf8_slice_codeunits(keys, 0, -2)
    return pc.cast(keys, pa.int64()) if pc.all(pc.match_substring_regex(keys, _INTEGER)).as_py() else keys
