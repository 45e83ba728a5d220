"""Each bundled model for slates, on an example that is worked by hand, and along every route."""

from dataclasses import dataclass, field

import highspy
import pandas as pd
import pytest

import optrec
from optrec import InputError, Instance, Model, Recommender
from optrec.core import bundled

ITEMS = pd.DataFrame(
    {
        "item": ["a", "b", "c", "d", "e", "f"],
        "category": ["tea", "tea", "cake", "cake", "jam", "jam"],
        "price": [1, 3, 7, 63, 15, 15],
        "profit": [0.5, 1, 2, 10, 4, 3],
    }
)
SCORES = [0.9, 0.8, 0.6, 0.1, 0.5, 0.55]


def shop(users=None, items=ITEMS, **columns):
    """Every user has these scores for all six items, and a budget that holds nothing back."""
    people = pd.DataFrame({"user": ["u"], "budget": 200} | (users or {}))
    return Instance(
        items, people, people[["user"]].merge(ITEMS[["item"]].assign(**{"score": SCORES} | columns), "cross")
    )


def offers():
    rows = [("u", "none", 0, 0.2), ("u", "tenth", 0.1, 0.5), ("v", "none", 0, 0.3), ("v", "tenth", 0.1, 0.5)]
    scores = pd.DataFrame(rows, columns=["user", "option", "discount", "score"]).assign(item="a")
    return Instance(pd.DataFrame({"item": ["a"], "price": 10, "profit": 4}), scores=scores)


def weeks():
    chances = {"u": [0.9, 0.8, 0.5, 0.1], "v": [0.7, 0.2, 0.3, 0.4]}
    cells = [("a", "w1"), ("a", "w2"), ("b", "w1"), ("b", "w2")]
    rows = [(user, *cell, score) for user in chances for cell, score in zip(cells, chances[user], strict=True)]
    items = pd.DataFrame({"item": ["a", "b"], "profit": [2, 1], "capacity": [1, 2]})
    return Instance(items, scores=pd.DataFrame(rows, columns=["user", "item", "option", "score"]))


@dataclass
class Example:
    instance: Instance
    slates: dict
    """Each user's items, best first, with any options."""
    worth: float
    settings: dict = field(default_factory=dict)


