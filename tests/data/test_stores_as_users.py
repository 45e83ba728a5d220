"""Candidates with no score, and users with no scores table."""

import pandas as pd
import pytest

import optrec
from optrec import InputError, Instance, Model
from optrec.data import files, instance
from optrec.solving.partitions import cut

ITEMS = pd.DataFrame({"item": ["jam", "rice", "tea"], "profit": [3, 2, 4], "price": 9, "space": [2, 1, 3]})
STORES = pd.DataFrame({"user": ["Leeds", "York"], "shelf": [3, 4]})
RANGE = pd.DataFrame({"user": ["Leeds", "Leeds", "York"], "item": ["rice", "tea", "jam"], "demand": [3, 1, 5]})
MODEL = Model.define(maximize="profit").limit("shelf", sum="space", per=["user"], max="shelf")


def pairs(result):
    return sorted(zip(result.picks["user"], result.picks["item"], strict=True))


@pytest.fixture
def folder(tmp_path):
    ITEMS.to_csv(tmp_path / "items.csv", index=False)
    STORES.to_csv(tmp_path / "users.csv", index=False)
    return tmp_path


def test_every_item_is_offered_to_every_user(any_solver):
    result = optrec.solve(Instance(ITEMS, STORES), MODEL, solver=any_solver)
    assert pairs(result)[:2] == [("Leeds", "jam"), ("Leeds", "rice")]
    assert "relevance" not in result.summary
    assert "every item is a candidate for every user" in result.summary["notes"][0]


def test_exclusions_hold_with_no_scores_table():
    shop = Instance(ITEMS, STORES, exclusions={"user": ["Leeds"], "item": ["rice"]})
    assert pairs(optrec.solve(shop, MODEL)) == [("Leeds", "tea"), ("York", "rice"), ("York", "tea")]
    with pytest.raises(InputError, match="no scores to ban"):
        optrec.solve(shop, Model.load("selection", capital=10))


def test_candidates_need_no_score_even_on_disk(folder, monkeypatch):
    model = Model.define(maximize="profit", copies="demand").limit("shelf", sum="space", per=["user"], max="shelf")
    assert optrec.solve(Instance(ITEMS, STORES, RANGE), model).objective == 6 + 6
    RANGE.to_parquet(folder / "scores.parquet")
    monkeypatch.setattr(files, "STREAMED_ROWS", 1)
    monkeypatch.setattr(cut, "PARTITION_ROWS", 2)
    assert optrec.solve(folder, model).objective == 6 + 6


def test_a_model_that_uses_score_says_what_is_missing(folder):
    with pytest.raises(InputError, match=r"the instance has none\. Add scores\.csv"):
        optrec.solve(folder, "win-win")
    with pytest.raises(InputError, match=r"there is no 'score' column.*--column score=HEADER"):
        optrec.solve(Instance(ITEMS, STORES, RANGE), "win-win")
    with pytest.raises(InputError, match="there is no 'score' column"):
        Instance(ITEMS, STORES, RANGE, chances=True)


def test_too_many_implied_candidates_are_refused(monkeypatch):
    monkeypatch.setattr(instance, "MAX_IMPLIED_CANDIDATES", 5)
    with pytest.raises(InputError, match="2 users and 3 items make 6 candidates"):
        optrec.solve(Instance(ITEMS, STORES), MODEL)


def test_the_analyses_work_or_say_what_they_need():
    shop = Instance(ITEMS, STORES)
    assert optrec.check(shop, optrec.solve(shop, MODEL), MODEL).ok
    assert optrec.explain(shop, MODEL, user="Leeds", item="tea").item["cost"][0] == 1
    assert optrec.explain(shop, MODEL).limits["cost"].tolist() == [18 - 11]
    assert optrec.frontier(shop, MODEL, parameter="shelf", values=[1, 6])["profit"].tolist() == [4, 18]
    assert "How profit moves with shelf" in optrec.report(shop, MODEL, parameter="shelf", values=[1, 6]).html
    assert "no score to set against profit" in optrec.report(shop, MODEL).html
    with pytest.raises(InputError, match="no 'score' column"):
        optrec.pareto(shop, MODEL, user="Leeds")


def test_a_recommender_needs_scores_only_if_its_model_does():
    assert optrec.Recommender(ITEMS, MODEL)(["jam", "rice", "tea"], shelf=3).items == ["jam", "rice"]
    with pytest.raises(InputError, match="uses score"):
        optrec.Recommender(ITEMS, "win-win")(["jam"])


def test_the_command_line(folder, cli):
    (folder / "model.toml").write_text('maximize = "profit"\n[limits.size]\nper = ["user"]\nmax = 1\n')
    code, output, _ = cli("solve", folder, "--by", "item")
    assert code == 0
    assert "slates for 2 of 2 users" in output
    assert "York" in cli("explain", folder, "--user", "York")[1]
