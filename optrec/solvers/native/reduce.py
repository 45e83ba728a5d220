"""Shrinks and tightens a block that the first search did not close. No better answer is lost."""

import numpy as np

from optrec.core.arrays import Floats, Ints
from optrec.solvers.native.block import gcd, move
from optrec.solvers.native.kernel import kernel, rare_kernel, separate_kernel, vector_kernel
from optrec.solvers.native.memory import MAX_COMPARED, UNBOUNDED, Block, Dominance, Simplex, Workspace
from optrec.solvers.native.packed_sort import index_mask, pack, select, unpack


@separate_kernel
def reduce(space: Workspace) -> None:
    """The free columns keep their reduced values, but the relaxation must start afresh."""
    block, lp = space.block, space.simplex
    _narrow_by_reduced_value(block, lp)
    set_aside_above(block, lp, np.inf)
    if block.tally.columns <= MAX_COMPARED and _drop_dominated(block, space.dominance):
        set_aside_above(block, lp, np.inf)
    _raise_step(block)
    for limit in range(block.tally.totals):
        _round_to_common_divisor(block, limit)
    _prepare_counts(block)


@rare_kernel
def _narrow_by_reduced_value(block: Block, lp: Simplex) -> None:
    allowance = (block.tally.bound - block.tally.cutoff) * (1 + 1e-12)
    for column in range(block.tally.columns):
        x = block.x[column]
        reduced = lp.reduced[column]
        steps = int(min(allowance / abs(reduced), 1e18)) if reduced != 0 else UNBOUNDED
        if reduced < 0:
            block.high[column] = min(block.high[column], x + steps)
        elif reduced > 0:
            block.low[column] = max(block.low[column], x - steps)


@rare_kernel
def _drop_dominated(block: Block, dominance: Dominance) -> bool:
    """Fixes at 0 each column that is dominated by as many as a count has room for. Returns whether there was one.

    One of those is always free to take its place. Variants of one product make this common.
    """
    tally = block.tally
    room = dominance.room
    dropped = False
    for column in range(tally.columns):
        if block.low[column] != 0 or block.high[column] != 1:
            return False
        room[column] = np.inf
    for limit in range(tally.limits):
        _narrow_to_count(block, limit, room, dominance.picked)
    for column in range(tally.columns):
        if room[column] < tally.columns and _count_dominating(block, column, dominance.better) >= room[column]:
            tally.objective -= block.value[column] * block.x[column]
            move(block, column, -block.x[column])
            block.high[column] = 0
            dropped = True
    tally.work -= tally.columns**2 // 8
    return dropped


@rare_kernel
def _narrow_to_count(block: Block, limit: int, room: Floats, picked: Ints) -> None:
    """If the limit is a count, lowers each column's `room` to the most free columns that its row can take."""
    columns = block.tally.columns
    rows = block.row[limit]
    for column in range(columns):
        if block.weight[limit, column] != 1:
            return
    for column in range(columns):
        picked[rows[column]] = 0
    for column in range(columns):
        picked[rows[column]] += block.x[column]
    for column in range(columns):
        row = rows[column]
        room[column] = min(room[column], float(block.cap[row]) - block.activity[row] + picked[row])


@vector_kernel
def _count_dominating(block: Block, column: int, better: Ints) -> int:
    """How many columns are worth more, or as much and come earlier, and keep every row that this one keeps."""
    columns = block.tally.columns
    value = block.value[column]
    count = 0
    for other in range(columns):
        better[other] = (block.value[other] > value) | ((block.value[other] == value) & (other < column))
    for limit in range(block.tally.limits):
        weights = block.weight[limit]
        rows = block.row[limit]
        row = rows[column]
        weight = weights[column]
        least = weight if block.floor[row] > -UNBOUNDED else -UNBOUNDED
        most = weight if block.cap[row] < UNBOUNDED else UNBOUNDED
        for other in range(columns):
            better[other] &= (rows[other] == row) & (least <= weights[other]) & (weights[other] <= most)
    for other in range(columns):
        count += better[other]
    return count


@rare_kernel
def set_aside_above(block: Block, lp: Simplex, most: float) -> None:
    """Fixes the columns that cannot move, and those whose reduced value is above `most` by magnitude."""
    for column in range(block.tally.columns):
        block.to_fix[column] = not abs(lp.reduced[column]) <= most
    set_aside(block, lp)


@rare_kernel
def set_aside(block: Block, lp: Simplex) -> None:
    """Fixes the columns that cannot move, and those that `to_fix` marks, by putting them last."""
    tally = block.tally
    free = 0
    for column in range(tally.columns):
        if block.low[column] < block.high[column] and not block.to_fix[column]:
            _swap(block, lp, column, free)
            free += 1
        else:
            tally.fixed_value += block.value[column] * block.x[column]
    tally.work -= tally.columns
    tally.columns = free


@kernel
def bring_back(block: Block, columns: int, fixed_value: float) -> None:
    """Frees the columns that were set aside since the block had these figures."""
    block.tally.columns = columns
    block.tally.fixed_value = fixed_value
    block.tally.unsaved = max(block.tally.unsaved, columns)


@rare_kernel
def core_threshold(block: Block, lp: Simplex, size: int) -> float:
    """The reduced value, by magnitude, that this many of the columns do not exceed."""
    columns = block.tally.columns
    mask = index_mask(columns)
    for column in range(columns):
        block.keys[column] = pack(lp.reduced[column], column, mask)
    rounded_down = unpack(select(block.keys, columns, size - 1), mask)
    return rounded_down * (1 + 1e-8)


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
    tally = block.tally
    step = 0
    if not tally.step:
        return
    for value in block.value[: tally.columns]:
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
        tally.count_row = row
        tally.limits = limit + 1
        tally.rows = row + 1
        block.heaviest[limit] = 1
        block.limit_of[row] = limit
        block.activity[row] = 0
        block.floor[row] = -UNBOUNDED
        block.cap[row] = UNBOUNDED
        for column in range(tally.columns):
            block.weight[limit, column] = 1
            block.row[limit, column] = row
            block.activity[row] += block.x[column]
    for limit in range(tally.limits):
        row = whole_count_row(block, limit)
        if row >= 0:
            least = most = block.activity[row]
            for column in range(tally.columns):
                weight = block.weight[limit, column]
                x = block.x[column]
                down = weight * (block.low[column] - x)
                up = weight * (block.high[column] - x)
                least += min(down, up)
                most += max(down, up)
            block.floor[row] = max(block.floor[row], least)
            block.cap[row] = min(block.cap[row], most)


@kernel
def whole_count_row(block: Block, limit: int) -> int:
    """The limit's row if it is one count over the whole block, or -1."""
    row = limit if limit < block.tally.totals else block.tally.count_row
    is_count = block.heaviest[limit] == 1 and row >= 0 and block.limit_of[row] == limit
    return row if is_count else -1
