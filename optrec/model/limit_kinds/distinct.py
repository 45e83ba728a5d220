"""`distinct = "brand"`: a limit on how many different values each group's picks have. A blank is no value."""

from typing import Any

import numpy as np
import pandas as pd

from optrec.core.arrays import Floats, Ints
from optrec.model import evaluator
from optrec.model.expression import Expression, Name, parse
from optrec.model.limit import LimitKind
from optrec.model.scope import Scope
from optrec.program.distinct_count import DistinctCount
from optrec.program.fields import Field, Sample
from optrec.program.limits import GroupedLimit


class DistinctKind(LimitKind):
    key = "distinct"

    def parse(self, source: Any, origin: str) -> Expression:
        operand = parse(source, origin)
        if not isinstance(operand.tree, Name):
            raise operand.fault(f'{self.key} takes the name of one column or definition, such as {self.key} = "brand".')
        return operand

    def describe(self, operand: Expression) -> str:
        return f"the number of different values of {operand.text}"

    def formulate(self, operand: Expression, scope: Scope, copies: Field, **common: Any) -> GroupedLimit:
        return DistinctCount(label=self.labels(operand, scope), **common)

    def labels(self, operand: Expression, scope: Scope) -> Field:
        column = evaluator.key_column(operand, scope)
        codes, _ = column.table.labels(column.name)
        return Field(column.level, codes.astype(np.int64))

    def amounts(
        self, operand: Expression, scope: Scope, picks: Sample, quantity: Ints, group: Ints
    ) -> tuple[Floats, Ints]:
        column = evaluator.key_column(operand, scope)
        codes, _ = column.table.labels(column.name)
        label = picks.each(column.field(codes, picks))
        is_first = ~pd.DataFrame({"group": group, "label": label}).duplicated().to_numpy()
        return (is_first & (label >= 0)).astype(np.float64), np.ones_like(quantity)


KIND = DistinctKind()
