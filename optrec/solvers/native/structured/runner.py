"""Runs the structured search over a Program's blocks."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from optrec.core.arrays import Ints
from optrec.effort import Effort, Stop
from optrec.program.program import Program
from optrec.program.rank_weights import RankWeights
from optrec.solvers.native import runner
from optrec.solvers.native.structured import goals
from optrec.solvers.native.structured.memory import SlateFindings, StructuredTask, allocate
from optrec.solvers.native.structured.search import solve_structured
from optrec.solvers.native.structured.slate_layout import Arrangement, is_accepted
from optrec.solvers.native.task import SearchPlan
from optrec.solvers.protocol import TOLERANCE, Solution, Status

type Kernel = Callable[[StructuredTask, int, int], None]
_ANY_GAP = 1e30
_MOST_COPIES = 12
_MOST_COLUMNS = 20_000


def accepts(program: Program) -> bool:
    """Whether it is a program of slates that has something for this search, and nothing that rules it out.

    The search leaves out any hard limit that it does not know. An answer that keeps that limit anyway is a best one.
    """
    if program.single_block or program.has_packs or program.has_auxiliaries or program.general_rows:
        return False
    own = program.alone()
    if not any(is_accepted(part) and not part.is_linear for part in own.parts.values()):
        return False
    is_ranked = any(isinstance(term, RankWeights) for term in own.terms.values())
    has_few_copies = program.copies.data.max(initial=0) <= (1 if is_ranked else _MOST_COPIES)
    return has_few_copies and most_columns(program) <= _MOST_COLUMNS and all(map(is_accepted, own.terms.values()))


@dataclass(frozen=True, eq=False)
class StructuredSearch:
    effort: Effort
    work: int
    """The steps for each block, each of which takes about 3 nanoseconds."""
    interpreted: bool = False
    """Whether to run the kernels as plain Python, which checks every index."""
    total_work: int | None = None
    """The steps that all the blocks share, beyond the few that each is sure of. None lets each take `work`."""

    def __call__(self, program: Program) -> Solution:
        """Every answer keeps its limits exactly. If the search cannot be compiled, every block stays open."""
        program = program.alone()
        if program.terms or program.value.any():
            return self._search(program, 0.999 * self.effort.gap)
        # With nothing to maximise, no prices have a lesser bound than those of 0, so the search would have no guide.
        solution = self._search(program.maximising(1), _ANY_GAP)
        solution.status[solution.answered] = Status.OPTIMAL
        solution.bound[solution.status != Status.INFEASIBLE] = 0
        return solution

    def _search(self, program: Program, gap: float) -> Solution:
        solution = Solution.blank(program, "native")
        kernel = solve_structured if self.interpreted else compiled(self.effort)
        if kernel is None:
            return solution
        limits = {name: limit for name, limit in program.limits.items() if is_accepted(limit)}
        relaxed, constant = goals.priced(replace(program, limits=limits))
        layout = Arrangement(relaxed).layout(constant)
        findings = SlateFindings.of(solution)
        plan = runner.pooled(SearchPlan(gap, self.work, False, False), self.total_work, program.blocks)

        def start(stop: Stop) -> runner.RangeSolver:
            space = allocate(layout, most_columns(program), stop.flag)
            return partial(kernel, StructuredTask(layout, plan, space, findings))

        runner.solve_ranges(program, self.effort, "Solving", start)
        is_relaxed = (constant != 0) | (findings.rounded != 0) | (len(limits) < len(program.limits))
        _verify(program, solution, np.flatnonzero(solution.answered & is_relaxed))
        return solution


def compiled(effort: Effort) -> Kernel | None:
    engine = runner.shared_engine(effort)
    return None if engine is None else engine.structured_search(effort)


def most_columns(program: Program) -> int:
    return int(program.sizes.max(initial=0) * program.copies.data.max(initial=1))


def _verify(program: Program, solution: Solution, blocks: Ints) -> None:
    """For answers to a looser program than this one. Each stands if it keeps the limits, at its exact value."""
    if not len(blocks):
        return
    part = program if len(blocks) == program.blocks else program.take(blocks)
    quantity = solution.quantity[program.members(blocks)]
    objective = part.objective(quantity)
    is_broken = part.broken(quantity) | goals.is_overspent(part, quantity)
    is_attained = solution.bound[blocks] - objective <= 0.5 * TOLERANCE * abs(objective)
    solution.status[blocks] = np.where(is_attained, Status.OPTIMAL, Status.FEASIBLE)
    solution.bound[blocks] = np.where(is_attained & ~is_broken, objective, solution.bound[blocks])
    solution.withdraw(program, blocks[is_broken])
