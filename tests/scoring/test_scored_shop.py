"""What `score` gives a shop beside its scores: the model, the demand, the reasons and the customers' columns."""

import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import optrec
from optrec import InputError, Model, Receipts, Scorer, synthetic
from optrec.scoring.fitted import Fitted

TILL = synthetic.receipts(300, 150, 15_000)


@pytest.fixture(scope="module")
def shop():
    return optrec.score(Receipts(*TILL))


def test_beta_is_the_largest_that_keeps_the_relevance(shop):
    beta = shop.model["parameters"]["beta"]
    top_10 = shop.scores.groupby("user")["score"].nlargest(10).sum()
    kept = optrec.frontier(shop, values=[beta, round(beta + 0.01, 2)])["total_relevance"] / top_10
    assert kept[0] >= 0.975 > kept[1]


def test_beta_is_chosen_on_a_sample_without_scoring_anyone_twice(monkeypatch):
    samples = []
    scored = []
    score_profiles = Fitted.score

    def counting(self, profiles, wanted):
        scored.extend(profiles.user.tolist())
        return score_profiles(self, profiles, wanted)

    def recording(sample, model, slots):
        samples.append(sample.scores)
        return 0.5

    monkeypatch.setattr("optrec.scoring.beta.SAMPLE_USERS", 7)
    monkeypatch.setattr("optrec.scoring.shop.chosen_beta", recording)
    monkeypatch.setattr(Fitted, "score", counting)
    receipts = Receipts(*TILL)
    scores = optrec.score(receipts, "item-cosine", top=5).scores

    assert sorted(scored) == list(range(len(receipts.users)))
    (sample,) = samples
    assert sample["user"].nunique() == 7
    theirs = scores[scores["user"].isin(sample["user"])]
    assert sample["score"].tolist() == theirs["score"].tolist()


def test_the_default_earns_more_than_a_plain_top_10():
    metrics = optrec.evaluate(Receipts(*TILL)).metrics.set_index(["metric", "policy"])
    assert metrics.loc[("realised_profit", "balanced"), "change_low"] > 0


def test_a_folder_gives_what_the_instance_does(shop, tmp_path):
    stored = optrec.score(Receipts(*TILL), out=tmp_path)
    assert stored.chances == shop.chances
    assert shop.chances.if_shopping
    assert optrec.solve(stored).summary["expected_profit"] == optrec.solve(shop).summary["expected_profit"]


def test_a_folder_of_format_1_has_chances_and_names_the_source_of_its_demand(tmp_path):
    optrec.score(Receipts(*TILL), out=tmp_path)
    record = json.loads((tmp_path / "scoring.json").read_text())
    later_keys = ("chances", "horizon", "horizon_in_days", "shopping_share", "beta")
    (tmp_path / "scoring.json").write_text(json.dumps({key: record[key] for key in record if key not in later_keys}))
    pd.read_csv(tmp_path / "items.csv").drop(columns=["demand", "reach"]).to_csv(tmp_path / "items.csv", index=False)
    assert optrec.read(tmp_path).chances.horizon == record["horizon"]
    summary = optrec.solve(tmp_path, Model.load("selection", capital=10)).summary
    assert summary["parameters"]["demand"]["from"].endswith("scores.csv")


def test_edited_scores_keep_their_horizon_once_they_are_said_to_be_chances(shop, cli, tmp_path):
    optrec.score(Receipts(*TILL), out=tmp_path / "shop")
    scores = tmp_path / "shop" / "scores.csv"
    pd.read_csv(scores)[1:].to_csv(scores, index=False)
    assert optrec.read(tmp_path / "shop").chances is None
    assert optrec.read(tmp_path / "shop", chances=True).chances == shop.chances
    assert optrec.read(tmp_path / "shop", horizon=7).chances.if_shopping
    TILL.lines[TILL.lines["time"] >= "2026-12-01"].to_csv(tmp_path / "later.csv", index=False)
    command = ("evaluate", tmp_path / "later.csv", "--instance", tmp_path / "shop", "--resamples", "0")
    assert "no known horizon" in cli(*command)[1]
    assert "converted to the held-out period" in cli(*command, "--chances")[1]


def test_without_profits_the_budget_is_still_what_a_customer_can_afford():
    lines = TILL.lines[["user", "item", "time"]]
    shop = optrec.score(Receipts(lines, TILL.items[["item", "price"]], TILL.users[["user"]].assign(budget=3)))
    picks = optrec.solve(shop).picks
    assert picks["price"].max() <= 3
    assert (picks.groupby("user").size() == 10).all()


