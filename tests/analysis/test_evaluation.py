"""Metrics against scikit-learn and by hand, intervals against theory, and the split against leaks."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics as sklearn

import optrec
from optrec import InputError, Instance, Model, synthetic
from optrec.scoring.scorer import Scorer

TILL = synthetic.receipts(60, 40, 3_000, seed=1)
SPLIT = "2026-10-01"
ITEMS = pd.DataFrame({"item": list("abcd"), "price": [1, 2, 4, 8], "profit": [0.5, 1, 1, 6]})
USERS = pd.DataFrame({"user": list("uvwx"), "budget": [3, 9, 0.5, 9], "cohort": ["new", "old", "old", "old"]})
SCORES = USERS[["user"]].merge(ITEMS[["item"]].assign(score=[0.4, 0.3, 0.2, 0.1]), "cross")
SHOP = Instance(ITEMS, USERS, SCORES)
BOUGHT = pd.DataFrame(
    [("u", "a", 1, 3, 2.7), ("u", "a", 2, 1, 1), ("u", "z", 2, 1, 5), ("v", "d", 3, 1, 8), ("w", "b", 4, 1, 2)],
    columns=["user", "item", "basket", "quantity", "amount"],
)


@pytest.fixture(scope="module")
def by_hand():
    """Top-2 shows a and b to all. max-profit shows u b and a, v d and a, and w nothing. x bought nothing."""
    return optrec.evaluate(BOUGHT, "max-profit", instance=SHOP, k=2, bands=[1, 4])


def from_receipts(lines, models=("win-win", "trust"), **keywords):
    receipts = optrec.Receipts(lines, users=TILL.users)
    return optrec.evaluate(receipts, models, split=SPLIT, margin=0.3, method="item-cosine", k=4, **keywords)


@pytest.mark.parametrize(
    ("metric", "top", "model"),
    [
        ("served", 1, 2 / 3),
        ("picks", 2, 4 / 3),
        ("hit_rate", 2 / 3, 2 / 3),
        ("recall", (1 / 2 + 1) / 3, (1 / 2 + 1) / 3),
        ("relevance", 0.35, 1.2 / 4),
        ("expected_profit", 0.5, (0.5 + 0.8) / 3),
        ("realised_profit", (0.5 + 1) / 3, (0.5 + 6) / 3),
        ("expected_gmv", 1, (1 + 1.2) / 3),
        ("gmv", (1 + 2) / 3, (1 + 8) / 3),
        ("paid", (3.7 + 2) / 3, (3.7 + 8) / 3),
        ("order_value", (3.7 + 2) / 3, (3.7 + 8) / 3),
        ("slate_value", 3, 4),
        ("average_price", 1.5, 3),
        ("price_variance", 0.25, (1 + 4 + 25 + 4) / 4),
        ("coverage", 2 / 4, 3 / 4),
        ("gini", 0.5, 0.375),  # shown 0, 0, 3, 3 and 0, 1, 1, 2 times: half the mean difference over the mean
        ("top_share", 0.5, 0.5),
    ],
)
def test_metrics_by_hand(by_hand, metric, top, model):
    assert by_hand.table.loc[metric].tolist() == pytest.approx([top, model])
    assert by_hand.metrics.set_index(["metric", "policy"])["change"][metric].tolist() == pytest.approx([0, model - top])


def test_order_value_is_for_each_basket_that_holds_a_pick():
    assert optrec.evaluate(BOUGHT.assign(basket=1), instance=SHOP, k=2).table["top-2"]["order_value"] == 5.7 / 2


def test_exposure_by_hand(by_hand):
    shares = by_hand.exposure.groupby(["cohort", "policy"])["share"].agg(list)
    assert by_hand.exposure["band"].unique().tolist() == ["up to 1", "1 to 4", "over 4"]
    assert shares["all", "(on offer)"] == [0.25, 0.5, 0.25]
    assert shares["all", "max-profit"] == [0.5, 0.25, 0.25]
    assert shares["cohort new", "max-profit"] == [0.5, 0.5, 0]
    assert shares["cohort old", "max-profit"] == [0.5, 0, 0.5]
    assert shares["cohort old", "(bought)"] == [0, 0.5, 0.5]


@pytest.fixture(scope="module")
def random_case():
    rng = np.random.default_rng(0)
    price, merit, truth = rng.integers(1, 50, 30), rng.random((400, 30)), rng.random((400, 30)) < 0.15
    truth[np.arange(400), rng.integers(0, 30, 400)] = True
    merit += 0.3 * truth
    short = merit > 0.95
    picks = {
        name: pd.DataFrame(np.argwhere(shown), columns=["user", "item"]).assign(score=merit[shown])
        for name, shown in (("ranked", merit > -1), ("short", short))
    }
    items = pd.DataFrame({"item": range(30), "price": price})
    bought = optrec.Receipts(pd.DataFrame(np.argwhere(truth), columns=["user", "item"]), items)
    shown = (-merit).argsort(axis=1).argsort(axis=1) < 5
    return optrec.evaluate(bought, picks=picks, held_out=True, k=5), truth, merit, price, shown, short & shown


def test_metrics_agree_with_scikit_learn(random_case):
    evaluation, truth, merit, price, *shown = random_case
    for policy, picked in zip(("ranked", "short"), shown, strict=True):
        covered = picked.any(axis=1)
        expected = sklearn.precision_recall_fscore_support(truth[covered], picked[covered], average="samples")[:3]
        assert evaluation.table[policy][["precision", "recall", "f1"]].tolist() == pytest.approx(expected)
    assert evaluation.table["ranked"]["ndcg"] == pytest.approx(sklearn.ndcg_score(truth, merit, k=5))
    assert evaluation.table["ranked"]["price_ndcg"] == pytest.approx(sklearn.ndcg_score(truth * price, merit, k=5))
    assert {"relevance", "expected_gmv", "realised_profit"}.isdisjoint(evaluation.table.index)


def test_intervals_agree_with_scipy_and_differences_are_paired(random_case):
    evaluation = random_case[0]
    row = evaluation.metrics.set_index(["metric", "policy"]).loc["recall", "short"]
    ranked, short = evaluation.users.pivot(index="user", columns="policy", values="recall").dropna().to_numpy().T
    for sample, ends in ((short, ["low", "high"]), (short - ranked, ["change_low", "change_high"])):
        low, high = stats.bootstrap([sample], np.mean, method="percentile", random_state=1).confidence_interval
        assert row[ends].tolist() == pytest.approx([low, high], abs=0.08 * (high - low))


def test_only_the_seed_changes_the_intervals():
    first, shuffled = from_receipts(TILL.lines), from_receipts(TILL.lines.sample(frac=1, random_state=0), threads=1)
    for part in ("metrics", "exposure", "picks"):
        pd.testing.assert_frame_equal(getattr(first, part), getattr(shuffled, part), check_exact=True)
    other = from_receipts(TILL.lines, seed=1).metrics
    assert other["value"].equals(first.metrics["value"])
    assert not other["low"].equals(first.metrics["low"])


def test_nothing_in_the_later_part_reaches_scores_prices_budgets_or_picks():
    later, changed = TILL.lines["time"] >= SPLIT, TILL.lines.copy()
    changed.loc[later, "amount"] *= 10
    changed.loc[later, "item"] = changed["item"][later].to_numpy()[::-1]
    returns = TILL.lines[~later][::2].assign(time=TILL.lines["time"].max(), quantity=-1, amount=-1.0)
    first, second = (from_receipts(lines, repeats=True) for lines in (TILL.lines, pd.concat([changed, returns])))
    for role in ("items", "users", "scores"):
        pd.testing.assert_frame_equal(getattr(first.instance, role), getattr(second.instance, role))
    both = first.picks.merge(second.picks, on=["policy", "user", "rank"])
    assert both["item_x"].equals(both["item_y"])
    assert not both["bought_x"].equals(both["bought_y"])


@pytest.mark.parametrize("repeats", [False, True])
def test_a_repeat_purchase_counts_only_if_it_may_be_offered(repeats):
    lines = TILL.lines[TILL.lines["quantity"] > 0]
    before, after = (
        set(zip(part["user"], part["item"], strict=True)) for _, part in lines.groupby(lines["time"] >= SPLIT)
    )
    assert from_receipts(lines, repeats=repeats).summary["purchases"] == len(after if repeats else after - before)


def test_outside_picks_are_ranked_cut_and_priced():
    rows = [("v", "c", 3), ("v", "d", 2), ("v", "new", 1), ("v", "new", 1), ("stranger", "a", 1)]
    evaluation = optrec.evaluate(
        BOUGHT, [], instance=SHOP, k=2, picks={"ours": pd.DataFrame(rows, columns=["user", "item", "rank"])}
    )
    ours = evaluation.picks.query("policy == 'ours'")
    assert ours[["item", "rank", "bought"]].to_numpy().tolist() == [["new", 1, False], ["d", 2, True]]
    assert evaluation.table["ours"][["average_price", "ndcg"]].tolist() == pytest.approx([8, 1 / np.log2(3)])
    assert "ours: no price is known for 1 pick. In sums it counts as 0." in evaluation.summary["notes"]


def test_top_k_takes_scores_of_any_sign_and_a_personal_price_counts():
    scores = SCORES.assign(score=-1e-9 * SCORES["score"], price=7)
    evaluation = optrec.evaluate(BOUGHT, [], instance=Instance(ITEMS, USERS, scores, SCORES[3:4]), k=2)
    assert evaluation.picks.groupby("user")["item"].sum().tolist() == ["cb", "dc", "dc"]
    assert evaluation.table["top-2"]["gmv"] == pytest.approx(7 / 3)
    assert "expected_profit" not in evaluation.table.index


def test_settings_reach_the_models_that_use_them_and_k_follows_the_first():
    models = [Model.load("win-win", beta=0, slots=1), "win-win", "best-service"]
    evaluation = optrec.evaluate(BOUGHT, models, instance=SHOP, settings={"beta": 1})
    mine = evaluation.picks.query("user == 'v'").set_index("policy")["item"].to_dict()
    assert mine == {"top-1": "a", "win-win beta=0 slots=1": "a", "win-win": "d", "best-service": "a"}


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"models": "selection"}, "selects products"),
        ({"models": ["trust", "trust"]}, "are called 'trust'"),
        ({"settings": {"betta": 1}}, "Did you mean 'beta'"),
        ({"cohort": "cohrot"}, "Did you mean 'cohort'"),
        ({"bands": [4, 2]}, "rising"),
        ({"k": 0}, "k is 0"),
        ({"confidence": 95}, "confidence is 95"),
        ({"split": 0.2}, "no time to split"),
        ({"method": "ease"}, "method is for scoring"),
        ({"picks": pd.DataFrame({"user": ["u"], "item": ["A1"]})}, "No item in the picks table"),
        ({"picks": pd.DataFrame({"user": ["u", None], "item": "a"})}, r"row 1 \(item 'a'\): user is empty"),
        ({"picks": pd.DataFrame({"buyer": ["u"], "item": "a"})}, "no 'user' column"),
        ({"instance": None, "held_out": True}, "nothing is left to score"),
        ({"instance": "shop"}, "No item in the held-out receipts"),
        ({"instance": SCORES}, "not a DataFrame"),
        ({"instance": "warehouse"}, "has no scores"),
    ],
)
def test_a_fault_is_named(keywords, message):
    with pytest.raises(InputError, match=message):
        optrec.evaluate(BOUGHT, **{"instance": SHOP} | keywords)


def test_labels_come_from_the_earlier_part():
    late = TILL.lines["time"] > TILL.lines["time"].quantile(0.9)
    labelled = from_receipts(TILL.lines.assign(category=late.map({False: "early", True: "late"})), [])
    assert set(labelled.instance.items["category"]) == {"early"}


def test_a_scorer_that_has_seen_everything_is_refused():
    with pytest.raises(InputError, match="may have seen the held-out"):
        optrec.evaluate(TILL.lines, method=Scorer("bestsellers").fit(TILL.lines))


def test_the_command_line(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TILL.lines.to_csv("lines.csv", index=False)
    TILL.users.to_csv("users.csv", index=False)
    expected = from_receipts(TILL.lines, {"a": Model.load("win-win", beta=0.2)})
    expected.picks.query("policy == 'a'")[["user", "item", "rank"]].to_csv("mine.csv", index=False)
    command = f"evaluate lines.csv --users users.csv --split {SPLIT} --margin 30% --method item-cosine -k 4"
    code, text, _ = cli(*command.split(), "--model", "win-win,beta=0.2", "--picks", "[b]=mine.csv", "--out", "out")
    assert (code, "no A/B test" in text, "[b]" in text) == (0, True, True)
    table = pd.read_csv("out/metrics.csv").pivot(index="metric", columns="policy", values="value")
    for policy in ("win-win beta=0.2", "[b]"):
        assert table[policy].to_dict() == pytest.approx(expected.table["a"].to_dict())
    assert json.loads((tmp_path / "out/summary.json").read_text())["held_out"][0] >= SPLIT
    assert cli("evaluate", "lines.csv", "--held-out", "--picks", "mine.csv", "--resamples", "0")[0] == 0
    assert "it is a file" in cli("evaluate", "lines.csv", "--model", "trust", "--out", "mine.csv")[2]
    assert "one --model for each" in cli("evaluate", "lines.csv", "--model", "win-win,trust")[2]


def test_a_folder_keeps_a_result_of_another_kind_and_loses_stale_tables(by_hand, tmp_path):
    solved = optrec.solve(SHOP, out=tmp_path / "solved")
    with pytest.raises(InputError, match="holds the result of a solve"):
        by_hand.write(tmp_path / "solved")
    assert len(pd.read_csv(tmp_path / "solved/outcomes.csv")) == 4
    by_hand.write(tmp_path / "judged", "parquet")
    by_hand.write(tmp_path / "judged")
    assert {file.suffix for file in (tmp_path / "judged").iterdir()} == {".csv", ".json"}
    with pytest.raises(InputError, match="holds the result of an evaluation"):
        solved.write(tmp_path / "judged")


def test_an_input_is_not_written_over(tmp_path):
    BOUGHT.to_csv(file := tmp_path / "exposure.csv", index=False)
    with pytest.raises(InputError, match="there is an input"):
        optrec.evaluate(BOUGHT, picks=file, instance=SHOP).write(tmp_path)
    assert len(pd.read_csv(file)) == len(BOUGHT)


def test_in_a_notebook():
    page = optrec.evaluate(BOUGHT, {"<i>": Model.load("best-service", budget=99)}, instance=SHOP, k=2)._repr_html_()
    assert ("&lt;i&gt;" in page, "<i>" in page, ">same<" in page, "no A/B test" in page) == (True, False, True, True)
    with pytest.raises(InputError, match="are called"):
        optrec.evaluate(BOUGHT, {"(bought)": "win-win"}, instance=SHOP)


@pytest.mark.parametrize("listed", [False, True])
def test_variants_are_judged_as_one_product(listed):
    items = pd.DataFrame({"item": ["red", "blue", "hat"], "style": ["shirt", "shirt", None]})
    till = pd.DataFrame({"user": list("aaac"), "item": ["red", "blue", "hat", "blue"], "time": [1, 5, 5, 5]})
    scores = pd.DataFrame({"user": ["a", "c"], "item": ["hat", "red"], "score": 0.5})
    found = optrec.evaluate(
        optrec.Receipts(till, items if listed else None),
        [],
        instance=Instance(items, scores=scores),
        split=3,
        variants="style",
    )
    assert (found.summary["purchases"], found.table.loc["recall"].tolist()) == (2, [1])


def test_scores_that_are_no_chances_give_no_expected_profit():
    assert "expected_profit" in from_receipts(TILL.lines).table.index
    assert "expected_profit" not in from_receipts(TILL.lines, calibrate=False).table.index


def test_picks_with_other_headers_and_changed_ids(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "till.csv").write_text("CustomerID,StockCode\nu,007\nu,a\n")
    (tmp_path / "p.csv").write_text("Buyer,StockCode,Position\nu,7,2\nu,a,1\n")
    columns = ["--column", "user=Buyer", "--column", "rank=Position"]
    code, text, _ = cli("evaluate", "till.csv", "--held-out", "--picks", "p.csv", *columns, "--out", "out")
    assert (code, "such as '7', which is not '007'" in " ".join(text.split())) == (0, True)
    assert pd.read_csv("out/picks.csv")["item"].tolist() == ["a", "7"]


def test_two_model_files_of_one_name(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TILL.lines.to_csv("till.csv", index=False)
    (tmp_path / "model.toml").write_text('extends = "win-win"')
    models = ["--model", "bold=model.toml,beta=1", "--model", "mild=model.toml,beta=0"]
    assert cli("evaluate", "till.csv", "--margin", "0.3", "--method", "bestsellers", *models, "--out", "out")[0] == 0
    assert set(pd.read_csv("out/metrics.csv")["policy"]) == {"top-10", "bold", "mild"}


def test_what_was_paid_for_goods_sold_by_measure():
    till = optrec.Receipts({"user": ["u"], "item": ["ham"], "quantity": [500]}, {"item": ["ham"], "price": [0.008]})
    found = optrec.evaluate(till, picks=pd.DataFrame({"user": ["u"], "item": ["ham"]}), held_out=True)
    assert found.table["picks"][["paid", "gmv"]].tolist() == [4, 4]
