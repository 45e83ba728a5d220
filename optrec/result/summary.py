"""The summary of a Result."""

from typing import Any

import numpy as np

from optrec import decimals
from optrec.arrays import Floats
from optrec.audit.audit import Picks
from optrec.errors import InputError
from optrec.formulate.scope import Column, Scope
from optrec.model.expression import Name
from optrec.model.model import Parameter
from optrec.solvers.protocol import Solution, Status


def total(numbers: Floats, quantity: Any = 1) -> float:
    """A sum without the noise of floating point."""
    count, anything = np.broadcast_to(quantity, len(numbers)), np.array([np.inf])
    return float(decimals.exact_sums(numbers, count, np.zeros_like(count), -anything, anything).total[0])


def headline(solution: Solution, objective: Floats, headroom: float) -> dict[str, Any]:
    """The status, and the totals over all users. `headroom` is how far the bound lies above the objective."""
    served = solution.answered
    status = Status(solution.status.min())
    worth = total(objective[served]) if served.any() else None
    bound = None if status is Status.INFEASIBLE else (worth or 0.0) + headroom
    gap = None if worth is None else max(headroom, 0) / abs(worth) if worth else np.inf if headroom > 0 else 0.0
    return {
        "status": str(status),
        "objective": worth,
        "bound": bound,
        "gap": gap,
        "served": int(served.sum()),
        "unserved": int((~served).sum()),
    }


def takings(scope: Scope, picks: Picks) -> dict[str, float]:
    """What the picks come to, in whichever of the standard columns the instance has."""
    units = int(picks.quantity.sum())
    found: dict[str, float] = {"picks": len(picks.quantity), "units": units}
    for key, name in (("profit", "profit"), ("revenue", "price"), ("cost", "cost"), ("relevance", "score")):
        try:
            source = scope.resolve(Name(name))
            found[key] = total(picks.rows.each(scope.numbers(source, picks.rows)), picks.quantity)
        except InputError:  # the model did not need this column, so it may be absent or have gaps
            continue
    if "relevance" in found:
        found["relevance"] = found["relevance"] / units if units else 0.0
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
