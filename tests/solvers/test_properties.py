"""Every solver against independent truth, on seeded random models with every kind of limit."""

import numpy as np
import pandas as pd
import pytest

import optrec
from optrec import Model, synthetic
from optrec.effort import Effort
from optrec.model.formulation import formulate
from optrec.model.scope import Scope
from optrec.solvers.native.runner import KernelSearch
from tests.support.truth import random_problem


def assert_solved(result, truths):
    for outcome, truth in zip(result.outcomes.itertuples(), truths, strict=True):
        assert outcome.status == ("infeasible" if truth is None else "optimal")
        assert truth is None or outcome.objective == pytest.approx(
            truth, rel=1e-9 if abs(truth) < 1e5 else 1e-15, abs=0
        )


def assert_honest(result, truths):
    """What greedy may say."""
    for outcome, truth in zip(result.outcomes.itertuples(), truths, strict=True):
        if truth is None:
            assert outcome.status in ("infeasible", "unknown")
        else:
            slack = 1e-9 * abs(truth)
            assert outcome.bound >= truth - slack
            assert outcome.status == "unknown" or outcome.objective <= truth + slack
            assert outcome.status != "optimal" or outcome.objective >= truth - slack


@pytest.mark.parametrize("seed", range(150))
def test_solvers_agree_with_brute_force(seed):
    problem = random_problem(seed, items=7, selection=seed % 3 == 0)
    truths = [problem.best()] if problem.selection else [problem.best([user]) for user in problem.users]
    instance, model = problem.instance(), problem.model()
    for solver in ("native", "highs"):
        assert_solved(optrec.solve(instance, model, solver=solver), truths)
    assert_honest(optrec.solve(instance, model, solver="greedy"), truths)


def shop_with_margins(seed, users=6, candidates=45):
    shop = synthetic.shop(users, candidates, 300, budget=25, seed=seed)
    items = shop.items.assign(flat=lambda x: (0.3 * x["price"]).round(2), bulk=lambda x: x.index * 37 % 91)
    return optrec.Instance(items, shop.users, shop.scores)


def hard_model(name):
    """Models that the first enumeration does not close, so that each later method gets its turn."""
    flat = Model.define(extends="max-profit", maximize="flat")
    return {
        "flat": flat,
        "flat-slots": flat.set(slots=8).limit("variety", per=["user", "category"], max=2),
        "flat-floors": flat.limit("size", per=["user"], min=7, max=9)
        .limit("variety", per=["user", "category"], max=3)
        .limit("department", per=["user", "department"], max=4),
        "two-weights": Model.load("basic", slots=7, satisfaction=4.2).limit("bulk", sum="bulk", per=["user"], max=230),
        "house-rules": Model.define(extends="max-profit", maximize="score * profit")
        .limit("size", per=["user"], min=6, max=10)
        .limit("variety", per=["user", "category"], max=2)
        .limit("premium", sum="price >= 3", per=["user"], min=2),
    }[name]


HARD_MODELS = ["flat", "flat-slots", "flat-floors", "two-weights", "house-rules"]


@pytest.mark.parametrize("name", HARD_MODELS)
@pytest.mark.parametrize("seed", range(2))
def test_native_agrees_with_highs_on_lifelike_slates(name, seed):
    shop, model = shop_with_margins(seed), hard_model(name)
    truths = [None if np.isnan(x) else x for x in optrec.solve(shop, model, solver="highs").outcomes["objective"]]
    result = optrec.solve(shop, model, solver="native")
    assert_solved(result, truths)
    assert set(result.outcomes["solver"]) == {"native"}
    assert_honest(optrec.solve(shop, model, solver="greedy"), truths)


def best_by_table(shop, slots):
    """Each user's most flat profit within the budget and the slots, by the textbook dynamic program."""
    rows = shop.scores.merge(shop.items).merge(shop.users).query("score >= satisfaction")
    for _, mine in rows.groupby("user"):
        best = np.zeros((slots + 1, round(100 * mine["budget"].iloc[0]) + 1))
        for price, profit in zip((100 * mine["price"]).round().astype(int), mine["flat"], strict=True):
            best[1:, price:] = np.maximum(best[1:, price:], best[:-1, :-price] + profit)
        yield best[-1, -1]


def test_flat_margins_agree_with_the_textbook_table():
    shop = shop_with_margins(5, users=150, candidates=120)
    result = optrec.solve(shop, hard_model("flat").set(slots=9), solver="native")
    assert_solved(result, list(best_by_table(shop, 9)))


