"""Looks for the prices that give the least bound.

Each round solves the relaxed problem, and moves each row's price against the error in its sum. A price has a step of
its own, which doubles until the direction first changes and is halved at each change, as in Rprop (Riedmiller and
Braun, 1993). That takes few rounds however many rows there are, and the bound is valid wherever it stops.
"""

import numpy as np

from optrec.solvers.native.kernel import kernel
from optrec.solvers.native.structured.bound_table import charge_columns, solve_relaxation, trace
from optrec.solvers.native.structured.group_rows import add_to_row, offer, priced_measures, reprice
from optrec.solvers.native.structured.memory import BEST, LANES, NO_FUNCTION, GroupRow, Space
from optrec.solvers.native.structured.ranks import move_thresholds
from optrec.solvers.native.structured.slate_layout import SlateLayout

_TRIAL = BEST + 1
"""The lane of the prices that are being tried."""
_FIRST_STEP = 0.08
"""For an error of one typical weight, the first step changes a typical pick's cost by this share of the unit."""
_NEGLIGIBLE = 0.025
"""A fall of the bound by less than this share of the unit is left to the enumeration."""
_PATIENCE = 14
"""The rounds that may pass with no greater fall."""
_MOST_ROUNDS = 100
_FIRST_JOINT_ROUND = 6
_JOINT_RISE = 1.6
_MULTIPLES = (0.6, 1.5, 3.0)


@kernel
def find_prices(layout: SlateLayout, space: Space) -> None:
    """Sets the bound. Unless that is below the cutoff, it leaves the rows and the best lane at the prices for it."""
    state = space.state
    _forget_rounds(space)
    milestone = np.inf
    rounds = last_round = underpriced_rounds = 0
    is_settled = False
    while not is_settled:
        rounds += 1
        _relax(layout, space)
        if state.bound < state.cutoff:
            return
        picks = _offer_relaxed_optimum(layout, space, rounds**2)
        if state.bound < milestone:
            milestone = state.bound - _NEGLIGIBLE * state.unit
            last_round = min(rounds + _PATIENCE, _MOST_ROUNDS)
        underpriced_rounds = underpriced_rounds + 1 if _is_underpriced(space) else 0
        promise = _move_prices(layout, space)
        if state.has_thresholds:
            promise += move_thresholds(layout, space, picks, rounds)
        if underpriced_rounds >= 2 and rounds >= _FIRST_JOINT_ROUND:
            _raise_prices(layout, space)
        # While no slate is known, there may be none, and only rising prices can show that.
        if underpriced_rounds >= (2 if state.best > -np.inf else 1) and rounds >= _FIRST_JOINT_ROUND:
            promise = np.inf
        is_settled = rounds >= last_round or min(promise, state.bound - state.cutoff) < _NEGLIGIBLE * state.unit
    if state.bound >= state.cutoff:
        for number in space.watched[: state.watched]:
            set_price(layout, space, space.rows[number], space.rows[number].best_price)
        for rank in range(len(layout.positions)):
            space.ranks.threshold[rank] = space.ranks.best_threshold[rank]
        charge_columns(layout, space, BEST)
        state.lanes = 1


@kernel
def add_lanes(layout: SlateLayout, space: Space) -> None:
    """For multiples of each total's best price, which give lesser bounds once much or little of it has been used."""
    state = space.state
    for number in range(state.advance, layout.batch.totals):
        row = space.rows[number]
        for multiple in _MULTIPLES:
            if row.best_price != 0 and state.lanes < LANES:
                set_price(layout, space, row, multiple * row.best_price)
                charge_columns(layout, space, state.lanes)
                state.lanes += 1
        set_price(layout, space, row, row.best_price)


@kernel
def set_price(layout: SlateLayout, space: Space, row: GroupRow, price: float) -> None:
    if price != row.price:
        row.price = price
        reprice(layout, space, row)


@kernel
def _forget_rounds(space: Space) -> None:
    state = space.state
    state.bound = np.inf
    state.votes = 0
    for number in space.watched[: state.watched]:
        row = space.rows[number]
        row.step = row.usage = row.voted_sum = 0.0
        row.turns = 0
    for column in range(space.block.tally.columns):
        space.columns.usage[column] = 0.0


