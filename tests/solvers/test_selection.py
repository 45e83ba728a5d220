import numpy as np
import pandas as pd
import pytest

import optrec
from optrec import Instance, Model, synthetic


def textbook_knapsack(items, capital):
    best = np.zeros(capital + 1, dtype=np.int64)
    for cost, profit, demand in items[["cost", "profit", "demand"]].itertuples(index=False):
        for _ in range(demand if cost <= capital else 0):
            best[cost:] = np.maximum(best[cost:], best[: len(best) - cost] + profit)
    return best[-1]


@pytest.mark.parametrize(("products", "demand", "fill"), [(150, 1, 0.4), (400, 1, 0.1), (40, 12, 0.3)])
@pytest.mark.parametrize("kind", synthetic.KNAPSACK_CLASSES)
def test_pisingers_classes_agree_with_the_textbook_table(kind, products, demand, fill):
    instance, capital = synthetic.knapsack(kind, products, demand=demand, fill=fill / (10 if "similar" in kind else 1))
    result = optrec.solve(instance, Model.load("selection", capital=capital), solver="native")
    assert (result.status, result.objective) == ("optimal", textbook_knapsack(instance.items, capital))
    assert result.outcomes["solver"].item() == "native"


@pytest.mark.parametrize("kind", synthetic.KNAPSACK_CLASSES)
def test_large_knapsacks_and_huge_demands_are_proven(kind):
    for products, demand in ((5_000, 1), (60, 10**6)):
        instance, capital = synthetic.knapsack(kind, products, demand=demand, seed=1)
        result = optrec.solve(instance, Model.load("selection", capital=capital))
        assert result.status == "optimal"
        assert result.objective >= result.summary["greedy"]


