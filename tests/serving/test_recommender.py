from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import optrec
from benchmarks.suites import rules
from optrec import InputError, Model, Recommender, synthetic
from optrec.serving import buffers
from tests.support.rule_mixes import random_mix
from tests.support.truth import about, random_problem

SHOP = synthetic.shop(60, 50, 200, seed=5)
VARIETY = Model.load("win-win", slots=6).limit("variety", per=["user", "category"], max=2)


def requests(shop, model):
    people = shop.users.set_index("user")
    for user, rows in shop.scores.sample(frac=1, random_state=0).groupby("user"):
        own = {name: float(people.loc[user, name]) for name in model.names() if name in people}
        more = {
            name: rows[name].to_numpy()
            for name in model.names()
            if name in rows and name not in ("user", "item", "score")
        }
        yield user, (rows["item"].tolist(), rows["score"].to_numpy()), own | more


@pytest.mark.parametrize(
    "model",
    [
        VARIETY,
        Model.load("basic", slots=4),
        Model.define(extends="max-profit", maximize="score * (price - cost)", where="category != 'Fish'", copies=2),
        VARIETY.limit("each", per=["user", "department"], min=1).limit("dear", sum="price > 4", per=["user"], min=1),
        VARIETY.limit("share", sum="price", per=["user", "category"], max="budget / 4"),
    ],
)
def test_a_call_gives_the_batch_slate_from_many_threads(model):
    batch, recommend = optrec.solve(SHOP, model, solver="native"), Recommender(SHOP.items, model)
    with ThreadPoolExecutor(4) as pool:
        slates = dict(pool.map(lambda call: (call[0], recommend(*call[1], **call[2])), requests(SHOP, model)))
    for outcome in batch.outcomes.itertuples():
        slate, picks = slates[outcome.user], batch.picks[batch.picks["user"] == outcome.user]
        assert (slate.status, slate.reason) == (outcome.status, outcome.reason)
        assert (slate.items, slate.quantities) == (picks["item"].tolist(), picks["quantity"].tolist())
        assert slate.values == pytest.approx(picks["value"].tolist())


@pytest.mark.parametrize("seed", range(40))
def test_random_models_agree_with_brute_force(seed):
    problem = random_problem(seed, items=6)
    shop, model = problem.instance(), problem.model()
    recommend = Recommender(shop, model)
    for user, (_, arguments, columns) in zip(problem.users, requests(shop, model), strict=True):
        assert recommend(*arguments, **columns).objective == about(problem.best([user]))


@pytest.mark.parametrize("name", rules.RULES)
def test_further_rules_give_the_batch_slate_without_the_batch_pipeline(name, monkeypatch):
    shop = optrec.Instance(SHOP.items.assign(maker=np.arange(len(SHOP.items)) % 23), SHOP.users, SHOP.scores)
    model = rules.model_of(rules.RULES[name], has_variety=True)
    batch = optrec.solve(shop, model, solver="native")
    recommend = Recommender(shop, model)
    monkeypatch.setattr("optrec.solving.pipeline.solve", pytest.fail)
    outcomes = batch.outcomes.set_index("user")
    for user, arguments, columns in requests(shop, model):
        if outcomes.loc[user, "status"] == "optimal":
            slate, picks = recommend(*arguments, **columns), batch.picks[batch.picks["user"] == user]
            assert slate.items == picks["item"].tolist()
            assert slate.values == pytest.approx(picks["value"].tolist())
            assert slate.objective == pytest.approx(outcomes.loc[user, "objective"])


@pytest.mark.parametrize("seed", range(40))
def test_random_mixes_of_rules_agree_with_brute_force(seed):
    mix = random_mix(seed, one_slate=True)
    shop, model = mix.instance(), mix.model()
    own = {name: number for name, number in mix.users[0].items() if name != "user" and name in model.names()}
    recommend = Recommender(optrec.Instance(shop.items.drop(columns="worth")), model)
    slate = recommend([row["item"] for row in mix.scores], worth=[row["worth"] for row in mix.scores], **own)
    assert slate.objective == (mix.best and pytest.approx(float(mix.best[-1]), rel=1e-9, abs=1e-9))


