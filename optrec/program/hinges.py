"""Linearises costs of the form c × max(0, sum − t), from which every convex piecewise-linear cost is built."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from optrec.core import decimals
from optrec.core.arrays import Floats, Ints, sums
from optrec.program.rows import Entries

if TYPE_CHECKING:
    from optrec.program.builder import Builder

_MOST_UNITS = 1e12
"""A slack variable counts at most so many units."""
_MOST_WHOLE_UNITS = 2.0**16
"""With a wider range than this, a MIP solver is better off taking a slack variable as continuous."""


class Cost(NamedTuple):
    """For each block: a constant, plus a linear sum. The rows of the entries are blocks."""

    constant: Floats
    entries: Entries


class Hinges(NamedTuple):
    """For each of some sums, a cost for each unit by which it is beyond each of its breakpoints."""

    measure: Entries
    block: Ints
    """By sum."""
    breakpoint: Floats
    cost: Floats
    """Both by sum and hinge. No cost is negative."""
    sign: int = 1
    """1 if beyond means above, and -1 if it means below."""

    def linearise(self, builder: Builder, name: str) -> Cost:
        """Gives each sum a row, with a slack variable for each segment between its breakpoints.

        Later segments cost more, so a solver fills them in order.
        """
        count = len(self.block)
        measure = self.measure if self.sign > 0 else self.measure.negated()
        least, most = measure.reach(builder.upper, count)
        breakpoint = self.sign * self.breakpoint
        cost = np.where(breakpoint < most[:, None], self.cost, 0.0)
        if not cost.any():
            nothing = np.zeros(0, dtype=np.int64)
            return Cost(np.zeros(builder.blocks), Entries.of(nothing, nothing))
        unavoidable = (cost * np.maximum(least[:, None] - breakpoint, 0)).sum(axis=1)
        unit = _units(measure, most - least)
        inside = np.clip(breakpoint, least[:, None], most[:, None])
        start, slope = _segments(decimals.rounded(inside / unit[:, None], decimals.WRITTEN_DIGITS - 1), cost)
        end = np.ceil(most / unit * (1 + 1e-15))
        if decimals.whole_scale(measure.weight):
            end = np.where(abs(most / unit - np.rint(most / unit)) < 1e-3, np.rint(most / unit), end)
        width = np.diff(np.minimum(start, end[:, None]), append=end[:, None])

        is_used = (width > 0) & (slope > 0)
        row = np.nonzero(is_used)[0]
        is_continuous = bool(((most - least) / unit)[row].max(initial=0) > _MOST_WHOLE_UNITS)
        side = "max" if self.sign > 0 else "min"
        slack = builder.add_variables(name, f"beyond_{side}", self.block[row], width[is_used], is_continuous)
        first = np.where(is_used, start, np.inf).min(axis=1)
        bound = decimals.rounded(self.sign * first * unit, decimals.WRITTEN_DIGITS)
        lower, upper = (-np.inf, bound) if self.sign > 0 else (bound, np.inf)
        with_slack = self.measure.plus(Entries(row, slack, -self.sign * unit[row]))
        builder.add_rows(name, side, with_slack, self.block, lower, upper)
        price = decimals.rounded(slope[is_used] * unit[row], decimals.WRITTEN_DIGITS)
        return Cost(sums(self.block, unavoidable, builder.blocks), Entries(self.block[row], slack, price))


def _units(measure: Entries, span: Floats) -> Floats:
    """For each sum, the step in which it moves. Where there is none of a usable size, one too fine to matter."""
    fine = 10.0 ** np.ceil(np.log10(np.where(span > 0, span / _MOST_UNITS, 1)))
    scale = decimals.whole_scale(measure.weight)
    if scale is None:
        return fine
    divisor = np.zeros(len(span), dtype=np.int64)
    np.gcd.at(divisor, measure.row, np.rint(measure.weight * scale).astype(np.int64))
    step = np.maximum(divisor, 1) / scale
    return np.where(span / step <= _MOST_UNITS, step, fine)


def _segments(breakpoint: Floats, cost: Floats) -> tuple[Floats, Floats]:
    """Where each segment starts, and what a unit in it costs. The breakpoints are in units.

    A sum takes only whole units. So a hinge between two of them is shared out between both, which leaves the cost
    the same at every whole number, and makes the linear relaxation tighter.
    """
    below = np.floor(breakpoint)
    share = decimals.add(breakpoint, -below)
    start = np.hstack([below, below + 1])
    rise = np.hstack([cost * (1 - share), cost * share])
    start[rise == 0] = np.inf
    order = np.argsort(start, axis=1, kind="stable")
    return np.take_along_axis(start, order, axis=1), np.take_along_axis(rise, order, axis=1).cumsum(axis=1)
