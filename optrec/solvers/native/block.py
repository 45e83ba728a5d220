"""Operations on a block's current point and on its best answer."""

from typing import Any

import numpy as np

from optrec.solvers.native.kernel import kernel, rare_kernel
from optrec.solvers.native.memory import Block, Moves
from optrec.solvers.protocol import TOLERANCE

NO_MOVES: Any = np.int64(0)
"""For `offer`. Numba would compile a second copy of that for a literal 0."""


@kernel
def move(block: Block, column: int, amount: int) -> None:
    """Changes a column's quantity, and with it the activity of its rows."""
    at = np.uint32(column)
    block.x[at] += amount
    for limit in range(block.tally.limits):
        block.activity[block.row[limit, at]] += block.weight[limit, at] * amount


@kernel
def make_moves(block: Block, moves: Moves, count: int, sign: int) -> None:
    """Makes the chosen moves, or takes them back if the sign is -1."""
    for k in moves.chosen[:count]:
        move(block, moves.column[k], sign * moves.amount[k])


@kernel
def broken_row(block: Block) -> int:
    """The first row that the current point breaks, or -1."""
    broken = False  # a first pass with no branch is vector code, and usually finds none
    for row in range(block.tally.rows):
        broken |= (block.activity[row] < block.floor[row]) | (block.activity[row] > block.cap[row])
    if broken:
        for row in range(block.tally.rows):
            if not block.floor[row] <= block.activity[row] <= block.cap[row]:
                return row
    return -1


@kernel
def offer(block: Block, moves: Moves, count: int, gain: float) -> int:
    """Keeps the point after the chosen moves as the best answer, or returns a row that it breaks."""
    tally = block.tally
    make_moves(block, moves, count, 1)
    row = broken_row(block)
    if row < 0:
        for column in range(tally.unsaved):
            block.best_x[column] = block.x[column]
        tally.unsaved = tally.columns
        tally.best = tally.objective + gain
        if tally.step:
            tally.conceded = tally.best + np.floor(tally.gap * abs(tally.best) / tally.step) * tally.step
        else:
            tally.conceded = tally.best + max(max(0.5 * TOLERANCE, tally.gap) * abs(tally.best), 1e-300)
        tally.cutoff = tally.conceded + tally.step
        lower_dual_bound(block, tally.dual_bound)
    make_moves(block, moves, count, -1)
    tally.work -= tally.columns // 8 + tally.rows // 4 + 4 * count
    return row


@kernel
def offer_point(block: Block, moves: Moves) -> int:
    """Offers the current point as it is."""
    update_objective(block)
    return offer(block, moves, NO_MOVES, 0.0)


@kernel
def update_objective(block: Block) -> None:
    """Sets `objective` to the value of the current point."""
    objective = block.tally.fixed_value
    for column in range(block.tally.columns):
        objective += block.value[column] * block.x[column]
    block.tally.objective = objective


@kernel
def lower_dual_bound(block: Block, bound: float) -> None:
    """Records a bound for the whole block. Once it is below the cutoff, every search ends."""
    block.tally.dual_bound = min(block.tally.dual_bound, bound)
    if block.tally.dual_bound < block.tally.cutoff:
        block.tally.cutoff = np.inf


@kernel
def gcd(a: int, b: int) -> int:
    while b:
        a, b = b, a % b
    return abs(a)


@rare_kernel
def add_moves(block: Block, moves: Moves, count: int, column: int, sign: int, unit_loss: float) -> int:
    """Appends moves, each of a power of two units, which combine to every change of a column that could pay.

    Returns the new count, or -1 if they do not fit.
    """
    room = block.high[column] - block.x[column] if sign > 0 else block.x[column] - block.low[column]
    allowance = block.tally.bound - block.tally.cutoff
    if room * unit_loss > allowance:
        room = int(allowance / unit_loss * (1 + 1e-12))
    piece = 1
    while room > 0:
        if count == len(moves.column):
            return -1
        while piece > room:
            piece //= 2
        moves.column[count] = column
        moves.amount[count] = sign * piece
        moves.loss[count] = piece * unit_loss
        count += 1
        room -= piece
        piece = 2 * piece
    return count


@kernel
def withhold_work(block: Block, steps: int) -> int:
    """Takes away all the work but these steps, and returns how much, for the caller to give back."""
    withheld = max(block.tally.work - steps, 0)
    block.tally.work -= withheld
    return withheld


@kernel
def exhausted(block: Block) -> bool:
    return bool(block.tally.work < 0 or block.stop[0] != 0)
