"""The rows of all the shared limits, end to end, and what is known of a problem that has them."""

from dataclasses import dataclass, field

import numpy as np

from optrec.core import decimals
from optrec.core.arrays import Floats, Ints, offsets_of
from optrec.program.program import Program
from optrec.solvers.protocol import TOLERANCE, Status
from optrec.solvers.shared.subproblem import PartialSolution


@dataclass(frozen=True, eq=False)
class SharedRows:
    names: list[str]
    offsets: Ints
    lower: Floats
    upper: Floats

    @classmethod
    def of(cls, program: Program) -> SharedRows:
        limits = program.shared_limits
        bounds = [limit.bounds(np.zeros(1, np.int64), np.arange(limit.groups)) for limit in limits.values()]
        sizes = np.array([limit.groups for limit in limits.values()])
        return cls(list(limits), offsets_of(sizes), *np.concatenate(bounds, axis=1))

    def by_limit(self, numbers: Floats) -> dict[str, Floats]:
        return dict(zip(self.names, np.split(numbers, self.offsets[1:-1]), strict=True))

    def used(self, partial_solutions: list[PartialSolution]) -> Floats:
        """The exact sum over the partitions."""
        return decimals.column_sums([partial_solution.used for partial_solution in partial_solutions])

    def excess(self, used: Floats) -> Floats:
        """How far each row is above its upper bound or, if negative, below its lower one."""
        return np.maximum(used - self.upper, 0) - np.maximum(self.lower - used, 0)

    def bound_at(self, prices: Floats) -> Floats:
        """The bound that each price holds its row to, or 0 if it has no price."""
        return np.where(prices > 0, self.upper, np.where(prices < 0, self.lower, 0.0))


@dataclass(eq=False)
class Incumbent:
    """The best that is known."""

    solver: str
    bound: float
    prices: Floats
    partial_solutions: list[PartialSolution] | None = None
    """By partition. They keep every limit."""
    conflict: list[str] = field(default_factory=list)
    """Shared limits that are proven not to hold together."""
    closest: Floats | None = None
    """While there are no partial solutions: what is used by the picks that came nearest to keeping the limits."""

    @property
    def objective(self) -> float:
        return (
            -np.inf
            if self.partial_solutions is None
            else sum(partial_solution.objective for partial_solution in self.partial_solutions)
        )

    @property
    def gap(self) -> float:
        if self.partial_solutions is None:
            return np.inf
        headroom = max(self.bound - self.objective, 0.0)
        return headroom / abs(self.objective) if self.objective else np.inf if headroom else 0.0

    def status(self, step: float) -> Status:
        """`step` divides every value, or is 0."""
        if self.partial_solutions is None:
            return Status.INFEASIBLE if self.conflict else Status.UNKNOWN
        proven = self.bound < self.objective + 0.999 * step if step else self.gap <= TOLERANCE
        return Status.OPTIMAL if proven else Status.FEASIBLE
