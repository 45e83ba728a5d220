"""Looks for the prices that give the least bound.

Each round solves the relaxed problem, and moves each row's price against the error in its sum. A price has a step of its
own, which doubles until the direction first changes and is halved at each change, as in Rprop (Riedmiller and Braun,
1993). That takes few rounds however many rows there are, and the bound is valid wherever it stops.
"""

import numpy as np

from optrec.solvers.native.kernel import kernel
from optrec.solvers.native.structured.layout import Layout
from optrec.solvers.native.structured.memory import Row, Space
from optrec.solvers.native.structured.rows import add_pick, offer, reprice
from optrec.solvers.native.structured.table import charge_columns, entry_threshold, fill, list_columns, trace


@kernel
def find_prices(layout: Layout, space: Space) -> None:
    """Sets the bound, and leaves the rows and columns at the prices that gave it. It offers each relaxed optimum."""
    state = space.state
    for number in space.watched[: state.watched]:
        space.rows[number].step = 0.0
        space.rows[number].turns = 0
    for column in space.columns.live[: state.live]:
        space.columns.usage[column] = 0.0
    state.bound = np.inf
    rounds = 0
    while True:
        rounds += 1
        bound = _relax(layout, space)
        if bound < state.cutoff:
            return
        picks = trace(space)
        for column in space.path.column[:picks]:
            add_pick(layout, space, column)
            space.columns.usage[column] += rounds
        offer(space, picks)
        promise = _move_prices(layout, space)
        space.tune[15] += 1
        if state.bound < state.cutoff:
            return
        if rounds >= space.tune[0] or min(promise, state.bound - state.cutoff) < space.tune[1] * state.unit:
            break
    for column in space.columns.live[: state.live]:
        space.columns.usage[column] /= rounds * (rounds + 1) // 2
    for number in space.watched[: state.watched]:
        set_price(layout, space, space.rows[number], space.rows[number].best_price)
    charge_columns(layout, space)


@kernel
def set_price(layout: Layout, space: Space, row: Row, price: float) -> None:
    if price != row.price:
        row.price = price
        reprice(layout, space, row)


@kernel
def _relax(layout: Layout, space: Space) -> float:
    """The bound at the current prices, which are noted if it is the least so far."""
    state = space.state
    charge_columns(layout, space)
    list_columns(space, entry_threshold(space))
    fill(space)
    bound = float(state.row_bounds + space.table.closed[0])
    if bound < state.bound:
        state.bound = bound
        state.bound_for_one_fewer = state.row_bounds + space.table.closed[state.advance]
        for number in space.watched[: state.watched]:
            space.rows[number].best_price = space.rows[number].price
    return bound


@kernel
def _move_prices(layout: Layout, space: Space) -> float:
    """Also empties the rows. Returns the most that the moves could take off the bound."""
    promise = 0.0
    for number in space.watched[: space.state.watched]:
        row = space.rows[number]
        error = row.activity - min(max(row.activity, row.low_target), row.high_target)
        is_content = error == 0 or (row.picks == 0 and row.is_content_empty)
        row.activity = row.picks = 0
        labels = layout.labels[row.measure]
        if is_content or (labels >= 0 and not layout.is_main[labels]):
            continue
        _choose_step(space, row, error)
        price = _stopped_at_kink(space, row, row.price + row.step)
        promise += abs((price - row.price) * error) if row.turns else np.inf
        set_price(layout, space, row, price)
    return promise


@kernel
def _choose_step(space: Space, row: Row, error: int) -> None:
    typical = space.measures[row.measure].typical
    if row.step == 0:
        share = min(space.tune[2] * np.sqrt(abs(error) / typical), 0.5)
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
