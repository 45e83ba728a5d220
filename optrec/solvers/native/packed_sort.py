"""Selection and sorting of (number, index) pairs, each packed into one integer.

Non-negative floats order as their bits do. The lowest bits give way to the index, so keys are distinct,
ties break the same way on every run, and a partition moves one word without a branch.
"""

import numpy as np

from optrec.core.arrays import Floats, Ints
from optrec.solvers.native.kernel import kernel

NEGLIGIBLE = 1e-200
"""Smaller numbers only order their keys, and are unpacked as 0."""
_SMALL = 8


@kernel
def index_mask(count: int) -> int:
    """The low bits that indices below `count` need."""
    mask = 255
    while mask < count:
        mask = 2 * mask + 1
    return mask


@kernel
def pack(number: float, index: int, mask: int) -> int:
    return (np.float64(abs(number)).view(np.int64) & ~mask) | index  # type: ignore[return-value]


@kernel
def unpack(key: int, mask: int) -> float:
    """The key's number, rounded down."""
    number = np.int64(key & ~mask).view(np.float64)
    return number if number >= NEGLIGIBLE else 0.0


@kernel
def partition(keys: Ints, start: int, end: int, early: bool) -> int:
    """Puts one key in its sorted place, smaller ones before it, and returns that place.

    The pivot is the median of three keys, or their least if the place sought is `early` in the range.
    """
    part = keys[start:end]
    size = end - start
    a = size // 5
    b = size // 2
    c = size - 1 - size // 5
    if part[a] >= part[b]:
        a, b = b, a
    if part[b] >= part[c]:
        b, c = c, b
    if part[a] >= part[b]:
        a, b = b, a
    at = a if early else b
    pivot = part[at]
    part[at] = part[size - 1]
    below = np.uint32(0)
    for i in range(size - 1):
        key = part[i]
        part[i] = part[below]
        part[below] = key
        below = np.uint32(below + (key < pivot))
    part[size - 1] = part[below]
    part[below] = pivot
    return start + below  # type: ignore[return-value]


@kernel
def select(keys: Ints, count: int, rank: int) -> int:
    """The key that has `rank` smaller ones, by Hoare's quickselect."""
    start = 0
    end = count
    while end - start > 1:
        middle = partition(keys, start, end, 4 * (rank - start) < end - start)
        if middle == rank:
            break
        if middle > rank:
            end = middle
        else:
            start = middle + 1
    return int(keys[rank])


@kernel
def weighted_select(keys: Ints, count: int, weight: Floats, mask: int, total: float, wanted: float) -> int:
    """The place of the key at which the weights of the keys in rising order reach `wanted`.

    The keys before that place are the smaller ones. It takes linear time (Balas and Zemel, 1980).
    """
    start = 0
    end = count
    while end - start > 1:
        middle = partition(keys, start, end, wanted < 0.25 * total)
        below = 0.0
        for key in keys[start:middle]:
            below += weight[np.uint32(key & mask)]
        through = below + weight[np.uint32(keys[middle] & mask)]
        if below >= wanted and middle > start:
            end = middle
            total = below
        elif through >= wanted or middle == end - 1:
            return middle
        else:
            start = middle + 1
            total -= through
            wanted -= through
    return start


@kernel
def start_sort(count: int, stack: Ints) -> None:
    """Readies the stack for `sort_more` to sort so many keys."""
    stack[0] = 1
    stack[1] = count


@kernel
def sort_more(keys: Ints, done: int, stack: Ints) -> int:
    """Extends the sorted prefix by a few keys, and returns its new length (Paredes and Navarro, 2006).

    `stack[0]` is the height of a stack of places, above it, that already hold their keys.
    """
    while stack[stack[0]] - done > _SMALL:
        end = stack[stack[0]]
        stack[0] += 1
        stack[stack[0]] = partition(keys, done, end, end - done > 48)
    end = stack[stack[0]]
    part = keys[done:end]
    for i in range(1, end - done):
        carried = part[i]
        for j in range(i):
            key = part[j]
            part[j] = min(key, carried)
            carried = max(key, carried)
        part[i] = carried
    stack[0] -= 1
    return end + 1  # type: ignore[no-any-return]


@kernel
def sort_all(keys: Ints, count: int, stack: Ints) -> None:
    start_sort(count, stack)
    done = 0
    while done < count:
        done = sort_more(keys, done, stack)
