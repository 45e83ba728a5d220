"""Decimal arithmetic on floats: the one rounding rule that the solvers and the check share.

A float here stands for the shortest decimal that reads back as it, so 0.1 is one tenth. Numbers from
tables and models are kept to 15 significant digits, which is all that a float holds. Results of
arithmetic are rounded to 12 before they are compared or summed in a limit. Those sums are then exact.
"""

from decimal import Context, Decimal, localcontext
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from optrec.arrays import Bools, Floats, Ints

WRITTEN_DIGITS = 15
COMPUTED_DIGITS = 12
LARGEST = 1e15
"""Values and weights stay below this, so that whole numbers are exact."""

_POWERS = np.array([float(f"1e{exponent}") for exponent in range(309)])
_EXACT = Context(prec=800)
_EPSILON = 2.0**-52


def rounded(numbers: Floats, digits: int) -> Floats:
    """Rounds to significant digits. Numbers that are already short are not copied."""
    scale = whole_scale(numbers)
    if scale is not None and largest(numbers) * scale < 10.0**digits:
        return numbers
    return _round_like(numbers, numbers, digits)


def add(left: Floats, right: Floats) -> Floats:
    """The decimal sum of two written numbers, free of the noise that cancellation leaves."""
    total = left + right
    return _round_like(total, np.maximum(np.maximum(abs(left), abs(right)), abs(total)), WRITTEN_DIGITS)


def widened(numbers: NDArray[np.float32]) -> Floats:
    """The decimals that 32-bit floats stand for: 0.1 and not 0.10000000149."""
    wide = numbers.astype(np.float64)
    pending = np.arange(len(wide))
    for digits in range(6, 10):
        short = _round_like(wide[pending], wide[pending], digits)
        fits = short.astype(np.float32) == numbers[pending]
        wide[pending[fits]] = short[fits]
        pending = pending[~fits]
    return wide


def _round_like(numbers: Floats, reference: Floats, digits: int) -> Floats:
    with np.errstate(all="ignore"):
        places = digits - 1 - np.floor(np.log10(abs(reference)))
        places = np.where(abs(places) < len(_POWERS), places, 0).astype(np.int64)
        # Only positive powers of ten are exact, so large numbers divide where small ones multiply.
        up = _POWERS[np.maximum(places, 0)]
        if places.min(initial=0) >= 0:
            return np.asarray(np.rint(numbers * up) / up)
        down = _POWERS[np.maximum(-places, 0)]
        return np.asarray(np.rint(numbers * up / down) * down / up)


def largest(numbers: Floats) -> float:
    """The largest magnitude, or NaN if there is a NaN."""
    return float(np.maximum(numbers.max(initial=0), -numbers.min(initial=0)))


def whole_scale(numbers: Floats) -> float | None:
    """The least power of ten that makes all the numbers whole and keeps them below LARGEST."""
    flat, scale = numbers.ravel(), 1.0
    top = largest(flat)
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
    rows = np.flatnonzero(close[group])
    exact = dict.fromkeys(np.flatnonzero(close).tolist(), Decimal(0))
    with localcontext(_EXACT):
        for key, number, count in zip(*(a[rows].tolist() for a in (group, weight, quantity)), strict=True):
            exact[key] += decimal(number) * count
    for key, amount in exact.items():
        sums.total[key] = float(amount)
        sums.below[key] = amount < decimal(lower[key])
        sums.above[key] = amount > decimal(upper[key])
    return sums
