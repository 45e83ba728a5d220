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
from optrec.analysis.user_problem import Attempt, UserProblem, what_decides
from optrec.analysis.why_not import about_item
from optrec.core.arrays import Ints
from optrec.core.errors import InputError, counted, listed
from optrec.data.files import PathLike
from optrec.data.instance import Instance
from optrec.model.model import Model
from optrec.solvers.protocol import TOLERANCE, Status
from optrec.solving.audit.audit import Violation, label
from optrec.solving.check_picks import check
from optrec.solving.pipeline import bind
from optrec.solving.result import expected
from optrec.solving.result.figures import number
from optrec.solving.result.infeasibility import reasons
from optrec.solving.result.partition_result import UNKNOWN
from optrec.solving.result.product_labels import product_names
from optrec.solving.result.result import Result, Verdict
from optrec.solving.result.softening import advice, how_to_soften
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

    Under shared limits, the other users' picks are held fixed.

    Args:
        instance: An Instance, or the folder, file or bundled name to read one from.
        model: A Model, a bundled name or a file. The default is the instance's own.
        user: Whose slate to explain.
        item: An item to account for. In product selection, it goes without a user.
        picks: A Result, a frame or a file of what was delivered. The default is what `solve` gives.
        **options: `solver`, `time_limit`, `gap` and `threads`, as in `solve`. They hold for each solve.

    Returns:
        The findings in sentences, and the tables behind them.

    Example:
        >>> optrec.explain("shop", user=optrec.read("shop").users["user"][0]).status
        'optimal'
    """
    search = SolveSettings.of(options)
    shop, model = bind(instance, model)
    if user is None and item is None:
        return _in_total(shop, model, picks, search)
    if user is None and model.candidates == "scores":
        raise InputError(f"Name the user for whom to explain the item {str(item)!r}, with --user.")
    wanted = None if item is None else shop.position("item", item)
    problem, delivered, failure, status = extract(shop, model, user, picks, search)
    best = problem.best()
    quantity = delivered
    if quantity is None and best.answered and not failure:
        quantity = best.quantity
    if quantity is not None:
        found = _served(problem, quantity, best)
        if picks is None and problem.shared_names and "optimal" not in (found.status, status):
            found.findings.append("The plan for everyone stopped within its gap, which can leave a user such room.")
    elif best.status is Status.INFEASIBLE:
        found = _unserved(problem)
    else:
        why = failure or UNKNOWN
        found = Explanation(status, None, [sentence(why)])
    if wanted is not None:
        found = about_item(found, problem, wanted, quantity)
    if problem.shared_names:
        found.findings.append(what_if.HELD_FIXED)
    return replace(found, names=_names(problem))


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
        findings += _terms_and_misses(result.summary.get("terms", {}), _misses(result.limits))
    findings += advice(result.summary)
    if verdict is not None and result.objective is not None:
        findings.append(_shortfall(verdict, result, model))
    limits = limit_costs(shop, model, result, search, what_if.rules(model))
    if len(limits) > 1:
        findings.append("Each limit is lifted alone, so the costs do not add up.")
    findings += what_if.on_losses(limits, model)
    return Explanation(result.status, result.objective, findings, limits=limits)


def _misses(limits: pd.DataFrame) -> dict[str, float]:
    """Each limit's total miss, from a limits table."""
    missed = limits.reindex(columns=["limit", "missed"]).groupby("limit", sort=False)["missed"].sum()
    return {str(name): float(miss) for name, miss in missed.items()}


def _shortfall(delivered: Verdict, best: Result, model: Model) -> str:
    least = _misses(best.limits)
    rise = {name: miss - least[name] for name, miss in _misses(delivered.limits).items()}
    if worse := what_decides(rise, {name: limit.priority for name, limit in model.limits.items()}):
        return f"The delivered picks miss {listed(worse)} by more, which comes ahead of the objective."
    short = what_if.cost(objective_and_bound(best.summary), (delivered.objective,) * 2, best.status == "optimal")
    return f"The delivered picks fall short of them by {amount(short['cost'])} ({assurance(short)})."


def _objective_in_words(objective: float, bound: float, proven: bool) -> str:
    proof = "proven best" if proven else f"not proven: none can be worth over {number(bound)}"
    return f"worth {number(objective)} ({proof})"


def _earning(totals: Mapping[str, Any], having: str, otherwise: str) -> str:
    """The words before a worth in the objective, which lead with the expected profit if there is one."""
    key = expected.leading_profit(totals)
    if key is None or key == "profit":
        return otherwise
    return f"{having} an {expected.words(key)} of {amount(totals[key])}. In the objective they are"


