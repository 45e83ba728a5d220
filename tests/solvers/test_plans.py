"""Plans with many groups that bind or with big-M rows, and the effort that is spent on them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import optrec
from benchmarks.peers.mip_peers import HIGHS
from optrec import Instance, Model, synthetic
from optrec.effort import Effort
from optrec.model.scope import Scope
from optrec.program.matrix import flatten
from optrec.solvers import highs, neighbourhood_search, relaxation
from optrec.solvers.protocol import Feature, Status
from optrec.solvers.reductions.chain import Chain
from optrec.solving.pipeline import bind
from optrec.solving.problem import Problem
from tests.support.truth import about, random_problem


def one_block(instance, model=None):
    program = Problem.of(Scope(*bind(instance, model))).program
    return Chain.of(program if program.single_block else program.merged(), Feature.NONE).program


def plain_highs(program):
    return HIGHS.solve(flatten(program), np.inf).answer.objective


def every_point(program):
    copies = program.candidates.each(program.copies).astype(int)
    return np.indices(copies + 1).reshape(len(copies), -1).T


@pytest.mark.parametrize("family", synthetic.PLANS)
def test_small_plans_agree_with_plain_highs(family):
    instance = synthetic.PLANS[family](24, 2)
    result = optrec.solve(instance)
    assert (result.status, result.objective) == ("optimal", pytest.approx(plain_highs(one_block(instance))))


@pytest.mark.parametrize("family", ["supplier-fees", "supplier-fees-by-big-m"])
def test_supplier_fees_are_proven_under_defaults(family):
    result = optrec.solve(synthetic.PLANS[family](2_500, 0))
    instance = synthetic.PLANS["supplier-fees-by-big-m"](2_500, 0)
    assert (result.status, result.objective) == ("optimal", pytest.approx(plain_highs(one_block(instance))))


def test_more_binding_groups_than_the_engine_holds_still_get_a_tight_gap():
    instance = synthetic.PLANS["order-sizes"](1_500, 0)
    result, program = optrec.solve(instance), one_block(instance)
    assert result.gap <= 1e-4
    assert result.limits.query("limit == 'one_size'")["binding"].sum() > 600
    prices = result.limits.set_index("limit")["shadow_price"]
    assert prices["capital"] == pytest.approx(highs.shadow_prices(program, Effort())["capital"][0], rel=0.01)


def test_stores_that_share_a_warehouse_reach_the_gap_asked_for():
    result = optrec.solve(synthetic.PLANS["stores"](120, 0), gap=1e-3)
    assert result.gap <= 1e-3
    assert result.summary["notes"] == []


@pytest.mark.parametrize("seed", range(60))
def test_the_search_by_parts_agrees_with_brute_force(seed, monkeypatch):
    monkeypatch.setattr(neighbourhood_search, "FIRST_CORE", 4)
    monkeypatch.setattr(neighbourhood_search, "_FIRST_NEIGHBOURHOOD", 1)
    problem = random_problem(seed, selection=True, items=7)
    program, best = one_block(problem.instance(), problem.model()), problem.best(problem.users)
    solution = neighbourhood_search.solve(program, Effort(), np.inf)
    assert solution.status[0] == (Status.INFEASIBLE if best is None else Status.OPTIMAL)
    assert best is None or solution.objective(program)[0] == about(best)


@pytest.mark.parametrize("seed", range(30))
def test_no_answer_beats_the_bound_less_the_loss_of_a_change(seed):
    rng = np.random.default_rng(seed)
    columns = {
        "item": range(8),
        "profit": rng.integers(-4, 12, 8),
        "link": [1, 2, 1, -9, 1, 1, 3, -9],
        "supplier": [0, 0, 0, 0, 1, 1, 1, 1],
        "product": rng.integers(0, 5, 8),
        "cost": rng.integers(1, 6, 8) * 0.3,
    }
    model = (
        Model.define(candidates="items", maximize="profit", copies="1 + (item == 0)")
        .limit("link", sum="link", per=["supplier"], max=0)
        .limit("sizes", per=["product"], max=2 - seed % 2)
        .limit("capital", sum="cost", min=0.5, max=4.4)
    )
    program = one_block(Instance(pd.DataFrame(columns)), model)
    guide = relaxation.relax(program, Effort()).guide
    answers = [x for x in every_point(program) if not program.broken(x)[0]]
    assert answers
    for x in answers:
        assert program.value @ x <= guide.bound - guide.loss[x != guide.point].max(initial=0) + 1e-9


@pytest.fixture
def little_effort(monkeypatch):
    """The default effort is too little to close anything."""
    for name in ("SHORT_WORK", "LONG_WORK"):
        monkeypatch.setattr(f"optrec.solvers.single_block.{name}", 1)
    monkeypatch.setattr("optrec.solvers.single_block.first_work", lambda _: 1)
    monkeypatch.setattr("optrec.solvers.solver.SMALL_BLOCKS", 0)
    monkeypatch.setattr(neighbourhood_search, "DEFAULT_WORK", 0)
    monkeypatch.setattr(highs, "_LEAST_ROOT_WORK", 0)


def test_a_wide_gap_says_how_to_go_on_and_that_advice_works(little_effort):
    instance = synthetic.PLANS["crossed-caps"](40, 0)
    result = optrec.solve(instance)
    assert result.gap > 1e-3
    assert "--time-limit" in result.summary["notes"][-1]
    for options in ({"gap": 1e-4}, {"time_limit": 600}):
        further = optrec.solve(instance, **options)
        assert further.gap <= 1e-4
        assert further.summary["notes"] == []


def hard_slates(users):
    shop = synthetic.shop(users, 60, budget=60, seed=1)
    items = shop.items.assign(profit=(0.3 * shop.items["price"]).round(2))
    return Instance(items, shop.users.assign(satisfaction=0), shop.scores), Model.load("trust", share=0.7)


@pytest.fixture
def small_job_effort(monkeypatch):
    monkeypatch.setattr("optrec.solvers.native.runner._LEAST_WORK", 2_000)
    monkeypatch.setattr("optrec.solvers.native.runner._CANDIDATES_PER_JOB", 1_000)
    monkeypatch.setattr("optrec.solvers.many_blocks._JOB_STEPS", 100_000)
    monkeypatch.setattr("optrec.solvers.many_blocks._JOB_MIP_WORK", 500_000)


def test_the_default_effort_is_for_the_whole_job(small_job_effort, monkeypatch):
    asked, solve = [], highs.solve

    def counting(program, effort):
        asked.append(program.blocks * effort.mip_work)
        return solve(program, effort)

    monkeypatch.setattr(highs, "solve", counting)
    program = Problem.of(Scope(*hard_slates(120))).program
    asked.clear()
    one, two = (optrec.solvers.choice.AUTO(program, replace(Effort(), threads=threads)) for threads in (1, 2))
    assert (one.status == Status.FEASIBLE).sum() > 20
    assert one.answered.all()
    assert 0 < sum(asked) / 2 <= 2 * (1 + 5) * 500_000
    assert one.quantity.tolist() == two.quantity.tolist()


def test_a_gap_is_pursued_for_every_slate(small_job_effort):
    result = optrec.solve(*hard_slates(60), gap=0)
    assert result.status == "optimal"
