"""The head of the page, and the chapters that set the plan against its baselines."""

import math
from collections.abc import Sequence

import numpy as np

from optrec.analysis.bands import Bands
from optrec.analysis.baselines import Plan
from optrec.analysis.sheets import difference
from optrec.analysis.trials import totals_of
from optrec.arrays import Floats
from optrec.errors import counted, listed
from optrec.reporting import charts
from optrec.reporting.parts import Chapter, Chart, Tile
from optrec.result.figures import column, growth, number, percent, signed
from optrec.result.result import Result
from optrec.result.sheet import Sheet

_BANDS = 6
_FAIR = {"Most relevant": "the most relevant slates within the same limits", "Greedy": "the greedy selection"}


def _measure(plan: Plan, slates: bool) -> str | None:
    """What the gain is counted in. Slates for relevance have another objective, so only their profit compares."""
    if slates:
        return "profit" if "profit" in plan.totals else None
    return "profit" if plan.totals.get("profit") == plan.totals["objective"] else "objective"


def _fair(plans: Sequence[Plan]) -> Plan | None:
    return next((plan for plan in plans if plan.name in _FAIR), None)


def _money(value: float) -> str:
    return number(value, 0 if abs(value) >= 10_000 else 2 if abs(value) >= 0.01 else None)


def tiles(result: Result, plans: Sequence[Plan]) -> list[Tile]:
    ours, fair, slates = plans[0], _fair(plans), "user" in result.outcomes
    key, summary = _measure(ours, slates), result.summary
    caption = "if every pick is bought" if slates else "if every unit sells"
    caption = caption if key == "profit" else "what the model maximises"
    found = [Tile((key or "objective").capitalize(), _money(ours.totals[key or "objective"]), caption)]
    if fair and key and key in fair.totals:
        new, old = ours.totals[key], fair.totals[key]
        change = percent(growth(new, old), signed) if old > 0 else signed(new - old, 2)
        other = "the most relevant slates" + " found" * (not fair.proven) if slates else "greedy"
        found.append(Tile("Gain", change, f"in {key} over {other}"))
    if not slates:
        spend = [Tile("Cost", _money(summary["cost"]), "of the stock")] if "cost" in summary else []
        return [*found, Tile("Products", f"{summary['picks']:,}", f"in {counted(summary['units'], 'unit')}"), *spend]
    if fair and fair.total("score") > 0:
        found.append(
            Tile("Relevance kept", percent(ours.total("score") / fair.total("score")), "of those slates' scores")
        )
    return [
        *found,
        Tile("Served", f"{totals_of(result)['reached']:,}", f"of {counted(len(result.outcomes), 'customer')}"),
    ]


def _against(ours: Plan, other: Plan, key: str, words: str) -> str:
    new, old = ours.totals[key], other.totals[key]
    if math.isclose(new, old, rel_tol=1e-12):
        return f"This plan has the same {key} as {words}."
    return f"This plan has {difference(new, old)} {'more' if new > old else 'less'} {key} than {words}."


def gain(plans: Sequence[Plan], slates: bool) -> Chapter:
    ours, key, lead = plans[0], _measure(plans[0], slates), []
    for other in plans[1:]:
        words = _FAIR.get(other.name, "plain top-k")
        sentences = [_against(ours, other, key, words)] if key and key in other.totals else []
        if slates and not other.proven:
            sentences.append(
                "The search for the most relevant slates stopped early, so there may be more relevant ones."
            )
        if other.name not in _FAIR:
            breaks = (
                f"Top-k breaks {listed(other.broken)}, so the comparison is not like for like." if other.broken else ""
            )
            sentences.append(breaks or "Top-k keeps every limit here.")
        lead.append(" ".join(sentences))
    if not _fair(plans):
        lead.append(f"{'The search for the most relevant slates' if slates else 'Greedy'} finds no plan in the limits.")
    notes = ["Greedy takes the best value for its cost first, and as much of it as fits."]
    if slates:
        notes = [
            "Plain top-k gives each customer their highest scores, as many as this plan does, whatever the limits."
        ]
    if slates and ours.totals.keys() & {"profit", "revenue"}:
        notes += [
            "Profit and sales count every pick as bought. Profit × score is the expected profit if a score is the "
            "chance of a sale. Neither is a forecast, nor an A/B test.",
        ]
    sheet = _comparison(plans, slates, key == "objective")
    return Chapter("gain", "The gain", list(filter(None, lead)), sheets=[sheet], notes=notes)


def _comparison(plans: Sequence[Plan], slates: bool, with_objective: bool) -> Sheet:
    def each(key: str) -> Floats:
        return np.array([plan.totals.get(key, np.nan) for plan in plans], dtype=float)

    units = np.maximum(each("units"), 1)
    rows = [("Objective", each("objective"), 2)] * with_objective + [("Profit", each("profit"), 2)]
    if slates:
        rows += [
            ("Profit × score", np.array([plan.total("profit", "score") for plan in plans]), 2),
            ("Sales", each("revenue"), 2),
            ("Mean score", np.array([plan.total("score") for plan in plans]) / units, 3),
            ("Picks", each("picks"), 0),
        ]
    else:
        rows += [("Cost", each("cost"), 2), ("Units", each("units"), 0), ("Products", each("picks"), 0)]
    cells = [
        [name, *column(row, places * int(row.max() < 1e5))] for name, row, places in rows if not np.isnan(row).any()
    ]
    cells.append(["Rules broken", *(str(len(plan.broken)) for plan in plans)])
    return Sheet.of("", cells, ["", *(plan.name for plan in plans)])


def price_mix(plans: Sequence[Plan]) -> Chapter | None:
    key = next((key for key in ("price", "cost") if all(key in plan.picks for plan in plans)), None)
    known = [plan.picks[[key, "quantity"]].dropna().to_numpy(dtype=float).T for plan in plans] if key else []
    if not known or not all(len(prices) for prices, _ in known):
        return None
    cut = Bands.rounded(np.concatenate([prices for prices, _ in known]), _BANDS)
    bands = cut.names
    mix = [np.bincount(cut.of(p), units, len(bands)) / units.sum() for p, units in known]
    colours = [charts.COLOURS[0 if at == 0 else 1 if plan.name in _FAIR else 2] for at, plan in enumerate(plans)]
    bars = {plan.name: (shares, colour) for plan, shares, colour in zip(plans, mix, colours, strict=True)}
    means = column([float(np.average(prices, weights=units)) for prices, units in known], 2)
    others = [f"{mean} for {plan.name.lower()}" for plan, mean in zip(plans[1:], means[1:], strict=True)]
    lead = f"The mean {key} of a unit is {means[0]}" + (f", against {listed(others)}." if others else ".")
    sheet = Sheet.of_columns("", {str(key): bands} | {name: map(percent, shares) for name, (shares, _) in bars.items()})
    chart = Chart.of(charts.shares(bands, bars, str(key).capitalize()), f"The share of units in each band of {key}")
    return Chapter("prices", f"The {key} mix", [lead], chart, [sheet])