def _subject(problem: UserProblem) -> str:
    return f"User {label(problem.scope, 'user', problem.block)}" if problem.scope.has_users else "The selection"


def _served(problem: UserProblem, quantity: Ints, best: Attempt) -> Explanation:
    objective = problem.checked(quantity)
    misses_more = problem.goals_missed_more(quantity, best.quantity) if best.answered else []
    better = best.objective - objective > TOLERANCE * abs(objective)
    proven = best.status is Status.OPTIMAL and not better and not misses_more
    picked = np.flatnonzero(quantity)
    each = expected.per_unit(problem.scope, problem.scope.candidates.some(problem.rows[picked]))
    totals = {key: float(amounts @ quantity[picked]) for key, amounts in each.items() if np.isfinite(amounts).all()}
    opening = f"{_subject(problem)} has {counted(len(picked), 'pick')}, {_earning(totals, 'with', '')}".rstrip()
    findings = [f"{opening} {_objective_in_words(objective, best.bound, proven)}."]
    if misses_more:
        findings = [
            f"{opening} worth {number(objective)}.",
            f"Other picks would miss {listed(misses_more)} by less.",
        ]
    elif better:
        short = what_if.cost((best.objective, best.bound), (objective, objective), best.proven)
        findings = [f"{opening} worth {number(objective)}."]
        findings.append(f"The best picks would be worth {amount(short['cost'])} more ({assurance(short)}).")
    findings += _beyond_values(problem, quantity)
    found = Explanation("optimal" if proven else "feasible", objective, findings)
    if not problem.scope.has_users:  # a solve for each product would take too long
        return found
    limits = what_if.limits(problem, quantity, best)
    findings += what_if.on_losses(limits, problem.scope.model)
    return replace(found, picks=what_if.slate(problem, quantity, objective), limits=limits)


def _beyond_values(problem: UserProblem, quantity: Ints) -> list[str]:
    """What its own terms add to the picks' values, and which of its own soft limits it misses."""
    if not problem.program.terms:
        return []
    found = problem.audit(quantity)
    has_users = problem.scope.has_users
    terms = {
        name: total for name, total in found.terms.items() if problem.scope.model.terms[name].per_user or not has_users
    }
    soft = [usage for usage in found.usages if usage.limit.is_soft and (usage.limit.per_user or not has_users)]
    return _terms_and_misses(terms, {usage.limit.name: float(usage.miss.sum()) for usage in soft})


def _terms_and_misses(terms: Mapping[str, float], misses: Mapping[str, float]) -> list[str]:
    sentences = []
    if added := [f"{amount(total)} from {name}" for name, total in terms.items() if total]:
        sentences.append(f"That includes {listed(added)}.")
    if missed := [f"{name} by {amount(miss)}" for name, miss in misses.items() if miss > 0]:
        sentences.append(f"The picks miss {listed(missed)}.")
    return sentences


def _unserved(problem: UserProblem) -> Explanation:
    # Only a user's own limits can leave them unserved, though a remedy must fit in what the others leave.
    own = replace(
        problem.program,
        limits={name: x for name, x in problem.program.limits.items() if name not in problem.shared_names},
    )
    own = own if problem.search_for(own).status[0] == Status.INFEASIBLE else problem.program
    conflict, fewest = conflicts.smallest_conflict(problem, own)
    remedies = conflicts.remedies(problem)
    (reason,) = reasons(problem.scope, own.maximising(0), problem.search_for)
    findings = [
        f"{_subject(problem)} can have no picks (proven): {reason.text}.",
        f"The {'smallest' if fewest else 'smallest known'} set of limits that cannot be met is: {listed(conflict)}.",
    ]
    if remedies.empty:
        findings.append("No change to the limits was found that would help.")
    elif remedies["limit"].iloc[0] in problem.scope.model.limits and remedies["amount"].iloc[0] > 0:
        findings.append(f"Or let the search miss a limit where it must: {how_to_soften([remedies['limit'].iloc[0]])}.")
    return Explanation("infeasible", None, findings, conflict=conflict, remedies=remedies)


def _names(problem: UserProblem) -> dict[str, str]:
    if not problem.scope.has_users:
        return {}
    keys = problem.labels(np.arange(len(problem.rows)), np.ones(len(problem.rows), dtype=np.int64))
    items = problem.scope.tables["items"].columns["item"].take(problem.items).to_pandas()
    names = product_names(problem.scope.instance, pd.Series(items))
    return {key: name for key, name in zip(keys, names, strict=True) if name}
