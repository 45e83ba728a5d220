"""Linear rows with any pattern of entries."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from optrec.core import decimals
from optrec.core.arrays import Floats, Ints, distinct_keys, ranges, rising, sums
from optrec.program.fields import Field


class Entries(NamedTuple):
    """Some linear sums, in any order: each entry adds weight × x[column] to its row."""

    row: Ints
    column: Ints
    weight: Floats

    @classmethod
    def of(cls, row: Ints, column: Ints, weight: Floats | float = 1.0) -> Self:
        return cls(row, column, np.broadcast_to(np.asarray(weight, dtype=np.float64), row.shape))

    def plus(self, other: Entries) -> Entries:
        return Entries(*(np.concatenate(pair) for pair in zip(self, other, strict=True)))

    def summed(self) -> Entries:
        """With one entry for each column of a row that has it twice."""
        columns = int(self.column.max(initial=0)) + 1
        keys, place = distinct_keys(self.row * columns + self.column)
        if len(keys) == len(place):
            return self
        anything = np.full(len(keys), np.inf)
        weight = decimals.exact_sums(self.weight, np.ones_like(place), place, -anything, anything).total
        return Entries(keys // columns, keys % columns, weight)

    def negated(self) -> Entries:
        return self._replace(weight=-self.weight)

    def within(self, rows: Ints, count: int) -> Entries:
        """Those of some of the `count` rows, which are numbered anew from 0."""
        number = np.full(count, -1)
        number[rows] = np.arange(len(rows))
        kept = number[self.row] >= 0
        return Entries(number[self.row[kept]], self.column[kept], self.weight[kept])

    def reach(self, upper: Floats, count: int) -> tuple[Floats, Floats]:
        """The least and the most that each of `count` sums can be, for x from 0 to `upper`."""
        extreme = self.weight * upper[self.column]
        return sums(self.row, np.minimum(extreme, 0), count), sums(self.row, np.maximum(extreme, 0), count)


NO_ENTRIES = Entries.of(np.zeros(0, dtype=np.int64), np.zeros(0, dtype=np.int64))


class SharedSum(NamedTuple):
    """For each group, a sum over its picks plus a sum over switches. See `coupling`."""

    group: Field
    groups: int
    weight: Field
    switches: Entries = NO_ENTRIES

    @classmethod
    def of_switches(cls, groups: int, switches: Entries = NO_ENTRIES) -> SharedSum:
        return cls(Field.constant(-1), groups, Field.constant(0.0), switches)

    def plus(self, row: Ints, switch: Ints, weight: Floats | float) -> SharedSum:
        return self._replace(switches=self.switches.plus(Entries.of(row, switch, weight)))


@dataclass(frozen=True, eq=False)
class SparseRows:
    """For each row, lower <= the sum of weight × x[column] over its entries <= upper."""

    row: Ints
    """Each entry's row, in rising order."""
    column: Ints
    weight: Floats
    group: Ints
    """What each row stands for, in rising order: a limit's group in a Matrix, and a block in a Program."""
    lower: Floats
    upper: Floats

    @classmethod
    def of(cls, entries: Entries, group: Ints, lower: Floats | float, upper: Floats | float) -> Self:
        """Sorts the entries, and drops those that weigh nothing."""
        kept = np.flatnonzero(entries.weight)
        kept = kept[rising(entries.row[kept])]
        lower, upper = (np.broadcast_to(np.asarray(bound, dtype=np.float64), group.shape) for bound in (lower, upper))
        return cls(entries.row[kept], entries.column[kept], entries.weight[kept], group, lower, upper)

    @classmethod
    def capped(cls, row: Ints, column: Ints, weight: Floats, cap: Floats) -> Self:
        """Rows with no lower bound, from entries that are already sorted."""
        return cls(row, column, weight, np.arange(len(cap)), np.full(len(cap), -np.inf), cap)

    def __len__(self) -> int:
        return len(self.upper)

    @property
    def entries(self) -> Entries:
        return Entries(self.row, self.column, self.weight)

    def sums(self, x: Ints) -> decimals.Sums:
        """In exact arithmetic."""
        return decimals.exact_sums(self.weight, x[self.column], self.row, self.lower, self.upper)

    def reach(self, upper: Floats) -> tuple[Floats, Floats]:
        return self.entries.reach(upper, len(self))

    def take(self, rows: Ints) -> SparseRows:
        starts = np.searchsorted(self.row, rows)
        sizes = np.searchsorted(self.row, rows, side="right") - starts
        kept = ranges(starts, sizes)
        row = np.repeat(np.arange(len(rows)), sizes)
        return SparseRows(
            row, self.column[kept], self.weight[kept], self.group[rows], self.lower[rows], self.upper[rows]
        )

    def divided(self, divisor: float) -> SparseRows:
        """The same rows in other units. The divisor is positive."""
        return replace(self, weight=self.weight / divisor, lower=self.lower / divisor, upper=self.upper / divisor)

    def as_lists(self) -> Iterator[tuple[list[int], list[float]]]:
        """Each row's columns and weights."""
        starts = np.searchsorted(self.row, np.arange(len(self) + 1)).tolist()
        column = self.column.tolist()
        weight = self.weight.tolist()
        return ((column[start:end], weight[start:end]) for start, end in pairwise(starts))
