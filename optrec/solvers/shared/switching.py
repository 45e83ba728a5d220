"""Sets the switches, by branch and bound on their Lagrangian relaxation, with dives to find answers.

A free switch has a level from 0 to 1. After each round of pricing, the levels move to where they neither gain nor lose
at the next multipliers, and then the multipliers move: the alternating direction method of multipliers (Boyd and
others, 2011). A dive fixes the levels that are nearest to 0 or 1, a few at a time, with some rounds in between.
"""

import heapq
import itertools
from dataclasses import replace
from functools import partial

import numpy as np

from optrec.core.arrays import Floats, Ints, dot, sums
from optrec.effort import Effort
from optrec.solvers.protocol import relative_gap
from optrec.solvers.shared import pricing
from optrec.solvers.shared.coupled import Coupled, Incumbent
from optrec.solvers.shared.links import Switches
from optrec.solvers.shared.rounds import Rounds
from optrec.solvers.shared.subproblem import Subproblem

_ROOT_STEPS = np.geomspace(0.4, 0.008, 36)
_NODE_STEPS = np.geomspace(0.1, 0.01, 10)
_DIVE_STEPS = np.geomspace(0.06, 0.03, 3)
"""For each round, how far a cell's multiplier may move, as a share of a pick's value."""
_WHOLE_WITHIN = 0.02
_DIVE_SHARE = 0.4
"""Each step of a dive fixes this share of the switches that are not yet whole."""
_WORK = 20_000_000
_LEAST_ROUNDS, _MOST_ROUNDS = 100, 400
"""By default it visits so many candidates in all, within so many rounds."""
_INSISTING = 5
"""With a time limit or a gap of the user's, it may take so many times the most rounds."""
_MOST_UNDECIDED = 30
"""With more switches than this between 0 and 1, a few branches would neither lower the bound nor find much."""
_LEVEL_STEPS = 30
_MOST_FLIPS = 4
"""A setting that turns out to have no answer is changed by so many switches at most, one at a time."""


def improve(problem: Coupled, effort: Effort, patience: int | None) -> None:
    """Pricing for a problem with or without switches. See `pricing.improve`."""
    rounds = Rounds.of(problem, effort)
    if problem.rows.has_switches:
        _Search(rounds, patience).run()
    else:
        pricing.improve(rounds, problem.incumbent, patience)


