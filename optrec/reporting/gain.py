"""The head of the page, and the chapters that set the plan against its baselines."""

import math
from collections.abc import Sequence

import numpy as np

from optrec.analysis.baselines import Plan
from optrec.analysis.presentation import difference
from optrec.analysis.price_bands import Bands
from optrec.analysis.sweeps import totals_of
from optrec.core.arrays import Floats
from optrec.core.errors import counted, listed
from optrec.reporting import charts
from optrec.reporting.elements import Chapter, Chart, Tile
from optrec.reporting.labels import RuleLabels
from optrec.solving.result import expected
from optrec.solving.result.figures import column, growth, number, percent, signed
from optrec.solving.result.result import Result
from optrec.solving.result.text_table import TextTable

_BANDS = 6
_FAIR = {"Most relevant": "the most relevant slates within the same limits", "Greedy": "the greedy selection"}
"""The baselines that keep the same limits as the plan, and what a sentence calls each."""


def _measure(plan: Plan, slates: bool) -> str | None:
    """The total in which the gain is given. The most relevant slates have another objective, so slates use profit."""
    if slates:
        return expected.leading_profit(plan.totals)
    return "profit" if plan.totals.get("profit") == plan.totals["objective"] else "objective"


def _fair(plans: Sequence[Plan]) -> Plan | None:
    return next((plan for plan in plans if plan.name in _FAIR), None)


def _money(value: float) -> str:
    if abs(value) >= 10_000:
        return number(value, 0)
    return number(value, 2) if abs(value) >= 0.01 else number(value)


def tiles(result: Result, plans: Sequence[Plan]) -> list[Tile]:
    ours, summary = plans[0], result.summary
    slates = "user" in result.outcomes
    key = _measure(ours, slates) or "objective"
    if key in expected.EXPECTED:
        caption = summary["expectation"] or "each pick's profit times its chance"
    elif key == "profit":
        caption = "if every pick is bought" if slates else "if every unit sells"
    else:
        caption = "what the model maximises"
    found = [Tile(expected.words(key).capitalize(), _money(ours.totals[key]), caption)]
    baselines = _headline_baselines(plans, key)
    if key != "objective" or not slates:
        found += [_gain_tile(title, ours, other, key) for title, other in baselines.items() if key in other.totals]
    if not slates:
        found.append(Tile("Products", f"{summary['picks']:,}", f"in {counted(summary['units'], 'unit')}"))
        if "cost" in summary:
            found.append(Tile("Cost", _money(summary["cost"]), "of the stock"))
        return found
    other = baselines.get("Gain")
    if other and other.total("score") > 0:
        kept = percent(ours.total("score") / other.total("score"))
        found.append(Tile("Relevance kept", kept, f"of the scores of {_called(other)}"))
    served = totals_of(result)["reached"]
    found.append(Tile("Served", f"{served:,}", f"of {counted(len(result.outcomes), 'customer')}"))
    return found


def _headline_baselines(plans: Sequence[Plan], key: str) -> dict[str, Plan]:
    """The baselines that get a tile, by the tile's title.

    An expected gain is over plain top-k, as that is what `evaluate` can check. If top-k breaks a limit, a second tile
    compares like with like.
    """
    fair = _fair(plans)
    plain = plans[-1]
    if key not in expected.EXPECTED:
        return {"Gain": fair} if fair else {}
    return {"Gain": plain, "Gain within the limits": fair} if fair and plain.broken else {"Gain": plain}


def _called(plan: Plan) -> str:
    if plan.name == "Most relevant":
        return "the most relevant slates" if plan.proven else "the most relevant slates found"
    return plan.name.lower()


def _gain_tile(title: str, ours: Plan, other: Plan, key: str) -> Tile:
    new, old = ours.totals[key], other.totals[key]
    change = percent(growth(new, old), signed) if old > 0 else signed(new - old, 2)
    return Tile(title, change, f"in {expected.words(key)} over {_called(other)}")


def _against(ours: Plan, other: Plan, key: str) -> str:
    new, old = ours.totals[key], other.totals[key]
    what = expected.words(key)
    whom = _FAIR.get(other.name, "plain top-k")
    if math.isclose(new, old, rel_tol=1e-12):
        return f"This plan has the same {what} as {whom}."
    return f"This plan has {difference(new, old)} {'more' if new > old else 'less'} {what} than {whom}."


def _breaches(top_k: Plan, labels: RuleLabels) -> str:
    if not top_k.broken:
        return "Top-k keeps every limit here."
    rules = [f"{labels.quoted(name)} {extent}".strip() for name, extent in top_k.broken.items()]
    return f"Top-k breaks the {'limits' if len(rules) > 1 else 'limit'} {listed(rules)}, so it is not like for like."


