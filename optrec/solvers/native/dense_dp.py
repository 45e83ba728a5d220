"""Dynamic programming in a dense table, for slates under a flat margin.

There nearly every item ties with the others, and the question is which sums so many items can reach.
The table holds the best value for each (count, spend), so that taking an item is one vector operation
for each count. One limit on groups is kept exactly, by taking its groups one at a time. Any other
limits are relaxed, so the result is a bound, and an answer too if it keeps them.

The same table, with the spend taken modulo a small number, is Gomory's group relaxation. It costs far
less, and proves what the linear bound cannot: ten prices that end in 9 never add up to 20.05.
"""

import numpy as np
from numpy.typing import NDArray

from optrec.core.arrays import Ints
from optrec.solvers.native.block import gcd, lower_dual_bound, move, offer
from optrec.solvers.native.group_relaxation import follow_remainders
from optrec.solvers.native.kernel import kernel, rare_kernel, vector_kernel
from optrec.solvers.native.keys import index_mask, pack, sort_all
from optrec.solvers.native.memory import STAGE_END, STAGE_MOST, Block, DenseTable, Moves, Simplex

Cells = NDArray[np.float32]

MAX_COUNT = 128
_MAX_PER_GROUP = 4
_STAGE = 8
"""Items that no group constrains are taken this many to a stage, which is few enough to retrace by trial."""
_MODULUS = 100


@rare_kernel
def solve_by_table(
    block: Block,
    lp: Simplex,
    moves: Moves,
    table: DenseTable,
    pending: Ints,
    budget: int,
    price: float,
    allowance: float,
    dense: bool,
) -> None:
    """Lowers the dual bound and offers an answer, if the block has this shape and there is work enough.

    Unless `dense`, it only tries the cyclic table. It leaves every free column at its lower bound.
    """
    tally, shape = block.tally, table.shape
    if not _measure(block, table, budget):
        return
    # Money left unspent costs its price, so only the fullest cells can hold a better answer.
    unspent = min(allowance / price * (1 + 1e-9), 1e18)
    shape.lowest = (block.cap[budget] - block.activity[budget] - int(unspent)) // shape.divisor - 1
    period = _period(price * shape.divisor)
    if 0 < 4 * period < shape.room:
        shape.width, shape.price, shape.cyclic = period, price * shape.divisor, 1
        _order(block, lp, moves, table, pending, tally.columns)
        if _fill(block, moves, table) and shape.stages:
            follow_remainders(block, lp, moves, table, _rounding_error(block, table))
    shape.width, shape.price, shape.cyclic = shape.room + 1, 0.0, 0
    # Sums saturate long before the items run out, so a few from each group may well reach the dual bound.
    for attempt in range(0 if tally.columns > 100 else 1, 2):
        if tally.dual_bound >= tally.cutoff and dense:
            _order(block, lp, moves, table, pending, tally.columns if attempt else _STAGE)
            _fill(block, moves, table)


