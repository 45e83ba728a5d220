"""One block of a linear program as sparse rows, which is the form that MIP solvers take."""

from dataclasses import dataclass, replace

import numpy as np

from optrec.core.arrays import Bools, Floats, Ints, sums
from optrec.program.fields import Sample
from optrec.program.limits import GroupedSum
from optrec.program.program import CONTINUOUS, Program
from optrec.program.rows import Entries, SparseRows

IMPLIED = ""
"""The name of the rows that `with_implied_bounds` adds. No limit of a model can have it."""


@dataclass(frozen=True, eq=False)
class Matrix:
    """Maximise value · x, for whole x from 0 to copies."""

    candidate: Ints
    """Each column's position in the program."""
    value: Floats
    copies: Floats
    limits: dict[str, SparseRows]
    is_continuous: Bools
    """Which columns a MIP solver may take as continuous."""
    start: Ints | None = None
    """An answer to improve on."""

    @property
    def nonzeros(self) -> int:
        return sum(len(rows.weight) for rows in self.limits.values())

    def broken(self, x: Ints) -> set[tuple[str, int, int]]:
        """The limit, row and side (1 for upper, -1 for lower) of each bound that x breaks."""
        broken = set()
        for name, rows in self.limits.items():
            found = rows.sums(x)
            for sign, outside in ((1, found.above), (-1, found.below)):
                broken |= {(name, row, sign) for row in np.flatnonzero(outside).tolist()}
        return broken


def flatten(program: Program, *, tighten: bool = True) -> Matrix:
    """Flattens a program of one block. It leaves out what cannot be picked, and the empty groups that hold.

    Tightening lowers copies to what the limits allow, which would hide those limits' shadow prices.
    """
    assert not program.terms
    copies = program.affordable() if tighten else program.candidates.each(program.copies).astype(np.float64)
    candidate = np.flatnonzero(copies)
    columns = program.candidates.some(candidate)
    limits = {name: _rows_of(limit, columns) for name, limit in program.sums.items()}
    for name, rows in program.general_rows.items():
        kept = copies[rows.column] > 0
        entries = Entries(rows.row[kept], np.searchsorted(candidate, rows.column[kept]), rows.weight[kept])
        limits[name] = SparseRows(*entries, np.arange(len(rows)), rows.lower, rows.upper)
    is_continuous = columns.of(program.variable_kind) == CONTINUOUS
    start = None if program.start is None else program.start[candidate]
    return Matrix(candidate, program.value[candidate], copies[candidate], limits, is_continuous, start)


def _rows_of(limit: GroupedSum, columns: Sample) -> SparseRows:
    weight = columns.of(limit.weight)
    group = columns.of(limit.group)
    column = np.flatnonzero((group >= 0) & (weight != 0))
    column = column[np.argsort(group[column], kind="stable")]
    groups = np.arange(limit.groups) if limit.needs_picks else np.unique(group[column])
    row = np.searchsorted(groups, group[column])
    return SparseRows(row, column, weight[column], groups, *limit.bounds(np.zeros_like(groups), groups))


def with_implied_bounds(matrix: Matrix) -> Matrix:
    """Adds the row x <= copies × y wherever a big-M row allows a column x only together with a column y.

    No answer is lost, but the relaxation can no longer buy all of a supplier's range for a sliver of the fee.
    """
    dependent, enabling = implications(matrix)
    count = len(dependent)
    if not count:
        return matrix
    rows = SparseRows.capped(
        row=np.repeat(np.arange(count), 2),
        column=np.column_stack([dependent, enabling]).ravel(),
        weight=np.column_stack([np.ones(count), -matrix.copies[dependent]]).ravel(),
        cap=np.zeros(count),
    )
    return replace(matrix, limits=matrix.limits | {IMPLIED: rows})


def implications(matrix: Matrix) -> Ints:
    """The columns [0] that a big-M row allows only together with a column [1]."""
    pairs = [pair for rows in matrix.limits.values() for pair in _implications(rows, matrix.is_continuous)]
    return np.concatenate([np.zeros((2, 0), dtype=np.int64), *pairs], axis=1)


def has_big_m_rows(program: Program) -> bool:
    if not any(limit.weight.data.min(initial=0) < 0 for limit in program.sums.values()):
        return False
    return IMPLIED in with_implied_bounds(flatten(program, tighten=False)).limits


def _implications(rows: SparseRows, is_continuous: Bools) -> list[Ints]:
    """For each side that has any: columns [0] that break the bound unless a column [1] makes room."""
    if not rows.weight.min(initial=0) < 0 < rows.weight.max(initial=0):
        return []
    found = []
    for weight, cap in ((rows.weight, rows.upper), (-rows.weight, -rows.lower)):
        makes_room = weight < 0
        enabling = np.zeros(len(cap), dtype=np.int64)
        enabling[rows.row[makes_room]] = rows.column[makes_room]
        has_one_enabler = (sums(rows.row, makes_room, len(cap)) == 1) & ~is_continuous[enabling]
        depends = has_one_enabler[rows.row] & (weight > np.maximum(cap, 0)[rows.row]) & ~is_continuous[rows.column]
        if depends.any():
            found.append(np.stack([rows.column[depends], enabling[rows.row[depends]]]))
    return found
