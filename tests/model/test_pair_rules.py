"""The `needs` and `conflicts` rules, under every solver and through every route."""

import itertools
import random

import numpy as np
import pandas as pd
import pytest

import optrec
from optrec import CheckError, InputError, Instance, Model
from optrec.data import files
from optrec.model.limit_kinds.pair_rules import BrokenRules
from optrec.program.cliques import clique_cover
from optrec.solving.partitions import cut
from tests.support import agreement

ITEMS = pd.DataFrame({"item": ["cola", "lemonade", "pods", "machine", "tea"], "profit": [6, 5, 7, -1, 2], "price": 1})
PAIRS = pd.DataFrame({"item": ["lemonade", "pods"], "other": ["cola", "machine"], "rule": ["conflicts", "needs"]})
SCORES = pd.DataFrame({"user": ["ann"] * 5 + ["bo"] * 2, "item": [*ITEMS["item"], "pods", "tea"], "score": 1})
SHOP = Instance(ITEMS, scores=SCORES, pairs=PAIRS)
THREE = Model.define(maximize="profit").limit("size", per=["user"], max=3)


def random_case(seed):
    """An instance, a model, and the best total by brute force, which is None if some limit cannot be met."""
    rng = random.Random(seed)
    users = rng.choice([[None], ["a"], ["a", "b"]])
    offered = [(user, item, option) for user in users for item in "pqrst" for option in "xy"]
    rows = [
        {"user": user, "item": item, "option": option, "worth": rng.randint(-3, 9), "units": rng.choice([0, 1, 1, 2])}
        for user, item, option in rng.sample(offered, 7 if len(users) == 1 else 8)
    ]
    users = {row["user"] for row in rows}
    items = sorted({row["item"] for row in rows})
    rules = [(*rng.sample(items, 2), rng.choice(["needs", "conflicts", "conflicts"])) for _ in range(rng.randint(1, 6))]
    least = rng.choice([0, 0, 2]) if len(users) == 1 else 0
    stock = rng.choice([1, 9])

    def keeps(x):
        for user in users:
            slate = [
                row["item"] for row, units in zip(rows, x, strict=True) if row["user"] == user for _ in range(units)
            ]
            if not least <= len(slate) <= 4:
                return False
            if any(item in slate and (other in slate) == (rule == "conflicts") for item, other, rule in rules):
                return False
        return all(sum(n for row, n in zip(rows, x, strict=True) if row["item"] == item) <= stock for item in items)

    choices = filter(keeps, itertools.product(*(range(row["units"] + 1) for row in rows)))
    best = max((sum(row["worth"] * units for row, units in zip(rows, x, strict=True)) for x in choices), default=None)
    is_selection = users == {None}
    model = Model.define(maximize="worth", copies="units", candidates="items" if is_selection else "scores")
    model = model.limit("size", per=[] if is_selection else ["user"], min=least, max=4)
    if stock == 1:
        model = model.limit("stock", per=["item"], max=stock)
    pairs = pd.DataFrame(rules, columns=["item", "other", "rule"])
    if is_selection:
        return Instance(pd.DataFrame(rows).drop(columns="user"), pairs=pairs), model, best
    return Instance({"item": items}, scores=pd.DataFrame(rows), pairs=pairs), model, best


def test_every_solver_agrees_with_brute_force(every_exact_solver):
    agreement.assert_solver_finds_the_optima(random_case, every_exact_solver)


def test_greedy_keeps_the_rules_and_bounds_the_best():
    for seed in range(20):
        shop, model, best = random_case(seed)
        result = optrec.solve(shop, model, solver="greedy")
        assert result.objective is None or result.objective <= best <= result.bound


@pytest.mark.parametrize("name", ["model.lp", "model.mps"])
def test_an_exported_file_has_the_same_optimum(name, tmp_path):
    agreement.assert_exports_have_the_optima(random_case, tmp_path / name)


