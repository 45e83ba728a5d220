"""Chooses how to split the slates of a branch in two, so that each side has a tighter relaxation."""

import numpy as np

from optrec.solvers.native.kernel import kernel, rare_kernel
from optrec.solvers.native.structured.group_rows import best_within, reach, watch
from optrec.solvers.native.structured.memory import BEST, KEPT, Branch, GroupRow, Space
from optrec.solvers.native.structured.slate_layout import SlateLayout

_LARGE_CHARGE = 0.05
"""As a share of the unit."""
_ROW_PREFERENCE = 16
"""A split by a row settles much more than one by a column with as much at stake."""


@kernel
def split_total(layout: SlateLayout, space: Space, branch: Branch) -> bool:
    """No price bounds a jump well, so a total that has one within its reach is split there at once."""
    for number in range(space.state.advance, layout.batch.totals):
        row = space.rows[number]
        low, high = reach(space, row)
        for at in range(row.first_piece, row.end_piece):
            piece = space.pieces[at]
            if piece.is_break and low < piece.start <= high:
                _split_row(space, branch, number, piece.start, _jump(space, row, piece.start) >= 0)
                return True
    return False


@kernel
def split_unpaid_charge(layout: SlateLayout, space: Space, branch: Branch) -> bool:
    """Outside the main grouping, a bound leaves out nearly all of a charge, so a large one is split on at once."""
    state = space.state
    largest = _LARGE_CHARGE * state.unit
    is_found = False
    for number in space.watched[: state.watched]:
        row = space.rows[number]
        if layout.is_main[row.measure] or row.usage == 0:
            continue
        for at in range(row.first_piece, row.end_piece):
            start = space.pieces[at].start
            if space.pieces[at].is_break and max(row.floor, 0) < start <= row.cap:
                share = _share_reaching(space, row, start)
                unpaid = -share * _jump(space, row, start)
                if unpaid > largest:
                    largest = unpaid
                    is_found = True
                    _split_row(space, branch, int(np.int64(number)), start, share > 0.5)
    return is_found


@rare_kernel
def choose_split(layout: SlateLayout, space: Space, branch: Branch) -> bool:
    """Splits where the relaxed optima disagree and the most is at stake. Returns False if no column is free."""
    branch.merit = -1.0
    _consider_columns(space, branch)
    if branch.merit < 0:
        return False
    for number in space.watched[: space.state.watched]:
        _consider_jumps(space, branch, int(np.int64(number)))
    if space.state.main >= 0 and space.measures[space.state.main].lightest > 0:
        _consider_groups(space, branch)
    return True


@kernel
def _jump(space: Space, row: GroupRow, start: int) -> float:
    return best_within(space, row, start, start, 0.0) - best_within(space, row, start - 1, start - 1, 0.0)


@kernel
def _share_reaching(space: Space, row: GroupRow, start: int) -> float:
    """About what share of the relaxed optima gave the row this sum or more."""
    return min(row.voted_sum / start, row.usage) / space.state.votes


@rare_kernel
def _split_row(space: Space, branch: Branch, number: int, split: int, is_upper: bool) -> None:
    watch(space, number)
    branch.row = number
    branch.split = split
    branch.floor = space.rows[number].floor
    branch.cap = space.rows[number].cap
    branch.is_upper = is_upper


@kernel
def _improves(branch: Branch, stake: float, share: float) -> bool:
    """Whether a split is the best so far, where the relaxed optima have this share on its upper side."""
    merit = stake * share * (1.001 - share)
    is_better = merit > branch.merit
    branch.merit = merit if is_better else branch.merit
    return is_better


@rare_kernel
def _consider_columns(space: Space, branch: Branch) -> None:
    state = space.state
    columns = space.columns
    branch.row = -1
    for column in columns.live[: state.live]:
        share = columns.usage[column] / state.votes
        stake = abs(space.charges.cost[BEST, column]) + 0.01 * state.unit
        is_free = columns.dropped_at[column] == KEPT and not columns.is_forced[column]
        if is_free and _improves(branch, stake, share):
            branch.column = column
            branch.is_upper = share > 0.5


@rare_kernel
def _consider_jumps(space: Space, branch: Branch, number: int) -> None:
    row = space.rows[number]
    high = reach(space, row)[1]
    for at in range(row.first_piece, row.end_piece):
        start = space.pieces[at].start
        is_inside = max(row.floor, 0) < start <= high
        if space.pieces[at].is_break and is_inside and row.usage > 0:
            share = _share_reaching(space, row, start)
            stake = min(abs(_jump(space, row, start)), space.state.unit)
            if _improves(branch, _ROW_PREFERENCE * stake, share):
                _split_row(space, branch, number, start, share > 0.5)


@rare_kernel
def _consider_groups(space: Space, branch: Branch) -> None:
    """Whether a main group has any pick."""
    state = space.state
    for column in space.columns.live[: state.live]:
        number = int(np.int64(space.block.row[state.main, column]))
        row = space.rows[number]
        share = row.usage / state.votes
        stake = abs(space.charges.opening[BEST, column])
        if row.floor <= 0 < row.cap and 0 < stake < np.inf and _improves(branch, _ROW_PREFERENCE * stake, share):
            _split_row(space, branch, number, 1, share > 0.5)
