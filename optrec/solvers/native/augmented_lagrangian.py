"""Charges a block for what it takes of the limits that all blocks share.

At fixed prices every block is a problem of its own, and their optima add up to a bound. But look-alike
users then all switch together. So when settling, blocks take turns, and each pays a price that rises
with what the others have taken: the augmented Lagrangian, maximised one block at a time.
"""

from typing import Any

import numpy as np

from optrec.core.arrays import Bools, Floats, Ints
from optrec.solvers.multipliers import LOWER, PRICE, RHO, SURCHARGE, UPPER, USED, Multipliers
from optrec.solvers.native.batch import FIRST_ROW, GROUP, WEIGHT, Batch
from optrec.solvers.native.kernel import kernel, rare_kernel
from optrec.solvers.native.load import gather, number_of
from optrec.solvers.native.memory import Block, Simplex
from optrec.solvers.native.reduce import core_threshold


@kernel
def _cost(rows: Floats, row: Any, used: float) -> float:
    """What a row costs in all, up to a constant, when so much of it is used."""
    price, rho = rows[row, PRICE], rows[row, RHO]
    over, under = used - rows[row, UPPER], rows[row, LOWER] - used
    push, pull = max(price + rho * over, 0.0), min(price - rho * under, 0.0)
    return float((push * push + pull * pull) / (2 * rho) + rows[row, SURCHARGE] * max(max(over, under), 0.0))


@kernel
def can_mend(batch: Batch, multipliers: Multipliers, user: int, held: Ints) -> bool:
    """Whether a block might bring a broken row nearer to its bounds, by dropping a pick or by adding one."""
    for layout in batch.shared:
        for candidate in range(batch.offsets[user], batch.offsets[user + 1]):
            group = number_of(batch, layout[GROUP], user, candidate)
            row = multipliers.rows[layout[FIRST_ROW, 0] + max(int(group), 0)]
            if group >= 0 and not row[LOWER] <= row[USED] <= row[UPPER]:
                relief = number_of(batch, layout[WEIGHT], user, candidate) * (1 if row[USED] > row[UPPER] else -1)
                if relief < 0 or (relief > 0 and held[candidate] > 0):
                    return True
    return False


@kernel
def charge(
    batch: Batch,
    multipliers: Multipliers,
    user: int,
    block: Block,
    held: Ints,
    items: Ints,
    weights: Floats,
    groups: Floats,
) -> None:
    """Takes the price of each column's last or next unit off its value."""
    count, rows, crowd = block.tally.columns, multipliers.rows, multipliers.crowd
    for column in range(count if multipliers.objective_weight != 1 else 0):
        block.value[column] *= multipliers.objective_weight
    for layout in batch.shared:
        gather(batch.pool, layout[WEIGHT], user, block.candidate, items, weights[:count])
        gather(batch.pool, layout[GROUP], user, block.candidate, items, groups[:count])
        for column in range(count):
            if groups[column] >= 0 and block.high[column]:
                row, weight = np.uint32(layout[FIRST_ROW, 0] + int(groups[column])), weights[column]
                if multipliers.settling:
                    before = rows[row, USED] - crowd * weight * (held[np.uint64(block.candidate[column])] > 0)
                    block.value[column] -= (
                        _cost(rows, row, before + crowd * weight) - _cost(rows, row, before)
                    ) / crowd
                else:
                    block.value[column] -= rows[row, PRICE] * weight


@rare_kernel
def mark_shortlist(block: Block, lp: Simplex, shortlist: Bools) -> None:
    """Marks the relaxed optimum, and a few times as many candidates that are nearest to entering it."""
    size = 8
    for column in range(block.tally.columns):
        size += 3 * (block.x[column] > 0)
    most = core_threshold(block, lp, size) if size < block.tally.columns else np.inf
    for column in range(block.tally.columns):
        shortlist[np.uint64(block.candidate[column])] = lp.reduced[column] >= -most


@rare_kernel
def settle(batch: Batch, multipliers: Multipliers, user: int, block: Block, held: Ints) -> None:
    """Makes the block's best answer the one that it holds, unless that costs more than it gains.

    Prices were quoted unit by unit, so an answer that takes much of one row can cost more than it seemed to.
    """
    for sign in (1, -1):
        gain = 0.0
        for column in range(block.tally.loaded):
            candidate = np.uint64(block.candidate[column])
            change = sign * (block.best_x[column] - held[candidate])
            if change:
                gain += multipliers.objective_weight * batch.value[candidate] * change - _take(
                    batch, multipliers, user, candidate, change
                )
        if sign > 0 and gain > 0:
            for column in range(block.tally.loaded):
                held[np.uint64(block.candidate[column])] = block.best_x[column]
            return


@rare_kernel
def _take(batch: Batch, multipliers: Multipliers, user: int, candidate: Any, units: int) -> float:
    """Adds units of a candidate to what is used, and returns their cost."""
    cost, rows = 0.0, multipliers.rows
    for layout in batch.shared:
        group = number_of(batch, layout[GROUP], user, candidate)
        if group >= 0:
            row = np.uint32(layout[FIRST_ROW, 0] + int(group))
            cost -= _cost(rows, row, rows[row, USED])
            rows[row, USED] += multipliers.crowd * units * number_of(batch, layout[WEIGHT], user, candidate)
            cost += _cost(rows, row, rows[row, USED])
    return cost / multipliers.crowd
