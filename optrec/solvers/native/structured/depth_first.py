"""Enumerates the slates that the table cannot rule out, a pick at a time along the list of columns.

A node's bound is its outlook plus the table's cell for the columns that follow. Each pick narrows the sums that its rows
can still reach, which lowers their bounds, and a main group's rows are valued exactly once the search has left it.

The work rises steeply with the distance from the bound, so the search first aims just below it, and then ever lower.
"""

import numpy as np

from optrec.solvers.native.kernel import kernel
from optrec.solvers.native.structured.layout import Layout
from optrec.solvers.native.structured.memory import Space
from optrec.solvers.native.structured.rows import add_pick, best_within, offer, remove_pick, times, value_of, weight_of
from optrec.solvers.native.structured.table import fill, list_columns


@kernel
def enumerate_slates(layout: Layout, space: Space, steps: int) -> bool:
    """Returns whether it has shown, within so many steps, that nothing here beats the best slate."""
    state = space.state
    until = state.work - steps
    shortfall = space.tune[5] * state.unit
    aim = np.inf
    while aim > state.cutoff:
        aim = state.bound - shortfall
        if aim - shortfall < state.cutoff or shortfall > state.unit * state.slots:
            aim = state.cutoff
        list_columns(space, aim - state.bound_for_one_fewer)
        fill(space)
        if not _descend(layout, space, aim, until):
            return False
        shortfall *= space.tune[6]
    return True


@kernel
def _descend(layout: Layout, space: Space, aim: float, until: int) -> bool:
    """Finds the best slate, if that reaches the aim. Returns False if the work ran out."""
    state = space.state
    path = space.path
    path.outlook[0] = state.row_bounds
    path.leaving[0] = 0.0
    offer(space, 0)
    depth = 0
    place = 0
    while state.work >= until:
        place = _next_pick(space, depth, place, max(aim, state.cutoff))
        if place < state.listed:
            _pick(layout, space, depth, place)
            depth += 1
            place += 1
            if path.outlook[depth] - path.leaving[depth] + space.table.ending[depth * state.advance] >= state.cutoff:
                offer(space, depth)
        elif depth == 0:
            return True
        else:
            depth -= 1
            _unpick(layout, space, depth)
            place = state.listed if space.columns.is_forced[path.column[depth]] else path.place[depth] + 1
    for earlier in range(depth - 1, -1, -1):
        _unpick(layout, space, earlier)
    return False


@kernel
def _is_in_open_group(space: Space, depth: int, column: int) -> bool:
    main = space.state.main
    if main < 0 or depth == 0:
        return False
    return bool(space.block.row[main, column] == space.block.row[main, space.path.column[depth - 1]])


@kernel
def _next_pick(space: Space, depth: int, start: int, wanted: float) -> int:
    """The first place from `start` whose column may lead to a slate of the wanted value, or else the list's end."""
    state = space.state
    table = space.table
    columns = space.columns
    count = depth * state.advance
    stride = state.width + 1
    inside = wanted - space.path.outlook[depth]
    outside = inside + space.path.leaving[depth]
    for place in range(start, state.listed):
        column = columns.listed[np.uint64(place)]
        at = place * stride + count
        gain = table.position[count] * space.block.value[column] - columns.cost[column]
        gain += table.opened[np.uint64(at + stride + state.advance)]
        if _is_in_open_group(space, depth, column):
            is_promising = gain >= inside
            is_hopeless = table.opened[np.uint64(at)] < inside
        else:
            is_promising = gain + columns.opening[column] >= outside
            is_hopeless = table.closed[np.uint64(at)] < outside
        if is_promising or is_hopeless or columns.is_forced[column]:
            state.work -= place - start + 1
            return place if is_promising else state.listed
    state.work -= state.listed - start
    return state.listed


@kernel
def _pick(layout: Layout, space: Space, depth: int, place: int) -> None:
    state = space.state
    path = space.path
    column = space.columns.listed[place]
    outlook = path.outlook[depth] - space.columns.cost[column]
    outlook += space.table.position[depth * state.advance] * space.block.value[column]
    if not _is_in_open_group(space, depth, column):
        outlook -= path.leaving[depth]
    for number in range(state.advance, len(space.measures)):
        if layout.labels[number] >= 0:
            outlook -= space.rows[space.block.row[number, column]].price * weight_of(layout, space, number, column)
    add_pick(layout, space, column)
    left = min(state.slots - depth, state.listed - place) - 1
    leaving = 0.0
    for number in range(state.advance, len(space.measures)):
        measure = space.measures[number]
        row = space.rows[space.block.row[number, column]]
        low = row.activity + times(left, min(measure.lightest, 0))
        high = row.activity + times(left, max(measure.heaviest, 0))
        bound = best_within(space, row, low, high, row.price)
        outlook += bound - row.bound
        path.row_bound[depth, number] = row.bound
        row.bound = bound
        if layout.is_main[number] and bound > -np.inf:
            leaving += bound - value_of(space, row) - row.price * row.activity
    path.place[depth] = place
    path.column[depth] = column
    path.outlook[depth + 1] = outlook
    path.leaving[depth + 1] = leaving
    state.work -= 6 * len(space.measures)
    space.tune[14] += 1


@kernel
def _unpick(layout: Layout, space: Space, depth: int) -> None:
    column = space.path.column[depth]
    remove_pick(layout, space, column)
    for number in range(len(space.measures) - 1, space.state.advance - 1, -1):
        space.rows[space.block.row[number, column]].bound = space.path.row_bound[depth, number]
