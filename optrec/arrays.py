"""Array types, and the few operations on sorted runs that several stages need."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


def run_starts(keys: Ints | Floats) -> Bools:
    """Marks each position whose key differs from the one before."""
    starts = np.ones(len(keys), dtype=np.bool_)
    np.not_equal(keys[1:], keys[:-1], out=starts[1:])
    return starts


def offsets_of(sizes: Ints) -> Ints:
    """Where runs of these sizes start, followed by where the last one ends."""
    return np.concatenate([[0], np.cumsum(sizes)]).astype(np.int64, copy=False)


def ranges(starts: Ints, sizes: Ints) -> Ints:
    """The concatenation of `range(start, start + size)` for each pair."""
    offsets = offsets_of(sizes)
    return np.repeat(starts - offsets[:-1], sizes) + np.arange(offsets[-1])


def descending(values: Floats, within: Ints | None = None) -> Ints:
    """The order by `within`, then by falling value, then by position.

    NumPy sorts plain integers several times faster than it sorts stably or by two keys, so each
    key becomes a dense rank and is packed into one integer with the position.
    """
    size = len(values)
    order = np.argsort(-values)
    rank: Ints = np.cumsum(run_starts(values[order]), dtype=np.int64)
    bits = size.bit_length()
    if within is not None and size:
        rank += within[order] * (int(rank[-1]) + 1)
    if int(rank.max(initial=0)).bit_length() + bits > 62:
        return order[np.lexsort((order, rank))]
    rank <<= bits
    rank |= order
    rank.sort()
    rank &= (1 << bits) - 1
    return rank