class _Search:
    def __init__(self, root: Rounds, patience: int | None) -> None:
        self.root = root
        self.patience = patience
        self.problem = root.problem
        self.incumbent = root.problem.incumbent
        self.effort = replace(root.effort, clock=root.effort.clock.share(0.6))
        """The rest of the time is for pricing the last setting."""
        self.rows = root.problem.rows
        self.counts_switches = root.problem.weights[0] == 0
        """The rows in which no candidate weighs anything."""
        self.rounds_done = 0
        self.priced: set[bytes] = set()
        """The settings that have been priced in full."""

    def run(self) -> None:
        """Takes the node with the highest bound first."""
        incumbent = self.incumbent
        incumbent.solver = incumbent.solver or "native"
        order = itertools.count()
        self._relax(self.root, _ROOT_STEPS)
        queue = [(-self.root.bound(self.root.prices), next(order), self.root)]
        is_undecided = abs(self.root.switches.level - 0.5) < 0.5 - _WHOLE_WITHIN
        is_worth_branching = is_undecided.sum() <= _MOST_UNDECIDED
        closed = -np.inf  # the highest bound of the nodes that cannot be split
        next_dive = 0
        for visited in itertools.count():
            negated, _, node = heapq.heappop(queue)
            incumbent.bound = min(incumbent.bound, max(closed, -negated))
            if visited == next_dive and not self.problem.is_close(incumbent, self.effort.gap):
                next_dive = 2 * visited + 2
                self._dive(replace(node))
            has_answer = incumbent.partial_solutions is not None
            if self._is_done() or (has_answer and (closed >= -negated or not is_worth_branching)):
                return
            children = self._children(node)
            if children is None:
                closed = max(closed, -negated)
            for child in children or []:
                heapq.heappush(queue, (max(negated, -child.bound(child.prices)), next(order), child))
            if not queue:
                incumbent.bound = min(incumbent.bound, closed)
                return

    def _is_done(self) -> bool:
        most_rounds = np.clip(_WORK / min(self.problem.size, _WORK), _LEAST_ROUNDS, _MOST_ROUNDS)
        if self.effort.insists or self.effort.clock.left < np.inf:
            most_rounds = _INSISTING * _MOST_ROUNDS
        is_spent = self.rounds_done >= most_rounds or self.effort.clock.left <= 0
        return bool(is_spent) or self.problem.is_close(self.incumbent, self.effort.gap)

    def _children(self, node: Rounds) -> list[Rounds] | None:
        """Fixes the least decided switch either way. None if it cannot, so that the node's own bound stands."""
        level = node.switches.level
        free = np.flatnonzero(~node.switches.is_fixed)
        if not len(free):
            self._price(node)
            return None
        doubt = np.minimum(level, 1 - level) + 1e-3
        stake = abs(node.link_gains(0.0)[0]) + abs(self.rows.switch_gain(node.prices))
        switch = free[[(doubt * stake)[free].argmax()]]
        children = []
        for setting in np.array([[0.0], [1.0]]):
            switches = node.switches.fixing(switch, setting)
            if self._can_hold(switches):
                child = replace(node)
                if not self._fix(child, switches):
                    return None
                self._relax(child, _NODE_STEPS)
                children.append(child)
        return children

    def _dive(self, rounds: Rounds) -> None:
        while not rounds.switches.is_fixed.all():
            free = np.flatnonzero(~rounds.switches.is_fixed)
            doubt = 0.5 - abs(rounds.switches.level[free] - 0.5)
            whole = int((doubt <= _WHOLE_WITHIN).sum())
            count = whole + int(np.ceil(_DIVE_SHARE * (len(free) - whole)))
            if not self._round_off(rounds, free[np.argsort(doubt, kind="stable")[:count]]):
                return
            if self.effort.clock.left > 0:
                self._relax(rounds, _DIVE_STEPS)
        self._relax(rounds, _DIVE_STEPS)
        self._price(rounds)

    def _round_off(self, rounds: Rounds, chosen: Ints) -> bool:
        """Fixes these switches or, if some user cannot comply, fewer. A lone one may be fixed the other way."""
        while not self._fix(rounds, self._rounded(rounds.switches, chosen)):
            if self.root.effort.clock.spent:
                return False
            if len(chosen) == 1:
                other_way = 1 - self._rounded(rounds.switches, chosen).level[chosen]
                return self._fix(rounds, rounds.switches.fixing(chosen, other_way))
            chosen = chosen[: len(chosen) // 2]
        return True

    def _rounded(self, switches: Switches, chosen: Ints) -> Switches:
        """Each goes to the nearer of 0 and 1, unless that would break a count of switches."""
        nearest = switches.fixing(chosen, np.rint(switches.level[chosen]))
        if self._can_hold(nearest):
            return nearest
        if len(chosen) == 1:
            return switches.fixing(chosen, 1 - nearest.level[chosen])
        half = len(chosen) // 2
        return self._rounded(self._rounded(switches, chosen[:half]), chosen[half:])

    def _can_hold(self, switches: Switches) -> bool:
        """Whether the free switches could still keep each hard row that counts only switches."""
        rows = self.rows
        fixed = rows.shift(switches.level * switches.is_fixed)
        least, most = rows.entries.reach(np.where(switches.is_fixed, 0.0, 1.0), len(fixed))
        is_broken = (fixed + least > rows.upper) | (fixed + most < rows.lower)
        return not (is_broken & rows.is_hard & self.counts_switches).any()

    def _fix(self, rounds: Rounds, switches: Switches) -> bool:
        """Changes nothing unless every user can comply."""
        multipliers = rounds.multipliers(rounds.prices)
        comply = partial(Subproblem.comply, multipliers=multipliers, switches=switches, effort=rounds.quiet(1.0))
        held = [part for part in self.problem.each(comply, rounds.held) if part is not None]
        if len(held) < len(rounds.held):
            return False
        rounds.held = held
        rounds.switches = switches
        return True

    def _price(self, leaf: Rounds) -> None:
        """Prices a setting in full, if it looks better than the incumbent.

        If it has no answer, the prices rise without end, and the switch that they speak against most is flipped.
        """
        incumbent = self.incumbent
        for _ in range(_MOST_FLIPS + 1):
            key = leaf.switches.level.tobytes()
            estimate = self._estimate(leaf)
            if key in self.priced or estimate <= incumbent.objective or not self._can_hold(leaf.switches):
                return
            self.priced.add(key)
            # More cycles of pricing cannot close a gap that comes from the switches.
            is_within_reach = relative_gap(incumbent.bound - estimate, estimate) <= 2 * self.effort.gap
            found = Incumbent(incumbent.bound, np.zeros(len(leaf.prices)))
            ended = replace(leaf)
            pricing.improve(ended, found, self.patience if is_within_reach else 0)
            incumbent.adopt(found)
            if found.partial_solutions is not None or self.effort.clock.left <= 0:
                return
            level = leaf.switches.level
            gain = self.rows.switch_gain(ended.prices) * (1 - 2 * level)
            switch = np.where(self.rows.can_be_on, gain, -np.inf).argmax(keepdims=True)
            leaf = replace(leaf)
            if not self._fix(leaf, leaf.switches.fixing(switch, 1 - level[switch])):
                return
            self._relax(leaf, _NODE_STEPS)

    def _estimate(self, leaf: Rounds) -> float:
        """The Lagrangian value of the picks that it holds."""
        rows = leaf.rows
        used = leaf.used
        estimate = leaf.own_value + rows.constant + dot(rows.slope, used)
        estimate -= dot(leaf.prices * ~self.counts_switches, used - rows.bound_at(leaf.prices))
        is_counted = self.counts_switches & ~rows.is_hard
        return estimate - dot(rows.penalty[is_counted], abs(rows.excess(used))[is_counted])

    def _relax(self, rounds: Rounds, steps: Floats) -> None:
        """Multipliers and levels swing about their best values, so it ends with their means over its second half."""
        residual = rounds.residual
        mean = rounds
        for number, share in enumerate(steps):
            if self.effort.clock.left <= 0:
                return
            self.rounds_done += 1
            self.effort.progress.start(f"Choosing what to open, round {self.rounds_done}", len(rounds.held))
            rounds.settle(short=number % 3 != 0 and share < 0.2, together=True)
            if not rounds.switches.is_fixed.all():
                step = share * rounds.scales.pick_value
                self._move_levels(rounds, step)
                step_links = partial(Subproblem.step_links, step=step, switches=rounds.switches)
                rounds.held = self.problem.each(step_links, rounds.held)
            rounds.move_prices()
            rounds.stiffen(residual)
            rounds.soften(residual)
            residual = rounds.residual
            mean = _blended(mean, rounds, 1 / max(number + 1 - len(steps) // 2, 1))
        rounds.prices = mean.prices
        rounds.switches = mean.switches
        rounds.held = mean.held

    def _move_levels(self, rounds: Rounds, step: float) -> None:
        """Maximises the augmented Lagrangian over the free levels, by accelerated projected gradient steps."""
        rows = self.rows
        entries = rows.entries
        level, is_fixed = rounds.switches
        at_zero, at_one = rounds.link_gains(step)
        fall = np.maximum(at_zero - at_one, 0)
        weight = abs(entries.weight) * ~is_fixed[entries.column]
        row_weight = sums(entries.row, weight, len(rows.lower))
        # A count's price must answer a change of levels about as fast as the cells' multipliers do.
        typical_fall = sums(entries.row, weight * (fall[entries.column] + step), len(rows.lower))
        count_rho = typical_fall / np.maximum(row_weight, 1) * np.minimum(10 / np.maximum(row_weight, 1), 1)
        rounds.rho = np.where(self.counts_switches & (row_weight > 0), count_rho, rounds.rho)
        curvature = fall + step + sums(entries.column, weight * (rounds.rho * row_weight)[entries.row], len(level))
        used = rounds.used
        ahead = level
        for number in range(_LEVEL_STEPS):
            prices = rows.moved(rounds.prices, rounds.rho, used + rows.shift(ahead))
            gain = rows.switch_gain(prices) + at_zero - fall * ahead
            moved = np.where(is_fixed, level, np.clip(ahead + gain / curvature, 0, 1))
            ahead = moved + number / (number + 3) * (moved - level)
            level = moved
        rounds.switches = Switches(level, is_fixed)


def _blended(earlier: Rounds, latest: Rounds, share: float) -> Rounds:
    """The latest picks, with multipliers and levels that are this share of the way from the earlier to the latest."""
    if share == 1:
        return replace(latest)

    def between(old: Floats, new: Floats) -> Floats:
        return old + share * (new - old)

    held = [
        new._replace(cell_multipliers=tuple(map(between, old.cell_multipliers, new.cell_multipliers, strict=True)))
        for old, new in zip(earlier.held, latest.held, strict=True)
    ]
    switches = latest.switches._replace(level=between(earlier.switches.level, latest.switches.level))
    return replace(latest, held=held, prices=between(earlier.prices, latest.prices), switches=switches)
