"""What ties one partition's picks to the switches: exactly once a switch is fixed, and by multipliers until then.

A cell is some candidates of one user that have the same switch. With x for the share of the cell that is picked and y
for the switch, a gate says x <= y and a requirement says x >= y. Each cell has a multiplier on that row, as in the
Lagrangian relaxation of facility location (Cornuéjols, Fisher and Nemhauser, 1977). One row for a whole switch
would let a sliver of it open everything.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from optrec.core.arrays import Bools, Floats, Ints, distinct_keys, sums
from optrec.program.builder import qualified
from optrec.program.coupling import GATE, REQUIREMENT, Link
from optrec.program.fields import Field, Level
from optrec.program.grouped import look_up
from optrec.program.limits import GroupedSum
from optrec.program.program import Program


class Switches(NamedTuple):
    level: Floats
    """From 0 to 1."""
    is_fixed: Bools

    def fixing(self, switch: Ints, level: Floats) -> Switches:
        fixed = Switches(self.level.copy(), self.is_fixed.copy())
        fixed.level[switch] = level
        fixed.is_fixed[switch] = True
        return fixed


NO_SWITCHES = Switches(np.zeros(0), np.zeros(0, dtype=np.bool_))


@dataclass(frozen=True, eq=False)
class LinkCells:
    """Those of one link."""

    link: Link
    cell: Ints
    """Each candidate's. Those that have none get the number after the last."""
    switch: Ints
    share: Floats
    """Those two are by cell. The second is the share of the cell that one unit is."""

    @classmethod
    def of(cls, link: Link, program: Program, absent: Bools) -> Self:
        most = program.alone().affordable() * ~np.repeat(absent, program.sizes)
        switch = program.candidates.each(link.switch).astype(np.int64)
        members = np.flatnonzero((switch >= 0) & (most > 0))
        user = program.candidates.some(members).user
        keys, cell = distinct_keys(user * (int(switch.max(initial=0)) + 1) + switch[members])
        units = np.ones(len(members))
        if link.sign == GATE:
            # Where a user may pick several units behind a gate, a cell for each candidate is tighter.
            is_alone = ~_allows_one_unit(program, members, cell, len(keys))[cell]
            keys, cell = distinct_keys(np.where(is_alone, len(keys) + members, cell))
            units[is_alone] = most[members[is_alone]]
        example = np.zeros(len(keys), dtype=np.int64)
        example[cell] = np.arange(len(members))
        by_candidate = np.full(len(switch), len(keys))
        by_candidate[members] = cell
        return cls(link, by_candidate, switch[members[example]], 1 / units[example])

    def charges(self, multiplier: Floats) -> Floats:
        """What a unit of each candidate pays."""
        return np.append(self.link.sign * multiplier * self.share, 0.0)[self.cell]

    def total(self, multiplier: Floats, switches: int) -> Floats:
        """What each switch gains from its cells if it is on."""
        return self.link.sign * sums(self.switch, multiplier, switches)

    def moved(self, multiplier: Floats, candidate: Ints, quantity: Ints, step: float, level: Floats) -> Floats:
        """The multipliers after a subgradient step, for these picks and these levels of the switches."""
        units = sums(self.cell[candidate], quantity, len(self.switch) + 1)[:-1]
        violation = np.minimum(units * self.share, 1) - level[self.switch]
        return np.maximum(multiplier + self.link.sign * step * violation, 0)


def _allows_one_unit(program: Program, members: Ints, cell: Ints, cells: int) -> Bools:
    """Whether one of the user's own limits allows no second unit in each cell."""
    rows = program.candidates.some(members)
    first = np.zeros(cells, dtype=np.int64)
    first[cell] = np.arange(len(cell))
    found = np.zeros(cells, dtype=np.bool_)
    for limit in program.alone().sums.values():
        if limit.groups and limit.weight.data.min(initial=0) >= 0:
            group = rows.of(limit.group).astype(np.int64)
            is_heavy = 2 * rows.of(limit.weight) > look_up(limit.upper, rows.user, group)
            excludes_others = is_heavy & (group >= 0) & (group == group[first[cell]])
            found |= sums(cell, ~excludes_others, cells) == 0
    return found


def restricted(program: Program, links: list[Link], switches: Switches) -> Program:
    """Without the candidates behind gates that are fixed shut, and with the requirements that are fixed on."""
    for number, link in enumerate(links):
        switch = link.switch.data.astype(np.int64)
        is_binding = switches.is_fixed & (switches.level == (link.sign == REQUIREMENT))
        is_binding &= np.bincount(switch + 1, minlength=len(is_binding) + 1)[1:] > 0
        if not is_binding.any():
            continue
        place = Field(link.switch.level, np.append(np.where(is_binding, is_binding.cumsum() - 1, -1), -1)[switch])
        if link.sign == GATE:
            copies = program.candidates.each(program.copies) * (program.candidates.each(place) < 0)
            program = replace(program, copies=Field(Level.ROW, copies))
        else:
            each_user = GroupedSum.total(Field.constant(1.0), lower=1)
            required = replace(each_user, group=place, groups=int(is_binding.sum()))
            program = program.with_limit(qualified("required", str(number)), required)
    return program
