"""Collects the rows and switches with which shared limits and terms restate themselves for pricing.

A row is a sum over all the users, with bounds that are hard or that have a penalty. A switch is a 0/1 decision that
belongs to no user, such as whether a campaign runs. Once the switches are set, only rows tie the users together.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from optrec.core.arrays import Bools, Floats, Ints
from optrec.program.builder import qualified
from optrec.program.fields import Field, Level
from optrec.program.grouped import Grouped, GroupedPicks
from optrec.program.limits import GroupedSum
from optrec.program.program import Program
from optrec.program.rows import Entries, SharedSum

GATE, REQUIREMENT = 1, -1
"""Behind a gate, candidates may be picked only if the switch is on. A requirement that is on makes every user pick."""


class Link(NamedTuple):
    """Ties each user's picks to some switches."""

    switch: Field
    """Each candidate's, or -1."""
    sign: int
    """GATE or REQUIREMENT."""


class Coupling:
    """Switches are numbered in the order that they are added. `absent` marks the users who take no part."""

    def __init__(self, program: Program, absent: Bools) -> None:
        self._program = program
        self._absent = absent
        self.sums: dict[str, GroupedSum] = {}
        self.entries: dict[str, Entries] = {}
        self.slopes: dict[str, Floats] = {}
        """What a unit of each row adds to the objective. Those three are by the qualified names of the rows."""
        self.switch_value = np.zeros(0)
        self.can_be_on = np.zeros(0, dtype=np.bool_)
        self.links: list[Link] = []
        self.constant = 0.0
        self.is_complete = True
        """False if some part could not restate itself."""
        self._gates: list[tuple[Ints, Ints]] = []
        for name, part in program.parts.items():
            if part.shared:
                part.decompose(self, name)

    def members(self, part: Grouped) -> GroupedPicks:
        """The candidates that can be picked, in the part's groups, each with its largest quantity."""
        program = self._program
        most = program.alone().affordable() * ~np.repeat(self._absent, program.sizes)
        eligible = np.flatnonzero(most)
        return part.gather(program.candidates.some(eligible), most[eligible].astype(np.int64), program.blocks)

    def by_candidate(self, column: Ints, number: Ints) -> Field:
        """A group for each of some candidates, and -1 for the others."""
        group = np.full(len(self._program.value), -1)
        group[column] = number
        return Field(Level.ROW, group)

    def add_rows(
        self,
        name: str,
        role: str,
        measure: SharedSum,
        lower: Floats | float = -np.inf,
        upper: Floats | float = np.inf,
        penalty: Floats | None = None,
        priority: int | None = None,
    ) -> None:
        """The bounds and the penalty are by group."""
        key = qualified(name, role)
        lower, upper = (np.reshape(bound, (1, -1)) for bound in (lower, upper))
        rows = GroupedSum(
            group=measure.group, groups=measure.groups, weight=measure.weight, lower=lower, upper=upper, shared=True
        )
        self.sums[key] = replace(rows, penalty=None if penalty is None else penalty[None], priority=priority)
        self.entries[key] = measure.switches

    def add_switches(self, can_be_on: Bools) -> Ints:
        """Adds switches that have no value, and returns their numbers."""
        first = len(self.switch_value)
        self.switch_value = np.concatenate([self.switch_value, np.zeros(len(can_be_on))])
        self.can_be_on = np.concatenate([self.can_be_on, can_be_on])
        return first + np.arange(len(can_be_on))

    def add_link(self, group: Field, switch: Ints, sign: int) -> None:
        """`switch` is by group."""
        self.links.append(Link(Field(group.level, np.append(switch, -1)[group.data.astype(np.int64)]), sign))

    def gates(self, group: Field, groups: int) -> Ints:
        """For each group, the switch that is on if it has a pick. Rules on the same groups get the same switches."""
        codes = self._program.candidates.each(group)
        for known, switch in self._gates:
            if len(switch) == groups and np.array_equal(known, codes):
                return switch
        switch = self.add_switches(np.ones(groups, dtype=np.bool_))
        self.add_link(group, switch, GATE)
        self._gates.append((codes, switch))
        return switch
