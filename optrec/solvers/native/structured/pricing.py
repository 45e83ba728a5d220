"""Looks for the prices that give the least bound.

Each round solves the relaxed problem, and moves each row's price against the error in its sum. A price has a step of its
own, which doubles until the direction first changes and is halved at each change, as in Rprop (Riedmiller and Braun,
1993). That takes few rounds however many rows there are, and the bound is valid wherever it stops.
"""

import numpy as np

from optrec.solvers.native.kernel import kernel
from optrec.solvers.native.structured.layout import Layout
from optrec.solvers.native.structured.memory import BEST, LANES, NO_FUNCTION, Row, Space
from optrec.solvers.native.structured.rows import add_to_row, offer, priced_measures, reprice
from optrec.solvers.native.structured.table import charge_columns, entry_threshold, fill, list_columns, trace

_TRIAL = BEST + 1


@kernel
def find_prices(layout: Layout, space: Space) -> None:
    """Sets the bound, and leaves the rows and columns at the prices that gave it. It offers each relaxed optimum."""
    state = space.state
    for number in space.watched[: state.watched]:
        row = space.rows[number]
        row.step = row.usage = row.voted_sum = 0.0
        row.turns = 0
    for column in space.columns.live[: state.live]:
        space.columns.usage[column] = 0.0
    state.bound = np.inf
    milestone = np.inf
    rounds = last_round = streak = 0
    while True:
        rounds += 1
        bound = _relax(layout, space, _TRIAL)
        if bound < state.cutoff:
            state.bound = bound
            return
        if bound < state.bound:
            state.bound = bound
            space.charges.bound_for_one_fewer[BEST] = space.charges.bound_for_one_fewer[_TRIAL]
            for number in space.watched[: state.watched]:
                space.rows[number].best_price = space.rows[number].price
        if bound < milestone:
            milestone = bound - space.tune[17] * state.unit
            last_round = min(rounds + space.tune[16], space.tune[0])
        picks = trace(space, _TRIAL)
        for column in space.path.column[:picks]:
            for measure in priced_measures(space):
                add_to_row(layout, space, measure, column)
            space.columns.usage[column] += rounds**2
        offer(space, picks)
        streak = streak + 1 if _is_underpriced(space) else 0
        promise = _move_prices(layout, space, rounds**2)
        if streak >= 2 and rounds > space.tune[26]:
            _raise_prices(layout, space)
            promise = np.inf
        space.tune[15] += 1
        if state.bound < state.cutoff:
            return
        if rounds >= last_round or min(promise, state.bound - state.cutoff) < space.tune[1] * state.unit:
            break
    state.votes = rounds * (rounds + 1) * (2 * rounds + 1) // 6
    for number in space.watched[: state.watched]:
        set_price(layout, space, space.rows[number], space.rows[number].best_price)
    state.lanes = 1
    charge_columns(layout, space, BEST)


@kernel
def add_steep_lanes(layout: Layout, space: Space) -> None:
    """For multiples of each total's best price, which give the least bounds once most of that total has been used."""
    state = space.state
    for number in range(state.advance, layout.batch.totals):
        row = space.rows[number]
        for multiple in space.tune[32:40]:
            if multiple >= 0 and row.best_price != 0 and state.lanes < LANES:
                set_price(layout, space, row, multiple * row.best_price)
                charge_columns(layout, space, state.lanes)
                space.charges.bound_for_one_fewer[state.lanes] = np.inf
                state.lanes += 1
        set_price(layout, space, row, row.best_price)


@kernel
def set_price(layout: Layout, space: Space, row: Row, price: float) -> None:
    if price != row.price:
        row.price = price
        reprice(layout, space, row)


@kernel
def _relax(layout: Layout, space: Space, lane: int) -> float:
    """The bound at the rows' prices."""
    charges = space.charges
    charge_columns(layout, space, lane)
    list_columns(space, lane, entry_threshold(space), space.columns.live[: space.state.live])
    fill(space, lane)
    charges.bound_for_one_fewer[lane] = charges.row_bounds[lane] + space.table.closed[lane, space.state.advance]
    return float(charges.row_bounds[lane] + space.table.closed[lane, 0])


@kernel
def _move_prices(layout: Layout, space: Space, votes: int) -> float:
    """Also empties the rows. Returns the most that the moves could take off the bound."""
    promise = 0.0
    for number in space.watched[: space.state.watched]:
        row = space.rows[number]
        error = _error(row)
        row.usage += votes * (row.picks > 0)
        row.voted_sum += votes * float(row.activity)
        labels = layout.labels[row.measure]
        if error and (labels < 0 or layout.is_main[labels]):
            _choose_step(space, row, error)
            price = _stopped_at_kink(space, row, row.price + row.step)
            promise += abs((price - row.price) * error) if row.turns else np.inf
            set_price(layout, space, row, price)
        row.activity = row.picks = 0
    return promise


@kernel
def _error(row: Row) -> int:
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
def _raise_prices(layout: Layout, space: Space) -> None:
    """Where limits pull against each other, their prices must rise together, which separate steps do slowly."""
    for number in space.watched[: space.state.watched]:
        row = space.rows[number]
        if row.first_piece == NO_FUNCTION:
            row.step *= space.tune[25]
            set_price(layout, space, row, row.price * space.tune[25])


@kernel
def _choose_step(space: Space, row: Row, error: int) -> None:
    typical = space.measures[row.measure].typical
    if row.step == 0:
        overrun = abs(row.activity) / max(abs(row.activity - error), typical)
        share = min(space.tune[2] * np.sqrt(abs(error) / typical) * max(overrun, 1.0) ** space.tune[24], 0.5)
        size = max(share * space.state.unit / typical, space.tune[3] * abs(row.price))
        row.step = size if error > 0 else -size
    elif (row.step > 0) != (error > 0):
        row.step *= -0.5
        row.turns += 1
    else:
        row.step *= space.tune[4] if row.turns else 2.0


@kernel
def _stopped_at_kink(space: Space, row: Row, price: float) -> float:
    """The best price often cancels the slope of a piece, as 0 does for a limit with room to spare."""
    for number in range(row.first_piece, row.end_piece):
        kink = -space.pieces[number].slope
        if min(row.price, price) < kink < max(row.price, price):
            price = kink
    return price
