"""Rounds of the method of multipliers, over all the partitions.

In a round every user re-solves in turn, at prices that rise with what the others hold (see
`native.augmented_lagrangian`), and then each price moves by its row's excess. The users' bounds at any prices, plus
the price of all that the rows allow, bound the whole problem.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from optrec.core.arrays import Floats, dot
from optrec.effort import Effort, Progress
from optrec.solvers import multipliers as column
from optrec.solvers.multipliers import NO_MULTIPLIERS, Multipliers
from optrec.solvers.shared.coupled import Coupled
from optrec.solvers.shared.links import Switches
from optrec.solvers.shared.shared_bounds import SharedBounds
from optrec.solvers.shared.subproblem import PartialSolution, Subproblem

FIRST_RHO = 0.35
"""At first, a price rises by this share of a pick's value when its row is used twice over."""


class Scales(NamedTuple):
    unit: Floats
    """A typical weight in each row."""
    pick_value: float
    rho: Floats
    """At this rate, a price rises by a pick's value when its row is used twice over."""
    width: int
    """How many partitions may settle at once. A row of few units cannot be shared out among many."""

    @classmethod
    def of(cls, problem: Coupled) -> Self:
        rows = problem.rows
        count, weight, value = problem.weights
        unit = problem.unit
        units = sum(int(part.quantity.sum()) for part in problem.own_slates)
        own_value = sum(part.objective for part in problem.own_slates)
        pick_value = abs(own_value) / max(units, 1) or float(value.sum() / max(count.sum(), 1)) or 1.0
        if not problem.objective_weight:
            pick_value = _typical_penalty(rows, unit)
        size = np.where(np.isfinite(rows.upper), abs(rows.upper), abs(rows.lower))
        np.maximum.at(size, rows.entries.row, abs(rows.entries.weight))
        size = np.minimum(size, weight)
        # A share is a signed sum with a floor of 0. Its bound says nothing of its size, as all the picks count in it.
        used = rows.used(problem.own_slates)
        size = np.where((size == 0) & (used != 0) & (rows.lower == 0), units * unit, size)
        missed = (size / unit)[rows.excess(used) != 0]
        most = problem.workers.width if problem.workers.remote else 2  # fixed, so that threads do not change the picks
        width = int(np.clip(np.median(missed) / 8, 1, min(most, len(problem.subproblems)))) if len(missed) else 1
        return cls(unit, pick_value, pick_value / (unit * np.maximum(size, unit)), width)


def _typical_penalty(rows: SharedBounds, unit: Floats) -> float:
    """Where misses are the whole objective, the least penalty stands in for the value of a pick."""
    is_soft = ~rows.is_hard & (rows.penalty > 0)
    least = is_soft & (rows.penalty * unit <= 100 * (rows.penalty * unit)[is_soft].min(initial=np.inf))
    return float((rows.penalty * unit)[least].mean()) if least.any() else 1.0


