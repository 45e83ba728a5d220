"""Other solvers stop when time is up, and leave the caller's own use of HiGHS alone."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import highspy
import numpy as np
import pytest

import optrec
from optrec import Instance, Model, synthetic
from optrec.effort import Effort, Stop
from optrec.solvers.isolated import Isolated
from optrec.solvers.mip_backend import BackendRun


def callers_own_run():
    highs = highspy.Highs()
    highs.silent()
    highs.setOptionValue("threads", 2)
    highs.maximize(highs.addIntegral(0, 3.5))
    return highs.getModelStatus(), highs.getObjectiveValue()


@pytest.mark.parametrize("solver", ["auto", "highs", "pulp:highs", "pyomo:highs"])
@pytest.mark.parametrize("instance", ["market-stall", "last-cake"])
@pytest.mark.parametrize("caller_first", [False, True])
def test_the_caller_can_run_highs_on_two_threads(solver, instance, caller_first):
    if ":" in solver:
        pytest.importorskip(solver.partition(":")[0])

    def session():
        runs = [callers_own_run()] if caller_first else []
        return optrec.solve(instance, solver=solver), [*runs, callers_own_run()]

    with ThreadPoolExecutor(1) as fresh_thread:
        result, runs = fresh_thread.submit(session).result()
    assert set(runs) == {(highspy.HighsModelStatus.kOptimal, 3)}
    assert result.status == "optimal"
    assert result.limits["shadow_price"].notna().any()


class Deaf:
    """Reports one answer, which is its process id, and then never looks at the clock."""

    largest_weight, blur = 1.0, 0.0

    def __init__(self, effort, stop):
        pass

    def run(self, relative_gap, absolute_gap, start, report):
        report(BackendRun(np.array([os.getpid()]), np.inf))
        threading.Event().wait()


class StopOnceAnswered(Stop):
    def is_set(self):
        return self.backend._latest.x is not None


def test_a_solver_that_ignores_the_limit_is_ended_and_its_answer_kept():
    stop = StopOnceAnswered()
    stop.backend = Isolated(Deaf, Effort(), stop)
    (process,) = stop.backend.run(0, 0, None).x
    assert process != os.getpid()
    if os.name == "posix":
        with pytest.raises(ProcessLookupError):
            os.kill(process, 0)


def test_a_solver_in_its_own_process_gives_the_same_proof(every_exact_solver, monkeypatch):
    instance, model = Instance(synthetic.catalogue(30)), Model.load("selection", capital=300)
    expected = optrec.solve(instance, model).objective
    monkeypatch.setattr("optrec.solvers.mip._ISOLATED_NONZEROS", 0)
    result = optrec.solve(instance, model, solver=every_exact_solver, time_limit=600)
    assert (result.status, result.objective) == ("optimal", expected)
