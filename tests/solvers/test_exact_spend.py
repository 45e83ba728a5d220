"""Slates whose spend must be met exactly, or within a few cents."""

import itertools

import numpy as np
import pandas as pd
import pytest

import optrec
from optrec import Instance, Model
from optrec.effort import Effort
from optrec.model.scope import Scope
from optrec.solvers import exact_spend
from optrec.solvers.protocol import Status
from optrec.solving.problem import Problem

SPEND = Model.define(maximize="worth", copies="most").limit("spend", sum="price", per=["user"], min="low", max="high")


def shop(rng, items, users, most, window):
    """Prices in cents that mostly end in 9, and values that nearly follow them."""
    cents = rng.integers(1, 40, items) * 50 - rng.choice([1, 1, 1, 13], items)
    table = pd.DataFrame({"item": range(items), "cents": cents, "price": cents / 100})
    table["worth"] = cents * 3 // 100 + rng.integers(-3, 3, items)
    table["most"], table["kind"] = rng.integers(1, most + 1, items), rng.integers(0, 3, items)
    low = (rng.random((users, items)) < 4 / items) @ cents + rng.integers(0, 2, users) + 1
    people = pd.DataFrame({"user": range(users), "low": low / 100, "high": (low + window) / 100})
    return Instance(table, people, people[["user"]].merge(table[["item"]], how="cross").assign(score=1.0))


@pytest.mark.parametrize("seed", range(24))
def test_the_table_agrees_with_brute_force(seed):
    rng = np.random.default_rng(seed)
    instance, model = shop(rng, 8, 6, 1 + seed % 3, window=seed % 4 * 20), SPEND
    items = instance.items
    points = np.array(list(itertools.product(*(range(most + 1) for most in items["most"]))))
    if seed % 2:
        model = model.limit("kinds", per=["user", "kind"], min=seed % 4 // 3, max=2)
        counts = points @ pd.get_dummies(items["kind"]).to_numpy(int)
        points = points[((counts >= seed % 4 // 3) & (counts <= 2)).all(axis=1)]
    if seed % 3 == 0:
        model = model.limit("size", per=["user"], min=3, max=4)
        points = points[np.isin(points.sum(axis=1), (3, 4))]
    program = Problem.of(Scope(instance, model)).program
    solution, spends = exact_spend.solve(program, Effort()), points @ items["cents"].to_numpy() / 100
    fitting = [points[(spends >= low) & (spends <= high)] for low, high in instance.users[["low", "high"]].to_numpy()]
    best = [(found @ items["worth"].to_numpy(float)).max(initial=-np.inf) for found in fitting]
    assert solution.objective(program).tolist() == best
    assert (solution.status >= Status.OPTIMAL).all()
    assert not (program.broken(solution.quantity) & solution.answered).any()


@pytest.mark.parametrize("users", [3, 60])
def test_exact_spends_are_settled_without_highs(users):
    instance = shop(np.random.default_rng(0), 50, users, 6, window=0)
    result = optrec.solve(instance, SPEND)
    best = np.full(int(instance.users["high"].max() * 100) + 2, -np.inf)
    best[0] = 0
    for cents, worth, most in instance.items[["cents", "worth", "most"]].to_numpy():
        for _ in range(most):
            best[cents:] = np.maximum(best[cents:], best[:-cents] + worth)
    expected = best[np.rint(instance.users["low"] * 100).astype(int)]
    assert result.outcomes["objective"].astype(float).fillna(-np.inf).tolist() == expected.tolist()
    assert set(result.outcomes["status"]) <= {"optimal", "infeasible"}
    assert "highs" not in set(result.outcomes["solver"])
