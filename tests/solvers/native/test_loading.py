"""Blocks with every kind of limit and number, run as plain Python against brute force in exact fractions."""

import numpy as np
import pandas as pd
import pytest

import optrec
from optrec.effort import Effort
from optrec.solvers.native.runner import KernelSearch
from optrec.solvers.protocol import Status
from tests.solvers.native.blocks import Block, Limit, program_of
from tests.support.truth import random_problem


@pytest.mark.parametrize("seed", range(60))
def test_random_problems(seed):
    problem = random_problem(seed, items=6, selection=seed % 3 == 0)
    truths = [problem.best()] if problem.selection else [problem.best([user]) for user in problem.users]
    program = program_of(problem.instance(), problem.model())
    solution, _ = KernelSearch(Effort(), 10**6, interpreted=True)(program)
    for truth, status, objective, bound in zip(
        truths, solution.status, solution.objective(program), solution.bound, strict=True
    ):
        if truth is None:
            assert status in (Status.INFEASIBLE, Status.UNKNOWN)
        else:
            assert bound >= truth - 1e-9 * abs(truth)
            assert status != Status.OPTIMAL or objective == pytest.approx(truth, rel=1e-9, abs=0)


def test_values_that_share_a_step_which_is_no_decimal():
    weight = np.array([31, 47, 52, 68, 75, 89])
    block = Block(np.array([35, 46, 59, 70, 71, 97]) / 7, [Limit(weight, max=190)])
    found = block.search()
    assert found.objective == pytest.approx(found.bound) == block.best_by_brute_force()


def test_only_the_groups_in_which_a_user_has_candidates_get_rows():
    items = pd.DataFrame({"item": range(30), "kind": np.arange(30) // 2})
    scores = pd.DataFrame({"user": 0, "item": [2, 3, 8, 9, 29], "score": [5, 4, 1, 2, 3]})
    others = pd.DataFrame({"user": 1, "item": range(30), "score": 1})
    instance = optrec.Instance(items, pd.DataFrame({"user": [0, 1]}), pd.concat([scores, others]))
    program = program_of(instance, optrec.Model.define(maximize="score").limit("one", per=["user", "kind"], max=1))
    solution, _ = KernelSearch(Effort(), 10**6, interpreted=True)(program)
    assert solution.objective(program).tolist() == [5 + 2 + 3, 15]
