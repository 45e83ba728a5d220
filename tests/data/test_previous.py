"""The picks of earlier runs, as columns and as changes."""

import json

import pandas as pd
import pytest

import optrec
from optrec import InputError, Instance, Model
from optrec.data import files
from optrec.solving.partitions import cut

ITEMS = pd.DataFrame({"item": ["=jam", "rice", "tea"], "profit": [10, 7, 9], "cost": 1})
SCORES = pd.DataFrame({"user": ["ann"] * 3 + ["bo"] * 2, "item": ["=jam", "rice", "tea", "rice", "tea"], "score": 1})
FATIGUE = Model.define(maximize="profit * 0.8 ** previous", parameters={"previous": 0})
FATIGUE = FATIGUE.limit("size", per=["user"], max=1)
LAST_WEEK = pd.DataFrame({"user": ["ann", "ann", "bo", "bo", "cy"], "item": ["tea", "gone", "=jam", "tea", "tea"]})


def changes(result):
    return [result.summary[key] for key in ("kept", "added", "dropped")]


def test_fatigue_turns_the_slates_over():
    weeks = []
    for _ in range(4):
        weeks.append(optrec.solve(Instance(ITEMS, scores=SCORES, previous=weeks), FATIGUE))
    assert [week.picks["item"][0] for week in weeks] == ["=jam", "tea", "=jam", "tea"]
    assert weeks[3].picks["value"].tolist() == [7.2, 5.76]
    assert "kept" not in weeks[0].summary


def test_the_columns_count_runs_and_the_latest_units():
    scores = pd.DataFrame({"user": "ann", "item": ["rice", "tea", "tea"], "option": [None, "big", "small"]})
    first = {"user": ["ann"] * 3, "item": ["tea", "tea", "rice"], "quantity": [1, 1, 0]}
    second = {"user": ["ann"] * 2, "item": ["tea", "rice"], "option": ["small", "sack"], "quantity": [3, 2]}
    found = Instance(ITEMS, scores=scores, previous=[first, second]).scores
    assert found["previous"].tolist() == [1, 2, 2]
    assert found["previous_quantity"].tolist() == [0, 0, 3]


@pytest.mark.parametrize("place", ["whole", "partitions", "disk", "no scores"])
def test_what_is_no_longer_a_candidate_is_dropped(place, tmp_path, monkeypatch):
    ITEMS.to_csv(tmp_path / "items.csv", index=False)
    if place == "no scores":
        SCORES[["user"]].drop_duplicates().to_csv(tmp_path / "users.csv", index=False)
    else:
        SCORES.to_parquet(tmp_path / "scores.parquet")
    monkeypatch.setattr(cut, "PARTITION_ROWS", 100 if place == "whole" else 2)
    monkeypatch.setattr(files, "STREAMED_ROWS", 1 if place == "disk" else 100)
    result = optrec.solve(optrec.read(tmp_path, previous=LAST_WEEK), FATIGUE)
    assert result.picks["value"].tolist() == [10, 8 if place == "no scores" else 7.2]
    assert changes(result) == [1, 1, 4]
    assert any("no longer known in 2 previous picks" in note for note in result.summary["notes"])


def test_a_cap_on_changes_in_a_selection():
    model = Model.load("selection", capital=2).limit("changes", sum="previous == 0", max=1)
    shop = Instance(ITEMS, previous={"item": ["rice", "gone"]})
    result = optrec.solve(shop, model)
    assert result.picks["item"].tolist() == ["=jam", "rice"]
    assert changes(result) == [1, 1, 1]
    page = optrec.report(shop, model, points=2).html
    assert "keeps 1 product, adds 1 and drops 1" in page
    assert "drop: no longer a candidate" in page


def test_the_report_counts_as_the_summary_does():
    page = optrec.report(Instance(ITEMS, scores=SCORES, previous=LAST_WEEK), FATIGUE, points=2).html
    assert "keeps 1 pick, adds 1 and drops 4" in page
    assert "3 are no longer among the candidates" in page


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_a_result_may_replace_the_one_that_it_follows(format, cli, tmp_path):
    ITEMS.to_csv(tmp_path / "items.csv", index=False, sep=";")
    SCORES.to_csv(tmp_path / "scores.csv", index=False, sep=";")
    (tmp_path / "model.toml").write_text('maximize = "profit"')
    solve = ["solve", tmp_path, "--separator", ";", "--out", tmp_path / "plan", "--out-format", format]
    assert cli(*solve)[0] == 0
    assert "keeps 5, adds 0, drops 0" in cli(*solve, "--previous", tmp_path / "plan")[1]
    assert json.loads((tmp_path / "plan/summary.json").read_text())["kept"] == 5


@pytest.mark.parametrize(
    ("previous", "model", "words"),
    [
        ({"user": ["ann"], "item": ["Tea"]}, FATIGUE, "Did you mean 'tea'"),
        ({"user": ["zed"], "item": ["tea"]}, FATIGUE, "no row matches"),
        ({"user": ["ann"], "item": ["tea"], "quantity": [-1]}, FATIGUE, "0 or more"),
        ({"item": ["tea"]}, FATIGUE, "no user column"),
        ([{"item": ["tea"]}, LAST_WEEK], FATIGUE, "of one kind"),
        (LAST_WEEK, "selection", "Give a selection's picks"),
        ("nowhere.csv", FATIGUE, "no such file"),
        (None, Model.define(maximize="previous"), "with --previous"),
    ],
)
def test_mistakes_are_named(previous, model, words):
    with pytest.raises(InputError, match=words):
        optrec.solve(Instance(ITEMS, scores=SCORES, previous=previous), model)


def test_a_column_of_the_same_name_is_not_hidden():
    with pytest.raises(InputError, match="would hide"):
        Instance(ITEMS, scores=SCORES.assign(previous=1), previous=LAST_WEEK)


def test_check_takes_a_results_folder_too(tmp_path):
    optrec.solve("picnic", out=tmp_path / "plan")
    assert optrec.check("picnic", tmp_path / "plan").ok
