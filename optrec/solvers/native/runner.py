"""Runs the kernels over a Program's blocks, on threads."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np

from optrec.core import decimals
from optrec.core.arrays import Ints
from optrec.core.errors import first_line
from optrec.effort import Effort, Stop
from optrec.program.fields import Candidates, Field
from optrec.program.program import Program
from optrec.solvers import multipliers, protocol
from optrec.solvers.multipliers import NO_MULTIPLIERS, Multipliers
from optrec.solvers.native import memory
from optrec.solvers.native.batch import SIZE, Batch, as_batch, by_limit
from optrec.solvers.native.entry import Answers, Leftover, SearchPlan, Task, solve_blocks
from optrec.solvers.protocol import Solution, Status

_CANDIDATES_PER_JOB = 50_000
_LEAST_WORK = 500_000
"""The steps that a block is sure of where the total is limited. Nearly all slates need far fewer."""
_MAX_STATES = 1 << 22
INTERPRETED_SIZE = 3_000
"""Greedy on so few candidates runs as plain Python, which is quicker than compiling."""
_COMPILING = "Compiling the native engine for this machine. This happens once, and takes about 15 seconds."
_NOT_COMPILED = "The native engine could not be compiled ({}). HiGHS is used in its place, which is slower."
Kernels = Callable[[Task, int, int], None]
_loaded: list[Kernels | None] = []
_first_call = threading.Lock()


class KernelRun(NamedTuple):
    solution: Solution
    leftover: Leftover
    rounded: Ints
    """The blocks in which a row was rounded."""


@dataclass(frozen=True, eq=False)
class KernelSearch:
    """How to run the engine."""

    effort: Effort
    work: int
    """The steps for each block, each of which takes 2 or 3 nanoseconds. With none, the answer is greedy's."""
    start: Ints | None = None
    """Answers to improve on."""
    multipliers: Multipliers = NO_MULTIPLIERS
    interpreted: bool = False
    """Whether to run the kernels as plain Python, which checks every index."""
    total_work: int | None = None
    """The steps that all the blocks share, beyond the few that each is sure of. None lets each take `work`."""

    def __call__(self, program: Program) -> tuple[Solution, Leftover]:
        """Every answer keeps its limits exactly."""
        solution, leftover, rounded = self.run(program, lean=1)
        if self.start is not None:
            solution.quantity[np.repeat(~solution.answered, program.sizes)] = 0
        # Rounded rows were loosened to keep the bound valid, so an answer may lie just outside one.
        if len(rounded := rounded[solution.answered[rounded]]):
            part = program if program.blocks == 1 else program.take(rounded)
            outside = rounded[part.broken(solution.quantity[program.members(rounded)])]
            solution.withdraw(program, outside)
            solution.improve(program, outside, replace(self, start=None)._from_inside)
        return solution, leftover

    def _from_inside(self, program: Program) -> Solution:
        """An answer to a slightly tighter program, which says nothing about the bound."""
        inner = self.run(program, lean=-1).solution
        inner.withdraw(program, np.flatnonzero(program.broken(inner.quantity) | ~inner.answered))
        inner.status[inner.answered] = Status.FEASIBLE
        inner.bound[:] = np.inf
        return inner

    def run(self, program: Program, lean: int) -> KernelRun:
        batch, blocks, effort = as_batch(program, lean), program.blocks, self.effort
        solution, single_block = Solution.blank(program, "native"), program.single_block
        if self.start is not None:
            solution.quantity[:] = self.start
        # A little inside the gap, so that rounding cannot put a finished block outside it.
        plan = SearchPlan(0.999 * effort.gap, self.work, self.work == 0 or single_block, self.start is not None)
        if self.total_work is not None:
            plan = plan._replace(least=_LEAST_WORK, spare=self.total_work // blocks)
        answers = blank_answers(solution, len(program.value) * single_block, program.row_count * single_block)
        columns = int(program.sizes.max()) + 1
        moves = min(2 * columns * int(program.copies.data.max(initial=1)).bit_length(), _MAX_STATES)
        interpreted = self.interpreted or (self.work == 0 and len(program.value) <= INTERPRETED_SIZE)
        solve_range = solve_blocks if interpreted else compiled(effort) or solve_blocks
        local = threading.local()
        # The blocks that pool their work are the same whatever the number of threads.
        per_pool = max(1, _CANDIDATES_PER_JOB // columns)

        def solve_job(job: range, stop: Stop) -> None:
            if not hasattr(local, "task"):
                local.task = Task(
                    batch, plan, self.multipliers, workspace(batch, columns, moves, self.work, stop), answers
                )
            with np.errstate(all="ignore"):
                for first in job[::per_pool]:
                    if not stop.is_set():
                        solve_range(local.task, first, min(first + per_pool, job.stop))
            effort.progress.advance(len(job))

        per_job = per_pool if effort.threads > 1 or effort.progress.listens else blocks
        effort.progress.start("Solving" if self.work else "Picking greedily", blocks)
        effort.run(solve_job, [range(at, min(at + per_job, blocks)) for at in range(0, blocks, per_job)])
        if single_block:
            solution.baseline = float(answers.greedy[0]) if np.isfinite(answers.greedy[0]) else None
            solution.prices = by_limit(program, answers.prices)
        return KernelRun(solution, answers.leftover, np.flatnonzero(answers.rounded))


def compiled(effort: Effort) -> Kernels | None:
    """The compiled entry point, or None if Numba cannot give one. The user is told so once."""
    with _first_call:
        if not _loaded:
            try:
                _loaded.append(_compile(effort))
            except Exception as error:  # Numba and LLVM fail in many ways, and HiGHS can stand in for the engine
                effort.progress.announce(_NOT_COMPILED.format(first_line(error)))
                _loaded.append(None)
    return _loaded[0]


def compiled_sources() -> list[Path]:
    """The files whose code or constants are compiled into the engine. An edit to any of them makes its cache stale."""
    with_constants = (decimals, multipliers, protocol)
    return [*sorted(Path(__file__).parent.glob("*.py")), *(Path(str(module.__file__)) for module in with_constants)]


def _compile(effort: Effort) -> Kernels:
    """Without Numba's dispatcher, which takes longer than a small block does."""
    from optrec.solvers.native.compiled import compiling, entry_point  # importing Numba outlasts a small job

    entry: Any = entry_point(solve_blocks, compiled_sources())
    nothing = Program(Candidates(np.zeros(2, dtype=np.int64), None), np.zeros(0), Field.constant(1.0), {})
    batch, answers = as_batch(nothing, 1), blank_answers(Solution.blank(nothing, ""), 0, 0)
    task = Task(batch, SearchPlan(0.0, 0, False, False), NO_MULTIPLIERS, workspace(batch, 1, 1, 0, Stop()), answers)
    with effort.clock.paused(), compiling(lambda: effort.progress.announce(_COMPILING)):
        entry(task, 0, 0)
    # Once glibc has freed a block this large, it keeps smaller ones for reuse and spares them fresh pages.
    np.empty(30 << 20, dtype=np.uint8)
    return cast(Kernels, entry.get_overload(entry.signatures[0]))


def is_available(effort: Effort) -> bool:
    """Whether there is a compiled engine. This compiles it if need be."""
    return compiled(effort) is not None


def is_loaded() -> bool:
    return any(_loaded)


def blank_answers(solution: Solution, candidates: int, rows: int) -> Answers:
    """Answers that fill in a solution. Only a single block needs room for its candidates and rows."""
    blocks = len(solution.status)
    leftover = Leftover(np.zeros(candidates, dtype=np.int64), np.zeros(candidates), np.full(1, np.inf))
    rounded, greedy = np.zeros(blocks, dtype=np.int8), np.full(blocks, -np.inf)
    return Answers(solution.quantity, solution.status, solution.bound, rounded, greedy, np.full(rows, np.nan), leftover)


def workspace(batch: Batch, columns: int, moves: int, work: int, stop: Stop) -> memory.Workspace:
    groups = (batch.layout[batch.totals :, SIZE, 0] + 1).tolist()
    return memory.allocate(columns, moves, batch.totals, groups, min(work // 64 + 1, _MAX_STATES), stop.flag)
