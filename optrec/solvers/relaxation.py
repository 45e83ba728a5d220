"""The linear relaxation of a single block with any number of rows, and what it says of each candidate."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from optrec.core import decimals
from optrec.core.arrays import Floats, Ints, dot, sums
from optrec.effort import Effort
from optrec.program.matrix import Matrix, flatten, with_implied_bounds
from optrec.program.program import Program
from optrec.program.rows import SparseRows
from optrec.solvers import highs

_WHOLE_WITHIN = 1e-6


class Guide(NamedTuple):
    """Tells a search where to look: an answer that differs from `point` in a candidate is worth at most
    `bound` less that candidate's `loss`."""

    point: Ints
    """The relaxed optimum, rounded down. It need not keep the limits."""
    loss: Floats
    bound: float
    conceded: float = -np.inf
    """Answers that are worth no more than this are exempt from that rule."""


class Relaxed(NamedTuple):
    guide: Guide
    fractional: int
    """How many quantities are not whole."""
    prices: dict[str, Floats]


def relax(program: Program, effort: Effort) -> Relaxed | None:
    """None if time ran out, or the relaxation has no answer.

    The bound is the Lagrangian one, computed afresh from HiGHS's prices, so it holds whatever their accuracy.
    """
    matrix = flatten(program, tighten=False)
    matrix = replace(matrix, limits={name: _with_reachable_bounds(rows) for name, rows in matrix.limits.items()})
    matrix = with_implied_bounds(matrix)
    x, prices = highs.relax(matrix, effort)
    if not len(x) or np.isnan(x).any():
        return None
    copies = program.affordable()[matrix.candidate]
    reduced, bound = _lagrangian(matrix, prices, copies)
    rounded = np.clip(np.floor(x + _WHOLE_WITHIN), 0, copies)
    is_fractional = x - rounded > _WHOLE_WITHIN
    own_loss = np.where(rounded == np.where(reduced > 0, copies, 0), abs(reduced), 0.0)
    point = np.zeros(len(program.value), dtype=np.int64)
    loss = np.full(len(program.value), np.inf)
    point[matrix.candidate] = rounded
    loss[matrix.candidate] = _with_partners(matrix, rounded, copies, own_loss)
    # Many losses may be 0, and the fractional candidates must come first among those.
    loss[matrix.candidate[is_fractional]] = -np.finfo(float).tiny
    return Relaxed(Guide(point, loss, bound), int(is_fractional.sum()), highs.by_group(program, matrix, prices))


def _with_reachable_bounds(rows: SparseRows) -> SparseRows:
    """Rounds each row's bounds to the common divisor of its weights: cases of 6 fill only 96 of 100 units."""
    if not len(rows.weight) or (scale := decimals.whole_scale(rows.weight)) is None:
        return rows
    divisor = np.zeros(len(rows.upper), dtype=np.int64)
    np.gcd.at(divisor, rows.row, np.rint(rows.weight * scale).astype(np.int64))
    divisor = np.maximum(divisor, 1)

    def rounded_down(cap: Floats) -> Floats:
        steps = cap * scale / divisor
        generous = np.where(np.isfinite(steps), steps + 1e-14 * abs(steps), steps)
        return np.asarray(np.minimum(np.floor(generous) * divisor / scale, cap))

    with np.errstate(all="ignore"):
        return replace(rows, lower=-rounded_down(-rows.lower), upper=rounded_down(rows.upper))


def _lagrangian(matrix: Matrix, prices: dict[str, Floats], copies: Floats) -> tuple[Floats, float]:
    """Each column's value less its weights at these prices, and the bound that follows, with rounding allowed for."""
    reduced = matrix.value.copy()
    size = abs(matrix.value)
    bound = bound_size = 0.0
    for name, rows in matrix.limits.items():
        side = np.where(prices[name] > 0, rows.upper, rows.lower)
        price, side = np.where(np.isfinite(side), [prices[name], side], 0.0)
        charge = price[rows.row] * rows.weight
        reduced -= sums(rows.column, charge, len(reduced))
        size += sums(rows.column, abs(charge), len(reduced))
        bound += dot(price, side)
        bound_size += dot(abs(price), abs(side))
    error = 1e-13 * (dot(size, copies) + bound_size)
    return reduced, bound + dot(np.maximum(reduced, 0), copies) + error


def _with_partners(matrix: Matrix, point: Floats, copies: Floats, loss: Floats) -> Floats:
    """Adds what else a change must lose: a column can only push against a full row if another one gives way.

    Where each product has at most one of several sizes, the second-best size has no loss of its own.
    """
    total = loss.copy()
    at_most = point == copies
    can_only_move = np.where(point == 0, 1, np.where(at_most, -1, 0))
    for rows in matrix.limits.values():
        if (scale := decimals.whole_scale(rows.weight)) is None:
            continue
        used = sums(rows.row, np.rint(rows.weight * scale) * point[rows.column], len(rows.upper)) / scale
        for sign, side in ((1, rows.upper), (-1, rows.lower)):
            pushes = sign * rows.weight * can_only_move[rows.column] > 0
            partner = np.full(len(side), np.inf)
            np.minimum.at(partner, rows.row[~pushes], loss[rows.column[~pushes]])
            entries = pushes & (used == side)[rows.row]
            np.maximum.at(total, rows.column[entries], loss[rows.column[entries]] + partner[rows.row[entries]])
    return total
