"""Makes an exact Solver of any solver that a library can run, and decides how far to believe it."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from optrec.core.arrays import Bools, Floats
from optrec.core.errors import InputError
from optrec.effort import Effort, Stop
from optrec.program.program import Program
from optrec.program.rows import SparseRows
from optrec.solvers import highs, mip
from optrec.solvers.adapters.library import LibrarySettings, family, load
from optrec.solvers.linear import Inequality, Linear
from optrec.solvers.mip_backend import BackendRun
from optrec.solvers.protocol import Solution, Status

_LARGEST_WEIGHT = 2.0**14
"""Not every solver lets its tolerances be set, and GLPK takes 0.99999 for 1."""
_GLPK_BLUR = 2e-7
"""GLPK drops a branch that promises less than 1e-7 more, and has no option to stop that."""
_USUAL_GAP = 1e-4
_CBC_LONGEST = 1e8
"""CBC reports quantities to eight digits."""
_OVERHEAD = 2.0
"""The time that a library spends around a solver's run, as a multiple of the time that it takes to build the model."""


@dataclass(frozen=True)
class Adapter:
    """It holds only names, so that it can travel to a worker."""

    library: str
    solver: str

    def __str__(self) -> str:
        return f"{self.library}:{self.solver}"

    def __call__(self, program: Program, effort: Effort, /) -> Solution:
        return mip.solve(program, effort, str(self), partial(_LibraryBackend, self))

    @property
    def blur(self) -> float:
        """The share by which an answer that the solver calls optimal may fall short, even with no gap allowed."""
        if family(self.solver) == "glpk":
            return _GLPK_BLUR
        return 0.0 if load(self.library).closes_gap(self.solver) else _USUAL_GAP

    def run(self, model: Any, gaps: tuple[float, float], effort: Effort, stop: Stop) -> Status:
        """Solves a library's model. A claim of proof that comes as time runs out is not believed.

        After a time-out, CBC may say that a feasible model is infeasible.
        """
        seconds = effort.clock.left
        start = time.monotonic()
        if seconds <= 0:
            return Status.UNKNOWN
        settings = LibrarySettings(*gaps, None if seconds == np.inf else seconds, stop.is_set)
        try:
            claim = load(self.library).run(model, self.solver, settings)
        except Exception:
            if effort.clock.left <= 0:  # Ctrl-C also reaches a solver's process, and may end it
                return Status.UNKNOWN
            raise
        if effort.clock.left > 0 and time.monotonic() - start < 0.9 * seconds:
            return claim
        return Status.FEASIBLE if claim in (Status.FEASIBLE, Status.OPTIMAL) else Status.UNKNOWN

    def bound(self, value: Floats, x: Floats, gaps: tuple[float, float]) -> float:
        """What follows from the solver's calling x optimal."""
        relative, absolute = gaps if load(self.library).closes_gap(self.solver) else (0.0, 0.0)
        objective = float(value @ x)
        # Solvers differ on whether a gap is a share of the answer or of the bound. This covers both.
        headroom = max(abs(objective) * relative / (1 - relative), absolute)
        if family(self.solver) == "cbc":
            headroom += float(abs(value) @ np.where(x >= _CBC_LONGEST, x, 0)) * 30 / _CBC_LONGEST
        return objective + headroom


@cache
def adapter(library: str, name: str) -> Adapter:
    """Finds a solver, HiGHS by default, and tries it on a tiny model so that a bad licence shows at once."""
    found = Adapter(library, load(library).resolve(name or "highs"))
    # The relaxation takes two thirds of the second column, which shows up a solver of continuous models.
    trial = Linear(rows=[Inequality("r0", [0, 1], [2.0, 3.0], 4.0)])
    trial.add_columns(["x0", "x1"], np.array([3.0, 4.0]), np.ones(2))
    model, variables = load(library).build(trial)
    effort = Effort()
    claims = []
    try:
        effort.run(lambda model, stop: claims.append(found.run(model, (0.0, 0.0), effort, stop)), [model])
    except Exception as error:
        raise InputError(f"The solver {found} does not run: {error}. Check its installation and licence.") from error
    if claims != [Status.OPTIMAL] or not np.allclose(load(library).values(variables), [0, 1], atol=1e-4):
        raise InputError(f"The solver {found} did not solve a tiny model of whole numbers. Choose a MIP solver.")
    return found


