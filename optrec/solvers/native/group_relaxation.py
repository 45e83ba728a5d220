"""Finds an answer that reaches the cyclic table's bound, with that table as a guide.

The table knows, for each stage, the best value at each count and remainder of the spend. A search that keeps to it gets
the value and the remainder right, and has only the spend's quotient left to hit. For that it keeps to a corridor, in
which the spend that is left suits the picks that are left. That is far quicker than filling the table for every spend,
and seldom fails.
"""

import numpy as np

from optrec.solvers.native.block import offer
from optrec.solvers.native.kernel import kernel, rare_kernel
from optrec.solvers.native.memory import STAGE_END, STAGE_MOST, Block, DenseTable, Moves, Simplex

_STEPS = 100_000
_STEPS_FOR_ONE_CORRIDOR = 6_000
_WIDTHS = (0.35, 0.9, 2.2)
"""Of the corridors that are tried in turn, in usual weights. A narrow one has few dead ends, but may have no answer."""


@rare_kernel
def search_group_relaxation(block: Block, lp: Simplex, moves: Moves, table: DenseTable, error: float) -> None:
    """Tries each count and spend at which the table allows the dual bound. Its cells may be out by the `error`."""
    tally = block.tally
    shape = table.shape
    wanted = np.floor(tally.dual_bound) - tally.objective - error
    until = max(tally.work - _STEPS, 0)
    usual = _sum_sure_picks(lp, moves, table)
    for picks in range(shape.picks, 0, -1):
        for spend in range(shape.room, shape.room - shape.width, -1):
            if tally.dual_bound < tally.cutoff or tally.work < until:
                return
            if _reach(table, shape.stages, picks, spend) >= wanted:
                for width in _WIDTHS:
                    _descend(block, moves, table, picks, spend, wanted, usual, width)


@rare_kernel
def _sum_sure_picks(lp: Simplex, moves: Moves, table: DenseTable) -> float:
    """Sums the sure picks, and returns the usual weight of the others: the mean of those nearest to a tie."""
    items = table.stages[table.shape.stages - 1, STAGE_END]
    table.sure_spend[0] = table.sure_picks[0] = weight = ties = 0.0
    for item in range(items):
        reduced = lp.reduced[moves.column[item]]
        sure = reduced > 1e-6
        nearness = 1 / (1e-3 + abs(reduced))
        table.sure_spend[item + 1] = table.sure_spend[item] + sure * table.weight[item]
        table.sure_picks[item + 1] = table.sure_picks[item] + sure
        weight += nearness * table.weight[item]
        ties += nearness
    return weight / ties


@kernel
def _reach(table: DenseTable, stages: int, picks: int, spend: int) -> float:
    """No picks from the first stages that add up to this spend are worth more."""
    shape = table.shape
    cell = (stages * (shape.picks + 1) + picks) * shape.width + spend % shape.width
    return float(table.cells[cell] + shape.price * spend)


@rare_kernel
def _descend(
    block: Block, moves: Moves, table: DenseTable, picks: int, spend: int, wanted: float, usual: float, width: float
) -> None:
    """Depth first through the items, from the last. The picks share evenly what the spend deviates from the usual."""
    tally = block.tally
    until = block.tally.work - _STEPS_FOR_ONE_CORRIDOR
    item = table.stages[table.shape.stages - 1, STAGE_END]
    depth = 0
    value = 0.0
    deviation, unsure = _deviation(table, item, picks, spend, usual)
    share = (1 + 0.4 * width) * deviation / max(unsure, 1.0)
    while tally.work >= until and tally.dual_bound >= tally.cutoff:
        tally.work -= 2
        item -= 1
        stage = table.stage[max(item, 0)]
        left = picks - depth - 1
        if item < 0 or left < 0 or _reach(table, stage + 1, left + 1, spend) + value < wanted:
            if depth == 0:
                return
            depth -= 1
            item = moves.chosen[depth]
            spend += table.weight[item]
            value -= block.value[moves.column[item]]
            continue
        rest = spend - table.weight[item]
        gain = block.value[moves.column[item]]
        deviation, unsure = _deviation(table, item, left, rest, usual)
        corridor = share * max(unsure, 0.0) + width * usual * np.sqrt(abs(unsure) + 1)
        if rest < 0 or deviation > corridor:
            continue
        room = _room(moves, table, stage, depth)
        if room and _reach(table, stage + (room > 1), left, rest) + value + gain >= wanted:
            moves.chosen[depth] = item
            depth += 1
            spend = rest
            value += gain
            if left == 0 and tally.objective + value >= tally.cutoff:
                offer(block, moves, picks, value)


@kernel
def _deviation(table: DenseTable, items: int, picks: int, spend: int, usual: float) -> tuple[float, float]:
    """How far a spend is from what so many picks of the first items usually cost, and how many of those are unsure."""
    unsure = picks - table.sure_picks[items]
    return abs(spend - table.sure_spend[items] - unsure * usual), unsure


@kernel
def _room(moves: Moves, table: DenseTable, stage: int, depth: int) -> int:
    """How many more picks a stage may give."""
    room = table.stages[stage, STAGE_MOST] or table.shape.picks
    while depth and table.stage[moves.chosen[depth - 1]] == stage:
        room -= 1
        depth -= 1
    return int(room)
