"""The linear relaxation of a block, by the dual simplex method with a bound-flipping ratio test.

A row joins the basis only once it is violated, so the inverse stays tiny, and the first pivot on a
budget is the linear-time search for a knapsack's break item. Nothing that is proven rests on the
accuracy of a pivot: the bound is the Lagrangian one, computed afresh from the prices, and that is
valid for any prices at all.
"""

import numpy as np

from optrec.core.arrays import Floats
from optrec.solvers.native.block import move, update_objective
from optrec.solvers.native.kernel import kernel, rare_kernel, separate_kernel
from optrec.solvers.native.memory import UNBOUNDED, Block, Simplex
from optrec.solvers.native.packed_sort import index_mask, pack, weighted_select

_FEASIBLE = 1e-9


@separate_kernel
def restart(block: Block, lp: Simplex) -> None:
    """Forgets the basis: no row is active, and each column is at the bound that its value prefers."""
    tally = block.tally
    for row in lp.active_row[: tally.active]:
        lp.slot[row] = -1
    tally.active = tally.pivots = 0
    change = lp.change
    for column in range(tally.columns):
        wanted = block.value[column] > 0
        lp.reduced[column] = block.value[column]
        lp.direction[column] = -1.0 if wanted else 1.0
        target = block.high[column] if wanted else block.low[column]
        change[column] = target - block.x[column]
        block.x[column] = target
    for limit in range(tally.limits):
        weight = block.weight[limit]
        row_of = block.row[limit]
        if limit < tally.totals:
            total = 0
            for column in range(tally.columns):
                total += weight[column] * change[column]
            block.activity[limit] += total
        else:
            for column in range(tally.columns):
                block.activity[row_of[column]] += weight[column] * change[column]


@kernel
def resume(block: Block, lp: Simplex) -> None:
    """Carries the basis over to changed column bounds, under which it is still dual feasible."""
    for column in range(block.tally.columns):
        if lp.reduced[column] * lp.direction[column] > 1e-12 * abs(block.value[column]):
            lp.direction[column] = -lp.direction[column]
        target = block.high[column] if lp.direction[column] < 0 else block.low[column]
        if target != block.x[column]:
            move(block, column, target - block.x[column])


@separate_kernel
def relax(block: Block, lp: Simplex) -> None:
    """Sets the bound, which is minus infinity if there is no answer, and rounds the optimum into `x`."""
    tally = block.tally
    pivots = 0
    extra_work = 2_000_000 + 1_000 * tally.loaded  # a block with no work left still gets a bound
    while pivots < 100 + 30 * tally.active and tally.work > -extra_work and not block.stop[0]:
        leaving, excess = _most_violated(block, lp)
        if leaving < 0:
            if _activate_violated(block, lp):
                continue
            break
        pivots += 1
        tally.work -= tally.columns * (2 + min(tally.active, tally.limits)) // 4 + tally.active**2 // 4
        if pivots % 16 == 0 and pivots > 8 + 4 * tally.active:
            _perturb(block, lp)
        if not _pivot(block, lp, leaving, excess):
            if _lagrangian(block, lp, lp.alpha, 0.0) < 0:
                tally.bound = -np.inf
                return
            break
    tally.pivots += pivots
    _most_violated(block, lp)
    for place in range(tally.active):
        column = lp.basic[place]
        if column < tally.columns:
            amount = np.floor(lp.shift[place] + 1e-7)
            amount = min(max(amount, block.low[column] - block.x[column]), block.high[column] - block.x[column])
            if np.isnan(amount):
                amount = 0.0
            move(block, column, int(amount))
            lp.shift[place] -= amount
    update_objective(block)
    tally.bound = tally.objective + _lagrangian(block, lp, lp.reduced, 1.0)


@kernel
def row_price(block: Block, lp: Simplex, row: int) -> float:
    """What one more unit of a row's activity is worth."""
    slot = lp.slot[row]
    return 0.0 if slot < 0 else lp.reduced[block.tally.columns + slot] * lp.unit[slot]


