"""Soft limits, `or_none`, and what is said when hard limits cannot be met. Each answer is worked by hand."""

import pandas as pd
import pytest

import optrec
from optrec import InputError, Instance, Model
from optrec.solving.result.softening import advice

ITEMS = pd.DataFrame(
    {
        "item": ["tea", "jam", "soap", "gin"],
        "profit": [5, 4, 1, 2],
        "price": [2, 3, 1, 9],
        "deal": [None, None, "Suds", "Juniper"],
        "promised": [None, None, 3, 1],
    }
)
USERS = pd.DataFrame({"user": ["ann", "bo"], "budget": [20, 5]})
SHOP = Instance(ITEMS, USERS)
TWO = (
    Model.define(maximize="profit")
    .limit("size", per=["user"], max=2)
    .limit("budget", sum="price", per=["user"], max="budget")
)
PROMISES = TWO.limit("promise", per=["deal"], min="promised")
SPIRITS = TWO.limit("spirits", sum="item == 'gin'", per=["user"], min=1)


def slates(result):
    return result.picks.groupby("user")["item"].agg(list).to_dict()


def test_a_bound_need_only_be_filled_for_items_in_a_group():
    assert optrec.solve(SHOP, TWO.limit("cap", per=["deal"], max="promised")).objective == 18
    with pytest.raises(InputError, match=r"row \d.*promised"):
        optrec.solve(Instance(ITEMS.assign(promised=[None, None, None, 1]), USERS), PROMISES)


def test_a_promise_that_cannot_be_kept_shows_the_line_that_makes_it_soft():
    result = optrec.solve(SHOP, PROMISES)
    assert result.status == "infeasible"
    assert advice(result.summary) == [
        "To get picks all the same, add `priority = 1` under [limits.promise]. "
        "They would then miss about this much: promise by 1."
    ]


def test_that_line_is_enough_in_a_child_model(tmp_path):
    (tmp_path / "parent.toml").write_text('maximize = "profit"\n[limits.size]\nper = ["user"]\nmin = 5\n')
    (tmp_path / "child.toml").write_text('extends = "parent.toml"\n[limits.size]\npriority = 1\n')
    assert optrec.solve(SHOP, tmp_path / "child.toml").outcomes["missed_size"].tolist() == [1, 1]


def test_a_priority_is_missed_least_whatever_it_costs():
    result = optrec.solve(SHOP, PROMISES.limit("promise", priority=1))
    assert slates(result) == {"ann": ["gin", "soap"], "bo": ["tea", "soap"]}
    assert result.limits.set_index("group").loc[["Juniper", "Suds"], "missed"].tolist() == [0, 1]
    assert result.objective == 9


def test_a_penalty_is_paid_where_that_is_cheaper():
    result = optrec.solve(SHOP, PROMISES.limit("promise", penalty=2.5))
    assert slates(result) == {"ann": ["tea", "gin"], "bo": ["tea", "jam"]}
    assert (result.objective, result.outcomes["objective"].tolist()) == (7 + 9 - 3 * 2.5, [7, 9])
    assert optrec.check(SHOP, result, PROMISES.limit("promise", penalty=2.5)).objective == result.objective


def test_a_rule_that_leaves_a_customer_with_nothing_says_what_they_would_miss(cli, tmp_path):
    result = optrec.solve(SHOP, SPIRITS)
    assert result.summary["obstacles"] == [{"limit": "spirits", "users": 1, "example": "bo", "missed": 1}]
    assert (
        "add `priority = 1` under [limits.spirits]. User bo would then miss it by at least 1." in result._repr_html_()
    )
    softened = optrec.solve(SHOP, SPIRITS.limit("spirits", priority=1))
    assert softened.outcomes["missed_spirits"].tolist() == [0, 1]
    assert slates(softened) == {"ann": ["tea", "gin"], "bo": ["tea", "jam"]}