EXAMPLES = {
    # The median profit is 2.5, so a sale counts as 0.5 × profit + 1.25: a 1.35, b 1.4, c 1.35, d 0.625, e 1.625 and
    # f 1.5125. u can afford e and f, though not both at once. v can afford only a and b.
    "balanced": Example(
        shop({"user": ["u", "v"], "budget": [15, 3]}), {"u": "e f", "v": "b a"}, 5.8875, {"beta": 0.5, "slots": 2}
    ),
    # score × profit is 0.45, 0.8, 1.2, 1, 2 and 1.65. Within 25, e + c = 3.2 beats f + c and e + b.
    "expected-profit": Example(shop({"budget": 25}), {"u": "e c"}, 3.2, {"slots": 2}),
    # Only b (0.3 × 1) and c (0.5 × 2) gain from being shown. e would sell as well anyway, and the rest better.
    "uplift": Example(shop(baseline=[0.95, 0.5, 0.1, 0.2, 0.5, 0.6]), {"u": "c b"}, 1.3, {"satisfaction": 0.55}),
    # c and a reach 4.5, and go by profit: 4.2 and 4.05. Then b, by its rating: 1 + 4 / 5. No prices or budgets.
    "threshold": Example(
        Instance(ITEMS[["item", "profit"]], scores=ITEMS[["item"]].assign(user="u", score=[5, 4, 4.5, 3, -1, 2])),
        {"u": "c a b"},
        10.05,
        {"threshold": 4.5, "slots": 3},
    ),
    # u will pay 7, which leaves c (1.2) and b (0.8). v has no limit, and gets e (2) and f (1.65).
    "willingness": Example(
        shop({"user": ["u", "v"], "willingness": [7, None]}), {"u": "c b", "v": "e f"}, 5.65, {"slots": 2}
    ),
    # Viewing a price of 15, f and e count in full, c for 7/15 and b for 1/5. v views nothing: a and b.
    "price-level": Example(
        shop({"user": ["u", "v"], "viewed_price": [15, None]}), {"u": "f e", "v": "a b"}, 2.75, {"slots": 2}
    ),
    # log(1 + price) over its category's highest is 1/2, 1, 1/2, 1, 1, 1. Halved with the scores: b 0.9, f 0.775.
    "price-blend": Example(shop(), {"u": "b f"}, 1.675, {"alpha": 0.5, "slots": 2}),
    # The z-scores are -1, 1, -1, 1, 0, 0. Halved with the scores: b 0.9, d 0.55, f 0.275, e 0.25; a and c are below 0.
    "price-zscore": Example(shop(), {"u": "b d f e"}, 1.975, {"alpha": 0.5}),
    # a is worth 0.5 + 0.4 alpha and b 1 - 0.2 alpha: new 0.88 (a), premium 0.88 (b), usual 0.84 (b), search 0.9 (a).
    "cohorts": Example(
        shop({"user": list("uvwx"), "cohort": ["new", "premium", None, "premium"], "context": [None] * 3 + ["search"]}),
        {"u": "a", "v": "b", "w": "b", "x": "a"},
        3.5,
        {"slots": 1},
    ),
    # Below 5, a falls to 0.58 and b to 0.48, so c (0.6) and a lead.
    "price-penalty": Example(shop(), {"u": "c a"}, 1.18, {"least_price": 5, "penalty": 0.32, "slots": 2}),
    # The thirds end at 5.67 and 15: a and b are low, c, e and f mid, and d high. Of four, two must be mid and one high.
    "price-bands": Example(shop(), {"u": "a c f d"}, 2.15, {"slots": 4}),
    # The stock is 25% low, 50% mid and 25% high, so four picks hold one, two and one. Each slot goes to whoever
    # loses least by it: only x can afford d, and u can afford only a.
    "exposure": Example(
        shop({"user": list("uvwx"), "budget": [1, 7, 7, 63]}, ITEMS.assign(stock=[3, 2, 4, 5, 3, 3])),
        {"u": "a", "v": "c", "w": "c", "x": "d"},
        2.2,
        {"slots": 1},
    ),
    # Within 16 the best pair is a + b = 1.7, and 0.85 of that is 1.445. a + e earns most, but scores 1.4; a + f
    # scores 1.45 and earns 3.5. Within 3 the best is a alone, though the two top scores add up to 1.7: b keeps 0.8/0.9.
    "trust": Example(
        shop({"user": ["u", "v"], "budget": [16, 3]}), {"u": "f a", "v": "b"}, 4.5, {"share": 0.85, "slots": 2}
    ),
    # A tenth off earns 0.5 × 3 and costs 0.5, so one fits. It gains 0.7 over u's 0.8, and 0.3 over v's 1.2.
    "offers": Example(offers(), {"u": "a/tenth", "v": "a/none"}, 2.7, {"campaign_budget": 0.9, "budget": 20}),
    # One user sees a in each week. u first earns 1.8 + 0.1 + 0.3 + 0.4; v first earns 1.6 + 0.5 + 1.4 + 0.4.
    "schedule": Example(weeks(), {"u": "a/w2 b/w1", "v": "a/w1 b/w2"}, 3.9, {"slots": 1}),
}
PUBLISHED = {"basic", "best-service", "max-profit", "win-win", "selection", "luxury", "mass-market", "placement"}
"""Their examples are with the solvers' tests."""


@pytest.fixture(params=EXAMPLES)
def case(request):
    return EXAMPLES[request.param], Model.load(request.param, **EXAMPLES[request.param].settings)


def slates(picks):
    names = picks["item"] + "/" + picks["option"] if "option" in picks else picks["item"]
    return names.groupby(picks["user"]).agg(" ".join).to_dict()


def test_every_model_has_an_example():
    with_instances = {"buying", "shopbot", "chain", "campaign", "mailer"}
    assert set(bundled.models()) - with_instances == PUBLISHED | set(EXAMPLES)


def test_the_answer_is_the_one_worked_by_hand(case, exact_solver):
    example, model = case
    result = optrec.solve(example.instance, model, solver=exact_solver)
    assert (result.status, slates(result.picks)) == ("optimal", example.slates)
    assert result.objective == pytest.approx(example.worth)


def test_the_check_and_an_exported_file_agree(case, tmp_path):
    example, model = case
    rows = [(user, *pick.split("/")) for user, slate in example.slates.items() for pick in slate.split()]
    verdict = optrec.check(
        example.instance, pd.DataFrame(rows, columns=["user", "item", "option"][: len(rows[0])]), model
    )
    assert verdict.ok
    assert verdict.objective == pytest.approx(example.worth)
    highs = highspy.Highs()
    highs.silent()
    highs.readModel(str(optrec.export(example.instance, tmp_path / "model.lp", model).path))
    highs.run()
    assert highs.getObjectiveValue() == pytest.approx(example.worth)


