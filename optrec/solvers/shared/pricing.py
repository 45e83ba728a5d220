"""Prices the shared limits until the users' own choices keep them: the method of multipliers.

In each round every user re-solves in turn, at prices that rise with what the others hold (see
`native.augmented_lagrangian`), and then each price moves by its row's excess. Once the prices have steadied, rows that
are still broken get a growing surcharge, until none is. The users' bounds at those prices, plus the
price of all that the limits allow, bound the whole problem. If the gap is still too wide, it starts
again from there with gentler prices.
"""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from optrec.core.arrays import Floats, dot
from optrec.effort import Effort, Progress
from optrec.solvers.multipliers import LOWER, NO_MULTIPLIERS, PRICE, RHO, SURCHARGE, UPPER, USED
from optrec.solvers.shared.coupled import Coupled, SubproblemHandle
from optrec.solvers.shared.subproblem import Subproblem

_FIRST_RHO = 0.35
"""At first, a price rises by this share of a pick's value when its row is used twice over."""
_STEADY = 2.0
"""Prices are steady once what they misallocate is within so many times the gap."""
_FULL_ROUNDS = (1, 3, 5)
_MOST_ROUNDS = 60
_MOST_CYCLES = 8
_HURRY_ROUNDS = 6
"""With time for only so many more rounds, it makes for an answer at once."""


def improve(problem: Coupled, effort: Effort, patience: int | None) -> None:
    """Until the gap is met, time is up, or so many cycles in a row gain little. With None, that never stops it."""
    incumbent = problem.incumbent
    before = incumbent.objective
    _Pricing(problem, effort).run(patience)
    if incumbent.objective > before or incumbent.partial_solutions is None:
        incumbent.solver = "native"


def _at(method: Callable[..., Any], handle: SubproblemHandle, *arguments: Any, **options: Any) -> Any:
    return method(handle.opened(), *arguments, **options)


