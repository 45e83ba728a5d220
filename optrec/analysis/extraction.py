"""Extracts one user's problem, and what any delivered picks leave them of the shared limits."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from optrec.analysis.solve_settings import SolveSettings
from optrec.analysis.user_problem import ResidualBounds, UserProblem
from optrec.core import decimals
from optrec.core.arrays import Ints
from optrec.core.errors import InputError
from optrec.data.instance import Instance
from optrec.model.model import Model
from optrec.model.scope import Scope
from optrec.solvers import auto
from optrec.solvers.protocol import Status
from optrec.solving.audit import outside_picks
from optrec.solving.audit.audit import Picks, Violation, audit
from optrec.solving.ideal_point import formulated
from optrec.solving.partitions.splittable import splittable
from optrec.solving.result.result import Result


class Extraction(NamedTuple):
    user_problem: UserProblem
    delivered: Ints | None
    """Its quantities in the picks that were given, or in the plan that met the shared limits."""
    problem: str = ""
    """Why there is no plan that meets the shared limits. The problem is then without them."""
    status: str = "unknown"
    """Of the search for that plan."""


def extract(shop: Instance, model: Model, user: Any, picks: Any, search: SolveSettings) -> Extraction:
    """The problem of a user or, in product selection, of the shop."""
    if model.candidates == "items" and user is not None:
        raise InputError(f"The model {model.name} selects products, and has no users. Leave the user out.")
    if "scores" not in shop.tables and shop.stored is None:
        Scope(shop, model)  # refuses a model for slates
    block = 0 if user is None else shop.position("user", user)
    apart = picks is None and not model.shares_limits and splittable(shop, model)
    if apart and len(shop.tables["users"]) > auto.SMALL_BLOCKS:
        return Extraction(UserProblem.of(Scope(shop.one_user(block), model), 0, search, {}, large=True), None)
    scope = Scope(shop.in_memory(), model)
    status = "unknown"
    if picks is None and model.shares_limits:
        result = search.solve(scope.instance, model)
        if result.objective is None:
            return Extraction(
                UserProblem.of(scope, block, search, {}),
                None,
                result.summary.get("reason", "no plan was found"),
                result.status,
            )
        picks, status = result, result.status
    if picks is None:
        return Extraction(UserProblem.of(scope, block, search, {}), None)
    plan, strays = outside_picks.match(
        outside_picks.read(frame_or_file(picks), shop.options).renamed(shop.headers), scope
    )
    strays = [stray for stray in strays if model.shares_limits or _is(stray, scope, block)]
    return _in_plan(scope, block, plan, strays, search)._replace(status=status)


def frame_or_file(picks: Any) -> Any:
    """A Result stands for its picks."""
    return picks.picks.filter(["user", "item", "option", "quantity"]) if isinstance(picks, Result) else picks


def refuse_broken(violations: list[Violation]) -> None:
    for limit, user, problem in violations:
        whose = "" if user is None else f" for user {user!r}"
        raise InputError(
            f"The picks break {limit}{whose}: {problem}. Only picks that keep the model can be explained. "
            "Give the model and settings that made them; `optrec check` lists all that they break."
        )


def _is(violation: Violation, scope: Scope, block: int) -> bool:
    return violation.user is None or scope.instance.position("user", violation.user) == block


def _in_plan(scope: Scope, block: int, plan: Picks, strays: list[Violation], search: SolveSettings) -> Extraction:
    refuse_broken(strays)
    if scope.model.yardsticks():  # the audit needs their values
        formulated(scope, search.effort())
    own = plan.rows.user == block
    mine = Picks(plan.candidate[own], scope.candidates.some(plan.candidate[own]), plan.quantity[own])
    user_problem = UserProblem.of(scope, block, search, _room(scope, plan, mine) if scope.model.shares_limits else {})
    if (
        not own.any()
        and user_problem.best(replace(user_problem.program, value=np.zeros(len(user_problem.rows)))).status
        is Status.INFEASIBLE
    ):
        return Extraction(user_problem, None)
    found = audit(scope, mine, np.arange(len(scope.candidates.offsets) - 1) == block)
    refuse_broken([violation for violation in found.violations if violation.limit not in user_problem.residual_bounds])
    quantity = np.zeros(len(user_problem.rows), dtype=np.int64)
    quantity[np.searchsorted(user_problem.rows, mine.candidate)] = mine.quantity
    return Extraction(user_problem, quantity)


def _room(scope: Scope, plan: Picks, mine: Picks) -> ResidualBounds:
    shared = {name: limit for name, limit in scope.model.limits.items() if not limit.per_user}
    bests, scope = scope.bests, Scope(scope.instance, replace(scope.model, limits=shared))
    scope.bests = bests
    everyone = np.ones(len(scope.candidates.offsets) - 1, dtype=np.bool_)
    together, alone = audit(scope, plan, everyone), audit(scope, mine, everyone)
    refuse_broken(together.violations)
    residual_bounds = {}
    for whole, own in zip(together.usages, alone.usages, strict=True):
        others = decimals.add(whole.sums.total, -own.sums.total)
        lower, upper = (decimals.add(bound, -others) for bound in (whole.lower, whole.upper))
        # The plan keeps the limit, so no rounding of a long sum may rule out the slate that is in it.
        residual_bounds[whole.limit.name] = np.minimum(lower, own.sums.total), np.maximum(upper, own.sums.total)
    return residual_bounds
