"""Shrinks and tightens a block that the first search did not close. No better answer is lost."""

import numpy as np

from optrec.core.arrays import Floats, Ints
from optrec.solvers.native.block import gcd, move
from optrec.solvers.native.kernel import rare_kernel, vector_kernel
from optrec.solvers.native.keys import index_mask, pack, unpack, weighted_select
from optrec.solvers.native.memory import UNBOUNDED, Block, Simplex

_MOST_COMPARED = 128
"""Columns are compared in pairs only once they are this few."""


@rare_kernel
def reduce(block: Block, lp: Simplex) -> None:
    """The free columns keep their reduced values, but the relaxation must start afresh."""
    _narrow_by_reduced_value(block, lp)
    set_aside(block, lp, np.inf)
    if block.tally.columns <= _MOST_COMPARED and _drop_dominated(block, lp):
        set_aside(block, lp, np.inf)
    _raise_step(block)
    for limit in range(block.tally.totals):
        _round_to_common_divisor(block, limit)
    _prepare_counts(block)


@rare_kernel
def _narrow_by_reduced_value(block: Block, lp: Simplex) -> None:
    allowance = (block.tally.bound - block.tally.cutoff) * (1 + 1e-12)
    for column in range(block.tally.columns):
        x, reduced = block.x[column], lp.reduced[column]
        steps = int(min(allowance / abs(reduced), 1e18)) if reduced != 0 else UNBOUNDED
        block.high[column] = min(block.high[column], x + steps) if reduced < 0 else block.high[column]
        block.low[column] = max(block.low[column], x - steps) if reduced > 0 else block.low[column]


@rare_kernel
def _drop_dominated(block: Block, lp: Simplex) -> bool:
    """Fixes at 0 each column that has as many betters as a count leaves room for. Returns whether there was one.

    One of those is always free to take its place. Variants of one product make this common.
    """
    tally, room, dropped = block.tally, lp.alpha, False
    for column in range(tally.columns):
        if block.low[column] != 0 or block.high[column] != 1:
            return False
        room[column] = np.inf
    for limit in range(tally.limits):
        _narrow_to_count(block, limit, room, lp.by_row)
    for column in range(tally.columns):
        if room[column] < tally.columns and _betters(block, column, lp.keys) >= room[column]:
            tally.objective -= block.value[column] * block.x[column]
            move(block, column, -block.x[column])
            block.high[column], dropped = 0, True
    tally.work -= tally.columns**2 // 8
    return dropped


@rare_kernel
def _narrow_to_count(block: Block, limit: int, room: Floats, picked: Floats) -> None:
    """If the limit is a count, lowers each column's `room` to the most free columns that its row can take."""
    columns, rows = block.tally.columns, block.row[limit]
    for column in range(columns):
        if block.weight[limit, column] != 1:
            return
    for column in range(columns):
        picked[rows[column]] += block.x[column]
    for column in range(columns):
        row = rows[column]
        room[column] = min(room[column], float(block.cap[row]) - block.activity[row] + picked[row])
    for column in range(columns):
        picked[rows[column]] = 0.0


@vector_kernel
def _betters(block: Block, column: int, better: Ints) -> int:
    """How many columns are worth more, or as much and come earlier, and keep every row that this one keeps."""
    columns, value, count = block.tally.columns, block.value[column], 0
    for other in range(columns):
        better[other] = (block.value[other] > value) | ((block.value[other] == value) & (other < column))
    for limit in range(block.tally.limits):
        weights, rows = block.weight[limit], block.row[limit]
        row, weight = rows[column], weights[column]
        least = weight if block.floor[row] > -UNBOUNDED else -UNBOUNDED
        most = weight if block.cap[row] < UNBOUNDED else UNBOUNDED
        for other in range(columns):
            better[other] &= (rows[other] == row) & (least <= weights[other]) & (weights[other] <= most)
    for other in range(columns):
        count += better[other]
    return count


