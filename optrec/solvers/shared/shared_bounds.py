"""The rows of all that users share, numbered end to end, and the switches that move their bounds."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from optrec.core import decimals
from optrec.core.arrays import Bools, Floats, Ints, dot, offsets_of, sums
from optrec.program.builder import SEPARATOR
from optrec.program.coupling import Coupling
from optrec.program.rows import NO_ENTRIES, Entries
from optrec.solvers.shared.subproblem import PartialSolution

_LIMIT_ROLES = ("", "min")
"""The roles of the rows that state a limit's own bounds. The other rows only define its switches."""


@dataclass(frozen=True, eq=False)
class SharedBounds:
    """With s for a row's sum over the picks, and y for the switches, what is shared adds to the objective

    constant + switch_value · y + Σ (slope × s − penalty × how far s + entries · y is beyond its bounds).
    """

    names: list[str]
    """The qualified name of each run of rows."""
    offsets: Ints
    lower: Floats
    upper: Floats
    penalty: Floats
    """Infinite for a hard row, and for one with a priority until `goals` gives it a penalty."""
    priority: Floats
    """NaN for a row that has none."""
    slope: Floats
    constant: float
    entries: Entries
    switch_value: Floats
    can_be_on: Bools

    @classmethod
    def of(cls, coupling: Coupling) -> Self:
        offsets = offsets_of(np.array([rows.groups for rows in coupling.sums.values()], dtype=np.int64))
        table = np.zeros((5, offsets[-1]))
        lower, upper, penalty, priority, slope = table
        entries = NO_ENTRIES
        for first, (name, rows) in zip(offsets, coupling.sums.items(), strict=False):
            span = slice(first, first + rows.groups)
            lower[span], upper[span] = rows.all_bounds()
            penalty[span] = np.inf if rows.penalty is None else rows.penalty[0]
            priority[span] = np.nan if rows.priority is None else rows.priority
            slope[span] = coupling.slopes.get(name, 0.0)
            entries = entries.plus(coupling.entries[name]._replace(row=coupling.entries[name].row + first))
        switches = (entries, coupling.switch_value, coupling.can_be_on)
        return cls(list(coupling.sums), offsets, lower, upper, penalty, priority, slope, coupling.constant, *switches)

    @property
    def is_hard(self) -> Bools:
        return np.asarray(self.penalty == np.inf)

    @property
    def states_a_limit(self) -> Bools:
        roles = np.array([name.partition(SEPARATOR)[2] in _LIMIT_ROLES for name in self.names], dtype=np.bool_)
        return np.repeat(roles, np.diff(self.offsets))

    @property
    def has_switches(self) -> bool:
        return len(self.switch_value) > 0

    @property
    def has_goals(self) -> bool:
        return not np.isnan(self.priority).all()

    def runs(self, numbers: Floats) -> dict[str, Floats]:
        """A view of each run's numbers."""
        return dict(zip(self.names, np.split(numbers, self.offsets[1:]), strict=False))

    def by_limit(self, numbers: Floats) -> dict[str, Floats]:
        """For each limit, the numbers of its groups. Those of a group's floor and cap are added."""
        found: dict[str, Floats] = {}
        for name, part in self.runs(numbers).items():
            owner, _, role = name.partition(SEPARATOR)
            if role in _LIMIT_ROLES:
                found[owner] = found.get(owner, 0.0) + part
        return found

    def joined(self, by_limit: dict[str, Floats], missing: float = np.nan) -> Floats:
        """The inverse of `by_limit`."""
        rows = np.zeros(len(self.lower))
        seen = set()
        for name, part in self.runs(rows).items():
            owner, _, role = name.partition(SEPARATOR)
            if role in _LIMIT_ROLES and owner not in seen:
                part[:] = by_limit.get(owner, missing)
                seen.add(owner)
        return rows

    def given(self, level: Floats) -> SharedBounds:
        """With the switches at these levels from 0 to 1, and so with no switches left."""
        if not self.has_switches:
            return self
        shift = self.shift(level)
        return replace(
            self,
            lower=self.lower - shift,
            upper=self.upper - shift,
            constant=self.constant + dot(self.switch_value, level),
            entries=NO_ENTRIES,
            switch_value=self.switch_value[:0],
            can_be_on=self.can_be_on[:0],
        )

    def shift(self, level: Floats) -> Floats:
        """What the switches add to each row."""
        return sums(self.entries.row, self.entries.weight * level[self.entries.column], len(self.lower))

    def switch_gain(self, prices: Floats) -> Floats:
        """What each switch is worth after paying for its rows."""
        entries = self.entries
        return self.switch_value - sums(entries.column, entries.weight * prices[entries.row], len(self.switch_value))

    def without_objective(self) -> SharedBounds:
        """Only the hard rows count for anything."""
        penalty = np.where(self.is_hard, np.inf, 0.0)
        return replace(self, penalty=penalty, slope=0 * self.slope, constant=0.0, switch_value=0 * self.switch_value)

    def used(self, partial_solutions: list[PartialSolution]) -> Floats:
        """The exact sum over the partitions."""
        return decimals.column_sums([part.used for part in partial_solutions])

    def excess(self, used: Floats) -> Floats:
        """How far each row is above its upper bound or, if negative, below its lower one."""
        return np.maximum(used - self.upper, 0) - np.maximum(self.lower - used, 0)

    def breach(self, used: Floats) -> Floats:
        """The excess of the hard rows."""
        return np.where(self.is_hard, self.excess(used), 0.0)

    def value(self, used: Floats) -> float:
        """What the rows add to the objective, whether or not the hard ones hold."""
        penalties = dot(np.where(self.is_hard, 0.0, self.penalty), abs(self.excess(used)))
        return self.constant + dot(self.slope, used) - penalties

    def bound_at(self, prices: Floats) -> Floats:
        """The bound that each price holds its row to, or 0 if it has no price."""
        return np.where(prices > 0, self.upper, np.where(prices < 0, self.lower, 0.0))

    def moved(self, prices: Floats, rho: Floats, used: Floats) -> Floats:
        """The prices after a step of the method of multipliers."""
        for_cap = prices + rho * (used - self.upper)
        for_floor = prices + rho * (used - self.lower)
        moved = np.maximum(for_cap, 0) + np.minimum(for_floor, 0)
        return np.asarray(np.clip(moved, -self.penalty, self.penalty))
