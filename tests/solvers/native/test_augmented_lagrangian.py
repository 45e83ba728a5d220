"""What blocks pick when they pay for a shared limit, run as plain Python against brute force."""

import numpy as np
import pandas as pd
import pytest

import optrec
from optrec.effort import Effort
from optrec.solvers.multipliers import COLUMNS, LOWER, PENALTY, PRICE, RHO, UPPER, USED, Multipliers
from optrec.solvers.native.runner import KernelSearch
from tests.solvers.native.blocks import program_of

USERS = 4
ITEMS = 20
STOCK = 2
PAIRS = np.array([np.isin(range(ITEMS), (a, b)) for a in range(ITEMS) for b in range(a + 1)] + [np.zeros(ITEMS)])
"""Every slate of up to two items."""


@pytest.fixture
def score():
    rng = np.random.default_rng(0)
    return np.arange(ITEMS) + rng.integers(1, 4, (USERS, ITEMS))


def search(score, multipliers, start=None):
    instance = optrec.Instance(pd.DataFrame({"item": range(ITEMS)}), pd.DataFrame({"user": range(USERS)}), score)
    model = optrec.Model.define(maximize="score").limit("size", per=["user"], max=2)
    program = program_of(instance, model.limit("stock", per=["item"], max=STOCK))
    return KernelSearch(Effort(), 10**5, start, multipliers, interpreted=True).run(program, lean=1).solution


def at_prices(price, **keys):
    rows = np.zeros((ITEMS, COLUMNS))
    rows[:, PENALTY] = np.inf
    rows[:, PRICE] = price
    rows[:, RHO] = 50
    rows[:, LOWER] = -np.inf
    rows[:, UPPER] = STOCK
    return Multipliers(rows, np.zeros(USERS, np.bool_), np.zeros(0, np.bool_))._replace(**keys)


@pytest.mark.parametrize("objective_weight", [1.0, 0.5])
def test_each_bound_is_the_best_slate_after_paying_the_prices(score, objective_weight):
    price = np.random.default_rng(1).integers(0, 12, ITEMS)
    shortlist = np.zeros(USERS * ITEMS, np.bool_)
    solution = search(score, at_prices(price, objective_weight=objective_weight, shortlist=shortlist))
    assert solution.bound.tolist() == ((objective_weight * score - price) @ PAIRS.T).max(axis=1).tolist()
    assert shortlist[solution.quantity > 0].all()
    assert not shortlist.all()


def test_an_absent_user_picks_nothing(score):
    solution = search(score, at_prices(0, absent=np.arange(USERS) == 1))
    assert solution.quantity.reshape(USERS, ITEMS).sum(axis=1).tolist() == [2, 0, 2, 2]


@pytest.mark.parametrize("narrow", [False, True])
def test_settling_brings_the_use_within_the_stock_and_keeps_count_of_it(score, narrow):
    start = np.tile(np.arange(ITEMS) >= ITEMS - 2, USERS).astype(np.int64)
    multipliers = at_prices(0, settling=True, narrow=narrow)
    multipliers.rows[:, USED] = start.reshape(USERS, ITEMS).sum(axis=0)
    used = search(score, multipliers, start).quantity.reshape(USERS, ITEMS).sum(axis=0)
    assert used.tolist() == multipliers.rows[:, USED].tolist()
    assert (used.max(), used.sum()) == (STOCK, 2 * USERS)