@pytest.mark.parametrize("name", [name for name in EXAMPLES if name not in ("exposure", "offers", "schedule")])
def test_a_recommender_gives_the_same_slates_by_its_fast_route(name, monkeypatch):
    example = EXAMPLES[name]
    recommend = Recommender(example.instance, Model.load(name, **example.settings))
    for person in example.instance.users.to_dict("records"):
        user = person.pop("user")
        rows = example.instance.scores.query("user == @user").drop(columns="user")[::-1]
        with monkeypatch.context() as patch:
            if not any(map(pd.isna, person.values())):
                patch.setattr("optrec.solving.pipeline.solve", pytest.fail)
            slate = recommend(rows.pop("item"), rows.pop("score"), **rows, **person)
        assert " ".join(slate.items) == example.slates[user]


def test_a_recommender_names_the_option_of_each_offer():
    model = Model.load("offers", campaign_budget=1).without("campaign")
    slate = Recommender(offers(), model)(["a", "a"], [0.2, 0.5], option=["none", "tenth"], discount=[0, 0.1], budget=20)
    assert (slate.items, slate.options, slate.values) == (["a"], ["tenth"], [1.5])
    with pytest.raises(InputError, match="cannot be looked up by item"):
        Recommender(weeks(), "schedule", prices=optrec.solve(weeks(), "schedule"))


def test_the_check_finds_a_slate_that_breaks_trust():
    picks = pd.DataFrame({"user": ["u", "u", "v"], "item": ["a", "e", "b"]})
    verdict = optrec.check(EXAMPLES["trust"].instance, picks, Model.load("trust", share=0.85, slots=2))
    assert verdict.violations.to_numpy().tolist() == [["trust", "u", "the sum of score is 1.4, below the min of 1.445"]]


def test_a_least_share_binds_where_it_leaves_no_room():
    """Two of the four picks are cheap, and pull the share down. With no such pick, a floor of 0 holds nothing up."""
    model = Model.load("best-service", slots=4).limit("dear", sum="(price > 5) - 0.5", per=["user"], min=0)
    limits = optrec.solve(shop(), model.limit("liked", sum="0 * score", per=["user"], min=0)).limits.set_index("limit")
    assert limits.loc[["dear", "liked"], ["used", "binding"]].to_numpy().tolist() == [[0, 1], [0, 0]]


def test_an_empty_price_band_is_named(one_user):
    with pytest.raises(optrec.InputError, match=r"^mid_share is 0.3, so .*sum\(band == 2\) > 0"):
        optrec.solve(one_user(20, price=[1, 1, 1, 1, 5, 6]), "price-bands")


def coupons(**columns):
    items = pd.DataFrame({"item": ["milk", "cereal"], "price": [3, 4], "profit": [0.9, 1.2]})
    scores = items[["item"]].assign(user="u", option="tenth", discount=0.1, score=[0.62, 0.3], **columns)
    return Instance(items, scores=scores)


def test_no_coupon_goes_to_what_would_sell_anyway():
    """Milk earns 0.62 × 0.6 against 0.6 × 0.9 with no coupon, and cereal 0.3 × 0.8 against 0.05 × 1.2."""
    model = Model.load("offers", slots=1, budget=10, campaign_budget=10)
    result = optrec.solve(coupons(baseline=[0.6, 0.05]), model)
    assert result.picks["item"].tolist() == ["cereal"]
    assert result.objective == pytest.approx(0.18)
    assert optrec.solve(coupons(), model).picks["item"].tolist() == ["milk"]


def test_a_customer_whom_no_coupon_sways_gets_none():
    result = optrec.solve(coupons(baseline=[0.6, 0.29]), Model.load("offers", budget=10, campaign_budget=10))
    assert (result.status, result.objective, len(result.picks)) == ("optimal", 0, 0)


def test_one_freak_product_does_not_change_what_beta_means():
    freak = ITEMS.assign(profit=ITEMS["profit"].where(ITEMS["item"] != "d", 5_000))
    model = Model.load("balanced", beta=0.5, slots=2)
    usual, beside_freak = (optrec.solve(shop({"budget": 15}, items), model) for items in (ITEMS, freak))
    assert slates(beside_freak.picks) == slates(usual.picks) == {"u": "e f"}
    assert beside_freak.objective == usual.objective


def test_a_customer_who_can_afford_nothing_is_told_why():
    reason = optrec.solve(shop({"budget": 0.5}), "balanced").outcomes["reason"][0]
    assert reason == "budget bans every eligible item, as price > budget"
