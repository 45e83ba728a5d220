"""Sorts the columns of a linear block into families: a 0/1 indicator, and the columns that need it to be 1.

A supplier and its products are a family. The columns that need no indicator are the last family, whose indicator is
a further column that is always 1.
"""

from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from optrec.core.arrays import Bools, Floats, Ints, offsets_of, rising, run_starts, sums
from optrec.program.matrix import Matrix, implications
from optrec.program.rows import Entries, SparseRows

LARGEST_EXACT = 2_000
"""The rows of a larger family are all priced."""


class Families(NamedTuple):
    """Columns are in order of family, with each indicator ahead of its members."""

    start: Ints
    """Where each family starts, followed by where the last one ends."""
    family: Ints
    column: Ints
    """Each column's position in the matrix."""
    value: Floats
    copies: Floats
    ends_choice: Bools
    """Marks the last of each run of columns of which at most one may be picked. Most runs have one column."""


class PricedRows(NamedTuple):
    """The rows that the families do not keep by themselves, with their entries in order of column."""

    start: Ints
    """Where each column's entries start, followed by where the last one's end."""
    row: Ints
    weight: Floats
    lower: Floats
    upper: Floats
    owner: Ints
    """The family to which a row is confined, and which keeps it while closed. For any other row, the last family."""
    scale: Floats
    """The rough size of each row's price."""
    place: Ints
    """Each row's position among all the rows."""


class OwnRows(NamedTuple):
    """For each family, at most one row that it keeps in whole units: the sum of weight × quantity reaches `need`."""

    weight: Floats
    """By column."""
    need: Floats
    """Minus infinity for a family that has no such row."""
    sign: Floats
    """By family, 1 if that is the row as it was written, and -1 if it is the row negated."""
    place: Ints
    """By family, the row's position among all the rows, or -1."""


class Structure(NamedTuple):
    matrix: Matrix
    families: Families
    rows: SparseRows
    """All the matrix's rows, over the families' columns. A row's group is the position of its limit."""
    own: OwnRows
    priced: PricedRows


def structure_of(matrix: Matrix) -> Structure | None:
    """None if no column needs an indicator."""
    indicator = _indicators(matrix)
    count = len(matrix.value)
    if (indicator == count).all():
        return None
    rows = _stacked(list(matrix.limits.values()))
    _, family = np.unique(indicator, return_inverse=True)
    copies = np.append(matrix.copies, 1)
    choice = _choices(rows, family, copies, indicator)
    column = np.lexsort([choice, indicator != np.arange(count + 1), family])
    families = Families(
        start=offsets_of(np.bincount(family)),
        family=family[column],
        column=column,
        value=np.append(matrix.value, 0)[column],
        copies=copies[column],
        ends_choice=np.roll(run_starts(choice[column]), -1),
    )
    is_choice = np.isin(np.arange(len(rows)), choice)
    rows = replace(rows, column=rising(column)[rows.column])
    owner = _sole_family(rows, families.family)
    owner[owner < 0] = family[-1]
    breakable = _breakable(rows, families, owner, is_choice)
    own = _own_rows(breakable, families, owner)
    return Structure(matrix, families, rows, own, _priced(breakable, families, owner, own))


def _indicators(matrix: Matrix) -> Ints:
    """For each column and the further one: the indicator of its family. A column that needs several gets one."""
    count = len(matrix.value)
    dependent, enabling = implications(matrix)
    is_binary = matrix.copies[enabling] == 1
    heads = np.unique(enabling[is_binary])
    indicator = np.full(count + 1, count)
    np.minimum.at(indicator, dependent[is_binary], enabling[is_binary])
    indicator[heads] = heads
    return indicator


def _stacked(parts: list[SparseRows]) -> SparseRows:
    starts = offsets_of(np.array([len(rows) for rows in parts]))
    moved = (rows.entries._replace(row=rows.row + start) for rows, start in zip(parts, starts, strict=False))
    lower = np.concatenate([rows.lower for rows in parts])
    upper = np.concatenate([rows.upper for rows in parts])
    return SparseRows(*reduce(Entries.plus, moved), np.repeat(np.arange(len(parts)), np.diff(starts)), lower, upper)


