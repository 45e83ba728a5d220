"""The time that `--solver pulp` and `--solver pyomo` add to a solver, beside the same model written by hand in that
library. It is all that is not spent inside the solver, for one user of `win-win` with ten slots, and the least of
several turns. The library's own work is most of it either way, so equal figures swap places from run to run.
"""

import shutil
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from benchmarks import optional
from benchmarks.meter import Cost, measured, solver_clock, timed
from benchmarks.records import Entry, ObjectiveAndBound, Row, answers
from benchmarks.setting import Setting, Skipped
from benchmarks.write_up import duration
from optrec import Model, synthetic
from optrec.effort import Effort
from optrec.model.formulation import formulate
from optrec.model.scope import Scope
from optrec.program.program import Program
from optrec.solvers import choice

SLOTS = 10


def rows(setting: Setting) -> Iterator[Row]:
    libraries = [library for library in ("pulp", "pyomo") if optional.has(library)]
    if not libraries:
        raise Skipped(optional.advice("pulp"))
    solvers = ["highs", "cbc"] if shutil.which("cbc") else ["highs"]
    for users, candidates, turns in setting.pick([(1, 20, 1)], [(2, 200, 4)], [(5, 200, 15), (1, 2_000, 5)]):
        shop = synthetic.shop(users, candidates, 5 * candidates)
        program = formulate(Scope(shop, Model.load("win-win", slots=SLOTS, satisfaction=0)))
        for library, solver in product(libraries, solvers):
            yield _compare(f"{library}:{solver}, {candidates:,} candidates", _routes(library, solver, program), turns)


def _routes(library: str, solver: str, program: Program) -> dict[str, Callable[[], list[float]]]:
    """Each gives the users' optima."""
    adapter = choice.named(f"{library}:{solver}")
    slates = _slates(program)
    by_hand = partial(_by_hand_in_pulp if library == "pulp" else _by_hand_in_pyomo, solver)
    return {
        "optrec": lambda: adapter(program, Effort()).objective(program).tolist(),
        "hand-written": lambda: [by_hand(slate) for slate in slates],
    }


def _compare(case: str, routes: dict[str, Callable[[], list[float]]], turns: int) -> Row:
    """The routes take turns, so that a busy moment slows both."""
    times = np.array([[_added_and_total(route) for route in routes.values()] for _ in range(turns)]).min(axis=0)
    entries = []
    for (name, route), (added, total) in zip(routes.items(), times, strict=True):
        optima, cost = measured(route)
        found = answers(ObjectiveAndBound(best, best) for best in optima)
        note = f"{duration(total / len(optima))} with the solver"
        entries.append(Entry(name, Cost(added / len(optima), cost.megabytes), found, note=note))
    return Row(case, entries[0], entries[1:])


def _added_and_total(route: Callable[[], object]) -> tuple[float, float]:
    with solver_clock() as spent:
        _, seconds = timed(route)
    return seconds - sum(spent), seconds


class PlainProblem(NamedTuple):
    """One user's problem, already in the plain lists that a hand-written model starts from."""

    value: list[float]
    price: list[float]
    budget: float


def _by_hand_in_pulp(solver: str, slate: PlainProblem) -> float:
    import pulp

    problem = pulp.LpProblem("slate", pulp.LpMaximize)
    x = [problem.add_variable(f"x{item}", cat=pulp.LpBinary) for item in range(len(slate.value))]
    problem += pulp.lpSum(value * pick for value, pick in zip(slate.value, x, strict=True))
    problem += pulp.lpSum(price * pick for price, pick in zip(slate.price, x, strict=True)) <= slate.budget
    problem += pulp.lpSum(x) >= 1
    problem += pulp.lpSum(x) <= SLOTS
    if solver == "highs":
        problem.solve(pulp.HiGHS(msg=False, gapRel=0, threads=1))
    else:
        problem.solve(pulp.COIN_CMD(msg=False, gapRel=0))
    return sum(value for value, pick in zip(slate.value, x, strict=True) if pick.varValue > 0.5)


def _by_hand_in_pyomo(solver: str, slate: PlainProblem) -> float:
    import pyomo.environ as pyo

    model = pyo.ConcreteModel()
    items = range(len(slate.value))
    model.x = pyo.Var(items, domain=pyo.Binary)
    model.value = pyo.Objective(expr=sum(slate.value[item] * model.x[item] for item in items), sense=pyo.maximize)
    model.budget = pyo.Constraint(expr=sum(slate.price[item] * model.x[item] for item in items) <= slate.budget)
    model.size = pyo.Constraint(expr=(1, sum(model.x[item] for item in items), SLOTS))
    options = {"mip_rel_gap": 0, "threads": 1} if solver == "highs" else {"ratioGap": 0}
    pyo.SolverFactory(solver).solve(model, options=options)
    return sum(slate.value[item] for item in items if model.x[item].value > 0.5)


def _slates(program: Program) -> list[PlainProblem]:
    budget, offsets = program.sums["budget"], program.candidates.offsets
    price = program.candidates.each(budget.weight)
    users = np.arange(program.blocks)
    budgets = budget.bounds(users, np.zeros_like(users))[1].tolist()
    return [
        PlainProblem(program.value[start:end].tolist(), price[start:end].tolist(), most)
        for start, end, most in zip(offsets, offsets[1:], budgets, strict=False)
    ]
