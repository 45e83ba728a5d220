"""One block as sparse rows, which is the form that MIP solvers take."""

from dataclasses import dataclass

import numpy as np

from optrec.core import decimals
from optrec.core.arrays import Floats, Ints
from optrec.program.program import Program


@dataclass(frozen=True, eq=False)
class SparseRows:
    """A limit's rows: for each, lower <= the sum of weight × x[column] over its entries <= upper."""

    row: Ints
    """Each entry's row, in rising order."""
    column: Ints
    weight: Floats
    group: Ints
    """Each row's group."""
    lower: Floats
    upper: Floats


@dataclass(frozen=True, eq=False)
class Matrix:
    """Maximise value · x, for whole x from 0 to copies."""

    candidate: Ints
    value: Floats
    copies: Floats
    limits: dict[str, SparseRows]
    start: Ints | None = None
    """An answer to improve on."""

    @property
    def nonzeros(self) -> int:
        return sum(len(rows.weight) for rows in self.limits.values())

    def broken(self, x: Ints) -> set[tuple[str, int, int]]:
        """The limit, row and side (1 for upper, -1 for lower) of each bound that x breaks."""
        broken = set()
        for name, rows in self.limits.items():
            sums = decimals.exact_sums(rows.weight, x[rows.column], rows.row, rows.lower, rows.upper)
            for sign, outside in ((1, sums.above), (-1, sums.below)):
                broken |= {(name, row, sign) for row in np.flatnonzero(outside).tolist()}
        return broken


def flatten(program: Program, *, tighten: bool = True) -> Matrix:
    """Flattens a program of one block. It leaves out what cannot be picked, and the empty rows that hold.

    Tightening lowers copies to what the limits allow, which would hide those limits' shadow prices.
    """
    copies = program.affordable() if tighten else program.candidates.each(program.copies).astype(np.float64)
    candidate = np.flatnonzero(copies)
    columns = program.candidates.some(candidate)
    limits = {}
    for name, limit in program.limits.items():
        weight, group = columns.of(limit.weight), columns.of(limit.group)
        column = np.flatnonzero((group >= 0) & (weight != 0))
        column = column[np.argsort(group[column], kind="stable")]
        groups = np.arange(limit.groups) if limit.needs_picks else np.unique(group[column])
        row = np.searchsorted(groups, group[column])
        limits[name] = SparseRows(row, column, weight[column], groups, *limit.bounds(np.zeros_like(groups), groups))
    return Matrix(candidate, program.value[candidate], copies[candidate], limits)
