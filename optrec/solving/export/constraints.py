"""A limit's rows, in a form that holds exactly under a solver's default tolerances.

Nobody checks and repairs the answers to a file, so a row with long numbers is spelt out from the start.
"""

from collections.abc import Sequence

import numpy as np

from optrec.program.matrix import SparseRows
from optrec.solvers import integer_scaling
from optrec.solvers.linear import Linear, LinearRow, reach, split

_LARGEST_WEIGHT = 2.0**16
"""Solvers take 0.999999 for 1, which on such a weight is still well short of one step."""
_FINEST_STEP, _COARSEST_STEP = 1e-3, 1e3
"""A row whose weights have a step between these keeps its own units."""
_FAR = 1e9


def add_limit(linear: Linear, rows: SparseRows, names: Sequence[str]) -> None:
    """Adds `min_NAME` and `max_NAME` for each row that has such a bound."""
    for sign, side, bounds in ((-1, "min", rows.lower), (1, "max", rows.upper)):
        bounded = np.flatnonzero(sign * bounds < np.inf).tolist()
        if integer_scaling.grain(rows.weight, _LARGEST_WEIGHT):
            _add_plain(linear, rows, sign, [f"{side}_{names[row]}" for row in bounded])
        else:
            for row in bounded:
                _add_alone(linear, _only(rows, row), sign, f"{side}_{names[row]}")


def _only(rows: SparseRows, row: int) -> SparseRows:
    entries, one = slice(*np.searchsorted(rows.row, [row, row + 1])), slice(row, row + 1)
    column, weight = rows.column[entries], rows.weight[entries]
    return SparseRows(np.zeros_like(column), column, weight, rows.group[one], rows.lower[one], rows.upper[one])


def _add_plain(linear: Linear, rows: SparseRows, sign: int, names: list[str]) -> None:
    """Exactly if the numbers are short, and otherwise relaxed."""
    caps = integer_scaling.coarse(rows, sign, _LARGEST_WEIGHT)
    divisor, scale = integer_scaling.grain(rows.weight, _LARGEST_WEIGHT) or (1, 1.0)
    if not _FINEST_STEP <= divisor / scale <= _COARSEST_STEP:
        divisor, scale = 1, 1.0
    least, most = reach(caps, linear.upper)
    cap = np.where(abs(caps.cap) > _FAR, np.clip(caps.cap, least - 1, most), caps.cap)
    shown = caps._replace(weight=sign * caps.weight * divisor / scale, cap=sign * cap * divisor / scale + 0.0)
    linear.rows += [LinearRow(name, *row, is_floor=sign < 0) for name, row in zip(names, split(shown), strict=True)]


def _add_alone(linear: Linear, row: SparseRows, sign: int, name: str) -> None:
    if integer_scaling.grain(row.weight, _LARGEST_WEIGHT):
        _add_plain(linear, row, sign, [name])
        return
    exact = integer_scaling.Caps(row.row, row.column, sign * row.weight, row.upper if sign > 0 else -row.lower)
    (least,), (most,) = reach(exact, linear.upper)
    if most * (1 + 1e-9) <= exact.cap[0]:
        return
    # The relaxed row adds nothing to the digits, but a solver finds its cuts and good answers from it.
    _add_plain(linear, row, sign, [name])
    cap = max(exact.cap[0], 2 * least - 1)
    digits, carries = integer_scaling.spelt_out(exact.column, exact.weight, cap, linear.upper, len(linear.upper))
    linear.extend([f"carry{place}.{name}" for place in range(len(carries))], np.zeros(len(carries)), carries)
    linear.rows += [LinearRow(f"digit{place}.{name}", *digit) for place, digit in enumerate(split(digits))]
