"""Finds an answer that reaches the cyclic table's bound, with that table as a guide.

The table knows, for each stage, the best value at each count and remainder of the spend. A search that keeps to it gets
the value and the remainder right, and has only the spend's quotient left to hit. That is far quicker than filling the
table for every spend, and seldom fails.
"""

import numpy as np

from optrec.solvers.native.block import offer
from optrec.solvers.native.kernel import kernel, rare_kernel
from optrec.solvers.native.memory import STAGE_END, STAGE_MOST, Block, Moves, Table

_STEPS, _STEPS_FOR_ONE = 40_000, 10_000
_LEEWAY = 2.2
"""The picks that are still to make may have at most so many times their even share of the spend."""


@rare_kernel
def follow_remainders(block: Block, moves: Moves, table: Table, error: float) -> None:
    """Tries each count and spend at which the table allows the ceiling. Its cells may be out by the `error`."""
    tally, shape = block.tally, table.shape
    wanted, until = np.floor(tally.ceiling) - tally.worth - error, max(tally.work - _STEPS, 0)
    for picks in range(shape.picks, 0, -1):
        for spend in range(shape.room, shape.room - shape.width, -1):
            if tally.ceiling < tally.needed or tally.work < until:
                return
            if _reach(table, shape.stages, picks, spend) >= wanted:
                _descend(block, moves, table, picks, spend, wanted)


@kernel
def _reach(table: Table, stages: int, picks: int, spend: int) -> float:
    """No picks from the first stages that add up to this spend are worth more."""
    shape = table.shape
    return float(
        table.cells[(stages * (shape.picks + 1) + picks) * shape.width + spend % shape.width] + shape.price * spend
    )


@rare_kernel
def _descend(block: Block, moves: Moves, table: Table, picks: int, spend: int, wanted: float) -> None:
    """Depth first through the items, from the last."""
    tally, widest, until = block.tally, _LEEWAY * spend / picks, block.tally.work - _STEPS_FOR_ONE
    item, depth, value = table.stages[table.shape.stages - 1, STAGE_END], 0, 0.0
    while tally.work >= until and tally.ceiling >= tally.needed:
        tally.work, item = tally.work - 2, item - 1
        stage, left = table.stage[max(item, 0)], picks - depth - 1
        if item < 0 or left < 0 or _reach(table, stage + 1, left + 1, spend) + value < wanted:
            if depth == 0:
                return
            depth -= 1
            item = moves.chosen[depth]
            spend, value = spend + table.weight[item], value - block.value[moves.column[item]]
            continue
        rest, gain, room = (
            spend - table.weight[item],
            block.value[moves.column[item]],
            _room(moves, table, stage, depth),
        )
        if (
            0 <= rest <= widest * left
            and room
            and _reach(table, stage + (room > 1), left, rest) + value + gain >= wanted
        ):
            moves.chosen[depth], depth, spend, value = item, depth + 1, rest, value + gain
            if left == 0 and tally.worth + value >= tally.needed:
                offer(block, moves, picks, value)


@kernel
def _room(moves: Moves, table: Table, stage: int, depth: int) -> int:
    """How many more picks a stage may give."""
    room = table.stages[stage, STAGE_MOST] or table.shape.picks
    while depth and table.stage[moves.chosen[depth - 1]] == stage:
        room, depth = room - 1, depth - 1
    return int(room)
