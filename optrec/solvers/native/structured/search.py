"""The entry point of the structured search, and its branch and bound.

Prices and a short enumeration close most blocks. Where they do not, the slates are split in two, at a jump in a row's
function or else by one column, and each side gets prices of its own.
"""

import numpy as np

from optrec.solvers.native.kernel import kernel, rare_kernel, separate_kernel
from optrec.solvers.native.memory import UNBOUNDED
from optrec.solvers.native.structured.bound_table import list_promising
from optrec.solvers.native.structured.depth_first import enumerate_slates
from optrec.solvers.native.structured.group_rows import least_gain, reprice
from optrec.solvers.native.structured.load import load
from optrec.solvers.native.structured.memory import KEPT, MAX_DEPTH, Branch, Space, StructuredTask
from optrec.solvers.native.structured.pricing import find_prices, set_price
from optrec.solvers.native.structured.slate_layout import SlateLayout
from optrec.solvers.native.structured.splits import choose_split, split_total, split_unpaid_charge
from optrec.solvers.native.task import spare_left
from optrec.solvers.protocol import Status

_UNKNOWN = int(Status.UNKNOWN)
_FEASIBLE = int(Status.FEASIBLE)
_OPTIMAL = int(Status.OPTIMAL)
_INFEASIBLE = int(Status.INFEASIBLE)
_BRANCH_STEPS = 60_000
"""For the enumeration, before a branch is split."""


@separate_kernel
def solve_structured(task: StructuredTask, first: int, last: int) -> None:
    space = task.space
    plan = task.plan
    spare = plan.spare * (last - first)
    for user in range(first, last):
        if space.block.stop[0]:
            return
        load(task.layout, user, space)
        space.state.gap = plan.gap
        space.state.work = allowed = min(plan.work, plan.least + spare)
        bound = np.inf if space.state.is_declined else _branch_and_bound(task.layout, space)
        spare = spare_left(plan, spare, allowed - space.state.work)
        _store(task, user, bound)


@kernel
def _store(task: StructuredTask, user: int, open_bound: float) -> None:
    """`open_bound` covers the slates that the search did not get to."""
    space = task.space
    state = space.state
    findings = task.findings
    findings.rounded[user] = space.block.tally.rounded
    findings.bound[user] = open_bound
    if state.best == -np.inf:
        findings.status[user] = _INFEASIBLE if open_bound == -np.inf else _UNKNOWN
        return
    for column in space.best_picks[: state.best_count]:
        findings.quantity[space.block.candidate[column]] += 1
    bound = max(open_bound, state.cutoff)
    is_proven = bound <= state.best + least_gain(space)
    findings.status[user] = _OPTIMAL if is_proven else _FEASIBLE
    findings.bound[user] = state.best if is_proven else bound


@kernel
def _branch_and_bound(layout: SlateLayout, space: Space) -> float:
    """Returns a bound on the slates that it left unsearched, which is minus infinity if there are none."""
    state = space.state
    depth = 0
    while True:
        if _search_branch(layout, space, depth):
            while depth and _is_finished(space, space.branches[depth - 1]):
                depth -= 1
                _leave(layout, space, depth)
            if depth == 0:
                return -np.inf
            _leave(layout, space, depth - 1)
            branch = space.branches[depth - 1]
            branch.is_upper = 1 - branch.is_upper
            branch.is_last = 1
        elif depth + 1 == MAX_DEPTH:
            return _open_bound(space, depth + 1)
        else:
            _save(space, depth)
            depth += 1
        if state.work < 0 or space.block.stop[0]:
            return _open_bound(space, depth)
        _enter(layout, space, depth - 1)


@kernel
def _is_finished(space: Space, branch: Branch) -> bool:
    return bool(branch.is_last or branch.bound < space.state.cutoff)


