"""`solve` and `check`: the stages, in order."""

import numbers
import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from optrec.arrays import Bools
from optrec.audit import outside
from optrec.audit.audit import Picks, Violation, audit
from optrec.data.files import PathLike, read, read_table
from optrec.data.instance import Instance
from optrec.data.table import Table
from optrec.errors import CheckError, InputError
from optrec.formulate.build import formulate
from optrec.formulate.program import Program
from optrec.formulate.scope import Scope
from optrec.model.model import Model
from optrec.result import summary, tables
from optrec.result.reasons import reasons
from optrec.result.result import Result, Verdict
from optrec.solvers import auto, shared
from optrec.solvers.protocol import Clock, Effort, Progress, Solution, Status


def solve(
    instance: Instance | PathLike,
    model: Model | PathLike | None = None,
    *,
    solver: str = "auto",
    time_limit: float | None = None,
    gap: float | None = None,
    threads: int | None = None,
    keep: Sequence[str] = (),
    progress: Progress | None = None,
) -> Result:
    """Finds the best picks, and checks them.

    `model` defaults to the instance's own. `time_limit` is in seconds. `gap` lets the search stop once
    each answer is proven within that share of the best. `threads` defaults to every core. `keep` names
    further columns to carry into the picks.
    """
    started = time.perf_counter()
    chosen = auto.named(solver)
    effort = Effort(
        gap=_option("gap", gap, 0.0, lambda x: 0 <= x < 1, "a share from 0 to 1, such as 0.01 for 1%"),
        gap_is_default=gap is None,
        threads=int(_option("threads", threads, _cores(), lambda x: x in range(1, 1025), "a whole number from 1")),
        clock=Clock(_option("time_limit", time_limit, np.inf, lambda x: x > 0, "a number of seconds above 0")),
        progress=progress or Progress(),
    )
    scope = _bind(instance, model)
    program = formulate(scope)
    columns = tables.kept_columns(scope, keep)
    plan = shared.solve(program, effort, chosen)
    solution = plan.solution

    picked = np.flatnonzero(solution.quantity != 0)
    picks = Picks(picked, scope.candidates.some(picked), solution.quantity[picked])
    checked = audit(scope, picks, solution.answered)
    if solution.answered.any() and checked.violations:
        raise CheckError(f"The answer of solver {solver!r} failed the check: {checked.violations[0]}")
    if not np.allclose(
        checked.objective, program.worth(solution.quantity), rtol=1e-9, atol=1e-9 * _size(checked.value)
    ):
        raise CheckError(f"The answer of solver {solver!r} is not worth what the solver took it to be.")

    objective = np.where(solution.answered, checked.objective, np.nan)
    bound = np.select(
        [solution.status == Status.OPTIMAL, solution.status == Status.INFEASIBLE],
        [objective, np.nan],
        solution.bound,
    )
    headroom = float(np.nansum(bound - np.nan_to_num(objective)))
    if plan.bound is not None:
        headroom = 0.0 if solution.status.min() == Status.OPTIMAL else plan.bound - float(np.nansum(objective))
        bound[:] = np.nan
    quiet = replace(effort, gap=0.0, progress=_Quiet(effort.progress))
    why = _why_unserved(scope, plan, lambda part: chosen(part, quiet))
    report = summary.headline(solution, objective, headroom) | summary.takings(scope, picks)
    if not scope.has_users and report["objective"] is not None:
        report["greedy"] = _greedy_baseline(program, solution, quiet)
    report |= {"model": scope.model.name, "solver": solver, "parameters": summary.parameters(scope)}
    report |= {"scaled": scope.divisors, "notes": list(scope.notes)}
    return Result(
        tables.picks_table(scope, picks, checked.value, columns),
        tables.outcomes_table(scope, solution, objective, bound, why),
        tables.limits_table(checked),
        report | {"seconds": time.perf_counter() - started},
        scope.instance.files,
    )


def check(instance: Instance | PathLike, picks: Any, model: Model | PathLike | None = None) -> Verdict:
    """Audits any system's picks: a DataFrame or a file with `user`, `item` and perhaps `quantity`.

    A user may have no picks only if they have no feasible slate, or if their limits allow an empty one.
    """
    scope = _bind(instance, model)
    program = formulate(scope)  # refuses the input that `solve` would
    table = read_table(Path(picks)) if isinstance(picks, (str, os.PathLike)) else Table.from_frame("picks", picks)
    matched, strays = outside.match(table.renamed(scope.instance.headers), scope)
    served: Bools = np.ones(program.blocks, dtype=np.bool_)
    if scope.has_users and len(empty := np.setdiff1d(np.arange(program.blocks), matched.rows.user)):
        alone = shared.own_limits(program).take(empty)
        feasibility = replace(alone, value=np.zeros(len(alone.value)))
        served[empty] = auto.solve(feasibility, Effort(threads=_cores())).status != Status.INFEASIBLE
    checked = audit(scope, matched, served)
    violations = pd.DataFrame([*strays, *checked.violations], columns=list(Violation._fields))
    return Verdict(violations, summary.total(checked.objective), tables.limits_table(checked), int((~served).sum()))


def default_model(instance: Instance) -> Model:
    """The instance's own model; else `win-win` if it has scores, and `selection` if not."""
    if isinstance(instance.model, Mapping):
        return Model.define("published", **instance.model)
    return Model.load(instance.model or ("win-win" if "scores" in instance.tables else "selection"))


def _bind(instance: Instance | PathLike, model: Model | PathLike | None) -> Scope:
    if not isinstance(instance, (Instance, str, os.PathLike)):
        raise InputError(f"Give an Instance or a path, not a {type(instance).__name__}. See optrec.Instance.")
    if not isinstance(model, (Model, str, os.PathLike, type(None))):
        raise InputError(f"Give a Model, a name or a path, not a {type(model).__name__}. See optrec.Model.")
    shop = instance if isinstance(instance, Instance) else read(instance)
    return Scope(shop, model if isinstance(model, Model) else Model.load(model) if model else default_model(shop))


def _option(name: str, value: Any, default: float, valid: Callable[[Any], bool], expected: str) -> float:
    if value is not None and not (isinstance(value, numbers.Real) and valid(value)):
        raise InputError(f"{name} is {value!r}. Give {expected}.")
    return default if value is None else float(value)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _size(values: Any) -> float:
    return float(np.abs(values).max(initial=0))


def _why_unserved(scope: Scope, plan: shared.Plan, solve_part: Callable[[Program], Solution]) -> dict[int, str]:
    unknown = np.flatnonzero(plan.solution.status == Status.UNKNOWN)
    why = dict.fromkeys(
        unknown.tolist(), "no answer was found, though there may be one: allow more time or another solver"
    )
    for users, part in plan.infeasible:
        found = reasons(scope, part, solve_part)
        why |= zip(users.tolist(), found if len(found) == len(users) else found * len(users), strict=True)
    return why


def _greedy_baseline(program: Program, solution: Solution, effort: Effort) -> float | None:
    return solution.baseline if solution.baseline is not None else auto.greedy(program, effort).baseline


class _Quiet(Progress):
    """Passes on announcements, but not the progress of side tasks."""

    def __init__(self, listener: Progress) -> None:
        self._listener = listener

    def announce(self, message: str) -> None:
        self._listener.announce(message)
