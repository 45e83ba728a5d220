"""`common = "item"`: a floor on how many different values every user picks, such as the range of all the stores."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from optrec.core.arrays import Bools, Floats, Ints, distinct_keys
from optrec.model import evaluator
from optrec.model.expression import Expression
from optrec.model.limit_kinds.distinct import DistinctKind
from optrec.model.scope import Scope
from optrec.program.builder import Builder
from optrec.program.coupling import REQUIREMENT, Coupling
from optrec.program.distinct_count import DistinctCount
from optrec.program.fields import Field, Level, Sample
from optrec.program.grouped import GroupedPicks
from optrec.program.limits import GroupedLimit
from optrec.program.rows import Entries, SharedSum


class _Holdings(NamedTuple):
    """A holding is one user's picks of one (group, label) pair."""

    labelled: Ints
    """The picks that have a label."""
    holding: Ints
    """For each of those."""
    pair: Ints
    """By holding."""
    place: Ints
    is_common: Bools
    """Those two are by pair: its place in the list of groups, and whether every user holds it."""


@dataclass(frozen=True, eq=False, kw_only=True)
class CommonCount(DistinctCount):
    """The measure is the number of labels that all the users have among a group's picks."""

    holder: Field
    """Each candidate's user. It outlives the merging of blocks."""
    users: int

    def amounts(self, picks: GroupedPicks) -> tuple[Floats, Ints]:
        held = self._holdings(picks)
        chosen = np.zeros(len(held.place), dtype=np.int64)
        chosen[held.pair[held.holding]] = held.labelled
        weight = np.zeros(len(picks.place))
        weight[chosen[held.is_common]] = 1
        return weight, np.ones_like(picks.quantity)

    def as_sums(self, builder: Builder, name: str, members: GroupedPicks) -> Entries:
        """Each pair gets a 0/1 variable, and a row for each user that keeps it at 0 unless that user picks."""
        held = self._holdings(members)
        block = members.block[held.place]
        variable = builder.add_variables(name, "common", block, held.is_common.astype(np.float64))
        picks = Entries.of(held.holding, members.column[held.labelled])
        demanded = Entries.of(np.arange(len(held.pair)), variable[held.pair], -1)
        builder.add_rows(name, "held", picks.plus(demanded), block[held.pair], lower=0)
        return Entries.of(held.place, variable)

    def as_shared_sum(self, coupling: Coupling, name: str) -> SharedSum:
        if self.always_holds:
            return SharedSum.of_switches(self.groups)
        members = coupling.members(self)
        held = self._holdings(members)
        switch = coupling.add_switches(held.is_common)
        pair = coupling.by_candidate(members.column[held.labelled], held.pair[held.holding])
        coupling.add_link(pair, switch, REQUIREMENT)
        return SharedSum.of_switches(self.groups, Entries.of(held.place, switch))

    def given(self, others: GroupedPicks) -> Self:
        """One user can complete only the pairs that all the others hold."""
        alone = replace(self, users=1, shared=False)
        if self.or_none is not None:
            is_empty = np.bincount(others.place, minlength=others.size) == 0
            alone = replace(alone, or_none=(others.look_up(self.or_none) & is_empty)[None])
        if self.users == 1:
            return alone
        counts = replace(self, users=self.users - 1).amounts(others)[0] > 0
        theirs = zip(others.place[counts].tolist(), others.rows.of(self.label)[counts].tolist(), strict=True)
        every = product(range(self.groups), range(int(self.label.data.max(initial=0)) + 1))
        return replace(alone, counted=frozenset(every).difference(theirs))

    def _holdings(self, picks: GroupedPicks) -> _Holdings:
        labelled, pair, place = self._pairs(picks)
        holder = picks.rows.of(self.holder)[labelled].astype(np.int64)
        holders = int(holder.max(initial=0)) + 1
        keys, holding = distinct_keys(pair * holders + holder)
        is_common = np.bincount(keys // holders, minlength=len(place)) >= self.users
        return _Holdings(labelled, holding, keys // holders, place, is_common)


class CommonKind(DistinctKind):
    key = "common"

    def describe(self, operand: Expression) -> str:
        return f"the number of values of {operand.text} that every user picks"

    def formulate(self, operand: Expression, scope: Scope, copies: Field, **common: Any) -> GroupedLimit:
        if not common["shared"] or common["group"].level in (Level.USER, Level.ROW):
            raise operand.fault("common looks across all the users, so per may name only columns of the items.")
        if (common["upper"] < np.inf).any():
            raise operand.fault("common takes only a min. To cap the values that any user picks, use distinct.")
        users = len(scope.candidates.offsets) - 1
        holder = Field(Level.USER, np.arange(users))
        return CommonCount(label=self.labels(operand, scope), holder=holder, users=users, **common)

    def amounts(
        self, operand: Expression, scope: Scope, picks: Sample, quantity: Ints, group: Ints
    ) -> tuple[Floats, Ints]:
        is_first, ones = super().amounts(operand, scope, picks, quantity, group)
        column = evaluator.key_column(operand, scope)
        label = picks.each(column.field(column.table.labels(column.name)[0], picks))
        holders = pd.Series(picks.user).groupby([group, label]).transform("nunique").to_numpy()
        return is_first * (holders == len(scope.candidates.offsets) - 1), ones


KIND = CommonKind()
