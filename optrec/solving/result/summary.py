"""The summary of a Result."""

from typing import Any

import numpy as np

from optrec.core import decimals
from optrec.core.errors import InputError
from optrec.data.chances import Chances
from optrec.model import evaluator
from optrec.model.model import Parameter
from optrec.model.scope import Column, Scope
from optrec.solving.audit.audit import Picks
from optrec.solving.result import expected

TERM = "term "
"""Among a partition's sums, this comes before the name of a term."""


def takings(scope: Scope, picks: Picks) -> dict[str, float]:
    """What the picks come to, in whichever of the standard columns the instance has."""
    units = int(picks.quantity.sum())
    found: dict[str, float] = {"picks": len(picks.quantity), "units": units}
    for key, name in (("profit", "profit"), ("revenue", "price"), ("cost", "cost"), ("relevance", "score")):
        try:
            found[key] = decimals.total(evaluator.figure(name, scope, picks.rows), picks.quantity)
        except InputError:  # the model did not need this column, so it may be absent or have gaps
            continue
    for key, amounts in expected.per_unit(scope, picks.rows).items():
        if np.isfinite(amounts).all():
            found[key] = decimals.total(amounts, picks.quantity)
    instance = scope.instance
    if instance.previous is not None:
        picked = picks.rows.user * len(instance.tables["items"]) + instance.item_of(picks.rows.item)
        found |= instance.previous.changes(picked)
    return found


def meaning_of_scores(scope: Scope) -> dict[str, Any]:
    """Nothing, unless the scores are chances. `expectation` says what the expected totals are for."""
    if not expected.are_chances(scope):
        return {}
    chances = scope.instance.chances or Chances()
    return {"horizon": chances.horizon, "expectation": chances.condition}


def parameters(scope: Scope) -> dict[str, dict[str, Any]]:
    """Each parameter's value and where it came from. A column of the users table counts as one."""
    found: dict[str, dict[str, Any]] = {}
    for name in (name for expression in scope.model.expressions() for name in expression.names()):
        source = scope.find(name)
        if isinstance(source, Parameter):
            found[str(name)] = {"value": source.value, "from": source.origin}
        elif isinstance(source, Column) and name.name != "user":  # noqa: SIM102
            if name.name in scope.model.defaults or source.table is scope.tables.get("users"):
                found[str(name)] = {"value": None, "from": scope.origin_of(source)}
    return found
