"""The engine's cache is keyed on all that is compiled into it, and holds only the kernels that were needed."""

import os
import subprocess
import sys
from collections import namedtuple

import pytest

from optrec.solvers.native import augmented_lagrangian, block, entry, lagrangian_dfs, load
from optrec.solvers.native.cache_key import cache_key


@pytest.mark.parametrize(
    ("module", "name"),
    [
        (load, "LARGEST"),
        (load, "_ITEM"),
        (block, "TOLERANCE"),
        (entry, "_OPTIMAL"),
        (augmented_lagrangian, "PRICE"),
        (lagrangian_dfs, "_MULTIPLES"),
    ],
)
def test_the_key_changes_with_a_constant_wherever_it_was_defined(module, name, monkeypatch):
    before = cache_key([])
    monkeypatch.setattr(module, name, getattr(module, name) + 1)
    assert cache_key([]) != before


def test_the_key_changes_with_the_order_of_fields():
    assert cache_key([namedtuple("Pair", "a b")]) != cache_key([namedtuple("Pair", "b a")])


def test_kernels_are_compiled_when_first_needed_outside_the_time_limit_and_give_the_same_picks(tmp_path):
    code = """
import optrec
from optrec import synthetic
instance, capital = synthetic.knapsack("strongly-correlated", 500, seed=1)
result = optrec.solve(instance, optrec.Model.load("selection", capital=capital), solver="native", time_limit=2)
print(result.status, result.picks["item"].tolist())
"""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    cold, warm = (
        subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True, check=True)
        for _ in range(2)
    )
    assert cold.stdout.startswith("optimal")
    assert cold.stdout == warm.stdout
    assert (cold.stderr.count("Compiling"), warm.stderr.count("Compiling")) == (1, 0)
    cached = {file.name.partition(".")[0] for file in tmp_path.rglob("*.nbc")}
    assert "knapsack_dp" in cached
    assert not cached & {"tabu", "dense_dp", "lagrangian_dfs", "augmented_lagrangian"}