@rare_kernel
def _measure(block: Block, table: DenseTable, budget: int) -> bool:
    """Finds the count and the grouping, and moves to the point with no free column picked."""
    tally, shape = block.tally, table.shape
    shape.budget, shape.count, shape.grouping, shape.divisor, shape.heaviest = budget, -1, -1, 0, 0
    value = 0.0
    for column in range(tally.columns):
        weight = block.weight[budget, column]
        if weight < 0 or block.high[column] - block.low[column] > 1:
            return False
        shape.divisor, shape.heaviest = gcd(weight, shape.divisor), max(shape.heaviest, weight)
        value = max(value, abs(block.value[column]))
    for column in range(tally.columns):
        tally.objective += block.value[column] * (block.low[column] - block.x[column])
        move(block, column, block.low[column] - block.x[column])
    shape.picks, tightest = MAX_COUNT + 1, _MAX_PER_GROUP + 1
    for limit in range(tally.limits):
        counts, most = True, 0
        for column in range(tally.columns):
            row = block.row[limit, column]
            counts &= block.weight[limit, column] == 1
            most = max(most, block.cap[row] - block.activity[row] if row != tally.totals else 0)
        if counts and limit < tally.totals and most < shape.picks:
            shape.count, shape.picks = limit, most
        elif counts and limit >= tally.totals and most < tightest:
            shape.grouping, tightest = limit, most
    if shape.count < 0 or shape.divisor == 0 or value * shape.picks >= 2**24:
        return False
    shape.heaviest //= shape.divisor
    shape.room = min((block.cap[budget] - block.activity[budget]) // shape.divisor, shape.picks * shape.heaviest)
    return bool(shape.room >= 0)


@rare_kernel
def _period(price: float) -> int:
    """A modulus that shows both the usual price endings and the pattern in which the margin rounds, or 0."""
    for denominator in range(1, 101):
        if abs(price * denominator - np.rint(price * denominator)) < 1e-6:
            return denominator * _MODULUS // gcd(denominator, _MODULUS)
    return _MODULUS


@rare_kernel
def _order(block: Block, lp: Simplex, moves: Moves, table: DenseTable, pending: Ints, per_group: int) -> None:
    """Lists the columns as moves, in stages: each group that can bind, then the rest. Within a group the
    most promising come first, and only `per_group` of them. A cyclic table has the ties first, so that its search,
    which runs backwards, has free choices to end with.
    """
    tally, shape = block.tally, table.shape
    mask, keys = index_mask(tally.columns), lp.keys
    for column in range(tally.columns):
        row = tally.totals if shape.grouping < 0 else block.row[shape.grouping, column]
        merit = -abs(lp.reduced[column]) if shape.cyclic else lp.reduced[column]
        promise = 0.5 - 0.49 * merit / (1 + abs(merit))
        keys[column] = pack(row + promise, column, mask)
    sort_all(keys, tally.columns, pending)
    count = stages = 0
    for loose in range(2):
        start = 0
        while start < tally.columns:
            row = tally.totals if shape.grouping < 0 else block.row[shape.grouping, keys[start] & mask]
            end = start + 1
            while end < tally.columns and (shape.grouping < 0 or block.row[shape.grouping, keys[end] & mask] == row):
                end += 1
            most = block.cap[row] - block.activity[row]
            taken = min(end - start, per_group * (8 if row == tally.totals else 1)) if most > 0 else 0
            for key in keys[start : start + (taken if loose == (taken <= most) else 0)]:
                moves.column[count], moves.amount[count] = key & mask, 1
                count += 1
                first = table.stages[stages - 2, STAGE_END] if stages > 1 else 0
                joins = stages > 0 and (key != keys[start] if not loose else table.stages[stages - 1, STAGE_MOST] == 0)
                stages += not joins or (loose and count - first > _STAGE)
                table.stages[stages - 1, STAGE_END], table.stages[stages - 1, STAGE_MOST] = count, 0 if loose else most
                table.stage[count - 1], table.weight[count - 1] = (
                    stages - 1,
                    block.weight[shape.budget, key & mask] // shape.divisor,
                )
            start = end
    shape.stages, shape.complete = stages, shape.whole and per_group >= tally.columns


@rare_kernel
def _fill(block: Block, moves: Moves, table: DenseTable) -> bool:
    """Returns False if there was no room or work for the table."""
    tally, shape = block.tally, table.shape
    size = (shape.picks + 1) * shape.width
    items = table.stages[shape.stages - 1, STAGE_END] if shape.stages else 0
    end = (shape.stages + _MAX_PER_GROUP) * size  # a cyclic table keeps its remainders and a spare copy after this
    if end + 3 * size * shape.cyclic > len(table.cells) or items * size // 32 > tally.work:
        return False
    for cell in range(size):
        table.cells[cell] = -np.inf
    for picks in range(shape.picks if shape.cyclic else 0):
        for cell in range(shape.width):
            table.cells[end + picks * shape.width + cell] = cell
    table.cells[0] = 0.0
    best, first = -np.inf, 0
    for stage in range(shape.stages + 1):
        # Layer j after the stage's own holds the best with at most j of its items. The last becomes the next stage's.
        cells = table.cells[stage * size :]
        if stage == shape.stages or not shape.cyclic:
            best, picks, spend = _best(block, table, cells)
            if not shape.cyclic and tally.objective + best >= (
                tally.cutoff if stage == shape.stages else max(tally.cutoff, np.floor(tally.dual_bound))
            ):
                offer(block, moves, _retrace(block, moves, table, stage, picks, spend), best)
        if stage == shape.stages or tally.dual_bound < tally.cutoff or block.stop[0]:
            break
        last, most = table.stages[stage, STAGE_END], table.stages[stage, STAGE_MOST]
        for layer in range(1, max(most, 1) + 1):
            _copy(cells[layer * size :], cells, size)
        for column in moves.column[first:last]:
            for layer in range(1, max(most, 1) + 1):
                source = 1 if most == 0 else 0 if layer == most else layer + 1
                _take(block, table, cells[layer * size :], cells[source * size :], column)
        tally.work -= (last - first + 2) * max(most, 1) * (size // 32 + 40)
        first = last
    if shape.complete and not block.stop[0] and tally.dual_bound >= tally.cutoff:
        lower_dual_bound(block, tally.objective + best + (_rounding_error(block, table) if shape.cyclic else 0.0))
    return True


@rare_kernel
def _rounding_error(block: Block, table: DenseTable) -> float:
    """The most that a cell can be out by, when gains are not whole."""
    shape, largest = table.shape, 0.0
    for column in range(block.tally.columns):
        weight = block.weight[shape.budget, column] // shape.divisor
        largest = max(largest, abs(block.value[column] - shape.price * weight))
    return 1e-6 + (shape.picks + 1) ** 2 * largest * 2.0**-24


@vector_kernel
def _copy(target: Cells, source: Cells, size: int) -> None:
    for cell in range(size):
        target[cell] = source[cell]


@kernel
def _raise(target: Cells, source: Cells, size: int, gain: np.float32) -> None:
    for cell in range(size):
        offered = source[cell] + gain
        target[cell] = offered if offered > target[cell] else target[cell]


@kernel
def _take(block: Block, table: DenseTable, target: Cells, source: Cells, column: int) -> None:
    """Lets each cell of the target be a cell of the source plus this column."""
    shape = table.shape
    width, weight = shape.width, block.weight[shape.budget, column] // shape.divisor
    gain = np.float32(block.value[column] - shape.price * weight)
    if shape.cyclic:
        _rotate(table, target, source, weight % width, gain)
        return
    for picks in range(shape.picks - 1, -1, -1):
        into, out_of = target[(picks + 1) * width :], source[picks * width :]
        start = max(shape.lowest - (shape.picks - picks - 1) * shape.heaviest - weight, 0)
        end = min(width - weight, picks * shape.heaviest + 1)
        _raise(into[weight + start :], out_of[start:], end - start, gain)


@kernel
def _rotate(table: DenseTable, target: Cells, source: Cells, shift: int, gain: np.float32) -> None:
    """The same for the cyclic table. Its rows are too short for vector code, so they are all done in one loop."""
    width, size = table.shape.width, table.shape.picks * table.shape.width
    remainder = table.cells[(table.shape.stages + _MAX_PER_GROUP) * (size + width) :]
    spare, out, cut = remainder[size + width :], target[width:], np.float32(shift)
    _copy(spare[width:], source, size)
    straight, wrapped = spare[width - shift :], spare[2 * width - shift :]
    for cell in range(size):
        one, other = straight[cell], wrapped[cell]
        offered = (one if remainder[cell] >= cut else other) + gain
        out[cell] = offered if offered > out[cell] else out[cell]


@kernel
def _best(block: Block, table: DenseTable, cells: Cells) -> tuple[float, int, int]:
    """The best cell's value, count and spend."""
    shape = table.shape
    best, best_picks, best_spend = -np.inf, 0, 0
    least = max(block.floor[shape.count] - block.activity[shape.count], 0)
    if shape.cyclic:
        for picks in range(least, shape.picks + 1):
            for slack in range(shape.width):
                spend = shape.room - slack
                best = max(best, cells[picks * shape.width + spend % shape.width] + shape.price * spend)
        return best, 0, 0
    lowest = max(-((block.activity[shape.budget] - block.floor[shape.budget]) // shape.divisor), shape.lowest, 0)
    for picks in range(least, shape.picks + 1):
        for spend in range(lowest, shape.width):
            if cells[picks * shape.width + spend] > best:
                best, best_picks, best_spend = cells[picks * shape.width + spend], picks, spend
    return best, best_picks, best_spend


@rare_kernel
def _retrace(block: Block, moves: Moves, table: DenseTable, stages: int, picks: int, spend: int) -> int:
    """Lists the moves that lead to a cell, by trying the subsets of each stage. Returns how many."""
    shape, count = table.shape, 0
    size = (shape.picks + 1) * shape.width
    value = float(table.cells[stages * size + picks * shape.width + spend])
    for stage in range(stages - 1, -1, -1):
        first, last = table.stages[stage - 1, STAGE_END] if stage else 0, table.stages[stage, STAGE_END]
        most, base, tried = table.stages[stage, STAGE_MOST] or _STAGE, count, first
        while spend < 0 or table.cells[stage * size + picks * shape.width + spend] != value:
            sign = 1 if tried < last and count - base < most and picks > 0 and spend >= 0 else -1
            if sign > 0:
                moves.chosen[count] = tried
            else:
                tried = moves.chosen[count - 1]
            column = moves.column[tried]
            picks, spend = picks - sign, spend - sign * (block.weight[shape.budget, column] // shape.divisor)
            value, count, tried = value - sign * block.value[column], count + sign, tried + 1
    return count
