"""The search for fixed charges, against brute force, hand-written HiGHS models and enumeration of the sellers."""

import itertools

import numpy as np
import pandas as pd
import pytest

import optrec
from benchmarks.peers import buying_models
from optrec import Instance, synthetic
from optrec.solvers import choice
from optrec.solvers.fixed_charge import search
from tests.solvers.test_rule_mixes import assert_best, mix_of


@pytest.fixture
def searches(monkeypatch):
    """Sends even the smallest problem to the search, with cores too small to hold it. Lists the calls."""
    calls = []
    solve = search.solve
    monkeypatch.setattr(search, "solve", lambda *arguments: calls.append(1) or solve(*arguments))
    monkeypatch.setattr(search, "_CORE", 2)
    monkeypatch.setattr(search, "_CORE_FOR_A_ROW", 0)
    monkeypatch.setattr(choice, "SMALL_FIXED_CHARGE", 0)
    return calls


def test_random_mixes_of_rules_agree_with_brute_force(searches):
    for mix in map(mix_of, range(160)):
        if not mix.users:
            assert_best(mix, optrec.solve(mix.instance(), mix.model(), solver="native"))
    assert len(searches) > 5


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("family", ["supplier-fees", "least-orders", "case-packs", "uncertain-demand"])
def test_plans_are_proven_at_the_optimum_of_a_hand_written_model(family, seed, searches):
    instance = synthetic.PLANS[family](60, seed)
    peer = buying_models.plan(instance, row_for_each_product=True).run(np.inf).answer
    result = optrec.solve(instance, solver="native")
    assert searches
    assert result.status == "optimal"
    assert peer.objective - 1e-6 <= result.objective <= peer.bound + 1e-6


def test_a_large_plan_is_within_its_bound_of_a_hand_written_model():
    instance = synthetic.PLANS["least-orders"](2_100, 5)
    result = optrec.solve(instance)
    peer = buying_models.plan(instance, row_for_each_product=True).run(np.inf).answer
    assert result.gap <= 1e-4
    assert peer.objective <= result.bound + 1e-6
    assert result.objective <= peer.bound + 1e-6


@pytest.mark.parametrize("seed", range(6))
def test_a_list_costs_what_the_best_set_of_sellers_does(seed, searches):
    rng = np.random.default_rng(seed)
    price = rng.integers(100, 900, (25, 10)) / 100
    fee = rng.integers(500, 1200, 10) / 100
    item, seller = np.indices(price.shape).reshape(2, -1)
    offers = pd.DataFrame({"item": item, "option": seller, "price": price.ravel(), "fee": fee[seller]})
    sets = (list(some) for size in range(1, 11) for some in itertools.combinations(range(10), size))
    bill = min(fee[some].sum() + price[:, some].min(axis=1).sum() for some in sets)
    result = optrec.solve(Instance(offers), "shopbot")
    assert searches
    assert (result.status, result.objective) == ("optimal", pytest.approx(-bill))


def test_a_plan_that_no_set_of_suppliers_allows_is_infeasible(searches):
    instance = synthetic.PLANS["case-packs"](150, 0)
    instance.model["limits"]["range"] = {"distinct": "item", "min": 100}
    assert optrec.solve(instance).status == "infeasible"
    assert searches
