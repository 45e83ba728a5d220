"""A limit's rows, in a form that holds exactly under a solver's default tolerances.

Nobody checks and repairs the answers to a file, so a row with long numbers is spelt out from the start.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from optrec.program.rows import SparseRows
from optrec.solvers import integer_scaling
from optrec.solvers.linear import Linear

_LARGEST_WEIGHT = 2.0**16
"""Solvers take 0.999999 for 1, which on such a weight is still well short of one step."""
_FINEST_STEP = 1e-3
_COARSEST_STEP = 1e3
"""A row whose weights have a step between these keeps its own units."""
_FAR = 1e9


def add_limit(linear: Linear, rows: SparseRows, names: Sequence[str]) -> None:
    """Adds `min_NAME` and `max_NAME` for each row that has such a bound."""
    for sign, side, bounds in ((-1, "min", rows.lower), (1, "max", rows.upper)):
        sided = [f"{side}_{name}" for name in names]
        bounded = np.flatnonzero(sign * bounds < np.inf).tolist()
        if linear.is_continuous[rows.column].any():  # a slack takes up whatever a tolerance lets through
            linear.add_rows(rows, sign, sided)
        elif integer_scaling.grain(rows.weight, _LARGEST_WEIGHT):
            _add_plain(linear, rows, sign, [sided[row] for row in bounded])
        else:
            for row in bounded:
                _add_alone(linear, rows.take(np.array([row])), sign, sided[row])


def _add_plain(linear: Linear, rows: SparseRows, sign: int, names: list[str]) -> None:
    """Exactly if the numbers are short, and otherwise relaxed."""
    whole = integer_scaling.coarse(rows, sign, _LARGEST_WEIGHT)
    divisor, scale = integer_scaling.grain(rows.weight, _LARGEST_WEIGHT) or (1, 1.0)
    if not _FINEST_STEP <= divisor / scale <= _COARSEST_STEP:
        divisor, scale = 1, 1.0
    least, most = whole.reach(linear.upper)
    cap = np.where(abs(whole.upper) > _FAR, np.clip(whole.upper, least - 1, most), whole.upper)
    bound = sign * cap * divisor / scale + 0.0
    linear.add_rows(replace(whole, weight=sign * whole.weight * divisor / scale, lower=bound, upper=bound), sign, names)


def _add_alone(linear: Linear, row: SparseRows, sign: int, name: str) -> None:
    if integer_scaling.grain(row.weight, _LARGEST_WEIGHT):
        _add_plain(linear, row, sign, [name])
        return
    signed = row.entries if sign > 0 else row.entries.negated()
    cap = row.upper[0] if sign > 0 else -row.lower[0]
    (least,), (most,) = signed.reach(linear.upper, 1)
    if most * (1 + 1e-9) <= cap:
        return
    # The relaxed row adds nothing to the digits, but a solver finds its cuts and good answers from it.
    _add_plain(linear, row, sign, [name])
    cap = max(cap, 2 * least - 1)
    digits, carries = integer_scaling.spelt_out(signed.column, signed.weight, cap, linear.upper, len(linear.upper))
    linear.add_columns([f"carry{place}.{name}" for place in range(len(carries))], np.zeros(len(carries)), carries)
    linear.add_rows(digits, 1, [f"digit{place}.{name}" for place in range(len(digits))])
