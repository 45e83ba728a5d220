"""HiGHS, through highspy."""

from collections.abc import Sequence
from typing import Any

import highspy
import numpy as np

from optrec import decimals
from optrec.arrays import Floats
from optrec.formulate.program import Program
from optrec.solvers import mip, whole
from optrec.solvers.matrix import flatten
from optrec.solvers.protocol import Effort, Solution, Stop

# A rounded answer can be out by this tolerance times the largest weight, which must stay well below 1.
OPTIONS = {"output_flag": False, "threads": 1, "mip_feasibility_tolerance": 1e-8}


def solve(program: Program, effort: Effort) -> Solution:
    return mip.solve(program, effort, "highs", Highs)


def shadow_prices(program: Program, effort: Effort) -> dict[str, Floats]:
    """What one more unit of each row of a lone block is worth in its linear relaxation. NaN if time runs out."""
    matrix, lp = flatten(program, tighten=False), highspy.Highs()
    for name, setting in (OPTIONS | {"time_limit": max(effort.clock.with_grace().left, 0.0)}).items():
        lp.setOptionValue(name, setting)
    value, scale, _ = whole.objective(matrix.value) if matrix.value.any() else (matrix.value, 1.0, True)
    lp.addCols(len(value), -value, np.zeros(len(value)), matrix.copies, 0, [], [], [])
    units = {name: decimals.largest(rows.weight) or 1.0 for name, rows in matrix.limits.items()}
    for name, rows in matrix.limits.items():
        lower, upper, weight = (numbers / units[name] for numbers in (rows.lower, rows.upper, rows.weight))
        lp.addRows(
            len(lower), lower, upper, len(weight), np.searchsorted(rows.row, range(len(lower))), rows.column, weight
        )
    _run(lp)
    solved = lp.getModelStatus() == highspy.HighsModelStatus.kOptimal
    duals = -np.array(lp.getSolution().row_dual) / scale if solved else np.full(lp.getNumRow(), np.nan)
    prices = {name: np.zeros(limit.groups) for name, limit in program.limits.items()}
    for name, rows in matrix.limits.items():
        prices[name][rows.group], duals = duals[: len(rows.group)] / units[name], duals[len(rows.group) :]
    return prices


def relaxed_bound(value: Floats, upper: Floats, rows: Sequence[whole.Caps], effort: Effort) -> float:
    """What a model is worth at most if its variables may be fractions. Infinite if time runs out."""
    return Highs(effort, Stop()).relaxed(value, upper, rows)


class Highs:
    largest_weight, blur = 2.0**20, 0.0

    def __init__(self, effort: Effort, stop: Stop) -> None:
        self._highs, self._effort = highspy.Highs(), effort
        self._set(**OPTIONS)
        self._highs.cbMipInterrupt.subscribe(lambda event: event.interrupt(stop.is_set()))

    def add_columns(self, value: Floats, upper: Floats) -> None:
        first, count = self._highs.getNumCol(), len(value)
        _checked(self._highs.addCols(count, -value, np.zeros(count), upper, 0, [], [], []))
        _checked(self._highs.changeColsIntegrality(count, np.arange(first, first + count), np.ones(count, np.uint8)))

    def add_rows(self, caps: whole.Caps) -> None:
        count = len(caps.cap)
        starts, lower = np.searchsorted(caps.row, np.arange(count)), np.full(count, -np.inf)
        _checked(self._highs.addRows(count, lower, caps.cap, len(caps.row), starts, caps.column, caps.weight))

    def run(self, relative_gap: float, absolute_gap: float) -> mip.Run:
        self._set(mip_rel_gap=relative_gap, mip_abs_gap=absolute_gap, time_limit=max(self._effort.clock.left, 0.0))
        if self._effort.mip_work is not None:
            self._set(mip_max_nodes=1 + self._effort.mip_work // (self._highs.getNumNz() + 500))
        _run(self._highs)
        if self._highs.getModelStatus() == highspy.HighsModelStatus.kInfeasible:
            return mip.Run(None, -np.inf)
        info = self._highs.getInfo()
        found = info.valid and info.primal_solution_status == highspy.kSolutionStatusFeasible
        bound = -info.mip_dual_bound if info.valid and np.isfinite(info.mip_dual_bound) else np.inf
        return mip.Run(np.array(self._highs.getSolution().col_value) if found else None, bound)

    def relaxed(self, value: Floats, upper: Floats, rows: Sequence[whole.Caps]) -> float:
        self.add_columns(value, upper)
        for caps in rows:
            self.add_rows(caps)
        self._set(solve_relaxation=True, time_limit=max(self._effort.clock.with_grace().left, 0.0))
        _run(self._highs)
        if self._highs.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            return np.inf
        bound = -float(self._highs.getObjectiveValue())
        return bound + 1e-7 * abs(bound)

    def _set(self, **options: object) -> None:
        for name, setting in options.items():
            _checked(self._highs.setOptionValue(name, setting))


def _run(highs: Any) -> None:
    # HiGHS refuses to change its number of threads, which the caller's own use of it may have set already.
    if highs.run() == highspy.HighsStatus.kError and highs.getModelStatus() == highspy.HighsModelStatus.kNotset:
        highs.setOptionValue("threads", 0)
        highs.run()


def _checked(status: Any) -> None:
    if status == highspy.HighsStatus.kError:
        raise RuntimeError("HiGHS refused the model.")
