"""The groups of all the shared limits, numbered end to end as rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from optrec.core import decimals
from optrec.core.arrays import Floats, Ints, offsets_of
from optrec.program.program import Program
from optrec.solvers.shared.subproblem import PartialSolution


@dataclass(frozen=True, eq=False)
class SharedBounds:
    names: list[str]
    offsets: Ints
    lower: Floats
    upper: Floats

    @classmethod
    def of(cls, program: Program) -> Self:
        limits = program.shared_limits
        sizes = np.array([limit.groups for limit in limits.values()], dtype=np.int64)
        bounds = np.hstack([np.zeros((2, 0)), *(limit.all_bounds() for limit in limits.values())])
        return cls(list(limits), offsets_of(sizes), *bounds)

    def by_limit(self, numbers: Floats) -> dict[str, Floats]:
        return dict(zip(self.names, np.split(numbers, self.offsets[1:]), strict=False))

    def joined(self, by_limit: dict[str, Floats]) -> Floats:
        """The inverse of `by_limit`. A limit that is missing gets NaN."""
        rows = np.full(len(self.lower), np.nan)
        for name, part in self.by_limit(rows).items():
            part[:] = by_limit.get(name, np.nan)
        return rows

    def used(self, partial_solutions: list[PartialSolution]) -> Floats:
        """The exact sum over the partitions."""
        return decimals.column_sums([part.used for part in partial_solutions])

    def excess(self, used: Floats) -> Floats:
        """How far each row is above its upper bound or, if negative, below its lower one."""
        return np.maximum(used - self.upper, 0) - np.maximum(self.lower - used, 0)

    def bound_at(self, prices: Floats) -> Floats:
        """The bound that each price holds its row to, or 0 if it has no price."""
        return np.where(prices > 0, self.upper, np.where(prices < 0, self.lower, 0.0))
