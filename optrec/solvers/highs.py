"""HiGHS, through highspy.

A run fixes the number of threads for all later runs that start from the same thread. So HiGHS is never run on the
caller's thread, where the caller may use it too.
"""

import itertools
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import highspy
import numpy as np

from optrec.core import decimals
from optrec.core.arrays import Bools, Floats
from optrec.core.clock import GRACE
from optrec.core.workers import on_another_thread
from optrec.effort import Effort, Stop
from optrec.program.matrix import Matrix, flatten
from optrec.program.program import Program
from optrec.program.rows import SparseRows
from optrec.solvers import continuous_variables, integer_scaling, mip
from optrec.solvers.mip_backend import BackendRun
from optrec.solvers.protocol import Solution

# Its tolerances stay as they are: with tighter ones it prunes answers that it should keep.
OPTIONS = {"output_flag": False, "threads": 1}
_SLOW_TO_STOP = 2_000
"""With more nonzeros than this, HiGHS can go seconds without looking for a request to stop."""
_CHECKS_FOR_A_NODE = 3
"""About how often HiGHS checks whether to stop, at an ordinary node."""
_NONZEROS_FOR_A_ROW = 50
"""A row slows the work between checks as much as so many nonzeros do."""
_ROOT_CHECKS = 60
"""The checks during its rounds of cuts and its first heuristics."""
_LEAST_ROOT_WORK = 1_500_000
_MOST_ROOT_WORK = 8_000_000
"""Where work is limited, these are the checks × nonzeros that the root node is sure of, and may not exceed."""
_SIMPLEX_WORK = 400_000_000
"""A relaxation that needs more pivots × columns than this is left to the interior point method."""
_SIMPLEX_COLUMNS = 50_000
"""With more columns, a single pivot on a long row can take seconds."""


class Relaxation(NamedTuple):
    """The optimum of a linear relaxation. If time ran out, the bound is infinite and the rest is NaN."""

    bound: float
    x: Floats
    prices: Floats


def solve(program: Program, effort: Effort) -> Solution:
    return mip.solve(program, effort, "highs", Highs)


def relax(matrix: Matrix, effort: Effort) -> tuple[Floats, dict[str, Floats]]:
    """The quantities at the optimum of the linear relaxation, and each limit's prices by row. NaN if there is none."""
    given, unit, _ = continuous_variables.rescaled(matrix)
    value, scale, _ = integer_scaling.objective(given.value) if given.value.any() else (given.value, 1.0, True)
    lp = Highs(effort, Stop())
    lp.add_columns(value, given.copies)
    divisors = {}
    for name, rows in matrix.limits.items():
        in_units = replace(rows, weight=rows.weight / unit[rows.column])
        divisors[name] = decimals.largest(in_units.weight) or 1.0
        lp.add_rows(in_units.divided(divisors[name]))
    optimum = lp.relax()
    ends = np.cumsum([len(rows) for rows in matrix.limits.values()], dtype=np.int64)
    by_limit = zip(matrix.limits, np.split(optimum.prices / scale, ends), strict=False)
    return optimum.x / unit, {name: prices / divisors[name] for name, prices in by_limit}


def shadow_prices(program: Program, effort: Effort) -> dict[str, Floats]:
    """What one more unit of each row of a single block is worth in its linear relaxation. NaN if time runs out."""
    matrix = flatten(program, tighten=False)
    return by_group(program, matrix, relax(matrix, _with_grace(effort))[1])


def by_group(program: Program, matrix: Matrix, prices: dict[str, Floats]) -> dict[str, Floats]:
    """Spreads the prices of a matrix's rows over all the groups of the program's limits."""
    spread = {name: np.zeros(limit.groups) for name, limit in program.limits.items()}
    for name, groups in spread.items():
        groups[matrix.limits[name].group] = prices[name]
    return spread


def relaxed_bound(value: Floats, upper: Floats, rows: Sequence[SparseRows], effort: Effort) -> float:
    """What a model is worth at most if its variables may be fractions. Infinite if time runs out."""
    lp = Highs(_with_grace(effort), Stop())
    lp.add_columns(value, upper)
    for some in rows:
        lp.add_rows(some)
    return lp.relax().bound


def _with_grace(effort: Effort) -> Effort:
    return replace(effort, clock=effort.clock.with_grace())


