"""Solves blocks one after another: relax, search near the relaxed optimum, and branch if that is not enough."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from optrec.arrays import Floats, Ints
from optrec.solvers.native.compiled import kernel
from optrec.solvers.native.block import exhausted
from optrec.solvers.native.flips import enumerate_flips
from optrec.solvers.native.greedy import pick_greedily
from optrec.solvers.native.load import Batch, load
from optrec.solvers.native.memory import MAX_DEPTH, Block, Simplex, Workspace
from optrec.solvers.native.reduce import reduce
from optrec.solvers.native.simplex import relax, restart, resume
from optrec.solvers.native.states import solve_by_states, suits_states
from optrec.solvers.protocol import TOLERANCE, Status

_UNKNOWN, _FEASIBLE, _OPTIMAL, _INFEASIBLE = (int(status) for status in Status)

_PIVOTS_BEFORE_RESTART = 2000
"""Rounding error gathers in the inverse, so it is rebuilt now and then."""

# Columns of `Workspace.branches`: the column, its bounds before the branch, and the child still to visit.
_COLUMN, _LOW, _HIGH, _SIBLING = range(4)


class Answers(NamedTuple):
    quantity: Ints
    status: NDArray[np.int8]
    bound: Floats
    rounded: NDArray[np.int8]
    greedy: Floats
    """What greedy reached in each block where it ran."""
    spent: Ints
    tune: Ints


class Plan(NamedTuple):
    gap: float
    work: int
    """The steps that each block may take. With none, it gets greedy's answer and the relaxation's bound."""
    greedy_first: bool


@kernel
def solve_blocks(batch: Batch, plan: Plan, first: int, last: int, space: Workspace, answers: Answers) -> None:
    block, lp = space.block, space.simplex
    tally = block.tally
    for user in range(first, last):
        load(batch, user, block, lp.alpha, lp.keys, space.local_row)
        tally.gap = plan.gap
        if plan.greedy_first:
            pick_greedily(block, space.moves, lp.keys, lp.alpha, space.flips.pending)
            answers.greedy[user] = tally.best / tally.scale
        tally.work = plan.work
        bound = max(_solve(space, answers.tune), tally.conceded)
        answers.spent[user] = plan.work - tally.work
        answers.rounded[user] = tally.rounded
        if tally.best == -np.inf:
            answers.status[user] = _INFEASIBLE if bound == -np.inf else _UNKNOWN
        else:
            for column in range(tally.loaded):
                answers.quantity[np.uint64(block.candidate[column])] = block.best_x[column]
            bound = np.floor(bound) if tally.step else bound
            proven = bound <= tally.best + (0.0 if tally.step else max(TOLERANCE * abs(tally.best), 1e-300))
            answers.status[user] = _OPTIMAL if proven else _FEASIBLE
            bound = tally.best if proven else bound
        answers.bound[user] = bound / tally.scale
        if block.stop[0]:
            return


@kernel
def _solve(space: Workspace, tune: Ints) -> float:
    """Searches the loaded block. Returns a bound on the answers that it has neither found nor conceded."""
    block, lp = space.block, space.simplex
    tally = block.tally
    for row in range(tally.rows):
        if block.floor[row] > block.cap[row]:
            return -np.inf
    bound, depth, rounds, searching = np.inf, 0, 0, tally.work > 0
    while True:
        if depth == 0 or tally.pivots > _PIVOTS_BEFORE_RESTART:
            restart(block, lp)
        else:
            resume(block, lp)
        relax(block, lp)
        bound = bound if depth else min(bound, tally.bound)
        closed = tally.bound < tally.needed or (searching and _search_nearby(space, depth, rounds, tune))
        if bound < tally.needed:
            return -np.inf
        if not closed and (not searching or exhausted(block) or depth == MAX_DEPTH):
            return bound
        if not closed and depth == 0 and rounds < 1:
            rounds += 1
            reduce(block, lp)
        elif not closed and _branch(block, lp, space.branches[depth]):
            depth += 1
        else:
            depth = _backtrack(block, space.branches, depth)
            if depth == 0:
                return -np.inf


@kernel
def _search_nearby(space: Workspace, depth: int, rounds: int, tune: Ints) -> bool:
    """Returns whether nothing within the current column bounds beats the best answer."""
    block, lp = space.block, space.simplex
    tally = block.tally
    fields = suits_states(block, lp, space.states) if depth == 0 else 0
    if enumerate_flips(
        block, lp, space.moves, space.flips, tune[0] if fields else tune[1] if depth == 0 else tune[2]
    ):
        return True
    if not fields:
        return False
    held = tally.work - (tune[3] + 20 * tally.columns if rounds == 0 else tally.work // 2)
    tally.work -= held
    closed = solve_by_states(block, lp, space.moves, space.states, space.flips.pending, fields)
    tally.work += held
    return closed


@kernel
def _branch(block: Block, lp: Simplex, branch: Ints) -> bool:
    """Splits the range of a fractional column, or else of any free one, and enters the nearer part."""
    column, upwards, best = -1, False, 0.0
    for place in range(block.tally.active):
        variable, fraction = lp.basic[place], lp.shift[place]
        if variable < block.tally.columns and block.low[variable] <= block.x[variable] < block.high[variable]:
            score = min(fraction, 1 - fraction) * (abs(block.value[variable]) + 1e-30)
            if score > best and 1e-6 < fraction < 1 - 1e-6:
                column, upwards, best = variable, fraction >= 0.5, score
    if column < 0:
        for variable in range(block.tally.columns):
            if block.low[variable] < block.high[variable] and (
                column < 0 or abs(lp.reduced[variable]) < best
            ):
                column, best = variable, abs(lp.reduced[variable])
        if column < 0:
            return False
    split = min(block.x[column], block.high[column] - 1)
    branch[_COLUMN], branch[_LOW], branch[_HIGH] = column, block.low[column], block.high[column]
    branch[_SIBLING] = -1 if upwards else 1
    if upwards:
        block.low[column] = split + 1
    else:
        block.high[column] = split
    return True


@kernel
def _backtrack(block: Block, branches: Ints, depth: int) -> int:
    """Enters the deepest part not yet visited, and returns its depth: 0 if there is none."""
    while depth:
        branch = branches[depth - 1]
        column, sibling = branch[_COLUMN], branch[_SIBLING]
        low, high = block.low[column], block.high[column]
        block.low[column] = high + 1 if sibling > 0 else branch[_LOW]
        block.high[column] = low - 1 if sibling < 0 else branch[_HIGH]
        if sibling:
            branch[_SIBLING] = 0
            break
        depth -= 1
    return depth
