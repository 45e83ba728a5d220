"""Enumerates the slates that the table cannot rule out, a pick at a time along the list of columns.

A node's bound is its outlook plus the table's cell for the columns that follow, in the lane where that is least. Each
pick narrows the sums that its rows can still reach, which lowers their bounds, and a main group's rows are valued
exactly once the search has left it.

The work rises steeply with the distance from the bound, so the search first aims just below it, and then ever lower.
"""

import numpy as np

from optrec.solvers.native.kernel import kernel
from optrec.solvers.native.structured.bound_table import fill, list_promising
from optrec.solvers.native.structured.group_rows import add_to_row, best_within, offer, priced_measures, weight_of
from optrec.solvers.native.structured.memory import BEST, Space
from optrec.solvers.native.structured.order import list_costliest_first
from optrec.solvers.native.structured.pricing import add_lanes
from optrec.solvers.native.structured.slate_layout import SlateLayout

_FIRST_SHORTFALL = 0.01
"""The first aim is this share of the unit below the bound. Each later one falls twice as far as the last."""
_EASY_STEPS = 2_000
"""A search that takes more is started again, with more lanes and a shorter list."""


@kernel
def enumerate_slates(layout: SlateLayout, space: Space, steps: int) -> bool:
    """Lowers the bound for so many steps. Returns whether it has shown that nothing here beats the best slate."""
    state = space.state
    until = state.work - steps
    shortfall = _FIRST_SHORTFALL * state.unit
    while state.bound >= state.cutoff:
        aim = state.bound - shortfall
        if aim - shortfall < state.cutoff or shortfall > state.unit * state.slots:
            aim = state.cutoff
        _prepare_tables(layout, space, aim)
        if _descend(layout, space, aim, until if state.is_hard else state.work - _EASY_STEPS):
            state.bound = np.nextafter(max(aim, state.cutoff), -np.inf)
            shortfall *= 2
        elif state.is_hard:
            return False
        else:
            state.is_hard = 1
    return True


@kernel
def _prepare_tables(layout: SlateLayout, space: Space, aim: float) -> None:
    state = space.state
    if state.is_hard and state.lanes == 1:
        add_lanes(layout, space)
    list_promising(space, aim)
    if state.is_hard:
        list_costliest_first(space)
    for lane in range(state.lanes):
        fill(space, lane)
        space.path.outlook[0, lane] = space.charges.row_bounds[lane]


@kernel
def _descend(layout: SlateLayout, space: Space, aim: float, until: int) -> bool:
    """Finds the best slate, if that reaches the aim. Returns False if the work ran out."""
    state = space.state
    path = space.path
    path.lost[0] = path.leaving[0] = 0.0
    offer(layout, space, 0)
    depth = 0
    place = 0
    while state.work >= until:
        wanted = max(aim, state.cutoff)
        place = _next_pick(layout, space, depth, place, wanted)
        if place < state.listed and state.lanes > 1 and not _passes_other_lanes(space, depth, place, wanted):
            place = _place_after(space, place)
            continue
        if place < state.listed:
            _pick(layout, space, depth, place)
            depth += 1
            place += 1
            outlook = path.outlook[depth, BEST] - path.leaving[depth]
            if outlook + space.table.ending[depth * state.advance] >= state.cutoff:
                offer(layout, space, depth)
        elif depth == 0:
            return True
        else:
            depth -= 1
            _unpick(space, depth)
            place = _place_after(space, path.place[depth])
    for earlier in range(depth - 1, -1, -1):
        _unpick(space, earlier)
    return False


@kernel
def _place_after(space: Space, place: int) -> int:
    """Where the search goes on if it passes a column over."""
    return space.state.listed if space.columns.is_forced[space.columns.listed[place]] else place + 1


@kernel
def _passes_other_lanes(space: Space, depth: int, place: int, wanted: float) -> bool:
    """Whether a pick may lead to a slate of the wanted value at all the other prices. It sets their outlooks."""
    state = space.state
    column = space.columns.listed[place]
    count = depth * state.advance
    value = space.table.position[count] * space.block.value[column]
    at = np.uint64((place + 1) * (state.width + 1) + count + state.advance)
    opens = not _is_in_open_group(space, depth, column)
    wanted += space.path.lost[depth] + (space.path.leaving[depth] if opens else 0.0)
    before = space.path.outlook[depth]
    after = space.path.outlook[depth + 1]
    is_promising = True
    for lane in range(np.uint64(1), np.uint64(state.lanes)):
        opening = space.charges.opening[lane, column] if opens else 0.0
        after[lane] = before[lane] + value - space.charges.cost[lane, column] + opening
        is_promising &= after[lane] + space.table.opened[lane, at] >= wanted
    state.work -= state.lanes // 2
    return is_promising


