"""Linearises costs of the form c × max(0, sum − t), from which every convex piecewise-linear cost is built."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from optrec.core import decimals
from optrec.core.arrays import Bools, Floats, Ints, sums
from optrec.program.rows import Entries

if TYPE_CHECKING:
    from optrec.program.builder import Builder

_MOST_UNITS = 1e12
"""A slack variable counts at most so many units."""
_MOST_WHOLE_UNITS = 2.0**16
"""With a wider range than this, a MIP solver is better off taking a slack variable as continuous."""


class LinearCost(NamedTuple):
    """For each block: a constant, plus a linear sum. The rows of the entries are blocks."""

    constant: Floats
    entries: Entries
    rounding: Floats
    """By block, the most by which slack in whole units can overstate the cost."""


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

    def linearise(self, builder: Builder, name: str) -> LinearCost:
        """Gives each sum a row, with a slack variable for each segment between its breakpoints.

        Later segments cost more, so a solver fills them in order.
        """
        measure = self.measure if self.sign > 0 else self.measure.negated()
        least, most = measure.reach(builder.upper, len(self.block))
        breakpoint = self.sign * self.breakpoint
        cost = np.where(breakpoint < most[:, None], self.cost, 0.0)
        unavoidable = (cost * np.maximum(least[:, None] - breakpoint, 0)).sum(axis=1)
        inside = np.where(cost > 0, np.maximum(breakpoint, least[:, None]), most[:, None])
        unit, is_exact = _units(builder.steps(measure, len(self.block)), most - least)
        # A sum with no usable step is measured from its first breakpoint, so that this one at least is exact.
        origin = np.where(is_exact, 0.0, inside.min(axis=1, initial=np.inf))
        in_units = decimals.rounded((inside - origin[:, None]) / unit[:, None], decimals.WRITTEN_DIGITS - 1)
        start, slope = _segments(np.where(is_exact[:, None], in_units, np.rint(in_units)), cost)
        end = np.where(is_exact, np.floor(most / unit + 0.01), np.ceil((most - origin) / unit) + 1)
        width = np.diff(np.minimum(start, end[:, None]), append=end[:, None])

        is_used = (width > 0) & (slope > 0)
        row = np.nonzero(is_used)[0]
        is_continuous = bool(((most - least) / unit)[row].max(initial=0) > _MOST_WHOLE_UNITS)
        side = "max" if self.sign > 0 else "min"
        slack = builder.add_variables(name, f"beyond_{side}", self.block[row], width[is_used], is_continuous)
        first = np.where(is_used, start, np.inf).min(axis=1, initial=np.inf)
        bound = self.sign * (origin + decimals.rounded(first * unit, decimals.WRITTEN_DIGITS))
        lower, upper = (-np.inf, bound) if self.sign > 0 else (bound, np.inf)
        with_slack = self.measure.plus(Entries(row, slack, -self.sign * unit[row]))
        builder.add_rows(name, side, with_slack, self.block, lower, upper)
        price = decimals.rounded(slope[is_used] * unit[row], decimals.WRITTEN_DIGITS)
        noise = 1e-13 * (abs(start[is_used]) + 1)  # breakpoints were rounded when they were put in units
        return LinearCost(
            constant=sums(self.block, unavoidable, builder.blocks),
            entries=Entries(self.block[row], slack, price),
            rounding=sums(self.block[row], price * np.where(is_exact[row], noise, 1), builder.blocks),
        )


def _units(step: Floats, span: Floats) -> tuple[Floats, Bools]:
    """For each sum, the unit of its slack, and whether that is its own step. If not, it is too fine to matter."""
    is_exact = (step > 0) & (span <= _MOST_UNITS * step)
    fine = 10.0 ** np.ceil(np.log10(np.where(span > 0, span / _MOST_UNITS, 1)))
    return np.where(is_exact, step, fine), is_exact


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
