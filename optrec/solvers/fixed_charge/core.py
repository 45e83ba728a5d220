"""The core of a node: a small program over the columns that the prices leave in doubt.

The other members of a family follow its indicator, so they and it become one column. That keeps the core small, and
its big-M rows nearly tight.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from optrec.core import decimals
from optrec.core.arrays import Bools, Floats, Ints, distinct_keys, sums
from optrec.program.fields import Candidates, Field, Level
from optrec.program.program import CONTINUOUS, INTEGER, Program
from optrec.program.rows import Entries, SparseRows
from optrec.solvers.fixed_charge.dual import CLOSED, FREE, OPEN, DualPoint
from optrec.solvers.fixed_charge.families import Structure

_FIRST = np.zeros(1, dtype=np.int64)


def losses(structure: Structure, state: Ints, relaxed: DualPoint) -> Floats:
    """By column, the least that an answer falls short of the bound if it differs there from the relaxation's point."""
    families = structure.families
    family = families.family
    reduced = relaxed.reduced + relaxed.own_price[family] * structure.own.weight
    choice = np.cumsum(families.ends_choice) - families.ends_choice
    is_chosen = relaxed.point > 0
    best = sums(choice, np.maximum(reduced, 0) * is_chosen)
    second = np.zeros(len(best))
    np.maximum.at(second, choice[~is_chosen], reduced[~is_chosen])
    loss = np.where(is_chosen, reduced - second[choice], best[choice] - reduced)
    loss[is_chosen & (relaxed.point < families.copies)] = 0
    loss = np.maximum(loss - relaxed.own_gap[family], 0)
    opening = np.select([state == CLOSED, state == OPEN], [np.inf, 0], np.maximum(-relaxed.gain, 0))
    loss += opening[family]
    loss[families.start[:-1]] = np.where(state == FREE, abs(relaxed.gain), np.inf)
    return loss


@dataclass(frozen=True, eq=False)
class Core:
    program: Program
    """Its last column must be 1, and stands for all that is held."""
    column: Ints
    factor: Ints
    """Each of the families' columns is a multiple of one of the program's."""
    is_free: Bools

    @classmethod
    def of(cls, structure: Structure, state: Ints, relaxed: DualPoint, is_free: Bools) -> Self:
        families = structure.families
        head = families.start[families.family]
        is_open = (state == OPEN) | ((state == FREE) & (relaxed.gain > 0))
        free = np.flatnonzero(is_free)
        number = np.full(len(is_free), len(free))
        number[free] = np.arange(len(free))
        column = np.where(is_free, number, number[head])
        factor = np.where(is_free, 1, relaxed.point * (is_free[head] | is_open[families.family])).astype(np.int64)
        copies = np.append(families.copies[free], 1)
        is_continuous = np.append(structure.matrix.is_continuous, False)[families.column[free]]
        rows = _by_limit(_substituted(structure.rows, column, factor, copies))
        rows["held"] = SparseRows.of(Entries.of(_FIRST, _FIRST + len(free)), _FIRST, 1, np.inf)
        program = Program(
            Candidates(np.array([0, len(copies)]), None),
            _totals(families.value, factor, column, len(copies)),
            Field(Level.ROW, copies),
            limits={},
            single_block=True,
            general_rows=rows,
            variable_kind=Field(Level.ROW, np.where(np.append(is_continuous, False), CONTINUOUS, INTEGER)),
        )
        return cls(program, column, factor, is_free)

    def expanded(self, quantity: Ints) -> Ints:
        return np.asarray(quantity[self.column] * self.factor)

    def starting_from(self, quantity: Ints) -> Program:
        """With these quantities of the families' columns as its warm start, if they lie within the core."""
        start = np.append(quantity[self.is_free], 1)
        return replace(self.program, start=start) if np.array_equal(self.expanded(start), quantity) else self.program


def _substituted(rows: SparseRows, column: Ints, factor: Ints, copies: Floats) -> SparseRows:
    """The rows over the core's columns, without those that cannot be broken. What is held moves into the bounds."""
    count = len(copies)
    used = np.flatnonzero(factor[rows.column])
    keys, place = distinct_keys(rows.row[used] * count + column[rows.column[used]])
    weight = _totals(rows.weight[used], factor[rows.column[used]], place, len(keys))
    row, merged = np.divmod(keys, count)
    is_held = merged == count - 1
    held = sums(row, weight * is_held, len(rows))
    # Sums of long decimals are not exact, so they are given the benefit of the doubt.
    is_inexact = decimals.whole_scale(rows.weight) is None or decimals.whole_scale(weight) is None
    doubt = 1e-14 * is_inexact * sums(row, (weight != np.rint(weight)) * abs(weight) * copies[merged], len(rows))
    lower = decimals.add(rows.lower, -held) - doubt
    upper = decimals.add(rows.upper, -held) + doubt
    rest = SparseRows.of(Entries(row, merged, weight * ~is_held), rows.group, lower, upper)
    least, most = rest.reach(copies)
    return rest.take(np.flatnonzero((least < lower) | (most > upper)))


def _by_limit(rows: SparseRows) -> dict[str, SparseRows]:
    """Solvers scale each limit's rows together, so those of different limits are kept apart."""
    parts = {str(limit): rows.take(np.flatnonzero(rows.group == limit)) for limit in np.unique(rows.group)}
    return {name: replace(part, group=0 * part.group) for name, part in parts.items()}


def _totals(numbers: Floats, factor: Ints, group: Ints, count: int) -> Floats:
    anything = np.full(count, np.inf)
    return decimals.exact_sums(numbers, factor, group, -anything, anything).total
