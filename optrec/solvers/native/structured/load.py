"""Turns one block into columns, and rows with their functions. Sums are whole numbers, as in the rest of the engine."""

from typing import NamedTuple

import numpy as np

from optrec.solvers.native.batch import GROUP, SIZE, WEIGHT
from optrec.solvers.native.kernel import kernel, rare_kernel
from optrec.solvers.native.load import gather, load_columns, load_groups, load_weights, whole_cap, whole_scale
from optrec.solvers.native.memory import UNBOUNDED
from optrec.solvers.native.structured.group_rows import best_within, empty_value, greater, reach, reprice, watch
from optrec.solvers.native.structured.memory import KEPT, MAX_COUNTED, NO_FUNCTION, GroupRow, Measure, Space
from optrec.solvers.native.structured.order import order_columns
from optrec.solvers.native.structured.slate_layout import (
    BASE,
    BEND,
    BREAKPOINT,
    BY_BLOCK,
    BY_GROUP,
    HARD,
    JUMP,
    LENGTH,
    LOWER,
    OR_NONE,
    PENALTY,
    SLOPE,
    SOFT,
    START,
    THRESHOLD,
    UPPER,
    SlateLayout,
)

_CENTS = 100
_MOST_GRAINS = 1e10
"""In a larger objective, rounding error could hide one grain."""


class _Cell(NamedTuple):
    """Where a row's numbers are in the tables of one part."""

    part: int
    user: int
    group: int


@kernel
def load(layout: SlateLayout, user: int, space: Space) -> None:
    state = space.state
    block = space.block
    batch = layout.batch
    count = _split_copies(space, load_columns(batch, user, block, space.loading.item))
    block.tally.columns = count
    block.tally.totals = batch.totals
    block.tally.rows = batch.totals + 1
    block.tally.rounded = 0
    state.pieces = state.watched = state.is_declined = state.is_hard = state.advance = 0
    state.slots = count
    state.main = -1
    for measure in range(len(space.measures)):
        state.main = measure if layout.is_main[measure] else state.main
    state.constant = layout.constant[user]
    state.best = -np.inf
    state.cutoff = state.constant
    _add_piece(space, -UNBOUNDED, UNBOUNDED, 0.0, 0.0, 0.0)
    _load_values(layout, space)
    for measure in range(len(space.measures)):
        _load_measure(layout, user, space, measure)
    # The columns in no group share a row, which has no function and is never priced.
    spare = space.rows[batch.totals]
    _clear(spare, 0)
    spare.low_target = -UNBOUNDED
    spare.high_target = UNBOUNDED
    watch(space, batch.totals)
    _set_grain(layout, space)
    order_columns(space)


@kernel
def _split_copies(space: Space, candidates: int) -> int:
    """Gives each copy a column of its own, and returns how many columns that makes."""
    block = space.block
    items = space.loading.item
    count = 0
    for column in range(candidates):
        count += block.high[column]
    space.state.has_copies = count > candidates
    end = count
    for column in range(candidates - 1 if count > candidates else -1, -1, -1):
        start = end - block.high[column]
        for copy in range(start, end):
            block.candidate[copy] = block.candidate[column]
            items[copy] = items[column]
            block.high[copy] = 1
        end = start
    return count


@kernel
def _load_values(layout: SlateLayout, space: Space) -> None:
    block = space.block
    columns = space.columns
    lowest = highest = 0.0
    for column in range(block.tally.columns):
        block.value[column] = layout.batch.value[np.uint64(block.candidate[column])]
        highest = greater(block.value[column], highest)
        lowest = -greater(-block.value[column], -lowest)
    for column in range(block.tally.columns):
        columns.dropped_at[column] = KEPT
        columns.is_forced[column] = False
    for rank in range(len(layout.positions)):
        space.ranks.threshold[rank] = 0.0
    weight = layout.positions[0] if len(layout.positions) else 1.0
    space.state.unit = max(highest, -lowest) * weight
    space.state.cutoff += lowest * weight * block.tally.columns


