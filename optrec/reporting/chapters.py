"""The chapters about the plan itself: its frontier, its totals, whom it leaves out, and what it picks."""

from collections.abc import Hashable, Mapping, Sequence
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

# The most that a page shows of each.
_UNSERVED = 6
_SLATES = 4
_PICKS = 10
_PRODUCTS = 20
_FRONTIER_ROWS = 21

_NUMBER = r"(^|[ (])-?\d[\d,]*(\.\d+)?"


def frontier(frame: pd.DataFrame, result: Result) -> Chapter:
    title = _frontier_title(frame)
    figure = charts.frontier(frame, charts.NARROW, _plan_point(frame, result))
    chart = Chart.of(figure, f"{title}. The table has the figures.")
    table = presentation.frontier(frame, brief=True)
    rows = [table.rows[at] for at in presentation.spread(len(frame), _FRONTIER_ROWS)]
    table = replace(table, rows=rows, more=len(frame) - len(rows))
    notes = [*presentation.legend(frame), *frame.attrs["notes"]]
    if (frame["status"] == "optimal").all():
        notes.append("Every point is proven best.")
    return Chapter("frontier", title, presentation.takeaways(frame), chart, [table], notes=notes)


def _frontier_title(frame: pd.DataFrame) -> str:
    if not trades_off(frame):
        return f"How {presentation.measure(frame)} moves with {frame.attrs['parameter'].replace('_', ' ')}"
    return "Turns against margin" if frame.attrs["x"] == "units" else "What relevance costs"


def _plan_point(frame: pd.DataFrame, result: Result) -> dict[str, float]:
    """The plan's own values for the columns that the frontier's chart draws."""
    summary = result.summary
    x, y = frame.attrs["x"], frame.attrs["y"]
    point = {x: summary["units"]}
    if x != "units":
        point[x] *= summary.get("relevance", np.nan)
    # The frontier may have put profit in place of the model's objective.
    objective_replaced = presentation.measure(frame) == "profit" and frame.attrs["notes"]
    point[y] = summary["profit"] if objective_replaced else summary.get(y, np.nan)
    swept = frame.attrs["parameter"]
    setting = summary["parameters"].get(swept, {}).get("value")
    if isinstance(setting, float):
        point[swept] = setting
    return point


def totals(result: Result, columns: Sequence[str]) -> Chapter | None:
    found = [totals_table(result.totals(by)) for by in columns]
    notes = ["These are the picks' own figures, before any terms."] if "terms" in result.summary else []
    return Chapter("totals", "Where it comes from", [], text_tables=found, notes=notes) if found else None


def unserved(shop: Instance, model: Model, result: Result, search: SolveSettings, labels: RuleLabels) -> Chapter:
    left_out = result.outcomes[result.outcomes["reason"] != ""]
    lead = []
    if empty := result.summary["served"] - totals_of(result)["reached"]:
        lead.append(f"The best slate of {counted(empty, 'customer')} is empty, which the model allows.")
    if left_out.empty:
        return Chapter("unserved", "Unserved customers", lead or ["Every customer is served."])

    # Reasons that differ only in their numbers are of one kind.
    kinds = left_out["reason"].str.replace(_NUMBER, r"\1…", regex=True)
    shared_reason = result.summary.get("reason")
    rows = []
    for user, status, reason in left_out.loc[_varied_examples(kinds), ["user", "status", "reason"]].to_numpy():
        is_their_own = status == "infeasible" and reason != shared_reason
        remedy = _remedy(shop, model, user, search, labels) if is_their_own else ""
        rows.append((user, labels.within(reason), remedy))
    tables = [TextTable.of("", rows, ("customer", "why", "what would serve them"), more=len(left_out) - len(rows))]
    if len(left_out) > len(rows):
        tables.insert(0, _count_by_kind(kinds, labels))

    share = percent(len(left_out) / len(result.outcomes))
    lead.insert(0, f"There is no slate for {counted(len(left_out), 'customer')}, which is {share} of all.")
    notes = []
    if model.shares_limits:
        notes.append("The changes are to each customer's own limits, and leave the shared ones aside.")
    return Chapter("unserved", "Unserved customers", lead, text_tables=tables, notes=notes)