def test_greedy_is_the_buyers_rule():
    items = synthetic.catalogue(5_000, seed=2)
    left, profit = 2_000_000, 0
    cents = (items[["cost", "profit"]] * 100).round().astype(int).assign(demand=items["demand"])
    for cost, margin, demand in sorted(cents.to_numpy().tolist(), key=lambda row: row[0] / row[1]):
        units = min(demand, left // cost)
        left, profit = left - units * cost, profit + units * margin
    result = optrec.solve(Instance(items), Model.load("selection", capital=20_000), solver="greedy")
    assert result.objective == pytest.approx(profit / 100, abs=0.02)  # ties may fall either way
    assert optrec.solve("market-stall", solver="greedy").objective == 40
    assert optrec.solve("market-stall").summary["greedy"] == 40


def test_even_costs_cannot_fill_an_odd_capital(exact_solver):
    costs = np.arange(1002, 1102, 2)
    items = pd.DataFrame({"item": costs, "cost": costs, "profit": costs})
    result = optrec.solve(Instance(items), Model.load("selection", capital=26001), solver=exact_solver)
    assert (result.status, result.objective) == ("optimal", 26000)


def buyers_rules(items):
    items["must"] = (items.index % 40 == 0).astype(int)
    total = (items["cost"] * items["demand"]).sum()
    return (
        Model.load("selection", capital=round(0.3 * total, 2))
        .limit("space", sum="space", max=round(0.25 * (items["space"] * items["demand"]).sum()))
        .limit("supplier", sum="cost", per=["supplier"], max=round(0.02 * total))
        .limit("category", sum="cost", per=["category"], min=round(0.004 * total))
        .limit("must_stock", per=["item"], min="must")
    )


def test_floors_caps_and_must_stock_agree_with_highs():
    items = synthetic.catalogue(200, seed=3)
    model = buyers_rules(items)
    native, highs = (optrec.solve(Instance(items), model, solver=name, gap=1e-3) for name in ("native", "highs"))
    assert native.objective <= highs.bound + 1e-6
    assert highs.objective <= native.bound + 1e-6
    assert set(items.query("must == 1")["item"]) <= set(native.picks["item"])


def test_a_large_catalogue_under_many_limits_gets_a_tight_certified_gap():
    items = synthetic.catalogue(30_000, seed=4)
    model = buyers_rules(items)
    result = optrec.solve(Instance(items), model)
    assert result.gap <= 1e-5
    assert result.objective >= result.summary["greedy"]


@pytest.mark.parametrize("seed", range(4))
def test_cores_for_highs_keep_a_bound_for_the_whole(monkeypatch, seed):
    items = synthetic.catalogue(120, seed=seed)
    model = Model.load("selection", capital=900).limit("space", sum="space", max=400)
    best = optrec.solve(Instance(items), model, solver="highs").objective
    for name, value in {
        "_Turns._search": lambda *_: None,
        "first_work": lambda _: 1,
    }.items():
        monkeypatch.setattr(f"optrec.solvers.single_block.{name}", value)
    monkeypatch.setattr("optrec.solvers.neighbourhood_search.FIRST_CORE", 2)
    bounded, exact = (optrec.solve(Instance(items), model, solver=name) for name in ("auto", "native"))
    assert bounded.objective <= best <= bounded.bound
    assert (exact.status, exact.objective) == ("optimal", best)


def test_several_dense_limits_agree_with_highs():
    rng = np.random.default_rng(0)
    weights = rng.integers(1, 1000, (36, 8))
    items = (
        pd.DataFrame(weights)
        .add_prefix("w")
        .assign(item=range(36), profit=weights.sum(1) // 8 + rng.integers(0, 300, 36))
    )
    model = Model.define(candidates="items", maximize="profit")
    for row in range(8):
        model = model.limit(f"r{row}", sum=f"w{row}", max=weights[:, row].sum() // 2)
    native, highs = (optrec.solve(Instance(items), model, solver=name) for name in ("native", "highs"))
    assert (native.status, native.objective) == ("optimal", highs.objective)


def test_costs_with_endless_decimals_are_never_overspent():
    rng = np.random.default_rng(1)
    items = pd.DataFrame(
        {"item": range(50_000), "cost": rng.uniform(1, 99, 50_000), "profit": rng.uniform(1, 30, 50_000)}
    )
    result = optrec.solve(Instance(items), Model.load("selection", capital=500_000))
    assert result.status == "optimal"
    assert result.picks["cost"].sum() <= 500_000


def test_demand_and_reach_come_from_scores():
    items = pd.DataFrame({"item": ["a", "b"], "cost": [1, 1], "profit": [5, 1]})
    scores = pd.DataFrame(
        {"user": [*range(10), *range(10)], "item": ["a"] * 10 + ["b"] * 10, "score": [0.1] * 10 + [0.39] * 10}
    )
    shop = Instance(items, scores=scores)
    assert optrec.solve(shop, Model.load("selection", capital=99)).picks["quantity"].tolist() == [1, 3]
    assert optrec.solve(shop, Model.load("mass-market", capital=99, least_reach=0.2)).picks["item"].tolist() == ["b"]
    doubled = Model.define(extends="selection", copies="total(2 * score)").set(capital=99)
    assert optrec.solve(shop, doubled).picks["quantity"].tolist() == [2, 7]


@pytest.mark.parametrize(
    ("model", "settings", "picks"),
    [
        ("mass-market", {"capital": 100}, {"mugs": 4}),
        ("luxury", {"capital": 100, "least_margin": 0.32}, {"lamps": 2}),
        ("placement", {"slots": 2}, {"lamps": 1, "rugs": 1}),
    ],
)
def test_brand_and_placement_models(model, settings, picks):
    result = optrec.solve("market-stall", Model.load(model, **settings))
    assert dict(zip(result.picks["item"], result.picks["quantity"], strict=True)) == picks


def test_unlimited_demand_needs_a_limit_that_caps_it():
    shop = Instance(pd.DataFrame({"item": ["a", "b"], "cost": [3, 0], "profit": [4, 1], "demand": [np.inf, 2]}))
    assert optrec.solve(shop, Model.load("selection", capital=10)).objective == 14
    with pytest.raises(optrec.InputError, match="no limit caps them"):
        optrec.solve(shop, Model.load("selection", capital=10, demand=np.inf))


@pytest.mark.parametrize(
    ("format", "text", "index", "best"),
    [
        ("knapsack", "\n3\n6\n\n3 2\n4 3\n5 4\n", 0, 8),
        ("knapsack", "3 6\n3 2\n4 3\n5 4\n1 0 1\n", 0, 8),
        ("knapsack", "3\n0 3 2\n1 4 3\n2 5 4\n6\n", 0, 8),
        ("ufl", "2 3\n0 5\n0 4\n1 1 6\n1 2 3\n1 9 2\n", 0, -14),
        ("mknap", "2\n1 1 0\n9\n1\n1\n3 2 0\n3 4 5\n2 3 4\n1 1 5\n6 5\n", 1, 7),
        ("gap", "1\n2 2\n6 5\n5 1\n1 1\n1 1\n1 2\n", 0, 10),
    ],
)
def test_published_layouts(tmp_path, format, text, index, best):
    (tmp_path / "problem").write_text(text)
    assert optrec.solve(optrec.read(tmp_path / "problem", format=format, index=index)).objective == best


@pytest.mark.parametrize("text", ["", "3 6\n3 2\n", "2 six", "1 6\n3 2\n4 4 4", "1e30 1", "-1"])
def test_a_file_in_another_layout_is_refused(tmp_path, text):
    (tmp_path / "problem").write_text(text)
    with pytest.raises(optrec.InputError, match="not in the knapsack layout"):
        optrec.read(tmp_path / "problem", format="knapsack")


def test_placement_reports_what_the_demand_earns():
    shop = Instance(pd.DataFrame({"item": ["a", "b"], "cost": 3, "price": [5, 9], "demand": [100, 1], "fee": [7, 0]}))
    summary = optrec.solve(shop, Model.load("placement", slots=1)).summary
    assert [summary[key] for key in ("objective", "profit", "revenue", "cost")] == [207, 207, 507, 300]
    for columns in ({}, {"cost": [None, 1]}):
        bare = Instance(pd.DataFrame({"item": ["a", "b"], "profit": [2, 1], **columns}))
        assert optrec.solve(bare, Model.load("placement", slots=1)).summary["profit"] == 2