@kernel
def _load_measure(layout: SlateLayout, user: int, space: Space, number: int) -> None:
    block = space.block
    loading = space.loading
    batch = layout.batch
    place = batch.layout[number]
    count = block.tally.columns
    _load_measure_weights(layout, user, space, number)
    first = number
    rows = 1
    loading.group_of_row[0] = 0
    if number >= batch.totals:
        gather(batch.pool, place[GROUP], user, block.candidate, loading.item, loading.group[:count])
        first = block.tally.rows
        rows = load_groups(block, loading, number, place[SIZE, 0], place[SIZE, 1] != 0)
        block.tally.rows += rows
    worst = 0.0
    for at in range(rows):
        if at == 0 or layout.differs_by_group[number]:
            worst = _load_row(layout, user, space, number, first + at, loading.group_of_row[at])
        else:
            space.rows[first + at] = space.rows[first]
        space.state.cutoff -= worst
    if place[SIZE, 1] and number >= batch.totals:
        _close_rows_without_columns(layout, space, number, first, rows)
    for at in range(first + space.state.advance * (number == 0), first + rows):
        if space.rows[at].bound != 0 or not space.rows[at].is_content_empty:
            watch(space, at)


@kernel
def _load_measure_weights(layout: SlateLayout, user: int, space: Space, number: int) -> None:
    block = space.block
    batch = layout.batch
    count = block.tally.columns
    measure = space.measures[number]
    place = batch.layout[number, WEIGHT]
    weight = block.weight[number]
    numbers = space.columns.weight[number, :count]
    measure.is_priced = measure.has_openings = 0
    if place[1] == 0 and batch.pool[place[0]] == 1:  # it counts the picks
        for column in range(count):
            weight[column] = 1
            numbers[column] = 1.0
        measure.scale = measure.typical = 1.0
        measure.lightest = measure.heaviest = 1
        measure.margin = 0
        return
    gather(batch.pool, place, user, block.candidate, space.loading.item, numbers)
    measure.scale, measure.margin, _ = load_weights(block, number, numbers)
    lightest = heaviest = weight[0] if count else 0
    size = 0
    for column in range(count):
        lightest = min(lightest, weight[column])
        heaviest = max(heaviest, weight[column])
        size += abs(weight[column])
    for column in range(count):
        numbers[column] = np.rint(numbers[column] * measure.scale)
    space.state.is_declined |= max(heaviest, -lightest) > UNBOUNDED // 4 // max(count, 1)
    measure.lightest = lightest if layout.labels[number] < 0 else 0
    measure.heaviest = heaviest
    measure.typical = max(size / max(count, 1), 1.0)


@kernel
def _clear(row: GroupRow, measure: int) -> None:
    row.measure = measure
    row.floor = -UNBOUNDED
    row.cap = UNBOUNDED
    row.first_piece = NO_FUNCTION
    row.end_piece = NO_FUNCTION + 1
    row.activity = row.picks = row.turns = row.is_watched = 0
    row.if_empty = row.bound = row.opening = row.price = row.first_price = row.best_price = row.step = 0.0
    row.usage = row.voted_sum = 0.0


@kernel
def _number(layout: SlateLayout, cell: _Cell, table: int, at: int) -> float:
    place = layout.tables[cell.part, table]
    return float(layout.pool[place[START] + cell.user * place[BY_BLOCK] + cell.group * place[BY_GROUP] + at])


@rare_kernel
def _load_row(layout: SlateLayout, user: int, space: Space, number: int, at: int, group: int) -> float:
    """Returns the most that the row can take from the objective."""
    row = space.rows[at]
    measure = space.measures[number]
    _clear(row, number)
    for part in range(len(layout.kind)):
        if layout.measure[part] != number:
            continue
        cell = _Cell(part, user, group)
        if layout.kind[part] == HARD:
            row.floor = max(row.floor, _least_sum(space, measure, _number(layout, cell, LOWER, 0)))
            row.cap = min(row.cap, _greatest_sum(space, measure, _number(layout, cell, UPPER, 0)))
            continue
        row.first_piece = space.state.pieces
        if layout.kind[part] == SOFT:
            _add_soft_limit(layout, space, row, cell)
        else:
            _add_term(layout, space, row, cell)
        row.end_piece = space.state.pieces
    if number == 0:
        _load_count(layout, space, row)
    if at > layout.batch.totals and layout.labels[number] < 0:
        row.price = row.first_price = row.best_price = _first_price(space, row)
    reprice(layout, space, row)
    return _largest_value(space, row)


