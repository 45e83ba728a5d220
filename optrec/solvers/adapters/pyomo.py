"""Pyomo: its current solver interface where a solver has one, and its older one for the rest, such as CBC."""

import logging
import math
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
import pyomo.environ as pyo
from pyomo.common.log import LoggingIntercept
from pyomo.contrib.solver.common.factory import SolverFactory
from pyomo.contrib.solver.common.results import SolutionStatus, TerminationCondition
from pyomo.core.expr import LinearExpression, MonomialTermExpression
from pyomo.repn import generate_standard_repn

from optrec.core.arrays import Floats
from optrec.core.errors import InputError, suggest
from optrec.solvers import highs
from optrec.solvers.adapters.library import CBC_OPTIONS, GLPK_FLAG, LibrarySettings, family, missing, outside
from optrec.solvers.linear import Linear
from optrec.solvers.protocol import Status

_ONE_AT_A_TIME = threading.Lock()
"""Pyomo redirects the process's output during a solve, and hangs if two threads do so at once."""
_GAP_OPTIONS = {
    "cbc": ("ratioGap", "allowableGap"),
    "cplex": ("mip_tolerances_mipgap", "mip_tolerances_absmipgap"),
    "cplex_direct": ("mip_tolerances_mipgap", "mip_tolerances_absmipgap"),
    "gurobi": ("MIPGap", "MIPGapAbs"),
    "scip": ("limits/gap", "limits/absgap"),
    "appsi_highs": ("mip_rel_gap", "mip_abs_gap"),
}
"""The older interface has no common names for the relative and the absolute gap."""


def resolve(name: str) -> str:
    """Takes Pyomo's name in any case. A product's name, such as `gurobi`, also finds its other interfaces."""
    known = [solver for solver in dict.fromkeys([*SolverFactory, *pyo.SolverFactory]) if not solver.startswith("_")]
    named = [solver for solver in known if name.lower() in (solver, family(solver))]
    if not named:
        raise InputError(f"Pyomo has no solver {name!r}. {suggest(name, ['highs', 'cbc', 'glpk', *known])}")
    for solver in sorted(named, key=lambda solver: solver != name.lower()):
        if _available(solver):
            return str(solver)
    raise missing("pyomo", name, [solver for solver in ("highs", "cbc", "glpk") if _available(solver)])


def closes_gap(solver: str) -> bool:
    return "rel_gap" in SolverFactory.get_class(solver).CONFIG if solver in SolverFactory else solver in _GAP_OPTIONS


def build(linear: Linear, keys: Sequence[Any] = (), /) -> tuple[Any, list[Any]]:
    """The first columns are `pick`, indexed by the keys. Any others are `extra`, and the rows `limit`, by name."""
    model = pyo.ConcreteModel("optrec")
    model.pick = pyo.Var(keys, domain=pyo.Binary)
    model.extra = pyo.Var(linear.names[len(keys) :], domain=pyo.Binary)
    variables = [*model.pick.values(), *model.extra.values()]
    for variable, (_, upper, is_continuous) in zip(variables, linear.columns(), strict=True):
        if upper != 1 or is_continuous:
            variable.domain = pyo.NonNegativeReals if is_continuous else pyo.NonNegativeIntegers
            variable.upper = upper
    model.objective = pyo.Objective(expr=_total(variables, linear.value.tolist()), sense=pyo.maximize)
    model.limit = pyo.Constraint(pyo.Any)
    for row in linear.rows:
        total = _total([variables[column] for column in row.column], row.weight)
        model.limit[row.name] = (row.bound, total, None) if row.is_floor else (None, total, row.bound)
    return model, variables


def run(model: Any, solver: str, settings: LibrarySettings) -> Status:
    before = time.monotonic()
    with _ONE_AT_A_TIME:
        if settings.seconds is not None:
            settings = settings._replace(seconds=max(settings.seconds - (time.monotonic() - before), 1e-3))
        return (_run_current if solver in SolverFactory else _run_older)(model, solver, settings)


def values(variables: Sequence[Any]) -> Floats:
    return np.array([variable.value for variable in variables], dtype=float)


def broken(model: Any) -> str | None:
    for variable in model.component_data_objects(pyo.Var):
        if variable.value is not None and outside(variable.value, variable.lb, variable.ub):
            return f"the bounds of {variable.name}"
    for row in model.component_data_objects(pyo.Constraint, active=True):
        if outside(pyo.value(row.body, exception=False), row.lb, row.ub):
            return str(row.name)
    return None


