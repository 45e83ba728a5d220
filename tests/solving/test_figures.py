"""Every total follows a model's own definitions of price and profit."""

import pandas as pd
import pytest

import optrec
from optrec import Instance, Model

ITEMS = pd.DataFrame({"item": ["a"], "price": 10, "profit": 4})
SCORES = pd.DataFrame(
    [("u", "none", 0, 0.2), ("u", "tenth", 0.1, 0.5), ("v", "none", 0, 0.3), ("v", "tenth", 0.1, 0.5)],
    columns=["user", "option", "discount", "score"],
).assign(item="a")
SHOP = Instance(ITEMS, scores=SCORES)
OFFERS = Model.load("offers", budget=20, campaign_budget=0.9)
"""u gets the discount, and pays 9 for a profit of 3. v pays 10 for 4."""


def test_the_summary_and_the_picks_are_after_the_discount():
    result = optrec.solve(SHOP, OFFERS)
    assert (result.summary["revenue"], result.summary["profit"], result.summary["cost"]) == (19, 7, 12)
    assert result.picks[["price", "profit", "items.price"]].to_numpy().tolist() == [[9, 3, 10], [10, 4, 10]]


def test_a_personal_price_is_discounted_too():
    shop = Instance(pd.DataFrame({"item": ["a"], "cost": 6}), scores=SCORES.assign(price=[10, 10, 20, 20]))
    summary = optrec.solve(shop, OFFERS.without("campaign")).summary
    assert (summary["revenue"], summary["profit"]) == (9 + 18, 3 + 12)


def test_the_frontier_and_the_pareto_set_trade_the_profit_that_is_left():
    assert optrec.frontier(SHOP, OFFERS, values=[1])[["expected_profit", "profit"]].to_numpy().tolist() == [[2.7, 7]]
    assert optrec.pareto(SHOP, OFFERS, user="u")[["expected_profit", "profit"]].to_numpy().tolist() == [[1.5, 3]]


def test_the_report_discounts_the_plan_and_its_baselines():
    page = optrec.report(SHOP, OFFERS, points=2).html
    assert "10.0% less expected profit than plain top-k" in page  # 0.5 × 3 + 0.3 × 4, against two discounts
    assert "expected profit 1.50" in page


def test_a_filter_is_explained_by_the_list_price():
    model = Model.define(extends="offers", where="price <= 5").set(budget=20, campaign_budget=1)
    shop = Instance(ITEMS, scores=SCORES[SCORES["discount"] > 0])
    assert "price is 10." in str(optrec.explain(shop, model, user="u", item="a"))


def test_an_evaluation_measures_every_policy_in_one_way():
    bought = pd.DataFrame({"user": ["u", "v"], "item": "a"})
    table = optrec.evaluate(bought, {"offers": OFFERS}, picks=bought, instance=SHOP, k=1).table
    assert table.loc["realised_profit"].to_dict() == {"top-1": 3, "offers": 3.5, "picks": 4}
    assert table.loc["gmv"].to_dict() == {"top-1": 9, "offers": 9.5, "picks": 10}


@pytest.mark.parametrize("items", [ITEMS, ITEMS.drop(columns="profit")])
def test_a_defined_profit_is_the_one_reported(items):
    model = Model.define(extends="max-profit", define={"profit": "0.25 * price"}).set(budget=10)
    shop = Instance(items, scores=SCORES[SCORES["discount"] == 0])
    assert optrec.solve(shop, model).summary["profit"] == 5
    assert optrec.frontier(shop, model, points=2)["profit"].tolist() == [5, 5]
    assert optrec.explain(shop, model, user="u").picks["profit"].tolist() == [2.5]
