"""OR-Tools' minimum-cost flow, for campaigns whose limits only cap counts."""

from typing import Any

import numpy as np

from benchmarks.meter import measured
from benchmarks.peers.peer import whole_scale
from benchmarks.records import Entry, ObjectiveAndBound, answers
from optrec.program.fields import Level
from optrec.program.limits import GroupedSum
from optrec.program.program import Program

_SHAPE = [(False, True), (False, False), (True, False)]
"""Whether each limit is shared, and whether it is a total: a user's size, a user's groups, and shared groups."""


def as_flow(program: Program) -> Entry | None:
    """Nothing, unless the program is a flow."""
    from ortools.graph.python import min_cost_flow

    limits = sorted(program.sums.values(), key=lambda limit: (limit.shared, not limit.is_total))
    counts = all(limit.weight.level is Level.CONSTANT and not limit.needs_picks for limit in limits)
    if not counts or [(limit.shared, limit.is_total) for limit in limits] != _SHAPE:
        return None
    flow = min_cost_flow.SimpleMinCostFlow()
    scale = whole_scale(program.value)
    _build(flow, program, scale, *limits)
    status, cost = measured(flow.solve, repeats=3)
    best = -flow.optimal_cost() / scale
    answer = ObjectiveAndBound(best, best) if status == flow.OPTIMAL else ObjectiveAndBound()
    return Entry("OR-Tools flow", cost, answers([answer]))


def _build(flow: Any, program: Program, scale: float, size: GroupedSum, variety: GroupedSum, stock: GroupedSum) -> None:
    """A slot flows from its user, through one of the user's groups and an item, to the sink. Or it stays empty."""
    each = program.candidates.each
    user = program.block_of()
    users = np.arange(program.blocks)
    pairs, pair = np.unique(user * variety.groups + each(variety.group), return_inverse=True)
    owner, group = np.divmod(pairs, variety.groups)
    first_item = len(users) + len(pairs)
    items = np.arange(stock.groups)
    sink = first_item + len(items)
    slots = size.bounds(users, np.zeros_like(users))[1]
    # Each is a set of arcs: their tails, heads, capacities and unit costs.
    arcs: list[tuple[Any, ...]] = [
        (owner, len(users) + np.arange(len(pairs)), variety.bounds(owner, group)[1], 0),
        (len(users) + pair, first_item + each(stock.group), each(program.copies), -np.rint(program.value * scale)),
        (first_item + items, sink, stock.bounds(np.zeros_like(items), items)[1], 0),
        (users, sink, slots, 0),
    ]
    for arc in arcs:
        flow.add_arcs_with_capacity_and_unit_cost(*(part.astype(np.int64) for part in np.broadcast_arrays(*arc)))
    flow.set_nodes_supplies(np.append(users, sink), np.append(slots, -slots.sum()).astype(np.int64))