def test_demand_is_the_units_sold_in_the_horizon():
    rows = [
        ("u", "milk", "2026-01-01", 50),  # before the horizon
        ("u", "milk", "2026-03-01", 4),
        ("v", "milk", "2026-03-02", 3),
        ("v", "milk", "2026-03-03", -1),
        (None, "milk", "2026-03-03", 5),
        (None, "milk", "2026-03-04", -2),
        ("v", "tea", "2026-03-04", 1),
        ("w", "jam", "2026-01-01", 1),
    ]
    lines = pd.DataFrame(rows, columns=["user", "item", "time", "quantity"]).assign(price=2)
    shop = optrec.score(lines, horizon=7, margin=0.5)
    assert shop.items[["item", "demand", "reach"]].to_numpy().tolist() == [
        ["jam", 0, 0],
        ["milk", 9, 1],
        ["tea", 1, 0.5],
    ]
    plan = optrec.solve(shop, Model.load("selection", capital=100))
    assert plan.picks[["item", "quantity"]].to_numpy().tolist() == [["milk", 9], ["tea", 1]]
    listed = pd.DataFrame({"item": ["jam", "milk", "tea"], "demand": [7, 8, 9]})
    assert optrec.score(Receipts(lines, listed), horizon=7).items["demand"].tolist() == [7, 8, 9]


def grocer():
    """Everyone buys bananas and something else. Those who buy pasta buy sauce, but for the cook, who has none yet."""
    rng = np.random.default_rng(0)
    rows = [(f"c{user}", item) for user in range(200) for item in ("bananas", f"other{rng.integers(20)}")]
    rows += [(f"c{user}", item) for user in range(30) for item in ("pasta", "sauce")]
    return pd.DataFrame([*rows, ("cook", "bananas"), ("cook", "pasta"), ("ape", "bananas")], columns=["user", "item"])


@pytest.mark.parametrize("method", ["blend", "ease", "item-cosine", "user-cosine"])
def test_a_reason_makes_the_pick_unusually_likely(method):
    scores = Scorer(method).fit(grocer()).score(["cook", "ape"]).dropna()
    assert scores[["user", "item", "because"]].to_numpy().tolist() == [["cook", "sauce", "pasta"]]


def test_a_repeat_is_its_own_reason():
    shop = optrec.score(grocer(), "item-cosine", repeats=True)
    slate = optrec.explain(shop, user="cook").text_tables()[0]
    reasons = {row[0]: row[slate.header.index("because")] for row in slate.rows}
    assert [reasons[item] for item in ("bananas", "pasta", "sauce")] == ["you buy this"] * 2 + ["you bought pasta"]


def test_another_product_of_the_same_name_is_not_called_the_pick():
    names = pd.DataFrame({"item": grocer()["item"].unique()})
    names["name"] = names["item"].replace({"sauce": "pasta"})
    slate = optrec.explain(optrec.score(Receipts(grocer(), names), "item-cosine"), user="cook").text_tables()[0]
    assert slate.rows[0][slate.header.index("because")] == "you bought one like it"


def test_fuel_is_stocked_but_not_offered_and_cheese_by_the_gram_is_both():
    lines = TILL.lines[["user", "item", "time", "quantity", "amount"]]
    some = lines[::20]
    fuel = some.assign(item="fuel", quantity=30_000, amount=60)
    cheese = some.assign(item="cheese", quantity=200, amount=3)
    shop = optrec.score(pd.concat([lines, fuel, cheese]), margin=0.3, repeats=True)
    assert shop.items.set_index("item")["price"][["fuel", "cheese"]].tolist() == [60, 3]
    assert set(shop.scores["item"]) & {"fuel", "cheese"} == {"cheese"}


def test_a_folder_holds_only_the_customers_columns_that_are_used_or_named(tmp_path):
    users = TILL.users.assign(email="someone@example.com", phone=5550100, town="Leeds", age=40, beta=0.3, most=2)

    def columns(**keywords):
        optrec.score(Receipts(TILL.lines, TILL.items, users), "item-cosine", top=5, out=tmp_path, **keywords)
        assert not any(b"example.com" in file.read_bytes() for file in tmp_path.iterdir() if file.is_file())
        return set(pd.read_csv(tmp_path / "users.csv")) - {"user", "budget", "segment", "beta"}

    assert columns() == set()
    assert columns(keep=["Age"], user_groups=["town"]) == {"age", "town"}
    (tmp_path / "model.toml").write_text('extends = "balanced"\n[limits.few]\nper = ["user"]\nmax = "most"\n')
    assert columns() == {"most"}
    with pytest.raises(InputError, match="no column 'aeg'"):
        columns(keep=["aeg"])


def test_overlapping_streams_leave_blas_as_it_was():
    def threads():
        return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]

    scorer = Scorer("ease", threads=2).fit(Receipts(*TILL))
    with threadpool_limits(2, "blas"):
        before = threads()
        first = scorer.stream()
        second = scorer.stream()
        next(first), next(second)
        list(first), list(second)
        assert threads() == before


@pytest.mark.parametrize(("backend", "kept"), [("a_notebooks_backend", "False"), ("svg", "True")])
def test_a_notebooks_backend_does_not_stop_a_report(backend, kept):
    script = (
        "import optrec; optrec.report('picnic', points=2); import matplotlib; "
        "print(dict.get(matplotlib.rcParams, 'backend') == 'svg')"
    )
    run = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | {"MPLBACKEND": backend}, capture_output=True, text=True
    )
    assert (run.returncode, run.stdout.strip()) == (0, kept)