@pytest.mark.parametrize("rule", ["at most 3 makers", "budget with a penalty", "a fee for each maker"])
def test_a_search_that_ignores_a_rule_is_caught(rule, monkeypatch):
    shop = optrec.Instance(SHOP.items.assign(maker=np.arange(len(SHOP.items)) % 23), SHOP.users, SHOP.scores)
    model = rules.model_of(rules.RULES[rule], has_variety=False)
    _, arguments, columns = next(requests(shop, model))
    columns["budget"] = 8
    expected = Recommender(shop, model)(*arguments, **columns)
    allocate = buffers.allocate

    def allocate_and_spoil(layout, *rest):
        space = allocate(layout, *rest)
        layout.measure[(layout.measure > 0) & ((layout.kind > 0) | (layout.labels[layout.measure] >= 0))] = -1
        return space

    monkeypatch.setattr(buffers, "allocate", allocate_and_spoil)
    assert Recommender(shop, model)(*arguments, **columns).objective == pytest.approx(expected.objective)


def test_a_request_with_a_negative_penalty_is_refused():
    recommend = Recommender(SHOP, VARIETY.limit("budget", sum="price", per=["user"], max="budget", penalty="strain"))
    _, arguments, columns = next(requests(SHOP, VARIETY))
    assert recommend(*arguments, **columns, strain=0.1).status == "optimal"
    with pytest.raises(InputError, match="from 0 to 1e15"):
        recommend(*arguments, **columns, strain=-0.1)


def test_the_usual_call_does_not_go_through_the_batch_pipeline(monkeypatch):
    recommend = Recommender(SHOP, VARIETY)
    monkeypatch.setattr("optrec.solving.pipeline.solve", pytest.fail)
    assert all(recommend(*arguments, **columns).items for _, arguments, columns in requests(SHOP, VARIETY))


def test_shadow_prices_steer_users_away_from_scarce_stock():
    shop = synthetic.shop(400, 30, 80, seed=1)
    model = VARIETY.limit("stock", per=["item"], max=40)
    batch = optrec.solve(shop, model)

    def overdrawn(recommend):
        picks = [item for _, call, columns in requests(shop, model) for item in recommend(*call, **columns).items]
        return np.maximum(np.unique(picks, return_counts=True)[1] - 40, 0).sum()

    assert overdrawn(Recommender(shop, model, prices=batch)) < 0.1 * overdrawn(Recommender(shop, VARIETY))
    with pytest.raises(InputError, match="shared between users"):
        Recommender(shop, model)


@pytest.mark.parametrize(
    ("candidates", "scores", "columns", "message"),
    [
        (["P001", "nonesuch"], [0.5, 0.5], {"budget": 9}, "'nonesuch' is not in"),
        (["P001", "P002"], [0.1, [0.2, 0.3]], {"budget": 9}, "score"),
        ("P001", [0.5], {"budget": 9}, "list of item ids"),
        (["P001", "P001"], [0.5, 0.5], {"budget": 9}, "also in row"),
        (["P001", "P002"], [0.5], {"budget": 9}, "one for each candidate"),
        (["P001", "P002"], [0.5, np.nan], {"budget": 9}, "score is empty"),
        (["P001", "P002"], [0.5, 1.5], {"budget": 9}, "0 <= score <= 1"),
        (["P001", "P002"], [0.5, 0.5], {}, "'budget' is not a parameter"),
        (["P001", "P002"], [0.5, 0.5], {"budgt": 9}, "Did you mean 'budget'"),
        (["P001", "P002"], [0.5, 0.5], {"budget": np.nan}, "budget is empty"),
    ],
)
def test_a_bad_request_is_refused_even_after_a_good_one(candidates, scores, columns, message):
    recommend = Recommender(SHOP, VARIETY)
    recommend(["P001"], [0.5], budget=9)
    with pytest.raises(InputError, match=message):
        recommend(candidates, scores, **columns)


def test_no_candidates_is_no_error():
    assert Recommender(SHOP, VARIETY)([], [], budget=9).reason == "there are no candidates"
