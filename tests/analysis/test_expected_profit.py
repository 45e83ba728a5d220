"""Where scores are chances, every output leads with expected profit. The figures are worked by hand."""

import json
import math

import pandas as pd
import pytest

import optrec
from optrec import InputError, Instance, Model, synthetic
from optrec.solving.partitions import cut
from tests.model.test_library import coupons
from tests.reporting.test_report import text

ITEMS = pd.DataFrame(
    {
        "item": ["bread", "cigars", "wine"],
        "category": ["food", "tobacco", None],
        "price": [2, 20, 10],
        "profit": [1, 8, 5],
    }
)
SCORES = ITEMS[["item"]].assign(user="u", score=[0.5, 0.6, 0.2])
ONE_PICK = Model.load("expected-profit", slots=1, budget=100)
NO_TOBACCO = Model.define(extends="expected-profit", where="category != 'tobacco'").set(slots=1, budget=100)


def shop(**meaning):
    return Instance(ITEMS, scores=SCORES, **{"horizon": 28} | meaning)


def test_the_summary_and_the_picks():
    result = optrec.solve(shop(), ONE_PICK.set(slots=2))
    totals = [result.summary[f"expected_{key}"] for key in ("profit", "revenue", "purchases")]
    assert totals == pytest.approx([0.6 * 8 + 0.2 * 5, 0.6 * 20 + 0.2 * 10, 0.8])
    assert result.picks["expected_profit"].tolist() == [4.8, 1]
    assert "5.80 on sales of 14.00, in 28 days" in result._repr_html_()
    assert "if every pick is bought" not in result._repr_html_()


def test_scores_are_no_chances_unless_someone_says_so():
    result = optrec.solve(shop(horizon=None), ONE_PICK)
    assert "expected_profit" not in [*result.summary, *result.picks]


def test_a_folder_can_say_so_and_then_gets_the_balanced_model(cli, tmp_path):
    ITEMS.to_csv(tmp_path / "items.csv", index=False)
    SCORES.to_csv(tmp_path / "scores.csv", index=False)
    assert "(balanced, " in cli("solve", tmp_path, "--set", "budget=10", "--horizon", "7")[1]
    (tmp_path / "scoring.json").write_text(json.dumps({"horizon": 7}))
    assert "1.50 on sales of 3.00, in 7 days" in cli("solve", tmp_path, "--set", "budget=10")[1]
    assert "(win-win, " in cli("solve", tmp_path, "--set", "budget=10", "--no-chances")[1]


def test_the_frontier_and_the_pareto_set():
    """Bread is bought most, and wine is expected to earn most. By plain profit, wine would look five times better."""
    curve = optrec.frontier(shop(), NO_TOBACCO, values=[0, 1])
    assert (curve.attrs["y"], curve["expected_profit"].tolist()) == ("expected_profit", [0.5, 1])
    slates = optrec.pareto(shop(), NO_TOBACCO, user="u")
    assert slates[["expected_profit", "profit"]].to_numpy().tolist() == [[0.5, 1], [1, 5]]


def test_explanations():
    assert "with an expected profit of 4.8." in str(optrec.explain(shop(), ONE_PICK, user="u"))
    costs = optrec.explain(shop(), NO_TOBACCO).limits.set_index("limit")["expected_profit"]
    assert costs["where category != 'tobacco'"] == pytest.approx(4.8 - 1)


def test_a_ban_is_no_loss_against_top_k():
    page = optrec.report(shop(), NO_TOBACCO, points=2)
    assert "100.0% more expected profit than plain top-k. Top-k keeps every limit" in text(page, "gain")
    assert "<dd>+100.0%</dd>" in page.html
    evaluation = optrec.evaluate(pd.DataFrame({"user": ["u"], "item": ["cigars"]}), NO_TOBACCO, instance=shop())
    assert evaluation.picks["item"].tolist() == ["bread", "wine"]


def test_a_plan_gets_no_credit_for_the_slots_that_it_leaves_empty():
    """Within 10 it shows wine alone, for 1. A top 2 shows cigars and bread, for 5.3."""
    page = optrec.report(shop(), ONE_PICK.set(slots=2, budget=10), points=2)
    assert "81.1% less expected profit than plain top-k" in text(page, "gain")