@pytest.mark.parametrize("name", HARD_MODELS)
def test_kernels_stay_within_their_arrays(name):
    """As plain Python every index is checked, and the answers must be those of the compiled code."""
    program = formulate(Scope(shop_with_margins(3, users=2, candidates=30), hard_model(name)))
    plain, compiled = (KernelSearch(Effort(), 3_000_000, interpreted=flag)(program)[0] for flag in (True, False))
    assert plain.quantity.tolist() == compiled.quantity.tolist()


@pytest.mark.parametrize("seed", range(40))
def test_a_small_job_gets_the_same_picks_whether_or_not_the_engine_is_loaded(seed, monkeypatch):
    problem, picks = random_problem(seed, selection=seed % 3 == 0, items=12), []
    for loaded in (True, False):
        monkeypatch.setattr("optrec.solvers.small_jobs.is_loaded", lambda loaded=loaded: loaded)
        picks.append(optrec.solve(problem.instance(), problem.model()).picks)
    pd.testing.assert_frame_equal(*picks)


@pytest.mark.parametrize("work", [1, 30_000, 300_000])
@pytest.mark.parametrize("name", HARD_MODELS)
def test_a_search_that_runs_out_of_work_keeps_a_valid_bound(name, work):
    program = formulate(Scope(shop_with_margins(4, users=60, candidates=80), hard_model(name)))
    best = KernelSearch(Effort(), 10**9)(program)[0].objective(program)
    hurried = KernelSearch(Effort(), work)(program)[0]
    assert (hurried.bound >= best - 1e-8).all()
    assert not (program.broken(hurried.quantity) & hurried.answered).any()


def test_highs_finishes_what_the_engine_leaves(monkeypatch):
    shop, model = shop_with_margins(1), hard_model("house-rules")
    expected = optrec.solve(shop, model, solver="native").objective
    monkeypatch.setattr("optrec.solvers.many_blocks.SLATE_WORK", 0)
    result = optrec.solve(shop, model, solver="native")
    assert "highs" in set(result.outcomes["solver"])
    assert (result.status, result.objective) == ("optimal", pytest.approx(expected))


def test_picks_do_not_depend_on_row_order_threads_or_other_users(any_solver):
    shop = shop_with_margins(2, users=8 if any_solver == "highs" else 1500, candidates=40)
    model = hard_model("flat-slots")
    shuffled = optrec.Instance(
        *(table.sample(frac=1, random_state=1) for table in (shop.items, shop.users, shop.scores))
    )
    picks = optrec.solve(shop, model, solver=any_solver, threads=1).picks
    pd.testing.assert_frame_equal(optrec.solve(shuffled, model, solver=any_solver, threads=3).picks, picks)
    if any_solver != "auto":
        few = optrec.Instance(
            shop.items, shop.users[3:6], shop.scores[shop.scores["user"].isin(shop.users["user"][3:6])]
        )
        alone = optrec.solve(few, model, solver=any_solver).picks
        pd.testing.assert_frame_equal(alone, picks[picks["user"].isin(alone["user"])].reset_index(drop=True))


@pytest.mark.parametrize("solver", ["native", "greedy"])
def test_a_user_alone_gets_the_picks_that_they_get_in_a_batch(solver):
    shop, model = shop_with_margins(2, users=12, candidates=110), hard_model("flat-slots")
    picks = optrec.solve(shop, model, solver=solver).picks
    for user, scores in shop.scores.groupby("user"):
        alone = optrec.Instance(shop.items, shop.users[shop.users["user"] == user], scores)
        assert (
            optrec.solve(alone, model, solver=solver).picks["item"].tolist()
            == picks[picks["user"] == user]["item"].tolist()
        )


@pytest.mark.parametrize("seed", range(60))
def test_with_nothing_to_gain_feasibility_is_still_decided(seed):
    problem = random_problem(seed, items=7)
    for row in problem.items + problem.scores:
        if "worth" in row:
            row["worth"] = -(row["item"] == "i1") * (seed % 2)
    truths = [problem.best([user]) for user in problem.users]
    assert_solved(optrec.solve(problem.instance(), problem.model(), solver="native"), truths)


def test_long_flat_slates_agree_with_the_textbook_table():
    shop = synthetic.shop(12, 120, budget=90, seed=3)
    shop = optrec.Instance(
        shop.items.assign(flat=lambda x: (0.3 * x["price"]).round(2)), shop.users.assign(satisfaction=0), shop.scores
    )
    result = optrec.solve(shop, hard_model("flat").set(slots=32), solver="native")
    assert_solved(result, list(best_by_table(shop, 32)))
