"""The engine's entry point: loads each block of a range, searches it and stores what it found."""

import numpy as np

from optrec.core.arrays import Ints
from optrec.solvers.native.augmented_lagrangian import can_mend, charge, mark_shortlist, settle
from optrec.solvers.native.batch import SIZE
from optrec.solvers.native.block import move, offer_point
from optrec.solvers.native.greedy import pick_greedily
from optrec.solvers.native.kernel import kernel, rare_kernel, separate_kernel
from optrec.solvers.native.load import load, scale_values
from optrec.solvers.native.memory import Block, Simplex, Workspace
from optrec.solvers.native.search import relax_afresh, search
from optrec.solvers.native.simplex import row_price
from optrec.solvers.native.task import Answers, ClosedBy, Leftover, Task, spare_left
from optrec.solvers.protocol import TOLERANCE, Status

_UNKNOWN = int(Status.UNKNOWN)
_FEASIBLE = int(Status.FEASIBLE)
_OPTIMAL = int(Status.OPTIMAL)
_INFEASIBLE = int(Status.INFEASIBLE)


@separate_kernel
def solve_blocks(task: Task, first: int, last: int) -> None:
    plan, multipliers = task.plan, task.multipliers
    space, answers = task.space, task.answers
    block, lp = space.block, space.simplex
    tally = block.tally
    spare = plan.spare * (last - first)
    for user in range(first, last):
        if not _takes_part(task, user):
            continue
        _prepare(task, user)
        allowed = min(plan.work, plan.least + spare)
        tally.work = allowed
        relax_afresh(block, lp)
        if len(answers.prices):
            _store_prices(task)
        if len(multipliers.shortlist):
            mark_shortlist(task)
        closed_by = search(space, plan.work > 0)
        spare = spare_left(plan, spare, allowed - tally.work)
        answers.closed_by[user] = closed_by.value
        closed = closed_by != ClosedBy.NOTHING
        if not multipliers.settling:
            _store(block, user, closed, answers)
        elif tally.best > -np.inf:
            settle(task, user)
        if not closed and plan.work and len(answers.leftover.loss):
            _store_leftover(block, lp, answers.leftover)
        if block.stop[0]:
            return


@kernel
def _takes_part(task: Task, user: int) -> bool:
    if not len(task.batch.shared):
        return True
    if task.multipliers.absent[user]:
        return False
    return not task.multipliers.narrow or bool(can_mend(task, user))


@kernel
def _prepare(task: Task, user: int) -> None:
    """Loads a block, and gives it a first answer if the plan has one."""
    plan, space = task.plan, task.space
    tally = space.block.tally
    load(task.batch, user, space.block, space.loading)
    if len(task.batch.shared):
        charge(task, user)
    scale_values(space.block)
    tally.gap = plan.gap
    if plan.resuming:
        _offer_quantities(space, task.answers.quantity)
    elif plan.greedy_first and not tally.impossible:
        pick_greedily(space)
        task.answers.greedy[user] = tally.best / tally.scale


@kernel
def _offer_quantities(space: Workspace, quantity: Ints) -> None:
    block = space.block
    for column in range(block.tally.columns):
        units = quantity[np.uint64(block.candidate[column])]
        if units:
            move(block, column, units)
    offer_point(block, space.moves)


@rare_kernel
def _store_prices(task: Task) -> None:
    block, lp = task.space.block, task.space.simplex
    layout = task.batch.layout
    at = 0
    for limit in range(len(layout)):
        first = block.first_row[limit]
        scale = block.weight_scale[limit] / block.tally.scale
        for group in range(layout[limit, SIZE, 0]):
            task.answers.prices[at] = row_price(block, lp, first + group) * scale if first >= 0 else np.nan
            at += 1


@kernel
def _store(block: Block, user: int, closed: bool, answers: Answers) -> None:
    tally = block.tally
    bound = tally.conceded if closed else max(tally.dual_bound, tally.conceded)
    if tally.best == -np.inf:
        answers.status[user] = _INFEASIBLE if closed else _UNKNOWN
    else:
        for column in range(tally.loaded):
            answers.quantity[np.uint64(block.candidate[column])] = block.best_x[column]
        if tally.step:
            bound = np.floor(bound)
        tolerance = 0.0 if tally.step else max(TOLERANCE * abs(tally.best), 1e-300)
        if bound <= tally.best + tolerance:
            answers.status[user] = _OPTIMAL
            bound = tally.best
        else:
            answers.status[user] = _FEASIBLE
    answers.bound[user] = bound / tally.scale
    answers.rounded[user] = tally.rounded


@rare_kernel
def _store_leftover(block: Block, lp: Simplex, leftover: Leftover) -> None:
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
