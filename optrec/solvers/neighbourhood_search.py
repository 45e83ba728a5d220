"""Searches a single block with HiGHS, a part at a time.

The linear relaxation ranks the candidates by how much is lost by changing them. HiGHS first gets the core, which
is those that lose least. Large neighbourhood search then improves the answer: it frees a few connected candidates
at a time, and frees more whenever that stops paying. Last comes every candidate that a better answer could change.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from optrec.core import decimals
from optrec.core.arrays import Ints
from optrec.effort import Effort
from optrec.program.program import Program
from optrec.solvers import highs, relaxation, shrink
from optrec.solvers.neighbourhood_sets import neighbourhoods
from optrec.solvers.protocol import TOLERANCE, Solution, Status
from optrec.solvers.relaxation import Guide

WIDE_GAP = 1e-3
"""The default effort tries every method before it leaves a wider gap than this."""
DEFAULT_WORK = 20_000_000
"""By default, HiGHS searches at most so many nodes × nonzeros of a block."""
FIRST_CORE = 2_000
_FIRST_NEIGHBOURHOOD = 300
_GROWTH = 3
_SEARCH_WORK = 10_000
"""By default, the neighbourhoods hold at most so many candidates in all."""
_LARGEST_WHOLE = 300_000
"""With more nonzeros, the default effort would end before HiGHS had reached its heuristics."""
_LARGEST_TRIED = 2_000_000
"""While there is no answer at all, or no relaxation, it gets up to so many."""
_WORTHWHILE_GAIN = 0.1
"""A pass over the neighbourhoods is repeated if it closed this share of the gap."""


def solve(program: Program, effort: Effort, bound: float) -> Solution:
    """Goes on from a known bound, and from the warm start if there is one."""
    solution = Solution.blank(program, "highs")
    solution.bound[0] = bound
    if program.start is not None and not program.broken(program.start)[0]:
        solution.quantity[:] = program.start
        solution.status[0] = Status.FEASIBLE
        solution.solver[0] = "native"
    CoreSearch(program, solution, effort).run()
    return solution


class CoreSearch:
    """Improves a solution in place."""

    def __init__(self, program: Program, solution: Solution, effort: Effort) -> None:
        self.program, self.solution = program, solution
        self.effort = replace(effort, progress=effort.progress.aside())
        self._progress = effort.progress

    @property
    def objective(self) -> float:
        return float(self.solution.objective(self.program)[0])

    def is_within(self, gap: float) -> bool:
        return not len(self.solution.unsettled(self.program, gap))

    def is_done(self) -> bool:
        return self.is_within(self.effort.gap) or self.effort.clock.left <= 0

    def run(self) -> None:
        """Until the gap is met, or the time or the default effort is spent."""
        if self.is_done():
            return
        self._progress.start("Solving the linear relaxation", 0)
        relaxed = relaxation.relax(self.program, self._for_share(0.7))
        if relaxed is None:
            size = len(self.program.value)
            guide = Guide(np.zeros(size, dtype=np.int64), np.zeros(size), np.inf)
        else:
            guide = relaxed.guide
            self.adopt(guide.point, self.rounded_down(guide.bound), "highs")
            self.solution.prices = relaxed.prices
            self._find_first_answer(guide, relaxed.fractional)
            self._search_neighbourhoods(guide, relaxed.fractional)
        self._solve_whole(guide)

    def solve_core(self, guide: Guide, size: int, effort: Effort) -> None:
        """Frees so many candidates of least loss, and holds the others at the guide's point."""
        order = np.argsort(guide.loss, kind="stable")
        size = min(size, int(np.isfinite(guide.loss).sum()))
        quantity, within = self._solve_among(np.sort(order[:size]), guide.point, effort)
        # An answer either stays within the core, or pays for a change outside it, or is one that was conceded.
        is_all = size == len(order) or guide.loss[order[size]] == np.inf
        outside = -np.inf if is_all else self.rounded_down(guide.bound - guide.loss[order[size]])
        self.adopt(quantity, max(within, outside, guide.conceded), "highs")

    def _find_first_answer(self, guide: Guide, fractional: int) -> None:
        """With many fractions, the core is too hard to be worth solving whole unless there is no answer without it."""
        size = FIRST_CORE // 4 + 2 * fractional
        effort = self._for_share(0.5)
        if size <= min(FIRST_CORE, self._changeable(guide) // 2) and not self.is_done():
            self.show_gap()
            self.solve_core(guide, size, self._briefly(effort))
        while not self.solution.answered[0] and not self.is_done() and size < len(guide.loss):
            size = min(size * _GROWTH**2, len(guide.loss))
            if effort.bounded and self._nonzeros(size) > _LARGEST_TRIED:
                return
            self.show_gap()
            self.solve_core(guide, size, self._briefly(effort))

    def _search_neighbourhoods(self, guide: Guide, fractional: int) -> None:
        rng = np.random.default_rng(0)
        size = _FIRST_NEIGHBOURHOOD
        work = _SEARCH_WORK + 2 * fractional if self.effort.bounded else np.inf
        order = np.argsort(guide.loss, kind="stable")
        while self.solution.answered[0] and _GROWTH * size < self._changeable(guide):
            before = self.objective
            promising = order[: min(2 * (fractional + size), self._changeable(guide))]
            pool = np.union1d(promising, np.flatnonzero(self.solution.quantity != guide.point))
            for free in neighbourhoods(self.program, pool, size, rng):
                work -= len(free)
                if self.is_done() or work < 0:
                    return
                self.show_gap()
                effort = self._briefly(self.effort)
                self.adopt(self._solve_among(free, self.solution.quantity, effort)[0], np.inf, "highs")
            if self.objective - before <= _WORTHWHILE_GAIN * (self.solution.bound[0] - before):
                size *= _GROWTH
                if self.effort.bounded and size > FIRST_CORE and self.is_within(WIDE_GAP):
                    return

    def _solve_whole(self, guide: Guide) -> None:
        size = self._changeable(guide)
        largest = _LARGEST_WHOLE if guide.bound < np.inf else _LARGEST_TRIED
        is_worthwhile = not self.is_within(WIDE_GAP) and self._nonzeros(size) <= largest
        if self.effort.bounded and size > FIRST_CORE and not is_worthwhile:
            return
        # HiGHS measures its gap on the free candidates alone, which now and then is not enough.
        may_fall_short = self.effort.gap > 0 and not self.effort.bounded
        for gap in (self.effort.gap, 0.0) if may_fall_short else (self.effort.gap,):
            if not self.is_done():
                self.show_gap()
                self.solve_core(guide, size, replace(self.effort, gap=gap))

    def _changeable(self, guide: Guide) -> int:
        """How many candidates can differ from the guide's point in an answer as good as the best so far."""
        allowed = (guide.bound - self.objective) * (1 + 1e-9) + 1e-12 * abs(guide.bound)
        return int(((guide.loss <= allowed) & np.isfinite(guide.loss)).sum())

    def _solve_among(self, free: Ints, held: Ints, effort: Effort) -> tuple[Ints | None, float]:
        """The best quantities found that differ from `held` only in the free candidates, and a bound on all such."""
        quantity = held.copy()
        quantity[free] = 0
        best = self.solution.quantity
        starts_inside = self.solution.answered[0] and np.array_equal(np.delete(best, free), np.delete(held, free))
        core = replace(shrink.core(self.program, free, quantity), start=best[free] if starts_inside else None)
        inner = highs.solve(core, effort)
        bound = float(inner.bound[0] + self.program.objective(quantity)[0])
        quantity[free] = inner.quantity
        return quantity if inner.answered[0] else None, bound

    def adopt(self, quantity: Ints | None, bound: float, solver: str) -> None:
        """Keeps the quantities if they keep the limits and are better, and the bound if it is tighter."""
        found = Solution.blank(self.program, solver)
        found.bound[0] = max(bound, self.objective)
        if quantity is not None and not self.program.broken(quantity)[0]:
            found.quantity[:], found.status[0] = quantity, Status.FEASIBLE
        elif found.bound[0] == -np.inf:
            found.status[0] = Status.INFEASIBLE
        baseline = self.solution.baseline
        self.solution.improve(self.program, np.zeros(1, dtype=np.int64), lambda _: found)
        self.solution.baseline = baseline
        if self.solution.answered[0] and self.solution.bound[0] - self.objective <= self.negligible():
            self.solution.status[0], self.solution.bound[0] = Status.OPTIMAL, self.objective

    def negligible(self) -> float:
        return 0.5 * self._step if self._step else TOLERANCE * abs(self.objective)

    @cached_property
    def _step(self) -> float:
        return decimals.step(self.program.value)

    def rounded_down(self, bound: float) -> float:
        """To the step that divides every value, if there is one."""
        if not self._step:
            return bound
        steps = bound / self._step
        return float(np.floor(steps + 1e-6 + 1e-15 * abs(steps)) * self._step)

    def _nonzeros(self, candidates: int) -> int:
        return candidates * len(self.program.limits)

    def _for_share(self, share: float) -> Effort:
        return replace(self.effort, clock=self.effort.clock.share(share))

    def _briefly(self, effort: Effort) -> Effort:
        """Only the root node, where HiGHS's heuristics find nearly all that branching would, in far less time."""
        return replace(effort, gap=effort.gap / 10, mip_work=0)

    def show_gap(self) -> None:
        headroom = self.solution.bound[0] - self.objective
        state = f": gap {headroom / abs(self.objective):.3%}" if np.isfinite(headroom) and self.objective else ""
        self._progress.start(f"Searching with HiGHS{state}", 0)
