"""The relaxed problem, in which rows only charge their prices, by a dynamic program from the last column to the first.

Its state is the number of picks so far, and whether the current main group has one. So it is exact for the size of the
slate, for positions, and for whatever a main group adds or costs by having any pick. The last makes its bound as tight
as a linear model with a row for each member of each group.
"""

import numpy as np

from optrec.solvers.native.kernel import kernel
from optrec.solvers.native.structured.layout import Layout
from optrec.solvers.native.structured.memory import Space
from optrec.solvers.native.structured.rows import NOISE


@kernel
def charge_columns(layout: Layout, space: Space) -> None:
    """Brings the live columns' costs and openings, and the sum of the rows' bounds, up to date with the prices."""
    state = space.state
    columns = space.columns
    live = columns.live[: state.live]
    for column in live:
        columns.cost[column] = columns.opening[column] = 0.0
    for number in range(state.advance, len(space.measures)):
        measure = space.measures[number]
        if measure.is_priced:
            _charge_prices(layout, space, number)
        if measure.has_openings:
            row_of = space.block.row[number]
            for column in live:
                columns.opening[column] += space.rows[row_of[column]].opening
    total = state.constant
    size = abs(total) + state.unit * state.slots
    for number in space.watched[: state.watched]:
        row = space.rows[number]
        total += row.bound
        size += abs(row.bound) + abs(row.price) * (abs(row.high_target) + space.measures[row.measure].typical)
    state.row_bounds = total + NOISE * size if total > -np.inf else total
    state.work -= state.live * len(space.measures) // 2 + 2 * state.watched


@kernel
def _charge_prices(layout: Layout, space: Space, measure: int) -> None:
    """A count of distinct labels has a price only if the labels are the main groups, so a first pick pays it."""
    columns = space.columns
    row_of = space.block.row[measure]
    weight = space.block.weight[measure]
    counts_labels = layout.labels[measure] >= 0
    charges = columns.opening if counts_labels else columns.cost
    sign = -1.0 if counts_labels else 1.0
    for column in columns.live[: space.state.live]:
        charges[column] += sign * space.rows[row_of[column]].price * weight[column]


@kernel
def most_added(space: Space, column: int) -> float:
    """The most that a column adds to the relaxed value of any other picks, where positions count alike."""
    opening = space.columns.opening[column]
    return float(space.block.value[column] - space.columns.cost[column] + (opening if opening > 0 else 0.0))


@kernel
def list_columns(space: Space, threshold: float) -> None:
    """Lists the live columns that can add so much."""
    state = space.state
    columns = space.columns
    if state.is_ranked:
        threshold = -np.inf
    count = np.uint32(0)
    for column in columns.live[: state.live]:
        columns.listed[count] = column
        count = np.uint32(count + ((most_added(space, column) >= threshold) | columns.is_forced[column]))
    state.listed = count
    state.work -= state.live // 2


@kernel
def entry_threshold(space: Space) -> float:
    """A column that adds less than this is in no relaxed optimum, as it could be dropped or replaced at a gain.

    The live columns are dealt into as many heaps as there are slots. A slate with such a column lacks the best of some
    heap, which is worth more.
    """
    state = space.state
    columns = space.columns
    if not state.advance:
        return 0.0
    weakest = np.inf
    strongest = -np.inf
    for heap in range(state.slots):
        best = -np.inf
        for place in range(heap, state.live, state.slots):
            column = columns.live[np.uint64(place)]
            opening = columns.opening[column]
            least_added = space.block.value[column] - columns.cost[column] + (opening if opening < 0 else 0.0)
            best = least_added if least_added > best else best
        weakest = min(weakest, best)
        strongest = max(strongest, best)
    return max(weakest, min(strongest, 0.0)) if state.may_drop_losers else weakest


@kernel
def starts_group(space: Space, place: int) -> bool:
    """Whether a listed column is in another main group than the one before it."""
    main = space.state.main
    if main < 0 or place == 0:
        return True
    listed = space.columns.listed
    return bool(space.block.row[main, listed[place]] != space.block.row[main, listed[place - 1]])


@kernel
def fill(space: Space) -> None:
    state = space.state
    table = space.table
    columns = space.columns
    width = state.width
    stride = width + 1
    end = state.listed * stride
    for count in range(width):
        table.closed[end + count] = table.opened[end + count] = table.ending[count]
    table.closed[end + width] = table.opened[end + width] = -np.inf
    for place in range(state.listed - 1, -1, -1):
        column = columns.listed[place]
        here = np.uint64(place * stride)
        skipped = np.uint64((place + 1) * stride)
        picked = np.uint64((place + 1) * stride + state.advance)
        value = space.block.value[column]
        cost = columns.cost[column]
        opening = columns.opening[column]
        skipping = -np.inf if columns.is_forced[column] else 0.0
        is_first = starts_group(space, place)
        for count in range(np.uint64(width)):
            taken = table.position[count] * value - cost + table.opened[picked + count]
            closed = _greater(taken + opening, table.closed[skipped + count] + skipping)
            opened = _greater(taken, table.opened[skipped + count] + skipping)
            table.closed[here + count] = closed
            table.opened[here + count] = closed if is_first else opened
        table.opened[place * stride + width] = -np.inf
    table.closed[width] = -np.inf
    state.work -= state.listed * (2 + width // 2)


@kernel
def _greater(one: float, other: float) -> float:
    """`max` would also test for NaN."""
    return one if one > other else other


@kernel
def trace(space: Space) -> int:
    """Puts the relaxed optimum's picks on the path, and returns how many they are."""
    state = space.state
    table = space.table
    stride = state.width + 1
    picks = 0
    is_open = False
    for place in range(state.listed):
        column = space.columns.listed[place]
        is_open = is_open and not starts_group(space, place)
        cells = table.opened if is_open else table.closed
        at = place * stride + picks * state.advance
        if cells[at] > cells[at + stride] or space.columns.is_forced[column]:
            space.path.column[picks] = column
            picks += 1
            is_open = True
    return picks
