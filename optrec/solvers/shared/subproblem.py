"""What one partition of the users does in a round of pricing. These run on workers, and keep no state."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from optrec.core.arrays import Bools, Floats, Ints, dot
from optrec.effort import Effort
from optrec.program.fields import Field, Level
from optrec.program.program import Program
from optrec.solvers.multipliers import Multipliers
from optrec.solvers.native.runner import KernelSearch

_SETTLING_WORK, _BOUNDING_WORK = 30_000, 2_000_000


class PartialSolution(NamedTuple):
    """A partition's picks, what they are worth, and how much of each shared row they use."""

    candidate: Ints
    quantity: Ints
    objective: float
    used: Floats
    shortlist: NDArray[np.uint8] | None = None
    """A bit for each candidate that was near to being picked when all were last looked at."""

    @classmethod
    def of(cls, program: Program, quantity: Ints) -> PartialSolution:
        picked = np.flatnonzero(quantity != 0)
        return cls.of_picks(program, picked, quantity[picked])

    @classmethod
    def of_picks(cls, program: Program, picked: Ints, units: Ints) -> PartialSolution:
        rows = program.candidates.some(picked)
        uses = [limit.use(limit.gather(rows, units, program.blocks)) for limit in program.shared_limits.values()]
        used = np.concatenate([np.zeros(0), *(use.used for use in uses)])
        return cls(picked, units, dot(program.value[picked], units), used)

    def spread(self, program: Program) -> Ints:
        quantity = np.zeros(len(program.value), dtype=np.int64)
        quantity[self.candidate] = self.quantity
        return quantity


@dataclass(frozen=True, eq=False)
class Subproblem:
    """A partition's program, and which of its users have no feasible slate of their own."""

    program: Program
    absent: Bools

    def opened(self) -> Subproblem:
        return self

    def settle(
        self, partial_solution: PartialSolution, multipliers: Multipliers, effort: Effort, *, short: bool
    ) -> PartialSolution:
        """Lets each user in turn change their picks: within their shortlist if `short`, and else freely."""
        if effort.clock.left <= 0:
            return partial_solution
        program = self.program
        size = len(program.value)
        shortlist = partial_solution.shortlist
        if short and shortlist is not None:
            listed = np.unpackbits(shortlist, count=size).view(np.bool_)
            listed[partial_solution.candidate] = True
            program = replace(program, copies=Field(Level.ROW, program.candidates.each(program.copies) * listed))
        marks = np.zeros(0 if short or multipliers.narrow else size, dtype=np.bool_)
        terms = multipliers._replace(rows=multipliers.rows.copy(), absent=self.absent, shortlist=marks)
        search = KernelSearch(replace(effort, threads=1), _SETTLING_WORK, partial_solution.spread(program), terms)
        settled = PartialSolution.of(program, search.run(program, lean=-1).solution.quantity)
        return settled._replace(shortlist=np.packbits(marks) if len(marks) else shortlist)

    def bound(self, partial_solution: PartialSolution, multipliers: Multipliers, effort: Effort) -> float:
        """The most that the users can make after paying the prices."""
        search = KernelSearch(
            effort, _BOUNDING_WORK, partial_solution.spread(self.program), multipliers._replace(absent=self.absent)
        )
        solution = search.run(self.program, lean=1).solution
        return float(solution.bound[~self.absent].sum())

    def weights(self) -> Floats:
        """By shared row: how many eligible candidates weigh on it, and the magnitudes of their weights and values."""
        program = self.program
        eligible = program.candidates.each(program.copies) > 0
        found = []
        for name in program.shared_limits:
            limit = program.sums[name]
            weight = abs(program.candidates.each(limit.weight)) * eligible
            bins = program.candidates.each(limit.group) + 1
            amounts = (weight > 0, weight, np.where(weight > 0, abs(program.value), 0))
            found.append([np.bincount(bins, amount, limit.groups + 1)[1:] for amount in amounts])
        return np.concatenate(found, axis=1)
