"""The buyer's rule: go down the list by value over cost, and take as much of each as still fits.

A column's cost is the share that it takes of each total that can bind, so under one limit this is
margin over cost. Floors are met first.
"""

import numpy as np

from optrec.core.arrays import Floats, Ints
from optrec.solvers.native.block import move, offer_point
from optrec.solvers.native.kernel import kernel, rare_kernel, separate_kernel
from optrec.solvers.native.memory import UNBOUNDED, Block, Workspace
from optrec.solvers.native.packed_sort import index_mask, pack, partition

_FOR_VALUE = -1
"""In place of a limit whose floors are to be met: take whatever adds value."""


@separate_kernel
def pick_greedily(space: Workspace) -> None:
    """Offers greedy's answer. If the floors cannot be met by value, it meets them as cheaply as it can."""
    block = space.block
    cost = space.greedy.cost
    _costs(block, cost)
    for by_cost in (False, True):
        for column in range(block.tally.columns):
            if block.x[column] != block.low[column]:
                move(block, column, block.low[column] - block.x[column])
        # The floors of groups come first, as what meets them also counts towards totals. Value comes last.
        for limit in range(block.tally.limits - 1, _FOR_VALUE - 1, -1):
            if limit == _FOR_VALUE or _is_broken(block, limit):
                count = _rank(block, limit, by_cost, cost, block.keys)
                _take_in_order(block, limit, count, space.greedy.taken)
        if offer_point(block, space.moves) < 0:
            return


@kernel
def _costs(block: Block, cost: Floats) -> None:
    for column in range(block.tally.columns):
        cost[column] = 1e-150
    for limit in range(block.tally.totals):
        weight = block.weight[limit]
        most = 0
        for column in range(block.tally.columns):
            most += max(weight[column], 0) * block.high[column]
        share = 1 / max(block.cap[limit], 1) if most > block.cap[limit] else 0.0
        for column in range(block.tally.columns):
            cost[column] += share * max(weight[column], 0)


@rare_kernel
def _is_broken(block: Block, limit: int) -> bool:
    """Whether a limit has a row that is still out of bounds."""
    broken = False
    for row in range(block.tally.rows):
        broken |= (block.limit_of[row] == limit) & (_shortfall(block, row) != 0)
    return broken


@kernel
def _shortfall(block: Block, row: int) -> int:
    """The change in activity that would bring a row within its bounds."""
    return int(max(block.floor[row] - block.activity[row], 0) + min(block.cap[row] - block.activity[row], 0))


@kernel
def _rank(block: Block, limit: int, by_cost: bool, cost: Floats, keys: Ints) -> int:
    mask = index_mask(block.tally.columns)
    count = np.uint32(0)
    for column in range(block.tally.columns):
        value = block.value[column]
        if limit != _FOR_VALUE and by_cost:
            ratio = cost[column] / abs(block.weight[limit, column] + 1e-9)
        else:
            ratio = cost[column] / value if value > 0 else 1e200 * (1 - value)
        keys[count] = pack(ratio, column, mask)
        count = np.uint32(count + ((limit != _FOR_VALUE) | (value > 0)))
    return int(count)


@kernel
def _room(block: Block, column: int, units: int) -> int:
    """How many of these units fit without moving a row out of its bounds."""
    for limit in range(block.tally.limits):
        row = block.row[limit, column]
        weight = block.weight[limit, column]
        space = block.cap[row] - block.activity[row] if weight > 0 else block.activity[row] - block.floor[row]
        if weight and abs(weight) * units > space:
            units = max(space, 0) // abs(weight) if space >= abs(weight) else 0
    return units


@rare_kernel
def _take_in_order(block: Block, limit: int, count: int, taken: Ints) -> None:
    """Takes what fits, in key order, of what a limit's floors want, or of all that adds value.

    This is a quicksort that leaves a range unsorted when none of it fits or all of it does, so under
    one limit it takes linear time.
    """
    mask = index_mask(block.tally.columns)
    keys, stack = block.keys, block.sort_stack
    start = 0
    height = 1
    stack[0] = count
    while height:
        end = stack[height - 1]
        kept = end
        for place in range(end - 1, start - 1, -1):
            key = keys[place]
            keys[kept - 1] = key
            kept -= _room(block, key & mask, _wanted(block, limit, key & mask)) > 0
        start = kept
        if end - start == 1:
            column = keys[start] & mask
            move(block, column, _room(block, column, _wanted(block, limit, column)))
        if end - start <= 1 or (limit == _FOR_VALUE and _take_all(block, keys[start:end], mask, taken)):
            start = end
            height -= 1
        else:
            stack[height] = max(partition(keys, start, end, False), start + 1)
            height += 1


@kernel
def _wanted(block: Block, limit: int, column: int) -> int:
    units = block.high[column] - block.x[column]
    if limit == _FOR_VALUE:
        return int(units)
    short = _shortfall(block, block.row[limit, column])
    weight = block.weight[limit, column]
    if short == 0 or weight == 0 or (short > 0) != (weight > 0):
        return 0
    return int(min(units, (min(abs(short), UNBOUNDED) - 1) // abs(weight) + 1))


@kernel
def _take_all(block: Block, keys: Ints, mask: int, taken: Ints) -> bool:
    """Takes every unit of these columns if they all fit, and otherwise nothing."""
    for place in range(len(keys)):
        column = keys[place] & mask
        taken[place] = block.high[column] - block.x[column]
        if _room(block, column, taken[place]) < taken[place]:
            for earlier in range(place):
                move(block, keys[earlier] & mask, -taken[earlier])
            return False
        move(block, column, taken[place])
    return True
