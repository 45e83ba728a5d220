"""Runs the kernels over a Program's blocks, on threads."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from optrec.core.arrays import Ints
from optrec.core.errors import first_line
from optrec.effort import Effort, Stop
from optrec.program.fields import Candidates, Field
from optrec.program.program import Program
from optrec.solvers.multipliers import NO_MULTIPLIERS, Multipliers
from optrec.solvers.native import memory
from optrec.solvers.native.batch import SIZE, Batch, as_batch, by_limit
from optrec.solvers.native.entry import solve_blocks
from optrec.solvers.native.kernel import NotCompiled
from optrec.solvers.native.structured.memory import SlateFindings, StructuredTask, allocate
from optrec.solvers.native.structured.slate_layout import Arrangement
from optrec.solvers.native.task import Answers, Leftover, SearchPlan, Task
from optrec.solvers.protocol import Solution, Status

if TYPE_CHECKING:
    from optrec.solvers.native.compiled import CompiledEngine

_CANDIDATES_PER_JOB = 50_000
_LEAST_WORK = 500_000
"""The steps that a block is sure of where the total is limited. Nearly all slates need far fewer."""
_MAX_STATES = 1 << 22
INTERPRETED_SIZE = 3_000
"""Greedy on so few candidates runs as plain Python, which is quicker than compiling."""
_NOT_COMPILED = "The native engine could not be compiled ({}). HiGHS is used in its place, which is slower."
Kernels = Callable[[Task, int, int], None]
RangeSolver = Callable[[int, int], None]
_loaded: list[CompiledEngine | None] = []
_first_call = threading.Lock()


class KernelRun(NamedTuple):
    solution: Solution
    leftover: Leftover
    rounded: Ints
    """The blocks in which a row was rounded."""
    closed_by: NDArray[np.int8]
    """A `ClosedBy` for each block."""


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
        solution, leftover, rounded, _ = self.run(program, lean=1)
        if self.start is not None:
            solution.quantity[np.repeat(~solution.answered, program.sizes)] = 0
        # Rounded rows were loosened to keep the bound valid, so an answer may lie just outside one.
        rounded = rounded[solution.answered[rounded]]
        if len(rounded):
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
        try:
            return self._run(program, lean, self._kernels(program))
        except NotCompiled:  # every block stays open, for another solver
            return self._run(program, lean, lambda *_: None)

    def _kernels(self, program: Program) -> Kernels:
        interpreted = self.interpreted or (self.work == 0 and len(program.value) <= INTERPRETED_SIZE)
        engine = None if interpreted else shared_engine(self.effort)
        return solve_blocks if engine is None else partial(engine.solve_blocks, effort=self.effort)

    def _run(self, program: Program, lean: int, solve_range: Kernels) -> KernelRun:
        effort = self.effort
        single_block = program.single_block
        batch = as_batch(program, lean)
        solution = Solution.blank(program, "native")
        if self.start is not None:
            solution.quantity[:] = self.start
        # A little inside the gap, so that rounding cannot put a finished block outside it.
        gap = 0.999 * effort.gap
        plan = SearchPlan(gap, self.work, greedy_first=self.work == 0 or single_block, resuming=self.start is not None)
        plan = pooled(plan, self.total_work, program.blocks)
        if single_block:
            answers = blank_answers(solution, len(program.value), program.row_count)
        else:
            answers = blank_answers(solution, 0, 0)
        columns = int(program.sizes.max()) + 1
        moves = min(2 * columns * int(program.copies.data.max(initial=1)).bit_length(), _MAX_STATES)

        def start(stop: Stop) -> RangeSolver:
            space = workspace(batch, columns, moves, self.work, stop)
            return partial(solve_range, Task(batch, plan, self.multipliers, space, answers))

        solve_ranges(program, effort, "Solving" if self.work else "Picking greedily", start)
        if single_block:
            solution.baseline = float(answers.greedy[0]) if np.isfinite(answers.greedy[0]) else None
            solution.prices = by_limit(program, answers.prices)
        return KernelRun(solution, answers.leftover, np.flatnonzero(answers.rounded), answers.closed_by)


def pooled(plan: SearchPlan, total_work: int | None, blocks: int) -> SearchPlan:
    """The plan under which so many blocks share the total work, if there is one."""
    return plan if total_work is None else plan._replace(least=_LEAST_WORK, spare=total_work // blocks)


def solve_ranges(program: Program, effort: Effort, title: str, start: Callable[[Stop], RangeSolver]) -> None:
    """Deals the blocks to threads. Each thread calls `start` once, for a solver that has its own workspace."""
    blocks = program.blocks
    local = threading.local()
    # The blocks that pool their work are the same whatever the number of threads.
    per_pool = max(1, _CANDIDATES_PER_JOB // (int(program.sizes.max()) + 1))

    def solve_job(job: range, stop: Stop) -> None:
        if not hasattr(local, "solve"):
            local.solve = start(stop)
        with np.errstate(all="ignore"):
            for first in job[::per_pool]:
                if not stop.is_set():
                    local.solve(first, min(first + per_pool, job.stop))
        effort.progress.advance(len(job))

    per_job = per_pool if effort.threads > 1 or effort.progress.listens else blocks
    effort.progress.start(title, blocks)
    effort.run(solve_job, [range(at, min(at + per_job, blocks)) for at in range(0, blocks, per_job)])


def compiled(effort: Effort) -> Kernels | None:
    """An entry point whose searches are all compiled, for a caller that cannot wait later; or None if they fail to."""
    engine = shared_engine(effort)
    if engine is None or not engine.load_searches(effort):
        return None
    return partial(engine.solve_blocks, effort=effort)


def shared_engine(effort: Effort) -> CompiledEngine | None:
    """None if Numba cannot compile it. The user is told so once."""
    with _first_call:
        if not _loaded:
            try:
                _loaded.append(_compile(effort))
            except Exception as error:  # Numba and LLVM fail in many ways, and HiGHS can stand in for the engine
                effort.progress.announce(_NOT_COMPILED.format(first_line(error)))
                _loaded.append(None)
    return _loaded[0]


def _compile(effort: Effort) -> CompiledEngine:
    from optrec.solvers.native.compiled import CompiledEngine  # importing Numba outlasts a small job

    nothing = Program(Candidates(np.zeros(2, dtype=np.int64), None), np.zeros(0), Field.constant(1.0), {})
    batch = as_batch(nothing, 1)
    answers = blank_answers(Solution.blank(nothing, ""), 0, 0)
    task = Task(batch, SearchPlan(0.0, 0, False, False), NO_MULTIPLIERS, workspace(batch, 1, 1, 0, Stop()), answers)
    layout = Arrangement(nothing).layout(np.zeros(1))
    findings = SlateFindings.of(Solution.blank(nothing, ""))
    engine = CompiledEngine(task, StructuredTask(layout, task.plan, allocate(layout, 1, Stop().flag), findings), effort)
    # Once glibc has freed a block this large, it keeps smaller ones for reuse and spares them fresh pages.
    np.empty(30 << 20, dtype=np.uint8)
    return engine


def is_available(effort: Effort) -> bool:
    """Whether there is a compiled engine. This compiles the kernels that every block needs."""
    engine = shared_engine(effort)
    return engine is not None and engine.is_whole


def is_loaded() -> bool:
    return any(_loaded)


def blank_answers(solution: Solution, candidates: int, rows: int) -> Answers:
    """Answers that fill in a solution. Only a single block needs room for its candidates and rows."""
    blocks = len(solution.status)
    leftover = Leftover(np.zeros(candidates, dtype=np.int64), np.zeros(candidates), np.full(1, np.inf))
    return Answers(
        quantity=solution.quantity,
        status=solution.status,
        bound=solution.bound,
        closed_by=np.zeros(blocks, dtype=np.int8),
        rounded=np.zeros(blocks, dtype=np.int8),
        greedy=np.full(blocks, -np.inf),
        prices=np.full(rows, np.nan),
        leftover=leftover,
    )


def workspace(batch: Batch, columns: int, moves: int, work: int, stop: Stop) -> memory.Workspace:
    groups = (batch.layout[batch.totals :, SIZE, 0] + 1).tolist()
    return memory.allocate(columns, moves, batch.totals, groups, min(work // 64 + 1, _MAX_STATES), stop.flag)
