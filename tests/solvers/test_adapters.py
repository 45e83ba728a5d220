"""PuLP and Pyomo as solvers, beyond the contract that every solver keeps."""

import subprocess
import sys
import time

import pandas as pd
import pytest

import optrec
from optrec.solvers.adapters import adapter as adapters
from optrec.solvers.adapters.library import load
from optrec.solvers.protocol import Status
from tests.conftest import installed
from tests.solvers.test_properties import assert_solved
from tests.support.truth import random_problem


@pytest.fixture(params=["pulp", "pyomo"])
def library(request):
    installed(f"{request.param}:highs")
    adapters.adapter.cache_clear()
    yield request.param
    adapters.adapter.cache_clear()


@pytest.mark.parametrize("seed", range(210, 222))
def test_adapters_agree_with_brute_force(adapter, seed):
    problem = random_problem(seed, items=7, selection=seed % 3 == 0)
    truths = [problem.best()] if problem.selection else [problem.best([user]) for user in problem.users]
    assert_solved(optrec.solve(problem.instance(), problem.model(), solver=adapter), truths)


def test_glpk_copes_when_profit_follows_cost(library):
    costs = range(1002, 1102, 2)
    shop = optrec.Instance(pd.DataFrame({"item": costs, "cost": costs, "profit": costs}))
    model, solver = optrec.Model.load("selection", capital=26001), installed(f"{library}:glpk")
    result = optrec.solve(shop, model, solver=solver, time_limit=20)
    assert (result.status, result.objective) == ("optimal", 26000)


def test_the_default_is_highs_and_names_take_any_case(library):
    for solver in (library, f"{library}:HIGHS"):
        assert optrec.solve("picnic", solver=solver).outcomes["solver"][0].lower() == f"{library}:highs"


def test_a_misspelt_solver_gets_a_suggestion(library, cli):
    code, _, error = cli("solve", "picnic", "--solver", f"{library}:glpkk")
    assert code == 2
    assert "Did you mean 'glpk'?" in error


def test_a_missing_solver_says_how_to_get_it(library, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    command = [sys.executable, "-m", "optrec", "solve", "picnic", "--solver", f"{library}:glpk"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "")
    assert "apt-get install glpk-utils" in done.stderr


def test_a_missing_library_says_how_to_get_it(library, monkeypatch):
    for name in [name for name in sys.modules if name.partition(".")[0] == library]:
        monkeypatch.setitem(sys.modules, name, None)
    monkeypatch.delitem(sys.modules, f"optrec.solvers.adapters.{library}", raising=False)
    with pytest.raises(optrec.InputError, match=rf'pip install "\.\[{library}\]"'):
        optrec.solve("picnic", solver=library)


def test_a_solver_that_does_not_run_is_refused_at_once(library, monkeypatch):
    def unlicensed(*_):
        raise RuntimeError("no licence")

    monkeypatch.setattr(load(library), "run", unlicensed)
    with pytest.raises(optrec.InputError, match="no licence"):
        optrec.solve("picnic", solver=library)


@pytest.mark.parametrize("claim", [Status.OPTIMAL, Status.INFEASIBLE])
def test_a_proof_claimed_as_time_runs_out_is_not_believed(library, monkeypatch, one_user, claim):
    adapters.adapter(library, "")
    run = load(library).run

    def late(model, solver, settings):
        run(model, solver, settings)
        time.sleep(settings.seconds)
        return claim

    monkeypatch.setattr(load(library), "run", late)
    result = optrec.solve(one_user(4, price=[2, 3], profit=[3, 4]), "basic", solver=library, time_limit=0.4)
    assert result.status in ("feasible", "unknown")
    assert result.bound >= 4


def test_a_solver_whose_gap_cannot_be_set_is_asked_for_better(library, monkeypatch, one_user):
    run = load(library).run
    monkeypatch.setattr(load(library), "closes_gap", lambda _: False)
    monkeypatch.setattr(load(library), "run", lambda m, s, given: run(m, s, given._replace(relative_gap=1e-4)))
    shop = one_user(34, price=[16, 2, 16, 10, 11, 13], profit=[160002, 20009, 160000, 100002, 110003, 130005])
    result = optrec.solve(shop, "basic", solver=library)
    assert (result.status, result.objective) == ("optimal", 340011)


def test_neither_library_is_imported_until_it_is_used():
    script = "import sys, optrec; optrec.solve('picnic'); optrec.to_pulp; print({'pulp', 'pyomo'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"