@kernel
def _relax(layout: SlateLayout, space: Space) -> None:
    """Solves the relaxed problem at the rows' prices, and notes them if its bound is the least so far."""
    state = space.state
    charge_columns(layout, space, _TRIAL)
    one_fewer = solve_relaxation(space, _TRIAL)
    row_bounds = space.charges.row_bounds[_TRIAL]
    bound = row_bounds + space.table.closed[_TRIAL, 0]
    if bound < state.bound:
        state.bound = bound
        state.bound_for_one_fewer = row_bounds + one_fewer
        for number in space.watched[: state.watched]:
            space.rows[number].best_price = space.rows[number].price
        for rank in range(len(layout.positions)):
            space.ranks.best_threshold[rank] = space.ranks.threshold[rank]


@kernel
def _offer_relaxed_optimum(layout: SlateLayout, space: Space, votes: int) -> int:
    """It leaves the picks in their rows and on the path, and returns how many they are."""
    picks = trace(space, _TRIAL)
    for column in space.path.column[:picks]:
        for measure in priced_measures(space):
            add_to_row(layout, space, measure, column)
        space.columns.usage[column] += votes
    for number in space.watched[: space.state.watched]:
        row = space.rows[number]
        row.usage += votes if row.picks else 0
        row.voted_sum += votes * float(row.activity)
    space.state.votes += votes
    offer(layout, space, picks)
    return picks


@kernel
def _move_prices(layout: SlateLayout, space: Space) -> float:
    """Also empties the rows. Returns the most that the moves could take off the bound."""
    promise = 0.0
    for number in space.watched[: space.state.watched]:
        row = space.rows[number]
        error = _error(row)
        labels = layout.labels[row.measure]
        can_be_priced = labels < 0 or layout.is_main[labels]
        if error and can_be_priced:
            _choose_step(space, row, error)
            price = _stopped_at_kink(space, row, row.price + row.step)
            promise += abs((price - row.price) * error) if row.turns else np.inf
            set_price(layout, space, row, price)
        row.activity = row.picks = 0
    return promise


@kernel
def _error(row: GroupRow) -> int:
    """How far its sum is above those that attain its bound."""
    if row.picks == 0 and row.is_content_empty:
        return 0
    return row.activity - min(max(row.activity, row.low_target), row.high_target)


@kernel
def _is_underpriced(space: Space) -> bool:
    """Whether the bound would fall if the prices of the hard limits all rose in proportion."""
    slope = 0.0
    for number in space.watched[: space.state.watched]:
        row = space.rows[number]
        slope += row.price * _error(row) if row.first_piece == NO_FUNCTION else 0.0
    return slope > 0


@kernel
def _raise_prices(layout: SlateLayout, space: Space) -> None:
    """Where limits pull against each other, their prices must rise together, which separate steps do slowly."""
    for number in space.watched[: space.state.watched]:
        row = space.rows[number]
        if row.first_piece == NO_FUNCTION:
            row.step *= _JOINT_RISE
            set_price(layout, space, row, row.price * _JOINT_RISE)


@kernel
def _choose_step(space: Space, row: GroupRow, error: int) -> None:
    typical = space.measures[row.measure].typical
    if row.step == 0:
        share = min(_FIRST_STEP * np.sqrt(abs(error) / typical), 0.5)
        size = max(share * space.state.unit / typical, 0.3 * abs(row.price))
        row.step = size if error > 0 else -size
    elif (row.step > 0) != (error > 0):
        row.step *= -0.5
        row.turns += 1
    else:
        row.step *= 1.1 if row.turns else 2.0


@kernel
def _stopped_at_kink(space: Space, row: GroupRow, price: float) -> float:
    """The best price often cancels the slope of a piece, as 0 does for a limit with room to spare."""
    for number in range(row.first_piece, row.end_piece):
        kink = -space.pieces[number].slope
        if min(row.price, price) < kink < max(row.price, price):
            price = kink
    return price
