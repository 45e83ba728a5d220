"""A term that is a piecewise-linear function of a grouped sum: concave, but for its jumps."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from optrec.core import decimals
from optrec.core.arrays import Bools, Floats, Ints, sums
from optrec.program.builder import Builder, qualified
from optrec.program.coupling import Coupling
from optrec.program.fields import Field
from optrec.program.grouped import Grouped, GroupedPicks, look_up
from optrec.program.hinges import Hinges
from optrec.program.rows import Entries, SharedSum


@dataclass(frozen=True, eq=False, kw_only=True)
class PiecewiseTerm(Grouped):
    """With s the sum of weight × quantity, a group adds base + g(s) − g(0), where

    g(s) = slope × s + Σ bend × max(0, s − breakpoint) + Σ jump × [s >= threshold].
    """

    weight: Field
    base: Floats
    slope: Floats
    breakpoint: Floats
    bend: Floats
    """Never positive."""
    threshold: Floats
    jump: Floats
    """The last four have a further axis, along which the points rise."""

    @property
    def needs_picks(self) -> bool:
        return bool(self.base.any())

    def values(self, picks: GroupedPicks) -> Floats:
        total = self._sums(picks)[:, None]
        breakpoint, threshold = picks.look_up(self.breakpoint), picks.look_up(self.threshold)
        bent = picks.look_up(self.bend) * (np.maximum(total - breakpoint, 0) - np.maximum(-breakpoint, 0))
        jumped = picks.look_up(self.jump) * ((total >= threshold).astype(float) - (threshold <= 0))
        line = picks.look_up(self.base) + picks.look_up(self.slope) * total[:, 0]
        return np.asarray(line + bent.sum(axis=1) + jumped.sum(axis=1))

    def given(self, others: GroupedPicks) -> Self:
        total = self._sums(others)[:, None]
        threshold = others.look_up(self.threshold)
        # A strict comparison has its threshold just above a decimal, and must keep it so.
        written = decimals.rounded(threshold, decimals.WRITTEN_DIGITS)
        moved = decimals.add(written, -total)
        return replace(
            self,
            shared=False,
            base=np.zeros((1, 1)),
            breakpoint=decimals.add(others.look_up(self.breakpoint), -total)[None],
            threshold=np.where(threshold > written, np.nextafter(moved, np.inf), moved)[None],
        )

    def linearise(self, builder: Builder, name: str) -> None:
        members = builder.members(self)
        measure = Entries(members.place, members.column, members.rows.of(self.weight))
        breakpoint, bend = members.look_up(self.breakpoint), members.look_up(self.bend)
        at_zero = (bend * np.maximum(-breakpoint, 0)).sum(axis=1)
        builder.constant += sums(members.block, members.look_up(self.base) - at_zero, builder.blocks)
        builder.add_value(measure.column, members.look_up(self.slope)[measure.row] * measure.weight)
        if bend.any():
            builder.charge(Hinges(measure, members.block, breakpoint, -bend).linearise(builder, name))
        jumps = _Jumps(builder, name, measure, members.block)
        for at in range(self.jump.shape[-1]):
            jumps.add(f"step{at}", members.look_up(self.threshold)[:, at], members.look_up(self.jump)[:, at])

    def decompose(self, coupling: Coupling, name: str) -> None:
        """Each bend is a soft cap on the sum, and each jump has a switch."""
        every = np.arange(self.groups)
        base, slope, breakpoint, bend = (
            look_up(table, 0 * every, every) for table in (self.base, self.slope, self.breakpoint, self.bend)
        )
        measure = SharedSum(self.group, self.groups, self.weight)
        coupling.constant += float(base.sum() - (bend * np.maximum(-breakpoint, 0)).sum())
        if slope.any():
            coupling.add_rows(name, "slope", measure)
            coupling.slopes[qualified(name, "slope")] = slope
        for at in range(bend.shape[-1]):
            cap = np.where(bend[:, at] < 0, breakpoint[:, at], np.inf)
            coupling.add_rows(name, f"bend{at}", measure, upper=cap, penalty=-bend[:, at])
        for at in range(self.jump.shape[-1]):
            self._decompose_jump(coupling, name, at)

    def _decompose_jump(self, coupling: Coupling, name: str, at: int) -> None:
        """As in `_Jumps`, the switch must be on whenever the sum is on the side that is worth less."""
        members = coupling.members(self)
        threshold, jump = members.look_up(self.threshold)[:, at], members.look_up(self.jump)[:, at]
        weight = members.rows.of(self.weight)
        extreme = weight * members.quantity
        least = sums(members.place, np.minimum(extreme, 0), self.groups)
        most = sums(members.place, np.maximum(extreme, 0), self.groups)
        lightest = np.full(self.groups, np.inf)
        np.minimum.at(lightest, members.place, np.where(weight != 0, weight, np.inf))
        matters = _matters(threshold, jump, least, most)
        coupling.constant -= float(jump[matters & (threshold <= 0)].sum())

        is_fee = matters & (jump < 0) & (threshold > 0) & (threshold <= lightest)
        if is_fee.any():
            counts = weight != 0
            group = self.group if counts.all() else coupling.by_candidate(members.column[counts], members.place[counts])
            switch = coupling.gates(group, self.groups)
            coupling.switch_value[switch[is_fee]] += jump[is_fee]
        rows = np.flatnonzero(matters & ~is_fee)
        if not len(rows):
            return
        is_reward = jump[rows] > 0
        step = np.full(len(rows), decimals.step(weight))
        reached = -_rounded_down(-threshold[rows], step)
        below = _rounded_down(np.nextafter(threshold[rows], -np.inf), step)
        lower = np.full(self.groups, -np.inf)
        upper = np.full(self.groups, np.inf)
        lower[rows[is_reward]] = reached[is_reward]
        upper[rows[~is_reward]] = below[~is_reward]
        big_m = np.where(is_reward, reached - least[rows], below - most[rows]) * (1 + 1e-9)
        switch = coupling.add_switches(np.ones(len(rows), dtype=np.bool_))
        coupling.switch_value[switch] = -abs(jump[rows])
        coupling.constant += float(jump[rows[is_reward]].sum())
        measure = SharedSum(self.group, self.groups, self.weight).plus(rows, switch, big_m)
        coupling.add_rows(name, f"step{at}", measure, lower, upper)

    def _sums(self, picks: GroupedPicks) -> Floats:
        anything = np.full(picks.size, np.inf)
        return decimals.exact_sums(picks.rows.of(self.weight), picks.quantity, picks.place, -anything, anything).total


class _Jumps:
    """Gives each jump a 0/1 variable that must be 1 whenever the sum is on the side that is worth less."""

    def __init__(self, builder: Builder, name: str, measure: Entries, block: Ints) -> None:
        self.builder = builder
        self.name = name
        self.measure = Entries(*(part[measure.weight != 0] for part in measure))
        self.block = block
        self.least, self.most = measure.reach(builder.upper, len(block))
        self.step = builder.steps(measure, len(block))
        self.lightest = np.full(len(block), np.inf)
        np.minimum.at(self.lightest, self.measure.row, self.measure.weight)
        self.last_charge = np.full(len(block), -1)
        """For each sum, the variable of the highest threshold so far above which it is worth less."""

    def add(self, role: str, threshold: Floats, jump: Floats) -> None:
        """Thresholds come in rising order."""
        matters = _matters(threshold, jump, self.least, self.most)
        self.builder.constant -= sums(self.block, np.where(matters & (threshold <= 0), jump, 0), self.builder.blocks)
        is_any_pick = matters & (threshold > 0) & (threshold <= self.lightest)
        self._add_any_pick(role, np.flatnonzero(is_any_pick), jump)
        self._add_charges(role, np.flatnonzero(matters & ~is_any_pick & (jump < 0)), threshold, jump)
        self._add_rewards(role, np.flatnonzero(matters & ~is_any_pick & (jump > 0)), threshold, jump)

    def _add_any_pick(self, role: str, rows: Ints, jump: Floats) -> None:
        """The usual fixed charge, for which the row needs only counts."""
        is_charge = jump[rows] < 0
        members = self.measure.within(rows, len(self.block))
        indicator = self.builder.add_indicators(
            self.name, role, members, self.block[rows], if_any=bool(is_charge.any()), only_if_any=not is_charge.all()
        )
        self.builder.add_value(indicator, jump[rows])
        self.last_charge[rows[is_charge]] = indicator[is_charge]

    def _add_charges(self, role: str, rows: Ints, threshold: Floats, jump: Floats) -> None:
        """The sum is below the threshold, unless the variable is 1."""
        below = _rounded_down(np.nextafter(threshold[rows], -np.inf), self.step[rows])
        variable = self._add_switches(f"{role}_reached", rows, 1, below, self.most[rows] - below)
        self.builder.add_value(variable, jump[rows])
        self.last_charge[rows] = variable

    def _add_rewards(self, role: str, rows: Ints, threshold: Floats, jump: Floats) -> None:
        """The sum reaches the threshold, unless the variable is 1 and forfeits the jump."""
        reached = -_rounded_down(-threshold[rows], self.step[rows])
        variable = self._add_switches(f"{role}_missed", rows, -1, reached, reached - self.least[rows])
        self.builder.add_value(variable, -jump[rows])
        self.builder.constant += sums(self.block[rows], jump[rows], self.builder.blocks)
        # Whatever earns this reward has passed the lower charge, as free shipping follows an order.
        # The other rows imply that, but their linear relaxation does not.
        follows = np.flatnonzero(self.last_charge[rows] >= 0)
        every = np.arange(len(follows))
        either = Entries.of(every, variable[follows]).plus(Entries.of(every, self.last_charge[rows[follows]]))
        self.builder.add_rows(self.name, f"{role}_follows", either, self.block[rows[follows]], lower=1)

    def _add_switches(self, role: str, rows: Ints, sign: int, bound: Floats, overrun: Floats) -> Ints:
        """Bounds each sum from above, or from below if the sign is -1, unless its new variable is 1."""
        variable = self.builder.add_variables(self.name, role, self.block[rows])
        step = self.step[rows]
        big_m = np.where(step > 0, np.ceil(overrun / np.where(step > 0, step, 1) - 1e-3) * step, 1.001 * abs(overrun))
        big_m = decimals.rounded(np.maximum(big_m, step), decimals.WRITTEN_DIGITS)
        switched = self.measure.within(rows, len(self.block)).plus(
            Entries(np.arange(len(rows)), variable, -sign * big_m)
        )
        lower, upper = (-np.inf, bound) if sign > 0 else (bound, np.inf)
        self.builder.add_rows(self.name, role, switched, self.block[rows], lower, upper)
        return variable


def _matters(threshold: Floats, jump: Floats, least: Floats, most: Floats) -> Bools:
    """Whether each sum can fall on either side of its threshold."""
    noise = 1e-12 * (most - least)
    return np.asarray((jump != 0) & (threshold > least - noise) & (threshold <= most + noise))


def _rounded_down(bound: Floats, step: Floats) -> Floats:
    """To a multiple of each sum's step, if it has one."""
    nearest = decimals.rounded(np.rint(bound / np.where(step > 0, step, 1)) * step, decimals.WRITTEN_DIGITS)
    return np.where(step > 0, np.where(nearest > bound, decimals.add(nearest, -step), nearest), bound)
