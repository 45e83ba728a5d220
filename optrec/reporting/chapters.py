"""The chapters about the plan itself: its frontier, its totals, whom it leaves out, and what it picks."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from optrec.analysis import conflicts, presentation
from optrec.analysis.extraction import extract
from optrec.analysis.frontier import trades_off
from optrec.analysis.solve_settings import SolveSettings
from optrec.analysis.sweeps import totals_of
from optrec.core.errors import counted
from optrec.data.instance import Instance
from optrec.model.model import Model
from optrec.reporting import charts
from optrec.reporting.elements import Card, Chapter, Chart, Line
from optrec.reporting.labels import RuleLabels
from optrec.solving.result import expected, wording
from optrec.solving.result.figures import column, number, percent
from optrec.solving.result.product_labels import named
from optrec.solving.result.result import Result
from optrec.solving.result.text_table import TextTable
from optrec.solving.result.totals import totals_table

_UNSERVED, _SLATES, _PICKS, _PRODUCTS, _ROWS = 6, 4, 10, 20, 21


def frontier(frame: pd.DataFrame, result: Result) -> Chapter:
    swept, x, y = (frame.attrs[key] for key in ("parameter", "x", "y"))
    summary, what = result.summary, presentation.measure(frame)
    plan = {x: summary["units"] * (1 if x == "units" else summary.get("relevance", np.nan))}
    # The frontier may have put profit in place of the model's objective.
    plan[y] = summary["profit"] if what == "profit" and frame.attrs["notes"] else summary.get(y, np.nan)
    if isinstance(setting := summary["parameters"].get(swept, {}).get("value"), float):
        plan[swept] = setting
    title = "Turns against margin" if x == "units" else "What relevance costs"
    title = title if trades_off(frame) else f"How {what} moves with {swept.replace('_', ' ')}"
    chart = Chart.of(charts.frontier(frame, charts.NARROW, plan), f"{title}. The table has the figures.")
    table = presentation.frontier(frame, brief=True)
    rows = [table.rows[at] for at in presentation.spread(len(frame), _ROWS)]
    proof = ["Every point is proven best."] * bool((frame["status"] == "optimal").all())
    notes = [*presentation.legend(frame), *frame.attrs["notes"], *proof]
    table = replace(table, rows=rows, more=len(frame) - len(rows))
    return Chapter("frontier", title, presentation.takeaways(frame), chart, [table], notes=notes)


def totals(result: Result, columns: Sequence[str]) -> Chapter | None:
    found = [totals_table(result.totals(by)) for by in columns]
    return Chapter("totals", "Where it comes from", [], text_tables=found) if found else None


def unserved(shop: Instance, model: Model, result: Result, search: SolveSettings, labels: RuleLabels) -> Chapter:
    left = result.outcomes[result.outcomes["reason"] != ""]
    empty = result.summary["served"] - totals_of(result)["reached"]
    bare = [f"The best slate of {counted(empty, 'customer')} is empty, which the model allows."] * bool(empty)
    if left.empty:
        return Chapter("unserved", "Unserved customers", bare or ["Every customer is served."])
    kinds = left["reason"].str.replace(r"(^|[ (])-?\d[\d,]*(\.\d+)?", r"\1…", regex=True)
    # One customer of each kind comes first, so that a common kind hides no other.
    examples = left.loc[kinds.groupby(kinds).cumcount().sort_values(kind="stable").index[:_UNSERVED].sort_values()]
    everyones = result.summary.get("reason")
    rows = []
    for user, status, reason in examples[["user", "status", "reason"]].to_numpy():
        is_their_own = status == "infeasible" and reason != everyones
        rows.append((user, labels.within(reason), _remedy(shop, model, user, search, labels) if is_their_own else ""))
    found = [TextTable.of("", rows, ("customer", "why", "what would serve them"), more=len(left) - len(rows))]
    if len(left) > len(rows):
        counts = kinds.value_counts()
        tally = [(labels.within(str(kind)), f"{count:,}") for kind, count in counts.head(_UNSERVED).items()]
        found.insert(0, TextTable.of("", tally, ("why", "customers"), more=len(counts) - len(tally)))
    share = percent(len(left) / len(result.outcomes))
    lead = f"There is no slate for {counted(len(left), 'customer')}, which is {share} of all."
    notes = ["The changes are to each customer's own limits, and leave the shared ones aside."] * model.shares_limits
    return Chapter("unserved", "Unserved customers", [lead, *bare], text_tables=found, notes=notes)


def _remedy(shop: Instance, model: Model, user: object, search: SolveSettings, labels: RuleLabels) -> str:
    own = replace(model, limits={name: limit for name, limit in model.limits.items() if limit.per_user})
    changes = conflicts.remedies(extract(shop, own, user, None, search).user_problem)
    return "; or ".join(f"{labels[limit]}: {change}" for limit, change in changes[["limit", "change"]].to_numpy())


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
    bought = [f"because {reason}" if reason else "" for reason in text.get("because", blank)]
    remarks = [", ".join(filter(None, parts)) for parts in zip(text.get("option", blank), bought, strict=True)]
    sums = [
        f"{word} {number((slate[key] * units).sum(skipna=False), 2)}"
        for key, word in (("price", "spend"), ("profit", "profit"))
        if key in slate
    ]
    if (key := expected.leading_profit(slate)) in expected.EXPECTED:
        sums = [f"{expected.words(key)} {number(slate[key].sum(skipna=False), 2)}"]
    lines = list(map(Line, products, remarks, text.get("price", blank), text.get("score", blank), strict=False))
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
        "picks", "What to stock", [lead], text_tables=[TextTable.of_columns("", columns, more=len(picks) - len(shown))]
    )
