"""Prices the shared rows until the users' own choices keep them, with every switch fixed.

Once the prices have steadied, rows that are still broken get a growing surcharge, until none is. If the gap is still
too wide, it starts again from there with gentler prices. A soft row is the same, but neither its price nor its
surcharge goes above its penalty.
"""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from optrec.core.arrays import Floats, dot
from optrec.solvers.shared.coupled import Incumbent
from optrec.solvers.shared.rounds import FIRST_RHO, Rounds

_STEADY = 2.0
"""Prices are steady once what they misallocate is within so many times the gap."""
_FULL_ROUNDS = (1, 3, 5)
_MOST_ROUNDS = 60
_MOST_CYCLES = 8
_HURRY_ROUNDS = 6
"""With time for only so many more rounds, it makes for an answer at once."""


def improve(rounds: Rounds, incumbent: Incumbent, patience: int | None) -> None:
    """Until the gap is met, time is up, or so many cycles in a row gain little. With None, that never stops it.

    The incumbent's bound and conflict are then those of the answers that agree with the switches.
    """
    before = incumbent.objective
    _Pricing(rounds, incumbent).run(patience)
    if incumbent.objective > before or incumbent.partial_solutions is None:
        incumbent.solver = "native"


class _Pricing:
    def __init__(self, rounds: Rounds, incumbent: Incumbent) -> None:
        self.rounds = rounds
        self.incumbent = incumbent
        self.problem = rounds.problem
        self.effort = rounds.effort
        self.rows = rounds.rows
        self.unit = rounds.scales.unit
        self.count = 0
        self.round_seconds = 0.0

    def run(self, patience: int | None) -> None:
        incumbent, rounds = self.incumbent, self.rounds
        idle = 0
        for cycle in itertools.cycle(range(_MOST_CYCLES)) if patience is None else range(_MOST_CYCLES):
            before = incumbent.headroom
            rounds.rho = FIRST_RHO * rounds.scales.rho / 2.5**cycle
            self._steady(cycle)
            steady = rounds.prices
            rounds.thorough = True
            if not incumbent.conflict:
                self._repair()
            if incumbent.conflict:
                return
            for prices in self._likely_prices(steady):
                if not self._is_close() and not self.effort.clock.spent:
                    self._tighten(prices)
            if self.problem.rows.has_switches or not self._is_close():
                self._fill()
            idle = 0 if incumbent.headroom < 0.9 * before else idle + 1
            if self._is_close() or idle == patience or self._hurried():
                return
            rounds.prices = steady

    def _is_close(self) -> bool:
        return self.problem.is_close(self.incumbent, self.effort.gap)

    def _hurried(self) -> bool:
        return self.effort.clock.left < _HURRY_ROUNDS * self.round_seconds

    def _allowed_loss(self) -> float:
        return self.effort.gap * self.problem.magnitude(self.rounds.held, self.rounds.objective)

    def _steady(self, cycle: int) -> None:
        """Rounds until what the prices misallocate is small, or has stopped falling."""
        rounds = self.rounds
        misallocated: list[float] = []
        residual = self.rows.excess(rounds.used)
        together = cycle == 0
        while len(misallocated) < _MOST_ROUNDS and not (self._hurried() or self.incumbent.conflict):
            # Partitions that settle at once overshoot a little, so the last rounds take them one at a time.
            self._round(together=together)
            is_stuck = rounds.stiffen(residual)
            residual = rounds.residual
            misallocated.append(dot(abs(rounds.prices), abs(residual)))
            count = len(misallocated)
            allowed = self._allowed_loss()
            together &= misallocated[-1] > 6 * allowed and count < 15
            is_small = misallocated[-1] <= _STEADY * allowed / 2**cycle and count > 2 + 2 * cycle
            is_flat = count > 6 and min(misallocated[-4:]) > 0.9 * min(misallocated[:-4]) and not is_stuck
            if is_small or is_flat or self.incumbent.headroom == 0:
                return
            is_rising = count % 10 == 0 and misallocated[-1] > min(misallocated[:-4])
            if is_rising and self.incumbent.partial_solutions is None:
                self._refute()

    def _repair(self) -> None:
        """Rounds until no hard row is broken, and the soft rows are missed only where that pays."""
        rounds, rows = self.rounds, self.rows
        dearest = rounds.scales.pick_value / self.unit
        surcharge = np.zeros(len(self.unit))
        for turn in range(_MOST_ROUNDS):
            miss = abs(rows.excess(rounds.used))
            room = rows.penalty - abs(rounds.prices)
            broken = (miss > 0) & (surcharge < room)
            if dot(room[broken], miss[broken]) <= 0.1 * self._allowed_loss():
                return
            if self.incumbent.conflict or self.effort.clock.spent:
                return
            least = rounds.rho * self.unit
            if self._hurried():
                least = np.maximum(least, dearest * (30 if self.effort.clock.left <= 0 else 1))
            raised = np.minimum(np.maximum(3 * surcharge, least), 1e9 * dearest)
            surcharge = np.minimum(np.where(broken, raised, surcharge), room)
            self._round(together=False, narrow=turn > 3 or self._hurried(), surcharge=surcharge)
            if self.incumbent.partial_solutions is None and turn % 20 == 19:
                self._refute()

    def _fill(self) -> None:
        """Lets each user in turn take what the incumbent leaves over, at no price but the true penalties."""
        incumbent, rounds = self.incumbent, self.rounds
        if incumbent.partial_solutions is None or self._hurried():
            return
        dearest = 1e4 * rounds.scales.pick_value / self.unit
        free = replace(rounds, held=incumbent.partial_solutions, prices=0 * rounds.prices, rho=1e-6 * rounds.rho)
        free.settle(short=False, surcharge=np.where(self.rows.is_hard, dearest, self.rows.penalty))
        self._record(free)

    def _round(self, *, together: bool, narrow: bool = False, surcharge: Floats | float = 0.0) -> None:
        rounds = self.rounds
        self.count += 1
        started = self.effort.clock.elapsed
        gap = self.incumbent.gap
        broken = np.count_nonzero(self.rows.excess(rounds.used))
        standing = f"gap {gap:.3%}" if gap < np.inf else f"{broken:,} limits broken"
        self.effort.progress.start(f"Pricing, round {self.count}: {standing}", len(rounds.held))
        # Prices move little from one round to the next, so most rounds need only the shortlists.
        short = not narrow and not self._hurried() and self.count not in _FULL_ROUNDS and self.count % 8 != 0
        rounds.settle(short=short, together=together, narrow=narrow, surcharge=surcharge)
        if not narrow:
            rounds.move_prices()
        if not narrow and not short:
            self.round_seconds = self.effort.clock.elapsed - started
        self._record(rounds)

    def _record(self, rounds: Rounds) -> None:
        def distance(excess: Floats) -> float:
            return float((abs(excess) / self.unit).sum())

        incumbent = self.incumbent
        breach = self.rows.breach(rounds.used)
        if not breach.any() and rounds.objective > incumbent.objective:
            incumbent.partial_solutions = rounds.held
            incumbent.switches = rounds.switches
            incumbent.objective = rounds.objective
            if not incumbent.prices.any():
                incumbent.prices = rounds.prices
        elif incumbent.least_excess is None or distance(breach) < distance(incumbent.least_excess):
            incumbent.least_excess = breach

    def _likely_prices(self, steady: Floats) -> Iterator[Floats]:
        if not self.problem.objective_weight:  # the best prices of counted misses are mostly whole numbers
            yield np.clip(np.rint(steady), -self.rows.penalty, self.rows.penalty)
        yield self.rounds.prices
        if self.rounds.prices is not steady:
            yield steady

    def _tighten(self, prices: Floats) -> None:
        self.effort.progress.start("Bounding", 0)
        bound = self.rounds.bound(prices)
        if bound < self.incumbent.bound:
            self.incumbent.bound = bound
            self.incumbent.prices = prices

    def _refute(self) -> None:
        rays = (ray * self.rows.is_hard for ray in self._likely_rays())
        self.incumbent.conflict = next(filter(None, (conflict(self.rounds, ray) for ray in rays)), [])
        if self.incumbent.conflict:
            self.incumbent.bound = -np.inf

    def _likely_rays(self) -> Iterator[Floats]:
        rows = self.rows
        prices = self.rounds.prices * rows.is_hard
        breach = rows.breach(self.rounds.used)
        yield np.sign(breach) / self.unit
        yield prices
        yield np.sign(prices) / self.unit
        # All the caps of one limit together make the ray that says there is not enough to go round.
        limit_of = np.repeat(np.arange(len(rows.names)), np.diff(rows.offsets))
        yield 1.0 * ((limit_of == limit_of[abs(breach / self.unit).argmax()]) & (rows.upper < np.inf))
        # Prices run off along such a ray, but only roughly. The true one is often of small whole numbers.
        shape = prices * self.unit / (abs(prices * self.unit).max() or 1)
        yield np.sign(np.rint(shape))
        for levels in (1, 3, 12):
            yield np.rint(levels * shape) / self.unit


def conflict(rounds: Rounds, ray: Floats) -> list[str]:
    """The limits that cannot hold together, if at these prices the cheapest picks cost more than they allow.

    That is Farkas's lemma. Only hard rows may have a price.
    """
    rows = rounds.problem.rows
    rounds = replace(rounds, problem=rounds.problem.with_objective(rows.without_objective(), 0.0))
    if rounds.bound(ray) >= 0:
        return []
    ray = ray.copy()
    for part in rows.runs(ray).values():  # leaves out each limit that the proof can do without
        kept = part.copy()
        part[:] = 0
        if not kept.any() or rounds.bound(ray) >= 0:
            part[:] = kept
    return [name for name, part in rows.by_limit(abs(ray)).items() if part.any()]