@kernel
def _greatest_sum(space: Space, measure: Measure, bound: float) -> int:
    return whole_cap(space.block, bound, measure.scale, measure.margin)


@kernel
def _least_sum(space: Space, measure: Measure, bound: float) -> int:
    return -_greatest_sum(space, measure, -bound)


@kernel
def _scaled(measure: Measure, point: float) -> float:
    """In whole units. In plain floats, 48.1 × 100 is not whole."""
    whole = np.rint(point * measure.scale)
    return float(whole if whole / measure.scale == point else point * measure.scale)


@kernel
def _add_piece(space: Space, start: int, end: int, level: float, slope: float, anchor: float) -> None:
    piece = space.pieces[space.state.pieces]
    space.state.pieces += 1
    piece.start = start
    piece.end = end
    piece.level = level
    piece.slope = slope
    piece.anchor = anchor
    piece.is_break = 0


@rare_kernel
def _add_soft_limit(layout: SlateLayout, space: Space, row: GroupRow, cell: _Cell) -> None:
    measure = space.measures[row.measure]
    lower = _number(layout, cell, LOWER, 0)
    upper = _number(layout, cell, UPPER, 0)
    penalty = _number(layout, cell, PENALTY, 0)
    is_exempt = _number(layout, cell, OR_NONE, 0) != 0
    floor = _least_sum(space, measure, lower)
    cap = _greatest_sum(space, measure, upper)
    margin = measure.margin
    space.state.is_declined |= lower > upper
    if penalty < np.inf and floor > -UNBOUNDED:
        _add_piece(space, -UNBOUNDED, floor - 1, 0.0, penalty / measure.scale, _scaled(measure, lower) - margin)
    _add_piece(space, floor, cap, 0.0, 0.0, 0.0)
    space.pieces[space.state.pieces - 1].is_break = is_exempt and floor > 0
    if penalty < np.inf and cap < UNBOUNDED:
        _add_piece(space, cap + 1, UNBOUNDED, 0.0, -penalty / measure.scale, _scaled(measure, upper) + margin)
    miss = max(-upper, 0.0 if is_exempt else lower)
    row.if_empty = -penalty * miss if miss > 0 else 0.0


@rare_kernel
def _add_term(layout: SlateLayout, space: Space, row: GroupRow, cell: _Cell) -> None:
    """Where weights were rounded, the pieces overlap by the margin, and a sum gets the better of two."""
    measure = space.measures[row.measure]
    row.if_empty = _number(layout, cell, BASE, 0)
    start = -UNBOUNDED
    while start < UNBOUNDED:
        following = UNBOUNDED
        level = row.if_empty
        slope = _number(layout, cell, SLOPE, 0)
        is_break = False
        for at in range(layout.tables[cell.part, BEND, LENGTH]):
            breakpoint = _number(layout, cell, BREAKPOINT, at)
            bend = _number(layout, cell, BEND, at)
            first = -whole_cap(space.block, -breakpoint, measure.scale, 0)
            if bend and first <= start:
                slope += bend
                level -= bend * max(breakpoint, 0.0)
            elif bend:
                following = min(following, first)
                level -= bend * max(-breakpoint, 0.0)
        for at in range(layout.tables[cell.part, JUMP, LENGTH]):
            threshold = _number(layout, cell, THRESHOLD, at)
            jump = _number(layout, cell, JUMP, at)
            first = -whole_cap(space.block, -threshold, measure.scale, 0)
            level += jump * (int(first <= start) - int(threshold <= 0))
            is_break |= first == start
            if jump and first > start:
                following = min(following, first)
        slope /= measure.scale
        level += abs(slope) * measure.margin
        _add_piece(space, start - measure.margin, following - 1 + measure.margin, level, slope, 0.0)
        space.pieces[space.state.pieces - 1].is_break = is_break
        start = following


