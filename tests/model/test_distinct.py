"""The `distinct` kind of limit, under every solver and through every route."""

import itertools
import random

import pandas as pd
import pytest

import optrec
from optrec import CheckError, InputError, Instance, Model
from optrec.program.distinct_count import DistinctCount
from tests.support import agreement

ITEMS = pd.DataFrame(
    {
        "item": ["tea", "green tea", "coffee", "cocoa", "water"],
        "brand": ["Leaf", "Leaf", "Bean", "Pod", None],
        "profit": [5, 4, 3, 1, 2],
        "price": 1,
    }
)
SHOP = Instance(ITEMS, scores=ITEMS[["item"]].assign(user="ann", score=1.0))
THREE = Model.define(maximize="profit").limit("size", per=["user"], max=3)
THREE_BRANDS = THREE.limit("brands", distinct="brand", per=["user"], min=3)


def random_case(seed):
    """An instance, a model, and the best total by brute force, which is None if any limit cannot be met."""
    rng = random.Random(seed)
    users = rng.choice([[], ["a"], ["a", "b"]])
    items = [
        {
            "item": f"i{number}",
            "brand": rng.choice(["x", "y", "z", None]) if number else "x",
            "aisle": f"a{number % 2}",
            "worth": rng.randint(-3, 9),
            "units": rng.choice([1, 1, 2]) if len(users) < 2 else 1,
        }
        for number in range(4 if len(users) == 2 else 6)
    ]
    rows = [item | {"user": user} for user in users or [None] for item in items]
    per = [key for key in ("user", "aisle") if rng.random() < 0.5 and (users or key != "user")]
    least, most = rng.choice([(0, 1), (0, 2), (1, 1), (2, 9), (1, 2), (3, 3)])

    def keeps(x):
        brands = {tuple(row[key] for key in per): set() for row in rows}
        for row in itertools.compress(rows, x):
            brands[tuple(row[key] for key in per)] |= {row["brand"]} - {None}
        sizes = [
            sum(units for row, units in zip(rows, x, strict=True) if row["user"] == user) for user in users or [None]
        ]
        return max(sizes) <= 3 and all(least <= len(some) <= most for some in brands.values())

    choices = filter(keeps, itertools.product(*(range(row["units"] + 1) for row in rows)))
    best = max((sum(row["worth"] * units for row, units in zip(rows, x, strict=True)) for x in choices), default=None)
    model = Model.define(maximize="worth", copies="units", candidates="scores" if users else "items")
    model = model.limit("size", per=["user"] if users else [], max=3)
    model = model.limit("brands", distinct="brand", per=per, min=least, max=most)
    scores = pd.DataFrame(rows)[["user", "item"]].assign(score=1.0) if users else None
    return Instance(pd.DataFrame(items), scores=scores), model, best


def test_every_solver_agrees_with_brute_force(every_exact_solver):
    agreement.assert_solver_finds_the_optima(random_case, every_exact_solver)


def test_greedy_keeps_it_and_bounds_the_best():
    for seed in range(15):
        shop, model, best = random_case(seed)
        result = optrec.solve(shop, model, solver="greedy")
        assert result.objective is None if best is None else result.objective <= best <= result.bound


@pytest.mark.parametrize("name", ["model.lp", "model.mps"])
def test_an_exported_file_has_the_same_optimum(name, tmp_path):
    agreement.assert_exports_have_the_optima(random_case, tmp_path / name)


def test_a_blank_is_no_brand():
    assert optrec.solve(SHOP, THREE_BRANDS).picks["item"].tolist() == ["tea", "coffee", "cocoa"]
    one_brand = THREE.limit("brands", distinct="brand", per=["user"], max=1)
    assert optrec.solve(SHOP, one_brand).picks["item"].tolist() == ["tea", "green tea", "water"]


def test_check_counts_the_brands():
    verdict = optrec.check(SHOP, optrec.solve(SHOP, THREE), THREE_BRANDS)
    assert verdict.violations["problem"].tolist() == [
        "the number of different values of brand is 2, below the min of 3"
    ]


def test_explain_gives_its_cost_and_the_least_change():
    limits = optrec.explain(SHOP, THREE_BRANDS, user="ann").limits.set_index("limit")
    assert limits.loc["brands", ["used", "cost"]].tolist() == [3, 12 - 9]
    explanation = optrec.explain(SHOP, THREE.limit("brands", distinct="brand", per=["user"], min=4), user="ann")
    assert "brands needs at least 4, and the eligible items add up to 3" in explanation.findings[0]
    assert explanation.remedies["change"].tolist() == ["lower the min from 4 to 3"]


def test_a_recommender_and_a_live_model_keep_it():
    assert optrec.Recommender(ITEMS, THREE_BRANDS)(ITEMS["item"], [1.0] * 5).items == ["tea", "coffee", "cocoa"]
    pytest.importorskip("pulp")
    assert optrec.to_pulp(SHOP, THREE_BRANDS).solve().objective == 9


def test_the_check_does_not_trust_the_formulation(monkeypatch):
    monkeypatch.setattr(DistinctCount, "linearise", lambda *_: None)
    with pytest.raises(CheckError):
        optrec.solve(SHOP, THREE_BRANDS, solver="highs")


@pytest.mark.parametrize(
    ("keys", "words"), [({"distinct": "price > 1"}, "one column"), ({"distinct": "brand", "sum": "price"}, "both")]
)
def test_a_mistake_is_named(keys, words):
    with pytest.raises(InputError, match=words):
        THREE.limit("brands", per=["user"], max=1, **keys)
