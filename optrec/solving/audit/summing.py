"""The audit's own exact sums. The solvers use `decimals.exact_sums`, with which this shares no arithmetic."""

from fractions import Fraction

import numpy as np

from optrec.core.arrays import Floats, Ints
from optrec.core.decimals import Sums

_EXACT_INTEGERS = 1e15
"""Floats add whole numbers below this without error, and can tell apart any two decimals of so many digits."""
_MOST_PLACES = 22
"""Higher powers of ten are not exact in a float."""
_FIRST_LOOK = 64


def sums_against(weight: Floats, quantity: Ints, group: Ints, lower: Floats, upper: Floats) -> Sums:
    """Sums weight × quantity in each group. Each float counts as the shortest decimal that reads back as it."""
    groups = len(lower)
    if (denominator := _common_denominator(weight)) is not None:
        numerators = np.rint(weight * denominator) * quantity
        if abs(numerators).sum() < _EXACT_INTEGERS:
            total = np.bincount(group, numerators, groups) / denominator
            return Sums(total, total < lower, total > upper)
    terms = weight * quantity
    total = np.bincount(group, terms, groups).astype(np.float64)
    sums = Sums(total, total < lower, total > upper)
    # Each product and each addition may be out by one rounding, so only sums this near a bound are in doubt.
    error = np.bincount(group, abs(terms), groups) * (np.bincount(group, minlength=groups) + 2) * np.finfo(float).eps
    in_doubt = np.minimum(abs(total - lower), abs(total - upper)) < error
    exact = dict.fromkeys(np.flatnonzero(in_doubt).tolist(), Fraction(0))
    rows = in_doubt[group]
    for at, each, units in zip(group[rows].tolist(), weight[rows].tolist(), quantity[rows].tolist(), strict=True):
        exact[at] += _as_written(each) * units
    for at, amount in exact.items():
        sums.total[at] = float(amount)
        sums.below[at] = amount < _as_written(lower[at])
        sums.above[at] = amount > _as_written(upper[at])
    return sums


def _common_denominator(numbers: Floats) -> float | None:
    """The least power of ten that makes them all whole, if they then still have few enough digits."""
    largest = abs(numbers).max(initial=0)
    for places in range(_MOST_PLACES + 1):
        denominator = 10.0**places
        if not largest * denominator < _EXACT_INTEGERS:
            break
        if all((np.rint(some * denominator) / denominator == some).all() for some in (numbers[:_FIRST_LOOK], numbers)):
            return denominator
    return None


def _as_written(number: float) -> Fraction | float:
    return Fraction(repr(float(number))) if np.isfinite(number) else float(number)
