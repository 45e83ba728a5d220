"""The searches that use a short slate's count, against brute force."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import optrec
from optrec.effort import Effort
from optrec.model.formulation import formulate
from optrec.model.scope import Scope
from optrec.solvers.native import search
from optrec.solvers.native.runner import KernelSearch

USERS, ITEMS, SLOTS = 14, 18, 4
SLATES = np.array(
    [np.isin(range(ITEMS), picks) for n in range(1, SLOTS + 1) for picks in combinations(range(ITEMS), n)]
)


@pytest.mark.parametrize("first", ["dearest", "states"])
@pytest.mark.parametrize("rule", ["none", "floor", "signed", "variety"])
@pytest.mark.parametrize("variants", [False, True])
@pytest.mark.parametrize("dear", [1, 30])
def test_dearest_first_states_and_dominance_lose_no_better_slate(first, rule, variants, dear, monkeypatch):
    rng = np.random.default_rng(len(rule))
    price, kind, lean = rng.integers(10, 90, ITEMS), rng.integers(0, 5, ITEMS), rng.integers(-30, 30, ITEMS)
    price[::4] *= dear
    if variants:
        price, kind, lean = (np.repeat(column[::3], 3) for column in (price, kind, lean))
        monkeypatch.setattr(search, "suits_states", lambda *_: 0)  # so that the block is reduced before it is closed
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

    # The first search would close blocks as small as these.
    dearest, closed = search.search_by_falling_price, []
    monkeypatch.setattr(search, "_FIRST_FLIP_STEPS", -1)
    monkeypatch.setattr(search, "_FLIP_STEPS", -1)
    monkeypatch.setattr(
        search, "search_by_falling_price", lambda *x: closed.append(first == "dearest" and dearest(*x)) or closed[-1]
    )
    program = formulate(Scope(optrec.Instance(*tables), model))
    assert KernelSearch(Effort(), 10**8, interpreted=True)(program)[0].objective(program) == pytest.approx(best)
    assert any(closed) == (first == "dearest")