class _Pricing:
    def __init__(self, problem: Coupled, effort: Effort) -> None:
        self.subproblems = problem.subproblems
        self.rows = rows = problem.rows
        self.workers = workers = problem.workers
        self.incumbent = problem.incumbent
        self.effort = effort
        self.held = list(problem.own_slates)
        """What each partition has picked at present."""
        self.used = rows.used(self.held)
        self.rounds = 0
        self.round_seconds = 0.0
        self.state = np.zeros((len(rows.lower), 6))
        """By row, in the columns of `Multipliers.rows`."""
        self.state[:, LOWER], self.state[:, UPPER] = rows.lower, rows.upper

        count, weight, value = np.sum(list(workers.map(partial(_at, Subproblem.weights), self.subproblems)), axis=0)
        self.unit: Floats = np.where(count > 0, weight / np.maximum(count, 1), 1.0)
        """A typical weight in each row."""
        units = sum(int(part.quantity.sum()) for part in self.held)
        self.pick_value = abs(self._held_value()) / max(units, 1) or float(value.sum() / max(count.sum(), 1)) or 1.0
        size = np.minimum(np.where(np.isfinite(rows.upper), abs(rows.upper), abs(rows.lower)), weight)
        # A share is a signed sum with a floor of 0. Its bound says nothing of its size, as all the picks count in it.
        size = np.where((size == 0) & (self.used != 0) & (rows.lower == 0), units * self.unit, size)
        self.rho: Floats = self.pick_value / (self.unit * np.maximum(size, self.unit))
        broken = rows.excess(self.used) != 0
        most = workers.width if workers.remote else 2  # fixed, so that the picks do not depend on the threads
        self.width = int(np.clip(np.median((size / self.unit)[broken]) / 8, 1, min(most, len(self.subproblems))))
        """How many partitions may settle at once. A row of few units cannot be shared out among many."""

    def run(self, patience: int | None) -> None:
        incumbent = self.incumbent
        idle = 0
        for cycle in range(_MOST_CYCLES) if patience else itertools.cycle(range(_MOST_CYCLES)):
            before = incumbent.gap
            self.state[:, RHO] = _FIRST_RHO * self.rho / 2.5**cycle
            self.state[:, SURCHARGE] = 0
            self._steady(cycle)
            steady = self.state[:, PRICE].copy()
            if not incumbent.conflict:
                self._repair()
            if incumbent.conflict:
                return
            for prices in (self.state[:, PRICE].copy(), steady):
                if incumbent.gap > self.effort.gap and not self.effort.clock.spent:
                    self._tighten(prices)
            idle = 0 if incumbent.gap < 0.9 * before else idle + 1
            if incumbent.gap <= self.effort.gap or idle == patience or self._hurried():
                return
            self.state[:, PRICE] = steady

    def _held_value(self) -> float:
        return sum(part.objective for part in self.held)

    def _hurried(self) -> bool:
        return self.effort.clock.left < _HURRY_ROUNDS * self.round_seconds

    def _steady(self, cycle: int) -> None:
        """Rounds until what the prices misallocate is small, or has stopped falling."""
        misallocated: list[float] = []
        residual = self.rows.excess(self.used)
        together = cycle == 0
        while len(misallocated) < _MOST_ROUNDS and not (self._hurried() or self.incumbent.conflict):
            # Partitions that settle at once overshoot a little, so the last rounds take them one at a time.
            self._round(together=together)
            prices = self.state[:, PRICE]
            earlier = residual
            residual = np.where(prices != 0, self.used - self.rows.bound_at(prices), 0.0)
            stuck = (residual * earlier > 0.7 * earlier**2) & (abs(residual) > 2 * self.unit) & (earlier != 0)
            self.state[stuck, RHO] *= 1.5
            misallocated.append(dot(abs(prices), abs(residual)))
            rounds = len(misallocated)
            allowed = self.effort.gap * abs(self._held_value())
            together &= misallocated[-1] > 6 * allowed and rounds < 15
            is_small = misallocated[-1] <= _STEADY * allowed / 2**cycle and rounds > 2 + 2 * cycle
            is_flat = rounds > 6 and min(misallocated[-4:]) > 0.9 * min(misallocated[:-4]) and not stuck.any()
            if is_small or is_flat:
                return
            is_rising = rounds % 10 == 0 and misallocated[-1] > min(misallocated[:-4])
            if is_rising and self.incumbent.partial_solutions is None:
                self._refute()

    def _repair(self) -> None:
        """Rounds until no row is broken."""
        for turn in range(_MOST_ROUNDS):
            broken = self.rows.excess(self.used) != 0
            if not broken.any() or self.incumbent.conflict or self.effort.clock.spent:
                return
            least = self.state[:, RHO] * self.unit
            if self._hurried():
                least = np.maximum(least, self.pick_value / self.unit * (30 if self.effort.clock.left <= 0 else 1))
            surcharge = np.minimum(np.maximum(3 * self.state[:, SURCHARGE], least), 1e9 * self.pick_value / self.unit)
            self.state[broken, SURCHARGE] = surcharge[broken]
            self._round(together=False, narrow=turn > 3 or self._hurried())
            if self.incumbent.partial_solutions is None and turn % 20 == 19:
                self._refute()

    def _round(self, *, together: bool, narrow: bool = False) -> None:
        """If `narrow`, only the users who can mend a broken row re-solve."""
        self.rounds += 1
        started = self.effort.clock.elapsed
        gap = self.incumbent.gap
        standing = (
            f"gap {gap:.3%}" if gap < np.inf else f"{np.count_nonzero(self.rows.excess(self.used)):,} limits broken"
        )
        self.effort.progress.start(f"Pricing, round {self.rounds}: {standing}", len(self.subproblems))
        # Prices move little from one round to the next, so most rounds need only the shortlists.
        short = not narrow and not self._hurried() and self.rounds not in _FULL_ROUNDS and self.rounds % 8 != 0
        width = self.width if together else 1
        for first in range(0, len(self.subproblems), width):
            self._settle(slice(first, first + width), narrow=narrow, short=short)
        self.used = self.rows.used(self.held)
        if not narrow:
            self._move_prices()
        if not narrow and not short:
            self.round_seconds = self.effort.clock.elapsed - started
        self._record()

    def _settle(self, partitions: slice, *, narrow: bool, short: bool) -> None:
        """Lets the users of some partitions change their picks, given what all the others hold."""
        subproblems = self.subproblems[partitions]
        self.state[:, USED] = self.used
        multipliers = NO_MULTIPLIERS._replace(
            rows=self.state.copy(), settling=True, narrow=narrow, crowd=float(len(subproblems))
        )
        settle = partial(_at, Subproblem.settle, multipliers=multipliers, effort=self._quiet(0.2), short=short)
        for at, settled in enumerate(self.workers.map(settle, subproblems, self.held[partitions]), partitions.start):
            self.used = self.used + settled.used - self.held[at].used
            self.held[at] = settled
            self.effort.progress.advance(1)

    def _move_prices(self) -> None:
        price, rho = self.state[:, PRICE], self.state[:, RHO]
        for_cap = price + rho * (self.used - self.rows.upper)
        for_floor = price + rho * (self.used - self.rows.lower)
        self.state[:, PRICE] = np.maximum(for_cap, 0) + np.minimum(for_floor, 0)

    def _record(self) -> None:
        def distance(excess: Floats) -> float:
            return float((abs(excess) / self.unit).sum())

        incumbent = self.incumbent
        excess = self.rows.excess(self.used)
        if not excess.any() and self._held_value() > incumbent.objective:
            incumbent.partial_solutions = list(self.held)
            incumbent.objective = self._held_value()
            if not incumbent.prices.any():
                incumbent.prices = self.state[:, PRICE].copy()
        elif incumbent.least_excess is None or distance(excess) < distance(incumbent.least_excess):
            incumbent.least_excess = excess

    def _quiet(self, share: float) -> Effort:
        """For the users' own searches, which may give up a share of the gap."""
        gap = share * min(self.effort.gap, 1e-3)
        return replace(self.effort, gap=gap, threads=1, clock=self.effort.clock.with_grace(), progress=Progress())

    def _lagrangian(self, prices: Floats, objective_weight: float) -> float:
        state = self.state.copy()
        state[:, PRICE] = prices
        multipliers = NO_MULTIPLIERS._replace(rows=state, objective_weight=objective_weight)
        bound = partial(_at, Subproblem.bound, multipliers=multipliers, effort=self._quiet(0.05 * objective_weight))
        allowed = prices * self.rows.bound_at(prices)
        total = sum(self.workers.map(bound, self.subproblems, self.held)) + allowed.sum()
        return float(total + 1e-12 * abs(allowed).sum())

    def _tighten(self, prices: Floats) -> None:
        self.effort.progress.start("Bounding", 0)
        bound = self._lagrangian(prices, 1.0)
        if bound < self.incumbent.bound:
            self.incumbent.bound = bound
            self.incumbent.prices = prices

    def _refute(self) -> None:
        """Looks for prices at which the cheapest possible picks cost more than the limits allow (Farkas's lemma)."""
        ray = next((ray.copy() for ray in self._likely_rays() if self._lagrangian(ray, 0.0) < 0), None)
        if ray is None:
            return
        for part in self.rows.by_limit(ray).values():  # leaves out each limit that the proof can do without
            kept = part.copy()
            part[:] = 0
            if not kept.any() or self._lagrangian(ray, 0.0) >= 0:
                part[:] = kept
        self.incumbent.conflict = [name for name, part in self.rows.by_limit(ray).items() if part.any()]
        self.incumbent.bound = -np.inf

    def _likely_rays(self) -> Iterator[Floats]:
        rows = self.rows
        prices = self.state[:, PRICE]
        excess = rows.excess(self.used)
        yield np.sign(excess) / self.unit
        yield prices
        yield np.sign(prices) / self.unit
        # All the caps of one limit together make the ray that says there is not enough to go round.
        limit_of = np.repeat(np.arange(len(rows.names)), np.diff(rows.offsets))
        yield 1.0 * ((limit_of == limit_of[abs(excess / self.unit).argmax()]) & (rows.upper < np.inf))
        # Prices run off along such a ray, but only roughly. The true one is often of small whole numbers.
        shape = prices * self.unit / (abs(prices * self.unit).max() or 1)
        yield np.sign(np.rint(shape))
        for levels in (1, 3, 12):
            yield np.rint(levels * shape) / self.unit
