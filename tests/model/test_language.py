"""Definitions, summaries within groups, and best()."""

import itertools

import numpy as np
import pandas as pd
import pytest
from distributed import Client

import optrec
from optrec import InputError, Instance, Model, Recommender, synthetic
from optrec.solvers import choice
from optrec.solvers.protocol import Status
from optrec.solvers.solver import Solver
from optrec.solving.partitions.splittable import splittable
from tests.support.truth import about, exact, random_problem

SHOP = synthetic.shop(12, 15, 40, seed=3)
ROWS = SHOP.scores.merge(SHOP.items).merge(SHOP.users).sort_values(["user", "item"], ignore_index=True)
IN_PANDAS = {
    "sum({}": lambda x: x.transform("sum"),
    "mean({}": lambda x: x.transform("mean"),
    "lowest({}": lambda x: x.transform("min"),
    "highest({}": lambda x: x.transform("max"),
    "std({}": lambda x: x.transform("std", ddof=0),
    "quantile({}, 0.3": lambda x: x.transform("quantile", 0.3),
    "rank({}": lambda x: x.rank(method="first", ascending=False),
    "zscore({}": lambda x: ((x.obj - x.transform("mean")) / x.transform("std", ddof=0)).fillna(0),
}


def values(expression, shop=SHOP, **keys):
    """The expression for every candidate that may be picked, in id order."""
    model = Model.define(maximize=expression, copies="1", **keys).limit("all", per=["user", "item"], min="score > -1")
    return optrec.solve(shop, model, solver="native").picks.sort_values(["user", "item"])["value"].to_numpy()


@pytest.mark.parametrize("function", IN_PANDAS)
@pytest.mark.parametrize(
    ("table", "column", "per"),
    [
        (SHOP.items, "price", []),
        (SHOP.items, "price", ["category"]),
        (SHOP.users, "budget", []),
        (ROWS, "price", ["user"]),
        (ROWS, "score", ["user", "department"]),
        (ROWS, "score", ["item"]),
    ],
)
def test_summaries_agree_with_pandas(function, table, column, per):
    found = table.assign(found=IN_PANDAS[function](table.assign(all=0).groupby(["all", *per])[column]))
    expected = ROWS.merge(found, how="left")["found"]
    assert values(f"{function.format(column)}, per=[{', '.join(per)}])") == pytest.approx(expected, abs=1e-12)


def test_a_summary_leaves_out_exclusions_blanks_and_items_with_no_key():
    items = pd.DataFrame({"item": list("abcd"), "size": [1, None, 5, 9], "kind": ["x", "x", "x", None]})
    scores = pd.DataFrame({"user": "u", "item": list("abcd"), "score": [0.1, 0.2, 0.3, 0.9]})
    assert values("fill(mean(size, per=kind), -1)", Instance(items, scores=scores)).tolist() == [3, 3, 3, -1]
    model = Model.define(maximize="score", where="rank(score, per=user) <= 2")
    assert optrec.solve(Instance(items, None, scores, scores[3:]), model).picks["item"].tolist() == ["c", "b"]


def test_equal_numbers_have_a_zscore_of_zero():
    assert not values("zscore(0.1 + 0 * price, per=user)").any()


def test_a_users_column_that_overrides_a_default_reaches_into_a_summary():
    model = {"parameters": {"budget": 0}}
    assert values("highest(budget)", **model) == pytest.approx([SHOP.users["budget"].max()] * len(ROWS))


