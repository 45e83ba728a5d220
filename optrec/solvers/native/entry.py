"""The compiled entry point: loads each block of a range, searches it and stores what it found."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from optrec.core.arrays import Floats, Ints
from optrec.solvers.multipliers import Multipliers
from optrec.solvers.native.augmented_lagrangian import can_mend, charge, mark_shortlist, settle
from optrec.solvers.native.batch import SIZE, Batch
from optrec.solvers.native.block import move, offer_point
from optrec.solvers.native.greedy import pick_greedily
from optrec.solvers.native.kernel import kernel, rare_kernel
from optrec.solvers.native.load import load, scale_values
from optrec.solvers.native.memory import UNBOUNDED, Block, Simplex, Workspace
from optrec.solvers.native.search import search, start_search
from optrec.solvers.native.simplex import row_price
from optrec.solvers.protocol import TOLERANCE, Status

_UNKNOWN, _FEASIBLE, _OPTIMAL, _INFEASIBLE = (int(status) for status in Status)


class SearchPlan(NamedTuple):
    gap: float
    work: int
    """The steps that each block may take. With none, it gets the first answer and the relaxation's bound."""
    greedy_first: bool
    resuming: bool
    """Whether the quantities hold an answer to start from."""
    least: int = UNBOUNDED
    """The steps that each block is sure of, if that is less than `work`."""
    spare: int = 0
    """The further steps for each block. Those of a range of blocks are pooled, for whichever need them first."""


class Leftover(NamedTuple):
    """What is known of a single block that was not closed, for another solver to go on from."""

    point: Ints
    """The relaxed optimum, rounded."""
    loss: Floats
    """The least that an answer loses from the bound by changing each candidate. Infinity if no better one does."""
    bound: Floats


class Answers(NamedTuple):
    quantity: Ints
    status: NDArray[np.int8]
    bound: Floats
    rounded: NDArray[np.int8]
    greedy: Floats
    """What greedy reached in each block where it ran."""
    prices: Floats
    """Of a single block's rows in its relaxation, by limit and group."""
    leftover: Leftover


class Task(NamedTuple):
    batch: Batch
    plan: SearchPlan
    multipliers: Multipliers
    space: Workspace
    answers: Answers


@kernel
def solve_blocks(task: Task, first: int, last: int) -> None:
    batch, plan, space, answers = task.batch, task.plan, task.space, task.answers
    block, lp = space.block, space.simplex
    tally = block.tally
    multipliers = task.multipliers
    spare = plan.spare * (last - first)
    for user in range(first, last):
        if len(batch.shared) and (
            multipliers.absent[user]
            or (multipliers.narrow and not can_mend(batch, multipliers, user, answers.quantity))
        ):
            continue
        load(batch, user, block, lp.alpha, lp.keys, space.local_row)
        if len(batch.shared):
            charge(batch, multipliers, user, block, answers.quantity, lp.keys, lp.alpha, lp.drop)
        scale_values(block)
        tally.gap = plan.gap
        if plan.resuming:
            for column in range(tally.columns):
                units = answers.quantity[np.uint64(block.candidate[column])]
                if units:
                    move(block, column, units)
            offer_point(block, space.moves)
        elif plan.greedy_first and not tally.impossible:
            pick_greedily(block, space.moves, lp.keys, lp.alpha, space.flips.pending)
            answers.greedy[user] = tally.best / tally.scale
        tally.work = allowed = min(plan.work, plan.least + spare)
        start_search(block, lp)
        if len(answers.prices):
            _store_prices(batch, block, lp, answers.prices)
        if len(multipliers.shortlist):
            mark_shortlist(block, lp, multipliers.shortlist)
        complete = search(space, plan.work > 0)
        spare = max(spare - max(allowed - tally.work - plan.least, 0), 0)
        if not multipliers.settling:
            _store(block, user, complete, answers)
        elif tally.best > -np.inf:
            settle(batch, multipliers, user, block, answers.quantity)
        if not complete and plan.work and len(answers.leftover.loss):
            _leave(block, lp, answers.leftover)
        if block.stop[0]:
            return


@rare_kernel
def _store_prices(batch: Batch, block: Block, lp: Simplex, prices: Floats) -> None:
    at = 0
    for limit in range(len(batch.layout)):
        first, scale = block.first_row[limit], block.weight_scale[limit] / block.tally.scale
        for group in range(batch.layout[limit, SIZE, 0]):
            prices[at] = row_price(block, lp, first + group) * scale if first >= 0 else np.nan
            at += 1


@kernel
def _store(block: Block, user: int, complete: bool, answers: Answers) -> None:
    tally = block.tally
    bound = tally.conceded if complete else max(tally.dual_bound, tally.conceded)
    if tally.best == -np.inf:
        answers.status[user] = _INFEASIBLE if complete else _UNKNOWN
    else:
        for column in range(tally.loaded):
            answers.quantity[np.uint64(block.candidate[column])] = block.best_x[column]
        bound = np.floor(bound) if tally.step else bound
        proven = bound <= tally.best + (0.0 if tally.step else max(TOLERANCE * abs(tally.best), 1e-300))
        answers.status[user] = _OPTIMAL if proven else _FEASIBLE
        bound = tally.best if proven else bound
    answers.bound[user], answers.rounded[user] = bound / tally.scale, tally.rounded


@rare_kernel
def _leave(block: Block, lp: Simplex, leftover: Leftover) -> None:
    tally = block.tally
    for candidate in range(len(leftover.loss)):
        leftover.loss[candidate] = np.inf
    for column in range(tally.loaded):
        leftover.point[block.candidate[column]] = block.x[column]
    for column in range(tally.columns):
        up = -lp.reduced[column] if block.x[column] < block.high[column] else np.inf
        down = lp.reduced[column] if block.x[column] > block.low[column] else np.inf
        leftover.loss[block.candidate[column]] = max(min(up, down), 0.0) / tally.scale
    leftover.bound[0] = tally.bound / tally.scale
