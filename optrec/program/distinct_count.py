"""A limit on the number of different labels among each group's picks."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from optrec.core.arrays import Floats, Ints, distinct_keys
from optrec.program.builder import Builder
from optrec.program.coupling import Coupling
from optrec.program.fields import Field
from optrec.program.grouped import GroupedPicks
from optrec.program.limits import GroupedLimit
from optrec.program.rows import Entries, SharedSum


@dataclass(frozen=True, eq=False, kw_only=True)
class DistinctCount(GroupedLimit):
    """The measure is the number of different labels among a group's picks."""

    label: Field
    """Each candidate's, as a number from 0, or -1 if it is blank."""
    counted: frozenset[tuple[int, int]] = frozenset()
    """The (group, label) pairs that other users' picks have already counted."""

    @property
    def always_holds(self) -> bool:
        return not ((self.lower > 0).any() or (self.upper < np.inf).any())

    def amounts(self, picks: GroupedPicks) -> tuple[Floats, Ints]:
        """One pick of each label weighs 1, and the others nothing."""
        labelled, pair, place = self._pairs(picks)
        chosen = np.zeros(len(place), dtype=np.int64)
        chosen[pair] = labelled
        weight = np.zeros(len(picks.place))
        weight[chosen] = 1
        return weight, np.ones_like(picks.quantity)

    def as_sums(self, builder: Builder, name: str, members: GroupedPicks) -> Entries:
        """Each label in each group gets an indicator. A max needs it forced on, and a min needs it backed by a pick."""
        labelled, pair, place = self._pairs(members)
        indicator = builder.add_indicators(
            name,
            "used",
            Entries.of(pair, members.column[labelled]),
            members.block[place],
            if_any=bool((self.upper < np.inf).any()),
            only_if_any=bool((self.lower > 0).any()),
        )
        return Entries.of(place, indicator)

    def as_shared_sum(self, coupling: Coupling, name: str) -> SharedSum:
        """Each label in each group gets a switch: a gate under a max, and one that needs a pick under a min."""
        if self.always_holds:
            return SharedSum.of_switches(self.groups)
        members = coupling.members(self)
        labelled, pair, place = self._pairs(members)
        group = coupling.by_candidate(members.column[labelled], pair)
        if (self.upper < np.inf).any():
            switch = coupling.gates(group, len(place))
        else:
            switch = coupling.add_switches(np.ones(len(place), dtype=np.bool_))
        if (self.lower > 0).any():
            picks = SharedSum(group, len(place), Field.constant(1.0))
            coupling.add_rows(name, "used", picks.plus(np.arange(len(place)), switch, -1), lower=0)
        return SharedSum.of_switches(self.groups, Entries.of(place, switch))

    def given(self, others: GroupedPicks) -> Self:
        theirs = zip(others.place.tolist(), others.rows.of(self.label).tolist(), strict=True)
        return replace(super().given(others), counted=frozenset(theirs))

    def _pairs(self, picks: GroupedPicks) -> tuple[Ints, Ints, Ints]:
        """The picks that have a label, the (group, label) pair of each, and each pair's place in the list of groups."""
        label = picks.rows.of(self.label)
        if self.counted:
            pairs = zip(picks.group[picks.place].tolist(), label.tolist(), strict=True)
            label = np.where([pair in self.counted for pair in pairs], -1, label)
        labelled = np.flatnonzero(label >= 0)
        labels = int(label.max(initial=0)) + 1
        keys, pair = distinct_keys(picks.place[labelled] * labels + label[labelled])
        return labelled, pair, keys // labels
