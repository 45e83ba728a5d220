"""The buyer's rule: go down the list by value over cost, and take as much of each as still fits.

A column's cost is the share that it takes of each total that can bind, so under one limit this is
margin over cost. Floors are met first.
"""

import numpy as np

from optrec.core.arrays import Floats, Ints
from optrec.solvers.native.block import move, offer_point
from optrec.solvers.native.kernel import kernel, rare_kernel
from optrec.solvers.native.keys import index_mask, pack, partition
from optrec.solvers.native.memory import UNBOUNDED, Block, Moves


@rare_kernel
def pick_greedily(block: Block, moves: Moves, keys: Ints, cost: Floats, pending: Ints) -> None:
    """Offers greedy's answer. If the floors cannot be met by value, it meets them as cheaply as it can."""
    tally = block.tally
    _costs(block, cost)
    for thrifty in range(2):
        for column in range(tally.columns):
            if block.x[column] != block.low[column]:
                move(block, column, block.low[column] - block.x[column])
        # The floors of groups come first, as what meets them also counts towards totals. Limit -1 fills up.
        for turn in range(tally.limits + 1):
            limit = tally.limits - 1 - turn
            if _wanting(block, limit):
                count = _rank(block, limit, thrifty, cost, keys)
                _take_in_order(block, limit, keys, count, pending)
        if offer_point(block, moves) < 0:
            return


@kernel
def _costs(block: Block, cost: Floats) -> None:
    for column in range(block.tally.columns):
        cost[column] = 1e-150
    for limit in range(block.tally.totals):
        weight, most = block.weight[limit], 0
        for column in range(block.tally.columns):
            most += max(weight[column], 0) * block.high[column]
        share = 1 / max(block.cap[limit], 1) if most > block.cap[limit] else 0.0
        for column in range(block.tally.columns):
            cost[column] += share * max(weight[column], 0)


@rare_kernel
def _wanting(block: Block, limit: int) -> bool:
    """Whether a limit has a row that is still out of bounds. Limit -1 stands for value, which is always wanted."""
    wanting = limit < 0
    for row in range(block.tally.rows):
        wanting |= (block.limit_of[row] == limit) & (_shortfall(block, row) != 0)
    return wanting


@kernel
def _shortfall(block: Block, row: int) -> int:
    """The change in activity that would bring a row within its bounds."""
    return int(max(block.floor[row] - block.activity[row], 0) + min(block.cap[row] - block.activity[row], 0))


@kernel
def _rank(block: Block, limit: int, thrifty: int, cost: Floats, keys: Ints) -> int:
    mask, count = index_mask(block.tally.columns), np.uint32(0)
    for column in range(block.tally.columns):
        value = block.value[column]
        if limit >= 0 and thrifty:
            ratio = cost[column] / abs(block.weight[limit, column] + 1e-9)
        else:
            ratio = cost[column] / value if value > 0 else 1e200 * (1 - value)
        keys[count] = pack(ratio, column, mask)
        count = np.uint32(count + ((limit >= 0) | (value > 0)))
    return int(count)


@kernel
def _room(block: Block, column: int, units: int) -> int:
    """How many of these units fit without moving a row out of its bounds."""
    for limit in range(block.tally.limits):
        row, weight = block.row[limit, column], block.weight[limit, column]
        space = block.cap[row] - block.activity[row] if weight > 0 else block.activity[row] - block.floor[row]
        if weight and abs(weight) * units > space:
            units = max(space, 0) // abs(weight) if space >= abs(weight) else 0
    return units


@rare_kernel
def _take_in_order(block: Block, limit: int, keys: Ints, count: int, pending: Ints) -> None:
    """Takes what fits, in key order, of what a limit's floors want, or of everything if the limit is -1.

    This is a quicksort that leaves a range unsorted when none of it fits or all of it does, so under
    one limit it takes linear time.
    """
    mask, start, height = index_mask(block.tally.columns), 0, 1
    pending[0] = count
    while height:
        end = pending[height - 1]
        kept = end
        for place in range(end - 1, start - 1, -1):
            key = keys[place]
            keys[kept - 1] = key
            kept -= _room(block, key & mask, _wanted(block, limit, key & mask)) > 0
        start = kept
        if end - start == 1:
            column = keys[start] & mask
            move(block, column, _room(block, column, _wanted(block, limit, column)))
        if end - start <= 1 or (limit < 0 and _take_all(block, keys[start:end], mask, keys[count:])):
            start, height = end, height - 1
        else:
            pending[height] = max(partition(keys, start, end, False), start + 1)
            height += 1


@kernel
def _wanted(block: Block, limit: int, column: int) -> int:
    units = block.high[column] - block.x[column]
    if limit < 0:
        return int(units)
    short, weight = _shortfall(block, block.row[limit, column]), block.weight[limit, column]
    if short == 0 or weight == 0 or (short > 0) != (weight > 0):
        return 0
    return int(min(units, (min(abs(short), UNBOUNDED) - 1) // abs(weight) + 1))


@kernel
def _take_all(block: Block, keys: Ints, mask: int, amounts: Ints) -> bool:
    """Takes every unit of these columns if they all fit, and otherwise nothing."""
    for taken in range(len(keys)):
        column = keys[taken] & mask
        amounts[taken] = block.high[column] - block.x[column]
        if _room(block, column, amounts[taken]) < amounts[taken]:
            for undone in range(taken):
                move(block, keys[undone] & mask, -amounts[undone])
            return False
        move(block, column, amounts[taken])
    return True
