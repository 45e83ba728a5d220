"""A result in words, as the terminal, a notebook and the report all put it."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import pandas as pd

from optrec.core.errors import counted
from optrec.solving.result.figures import at_most, column, number, signed
from optrec.solving.result.product_labels import name_column
from optrec.solving.result.softening import advice
from optrec.solving.result.text_table import TextTable

if TYPE_CHECKING:
    from optrec.solving.result.result import Result, Verdict

Naming = Callable[[pd.DataFrame], pd.DataFrame]
"""Adds product names to some picks."""


def sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."


def headline(result: Result) -> str:
    """What follows the status."""
    summary = result.summary
    if "user" in result.outcomes:
        subject = f"slates for {summary['served']:,} of {counted(len(result.outcomes), 'user')}"
    elif result.objective is None:
        subject = str(result.outcomes["reason"].iloc[0])
    else:
        subject = f"{counted(summary['units'], 'unit')} of {counted(summary['picks'], 'product')}"
    solvers = " + ".join(filter(None, result.outcomes["solver"].unique())) or "not started"
    return f": {subject} ({summary['model']}, {solvers}, {summary['seconds']:.2f} s)"


def text_tables(result: Result, naming: Naming = lambda picks: picks) -> list[TextTable]:
    summary = result.summary
    slates = "user" in result.outcomes
    found = []
    if result.objective is not None:
        found.append(TextTable.of("", _facts(summary, slates)))
        found += [limits(result.limits, summary["tightest"]), shadow_prices(result.limits)]
        found += _first_picks(result.preview, naming)
    if "reason" in summary:
        found.append(TextTable.of_lines("", [sentence(summary["reason"])]))
    elif slates:
        found.append(unserved(result.outcomes))
    found.append(TextTable.of_lines("", advice(summary)))
    return [text_table for text_table in [*found, TextTable.of_lines("Notes", summary["notes"])] if text_table.rows]


def _facts(summary: Mapping[str, Any], slates: bool) -> list[tuple[str, str]]:
    facts = [*_expected_facts(summary), ("Objective", number(summary["objective"])), ("Gap", _gap(summary))]
    if terms := summary.get("terms"):
        facts.append(("From terms", "; ".join(f"{name} {signed(total, 2)}" for name, total in terms.items())))
    if "profit" in summary and "expected_profit" not in summary:
        base, words = ("revenue", "on sales of") if slates else ("cost", "on a cost of")
        spend = f" {words} {number(summary[base], 2)}" if base in summary else ""
        condition = ", if every pick is bought" if slates else ""
        condition += ", before terms" if "terms" in summary else ""
        facts.append(("Profit", f"{number(summary['profit'], 2)}{spend}{condition}"))
    if "relevance" in summary:
        each = summary["picks"] / summary["served"]
        facts.append(("Relevance", f"{summary['relevance']:.3f} mean score, {each:.1f} picks a slate"))
    if "kept" in summary:
        facts.append(("Changes", f"keeps {summary['kept']:,}, adds {summary['added']:,}, drops {summary['dropped']:,}"))
    if "greedy" in summary and summary["solver"] != "greedy":
        facts.append(("Over greedy", _gain(summary["objective"], summary["greedy"])))
    if used := settings(summary):
        facts.append(("Using", "; ".join(used)))
    return facts


def _gap(summary: Mapping[str, Any]) -> str:
    if summary["gap"] == 0:
        return "none: proven best"
    if summary["gap"] == math.inf:
        return "unknown"
    return f"{at_most(summary['gap'], 3)} at most (bound {number(summary['bound'])})"


def _expected_facts(summary: Mapping[str, Any]) -> list[tuple[str, str]]:
    facts = []
    if "incremental_profit" in summary:
        facts.append(("Incremental profit", f"{number(summary['incremental_profit'], 2)} beyond the baseline"))
    if "expected_profit" in summary:
        sales = f" on sales of {number(summary['expected_revenue'], 2)}" if "expected_revenue" in summary else ""
        parts = [number(summary["expected_profit"], 2) + sales, summary["expectation"]]
        facts.append(("Expected profit", ", ".join(filter(None, parts))))
    return facts


def settings(summary: Mapping[str, Any]) -> list[str]:
    found = [_parameter(name, source) for name, source in summary["parameters"].items()]
    return found + [f"scaled({name}) divides by {number(divisor)}" for name, divisor in summary["scaled"].items()]


def _gain(objective: float, greedy: float | None) -> str:
    if greedy is None:
        return "greedy finds no plan"
    share = f", {100 * (objective - greedy) / abs(greedy):+.3g}%" if greedy else ""
    gain = number(float(f"{objective:.14g}") - float(f"{greedy:.14g}"))
    sign = "" if gain.startswith("-") else "+"
    return f"{sign}{gain}{share} (greedy reaches {number(greedy)})"


def _parameter(name: str, source: Mapping[str, Any]) -> str:
    value, origin = source["value"], re.split(r"[/\\]", source["from"])[-1]
    if value is None:
        return f"{name} from {origin}"
    if isinstance(value, str):
        return f"{name} = {value}"
    return f"{name} = no limit" if value == math.inf else f"{name} = {number(value)}"


def limits(table: pd.DataFrame, tightest: Mapping[str, Mapping[str, Any]], most: int = 20) -> TextTable:
    """A row for each limit. `tightest` is that of the summary."""
    rows = []
    for name, part in table.groupby("limit", sort=False):
        amounts = (number(float(f"{_in_use(part)[key].mean():.12g}"), 2) for key in ("used", "min", "max"))
        per = part["per"].iloc[0] or "total"
        missed = [_missed(part)] if "missed" in table else []
        rows.append((name, per, *amounts, _binds(part), *missed, _tightest(tightest.get(str(name)))))
    header = ["limit", "per", "used", "min", "max", "binds", "tightest group"]
    if "missed" in table:
        header.insert(-1, "missed in all")
    if not any(row[-1] for row in rows):
        header.pop()
    title = "Limits (means over their groups)" if any(table["per"]) else "Limits"
    return TextTable.of(title, [row[: len(header)] for row in rows[:most]], header, more=len(rows) - most)


def _in_use(rows: pd.DataFrame) -> pd.DataFrame:
    """Without the groups that `or_none` exempts, which have no min and no picks, unless that leaves none."""
    is_exempt = (rows["min"] == -math.inf) & (rows["used"] == 0)
    return rows[~is_exempt] if (rows["min"] > -math.inf).any() else rows


def _missed(rows: pd.DataFrame) -> str:
    """Empty for a hard limit."""
    return "" if rows["missed"].isna().all() else number(float(f"{rows['missed'].sum():.12g}"))


def _binds(rows: pd.DataFrame) -> str:
    """How often a limit binds, from its rows of the limits table."""
    binding = int(rows["binding"].sum())
    if not binding:
        return "no"
    if not rows["per"].iloc[0]:
        return "yes"
    if (rows["max"] == 0).all() and (rows["used"] == 0).all():
        return "a ban"
    return f"{binding:,} of {int(rows['groups'].sum()):,}"


def _tightest(group: Mapping[str, Any] | None) -> str:
    """Such as "Leeds: 299 of 300"."""
    if group is None:
        return ""
    if group["max"] - group["used"] <= group["used"] - group["min"]:
        return f"{group['group']}: {number(group['used'])} of {number(group['max'])}"
    return f"{group['group']}: {number(group['used'])}, for a min of {number(group['min'])}"


def shadow_prices(table: pd.DataFrame, most: int = 8) -> TextTable:
    """The largest shadow prices in a limits table, with at most three for each limit."""
    size = table["shadow_price"].abs()
    priced = table.loc[size[size > 0].sort_values(ascending=False, kind="stable").index]
    shown = priced.groupby("limit").head(3).head(most)
    rows = [(name, group, number(price)) for name, group, price in shown[["limit", "group", "shadow_price"]].values]
    title = "Shadow prices: what raising a bound by 1 is worth"
    return TextTable.of(title, rows, ("limit", "group", "price"), more=len(priced) - len(rows))


def _first_picks(picks: pd.DataFrame, naming: Naming, slates: int = 2, most: int = 10) -> Iterator[TextTable]:
    starts = [*picks.index[picks["rank"] == 1][: slates + 1], len(picks)]
    for start, end in list(pairwise(starts))[:slates]:
        shown = naming(picks.iloc[start : min(end, start + most)])
        title = f"Slate for {shown['user'].iloc[0]}" if "user" in picks else "Picks, by value"
        yield TextTable.of_columns(title, pick_columns(shown), more=end - start - len(shown))


def pick_columns(picks: pd.DataFrame) -> dict[str, Any]:
    """The columns of some picks that a reader wants, as text."""
    slates = "user" in picks
    name = name_column(picks.columns) or "name"
    columns: dict[str, Any] = {
        key: picks[key].astype(str).fillna("") for key in ("item", "option", name) if key in picks
    }
    if not slates or picks["quantity"].max() > 1:
        columns["quantity"] = [f"{units:,}" for units in picks["quantity"]]
    # Where a pick has an expected profit, that tells a reader more than its value in the objective.
    value_key = next((key for key in ("incremental_profit", "expected_profit") if key in picks), "value")
    for key in ("price" if slates else "cost", "profit", "score", value_key):
        if key in picks and picks[key].dtype.kind == "f":
            places = 3 if slates and key in ("score", value_key) else 2
            columns[key.removesuffix("_profit")] = column(picks[key], places)
    reasons = because(picks) if "because" in picks else []
    if any(reasons):
        columns["because"] = reasons
    return columns


def because(picks: pd.DataFrame) -> list[str]:
    """The reason for each pick: "you bought" a product, by name if it has one, or "you buy this", or nothing."""
    ids = picks["because"].astype(object).where(picks["because"].notna(), "")
    names = picks["because_name"] if "because_name" in picks else [""] * len(ids)
    reasons = []
    own_names = picks["name"].fillna("") if "name" in picks else [""] * len(ids)
    for name, key, item, own_name in zip(names, ids, picks["item"], own_names, strict=True):
        # A column of whole numbers with gaps in it comes as floats.
        bought = str(key).removesuffix(".0") if isinstance(key, float) else str(key)
        if bought == str(item):
            reasons.append("you buy this")
        elif name and name == own_name:
            reasons.append("you bought one like it")
        else:
            reasons.append(f"you bought {name or bought}" if bought else "")
    return reasons


def unserved(outcomes: pd.DataFrame, most: int = 8) -> TextTable:
    left = outcomes[outcomes["reason"] != ""]
    rows = left.head(most)[["user", "reason"]].to_numpy()
    return TextTable.of(f"Unserved: {counted(len(left), 'user')}", rows, more=len(left) - len(rows))


def verdict(found: Verdict, limits_of: str, most: int = 20) -> tuple[str, list[TextTable]]:
    """What follows "Passed" or "Failed", and the violations."""
    if found.ok:
        words = f": the picks keep every limit of {limits_of}, and are worth {number(found.objective)}."
        if found.unserved > 0:
            words += f" {counted(found.unserved, 'user')} without picks had no feasible slate."
        return words, []
    broken = found.violations
    counts = ", ".join(f"{name} {count:,}" for name, count in broken["limit"].value_counts().items())
    rows = [(name, user if isinstance(user, str) else "", problem) for name, user, problem in broken.head(most).values]
    text_table = TextTable.of("", rows, ("limit", "user", "problem"), more=len(broken) - len(rows))
    return f": {counted(len(broken), 'violation')} ({counts})", [text_table]
