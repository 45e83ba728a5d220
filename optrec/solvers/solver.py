"""A solver: a method, with a declaration of what it accepts and can do."""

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
        chain = Chain.of(program, self.accepts)
        solution = chain.invert(self._method_for(program)(chain.program, effort))
        if program.start is not None:
            solution.improve(program, np.flatnonzero(solution.status <= Status.FEASIBLE), self._from_start)
        return solution

    def for_large_job(self) -> Solver:
        """For the parts of a large job, which are solved as the whole would be, however small they are."""
        return replace(self, small_job_method=None)

    def for_parts_of(self, program: Program) -> Solver:
        """For any part or variant of this program, which is solved as the program itself would be."""
        return replace(self, method=self._method_for(program), small_job_method=None)

    def _method_for(self, program: Program) -> Method:
        return self.small_job_method if self.small_job_method and is_small(program) else self.method

    def _from_start(self, program: Program) -> Solution:
        assert program.start is not None
        solution = Solution.blank(program, self.name)
        solution.quantity[:] = program.start
        solution.status[:] = Status.FEASIBLE
        is_broken = program.broken(program.start)
        is_broken[program.block_of()[program.start > program.candidates.each(program.copies)]] = True
        solution.withdraw(program, np.flatnonzero(is_broken))
        return solution
