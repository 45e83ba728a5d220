"""`common`: a floor on the values that every user picks, against brute force."""

import itertools

import numpy as np
import pandas as pd
import pytest

import optrec
from tests.support import readers

USERS = 3
BRAND = np.array([0, 0, 1, 2, 3])
SLATES = [list(slate) for size in range(3) for slate in itertools.combinations(range(len(BRAND)), size)]


def problem(seed, **keys):
    rng = np.random.default_rng(seed)
    worth = rng.integers(-4, 10, (USERS, len(BRAND)))
    is_allowed = rng.random(worth.shape) < 0.85
    user, item = np.indices(worth.shape).reshape(2, -1)
    scores = pd.DataFrame({"user": user, "item": item, "score": worth.ravel(), "allowed": is_allowed.ravel()})
    shop = optrec.Instance(pd.DataFrame({"item": range(len(BRAND)), "brand": BRAND}), scores=scores)
    model = optrec.Model.define(maximize="score", where="allowed").limit("size", per=["user"], max=2)
    return shop, model.limit("range", common="brand", per=[], min=2, **keys), worth, is_allowed


def brute_force(worth, is_allowed, penalty):
    choices = [[slate for slate in SLATES if allowed[slate].all()] for allowed in is_allowed]
    best = -np.inf
    for plan in itertools.product(*choices):
        miss = max(2 - len(set.intersection(*(set(BRAND[slate]) for slate in plan))), 0)
        total = sum(values[slate].sum() for values, slate in zip(worth, plan, strict=True))
        best = max(best, total - penalty * miss if miss else total)
    return best


@pytest.mark.parametrize("keys", [{}, {"penalty": 3}])
@pytest.mark.parametrize("seed", range(6))
def test_every_route_agrees_with_brute_force(seed, keys, monkeypatch, tmp_path):
    shop, model, worth, is_allowed = problem(seed, **keys)
    best = brute_force(worth, is_allowed, keys.get("penalty", np.inf))
    expected = None if best == -np.inf else pytest.approx(best)
    for solver in ("auto", "native", "highs"):
        assert optrec.solve(shop, model, solver=solver).objective == expected
    assert readers.highs(optrec.export(shop, tmp_path / "model.lp", model, minimize=False).path) == expected
    monkeypatch.setattr("optrec.solvers.choice.SMALL_COUPLED", 0)
    monkeypatch.setattr("optrec.solvers.choice.MEDIUM_COUPLED", 0)
    priced = optrec.solve(shop, model)
    if expected is not None:
        assert priced.objective <= best <= priced.bound + 1e-9


def test_the_check_counts_only_what_every_user_has():
    picks = pd.DataFrame({"user": ["Harbour", "High Street"], "item": ["tea", "jam"]})
    problems = optrec.check("two-stores", picks).violations["problem"].tolist()
    assert problems == ["the number of values of item that every user picks is 0, below the min of 1"]


def test_an_explanation_keeps_the_common_range():
    """Rye must replace the oil, as the tea is all that both stores carry."""
    explanation = optrec.explain("two-stores", user="Harbour", item="rye", picks=optrec.solve("two-stores"))
    assert "Forcing it in costs 6" in str(explanation)


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [({"per": ["user"], "min": 1}, "across all the users"), ({"per": [], "max": 1}, "only a min")],
)
def test_other_uses_are_refused(keys, complaint):
    shop, model, *_ = problem(0)
    with pytest.raises(optrec.InputError, match=complaint):
        optrec.solve(shop, model.limit("range", common="brand", **keys))
