"""Explanations under random mixes of every kind of limit and term, against brute force."""

import pytest

import optrec
from tests.support.rule_mixes import random_mix


@pytest.mark.parametrize("seed", range(200, 240))
def test_an_items_cost_is_that_of_brute_force_with_the_others_held(seed):
    mix = random_mix(seed)
    shop, model = mix.instance(), mix.model()
    result = optrec.solve(shop, model)
    user = mix.users[0] if mix.users else {}
    why = optrec.explain(shop, model, user=user.get("user"), item="i0")
    if result.outcomes["status"][0] != "optimal":
        assert why.status == "infeasible"
        return
    assert (why.status, why.objective) == ("optimal", pytest.approx(result.outcomes["objective"][0], abs=1e-9))
    served, picks = mix.plan_of(result)
    others = tuple(pick for pick in picks if pick[0].get("user") != user.get("user"))
    is_picked = any(row["item"] == "i0" for row, _ in picks if row.get("user") == user.get("user"))
    slates = [slate for slate in mix.slates(user) if any(row["item"] == "i0" for row, _ in slate) != is_picked]
    best = max(filter(None, (mix.grade(slate + others, served) for slate in slates)), default=None)
    cost = float("inf") if best is None else float(mix.grade(picks, served)[-1] - best[-1])
    assert why.item["cost"][0] == pytest.approx(cost, abs=1e-7)
