"""Restates general rows as grouped sums, which the native engine takes.

In a grouped sum, a column is in at most one row. So the rows are dealt into layers within which no two share a column,
and each layer becomes one grouped sum. Most sets of rows are one layer already.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from optrec.core.arrays import Bools, Floats, Ints, places
from optrec.program.builder import qualified
from optrec.program.fields import Field, Level
from optrec.program.limits import GroupedSum
from optrec.program.program import Program
from optrec.program.rows import SparseRows
from optrec.solvers.protocol import Solution


@dataclass(frozen=True, eq=False)
class RowGrouping:
    program: Program
    back: None = None

    @classmethod
    def of(cls, original: Program) -> Self:
        limits = dict(original.limits)
        for name, rows in original.general_rows.items():
            for number, layer in enumerate(_layers(rows, len(original.value))):
                limits[qualified(name, str(number)) if number else name] = _grouped_sum(layer, original)
        return cls(replace(original, limits=limits, general_rows={}))

    def invert(self, found: Solution) -> Solution:
        return found


def _layers(rows: SparseRows, columns: int) -> Iterator[SparseRows]:
    while len(rows) and np.bincount(rows.column).max(initial=0) > 1:
        is_taken = _disjoint(rows, columns)
        yield rows.take(np.flatnonzero(is_taken))
        rows = rows.take(np.flatnonzero(~is_taken))
    if len(rows):
        yield rows


def _disjoint(rows: SparseRows, columns: int) -> Bools:
    """A maximal set of rows that share no column, by Luby's algorithm.

    The rows are ranked by a hash of their place in their block, so that no block's layers depend on another block.
    """
    rank = places(rows.group) * 2654435761 % 2**32
    is_taken = np.zeros(len(rows), dtype=np.bool_)
    is_open = ~is_taken
    while is_open.any():
        live = is_open[rows.row]
        row, column = rows.row[live], rows.column[live]
        first = np.full(columns, 2**32)
        np.minimum.at(first, column, rank[row])
        wins = is_open.copy()
        wins[row[rank[row] != first[column]]] = False
        is_used = np.zeros(columns, dtype=np.bool_)
        is_used[column[wins[row]]] = True
        is_taken |= wins
        is_open &= ~wins
        is_open[row[is_used[column]]] = False
    return is_taken


def _grouped_sum(rows: SparseRows, program: Program) -> GroupedSum:
    number = places(rows.group) - 1
    groups = int(number.max()) + 1
    weight = np.zeros(len(program.value))
    weight[rows.column] = rows.weight
    lower = _table(rows.lower, -np.inf, rows.group, number, program.blocks)
    upper = _table(rows.upper, np.inf, rows.group, number, program.blocks)
    if groups == 1:
        return GroupedSum.total(Field(Level.ROW, weight), lower, upper)
    group = np.full(len(program.value), -1)
    group[rows.column] = number[rows.row]
    return GroupedSum(
        weight=Field(Level.ROW, weight), group=Field(Level.ROW, group), groups=groups, lower=lower, upper=upper
    )


def _table(bound: Floats, absent: float, block: Ints, number: Ints, blocks: int) -> Floats:
    """Each row's bound, by block and number. Blocks with fewer rows than others get groups that are always kept."""
    holds_when_empty = np.sign(absent) * bound[0] >= 0
    if holds_when_empty and (bound == bound[0]).all():
        return np.full((1, 1), bound[0])
    table = np.full((blocks, int(number.max()) + 1), absent)
    table[block, number] = bound
    return table
