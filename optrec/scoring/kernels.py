"""The compiled loops of scoring: a sparse product, row by row, of which only each row's best entries are kept.

A row is summed into a dense scratch array (Gustavson, 1978). An entry is then one integer key, its value's bits above
its column's, so that comparing keys compares values and breaks ties towards the earlier column. Only positive values
are kept, and the key 0 is no entry.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from optrec.core.arrays import Bools, Ints, Singles
from optrec.core.jit import compiled, inner

LAST_COLUMN = 2**32 - 1
LANES = 32
"""The scratch array is scanned in steps of this many, which vector instructions skip at once."""
_ROOM = 3
"""Keys that could be among the best gather in a pool. It is cut back at this many times the number wanted."""
_LEAST = np.float32(1e-37)


class Sparse(NamedTuple):
    """Compressed rows. Unsigned indices spare each lookup a test for a negative one."""

    offsets: NDArray[np.uint64]
    columns: NDArray[np.uint32]
    values: Singles


class Filter(NamedTuple):
    allowed: Bools
    """For each column."""
    barred: Sparse
    """The entries of each row that may not be kept."""
    row_offset: Singles
    column_offset: Singles
    """Each entry is less the product of its two offsets, which are not negative."""


@compiled
def best_of_product(left: Sparse, right: Sparse, keep: Filter, best: NDArray[np.int64], first: int, last: int) -> None:
    """Fills some rows of `best` with the best keys of left × right, in no order."""
    width = len(keep.allowed)
    sums = np.zeros(width + LANES, np.float32)
    pool = np.zeros(_ROOM * best.shape[1] + LANES + 1, np.int64)
    for row in range(first, last):
        work = 0
        for at in range(left.offsets[row], left.offsets[row + 1]):
            work += _add_row(sums, right, left.columns[at], left.values[at])
        _strike(sums, keep.barred, row)
        if 6 * work > width:  # then reading every column is faster than walking the product again
            _scan(sums, width, keep, row, pool, best[row])
        else:
            _retrace(sums, left, right, keep, row, pool, best[row])


@compiled
def best_of_block(block: Singles, keep: Filter, best: NDArray[np.int64]) -> None:
    """Fills `best` with the best keys of each dense row, in no order."""
    sums = np.zeros(len(keep.allowed) + LANES, np.float32)
    pool = np.zeros(_ROOM * best.shape[1] + LANES + 1, np.int64)
    for row in range(len(block)):
        for column in range(block.shape[1]):
            sums[column] = block[row, column]
        _strike(sums, keep.barred, row)
        _scan(sums, block.shape[1], keep, row, pool, best[row])


@compiled
def whole_product(left: Sparse, right: Sparse, sums: Singles, first: int, last: int) -> None:
    """Adds some rows of left × right to the dense `sums`."""
    for row in range(first, last):
        for at in range(left.offsets[row], left.offsets[row + 1]):
            _add_row(sums[row], right, left.columns[at], left.values[at])


@compiled
def look_up(entries: Sparse, wanted: Sparse, width: int) -> None:
    """Sets the wanted entries to those of a matrix with as many rows."""
    sums = np.zeros(width, np.float32)
    for row in range(len(wanted.offsets) - 1):
        _add_row(sums, entries, np.uint32(row), np.float32(1))
        for at in range(wanted.offsets[row], wanted.offsets[row + 1]):
            wanted.values[at] = sums[wanted.columns[at]]
        _strike(sums, entries, row)


@compiled
def terms(left: Sparse, right: Sparse, wanted: Sparse, width: int, source: Ints) -> None:
    """Sets the wanted entries to their values in left × right, and `source` to the largest term's inner index."""
    place = np.zeros(width, np.uint32)
    largest = np.zeros(width + 1, np.float32)
    for row in range(len(wanted.offsets) - 1):
        start, end = wanted.offsets[row], wanted.offsets[row + 1]
        for at in range(start, end):
            place[wanted.columns[at]] = at - start + np.uint64(1)
            largest[at - start + np.uint64(1)] = 0
        for step in range(left.offsets[row], left.offsets[row + 1]):
            middle, weight = left.columns[step], left.values[step]
            for entry in range(right.offsets[middle], right.offsets[middle + 1]):
                slot = place[right.columns[entry]]
                if slot:
                    term = weight * right.values[entry]
                    at = start + slot - np.uint64(1)
                    wanted.values[at] += term
                    if term > largest[slot]:
                        largest[slot], source[at] = term, middle
        for at in range(start, end):
            place[wanted.columns[at]] = 0


@compiled
def grow_around_centroid(
    left: Sparse,
    right: Sparse,
    members: Sparse,
    lengths: tuple[Singles, Singles],
    keep: Filter,
    best: NDArray[np.int64],
    first: int,
    last: int,
) -> None:
    """Neighbourhoods in which each next member is the nearest to the centroid of the row and the members so far.

    Rows of `left` and `members` have unit length, and `lengths` has what they had before. A dot product with the
    centroid is the sum of those with its members, so each step adds one row. Keys hold the similarity to the row.
    """
    width = len(keep.allowed)
    row_lengths, member_lengths = lengths
    own = np.zeros(width, np.float32)  # each member's dot product with the row
    pull = np.zeros(width, np.float32)  # and with the centroid
    free = np.zeros(width, np.bool_)  # which members may still join
    for row in range(first, last):
        for column in range(width):
            own[column], free[column] = 0, keep.allowed[column]
        for at in range(left.offsets[row], left.offsets[row + 1]):
            _add_row(own, right, left.columns[at], left.values[at])
        for at in range(keep.barred.offsets[row], keep.barred.offsets[row + 1]):
            free[keep.barred.columns[at]] = False
        for column in range(width):
            pull[column] = row_lengths[row] * own[column]
        offset = row_lengths[row] * keep.row_offset[row]
        for step in range(best.shape[1]):
            nearest = -1
            most = np.float32(0)
            for column in range(width):
                nearness = pull[column] - offset * keep.column_offset[column]
                if nearness > most and free[column]:
                    nearest, most = column, nearness
            if nearest < 0:
                break
            likeness = own[nearest] - keep.row_offset[row] * keep.column_offset[nearest]
            best[row, step] = _key(max(likeness, np.float32(1e-30)), nearest)
            free[nearest] = False
            offset += member_lengths[nearest] * keep.column_offset[nearest]
            for at in range(members.offsets[nearest], members.offsets[nearest + 1]):
                _add_row(pull, right, members.columns[at], member_lengths[nearest] * members.values[at])


