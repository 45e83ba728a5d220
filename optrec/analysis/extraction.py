"""Extracts one user's problem, and what any delivered picks leave them of the shared limits."""

from typing import Any, NamedTuple

import numpy as np

from optrec.analysis.fixed_plan import FixedPlan
from optrec.analysis.solve_settings import SolveSettings
from optrec.analysis.user_problem import UserProblem
from optrec.core.arrays import Ints
from optrec.core.errors import InputError
from optrec.data.instance import Instance
from optrec.model.model import Model
from optrec.model.scope import Scope
from optrec.solvers.protocol import Status
from optrec.solvers.solver import SMALL_BLOCKS
from optrec.solving.audit import outside_picks
from optrec.solving.audit.audit import Picks, Violation, audit
from optrec.solving.partitions.splittable import splittable
from optrec.solving.problem import Problem
from optrec.solving.result.result import Result


class Extraction(NamedTuple):
    problem: UserProblem
    delivered: Ints | None = None
    """Its quantities in the picks that were given, or in the plan that met the shared limits."""
    failure: str = ""
    """Why there is no plan that meets the shared limits. The problem is then without them."""
    status: str = "unknown"
    """Of the search for that plan."""


def extract(shop: Instance, model: Model, user: Any, picks: Any, search: SolveSettings) -> Extraction:
    """The problem of a user or, in product selection, of the shop."""
    if model.candidates == "items" and user is not None:
        raise InputError(f"The model {model.name} selects products, and has no users. Leave the user out.")
    if not shop.has_candidates:
        Scope(shop, model)  # refuses a model for slates
    block = 0 if user is None else shop.position("user", user)
    solver = search.chosen_solver()
    is_apart = picks is None and not model.shares_limits and splittable(shop, model)
    if is_apart and len(shop.tables["users"]) > SMALL_BLOCKS:
        alone = Problem.of(Scope(shop.one_user(block), model), search.effort(), solver.for_large_job())
        return Extraction(UserProblem.of(alone, 0, search))
    whole = Problem.of(Scope(shop.in_memory(), model), search.effort(), solver)
    if picks is not None:
        return _in_plan(whole, block, picks, search)
    if not model.shares_limits:
        return Extraction(UserProblem.of(whole, block, search))
    result = search.solve(whole.scope.instance, model)
    if result.objective is None:
        failure = result.summary.get("reason", "no plan was found")
        return Extraction(UserProblem.of(whole, block, search), None, failure, result.status)
    return _in_plan(whole, block, result, search)._replace(status=result.status)


def frame_or_file(picks: Any) -> Any:
    """A Result stands for its picks."""
    return picks.picks.filter(["user", "item", "option", "quantity"]) if isinstance(picks, Result) else picks


def refuse_broken(violations: list[Violation]) -> None:
    if not violations:
        return
    limit, user, problem = violations[0]
    whose = "" if user is None else f" for user {user!r}"
    raise InputError(
        f"The picks break {limit}{whose}: {problem}. Only picks that keep the model can be explained. "
        "Give the model and settings that made them; `optrec check` lists all that they break."
    )


def _concerns(violation: Violation, scope: Scope, block: int) -> bool:
    return violation.user is None or scope.instance.position("user", violation.user) == block


def _in_plan(whole: Problem, block: int, picks: Any, search: SolveSettings) -> Extraction:
    scope = whole.scope
    table = outside_picks.read(frame_or_file(picks), scope.instance.options).renamed(scope.instance.headers)
    plan, strays = outside_picks.match(table, scope)
    refuse_broken([stray for stray in strays if scope.model.shares_limits or _concerns(stray, scope, block)])
    fixed = FixedPlan(whole, block, plan)
    if scope.model.shares_limits:
        refuse_broken(fixed.audit(fixed.delivered).violations)
    problem = UserProblem.of(whole, block, search, fixed if scope.model.shares_limits else None)
    if not fixed.delivered.any() and problem.best(problem.program.maximising(0)).status is Status.INFEASIBLE:
        return Extraction(problem)
    own = np.flatnonzero(plan.rows.user == block)
    mine = Picks(plan.candidate[own], plan.rows.take(own), plan.quantity[own])
    found = audit(scope, mine, np.arange(whole.program.blocks) == block)
    refuse_broken([violation for violation in found.violations if violation.limit not in problem.shared_names])
    return Extraction(problem, fixed.delivered)
