"""What every solver promises, on the kinds of input that trip solvers."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest

import optrec
from optrec import Model, synthetic
from optrec.core import bundled
from optrec.solvers import choice
from optrec.solvers.solver import Solver

TRAPS = {
    "tenths fit exactly": (0.30, [0.10, 0.20, 0.25], [2, 2, 3], 4),
    "a cent over a six-figure budget": (
        199000.01,
        [12000, 86000.01, 82000.01, 19000, 68000, 42000],
        [28, 27, 25, 20, 3, 8],
        83,
    ),
    "a default relative gap stops one short": (
        34,
        [16, 2, 16, 10, 11, 13],
        [160002, 20009, 160000, 100002, 110003, 130005],
        340011,
    ),
    "a cent decides between halves of a million": (1e6, [500000, 500000.01, 300000], [5, 6, 1], 7),
    "one more in 850,000, with a cent to spare": (
        8500.03,
        [800, 3700, 100.02, 8100, 3200.01, 4700.02, 3500.02, 1000.02, 5300.01, 5000.01],
        [80000, 370000, 10002, 810000, 320001, 470002, 350002, 100002, 530001, 500001],
        850003,
    ),
    "rupiah": (7_500_000_000_000, [2_500_000_000_001, 5_000_000_000_000, 2_499_999_999_999], [3, 4, 2], 6),
    "tiny values": (6, [2, 3, 4], [3e-13, 4e-13, 5e-13], 8e-13),
    "tiny prices": (6e-12, [2e-12, 3e-12, 4e-12], [3, 4, 5], 8),
    "a speck beside a large price": (1e6, [1e6, 1e-9], [5, 1], 5),
    "an unaffordable giant": (6, [2, 3, 4, 1e14], [3e-6, 4e-6, 5e-6, 1e14], 8e-6),
    "only losses, and one pick is required": (9, [1, 2], [-5, -3], -3),
    "free items and a coupon": (1, [0, -2, 3, 4], [1, -1, 5, 9], 5),
}


@pytest.mark.parametrize(("budget", "price", "profit", "best"), TRAPS.values(), ids=TRAPS)
def test_traps(one_user, every_solver, budget, price, profit, best):
    result = optrec.solve(one_user(budget, price=price, profit=profit), "basic", solver=every_solver)
    if every_solver == "greedy":
        assert result.objective <= best * (1 + 1e-12) or result.objective == best
        assert result.bound >= best - abs(best) * 1e-12
    else:
        assert (result.status, result.gap) == ("optimal", 0)
        assert result.objective == pytest.approx(best, rel=1e-12, abs=0)


WORKED = {name: path for name, path in bundled.instances().items() if "# Answer" in (path / "model.toml").read_text()}


@pytest.mark.parametrize("name", WORKED)
def test_bundled_instances_give_their_stated_answers(name, every_exact_solver):
    answer = float(re.search(r"# Answer: (.*)", (WORKED[name] / "model.toml").read_text())[1])
    result = optrec.solve(name, solver=every_exact_solver)
    assert (result.status, result.objective) == ("optimal", pytest.approx(answer))


def test_quantities_in_the_billions_are_never_wrongly_optimal(every_exact_solver):
    items = pd.DataFrame({"item": ["a", "b"], "cost": [3, 7], "profit": [2, 5], "demand": [1e10, 1234567891]})
    model, best = Model.load("selection", capital=12345678912), 8641975238
    result = optrec.solve(optrec.Instance(items), model, solver=every_exact_solver)
    assert best * (1 - 1e-6) <= result.objective <= best <= result.bound
    assert result.status == "optimal" or every_exact_solver not in ("auto", "native")


def test_shared_limits_are_met_together(every_exact_solver):
    shop = synthetic.shop(4, 12, 20)
    model = Model.load("max-profit", slots=3).limit("stock", per=["item"], max=1)
    result = optrec.solve(shop, model, solver=every_exact_solver)
    assert (result.status, result.objective) == ("optimal", optrec.solve(shop, model, solver="highs").objective)
    assert result.objective < optrec.solve(shop, model.without("stock")).objective
    assert optrec.solve(shop, model.limit("all", per=[], max=1), solver=every_exact_solver).status == "infeasible"


def test_picks_do_not_depend_on_threads_or_row_order(every_solver):
    shop, model = synthetic.shop(6, 10, 30), Model.define(extends="max-profit", maximize="1").set(slots=2)
    shuffled = optrec.Instance(
        *(table.sample(frac=1, random_state=0) for table in (shop.items, shop.users, shop.scores))
    )
    first = optrec.solve(shop, model, solver=every_solver, threads=1)
    pd.testing.assert_frame_equal(first.picks, optrec.solve(shuffled, model, solver=every_solver, threads=3).picks)


def test_a_solver_can_travel_to_a_worker(every_solver):
    solver = choice.named(every_solver)
    assert pickle.loads(pickle.dumps(solver)) == solver


def test_an_infeasible_user_has_no_picks(one_user, every_solver):
    shop = one_user(5, score=0.4, price=[4, 4], profit=[3, 3])
    result = optrec.solve(shop, Model.load("basic", satisfaction=0.7), solver=every_solver)
    assert result.status == "infeasible" or (every_solver, result.status) == ("greedy", "unknown")
    assert result.picks.empty
    assert result.objective is None


def test_a_model_with_nothing_to_pick_still_keeps_its_limits(one_user, every_solver):
    shop, model = one_user(5, score=0.1, price=[1], profit=[1]), Model.load("max-profit", satisfaction=0.5)
    assert optrec.solve(shop, model, solver=every_solver).status == "infeasible"
    relaxed = optrec.solve(shop, model.without("size"), solver=every_solver)
    assert (relaxed.status, relaxed.objective, len(relaxed.picks)) == ("optimal", 0, 0)


def test_a_time_out_is_not_called_optimal(every_exact_solver):
    items = synthetic.catalogue(400, seed=1)
    model = Model.define(candidates="items", maximize="profit")
    for row in range(30):
        items[f"w{row}"] = synthetic.catalogue(400, seed=row + 2)["space"].clip(upper=3) + items["profit"] / 9
        model = model.limit(f"r{row}", sum=f"w{row}", max=round(items[f"w{row}"].sum() / 2))
    result = optrec.solve(optrec.Instance(items), model, solver=every_exact_solver, time_limit=0.3)
    assert result.status in ("feasible", "unknown")
    assert result.status == "feasible" or every_exact_solver != "auto"
    assert result.status == "unknown" or result.bound > result.objective


def test_auto_serves_everyone_greedily_when_time_runs_out():
    shop = synthetic.shop(300, 40, 200)
    result = optrec.solve(shop, time_limit=1e-9)
    assert set(result.outcomes["solver"]) == {"greedy"}
    assert result.objective <= optrec.solve(shop).objective <= result.bound


def test_a_gap_is_kept_and_reported(every_exact_solver):
    shop = synthetic.shop(10, 40, 200)
    best, near = optrec.solve(shop).objective, optrec.solve(shop, solver=every_exact_solver, gap=0.05)
    assert near.gap <= 0.05 + 1e-12
    assert near.objective - 1e-9 <= best <= near.bound + 1e-9


def test_an_answer_that_breaks_a_limit_is_withheld(monkeypatch):
    def overspender(program, effort):
        solution = optrec.solvers.highs.solve(program, effort)
        solution.quantity[:] = 1
        return solution

    monkeypatch.setitem(choice.SOLVERS, "highs", Solver("highs", overspender))
    with pytest.raises(optrec.CheckError):
        optrec.solve("picnic", solver="highs")


def test_inputs_are_not_modified(every_solver):
    shop = synthetic.shop(3, 10, 30)
    tables = [table.sample(frac=1, random_state=0) for table in (shop.items, shop.users, shop.scores)]
    before = [table.copy() for table in tables]
    optrec.solve(optrec.Instance(*tables), solver=every_solver)
    for table, original in zip(tables, before, strict=True):
        pd.testing.assert_frame_equal(table, original)


@pytest.mark.parametrize("seed", range(40))
def test_near_equal_large_weights_under_an_equality(seed):
    rng = np.random.default_rng(seed)
    cents, profit = 10**8 * rng.integers(1, 4, 11) + rng.integers(-9, 9, 11), rng.integers(1, 10_000, 11)
    every, target = np.arange(2**11)[:, None] >> np.arange(11) & 1, int(cents @ rng.integers(0, 2, 11))
    shop = optrec.Instance(pd.DataFrame({"item": range(11), "cost": cents / 100, "profit": profit}))
    model = Model.load("selection").limit("capital", sum="cost", min=target / 100, max=target / 100)
    result = optrec.solve(shop, model)
    assert (result.status, result.objective) == ("optimal", (every @ profit)[every @ cents == target].max())
