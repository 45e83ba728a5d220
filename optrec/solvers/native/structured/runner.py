"""Runs the structured search over a Program's blocks."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from optrec.core.arrays import Floats, Ints
from optrec.effort import Effort, Stop
from optrec.program.program import Program
from optrec.solvers.native import runner
from optrec.solvers.native.structured.layout import Arrangement, is_accepted
from optrec.solvers.native.structured.memory import Findings, StructuredTask, allocate
from optrec.solvers.native.structured.search import solve_structured
from optrec.solvers.protocol import TOLERANCE, Solution, Status

type Kernel = Callable[[StructuredTask, int, int], None]
_GOAL_WEIGHT = 100
"""A unit of a priority's misses costs so many times the largest value."""


def accepts(program: Program) -> bool:
    """Whether it is a program of slates that has something for this search, and nothing that rules it out.

    The search leaves out any hard limit that it does not know. An answer that keeps that limit anyway is a best one.
    """
    if program.single_block or program.has_packs or program.has_auxiliaries or program.general_rows:
        return False
    own = program.alone()
    has_structure = any(is_accepted(part) and not part.is_linear for part in own.parts.values())
    return has_structure and all(map(is_accepted, own.terms.values())) and program.copies.data.max(initial=0) <= 1


@dataclass(frozen=True, eq=False)
class StructuredSearch:
    effort: Effort
    work: int
    """The steps for each block, each of which takes 2 or 3 nanoseconds."""
    interpreted: bool = False
    """Whether to run the kernels as plain Python, which checks every index."""

    def __call__(self, program: Program) -> Solution:
        """Every answer keeps its limits exactly. If the search cannot be compiled, every block stays open."""
        program = program.alone()
        solution = Solution.blank(program, "native")
        kernel = solve_structured if self.interpreted else compiled(self.effort)
        if kernel is None:
            return solution
        relaxed, constant = _relaxation(program)
        layout = Arrangement(relaxed).layout(constant)
        findings = Findings.of(solution)

        def start(stop: Stop) -> runner.RangeSolver:
            space = allocate(layout, int(program.sizes.max()), stop.flag)
            return partial(kernel, StructuredTask(layout, 0.999 * self.effort.gap, self.work, space, findings))

        runner.solve_ranges(program, self.effort, "Solving", start)
        is_relaxed = len(relaxed.limits) < len(program.limits) or bool(program.goals)
        _verify(program, solution, np.flatnonzero(solution.answered & (is_relaxed | (findings.rounded != 0))))
        return solution


def compiled(effort: Effort) -> Kernel | None:
    engine = runner.shared_engine(effort)
    return None if engine is None else engine.structured_search(effort)


def _relaxation(program: Program) -> tuple[Program, Floats]:
    """Without the limits that the search does not know, and with a price in place of each cap on a priority's misses.

    It comes with a constant for each block, which gives back the price of the misses that are allowed.
    """
    limits = {name: limit for name, limit in program.limits.items() if is_accepted(limit)}
    terms = dict(program.terms)
    constant = np.zeros(program.blocks)
    for priority, allowed in program.allowed_misses.items():
        goals = {name: limit for name, limit in program.goals.items() if limit.priority == priority}
        for name, limit in goals.items():
            terms[name] = replace(limit, priority=None, penalty=np.where(allowed > 0, 0, np.inf)[:, None])
    return replace(program, limits=limits, terms=terms), constant


def _verify(program: Program, solution: Solution, blocks: Ints) -> None:
    """For answers to a looser program than this one. Each stands if it keeps the limits, at its exact value."""
    if not len(blocks):
        return
    part = program if len(blocks) == program.blocks else program.take(blocks)
    quantity = solution.quantity[program.members(blocks)]
    objective = part.objective(quantity)
    is_broken = part.broken(quantity)
    is_attained = solution.bound[blocks] - objective <= 0.5 * TOLERANCE * abs(objective)
    solution.status[blocks] = np.where(is_attained, Status.OPTIMAL, Status.FEASIBLE)
    solution.bound[blocks] = np.where(is_attained & ~is_broken, objective, solution.bound[blocks])
    solution.withdraw(program, blocks[is_broken])
