"""The native solver: the kernels search, and HiGHS gets what they do not close."""

from dataclasses import replace

import numpy as np

from optrec.clock import Clock
from optrec.effort import Effort
from optrec.formulate.program import Program
from optrec.solvers import highs, shrink
from optrec.solvers.native.runner import Search, is_loaded
from optrec.solvers.protocol import Solution, Status

SLATE_WORK = 30_000_000
"""The steps for one of many blocks: about as long as HiGHS takes on a hard one."""
SHORT_WORK, LONG_WORK = 60_000_000, 2_000_000_000
"""The steps for the later searches of a lone block."""
_GLANCE_WORK = 10_000
_FEW_ROWS = 64
_FIRST_CORE = 2_000
_ENDLESS = 2**60


def solve(program: Program, effort: Effort) -> Solution:
    if program.lone:
        return _LoneBlock(program, effort).solve()
    solution, _ = Search(effort, SLATE_WORK)(program)
    solution.improve(program, solution.unsettled(program, effort.gap), lambda part: highs.solve(part, effort))
    return solution


def glance(program: Program, effort: Effort) -> Solution:
    """A search so short that it can run as plain Python. Compiled kernels, if loaded, give the same answers."""
    return Search(effort, _GLANCE_WORK, interpreted=not is_loaded())(program)[0]


def greedy(program: Program, effort: Effort) -> Solution:
    """Greedy's answers, with the bound of the linear relaxation. It is the last resort, so it always finishes."""
    solution, _ = Search(replace(effort, clock=Clock()), 0)(program)
    solution.solver[:] = "greedy"
    return solution


def first_work(program: Program) -> int:
    """The steps for a lone block's first search: enough to relax it a few times over."""
    return 2_000_000 + 100 * len(program.value) * len(program.limits)


class _LoneBlock:
    """One block that is the whole problem, and may be huge. The kernels and HiGHS take turns on it."""

    def __init__(self, program: Program, effort: Effort) -> None:
        self.program, self.effort = program, effort
        self.rows = program.rows
        self.solution, self.leftover = Search(self._turn(1.0), first_work(program))(program)

    def solve(self) -> Solution:
        if self._done():
            return self.solution
        whole, twins = self.program, shrink.Twins.of(self.program)
        self.program, self.solution.quantity = twins.program, twins.pooled(self.solution.quantity)
        self._search(SHORT_WORK, 0.5)
        # The kernels lead when rows are few and dense, and HiGHS, with its cuts, when they are many.
        if self.rows <= _FEW_ROWS and self.effort.clock.left < np.inf:
            self._ask_highs(0.05)
            self._search(_ENDLESS, 1.0)
        elif self.rows <= _FEW_ROWS:
            self._search(LONG_WORK, 1.0)
        self._ask_highs(1.0)
        self.program, self.solution.quantity = whole, twins.dealt(self.solution.quantity)
        return self.solution

    def _done(self) -> bool:
        return not len(self.solution.unsettled(self.program, self.effort.gap)) or self.effort.clock.left <= 0

    def _turn(self, share: float) -> Effort:
        return replace(self.effort, clock=self.effort.clock.share(share))

    def _search(self, work: int, share: float) -> None:
        if not self._done():
            start = self.solution.quantity if self.solution.answered[0] else None
            found, self.leftover = Search(self._turn(share), work, start)(self.program)
            self._adopt(found)

    def _adopt(self, found: Solution) -> None:
        self.solution.improve(self.program, np.zeros(1, dtype=np.int64), lambda _: found)

    def _ask_highs(self, share: float) -> None:
        """Gives HiGHS growing cores: the candidates that lose least by leaving the relaxed optimum."""
        effort, size = self._turn(share), _FIRST_CORE + 4 * min(self.rows, _FIRST_CORE // 2)
        while not self._done() and effort.clock.left > 0:
            self._adopt(self._core(size, effort))
            if effort.bounded or size >= np.isfinite(self.leftover.loss).sum():
                return
            size *= 4

    def _core(self, size: int, effort: Effort) -> Solution:
        program, (point, loss, relaxed) = self.program, self.leftover
        order = np.argsort(loss, kind="stable")
        size = min(size, int(np.isfinite(loss).sum()))
        free, fixed = np.sort(order[:size]), point.copy()
        fixed[free] = 0
        inner = highs.solve(shrink.core(program, free, fixed), effort)
        # An answer either stays within the core, or pays for a move outside it, or is one that the search conceded.
        best = float(self.solution.objective(program)[0])
        within = inner.bound[0] + program.worth(fixed)[0]
        outside = relaxed[0] - loss[order[size]] if size < len(loss) and np.isfinite(loss[order[size]]) else -np.inf
        bound = max(within, outside, best + self.effort.gap * abs(best) if np.isfinite(best) else best)
        fixed[free] = inner.quantity
        valid = inner.answered[0] and not program.broken(fixed)[0]
        status = Status.FEASIBLE if valid else Status.INFEASIBLE if bound == -np.inf else Status.UNKNOWN
        return Solution(fixed * valid, np.array([status], dtype=np.int8), np.array([bound]), inner.solver)
