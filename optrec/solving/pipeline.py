"""`solve`: the stages, in order."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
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
from optrec.solvers import choice, neighbourhood_search
from optrec.solvers.protocol import TOLERANCE
from optrec.solvers.solver import Solver
from optrec.solving.job import Job
from optrec.solving.partitions import cut
from optrec.solving.partitions.splittable import splittable
from optrec.solving.result import saving
from optrec.solving.result.result import Interrupted, Result
from optrec.solving.run import Run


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

    Args:
        instance: An Instance, or the folder, file or bundled name to read one from.
        model: A Model, a bundled name or a file. The default is the instance's own.
        solver: "auto", "native", "highs", "greedy", "pulp[:NAME]" or "pyomo[:NAME]".
        time_limit: In seconds.
        gap: The search may stop once each answer is proven within this share of the best.
        threads: The default is every core.
        keep: Further columns to carry into the picks.
        out: A folder to write the result to. The picks of a large instance go there as they are made.
        out_format: The format of the tables in `out`.
        client: A Dask client, a scheduler's address, or "local" to start a cluster.
        progress: Hears how the solve is going.

    Returns:
        The picks, each user's outcome, the use of each limit, and a summary.

    Raises:
        Interrupted: On Ctrl-C. It is a KeyboardInterrupt whose `result` is the best answer so far.

    Example:
        >>> optrec.solve("shop", optrec.Model.load("win-win", slots=5)).status
        'optimal'
    """
    chosen = choice.named(solver)
    effort = Effort.chosen(time_limit, gap, threads, progress)
    shop, model = bind(instance, model)
    keep = [keep] if isinstance(keep, str) else list(keep)
    with ExitStack() as stack:
        draft = None if out is None else stack.enter_context(saving.drafting(out, out_format, shop.files))
        parted = _is_parted(shop, model, chosen, effort, remote=client is not None)
        if parted:
            choice.warm_up(chosen, effort)
        workers = HERE
        if parted or client is not None:
            with effort.clock.paused():
                workers = stack.enter_context(worker_pool(effort.threads, client))
        stack.enter_context(effort.clock.stopping_on_ctrl_c())
        partitions: Sequence[cut.Partition]
        if parted:
            scratch = _scratch(draft, workers, stack)
            partitions = cut.cut(shop, columns_to_read([model], keep), workers, scratch, effort)
            job = Job(model, chosen, choice.for_one_of(len(partitions), shop.score_rows, effort), keep, is_large=True)
            if workers.reach(scratch):  # otherwise they send their picks and programs back
                job = replace(job, draft=draft, spill=scratch if workers.remote or shop.stored else None)
        else:
            partitions = [cut.InMemory(shop.in_memory(), is_whole=True)]
            job = Job(model, chosen, replace(effort, progress=Progress()) if workers.remote else effort, keep)
        run = Run(job, len(partitions), workers, effort)
        result = run.solve(cut.while_time_lasts(shop, partitions, effort.clock))
        result.summary["seconds"] = effort.clock.elapsed
        result.summary["notes"] += _how_to_go_on(result, solver, effort)
        result.inputs = shop.files
        if draft is not None:
            result.save(draft, parted=job.draft is not None, interrupted=effort.clock.interrupted)
    if effort.clock.interrupted:
        raise Interrupted(result)
    return result


def _is_parted(shop: Instance, model: Model, solver: Solver, effort: Effort, *, remote: bool) -> bool:
    """Whether to solve it in partitions."""
    if not cut.worth_cutting(shop, remote=remote):
        return False
    return (not model.shares_limits or choice.can_price(solver, effort)) and splittable(shop, model)


def _scratch(draft: saving.ResultDraft | None, workers: Workers, stack: ExitStack) -> Location:
    """Where temporary files go: in the draft, unless that is in an object store and a local disk would do."""
    if draft is None:
        return stack.enter_context(temporary_folder())
    if workers.remote or isinstance(draft.scratch, Path):
        return draft.scratch
    return Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="optrec-")))


def _how_to_go_on(result: Result, solver: str, effort: Effort) -> list[str]:
    """A note for a search that ended with a wide gap, or with no verdict."""
    acceptable = effort.gap + TOLERANCE if effort.insists else neighbourhood_search.WIDE_GAP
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


def default_model(instance: Instance) -> Model:
    """The instance's own model; else `balanced` for chances, `win-win` for other scores, and `selection` for none."""
    if isinstance(instance.model, Mapping):
        return Model.define(str(instance.model.get("extends", "published")), **instance.model)
    if instance.model:
        return Model.load(instance.model)
    if not instance.has_candidates:
        return Model.load("selection")
    return Model.load("balanced" if instance.chances else "win-win")


def bind(instance: Instance | PathLike, model: Model | PathLike | None) -> tuple[Instance, Model]:
    """An Instance and a Model, from whatever names them."""
    if not isinstance(instance, (Instance, *PATH_TYPES)):
        raise InputError(f"Give an Instance or a path, not a {type(instance).__name__}. See optrec.Instance.")
    if not isinstance(model, (Model, *PATH_TYPES, type(None))):
        raise InputError(f"Give a Model, a name or a path, not a {type(model).__name__}. See optrec.Model.")
    shop = instance if isinstance(instance, Instance) else read(instance)
    if not isinstance(model, Model):
        model = Model.load(model) if model else default_model(shop)
    return _fitted(shop, model), model


def _fitted(shop: Instance, model: Model) -> Instance:
    """The instance with the candidates that this model picks from."""
    if model.candidates == "items":
        shop.require_fit_for_selection()
        return shop
    shop.require_fit_for_slates()
    if shop.has_candidates or "users" not in shop.tables:
        return shop
    if model.needs("score", shop.tables.values()):
        return shop  # the scores were forgotten, which Scope reports
    return shop.offering_every_item()
