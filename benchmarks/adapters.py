"""The time that the PuLP and Pyomo adapters add to a solver, beside models written by hand in those libraries.

Run it with `python -m benchmarks.adapters`. The solver's own time is taken where it is called, and subtracted.
"""

import argparse
import gc
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib.metadata import version
from typing import Any, NamedTuple
from unittest.mock import patch

import highspy
import numpy as np
import pulp
import pyomo.environ as pyo

from benchmarks.harness import duration, header, row, timed
from optrec import Model, synthetic
from optrec.effort import Effort
from optrec.formulate.build import formulate
from optrec.formulate.program import Program
from optrec.formulate.scope import Scope
from optrec.solvers import auto

SLOTS = 10


class Slate(NamedTuple):
    """One user's problem, already in the plain lists that a hand-written model starts from."""

    value: list[float]
    price: list[float]
    budget: float


def by_hand_in_pulp(solver: str, slate: Slate) -> float:
    problem = pulp.LpProblem("slate", pulp.LpMaximize)
    x = [problem.add_variable(f"x{item}", cat=pulp.LpBinary) for item in range(len(slate.value))]
    problem += pulp.lpSum(value * pick for value, pick in zip(slate.value, x, strict=True))
    problem += pulp.lpSum(price * pick for price, pick in zip(slate.price, x, strict=True)) <= slate.budget
    problem += pulp.lpSum(x) >= 1
    problem += pulp.lpSum(x) <= SLOTS
    problem.solve((pulp.HiGHS if solver == "highs" else pulp.COIN_CMD)(msg=False, gapRel=0))
    return sum(value for value, pick in zip(slate.value, x, strict=True) if pick.varValue > 0.5)


def by_hand_in_pyomo(solver: str, slate: Slate) -> float:
    model, items = pyo.ConcreteModel(), range(len(slate.value))
    model.x = pyo.Var(items, domain=pyo.Binary)
    model.value = pyo.Objective(expr=sum(slate.value[item] * model.x[item] for item in items), sense=pyo.maximize)
    model.budget = pyo.Constraint(expr=sum(slate.price[item] * model.x[item] for item in items) <= slate.budget)
    model.size = pyo.Constraint(expr=(1, sum(model.x[item] for item in items), SLOTS))
    pyo.SolverFactory(solver).solve(model, options={"mip_rel_gap" if solver == "highs" else "ratioGap": 0})
    return sum(slate.value[item] for item in items if model.x[item].value > 0.5)


@contextmanager
def solver_clock() -> Iterator[list[float]]:
    """Gathers the seconds spent inside HiGHS, and waiting for a solver's process."""
    spent: list[float] = []

    def clocked(method: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **keywords: Any) -> Any:
            start = time.perf_counter()
            try:
                return method(*arguments, **keywords)
            finally:
                spent.append(time.perf_counter() - start)

        return call

    with ExitStack() as stack:
        for owner, name in ((highspy.Highs, "run"), (subprocess.Popen, "wait")):
            stack.enter_context(patch.object(owner, name, clocked(getattr(owner, name))))
        yield spent


def slates(program: Program) -> list[Slate]:
    budget, offsets = program.limits["budget"], program.candidates.offsets
    price, users = program.candidates.each(budget.weight), np.arange(program.blocks)
    budgets = budget.bounds(users, np.zeros_like(users))[1].tolist()
    return [
        Slate(program.value[start:end].tolist(), price[start:end].tolist(), most)
        for start, end, most in zip(offsets, offsets[1:], budgets, strict=False)
    ]


def compare(library: str, solver: str, program: Program, repeats: int) -> list[str]:
    """The added and total seconds for one user, by the adapter and by hand: the least of several turns each."""
    adapter, problems = auto.named(f"{library}:{solver}"), slates(program)
    by_hand = partial(by_hand_in_pulp if library == "pulp" else by_hand_in_pyomo, solver)
    routes: list[Callable[[], float]] = [
        lambda: float(adapter(program, Effort()).objective(program).sum()),
        lambda: sum(map(by_hand, problems)),
    ]
    added: list[list[float]] = [[], []]
    total: list[list[float]] = [[], []]
    for _ in range(repeats):
        objectives = []
        for number, route in enumerate(routes):
            gc.collect()
            with solver_clock() as spent:
                objective, seconds = timed(route)
            objectives.append(objective)
            added[number].append(seconds - sum(spent))
            total[number].append(seconds)
        if not np.isclose(objectives[0], objectives[1]):
            raise SystemExit(f"{library}:{solver} and the hand-written model disagree: {objectives}")
    return [duration(min(seconds) / program.blocks) for seconds in (*added, *total)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, default=5)
    parser.add_argument("--candidates", type=int, nargs="+", default=[200])
    parser.add_argument("--repeats", type=int, default=15)
    options = parser.parse_args()
    print(", ".join(f"{name} {version(name)}" for name in ("pulp", "pyomo", "highspy")))
    header("solver", "candidates", "added by optrec", "added by hand", "total with optrec", "total by hand")
    for candidates in options.candidates:
        shop = synthetic.shop(options.users, candidates, 5 * candidates)
        program = formulate(Scope(shop, Model.load("win-win", slots=SLOTS, satisfaction=0)))
        for library in ("pulp", "pyomo"):
            for solver in ("highs", "cbc") if shutil.which("cbc") else ("highs",):
                row(f"{library}:{solver}", f"{candidates:,}", *compare(library, solver, program, options.repeats))


if __name__ == "__main__":
    main()
