"""Searches a short slate depth first, from the dearest item down.

The relaxation's prices bound well only near its optimum. One dear pick changes what the rest of the budget is worth, so
the search needs other prices at each node, and a table has them ready. For the cheapest so many items, each number of
picks and each of 16 multiples of the budget's price, it holds the most that the picks are worth at that price. Each
multiple gives a Lagrangian bound, and the least is nearly the relaxation's, for a few additions. A second table does
the same for multiples of all the other rows' prices together.

The work rises steeply with the distance from the bound, so the search first aims just below it, and then ever lower.
"""

import numpy as np

from optrec.core.arrays import Floats
from optrec.solvers.native.block import move, offer
from optrec.solvers.native.kernel import kernel, rare_kernel, vector_kernel
from optrec.solvers.native.keys import index_mask, pack, sort_all
from optrec.solvers.native.memory import MAX_DESCENT, Block, Descent, Simplex, Workspace
from optrec.solvers.native.simplex import row_price

_MULTIPLES = np.array([0, 0.2, 0.4, 0.6, 0.75, 0.87, 0.95, 1, 1.05, 1.15, 1.35, 1.7, 2.5, 4, 8, 24])
_LANES, _PLAIN = 16, 7
"""How many multiples there are, and which of them is 1."""
_FIRST_SHORTFALL, _GROWTH, _REACH = 5e-4, 1.4, 12.0
"""The first aim is this share below the bound, and the gap grows by this factor. One table serves for such a range."""
# The rows of `Descent.items` and the columns of `Descent.path`. The first two also number the tables.
_BUDGET, _OTHERS, _VALUE = range(3)


@rare_kernel
def short_count(block: Block) -> int:
    """A total that counts every pick and allows only a few, if each column is picked once at most; or -1."""
    for limit in range(block.tally.totals if block.tally.bound < np.inf else 0):
        counts = block.heaviest[limit] == 1 and 0 <= block.cap[limit] <= MAX_DESCENT
        for column in range(block.tally.columns if counts else 0):
            counts &= (block.weight[limit, column] == 1) & (block.high[column] - block.low[column] <= 1)
        if counts:
            return limit
    return -1


@rare_kernel
def search_by_falling_price(space: Workspace, budget: int, count: int, steps: int) -> bool:
    """Returns whether it has shown, within so many steps, that nothing here beats the best answer."""
    block, descent, tally = space.block, space.descent, space.block.tally
    until, objective, size = max(tally.work - steps, -1), tally.objective, abs(tally.bound)
    shortfall, aim, going = _FIRST_SHORTFALL * size + tally.step, np.inf, True
    tables = 1
    for row in space.simplex.active_row[: tally.active]:
        tables = 2 if row != budget and row != count and row_price(block, space.simplex, row) != 0 else tables
    while going and aim > tally.cutoff:
        reach = _REACH * shortfall if 0 < _REACH * shortfall < size else np.inf
        items = _list_items(space, budget, min(reach, tally.bound - tally.cutoff))
        error = _empty_the_slate(block, space.simplex, descent, items, budget, count)
        picks = block.cap[count] - block.activity[count]
        going = (items + 1) * (picks + 1) * _LANES <= descent.cells.shape[1]
        for table in range(tables if going and picks >= 0 else 0):
            _fill(descent.cells[table], descent.items, table, items, picks)
            tally.work -= items * picks * 2
        while going and aim > tally.cutoff and shortfall <= reach:
            aim = tally.bound - shortfall if reach < np.inf else -np.inf
            going, shortfall = (
                picks < 0 or _descend(space, items, picks, tables, aim, error, until),
                _GROWTH * shortfall,
            )
        for item in range(items):
            move(block, descent.column[item], descent.picked[item])
        tally.objective = objective
    return going


@rare_kernel
def _list_items(space: Workspace, budget: int, allowance: float) -> int:
    """Lists the columns whose change loses at most the allowance, by rising weight and then worth. Returns how many."""
    block, lp, descent, tally = space.block, space.simplex, space.descent, space.block.tally
    mask, items = index_mask(tally.columns), 0
    for column in range(tally.columns):
        reduced = lp.reduced[column]
        loss = reduced if block.x[column] > block.low[column] else -reduced
        if block.low[column] < block.high[column] and loss <= allowance:
            merit = 0.5 + 0.49 * reduced / (abs(reduced) + abs(block.value[column]) + 1e-300)
            lp.keys[items], items = pack(block.weight[budget, column] + merit, column, mask), items + 1
    sort_all(lp.keys, items, space.flips.pending)
    for limit in range(tally.limits):
        descent.extremes[limit, 0] = descent.extremes[limit, 1] = 0
    for item in range(items):
        column, dearer = lp.keys[item] & mask, lp.keys[min(item + 1, items - 1)] & mask
        twin = dearer != column and block.value[dearer] >= block.value[column]
        for limit in range(tally.limits):
            weight = block.weight[limit, column]
            twin &= (weight == block.weight[limit, dearer]) & (block.row[limit, column] == block.row[limit, dearer])
            descent.extremes[limit, 0] = min(descent.extremes[limit, 0], weight)
            descent.extremes[limit, 1] = max(descent.extremes[limit, 1], weight)
        descent.column[item], descent.twin[item] = column, twin
    tally.work -= tally.columns + 8 * items
    return items


