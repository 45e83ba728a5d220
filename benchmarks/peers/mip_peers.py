"""General solvers: HiGHS, CP-SAT, and those that PuLP and Pyomo reach."""

import math
from collections.abc import Iterator
from functools import partial

import highspy
import numpy as np

from benchmarks.meter import solver_clock, timed
from benchmarks.peers.peer import Peer, PeerAttempt, integers, whole_scale
from benchmarks.records import ObjectiveAndBound
from optrec.core.arrays import Floats, Ints
from optrec.program.matrix import Matrix
from optrec.program.rows import SparseRows
from optrec.solvers.adapters.library import LibrarySettings, load
from optrec.solvers.linear import Linear
from optrec.solvers.protocol import Status

_HUGE = 2**60


def _highs(matrix: Matrix, limit: float, *, relaxed: bool = False) -> PeerAttempt:
    solver = highspy.Highs()
    count = len(matrix.value)
    options = {"output_flag": False, "threads": 1, "mip_rel_gap": 0.0, "time_limit": float(limit)}
    for name, setting in options.items():
        solver.setOptionValue(name, setting)
    solver.addCols(count, -matrix.value, np.zeros(count), matrix.copies, 0, [], [], [])
    if not relaxed:
        solver.changeColsIntegrality(count, np.arange(count), (~matrix.is_continuous).astype(np.uint8))
    for rows in matrix.limits.values():
        starts = np.searchsorted(rows.row, np.arange(len(rows.lower)))
        solver.addRows(
            len(starts), rows.lower.copy(), rows.upper.copy(), len(rows.row), starts, rows.column, rows.weight
        )
    _, seconds = timed(solver.run)
    info = solver.getInfo()
    status = solver.getModelStatus()
    kinds = highspy.HighsModelStatus
    if relaxed:
        bound = -info.objective_function_value if status == kinds.kOptimal else math.inf
        return PeerAttempt(ObjectiveAndBound(bound=bound), seconds)
    if status == kinds.kModelEmpty:
        return _without_columns(matrix, seconds)
    x = solver.getSolution().col_value if info.primal_solution_status == highspy.kSolutionStatusFeasible else None
    bound = math.inf if x is None else -info.mip_dual_bound
    return PeerAttempt.of(matrix, x, status in (kinds.kOptimal, kinds.kInfeasible), seconds, bound)


def _without_columns(matrix: Matrix, seconds: float) -> PeerAttempt:
    """Solvers ignore the rows of an empty model."""
    return PeerAttempt.of(matrix, None if matrix.broken(matrix.candidate) else [], True, seconds)


def _each_row(rows: SparseRows) -> Iterator[tuple[Ints, Floats, float, float]]:
    """The columns, weights, lower bound and upper bound."""
    starts = np.searchsorted(rows.row, np.arange(len(rows.lower) + 1))
    for start, end, lower, upper in zip(starts, starts[1:], rows.lower, rows.upper, strict=False):
        yield rows.column[start:end], rows.weight[start:end], float(lower), float(upper)


def _cp_sat(matrix: Matrix, limit: float) -> PeerAttempt:
    from ortools.sat.python import cp_model

    model = cp_model.CpModel()
    total = cp_model.LinearExpr.weighted_sum
    x = [model.new_int_var(0, int(copies), "") for copies in matrix.copies]
    for rows in matrix.limits.values():
        scale = whole_scale(rows.weight)
        for columns, weight, lower, upper in _each_row(rows):
            least = math.ceil(max(lower * scale - 1e-6, -_HUGE))
            most = math.floor(min(upper * scale + 1e-6, _HUGE))
            model.add_linear_constraint(total([x[column] for column in columns], integers(weight, scale)), least, most)
    scale = whole_scale(matrix.value)
    model.maximize(total(x, integers(matrix.value, scale)))
    solver = cp_model.CpSolver()
    solver.parameters.num_workers, solver.parameters.max_time_in_seconds = 1, limit
    solver.parameters.catch_sigint_signal = False  # it would swallow Ctrl-C
    status = solver.solve(model)
    if status not in (cp_model.OPTIMAL, cp_model.FEASIBLE):
        return PeerAttempt.of(matrix, None, status == cp_model.INFEASIBLE, solver.wall_time)
    found = [solver.value(variable) for variable in x]
    bound = solver.best_objective_bound / scale
    return PeerAttempt.of(matrix, found, status == cp_model.OPTIMAL, solver.wall_time, bound)


def _through(module: str, solver: str, matrix: Matrix, limit: float) -> PeerAttempt:
    """Solves the plain model in PuLP or Pyomo, by the calls that optrec's adapter makes."""
    if not len(matrix.value):
        return _without_columns(matrix, 0.0)
    problem = Linear()
    problem.add_columns([f"x{at}" for at in range(len(matrix.value))], matrix.value, matrix.copies)
    for rows in matrix.limits.values():
        for sign in (-1, 1):
            problem.add_rows(rows, sign)
    problem.fill_empty_rows()
    library = load(module)
    model, variables = library.build(problem)
    name = library.resolve(solver)
    with solver_clock() as spent:
        status = library.run(model, name, LibrarySettings(0.0, 0.0, limit, lambda: False))
    x = library.values(variables)[: len(matrix.value)] if status in (Status.FEASIBLE, Status.OPTIMAL) else None
    return PeerAttempt.of(matrix, x, status >= Status.OPTIMAL, sum(spent))


HIGHS = Peer("HiGHS", _highs)
RELAXATION = Peer("HiGHS's relaxation", partial(_highs, relaxed=True))
CP_SAT = Peer("CP-SAT", _cp_sat, "ortools")
PULP = Peer("PuLP with CBC", partial(_through, "pulp", "cbc"), "pulp", "cbc")
PYOMO = Peer("Pyomo with HiGHS", partial(_through, "pyomo", "highs"), "pyomo", "highs")
