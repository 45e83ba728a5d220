"""The bundled models `buying` and `shopbot`: the examples worked in docs/library.md, and independent truths."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import optrec
from optrec import Instance, Model


def ordered(result):
    return dict(zip(result.picks["item"], result.picks["quantity"], strict=True))


def test_the_bakery_order(exact_solver):
    result = optrec.solve("bakery-order", solver=exact_solver)
    assert (result.status, result.objective) == ("optimal", pytest.approx(41.055))
    assert ordered(result) == {"loaf": 20, "bun": 6}


def test_the_book_list(exact_solver):
    result = optrec.solve("book-list", solver=exact_solver)
    assert (result.status, result.objective) == ("optimal", -37)
    assert set(result.picks["option"]) == {"Corner Books"}


def test_buying_needs_only_costs_prices_and_demand():
    items = pd.DataFrame({"item": ["a", "b", "c"], "cost": [2, 5, 4], "price": [3, 9, 3], "demand": [4, 2.5, 7]})
    assert ordered(optrec.solve(Instance(items), "buying")) == {"a": 4, "b": 2}
    assert optrec.solve(Instance(items), Model.load("buying", fee=5)).objective == 4 + 8 - 5


def test_a_minimum_order_may_be_met_with_units_that_will_not_sell():
    items = pd.DataFrame({"item": ["a"], "cost": 1, "price": 5, "demand": 4, "least_order": 10})
    result = optrec.solve(Instance(items), "buying")
    assert (ordered(result), result.objective) == ({"a": 10}, 10)


def test_ten_values_of_demand_stay_near_the_normal_newsvendor():
    mean, deviation = 5_000, 1_000
    cost = np.arange(5, 96, 5) / 100
    items = pd.DataFrame({"item": range(len(cost)), "cost": cost, "price": 1, "demand": mean, "deviation": deviation})
    result = optrec.solve(Instance(items), "buying")
    units = result.picks.sort_values("item")["quantity"].to_numpy()

    def expected_profit(units):
        z = (units - mean) / deviation
        return units * (1 - cost) - deviation * (norm.pdf(z) + z * norm.cdf(z))

    best = expected_profit(norm.ppf(1 - cost, mean, deviation))
    assert (best - expected_profit(units)).max() <= 0.017 * deviation
    assert 0 <= result.objective - expected_profit(units).sum() <= 0.017 * deviation * len(cost)


@pytest.mark.parametrize("seed", range(8))
def test_shopbot_agrees_with_trying_every_way_to_buy_the_list(seed):
    rng = np.random.default_rng(seed)
    price = rng.integers(0, 12, (5, 3))
    fee, free_from, rebate = rng.integers(1, 9, 3), rng.integers(8, 30, 3), rng.integers(0, 5, 3)
    item, seller = np.indices(price.shape).reshape(2, -1)
    offers = pd.DataFrame({"item": item, "option": seller, "price": price.ravel(), "deal": np.where(item < 3, "x", "")})
    offers = offers.assign(fee=fee[seller], free_from=free_from[seller], rebate=rebate[seller])

    def bill(sellers):
        spend = np.bincount(sellers, price[range(5), sellers], 3)
        is_charged = (np.bincount(sellers, minlength=3) > 0) & (spend < free_from)
        return spend.sum() + fee @ is_charged - rebate @ (np.bincount(sellers[:3], minlength=3) >= 2)

    assert optrec.solve(Instance(offers), "shopbot").objective == -min(map(bill, itertools.product(range(3), repeat=5)))
