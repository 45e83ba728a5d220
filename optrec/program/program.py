"""The Program: the only thing that solvers see."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np

from optrec.core.arrays import Bools, Floats, Ints, offsets_of, ranges, sums
from optrec.program.fields import Candidates, Field, Level
from optrec.program.grouped import Grouped, GroupedPicks, look_up
from optrec.program.limits import GroupedLimit, GroupedSum, Use
from optrec.program.rows import SparseRows

MAX_COPIES = 10**12
PICK, INTEGER, CONTINUOUS = range(3)
"""What a variable is: a candidate's quantity, or an auxiliary variable of one of two kinds.

A continuous variable is the slack of a row. It is held as a whole number of fine units, and only MIP solvers see
it as continuous.
"""


@dataclass(frozen=True, eq=False)
class Program:
    """Choose a whole quantity of each candidate, from 0 to its copies, for the most value within the limits.

    Candidates are cut into blocks, one for each user; product selection is one block. With nothing shared,
    each block is a problem of its own. A candidate that may not be picked has no copies.

    In a linearised program, each block's candidates are followed by its auxiliary variables, which solvers treat as
    further candidates.
    """

    candidates: Candidates
    value: Floats
    copies: Field
    limits: Mapping[str, GroupedLimit]
    """The hard limits."""
    single_block: bool = False
    """Whether its one block is a whole problem. A user's slate is not, even when there is only one."""
    terms: Mapping[str, Grouped] = field(default_factory=dict)
    """What the objective has besides value · quantity. Soft limits are here."""
    pack: Field = field(default_factory=lambda: Field.constant(1.0))
    """Each candidate's quantity is a multiple of this."""
    allowed_misses: Mapping[int, Floats] = field(default_factory=dict)
    """By priority and block, the most that soft limits may be missed in all. See `reductions.priorities`."""
    general_rows: Mapping[str, SparseRows] = field(default_factory=dict)
    """Each lies within one block."""
    variable_kind: Field = field(default_factory=lambda: Field.constant(PICK))
    start: Ints | None = None
    """A warm start: quantities to improve on. A block in which they break a limit starts without them."""

    @property
    def blocks(self) -> int:
        return len(self.candidates.offsets) - 1

    @property
    def sizes(self) -> Ints:
        return np.diff(self.candidates.offsets)

    @property
    def row_count(self) -> int:
        """How many groups a block has, over all the limits."""
        return sum(limit.groups for limit in self.limits.values())

    @property
    def parts(self) -> dict[str, Grouped]:
        """The limits and the terms."""
        return {**self.limits, **self.terms}

    @property
    def sums(self) -> Mapping[str, GroupedSum]:
        """The limits of a linear program, which are all grouped sums."""
        assert all(limit.is_linear for limit in self.limits.values())
        return cast(Mapping[str, GroupedSum], self.limits)

    @property
    def shared_limits(self) -> dict[str, GroupedLimit]:
        return {name: limit for name, limit in self.limits.items() if limit.shared}

    @property
    def has_auxiliaries(self) -> bool:
        return self.variable_kind.level is not Level.CONSTANT

    @property
    def has_continuous(self) -> bool:
        return self.has_auxiliaries and bool((self.variable_kind.data == CONTINUOUS).any())

    @property
    def has_packs(self) -> bool:
        return bool(self.pack.data.max(initial=1) > 1)

    @property
    def goals(self) -> dict[str, GroupedLimit]:
        """The soft limits that have a priority."""
        soft = {name: term for name, term in self.terms.items() if isinstance(term, GroupedLimit)}
        return {name: limit for name, limit in soft.items() if limit.priority is not None}

    def alone(self) -> Program:
        """Without the limits and terms that blocks share."""
        limits = {name: limit for name, limit in self.limits.items() if not limit.shared}
        terms = {name: term for name, term in self.terms.items() if not term.shared}
        return replace(self, limits=limits, terms=terms)

    def with_limit(self, name: str, limit: GroupedLimit) -> Program:
        return replace(self, limits={**self.limits, name: limit})

    def maximising(self, value: Floats | float) -> Program:
        """With these values as its whole objective. With 0, any answer is a best one."""
        return replace(self, value=np.zeros(len(self.value)) + value, terms={})

    def with_parts(self, change: Callable[[Grouped], Any]) -> Program:
        """With each limit and term changed."""
        limits = {name: change(limit) for name, limit in self.limits.items()}
        return replace(self, limits=limits, terms={name: change(term) for name, term in self.terms.items()})

    def with_fields(self, change: Callable[[Field], Field]) -> Program:
        """With every Field changed, those of its limits and terms too."""
        changed = self.with_parts(lambda part: part.with_fields(change))
        own = {key: change(getattr(self, key)) for key in ("copies", "pack", "variable_kind")}
        return replace(changed, **own)  # type: ignore[arg-type]

    def block_of(self) -> Ints:
        """Each candidate's block."""
        return np.repeat(np.arange(self.blocks), self.sizes)

    def members(self, blocks: Ints) -> Ints:
        """The candidates of these blocks."""
        starts = self.candidates.offsets[blocks]
        return ranges(starts, self.candidates.offsets[blocks + 1] - starts)

    def picks_in(self, part: Grouped, quantity: Ints) -> GroupedPicks:
        picked = np.flatnonzero(quantity != 0)
        return part.gather(self.candidates.some(picked), quantity[picked], self.blocks)

    def use(self, limit: GroupedLimit, quantity: Ints) -> Use:
        """For a shared limit, or a single block, it lists every group."""
        return limit.use(self.picks_in(limit, quantity))

    def objective(self, quantity: Ints) -> Floats:
        """Each block's objective. The terms that blocks share are in none of them."""
        picked = np.flatnonzero(quantity != 0)
        values = self.value[picked] * quantity[picked]
        if self.blocks == 1:
            objective = np.array([values.sum()])
        else:
            objective = sums(self.candidates.some(picked).user, values, self.blocks)
        for term in self.terms.values():
            if not term.shared:
                picks = self.picks_in(term, quantity)
                objective += sums(picks.block, term.values(picks), self.blocks)
        return objective

    def broken(self, quantity: Ints) -> Bools:
        """Which blocks' quantities break a hard limit, a row or a pack, in exact arithmetic."""
        picked = np.flatnonzero(quantity != 0)
        picks = self.candidates.some(picked)
        broken = np.zeros(self.blocks, dtype=np.bool_)
        for limit in self.limits.values():
            use = limit.use(limit.gather(picks, quantity[picked], self.blocks))
            broken[use.block[use.broken]] = True
        for rows in self.general_rows.values():
            found = rows.sums(quantity)
            broken[rows.group[found.below | found.above]] = True
        if self.has_packs:
            broken[picks.user[quantity[picked] % picks.of(self.pack) != 0]] = True
        return broken

    def affordable(self) -> Floats:
        """Each candidate's copies, less those that a limit rules out whatever else is picked."""
        copies = self.candidates.each(self.copies).astype(np.float64)
        block = self.block_of()
        for limit in self.limits.values():
            if isinstance(limit, GroupedSum) and limit.groups and limit.weight.data.min(initial=0) >= 0:
                weight = self.candidates.each(limit.weight)
                group = self.candidates.each(limit.group)
                rows = np.flatnonzero((group >= 0) & (weight > 0))
                room = np.maximum(look_up(limit.upper, block[rows], group[rows]), 0)
                with np.errstate(over="ignore"):
                    copies[rows] = np.minimum(copies[rows], np.floor(room / weight[rows] * (1 + 1e-15)))
        return copies

    def take(self, blocks: Ints) -> Program:
        """The program of some blocks alone."""
        members = self.members(blocks)
        starts = self.candidates.offsets[blocks]
        offsets = offsets_of(self.candidates.offsets[blocks + 1] - starts)

        def part_of_field(field: Field) -> Field:
            index = {Level.USER: blocks, Level.ROW: members}.get(field.level)
            return field if index is None else Field(field.level, field.data[index])

        def part_of_table(table: Floats) -> Floats:
            return table[blocks] if len(table) > 1 else table

        def part_of_rows(rows: SparseRows) -> SparseRows:
            first = np.searchsorted(rows.group, blocks)
            counts = np.searchsorted(rows.group, blocks, side="right") - first
            taken = rows.take(ranges(first, counts))
            block = np.repeat(np.arange(len(blocks)), counts)
            return replace(taken, column=taken.column + (offsets[:-1] - starts)[block[taken.row]], group=block)

        item = self.candidates.item
        return replace(
            self.with_fields(part_of_field).with_parts(lambda part: part.with_tables(part_of_table)),
            candidates=Candidates(offsets, members if item is None else item[members]),
            value=self.value[members],
            allowed_misses={priority: allowed[blocks] for priority, allowed in self.allowed_misses.items()},
            general_rows={name: part_of_rows(rows) for name, rows in self.general_rows.items()},
            start=None if self.start is None else self.start[members],
        )

    def all_members(self, part: Grouped) -> GroupedPicks:
        """Every candidate in its group. The list is that of the groups which the part has once it is merged."""
        every = np.arange(len(self.value))
        return part.gather(self.candidates.some(every), np.ones_like(every), self.blocks)

    def merged(self) -> Program:
        """The same problem as one block, in which shared limits and terms are like any other."""

        assert not self.allowed_misses

        def without_users(field: Field) -> Field:
            return Field(Level.ROW, self.candidates.spread(field)) if field.level is Level.USER else field

        def merge(part: Grouped) -> Grouped:
            if part.shared:
                return replace(part, shared=False)
            members = self.all_members(part)
            group = np.full(len(self.value), -1)
            group[members.column] = members.place
            by_group = part.with_tables(lambda table: members.look_up(table)[None])
            return replace(by_group, group=Field(Level.ROW, group), groups=members.size)

        return replace(
            self.with_parts(merge).with_fields(without_users),
            candidates=Candidates(self.candidates.offsets[[0, -1]], self.candidates.item),
            general_rows={name: replace(rows, group=0 * rows.group) for name, rows in self.general_rows.items()},
            single_block=True,
        )
