"""Decimal arithmetic on floats: the one rounding rule that the solvers and the check share.

A float here stands for the shortest decimal that reads back as it, so 0.1 is one tenth. Numbers from
tables and models are kept to 15 significant digits, which is all that a float holds. Results of
arithmetic are rounded to 12 before they are compared or summed in a limit. Those sums are then exact.
"""

import math
from decimal import Context, Decimal, localcontext
from operator import mul
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from optrec.core.arrays import Bools, Floats, Ints

WRITTEN_DIGITS = 15
COMPUTED_DIGITS = 12
LARGEST = 1e15
"""Values and weights stay below this, so that whole numbers are exact."""

_POWERS = np.array([float(f"1e{exponent}") for exponent in range(23)])
_EXACT = Context(prec=800)
_EPSILON = 2.0**-52
_FEW = 2_000
"""Up to this many numbers, one test for six decimal places is quicker than a search for their scale."""


def rounded(numbers: Floats, digits: int) -> Floats:
    """Rounds to significant digits. Numbers that are already short are not copied."""
    if _are_short(numbers, digits):
        return numbers
    return _round_like(numbers, numbers, digits)


def _are_short(numbers: Floats, digits: int) -> bool:
    """A quick test that rounding would change nothing. It may say False for numbers that are short."""
    if numbers.size <= _FEW:
        size = abs(numbers)
        at_six_places = np.rint(np.fmin(size, 10.0 ** (digits - 6)) * 1e6) / 1e6
        return not np.count_nonzero(at_six_places != size)
    scale = whole_scale(numbers)
    return scale is not None and largest(numbers) * scale < 10.0**digits


def as_written(numbers: NDArray[Any]) -> Floats:
    """The decimals that numbers of any type stand for. A 32-bit 0.1 is 0.1, and not 0.10000000149."""
    if numbers.dtype != np.float32:
        return rounded(numbers.astype(np.float64, copy=False), WRITTEN_DIGITS)
    wide = numbers.astype(np.float64)
    places = _places(wide, 6)
    # Nine digits always read back as the same 32-bit float. Fewer are tried after, and win if they do too.
    found = _round_at(wide, places + 3)
    for extra in (2, 1, 0):
        short = _round_at(wide, places + extra)
        np.copyto(found, short, where=short.astype(np.float32) == numbers)
    return found


def add(left: Floats, right: Floats) -> Floats:
    """The decimal sum of two written numbers, free of the noise that cancellation leaves."""
    total = left + right
    return _round_like(total, np.maximum(np.maximum(abs(left), abs(right)), abs(total)), WRITTEN_DIGITS)


def _round_like(numbers: Floats, reference: Floats, digits: int) -> Floats:
    return _round_at(numbers, _places(reference, digits))


def _places(numbers: Floats, digits: int) -> Ints:
    """How many decimal places give each number so many significant digits."""
    with np.errstate(all="ignore"):
        places = digits - 1 - np.floor(np.log10(abs(numbers)))
    return np.where(np.isfinite(places), places, 0).astype(np.int64)


def _round_at(numbers: Floats, places: Ints) -> Floats:
    power = _POWERS.take(places, mode="clip")
    with np.errstate(all="ignore"):
        short = np.rint(numbers * power) / power
    # Only these powers of ten are exact in a float. Python rounds correctly at any other place, but slowly.
    inexact = places.view(np.uint64) >= len(_POWERS)  # as an unsigned number, a negative place is large too
    if np.count_nonzero(inexact):
        short[inexact] = list(map(round, numbers[inexact].tolist(), places[inexact].tolist()))
    return np.asarray(short)


def largest(numbers: Floats) -> float:
    """The largest magnitude, or NaN if there is a NaN."""
    return float(np.maximum(numbers.max(initial=0), -numbers.min(initial=0)))


def whole_scale(numbers: Floats) -> float | None:
    """The least power of ten that makes all the numbers whole and keeps them below LARGEST."""
    flat = numbers.ravel()
    top = largest(flat)
    scale = 1.0
    # A scale is tried on all the numbers only once it suits a sample. Those that it fails are the next sample.
    sample = flat[:64]
    while top * scale < LARGEST and scale <= 1e22:
        if (np.rint(sample * scale) / scale != sample).any():
            scale *= 10
            continue
        whole = flat * scale
        np.rint(whole, out=whole)
        whole /= scale
        sample = flat[whole != flat][:64]
        if not len(sample):
            return scale
    return None


