"""Rewrites rows and values in small whole numbers, on which a MIP solver's tolerances do no harm.

A solver accepts 0.999999 as 1, which on a price of 86,000.01 hides a cent. So a row with long numbers
is first given coarsely, as a relaxation. Only if the answer then breaks it is it spelt out exactly, one
row for each digit, with whole carries between them.
"""

import math
from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from optrec.core import decimals
from optrec.core.arrays import Floats, Ints
from optrec.program.rows import SparseRows

_DIGIT = 2**10
_LARGEST_VALUE = 1e6


def grain(weight: Floats, largest: float) -> tuple[int, float] | None:
    """The step of which all weights are multiples, as a fraction, if none is over `largest` steps."""
    if (scale := decimals.whole_scale(weight)) is None:
        return None
    whole = np.rint(weight * scale)
    divisor = _divisor(whole)
    return (divisor, scale) if decimals.largest(whole) / divisor <= largest else None


def _divisor(whole: Floats) -> int:
    return max(int(np.gcd.reduce(whole.astype(np.int64))), 1)


def coarse(rows: SparseRows, sign: int, largest: float) -> SparseRows:
    """The upper bounds, or the lower if the sign is -1: exactly if whole weights up to `largest` can, else relaxed."""
    weight = sign * rows.weight
    cap = rows.upper if sign > 0 else -rows.lower
    kept = cap < np.inf
    if not kept.any():
        return SparseRows.capped(rows.row[:0], rows.column[:0], weight[:0], cap[:0])
    with np.errstate(all="ignore"):
        weight, cap = _rounded_down(weight, cap, largest)
    entries = kept[rows.row] & (weight != 0)
    cap = np.clip(np.nan_to_num(cap[kept], nan=-1e19), -1e19, 1e19)
    return SparseRows.capped((np.cumsum(kept) - 1)[rows.row[entries]], rows.column[entries], weight[entries], cap)


def _rounded_down(weight: Floats, cap: Floats, largest: float) -> tuple[Floats, Floats]:
    """Whole weights up to `largest`, and whole caps, that every answer to the given rows keeps."""
    scale = decimals.whole_scale(weight)
    if scale is None:
        top = decimals.largest(weight)
        cap = cap / top * largest
        return np.floor(weight / top * largest - 1e-9), np.floor(cap + abs(cap) * 1e-15)
    weight = np.rint(weight * scale)
    nearest = np.rint(cap * scale)
    cap = np.where(abs(nearest) < decimals.LARGEST, nearest - (nearest / scale > cap), nearest + abs(nearest) * 1e-15)
    divisor = _divisor(weight)
    divisor *= max(math.ceil(decimals.largest(weight) / divisor / largest), 1)
    return weight // divisor, cap // divisor


def spelt_out(column: Ints, weight: Floats, cap: float, copies: Floats, first_carry: int) -> tuple[SparseRows, Floats]:
    """One row, exactly, as a row for each digit. Also returns how large each carry can be, in either sign.

    The carries are new whole variables, numbered from `first_carry`.
    """
    exact = [Fraction(decimals.decimal(number)) for number in weight]
    scale = math.lcm(*(number.denominator for number in exact))
    rest = [int(number * scale) for number in exact]
    rest_cap = math.floor(Fraction(decimals.decimal(cap)) * scale)
    entries: list[tuple[int, int, int]] = []
    caps: list[int] = []
    carries = [0.0]
    while True:
        place = len(caps)
        last = max(map(abs, rest)) <= _DIGIT
        digits = rest if last else [number % _DIGIT for number in rest]
        entries += [(place, int(at), digit) for at, digit in zip(column, digits, strict=True) if digit]
        if place > 0:
            entries.append((place, first_carry + place - 1, 1))
        caps.append(rest_cap if last else rest_cap % _DIGIT)
        if last:
            row, columns, weights = np.array(entries).T
            return SparseRows.capped(row, columns, weights.astype(float), np.array(caps, dtype=float)), np.array(
                carries[1:]
            )
        entries.append((place, first_carry + place, -_DIGIT))
        carries.append(math.ceil((np.dot(digits, copies[column]) + carries[-1]) / _DIGIT))
        rest = [number // _DIGIT for number in rest]
        rest_cap //= _DIGIT


def _readings(value: Floats, top: float) -> Iterator[tuple[Floats, float]]:
    """The values as given and then rounded, each with how large it may be as whole numbers."""
    # Most values that have no common step show it at once, at the finest step that could be used.
    finest = value * 10.0 ** min(max(9 - math.floor(math.log10(top or 1)), 2), 22)
    if (abs(finest - np.rint(finest)) <= 0.01 + 1e-11 * abs(finest)).all():
        yield value, decimals.LARGEST
        yield decimals.rounded(value, decimals.COMPUTED_DIGITS), 1e9


def objective(value: Floats, *, may_be_whole: bool = True) -> tuple[Floats, float, bool]:
    """Values of a size that solvers handle well, what they were multiplied by, and whether they are whole."""
    top = decimals.largest(value)
    if not may_be_whole:
        factor = _LARGEST_VALUE / (top or 1)
        return value * factor, factor, False
    for numbers, most in _readings(value, top):
        scale = decimals.whole_scale(numbers)
        if scale is not None and decimals.largest(numbers) * scale < min(most, 1e9 if scale > 100 else most):
            whole = np.rint(numbers * scale)
            divisor = _divisor(whole)
            return whole / divisor, scale / divisor, True
    # Scaled by the best value, as a huge penalty would otherwise push the rest below the tolerances.
    scale = _LARGEST_VALUE / max(float(value.max(initial=0)), top * 1e-9, 1e-300)
    return value * scale, scale, False
