"""Prices the shared limits until the users' own choices keep them: the method of multipliers.

In each round every user re-solves in turn, at prices that rise with what the others hold (see
`native.market`), and then each price moves by its row's excess. Once the prices have steadied, rows that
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
from optrec.solvers.multipliers import LOWER, NO_TARIFF, PRICE, STIFFNESS, SURCHARGE, UPPER, USED, Tariff
from optrec.solvers.shared.shared_rows import Deal, SharedRows
from optrec.solvers.shared.subproblem import Holding, Stall

_FIRST_STIFFNESS = 0.35
"""At first, a price rises by this share of a pick's value when its row is used twice over."""
_STEADY = 2.0
"""Prices are steady once what they misallocate is within so many times the gap."""
_FULL_ROUNDS = (1, 3, 5)
_MOST_ROUNDS = 60
_MOST_CYCLES = 8
_HURRY_ROUNDS = 6
"""With time for only so many more rounds, it makes for an answer at once."""


class StallHandle(Protocol):
    def opened(self) -> Stall: ...


def _at(method: Callable[..., Any], handle: StallHandle, *arguments: Any, **options: Any) -> Any:
    return method(handle.opened(), *arguments, **options)


class Pricing:
    def __init__(
        self, stalls: Sequence[StallHandle], holdings: list[Holding], rows: SharedRows, workers: Workers, effort: Effort
    ) -> None:
        self.stalls, self.holdings, self.rows, self.workers, self.effort = stalls, holdings, rows, workers, effort
        self.used, self.rounds, self.round_seconds = rows.used(holdings), 0, 0.0
        self.terms = np.zeros((len(rows.lower), 6))
        self.terms[:, LOWER], self.terms[:, UPPER] = rows.lower, rows.upper
        count, weight, spread = np.sum(list(workers.map(partial(_at, Stall.weights), stalls)), axis=0)
        self.unit: Floats = np.where(count > 0, weight / np.maximum(count, 1), 1.0)
        """A typical weight in each row."""
        units = sum(int(holding.quantity.sum()) for holding in holdings)
        worth = abs(sum(holding.worth for holding in holdings)) / max(units, 1)
        self.pick_value = worth or float(spread.sum() / max(count.sum(), 1)) or 1.0
        size = np.minimum(np.where(np.isfinite(rows.upper), abs(rows.upper), abs(rows.lower)), weight)
        # A share is a signed sum with a floor of 0. Its bound says nothing of its size, as all the picks count in it.
        size = np.where((size == 0) & (self.used != 0) & (rows.lower == 0), units * self.unit, size)
        self.stiffness: Floats = self.pick_value / (self.unit * np.maximum(size, self.unit))
        broken = rows.excess(self.used) != 0
        most = workers.width if workers.remote else 2  # fixed, so that the picks do not depend on the threads
        self.width = int(np.clip(np.median((size / self.unit)[broken]) / 8, 1, min(most, len(stalls))))
        """How many partitions may settle at once. A row of few units cannot be shared out among many."""

    def improve(self, deal: Deal, patience: int | None) -> None:
        """Until the gap is met, time is up, or so many cycles in a row gain little. With None, that never stops it."""
        idle = 0
        for cycle in range(_MOST_CYCLES) if patience else itertools.cycle(range(_MOST_CYCLES)):
            before = deal.gap
            self.terms[:, STIFFNESS], self.terms[:, SURCHARGE] = _FIRST_STIFFNESS * self.stiffness / 2.5**cycle, 0
            self._steady(deal, cycle)
            steady = self.terms[:, PRICE].copy()
            if not deal.conflict:
                self._repair(deal)
            if deal.conflict:
                return
            for prices in (self.terms[:, PRICE].copy(), steady):
                if deal.gap > self.effort.gap and not self.effort.clock.spent:
                    self._tighten(deal, prices)
            idle = 0 if deal.gap < 0.9 * before else idle + 1
            if deal.gap <= self.effort.gap or idle == patience or self._hurried():
                return
            self.terms[:, PRICE] = steady

    def _hurried(self) -> bool:
        return self.effort.clock.left < _HURRY_ROUNDS * self.round_seconds

    def _steady(self, deal: Deal, cycle: int) -> None:
        """Rounds until what the prices misallocate is small, or has stopped falling."""
        history: list[float] = []
        residual, together = self.rows.excess(self.used), cycle == 0
        while len(history) < _MOST_ROUNDS and not (self._hurried() or deal.conflict):
            # Partitions that settle at once overshoot a little, so the last word is had in turn.
            self._round(deal, together=together)
            prices, earlier = self.terms[:, PRICE], residual
            residual = np.where(prices != 0, self.used - self.rows.bound_at(prices), 0.0)
            stuck = (residual * earlier > 0.7 * earlier**2) & (abs(residual) > 2 * self.unit) & (earlier != 0)
            self.terms[stuck, STIFFNESS] *= 1.5
            history.append(dot(abs(prices), abs(residual)))
            worth = abs(sum(holding.worth for holding in self.holdings))
            together &= history[-1] > 6 * self.effort.gap * worth and len(history) < 15
            small = history[-1] <= _STEADY * self.effort.gap * worth / 2**cycle
            flat = len(history) > 6 and min(history[-4:]) > 0.9 * min(history[:-4]) and not stuck.any()
            if (small and len(history) > 2 + 2 * cycle) or flat:
                return
            if deal.holdings is None and len(history) % 10 == 0 and history[-1] > min(history[:-4]):
                self._refute(deal)

    def _repair(self, deal: Deal) -> None:
        """Rounds until no row is broken."""
        for turn in range(_MOST_ROUNDS):
            broken = self.rows.excess(self.used) != 0
            if not broken.any() or deal.conflict or self.effort.clock.spent:
                return
            least = self.terms[:, STIFFNESS] * self.unit
            if self._hurried():
                least = np.maximum(least, self.pick_value / self.unit * (30 if self.effort.clock.left <= 0 else 1))
            surcharge = np.minimum(np.maximum(3 * self.terms[:, SURCHARGE], least), 1e9 * self.pick_value / self.unit)
            self.terms[broken, SURCHARGE] = surcharge[broken]
            self._round(deal, together=False, narrow=turn > 3 or self._hurried())
            if deal.holdings is None and turn % 20 == 19:
                self._refute(deal)

    def _round(self, deal: Deal, *, together: bool, narrow: bool = False) -> None:
        """If `narrow`, only the users who can mend a broken row re-solve."""
        self.rounds += 1
        started, rows, terms = self.effort.clock.elapsed, self.rows, self.terms
        broken = int(np.count_nonzero(rows.excess(self.used)))
        state = f"gap {deal.gap:.3%}" if deal.gap < np.inf else f"{broken:,} limits broken"
        self.effort.progress.start(f"Pricing, round {self.rounds}: {state}", len(self.stalls))
        effort = self._quiet(0.2)
        # Prices move little from one round to the next, so most rounds need only the shortlists.
        short = not narrow and not self._hurried() and self.rounds not in _FULL_ROUNDS and self.rounds % 8 != 0
        width = self.width if together else 1
        for first in range(0, len(self.stalls), width):
            terms[:, USED], turn = self.used, slice(first, first + width)
            tariff = NO_TARIFF._replace(
                rows=terms.copy(), settling=True, narrow=narrow, crowd=float(len(self.stalls[turn]))
            )
            settle = partial(_at, Stall.settle, tariff=tariff, effort=effort, short=short)
            for at, holding in enumerate(self.workers.map(settle, self.stalls[turn], self.holdings[turn]), first):
                self.used = self.used + holding.used - self.holdings[at].used
                self.holdings[at] = holding
                self.effort.progress.advance(1)
        self.used = rows.used(self.holdings)
        if not narrow:
            price, stiffness = terms[:, PRICE], terms[:, STIFFNESS]
            push, pull = (price + stiffness * (self.used - bound) for bound in (rows.upper, rows.lower))
            terms[:, PRICE] = np.maximum(push, 0) + np.minimum(pull, 0)
            self.round_seconds = self.round_seconds if short else self.effort.clock.elapsed - started
        self._record(deal)

    def _record(self, deal: Deal) -> None:
        def distance(used: Floats) -> float:
            return float((abs(self.rows.excess(used)) / self.unit).sum())

        if distance(self.used) == 0 and sum(holding.worth for holding in self.holdings) > deal.worth:
            deal.holdings = list(self.holdings)
            deal.prices = deal.prices if deal.prices.any() else self.terms[:, PRICE].copy()
        elif deal.closest is None or distance(self.used) < distance(deal.closest):
            deal.closest = self.used

    def _quiet(self, share: float) -> Effort:
        """For the users' own searches, which may give up a share of the gap."""
        return replace(
            self.effort,
            gap=share * min(self.effort.gap, 1e-3),
            threads=1,
            clock=self.effort.clock.with_grace(),
            progress=Progress(),
        )

    def _lagrangian(self, prices: Floats, worth: float) -> float:
        terms = self.terms.copy()
        terms[:, PRICE] = prices
        tariff: Tariff = NO_TARIFF._replace(rows=terms, worth=worth)
        bound = partial(_at, Stall.bound, tariff=tariff, effort=self._quiet(0.05 * worth))
        allowed = prices * self.rows.bound_at(prices)
        total = sum(self.workers.map(bound, self.stalls, self.holdings)) + allowed.sum()
        return float(total + 1e-12 * abs(allowed).sum())

    def _tighten(self, deal: Deal, prices: Floats) -> None:
        self.effort.progress.start("Bounding", 0)
        if (bound := self._lagrangian(prices, 1.0)) < deal.bound:
            deal.bound, deal.prices = bound, prices

    def _refute(self, deal: Deal) -> None:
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
                deal.conflict = [name for name, part in self.rows.by_limit(ray).items() if part.any()]
                deal.bound = -np.inf
                return
