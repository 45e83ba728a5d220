"""Collects the auxiliary variables and rows with which limits and terms restate themselves."""

from collections.abc import Mapping
from functools import reduce
from typing import NamedTuple

import numpy as np

from optrec.core import decimals
from optrec.core.arrays import Floats, Ints, sums
from optrec.program.grouped import Grouped, GroupedPicks
from optrec.program.hinges import LinearCost
from optrec.program.program import CONTINUOUS, INTEGER, PICK, Program
from optrec.program.rows import Entries, SparseRows

SEPARATOR = "\0"
"""Stands between the name of a limit or term and the role of its rows or variables. No name of a model's has it."""
OBJECTIVE = "objective"
PRIORITY = "priority"
PACK = "pack"
"""The owners of the rows and variables that belong to no one limit or term."""


def qualified(name: str, role: str) -> str:
    return f"{name}{SEPARATOR}{role}" if role else name


class _Indicators(NamedTuple):
    """Those of some disjoint sets of candidates."""

    of_candidate: Ints
    """The column of each candidate's indicator, or -1."""
    if_any: bool
    only_if_any: bool

    def matching(self, sets: Entries, count: int) -> Ints:
        """For each of so many sets, the indicator that has just the same members, or -1."""
        theirs = self.of_candidate[sets.column]
        found = np.full(count, -1)
        found[sets.row] = theirs
        sizes = np.bincount(self.of_candidate + 1, minlength=1)[found + 1]
        shared = sums(sets.row, theirs == found[sets.row], count)
        return np.where((shared == sizes) & (shared == np.bincount(sets.row, minlength=count)), found, -1)


