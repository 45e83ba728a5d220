"""The Program: the only thing that solvers see."""

from dataclasses import dataclass, replace

import numpy as np

from optrec.core import decimals
from optrec.core.arrays import Bools, Floats, Ints, offsets_of, ranges
from optrec.program.fields import Candidates, Field, Level

MAX_COPIES = 10**12


@dataclass(frozen=True, eq=False)
class GroupedSum:
    """A limit: in each group, lower <= the sum of weight × quantity <= upper, in exact decimals."""

    weight: Field
    group: Field
    """Each candidate's group, or -1 if it is in none."""
    groups: int
    lower: Floats
    upper: Floats
    """Bounds by block and group. An axis has length 1 if the bound is the same all along it."""
    shared: bool = False
    """Whether a group sums over all the blocks, and not over each one apart."""

    @property
    def is_total(self) -> bool:
        """Whether it is one sum over every candidate of a block."""
        return self.group.level is Level.CONSTANT

    @property
    def needs_picks(self) -> bool:
        """Whether a group can break it by having no picks."""
        return bool(self.lower.max(initial=0) > 0 or self.upper.min(initial=0) < 0)

    def bounds(self, block: Ints, group: Ints) -> tuple[Floats, Floats]:
        """The lower and upper bounds of these groups."""

        def at(bound: Floats) -> Floats:
            found = bound[block if bound.shape[0] != 1 else 0, group if bound.shape[1] != 1 else 0]
            return np.broadcast_to(found, group.shape)

        return at(self.lower), at(self.upper)


@dataclass(frozen=True, eq=False)
class Program:
    """Choose a whole quantity of each candidate, from 0 to its copies, for the most value within the limits.

    Candidates are cut into blocks, one for each user; product selection is one block. Without shared
    limits each block is a problem of its own. A candidate that may not be picked has no copies.
    """

    candidates: Candidates
    value: Floats
    copies: Field
    limits: dict[str, GroupedSum]
    single_block: bool = False
    """Whether its one block is a whole problem. A user's slate is not, even when there is only one."""

    @property
    def blocks(self) -> int:
        return len(self.candidates.offsets) - 1

    @property
    def sizes(self) -> Ints:
        return np.diff(self.candidates.offsets)

    @property
    def rows(self) -> int:
        """How many groups a block has, over all the limits."""
        return sum(limit.groups for limit in self.limits.values())

    @property
    def shared_limits(self) -> dict[str, GroupedSum]:
        return {name: limit for name, limit in self.limits.items() if limit.shared}

    def alone(self) -> Program:
        """Without the shared limits."""
        return replace(self, limits={name: limit for name, limit in self.limits.items() if not limit.shared})

    def block_of(self) -> Ints:
        """Each candidate's block."""
        return np.repeat(np.arange(self.blocks), self.sizes)

    def members(self, blocks: Ints) -> Ints:
        """The candidates of these blocks."""
        starts = self.candidates.offsets[blocks]
        return ranges(starts, self.candidates.offsets[blocks + 1] - starts)

    def objective(self, quantity: Ints) -> Floats:
        """Each block's objective."""
        picked = np.flatnonzero(quantity != 0)
        terms = self.value[picked] * quantity[picked]
        if self.blocks == 1:
            return np.array([terms.sum()])
        return np.asarray(np.bincount(self.candidates.some(picked).user, terms, self.blocks), float)

    def take(self, blocks: Ints) -> Program:
        """The program of some blocks alone."""
        rows, item = self.members(blocks), self.candidates.item
        offsets = offsets_of(self.candidates.offsets[blocks + 1] - self.candidates.offsets[blocks])

        def part(field: Field) -> Field:
            index = {Level.USER: blocks, Level.ROW: rows}.get(field.level)
            return field if index is None else Field(field.level, field.data[index])

        limits = {
            name: replace(
                limit,
                weight=part(limit.weight),
                group=part(limit.group),
                lower=limit.lower[blocks] if len(limit.lower) > 1 else limit.lower,
                upper=limit.upper[blocks] if len(limit.upper) > 1 else limit.upper,
            )
            for name, limit in self.limits.items()
        }
        candidates = Candidates(offsets, rows if item is None else item[rows])
        return Program(candidates, self.value[rows], part(self.copies), limits, self.single_block)

    def merged(self) -> Program:
        """The same problem as one block, in which shared limits are like any other."""
        block = self.block_of()

        def flat(field: Field) -> Field:
            return Field(Level.ROW, self.candidates.spread(field)) if field.level is Level.USER else field

        def merge(limit: GroupedSum) -> GroupedSum:
            if limit.shared:
                return replace(limit, weight=flat(limit.weight), group=flat(limit.group), shared=False)
            group = self.candidates.each(limit.group)
            keys = np.where(group < 0, -1, block * limit.groups + group)
            used = np.arange(self.blocks * limit.groups) if limit.needs_picks else np.unique(keys[keys >= 0])
            lower, upper = limit.bounds(*np.divmod(used, max(limit.groups, 1)))
            codes = Field(Level.ROW, np.where(keys < 0, -1, np.searchsorted(used, keys)))
            return GroupedSum(flat(limit.weight), codes, len(used), lower[None, :], upper[None, :])

        candidates = Candidates(self.candidates.offsets[[0, -1]], self.candidates.item)
        limits = {name: merge(limit) for name, limit in self.limits.items()}
        return Program(candidates, self.value, flat(self.copies), limits, single_block=True)

    def affordable(self) -> Floats:
        """Each candidate's copies, less those that a limit rules out whatever else is picked."""
        copies, block = self.candidates.each(self.copies).astype(np.float64), self.block_of()
        for limit in self.limits.values():
            weight, group = self.candidates.each(limit.weight), self.candidates.each(limit.group)
            if limit.groups and limit.weight.data.min(initial=0) >= 0:
                rows = np.flatnonzero((group >= 0) & (weight > 0))
                room = np.maximum(limit.bounds(block[rows], group[rows])[1], 0)
                with np.errstate(over="ignore"):
                    copies[rows] = np.minimum(copies[rows], np.floor(room / weight[rows] * (1 + 1e-15)))
        return copies

    def broken(self, quantity: Ints) -> Bools:
        """Which blocks' quantities break one of their limits, in exact arithmetic."""
        picked = np.flatnonzero(quantity != 0)
        picks, broken = self.candidates.some(picked), np.zeros(self.blocks, dtype=np.bool_)
        for limit in self.limits.values():
            group = picks.of(limit.group)
            inside = group >= 0
            keys = (picks.user * limit.groups + group)[inside]
            if limit.needs_picks or limit.is_total:
                used = np.arange(self.blocks * limit.groups)
            else:
                used, keys = np.unique(keys, return_inverse=True)
            block, group = np.divmod(used, max(limit.groups, 1))
            weight = picks.of(limit.weight)[inside]
            sums = decimals.exact_sums(weight, quantity[picked][inside], keys, *limit.bounds(block, group))
            broken[block[sums.below | sums.above]] = True
        return broken
