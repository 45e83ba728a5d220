"""Values and bounds one row, adds a pick to its rows, and keeps the best slate.

For a row with the function f and the price p, the bound is the most that f(s) + p × s can be. Each pick pays p for each
unit of its weight, so the payments cancel the second term, and the bound holds at any price.
"""

import numpy as np

from optrec.solvers.native.kernel import kernel
from optrec.solvers.native.structured.memory import NO_FUNCTION, GroupRow, Piece, Space
from optrec.solvers.native.structured.ranks import value_of_picks
from optrec.solvers.native.structured.slate_layout import SlateLayout
from optrec.solvers.protocol import TOLERANCE

NOISE = 2e-14
"""The share of its terms' sizes by which rounding may change a sum."""
_FORCING = 8


@kernel
def greater(one: float, other: float) -> float:
    """`max` would also test for NaN."""
    return one if one > other else other


@kernel
def _piece_value(piece: Piece, activity: int) -> float:
    return piece.level + piece.slope * (activity - piece.anchor)


@kernel
def best_within(space: Space, row: GroupRow, low: int, high: int, price: float) -> float:
    """The bound of a row that has picks, and a sum from `low` to `high`. It is the one reader of a row's function."""
    low = max(low, row.floor)
    high = min(high, row.cap)
    if row.first_piece == NO_FUNCTION:
        return greater(price * low, price * high) if low <= high else -np.inf
    best = -np.inf
    for number in range(row.first_piece, row.end_piece):
        piece = space.pieces[np.uint64(number)]
        start = max(low, piece.start)
        end = min(high, piece.end)
        if start <= end:
            activity = end if piece.slope + price > 0 else start
            best = greater(best, _piece_value(piece, activity) + price * activity)
    return best


@kernel
def empty_value(row: GroupRow) -> float:
    return row.if_empty if row.floor <= 0 <= row.cap else -np.inf


@kernel
def value_of(space: Space, row: GroupRow) -> float:
    """With the picks that it has now."""
    return best_within(space, row, row.activity, row.activity, 0.0) if row.picks else empty_value(row)


@kernel
def reach(space: Space, row: GroupRow) -> tuple[int, int]:
    """The least and the greatest sum that it can have with any picks."""
    measure = space.measures[row.measure]
    slots = max(space.state.slots, 1)
    low = min(measure.lightest, slots * measure.lightest)
    high = max(measure.heaviest, slots * measure.heaviest)
    return max(low, row.floor), min(high, row.cap)


@kernel
def reprice(layout: SlateLayout, space: Space, row: GroupRow) -> None:
    """Sets the bound and the targets of a row that has no picks, after its price, floor or cap has changed."""
    low, high = reach(space, row)
    opened = best_within(space, row, low, high, row.price)
    empty = empty_value(row)
    measure = space.measures[row.measure]
    measure.is_priced |= row.price != 0
    _set_targets(space, row, low, high, opened)
    if layout.is_main[row.measure]:
        # A group that must have a pick is charged for having none. Any charge is valid, and this one nearly forces it.
        row.bound = empty if empty > -np.inf else opened - _FORCING * space.state.unit
        row.opening = opened - row.bound if row.bound > -np.inf else 0.0
        measure.has_openings |= row.opening != 0
    else:
        row.bound = max(empty, opened)
        row.opening = 0.0
        if empty > opened:
            row.low_target = row.high_target = 0
    row.is_content_empty = empty >= row.bound > -np.inf


@kernel
def _set_targets(space: Space, row: GroupRow, low: int, high: int, bound: float) -> None:
    row.low_target = high
    row.high_target = low
    for number in range(row.first_piece, row.end_piece):
        piece = space.pieces[number]
        start = max(low, piece.start)
        end = min(high, piece.end)
        first = end if piece.slope + row.price > 0 else start
        last = start if piece.slope + row.price < 0 else end
        payment = row.price * first
        if start <= end and _piece_value(piece, first) + payment >= bound - 1e-12 * (abs(bound) + abs(payment)):
            row.low_target = min(row.low_target, first)
            row.high_target = max(row.high_target, last)


@kernel
def watch(space: Space, number: int) -> None:
    row = space.rows[number]
    if not row.is_watched:
        row.is_watched = 1
        space.watched[space.state.watched] = number
        space.state.watched += 1


@kernel
def weight_of(layout: SlateLayout, space: Space, measure: int, column: int) -> int:
    """What a column that is not among the picks would add to its row."""
    labels = layout.labels[measure]
    if labels >= 0 and space.rows[space.block.row[np.uint64(labels), column]].picks:
        return 0
    return int(space.block.weight[measure, column])


@kernel
def add_to_row(layout: SlateLayout, space: Space, measure: int, column: int) -> None:
    """A pick must be added to the measures in their order, as a count of labels looks at a later one."""
    number = space.block.row[measure, column]
    row = space.rows[number]
    row.activity += weight_of(layout, space, measure, column)
    row.picks += 1
    watch(space, number)


@kernel
def priced_measures(space: Space) -> range:
    """All but the count, if the table has that. Unsigned indexes need no test for counting from the end."""
    return range(np.uint64(space.state.advance), np.uint64(len(space.measures)))


@kernel
def offer(layout: SlateLayout, space: Space, count: int) -> None:
    """Keeps the first picks of the path, which the rows must hold, if they are the best slate so far."""
    state = space.state
    objective = state.constant + space.table.ending[count * state.advance]
    for number in space.watched[: state.watched]:
        objective += value_of(space, space.rows[number])
        if objective == -np.inf:
            return
    objective += value_of_picks(layout, space, count)
    state.work -= state.watched + count
    if objective > state.best:
        state.best = objective
        state.best_count = count
        for depth in range(count):
            space.best_picks[depth] = space.path.column[depth]
        state.cutoff = objective + max(least_gain(space), state.gap * abs(objective))


@kernel
def least_gain(space: Space) -> float:
    """A slate that beats the best one by less than this does not count as better."""
    state = space.state
    if state.grain:
        return 0.99 * state.grain
    return max(0.5 * TOLERANCE * abs(state.best), 100 * NOISE * state.unit)
