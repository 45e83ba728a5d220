"""The relaxed problem, in which rows only charge their prices, by a dynamic program from the last column to the first.

Its state is the number of picks so far, and whether the current main group has one. So it is exact for the size of the
slate, and for whatever a main group adds or costs by having any pick. That makes its bound as tight as a linear model
with a row for each member of each group. With no main grouping the columns can be in rank order, and it is then exact
for positions.
"""

import numpy as np

from optrec.solvers.native.kernel import kernel
from optrec.solvers.native.structured.group_rows import NOISE, greater, priced_measures
from optrec.solvers.native.structured.memory import BEST, Space
from optrec.solvers.native.structured.ranks import charge_ranks
from optrec.solvers.native.structured.slate_layout import SlateLayout


@kernel
def charge_columns(layout: SlateLayout, space: Space, lane: int) -> None:
    """Puts in a lane the charges that follow from the rows' prices."""
    state = space.state
    count = space.block.tally.columns
    cost = space.charges.cost[lane]
    opening = space.charges.opening[lane]
    for column in range(count):
        cost[column] = opening[column] = 0.0
    total = state.constant + (charge_ranks(layout, space, lane) if state.has_thresholds else 0.0)
    for number in priced_measures(space):
        measure = space.measures[number]
        if measure.is_priced:
            _charge_prices(layout, space, number, lane)
        if measure.has_openings:
            row_of = space.block.row[number]
            for column in range(count):
                opening[column] += space.rows[row_of[column]].opening
    most_added = space.charges.most_added[lane]
    for column in range(count):
        most_added[column] = space.block.value[column] - cost[column] + greater(opening[column], 0.0)
    size = abs(total) + state.unit * state.slots
    for number in space.watched[: state.watched]:
        row = space.rows[number]
        total += row.bound
        size += abs(row.bound) + abs(row.price) * (abs(row.high_target) + space.measures[row.measure].typical)
    space.charges.row_bounds[lane] = total + NOISE * size if total > -np.inf else total
    state.work -= count * len(space.measures) // 4 + 2 * state.watched


@kernel
def _charge_prices(layout: SlateLayout, space: Space, measure: int, lane: int) -> None:
    """A count of distinct labels has a price only if the labels are the main groups, so a first pick pays it."""
    weight = space.columns.weight[measure, : space.block.tally.columns]
    counts_labels = layout.labels[measure] >= 0
    charges = space.charges.opening[lane] if counts_labels else space.charges.cost[lane]
    sign = -1.0 if counts_labels else 1.0
    if measure < layout.batch.totals:
        price = sign * space.rows[measure].price
        for column in range(len(weight)):
            charges[column] += price * weight[column]
    else:
        row_of = space.block.row[measure]
        for column in range(len(weight)):
            charges[column] += sign * space.rows[row_of[column]].price * weight[column]


@kernel
def list_columns(space: Space, lane: int, threshold: float) -> None:
    """Lists the live columns that can add so much."""
    if space.state.is_in_rank_order:
        threshold = -np.inf
    most_added = space.charges.most_added[lane]
    count = np.uint32(0)
    for column in space.columns.live[: space.state.live]:
        space.columns.listed[count] = column
        count = np.uint32(count + ((most_added[column] >= threshold) | space.columns.is_forced[column]))
    space.state.listed = int(count)
    space.state.work -= space.state.live // 2


@kernel
def solve_relaxation(space: Space, lane: int) -> float:
    """Fills the table for enough of the best columns to hold an optimum. Returns a bound for one pick fewer.

    A slate with so many picks that are not listed is worth at most the table's cell for that count, and the threshold
    for each of them. So the list is enough if no such sum is above the table's optimum.
    """
    state = space.state
    closed = space.table.closed[lane]
    if not state.advance or state.is_in_rank_order:
        list_columns(space, lane, 0.0)
        fill(space, lane)
        return float(closed[state.advance])
    _reward_only_leaders(space, lane)
    threshold = _likely_threshold(space, lane)
    listed = -1
    list_columns(space, lane, threshold)
    while state.listed > listed:
        listed = state.listed
        fill(space, lane)
        safe = threshold
        for count in range(1, state.width):
            if closed[count] > -np.inf:
                safe = min(safe, (closed[0] - closed[count]) / count)
        if safe < threshold:
            threshold = safe
            list_columns(space, lane, threshold)
    one_fewer = closed[1]
    for count in range(2, state.width):
        one_fewer = greater(closed[count] + (count - 1) * threshold, one_fewer)
    return float(one_fewer)


@kernel
def _reward_only_leaders(space: Space, lane: int) -> None:
    """An optimum that earns a reward for opening a group has that group's best column, or one that is forced."""
    opening = space.charges.opening[lane, : space.block.tally.columns]
    has_rewards = False
    for column in range(len(opening)):
        has_rewards |= opening[column] > 0
    if not has_rewards:
        return
    most_added = space.charges.most_added[lane]
    live = space.columns.live[: space.state.live]
    row_of = space.block.row[space.state.main]
    leader_of = space.block.sort_stack
    group = leader = np.uint32(0)  # row 0 is a total, and so no group
    best = -np.inf
    for column in live:
        merit = np.inf if space.columns.is_forced[column] else most_added[column]
        leads = (row_of[column] != group) | (merit > best)
        group = row_of[column]
        best = merit if leads else best
        leader = column if leads else leader
        leader_of[group] = leader
    for column in live:
        most_added[column] -= greater(opening[column], 0.0) if leader_of[row_of[column]] != column else 0.0


