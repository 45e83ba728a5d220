"""The chapters about the plan itself: its frontier, its limits, whom it leaves out, and what it picks."""

from dataclasses import replace

import numpy as np
import pandas as pd

from optrec.analysis import conflicts, sheets
from optrec.analysis.frontier import trades_off
from optrec.analysis.search import Search
from optrec.analysis.seating import seating
from optrec.analysis.trials import totals_of
from optrec.analysis.what_if import on_losses
from optrec.data.instance import Instance
from optrec.errors import counted
from optrec.model.model import Model
from optrec.reporting import charts
from optrec.reporting.parts import Card, Chapter, Chart, Line
from optrec.result import wording
from optrec.result.figures import column, number, percent
from optrec.result.products import named
from optrec.result.result import Result
from optrec.result.sheet import Sheet

_UNSERVED, _SLATES, _PICKS, _PRODUCTS, _ROWS = 6, 4, 10, 20, 21


def frontier(frame: pd.DataFrame, result: Result) -> Chapter:
    swept, x, y = (frame.attrs[key] for key in ("parameter", "x", "y"))
    summary, what = result.summary, sheets.measure(frame)
    plan = {x: summary["units"] * (1 if x == "units" else summary.get("relevance", np.nan))}
    # The frontier may have put profit in place of the model's objective.
    plan[y] = summary["profit"] if what == "profit" and frame.attrs["notes"] else summary.get(y, np.nan)
    if isinstance(setting := summary["parameters"].get(swept, {}).get("value"), float):
        plan[swept] = setting
    title = "Turns against margin" if x == "units" else "What relevance costs"
    title = title if trades_off(frame) else f"How {what} moves with {swept.replace('_', ' ')}"
    chart = Chart.of(charts.frontier(frame, charts.NARROW, plan), f"{title}. The table has the figures.")
    table = sheets.frontier(frame, brief=True)
    rows = [table.rows[at] for at in sheets.spread(len(frame), _ROWS)]
    proof = ["Every point is proven best."] * bool((frame["status"] == "optimal").all())
    notes = [*sheets.legend(frame), *frame.attrs["notes"], *proof]
    table = replace(table, rows=rows, more=len(frame) - len(rows))
    return Chapter("frontier", title, sheets.takeaways(frame), chart, [table], notes=notes)


def limits(costs: pd.DataFrame, result: Result, model: Model) -> Chapter:
    found = [sheets.limit_costs(costs.drop(columns="binding"))]
    notes = ["Costs are in units of the objective. Each limit is lifted alone, so they do not add up."]
    notes += on_losses(costs, model)
    if result.objective is not None:
        found += [wording.limits(result.limits), prices := wording.shadow_prices(result.limits)]
        notes.append("A limit binds where there is no room for one more of its lightest picks.")
        notes += ["A shadow price is an estimate, and holds for small changes."] * bool(prices.rows)
    lead, dearest = [], costs[costs["cost"] > 0].nlargest(1, "cost")
    for row in dearest.to_dict("records"):
        effect = "there would be a plan"
        if result.objective is not None:
            rise = sheets.difference(result.objective + row["cost"], result.objective)
            rise = rise if row["proven"] else sheets.amount(row["cost"])  # in the units of its range
            effect = f"the objective would be {rise} higher ({sheets.assurance(row)})"
        lead.append(f"The dearest limit is {row['limit']}. Without it, {effect}.")
    if not lead and result.objective is not None:
        lead.append(f"No limit {'costs anything' if costs['proven'].all() else 'was found to cost anything'} alone.")
    return Chapter("limits", "What holds it back", lead, sheets=[sheet for sheet in found if sheet.rows], notes=notes)


