"""The objective under `positions`: the pick with the kth highest value counts the kth weight times that value."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from optrec.core.arrays import Floats, Ints, descending, places, sums
from optrec.program.builder import Builder
from optrec.program.fields import Field
from optrec.program.grouped import Grouped, GroupedPicks
from optrec.program.rows import Entries


@dataclass(frozen=True, eq=False, kw_only=True)
class RankWeights(Grouped):
    """A limit must keep each group to as many picks as there are weights."""

    value: Field
    """Of one unit, by candidate. The program's own value is 0."""
    weights: tuple[float, ...]
    """They never rise."""

    @property
    def needs_picks(self) -> bool:
        return False

    def values(self, picks: GroupedPicks) -> Floats:
        value = picks.rows.of(self.value) * picks.quantity
        order = descending(value, picks.place)
        weight = np.append(self.weights, 0).take(places(picks.place[order]) - 1, mode="clip")
        return sums(picks.place[order], weight * value[order], picks.size)

    def given(self, others: GroupedPicks) -> Self:
        raise AssertionError("Positions are never shared.")

    def linearise(self, builder: Builder, name: str) -> None:
        """Assigns picks to positions. As the weights never rise, the best assignment is by falling value."""
        members = builder.members(self)
        count = len(self.weights)
        candidates = np.arange(len(members.place))
        block = members.block[members.place]
        candidate = np.repeat(candidates, count)
        position = np.tile(np.arange(count), len(candidates))
        is_placed = builder.add_variables(name, "placed", block[candidate])
        units = self._units(builder, name, members, candidate, is_placed)
        value = members.rows.of(self.value)
        builder.add_value(units, value[candidate] * np.array(self.weights)[position])
        all_units = Entries.of(candidate, units).plus(Entries.of(candidates, members.column, -1))
        builder.add_rows(name, "pick", all_units, block, lower=0, upper=0)
        slot = members.place[candidate] * count + position
        slot_block = np.repeat(members.block, count)
        builder.add_rows(name, "position", Entries.of(slot, is_placed), slot_block, upper=1)
        if value.min(initial=0) < 0:  # a pick that loses would take the last position, so none may be skipped
            later = position > 0
            filled = Entries.of(slot, is_placed).plus(Entries.of(slot[later] - 1, is_placed[later], -1))
            builder.add_rows(name, "in_order", filled, slot_block, lower=0)

    @staticmethod
    def _units(builder: Builder, name: str, members: GroupedPicks, candidate: Ints, is_placed: Ints) -> Ints:
        """The columns with each candidate's units in each position. For single units, they are `is_placed` itself."""
        most = members.quantity[candidate].astype(np.float64)
        if most.max(initial=0) <= 1:
            return is_placed
        block = members.block[members.place]
        units = builder.add_variables(name, "units", block[candidate], most)
        every = np.arange(len(candidate))
        for role, weight, bounds in (("most", -most, (-np.inf, 0)), ("least", -1, (0, np.inf))):
            tied = Entries.of(every, units).plus(Entries.of(every, is_placed, weight))
            builder.add_rows(name, role, tied, block[candidate], *bounds)
        builder.add_rows(name, "once", Entries.of(candidate, is_placed), block, upper=1)
        return units
