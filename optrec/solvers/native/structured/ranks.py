"""Values a slate under positions, and bounds them where a main grouping keeps the columns out of rank order.

Weights never rise, so a slate's worth is a sum over k of (weight k − weight k + 1) × (the sum of its k best values).
For any threshold t from 0, the sum of the k best is at most k × t + Σ max(value − t, 0), and it is equal if t lies
between the kth value and the next (Ogryczak and Tamir, 2003). Each rank has such a threshold, which acts as a price.
"""

from optrec.solvers.native.kernel import kernel, rare_kernel, vector_kernel
from optrec.solvers.native.structured.memory import Space
from optrec.solvers.native.structured.slate_layout import SlateLayout

_LEAST_RATE = 0.3
"""A threshold moves at least this share of the way to its target."""


@kernel
def value_of_picks(layout: SlateLayout, space: Space, count: int) -> float:
    """The exact worth of the first picks of the path, without what their rows add."""
    total = 0.0
    if len(layout.positions):
        _sort_values(space, count)
        for rank in range(count):
            total += layout.positions[rank] * space.ranks.value[rank]
    else:
        for column in space.path.column[:count]:
            total += space.block.value[column]
    return total


@rare_kernel
def _sort_values(space: Space, count: int) -> None:
    """Best first, by insertion."""
    values = space.ranks.value
    for depth in range(count):
        value = space.block.value[space.path.column[depth]]
        rank = depth
        while rank > 0 and values[rank - 1] < value:
            values[rank] = values[rank - 1]
            rank -= 1
        values[rank] = value


@vector_kernel
def charge_ranks(layout: SlateLayout, space: Space, lane: int) -> float:
    """Sets each column's cost to its value less its worth under the thresholds. Returns the bound's constant."""
    slots = max(space.state.slots, 1)
    cost = space.charges.cost[lane]
    value = space.block.value[: space.block.tally.columns]
    last_weight = layout.positions[slots - 1]
    for column in range(len(value)):
        cost[column] = (1 - last_weight) * value[column]
    constant = 0.0
    for rank in range(1, slots):
        fall = layout.positions[rank - 1] - layout.positions[rank]
        threshold = space.ranks.threshold[rank]
        constant += fall * rank * threshold
        for column in range(len(value)):
            cost[column] -= fall * (value[column] - threshold if value[column] > threshold else 0.0)
    return float(constant)


@rare_kernel
def move_thresholds(layout: SlateLayout, space: Space, count: int, rounds: int) -> float:
    """Towards those that suit the first picks of the path. Returns about how much that could take off the bound."""
    ranks = space.ranks
    _sort_values(space, count)
    promise = 0.0
    for rank in range(1, space.state.slots):
        above = max(ranks.value[rank - 1], 0.0) if rank <= count else 0.0
        below = max(ranks.value[rank], 0.0) if rank < count else 0.0
        error = max(ranks.threshold[rank] - above, below - ranks.threshold[rank], 0.0)
        promise += (layout.positions[rank - 1] - layout.positions[rank]) * error
        ranks.threshold[rank] += max(1 / rounds, _LEAST_RATE) * ((above + below) / 2 - ranks.threshold[rank])
    return promise