def unserved(shop: Instance, model: Model, result: Result, search: Search) -> Chapter:
    left = result.outcomes[result.outcomes["reason"] != ""]
    empty = result.summary["served"] - totals_of(result)["reached"]
    bare = [f"The best slate of {counted(empty, 'customer')} is empty, which the model allows."] * bool(empty)
    if left.empty:
        return Chapter("unserved", "Unserved customers", bare or ["Every customer is served."])
    kinds = left["reason"].str.replace(r"(^|[ (])-?\d[\d,]*(\.\d+)?", r"\1…", regex=True)
    # One customer of each kind comes first, so that a common kind hides no other.
    examples = left.loc[kinds.groupby(kinds).cumcount().sort_values(kind="stable").index[:_UNSERVED].sort_values()]
    everyones = result.summary.get("reason")
    rows = [
        (user, reason, _remedy(shop, model, user, search) if status == "infeasible" and reason != everyones else "")
        for user, status, reason in examples[["user", "status", "reason"]].to_numpy()
    ]
    found = [Sheet.of("", rows, ("customer", "why", "what would serve them"), more=len(left) - len(rows))]
    if len(left) > len(rows):
        counts = kinds.value_counts()
        tally = [(kind, f"{count:,}") for kind, count in counts.head(_UNSERVED).items()]
        found.insert(0, Sheet.of("", tally, ("why", "customers"), more=len(counts) - len(tally)))
    share = percent(len(left) / len(result.outcomes))
    lead = f"There is no slate for {counted(len(left), 'customer')}, which is {share} of all."
    notes = ["The changes are to each customer's own limits, and leave the shared ones aside."] * model.shares_limits
    return Chapter("unserved", "Unserved customers", [lead, *bare], sheets=found, notes=notes)


def _remedy(shop: Instance, model: Model, user: object, search: Search) -> str:
    own = replace(model, limits={name: limit for name, limit in model.limits.items() if limit.per_user})
    changes = conflicts.remedies(seating(shop, own, user, None, search).seat)
    return "; or ".join(f"{limit}: {change}" for limit, change in changes[["limit", "change"]].to_numpy())


def slates(shop: Instance, result: Result) -> Chapter:
    """Customers from across the range of slates' worth."""
    picks = result.picks
    starts = np.append(np.flatnonzero(picks["rank"] == 1), len(picks))
    order = np.argsort(-np.add.reduceat(picks["value"].to_numpy(), starts[:-1]), kind="stable")
    chosen = order[np.unique(((np.arange(_SLATES) + 0.5) * len(order) / _SLATES).astype(np.int64))]
    cards = [_card(picks.iloc[starts[at] : starts[at + 1]], shop) for at in chosen]
    lead = f"{counted(len(cards), 'slate')} of {len(order):,}, from across the range of their worth, best pick first."
    return Chapter("picks", "Sample slates", [lead], cards=cards)


def _card(slate: pd.DataFrame, shop: Instance) -> Card:
    shown, units = named(slate.head(_PICKS), shop), slate["quantity"]
    blank = [""] * len(shown)
    text = {key: list(cells) for key, cells in wording.pick_columns(shown).items()}
    products = [name or item for name, item in zip(text.get("name", blank), text["item"], strict=True)]
    products = [f"{n:,} × {product}" if n > 1 else product for n, product in zip(units, products, strict=False)]
    bought = [f"because you bought {name}" if name else "" for name in text.get("because you bought", blank)]
    remarks = [", ".join(filter(None, parts)) for parts in zip(text.get("option", blank), bought, strict=True)]
    sums = [
        f"{word} {number((slate[key] * units).sum(skipna=False), 2)}"
        for key, word in (("price", "spend"), ("profit", "profit"))
        if key in slate
    ]
    lines = list(map(Line, products, remarks, text.get("price", blank), text.get("score", blank)))
    caption = " · ".join([counted(len(slate), "pick"), *sums])
    return Card(f"Customer {slate['user'].iloc[0]}", caption, lines, len(slate) - len(shown))


def products(shop: Instance, result: Result) -> Chapter:
    picks = result.picks
    shown = named(picks.head(_PRODUCTS), shop)
    columns = wording.pick_columns(shown) | {"value": column(shown["value"], 2)}
    lead = f"The plan stocks {counted(len(picks), 'product')}."
    if len(picks) > len(shown) and picks["value"].min() >= 0 and result.objective:
        lead += f" These {len(shown)} make {percent(shown['value'].sum() / result.objective)} of its worth."
    return Chapter(
        "picks", "What to stock", [lead], sheets=[Sheet.of_columns("", columns, more=len(picks) - len(shown))]
    )