class Builder:
    """Columns are numbered with all the candidates first, and then the variables in the order that they are added.

    Each method takes the name of the limit or term that calls it, and a role, which together name what it adds.
    """

    def __init__(self, program: Program) -> None:
        self.blocks = program.blocks
        self.block = program.block_of()
        self.upper = program.alone().affordable()
        self.value = program.value.copy()
        self.kind = program.candidates.each(program.variable_kind)
        """Those four are by column."""
        self.constant = np.zeros(program.blocks)
        """What each block's objective has, whatever is picked."""
        self.rows: dict[str, SparseRows] = {}
        self.variables: dict[str, Ints] = {}
        self._misses: dict[int, list[LinearCost]] = {}
        self._indicators: list[_Indicators] = []
        self._pack = program.candidates.each(program.pack)
        self.upper -= self.upper % self._pack
        eligible = np.flatnonzero((self.upper > 0) & (self.kind == PICK))
        self._eligible = program.candidates.some(eligible)
        self._most_units = self.upper[eligible].astype(np.int64)

    def members(self, part: Grouped) -> GroupedPicks:
        """The candidates that can be picked, in the part's groups, each with its largest quantity."""
        return part.gather(self._eligible, self._most_units, self.blocks)

    def add_variables(
        self, name: str, role: str, block: Ints, upper: Floats | float = 1.0, is_continuous: bool = False
    ) -> Ints:
        """Adds a variable to each of these blocks, with no value, and returns their columns."""
        count = len(block)
        columns = len(self.upper) + np.arange(count)
        self.block = np.concatenate([self.block, block])
        self.upper = np.concatenate([self.upper, np.broadcast_to(upper, count)])
        self.value = np.concatenate([self.value, np.zeros(count)])
        self.kind = np.concatenate([self.kind, np.full(count, CONTINUOUS if is_continuous else INTEGER)])
        self.variables[qualified(name, role)] = columns
        return columns

    def add_rows(
        self,
        name: str,
        role: str,
        entries: Entries,
        block: Ints,
        lower: Floats | float = -np.inf,
        upper: Floats | float = np.inf,
    ) -> None:
        """`block` is by row, in rising order. No column may be in one row twice."""
        rows = SparseRows.of(entries, block, lower, upper)
        if (rows.lower > -np.inf).any() or (rows.upper < np.inf).any():
            self.rows[qualified(name, role)] = rows

    def add_value(self, column: Ints, amount: Floats) -> None:
        """Adds to what a unit of each of these distinct columns is worth."""
        self.value[column] = decimals.add(self.value[column], amount)

    def charge(self, cost: LinearCost, priority: int | None = None) -> None:
        """Takes a cost from the objective or, with a priority, counts it among that priority's misses."""
        if priority is not None:
            self._misses.setdefault(priority, []).append(cost)
            return
        self.constant -= cost.constant
        self.add_value(cost.entries.column, -cost.entries.weight)

    def steps(self, entries: Entries, count: int) -> Floats:
        """For each of so many sums, a step of which it is always a multiple, or 0 if none is known."""
        pack = np.pad(self._pack, (0, len(self.upper) - len(self._pack)), constant_values=1)
        scale = decimals.whole_scale(entries.weight)
        if scale is None:
            return np.zeros(count)
        whole = np.rint(entries.weight * scale)
        in_packs = whole * pack[entries.column]
        divisor = np.zeros(count, dtype=np.int64)
        np.gcd.at(divisor, entries.row, np.where(abs(in_packs) < decimals.LARGEST, in_packs, whole).astype(np.int64))
        return np.maximum(divisor, 1) / scale

    def add_indicators(
        self, name: str, role: str, sets: Entries, block: Ints, *, if_any: bool = True, only_if_any: bool = True
    ) -> Ints:
        """For each set of columns, a 0/1 column that says whether any of them is picked.

        The rows of `sets` number the sets, and `block` is by set. With `if_any`, a pick forces the indicator to 1.
        With `only_if_any`, it is 0 without one. A caller leaves out the half that it does not need.

        Callers that name the same set share its indicator, as a supplier's fee and its minimum order do.
        Forcing is one row for each set. MIP solvers get a further row for each member: see `with_implied_bounds`.
        """
        most = sums(sets.row, self.upper[sets.column], len(block))
        indicator = np.zeros(len(block), dtype=np.int64)
        indicator[sets.row] = sets.column  # a lone 0/1 column is its own indicator
        is_new = most != 1
        for earlier in self._indicators:
            if earlier.if_any >= if_any and earlier.only_if_any >= only_if_any:
                same = earlier.matching(sets, len(block))
                indicator = np.where(same >= 0, same, indicator)
                is_new &= same < 0
        needed = np.flatnonzero(is_new)
        indicator[needed] = self.add_variables(name, role, block[needed], np.minimum(most[needed], 1))
        members = sets.within(needed, len(block))
        count = Entries.of(members.row, members.column)
        every = np.arange(len(needed))
        if if_any:
            allowed = Entries.of(every, indicator[needed], -most[needed])
            self.add_rows(name, f"{role}_if", count.plus(allowed), block[needed], upper=0)
        if only_if_any:
            demanded = Entries.of(every, indicator[needed], -1)
            self.add_rows(name, f"{role}_only_if", count.plus(demanded), block[needed], lower=0)
        of_candidate = np.full(len(self._pack), -1)
        of_candidate[members.column] = indicator[needed][members.row]
        self._indicators.append(_Indicators(of_candidate, if_any, only_if_any))
        return indicator

    def finish(self, allowed_misses: Mapping[int, Floats]) -> None:
        """Adds what depends on all the limits and terms together."""
        for priority, costs in self._misses.items():
            self._cap_misses(str(priority), costs, allowed_misses[priority])
        # A variable that must be 1 carries each block's constant, so that solvers measure their gaps with it.
        block = np.flatnonzero(self.constant)
        column = self.add_variables(OBJECTIVE, "constant", block)
        self.add_value(column, self.constant[block])
        self.add_rows(OBJECTIVE, "constant", Entries.of(np.arange(len(block)), column), block, lower=1)

    def _cap_misses(self, role: str, costs: list[LinearCost], allowed: Floats) -> None:
        entries = reduce(Entries.plus, (cost.entries for cost in costs))
        room = decimals.add(allowed, -np.sum([cost.constant for cost in costs], axis=0))
        rounding = np.sum([cost.rounding for cost in costs], axis=0) + 1e-14 * allowed
        cap = np.maximum(room, 0) + np.where(room > 0, rounding, 0)
        self.add_rows(PRIORITY, role, entries, np.arange(self.blocks), upper=cap)
