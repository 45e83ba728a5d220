"""Shrinks and tightens a block that the first search did not close. No better answer is lost."""

import numpy as np

from optrec.solvers.native.compiled import kernel
from optrec.solvers.native.memory import UNBOUNDED, Block, Simplex


@kernel
def reduce(block: Block, lp: Simplex) -> bool:
    """Afterwards the relaxation must start afresh. Returns True."""
    _fix_by_reduced_value(block, lp)
    _raise_step(block)
    for limit in range(block.tally.totals):
        _round_to_common_divisor(block, limit)
    return True


@kernel
def _fix_by_reduced_value(block: Block, lp: Simplex) -> None:
    """Narrows each column to the moves that could pay, and puts those with none behind the free ones."""
    tally, free = block.tally, 0
    allowance = tally.bound - tally.needed
    for column in range(tally.columns):
        x, reduced = block.x[column], lp.reduced[column]
        steps = int(min(allowance / abs(reduced) * (1 + 1e-12), 1e18)) if reduced != 0 else UNBOUNDED
        if reduced < 0:
            block.high[column] = min(block.high[column], x + steps)
        else:
            block.low[column] = max(block.low[column], x - steps)
        if block.low[column] == block.high[column]:
            tally.fixed_value += block.value[column] * x
        else:
            _swap(block, column, free)
            free += 1
    tally.work -= tally.columns
    tally.columns = free


@kernel
def _swap(block: Block, a: int, b: int) -> None:
    block.value[a], block.value[b] = block.value[b], block.value[a]
    for numbers in (block.candidate, block.low, block.high, block.x, block.best_x):
        numbers[a], numbers[b] = numbers[b], numbers[a]
    for limit in range(block.tally.limits):
        block.weight[limit, a], block.weight[limit, b] = block.weight[limit, b], block.weight[limit, a]
        block.row[limit, a], block.row[limit, b] = block.row[limit, b], block.row[limit, a]


@kernel
def _gcd(a: int, b: int) -> int:
    while b:
        a, b = b, a % b
    return abs(a)


@kernel
def _raise_step(block: Block) -> None:
    """The free columns' values may share a larger step than all the values did."""
    tally, step = block.tally, 0
    if tally.step == 0:
        return
    for value in block.value[: tally.columns]:
        step = _gcd(int(value), step)
        if step == 1:
            return
    if step:
        tally.step = step
        tally.needed = tally.worth + np.ceil((tally.needed - tally.worth) / step) * step


@kernel
def _round_to_common_divisor(block: Block, limit: int) -> None:
    """A total moves in multiples of its free weights' divisor, so even costs cannot fill an odd budget."""
    divisor = 0
    for weight in block.weight[limit, : block.tally.columns]:
        divisor = _gcd(weight, divisor)
        if divisor == 1:
            return
    if divisor:
        activity = block.activity[limit]
        if abs(block.cap[limit]) < UNBOUNDED:
            block.cap[limit] -= (block.cap[limit] - activity) % divisor
        if abs(block.floor[limit]) < UNBOUNDED:
            block.floor[limit] += (activity - block.floor[limit]) % divisor
