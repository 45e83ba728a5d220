"""The search of one block.

The relaxation and a short enumeration close most slates. A block that they leave open is searched in rounds. Each
round classifies the block, gives the kernels the work that its strategy allows, and shrinks it for the next.
"""

import numpy as np

from optrec.solvers.native.block import exhausted, lower_dual_bound, withhold_work
from optrec.solvers.native.branch_and_bound import bound_by_count, branch_and_bound, search_core
from optrec.solvers.native.dense_dp import solve_dense_dp
from optrec.solvers.native.kernel import kernel, rare_kernel, separate_kernel
from optrec.solvers.native.knapsack_dp import solve_core_dp
from optrec.solvers.native.lagrangian_dfs import solve_lagrangian_dfs
from optrec.solvers.native.memory import Block, Simplex, Workspace
from optrec.solvers.native.reduce import reduce
from optrec.solvers.native.reduced_cost_enumeration import enumerate_by_reduced_cost
from optrec.solvers.native.simplex import relax, restart
from optrec.solvers.native.strategies import (
    DFS_STEPS,
    FIRST_ENUMERATION_STEPS,
    FIRST_TURN,
    LONG_DFS_STEPS,
    Profile,
    Strategy,
    choose_strategy,
    classify,
)
from optrec.solvers.native.tabu import tabu_search
from optrec.solvers.native.task import ClosedBy

_LONGEST_TURN = 2**50
_FIRST_TABU_ROUND = 3
_TABU_ROWS = 5
"""With fewer active rows than this, exact search finds good answers as soon as tabu search does."""


@kernel
def relax_afresh(block: Block, lp: Simplex) -> None:
    """Relaxes the whole block, from no basis."""
    restart(block, lp)
    if _contradictory(block):
        block.tally.bound = -np.inf
    else:
        relax(block, lp)
    lower_dual_bound(block, block.tally.bound)


@kernel
def search(space: Workspace, has_work: bool) -> ClosedBy:
    """Goes on from the relaxation. If the block stays open, what is left of it is relaxed."""
    closed_by = _try_relaxed_optimum(space, has_work)
    if closed_by == ClosedBy.NOTHING and has_work:
        return _search_in_rounds(space)
    return closed_by


@kernel
def _try_relaxed_optimum(space: Workspace, has_work: bool) -> ClosedBy:
    if space.block.tally.bound < space.block.tally.cutoff:
        return ClosedBy.RELAXATION
    if has_work and enumerate_by_reduced_cost(space, FIRST_ENUMERATION_STEPS):
        return ClosedBy.ENUMERATION
    return ClosedBy.NOTHING


@separate_kernel
def _search_in_rounds(space: Workspace) -> ClosedBy:
    block = space.block
    tally = block.tally
    tally.turn = FIRST_TURN
    tally.rounds = 0
    tally.was_reduced = tally.count_matters = False
    while True:
        profile = classify(space)
        tally.knapsack = profile.knapsack
        strategy = choose_strategy(profile, tally)
        closed_by = _try_short_searches(space, profile, strategy)
        if closed_by != ClosedBy.NOTHING or exhausted(block):
            return closed_by
        closed_by = _try_long_searches(space, profile, strategy)
        if closed_by == ClosedBy.NOTHING:
            closed_by = _reduce_and_tabulate(space, profile, strategy)
        if closed_by == ClosedBy.NOTHING and strategy.branching:
            closed_by = _branch(space, profile, strategy)
        if closed_by == ClosedBy.NOTHING:
            relax_afresh(block, space.simplex)
            closed_by = _try_relaxed_optimum(space, True)
        if closed_by != ClosedBy.NOTHING:
            return closed_by


@rare_kernel
def _try_short_searches(space: Workspace, profile: Profile, strategy: Strategy) -> ClosedBy:
    suits_dfs = profile.count_row >= 0 and not space.block.tally.was_reduced
    if suits_dfs and solve_lagrangian_dfs(space, profile.count_row, DFS_STEPS, LONG_DFS_STEPS):
        return ClosedBy.LAGRANGIAN_DFS
    if strategy.enumeration and enumerate_by_reduced_cost(space, strategy.enumeration):
        return ClosedBy.ENUMERATION
    return ClosedBy.NOTHING


@rare_kernel
def _try_long_searches(space: Workspace, profile: Profile, strategy: Strategy) -> ClosedBy:
    block = space.block
    tally = block.tally
    if strategy.core_dp:
        withheld = withhold_work(block, int(strategy.core_dp * tally.turn) + 20 * tally.columns)
        closed = solve_core_dp(space, profile.tracked_rows)
        tally.work += withheld
        if closed:
            return ClosedBy.CORE_DP
    if strategy.tabu and tally.rounds >= _FIRST_TABU_ROUND and tally.active >= _TABU_ROWS:
        tabu_search(space, int(strategy.tabu * tally.turn))
        if profile.bound < tally.cutoff:
            return ClosedBy.TABU
    return ClosedBy.RELAXATION if profile.bound < tally.cutoff else ClosedBy.NOTHING


@rare_kernel
def _reduce_and_tabulate(space: Workspace, profile: Profile, strategy: Strategy) -> ClosedBy:
    block = space.block
    tally = block.tally
    allowance = profile.bound - tally.cutoff
    reduce(space)
    tally.was_reduced = True
    closed_by = ClosedBy.NOTHING
    if strategy.dense_dp and profile.flat:
        # A round that does not branch is meant to be short, so it has only the group relaxation.
        attempt = tally.rounds + 1 if strategy.branching else 0
        withheld = withhold_work(block, int(strategy.dense_dp * tally.turn))
        closed_by = solve_dense_dp(space, profile.budget, profile.price, allowance, attempt)
        tally.work += withheld
    if closed_by == ClosedBy.NOTHING and (tally.dual_bound < tally.cutoff or _contradictory(block)):
        return ClosedBy.REDUCTION
    return closed_by


@rare_kernel
def _branch(space: Workspace, profile: Profile, strategy: Strategy) -> ClosedBy:
    """Ends a round with branch and bound, and lengthens the turn for the next."""
    block = space.block
    tally = block.tally
    if profile.knapsack:
        bound_by_count(space)
        if tally.dual_bound - tally.best < 0.5 * (profile.bound - tally.best):
            tally.count_matters = True
            strategy = choose_strategy(profile, tally)
    if strategy.core_search and tally.rounds:
        search_core(space, 12 + 3 * tally.rounds + tally.active, int(strategy.core_search * tally.turn))
    withheld = withhold_work(block, int(strategy.branching * tally.turn))
    closed = branch_and_bound(space)
    tally.work += withheld
    tally.turn = min(tally.turn * strategy.growth, _LONGEST_TURN)
    tally.rounds += 1
    return ClosedBy.BRANCH_AND_BOUND if closed else ClosedBy.NOTHING


@kernel
def _contradictory(block: Block) -> bool:
    crossed = block.tally.impossible != 0
    for row in range(block.tally.rows):
        crossed |= block.floor[row] > block.cap[row]
    return crossed