@rare_kernel
def _load_count(layout: SlateLayout, space: Space, row: GroupRow) -> None:
    """If a slate is short, the table counts its picks and values their number, so the row takes no further part."""
    state = space.state
    table = space.table
    state.slots = max(min(state.slots, row.cap), 0)
    state.advance = state.slots <= MAX_COUNTED
    state.width = state.slots + 1 if state.advance else 1
    has_positions = len(layout.positions) > 0
    state.is_in_rank_order = has_positions and state.advance != 0 and state.main < 0
    state.has_thresholds = has_positions and not state.is_in_rank_order
    state.is_declined |= has_positions and state.slots > len(layout.positions)
    table.ending[0] = empty_value(row) if state.advance else 0.0
    weighted = len(layout.positions) if state.is_in_rank_order else 0
    for count in range(state.width):
        table.position[count] = layout.positions[count] if count < weighted else 1.0
        if count:
            table.ending[count] = best_within(space, row, count, count, 0.0)


@rare_kernel
def _first_price(space: Space, row: GroupRow) -> float:
    """Most groups have one pick at most, so this is the price at which the bound is exact for one light pick."""
    low, high = reach(space, row)
    at_low = best_within(space, row, low, low, 0.0)
    steepest = -np.inf
    for number in range(row.first_piece, row.end_piece):
        piece = space.pieces[number]
        if piece.start <= low < piece.end:
            steepest = max(steepest, piece.slope)
        elif low < piece.start <= high and piece.is_break:
            rise = best_within(space, row, piece.start, piece.start, 0.0) - at_low
            steepest = max(steepest, rise / (piece.start - low))
    return -steepest if abs(steepest) < np.inf else 0.0


@rare_kernel
def _largest_value(space: Space, row: GroupRow) -> float:
    """The greatest size that the row's function has where it is finite."""
    low, high = reach(space, row)
    largest = abs(row.if_empty) if row.if_empty > -np.inf else 0.0
    for number in range(row.first_piece, row.end_piece):
        piece = space.pieces[number]
        distance = max(abs(low - piece.anchor), abs(high - piece.anchor)) if low <= high else 0.0
        largest = max(largest, abs(piece.level) + abs(piece.slope) * distance)
    return largest


@rare_kernel
def _close_rows_without_columns(layout: SlateLayout, space: Space, measure: int, first: int, rows: int) -> None:
    occupied = space.loading.occupied
    for number in range(first, first + rows):
        occupied[number] = False
    for column in range(space.block.tally.columns):
        occupied[space.block.row[measure, column]] = True
    for number in range(first, first + rows):
        if not occupied[number]:
            row = space.rows[number]
            row.first_piece = row.end_piece = space.state.pieces
            reprice(layout, space, row)


@rare_kernel
def _set_grain(layout: SlateLayout, space: Space) -> None:
    """Also gives a block whose values are all 0 a unit, and makes the cutoff less than any slate's value."""
    state = space.state
    numbers = space.scratch
    count = space.block.tally.columns
    for column in range(count):
        numbers[column] = space.block.value[column]
    numbers[count] = state.constant
    count += 1
    for number in range(state.pieces):
        piece = space.pieces[number]
        numbers[count] = piece.level
        numbers[count + 1] = piece.slope
        numbers[count + 2] = piece.slope * piece.anchor
        count += 3
    if state.unit == 0:
        state.unit = _unit_of_functions(space)
    state.cutoff -= 1e-6 * (abs(state.cutoff) + state.unit)
    scale = whole_scale(numbers[:count], 1e-12) * whole_scale(layout.positions, 0.0)
    is_discernible = scale * state.unit * (state.slots + 1) < _MOST_GRAINS
    state.grain = 1 / scale if scale and is_discernible else 0.0
    state.is_declined |= 0 < scale <= _CENTS and not is_discernible


@rare_kernel
def _unit_of_functions(space: Space) -> float:
    unit = 0.0
    for number in range(space.block.tally.rows):
        row = space.rows[number]
        for at in range(row.first_piece, row.end_piece):
            piece = space.pieces[at]
            unit = max(unit, abs(piece.level), abs(piece.slope) * space.measures[row.measure].typical)
    return unit if unit else 1.0
