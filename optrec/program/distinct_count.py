"""A limit on the number of different labels among each group's picks."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from optrec.core.arrays import Floats, Ints, distinct_keys
from optrec.program.builder import Builder
from optrec.program.fields import Field
from optrec.program.grouped import GroupedPicks
from optrec.program.limits import GroupedLimit
from optrec.program.rows import Entries


@dataclass(frozen=True, eq=False, kw_only=True)
class DistinctCount(GroupedLimit):
    """The measure is the number of different labels among a group's picks."""

    label: Field
    """Each candidate's, as a number from 0, or -1 if it is blank."""
    counted: frozenset[tuple[int, int]] = frozenset()
    """The (group, label) pairs that other users' picks have already counted."""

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