class _LibraryBackend:
    """Gathers the model, and builds it in the library for each run. Most blocks need only one."""

    largest_weight = _LARGEST_WEIGHT

    def __init__(self, adapter: Adapter, effort: Effort, stop: Stop) -> None:
        self._adapter = adapter
        self._effort = effort
        self._stop = stop
        self._linear = Linear()
        self._rows: list[SparseRows] = []
        self._hopeless = False
        self.blur = adapter.blur

    def add_columns(self, value: Floats, upper: Floats, is_continuous: Bools | bool = False) -> None:
        first = len(self._linear.value)
        names = [f"x{column}" for column in range(first, first + len(value))]
        self._linear.add_columns(names, value, upper, is_continuous)

    def add_rows(self, rows: SparseRows) -> None:
        """Rows that always hold, or never do, are settled here: libraries mishandle empty rows and huge bounds."""
        if not len(rows):
            return
        least, most = rows.reach(self._linear.upper)
        self._hopeless |= bool((least > rows.upper).any() or (most < rows.lower).any())
        self._rows.append(rows)
        self._linear.add_rows(replace(rows, upper=np.where(most > rows.upper, rows.upper, np.inf)), 1)
        if (least < rows.lower).any():
            self._linear.add_rows(replace(rows, lower=np.where(least < rows.lower, rows.lower, -np.inf)), -1)

    def run(
        self,
        relative_gap: float,
        absolute_gap: float,
        start: Floats | None,
        report: Callable[[BackendRun], None] | None = None,
    ) -> BackendRun:
        linear = self._linear
        library = load(self._adapter.library)
        gaps = (relative_gap, absolute_gap)
        if self._hopeless:
            return BackendRun(None, -np.inf)
        if not linear.rows:
            best = np.where(linear.value > 0, linear.upper, 0)
            return BackendRun(best, float(linear.value @ best))
        before = time.monotonic()
        model, variables = library.build(linear)
        # A solver's limit leaves out passing the model to it and reading its answer, which are slower than building.
        clock = self._effort.clock
        overhead = min(_OVERHEAD * (time.monotonic() - before) / max(clock.left, 1e-9), 0.5)
        try:
            claim = self._adapter.run(model, gaps, replace(self._effort, clock=clock.share(1 - overhead)), self._stop)
        except Exception as error:  # one failure must not cost the other users their answers
            logging.getLogger("optrec").warning("The solver %s failed: %s", self._adapter, error)
            claim = Status.UNKNOWN
        if claim is Status.INFEASIBLE:
            return BackendRun(None, -np.inf)
        # A library leaves out a variable that has no value and is in no row.
        x = None if claim is Status.UNKNOWN else self._rounded(np.nan_to_num(library.values(variables)))
        if x is not None and claim is Status.OPTIMAL:
            return BackendRun(x, self._adapter.bound(linear.value, x, gaps))
        if report is not None:
            report(BackendRun(x, np.inf))
        # The libraries do not pass on every solver's bound, and give some with the wrong sign.
        return BackendRun(x, highs.relaxed_bound(linear.value, linear.upper, self._rows, self._effort))

    def _rounded(self, values: Floats) -> Floats:
        x = np.rint(values)
        if family(self._adapter.solver) == "cbc":
            x = np.where(x >= _CBC_LONGEST, np.floor(x * (1 - 10 / _CBC_LONGEST)), x)  # it may have been rounded up
        return np.where(self._linear.is_continuous, values, x)