def step(numbers: Floats) -> float:
    """A power of ten that divides all the numbers, or 0."""
    return 1 / (whole_scale(numbers) or np.inf)


def decimal(number: float) -> Decimal:
    """The decimal that a float stands for."""
    return Decimal(repr(float(number)))


def shown(number: float, places: int = 0) -> str:
    """A number for a message, with all its digits and at least `places` decimals."""
    if not np.isfinite(number) or 0 < abs(number) < 1e-6:
        return repr(float(number))
    exponent = int(decimal(number).normalize().as_tuple().exponent)
    return f"{decimal(number):,.{max(places, -exponent)}f}"


class Sums(NamedTuple):
    """Each group's sum, and whether it lies below its lower bound or above its upper one."""

    total: Floats
    below: Bools
    above: Bools


def exact_sums(weight: Floats, quantity: Ints, group: Ints, lower: Floats, upper: Floats) -> Sums:
    """Sums weight × quantity in each group and compares it exactly with that group's bounds."""
    groups = len(lower)

    def by_group(terms: Floats) -> Floats:
        return np.asarray(terms.sum(keepdims=True) if groups == 1 else np.bincount(group, terms, groups), float)

    if (scale := whole_scale(weight)) is not None:
        terms = np.multiply(np.rint(weight * scale), quantity, dtype=np.float64)
        if abs(terms).sum() < LARGEST:
            total = by_group(terms) / scale
            return Sums(total, total < lower, total > upper)

    terms = weight * quantity
    total = by_group(terms)
    sums = Sums(total, total < lower, total > upper)
    # NumPy adds a whole array pairwise, so its error does not grow with the length.
    additions = 64 if groups == 1 else np.bincount(group, minlength=groups) + 2
    error = by_group(abs(terms)) * additions * _EPSILON
    close = (abs(total - lower) < error) | (abs(total - upper) < error)
    # Where rounding error could change the comparison, the group is summed again in decimal.
    rows = np.flatnonzero(close[group])
    rows = rows[np.argsort(group[rows], kind="stable")]
    rows_by_group = np.split(rows, np.flatnonzero(np.diff(group[rows])) + 1)
    for key, part in zip(np.flatnonzero(close), rows_by_group, strict=False):
        amount = _exact_sum(weight[part].tolist(), quantity[part].tolist())
        sums.total[key] = float(amount)
        sums.below[key] = amount < decimal(lower[key])
        sums.above[key] = amount > decimal(upper[key])
    return sums


def sum_within(weights: list[float], quantities: list[int], lower: float, upper: float) -> bool:
    """Whether one short sum of weight × quantity lies within its bounds, exactly."""
    terms = list(map(mul, weights, quantities))
    amount = math.fsum(terms)
    error = 2 * _EPSILON * math.fsum(map(abs, terms))
    if lower + error < amount < upper - error:
        return True
    if error < 0.5 and all(map(float.is_integer, weights)):  # the sum has no rounding error
        return lower <= amount <= upper
    return decimal(lower) <= _exact_sum(weights, quantities) <= decimal(upper)


def short_sum(weights: list[float], quantities: list[int] | None = None) -> float:
    """The float nearest to one short decimal sum of weight × quantity. Without quantities, each is 1."""
    quantities = [1] * len(weights) if quantities is None else quantities
    amount = math.fsum(map(mul, weights, quantities))
    is_exact = (
        all(map(float.is_integer, weights)) and math.fsum(map(abs, weights)) * max(quantities, default=0) < LARGEST
    )
    return amount if is_exact or not math.isfinite(amount) else float(_exact_sum(weights, quantities))


def _exact_sum(weights: list[float], quantities: list[int]) -> Decimal:
    with localcontext(_EXACT):
        return sum(map(mul, map(decimal, weights), quantities), Decimal(0))


def total(numbers: Floats, quantity: Ints | int = 1) -> float:
    """A sum without the noise of floating point."""
    count = np.broadcast_to(quantity, len(numbers))
    if not np.isfinite(numbers).all():
        return float(numbers.sum())
    unbounded = np.array([np.inf])
    return float(exact_sums(numbers, count, np.zeros_like(count), -unbounded, unbounded).total[0])


def column_sums(rows: list[Floats]) -> Floats:
    """The sum of equally long arrays, without the noise of floating point."""
    if len(rows) == 1:
        return rows[0]
    width = len(rows[0])
    group = np.tile(np.arange(width), len(rows))
    unbounded = np.full(width, np.inf)
    return exact_sums(np.concatenate(rows), np.ones_like(group), group, -unbounded, unbounded).total