def test_a_child_replaces_a_definition_and_a_limit_may_group_by_one(tmp_path):
    (tmp_path / "base.toml").write_text(
        'extends = "best-service"\n[define]\nedge = 2\nband = "price > edge"\n'
        '[limits.spread]\nper = ["user", "band"]\nmax = 2'
    )
    model = Model.define(extends=tmp_path / "base.toml", define={"edge": "quantile(price, 0.5)"}).set(budget=1000)
    eligible = ROWS[ROWS["score"] >= ROWS["satisfaction"]]
    best = eligible.groupby(["user", eligible["price"] > SHOP.items["price"].median()])["score"].nlargest(2)
    result = optrec.solve(SHOP, model)
    assert result.objective == pytest.approx(best.sum())
    tighter = model.limit("spread", per=["user", "band"], max=1)
    assert "for band '0' is 2" in optrec.check(SHOP, result.picks, tighter).violations["problem"][0]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"maximize": "mean(price, category)"}, "To group, write per=NAME"),
        ({"maximize": "mean(price, by=category)"}, "only keyword is per="),
        ({"maximize": "log(price, per=category)"}, "only keyword is per="),
        ({"maximize": "mean(price, per='category')"}, "without quotes"),
        ({"maximize": "mean(price, per=categry)"}, "Did you mean 'category'"),
        ({"maximize": "quantile(price, 50)"}, "one number from 0 to 1"),
        ({"maximize": "quantile(price, score)"}, "one number from 0 to 1"),
        ({"maximize": "score", "where": "score > best(score) / 9"}, r"best\(\) can stand in maximize and in limits"),
        ({"maximize": "best(best(score))"}, r"best\(\) can stand in"),
        ({"maximize": "a", "define": {"a": "b", "b": "a + 1"}}, "defined by itself"),
        ({"maximize": "price", "define": {"price": "price * 2"}}, "as in items.price"),
        ({"extends": "price-blend", "define": {"peer": "department"}}, "define.peer is not used.*'peers'"),
        ({"extends": "cohorts", "parameters": {"alpha": 1}}, "also a definition"),
        ({"maximize": "a0", "define": {f"a{n}": f"a{n + 1} + a{n + 1}" for n in range(60)}}, "terms once"),
        ({"maximize": "a0", "define": {f"a{n}": f"-(-(-a{n + 1}))" for n in range(60)}}, "nests more than"),
    ],
)
def test_a_fault_is_named(keys, message):
    with pytest.raises(InputError, match=message):
        optrec.solve(SHOP, Model.define(**keys))


def most_worth_near_the_best_score(problem, users, share):
    rows, constraints = problem.candidates(users), list(problem.constraints(users, False))

    def dot(numbers, x):
        return sum(exact(number) * count for number, count in zip(numbers, x, strict=True) if count)

    def keeps(x):
        sums = ((dot(weights, x), lower, upper) for weights, lower, upper in constraints)
        return all((low is None or used >= low) and (high is None or used <= high) for used, low, high in sums)

    every = filter(keeps, itertools.product(*(range(row["units"] + 1) for row in rows)))
    both = [tuple(dot([row[key] for row in rows], x) for key in ("score", "worth")) for x in every]
    return max((float(worth) for score, worth in both if score >= exact(share) * max(both)[0]), default=None)


@pytest.mark.parametrize("seed", range(30))
def test_a_floor_on_the_best_agrees_with_brute_force(seed):
    selection, share = seed % 3 == 0, [0.6, 0.9, 0.95, 1][seed % 4]
    problem = random_problem(seed, items=6, users=2, selection=selection)
    for number, item in enumerate(problem.items * selection):
        item["score"] = (7 * number + seed) % 10 / 10
    model = problem.model().limit("keep", sum="score", per=["user"][selection:], min=f"{share} * best(score)")
    truth = [most_worth_near_the_best_score(problem, users, share) for users in [[u] for u in problem.users] or [[]]]
    for solver in ("native", "highs"):
        found = optrec.solve(problem.instance(), model, solver=solver).outcomes["objective"]
        assert [None if np.isnan(worth) else worth for worth in found] == list(map(about, truth))


def test_the_whole_of_the_best_is_within_reach_of_long_decimals(exact_solver):
    shop = Instance(SHOP.items, SHOP.users, SHOP.scores.assign(score=lambda x: x["score"] ** 0.7))
    most = optrec.solve(shop, Model.load("best-service", slots=4))
    kept = optrec.solve(shop, Model.load("trust", slots=4, share=1), solver=exact_solver)
    assert kept.summary["served"] == most.summary["served"] > 0
    assert kept.picks["score"].sum() == pytest.approx(most.objective, rel=1e-11)