def objective(model: Any) -> Mapping[str, float] | None:
    active = list(model.component_data_objects(pyo.Objective, active=True))
    if len(active) != 1 or active[0] is not model.component("objective") or active[0].sense != pyo.maximize:
        return None
    # Written out, a fixed variable would vanish from the sum.
    fixed = [variable for variable in model.component_data_objects(pyo.Var) if variable.fixed]
    for variable in fixed:
        variable.unfix()
    terms = generate_standard_repn(model.objective.expr)
    for variable in fixed:
        variable.fix()
    weights = {variable.name: weight for variable, weight in zip(terms.linear_vars, terms.linear_coefs, strict=True)}
    return weights | {"": terms.constant} if terms.is_linear() else None


def objective_value(model: Any) -> float | None:
    active = list(model.component_data_objects(pyo.Objective, active=True))
    value = pyo.value(active[0], exception=False) if len(active) == 1 else None
    return None if value is None else float(value)


@contextmanager
def maximising(model: Any, variables: Sequence[Any], value: Floats) -> Iterator[None]:
    before = model.objective.expr
    model.objective.expr = _total(variables, value.tolist())
    try:
        yield
    finally:
        model.objective.expr = before


def _total(variables: Sequence[Any], weights: list[float]) -> Any:
    terms = zip(weights, variables, strict=True)
    return LinearExpression([term[1] if term[0] == 1 else MonomialTermExpression(term) for term in terms])


def _run_current(model: Any, name: str, settings: LibrarySettings) -> Status:
    solver = _solver(name)
    options: dict[str, Any] = {"time_limit": settings.seconds}
    if closes_gap(name):
        options |= {"rel_gap": settings.relative_gap, "abs_gap": settings.absolute_gap}
    if name == "highs":
        options["solver_options"] = highs.OPTIONS
        solver.set_instance(model)
        # Pyomo has no public way to stop a solve, which Ctrl-C needs.
        if (engine := getattr(solver, "_solver_model", None)) is not None:
            engine.cbMipInterrupt.subscribe(lambda event: event.interrupt(settings.stopped()))
    with _quiet():
        results = solver.solve(model, load_solutions=False, raise_exception_on_nonoptimal_result=False, **options)
    ended = results.termination_condition
    # Every variable has bounds, so the model is not unbounded.
    if ended in (TerminationCondition.provenInfeasible, TerminationCondition.infeasibleOrUnbounded):
        return Status.INFEASIBLE
    if results.solution_status not in (SolutionStatus.optimal, SolutionStatus.feasible):
        return Status.UNKNOWN
    results.solution_loader.load_vars()
    return Status.OPTIMAL if ended == TerminationCondition.convergenceCriteriaSatisfied else Status.FEASIBLE


def _run_older(model: Any, name: str, settings: LibrarySettings) -> Status:
    options: dict[str, Any] = dict(zip(_GAP_OPTIONS.get(name, ()), settings[:2], strict=False))
    # Some take only whole seconds. CBC takes any number, but `timelimit` would kill it a second late, answer and all.
    seconds = settings.seconds and math.ceil(settings.seconds)
    if name == "cbc":
        options |= CBC_OPTIONS | ({"sec": settings.seconds, "timeMode": "elapsed"} if seconds else {})
    elif name == "glpk":
        options[GLPK_FLAG] = ""
    with _quiet():
        results = _solver(name).solve(
            model, load_solutions=False, options=options, timelimit=None if name == "cbc" else seconds
        )
        ended, kinds = results.solver.termination_condition, pyo.TerminationCondition
        if ended in (kinds.infeasible, kinds.infeasibleOrUnbounded):
            return Status.INFEASIBLE
        if not len(results.solution) or ended == kinds.intermediateNonInteger:
            return Status.UNKNOWN
        model.solutions.load_from(results)
    return Status.OPTIMAL if ended == kinds.optimal else Status.FEASIBLE


@cache
def _solver(name: str) -> Any:
    """Kept, as a new one is slow to make: CBC's starts the program just to ask for its version."""
    if name not in SolverFactory:
        return pyo.SolverFactory(name)
    solver = SolverFactory(name)
    if name == "highs":  # it is given the model afresh for each solve, so it need not look for changes
        solver.config.auto_updates.set_value(dict.fromkeys(solver.config.auto_updates, False))
    return solver


def _available(name: str) -> bool:
    try:
        with _ONE_AT_A_TIME, _quiet():
            if name in SolverFactory:
                return bool(SolverFactory(name).available())
            return bool(pyo.SolverFactory(name).available(exception_flag=False))
    except Exception:  # each vendor's package fails in its own way
        return False


def _quiet() -> Any:
    """Pyomo logs warnings to standard output, of time-outs and missing solvers that optrec reports itself."""
    return LoggingIntercept(module="pyomo", level=logging.ERROR)
