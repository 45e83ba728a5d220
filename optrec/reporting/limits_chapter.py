"""The chapter on what holds a plan back. It leaves out structural limits, which cannot be lifted."""

from typing import Any

import pandas as pd

from optrec.analysis import presentation
from optrec.analysis.costs import limit_costs
from optrec.analysis.solve_settings import SolveSettings
from optrec.analysis.top_k import eligible
from optrec.analysis.what_if import filter_name, on_losses
from optrec.model.scope import Scope
from optrec.reporting.elements import Chapter
from optrec.reporting.labels import RuleLabels
from optrec.solving.result import expected, wording
from optrec.solving.result.result import Result

_TITLE = "What holds it back"


def limits(scope: Scope, result: Result, search: SolveSettings, labels: RuleLabels) -> Chapter | None:
    model = scope.model
    names = [name for name, limit in model.limits.items() if not limit.structural]
    if not eligible(scope).all():
        names.append(filter_name(model))
    if not names or (result.objective is None and result.status != "infeasible"):
        return None
    costs = limit_costs(scope.instance, model, result, search, names)
    if result.objective is None:
        return _without_a_plan(costs, labels)
    use = result.limits[result.limits["limit"].isin(names)]
    use = use.assign(limit=[labels[name] for name in use["limit"]])
    tightest = {labels[name]: group for name, group in result.summary["tightest"].items()}
    prices = wording.shadow_prices(use)
    priced = presentation.limit_costs(
        costs.drop(columns="binding").assign(limit=[labels[name] for name in costs["limit"]])
    )
    notes = [
        "Costs are in units of the objective. Each limit is lifted alone, so they do not add up.",
        *on_losses(costs, model),
        "A limit binds where there is no room for one more of its lightest picks.",
    ]
    if prices.rows:
        notes.append("A shadow price is an estimate, and holds for small changes.")
    found = [text_table for text_table in (priced, wording.limits(use, tightest), prices) if text_table.rows]
    return Chapter("limits", _TITLE, [_costliest_limit(costs, result, labels)], text_tables=found, notes=notes)


def _without_a_plan(costs: pd.DataFrame, labels: RuleLabels) -> Chapter:
    """There is nothing to measure a cost from, so this only says which limits stand in the way."""
    lead = [f"Without {labels.quoted(name)}, there would be a plan." for name in costs["limit"][costs["cost"] > 0]]
    return Chapter("limits", _TITLE, lead or ["No one limit was found to be all that prevents a plan."])


def _costliest_limit(costs: pd.DataFrame, result: Result, labels: RuleLabels) -> str:
    if not (costs["cost"] > 0).any():
        return f"No limit {'costs anything' if costs['proven'].all() else 'was found to cost anything'} alone."
    row: dict[Any, Any] = costs.nlargest(1, "cost").to_dict("records")[0]
    objective = result.summary["objective"]
    if row["proven"]:
        rise = presentation.difference(objective + row["cost"], objective)
    else:  # it comes with a range in units of the objective, so it is given in the same units
        rise = presentation.amount(row["cost"])
    effect = f"the objective would be {rise} higher ({presentation.assurance(row)})"
    key = expected.leading_profit(result.summary)
    if key in expected.EXPECTED and pd.notna(row[key]):
        change = presentation.difference(result.summary[key] + row[key], result.summary[key])
        effect = f"{expected.words(key)} would be {change} {'higher' if row[key] >= 0 else 'lower'}, and {effect}"
    return f"The dearest limit is {labels.quoted(row['limit'])}. Without it, {effect}."
