"""An evaluation compares like with like: the same users, the same kind of purchase, and the same period."""

import pandas as pd
import pytest

import optrec
from optrec import Receipts, Scorer, synthetic

RECEIPTS = Receipts(*synthetic.receipts(1_500, 300, 60_000, seed=5))
SPLIT = "2026-12-03"


@pytest.fixture(scope="module")
def parts():
    return RECEIPTS.split(SPLIT)


def test_two_parts_of_one_policy_are_alike(parts):
    picks = Scorer("item-cosine").fit(parts[0]).score(top=10)
    unclear = 0
    for digit in "0123456789":
        is_small_part = picks["user"].str.endswith(digit)
        arms = {"most": picks[~is_small_part], "few": picks[is_small_part]}
        evaluation = optrec.evaluate(parts[1], picks=arms, held_out=True, resamples=200)
        change = evaluation.metrics.set_index(["metric", "policy"]).loc["precision", "few"]
        unclear += change["change_low"] < 0 < change["change_high"]
    assert unclear >= 8  # a 95% interval misses now and then
    assert evaluation.table.loc["served"].sum() == pytest.approx(1)
    assert evaluation.users["user"].is_unique


@pytest.mark.parametrize("order", [["all", "few"], ["few", "all"]])
def test_a_part_is_compared_with_the_same_users_of_the_whole(parts, order):
    picks = Scorer("bestsellers").fit(parts[0]).score(top=10)
    arms = {"all": picks, "few": picks[picks["user"].str.endswith("7")]}
    metrics = optrec.evaluate(parts[1], picks={name: arms[name] for name in order}, held_out=True).metrics
    assert not metrics.query("metric == 'precision'")[["change", "change_low", "change_high"]].any(axis=None)
    assert metrics.query("metric == 'coverage'")["change"].isna().tolist() == [False, True]


def test_a_result_answers_for_the_users_that_it_left_unserved():
    items = pd.DataFrame({"item": ["a"], "price": 5, "profit": 1})
    users = pd.DataFrame({"user": ["u", "v"], "budget": [9, 1]})
    shop = optrec.Instance(items, users, users[["user"]].assign(item="a", score=0.5))
    bought = users[["user"]].assign(item="a")
    assert optrec.evaluate(bought, [], picks=optrec.solve(shop), instance=shop).table["picks"]["precision"] == 0.5


def test_picks_of_repeats_make_repeats_count(parts):
    usual = parts[0].purchases.groupby(["user", "item"]).size().reset_index(name="score")
    keywords = {"picks": {"usual": usual}, "split": SPLIT, "method": "bestsellers", "resamples": 0}
    evaluation = optrec.evaluate(RECEIPTS, [], **keywords)
    assert evaluation.table["usual"]["precision"] > 0.1
    assert "repeats included" in evaluation.headline
    refused = optrec.evaluate(RECEIPTS, [], repeats=False, **keywords)
    assert refused.table["usual"]["precision"] == 0
    assert any("had bought before" in line for (line,) in refused.text_tables()[0].rows)


@pytest.mark.parametrize(("horizon", "split"), [(56, "2026-12-17"), (14, "2026-11-05")])
def test_expected_profit_is_for_the_held_out_period(horizon, split):
    table = optrec.evaluate(RECEIPTS, split=split, horizon=horizon, resamples=0).table
    assert table.loc["expected_profit"].tolist() == pytest.approx(table.loc["realised_profit"].tolist(), rel=0.2)
