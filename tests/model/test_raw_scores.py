"""Ratings, logits and other scores that do not lie within 0 to 1."""

import pandas as pd
import pytest

import optrec
from optrec import InputError, Instance, Model, Recommender

ITEMS = pd.DataFrame({"item": ["best", "middle", "worst"], "price": 1, "profit": 1})


def shop(scores, **keywords):
    return Instance(ITEMS, scores=ITEMS[["item"]].assign(user="u", score=scores), **keywords)


@pytest.mark.parametrize("scores", [[5, 3, 1], [-0.8, -3.4, -6], [0.99, 0.49, -0.01]])
def test_the_refusal_names_a_way_in_that_keeps_the_order(scores):
    model = Model.load("win-win", budget=10)
    with pytest.raises(InputError, match=r"--rescale .*optrec score RECEIPTS --scores"):
        optrec.solve(shop(scores), model)
    picks = optrec.solve(shop(scores), model.rescaled()).picks
    assert picks["item"].tolist() == ["best", "middle", "worst"]
    assert picks["score"].tolist() == [1, 0.5, 0]
    assert Recommender(ITEMS, model.rescaled().set(slots=1))(ITEMS["item"], scores).items == ["best"]


def test_equal_scores_are_all_the_highest():
    picks = optrec.solve(shop([-2, -2, -2]), Model.load("best-service", budget=10).rescaled()).picks
    assert picks["score"].tolist() == [1, 1, 1]


def test_the_command_line_rescales(cli, tmp_path):
    ITEMS.to_csv(tmp_path / "items.csv", index=False)
    shop([5, 3, 1]).scores.to_csv(tmp_path / "scores.csv", index=False)
    assert cli("solve", tmp_path, "--set", "budget=1", "--rescale", "--out", tmp_path / "out")[0] == 0
    assert pd.read_csv(tmp_path / "out" / "picks.csv")["item"].tolist() == ["best"]


def test_dividing_by_a_negative_highest_is_refused():
    model = Model.define(extends="best-service", define={"score": "scores.score / highest(scores.score, per=user)"})
    model = model.set(budget=1)
    assert optrec.solve(shop([4, 2, 1]), model).picks["item"].tolist() == ["best"]
    with pytest.raises(InputError, match=r"would put the worst first.*minmax"):
        optrec.solve(shop([-0.8, -2, -6]), model)
    with pytest.raises(InputError, match="would put the worst first"):
        Recommender(ITEMS, model)(ITEMS["item"], [-0.8, -2, -6])


def test_raw_scores_cannot_be_called_chances():
    with pytest.raises(InputError, match="said to be chances"):
        optrec.solve(shop([5, 3, 1], chances=True), Model.load("best-service", budget=10))
