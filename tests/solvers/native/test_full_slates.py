"""The searches that use a short slate's count, against brute force."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import optrec
from optrec.effort import Effort
from optrec.solvers.native import search, strategies
from optrec.solvers.native.runner import KernelSearch
from optrec.solvers.native.task import ClosedBy
from tests.solvers.native.blocks import program_of

USERS = 8
ITEMS = 18
SLOTS = 4
SLATES = np.array(
    [np.isin(range(ITEMS), picks) for n in range(1, SLOTS + 1) for picks in combinations(range(ITEMS), n)]
)


@pytest.mark.parametrize("first", [ClosedBy.LAGRANGIAN_DFS, ClosedBy.CORE_DP])
@pytest.mark.parametrize("rule", ["none", "floor", "signed", "variety"])
@pytest.mark.parametrize("variants", [False, True])
@pytest.mark.parametrize("dear", [1, 30])
def test_dfs_core_dp_and_dominance_lose_no_better_slate(first, rule, variants, dear, monkeypatch):
    rng = np.random.default_rng(len(rule))
    price, kind, lean = rng.integers(10, 90, ITEMS), rng.integers(0, 5, ITEMS), rng.integers(-30, 30, ITEMS)
    price[::4] *= dear
    if variants:
        price, kind, lean = (np.repeat(column[::3], 3) for column in (price, kind, lean))
        monkeypatch.setattr(strategies, "choose_tracked_rows", lambda *_: 0)  # so that the block is reduced first
    score, budget = price + 30 + rng.uniform(-4, 4, (USERS, ITEMS)), rng.integers(130, 260 * dear, USERS)
    tables = (
        pd.DataFrame({"item": range(ITEMS), "price": price, "kind": kind, "lean": lean}),
        pd.DataFrame({"user": range(USERS), "budget": budget}),
        score,
    )
    limit, allowed = {
        "none": ({"max": 9}, True),
        "floor": ({"sum": "lean + 30", "min": 150}, SLATES @ (lean + 30) >= 150),
        "signed": ({"sum": "lean", "min": -5, "max": 5}, abs(SLATES @ lean) <= 5),
        "variety": ({"per": ["user", "kind"], "max": 1}, (SLATES @ np.eye(5)[kind]).max(axis=1) <= 1),
    }[rule]
    model = optrec.Model.load("best-service", slots=SLOTS).limit("rule", **{"per": ["user"]} | limit)
    best = [
        (SLATES @ own)[allowed & (SLATES @ price <= most)].max(initial=-np.inf)
        for own, most in zip(score, budget, strict=True)
    ]

    # The enumeration would close blocks as small as these.
    monkeypatch.setattr(search, "enumerate_by_reduced_cost", lambda *_: False)
    if first != ClosedBy.LAGRANGIAN_DFS:
        monkeypatch.setattr(search, "solve_lagrangian_dfs", lambda *_: False)
    program = program_of(optrec.Instance(*tables), model)
    run = KernelSearch(Effort(), 10**8, interpreted=True).run(program, lean=1)
    assert run.solution.objective(program) == pytest.approx(best)
    assert (ClosedBy.LAGRANGIAN_DFS in run.closed_by) == (first == ClosedBy.LAGRANGIAN_DFS)