def gain(result: Result, plans: Sequence[Plan], labels: RuleLabels) -> Chapter:
    ours = plans[0]
    slates = "user" in result.outcomes
    key = _measure(ours, slates)
    lead = []
    others = list(plans[1:])
    if key in expected.EXPECTED:
        others.reverse()  # plain top-k comes first, as in the tiles
    for other in others:
        sentences = [_against(ours, other, key)] if key and key in other.totals else []
        if slates and not other.proven:
            sentences.append(
                "The search for the most relevant slates stopped early, so there may be more relevant ones."
            )
        if other.name not in _FAIR:
            sentences.append(_breaches(other, labels))
        lead.append(" ".join(sentences))
    if not _fair(plans):
        lead.append(f"{'The search for the most relevant slates' if slates else 'Greedy'} finds no plan in the limits.")
    text_table = _comparison(plans, slates, key == "objective")
    return Chapter("gain", "The gain", list(filter(None, lead)), text_tables=[text_table], notes=_notes(ours, slates))


def _notes(ours: Plan, slates: bool) -> list[str]:
    if not slates:
        return ["Greedy takes the best value for its cost first, and as much of it as fits."]
    how_many = "a full slate of them" if "expected_purchases" in ours.totals else "as many as this plan does"
    notes = [
        f"Plain top-k gives each customer their highest scores among the products that they may be shown, {how_many}, "
        "whatever the limits."
    ]
    if "incremental_profit" in ours.totals:
        notes.append("Incremental profit is expected profit, less what the same products would earn with no pick.")
    elif "expected_profit" in ours.totals:
        notes.append(
            "Expected profit is each pick's profit times the chance that it is bought. It includes what customers "
            "would buy without these slates, so only an A/B test can show what the slates add."
        )
    elif ours.totals.keys() & {"profit", "revenue"}:
        notes.append(
            "Profit and sales count every pick as bought. Profit × score is the expected profit if a score is the "
            "chance of a sale. Neither is a forecast, nor an A/B test."
        )
    return notes


def _comparison(plans: Sequence[Plan], slates: bool, with_objective: bool) -> TextTable:
    def each(key: str) -> Floats:
        return np.array([plan.totals.get(key, np.nan) for plan in plans], dtype=float)

    rows = [("Objective", each("objective"), 2)] if with_objective else []
    if not slates:
        rows += [("Profit", each("profit"), 2), ("Cost", each("cost"), 2)]
        rows += [("Units", each("units"), 0), ("Products", each("picks"), 0)]
    elif "expected_purchases" in plans[0].totals:
        rows += [(expected.words(key).capitalize(), each(key), 2) for key in expected.EXPECTED]
    else:
        rows += [
            ("Profit", each("profit"), 2),
            ("Profit × score", np.array([plan.total("profit", "score") for plan in plans]), 2),
            ("Sales", each("revenue"), 2),
        ]
    if slates:
        mean_score = np.array([plan.total("score") for plan in plans]) / np.maximum(each("units"), 1)
        rows += [("Mean score", mean_score, 3), ("Picks", each("picks"), 0)]
    cells = []
    for name, values, places in rows:
        if not np.isnan(values).any():
            cells.append([name, *column(values, places if values.max() < 1e5 else 0)])
    cells.append(["Rules broken", *(str(len(plan.broken)) for plan in plans)])
    return TextTable.of("", cells, ["", *(plan.name for plan in plans)])


def price_mix(plans: Sequence[Plan]) -> Chapter | None:
    """How each plan's units spread over bands of price, or of cost if there are no prices."""
    key = next((key for key in ("price", "cost") if all(key in plan.picks for plan in plans)), None)
    if key is None:
        return None
    priced = [plan.picks[[key, "quantity"]].dropna().to_numpy(dtype=float).T for plan in plans]
    if not all(len(prices) for prices, _ in priced):
        return None
    bands = Bands.rounded(np.concatenate([prices for prices, _ in priced]), _BANDS)
    bars = {}
    for plan, (prices, units) in zip(plans, priced, strict=True):
        shares = np.bincount(bands.of(prices), units, len(bands.names)) / units.sum()
        bars[plan.name] = (shares, _colour(plan, plans))
    means = column([float(np.average(prices, weights=units)) for prices, units in priced], 2)
    others = [f"{mean} for {plan.name.lower()}" for plan, mean in zip(plans[1:], means[1:], strict=True)]
    lead = f"The mean {key} of a unit is {means[0]}" + (f", against {listed(others)}." if others else ".")
    share_columns = {name: map(percent, shares) for name, (shares, _) in bars.items()}
    table = TextTable.of_columns("", {key: bands.names} | share_columns)
    chart = Chart.of(charts.shares(bands.names, bars, key.capitalize()), f"The share of units in each band of {key}")
    return Chapter("prices", f"The {key} mix", [lead], chart, [table])


def _colour(plan: Plan, plans: Sequence[Plan]) -> str:
    ours, fair, top_k = charts.COLOURS
    if plan is plans[0]:
        return ours
    return fair if plan.name in _FAIR else top_k
