"""Checks against brute force. `random_case` takes a seed, and gives an instance, a model and the optimum or None."""

import pytest

import optrec
from tests.support import readers


def assert_solver_finds_the_optima(random_case, solver):
    for seed in range(12 if ":" in solver else 60):
        shop, model, best = random_case(seed)
        result = optrec.solve(shop, model, solver=solver)
        assert (result.status, result.objective) == ("infeasible" if best is None else "optimal", best), seed


def assert_exports_have_the_optima(random_case, path):
    for seed in range(15):
        shop, model, best = random_case(seed)
        found = readers.highs(optrec.export(shop, path, model).path)
        assert found is None if best is None else abs(found) == pytest.approx(abs(best)), seed
