"""A problem whose users share limits or terms, and the best that is known of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Protocol

import numpy as np

from optrec.core.arrays import Floats
from optrec.core.workers import Workers
from optrec.solvers.protocol import TOLERANCE, Status, relative_gap
from optrec.solvers.shared.links import NO_SWITCHES, Switches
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
    switches: Switches = NO_SWITCHES
    """Those that go with the partial solutions, if pricing found them."""
    objective: float = -np.inf
    conflict: list[str] = field(default_factory=list)
    """Shared limits that are proven not to hold together."""
    least_excess: Floats | None = None
    """While there are no partial solutions: each row's excess under the picks that came nearest to the limits."""
    has_least_misses: bool = True
    """False if the misses of some priority are not proven to be the least."""

    @property
    def headroom(self) -> float:
        return np.inf if self.partial_solutions is None else max(self.bound - self.objective, 0.0)

    @property
    def gap(self) -> float:
        return np.inf if self.partial_solutions is None else relative_gap(self.headroom, self.objective)

    def status(self, step: float) -> Status:
        """`step` divides every value, or is 0."""
        if self.partial_solutions is None:
            return Status.INFEASIBLE if self.conflict else Status.UNKNOWN
        proven = self.bound < self.objective + 0.999 * step if step else self.gap <= TOLERANCE
        return Status.OPTIMAL if proven and self.has_least_misses else Status.FEASIBLE

    def adopt(self, other: Incumbent) -> None:
        """Takes the other's picks and prices if the picks are better."""
        if other.objective > self.objective:
            self.partial_solutions = other.partial_solutions
            self.switches = other.switches
            self.objective = other.objective
            self.prices = other.prices
            self.solver = other.solver


@dataclass(eq=False)
class Coupled:
    subproblems: Sequence[SubproblemHandle]
    own_slates: list[PartialSolution]
    """By partition, each user's best slate with nothing shared."""
    rows: SharedBounds
    can_be_priced: bool
    """If not, there is one partition."""
    workers: Workers
    incumbent: Incumbent
    objective_weight: float = 1.0
    """What the users' own values count for. It is 0 while misses are being made least."""
    step: float = 0.0
    """Divides the objective of every answer, or is 0."""

    @cached_property
    def size(self) -> float:
        """How many candidates it has, or infinity if they are in several partitions."""
        return len(self.subproblems[0].opened().program.value) if len(self.subproblems) == 1 else np.inf

    @cached_property
    def weights(self) -> Floats:
        """See `Subproblem.weights`."""
        return np.sum(self.each(Subproblem.weights), axis=0)

    @property
    def unit(self) -> Floats:
        """A typical weight in each row."""
        count, weight, _ = self.weights
        return np.where(count > 0, weight / np.maximum(count, 1), 1.0)

    def each[T](self, method: Callable[..., T], *arguments: Sequence[Any], partitions: slice = slice(None)) -> list[T]:
        """Calls a method of each partition's Subproblem, with that partition's element of each argument."""
        return list(self.workers.map(partial(_on_opened, method), self.subproblems[partitions], *arguments))

    def with_objective(self, rows: SharedBounds, objective_weight: float) -> Coupled:
        """The same users and rows under other penalties, of which nothing is known yet."""
        incumbent = Incumbent(np.inf, np.zeros(len(rows.lower)))
        return replace(self, rows=rows, objective_weight=objective_weight, incumbent=incumbent, step=0.0)

    def adopt_own_slates(self) -> bool:
        """Makes them the incumbent if they keep the shared limits, and says whether they do."""
        rows = self.rows
        used = rows.used(self.own_slates)
        if not self.can_be_priced or rows.has_switches or rows.has_goals or rows.breach(used).any():
            return False
        self.incumbent.partial_solutions = self.own_slates
        self.incumbent.objective = sum(part.objective for part in self.own_slates) + rows.value(used)
        return True

    def magnitude(self, held: list[PartialSolution], objective: float) -> float:
        """What the gap is a share of. Large penalties that cannot be avoided must not excuse poor slates."""
        own_value = self.objective_weight * abs(sum(part.objective for part in held))
        return min(abs(objective), own_value or np.inf)

    def is_close(self, incumbent: Incumbent, gap: float) -> bool:
        if incumbent.partial_solutions is None:
            return False
        allowed = gap * self.magnitude(incumbent.partial_solutions, incumbent.objective)
        return incumbent.headroom <= max(allowed, 0.999 * self.step)

    def is_settled(self, gap: float) -> bool:
        return bool(self.incumbent.conflict) or self.is_close(self.incumbent, gap)


def _on_opened[T](method: Callable[..., T], handle: SubproblemHandle, *arguments: Any) -> T:
    return method(handle.opened(), *arguments)
