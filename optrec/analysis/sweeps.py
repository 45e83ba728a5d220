"""Solves one instance under many models, and keeps only the totals of each checked answer.

That is cheaper than as many calls of `solve`. Each partition is read once. Limits that do not change are formulated
once. No tables are built, nobody's reasons are looked for, and the models run side by side, so that the Python of one
overlaps the kernels of another.
"""

import tempfile
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from optrec.analysis.solve_settings import SolveSettings
from optrec.core import decimals
from optrec.core.arrays import run_starts
from optrec.core.workers import worker_pool
from optrec.data.instance import Instance
from optrec.effort import Effort, Progress
from optrec.model import evaluator
from optrec.model.expression import Call, parse
from optrec.model.formulation import formulate
from optrec.model.model import Model
from optrec.model.scope import Scope
from optrec.program.program import Program
from optrec.solvers import auto
from optrec.solvers.protocol import Solver, Status
from optrec.solving.ideal_point import formulated
from optrec.solving.partitions import cut
from optrec.solving.partitions.splittable import splittable
from optrec.solving.pipeline import columns_to_read
from optrec.solving.result.assemble import totals
from optrec.solving.result.partition_result import Answer, checked_answer
from optrec.solving.result.result import Result

Totals = dict[str, Any]
"""The figures of a Result's summary, and how many users are `reached`: served with a slate that is not empty."""

_MOST_ABREAST = 4
"""Each model that is being solved holds arrays as long as the candidates."""
_NOTHING = parse(0, "")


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


class _Part(NamedTuple):
    """What one model came to in one partition."""

    sums: dict[str, float]
    status: Status
    users: int


@dataclass(frozen=True, eq=False)
class _Prepared:
    """A partition, formulated under the first model."""

    scope: Scope
    program: Program
    solver: Solver
    progress: Progress

    @classmethod
    def of(cls, instance: Instance, model: Model, solver: Solver, effort: Effort, progress: Progress) -> _Prepared:
        scope = Scope(instance, model)
        return cls(scope, formulated(scope, effort), solver, progress)

    def run(self, effort: Effort, model: Model) -> _Part:
        if effort.clock.interrupted:
            raise KeyboardInterrupt
        scope = self.scope if model is self.scope.model else Scope(self.scope.instance, model)
        program = self.program if scope is self.scope else self._program(scope, effort)
        solution = self.solver(program, effort)
        checked = checked_answer(scope, Answer.of(program, solution, {}))
        self.progress.advance(1)
        reached = int(run_starts(checked.picks.rows.user).sum())
        return _Part(checked.sums | {"reached": reached}, Status(int(solution.status.min())), program.blocks)

    def _program(self, scope: Scope, effort: Effort) -> Program:
        """Takes what it can from the first: the values of best(), and then the limits."""
        model, first = scope.model, self.scope.model
        if _yardsticks(model) != _yardsticks(first):
            return formulated(scope, effort)
        scope.bests = self.scope.bests
        if _rules(model) != _rules(first) or model.require != first.require:
            return formulate(scope)
        changed = {name for name in model.names() if model.settings.get(name) != first.settings.get(name)}
        doubtful = tuple(rule for rule in model.require if any(name.name in changed for name in rule.names()))
        bare = replace(model, maximize=_NOTHING, require=doubtful, where=None, copies=None, limits={})
        formulate(Scope(scope.instance, bare))  # refuses a setting that breaks a requirement
        value = evaluator.value(model.maximize, scope, scope.candidates)
        if not decimals.largest(value.data) < decimals.LARGEST:
            return formulate(scope)  # which knows whether such values matter
        return replace(self.program, value=np.ascontiguousarray(scope.candidates.each(value)))


def _essence(model: Model) -> Model:
    """Without what cannot change its answer, so that models can be compared."""
    model = replace(model, require=())
    return replace(model, settings={name: model.settings[name] for name in model.names() if name in model.settings})


def _rules(model: Model) -> Model:
    """What says which picks are allowed."""
    return _essence(replace(model, maximize=_NOTHING))


def _yardsticks(model: Model) -> dict[Call, Model]:
    return {call: _essence(yardstick) for call, yardstick in model.yardsticks().items()}


def _abreast(search: SolveSettings, effort: Effort) -> tuple[int, int]:
    """How many models to solve at once, and the threads for each. Other libraries' solvers go one at a time."""
    width = min(effort.threads, _MOST_ABREAST) if search.solver in auto.SOLVERS else 1
    return width, effort.threads // width


def _by_model(
    instance: Instance, models: Sequence[Model], search: SolveSettings, effort: Effort, task: str
) -> list[Sequence[_Part]]:
    search.progress.start(task, len(models))
    prepared = _Prepared.of(instance.in_memory(), models[0], auto.named(search.solver), effort, search.progress)
    first = prepared.run(effort, models[0])  # in this thread, where Ctrl-C can end a wait for compiling
    width, threads = _abreast(search, effort)
    with worker_pool(width, None) as workers:
        rest = workers.map(partial(prepared.run, replace(effort, threads=threads)), models[1:])
        return [[part] for part in (first, *rest)]


def _by_partition(
    instance: Instance, models: Sequence[Model], search: SolveSettings, effort: Effort, task: str
) -> list[Sequence[_Part]]:
    solver, quiet = auto.named(search.solver, large=True), replace(effort, threads=1)

    def run(partition: cut.Partition) -> list[_Part]:
        prepared = _Prepared.of(partition.opened(), models[0], solver, quiet, search.progress)
        return [prepared.run(quiet, model) for model in models]

    auto.warm_up(search.solver, effort)
    with tempfile.TemporaryDirectory(prefix="optrec-") as scratch, worker_pool(effort.threads, None) as workers:
        partitions = cut.cut(instance, columns_to_read(models), workers, Path(scratch), effort)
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
    token, (width, threads) = _CancelToken(search.progress), _abreast(search, search.effort())

    def run(threads: int | None, model: Model) -> Totals:
        result = replace(search, threads=threads, progress=token).solve(instance, model)
        search.progress.advance(1)
        return totals_of(result)

    if width == 1 or search.time_limit is not None or cut.worth_cutting(instance, remote=False):
        return [run(search.threads, model) for model in models]
    with worker_pool(width, None) as workers:
        try:
            return list(workers.map(partial(run, threads), models))
        finally:
            token.cancelled.set()
