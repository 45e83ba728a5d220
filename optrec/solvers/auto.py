"""The one place that chooses a solver. It goes by size, so the choice is the same on every run."""

from dataclasses import replace
from functools import partial

import numpy as np

from optrec.core.errors import InputError, suggest
from optrec.effort import Effort, Progress
from optrec.program.program import Program
from optrec.solvers import cores, exact_spend, highs, many_blocks
from optrec.solvers.adapters.adapter import adapter
from optrec.solvers.adapters.library import LIBRARIES
from optrec.solvers.native import engine, runner
from optrec.solvers.protocol import Solution, Solver

SMALL_BLOCKS = 50
SMALL_BLOCK = 100
SMALL_CANDIDATES = 3_000
"""A job within all three need not wait for compiling: the engine has a short go as plain Python, and then HiGHS."""
LARGE_BLOCK, LARGE_BLOCK_GAP = 2_000, 1e-5
"""A larger single block with several rows stops at this gap by default, as proof is rarely within reach."""
_TRIAL_MIP_WORK = 1_000_000
"""A small job moves on to the native engine if HiGHS needs more than this, which is about half a second."""


def with_default_effort(effort: Effort) -> Effort:
    """Bounds the work, unless the user gave a time limit or a gap."""
    if effort.insists or effort.clock.left < np.inf:
        return effort
    return replace(effort, mip_work=cores.DEFAULT_WORK)


def for_one_of(parts: int, candidates: int, effort: Effort) -> Effort:
    """For each of so many partitions of a job, which divide its default effort among them."""
    portion = max(candidates / many_blocks.JOB_CANDIDATES, 1) / parts
    return replace(effort, threads=1, progress=Progress(), portion=portion)


def is_small(program: Program) -> bool:
    sizes = program.sizes
    return bool(program.blocks <= SMALL_BLOCKS and sizes.max() <= SMALL_BLOCK and sizes.sum() <= SMALL_CANDIDATES)


def for_parts_of(program: Program, solver: Solver) -> Solver:
    """The solver for side questions about a few of a program's blocks. Those of a large job stay on the engine."""
    return partial(solve, large=True) if solver is solve and not is_small(program) else solver


def solve(program: Program, effort: Effort, *, large: bool = False) -> Solution:
    """Exact where that is within reach, and otherwise the best answer found, with its bound.

    `large` says that the program is a part of a large job, whatever its own size.
    """
    effort, sizes = with_default_effort(effort), program.sizes
    if program.blocks == 1 and sizes[0] > LARGE_BLOCK and program.rows > 1 and program.candidates.item is None:
        effort = effort.settling_for(LARGE_BLOCK_GAP)
    if not large and is_small(program):
        solution, trial = engine.glance(program, effort), replace(effort, mip_work=_TRIAL_MIP_WORK)
        exact_spend.improve(program, solution, effort)
        for solver in (lambda part: highs.solve(part, trial), lambda part: engine.solve(part, effort, pooled=True)):
            solution.improve(program, solution.unsettled(program, effort.gap), solver)
    else:
        solution = engine.solve(program, effort, pooled=True)
    left = solution.unsettled(program, effort.gap)
    if solution.baseline is None or not solution.answered.all():
        solution.improve(program, left, lambda part: engine.greedy(part, effort))
    return solution


SOLVERS: dict[str, Solver] = {"auto": solve, "native": engine.solve, "highs": highs.solve, "greedy": engine.greedy}


def warm_up(name: str, effort: Effort) -> None:
    """Compiles what a large job will need, so that its workers do not each wait for it."""
    if name in ("auto", "native", "greedy"):
        runner.compiled(effort)


def named(name: str, *, large: bool = False) -> Solver:
    library, _, solver = str(name).partition(":")
    if library in LIBRARIES:
        return adapter(library, solver.strip())
    if name not in SOLVERS:
        known = [*SOLVERS, *LIBRARIES, *(f"{library}:{solver}" for library in LIBRARIES for solver in ("cbc", "glpk"))]
        raise InputError(f"There is no solver {name!r}. {suggest(str(name), known)}")
    return partial(solve, large=True) if large and name == "auto" else SOLVERS[name]
