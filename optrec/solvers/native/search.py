"""The search of one block, in rounds. Each has more work than the last, on a block that has shrunk.

A round relaxes the block and enumerates the few changes that could still pay, which closes most
slates. After that it tries the methods that suit the block's shape, and then branches.
"""

import numpy as np

from optrec.solvers.native.block import exhausted, lower_dual_bound
from optrec.solvers.native.core_dp import budget_row, solve_by_states, suits_states
from optrec.solvers.native.dense_dp import MAX_COUNT, solve_by_table
from optrec.solvers.native.kernel import kernel, rare_kernel
from optrec.solvers.native.lagrangian_dfs import search_by_falling_price, short_count
from optrec.solvers.native.memory import Block, Simplex, Workspace
from optrec.solvers.native.reduce import core_threshold, reduce, set_aside
from optrec.solvers.native.reduced_cost_enumeration import enumerate_flips
from optrec.solvers.native.simplex import relax, restart, row_price
from optrec.solvers.native.tabu import walk_nearby
from optrec.solvers.native.tree import search_tree, split_bound

_FIRST_FLIP_STEPS, _FEW_STEPS, _FLIP_STEPS = 3_000, 6_000, 25_000
_SHORT_DESCENT, _LONG_DESCENT = 40_000, 1_000_000
_FIRST_STEPS = 200_000
_TABLE_SHARE = 10
_WIDE_TABLE = 50_000
"""With a larger budget than this, most of the dense table is empty, and the states get a long turn before it."""
_LOOSE_PICKS, _HELD = 14, 1e30
_WALK_STEPS = 10_000_000
_WALK_ROWS = 5
"""With fewer active rows than this, exact search finds good answers as soon as tabu search does."""


@kernel
def start_search(block: Block, lp: Simplex) -> None:
    """Relaxes the whole block."""
    restart(block, lp)
    if _contradictory(block):
        block.tally.bound = -np.inf
    else:
        relax(block, lp)
    lower_dual_bound(block, block.tally.bound)


