"""Limits as solvers see them: bounds on a measure of each group's picks."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from optrec.core import decimals
from optrec.core.arrays import Bools, Floats, Ints
from optrec.program.fields import Field
from optrec.program.grouped import Grouped, GroupedPicks, look_up
from optrec.program.hinges import Hinges
from optrec.program.rows import Entries, SharedSum

if TYPE_CHECKING:
    from optrec.program.builder import Builder
    from optrec.program.coupling import Coupling


class Use(NamedTuple):
    """How some picks stand in each listed group of a limit."""

    block: Ints
    used: Floats
    lower: Floats
    """Minus infinity for a group that is exempt."""
    upper: Floats
    broken: Bools

    @property
    def excess(self) -> Floats:
        """How far each group is beyond a bound or, if negative, within the nearer one."""
        return np.maximum(decimals.add(self.used, -self.upper), decimals.add(self.lower, -self.used))

    @property
    def miss(self) -> Floats:
        """A group whose lower bound is above its upper one may miss both."""
        over = np.maximum(decimals.add(self.used, -self.upper), 0)
        return over + np.maximum(decimals.add(self.lower, -self.used), 0)

    @property
    def signed_miss(self) -> Floats:
        """How far each group is above its upper bound or, if negative, below its lower one."""
        return np.where(self.used > self.upper, 1, -1) * self.miss


@dataclass(frozen=True, eq=False, kw_only=True)
class GroupedLimit(Grouped):
    """In each group, lower <= a measure of the picks <= upper, in exact decimals. A subclass says which measure."""

    lower: Floats
    upper: Floats
    penalty: Floats | None = None
    """For a soft limit, what each unit beyond a bound takes from the objective."""
    priority: int | None = None
    """For a soft limit with no penalty: its misses are made least ahead of the objective, lower numbers first."""
    or_none: Bools | None = None
    """Which groups are exempt from their lower bound while they have no picks."""

    @abstractmethod
    def amounts(self, picks: GroupedPicks) -> tuple[Floats, Ints]:
        """A weight and a quantity for each pick, whose products add up to its group's measure."""

    @abstractmethod
    def as_sums(self, builder: Builder, name: str, members: GroupedPicks) -> Entries:
        """The measure of each listed group as a linear sum, after adding any variables and rows that this needs."""

    def as_shared_sum(self, coupling: Coupling, name: str) -> SharedSum:
        """The measure of a shared limit, after adding any switches and rows that this needs. This default cannot."""
        coupling.is_complete = False
        return SharedSum(self.group, self.groups, Field.constant(0.0))

    @property
    def needs_picks(self) -> bool:
        is_exempt = self.or_none is not None and bool(self.or_none.all())
        return bool((self.lower.max(initial=0) > 0 and not is_exempt) or self.upper.min(initial=0) < 0)

    @property
    def is_soft(self) -> bool:
        return self.penalty is not None or self.priority is not None

    @property
    def has_measurable_misses(self) -> bool:
        """False if a bound is so far out, as `min = inf` is, that no number says by how much it is missed."""
        return bool(max(self.lower.max(initial=0), -self.upper.min(initial=0)) < decimals.LARGEST)

    def bounds(self, block: Ints, group: Ints) -> tuple[Floats, Floats]:
        """The lower and upper bounds of these groups."""
        return look_up(self.lower, block, group), look_up(self.upper, block, group)

    def all_bounds(self) -> tuple[Floats, Floats]:
        """Those of every group, for a limit that is shared or has one block."""
        return self.bounds(np.zeros(1, dtype=np.int64), np.arange(self.groups))

    def use(self, picks: GroupedPicks) -> Use:
        lower, upper = self.bounds(picks.block, picks.group)
        if self.or_none is not None:
            is_empty = np.bincount(picks.place, minlength=picks.size) == 0
            lower = np.where(is_empty & picks.look_up(self.or_none), -np.inf, lower)
        sums = decimals.exact_sums(*self.amounts(picks), picks.place, lower, upper)
        return Use(picks.block, sums.total, lower, upper, sums.below | sums.above)

    def values(self, picks: GroupedPicks) -> Floats:
        if self.penalty is None:
            return np.zeros(picks.size)
        return np.asarray(-picks.look_up(self.penalty) * self.use(picks).miss)

    def linearise(self, builder: Builder, name: str) -> None:
        members = builder.members(self)
        measure = self.as_sums(builder, name, members)
        lower, upper = self.bounds(members.block, members.group)
        floored, floor = self._with_exemptions(builder, name, members, measure, lower)
        if self.is_soft:
            price = np.ones(members.size) if self.penalty is None else members.look_up(self.penalty)
            for sign, sums, bound in ((1, measure, upper), (-1, floored, floor)):
                cost = Hinges(sums, members.block, bound[:, None], price[:, None], sign).linearise(builder, name)
                builder.charge(cost, self.priority)
        elif self.or_none is None:
            builder.add_rows(name, "", measure, members.block, lower, upper)
        else:
            builder.add_rows(name, "max", measure, members.block, upper=upper)
            builder.add_rows(name, "min", floored, members.block, lower=floor)

    def _with_exemptions(
        self, builder: Builder, name: str, members: GroupedPicks, measure: Entries, lower: Floats
    ) -> tuple[Entries, Floats]:
        """The sums and their lower bounds. For a group that may be empty: measure - lower × [any pick] >= 0."""
        if self.or_none is None:
            return measure, lower
        exempt = np.flatnonzero(members.look_up(self.or_none) & (lower > 0))
        picks = Entries.of(members.place, members.column).within(exempt, members.size)
        is_open = builder.add_indicators(name, "open", picks, members.block[exempt], only_if_any=False)
        floor = lower.copy()
        floor[exempt] = 0
        return measure.plus(Entries(exempt, is_open, -lower[exempt])).summed(), floor

    def decompose(self, coupling: Coupling, name: str) -> None:
        """A row has one price, so bounds that cross, or that depend on a switch, each get a row of their own."""
        measure = self.as_shared_sum(coupling, name)
        lower, upper = self.all_bounds()
        or_none = self.or_none if (lower > 0).any() else None
        every = np.arange(self.groups)
        penalty = None if self.penalty is None else look_up(self.penalty, 0 * every, every)
        add_rows = partial(coupling.add_rows, name, penalty=penalty, priority=self.priority)
        if or_none is None and (lower <= upper).all():
            add_rows("", measure, lower, upper)
            return
        capped = floored = measure
        if or_none is not None:
            # With y for whether the group has a pick: lower × y <= measure <= upper × y.
            is_open = coupling.gates(self.group, self.groups)
            is_exempt = look_up(or_none, 0 * every, every) & (lower > 0)
            is_scaled = is_exempt & (upper >= 0) & (upper < np.inf)
            floored = measure.plus(every[is_exempt], is_open[is_exempt], -lower[is_exempt])
            capped = measure.plus(every[is_scaled], is_open[is_scaled], -upper[is_scaled])
            lower = np.where(is_exempt, 0.0, lower)
            upper = np.where(is_scaled, 0.0, upper)
        add_rows("min", floored, lower=lower)
        if (upper < np.inf).any():
            add_rows("", capped, upper=upper)

    def given(self, others: GroupedPicks) -> Self:
        weight, quantity = self.amounts(others)
        lower, upper = self.all_bounds()
        used = decimals.exact_sums(weight, quantity, others.place, lower, upper).total
        or_none = self.or_none
        if or_none is not None:
            or_none = (others.look_up(or_none) & (np.bincount(others.place, minlength=others.size) == 0))[None]
        lower, upper = (decimals.add(bound, -used)[None] for bound in (lower, upper))
        return replace(self, lower=lower, upper=upper, or_none=or_none, shared=False)


@dataclass(frozen=True, eq=False, kw_only=True)
class GroupedSum(GroupedLimit):
    """The measure is the sum of weight × quantity. This is the structure that the native engine works on."""

    weight: Field

    @property
    def is_linear(self) -> bool:
        return not self.is_soft and self.or_none is None

    def amounts(self, picks: GroupedPicks) -> tuple[Floats, Ints]:
        return picks.rows.of(self.weight), picks.quantity

    def as_sums(self, builder: Builder, name: str, members: GroupedPicks) -> Entries:
        return Entries(members.place, members.column, members.rows.of(self.weight))

    def as_shared_sum(self, coupling: Coupling, name: str) -> SharedSum:
        return SharedSum(self.group, self.groups, self.weight)

    @classmethod
    def total(cls, weight: Field, lower: Floats | float = -np.inf, upper: Floats | float = np.inf) -> GroupedSum:
        """One sum over each block. A bound is one number, or one for each block."""
        lower, upper = (np.asarray(bound, dtype=np.float64).reshape(-1, 1) for bound in (lower, upper))
        return cls(weight=weight, group=Field.constant(0), groups=1, lower=lower, upper=upper)
