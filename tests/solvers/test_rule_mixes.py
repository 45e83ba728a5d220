"""Random mixes of every kind of limit and term, under every solver and through export, against brute force."""

from functools import cache

import pytest

import optrec
from tests.support import readers
from tests.support.rule_mixes import random_mix

mix_of = cache(random_mix)


def near(grade):
    return pytest.approx([float(number) for number in grade], rel=1e-7, abs=1e-7)


def assert_best(mix, result):
    if mix.best is None:
        assert result.status == "infeasible"
        return
    grade = mix.grade_of(result)
    assert [float(number) for number in grade] == near(mix.best)
    assert result.objective == pytest.approx(float(grade[-1]), rel=1e-9, abs=1e-9)
    assert result.bound >= float(mix.best[-1]) - 1e-7


@pytest.mark.parametrize("seed", range(100))
def test_our_solvers_prove_the_best(seed, exact_solver):
    mix = mix_of(seed)
    result = optrec.solve(mix.instance(), mix.model(), solver=exact_solver)
    assert_best(mix, result)
    assert result.status != "feasible" or exact_solver == "highs"  # its tolerances can leave a hair of a gap


def test_other_solvers_find_the_best(adapter):
    for seed in range(20):
        mix = mix_of(seed)
        assert_best(mix, optrec.solve(mix.instance(), mix.model(), solver=adapter))


@pytest.mark.parametrize("seed", range(30))
def test_greedy_is_feasible_and_its_bound_holds(seed):
    mix = mix_of(seed)
    result = optrec.solve(mix.instance(), mix.model(), solver="greedy")
    if result.objective is not None:
        assert mix.grade_of(result)[:2] <= mix.best[:2]
        assert result.bound >= float(mix.best[-1]) - 1e-7


@pytest.mark.parametrize("seed", range(40))
def test_check_and_export_agree(seed, tmp_path):
    mix = mix_of(seed)
    shop, model = mix.instance(), mix.model()
    found = readers.highs(
        optrec.export(shop, tmp_path / f"model.{'lp' if seed % 2 else 'mps'}", model, minimize=False).path
    )
    if mix.best is None:
        assert found is None
        return
    assert found == pytest.approx(float(mix.best[-1]), rel=1e-5, abs=1e-5)
    verdict = optrec.check(shop, optrec.solve(shop, model), model)
    assert verdict.ok
    assert verdict.objective == pytest.approx(float(mix.best[-1]), rel=1e-7, abs=1e-7)