def test_cliques_cover_the_edges_and_nothing_else():
    for seed in range(20):
        rng = random.Random(seed)
        edges = [edge for edge in itertools.combinations(range(9), 2) if rng.random() < (seed + 1) / 20]
        rows = clique_cover(np.array(edges).reshape(-1, 2))
        cliques = [rows[rows[:, 1] == number, 0].tolist() for number in set(rows[:, 1])]
        assert {edge for clique in cliques for edge in itertools.combinations(clique, 2)} == set(edges)
    assert len(cliques) == 1


@pytest.mark.parametrize("on_disk", [False, True])
def test_the_rules_hold_in_partitions(on_disk, tmp_path, monkeypatch):
    for name, table in {"items": ITEMS, "scores": SCORES, "pairs": PAIRS}.items():
        table.to_parquet(tmp_path / f"{name}.parquet")
    monkeypatch.setattr(cut, "PARTITION_ROWS", 3)
    monkeypatch.setattr(files, "STREAMED_ROWS", 1 if on_disk else 100)
    for model in (THREE, THREE.limit("stock", per=["item"], max=1)):
        assert optrec.solve(tmp_path, model).picks["item"].tolist() == ["pods", "cola", "machine", "tea"]


def test_check_names_both_items():
    verdict = optrec.check(SHOP, {"user": ["ann", "ann", "bo"], "item": ["cola", "lemonade", "pods"]}, THREE)
    assert verdict.violations.to_numpy().tolist() == [
        ["pairs", "ann", "item 'cola' conflicts with item 'lemonade'"],
        ["pairs", "bo", "item 'pods' is picked without item 'machine', which it needs"],
    ]


@pytest.mark.parametrize(
    ("user", "item", "verdict", "words"),
    [
        ("ann", "lemonade", "outscored", "It conflicts with cola, which is picked."),
        ("ann", "machine", "picked", "It is needed by pods, which is picked."),
        ("bo", "pods", "ruled out", "It needs machine, which cannot be picked."),
    ],
)
@pytest.mark.parametrize("model", [THREE, THREE.limit("stock", per=["item"], max=1)])
def test_explain_names_the_rule(user, item, verdict, words, model):
    why = optrec.explain(SHOP, model, user=user, item=item)
    assert why.item["verdict"][0] == verdict
    assert words in str(why)


def test_an_unserved_user_hears_of_the_rules():
    model = THREE.limit("size", per=["user"], min=2, max=3)
    assert optrec.solve(SHOP, model).outcomes["reason"][1] == "size (2 to 3) and pairs cannot be met together"
    why = optrec.explain(SHOP, model, user="bo")
    assert why.conflict == ["size", "pairs"]
    assert why.remedies["change"].tolist() == ["lower the min from 2 to 1"]


def test_the_report_says_that_top_k_breaks_them():
    assert "Top-k breaks the limit “pairs” for 2 customers" in optrec.report(SHOP, THREE, points=2).html


def test_a_recommender_keeps_them():
    recommend = optrec.Recommender(SHOP, THREE)
    assert recommend(ITEMS["item"]).items == ["pods", "cola", "machine"]
    assert recommend(["pods", "tea"]).items == ["tea"]
    assert recommend(["cola", "lemonade"]).items == ["cola"]
    assert recommend(["cola", "tea"]).items == ["cola", "tea"]


def test_the_check_does_not_trust_the_formulation(monkeypatch):
    monkeypatch.setattr(BrokenRules, "linearise", lambda *_: None)
    with pytest.raises(CheckError):
        optrec.solve(SHOP, THREE)


def test_a_model_cannot_name_or_replace_them():
    with pytest.raises(InputError, match="unknown key 'pairs'"):
        THREE.limit("rules", pairs=1, per=["user"], max=1)
    with pytest.raises(InputError, match="Rename"):
        optrec.solve(SHOP, THREE.limit("pairs", per=["user"], max=1))
