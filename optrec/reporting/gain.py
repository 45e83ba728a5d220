"""The head of the page, and the chapters that set the plan against its baselines."""

import math
from collections.abc import Sequence

import numpy as np

from optrec.analysis.bands import Bands
from optrec.analysis.baselines import Plan
from optrec.analysis.presentation import difference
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


def _measure(plan: Plan, slates: bool) -> str | None:
    """What the gain is counted in. Slates for relevance have another objective, so only their profit compares."""
    if slates:
        return expected.leading_profit(plan.totals)
    return "profit" if plan.totals.get("profit") == plan.totals["objective"] else "objective"


def _fair(plans: Sequence[Plan]) -> Plan | None:
    return next((plan for plan in plans if plan.name in _FAIR), None)


def _money(value: float) -> str:
    return number(value, 0 if abs(value) >= 10_000 else 2 if abs(value) >= 0.01 else None)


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
        spend = [Tile("Cost", _money(summary["cost"]), "of the stock")] if "cost" in summary else []
        return [*found, Tile("Products", f"{summary['picks']:,}", f"in {counted(summary['units'], 'unit')}"), *spend]
    if (other := baselines.get("Gain")) and other.total("score") > 0:
        kept = percent(ours.total("score") / other.total("score"))
        found.append(Tile("Relevance kept", kept, f"of the scores of {_called(other)}"))
    served = Tile("Served", f"{totals_of(result)['reached']:,}", f"of {counted(len(result.outcomes), 'customer')}")
    return [*found, served]


def _headline_baselines(plans: Sequence[Plan], key: str) -> dict[str, Plan]:
    """By the title of their tiles.

    An expected gain is over plain top-k, as that is what `evaluate` can check. If top-k breaks a limit, a second tile
    compares like with like.
    """
    fair, plain = _fair(plans), plans[-1]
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
    what, whom = expected.words(key), _FAIR.get(other.name, "plain top-k")
    if math.isclose(new, old, rel_tol=1e-12):
        return f"This plan has the same {what} as {whom}."
    return f"This plan has {difference(new, old)} {'more' if new > old else 'less'} {what} than {whom}."


def _breaches(top_k: Plan, labels: RuleLabels) -> str:
    if not top_k.broken:
        return "Top-k keeps every limit here."
    rules = [f"{labels.quoted(name)} {extent}".strip() for name, extent in top_k.broken.items()]
    return f"Top-k breaks the {'limits' if len(rules) > 1 else 'limit'} {listed(rules)}, so it is not like for like."


def gain(result: Result, plans: Sequence[Plan], labels: RuleLabels) -> Chapter:
    ours, slates = plans[0], "user" in result.outcomes
    key = _measure(ours, slates)
    lead = []
    for other in plans[:0:-1] if key in expected.EXPECTED else plans[1:]:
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
    cells = [
        [name, *column(row, places * int(row.max() < 1e5))] for name, row, places in rows if not np.isnan(row).any()
    ]
    cells.append(["Rules broken", *(str(len(plan.broken)) for plan in plans)])
    return TextTable.of("", cells, ["", *(plan.name for plan in plans)])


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
    text_table = TextTable.of_columns(
        "", {str(key): bands} | {name: map(percent, shares) for name, (shares, _) in bars.items()}
    )
    chart = Chart.of(charts.shares(bands, bars, str(key).capitalize()), f"The share of units in each band of {key}")
    return Chapter("prices", f"The {key} mix", [lead], chart, [text_table])
