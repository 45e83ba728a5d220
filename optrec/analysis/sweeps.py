"""Solves one instance under many models, and keeps only the totals of each checked answer.

That is cheaper than as many calls of `solve`. Each partition is read once. Limits that do not change are formulated
once. No tables are built, nobody's reasons are looked for, and the models run side by side, so that the Python of one
overlaps the kernels of another.
"""

import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from optrec.analysis.solve_settings import SolveSettings
from optrec.core.arrays import run_starts
from optrec.core.workers import worker_pool
from optrec.data.instance import Instance
from optrec.effort import Effort, Progress
from optrec.model.model import Model
from optrec.model.scope import Scope
from optrec.solvers import choice
from optrec.solvers.protocol import Status
from optrec.solving.partitions import cut
from optrec.solving.partitions.splittable import splittable
from optrec.solving.pipeline import columns_to_read, temporary_folder
from optrec.solving.problem import Problem
from optrec.solving.result.assemble import totals
from optrec.solving.result.result import Result

Totals = dict[str, Any]
"""The figures of a Result's summary, and how many users are `reached`: served with a slate that is not empty."""

_MOST_ABREAST = 4
"""Each model that is being solved holds arrays as long as the candidates."""


def totals_of(result: Result) -> Totals:
    return result.summary | {"reached": int((result.picks["rank"] == 1).sum())}


def with_total_floor(model: Model, weight: str, least: float) -> Model:
    """The model with a floor on one sum over all the picks, under a name that is longer than any of its limits'."""
    return model.limit("floor".ljust(1 + max(map(len, model.limits), default=0), "_"), sum=weight, per=[], min=least)


def sweep_totals(instance: Instance, models: Sequence[Model], search: SolveSettings, task: str) -> list[Totals]:
    """The totals that `solve` would give for each model. `task` labels the progress bar."""
    if not models:
        return []
    if search.time_limit is not None or any(model.shares_limits for model in models):
        search.progress.start(task, len(models))
        return _whole_solves(instance, models, search)
    effort = search.effort()
    parted = cut.worth_cutting(instance, remote=False) and all(splittable(instance, model) for model in models)
    with effort.clock.stopping_on_ctrl_c():
        try:
            parts = (_by_partition if parted else _by_model)(instance, models, search, effort, task)
        finally:
            if effort.clock.interrupted:  # whatever the solves that it cut short gave or raised
                raise KeyboardInterrupt
    return [
        totals([part.sums for part in some], min(part.status for part in some), sum(part.users for part in some))
        for some in parts
    ]


class _PartTotals(NamedTuple):
    """What one model came to in one partition."""

    sums: dict[str, float]
    status: Status
    users: int


def _solved(first: Problem, progress: Progress, effort: Effort, model: Model) -> _PartTotals:
    """`first` is the partition under the first model."""
    if effort.clock.interrupted:
        raise KeyboardInterrupt
    problem = first if model is first.scope.model else first.under(model, effort)
    solution = problem.solve(effort)
    checked = problem.check(solution)
    progress.advance(1)
    reached = int(run_starts(checked.picks.rows.user).sum())
    return _PartTotals(checked.sums | {"reached": reached}, Status(int(solution.status.min())), problem.program.blocks)


def _abreast(search: SolveSettings, effort: Effort) -> tuple[int, int]:
    """How many models to solve at once, and the threads for each."""
    width = min(effort.threads, _MOST_ABREAST) if search.chosen_solver().is_thread_safe else 1
    return width, effort.threads // width


def _by_model(
    instance: Instance, models: Sequence[Model], search: SolveSettings, effort: Effort, task: str
) -> list[Sequence[_PartTotals]]:
    search.progress.start(task, len(models))
    problem = Problem.of(Scope(instance.in_memory(), models[0]), effort, search.chosen_solver())
    solve = partial(_solved, problem, search.progress)
    first = solve(effort, models[0])  # in this thread, where Ctrl-C can end a wait for compiling
    width, threads = _abreast(search, effort)
    with worker_pool(width) as workers:
        rest = workers.map(partial(solve, replace(effort, threads=threads)), models[1:])
        return [[part] for part in (first, *rest)]


def _by_partition(
    instance: Instance, models: Sequence[Model], search: SolveSettings, effort: Effort, task: str
) -> list[Sequence[_PartTotals]]:
    solver = search.chosen_solver().for_large_job()
    quiet = replace(effort, threads=1)

    def run(partition: cut.Partition) -> list[_PartTotals]:
        problem = Problem.of(Scope(partition.opened(), models[0]), quiet, solver)
        return [_solved(problem, search.progress, quiet, model) for model in models]

    choice.warm_up(solver, effort)
    with temporary_folder() as scratch, worker_pool(effort.threads) as workers:
        partitions = cut.cut(instance, columns_to_read(models), workers, scratch, effort)
        search.progress.start(task, len(partitions) * len(models))
        return list(zip(*workers.map(run, partitions), strict=True))


class _CancelToken(Progress):
    """Ends the solves in other threads at their next step, as only the main thread hears Ctrl-C."""

    def __init__(self, progress: Progress) -> None:
        self.announce = progress.announce  # type: ignore[method-assign]
        self.cancelled = threading.Event()

    def start(self, task: str, total: int) -> None:
        if self.cancelled.is_set():
            raise KeyboardInterrupt


def _whole_solves(instance: Instance, models: Sequence[Model], search: SolveSettings) -> list[Totals]:
    """Pricing one partition keeps only one core busy, so several models are priced at once."""
    token = _CancelToken(search.progress)
    width, threads = _abreast(search, search.effort())

    def run(threads: int | None, model: Model) -> Totals:
        result = replace(search, threads=threads, progress=token).solve(instance, model)
        search.progress.advance(1)
        return totals_of(result)

    if width == 1 or search.time_limit is not None or cut.worth_cutting(instance, remote=False):
        return [run(search.threads, model) for model in models]
    with worker_pool(width) as workers:
        try:
            return list(workers.map(partial(run, threads), models))
        finally:
            token.cancelled.set()
