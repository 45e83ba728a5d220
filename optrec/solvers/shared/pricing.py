"""Prices the shared limits until the users' own choices keep them: the method of multipliers.

In each round every user re-solves in turn, at prices that rise with what the others hold (see
`native.augmented_lagrangian`), and then each price moves by its row's excess. Once the prices have steadied, rows that
are still broken get a growing surcharge, until none is. The users' bounds at those prices, plus the
price of all that the limits allow, bound the whole problem. If the gap is still too wide, it starts
again from there with gentler prices.
"""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

import numpy as np

from optrec.core.arrays import Floats, dot
from optrec.core.workers import Workers
from optrec.effort import Effort, Progress
from optrec.solvers.multipliers import LOWER, NO_MULTIPLIERS, PRICE, RHO, SURCHARGE, UPPER, USED, Multipliers
from optrec.solvers.shared.shared_rows import Incumbent, SharedRows
from optrec.solvers.shared.subproblem import PartialSolution, Subproblem

_FIRST_RHO = 0.35
"""At first, a price rises by this share of a pick's value when its row is used twice over."""
_STEADY = 2.0
"""Prices are steady once what they misallocate is within so many times the gap."""
_FULL_ROUNDS = (1, 3, 5)
_MOST_ROUNDS = 60
_MOST_CYCLES = 8
_HURRY_ROUNDS = 6
"""With time for only so many more rounds, it makes for an answer at once."""


class SubproblemHandle(Protocol):
    def opened(self) -> Subproblem: ...


def _at(method: Callable[..., Any], handle: SubproblemHandle, *arguments: Any, **options: Any) -> Any:
    return method(handle.opened(), *arguments, **options)


