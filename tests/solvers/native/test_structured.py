"""The structured search, with nothing to fall back on: against brute force, and against HiGHS on lifelike slates."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

import optrec
from benchmarks import shop_cases
from benchmarks.peers.mip_peers import HIGHS
from benchmarks.peers.slate_models import SlateModel
from benchmarks.suites import rules
from optrec import Instance, Model
from optrec.effort import Effort
from optrec.model.formulation import formulate
from optrec.model.scope import Scope
from optrec.solvers import choice
from optrec.solvers.native.structured import depth_first, load, pricing, search
from optrec.solvers.native.structured.runner import StructuredSearch, accepts
from optrec.solvers.protocol import Status
from optrec.solvers.reductions import priorities
from tests.support.rule_mixes import random_mix

WORK = 3_000_000
HANDICAPS = {
    "none": [],
    "enumeration with lanes": [(depth_first, "_EASY_STEPS", -1), (pricing, "_MOST_ROUNDS", 2)],
    "branching alone": [
        (depth_first, "_EASY_STEPS", -1),
        (search, "_BRANCH_STEPS", -(10**6)),
        (pricing, "_MOST_ROUNDS", 3),
    ],
    "no count": [(load, "MAX_COUNTED", 1), (pricing, "_MOST_ROUNDS", 2)],
}
"""Each leaves to one part of the search what another would close, on slates small enough for brute force."""


@cache
def slate_mix(seed):
    mix = random_mix(seed, one_slate=True)
    program = formulate(Scope(mix.instance(), mix.model()))
    return mix, priorities.settle(program, Effort(), choice.HIGHS).program


def interpreted(program):
    return StructuredSearch(Effort(), WORK, interpreted=True)(program)


def assert_proves_the_best(mix, program):
    solution = interpreted(program)
    if mix.best is None:
        assert solution.status[0] == Status.INFEASIBLE
        return
    rows = mix.rows(mix.users[0])
    grade = mix.grade(
        [(row, units) for row, units in zip(rows, solution.quantity.tolist(), strict=True) if units], mix.users
    )
    assert solution.status[0] == Status.OPTIMAL
    assert [float(number) for number in grade] == pytest.approx([float(number) for number in mix.best], rel=1e-9)
    assert solution.bound[0] == pytest.approx(float(mix.best[-1]), rel=1e-9, abs=1e-9)


@pytest.mark.parametrize("handicap", HANDICAPS)
def test_it_proves_the_best_of_random_mixes(handicap, monkeypatch):
    for module, name, number in HANDICAPS[handicap]:
        monkeypatch.setattr(module, name, number)
    reached = [(mix, program) for mix, program in map(slate_mix, range(32)) if accepts(program)]
    assert len(reached) > 20
    for mix, program in reached:
        assert_proves_the_best(mix, program)


@pytest.fixture(scope="module")
def shop():
    return Instance(*shop_cases.tables(60, 50, budget=25))


@pytest.mark.parametrize("name", [name for name in rules.RULES if "priority" not in name])
def test_it_proves_lifelike_slates_and_agrees_with_a_hand_written_model(shop, name):
    rule = rules.RULES[name]
    program = formulate(Scope(shop, rules.model_of(rule, has_variety=True)))
    solution = StructuredSearch(Effort(), 10 * WORK)(program)
    assert (solution.status >= Status.OPTIMAL).all()
    assert not program.broken(solution.quantity)[solution.answered].any()
    largest_profit = abs(shop.tables["items"].numbers("profit")).max()
    for user in (3, 20, 41):
        slate = SlateModel(rules.candidates_of(shop, user), largest_profit).cap("category", 2)
        with ThreadPoolExecutor(1) as pool:  # a run of HiGHS fixes its thread's scheduler
            expected = pool.submit(HIGHS.solve, rule.by_hand(slate).matrix(), 60).result().answer.objective
        assert solution.objective(program)[user] == pytest.approx(expected, rel=1e-6)
    some = np.array([20])
    assert interpreted(program.take(some)).quantity.tolist() == solution.part(program, some).quantity.tolist()


@pytest.mark.parametrize("other", [{"positions": [1, 0.7, 0.7, 0.4]}, rules.RULES["a fee for each department"].keys])
def test_it_proves_a_count_of_makers_together_with_another_rule(shop, other):
    model = Model.define(extends="win-win", **rules.RULES["at most 3 makers"].keys, **other).set(slots=6)
    program = formulate(Scope(shop, model)).take(np.arange(4))
    solution = StructuredSearch(Effort(), WORK)(program)
    assert (solution.status == Status.OPTIMAL).all()
    assert solution.objective(program) == pytest.approx(choice.HIGHS(program, Effort()).objective(program), rel=1e-6)


@pytest.mark.parametrize(("work", "gap"), [(0, 0), (3_000, 0), (WORK, 0.05)])
def test_a_search_that_stops_early_has_a_valid_bound(shop, work, gap):
    model = rules.model_of(rules.RULES["free shipping from 5 in each department"], has_variety=True)
    program = formulate(Scope(shop, model))
    best = StructuredSearch(Effort(), 10 * WORK)(program).objective(program)
    early = StructuredSearch(replace(Effort(), gap=gap), work)(program)
    assert (early.status < Status.OPTIMAL).any()
    assert (early.bound >= best - 1e-9).all()
    assert (early.objective(program) <= best + 1e-9).all()


def test_picks_do_not_depend_on_the_threads_or_on_the_other_users():
    shop = Instance(*shop_cases.tables(2_500, 20))
    program = formulate(Scope(shop, rules.model_of(rules.RULES["at most 3 makers"], has_variety=False)))
    one, two = (StructuredSearch(Effort(threads=threads), WORK)(program) for threads in (1, 2))
    assert one.quantity.tolist() == two.quantity.tolist()
    some = np.arange(5, 2_500, 100)
    alone = StructuredSearch(Effort(), WORK)(program.take(some))
    assert alone.quantity.tolist() == one.part(program, some).quantity.tolist()


def test_a_slate_that_breaks_a_rule_of_the_pairs_goes_on_to_the_other_methods():
    items = pd.DataFrame({"item": list("abcd"), "maker": list("xxyz"), "profit": [5, 4, 3, 1]})
    scores = pd.DataFrame({"user": "u", "item": items["item"], "score": 1.0})
    pairs = pd.DataFrame({"item": ["a"], "other": ["b"], "rule": "conflicts"})
    model = Model.define(maximize="profit", limits={"makers": {"distinct": "maker", "per": ["user"], "max": 2}})
    result = optrec.solve(Instance(items, scores=scores, pairs=pairs), model)
    assert (result.status, result.picks["item"].tolist()) == ("optimal", ["a", "c"])
