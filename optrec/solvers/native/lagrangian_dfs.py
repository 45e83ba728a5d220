"""Searches a short slate depth first, from its most expensive item down.

The relaxation's prices bound well only near its optimum. One expensive pick changes what the rest of the budget is
worth, so the search needs other prices at each node, and a table has them ready. For the cheapest so many items, each
number of picks and each of 16 multiples of the budget's price, it holds the most that the picks are worth at that
price. Each multiple gives a Lagrangian bound, and the least is nearly the relaxation's, for a few additions. A second
table does the same for multiples of all the other rows' prices together.

The work rises steeply with the distance from the bound, so the search first aims just below it, and then ever lower.
"""

import numpy as np

from optrec.core.arrays import Floats
from optrec.solvers.native.block import NO_MOVES, move, offer
from optrec.solvers.native.kernel import kernel, rare_kernel, separate_kernel, vector_kernel
from optrec.solvers.native.memory import MAX_DFS_PICKS, Block, DepthFirst, Simplex, Workspace
from optrec.solvers.native.packed_sort import index_mask, pack, sort_all
from optrec.solvers.native.simplex import row_price

_MULTIPLES = np.array([0, 0.2, 0.4, 0.6, 0.75, 0.87, 0.95, 1, 1.05, 1.15, 1.35, 1.7, 2.5, 4, 8, 24])
_LANES = 16
"""How many multiples there are."""
_PLAIN = 7
"""Which of them is 1."""
_FIRST_SHORTFALL = 5e-4
"""The first aim is this share below the bound."""
_GROWTH = 1.4
"""Each aim is so many times further below the bound than the last."""
_REACH = 12.0
"""One table serves until the shortfall has grown so many times."""
# The rows of `DepthFirst.items` and the columns of `DepthFirst.path`. The first two also number the tables.
_BUDGET, _OTHERS, _VALUE = range(3)


@rare_kernel
def short_count(block: Block) -> int:
    """A total that counts every pick and allows only a few, if each column is picked once at most; or -1."""
    if block.tally.bound == np.inf:
        return -1
    for limit in range(block.tally.totals):
        if block.heaviest[limit] == 1 and 0 <= block.cap[limit] <= MAX_DFS_PICKS:
            counts = True
            for column in range(block.tally.columns):
                counts &= (block.weight[limit, column] == 1) & (block.high[column] - block.low[column] <= 1)
            if counts:
                return limit
    return -1


@separate_kernel
def solve_lagrangian_dfs(space: Workspace, count: int, steps: int, long_steps: int) -> bool:
    """Returns whether it has shown that nothing here beats the best answer. A promising block gets `long_steps`."""
    block, lp = space.block, space.simplex
    budget, pick_cost = _costliest_total(block, lp)
    return _search(space, budget, count, long_steps if _is_promising(block, lp, pick_cost) else steps)


@rare_kernel
def _costliest_total(block: Block, lp: Simplex) -> tuple[int, float]:
    """The total of which one pick can cost most at its price, and that cost. It orders the search."""
    budget = 0
    most = 0.0
    for limit in range(block.tally.totals):
        cost = (max(row_price(block, lp, limit), 0.0) + 1e-100) * (block.heaviest[limit] - 1)
        if cost > most:
            budget = limit
            most = cost
    return budget, most


@rare_kernel
def _is_promising(block: Block, lp: Simplex, pick_cost: float) -> bool:
    """Whether the rows are few, or one pick can be a large part of the slate while no floor has a price."""
    promising = pick_cost > 0.25 * abs(block.tally.bound)
    for row in lp.active_row[: block.tally.active]:
        promising &= row_price(block, lp, row) >= 0
    return promising or block.tally.active <= 2


