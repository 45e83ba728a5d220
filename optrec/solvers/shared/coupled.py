"""A problem whose users share limits, and the best that is known of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import numpy as np

from optrec.core.arrays import Floats
from optrec.core.workers import Workers
from optrec.solvers.protocol import TOLERANCE, Status, relative_gap
from optrec.solvers.shared.shared_bounds import SharedBounds
from optrec.solvers.shared.subproblem import PartialSolution, Subproblem


class SubproblemHandle(Protocol):
    def opened(self) -> Subproblem: ...


@dataclass(eq=False)
class Incumbent:
    """The best that is known."""

    bound: float
    prices: Floats
    solver: str = ""
    """Empty while only the users' own slates have been solved."""
    partial_solutions: list[PartialSolution] | None = None
    """By partition. They keep every limit."""
    objective: float = -np.inf
    conflict: list[str] = field(default_factory=list)
    """Shared limits that are proven not to hold together."""
    least_excess: Floats | None = None
    """While there are no partial solutions: each row's excess under the picks that came nearest to the limits."""

    @property
    def gap(self) -> float:
        if self.partial_solutions is None:
            return np.inf
        return relative_gap(max(self.bound - self.objective, 0.0), self.objective)

    def status(self, step: float) -> Status:
        """`step` divides every value, or is 0."""
        if self.partial_solutions is None:
            return Status.INFEASIBLE if self.conflict else Status.UNKNOWN
        proven = self.bound < self.objective + 0.999 * step if step else self.gap <= TOLERANCE
        return Status.OPTIMAL if proven else Status.FEASIBLE


@dataclass(eq=False)
class Coupled:
    subproblems: Sequence[SubproblemHandle]
    own_slates: list[PartialSolution]
    """By partition, each user's best slate with nothing shared."""
    rows: SharedBounds
    can_be_priced: bool
    """Whether all that is shared is limits on grouped sums. If not, there is one partition."""
    workers: Workers
    incumbent: Incumbent

    @cached_property
    def size(self) -> float:
        """How many candidates it has, or infinity if they are in several partitions."""
        return len(self.subproblems[0].opened().program.value) if len(self.subproblems) == 1 else np.inf

    def adopt_own_slates(self) -> bool:
        """Makes them the incumbent if they keep the shared limits, and says whether they do."""
        if not self.can_be_priced or self.rows.excess(self.rows.used(self.own_slates)).any():
            return False
        self.incumbent.partial_solutions = self.own_slates
        self.incumbent.objective = sum(part.objective for part in self.own_slates)
        return True

    def is_settled(self, gap: float) -> bool:
        return bool(self.incumbent.conflict) or self.incumbent.gap <= gap