def _sole_family(rows: SparseRows, family: Ints) -> Ints:
    """For each row that holds when nothing is picked, the one family of its columns. Otherwise -1."""
    found = np.full(len(rows), -1)
    found[rows.row] = family[rows.column]
    is_mixed = sums(rows.row, family[rows.column] != found[rows.row], len(rows)) > 0
    return np.where(is_mixed | (rows.lower > 0) | (rows.upper < 0), -1, found)


def _choices(rows: SparseRows, family: Ints, copies: Floats, indicator: Ints) -> Ints:
    """For each column, a row that allows one pick among some members of its family, or else a number of its own."""
    is_unfit = (rows.weight != 1) | (copies[rows.column] != 1) | (indicator[rows.column] == rows.column)
    is_choice = (rows.upper == 1) & (_sole_family(rows, family) >= 0) & (sums(rows.row, is_unfit, len(rows)) == 0)
    own = len(rows) + np.arange(len(family))
    first = own.copy()
    inside = is_choice[rows.row]
    np.minimum.at(first, rows.column[inside], rows.row[inside])
    is_choice &= sums(rows.row, first[rows.column] != rows.row, len(rows)) == 0
    return np.where(np.isin(first, np.flatnonzero(is_choice)), first, own)


def _breakable(rows: SparseRows, families: Families, owner: Ints, is_choice: Bools) -> SparseRows:
    """The rows without the bounds that the families keep anyway, such as those of big-M rows."""
    is_own_head = rows.column == families.start[owner[rows.row]]
    fixed = sums(rows.row, rows.weight * is_own_head, len(rows))
    least, most = rows.entries._replace(weight=rows.weight * ~is_own_head).reach(families.copies, len(rows))
    lower = np.where(is_choice | (fixed + least >= rows.lower), -np.inf, rows.lower)
    upper = np.where(is_choice | (fixed + most <= rows.upper), np.inf, rows.upper)
    return replace(rows, lower=lower, upper=upper)


def _own_rows(rows: SparseRows, families: Families, owner: Ints) -> OwnRows:
    count = len(families.start) - 1
    is_simple = (sums(families.family, ~families.ends_choice) == 0) & (np.diff(families.start) <= LARGEST_EXACT)
    is_simple[-1] = False
    eligible = np.flatnonzero(is_simple[owner] & (np.isfinite(rows.lower) != np.isfinite(rows.upper)))
    place = np.full(count, -1)
    np.maximum.at(place, owner[eligible], eligible)
    sign = np.where(np.isfinite(rows.lower[place]), 1.0, -1.0)
    inside = place[owner[rows.row]] == rows.row
    weight = sums(rows.column[inside], rows.weight[inside], len(families.value)) * sign[families.family]
    need = np.where(sign > 0, rows.lower[place], -rows.upper[place])
    rounding = 1e-12 * sums(families.family, abs(weight) * families.copies)
    return OwnRows(weight, np.where(place >= 0, need - rounding, -np.inf), sign, place)


def _priced(rows: SparseRows, families: Families, owner: Ints, own: OwnRows) -> PricedRows:
    is_priced = np.isfinite(rows.lower) | np.isfinite(rows.upper)
    is_priced[own.place[own.place >= 0]] = False
    place = np.flatnonzero(is_priced)
    row, column, weight = rows.entries.within(place, len(rows))
    worth = abs(families.value) * families.copies
    worth[families.start[:-1]] += sums(families.family, np.maximum(families.value, 0) * families.copies)
    row_worth = sums(row, worth[column], len(place))
    row_worth[row_worth == 0] = worth.mean() or 1.0
    size = sums(row, abs(weight) * families.copies[column], len(place))
    order = rising(column)
    start = offsets_of(np.bincount(column, minlength=len(worth)))
    scale = row_worth / np.where(size > 0, size, 1)
    lower, upper = rows.lower[place], rows.upper[place]
    return PricedRows(start, row[order], weight[order], lower, upper, owner[place], scale, place)
