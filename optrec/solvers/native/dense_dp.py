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

from optrec.solvers.native.block import gcd, lower_dual_bound, move, offer
from optrec.solvers.native.group_relaxation import search_group_relaxation
from optrec.solvers.native.kernel import kernel, rare_kernel, separate_kernel, vector_kernel
from optrec.solvers.native.memory import STAGE_END, STAGE_MOST, Block, DenseTable, Moves, Simplex, Workspace
from optrec.solvers.native.packed_sort import index_mask, pack, sort_all
from optrec.solvers.native.reduce import bring_back, set_aside, set_aside_above
from optrec.solvers.native.task import ClosedBy

Cells = NDArray[np.float32]

MAX_COUNT = 128
_MAX_PER_GROUP = 4
_STAGE = 8
"""Items that no group constrains are taken this many to a stage, which is few enough to retrace by trial."""
_MODULUS = 100
_FREE_PICKS = 14
"""How many picks of a long slate the first attempt may change."""


@separate_kernel
def solve_dense_dp(space: Workspace, budget: int, price: float, allowance: float, attempt: int) -> ClosedBy:
    """A long slate first has all but a few of its picks fixed, which leaves a table as small as a short slate's.

    Each attempt leaves more picks free. Attempt 0 has only the cyclic table.
    """
    block, lp = space.block, space.simplex
    tally = block.tally
    columns, fixed_value = tally.columns, tally.fixed_value
    picks = 0
    for column in range(columns):
        picks += block.x[column] - block.low[column]
    closed_by = ClosedBy.NOTHING
    for whole in (False, True):
        if whole:
            set_aside_above(block, lp, np.inf)
        elif picks > 2 * _FREE_PICKS:
            _fix_most_picks(block, lp, attempt)
        else:
            continue
        if tally.dual_bound >= tally.cutoff:
            space.table.shape.whole = whole
            closed_by = _fill_tables(space, budget, price, allowance, attempt > 0)
        bring_back(block, columns, fixed_value)
    return closed_by


@rare_kernel
def _fix_most_picks(block: Block, lp: Simplex, attempt: int) -> None:
    """Sets aside every pick but a few of those that cost little to drop."""
    tally = block.tally
    most_loss = 0.5 * (attempt + 1) * (tally.bound - np.floor(tally.dual_bound) + 0.2 * attempt)
    room = _FREE_PICKS + 3 * attempt
    for column in range(tally.columns):
        is_picked = block.x[column] > block.low[column]
        stays_free = is_picked and room > 0 and lp.reduced[column] <= most_loss
        block.to_fix[column] = is_picked and not stays_free
        room -= stays_free
    set_aside(block, lp)


@rare_kernel
def _fill_tables(space: Workspace, budget: int, price: float, allowance: float, dense: bool) -> ClosedBy:
    """Lowers the dual bound and offers an answer, if the block has this shape and there is work enough.

    Unless `dense`, it only tries the cyclic table. It leaves every free column at its lower bound.
    """
    block, lp = space.block, space.simplex
    moves, table = space.moves, space.table
    tally = block.tally
    shape = table.shape
    if not _measure(block, table, budget):
        return ClosedBy.NOTHING
    # Money left unspent costs its price, so only the fullest cells can hold a better answer.
    unspent = min(allowance / price * (1 + 1e-9), 1e18)
    shape.lowest = (block.cap[budget] - block.activity[budget] - int(unspent)) // shape.divisor - 1
    period = _period(price * shape.divisor)
    if 0 < 4 * period < shape.room:
        shape.width = period
        shape.price = price * shape.divisor
        shape.cyclic = True
        _order(block, lp, moves, table, tally.columns)
        if _fill(block, moves, table) and shape.stages:
            search_group_relaxation(block, lp, moves, table, _rounding_error(block, table))
        if tally.dual_bound < tally.cutoff:
            return ClosedBy.GROUP_RELAXATION
    if not dense:
        return ClosedBy.NOTHING
    shape.width = shape.room + 1
    shape.price = 0.0
    shape.cyclic = False
    # Sums saturate long before the items run out, so a few from each group may well reach the dual bound.
    if tally.columns > 100:
        _order(block, lp, moves, table, _STAGE)
        _fill(block, moves, table)
    if tally.dual_bound >= tally.cutoff:
        _order(block, lp, moves, table, tally.columns)
        _fill(block, moves, table)
    return ClosedBy.DENSE_DP if tally.dual_bound < tally.cutoff else ClosedBy.NOTHING


