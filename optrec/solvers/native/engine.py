"""Runs the compiled search over a Program's blocks, on threads, and hands on what it does not close."""

import threading
from dataclasses import replace
from pathlib import Path

import numpy as np

from optrec.arrays import Ints
from optrec.formulate.program import Program
from optrec.solvers import highs
from optrec.solvers.native import memory
from optrec.solvers.native.batch import SIZE, Batch, as_batch
from optrec.solvers.native.compiled import entry_point, on_compile
from optrec.solvers.native.search import Answers, Plan, solve_blocks
from optrec.solvers.protocol import Clock, Effort, Solution, Status, Stop

SLATE_WORK = 30_000_000
"""The steps for one of many blocks, each about a nanosecond's worth: roughly what HiGHS would take."""
LONE_WORK = 4_000_000_000
"""The steps for a block that is the whole problem."""

_CANDIDATES_PER_JOB = 50_000
_MAX_STATES = 1 << 22
_INTERPRETED_SIZE = 3_000
_COMPILING = "Compiling the native engine for this machine. This happens once, and takes about 10 seconds."
_compiled = entry_point(solve_blocks, sorted(Path(__file__).parent.glob("*.py")))
TUNE = np.array([1500, 20000, 1500, 200000, 0, 0, 0, 0])
LAST = []


def solve(program: Program, effort: Effort) -> Solution:
    """The exact engine."""
    solution = search(program, effort, LONE_WORK if program.blocks == 1 else SLATE_WORK)
    solution.improve(program, solution.unsettled(program, effort.gap), lambda part: highs.solve(part, effort))
    return solution


def greedy(program: Program, effort: Effort) -> Solution:
    """Greedy's answers, with the bound of the linear relaxation. It is the last resort, so it always finishes."""
    solution = search(program, replace(effort, clock=Clock()), 0)
    solution.solver[:] = "greedy"
    return solution


def search(program: Program, effort: Effort, work: int, *, interpreted: bool = False) -> Solution:
    """The engine alone, with so many steps for each block. It can run uncompiled, slowly but at once."""
    interpreted |= work == 0 and len(program.value) <= _INTERPRETED_SIZE
    solution, rounded = _run(program, effort, work, 1, interpreted)
    # Rounded rows were loosened to keep the bound valid, so an answer may lie just outside one.
    if len(rounded := rounded[solution.answered[rounded]]):
        outside = rounded[program.take(rounded).broken(solution.quantity[program.members(rounded)])]

        def from_inside(part: Program) -> Solution:
            inner, _ = _run(part, effort, work, -1, interpreted)
            inner.withdraw(part, np.flatnonzero(part.broken(inner.quantity) | ~inner.answered))
            inner.status[inner.answered] = Status.FEASIBLE
            inner.bound[:] = np.inf
            return inner

        solution.withdraw(program, outside)
        solution.improve(program, outside, from_inside)
    return solution


def _run(program: Program, effort: Effort, work: int, lean: int, interpreted: bool) -> tuple[Solution, Ints]:
    """Returns the solution, and the blocks in which a row was rounded."""
    batch, blocks = as_batch(program, lean), program.blocks
    plan = Plan(float(effort.gap), work, greedy_first=work == 0 or blocks == 1)
    solution = Solution.blank(program, "native")
    rounded, reached = np.zeros(blocks, dtype=np.int8), np.full(blocks, -np.inf)
    answers = Answers(
        solution.quantity,
        solution.status,
        solution.bound,
        rounded,
        reached,
        np.zeros(blocks, dtype=np.int64),
        TUNE,
    )
    LAST[:] = [answers]
    columns = int(program.sizes.max()) + 1
    moves = min(2 * columns * int(program.copies.data.max(initial=1)).bit_length(), _MAX_STATES)
    solve_range = solve_blocks if interpreted else _compiled
    local = threading.local()

    def solve_job(job: range, stop: Stop) -> None:
        if not hasattr(local, "space"):
            local.space = _workspace(batch, columns, moves, _MAX_STATES, stop)
        with np.errstate(all="ignore"):
            solve_range(batch, plan, job.start, job.stop, local.space, answers)
        effort.progress.advance(len(job))

    if not interpreted and not _compiled.signatures:
        with effort.clock.paused(), on_compile(lambda: effort.progress.announce(_COMPILING)):
            _compiled(batch, plan, 0, 0, _workspace(batch, 1, 1, 1, Stop()), answers)
    size = max(1, _CANDIDATES_PER_JOB // columns)
    effort.progress.start("Solving" if work else "Picking greedily", blocks)
    effort.run(solve_job, [range(at, min(at + size, blocks)) for at in range(0, blocks, size)])
    if blocks == 1 and np.isfinite(reached[0]):
        solution.baseline = float(reached[0])
    return solution, np.flatnonzero(rounded)


def _workspace(batch: Batch, columns: int, moves: int, states: int, stop: Stop) -> memory.Workspace:
    groups = (batch.layout[batch.totals :, SIZE, 0] + 1).tolist()
    return memory.allocate(columns, moves, batch.totals, groups, states, stop.flag)