@kernel
def _likely_threshold(space: Space, lane: int) -> float:
    """Deals the live columns into a heap for each slot. About three for each slot are as good as every heap's best."""
    state = space.state
    most_added = space.charges.most_added[lane]
    weakest = np.inf
    for heap in range(state.slots):
        best = 0.0
        for place in range(heap, state.live, state.slots):
            best = greater(most_added[space.columns.live[np.uint64(place)]], best)
        weakest = min(weakest, best)
    return weakest


@kernel
def starts_group(space: Space, place: int) -> bool:
    """Whether a listed column is in another main group than the one before it."""
    main = space.state.main
    if main < 0 or place == 0:
        return True
    listed = space.columns.listed
    row_of = space.block.row[np.uint64(main)]
    return bool(row_of[listed[np.uint64(place)]] != row_of[listed[np.uint64(place - 1)]])


@kernel
def fill(space: Space, lane: int) -> None:
    state = space.state
    table = space.table
    closed = table.closed[lane]
    opened = table.opened[lane]
    width = state.width
    stride = width + 1
    end = state.listed * stride
    for count in range(width):
        closed[end + count] = opened[end + count] = table.ending[count]
    closed[end + width] = opened[end + width] = -np.inf
    for place in range(state.listed - 1, -1, -1):
        column = space.columns.listed[place]
        here = np.uint64(place * stride)
        skipped = np.uint64((place + 1) * stride)
        picked = np.uint64((place + 1) * stride + state.advance)
        value = space.block.value[column]
        cost = space.charges.cost[lane, column]
        opening = space.charges.opening[lane, column]
        skipping = -np.inf if space.columns.is_forced[column] else 0.0
        is_first = starts_group(space, place)
        for count in range(np.uint64(width)):
            taken = table.position[count] * value - cost + opened[picked + count]
            if_closed = greater(taken + opening, closed[skipped + count] + skipping)
            if_opened = greater(taken, opened[skipped + count] + skipping)
            closed[here + count] = if_closed
            opened[here + count] = if_closed if is_first else if_opened
        opened[place * stride + width] = -np.inf
    closed[width] = -np.inf
    state.work -= state.listed * (2 + width // 2)


@kernel
def trace(space: Space, lane: int) -> int:
    """Puts the relaxed optimum's picks on the path, and returns how many they are."""
    state = space.state
    stride = state.width + 1
    opened = space.table.opened[lane]
    closed = space.table.closed[lane]
    picks = 0
    is_open = False
    for place in range(state.listed):
        column = space.columns.listed[place]
        is_open = is_open and not starts_group(space, place)
        cells = opened if is_open else closed
        at = place * stride + picks * state.advance
        if cells[np.uint64(at)] > cells[np.uint64(at + stride)] or space.columns.is_forced[column]:
            space.path.column[picks] = column
            picks += 1
            is_open = True
    return picks


@kernel
def _shorten_list(space: Space, aim: float) -> None:
    """Keeps the columns with which the relaxation reaches the aim, by a forward pass that meets the filled table."""
    state = space.state
    table = space.table
    listed = space.columns.listed
    closed = table.before_closed
    opened = table.before_opened
    for count in range(state.width + 1):
        closed[count] = opened[count] = -np.inf
    closed[0] = space.charges.row_bounds[BEST]
    kept = 0
    for place in range(state.listed):
        column = listed[place]
        is_last = place + 1 == state.listed or starts_group(space, place + 1)
        value = space.block.value[column]
        cost = space.charges.cost[BEST, column]
        opening = space.charges.opening[BEST, column]
        after = table.opened[BEST, (place + 1) * (state.width + 1) :]
        most = -np.inf
        for fewer in range(state.width - state.advance):
            later = np.uint64(state.width - 1 - fewer)
            earlier = np.uint64(state.width - 1 - fewer - state.advance)
            taken = greater(closed[earlier] + opening, opened[earlier]) + table.position[earlier] * value - cost
            most = greater(taken + after[later], most)
            opened[later] = greater(taken, opened[later])
        for count in range(state.width if is_last else 0):
            closed[count] = greater(opened[count], closed[count])
            opened[count] = -np.inf
        listed[kept] = column
        kept += most >= aim or space.columns.is_forced[column]
    state.work -= state.listed * (2 + state.width)
    state.listed = kept


@kernel
def list_promising(space: Space, aim: float) -> None:
    """Lists the live columns that can be in a slate that reaches the aim."""
    state = space.state
    list_columns(space, BEST, aim - state.bound_for_one_fewer)
    if state.is_hard and state.listed > state.slots * state.advance:
        fill(space, BEST)
        _shorten_list(space, aim)
