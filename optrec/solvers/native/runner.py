"""Runs the kernels over a Program's blocks, on threads."""

import threading
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from optrec.arrays import Ints
from optrec.formulate.program import Program
from optrec.solvers.native import memory
from optrec.solvers.native.batch import SIZE, Batch, as_batch
from optrec.solvers.native.compiled import compiling, entry_point
from optrec.solvers.native.entry import Answers, Leftover, Plan, Task, solve_blocks
from optrec.solvers.protocol import Effort, Solution, Status, Stop

_CANDIDATES_PER_JOB = 50_000
_MAX_STATES = 1 << 22
_INTERPRETED_SIZE = 3_000
"""Greedy on so few candidates runs as plain Python, which is quicker than compiling."""
_COMPILING = "Compiling the native engine for this machine. This happens once, and takes about 10 seconds."
_compiled = entry_point(solve_blocks, sorted(Path(__file__).parent.glob("*.py")))


@dataclass(frozen=True, eq=False)
class Search:
    """How to run the engine."""

    effort: Effort
    work: int
    """The steps for each block, each of which takes 2 or 3 nanoseconds. With none, the answer is greedy's."""
    start: Ints | None = None
    """An answer to improve on. Only for a lone block."""
    interpreted: bool = False
    """Whether to run the kernels as plain Python, which checks every index."""

    def __call__(self, program: Program) -> tuple[Solution, Leftover]:
        solution, leftover, rounded = self._run(program, lean=1)
        # Rounded rows were loosened to keep the bound valid, so an answer may lie just outside one.
        if len(rounded := rounded[solution.answered[rounded]]):
            part = program if program.blocks == 1 else program.take(rounded)
            outside = rounded[part.broken(solution.quantity[program.members(rounded)])]
            solution.withdraw(program, outside)
            solution.improve(program, outside, replace(self, start=None)._from_inside)
        return solution, leftover

    def _from_inside(self, program: Program) -> Solution:
        """An answer to a slightly tighter program, which says nothing about the bound."""
        inner = self._run(program, lean=-1)[0]
        inner.withdraw(program, np.flatnonzero(program.broken(inner.quantity) | ~inner.answered))
        inner.status[inner.answered] = Status.FEASIBLE
        inner.bound[:] = np.inf
        return inner

    def _run(self, program: Program, lean: int) -> tuple[Solution, Leftover, Ints]:
        """Also returns the blocks in which a row was rounded."""
        batch, blocks, size, effort = as_batch(program, lean), program.blocks, len(program.value), self.effort
        solution, resuming = Solution.blank(program, "native"), self.start is not None
        if self.start is not None:
            solution.quantity[:] = self.start
        plan = Plan(float(effort.gap), self.work, self.work == 0 or blocks == 1, resuming)
        rounded, greedy = np.zeros(blocks, dtype=np.int8), np.full(blocks, -np.inf)
        lone = size * (blocks == 1)
        leftover = Leftover(np.zeros(lone, dtype=np.int64), np.zeros(lone), np.full(1, np.inf))
        answers = Answers(solution.quantity, solution.status, solution.bound, rounded, greedy, leftover)
        columns = int(program.sizes.max()) + 1
        moves = min(2 * columns * int(program.copies.data.max(initial=1)).bit_length(), _MAX_STATES)
        interpreted = self.interpreted or (self.work == 0 and size <= _INTERPRETED_SIZE)
        solve_range, local = solve_blocks if interpreted else _compiled, threading.local()

        def solve_job(job: range, stop: Stop) -> None:
            if not hasattr(local, "space"):
                local.space = _workspace(batch, columns, moves, min(self.work // 64 + 1, _MAX_STATES), stop)
            with np.errstate(all="ignore"):
                solve_range(Task(batch, plan, local.space, answers), job.start, job.stop)
            effort.progress.advance(len(job))

        if not interpreted and not _compiled.signatures:  # type: ignore[attr-defined]
            with effort.clock.paused(), compiling(lambda: effort.progress.announce(_COMPILING)):
                _compiled(Task(batch, plan, _workspace(batch, 1, 1, 1, Stop()), answers), 0, 0)
        per_job = max(1, _CANDIDATES_PER_JOB // columns)
        effort.progress.start("Solving" if self.work else "Picking greedily", blocks)
        effort.run(solve_job, [range(at, min(at + per_job, blocks)) for at in range(0, blocks, per_job)])
        if blocks == 1 and np.isfinite(greedy[0]):
            solution.baseline = float(greedy[0])
        return solution, leftover, np.flatnonzero(rounded)


def _workspace(batch: Batch, columns: int, moves: int, states: int, stop: Stop) -> memory.Workspace:
    groups = (batch.layout[batch.totals :, SIZE, 0] + 1).tolist()
    return memory.allocate(columns, moves, batch.totals, groups, states, stop.flag)