def test_the_users_may_keep_a_share_of_their_best_between_them():
    model = Model.load("max-profit", slots=3).limit("keep", sum="score", per=[], min="0.9 * sum(best(score))")
    together, best = optrec.solve(SHOP, model), optrec.solve(SHOP, Model.load("best-service", slots=3))
    assert 0.9 * best.objective <= together.picks["score"].sum() < 0.91 * best.objective
    assert together.objective > optrec.solve(SHOP, Model.load("trust", slots=3, share=0.9)).objective


def test_nothing_is_claimed_for_a_user_whose_best_is_not_proven(monkeypatch):
    def unsure_of_the_first(program, effort):
        solution = choice.named("highs")(program, effort)
        solution.status[0] = Status.FEASIBLE
        return solution

    monkeypatch.setattr(choice, "AUTO", Solver("auto", unsure_of_the_first))
    result = optrec.solve(SHOP, "trust", solver="native")
    assert (result.status, result.bound) == ("unknown", np.inf)
    assert result.outcomes["status"][:2].tolist() == ["unknown", "optimal"]
    with pytest.raises(InputError, match="could not be proven for 1 user"):
        optrec.check(SHOP, result.picks, "trust")


MIXED = Model.define(
    extends="trust",
    maximize="profit * (2 + zscore(price, per=category)) + rank(price, per=[user, department]) / 7",
    define={"dear": "price > quantile(price, edge)"},
    parameters={"slots": 4, "edge": 0.6},
    limits={
        "spread": {"per": ["user", "dear"], "max": 3},
        "spend": {"per": ["user"], "sum": "price", "max": "5 * mean(price, per=user)"},
    },
)


@pytest.mark.parametrize(
    ("expression", "apart"),
    [
        ("mean(price, per=category)", True),
        ("rank(score, per=[user, category])", True),
        ("score / best(score)", True),
        ("mean(score, per=category)", False),
        ("mean(budget)", False),
        ("mean(price * satisfaction)", False),
        ("mean(best(profit))", False),
        ("scaled(best(profit))", False),
    ],
)
def test_only_what_ignores_other_users_is_cut_into_partitions(expression, apart):
    model = Model.define(extends="max-profit", maximize=f"score * {expression}")
    assert splittable(SHOP, model) is apart
    few = Instance(SHOP.items, SHOP.users[:2], SHOP.scores[:30])
    whole, part = (optrec.solve(shop, model, solver="native").outcomes["objective"][:2] for shop in (SHOP, few))
    assert np.allclose(whole, part, rtol=1e-12) == apart


@pytest.mark.parametrize("model", [MIXED, MIXED.limit("stock", per=["item"], max=110)], ids=["apart", "shared"])
def test_partitions_and_a_cluster_change_nothing(model, monkeypatch, tmp_path):
    shop = synthetic.shop(200, 20, 60, seed=4)
    whole = optrec.solve(shop, model, threads=1)
    monkeypatch.setattr("optrec.solving.partitions.cut.PARTITION_ROWS", 1_000)
    monkeypatch.setattr("optrec.data.files.STREAMED_ROWS", 1_000)
    for role in ("items", "users", "scores"):
        getattr(shop, role).sample(frac=1, random_state=0).to_parquet(tmp_path / f"{role}.parquet", index=False)
    streamed = optrec.read(tmp_path)
    assert splittable(streamed, model)
    pd.testing.assert_frame_equal(optrec.solve(streamed, model).picks, whole.picks)
    with Client(processes=False, n_workers=1, dashboard_address=None, set_as_default=False) as client:
        pd.testing.assert_frame_equal(optrec.solve(shop, model, client=client).picks, whole.picks)


def test_a_recommender_gives_the_batch_slates_by_its_fast_route(monkeypatch):
    batch, recommend = optrec.solve(SHOP, MIXED, solver="native"), Recommender(SHOP, MIXED)
    monkeypatch.setattr("optrec.solving.pipeline.solve", pytest.fail)
    for user, picks in batch.picks.groupby("user"):
        rows = ROWS[ROWS["user"] == user][::-1]
        slate = recommend(rows["item"], rows["score"], **rows.iloc[0][["budget", "satisfaction"]])
        assert (slate.items, slate.values) == (picks["item"].tolist(), pytest.approx(picks["value"].tolist()))