class Pricing:
    def __init__(
        self,
        subproblems: Sequence[SubproblemHandle],
        partial_solutions: list[PartialSolution],
        rows: SharedRows,
        workers: Workers,
        effort: Effort,
    ) -> None:
        self.subproblems, self.partial_solutions, self.rows, self.workers, self.effort = (
            subproblems,
            partial_solutions,
            rows,
            workers,
            effort,
        )
        self.used, self.rounds, self.round_seconds = rows.used(partial_solutions), 0, 0.0
        self.terms = np.zeros((len(rows.lower), 6))
        self.terms[:, LOWER], self.terms[:, UPPER] = rows.lower, rows.upper
        count, weight, spread = np.sum(list(workers.map(partial(_at, Subproblem.weights), subproblems)), axis=0)
        self.unit: Floats = np.where(count > 0, weight / np.maximum(count, 1), 1.0)
        """A typical weight in each row."""
        units = sum(int(partial_solution.quantity.sum()) for partial_solution in partial_solutions)
        objective = abs(sum(partial_solution.objective for partial_solution in partial_solutions)) / max(units, 1)
        self.pick_value = objective or float(spread.sum() / max(count.sum(), 1)) or 1.0
        size = np.minimum(np.where(np.isfinite(rows.upper), abs(rows.upper), abs(rows.lower)), weight)
        # A share is a signed sum with a floor of 0. Its bound says nothing of its size, as all the picks count in it.
        size = np.where((size == 0) & (self.used != 0) & (rows.lower == 0), units * self.unit, size)
        self.rho: Floats = self.pick_value / (self.unit * np.maximum(size, self.unit))
        broken = rows.excess(self.used) != 0
        most = workers.width if workers.remote else 2  # fixed, so that the picks do not depend on the threads
        self.width = int(np.clip(np.median((size / self.unit)[broken]) / 8, 1, min(most, len(subproblems))))
        """How many partitions may settle at once. A row of few units cannot be shared out among many."""

    def improve(self, incumbent: Incumbent, patience: int | None) -> None:
        """Until the gap is met, time is up, or so many cycles in a row gain little. With None, that never stops it."""
        idle = 0
        for cycle in range(_MOST_CYCLES) if patience else itertools.cycle(range(_MOST_CYCLES)):
            before = incumbent.gap
            self.terms[:, RHO], self.terms[:, SURCHARGE] = _FIRST_RHO * self.rho / 2.5**cycle, 0
            self._steady(incumbent, cycle)
            steady = self.terms[:, PRICE].copy()
            if not incumbent.conflict:
                self._repair(incumbent)
            if incumbent.conflict:
                return
            for prices in (self.terms[:, PRICE].copy(), steady):
                if incumbent.gap > self.effort.gap and not self.effort.clock.spent:
                    self._tighten(incumbent, prices)
            idle = 0 if incumbent.gap < 0.9 * before else idle + 1
            if incumbent.gap <= self.effort.gap or idle == patience or self._hurried():
                return
            self.terms[:, PRICE] = steady

    def _hurried(self) -> bool:
        return self.effort.clock.left < _HURRY_ROUNDS * self.round_seconds

    def _steady(self, incumbent: Incumbent, cycle: int) -> None:
        """Rounds until what the prices misallocate is small, or has stopped falling."""
        history: list[float] = []
        residual, together = self.rows.excess(self.used), cycle == 0
        while len(history) < _MOST_ROUNDS and not (self._hurried() or incumbent.conflict):
            # Partitions that settle at once overshoot a little, so the last rounds take them one at a time.
            self._round(incumbent, together=together)
            prices, earlier = self.terms[:, PRICE], residual
            residual = np.where(prices != 0, self.used - self.rows.bound_at(prices), 0.0)
            stuck = (residual * earlier > 0.7 * earlier**2) & (abs(residual) > 2 * self.unit) & (earlier != 0)
            self.terms[stuck, RHO] *= 1.5
            history.append(dot(abs(prices), abs(residual)))
            objective = abs(sum(partial_solution.objective for partial_solution in self.partial_solutions))
            together &= history[-1] > 6 * self.effort.gap * objective and len(history) < 15
            small = history[-1] <= _STEADY * self.effort.gap * objective / 2**cycle
            flat = len(history) > 6 and min(history[-4:]) > 0.9 * min(history[:-4]) and not stuck.any()
            if (small and len(history) > 2 + 2 * cycle) or flat:
                return
            if incumbent.partial_solutions is None and len(history) % 10 == 0 and history[-1] > min(history[:-4]):
                self._refute(incumbent)

    def _repair(self, incumbent: Incumbent) -> None:
        """Rounds until no row is broken."""
        for turn in range(_MOST_ROUNDS):
            broken = self.rows.excess(self.used) != 0
            if not broken.any() or incumbent.conflict or self.effort.clock.spent:
                return
            least = self.terms[:, RHO] * self.unit
            if self._hurried():
                least = np.maximum(least, self.pick_value / self.unit * (30 if self.effort.clock.left <= 0 else 1))
            surcharge = np.minimum(np.maximum(3 * self.terms[:, SURCHARGE], least), 1e9 * self.pick_value / self.unit)
            self.terms[broken, SURCHARGE] = surcharge[broken]
            self._round(incumbent, together=False, narrow=turn > 3 or self._hurried())
            if incumbent.partial_solutions is None and turn % 20 == 19:
                self._refute(incumbent)

    def _round(self, incumbent: Incumbent, *, together: bool, narrow: bool = False) -> None:
        """If `narrow`, only the users who can mend a broken row re-solve."""
        self.rounds += 1
        started, rows, terms = self.effort.clock.elapsed, self.rows, self.terms
        broken = int(np.count_nonzero(rows.excess(self.used)))
        state = f"gap {incumbent.gap:.3%}" if incumbent.gap < np.inf else f"{broken:,} limits broken"
        self.effort.progress.start(f"Pricing, round {self.rounds}: {state}", len(self.subproblems))
        effort = self._quiet(0.2)
        # Prices move little from one round to the next, so most rounds need only the shortlists.
        short = not narrow and not self._hurried() and self.rounds not in _FULL_ROUNDS and self.rounds % 8 != 0
        width = self.width if together else 1
        for first in range(0, len(self.subproblems), width):
            terms[:, USED], turn = self.used, slice(first, first + width)
            multipliers = NO_MULTIPLIERS._replace(
                rows=terms.copy(), settling=True, narrow=narrow, crowd=float(len(self.subproblems[turn]))
            )
            settle = partial(_at, Subproblem.settle, multipliers=multipliers, effort=effort, short=short)
            for at, partial_solution in enumerate(
                self.workers.map(settle, self.subproblems[turn], self.partial_solutions[turn]), first
            ):
                self.used = self.used + partial_solution.used - self.partial_solutions[at].used
                self.partial_solutions[at] = partial_solution
                self.effort.progress.advance(1)
        self.used = rows.used(self.partial_solutions)
        if not narrow:
            price, rho = terms[:, PRICE], terms[:, RHO]
            push, pull = (price + rho * (self.used - bound) for bound in (rows.upper, rows.lower))
            terms[:, PRICE] = np.maximum(push, 0) + np.minimum(pull, 0)
            self.round_seconds = self.round_seconds if short else self.effort.clock.elapsed - started
        self._record(incumbent)

    def _record(self, incumbent: Incumbent) -> None:
        def distance(used: Floats) -> float:
            return float((abs(self.rows.excess(used)) / self.unit).sum())

        if (
            distance(self.used) == 0
            and sum(partial_solution.objective for partial_solution in self.partial_solutions) > incumbent.objective
        ):
            incumbent.partial_solutions = list(self.partial_solutions)
            incumbent.prices = incumbent.prices if incumbent.prices.any() else self.terms[:, PRICE].copy()
        elif incumbent.closest is None or distance(self.used) < distance(incumbent.closest):
            incumbent.closest = self.used

    def _quiet(self, share: float) -> Effort:
        """For the users' own searches, which may give up a share of the gap."""
        return replace(
            self.effort,
            gap=share * min(self.effort.gap, 1e-3),
            threads=1,
            clock=self.effort.clock.with_grace(),
            progress=Progress(),
        )

    def _lagrangian(self, prices: Floats, objective_weight: float) -> float:
        terms = self.terms.copy()
        terms[:, PRICE] = prices
        multipliers: Multipliers = NO_MULTIPLIERS._replace(rows=terms, objective_weight=objective_weight)
        bound = partial(_at, Subproblem.bound, multipliers=multipliers, effort=self._quiet(0.05 * objective_weight))
        allowed = prices * self.rows.bound_at(prices)
        total = sum(self.workers.map(bound, self.subproblems, self.partial_solutions)) + allowed.sum()
        return float(total + 1e-12 * abs(allowed).sum())

    def _tighten(self, incumbent: Incumbent, prices: Floats) -> None:
        self.effort.progress.start("Bounding", 0)
        if (bound := self._lagrangian(prices, 1.0)) < incumbent.bound:
            incumbent.bound, incumbent.prices = bound, prices

    def _refute(self, incumbent: Incumbent) -> None:
        """Looks for prices at which the cheapest possible picks cost more than the limits allow (Farkas's lemma)."""
        prices, excess = self.terms[:, PRICE], self.rows.excess(self.used)
        # Prices run off along such a ray, but only roughly. The true one is often of small whole numbers.
        shape = prices * self.unit / (abs(prices * self.unit).max() or 1)
        rounded = [np.sign(np.rint(shape)), *(np.rint(levels * shape) / self.unit for levels in (1, 3, 12))]
        # All the caps of one limit together make the ray that says there is not enough to go round.
        limit = np.searchsorted(self.rows.offsets, abs(excess / self.unit).argmax(), side="right") - 1
        caps = np.repeat(np.arange(len(self.rows.names)) == limit, np.diff(self.rows.offsets)) & (
            self.rows.upper < np.inf
        )
        for ray in (np.sign(excess) / self.unit, prices, np.sign(prices) / self.unit, caps * 1.0, *rounded):
            if self._lagrangian(ray, 0.0) < 0:
                ray = ray.copy()
                for part in self.rows.by_limit(ray).values():
                    kept, part[:] = part.copy(), 0
                    if not kept.any() or self._lagrangian(ray, 0.0) >= 0:
                        part[:] = kept
                incumbent.conflict = [name for name, part in self.rows.by_limit(ray).items() if part.any()]
                incumbent.bound = -np.inf
                return
