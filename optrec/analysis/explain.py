"""`explain`: why these picks, why not that item, why no slate, and what each limit costs."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from optrec.analysis import conflicts, what_if
from optrec.analysis.costs import limit_costs, objective_and_bound
from optrec.analysis.explanation import Explanation
from optrec.analysis.extraction import extract, frame_or_file, refuse_broken
from optrec.analysis.presentation import amount, assurance
from optrec.analysis.solve_settings import Options, SolveSettings
from optrec.analysis.user_problem import Attempt, UserProblem
from optrec.analysis.why_not import about_item
from optrec.core.arrays import Ints
from optrec.core.errors import InputError, counted, listed
from optrec.data.files import PathLike
from optrec.data.instance import Instance
from optrec.model.model import Model
from optrec.solvers.protocol import TOLERANCE, Status
from optrec.solving.audit.audit import Violation, label
from optrec.solving.checking import check
from optrec.solving.pipeline import bind
from optrec.solving.result import expected
from optrec.solving.result.figures import number
from optrec.solving.result.infeasibility import reasons
from optrec.solving.result.partition_result import UNKNOWN
from optrec.solving.result.product_labels import product_names
from optrec.solving.result.wording import sentence

__all__ = ["Explanation", "explain"]


def explain(
    instance: Instance | PathLike,
    model: Model | PathLike | None = None,
    *,
    user: Any = None,
    item: Any = None,
    picks: Any = None,
    **options: Unpack[Options],
) -> Explanation:
    """Explains a user's slate, an item's fate or, with neither, what each limit costs in total.

    In product selection, `item` goes alone. `picks` is a Result, a frame or a file of what was delivered; without it,
    the picks are those that `solve` gives. Under shared limits, the other users' picks are held fixed.
    `solver`, `time_limit`, `gap` and `threads` are those of `solve`, and hold for each solve.
    """
    search = SolveSettings.of(options)
    shop, model = bind(instance, model)
    if user is None and item is None:
        return _in_total(shop, model, picks, search)
    if user is None and model.candidates == "scores":
        raise InputError(f"Name the user for whom to explain the item {str(item)!r}, with --user.")
    wanted = None if item is None else shop.position("item", item)
    user_problem, delivered, problem, status = extract(shop, model, user, picks, search)
    best = user_problem.best()
    quantity = delivered if delivered is not None else best.quantity if best.answered and not problem else None
    if quantity is not None:
        found = _served(user_problem, quantity, best)
        if picks is None and user_problem.residual_bounds and "optimal" not in (found.status, status):
            found.findings.append("The plan for everyone stopped within its gap, which can leave a user such room.")
    elif best.status is Status.INFEASIBLE:
        found = _unserved(user_problem)
    else:
        why = problem or UNKNOWN
        found = Explanation(status, None, [sentence(why)])
    if wanted is not None:
        found = about_item(found, user_problem, wanted, quantity)
    return replace(
        found,
        findings=found.findings + [what_if.HELD_FIXED] * bool(user_problem.residual_bounds),
        names=_names(user_problem),
    )


def _in_total(shop: Instance, model: Model, picks: Any, search: SolveSettings) -> Explanation:
    verdict = None if picks is None else check(shop, frame_or_file(picks), model)
    if verdict is not None:
        refuse_broken([Violation(*row) for row in verdict.violations.head(1).replace({np.nan: None}).to_numpy()])
    result = search.solve(shop, model)
    if result.objective is None:
        why = result.summary.get("reason") or result.outcomes["reason"].iloc[0]
        findings = [f"There are no picks ({result.status}): {why}."]
    else:
        value = _objective_in_words(*objective_and_bound(result.summary), result.status == "optimal")
        findings = [f"The best picks {_earning(result.summary, 'have', 'are')} {value}."]
    if verdict is not None and result.objective is not None:
        short = what_if.cost(objective_and_bound(result.summary), (verdict.objective,) * 2, result.status == "optimal")
        findings.append(f"The delivered picks fall short of them by {amount(short['cost'])} ({assurance(short)}).")
    limits = limit_costs(shop, model, result, search, what_if.rules(model))
    findings += ["Each limit is lifted alone, so the costs do not add up."] * (len(limits) > 1)
    findings += what_if.on_losses(limits, model)
    return Explanation(result.status, result.objective, findings, limits=limits)


def _objective_in_words(objective: float, bound: float, proven: bool) -> str:
    proof = "proven best" if proven else f"not proven: none can be worth over {number(bound)}"
    return f"worth {number(objective)} ({proof})"


def _earning(totals: Mapping[str, Any], having: str, otherwise: str) -> str:
    """The words before a worth in the objective, which lead with the expected profit if there is one."""
    key = expected.leading_profit(totals)
    if key is None or key == "profit":
        return otherwise
    return f"{having} an {expected.words(key)} of {amount(totals[key])}. In the objective they are"


def _subject(user_problem: UserProblem) -> str:
    return (
        f"User {label(user_problem.scope, 'user', user_problem.block)}"
        if user_problem.scope.has_users
        else "The selection"
    )


def _served(user_problem: UserProblem, quantity: Ints, best: Attempt) -> Explanation:
    objective = user_problem.checked(quantity)
    better = best.objective - objective > TOLERANCE * abs(objective)
    proven = best.status is Status.OPTIMAL and not better
    picked = np.flatnonzero(quantity)
    each = expected.per_unit(user_problem.scope, user_problem.scope.candidates.some(user_problem.rows[picked]))
    totals = {key: float(amounts @ quantity[picked]) for key, amounts in each.items() if np.isfinite(amounts).all()}
    opening = f"{_subject(user_problem)} has {counted(len(picked), 'pick')}, {_earning(totals, 'with', '')}".rstrip()
    findings = [f"{opening} {_objective_in_words(objective, best.bound, proven)}."]
    if better:
        short = what_if.cost((best.objective, best.bound), (objective, objective), best.proven)
        findings = [f"{opening} worth {number(objective)}."]
        findings.append(f"The best picks would be worth {amount(short['cost'])} more ({assurance(short)}).")
    found = Explanation("optimal" if proven else "feasible", objective, findings)
    if not user_problem.scope.has_users:  # a solve for each product would take too long
        return found
    limits = what_if.limits(user_problem, quantity, best)
    findings += what_if.on_losses(limits, user_problem.scope.model)
    return replace(found, picks=what_if.slate(user_problem, quantity, objective), limits=limits)


def _unserved(user_problem: UserProblem) -> Explanation:
    # Only a user's own limits can leave them unserved, though a remedy must fit in what the others leave.
    own = replace(
        user_problem.program,
        limits={name: x for name, x in user_problem.program.limits.items() if name not in user_problem.residual_bounds},
    )
    own = own if user_problem.search_for(own).status[0] == Status.INFEASIBLE else user_problem.program
    conflict, fewest = conflicts.smallest_conflict(user_problem, own)
    remedies = conflicts.remedies(user_problem)
    (reason,) = reasons(user_problem.scope, own, user_problem.search_for)
    findings = [
        f"{_subject(user_problem)} can have no picks (proven): {reason}.",
        f"The {'smallest' if fewest else 'smallest known'} set of limits that cannot be met is: {listed(conflict)}.",
    ]
    if remedies.empty:
        findings.append("No change to the limits was found that would help.")
    return Explanation("infeasible", None, findings, conflict=conflict, remedies=remedies)


def _names(user_problem: UserProblem) -> dict[str, str]:
    if not user_problem.scope.has_users:
        return {}
    keys = user_problem.labels(np.arange(len(user_problem.rows)), np.ones(len(user_problem.rows), dtype=np.int64))
    items = user_problem.scope.tables["items"].columns["item"].take(user_problem.items).to_pandas()
    names = product_names(user_problem.scope.instance, pd.Series(items))
    return {key: name for key, name in zip(keys, names, strict=True) if name}
