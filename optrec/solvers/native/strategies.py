"""Classifies a relaxed block, and chooses from a table how much work each kernel gets on it."""

from typing import NamedTuple

from optrec.solvers.native.dense_dp import MAX_COUNT
from optrec.solvers.native.kernel import kernel, rare_kernel
from optrec.solvers.native.knapsack_dp import budget_row, choose_tracked_rows
from optrec.solvers.native.lagrangian_dfs import short_count
from optrec.solvers.native.memory import Block, Simplex, Tally, Workspace
from optrec.solvers.native.simplex import row_price

FIRST_ENUMERATION_STEPS = 3_000
"""Every round starts with so many, before the block is classified. They close most slates."""
DFS_STEPS = 40_000
LONG_DFS_STEPS = 1_000_000
"""For a block on which the depth-first search is likely to succeed."""
FIRST_TURN = 200_000
"""The steps in a turn of the first round."""
_WIDE_BUDGET = 50_000
"""With a larger budget than this, most of the dense table is empty."""


class Strategy(NamedTuple):
    """The work that each kernel gets in one round. The enumeration's is in steps, and the others' in turns."""

    enumeration: int
    core_dp: float
    tabu: float
    dense_dp: float
    core_search: float
    branching: float
    growth: int
    """How many times longer a turn is in the next round."""


# fmt: off
#                            enumeration  core_dp  tabu  dense_dp  core_search  branching  growth
KNAPSACK         = Strategy(          0,    1.0,   0.0,    10.0,       0.0,       0.125,     8)
SPLIT_KNAPSACK   = Strategy(          0,    0.125, 0.0,    10.0,       0.0,       1.0,       8)
NEW_FLAT_SLATE   = Strategy(      6_000,    0.0,   0.0,    10.0,       0.0,       0.0,       1)
WIDE_FLAT_SLATE  = Strategy(     25_000,   10.0,   0.0,    10.0,       0.0,       0.125,     4)
TIED_SLATE       = Strategy(     25_000,    0.125, 0.0,    10.0,       0.0,       0.125,     4)
TIED             = Strategy(     25_000,    1.0,   0.0,    10.0,       0.0,       0.125,     4)
BUDGET_AND_COUNT = Strategy(     25_000,    4.0,   0.0,     0.0,       1.0,       0.125,     2)
ONE_BUDGET       = Strategy(     25_000,    1.0,   0.0,     0.0,       1.0,       1.0,       2)
GENERAL          = Strategy(     25_000,    0.0,   1.0,     0.0,       1.0,       1.0,       2)
# fmt: on


class Profile(NamedTuple):
    """What a block looks like at its relaxed optimum."""

    bound: float
    tracked_rows: int
    """How many rows the core DP would track, or 0 if several weighted rows have a price."""
    budget: int
    """The one weighted row, or else the spare row."""
    price: float
    """Of the budget."""
    count_row: int
    """The total that counts picks, if the depth-first search suits the block; or -1."""
    knapsack: bool
    """The budget is the only active row, and the picks are many."""
    few_picks: bool
    wide: bool
    """The budget is too large for the dense table to pay."""
    tied: bool
    """So many columns are as good as the relaxed optimum that branching cannot tell them apart."""
    flat: bool
    """It is tied because whole values are in proportion to a total budget, as under a flat margin."""


@rare_kernel
def classify(space: Workspace) -> Profile:
    block, lp = space.block, space.simplex
    tally = block.tally
    tracked_rows = choose_tracked_rows(block, lp, space.states)
    budget = budget_row(space.states) if tracked_rows else tally.totals
    price = row_price(block, lp, budget)
    few_picks = _has_few_picks(block)
    knapsack = tracked_rows == 1 and tally.active == 1 and not few_picks
    wide = block.cap[budget] > _WIDE_BUDGET
    tied = tracked_rows > 0 and _is_tied(block, lp)
    flat = tied and tally.step > 0 and price > 0 and budget < tally.totals
    count_row = short_count(block) if few_picks and (wide or not tied) else -1
    return Profile(tally.bound, tracked_rows, budget, price, count_row, knapsack, few_picks, wide, tied, flat)


@kernel
def choose_strategy(profile: Profile, tally: Tally) -> Strategy:
    if profile.knapsack:
        return SPLIT_KNAPSACK if tally.count_matters else KNAPSACK
    if profile.flat and profile.few_picks:
        if not tally.was_reduced:
            return NEW_FLAT_SLATE  # the group relaxation mostly closes it, so this round does little else
        if profile.wide:
            return WIDE_FLAT_SLATE
    if profile.tied:
        return TIED_SLATE if profile.few_picks else TIED
    if profile.count_row >= 0 and profile.tracked_rows == tally.active == 2:
        return BUDGET_AND_COUNT
    if profile.tracked_rows and tally.rounds:
        return ONE_BUDGET
    return GENERAL


@rare_kernel
def _is_tied(block: Block, lp: Simplex) -> bool:
    tally = block.tally
    negligible = max(tally.step, 1e-7 * tally.magnitude / max(tally.loaded, 1))
    ties = 0
    for column in range(tally.columns):
        ties += (abs(lp.reduced[column]) < negligible) & (block.low[column] < block.high[column])
    return ties > 8 + tally.active


@rare_kernel
def _has_few_picks(block: Block) -> bool:
    """Whether a count keeps the picks few. One that is under half full must be tighter to qualify."""
    for limit in range(block.tally.totals):
        most = MAX_COUNT if 2 * block.activity[limit] > block.cap[limit] else MAX_COUNT // 2
        if block.heaviest[limit] == 1 and block.cap[limit] <= most:
            return True
    return False
