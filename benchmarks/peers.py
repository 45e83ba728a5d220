"""The same problems, put to other solvers as a careful user would. Only their solve time is counted."""

from typing import Any, NamedTuple

import highspy
import numpy as np
from ortools.algorithms.python import knapsack_solver
from ortools.sat.python import cp_model

from benchmarks.harness import timed
from optrec import decimals
from optrec.arrays import Floats
from optrec.solvers.matrix import Matrix

_KNAPSACK_SOLVERS = {
    "64 items": "64ITEMS",
    "branch and bound": "MULTIDIMENSION_BRANCH_AND_BOUND",
    "CP-SAT": "MULTIDIMENSION_CP_SAT",
    "SCIP": "MULTIDIMENSION_SCIP_MIP",
    "divide and conquer": "DIVIDE_AND_CONQUER",
    "DP": "DYNAMIC_PROGRAMMING",
}
_CELLS_A_SECOND = 4e9


class Outcome(NamedTuple):
    objective: float | None
    proven: bool
    """Whether it proved that the objective is optimal, or that there is none."""
    seconds: float


def highs(matrix: Matrix, time_limit: float = np.inf, *, relaxed: bool = False) -> Outcome:
    """Plain HiGHS on one thread, with no gap allowed."""
    solver, count = highspy.Highs(), len(matrix.value)
    options = {"output_flag": False, "threads": 1, "mip_rel_gap": 0.0, "time_limit": float(time_limit)}
    for name, setting in options.items():
        solver.setOptionValue(name, setting)
    solver.addCols(count, -matrix.value, np.zeros(count), matrix.copies, 0, [], [], [])
    if not relaxed:
        solver.changeColsIntegrality(count, np.arange(count), np.ones(count, dtype=np.uint8))
    for rows in matrix.limits.values():
        starts = np.searchsorted(rows.row, np.arange(len(rows.lower)))
        solver.addRows(
            len(starts), rows.lower.copy(), rows.upper.copy(), len(rows.row), starts, rows.column, rows.weight
        )
    _, seconds = timed(solver.run)
    info, status = solver.getInfo(), highspy.HighsModelStatus
    found = info.primal_solution_status == highspy.kSolutionStatusFeasible
    proven = solver.getModelStatus() in (status.kOptimal, status.kInfeasible, status.kModelEmpty)
    return Outcome(-info.objective_function_value if found else None, proven, seconds)


def cp_sat(matrix: Matrix, time_limit: float = np.inf) -> Outcome:
    """OR-Tools' CP-SAT on one worker, with the numbers scaled to integers."""
    model = cp_model.CpModel()
    x = [model.new_int_var(0, int(copies), "") for copies in matrix.copies]
    for rows in matrix.limits.values():
        scale = whole_scale(rows.weight)
        lower = np.clip(np.ceil(rows.lower * scale - 1e-6), -(2**60), 2**60)
        upper = np.clip(np.floor(rows.upper * scale + 1e-6), -(2**60), 2**60)
        starts = np.searchsorted(rows.row, np.arange(len(lower) + 1))
        for row in range(len(lower)):
            entries = slice(starts[row], starts[row + 1])
            weights = np.rint(rows.weight[entries] * scale).astype(np.int64).tolist()
            total = cp_model.LinearExpr.weighted_sum([x[column] for column in rows.column[entries]], weights)
            model.add_linear_constraint(total, int(lower[row]), int(upper[row]))
    values = np.rint(matrix.value * whole_scale(matrix.value)).astype(np.int64).tolist()
    model.maximize(cp_model.LinearExpr.weighted_sum(x, values))
    solver = cp_model.CpSolver()
    solver.parameters.num_workers, solver.parameters.max_time_in_seconds = 1, time_limit
    status = solver.solve(model)
    found = status in (cp_model.OPTIMAL, cp_model.FEASIBLE)
    objective = float(matrix.value @ [solver.value(variable) for variable in x]) if found else None
    return Outcome(objective, status in (cp_model.OPTIMAL, cp_model.INFEASIBLE), solver.wall_time)


def whole_scale(numbers: Floats) -> float:
    """What makes the numbers whole, or else keeps nine digits of the largest."""
    top = decimals.largest(numbers) or 1.0
    scale = decimals.whole_scale(decimals.rounded(numbers, decimals.COMPUTED_DIGITS))
    return scale if scale is not None and (scale <= 100 or scale * top < 1e9) else 1e9 / top


def knapsack_solvers(matrix: Matrix, time_limit: float) -> tuple[str, Outcome]:
    """The fastest of OR-Tools' knapsack solvers to prove a 0/1 problem with one limit, and its name."""
    (rows,) = matrix.limits.values()
    scale, weight = whole_scale(rows.weight), np.zeros(len(matrix.value))
    weight[rows.column] = rows.weight
    values, weights = (
        np.rint(x).astype(np.int64).tolist() for x in (matrix.value * whole_scale(matrix.value), weight * scale)
    )
    capacity = int(rows.upper[0] * scale)
    best = "none", Outcome(None, False, time_limit)
    for name, kind in _KNAPSACK_SOLVERS.items():
        # The two dynamic programs cannot be stopped, so they are skipped where they could not finish.
        hopeless = name in ("DP", "divide and conquer") and len(values) * capacity > _CELLS_A_SECOND * best[1].seconds
        if hopeless or (name == "64 items" and len(values) > 64):
            continue
        solver = knapsack_solver.KnapsackSolver(getattr(knapsack_solver.SolverType, f"KNAPSACK_{kind}_SOLVER"), name)
        solver.set_time_limit(best[1].seconds)

        def solve(solver: Any = solver) -> None:
            solver.init(values, [weights], [capacity])
            solver.solve()

        _, seconds = timed(solve)
        if solver.is_solution_optimal() and seconds < best[1].seconds:
            picked = [solver.best_solution_contains(item) for item in range(len(values))]
            best = name, Outcome(float(matrix.value @ picked), True, seconds)
    return best
