"""The objective is the realised profit for each customer, by `optrec evaluate` with no options: the last fifth of the
purchases is held out, and the default model meets a plain top 10 of the same scores. This is offline, and no A/B test.
The Complete Journey is without fuel, and has synthetic margins of 10 to 50%, drawn for each category. Times are of the
whole evaluation. The note has the gain with its paired 95% interval, the gain that the report expects from the earlier
receipts alone, and the precision as a share of the top 10's.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import optrec
from benchmarks import optional
from benchmarks.complete_journey import journey
from benchmarks.meter import measured
from benchmarks.records import Entry, ObjectiveAndBound, Row, answers
from benchmarks.setting import Setting
from optrec import synthetic
from optrec.analysis.baselines import top_k
from optrec.analysis.solve_settings import SolveSettings
from optrec.model.scope import Scope
from optrec.solving.pipeline import default_model

_WEEKS = ((1, 26), (14, 39), (27, 52))


def rows(setting: Setting) -> Iterator[Row]:
    till = synthetic.receipts(*setting.pick((200, 100, 8_000), (2_000, 1_000, 100_000), (2_000, 1_000, 100_000)))
    yield _row("synthetic grocer", optrec.Receipts(*till))
    if setting.size != "tiny" and optional.has(optional.JOURNEY):
        for seed, (first, last) in enumerate(_WEEKS[: setting.pick(0, 1, None)]):
            receipts = _grocer(first, last, seed)
            yield _row(f"Complete Journey, weeks {first} to {last}", receipts)
            yield _row(f"Complete Journey, weeks {first} to {last}, repeats", receipts, repeats=True)
    if retail := setting.folder("retail"):
        electronics = retail / "electronics"
        lists = {"items": electronics / "Products.csv", "users": electronics / "Customers.csv"}
        yield _row("electronics", optrec.Receipts.read(electronics / "Sales.csv", **lists))  # type: ignore[arg-type]
        yield _row("superstore", optrec.Receipts.read(retail / "superstore"))
        yield _row("online-retail, a margin of 30%", optrec.Receipts.read(retail / "online-retail"), margin=0.3)


def _grocer(first_week: int, last_week: int, seed: int) -> optrec.Receipts:
    products = journey("products")
    is_fuel = (products["department"] == "FUEL") | products["product_type"].str.contains("GASOLINE", na=False)
    products = products[~is_fuel]
    category, names = products["product_category"].fillna("").factorize(sort=True)
    by_category = np.random.default_rng(seed).uniform(0.1, 0.5, len(names))
    margins = products[["product_id"]].assign(margin=by_category[category])
    lines = journey("transactions").query(f"{first_week} <= week <= {last_week}").merge(margins)
    lines["profit"] = lines["sales_value"] * lines.pop("margin")
    return optrec.Receipts(lines, products)


def _row(case: str, receipts: optrec.Receipts, **scoring: Any) -> Row:
    evaluation, cost = measured(partial(optrec.evaluate, receipts, **scoring))
    metrics = evaluation.metrics.set_index("metric")
    plain, ours = metrics.loc[["realised_profit"]].to_dict("records")
    base = abs(plain["value"])
    gain = ours["change"] / base
    low = ours["change_low"] / base
    high = ours["change_high"] / base
    plain_precision, precision = metrics.loc[["precision"], "value"].to_numpy()
    assert evaluation.instance is not None
    note = (
        f"{gain:+.1%} ({low:+.1%} to {high:+.1%}); expected {_expected_gain(evaluation.instance):+.1%}; "
        f"precision {precision / plain_precision:.1%}"
    )
    peer = Entry("a plain top 10", cost, answers([ObjectiveAndBound(plain["value"])]))
    entry = Entry("optrec", cost, answers([ObjectiveAndBound(ours["value"])]))
    return Row(case, entry, [peer], note, by_objective=True)


def _expected_gain(shop: optrec.Instance) -> float:
    """The report's headline."""
    model = default_model(shop)
    result = optrec.solve(shop, model)
    plain = top_k(Scope(shop, model), result, SolveSettings.of({})).totals["expected_profit"]
    return float(result.summary["expected_profit"] - plain) / abs(plain)
