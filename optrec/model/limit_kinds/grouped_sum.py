"""`sum = "price"`: a limit on the sum of a weight over each group's units."""

from typing import Any

from optrec.core.arrays import Floats, Ints
from optrec.model import evaluator
from optrec.model.expression import Expression
from optrec.model.limit import SUM, LimitKind
from optrec.model.refusals import usable
from optrec.model.scope import Scope
from optrec.program.fields import Field, Sample
from optrec.program.limits import GroupedSum


class SumKind(LimitKind):
    key = SUM
    adds_over_users = True

    def describe(self, operand: Expression) -> str:
        return "the number of picks" if operand.tree == 1 else f"the sum of {operand.text}"

    def formulate(self, operand: Expression, scope: Scope, copies: Field, **common: Any) -> GroupedSum:
        weight = evaluator.amount(operand, scope, scope.candidates)
        return GroupedSum(weight=usable(operand, weight, copies, scope), **common)

    def amounts(
        self, operand: Expression, scope: Scope, picks: Sample, quantity: Ints, group: Ints
    ) -> tuple[Floats, Ints]:
        return picks.each(evaluator.amount(operand, scope, picks)), quantity


KIND = SumKind()