def test_a_baseline_may_be_one_number():
    summary = optrec.solve(shop(horizon=None), Model.load("uplift", baseline=0.1, slots=1, budget=100)).summary
    assert summary["incremental_profit"] == pytest.approx((0.6 - 0.1) * 8)


@pytest.mark.parametrize("record", [{"chances": True, "settings": None}, {"files": 3}, {"chances": "maybe"}, [1]])
def test_a_record_that_makes_no_sense_is_refused(record, picnic):
    (picnic / "scoring.json").write_text(json.dumps(record))
    with pytest.raises(InputError, match="chances"):
        optrec.read(picnic)


def test_offers_are_measured_beyond_their_baseline():
    model = Model.load("offers", slots=1, budget=10, campaign_budget=10)
    page = optrec.report(coupons(baseline=[0.6, 0.05]), model, points=2)
    assert page.result.summary["incremental_profit"] == pytest.approx(0.3 * 0.8 - 0.05 * 1.2)
    assert "Incremental profit 0.18 -0.17 -0.17" in text(page, "gain")


def test_totals_by_any_column():
    totals = optrec.solve(shop(), ONE_PICK.set(slots=3), keep=["category"]).totals("category")
    assert totals.index.fillna("blank").tolist() == ["tobacco", "blank", "food"]
    assert totals[["picks", "expected_profit", "revenue"]].to_numpy().tolist() == [
        [1, 4.8, 20],
        [1, 1, 10],
        [1, 0.5, 2],
    ]
    assert "tobacco 1 1 4.80 76.2%" in text(optrec.report(shop(), ONE_PICK.set(slots=3), points=2), "totals")
    with pytest.raises(InputError, match=r"keep=\['category'\]"):
        optrec.solve(shop(), ONE_PICK).totals("category")


def test_a_report_calls_limits_by_their_labels_and_leaves_out_the_structural():
    model = ONE_PICK.limit("again", sum="price", per=["user"], max=10, label="Spend on a slate")
    page = optrec.report(shop(), model, points=2)
    assert "Top-k breaks the limit “Spend on a slate” for 1 customer" in text(page, "gain")
    assert "The dearest limit is “Spend on a slate”. Without it, expected profit would be 380.0% higher" in text(
        page, "limits"
    )
    assert not any(word in text(page, "limits") for word in ("again", "size", "Picks on a slate", "satisfaction"))
    assert page.result.limits["limit"].tolist() == ["budget", "size", "again"]


def test_a_report_with_no_plan_prices_no_limit():
    page = optrec.report(shop(), ONE_PICK.set(budget=1), points=2)
    assert text(page, "limits") == "What holds it back Without “The customer's budget”, there would be a plan."


@pytest.mark.parametrize(("key", "value"), [("label", 3), ("structural", "yes")])
def test_a_label_is_text_and_structural_is_true_or_false(key, value):
    with pytest.raises(InputError, match=f"limits.size.{key} must be"):
        ONE_PICK.limit("size", per=["user"], max=1, **{key: value})


def test_the_tightest_group_is_shown_beside_the_mean():
    items = pd.DataFrame({"item": ["a", "b", "c"], "centre": ["post", "calls", "shut"], "most": [4_400, 300, 0]})
    model = Model.define(candidates="items", maximize=1, copies="if(item == 'a', 3747, 299)")
    result = optrec.solve(Instance(items), model.limit("capacity", per=["centre"], max="most"))
    tightest = result.summary["tightest"]["capacity"]
    assert (tightest["group"], tightest["used"], tightest["max"], tightest["min"]) == ("calls", 299, 300, -math.inf)
    assert "calls: 299 of 300" in result._repr_html_()


def test_partitions_give_the_same_totals_and_tightest_groups(monkeypatch):
    made = synthetic.shop(60, 10, 40)
    instance, model = Instance(made.items, made.users, made.scores, chances=True), Model.load("win-win", slots=3)
    whole = optrec.solve(instance, model).summary
    monkeypatch.setattr(cut, "PARTITION_ROWS", 100)
    parted = optrec.solve(instance, model).summary
    assert parted["expected_profit"] == pytest.approx(whole["expected_profit"])
    assert parted["tightest"] == whole["tightest"]
