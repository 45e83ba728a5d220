"""Continuous variables, which a Program holds as whole numbers of fine units and a MIP solver takes as they are.

Each is a slack of the first row that it is in. The slacks of a row weigh the same, and the cheapest come first.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from optrec.core import decimals
from optrec.core.arrays import Floats, Ints, offsets_of
from optrec.program.matrix import Matrix
from optrec.program.rows import SparseRows

_USUAL_WEIGHTS = (1.0, 1e6)


class Rescaled(NamedTuple):
    """A matrix in which the continuous columns, and the rows that have any, are of a size that suits a solver."""

    matrix: Matrix
    unit: Floats
    """What one of each column's original units has become."""
    inexact: frozenset[str]
    """The limits that have continuous columns. They cannot be restated in whole numbers."""


def rescaled(matrix: Matrix) -> Rescaled:
    unit = np.ones(len(matrix.value))
    if not matrix.is_continuous.any():
        return Rescaled(matrix, unit, frozenset())
    for rows, slacks in _slack_entries(matrix):
        unit[rows.column[slacks]] = abs(rows.weight[slacks]) / _divisor(rows.weight)
    limits = {}
    for name, rows in matrix.limits.items():
        if matrix.is_continuous[rows.column].any():
            weight = rows.weight / unit[rows.column]
            limits[name] = replace(rows, weight=weight).divided(_divisor(weight))
    changed = replace(matrix, value=matrix.value / unit, copies=matrix.copies * unit, limits=matrix.limits | limits)
    return Rescaled(changed, unit, frozenset(limits))


def with_least_slack(matrix: Matrix, x: Ints) -> Ints:
    """Sets the continuous columns to the least that keeps their rows exactly, given the other columns."""
    if not matrix.is_continuous.any():
        return x
    x = np.where(matrix.is_continuous, 0, x)
    for rows, slacks in _slack_entries(matrix):
        row, column = rows.row[slacks], rows.column[slacks]
        total = rows.sums(x).total
        excess = np.where(rows.weight[slacks] < 0, (total - rows.upper)[row], (rows.lower - total)[row])
        needed = np.ceil(excess / abs(rows.weight[slacks]) - 1e-3)
        room = matrix.copies[column].astype(np.int64)
        before = offsets_of(room)[:-1] - offsets_of(room)[offsets_of(np.bincount(row))[row]]
        x[column] = np.clip(needed - before, 0, room)
        found = rows.sums(x)
        is_short = (found.below | found.above)[row]  # by less than a unit, which the division rounded away
        x[column] = np.clip(needed + is_short - before, 0, room)
    return x


def _slack_entries(matrix: Matrix) -> Iterator[tuple[SparseRows, Ints]]:
    """Each set of rows that has slacks, and which of its entries they are."""
    is_unseen = matrix.is_continuous.copy()
    for rows in matrix.limits.values():
        slacks = np.flatnonzero(is_unseen[rows.column])
        if len(slacks):
            is_unseen[rows.column[slacks]] = False
            yield rows, slacks


def _divisor(weight: Floats) -> float:
    """1 for weights of a usual size, and else the power of ten that brings the largest to some thousands."""
    top = decimals.largest(weight)
    least, most = _USUAL_WEIGHTS
    return 1.0 if least <= top <= most else float(10.0 ** (np.floor(np.log10(top)) - 3))
