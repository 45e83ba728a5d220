"""Limits that users share."""

import numpy as np
import pandas as pd
import pytest

import optrec
from optrec import Instance, Model, synthetic
from tests.support.truth import about, random_problem


@pytest.fixture
def always_price(monkeypatch):
    for name in ("SMALL", "MEDIUM"):
        monkeypatch.setattr(f"optrec.solvers.choice.{name}_COUPLED", 0)


def truth_of(problem):
    served = [user for user in problem.users if problem.best([user]) is not None]
    return problem.best(served, shared=True) if served else None


@pytest.mark.parametrize("seed", range(60))
def test_small_problems_agree_with_brute_force(seed):
    problem = random_problem(seed, items=4, users=2, shared=True)
    best = truth_of(problem)
    for solver in ("auto", "native", "highs"):
        result = optrec.solve(problem.instance(), problem.model(), solver=solver)
        assert result.status == ("infeasible" if best is None else "optimal")
        assert result.objective == about(best)


@pytest.mark.parametrize("seed", range(40))
def test_pricing_and_greedy_never_claim_too_much(seed, always_price):
    problem = random_problem(seed, items=4, users=3, shared=True)
    truth = optrec.solve(problem.instance(), problem.model(), solver="highs")
    for solver in ("auto", "greedy"):
        result = optrec.solve(problem.instance(), problem.model(), solver=solver)
        if truth.objective is None:
            assert result.objective is None
        else:
            slack = 1e-9 * abs(truth.objective)
            assert result.bound >= truth.objective - slack
            assert result.status == "unknown" or result.objective <= truth.objective + slack
            assert result.status != "optimal" or result.objective >= truth.objective - slack


def campaign(kind, users=150):
    shop = synthetic.shop(users, 25, 60, seed=1)
    items, people, scores = shop.items, shop.users.assign(satisfaction=0, region=lambda x: x.index % 3), shop.scores
    items = items.assign(stock=users // 10, own=items["name"].str.startswith("Everyday").astype(int))
    model = Model.load("win-win", slots=4).limit("stock", per=["item"], max="stock")
    if kind == "look-alike":
        first = scores[scores["user"] == people["user"][0]].drop(columns="user")
        scores, people = people[["user"]].merge(first, how="cross"), people.assign(budget=30)
    if kind == "tight":
        model = model.limit("size", per=["user"], min=4, max=4).without("budget")
        items["stock"] = users * 4 // 60 + 1
    if kind == "many":
        model = (
            model.limit("spend", sum="score * price", per=[], max=3 * users)
            .limit("exposure", sum="own", per=[], min=2 * users)
            .limit("regional", per=["region", "department"], min=users // 40, max=users // 2)
        )
    return Instance(items, people, scores), model


@pytest.mark.parametrize("kind", ["stock", "look-alike", "tight", "many"])
def test_pricing_comes_close_to_highs_on_the_whole_model(kind, always_price):
    shop, model = campaign(kind)
    whole, priced = optrec.solve(shop, model, solver="highs", gap=2e-3), optrec.solve(shop, model)
    assert priced.objective <= whole.bound + 1e-6
    assert priced.bound >= whole.objective - 1e-6
    assert priced.gap <= 2e-3
    assert priced.summary["served"] == 150
    assert optrec.check(shop, priced.picks, model)


def test_a_large_campaign_reaches_the_default_gap():
    result = optrec.solve(*campaign("many", users=2_000))
    assert (result.status, set(result.outcomes["solver"])) == ("feasible", {"native"})
    assert result.gap <= 5e-4


@pytest.mark.parametrize("users", [20, 1_500])
def test_a_shadow_price_is_what_a_little_more_is_worth(users):
    shop, model = campaign("stock", users)
    model = model.without("stock").without("budget")

    def with_spend(most):
        return optrec.solve(shop, model.limit("spend", sum="price", per=[], max=most))

    price = with_spend(8 * users).limits.query("limit == 'spend'")["shadow_price"].item()
    slope = (with_spend(8.5 * users).objective - with_spend(7.5 * users).objective) / users
    assert price == pytest.approx(slope, rel=0.15)


@pytest.mark.parametrize("solver", ["highs", "native"])
def test_selection_has_shadow_prices(solver):
    assert optrec.solve("market-stall", solver=solver).limits["shadow_price"].item() == pytest.approx(27 / 60)


@pytest.mark.parametrize("users", [20, 1_500])
def test_limits_that_conflict_are_named_with_the_shortfall(users):
    shop, model = campaign("stock", users)
    own_stock = int(shop.items.query("own == 1")["stock"].sum())
    model = model.limit("harmless", per=["department"], max=10**6).limit(
        "promise", sum="own", per=[], min=own_stock + 7
    )
    result = optrec.solve(shop, model)
    assert (result.status, result.summary["conflict"]) == ("infeasible", ["stock", "promise"])
    assert sum(entry["by"] for entry in result.summary["shortfalls"]) == pytest.approx(7, abs=0.02 * users)
    assert "stock and promise cannot be met together" in result.outcomes["reason"][0]
    assert result.picks.empty


@pytest.mark.parametrize("users", [20, 1_500])
def test_shared_limits_never_drop_a_user(users):
    shop, model = campaign("stock", users)
    assert optrec.solve(shop, model.limit("few", per=[], max=users - 1)).status == "infeasible"
    poor = Instance(shop.items, shop.users.assign(budget=np.where(np.arange(users), 30, 0)), shop.scores)
    result = optrec.solve(poor, model.limit("few", per=[], max=users - 1))
    assert (result.summary["served"], len(result.picks)) == (users - 1, users - 1)
    assert "cheapest eligible item" in result.outcomes["reason"][0]


def test_a_floor_on_an_item_that_nobody_can_pick_is_infeasible():
    shop = optrec.read("picnic")
    result = optrec.solve(shop, Model.load("max-profit").limit("all", per=["item"], min="item == 'caviar'"))
    assert result.summary["reason"].endswith("all short by 1 for item 'caviar'")


def test_the_same_input_gives_the_same_picks():
    shop, model = campaign("many", users=1_300)
    shuffled = Instance(*(table.sample(frac=1, random_state=0) for table in (shop.items, shop.users, shop.scores)))
    pd.testing.assert_frame_equal(*(optrec.solve(s, model, threads=n).picks for s, n in ((shop, 1), (shuffled, 2))))


def test_a_limit_whose_keys_are_all_blank_binds_nobody(any_solver):
    shop = optrec.read("last-cake")
    model = optrec.Model.load(shop.model)
    blank = optrec.Instance(shop.items.assign(kind=""), shop.users, shop.scores)
    found = optrec.solve(blank, model.limit("kinds", per=["user", "kind"], max=0), solver=any_solver)
    assert found.objective == optrec.solve(shop, model, solver=any_solver).objective


def test_a_share_of_all_the_picks_is_priced_to_the_usual_gap():
    shop = synthetic.shop(3_000, 20, seed=2)
    result = optrec.solve(shop, optrec.Model.load("exposure", slots=5, tolerance=0.01))
    assert result.limits["shadow_price"].abs().max() > 0
    assert result.gap <= 5e-4
