"""The frames of an analysis as text, for the terminal, a notebook and the report."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from optrec.analysis.frontier import trades_off
from optrec.core.errors import counted
from optrec.solving.result import expected
from optrec.solving.result.figures import at_most, clipped, column, growth, number, percent, signed
from optrec.solving.result.text_table import TextTable
from optrec.solving.result.wording import pick_columns

_NONE = TextTable("", [])
_NAME = 24
"""A slate has up to three names in a row, which must fit a terminal."""


def amount(value: float) -> str:
    """To four digits, or to the cent if that is more."""
    return number(value, 2) if abs(value) >= 100 else number(float(f"{value:.4g}"))


def difference(new: float, old: float) -> str:
    """How far apart two figures are: as a share of the old one, if that is above zero."""
    return percent(abs(growth(new, old))) if old > 0 else amount(abs(new - old))


def assurance(figures: Mapping[Any, Any]) -> str:
    """Whether a cost is proven, and if not, what is known of it."""
    least, most = figures["least"], figures["most"]
    if figures["proven"]:
        return "proven"
    if math.isfinite(least) and math.isfinite(most):
        return f"not proven: {amount(least)} to {amount(most)}"
    if math.isfinite(least):
        return f"not proven: at least {amount(least)}"
    return f"not proven: at most {amount(most)}" if math.isfinite(most) else "not known"


def _with_proof(title: str, columns: dict[str, Any], costs: pd.DataFrame) -> TextTable:
    if costs["proven"].all():
        return TextTable.of_columns(f"{title} (all proven)", columns)
    return TextTable.of_columns(title, columns | {"proof": [assurance(row) for row in costs.to_dict("records")]})


def _costs(costs: pd.Series[float], infinite: str) -> list[str]:
    places = 4 if costs[costs.abs() < math.inf].abs().max() < 10 else 2
    return [infinite if cost == math.inf else text for cost, text in zip(costs, column(costs, places), strict=True)]


def _products(keys: Iterable[str], names: Mapping[str, str], most: int = 2) -> str:
    called = [clipped(names[key], _NAME) if key in names else key for key in keys]
    shown = ", ".join(called[:most])
    return f"{shown} and {len(called) - most} more" if len(called) > most else shown


def slate(picks: pd.DataFrame, names: Mapping[str, str]) -> TextTable:
    if picks.empty:
        return _NONE
    columns = pick_columns(picks) | {"loss": _costs(picks["loss"], "no slate")}
    for key, most in (("name", _NAME), ("because", _NAME + len("you bought "))):
        if key in columns:
            columns[key] = [clipped(name, most) for name in columns[key]]
    columns["instead"] = [_products(keys, names, 1) for keys in picks["instead"]]
    return _with_proof("The slate, and the loss if each pick were left out", columns, picks)


def changes(moved: pd.DataFrame, most: int = 20) -> TextTable:
    if moved.empty:
        return _NONE
    shown = moved.loc[moved["value"].abs().nlargest(most).index.sort_values()]
    columns = {"": ["in" if units > 0 else "out" for units in shown["quantity"]]}
    columns |= pick_columns(shown.assign(quantity=shown["quantity"].abs()))
    return TextTable.of_columns("What would change", columns, more=len(moved) - len(shown))


def remedies(frame: pd.DataFrame, names: Mapping[str, str]) -> TextTable:
    if frame.empty:
        return _NONE
    rows = [
        (limit, change, _products(items, names), "proven least" if proven else "not proven least")
        for limit, change, items, proven in frame[["limit", "change", "items", "proven"]].to_numpy()
    ]
    return TextTable.of("Any one of these changes is enough", rows, ("limit", "change", "which allows", "proof"))


def limit_costs(frame: pd.DataFrame) -> TextTable:
    """For one user's limits, or for everyone's."""
    if frame.empty:
        return _NONE
    columns: dict[str, Any] = {"limit": frame["limit"]}
    if "binding" in frame:
        columns["binds"] = list(map(_binds, frame["binding"], frame["groups"]))
    elif "shared" in frame:
        columns["limit"] = frame["limit"] + frame["shared"].map({True: " (what is left)", False: ""})
        groups = frame["group"].fillna("")
        if any(groups):
            columns["tightest group"] = groups
        columns |= {key: column(frame[key], 2) for key in ("used", "min", "max")}
    columns["cost"] = _costs(frame["cost"], "everything")
    key = expected.leading_profit(frame)
    if key and not np.allclose(frame[key], frame["cost"], 1e-9, 0, equal_nan=True):
        columns[expected.words(key)] = column(frame[key], 2, signed)
    if "served" in frame and frame["served"].fillna(0).any():
        columns["served"] = column(frame["served"], 0, signed)
    return _with_proof("What each limit costs: the gain if it alone were lifted", columns, frame)


def _binds(binding: int, groups: int) -> str:
    if pd.isna(groups):
        return ""
    return f"{binding:,} of {groups:,}" if binding else "no"


def frontier(frame: pd.DataFrame, *, brief: bool = False) -> TextTable:
    """`brief` keeps only the columns that make the trade."""
    swept = frame.attrs["parameter"]
    x, y = frame.attrs["x"], frame.attrs["y"]
    settings = ["no limit" if value == math.inf else number(value) for value in frame[swept]]
    columns: dict[str, Any] = {swept.replace("_", " "): settings}
    columns[measure(frame)] = column(frame[y], 2)
    if x == "units":
        columns |= {"units": column(frame["units"], 0), "products": column(frame["picks"], 0)}
    else:
        columns |= _relevance(frame)
        if not brief:
            columns |= {"mean score": column(frame["relevance"], 3), "picks": column(frame["picks"], 0)}
        if frame["served"].nunique() > 1:
            columns["served"] = column(frame["served"], 0)
    if trades_off(frame):
        columns[f"cost of a {'unit' if x == 'units' else 'point'}"] = column(frame["tradeoff"], 2)
    else:
        columns[f"for 1 more of {swept}"] = column(frame["marginal"], 3, signed)
    if not brief or (frame["status"] != "optimal").any():
        columns["proof"] = [
            f"within {at_most(gap)}" if status == "feasible" else status
            for status, gap in zip(frame["status"], frame["gap"], strict=True)
        ]
    return TextTable.of_columns("", columns)


def _relevance(frame: pd.DataFrame) -> dict[str, list[str]]:
    """Scores that do not add up to more than 0 have no shares."""
    if frame["kept"].notna().any():
        kept = frame["kept"].dropna()
        # More decimals, if one would show several different rows as alike.
        places = next((places for places in (1, 2) if kept.round(places + 2).nunique() == kept.nunique()), 3)
        return {"relevance kept": [f"{cell}%" if cell else "" for cell in column(100 * frame["kept"], places)]}
    return {"total relevance": column(frame["total_relevance"], 3)}


def measure(frame: pd.DataFrame) -> str:
    """What to call the column that a frontier trades away."""
    y = frame.attrs["y"]
    return "profit" if "profit" in frame and frame[y].equals(frame["profit"]) else expected.words(y)


def takeaways(frame: pd.DataFrame) -> list[str]:
    """What a manager should take from a frontier."""
    swept = frame.attrs["parameter"]
    x, y = frame.attrs["x"], frame.attrs["y"]
    front = frame[frame["efficient"]].drop_duplicates([x, y]).sort_values(x, ascending=False)
    if front.empty:
        return ["No point has an answer."]
    if len(frame.dropna(subset=[y]).drop_duplicates([x, y])) == 1:
        return ["Every answer comes to the same, so there is nothing to trade."]
    if not trades_off(frame):
        return []
    what = measure(frame)
    top = front.iloc[0]
    richest = front.iloc[-1]
    if x == "units":
        return [
            f"Stocking the most units, {top[x]:,} against {richest[x]:,}, "
            f"gives up {difference(top[y], richest[y])} of {what}.",
        ]
    # The row with the most relevance is compared with the richest within 5% of it, and with the richest of all.
    near = front[front[x] >= top[x] - 0.05 * abs(top[x])].iloc[-1]
    steps = [near] if near.name == richest.name else [near, richest]
    return [
        f"At {swept} = {number(row[swept])}, {what} is {difference(row[y], top[y])} "
        f"higher than at {swept} = {number(top[swept])}, for {difference(row[x], top[x])} less relevance."
        for row in steps
        if row.name != top.name
    ]


def legend(frame: pd.DataFrame) -> list[str]:
    """How to read the cost column of a frontier."""
    if not trades_off(frame):
        return []
    if frame.attrs["x"] == "units":
        return [f"The cost of a unit is the {measure(frame)} given up for each one more, from that row to the next."]
    return [f"A point is 1% of the most total relevance. Its cost is the {measure(frame)} given up to win it back."]


def spread(rows: int, most: int) -> list[int]:
    """At most `most` positions, evenly from the first row to the last."""
    return sorted({round(at * (rows - 1) / (most - 1)) for at in range(most)})


def pareto(frame: pd.DataFrame, most: int = 25) -> tuple[str, list[TextTable]]:
    """A headline, and a table of rows that are spread evenly over the set."""
    user = frame.attrs["user"]
    if frame.empty:
        return f"No slate was found for user {user}. `optrec explain --user` says why.", []
    proof = "proven complete" if frame["proven"].all() else "not proven"
    headline = f"User {user} has {counted(len(frame), 'Pareto slate')} ({proof}). "
    headline += f"A sweep of beta can reach {frame['on_hull'].sum():,}."
    shown = frame.iloc[spread(len(frame), most)]
    columns: dict[str, Any] = {
        measure(frame): column(shown[frame.attrs["y"]], 2),
        "total relevance": column(shown["total_relevance"], 3),
        **_relevance(shown),
        "picks": shown["picks"],
        "on hull": ["yes" if corner else "" for corner in shown["on_hull"]],
        "items": [_products(items, {}, 6) for items in shown["items"]],
    }
    return headline, [TextTable.of_columns("", columns, more=len(frame) - len(shown))]