@rare_kernel
def _most_violated(block: Block, lp: Simplex) -> tuple[int, float]:
    """Updates the shifts, and returns the steepest basic variable out of bounds with its signed excess."""
    columns, active = block.tally.columns, block.tally.active
    for slot in range(active):
        row = lp.active_row[slot]
        side = lp.direction[columns + slot]
        bound = block.cap[row] if side < 0 else block.floor[row]
        lp.residual[slot] = (bound - block.activity[row]) * lp.unit[slot] if side else 0.0
    leaving = -1
    worst = 0.0
    steepest = 0.0
    for place in range(active):
        shift = norm = 0.0
        for slot in range(active):
            shift += lp.inverse[place, slot] * lp.residual[slot]
            norm += lp.inverse[place, slot] ** 2
        lp.shift[place] = shift
        variable = lp.basic[place]
        if variable < columns:
            up = float(block.high[variable] - block.x[variable])
            down = float(block.low[variable] - block.x[variable])
        else:
            row = lp.active_row[variable - columns]
            unit = lp.unit[variable - columns]
            up = (block.cap[row] - block.activity[row]) * unit
            down = (block.floor[row] - block.activity[row]) * unit
        excess = shift - up if shift > up else min(shift - down, 0.0)
        if abs(excess) > _FEASIBLE and excess**2 > steepest * norm:
            leaving = place
            worst = excess
            steepest = excess**2 / norm
    return leaving, worst


@kernel
def _activate_violated(block: Block, lp: Simplex) -> bool:
    """Activates the violated totals or, if there are none, the violated rows of the grouped limits."""
    tally = block.tally
    before = tally.active
    for place in range(before):
        column = lp.basic[place]
        if column < tally.columns:
            for limit in range(tally.limits):
                lp.shift_by_row[block.row[limit, column]] += block.weight[limit, column] * lp.shift[place]
    for row in range(tally.rows):
        if row == tally.totals and tally.active > before:
            break
        activity = block.activity[row]
        shift = lp.shift_by_row[row]
        excess = max(shift - (block.cap[row] - activity), (block.floor[row] - activity) - shift)
        can_join = excess > 0 and lp.slot[row] < 0 and tally.active < len(lp.active_row)
        if can_join and excess > _FEASIBLE * block.heaviest[block.limit_of[row]]:
            _activate(block, lp, row)
    for row in range(tally.rows):
        lp.shift_by_row[row] = 0.0
    tally.work -= tally.rows // 4
    return tally.active > before


@rare_kernel
def _activate(block: Block, lp: Simplex, row: int) -> None:
    """Borders the inverse with a row whose slack is basic."""
    tally = block.tally
    limit = block.limit_of[row]
    new = tally.active
    tally.active += 1
    lp.slot[row] = new
    lp.active_row[new] = row
    lp.unit[new] = 1.0 / block.heaviest[limit]
    lp.basic[new] = tally.columns + new
    lp.reduced[tally.columns + new] = lp.direction[tally.columns + new] = 0.0
    for slot in range(new):
        lp.inverse[new, slot] = lp.inverse[slot, new] = 0.0
    lp.inverse[new, new] = -1.0
    for place in range(new):
        column = lp.basic[place]
        if column < tally.columns and block.row[limit, column] == row:
            _add_multiple(lp.inverse[new], lp.inverse[place], block.weight[limit, column] * lp.unit[new], new)


@kernel
def _add_multiple(target: Floats, source: Floats, factor: float, count: int) -> None:
    for k in range(count):
        target[k] += factor * source[k]


@kernel
def _price_columns(block: Block, lp: Simplex, costs: Floats, objective_weight: float) -> None:
    """Sets each column's cost to its weighted value, less its weights at the prices that the slacks' costs give."""
    tally = block.tally
    columns = tally.columns
    for column in range(columns):
        costs[column] = objective_weight * block.value[column]
    for slot in range(tally.active):
        lp.price_by_row[lp.active_row[slot]] = costs[columns + slot] * lp.unit[slot]
    for limit in range(tally.limits):
        priced = False
        for row in lp.active_row[: tally.active]:
            priced |= (block.limit_of[row] == limit) & (lp.price_by_row[row] != 0)
        weight = block.weight[limit]
        row_of = block.row[limit]
        if priced and limit < tally.totals:
            price = lp.price_by_row[limit]
            for column in range(columns):
                costs[column] -= price * weight[column]
        elif priced:
            for column in range(columns):
                costs[column] -= lp.price_by_row[row_of[column]] * weight[column]
    for row in lp.active_row[: tally.active]:
        lp.price_by_row[row] = 0.0


@kernel
def _lagrangian(block: Block, lp: Simplex, costs: Floats, objective_weight: float) -> float:
    """The most that the weighted value can gain from `x`, at the slacks' prices, with rounding error allowed for."""
    tally = block.tally
    gain = size = prices = 0.0
    for slot in range(tally.active):
        row = lp.active_row[slot]
        price = costs[tally.columns + slot]
        bound = block.cap[row] if price > 0 else block.floor[row]
        if abs(bound) >= UNBOUNDED and bound * price > 0:
            price = costs[tally.columns + slot] = 0.0
        term = price * lp.unit[slot] * (bound - block.activity[row])
        gain += term
        size += abs(term)
        prices += abs(price)
    _price_columns(block, lp, costs, objective_weight)
    span = 0
    for column in range(tally.columns):
        cost = costs[column]
        gain += cost * ((block.high[column] if cost > 0 else block.low[column]) - block.x[column])
        span += block.high[column] - block.low[column]
    error = 4e-16 * (objective_weight * tally.magnitude + 8 * size + prices * (span + 16))
    return np.inf if np.isnan(gain) else gain + error