@rare_kernel
def _empty_the_slate(block: Block, lp: Simplex, descent: Descent, items: int, budget: int, count: int) -> float:
    """Drops every item, and prices each, and what is then left of the rows. Returns the rounding error to allow for."""
    tally = block.tally
    price, slot = max(row_price(block, lp, budget), 0.0) * (budget != count), max(row_price(block, lp, count), 0.0)
    others, size = tally.bound, abs(tally.bound)
    for item in range(items):
        column = descent.column[item]
        value, reduced, cost = block.value[column], lp.reduced[column], price * block.weight[budget, column]
        descent.items[_VALUE, item], descent.items[_BUDGET, item] = value, cost
        descent.items[_OTHERS, item], descent.picked[item] = (
            value - reduced - slot - cost,
            block.x[column] - block.low[column],
        )
        others, size = others - max(reduced, 0.0), size + abs(reduced) + abs(value) + abs(cost)
        tally.objective -= value * descent.picked[item]
        move(block, column, -descent.picked[item])
    money = price * (block.cap[budget] - block.activity[budget])
    slots = slot * (block.cap[count] - block.activity[count])
    others -= tally.objective + money + slots
    descent.path[0, _VALUE], descent.path[0, _BUDGET], descent.path[0, _OTHERS] = 0.0, money, others
    return float(1e-13 * (size + abs(money) + abs(others) + abs(slots)))


@vector_kernel
def _fill(cells: Floats, figures: Floats, table: int, items: int, picks: int) -> None:
    """By item, most picks and multiple: the best sum of values, less one cost and that multiple of the other."""
    size = (picks + 1) * _LANES
    for cell in range(size):
        cells[cell] = 0.0
    for item in range(items):
        old, new = cells[item * size :], cells[(item + 1) * size :]
        objective, cost = figures[_VALUE, item] - figures[1 - table, item], figures[table, item]
        for cell in range(_LANES):
            new[cell] = 0.0
        without, best = old[_LANES:], new[_LANES:]
        for fewer in range(picks):
            for lane in range(_LANES):
                at = np.uint64(fewer * _LANES + lane)
                offered, kept = old[at] + (objective - cost * _MULTIPLES[lane]), without[at]
                best[at] = offered if offered > kept else kept


@kernel
def _bound(cells: Floats, at: int, room: float, lane: int) -> float:
    return float(cells[np.uint64(at + lane)] + room * _MULTIPLES[np.uint64(lane)])


@kernel
def _tightest(cells: Floats, at: int, room: float, lane: int, wanted: float) -> int:
    """Goes downhill from a lane to that of the least bound, as the bounds are convex. -1 if one is below `wanted`."""
    least = _bound(cells, at, room, lane)
    step = 1 if lane == 0 or (lane < _LANES - 1 and _bound(cells, at, room, lane + 1) < least) else -1
    while least >= wanted:
        bound = _bound(cells, at, room, lane + step) if 0 <= lane + step < _LANES else np.inf
        if bound >= least:
            return lane
        least, lane = bound, lane + step
    return -1


@kernel
def _fits(block: Block, descent: Descent, column: int, further: int) -> bool:
    """Whether a pick leaves each of its rows within reach of so many further picks."""
    fits = True
    for limit in range(block.tally.limits):
        row = block.row[limit, column]
        activity = block.activity[row] + block.weight[limit, column]
        fits &= activity + further * descent.extremes[limit, 0] <= block.cap[row]
        fits &= activity + further * descent.extremes[limit, 1] >= block.floor[row]
    return fits


@kernel
def _descend(space: Workspace, items: int, picks: int, tables: int, aim: float, error: float, until: int) -> bool:
    """Finds the best answer, if that reaches the aim. Returns False if the work ran out."""
    block, descent, tally = space.block, space.descent, space.block.tally
    path, chosen, lanes, first, second = descent.path, descent.chosen, descent.lanes, descent.cells[0], descent.cells[1]
    item, depth, work, size = items, 0, tally.work, (picks + 1) * _LANES
    lanes[0, _BUDGET] = lanes[0, _OTHERS] = _PLAIN
    arrived = True
    while work >= until:
        if arrived and tally.objective + path[depth, _VALUE] >= tally.cutoff:
            offer(block, space.moves, int(np.int64(0)), path[depth, _VALUE])
        wanted = max(aim, tally.cutoff) - error - tally.objective - path[depth, _VALUE]
        money, others, lane, other_lane = path[depth, _BUDGET], path[depth, _OTHERS], lanes[depth, 0], lanes[depth, 1]
        at, work, item, arrived = item * size + (picks - depth) * _LANES, work - 2, item - 1, False
        if (
            item < 0
            or depth == picks
            or _bound(first, at, money, lane) + others < wanted
            or (tables > 1 and _bound(second, at, others, other_lane) + money < wanted)
        ):
            if depth == 0:
                break
            depth -= 1
            item = chosen[depth]
            move(block, descent.column[item], -1)
            continue
        if descent.twin[item] and (depth == 0 or chosen[depth - 1] != item + 1):
            continue  # a better one of the same weights was passed over
        value, at = descent.items[_VALUE, item], at - size - _LANES
        money, others = money - descent.items[_BUDGET, item], others - descent.items[_OTHERS, item]
        lane = _tightest(first, at, money, lane, wanted - value - others)
        if lane < 0 or not _fits(block, descent, descent.column[item], picks - depth - 1):
            continue
        other_lane = _tightest(second, at, others, other_lane, wanted - value - money) if tables > 1 else other_lane
        if other_lane >= 0:
            move(block, descent.column[item], 1)
            chosen[depth], depth, work, arrived = item, depth + 1, work - 8, True
            path[depth, _VALUE], path[depth, _BUDGET], path[depth, _OTHERS] = (
                path[depth - 1, _VALUE] + value,
                money,
                others,
            )
            lanes[depth, _BUDGET], lanes[depth, _OTHERS] = lane, other_lane
    for item in chosen[:depth]:
        move(block, descent.column[item], -1)
    tally.work = work
    return work >= until