@rare_kernel
def _measure(block: Block, table: DenseTable, budget: int) -> bool:
    """Finds the count and the grouping, and moves to the point with no free column picked."""
    tally = block.tally
    shape = table.shape
    shape.budget = budget
    shape.count = -1
    shape.grouping = -1
    shape.divisor = 0
    shape.heaviest = 0
    value = 0.0
    for column in range(tally.columns):
        weight = block.weight[budget, column]
        if weight < 0 or block.high[column] - block.low[column] > 1:
            return False
        shape.divisor = gcd(weight, shape.divisor)
        shape.heaviest = max(shape.heaviest, weight)
        value = max(value, abs(block.value[column]))
    for column in range(tally.columns):
        tally.objective += block.value[column] * (block.low[column] - block.x[column])
        move(block, column, block.low[column] - block.x[column])
    shape.picks = MAX_COUNT + 1
    tightest = _MAX_PER_GROUP + 1
    for limit in range(tally.limits):
        counts = True
        most = 0
        for column in range(tally.columns):
            row = block.row[limit, column]
            counts &= block.weight[limit, column] == 1
            most = max(most, block.cap[row] - block.activity[row] if row != tally.totals else 0)
        if counts and limit < tally.totals and most < shape.picks:
            shape.count = limit
            shape.picks = most
        elif counts and limit >= tally.totals and most < tightest:
            shape.grouping = limit
            tightest = most
    if shape.count < 0 or shape.divisor == 0 or value * shape.picks >= 2**24:
        return False
    shape.heaviest //= shape.divisor
    shape.room = min((block.cap[budget] - block.activity[budget]) // shape.divisor, shape.picks * shape.heaviest)
    return bool(shape.room >= 0)


@rare_kernel
def _period(price: float) -> int:
    """A modulus that shows both the usual price endings and the pattern in which the margin rounds."""
    for denominator in range(1, 101):
        if abs(price * denominator - np.rint(price * denominator)) < 1e-6:
            return denominator * _MODULUS // gcd(denominator, _MODULUS)
    return _MODULUS


@rare_kernel
def _order(block: Block, lp: Simplex, moves: Moves, table: DenseTable, per_group: int) -> None:
    """Lists the columns as moves, in stages: each group that can bind, then the rest.

    Within a group the most promising come first, and only `per_group` of them. A cyclic table has the ties first, so
    that its search, which runs backwards, has free choices to end with.
    """
    tally = block.tally
    shape = table.shape
    mask = index_mask(tally.columns)
    keys = block.keys
    for column in range(tally.columns):
        merit = -abs(lp.reduced[column]) if shape.cyclic else lp.reduced[column]
        place_in_group = 0.5 - 0.49 * merit / (1 + abs(merit))
        keys[column] = pack(_group_row(block, table, column) + place_in_group, column, mask)
    sort_all(keys, tally.columns, block.sort_stack)
    shape.stages = 0
    for binding in (True, False):
        start = 0
        while start < tally.columns:
            row = _group_row(block, table, keys[start] & mask)
            end = start + 1
            while end < tally.columns and _group_row(block, table, keys[end] & mask) == row:
                end += 1
            most = block.cap[row] - block.activity[row]
            taken = min(end - start, 8 * per_group if row == tally.totals else per_group)
            if most > 0 and binding == (taken > most):
                for place in range(start, start + taken):
                    _append(block, moves, table, keys[place] & mask, most if binding else 0, place == start)
            start = end
    shape.complete = shape.whole and per_group >= tally.columns


@kernel
def _group_row(block: Block, table: DenseTable, column: int) -> int:
    grouping = table.shape.grouping
    return block.tally.totals if grouping < 0 else int(np.int64(block.row[grouping, column]))


@kernel
def _stage_start(table: DenseTable, stage: int) -> int:
    return int(table.stages[stage - 1, STAGE_END]) if stage else 0


@rare_kernel
def _append(block: Block, moves: Moves, table: DenseTable, column: int, most: int, starts_group: bool) -> None:
    """Adds a column to the last stage, or to a new one. `most` is what its group allows, or 0 if that cannot bind."""
    shape = table.shape
    item = _stage_start(table, shape.stages)
    last = shape.stages - 1
    if most:
        joins_last = not starts_group
    else:
        joins_last = last >= 0 and table.stages[last, STAGE_MOST] == 0 and item - _stage_start(table, last) < _STAGE
    stage = last if joins_last else last + 1
    shape.stages = stage + 1
    table.stages[stage, STAGE_END] = item + 1
    table.stages[stage, STAGE_MOST] = most
    table.stage[item] = stage
    table.weight[item] = block.weight[shape.budget, column] // shape.divisor
    moves.column[item] = column
    moves.amount[item] = 1


@rare_kernel
def _fill(block: Block, moves: Moves, table: DenseTable) -> bool:
    """Returns False if there was no room or work for the table."""
    tally = block.tally
    shape = table.shape
    size = (shape.picks + 1) * shape.width
    if (shape.stages + _MAX_PER_GROUP) * size > len(table.cells):
        return False
    if shape.cyclic and size + shape.width > len(table.padded):
        return False
    if _stage_start(table, shape.stages) * size // 32 > tally.work:
        return False
    _clear(table, size)
    best = -np.inf
    for stage in range(shape.stages + 1):
        is_last = stage == shape.stages
        if is_last or not shape.cyclic:
            best, picks, spend = _best(block, table, table.cells[stage * size :])
            # Before the last stage, only an answer that ends the search is worth retracing.
            wanted = tally.cutoff if is_last else max(tally.cutoff, np.floor(tally.dual_bound))
            if not shape.cyclic and tally.objective + best >= wanted:
                offer(block, moves, _retrace(block, moves, table, stage, picks, spend), best)
        if is_last or tally.dual_bound < tally.cutoff or block.stop[0]:
            break
        _take_stage(block, moves, table, stage, size)
    if shape.complete and not block.stop[0] and tally.dual_bound >= tally.cutoff:
        error = _rounding_error(block, table) if shape.cyclic else 0.0
        lower_dual_bound(block, tally.objective + best + error)
    return True


@rare_kernel
def _clear(table: DenseTable, size: int) -> None:
    """Before the first stage, only the empty slate is reached."""
    shape = table.shape
    for cell in range(size):
        table.cells[cell] = -np.inf
    table.cells[0] = 0.0
    if shape.cyclic:
        for picks in range(shape.picks):
            for spend in range(shape.width):
                table.remainder[picks * shape.width + spend] = spend


@rare_kernel
def _take_stage(block: Block, moves: Moves, table: DenseTable, stage: int, size: int) -> None:
    """Fills the next stage's cells, which are layer 1 after this stage's own.

    Where a group allows `most` picks, layer j holds the best with at most `most` + 1 − j of them.
    """
    cells = table.cells[stage * size :]
    first = _stage_start(table, stage)
    last = table.stages[stage, STAGE_END]
    most = table.stages[stage, STAGE_MOST]
    layers = max(most, 1)
    for layer in range(1, layers + 1):
        _copy(cells[layer * size :], cells, size)
    for column in moves.column[first:last]:
        for layer in range(1, layers + 1):
            source = (layer + 1) % (most + 1) if most else layer
            _take(block, table, cells[layer * size :], cells[source * size :], column)
    block.tally.work -= (last - first + 2) * layers * (size // 32 + 40)


@rare_kernel
def _rounding_error(block: Block, table: DenseTable) -> float:
    """The most that a cell can be out by, when gains are not whole."""
    shape = table.shape
    largest = 0.0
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


@vector_kernel
def _take(block: Block, table: DenseTable, target: Cells, source: Cells, column: int) -> None:
    """Lets each cell of the target be a cell of the source plus this column."""
    shape = table.shape
    width = shape.width
    weight = block.weight[shape.budget, column] // shape.divisor
    gain = np.float32(block.value[column] - shape.price * weight)
    if shape.cyclic:
        _rotate(table, target, source, weight % width, gain)
        return
    for picks in range(shape.picks - 1, -1, -1):
        into = target[(picks + 1) * width :]
        out_of = source[picks * width :]
        start = max(shape.lowest - (shape.picks - picks - 1) * shape.heaviest - weight, 0)
        end = min(width - weight, picks * shape.heaviest + 1)
        _raise(into[weight + start :], out_of[start:], end - start, gain)


@kernel
def _rotate(table: DenseTable, target: Cells, source: Cells, shift: int, gain: np.float32) -> None:
    """The same for the cyclic table. Its rows are too short for vector code, so they are all done in one loop."""
    width = table.shape.width
    size = table.shape.picks * table.shape.width
    remainder, padded = table.remainder, table.padded
    out = target[width:]
    cut = np.float32(shift)
    _copy(padded[width:], source, size)
    straight = padded[width - shift :]
    wrapped = padded[2 * width - shift :]
    for cell in range(size):
        one = straight[cell]
        other = wrapped[cell]
        offered = (one if remainder[cell] >= cut else other) + gain
        out[cell] = offered if offered > out[cell] else out[cell]


@kernel
def _best(block: Block, table: DenseTable, cells: Cells) -> tuple[float, int, int]:
    """The best cell's value, count and spend."""
    shape = table.shape
    best = -np.inf
    best_picks = 0
    best_spend = 0
    least = max(block.floor[shape.count] - block.activity[shape.count], 0)
    if shape.cyclic:
        for picks in range(least, shape.picks + 1):
            for slack in range(shape.width):
                spend = shape.room - slack
                best = max(best, cells[picks * shape.width + spend % shape.width] + shape.price * spend)
        return best, 0, 0
    spend_to_floor = -((block.activity[shape.budget] - block.floor[shape.budget]) // shape.divisor)
    lowest = max(spend_to_floor, shape.lowest, 0)
    for picks in range(least, shape.picks + 1):
        for spend in range(lowest, shape.width):
            if cells[picks * shape.width + spend] > best:
                best = cells[picks * shape.width + spend]
                best_picks = picks
                best_spend = spend
    return best, best_picks, best_spend


@rare_kernel
def _retrace(block: Block, moves: Moves, table: DenseTable, stages: int, picks: int, spend: int) -> int:
    """Lists the moves that lead to a cell, by trying the subsets of each stage. Returns how many."""
    shape = table.shape
    count = 0
    size = (shape.picks + 1) * shape.width
    value = float(table.cells[stages * size + picks * shape.width + spend])
    for stage in range(stages - 1, -1, -1):
        first = _stage_start(table, stage)
        last = table.stages[stage, STAGE_END]
        most = table.stages[stage, STAGE_MOST] or _STAGE
        base = count
        tried = first
        while spend < 0 or table.cells[stage * size + picks * shape.width + spend] != value:
            sign = 1 if tried < last and count - base < most and picks > 0 and spend >= 0 else -1
            if sign > 0:
                moves.chosen[count] = tried
            else:
                tried = moves.chosen[count - 1]
            column = moves.column[tried]
            picks -= sign
            spend -= sign * (block.weight[shape.budget, column] // shape.divisor)
            value -= sign * block.value[column]
            count += sign
            tried += 1
    return count