class Highs:
    largest_weight = 2.0**16
    blur = 0.0

    def __init__(self, effort: Effort, stop: Stop) -> None:
        self._highs = highspy.Highs()
        self._effort = effort
        self._stop = stop
        self._abandoned = False
        self._set(**OPTIONS)

    def add_columns(self, value: Floats, upper: Floats, is_continuous: Bools | bool = False) -> None:
        if self._abandoned:
            return
        first = self._highs.getNumCol()
        count = len(value)
        is_whole = np.where(np.broadcast_to(is_continuous, count), 0, 1).astype(np.uint8)
        _checked(self._highs.addCols(count, -value, np.zeros(count), upper, 0, [], [], []))
        _checked(self._highs.changeColsIntegrality(count, np.arange(first, first + count), is_whole))

    def add_rows(self, rows: SparseRows) -> None:
        if self._abandoned:
            return
        starts = np.searchsorted(rows.row, np.arange(len(rows)))
        lower, upper = np.array([rows.lower, rows.upper])  # highspy takes no broadcast arrays
        _checked(self._highs.addRows(len(rows), lower, upper, len(rows.row), starts, rows.column, rows.weight))

    def run(
        self,
        relative_gap: float,
        absolute_gap: float,
        start: Floats | None,
        report: Callable[[BackendRun], None] | None = None,
    ) -> BackendRun:
        """Call it on a worker thread."""
        if self._stop.is_set() or self._abandoned:
            return BackendRun(None, np.inf)
        self._set(mip_rel_gap=relative_gap, mip_abs_gap=absolute_gap, time_limit=max(self._effort.clock.left, 0.0))
        self._limit_work()
        if start is not None:
            self._highs.setSolution(len(start), np.arange(len(start), dtype=np.int32), start)
        if self._highs.getNumNz() <= _SLOW_TO_STOP:
            self._highs.run()
        elif (abandoned := self._run_aside(report)) is not None:
            return abandoned
        status = self._highs.getModelStatus()
        info = self._highs.getInfo()
        if status == highspy.HighsModelStatus.kInfeasible:
            return BackendRun(None, -np.inf)
        found = info.valid and info.primal_solution_status == highspy.kSolutionStatusFeasible
        bound = -info.mip_dual_bound if info.valid and np.isfinite(info.mip_dual_bound) else np.inf
        if status != highspy.HighsModelStatus.kOptimal:
            bound += 1 + 1e-7 * abs(bound)  # midway, it may have rounded its bound down one step too far
        return BackendRun(np.array(self._highs.getSolution().col_value) if found else None, bound)

    def _limit_work(self) -> None:
        """HiGHS can limit its nodes, but one node can take minutes. So its checks whether to stop are counted too."""
        work = self._effort.mip_work
        stop = self._stop
        checks = itertools.count()
        size = self._highs.getNumNz() + 500
        most = most_at_root = np.inf
        if work is not None:
            self._set(mip_max_nodes=1 + work // size)
            most = _CHECKS_FOR_A_NODE * work / (size + _NONZEROS_FOR_A_ROW * self._highs.getNumRow())
            most = max(most, min(_ROOT_CHECKS, _LEAST_ROOT_WORK / size))
            most_at_root = min(most, _MOST_ROOT_WORK / size)

        def interrupt(event: Any) -> None:
            allowed = most if event.data_out.mip_node_count else most_at_root
            event.interrupt(next(checks) > allowed or stop.is_set())

        self._highs.cbMipInterrupt.clear()
        self._highs.cbMipInterrupt.subscribe(interrupt)

    def _run_aside(self, report: Callable[[BackendRun], None] | None) -> BackendRun | None:
        """Runs on a thread of its own. If that does not stop when asked, leaves it to, and returns its best so far."""
        latest = [BackendRun(None, np.inf)]

        def keep(event: Any) -> None:
            latest[0] = BackendRun(np.array(event.data_out.mip_solution), np.inf)
            if report is not None:
                report(latest[0])

        self._highs.cbMipImprovingSolution.clear()
        self._highs.cbMipImprovingSolution.subscribe(keep)
        thread = threading.Thread(target=self._highs.run, name="highs")
        thread.start()
        while thread.is_alive() and not self._stop.is_set():
            thread.join(0.05)
        thread.join(GRACE)
        self._abandoned = thread.is_alive()
        return latest[0] if self._abandoned else None

    def relax(self) -> Relaxation:
        """Presolve is off, as it gains little here and can overrun the time limit."""
        highs, clock = self._highs, self._effort.clock
        columns = highs.getNumCol()
        for callback in (highs.cbSimplexInterrupt, highs.cbIpmInterrupt):
            callback.subscribe(lambda event: event.interrupt(clock.left <= 0))
        self._set(solve_relaxation=True, presolve="off")
        if columns <= _SIMPLEX_COLUMNS:
            self._set(solver="simplex", simplex_iteration_limit=_SIMPLEX_WORK // max(columns, 1))
            on_another_thread(highs.run)
        unfinished = (highspy.HighsModelStatus.kNotset, highspy.HighsModelStatus.kIterationLimit)
        if highs.getModelStatus() in unfinished and clock.left > 0:
            self._set(solver="ipm", simplex_iteration_limit=highspy.kHighsIInf)
            on_another_thread(highs.run)
        if highs.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            return Relaxation(np.inf, np.full(columns, np.nan), np.full(highs.getNumRow(), np.nan))
        bound = -float(highs.getObjectiveValue())
        solution = highs.getSolution()
        return Relaxation(bound + 1e-7 * abs(bound), np.array(solution.col_value), -np.array(solution.row_dual))

    def _set(self, **options: object) -> None:
        for name, setting in options.items():
            _checked(self._highs.setOptionValue(name, setting))


def _checked(status: Any) -> None:
    if status == highspy.HighsStatus.kError:
        raise RuntimeError("HiGHS refused the model.")
