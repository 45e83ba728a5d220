"""Counts each candidate in packs, so that any whole quantity is allowed."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from optrec.core import decimals
from optrec.core.arrays import Floats, Ints
from optrec.program.fields import Field, Level
from optrec.program.grouped import Grouped
from optrec.program.limits import GroupedSum
from optrec.program.piecewise_term import PiecewiseTerm
from optrec.program.program import Program
from optrec.solvers.protocol import Solution


@dataclass(frozen=True, eq=False)
class PackSizes:
    pack: Ints

    def __call__(self, column: Ints, packs: Ints, /) -> tuple[Ints, Ints]:
        return column, packs * self.pack[column]


@dataclass(frozen=True, eq=False)
class PackScaling:
    """For a program that has been linearised."""

    program: Program
    back: PackSizes

    @classmethod
    def of(cls, original: Program) -> Self:
        each = original.candidates.each
        pack = each(original.pack).astype(np.int64)

        def scaled(part: Grouped) -> Grouped:
            if not isinstance(part, GroupedSum | PiecewiseTerm):
                return part  # a shared count of labels, which no quantity changes
            return replace(part, weight=Field(Level.ROW, _product(each(part.weight), pack)))

        rows = {
            name: replace(some, weight=_product(some.weight, pack[some.column]))
            for name, some in original.general_rows.items()
        }
        program = replace(
            original.with_parts(scaled),
            value=decimals.rounded(original.value * pack, decimals.WRITTEN_DIGITS),
            copies=Field(Level.ROW, each(original.copies) // pack),
            pack=Field.constant(1.0),
            general_rows=rows,
            start=None if original.start is None else original.start // pack,
        )
        return cls(program, PackSizes(pack))

    def invert(self, found: Solution) -> Solution:
        return replace(found, quantity=found.quantity * self.back.pack)


def _product(weight: Floats, pack: Ints) -> Floats:
    """The float nearest to each decimal product. In plain floats, 3 × 0.1 is above 0.3."""
    scale = decimals.whole_scale(weight)
    if scale is not None:
        return np.asarray(np.rint(weight * scale) * pack / scale)
    product = weight.astype(np.float64)
    packed = np.flatnonzero(pack > 1)
    pairs = zip(weight[packed].tolist(), pack[packed].tolist(), strict=True)
    product[packed] = [float(decimals.decimal(number) * size) for number, size in pairs]
    return product
