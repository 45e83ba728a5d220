"""The native solver: the kernels search, and HiGHS gets what they do not close."""

from dataclasses import replace

import numpy as np

from optrec.core.clock import Clock
from optrec.effort import Effort
from optrec.program.program import Program
from optrec.solvers import cores, exact_spend, highs, many_blocks, relaxation, shrink
from optrec.solvers.cores import CoreSearch
from optrec.solvers.native.runner import INTERPRETED_SIZE, KernelSearch, is_available, is_loaded
from optrec.solvers.protocol import Solution

SLATE_WORK = 30_000_000
"""The steps for one of many blocks: about as long as HiGHS takes on a hard one."""
SHORT_WORK, LONG_WORK = 60_000_000, 2_000_000_000
"""The steps for the later searches of a single block."""
_GLANCE_WORK = 10_000
_FEW_ROWS = 64
_ENDLESS = 2**60


def solve(program: Program, effort: Effort, *, pooled: bool = False) -> Solution:
    """If `pooled`, slates share the steps for a whole job. Otherwise each gets the picks that it would get alone."""
    if not is_available(effort):
        return _without_kernels(program, effort)
    if program.single_block:
        return _SingleBlock(program, effort).solve()
    return many_blocks.solve(program, effort, SLATE_WORK, pooled=pooled)


def _without_kernels(program: Program, effort: Effort) -> Solution:
    solution = Solution.blank(program, "highs")
    exact_spend.improve(program, solution, effort)
    if program.single_block:
        CoreSearch(program, solution, effort).run()
        solution.baseline = baseline(program, effort)
        return solution
    solution.improve(program, solution.unsettled(program, effort.gap), lambda part: highs.solve(part, effort))
    return solution


def glance(program: Program, effort: Effort) -> Solution:
    """A search so short that it can run as plain Python. Compiled kernels, if loaded, give the same answers."""
    return KernelSearch(effort, _GLANCE_WORK, interpreted=not is_loaded())(program)[0]


def greedy(program: Program, effort: Effort) -> Solution:
    """Greedy's answers, with the bound of the linear relaxation. It is the last resort, so it always finishes."""
    solution, _ = KernelSearch(replace(effort, clock=Clock()), 0)(program)
    solution.solver[:] = "greedy"
    return solution


def baseline(program: Program, effort: Effort) -> float | None:
    """What greedy makes of a single block: None if it finds no answer, and NaN if it would be too slow to ask."""
    if len(program.value) > INTERPRETED_SIZE and not is_available(effort):
        return np.nan
    return greedy(program, effort).baseline


def first_work(program: Program) -> int:
    """The steps for a single block's first search: enough to relax it a few times over."""
    return 2_000_000 + 100 * len(program.value) * len(program.limits)


class _SingleBlock:
    """One block that is the whole problem, and may be huge. The kernels and HiGHS take turns on it."""

    def __init__(self, program: Program, effort: Effort) -> None:
        self.program, self.effort = program, effort
        self.rows = program.rows
        self.solution, self.leftover = KernelSearch(self._turn(1.0), first_work(program))(program)

    def solve(self) -> Solution:
        if self._done():
            return self.solution
        whole, twins = self.program, shrink.Twins.of(self.program)
        self.program, self.solution.quantity = twins.program, twins.pooled(self.solution.quantity)
        exact_spend.improve(self.program, self.solution, self.effort)
        self._search(SHORT_WORK, 0.25)
        # The kernels lead when rows are few and dense, and HiGHS, with its cuts, when they are many or have a big M.
        if self.rows <= _FEW_ROWS and not self._done() and not relaxation.has_big_m_rows(self.program):
            self._search_long()
        self._ask_highs()
        self.program, self.solution.quantity = whole, twins.dealt(self.solution.quantity)
        return self.solution

    def _search_long(self) -> None:
        if self.effort.clock.left == np.inf:
            self._search(LONG_WORK, 1.0)
            return
        self._solve_core(self._turn(0.05))
        only_totals = all(limit.is_total for limit in self.program.limits.values())
        self._search(_ENDLESS, 1.0 if only_totals else 0.3)

    def _done(self) -> bool:
        return not len(self.solution.unsettled(self.program, self.effort.gap)) or self.effort.clock.left <= 0

    def _turn(self, share: float) -> Effort:
        return replace(self.effort, clock=self.effort.clock.share(share))

    def _search(self, work: int, share: float) -> None:
        if not self._done():
            start = self.solution.quantity if self.solution.answered[0] else None
            found, self.leftover = KernelSearch(self._turn(share), work, start)(self.program)
            self._adopt(found)

    def _adopt(self, found: Solution) -> None:
        self.solution.improve(self.program, np.zeros(1, dtype=np.int64), lambda _: found)

    def _ask_highs(self) -> None:
        """The engine's relaxation picks the first core, unless a wide gap suggests that it had too many rows."""
        search = CoreSearch(self.program, self.solution, self.effort)
        if search.is_within(cores.WIDE_GAP):
            self._solve_core(replace(self._turn(0.3), mip_work=cores.DEFAULT_WORK))
            if self.effort.bounded:
                return
        search.run()

    def _solve_core(self, effort: Effort) -> None:
        if self._done():
            return
        best = float(self.solution.objective(self.program)[0])
        conceded = best + 0.999 * self.effort.gap * abs(best) if np.isfinite(best) else best
        guide = relaxation.Guide(self.leftover.point, self.leftover.loss, float(self.leftover.bound[0]), conceded)
        size = cores.FIRST_CORE + 4 * min(self.rows, cores.FIRST_CORE // 2)
        CoreSearch(self.program, self.solution, effort).solve_core(guide, size, effort)
