"""Array types, and the few operations on sorted runs that several stages need."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ints = NDArray[np.int64]
Codes = NDArray[np.int32] | Ints
"""Positions, which may be narrow where there are many."""
Bools = NDArray[np.bool_]


def run_starts(keys: NDArray[Any]) -> Bools:
    """Marks each position whose key differs from the one before."""
    starts = np.ones(len(keys), dtype=np.bool_)
    np.not_equal(keys[1:], keys[:-1], out=starts[1:])
    return starts


def offsets_of(sizes: Ints) -> Ints:
    """Where runs of these sizes start, followed by where the last one ends."""
    return np.concatenate([[0], np.cumsum(sizes)]).astype(np.int64, copy=False)


def places(keys: Ints) -> Ints:
    """Each position's place among those with its key, from 1. The keys must be rising, and not negative."""
    return np.arange(1, len(keys) + 1) - offsets_of(np.bincount(keys))[keys]


def sums(groups: Codes, values: NDArray[Any], count: int = 0) -> Floats:
    """The sum of the values in each group. The result has at least `count` groups."""
    return np.bincount(groups, values, count).astype(np.float64, copy=False)


def dot(left: NDArray[Any], right: NDArray[Any]) -> float:
    """The dot product of long arrays. `@` would start BLAS's threads, which then busy-wait and slow the engine."""
    return float((left * right).sum())


def ranges(starts: Codes, sizes: Ints) -> Ints:
    """The concatenation of `range(start, start + size)` for each pair."""
    offsets = offsets_of(sizes)
    return np.repeat(starts - offsets[:-1], sizes) + np.arange(offsets[-1])


def matches(sought: Ints, among: Ints) -> tuple[Ints, Ints]:
    """A join: the position in each array of every two numbers that are equal. `among` is in rising order."""
    starts = np.searchsorted(among, sought)
    counts = np.searchsorted(among, sought, side="right") - starts
    return np.repeat(np.arange(len(sought)), counts), ranges(starts, counts)


def rising(keys: Ints) -> Ints:
    """The stable order of non-negative keys.

    NumPy sorts plain integers several times faster than it sorts indices, so each key is packed into one
    integer with its position.
    """
    bits = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + bits > 62:
        return np.argsort(keys, kind="stable")
    packed = keys << bits
    packed |= np.arange(len(keys))
    packed.sort()
    packed &= (1 << bits) - 1
    return packed


def distinct_keys(keys: Ints) -> tuple[Ints, Ints]:
    """The distinct keys in order, and each key's place among them. No key is negative."""
    order = rising(keys)
    is_first = run_starts(keys[order])
    place = np.empty_like(order)
    place[order] = np.cumsum(is_first) - 1
    return keys[order[is_first]], place


def descending(values: Floats, within: Ints | None = None) -> Ints:
    """The order by `within`, then by falling value, then by position."""
    if within is not None and (order := _descending_packed(values, within)) is not None:
        return order
    order = np.argsort(-values)
    rank = np.empty(len(values), dtype=np.int64)
    rank[order] = np.cumsum(run_starts(values[order]))
    return rising(rank if within is None else within * (len(values) + 1) + rank)


def _descending_packed(values: Floats, within: Ints) -> Ints | None:
    """One sort of integers that hold each value's leading bits. None if those do not tell the values apart."""
    value_bits = 62 - len(values).bit_length() - int(within.max(initial=0)).bit_length()
    low = values.min(initial=0)
    high = values.max(initial=0)
    if value_bits < 24 or not 1e-100 < high - low < 1e100:
        return None
    scale = (2**value_bits - 1) / (high - low) * 0.999  # a little short, so that rounding cannot overflow the bits
    order = rising((within << value_bits) | ((high - values) * scale).astype(np.int64))
    ordered = values[order]
    out_of_order = (ordered[1:] > ordered[:-1]) & ~run_starts(within[order])[1:]
    return None if out_of_order.any() else order
