"""What the terminal shows."""

import math
import re
from collections.abc import Mapping
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.text import Text

from optrec.cli.terminal import new_console, number, plain, section
from optrec.errors import counted

if TYPE_CHECKING:
    import pandas as pd

    from optrec import Instance, Model, Result, Verdict

_SLATES, _PICKS, _ROWS = 2, 10, 8
_STYLES = {
    "optimal": "bold green",
    "feasible": "bold yellow",
    "infeasible": "bold red",
    "unknown": "bold red",
}
_NAME_COLUMNS = ("name", "product_name", "title", "description")


def result(result: "Result", instance: "Instance") -> None:
    console, summary = new_console(), result.summary
    slates = "user" in result.outcomes
    console.print(Text.assemble((result.status.capitalize(), _STYLES[result.status]), plain(_headline(result))))
    if result.objective is not None:
        section(console, "", _facts(summary, slates))
        _limits(console, result.limits)
        _shadow_prices(console, result.limits)
        _some_picks(console, result, instance)
    if "reason" in summary:
        section(console, "", [(f"{summary['reason'][0].upper()}{summary['reason'][1:]}.",)])
    elif slates and summary["unserved"]:
        _unserved(console, result.outcomes)
    if summary["notes"]:
        section(console, "Notes", [(note,) for note in summary["notes"]])
    if result.folder:
        console.print(plain(f"Wrote picks, outcomes, limits and summary to {result.folder}"), style="dim")
    elif result.objective is not None:
        console.print("Add --out DIR to save every pick.", style="dim")


def verdict(verdict: "Verdict", model: "Model") -> None:
    console, found = new_console(), verdict.violations
    if verdict.ok:
        unserved = f" {counted(verdict.unserved, 'user')} without picks had no feasible slate." * (verdict.unserved > 0)
        words = f": the picks keep every limit of {model.name}, and are worth {number(verdict.objective)}.{unserved}"
        console.print(Text.assemble(("Passed", "bold green"), plain(words)))
        return
    counts = ", ".join(f"{name} {count:,}" for name, count in found["limit"].value_counts().items())
    console.print(Text.assemble(("Failed", "bold red"), plain(f": {counted(len(found), 'violation')} ({counts})")))
    rows = [(name, user if isinstance(user, str) else "", problem) for name, user, problem in found.head(20).to_numpy()]
    section(console, "", rows, ("limit", "user", "problem"), more=len(found) - len(rows))


def catalogue(models: Mapping[str, str]) -> None:
    console = new_console()
    section(console, "Bundled models", models.items())
    console.print("Read one with `optrec models NAME`. Use one with `--model NAME`.", style="dim")


def _headline(result: "Result") -> str:
    summary = result.summary
    if "user" in result.outcomes:
        subject = f"slates for {summary['served']:,} of {counted(len(result.outcomes), 'user')}"
    elif result.objective is None:
        subject = str(result.outcomes["reason"].iloc[0])
    else:
        subject = f"{counted(summary['units'], 'unit')} of {counted(summary['picks'], 'product')}"
    solvers = " + ".join(filter(None, result.outcomes["solver"].unique())) or "not started"
    return f": {subject} ({summary['model']}, {solvers}, {summary['seconds']:.2f} s)"


def _facts(summary: Mapping[str, Any], slates: bool) -> list[tuple[str, str]]:
    gap = f"{100 * summary['gap']:.3g}% at most (bound {number(summary['bound'])})"
    gap = {0: "none: proven best", math.inf: "unknown"}.get(summary["gap"], gap)
    facts = [("Objective", number(summary["objective"])), ("Gap", gap)]
    if "profit" in summary:
        base, words = ("revenue", "on sales of") if slates else ("cost", "on a cost of")
        spend = f" {words} {number(summary[base], 2)}" if base in summary else ""
        facts.append(("Profit", f"{number(summary['profit'], 2)}{spend}" + ", if every pick is bought" * slates))
    if "relevance" in summary:
        each = summary["picks"] / summary["served"]
        facts.append(("Relevance", f"{summary['relevance']:.3f} mean score, {each:.1f} picks a slate"))
    if "greedy" in summary and summary["solver"] != "greedy":
        facts.append(("Over greedy", _gain(summary["objective"], summary["greedy"])))
    settings = [_parameter(name, source) for name, source in summary["parameters"].items()]
    settings += [f"scaled({name}) divides by {number(divisor)}" for name, divisor in summary["scaled"].items()]
    return facts + [("Using", "; ".join(settings))] * bool(settings)


