"""One block that is the whole problem, and may be huge. The native engine and HiGHS take turns on it."""

from dataclasses import replace

import numpy as np

from optrec.effort import Effort
from optrec.program.matrix import has_big_m_rows
from optrec.program.program import Program
from optrec.solvers import exact_spend, neighbourhood_search, relaxation, shrink
from optrec.solvers.native.runner import KernelSearch
from optrec.solvers.neighbourhood_search import CoreSearch
from optrec.solvers.protocol import Solution

SHORT_WORK = 60_000_000
LONG_WORK = 2_000_000_000
"""The engine's steps for its second and third searches."""
_FEW_ROWS = 64
_ENDLESS = 2**60


def solve(program: Program, effort: Effort) -> Solution:
    return _Turns(program, effort).solve()


def first_work(program: Program) -> int:
    """The steps for a single block's first search: enough to relax it a few times over."""
    return 2_000_000 + 100 * len(program.value) * len(program.limits)


class _Turns:
    def __init__(self, program: Program, effort: Effort) -> None:
        self.program, self.effort = program, effort
        self.rows = program.row_count
        self.solution, self.leftover = KernelSearch(self._turn(1.0), first_work(program), program.start)(program)

    def solve(self) -> Solution:
        if self._done():
            return self.solution
        twins = shrink.Twins.of(self.program)
        self.program = twins.program
        self.solution.quantity = twins.pooled(self.solution.quantity)
        exact_spend.improve(self.program, self.solution, self.effort)
        self._search(SHORT_WORK, 0.25)
        # The kernels lead when rows are few and dense, and HiGHS, with its cuts, when they are many or have a big M.
        if self.rows <= _FEW_ROWS and not self._done() and not has_big_m_rows(self.program):
            self._search_long()
        self._ask_highs()
        self.solution.quantity = twins.dealt(self.solution.quantity)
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
        if search.is_within(neighbourhood_search.WIDE_GAP):
            self._solve_core(replace(self._turn(0.3), mip_work=neighbourhood_search.DEFAULT_WORK))
            if self.effort.bounded:
                return
        search.run()

    def _solve_core(self, effort: Effort) -> None:
        if self._done():
            return
        best = float(self.solution.objective(self.program)[0])
        conceded = best + 0.999 * self.effort.gap * abs(best) if np.isfinite(best) else best
        guide = relaxation.Guide(self.leftover.point, self.leftover.loss, float(self.leftover.bound[0]), conceded)
        size = neighbourhood_search.FIRST_CORE + 4 * min(self.rows, neighbourhood_search.FIRST_CORE // 2)
        CoreSearch(self.program, self.solution, effort).solve_core(guide, size, effort)
