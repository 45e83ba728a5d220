"""PuLP, as a library that builds and solves models."""

import inspect
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import highspy
import numpy as np
import pulp

from optrec.core.arrays import Floats
from optrec.core.errors import InputError, suggest
from optrec.solvers import highs
from optrec.solvers.adapters.library import CBC_OPTIONS, GLPK_FLAG, LibrarySettings, family, missing, outside
from optrec.solvers.linear import Linear
from optrec.solvers.protocol import Status

_KINDS: dict[str, Any] = {
    kind.name: kind
    for kind in vars(pulp).values()
    if pulp.LpSolver in getattr(kind, "__mro__", ()) and not kind.name.startswith("LpSolver")
}


def resolve(name: str) -> str:
    """Takes PuLP's name in any case, or a product's such as `cbc`."""
    named = [solver for solver in _KINDS if solver.lower() == name.lower()]
    named += sorted(solver for solver in _KINDS if family(solver) == name.lower())
    if not named:
        raise InputError(f"PuLP has no solver {name!r}. {suggest(name, ['highs', 'cbc', 'glpk', *_KINDS])}")
    for solver in named:
        if _available(solver):
            return solver
    raise missing("pulp", name, [solver for solver in _KINDS if _available(solver)])


def closes_gap(solver: str) -> bool:
    return "gapRel" in _keywords(solver)


def build(linear: Linear, _keys: Sequence[Any] = (), /) -> tuple[Any, list[Any]]:
    problem = pulp.LpProblem("optrec", pulp.LpMaximize)
    variables = [
        problem.add_variable(name, 0, upper, pulp.LpContinuous if is_continuous else pulp.LpInteger)
        for name, upper, is_continuous in linear.columns()
    ]
    problem.setObjective(_total(variables, linear.value.tolist()))
    for row in linear.rows:
        total = _total([variables[column] for column in row.column], row.weight)
        problem.addConstraint(total >= row.bound if row.is_floor else total <= row.bound, row.name)
    return problem, variables


def run(model: Any, solver: str, settings: LibrarySettings) -> Status:
    outcome = model.solve(_KINDS[solver](msg=False, **_options(solver, settings)))
    if outcome.status == pulp.LpSolveStatus.Infeasible:
        return Status.INFEASIBLE
    if not outcome.has_solution:
        return Status.UNKNOWN
    is_proven = outcome.status in (pulp.LpSolveStatus.Optimal, pulp.LpSolveStatus.GapLimit)
    return Status.OPTIMAL if is_proven else Status.FEASIBLE


def values(variables: Sequence[Any]) -> Floats:
    return np.array([variable.varValue for variable in variables], dtype=float)


def broken(model: Any) -> str | None:
    for variable in model.variables():
        if outside(variable.varValue or 0.0, variable.lowBound, variable.upBound):
            return f"the bounds of {variable.name}"
    for number, row in enumerate(model.constraints(), 1):
        total = sum(weight * (variable.varValue or 0.0) for variable, weight in row.items())
        if outside(total, row.getLb(), row.getUb()):
            return str(row.name or f"constraint {number}")
    return None


def objective(model: Any) -> dict[str, float] | None:
    if model.sense != pulp.LpMaximize or model.objective is None:
        return None
    weights = {variable.name: weight for variable, weight in model.objective.items() if weight}
    return weights | {"": model.objective.constant}


def objective_value(model: Any) -> float | None:
    if model.objective is None:
        return None
    terms = [(weight, variable.varValue) for variable, weight in model.objective.items() if weight]
    if any(value is None for _, value in terms):
        return None
    return math.fsum([model.objective.constant, *(weight * value for weight, value in terms)])


@contextmanager
def maximising(model: Any, variables: Sequence[Any], value: Floats) -> Iterator[None]:
    before = model.objective.copy()
    model.setObjective(_total(variables, value.tolist()))
    try:
        yield
    finally:
        model.setObjective(before)


def _total(variables: Sequence[Any], weights: list[float]) -> Any:
    return pulp.LpAffineExpression.from_list(list(zip(variables, weights, strict=True)))


def _options(solver: str, settings: LibrarySettings) -> dict[str, Any]:
    general = {"gapRel": settings.relative_gap, "gapAbs": settings.absolute_gap, "timeLimit": settings.seconds}
    options: dict[str, Any] = {name: value for name, value in general.items() if name in _keywords(solver)}
    if solver == "HiGHS":

        def interrupt(_kind: int, _message: str, _heard: Any, reply: Any, _data: Any) -> None:
            reply.user_interrupt = settings.stopped()

        heard = [highspy.cb.HighsCallbackType.kCallbackMipInterrupt]
        options |= highs.OPTIONS | {"callbackTuple": (interrupt, None), "callbacksToActivate": heard}
    elif solver == "COIN_CMD":
        options["options"] = [f"{name} {value}" for name, value in CBC_OPTIONS.items()]
    elif solver == "GLPK_CMD":
        # It takes whole seconds, and PuLP cannot tell its stopping at a gap from any other early stop.
        options["timeLimit"] = settings.seconds and math.ceil(settings.seconds)
        options["options"] = [f"--{GLPK_FLAG}"]
    return options


def _available(solver: str) -> bool:
    try:
        return bool(_KINDS[solver](msg=False).available())
    except Exception:  # each vendor's package fails in its own way
        return False


@cache
def _keywords(solver: str) -> frozenset[str]:
    return frozenset(inspect.signature(_KINDS[solver]).parameters)
