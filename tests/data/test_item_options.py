"""A selection from an items table in which an item has several options."""

import itertools
import random

import pandas as pd
import pytest

import optrec
from optrec import InputError, Instance, Model
from tests.support import readers

OFFERS = pd.DataFrame(
    {"item": ["tea", "jam", "tea"], "option": ["crate", "box", "box"], "cost": [9, 5, 4], "profit": [7, 2, 3]}
)
SHOP = Instance(OFFERS)
ONE_SIZE = Model.load("selection", capital=14).limit("one_size", per=["item"], max=1)


def test_every_solver_agrees_with_brute_force(exact_solver):
    for seed in range(10):
        rng = random.Random(seed)
        rows = [(item, size, rng.randint(1, 8), rng.randint(1, 9)) for item in "abc" for size in (None, 6, 12)]
        by_item = [[(0, 0), *((cost, profit) for key, _, cost, profit in rows if key == item)] for item in "abc"]
        plans = [tuple(map(sum, zip(*plan, strict=True))) for plan in itertools.product(*by_item)]
        rng.shuffle(rows)
        shop = Instance(pd.DataFrame(rows, columns=list(OFFERS)))
        result = optrec.solve(shop, ONE_SIZE, solver=exact_solver)
        assert result.objective == max(profit for cost, profit in plans if cost <= 14)
        assert optrec.check(shop, result, ONE_SIZE).objective == result.objective


def test_picks_and_limits_name_the_option_and_the_item():
    result = optrec.solve(SHOP, ONE_SIZE)
    assert result.picks[["item", "option"]].to_numpy().tolist() == [["tea", "crate"], ["jam", "box"]]
    assert result.limits["group"].tolist() == ["", "jam", "tea"]
    assert "crate" in optrec.report(SHOP, ONE_SIZE, points=2).html


def test_check_needs_the_option():
    picks = {"item": ["tea", "tea", "jam"], "option": ["box", "crate", "crate"]}
    assert optrec.check(SHOP, picks, ONE_SIZE).violations["problem"].tolist() == [
        "item 'jam' has no option 'crate'",
        "the number of picks for item 'tea' is 2, above the max of 1",
    ]
    with pytest.raises(InputError, match="no 'option' column"):
        optrec.check(SHOP, {"item": ["tea"]}, ONE_SIZE)


def test_explain_takes_an_item_with_all_its_options():
    why = optrec.explain(SHOP, ONE_SIZE, item="tea")
    assert why.item[["verdict", "cost"]].to_numpy().tolist() == [["picked", 7]]
    assert why.changes["option"].tolist() == ["crate"]


def test_export_names_the_option(tmp_path):
    written = optrec.export(SHOP, tmp_path / "model.lp", ONE_SIZE)
    assert written.variables["name"].tolist() == ["pick(jam,box)", "pick(tea,box)", "pick(tea,crate)"]
    assert readers.highs(written.path) == 9


def test_each_option_gets_the_total_of_its_item():
    shop = Instance(OFFERS, scores={"user": ["ann", "bo"], "item": ["tea", "tea"], "score": [0.5, 0.25]})
    assert optrec.solve(shop, Model.define(candidates="items", maximize="profit * total(score)")).objective == 7.5
    with pytest.raises(InputError, match="Move those out"):
        optrec.solve(shop, Model.define(candidates="items", maximize="total(profit * score)"))


def test_mistakes_are_named():
    with pytest.raises(InputError, match=r"row 2 .* this item and option are also in row 0"):
        Instance(OFFERS.assign(option="box"))
    with pytest.raises(InputError, match="only a selection takes"):
        optrec.solve(Instance(OFFERS, {"user": ["ann"]}), Model.define(maximize="profit"))
