"""Charges a block for what it takes of the limits that all blocks share.

At fixed prices every block is a problem of its own, and their optima add up to a bound. But look-alike
users then all switch together. So when settling, blocks take turns, and each pays a price that rises
with what the others have taken: the augmented Lagrangian, maximised one block at a time.
"""

from typing import Any

import numpy as np

from optrec.core.arrays import Floats
from optrec.solvers.multipliers import LOWER, PENALTY, PRICE, RHO, SURCHARGE, UPPER, USED, Multipliers
from optrec.solvers.native.batch import FIRST_ROW, GROUP, WEIGHT, Batch
from optrec.solvers.native.kernel import kernel, rare_kernel, separate_kernel
from optrec.solvers.native.load import gather, number_of
from optrec.solvers.native.reduce import core_threshold
from optrec.solvers.native.task import Task


@kernel
def _cost(rows: Floats, row: Any, used: float) -> float:
    """What a row costs in all, up to a constant, when so much of it is used.

    Its slope is the price at that use, so it is quadratic until the price reaches the penalty, and then linear.
    """
    price = rows[row, PRICE]
    rho = rows[row, RHO]
    over = used - rows[row, UPPER]
    under = rows[row, LOWER] - used
    push = max(price + rho * over, 0.0)
    pull = max(rho * under - price, 0.0)
    uncapped = max(push, pull)
    capped = min(uncapped, rows[row, PENALTY])
    return float(capped * (uncapped - capped / 2) / rho + rows[row, SURCHARGE] * max(max(over, under), 0.0))


@separate_kernel
def can_mend(task: Task, user: int) -> bool:
    """Whether a block might bring a broken row nearer to its bounds, by dropping a pick or by adding one."""
    batch = task.batch
    for layout in batch.shared:
        for candidate in range(batch.offsets[user], batch.offsets[user + 1]):
            group = number_of(batch, layout[GROUP], user, candidate)
            row = task.multipliers.rows[layout[FIRST_ROW, 0] + max(int(group), 0)]
            if group >= 0 and not row[LOWER] <= row[USED] <= row[UPPER]:
                weight = number_of(batch, layout[WEIGHT], user, candidate)
                harm = weight if row[USED] > row[UPPER] else -weight
                if harm < 0 or (harm > 0 and task.answers.quantity[candidate] > 0):
                    return True
    return False


@separate_kernel
def charge(task: Task, user: int) -> None:
    """Takes the price of each column's last or next unit off its value."""
    batch, multipliers = task.batch, task.multipliers
    block, loading = task.space.block, task.space.loading
    rows, crowd = multipliers.rows, multipliers.crowd
    count = block.tally.columns
    weights = loading.weight[:count]
    groups = loading.group[:count]
    if multipliers.objective_weight != 1:
        for column in range(count):
            block.value[column] *= multipliers.objective_weight
    for layout in batch.shared:
        gather(batch.pool, layout[WEIGHT], user, block.candidate, loading.item, weights)
        gather(batch.pool, layout[GROUP], user, block.candidate, loading.item, groups)
        for column in range(count):
            if groups[column] >= 0 and block.high[column]:
                row = np.uint32(layout[FIRST_ROW, 0] + int(groups[column]))
                weight = weights[column]
                if multipliers.settling:
                    is_held = task.answers.quantity[np.uint64(block.candidate[column])] > 0
                    before = rows[row, USED] - crowd * weight * is_held
                    block.value[column] -= _quote(multipliers, row, before, weight)
                    if is_held:
                        _requote_options(task, column, row, before)
                else:
                    block.value[column] -= rows[row, PRICE] * weight


@kernel
def _quote(multipliers: Multipliers, row: Any, used: float, weight: float) -> float:
    """What it costs to add this weight to a row of which so much is used."""
    rows, crowd = multipliers.rows, multipliers.crowd
    return (_cost(rows, row, used + crowd * weight) - _cost(rows, row, used)) / crowd


@kernel
def _requote_options(task: Task, held: int, row: Any, used_without: float) -> None:
    """Another option of a held item would take its place in the row, and not come on top of it."""
    block, loading = task.space.block, task.space.loading
    multipliers = task.multipliers
    for direction in (-1, 1):
        column = held + direction
        while 0 <= column < block.tally.columns and loading.item[column] == loading.item[held]:
            is_held = task.answers.quantity[np.uint64(block.candidate[column])] > 0
            if is_held:
                break
            if loading.group[column] == loading.group[held] and block.high[column]:
                weight = loading.weight[column]
                on_top = _quote(multipliers, row, multipliers.rows[row, USED], weight)
                block.value[column] += on_top - _quote(multipliers, row, used_without, weight)
            column += direction


@separate_kernel
def mark_shortlist(task: Task) -> None:
    """Marks the relaxed optimum, and a few times as many candidates that are nearest to entering it."""
    block, lp = task.space.block, task.space.simplex
    size = 8
    for column in range(block.tally.columns):
        size += 3 * (block.x[column] > 0)
    most = core_threshold(block, lp, size) if size < block.tally.columns else np.inf
    for column in range(block.tally.columns):
        task.multipliers.shortlist[np.uint64(block.candidate[column])] = lp.reduced[column] >= -most


@separate_kernel
def settle(task: Task, user: int) -> None:
    """Makes the block's best answer the one that it holds, unless that costs more than it gains.

    Prices were quoted unit by unit, so an answer that takes much of one row can cost more than it seemed to.
    """
    block = task.space.block
    if _change_use(task, user, True) > 0:
        for column in range(block.tally.loaded):
            task.answers.quantity[np.uint64(block.candidate[column])] = block.best_x[column]
    else:
        _change_use(task, user, False)


@kernel
def _change_use(task: Task, user: int, forwards: bool) -> float:
    """Changes what is used from the held answer's to the best answer's, or back. Returns the gain after costs."""
    batch, multipliers = task.batch, task.multipliers
    block = task.space.block
    sign = 1 if forwards else -1
    gain = 0.0
    for column in range(block.tally.loaded):
        candidate = np.uint64(block.candidate[column])
        change = sign * (block.best_x[column] - task.answers.quantity[candidate])
        if change:
            cost = _take(batch, multipliers, user, candidate, change)
            gain += multipliers.objective_weight * batch.value[candidate] * change - cost
    return gain


@rare_kernel
def _take(batch: Batch, multipliers: Multipliers, user: int, candidate: Any, units: int) -> float:
    """Adds units of a candidate to what is used, and returns their cost."""
    cost = 0.0
    rows = multipliers.rows
    for layout in batch.shared:
        group = number_of(batch, layout[GROUP], user, candidate)
        if group >= 0:
            row = np.uint32(layout[FIRST_ROW, 0] + int(group))
            cost -= _cost(rows, row, rows[row, USED])
            rows[row, USED] += multipliers.crowd * units * number_of(batch, layout[WEIGHT], user, candidate)
            cost += _cost(rows, row, rows[row, USED])
    return cost / multipliers.crowd
