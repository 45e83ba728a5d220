"""Live PuLP and Pyomo models: add a rule, solve, and read back."""

import math
import re
from pathlib import Path

import pandas as pd
import pytest

import optrec
from tests.conftest import installed
from tests.solvers.test_solver_contract import TRAPS


class Pulp:
    def __init__(self):
        self.live, self.pulp = optrec.to_pulp, pytest.importorskip("pulp")

    def add(self, live, rule):
        live.problem += rule

    def solve(self, live):
        live.problem.solve(self.pulp.HiGHS(msg=False))

    def put(self, variable, value):
        variable.varValue = value

    def minimize(self, live):
        live.problem.sense = self.pulp.LpMinimize

    def maximize(self, live, objective):
        live.problem.setObjective(objective)


class Pyomo:
    def __init__(self):
        self.live, self.pyo = optrec.to_pyomo, pytest.importorskip("pyomo.environ")

    def add(self, live, rule):
        live.problem.add_component(f"rule{live.problem.nconstraints()}", self.pyo.Constraint(expr=rule))

    def solve(self, live):
        self.pyo.SolverFactory("highs").solve(live.problem)

    def put(self, variable, value):
        variable.set_value(value, skip_validation=True)

    def minimize(self, live):
        live.problem.objective.sense = self.pyo.minimize

    def maximize(self, live, objective):
        live.problem.del_component("objective")
        live.problem.mine = self.pyo.Objective(expr=objective, sense=self.pyo.maximize)


@pytest.fixture(params=[Pulp, Pyomo], ids=["pulp", "pyomo"])
def library(request):
    return request.param()


@pytest.fixture
def live(library, one_user):
    shop = one_user(6, item=["tea-1", "tea_1", "tea 1", "gold"], price=[2, 3, 4, 99], profit=[3, 4, 5, 99])
    return library.live(shop, "basic")


@pytest.mark.parametrize("solver", ["highs", "cbc", "glpk"])
def test_rules_are_added_one_after_another(library, live, solver):
    installed(f"{type(library).__name__.lower()}:{solver}")
    pick = live.pick
    assert live.solve(solver).objective == 8
    library.add(live, pick["u", "tea-1"] + pick["u", "tea 1"] + pick["u", "gold"] <= 1)
    result = live.solve(solver)
    assert (result.status, result.objective, result.bound) == ("optimal", 7, 7)
    assert list(result.picks["item"]) == ["tea_1", "tea-1"]
    library.add(live, pick["u", "gold"] >= 1)
    result = live.solve(solver)
    assert (result.status, result.objective, len(result.picks)) == ("infeasible", None, 0)


def test_an_answer_from_elsewhere_is_optimal_only_if_it_meets_our_bound(library, live):
    library.solve(live)
    assert (live.result().status, live.result().objective) == ("optimal", 8)
    library.add(live, live.pick["u", "tea 1"] <= 0)
    library.solve(live)
    result = live.result()
    assert (result.status, result.objective, result.bound) == ("feasible", 7, 8)


@pytest.mark.parametrize(("value", "complaint"), [(1, "budget"), (0.5, "whole"), (-1, "whole")])
def test_a_wrong_answer_is_refused(library, live, value, complaint):
    library.solve(live)
    library.put(live.pick["u", "tea_1"], value)
    with pytest.raises(optrec.InputError, match=complaint):
        live.result()


def test_an_unsolved_or_stale_model_is_refused(library, live):
    with pytest.raises(optrec.InputError, match="Solve the problem first"):
        live.result()
    library.solve(live)
    library.add(live, live.pick["u", "tea 1"] <= 0)
    with pytest.raises(optrec.InputError, match="it breaks"):
        live.result()


def test_a_changed_objective_is_not_proven(library, live):
    library.minimize(live)
    with pytest.raises(optrec.InputError, match="objective was changed"):
        live.solve()
    library.solve(live)
    assert (live.result().status, live.result().objective, live.result().bound) == ("feasible", 3, math.inf)


@pytest.mark.parametrize(("weights", "constant", "best"), [((3, 2, 3), 0, 6), ((3, 4, 5), -3, 5), ((3, 9, 5), 0, 12)])
def test_a_changed_objective_gives_its_own_value(library, live, weights, constant, best):
    """In the first two cases, the picks are also the best under the model's objective, where they are worth 8."""
    picks = [live.pick["u", item] for item in ("tea-1", "tea_1", "tea 1")]
    library.maximize(live, sum(weight * pick for weight, pick in zip(weights, picks, strict=True)) + constant)
    library.solve(live)
    result = live.result()
    assert (result.status, result.objective, result.gap) == ("feasible", best, math.inf)
    assert result.outcomes[["status", "objective", "bound"]].to_numpy().tolist() == [["feasible", best, math.inf]]
    assert result.summary["model_objective"] == result.picks["value"].sum()
    with pytest.raises(optrec.InputError, match="objective was changed"):
        live.solve()


def test_a_time_out_is_not_optimal(live):
    result = live.solve(time_limit=1e-9)
    assert (result.status, result.objective, result.bound) == ("unknown", None, 8)


@pytest.mark.parametrize(("budget", "price", "profit", "best"), TRAPS.values(), ids=TRAPS)
def test_traps(library, one_user, budget, price, profit, best):
    result = library.live(one_user(budget, price=price, profit=profit), "basic").solve()
    assert (result.status, result.objective) == ("optimal", pytest.approx(best, rel=1e-12, abs=0))


def test_users_with_no_slate_are_unserved_as_in_solve(library):
    items = pd.DataFrame({"item": [1, 2], "price": [2, 3], "profit": [3, 4]})
    users = pd.DataFrame({"user": ["ann", "bob", "cy"], "budget": [5, 1, 3]})
    scores = users[["user"]].merge(items[["item"]], how="cross").assign(score=1.0, option="full")
    shop, model = optrec.Instance(items, users, scores), optrec.Model.load("basic").limit("stock", per=["item"], max=1)
    live, expected = library.live(shop, model), optrec.solve(shop, model)
    assert set(live.pick) == {(user, item, "full") for user in ("ann", "cy") for item in (1, 2)}
    assert live.unserved == {"bob": expected.outcomes["reason"][1]}
    for result in (live.solve(), live.result()):
        assert (result.status, result.objective) == ("optimal", expected.objective)
        assert result.outcomes[["status", "reason"]].equals(expected.outcomes[["status", "reason"]])


def test_nobody_to_serve(library, one_user):
    result = library.live(one_user(1, price=[2], profit=[1]), "basic").solve()
    assert result.status == "infeasible"
    assert "budget" in result.outcomes["reason"][0]


def test_products_are_looked_up_by_item(library):
    live = library.live("market-stall")
    assert set(live.pick) == set(optrec.read("market-stall").items["item"])
    assert live.solve().objective == optrec.solve("market-stall").objective


MANUAL = (Path(__file__).parents[2] / "docs" / "other-solvers.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("example", re.findall(r"```python\n(.*?)```", MANUAL, re.S), ids=["pulp", "pyomo"])
def test_the_manual_prints_what_it_says(example, capsys):
    pytest.importorskip(re.search(r"optrec\.to_(\w+)", example)[1])
    exec(example, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"print\(.*\)  # (.*)", example)
