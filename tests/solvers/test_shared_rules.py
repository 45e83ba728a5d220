"""Soft limits, priorities and switches that users share, at sizes that are priced, against HiGHS on the whole."""

import pandas as pd
import pytest

import optrec
from optrec import Instance, Model, synthetic
from optrec.solvers.shared.subproblem import Subproblem

USERS = 160


@pytest.fixture(autouse=True)
def never_merged(monkeypatch):
    monkeypatch.setattr("optrec.solvers.choice.MEDIUM_COUPLED", 0)


def mailer(**keys):
    """Two suppliers are promised more than the users can be shown, and compete for one sponsored slot."""
    shop = synthetic.shop(USERS, 25, 60, seed=3)
    sponsor = pd.Series(["A", "B", "B"] + [None] * 7).repeat(6).sample(frac=1, random_state=0).to_numpy()
    items = shop.items.assign(sponsor=sponsor, stock=USERS // 4)
    model = Model.load("mailer", slots=4, sponsored_slots=1, discoveries=0).limit("stock", per=["item"], max="stock")
    return Instance(items, shop.users, shop.scores), model.limit("promise", per=["sponsor"], min=130, **keys)


def missed(result):
    return result.limits.groupby("limit")["missed"].sum().to_dict()


def assert_close_to_highs(shop, model, gap):
    priced = optrec.solve(shop, model)
    whole = optrec.solve(shop, model, solver="highs", gap=1e-4)
    assert set(priced.outcomes["solver"]) == {"native"}
    assert whole.objective - gap * abs(whole.objective) <= priced.objective <= whole.bound + 1e-6
    assert whole.objective - 1e-6 <= priced.bound < float("inf")
    return priced, whole


@pytest.mark.parametrize("penalty", [0.05, 20])
def test_a_promise_that_cannot_be_met_is_priced_at_its_penalty(penalty):
    priced, _ = assert_close_to_highs(*mailer(penalty=penalty), 1e-3)
    assert priced.limits.query("limit == 'promise'")["shadow_price"].min() == -penalty


@pytest.mark.parametrize("own_priority", [2, 3])
def test_priorities_are_missed_least(own_priority):
    shop, model = mailer(priority=2)
    model = model.limit("unsponsored", sum="fill(sponsor, '') != 'B'", per=["user"], min=4, priority=own_priority)
    priced, whole = assert_close_to_highs(shop, model, 2e-3)
    assert sum(missed(priced).values()) == sum(missed(whole).values())
    if own_priority != 2:
        assert missed(priced) == missed(whole)


def test_the_shortfall_of_a_hard_promise_is_the_least():
    result = optrec.solve(*mailer())
    assert result.summary["conflict"] == ["promise"]
    assert sum(entry["by"] for entry in result.summary["shortfalls"]) == 2 * 130 - USERS


@pytest.mark.parametrize(
    "value", ["0.2 * min(picked(1), 15)", "-2 * (picked(1) > 0)", "4 * (picked(1) >= 60) - 3 * (picked(1) > 90)"]
)
def test_shared_terms_are_priced(value):
    shop, model = mailer(penalty=0.05)
    assert_close_to_highs(shop, model.term("deal", per=["department"], value=value), 5e-3)


def test_a_campaign_chooses_the_offers_that_highs_does():
    assert_close_to_highs(synthetic.campaign(400, offers=8, seed=1), None, 5e-3)


def test_a_chain_keeps_its_ranges():
    shop = synthetic.chain(10, 80, seed=1)
    result = optrec.solve(shop)
    stores = result.picks.groupby("item")["user"].nunique()
    assert len(stores) <= 32
    assert (stores == 10).sum() >= 8
    assert result.gap <= 0.03


@pytest.mark.parametrize("keys", [{"penalty": 0.5}, {"priority": 1}, {"or_none": True}])
def test_partitions_come_as_close_as_the_whole(keys, monkeypatch):
    shop, model = mailer(**keys)
    whole = optrec.solve(shop, model)
    monkeypatch.setattr("optrec.solving.partitions.cut.PARTITION_ROWS", 1_000)
    parted = optrec.solve(shop, model)
    assert parted.objective == pytest.approx(whole.objective, rel=2e-3)
    assert parted.bound >= whole.objective - 1e-6
    assert optrec.check(shop, parted.picks, model).ok


def test_a_setting_that_fails_after_the_time_limit_is_not_followed_by_others(monkeypatch):
    monkeypatch.setattr("optrec.core.clock.GRACE", 0.0)
    attempts = []
    monkeypatch.setattr(Subproblem, "comply", lambda *_, switches, **__: attempts.append(switches))
    result = optrec.solve(synthetic.chain(10, 120, seed=1), time_limit=1e-6, threads=1)
    assert (result.status, len(attempts)) == ("unknown", 1)
