"""The summary of a Result."""

from typing import Any

from optrec import decimals
from optrec.audit.audit import Picks
from optrec.errors import InputError
from optrec.formulate import evaluate
from optrec.formulate.scope import Column, Scope
from optrec.model.model import Parameter


def takings(scope: Scope, picks: Picks) -> dict[str, float]:
    """What the picks come to, in whichever of the standard columns the instance has."""
    units = int(picks.quantity.sum())
    found: dict[str, float] = {"picks": len(picks.quantity), "units": units}
    for key, name in (("profit", "profit"), ("revenue", "price"), ("cost", "cost"), ("relevance", "score")):
        try:
            found[key] = decimals.total(evaluate.figure(name, scope, picks.rows), picks.quantity)
        except InputError:  # the model did not need this column, so it may be absent or have gaps
            continue
    return found


def parameters(scope: Scope) -> dict[str, dict[str, Any]]:
    """Each parameter's value and where it came from. A column of the users table counts as one."""
    found: dict[str, dict[str, Any]] = {}
    for name in (name for expression in scope.model.expressions() for name in expression.names()):
        source = scope.find(name)
        if isinstance(source, Parameter):
            found[str(name)] = {"value": source.value, "from": source.origin}
        elif isinstance(source, Column) and name.name != "user":  # noqa: SIM102
            if name.name in scope.model.defaults or source.table is scope.tables.get("users"):
                found[str(name)] = {"value": None, "from": source.table.source}
    return found