@rare_kernel
def _search(space: Workspace, budget: int, count: int, steps: int) -> bool:
    block, lp = space.block, space.simplex
    dfs = space.dfs
    tally = block.tally
    until = max(tally.work - steps, -1)
    objective = tally.objective
    size = abs(tally.bound)
    shortfall = _FIRST_SHORTFALL * size + tally.step
    aim = np.inf
    tables = 1
    for row in lp.active_row[: tally.active]:
        if row != budget and row != count and row_price(block, lp, row) != 0:
            tables = 2
    going = True
    while going and aim > tally.cutoff:
        reach = _REACH * shortfall if 0 < _REACH * shortfall < size else np.inf
        items = _list_items(space, budget, min(reach, tally.bound - tally.cutoff))
        error = _empty_the_slate(block, lp, dfs, items, budget, count)
        picks = block.cap[count] - block.activity[count]
        going = (items + 1) * (picks + 1) * _LANES <= dfs.cells.shape[1]
        if going and picks >= 0:
            for table in range(tables):
                _fill(dfs.cells[table], dfs.items, table, items, picks)
                tally.work -= items * picks * 2
        while going and aim > tally.cutoff and shortfall <= reach:
            aim = tally.bound - shortfall if reach < np.inf else -np.inf
            going = picks < 0 or _descend(space, items, picks, tables, aim, error, until)
            shortfall *= _GROWTH
        for item in range(items):
            move(block, dfs.column[item], dfs.picked[item])
        tally.objective = objective
    return going


@rare_kernel
def _list_items(space: Workspace, budget: int, allowance: float) -> int:
    """Lists the columns whose change loses at most the allowance, by rising weight and then merit. Returns how many."""
    block, lp = space.block, space.simplex
    dfs = space.dfs
    tally = block.tally
    mask = index_mask(tally.columns)
    items = 0
    for column in range(tally.columns):
        reduced = lp.reduced[column]
        loss = reduced if block.x[column] > block.low[column] else -reduced
        if block.low[column] < block.high[column] and loss <= allowance:
            merit = 0.5 + 0.49 * reduced / (abs(reduced) + abs(block.value[column]) + 1e-300)
            block.keys[items] = pack(block.weight[budget, column] + merit, column, mask)
            items += 1
    sort_all(block.keys, items, block.sort_stack)
    for limit in range(tally.limits):
        dfs.lightest[limit] = dfs.heaviest[limit] = 0
    for item in range(items):
        column = block.keys[item] & mask
        following = block.keys[min(item + 1, items - 1)] & mask
        twin = following != column and block.value[following] >= block.value[column]
        for limit in range(tally.limits):
            weight = block.weight[limit, column]
            twin &= weight == block.weight[limit, following]
            twin &= block.row[limit, column] == block.row[limit, following]
            dfs.lightest[limit] = min(dfs.lightest[limit], weight)
            dfs.heaviest[limit] = max(dfs.heaviest[limit], weight)
        dfs.column[item] = column
        dfs.twin[item] = twin
    tally.work -= tally.columns + 8 * items
    return items


@rare_kernel
def _empty_the_slate(block: Block, lp: Simplex, dfs: DepthFirst, items: int, budget: int, count: int) -> float:
    """Drops every item, and prices each, and what is then left of the rows. Returns the rounding error to allow for."""
    tally = block.tally
    price = 0.0 if budget == count else max(row_price(block, lp, budget), 0.0)
    count_price = max(row_price(block, lp, count), 0.0)
    others = tally.bound
    size = abs(tally.bound)
    for item in range(items):
        column = dfs.column[item]
        value = block.value[column]
        reduced = lp.reduced[column]
        cost = price * block.weight[budget, column]
        dfs.items[_VALUE, item] = value
        dfs.items[_BUDGET, item] = cost
        dfs.items[_OTHERS, item] = value - reduced - count_price - cost
        dfs.picked[item] = block.x[column] - block.low[column]
        others -= max(reduced, 0.0)
        size += abs(reduced) + abs(value) + abs(cost)
        tally.objective -= value * dfs.picked[item]
        move(block, column, -dfs.picked[item])
    money = price * (block.cap[budget] - block.activity[budget])
    slots = count_price * (block.cap[count] - block.activity[count])
    others -= tally.objective + money + slots
    dfs.path[0, _VALUE] = 0.0
    dfs.path[0, _BUDGET] = money
    dfs.path[0, _OTHERS] = others
    return float(1e-13 * (size + abs(money) + abs(others) + abs(slots)))