@kernel
def search(space: Workspace, searching: bool) -> bool:
    """Goes on from the relaxation. Returns whether it is complete; if not, the block that is left is relaxed."""
    block, lp = space.block, space.simplex
    tally, steps, rounds, splitting, fresh = block.tally, _FIRST_STEPS, 0, False, True
    while True:
        if tally.bound < tally.cutoff or not searching:
            return bool(tally.bound < tally.cutoff)
        if enumerate_flips(block, lp, space.moves, space.flips, _FIRST_FLIP_STEPS):
            return True

        fields = suits_states(block, lp, space.states)
        budget = budget_row(space.states) if fields else tally.totals
        price, bound = row_price(block, lp, budget), tally.bound
        tied, slotted = fields > 0 and _tied(block, lp), _slotted(block)
        wide = block.cap[budget] > _WIDE_TABLE
        count = short_count(block) if slotted and (wide or not tied) else -1
        tally.knapsack = fields == 1 and tally.active == 1 and not slotted
        plain = count >= 0 and not tied and fields == tally.active == 2  # a budget and a count, and nothing else
        flat = tied and tally.step > 0 and price > 0 and budget < tally.totals
        quick = flat and slotted and fresh  # the cyclic table mostly ends it, so this round does little else

        closed = count >= 0 and fresh and _try_dearest_first(space, count)
        if not (closed or tally.knapsack):
            closed = enumerate_flips(block, lp, space.moves, space.flips, _FEW_STEPS if quick else _FLIP_STEPS)
        if closed or exhausted(block):
            return closed

        if not quick and (tally.knapsack or tied or plain or (fields and rounds)):
            share = steps // 8 if (slotted and tied) or splitting else 4 * steps if plain else steps
            held = _ration(block, (10 * steps if flat and slotted and wide else share) + 20 * tally.columns)
            closed = solve_by_states(block, lp, space.moves, space.states, space.flips.pending, fields)
            tally.work += held
        elif not fields and rounds > 2 and tally.active >= _WALK_ROWS:
            _walk(space, steps, rounds)
        if closed or bound < tally.cutoff:
            return True

        allowance = bound - tally.cutoff
        reduce(block, lp)
        if flat:
            held = _ration(block, _TABLE_SHARE * steps)
            _tabulate(space, budget, price, allowance, 0 if quick else rounds + 1)
            tally.work += held
        if tally.dual_bound < tally.cutoff or _contradictory(block):
            return True

        if tally.knapsack:
            # A knapsack is searched whole, unless settling its count first closes much of the gap.
            lower_dual_bound(block, split_bound(space))
            splitting |= tally.dual_bound - tally.best < 0.5 * (bound - tally.best)
        elif rounds and not tied:
            _search_core(space, 12 + 3 * rounds + tally.active, steps)
        if not quick:
            held = _ration(block, steps // 8 if (tied or plain or tally.knapsack) and not splitting else steps)
            closed = search_tree(space)
            tally.work += held
            if closed:
                return True
            steps, rounds = min(steps * (8 if tally.knapsack else 4 if tied else 2), 2**50), rounds + 1
        fresh = False
        start_search(block, lp)


@kernel
def _ration(block: Block, steps: int) -> int:
    """Holds back all the work but these steps, and returns how much that is."""
    held = max(block.tally.work - steps, 0)
    block.tally.work -= held
    return held


@kernel
def _contradictory(block: Block) -> bool:
    crossed = block.tally.impossible != 0
    for row in range(block.tally.rows):
        crossed |= block.floor[row] > block.cap[row]
    return crossed


@rare_kernel
def _tied(block: Block, lp: Simplex) -> bool:
    """Whether so many columns are as good as the relaxed optimum that branching cannot tell them apart."""
    tally, ties = block.tally, 0
    little = max(tally.step, 1e-7 * tally.magnitude / max(tally.loaded, 1))
    for column in range(tally.columns):
        ties += (abs(lp.reduced[column]) < little) & (block.low[column] < block.high[column])
    return ties > 8 + tally.active


@rare_kernel
def _slotted(block: Block) -> bool:
    """Whether a count keeps the picks few."""
    slotted = False
    for limit in range(block.tally.totals):
        most = MAX_COUNT if 2 * block.activity[limit] > block.cap[limit] else MAX_COUNT // 2
        slotted |= block.heaviest[limit] == 1 and block.cap[limit] <= most
    return slotted


@rare_kernel
def _try_dearest_first(space: Workspace, count: int) -> bool:
    """It orders by the total of which one pick can cost most.

    On many rows it gets only a short turn, unless that pick is a large part of the slate and no floor has a price.
    """
    block, lp, tally, budget, most = space.block, space.simplex, space.block.tally, 0, 0.0
    for limit in range(tally.totals):
        cost = (max(row_price(block, lp, limit), 0.0) + 1e-100) * (block.heaviest[limit] - 1)
        budget, most = (limit, cost) if cost > most else (budget, most)
    suits = most > 0.25 * abs(tally.bound)
    for row in lp.active_row[: tally.active]:
        suits &= row_price(block, lp, row) >= 0
    suits |= tally.active <= 2
    return search_by_falling_price(space, budget, count, _LONG_DESCENT if suits else _SHORT_DESCENT)


@rare_kernel
def _walk(space: Workspace, steps: int, rounds: int) -> None:
    """Short tabu searches of many widths. They get more work the more rows there are, as exact search can do less."""
    block, active = space.block, space.block.tally.active
    total = int(steps * min(active * active / 16, 24.0))
    each = max(total // 12 if total < 12 * _WALK_STEPS else _WALK_STEPS, 1)
    for turn in range(total // each):
        if block.tally.bound < block.tally.cutoff or exhausted(block):
            return
        held = _ration(block, each)
        size = active + 20 + (turn * 23 + rounds * 7) % 64
        walk_nearby(
            block,
            space.simplex,
            space.moves,
            space.flips,
            space.walk,
            size,
            turn % 2 == 1 and block.tally.best > -np.inf,
        )
        block.tally.work += held


@rare_kernel
def _tabulate(space: Workspace, budget: int, price: float, allowance: float, turn: int) -> None:
    """A long slate first has all but a few of its picks held, which leaves a table as small as a short slate's.

    Each turn lets more picks go. The first has only the cyclic table.
    """
    block, lp, tally = space.block, space.simplex, space.block.tally
    columns, fixed_value, picks, loose = tally.columns, tally.fixed_value, 0, 0
    for column in range(columns):
        picks += block.x[column] - block.low[column]
    for whole in range(0 if picks > 2 * _LOOSE_PICKS else 1, 2):
        for column in range(0 if whole else columns):
            if block.x[column] > block.low[column]:
                cheap = lp.reduced[column] <= 0.5 * (turn + 1) * (tally.bound - np.floor(tally.dual_bound) + 0.2 * turn)
                held = loose == _LOOSE_PICKS + 3 * turn or not cheap
                lp.reduced[column], loose = _HELD if held else lp.reduced[column], loose + (not held)
        set_aside(block, lp, np.inf if whole else _HELD / 2)
        if tally.dual_bound >= tally.cutoff:
            space.table.shape.whole = whole
            solve_by_table(block, lp, space.moves, space.table, space.flips.pending, budget, price, allowance, turn > 0)
        tally.columns, tally.fixed_value, tally.unsaved = columns, fixed_value, max(tally.unsaved, columns)


@rare_kernel
def _search_core(space: Workspace, size: int, steps: int) -> None:
    """Looks for a better answer among the columns of least reduced value, with the others fixed meanwhile."""
    block, tally = space.block, space.block.tally
    columns, fixed_value = tally.columns, tally.fixed_value
    if columns > 2 * size and not np.isinf(tally.cutoff):
        set_aside(block, space.simplex, core_threshold(block, space.simplex, size))
        held = _ration(block, steps)
        search_tree(space)
        tally.work += held
        tally.columns, tally.fixed_value, tally.unsaved = columns, fixed_value, max(tally.unsaved, columns)
