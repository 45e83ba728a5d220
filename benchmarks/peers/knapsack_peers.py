"""OR-Tools' knapsack solvers, for 0/1 problems in which one limit matters."""

from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.meter import timed
from benchmarks.peers.peer import Peer, PeerAttempt, integers, whole_scale
from benchmarks.records import Entry, ObjectiveAndBound
from optrec.program.matrix import Matrix

_CELLS_A_SECOND = 4e9
"""About twice what the dynamic programs reach."""


def _solve(kind: str, matrix: Matrix, limit: float) -> PeerAttempt:
    from ortools.algorithms.python import knapsack_solver

    (rows,) = (rows for rows in matrix.limits.values() if np.isfinite(rows.upper).any())
    scale = whole_scale(rows.weight)
    weight = np.zeros(len(matrix.value))
    weight[rows.column] = rows.weight
    values = integers(np.maximum(matrix.value, 0), whole_scale(matrix.value))
    weights = integers(weight, scale)
    capacity = int(rows.upper[0] * scale + 1e-6)
    if _hopeless(kind, weights, capacity, limit):
        return PeerAttempt(ObjectiveAndBound(), limit)
    solver = knapsack_solver.KnapsackSolver(getattr(knapsack_solver.SolverType, f"KNAPSACK_{kind}_SOLVER"), kind)
    solver.set_time_limit(limit)

    def solve() -> None:
        solver.init(values, [weights], [capacity])
        solver.solve()

    _, seconds = timed(solve)
    picked = [solver.best_solution_contains(item) for item in range(len(values))]
    return PeerAttempt.of(matrix, picked, solver.is_solution_optimal() and seconds <= limit, seconds)


def _hopeless(kind: str, weights: list[int], capacity: int, limit: float) -> bool:
    """The dynamic programs cannot be stopped, so they are not started where they could not finish."""
    cells = len(weights) * capacity
    picks = len(weights) * min(capacity / max(sum(weights), 1), 1)
    # The plain one fills a smaller table again for each item that it picks.
    work = {"DIVIDE_AND_CONQUER": cells, "DYNAMIC_PROGRAMMING": cells * max(picks / 6, 1)}.get(kind, 0)
    return work > _CELLS_A_SECOND * limit or (kind == "64ITEMS" and len(weights) > 64)


def _algorithms(**kinds: str) -> list[Peer]:
    return [Peer(f"OR-Tools {name}", partial(_solve, kind), "ortools") for kind, name in kinds.items()]


DEDICATED = _algorithms(
    MULTIDIMENSION_BRANCH_AND_BOUND="branch and bound",
    DIVIDE_AND_CONQUER="divide and conquer",
    DYNAMIC_PROGRAMMING="DP",
)
_PUNCTUAL = [*_algorithms(**{"64ITEMS": "64 items"}), *DEDICATED, *_algorithms(MULTIDIMENSION_CP_SAT="CP-SAT")]
"""Those that keep to a time limit."""
_SCIP = _algorithms(MULTIDIMENSION_SCIP_MIP="SCIP")
"""It overruns a time limit by seconds, so it is tried only where the limit is a second or more."""


def fastest(matrix: Matrix, limit: float) -> Entry:
    """The first algorithm to a proof, or else the one with the best answer. Each has the time of the best so far."""
    entries = []
    peers = [*_PUNCTUAL, *_SCIP] if limit >= 1 else _PUNCTUAL
    for peer in peers:
        entry = peer.run({0: matrix}, limit)
        entries.append(entry)
        if entry.proven:
            limit = entry.seconds
    proofs = [entry for entry in entries if entry.proven]
    if proofs:
        return replace(min(proofs, key=lambda entry: entry.seconds), name="OR-Tools")
    return replace(max(entries, key=lambda entry: entry.answers["objective"].max()), name="OR-Tools")