@vector_kernel
def _fill(cells: Floats, figures: Floats, table: int, items: int, picks: int) -> None:
    """By item, most picks and multiple: the best sum of values, less one cost and that multiple of the other."""
    size = (picks + 1) * _LANES
    for cell in range(size):
        cells[cell] = 0.0
    for item in range(items):
        old = cells[item * size :]
        new = cells[(item + 1) * size :]
        objective = figures[_VALUE, item] - figures[1 - table, item]
        cost = figures[table, item]
        for cell in range(_LANES):
            new[cell] = 0.0
        without = old[_LANES:]
        best = new[_LANES:]
        for fewer in range(picks):
            for lane in range(_LANES):
                at = np.uint64(fewer * _LANES + lane)
                offered = old[at] + (objective - cost * _MULTIPLES[lane])
                kept = without[at]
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
        least = bound
        lane += step
    return -1


@kernel
def _fits(block: Block, dfs: DepthFirst, column: int, further: int) -> bool:
    """Whether a pick leaves each of its rows within reach of so many further picks."""
    fits = True
    for limit in range(block.tally.limits):
        row = block.row[limit, column]
        activity = block.activity[row] + block.weight[limit, column]
        fits &= activity + further * dfs.lightest[limit] <= block.cap[row]
        fits &= activity + further * dfs.heaviest[limit] >= block.floor[row]
    return fits


@kernel
def _descend(space: Workspace, items: int, picks: int, tables: int, aim: float, error: float, until: int) -> bool:
    """Finds the best answer, if that reaches the aim. Returns False if the work ran out."""
    block = space.block
    dfs = space.dfs
    tally = block.tally
    path = dfs.path
    chosen = dfs.chosen
    lanes = dfs.lanes
    first = dfs.cells[0]
    second = dfs.cells[1]
    item = items
    depth = 0
    work = tally.work
    size = (picks + 1) * _LANES
    lanes[0, _BUDGET] = lanes[0, _OTHERS] = _PLAIN
    arrived = True
    while work >= until:
        if arrived and tally.objective + path[depth, _VALUE] >= tally.cutoff:
            offer(block, space.moves, NO_MOVES, path[depth, _VALUE])
        wanted = max(aim, tally.cutoff) - error - tally.objective - path[depth, _VALUE]
        money = path[depth, _BUDGET]
        others = path[depth, _OTHERS]
        lane = lanes[depth, _BUDGET]
        other_lane = lanes[depth, _OTHERS]
        at = item * size + (picks - depth) * _LANES
        work -= 2
        item -= 1
        arrived = False
        dead_end = item < 0 or depth == picks or _bound(first, at, money, lane) + others < wanted
        if dead_end or (tables > 1 and _bound(second, at, others, other_lane) + money < wanted):
            if depth == 0:
                break
            depth -= 1
            item = chosen[depth]
            move(block, dfs.column[item], -1)
            continue
        if dfs.twin[item] and (depth == 0 or chosen[depth - 1] != item + 1):
            continue  # a better one of the same weights was passed over
        value = dfs.items[_VALUE, item]
        at -= size + _LANES
        money -= dfs.items[_BUDGET, item]
        others -= dfs.items[_OTHERS, item]
        lane = _tightest(first, at, money, lane, wanted - value - others)
        if lane < 0 or not _fits(block, dfs, dfs.column[item], picks - depth - 1):
            continue
        if tables > 1:
            other_lane = _tightest(second, at, others, other_lane, wanted - value - money)
        if other_lane >= 0:
            move(block, dfs.column[item], 1)
            chosen[depth] = item
            depth += 1
            work -= 8
            arrived = True
            path[depth, _VALUE] = path[depth - 1, _VALUE] + value
            path[depth, _BUDGET] = money
            path[depth, _OTHERS] = others
            lanes[depth, _BUDGET] = lane
            lanes[depth, _OTHERS] = other_lane
    for item in chosen[:depth]:
        move(block, dfs.column[item], -1)
    tally.work = work
    return work >= until
