"""Limits as solvers see them: bounds on a measure of each group's picks."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from optrec.core import decimals
from optrec.core.arrays import Bools, Floats, Ints
from optrec.program.fields import Field
from optrec.program.grouped import Grouped, GroupedPicks, look_up
from optrec.program.hinges import Hinges
from optrec.program.rows import Entries

if TYPE_CHECKING:
    from optrec.program.builder import Builder


class Use(NamedTuple):
    """How some picks stand in each listed group of a limit."""

    block: Ints
    used: Floats
    lower: Floats
    upper: Floats
    broken: Bools

    @property
    def excess(self) -> Floats:
        """How far each group is beyond a bound or, if negative, within the nearer one."""
        return np.maximum(decimals.add(self.used, -self.upper), decimals.add(self.lower, -self.used))

    @property
    def signed_miss(self) -> Floats:
        """How far each group is above its upper bound or, if negative, below its lower one."""
        return np.where(self.used > self.upper, 1, -1) * np.maximum(self.excess, 0)


@dataclass(frozen=True, eq=False, kw_only=True)
class GroupedLimit(Grouped):
    """In each group, lower <= a measure of the picks <= upper, in exact decimals. A subclass says which measure."""

    lower: Floats
    upper: Floats
    penalty: Floats | None = None
    """For a soft limit, what each unit beyond a bound takes from the objective."""

    @abstractmethod
    def amounts(self, picks: GroupedPicks) -> tuple[Floats, Ints]:
        """A weight and a quantity for each pick, whose products add up to its group's measure."""

    @abstractmethod
    def as_sums(self, builder: Builder, name: str, members: GroupedPicks) -> Entries:
        """The measure of each listed group as a linear sum, after adding any variables and rows that this needs."""

    @property
    def needs_picks(self) -> bool:
        return bool(self.lower.max(initial=0) > 0 or self.upper.min(initial=0) < 0)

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
        sums = decimals.exact_sums(*self.amounts(picks), picks.place, lower, upper)
        return Use(picks.block, sums.total, lower, upper, sums.below | sums.above)

    def values(self, picks: GroupedPicks) -> Floats:
        if self.penalty is None:
            return np.zeros(picks.size)
        return -picks.look_up(self.penalty) * np.maximum(self.use(picks).excess, 0)

    def linearise(self, builder: Builder, name: str) -> None:
        members = builder.members(self)
        measure = self.as_sums(builder, name, members)
        lower, upper = self.bounds(members.block, members.group)
        if self.penalty is None:
            builder.add_rows(name, "", measure, members.block, lower, upper)
            return
        penalty = members.look_up(self.penalty)[:, None]
        for sign, bound in ((1, upper), (-1, lower)):
            builder.charge(Hinges(measure, members.block, bound[:, None], penalty, sign).linearise(builder, name))


@dataclass(frozen=True, eq=False, kw_only=True)
class GroupedSum(GroupedLimit):
    """The measure is the sum of weight × quantity. This is the structure that the native engine works on."""

    weight: Field

    @property
    def is_linear(self) -> bool:
        return self.penalty is None

    def amounts(self, picks: GroupedPicks) -> tuple[Floats, Ints]:
        return picks.rows.of(self.weight), picks.quantity

    def as_sums(self, builder: Builder, name: str, members: GroupedPicks) -> Entries:
        return Entries(members.place, members.column, members.rows.of(self.weight))

    @classmethod
    def total(cls, weight: Field, lower: Floats | float = -np.inf, upper: Floats | float = np.inf) -> GroupedSum:
        """One sum over each block. A bound is one number, or one for each block."""
        lower, upper = (np.asarray(bound, dtype=np.float64).reshape(-1, 1) for bound in (lower, upper))
        return cls(weight=weight, group=Field.constant(0), groups=1, lower=lower, upper=upper)