@kernel
def _is_in_open_group(space: Space, depth: int, column: int) -> bool:
    if space.state.main < 0 or depth == 0:
        return False
    row_of = space.block.row[np.uint64(space.state.main)]
    return bool(row_of[column] == row_of[space.path.column[np.uint64(depth - 1)]])


@kernel
def _next_pick(layout: SlateLayout, space: Space, depth: int, start: int, wanted: float) -> int:
    """The first place from `start` whose column may lead to a slate of the wanted value, or else the list's end."""
    state = space.state
    table = space.table
    columns = space.columns
    count = depth * state.advance
    stride = state.width + 1
    inside = wanted - space.path.outlook[depth, BEST]
    outside = inside + space.path.leaving[depth]
    for place in range(start, state.listed):
        column = columns.listed[np.uint64(place)]
        at = place * stride + count
        gain = table.position[count] * space.block.value[column] - space.charges.cost[BEST, column]
        gain += table.opened[BEST, np.uint64(at + stride + state.advance)]
        if _is_in_open_group(space, depth, column):
            is_promising = gain >= inside
            is_hopeless = table.opened[BEST, np.uint64(at)] < inside
        else:
            is_promising = gain + space.charges.opening[BEST, column] >= outside
            is_hopeless = table.closed[BEST, np.uint64(at)] < outside
        is_promising = is_promising and _fits(layout, space, column) and not _skips_a_copy(space, depth, place)
        if is_promising or is_hopeless or columns.is_forced[column]:
            state.work -= place - start + 1
            return place if is_promising else state.listed
    state.work -= state.listed - start
    return state.listed


@kernel
def _skips_a_copy(space: Space, depth: int, place: int) -> bool:
    """A candidate's copies are alike, so they are picked in the order of the list."""
    if not space.state.has_copies or place == 0 or (depth > 0 and space.path.place[depth - 1] == place - 1):
        return False
    listed = space.columns.listed
    is_copy = space.block.candidate[listed[place]] == space.block.candidate[listed[place - 1]]
    return bool(is_copy and not space.columns.is_forced[listed[place]])


@kernel
def _fits(layout: SlateLayout, space: Space, column: int) -> bool:
    """Whether it is within each cap that no later pick could make room under."""
    fits = True
    for number in priced_measures(space):
        row = space.rows[space.block.row[number, column]]
        is_within = row.activity + weight_of(layout, space, number, column) <= row.cap
        fits &= is_within | (space.measures[number].lightest < 0)
    return fits


@kernel
def _pick(layout: SlateLayout, space: Space, depth: int, place: int) -> None:
    state = space.state
    path = space.path
    column = space.columns.listed[np.uint64(place)]
    at = np.uint64(depth)
    lost = path.lost[at]
    outlook = path.outlook[at, BEST] - space.charges.cost[BEST, column]
    outlook += space.table.position[np.uint64(depth * state.advance)] * space.block.value[column]
    if not _is_in_open_group(space, depth, column):
        outlook -= path.leaving[at]
        lost += path.leaving[at]
    left = min(state.slots - depth, state.listed - place) - 1
    leaving = 0.0
    for number in priced_measures(space):
        measure = space.measures[number]
        row = space.rows[space.block.row[number, column]]
        before = row.activity
        path.row_bound[at, number] = row.bound
        add_to_row(layout, space, number, column)
        path.weight[at, number] = row.activity - before
        if layout.labels[number] >= 0:
            outlook -= row.price * path.weight[at, number]
        low = row.activity + left * min(measure.lightest, 0)
        high = row.activity + left * max(measure.heaviest, 0)
        bound = best_within(space, row, low, high, row.price)
        outlook += bound - row.bound
        if number >= np.uint64(layout.batch.totals):
            lost += row.bound + (row.opening if row.picks == 1 else 0.0) - bound
        row.bound = bound
        if layout.is_main[number] and bound > -np.inf:
            leaving += bound - best_within(space, row, row.activity, row.activity, row.price)
    path.place[at] = place
    path.column[at] = column
    path.outlook[np.uint64(depth + 1), BEST] = outlook
    path.lost[np.uint64(depth + 1)] = lost
    path.leaving[np.uint64(depth + 1)] = leaving
    state.work -= 6 * len(space.measures)


@kernel
def _unpick(space: Space, depth: int) -> None:
    at = np.uint64(depth)
    column = space.path.column[at]
    for number in priced_measures(space):
        row = space.rows[space.block.row[number, column]]
        row.picks -= 1
        row.activity -= space.path.weight[at, number]
        row.bound = space.path.row_bound[at, number]
