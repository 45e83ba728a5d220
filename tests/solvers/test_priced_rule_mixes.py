"""Pricing alone, on random mixes of every kind of shared limit and term, against brute force."""

import pytest

import optrec
from tests.support.rule_mixes import random_mix


def shares(mix):
    pers = [limit["per"] for limit in mix.keys["limits"].values()] + [per for per, *_ in mix.terms.values()]
    return bool(mix.users) and any("user" not in per for per in pers)


SEEDS = [seed for seed in range(50) if shares(random_mix(seed))]


@pytest.mark.parametrize("seed", SEEDS)
def test_pricing_never_claims_too_much(seed, monkeypatch):
    monkeypatch.setattr("optrec.solvers.choice.SMALL_COUPLED", 0)
    monkeypatch.setattr("optrec.solvers.choice.MEDIUM_COUPLED", 0)
    mix = random_mix(seed)
    result = optrec.solve(mix.instance(), mix.model())
    if mix.best is None:
        assert result.objective is None
        return
    assert result.status != "infeasible"
    assert result.bound >= float(mix.best[-1]) - 1e-7
    if result.status == "optimal":
        assert [float(part) for part in mix.grade_of(result)] == pytest.approx([float(part) for part in mix.best])
