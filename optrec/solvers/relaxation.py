"""The linear relaxation of a single block with any number of rows, and what it says of each candidate."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from optrec.core import decimals
from optrec.core.arrays import Floats, Ints, dot, sums
from optrec.effort import Effort
from optrec.program.matrix import Matrix, SparseRows, flatten
from optrec.program.program import Program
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
    point, loss = np.zeros(len(program.value), dtype=np.int64), np.full(len(program.value), np.inf)
    point[matrix.candidate] = rounded
    loss[matrix.candidate] = _with_partners(matrix, rounded, copies, own_loss)
    # Many losses may be 0, and the fractional candidates must come first among those.
    loss[matrix.candidate[is_fractional]] = -np.finfo(float).tiny
    return Relaxed(Guide(point, loss, bound), int(is_fractional.sum()), highs.by_group(program, matrix, prices))


def with_implied_bounds(matrix: Matrix) -> Matrix:
    """Adds the row x <= copies × y wherever a big-M row allows a candidate x only together with a candidate y.

    No answer is lost, but the relaxation can no longer buy all of a supplier's range for a sliver of the fee.
    """
    pairs = [_implications(rows, sign) for rows in matrix.limits.values() for sign in (1, -1)]
    if not sum(pair.shape[1] for pair in pairs):
        return matrix
    dependent, enabling = np.concatenate(pairs, axis=1)
    count = len(dependent)
    rows = SparseRows(
        row=np.repeat(np.arange(count), 2),
        column=np.column_stack([dependent, enabling]).ravel(),
        weight=np.column_stack([np.ones(count), -matrix.copies[dependent]]).ravel(),
        group=np.arange(count),
        lower=np.full(count, -np.inf),
        upper=np.zeros(count),
    )
    # No limit of a model can have this name.
    return replace(matrix, limits=matrix.limits | {"": rows})


def has_big_m_rows(program: Program) -> bool:
    if not any(limit.weight.data.min(initial=0) < 0 for limit in program.limits.values()):
        return False
    limits = flatten(program, tighten=False).limits.values()
    return any(_implications(rows, sign).size for rows in limits for sign in (1, -1))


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


def _implications(rows: SparseRows, sign: int) -> Ints:
    """Columns [0] that break the upper bound (or the lower, if the sign is -1) unless a column [1] makes room."""
    weight, cap = sign * rows.weight, rows.upper if sign > 0 else -rows.lower
    makes_room = weight < 0
    enabling = np.zeros(len(cap), dtype=np.int64)
    enabling[rows.row[makes_room]] = rows.column[makes_room]
    is_only_one = sums(rows.row, makes_room, len(cap)) == 1
    depends = is_only_one[rows.row] & (weight > np.maximum(cap, 0)[rows.row])
    return np.stack([rows.column[depends], enabling[rows.row[depends]]])


def _lagrangian(matrix: Matrix, prices: dict[str, Floats], copies: Floats) -> tuple[Floats, float]:
    """Each column's value less its weights at these prices, and the bound that follows, with rounding allowed for."""
    reduced, size = matrix.value.copy(), abs(matrix.value)
    bound = bound_size = 0.0
    for name, rows in matrix.limits.items():
        side = np.where(prices[name] > 0, rows.upper, rows.lower)
        price, side = np.where(np.isfinite(side), [prices[name], side], 0.0)
        charge = price[rows.row] * rows.weight
        reduced -= sums(rows.column, charge, len(reduced))
        size += sums(rows.column, abs(charge), len(reduced))
        bound, bound_size = bound + dot(price, side), bound_size + dot(abs(price), abs(side))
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