@rare_kernel
def set_aside(block: Block, lp: Simplex, most: float) -> None:
    """Fixes the columns that cannot move or whose reduced value is above `most`, by putting them last."""
    tally, free = block.tally, 0
    for column in range(tally.columns):
        if block.low[column] < block.high[column] and abs(lp.reduced[column]) <= most:
            _swap(block, lp, column, free)
            free += 1
        else:
            tally.fixed_value += block.value[column] * block.x[column]
    tally.work -= tally.columns
    tally.columns = free


@rare_kernel
def core_threshold(block: Block, lp: Simplex, size: int) -> float:
    """The reduced value, by magnitude, that this many columns do not exceed."""
    columns = block.tally.columns
    mask = index_mask(columns)
    for column in range(columns):
        lp.keys[column], lp.drop[column] = pack(lp.reduced[column], column, mask), 1.0
    return unpack(lp.keys[weighted_select(lp.keys, columns, lp.drop, mask, float(columns), float(size))], mask) * (
        1 + 1e-8
    )


@rare_kernel
def _swap(block: Block, lp: Simplex, a: int, b: int) -> None:
    for reals in (block.value, lp.reduced):
        reals[a], reals[b] = reals[b], reals[a]
    for numbers in (block.candidate, block.low, block.high, block.x, block.best_x):
        numbers[a], numbers[b] = numbers[b], numbers[a]
    for limit in range(block.tally.limits):
        block.weight[limit, a], block.weight[limit, b] = block.weight[limit, b], block.weight[limit, a]
        block.row[limit, a], block.row[limit, b] = block.row[limit, b], block.row[limit, a]


@rare_kernel
def _raise_step(block: Block) -> None:
    """The free columns' values may share a larger step than all the values did."""
    tally, step = block.tally, 0
    for value in block.value[: tally.columns if tally.step else 0]:
        step = gcd(int(value), step)
        if step == 1:
            return
    if step:
        tally.step = step
        tally.cutoff = tally.objective + np.ceil((tally.cutoff - tally.objective) / step) * step


@rare_kernel
def _round_to_common_divisor(block: Block, limit: int) -> None:
    """A total moves in multiples of its free weights' divisor, so even costs cannot fill an odd budget."""
    divisor = 0
    for weight in block.weight[limit, : block.tally.columns]:
        divisor = gcd(weight, divisor)
        if divisor == 1:
            return
    if divisor:
        activity = block.activity[limit]
        if abs(block.cap[limit]) < UNBOUNDED:
            block.cap[limit] -= (block.cap[limit] - activity) % divisor
        if abs(block.floor[limit]) < UNBOUNDED:
            block.floor[limit] += (activity - block.floor[limit]) % divisor


@rare_kernel
def _prepare_counts(block: Block) -> None:
    """Readies the counts for branching: adds one of all the free units if there is none, and bounds them all."""
    tally = block.tally
    counted = tally.count_row >= 0
    for limit in range(tally.totals):
        every = True
        for weight in block.weight[limit, : tally.columns]:
            every &= weight == 1
        counted |= every
    if not counted:
        limit, row = tally.limits, tally.rows
        tally.count_row, tally.limits, tally.rows = row, limit + 1, row + 1
        block.heaviest[limit], block.limit_of[row], block.activity[row] = 1, limit, 0
        block.floor[row], block.cap[row] = -UNBOUNDED, UNBOUNDED
        for column in range(tally.columns):
            block.weight[limit, column], block.row[limit, column] = 1, row
            block.activity[row] += block.x[column]
    for limit in range(tally.limits):
        row = limit if limit < tally.totals else tally.count_row
        if block.heaviest[limit] == 1 and row >= 0 and block.limit_of[row] == limit:
            least = most = block.activity[row]
            for column in range(tally.columns):
                weight, x = block.weight[limit, column], block.x[column]
                down, up = weight * (block.low[column] - x), weight * (block.high[column] - x)
                least, most = least + min(down, up), most + max(down, up)
            block.floor[row], block.cap[row] = max(block.floor[row], least), min(block.cap[row], most)
