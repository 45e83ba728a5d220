"""A solver: a method, with a declaration of what it accepts and can do."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from optrec.effort import Effort
from optrec.program.program import Program
from optrec.solvers.protocol import Feature, Method, Solution, Status
from optrec.solvers.reductions import priorities
from optrec.solvers.reductions.chain import Chain

SMALL_BLOCKS = 50
SMALL_BLOCK = 100
SMALL_CANDIDATES = 3_000
"""A job is small if it is within all three."""
type StructuredMethod = Callable[[Program, Effort, bool], Solution | None]
"""It is told whether the job is small, and gives None for a program that it does not accept."""


def is_small(program: Program) -> bool:
    sizes = program.sizes
    return bool(program.blocks <= SMALL_BLOCKS and sizes.max() <= SMALL_BLOCK and sizes.sum() <= SMALL_CANDIDATES)


@dataclass(frozen=True)
class Solver:
    name: str
    method: Method
    accepts: Feature = Feature.NONE
    """Reductions remove any other feature before the method sees the program."""
    small_job_method: Method | None = None
    """What it does instead for a small job."""
    structured_method: StructuredMethod | None = None
    """It has the first go at a program, ahead of any reduction. The blocks that it leaves open go on to those."""
    has_small_job: bool | None = None
    """Whether the job is small. With None, each program is a job of its own."""
    uses_engine: bool = False
    """Whether a large job needs the compiled engine."""
    prices_shared_limits: bool = False
    """Whether shared limits may be met by pricing. Otherwise it gets the whole problem as one block."""
    is_thread_safe: bool = True
    """Whether several of its solves may run at once."""

    def __call__(self, program: Program, effort: Effort) -> Solution:
        """Solves a program in which blocks share nothing. No block's answer is worse than its warm start."""
        if priorities.open_priorities(program):
            return priorities.solve_in_order(program, effort, self)
        is_small_job = is_small(program) if self.has_small_job is None else self.has_small_job
        is_small_job &= self.small_job_method is not None
        method = self.small_job_method if is_small_job and self.small_job_method else self.method

        def solve_reduced(part: Program) -> Solution:
            chain = Chain.of(part, self.accepts)
            return chain.invert(method(chain.program, effort))

        solution = self.structured_method(program, effort, is_small_job) if self.structured_method else None
        if solution is None:
            solution = solve_reduced(program)
        else:
            solution.improve_open(program, effort.gap, solve_reduced)
        if program.start is not None:
            solution.improve(program, np.flatnonzero(solution.status <= Status.FEASIBLE), self._from_start)
        return solution

    def for_large_job(self) -> Solver:
        """For the parts of a large job, which are solved as the whole would be, however small they are."""
        return replace(self, has_small_job=False)

    def for_parts_of(self, program: Program) -> Solver:
        """For any part or variant of this program, which is solved as the program itself would be."""
        return replace(self, has_small_job=is_small(program)) if self.has_small_job is None else self

    def _from_start(self, program: Program) -> Solution:
        assert program.start is not None
        solution = Solution.blank(program, self.name)
        solution.quantity[:] = program.start
        solution.status[:] = Status.FEASIBLE
        is_broken = program.broken(program.start)
        is_broken[program.block_of()[program.start > program.candidates.each(program.copies)]] = True
        solution.withdraw(program, np.flatnonzero(is_broken))
        return solution