def _varied_examples(kinds: pd.Series[str]) -> pd.Index[int]:
    """The rows to show. Every kind gets one before any gets a second, so that a common kind hides no other."""
    place_in_kind = kinds.groupby(kinds).cumcount()
    return place_in_kind.sort_values(kind="stable").index[:_UNSERVED].sort_values()


def _count_by_kind(kinds: pd.Series[str], labels: RuleLabels) -> TextTable:
    counts = kinds.value_counts()
    rows = [(labels.within(str(kind)), f"{count:,}") for kind, count in counts.head(_UNSERVED).items()]
    return TextTable.of("", rows, ("why", "customers"), more=len(counts) - len(rows))


def _remedy(shop: Instance, model: Model, user: object, search: SolveSettings, labels: RuleLabels) -> str:
    own = replace(model, limits={name: limit for name, limit in model.limits.items() if limit.per_user}, terms={})
    changes = conflicts.remedies(extract(shop, own, user, None, search).problem)
    return "; or ".join(f"{labels[limit]}: {change}" for limit, change in changes[["limit", "change"]].to_numpy())


def slates(shop: Instance, result: Result) -> Chapter:
    """A few slates, evenly spaced from the most valuable to the least."""
    picks = result.picks
    starts = np.append(np.flatnonzero(picks["rank"] == 1), len(picks))
    slate_values = np.add.reduceat(picks["value"].to_numpy(), starts[:-1])
    order = np.argsort(-slate_values, kind="stable")
    midpoints = (np.arange(_SLATES) + 0.5) * len(order) / _SLATES
    chosen = order[np.unique(midpoints.astype(np.int64))]
    cards = [_card(picks.iloc[starts[at] : starts[at + 1]], shop) for at in chosen]
    lead = f"{counted(len(cards), 'slate')} of {len(order):,}, from across the range of their worth, best pick first."
    return Chapter("picks", "Sample slates", [lead], cards=cards)


def _card(slate: pd.DataFrame, shop: Instance) -> Card:
    shown = named(slate.head(_PICKS), shop)
    cells = pd.DataFrame({key: list(texts) for key, texts in wording.pick_columns(shown).items()})
    lines = [_line(row, units) for row, units in zip(cells.to_dict("records"), shown["quantity"], strict=True)]
    caption = " · ".join([counted(len(slate), "pick"), *_slate_totals(slate)])
    return Card(f"Customer {slate['user'].iloc[0]}", caption, lines, len(slate) - len(shown))


def _line(cells: Mapping[Hashable, str], units: int) -> Line:
    product = cells.get("name") or cells["item"]
    if units > 1:
        product = f"{units:,} × {product}"
    remarks = []
    if option := cells.get("option"):
        remarks.append(option)
    if reason := cells.get("because"):
        remarks.append(f"because {reason}")
    return Line(product, ", ".join(remarks), cells.get("price", ""), cells.get("score", ""))


def _slate_totals(slate: pd.DataFrame) -> list[str]:
    """The expected profit if it is known, or else the spend and the profit if every pick is bought."""
    measure = expected.leading_profit(slate)
    if measure in expected.EXPECTED:
        return [f"{expected.words(measure)} {number(slate[measure].sum(skipna=False), 2)}"]
    return [
        f"{word} {number((slate[key] * slate['quantity']).sum(skipna=False), 2)}"
        for key, word in (("price", "spend"), ("profit", "profit"))
        if key in slate
    ]


def products(shop: Instance, result: Result) -> Chapter:
    picks = result.picks
    shown = named(picks.head(_PRODUCTS), shop)
    columns = wording.pick_columns(shown) | {"value": column(shown["value"], 2)}
    lead = f"The plan stocks {counted(len(picks), 'product')}."
    if len(picks) > len(shown) and picks["value"].min() >= 0 and result.objective:
        lead += f" These {len(shown)} make {percent(shown['value'].sum() / result.objective)} of its worth."
    table = TextTable.of_columns("", columns, more=len(picks) - len(shown))
    return Chapter("picks", "What to stock", [lead], text_tables=[table])
