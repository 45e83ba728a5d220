"""The order of the columns. Positions need it to be by falling value, and a main grouping needs it group by group."""

import numpy as np

from optrec.core.arrays import Floats
from optrec.solvers.native.kernel import kernel
from optrec.solvers.native.packed_sort import index_mask, pack, sort_all
from optrec.solvers.native.structured.memory import BEST, Indexes, Space


@kernel
def order_columns(space: Space) -> None:
    order = space.columns.order[: space.block.tally.columns]
    for column in range(len(order)):
        order[column] = column
    if space.state.is_in_rank_order:
        _sort_falling(space, order, space.block.value)
    else:
        _gather_groups(space, order)


@kernel
def list_costliest_first(space: Space) -> None:
    """A fraction of a costly column is what makes a bound loose, so an enumeration is shorter if those come first."""
    if not space.state.is_in_rank_order:
        listed = space.columns.listed[: space.state.listed]
        _sort_falling(space, listed, space.charges.cost[BEST])
        _gather_groups(space, listed)
        space.state.work -= 8 * len(listed)


@kernel
def _sort_falling(space: Space, columns: Indexes, numbers: Floats) -> None:
    keys = space.block.keys
    mask = index_mask(space.block.tally.columns)
    highest = -np.inf
    for column in columns:
        highest = max(highest, numbers[column])
    for place in range(len(columns)):
        keys[place] = pack(highest - numbers[columns[place]], int(np.int64(columns[place])), mask)
    sort_all(keys, len(columns), space.block.sort_stack)
    for place in range(len(columns)):
        columns[place] = keys[place] & mask


@kernel
def _gather_groups(space: Space, columns: Indexes) -> None:
    """Moves each main group's columns up to its first one, by a counting sort."""
    if space.state.main < 0:
        return
    row_of = space.block.row[space.state.main]
    # A group has its size, negated, until it is given a place.
    next_place = space.block.sort_stack
    unsorted = space.block.keys[: len(columns)]
    for number in range(space.block.tally.rows):
        next_place[number] = 0
    for place in range(len(columns)):
        unsorted[place] = columns[place]
        next_place[row_of[columns[place]]] -= 1
    end = 0
    for column in unsorted:
        number = row_of[np.uint64(column)]
        is_first = next_place[number] < 0
        place = end if is_first else next_place[number]
        end -= next_place[number] if is_first else 0
        columns[np.uint64(place)] = column
        next_place[number] = place + 1
