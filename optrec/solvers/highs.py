"""HiGHS, through highspy."""

import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

import highspy
import numpy as np

from optrec import decimals
from optrec.arrays import Floats
from optrec.clock import GRACE
from optrec.effort import Effort, Stop
from optrec.formulate.program import Program
from optrec.solvers import mip, whole
from optrec.solvers.matrix import flatten
from optrec.solvers.protocol import Solution

# Its tolerances stay as they are: with tighter ones it prunes answers that it should keep.
OPTIONS = {"output_flag": False, "threads": 1}
_SLOW_TO_STOP = 2_000
"""With more nonzeros than this, HiGHS can go seconds without looking for a request to stop."""


def solve(program: Program, effort: Effort) -> Solution:
    return mip.solve(program, effort, "highs", Highs)


def shadow_prices(program: Program, effort: Effort) -> dict[str, Floats]:
    """What one more unit of each row of a lone block is worth in its linear relaxation. NaN if time runs out."""
    matrix, lp = flatten(program, tighten=False), Highs(effort, Stop())
    value, scale, _ = whole.objective(matrix.value) if matrix.value.any() else (matrix.value, 1.0, True)
    lp.add_columns(value, matrix.copies)
    units = {name: decimals.largest(rows.weight) or 1.0 for name, rows in matrix.limits.items()}
    for name, rows in matrix.limits.items():
        lower, upper, weight = (numbers / units[name] for numbers in (rows.lower, rows.upper, rows.weight))
        lp.add_rows(whole.Caps(rows.row, rows.column, weight, upper), lower)
    duals = lp.relax().prices / scale
    prices = {name: np.zeros(limit.groups) for name, limit in program.limits.items()}
    for name, rows in matrix.limits.items():
        prices[name][rows.group], duals = duals[: len(rows.group)] / units[name], duals[len(rows.group) :]
    return prices


def relaxed_bound(value: Floats, upper: Floats, rows: Sequence[whole.Caps], effort: Effort) -> float:
    """What a model is worth at most if its variables may be fractions. Infinite if time runs out."""
    lp = Highs(effort, Stop())
    lp.add_columns(value, upper)
    for caps in rows:
        lp.add_rows(caps)
    return lp.relax().bound


class Relaxation(NamedTuple):
    bound: float
    prices: Floats


class Highs:
    largest_weight, blur = 2.0**16, 0.0

    def __init__(self, effort: Effort, stop: Stop) -> None:
        self._highs, self._effort, self._stop = highspy.Highs(), effort, stop
        self._abandoned = False
        self._set(**OPTIONS)
        self._highs.cbMipInterrupt.subscribe(lambda event: event.interrupt(stop.is_set()))

    def add_columns(self, value: Floats, upper: Floats) -> None:
        if self._abandoned:
            return
        first, count = self._highs.getNumCol(), len(value)
        _checked(self._highs.addCols(count, -value, np.zeros(count), upper, 0, [], [], []))
        _checked(self._highs.changeColsIntegrality(count, np.arange(first, first + count), np.ones(count, np.uint8)))

    def add_rows(self, caps: whole.Caps, floors: Floats | None = None) -> None:
        if self._abandoned:
            return
        count = len(caps.cap)
        starts, lower = (
            np.searchsorted(caps.row, np.arange(count)),
            np.full(count, -np.inf) if floors is None else floors,
        )
        _checked(self._highs.addRows(count, lower, caps.cap, len(caps.row), starts, caps.column, caps.weight))

    def run(self, relative_gap: float, absolute_gap: float) -> mip.Run:
        if self._stop.is_set() or self._abandoned:
            return mip.Run(None, np.inf)
        self._set(mip_rel_gap=relative_gap, mip_abs_gap=absolute_gap, time_limit=max(self._effort.clock.left, 0.0))
        if self._effort.mip_work is not None:
            self._set(mip_max_nodes=1 + self._effort.mip_work // (self._highs.getNumNz() + 500))
        if self._highs.getNumNz() <= _SLOW_TO_STOP:
            _run(self._highs)
        elif (abandoned := self._run_aside()) is not None:
            return abandoned
        status, info = self._highs.getModelStatus(), self._highs.getInfo()
        if status == highspy.HighsModelStatus.kInfeasible:
            return mip.Run(None, -np.inf)
        found = info.valid and info.primal_solution_status == highspy.kSolutionStatusFeasible
        bound = -info.mip_dual_bound if info.valid and np.isfinite(info.mip_dual_bound) else np.inf
        if status != highspy.HighsModelStatus.kOptimal:
            bound += 1 + 1e-7 * abs(bound)  # midway, it may have rounded its bound down one step too far
        return mip.Run(np.array(self._highs.getSolution().col_value) if found else None, bound)

    def _run_aside(self) -> mip.Run | None:
        """Runs on a thread of its own. If that does not stop when asked, leaves it to, and returns its best so far."""
        latest = [mip.Run(None, np.inf)]

        def keep(event: Any) -> None:
            latest[0] = mip.Run(np.array(event.data_out.mip_solution), np.inf)

        self._highs.cbMipImprovingSolution.subscribe(keep)
        thread = threading.Thread(target=_run, args=(self._highs,), name="highs")
        thread.start()
        while thread.is_alive() and not self._stop.is_set():
            thread.join(0.05)
        thread.join(GRACE)
        self._abandoned = thread.is_alive()
        return latest[0] if self._abandoned else None

    def relax(self) -> Relaxation:
        self._set(solve_relaxation=True, time_limit=max(self._effort.clock.with_grace().left, 0.0))
        _run(self._highs)
        if self._highs.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            return Relaxation(np.inf, np.full(self._highs.getNumRow(), np.nan))
        bound = -float(self._highs.getObjectiveValue())
        return Relaxation(bound + 1e-7 * abs(bound), -np.array(self._highs.getSolution().row_dual))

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
