"""A limit on the number of picks, whatever their quantities. `positions` implies one."""

from typing import Any

import numpy as np

from optrec.core.arrays import Floats, Ints
from optrec.model.expression import Expression
from optrec.model.limit import LimitKind
from optrec.model.scope import Scope
from optrec.program.distinct_count import DistinctCount
from optrec.program.fields import Field, Level, Sample
from optrec.program.limits import GroupedLimit, GroupedSum


class PickCountKind(LimitKind):
    key = "picks"
    is_public = False

    def describe(self, operand: Expression) -> str:
        return "the number of picks"

    def formulate(self, operand: Expression, scope: Scope, copies: Field, **common: Any) -> GroupedLimit:
        if copies.data.max(initial=0) <= 1:
            return GroupedSum(weight=Field.constant(1.0), **common)
        return DistinctCount(label=Field(Level.ROW, np.arange(len(scope.candidates))), **common)

    def amounts(
        self, operand: Expression, scope: Scope, picks: Sample, quantity: Ints, group: Ints
    ) -> tuple[Floats, Ints]:
        return np.ones(len(quantity)), np.ones_like(quantity)


KIND = PickCountKind()