def test_lower_priorities_come_first():
    model = SPIRITS.limit("spirits", priority=2).limit("budget", priority=1)
    assert slates(optrec.solve(SHOP, model))["bo"] == ["tea", "jam"]
    assert slates(optrec.solve(SHOP, model.limit("budget", priority=3)))["bo"] == ["gin"]


def test_or_none_exempts_only_an_empty_group():
    model = TWO.limit("run", per=["item"], min=2, or_none=True)
    poor = Instance(ITEMS, USERS.assign(budget=[20, 4]))
    assert slates(optrec.solve(poor, model)) == {"ann": ["tea", "soap"], "bo": ["tea", "soap"]}
    verdict = optrec.check(poor, {"user": ["ann"], "item": ["tea"]}, model)
    assert verdict.violations["problem"].tolist() == ["the number of picks for item 'tea' is 1, below the min of 2"]


def test_explain_and_the_report_say_what_is_missed():
    model = PROMISES.limit("promise", penalty=2.5, label="Promised impressions")
    assert "The picks miss promise by 3." in optrec.explain(SHOP, model).findings
    assert "Suds by 3" in optrec.report(SHOP, model).html
    why = optrec.explain(SHOP, model, user="bo", item="soap")
    assert why.item["cost"][0] == 4 - 1 - 2.5


@pytest.mark.parametrize("keys", [{"penalty": 9}, {"priority": 1}])
def test_a_min_above_the_max_is_missed_on_both_sides(keys, exact_solver):
    model = TWO.limit("size", per=["user"], min=3, max="if(user == 'bo', 1, 3)", **keys)
    result = optrec.solve(SHOP, model, solver=exact_solver)
    assert result.outcomes["missed_size"].tolist() == [0, 2]
    assert slates(result)["bo"] == ["tea", "jam"]


def test_a_remedy_for_crossed_bounds_moves_both():
    why = optrec.explain(SHOP, TWO.limit("size", per=["user"], min=3, max="if(user == 'bo', 1, 3)"), user="bo")
    assert why.remedies["change"].tolist() == ["raise the max from 1 to 2 and lower the min from 3 to 2"]


def test_analyses_put_a_priority_ahead_of_the_objective():
    shop = Instance(ITEMS, USERS, ITEMS[["item"]].assign(user="ann", score=0.5))
    model = TWO.limit("one only", per=["user"], max=1, priority=1)
    assert optrec.pareto(shop, model, user="ann")["items"].tolist() == [["tea"]]
    two = optrec.solve(shop, TWO)
    assert "miss one only by more" in str(optrec.explain(shop, model, picks=two))
    assert "Other picks would miss one only by less." in optrec.explain(shop, model, user="ann", picks=two).findings
    no_gin = TWO.limit("dry", sum="item == 'gin'", per=["user"], max=0, priority=1)
    assert optrec.explain(shop, no_gin, user="ann", item="gin").item["verdict"][0] == "outranked"


def test_the_line_quotes_a_name_that_needs_it():
    assert '[limits."my size"]' in advice(optrec.solve(SHOP, TWO.limit("my size", per=["user"], min=9)).summary)[0]


def test_an_exempt_group_is_not_shown_as_below_its_min():
    result = optrec.solve(SHOP, TWO.limit("run", per=["item"], min=2, or_none=True))
    assert (result.limits["used"] >= result.limits["min"]).all()


def test_a_limit_that_binds_nowhere_is_not_said_to():
    html = optrec.solve(SHOP, TWO.limit("cap", per=["item"], max=5))._repr_html_()
    assert "0 of" not in html


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"max": 1, "penalty": 1, "priority": 1}, "both penalty and priority"),
        ({"max": 1, "priority": 0.5}, "whole number"),
        ({"max": 1, "or_none": True}, "no min"),
        ({"max": 1, "penalty": -1}, "from 0"),
        ({"max": 1, "penalty": "price"}, "differs within a group"),
        ({"min": "inf", "penalty": 1}, "within 1e15"),
    ],
)
def test_a_mistake_is_named(keys, words):
    with pytest.raises(InputError, match=words):
        optrec.solve(SHOP, TWO.limit("rule", per=["user"], **keys))