@kernel
def _pivot(block: Block, lp: Simplex, leaving: int, excess: float) -> bool:
    """One long step. If there is none, `alpha` holds prices that may prove the block infeasible."""
    columns, active = block.tally.columns, block.tally.active
    sign = 1.0 if excess > 0 else -1.0
    largest = 0.0
    for slot in range(active):
        lp.alpha[columns + slot] = -sign * lp.inverse[leaving, slot]
        largest = max(largest, abs(lp.inverse[leaving, slot]))
    _price_columns(block, lp, lp.alpha, 0.0)
    entering = _flip_to_entering(block, lp, abs(excess), 1e-11 * largest)
    if entering < 0:
        return False
    step = max(0.0, -lp.reduced[entering] / lp.alpha[entering])
    _add_multiple(lp.reduced, lp.alpha, step, columns + active)
    variable = lp.basic[leaving]
    if variable < columns:
        bound = block.high[variable] if sign > 0 else block.low[variable]
        move(block, variable, bound - block.x[variable])
    lp.reduced[variable] = sign * step
    lp.direction[variable] = -sign
    lp.reduced[entering] = lp.direction[entering] = 0.0
    _exchange(block, lp, leaving, entering)
    return True


@kernel
def _flip_to_entering(block: Block, lp: Simplex, excess: float, tiny: float) -> int:
    """Flips the cheapest variables to their other bound until one more would remove the excess: that one enters."""
    columns = block.tally.columns
    variables = block.tally.columns + block.tally.active
    mask = index_mask(variables)
    for column in range(columns):
        lp.drop[column] = block.high[column] - block.low[column]
    for slot in range(block.tally.active):
        row = lp.active_row[slot]
        lp.drop[columns + slot] = (float(block.cap[row]) - float(block.floor[row])) * lp.unit[slot]
    for variable in range(variables):
        slope = lp.alpha[variable] * lp.direction[variable]
        lp.drop[variable] = min(slope * lp.drop[variable], excess) if slope > tiny else 0.0
        block.keys[variable] = pack(lp.reduced[variable] / slope, variable, mask)
    count = np.uint32(0)
    total = 0.0
    for variable in range(variables):
        block.keys[count] = block.keys[variable]
        count = np.uint32(count + (lp.drop[variable] > 0))
        total += lp.drop[variable]
    if total < excess - _FEASIBLE / 2 or count == 0:
        return -1
    place = weighted_select(block.keys, int(np.int64(count)), lp.drop, mask, total, excess)
    for key in block.keys[:place]:
        variable = key & mask
        direction = lp.direction[variable]
        lp.direction[variable] = -direction
        if variable < columns:
            move(block, variable, int(direction) * (block.high[variable] - block.low[variable]))
    return int(block.keys[place] & mask)


@rare_kernel
def _exchange(block: Block, lp: Simplex, leaving: int, entering: int) -> None:
    """Updates the inverse for a new basic variable."""
    columns, active = block.tally.columns, block.tally.active
    weights = lp.entering_column
    for place in range(active):
        weights[place] = 0.0 if entering < columns else -lp.inverse[place, entering - columns]
    if entering < columns:
        for limit in range(block.tally.limits):
            slot = lp.slot[block.row[limit, entering]]
            if slot >= 0:
                weight = block.weight[limit, entering] * lp.unit[slot]
                for place in range(active):
                    weights[place] += lp.inverse[place, slot] * weight
    for slot in range(active):
        lp.inverse[leaving, slot] /= weights[leaving]
    for place in range(active):
        if place != leaving and weights[place] != 0:
            _add_multiple(lp.inverse[place], lp.inverse[leaving], -weights[place], active)
    lp.basic[leaving] = entering


@rare_kernel
def _perturb(block: Block, lp: Simplex) -> None:
    """Breaks the ties among reduced values that can make the method cycle."""
    size = 1e-12 * (block.tally.magnitude + block.tally.step) / (block.tally.columns + 1)
    for variable in range(block.tally.columns + block.tally.active):
        lp.reduced[variable] -= lp.direction[variable] * size * (1 + variable * 7919 % 1009)