@rare_kernel
def _open_bound(space: Space, depth: int) -> float:
    """The highest branch with a side still to search covers all that is left."""
    bound = np.inf
    for level in range(depth):
        bound = min(bound, space.branches[level].bound)
        if not space.branches[level].is_last:
            break
    return bound


@kernel
def _search_branch(layout: SlateLayout, space: Space, depth: int) -> bool:
    """Returns whether that closed it. If not, the branch at this depth says how to split it."""
    state = space.state
    branch = space.branches[depth]
    branch.is_last = 0
    branch.bound = np.inf
    if split_total(layout, space, branch):
        return False
    if not _list_live_columns(layout, space, depth):
        return True
    find_prices(layout, space)
    if state.bound >= state.cutoff and split_unpaid_charge(layout, space, branch):
        branch.bound = state.bound
        return False
    if enumerate_slates(layout, space, min(_BRANCH_STEPS + 40 * state.live, state.work)):
        return True
    branch.bound = state.bound
    _drop_hopeless_columns(space, depth)
    if choose_split(layout, space, branch):
        return False
    return enumerate_slates(layout, space, UNBOUNDED)  # no column is free, so one slate is left


@kernel
def _list_live_columns(layout: SlateLayout, space: Space, depth: int) -> bool:
    """Leaves out those that break a cap on their own. Returns False if such a one is forced."""
    columns = space.columns
    count = space.block.tally.columns
    for measure in range(space.state.advance, len(space.measures)):
        weight = space.block.weight[measure]
        row_of = space.block.row[measure]
        is_roomy = measure < layout.batch.totals and space.measures[measure].heaviest <= space.rows[measure].cap
        if space.measures[measure].lightest < 0 or is_roomy:
            continue
        for column in range(count):
            if weight[column] > space.rows[row_of[column]].cap:
                columns.dropped_at[column] = min(columns.dropped_at[column], depth)
                if columns.is_forced[column]:
                    return False
    live = np.uint32(0)
    for column in columns.order[:count]:
        columns.live[live] = column
        live = np.uint32(live + (columns.dropped_at[column] == KEPT))
    space.state.live = int(live)
    space.state.work -= count
    return True


@rare_kernel
def _drop_hopeless_columns(space: Space, depth: int) -> None:
    state = space.state
    columns = space.columns
    list_promising(space, state.cutoff)
    for column in columns.live[: state.live]:
        columns.dropped_at[column] = depth
    for column in columns.listed[: state.listed]:
        columns.dropped_at[column] = KEPT


@rare_kernel
def _save(space: Space, depth: int) -> None:
    space.branches[depth].watched = space.state.watched
    for at in range(space.state.watched):
        space.saved_prices[depth, at] = space.rows[space.watched[at]].price


@rare_kernel
def _enter(layout: SlateLayout, space: Space, depth: int) -> None:
    """Goes into the current side of a branch, with the prices that the branch had."""
    branch = space.branches[depth]
    for at in range(space.state.watched):
        row = space.rows[space.watched[at]]
        set_price(layout, space, row, space.saved_prices[depth, at] if at < branch.watched else row.first_price)
    if branch.row >= 0:
        row = space.rows[branch.row]
        row.floor = branch.split if branch.is_upper else branch.floor
        row.cap = branch.cap if branch.is_upper else branch.split - 1
        reprice(layout, space, row)
    elif branch.is_upper:
        space.columns.is_forced[branch.column] = True
    else:
        space.columns.dropped_at[branch.column] = depth + 1


@rare_kernel
def _leave(layout: SlateLayout, space: Space, depth: int) -> None:
    branch = space.branches[depth]
    columns = space.columns
    for column in range(space.block.tally.columns):
        if columns.dropped_at[column] > depth:
            columns.dropped_at[column] = KEPT
    if branch.row >= 0:
        row = space.rows[branch.row]
        row.floor = branch.floor
        row.cap = branch.cap
        reprice(layout, space, row)
    else:
        columns.is_forced[branch.column] = False