def _gain(objective: float, greedy: float | None) -> str:
    if greedy is None:
        return "greedy finds no plan"
    share = f", {100 * (objective - greedy) / abs(greedy):+.3g}%" if greedy else ""
    gain = number(float(f"{objective:.14g}") - float(f"{greedy:.14g}"))
    return f"{'+' * (not gain.startswith('-'))}{gain}{share} (greedy reaches {number(greedy)})"


def _parameter(name: str, source: Mapping[str, Any]) -> str:
    value, origin = source["value"], re.split(r"[/\\]", source["from"])[-1]
    if value is None:
        return f"{name} from {origin}"
    shown = value if isinstance(value, str) else "no limit" if value == math.inf else number(value)
    return f"{name} = {shown}"


def _limits(console: Console, limits: "pd.DataFrame") -> None:
    rows = []
    for name, part in limits.groupby("limit", sort=False):
        binding, groups = int(part["binding"].sum()), int(part["groups"].sum())
        binds = f"{binding:,} of {groups:,}" if part["per"].iloc[0] else "yes" if binding else "no"
        amounts = (number(float(f"{part[key].mean():.12g}"), 2) for key in ("used", "min", "max"))
        rows.append((name, part["per"].iloc[0] or "total", *amounts, binds))
    if rows:
        title = "Limits" + " (means over their groups)" * any(limits["per"])
        section(console, title, rows[:20], ("limit", "per", "used", "min", "max", "binds"), more=len(rows) - 20)


def _shadow_prices(console: Console, limits: "pd.DataFrame") -> None:
    priced = limits[limits["shadow_price"].abs() > 0]
    dearest = priced.loc[priced["shadow_price"].abs().sort_values(ascending=False).index].groupby("limit").head(3)
    rows = [(row.limit, row.group, number(float(str(row.shadow_price)))) for row in dearest.head(_ROWS).itertuples()]
    if rows:
        title = "Shadow prices: what raising a bound by 1 is worth"
        section(console, title, rows, ("limit", "group", "price"), more=len(priced) - len(rows))


def _some_picks(console: Console, result: "Result", instance: "Instance") -> None:
    from optrec.data.table import Table

    picks, items = result.preview, instance.tables["items"]
    name = next((column for column in _NAME_COLUMNS if column in items), None)
    slates = "user" in picks
    numbers = [key for key in ("price" if slates else "cost", "profit", "score") if key in picks]
    numbers = [key for key in numbers if picks[key].dtype.kind == "f"] + ["value"]
    labels = [key for key in ("item", "option") if key in picks]
    starts = [*picks.index[picks["rank"] == 1][: _SLATES + 1], len(picks)]
    for start, end in list(pairwise(starts))[:_SLATES]:
        shown = picks.iloc[start : min(end, start + _PICKS)]
        columns = {key: list(shown[key]) for key in labels}
        if name:
            rows = instance.positions(Table.from_frame("picks", shown[["item"]]), "item")
            columns[name] = [items.cell(name, row) or "" for row in rows]
        if not slates or shown["quantity"].max() > 1:
            columns["quantity"] = [f"{units:,}" for units in shown["quantity"]]
        for key in numbers:
            places = 3 if key == "score" or (key == "value" and slates) else 2
            columns[key] = [number(x, places if shown[key].abs().max() >= 0.01 else None) for x in shown[key]]
        title = f"Slate for {shown['user'].iloc[0]}" if slates else "Picks, by value"
        section(console, title, zip(*columns.values(), strict=True), columns, more=end - start - len(shown))


def _unserved(console: Console, outcomes: "pd.DataFrame") -> None:
    unserved = outcomes[outcomes["reason"] != ""]
    rows = unserved.head(_ROWS)[["user", "reason"]].to_numpy()
    section(console, f"Unserved: {counted(len(unserved), 'user')}", rows, more=len(unserved) - len(rows))
