"""Why an item is not picked, or why it is."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from optrec.analysis import what_if
from optrec.analysis.conflicts import smallest_conflict
from optrec.analysis.costs import objective_and_bound
from optrec.analysis.explanation import Explanation
from optrec.analysis.pair_reasons import rules_on
from optrec.analysis.presentation import amount, assurance
from optrec.analysis.sweeps import with_total_floor
from optrec.analysis.user_problem import UserProblem
from optrec.core.arrays import Bools, Ints
from optrec.core.errors import listed
from optrec.model import evaluator
from optrec.model.expression import Call, Expression
from optrec.model.model import Parameter
from optrec.solvers.choice import SMALL_COUPLED
from optrec.solvers.protocol import Status
from optrec.solving.audit.audit import label
from optrec.solving.result.figures import number
from optrec.solving.result.frames import heading
from optrec.solving.result.product_labels import product_names


def about_item(so_far: Explanation, problem: UserProblem, item: int, quantity: Ints | None) -> Explanation:
    """Adds the verdict on an item. `quantity` holds the problem's picks, if it has any."""
    theirs = problem.items == item
    key = label(problem.scope, "item", item)
    name = product_names(problem.scope.instance, pd.Series([key]))[0]
    title = f"{name} ({key})" if name else f"Item {key}"
    figures: dict[str, Any] = {"proven": True}
    if barred := _barred(problem, theirs):
        verdict, words = barred
    elif quantity is None or so_far.objective is None:
        verdict, words = "no picks", "is eligible, but there are no picks to add it to."
    else:
        picked = bool(quantity[theirs].any())
        program = what_if.banning(problem, theirs) if picked else what_if.forcing(problem, theirs)
        other = problem.best(program)
        if so_far.status == "optimal" and not problem.program.goals:  # a further demand cannot raise the best
            other = other._replace(bound=min(other.bound, so_far.objective))
        figures = what_if.loss(so_far.objective, other)
        verdict, move = ("picked", "Leaving it out") if picked else ("outscored", "Forcing it in")
        words = f"is {'picked' if picked else 'eligible, but not picked'}. {move} "
        if other.answered:
            so_far = replace(so_far, changes=what_if.changes(problem, quantity, other.quantity))
            words += _costs(figures)
            if worse := problem.goals_missed_more(other.quantity, quantity):
                verdict = verdict if picked else "outranked"
                words += f" But the picks would miss {listed(worse)} by more, which comes ahead of the objective."
        elif other.status is Status.INFEASIBLE:
            conflict, fewest = smallest_conflict(problem, program)
            so_far = replace(so_far, conflict=conflict)
            verdict = "needed" if picked else "ruled out"
            words += "is proven to break one of " if len(conflict) > 1 else "is proven to break "
            words += listed(conflict)
            words += "." if fewest else ", and perhaps one of fewer limits."
        else:
            verdict = "picked" if picked else "unknown"
            words += "gave no answer, though there may be one: allow more time."
        if not picked and problem.shared_names and problem.scope.instance.score_rows <= SMALL_COUPLED:
            replanned = _replanned(problem, key)
            words += f" If the other users' picks may change too, it {_costs(replanned)}"
            figures |= {f"replanned_{part}": figure for part, figure in replanned.items()}
    row = {"item": key, "name": name, "verdict": verdict} | dict.fromkeys(what_if.COST, np.nan) | figures
    findings = [*so_far.findings, f"{title} {words}", *([] if barred else rules_on(problem, item, quantity))]
    return replace(so_far, item=pd.DataFrame([row]), findings=findings)


def _costs(figures: dict[str, Any]) -> str:
    cost = figures["cost"]
    if not np.isfinite(cost):
        return "is proven impossible." if figures["proven"] else "gave no answer, though there may be one."
    if cost == 0:
        return f"costs nothing ({assurance(figures)})."
    effect = f"costs {amount(cost)}" if cost > 0 else f"gains {amount(-cost)}"
    return f"{effect} ({assurance(figures)})."


def _barred(problem: UserProblem, theirs: Bools) -> tuple[str, str] | None:
    """The verdict and the reason, if the item cannot be picked whatever the limits."""
    scope, model = problem.scope, problem.scope.model
    if not theirs.any():
        return "not a candidate", "is not a candidate: the scores table has no row for it and this user."
    if (problem.copies >= problem.program.candidates.each(problem.program.pack))[theirs].any():
        return None
    if scope.has_users and scope.instance.excluded is not None and scope.instance.excluded[problem.rows[theirs]].all():
        return "excluded", "is in the exclusions for this user."
    first = int(theirs.argmax())
    rows = scope.candidates.some(problem.rows[[first]])
    if model.where is not None and not rows.each(evaluator.truth(model.where, scope, rows))[0]:
        return "filtered", f"does not pass {model.where.text}{_values(problem, first, model.where)}."
    assert model.copies is not None
    if model.pack is not None and problem.copies[theirs].any():
        both = model.copies.with_tree(Call("/", (model.copies.tree, model.pack.tree)))
        return "no copies", f"has less than one pack of {model.copies.text}{_values(problem, first, both)}."
    return "no copies", f"has less than one unit of {model.copies.text}{_values(problem, first, model.copies)}."


def _values(problem: UserProblem, candidate: int, expression: Expression) -> str:
    """What the names in an expression stand for in one candidate's row."""
    row = problem.table((np.arange(len(problem.rows)) == candidate).astype(np.int64)).iloc[0]
    parts = []
    for name in dict.fromkeys(expression.names()):
        source = problem.scope.find(name)
        value = source.value if isinstance(source, Parameter) else row.get(heading(problem.scope, str(name), name))
        if value is not None:
            parts.append(f"{name} is {_shown(value)}")
    return f": {listed(parts)}" if parts else ""


def _shown(value: Any) -> str:
    if pd.isna(value):
        return "empty"
    return repr(value) if isinstance(value, str) else number(value)


def _replanned(problem: UserProblem, item: str) -> dict[str, Any]:
    """What forcing the item in costs the best plan for everyone. In a large shop, the gap would hide it."""
    scope, search = problem.scope, problem.search
    user = label(scope, "user", problem.block)
    model = scope.model
    forced = with_total_floor(model, "user == forced_user_ and item == forced_item_", 1)
    forced = forced.set(forced_user_=user, forced_item_=item)
    before, after = (search.solve(scope.instance, each).summary for each in (model, forced))
    return what_if.cost(
        objective_and_bound(before),
        objective_and_bound(after),
        {before["status"], after["status"]} <= {"optimal", "infeasible"},
    )
