"""What picks are expected to earn, where each score is the chance of a sale."""

from collections.abc import Container
from contextlib import suppress

from optrec.core.arrays import Floats
from optrec.core.errors import InputError
from optrec.model.definitions import BASELINE
from optrec.model.evaluator import Evaluator, figure
from optrec.model.expression import Name
from optrec.model.model import Parameter
from optrec.model.scope import Scope
from optrec.program.fields import Sample

PROFITS = ("incremental_profit", "expected_profit", "profit")
"""The measures of profit, the most telling first. Plain `profit` counts every pick as bought."""
EXPECTED = ("incremental_profit", "expected_profit", "expected_revenue", "expected_purchases")


def leading_profit(known: Container[str]) -> str | None:
    """The measure of profit to lead with, among the keys of some totals or the columns of a frame."""
    return next((key for key in PROFITS if key in known), None)


def words(key: str) -> str:
    """What to call a total, such as "expected profit"."""
    return key.replace("revenue", "sales").replace("_", " ")


def has_baseline(scope: Scope) -> bool:
    """Whether the model sets each score against a chance of a sale without the pick."""
    if BASELINE not in scope.model.names():
        return False
    source = scope.find(Name(BASELINE))
    return source.value != 0 if isinstance(source, Parameter) else source is not None


def are_chances(scope: Scope) -> bool:
    """The instance may say so. A model that allows for a baseline, as `offers` does, also takes them to be."""
    return scope.has_scores and (scope.instance.chances is not None or BASELINE in scope.model.names())


def per_unit(scope: Scope, rows: Sample) -> dict[str, Floats]:
    """Those of EXPECTED that the tables allow, for one unit of each row. An empty cell gives NaN."""
    if not are_chances(scope):
        return {}

    def column(name: Name) -> Floats:
        return rows.each(Evaluator(scope, rows, blanks=True).read(scope.resolve(name)))

    # The table's own score is the chance, even if the model defines another to rank by.
    chance = column(Name("score", "scores"))
    found = {"expected_purchases": chance}
    with suppress(InputError):
        found["expected_revenue"] = chance * figure("price", scope, rows, blanks=True)
    with suppress(InputError):
        found["expected_profit"] = chance * figure("profit", scope, rows, blanks=True)
        if has_baseline(scope):
            # A sale that happens anyway has no discount, so it earns the profit of the tables.
            found["incremental_profit"] = found["expected_profit"] - column(Name(BASELINE)) * column(Name("profit"))
    return found