@dataclass(eq=False)
class Rounds:
    """Where the method stands. No array in it is changed in place, so a shallow copy can go its own way."""

    problem: Coupled
    effort: Effort
    scales: Scales
    switches: Switches
    held: list[PartialSolution]
    """What each partition has picked at present."""
    prices: Floats
    rho: Floats
    thorough: bool = False
    """See `Subproblem.settle`. Narrow rounds never are, as there may be many."""

    @classmethod
    def of(cls, problem: Coupled, effort: Effort) -> Self:
        """It starts from the users' own slates and the incumbent's prices."""
        scales = Scales.of(problem)
        can_be_on = problem.rows.can_be_on
        switches = Switches(np.where(can_be_on, 0.5, 0.0), ~can_be_on)
        prices = np.nan_to_num(problem.incumbent.prices)
        return cls(problem, effort, scales, switches, list(problem.own_slates), prices, FIRST_RHO * scales.rho)

    @property
    def rows(self) -> SharedBounds:
        return self.problem.rows.given(self.switches.level)

    @property
    def used(self) -> Floats:
        return self.problem.rows.used(self.held)

    @property
    def own_value(self) -> float:
        return self.problem.objective_weight * sum(part.objective for part in self.held)

    @property
    def objective(self) -> float:
        return self.own_value + self.rows.value(self.used)

    @property
    def residual(self) -> Floats:
        """How far each priced row is from its bound, unless it misses that bound and pays the full penalty."""
        rows = self.rows
        residual = np.where(self.prices != 0, self.used - rows.bound_at(self.prices), 0.0)
        return np.where((abs(self.prices) >= rows.penalty) & (residual * self.prices > 0), 0.0, residual)

    def settle(
        self, *, short: bool, together: bool = False, narrow: bool = False, surcharge: Floats | float = 0.0
    ) -> None:
        """If `narrow`, only the users who can mend a broken row re-solve. If `short`, they keep to their shortlists."""
        problem = self.problem
        held = list(self.held)
        used = self.used
        effort = self.quiet(0.2)
        width = self.scales.width if together else 1
        multipliers = self.multipliers(self.prices)._replace(settling=True, narrow=narrow)
        multipliers.rows[:, column.SURCHARGE] = surcharge
        for first in range(0, len(held), width):
            some = slice(first, first + width)
            multipliers.rows[:, column.USED] = used
            current = multipliers._replace(rows=multipliers.rows.copy(), crowd=float(len(held[some])))
            settle = partial(
                Subproblem.settle,
                multipliers=current,
                switches=self.switches,
                effort=effort,
                short=short,
                thorough=self.thorough and not narrow,
            )
            for at, settled in enumerate(problem.each(settle, held[some], partitions=some), first):
                used = used + settled.used - held[at].used
                held[at] = settled
                self.effort.progress.advance(1)
        self.held = held

    def move_prices(self) -> None:
        self.prices = self.rows.moved(self.prices, self.rho, self.used)

    def stiffen(self, earlier: Floats) -> bool:
        """Raises rho for the rows whose residual has hardly fallen from the earlier one, and says if there are any."""
        residual = self.residual
        stuck = (residual * earlier > 0.7 * earlier**2) & (abs(residual) > 2 * self.scales.unit) & (earlier != 0)
        self.rho = np.where(stuck, 1.5 * self.rho, self.rho)
        return bool(stuck.any())

    def soften(self, earlier: Floats) -> None:
        """Lowers rho for the rows whose price has overshot since the earlier residual."""
        lowered = np.maximum(0.7 * self.rho, 0.1 * FIRST_RHO * self.scales.rho)
        self.rho = np.where(self.residual * earlier < 0, lowered, self.rho)

    def multipliers(self, prices: Floats) -> Multipliers:
        rows = self.rows
        table = np.zeros((len(prices), column.COLUMNS))
        table[:, column.PRICE] = prices
        table[:, column.RHO] = self.rho
        table[:, column.LOWER] = rows.lower
        table[:, column.UPPER] = rows.upper
        table[:, column.PENALTY] = rows.penalty
        return NO_MULTIPLIERS._replace(rows=table, objective_weight=self.problem.objective_weight)

    def quiet(self, share: float) -> Effort:
        """For the users' own searches, which may give up a share of the gap. Penalties must not widen that."""
        gap = share * min(self.effort.gap, 1e-3)
        penalties = dot(abs(self.prices) * ~self.problem.rows.is_hard, abs(self.used))
        if penalties:
            gap *= abs(self.own_value) / (abs(self.own_value) + penalties)
        return replace(self.effort, gap=gap, threads=1, clock=self.effort.clock.with_grace(), progress=Progress())

    def bound(self, prices: Floats) -> float:
        """On every answer that agrees with the fixed switches. No price may exceed its penalty."""
        problem = self.problem
        rows = problem.rows
        effort = self.quiet(0.05 * problem.objective_weight)
        users = partial(Subproblem.bound, multipliers=self.multipliers(prices), switches=self.switches, effort=effort)
        gain = rows.switch_gain(prices)
        if rows.has_switches:
            gain = gain + self.link_gains(0.0)[0]
        switched = np.where(self.switches.is_fixed, gain * self.switches.level, np.maximum(gain, 0))
        allowed = np.concatenate([prices * rows.bound_at(prices), switched, [rows.constant]])
        return float(sum(problem.each(users, self.held)) + allowed.sum() + 1e-12 * abs(allowed).sum())

    def link_gains(self, step: float) -> Floats:
        gains = partial(Subproblem.link_gains, step=step, switches=len(self.switches.level))
        return np.sum(self.problem.each(gains, self.held), axis=0)