@inner
def _add_row(sums: Singles, matrix: Sparse, row: Any, weight: Any) -> int:
    start, end = matrix.offsets[row], matrix.offsets[row + 1]
    columns, values = matrix.columns, matrix.values
    for at in range(start, end):
        sums[columns[at]] += weight * values[at]
    return np.int64(end - start)  # type: ignore[return-value]


@inner
def _strike(sums: Singles, barred: Sparse, row: int) -> None:
    """Zeroes the columns in which this row of `barred` has entries."""
    for at in range(barred.offsets[row], barred.offsets[row + 1]):
        sums[barred.columns[at]] = 0


@inner
def _scan(sums: Singles, width: int, keep: Filter, row: int, pool: Ints, best: Ints) -> None:
    """Takes the best from a well-filled scratch array, and leaves it empty.

    The pool holds `count` keys, of which the first `vetted` have passed the filter. A value below `floor` cannot be
    among the best. Every key is written to the pool, and counted only if it reaches the floor, which avoids a branch.
    """
    count = 0
    vetted = 0
    floor = _LEAST
    for step in range((width + LANES - 1) // LANES):
        start = np.uint64(step * LANES)
        reaching = False
        for lane in range(LANES):
            reaching |= sums[start + np.uint64(lane)] >= floor
        if reaching:
            for lane in range(LANES):
                column = start + np.uint64(lane)
                pool[count] = _key(sums[column], column)
                count += sums[column] >= floor
            if count > _ROOM * len(best):
                count = vetted = _thin(pool, vetted, count, len(best), keep, row)
                floor = _value(pool[count - 1]) if count == len(best) else floor
    for at in range(width):
        sums[at] = 0
    for at in range(_thin(pool, vetted, count, len(best), keep, row)):
        best[at] = pool[at]


@inner
def _retrace(sums: Singles, left: Sparse, right: Sparse, keep: Filter, row: int, pool: Ints, best: Ints) -> None:
    """Like `_scan` for a thinly filled scratch array: it finds the filled columns by walking the product again."""
    count = 0
    vetted = 0
    floor = _LEAST
    columns = right.columns
    for step in range(left.offsets[row], left.offsets[row + 1]):
        middle = left.columns[step]
        for entry in range(right.offsets[middle], right.offsets[middle + 1]):
            column = columns[entry]
            value = sums[column]
            sums[column] = 0
            pool[count] = _key(value, column)
            count += value >= floor
            if count > _ROOM * len(best):
                count = vetted = _thin(pool, vetted, count, len(best), keep, row)
                floor = _value(pool[count - 1]) if count == len(best) else floor
    for at in range(_thin(pool, vetted, count, len(best), keep, row)):
        best[at] = pool[at]


@inner
def _thin(pool: Ints, vetted: int, count: int, size: int, keep: Filter, row: int) -> int:
    """Filters the newcomers to the pool, and cuts it to its best. If `size` are left, the last is the worst."""
    kept, offset = vetted, keep.row_offset[row]
    for at in range(vetted, count):
        column = np.uint64(LAST_COLUMN - (pool[at] & LAST_COLUMN))
        value = _value(pool[at]) - offset * keep.column_offset[column] if offset else _value(pool[at])
        pool[kept] = _key(value, column)
        kept += keep.allowed[column] & (value > 0)
    if kept >= size:
        _select(pool, kept, size - 1)
    return min(kept, size)


@inner
def _select(keys: Ints, count: int, place: int) -> None:
    """Quickselect, with no branch on the data: puts the key of that rank in its place, and better ones before it."""
    low = np.uint64(0)
    high = np.uint64(count - 1)
    one = np.uint64(1)
    while low < high:
        middle = _median_of_three(keys, low, (low + high) >> one, high)
        pivot, split = keys[middle], low
        keys[middle] = keys[high]
        for at in range(low, high):
            key = keys[at]
            keys[at] = keys[split]
            keys[split] = key
            split += np.uint64(key > pivot)
        keys[high] = keys[split]
        keys[split] = pivot
        if split == np.uint64(place):
            return
        if split < np.uint64(place):
            low = split + one
        else:
            high = split - one


@inner
def _median_of_three(keys: Ints, a: Any, b: Any, c: Any) -> Any:
    """The one of these places whose key lies between the other two."""
    if (keys[a] > keys[b]) != (keys[a] > keys[c]):
        return a
    if (keys[b] > keys[a]) != (keys[b] > keys[c]):
        return b
    return c


@inner
def _key(value: Any, column: Any) -> Any:
    return (np.int64(np.float32(value).view(np.int32)) << 32) | (LAST_COLUMN - np.int64(column))


@inner
def _value(key: Any) -> Any:
    return np.int32(key >> 32).view(np.float32)
