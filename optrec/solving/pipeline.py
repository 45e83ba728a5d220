"""`solve`: the stages, in order."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import count, tee
from pathlib import Path
from typing import Any

import numpy as np

from optrec.core.errors import InputError
from optrec.core.location import PATH_TYPES, Location
from optrec.core.workers import HERE, Workers, worker_pool
from optrec.data.files import PathLike, read
from optrec.data.instance import Instance
from optrec.data.table import column_name
from optrec.effort import Effort, Progress
from optrec.model.model import Model
from optrec.solvers import auto, cores
from optrec.solvers.protocol import TOLERANCE, Status
from optrec.solvers.shared.coupled import PRICING_SOLVERS, can_price, solve_coupled
from optrec.solvers.shared.shared_rows import Incumbent
from optrec.solvers.shared.subproblem import PartialSolution
from optrec.solving.job import Job
from optrec.solving.partitions import cut
from optrec.solving.partitions.splittable import splittable
from optrec.solving.result import saving
from optrec.solving.result.assemble import all_tallies, assemble, shared_reason, shortfalls
from optrec.solving.result.partition_result import Answer, PartitionResult
from optrec.solving.result.result import Interrupted, Result


def solve(
    instance: Instance | PathLike,
    model: Model | PathLike | None = None,
    *,
    solver: str = "auto",
    time_limit: float | None = None,
    gap: float | None = None,
    threads: int | None = None,
    keep: Sequence[str] = (),
    out: PathLike | None = None,
    out_format: str = "csv",
    client: Any = None,
    progress: Progress | None = None,
) -> Result:
    """Finds the best picks, and checks them.

    `model` defaults to the instance's own. `time_limit` is in seconds. `gap` lets the search stop once
    each answer is proven within that share of the best. `threads` defaults to every core. `keep` names
    further columns to carry into the picks. With `out`, the result is written to that folder, and the
    picks of a large instance go there as they are made. `client` is a Dask client, a scheduler's address,
    or "local" to start a cluster.

    Ctrl-C raises `Interrupted`, a KeyboardInterrupt whose `result` is the best answer so far.
    """
    auto.named(solver)
    effort = Effort.chosen(time_limit, gap, threads, progress)
    shop, model = bind(instance, model)
    keep = [keep] if isinstance(keep, str) else list(keep)
    with ExitStack() as stack:
        draft = None if out is None else stack.enter_context(saving.drafting(out, out_format, shop.files))
        parted, workers = cut.worth_cutting(shop, remote=client is not None), HERE
        parted = parted and (not model.shares_limits or can_price(solver, effort)) and splittable(shop, model)
        if parted or client is not None:
            auto.warm_up(solver if parted else "", effort)
            with effort.clock.paused():
                workers = stack.enter_context(worker_pool(effort.threads, client))
        stack.enter_context(effort.clock.stopping_on_ctrl_c())
        job = Job(model, auto.named(solver), replace(effort, progress=Progress()) if workers.remote else effort, keep)
        partitions: Sequence[cut.Partition]
        if parted:
            scratch = _scratch(draft, workers, stack)
            partitions = cut.cut(shop, columns_to_read([model], keep), workers, scratch, effort)
            quiet = auto.for_one_of(len(partitions), shop.score_rows, effort)
            # Workers that cannot reach the scratch folder send their picks and programs back instead.
            is_shared = workers.reach(scratch)
            spill = scratch if is_shared and (workers.remote or shop.stored) else None
            job = Job(model, auto.named(solver, large=True), quiet, keep, draft if is_shared else None, spill, True)
        else:
            partitions = [cut.InMemory(shop.in_memory(), is_whole=True)]
        job = replace(job, is_priced=solver in PRICING_SOLVERS)
        run = _solve_together if model.shares_limits else _solve_apart
        result = run(
            job, cut.while_time_lasts(shop, partitions, effort.clock), len(partitions), workers, solver, effort
        )
        result.summary["seconds"], result.inputs = effort.clock.elapsed, shop.files
        result.summary["notes"] += _how_to_go_on(result, solver, effort)
        if draft is not None:
            result.save(draft, parted=job.draft is not None, interrupted=effort.clock.interrupted)
    if effort.clock.interrupted:
        raise Interrupted(result)
    return result


def _scratch(draft: saving.ResultDraft | None, workers: Workers, stack: ExitStack) -> Location:
    """Where temporary files go: in the draft, unless that is in an object store and a local disk would do."""
    if draft is None:
        return stack.enter_context(temporary_folder())
    if workers.remote or isinstance(draft.scratch, Path):
        return draft.scratch
    return Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="optrec-")))


def _how_to_go_on(result: Result, solver: str, effort: Effort) -> list[str]:
    """A note for a search that ended with a wide gap, or with no verdict."""
    acceptable = effort.gap + TOLERANCE if effort.insists else cores.WIDE_GAP
    is_wide = result.status == "feasible" and result.summary["gap"] > acceptable
    if not (is_wide or result.status == "unknown") or solver == "greedy" or effort.clock.interrupted:
        return []
    if effort.clock.left < np.inf:
        return ["The time limit ended the search. A longer --time-limit (time_limit= in Python) may find more."]
    if effort.insists or solver != "auto":
        return ["The search made no more progress. With --time-limit SECONDS (time_limit= in Python) it keeps trying."]
    return [
        "The search ended at its default effort, and a better answer may exist. To go on, give --time-limit SECONDS, "
        "or a --gap to reach, such as 0.1% (time_limit= or gap=0.001 in Python)."
    ]


@contextmanager
def temporary_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="optrec-") as folder:
        try:
            yield Path(folder)
        except OSError as error:
            advice = "Give --out, to keep temporary files beside the result, or set TMPDIR."
            raise InputError(f"Cannot use {folder}: {error.strerror or error}. {advice}") from error


def columns_to_read(models: Sequence[Model], keep: Sequence[str] = ()) -> list[str]:
    """Those of a stored scores table that these models may need."""
    kept = [column_name(name).removeprefix("scores.") for name in keep]
    named = [name for model in models for name in model.names()]
    return ["user", "item", "score", "option", "price", "cost", "profit", *named, *kept]


def _gathered(task: str, parts: Iterator[Any], total: int, effort: Effort) -> list[Any]:
    """The results for the partitions. A lone one reports its own progress."""
    if total == 1:
        return list(parts)
    effort.progress.start(task, total)
    done = []
    for part in parts:
        done.append(part)
        effort.progress.advance(1)
    return done


def _solve_apart(
    job: Job, partitions: Iterator[cut.Partition], total: int, workers: Workers, solver: str, effort: Effort
) -> Result:
    solved = _gathered("Solving", workers.map(job.solve, count(), partitions), total, effort)
    partition_results, outcomes = zip(*solved, strict=True)
    outcome, extras = outcomes[0], dict[str, Any](model=job.model.name, solver=solver)
    if job.model.candidates == "items" and outcome.answered[0]:
        if outcome.baseline is None or not np.isnan(outcome.baseline):
            extras["greedy"] = outcome.baseline
        return assemble(partition_results, outcome.prices, extras)
    return assemble(partition_results, {}, extras)


def _solve_together(
    job: Job, partitions: Iterator[cut.Partition], total: int, workers: Workers, solver: str, effort: Effort
) -> Result:
    partitions, again = tee(partitions)
    openings = _gathered("Solving each user alone", workers.map(job.open, partitions), total, effort)
    outcomes, rows = [opening.answer.outcome for opening in openings], openings[0].rows
    bound = sum(float(outcome.bound[outcome.status != Status.INFEASIBLE].sum()) for outcome in outcomes)
    incumbent = Incumbent("", bound, np.zeros(len(rows.lower)))
    if min(outcome.status.min() for outcome in outcomes) in (Status.FEASIBLE, Status.OPTIMAL):
        subproblems, partial_solutions = (
            [opening.subproblem for opening in openings],
            [opening.partial_solution for opening in openings],
        )
        solve_coupled(subproblems, partial_solutions, rows, incumbent, solver, workers, effort)
    status = incumbent.status(min(opening.step for opening in openings))
    answers = [
        _under_shared_limits(
            opening.answer,
            incumbent.partial_solutions and incumbent.partial_solutions[number],
            status,
            incumbent.solver,
        )
        for number, opening in enumerate(openings)
    ]
    closed = workers.map(job.close, count(), again, answers, [opening.bests for opening in openings])
    partition_results: list[PartitionResult] = _gathered("Checking", closed, total, effort)
    extras: dict[str, Any] = {"model": job.model.name, "solver": solver}
    if incumbent.partial_solutions is None and incumbent.solver:
        missed = shortfalls(incumbent, rows, all_tallies(partition_results))
        extras |= {"reason": shared_reason(incumbent, missed), "conflict": incumbent.conflict, "shortfalls": missed}
        for partition_result, outcome in zip(partition_results, outcomes, strict=True):
            partition_result.outcomes.loc[outcome.status != Status.INFEASIBLE, "reason"] = extras["reason"]
    return assemble(partition_results, rows.by_limit(incumbent.prices), extras, incumbent.bound)


def _under_shared_limits(alone: Answer, partial_solution: Any, status: Status, solver: str) -> Answer:
    """A partition's answer under the shared limits. Only those who are infeasible alone keep their own status."""
    taking_part, before = alone.outcome.status != Status.INFEASIBLE, alone.outcome
    outcome = replace(
        before,
        status=np.where(taking_part, np.int8(status), before.status),
        solver=np.where(taking_part & bool(solver), solver, before.solver),
    )
    held = partial_solution or PartialSolution(alone.candidate[:0], alone.quantity[:0], 0.0, np.zeros(0))
    return Answer(held.candidate, held.quantity, held.objective, outcome, alone.reasons)


def default_model(instance: Instance) -> Model:
    """The instance's own model; else `balanced` for chances, `win-win` for other scores, and `selection` for none."""
    if isinstance(instance.model, Mapping):
        return Model.define(str(instance.model.get("extends", "published")), **instance.model)
    if instance.model:
        return Model.load(instance.model)
    if "scores" not in instance.tables and not instance.stored:
        return Model.load("selection")
    return Model.load("balanced" if instance.chances else "win-win")


def bind(instance: Instance | PathLike, model: Model | PathLike | None) -> tuple[Instance, Model]:
    """An Instance and a Model, from whatever names them."""
    if not isinstance(instance, (Instance, *PATH_TYPES)):
        raise InputError(f"Give an Instance or a path, not a {type(instance).__name__}. See optrec.Instance.")
    if not isinstance(model, (Model, *PATH_TYPES, type(None))):
        raise InputError(f"Give a Model, a name or a path, not a {type(model).__name__}. See optrec.Model.")
    shop = instance if isinstance(instance, Instance) else read(instance)
    return shop, model if isinstance(model, Model) else Model.load(model) if model else default_model(shop)
