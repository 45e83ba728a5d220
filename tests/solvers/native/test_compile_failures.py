"""A damaged compile cache is rebuilt, and without a compiler the answers are still right."""

import os
import subprocess
import sys

import numba
import pytest

import optrec
from optrec import Model, synthetic
from optrec.core import jit
from optrec.solvers.native import runner


def doubled(number):
    return 2 * number


def uncompilable(number):
    return len({number: object()}) + number


def dividing(numbers):
    if numbers[0] == 0:
        raise ValueError("nothing to divide by")
    return 1 / numbers[0]


def zeroed_in_the_middle(data):
    return data[: len(data) // 4] + bytes(64) + data[len(data) // 4 + 64 :]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", [lambda data: data[: len(data) // 2], lambda _: b"", zeroed_in_the_middle])
def test_a_damaged_cache_is_rebuilt(suffix, damage, tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    jit.dispatcher(doubled)(1)
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(damage(file.read_bytes()))
    rebuilt, loaded = jit.dispatcher(doubled), jit.dispatcher(doubled)
    assert (rebuilt(4), len(rebuilt.stats.cache_hits)) == (8, 0)
    assert (loaded(5), len(loaded.stats.cache_hits)) == (10, 1)


def test_a_function_that_fails_to_compile_runs_as_python_and_says_so(caplog):
    function = jit.compiled(uncompilable)
    assert [function(1), function(2)] == [2, 3]
    assert caplog.text.count("uncompilable could not be compiled") == 1


def test_an_error_in_compiled_code_is_not_taken_for_a_failed_compile(caplog):
    with pytest.raises(ValueError, match="nothing to divide by"):
        jit.compiled(dividing)((0,))
    assert not caplog.text


@pytest.fixture
def break_compiler(monkeypatch):
    def fail(_):
        raise RuntimeError("LLVM ran out of memory")

    def apply():
        monkeypatch.setattr(runner, "_loaded", [])
        monkeypatch.setattr(runner, "_compile", fail)

    return apply


@pytest.mark.parametrize("solver", ["auto", "native"])
@pytest.mark.parametrize("kind", ["slates", "selection", "shared"])
def test_highs_stands_in_for_an_engine_that_does_not_compile(kind, solver, break_compiler, caplog):
    instance, model = synthetic.shop(55, 8, 40), Model.load("win-win", slots=2)
    if kind == "selection":
        instance, model = optrec.Instance(synthetic.catalogue(150)), Model.load("selection", capital=900)
    if kind == "shared":
        model = model.limit("stock", per=["item"], max=6)
    expected = optrec.solve(instance, model, solver=solver)
    break_compiler()
    result = optrec.solve(instance, model, solver=solver)
    assert (result.status, result.objective) == ("optimal", pytest.approx(expected.objective))
    assert caplog.text.count("could not be compiled (LLVM ran out of memory). HiGHS is used") == 1


@pytest.mark.parametrize("kernel", ["solve_core_dp", "pick_greedily", "charge"])
def test_highs_stands_in_for_a_kernel_that_fails_to_compile_during_a_search(kernel):
    code = f"""
import optrec
from optrec import Model, synthetic
from optrec.core import jit

def c_function(function, *arguments, original=jit.c_function, **options):
    if function.__name__ == "{kernel}":
        raise RuntimeError("LLVM ran out of memory")
    return original(function, *arguments, **options)

jit.c_function = c_function
if "{kernel}" == "charge":
    instance, model = synthetic.shop(160, 20, 60), Model.load("win-win", slots=2).limit("stock", per=["item"], max=12)
else:
    instance, capital = synthetic.knapsack("strongly-correlated", 100, seed=1)
    model = Model.load("selection", capital=capital)
native, highs = (optrec.solve(instance, model, solver=solver, gap=0) for solver in ("native", "highs"))
assert native.status == "optimal" and abs(native.objective - highs.objective) < 1e-6
"""
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert run.stderr.count("could not be compiled (LLVM ran out of memory). HiGHS is used") == 1


def test_a_large_selection_without_the_engine_claims_nothing_of_greedy(break_compiler):
    instance = synthetic.PLANS["supplier-fees-by-big-m"](3_000, 0)
    expected = optrec.solve(instance).objective
    break_compiler()
    result = optrec.solve(instance)
    assert (result.status, result.objective) == ("optimal", expected)
    assert "greedy" not in result.summary


def test_a_recommender_works_without_the_engine(break_compiler):
    break_compiler()
    recommend = optrec.Recommender(optrec.read("shop").items, Model.load("win-win", slots=2))
    assert recommend(["P001", "P002", "P003"], [0.9, 0.2, 0.6], budget=20).items == ["P001", "P003"]


def test_scoring_and_solving_work_with_jit_disabled():
    code = """
import optrec
from optrec import synthetic
scorer = optrec.Scorer("item-cosine").fit(optrec.Receipts(*synthetic.receipts(40, 30, 800)))
print(scorer.score(top=5)["score"].sum().round(3), round(optrec.solve("picnic", solver="native").objective, 6))
"""
    runs = [
        subprocess.run([sys.executable, "-c", code], env=os.environ | extra, capture_output=True, text=True, check=True)
        for extra in ({}, {"NUMBA_DISABLE_JIT": "1"})
    ]
    assert runs[0].stdout == runs[1].stdout
    assert "NUMBA_DISABLE_JIT is set" in runs[1].stderr
