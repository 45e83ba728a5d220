"""`evaluate`: from receipts, models and picks to an Evaluation."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from optrec.analysis.evaluation import exposure, policies, remarks
from optrec.analysis.evaluation.bootstrap import Bootstrap
from optrec.analysis.evaluation.evaluation import CAVEAT, Evaluation
from optrec.analysis.evaluation.ground_truth import GroundTruth, mismatch, products, union
from optrec.analysis.evaluation.holdout_split import HoldoutSplit
from optrec.analysis.evaluation.horizon import rate_factor
from optrec.analysis.evaluation.judged_slates import Slates, audience_of, picks_table
from optrec.analysis.evaluation.measurement import measure
from optrec.analysis.price_bands import Bands
from optrec.analysis.top_k import eligible
from optrec.core.arrays import Bools
from optrec.core.clock import Clock
from optrec.core.errors import InputError
from optrec.core.location import location
from optrec.data import ids
from optrec.data.files import PathLike
from optrec.data.instance import Instance
from optrec.data.read_options import ReadOptions
from optrec.data.receipts.receipts import Receipts
from optrec.data.table import Table
from optrec.effort import Progress, option
from optrec.model.model import Model
from optrec.model.scope import Scope
from optrec.solving import pipeline
from optrec.solving.result.result import Interrupted

__all__ = ["Evaluation", "evaluate"]


def evaluate(
    receipts: Any,
    models: Any = None,
    *,
    picks: Any = None,
    instance: Instance | PathLike | None = None,
    split: Any = None,
    held_out: bool = False,
    k: int | None = None,
    settings: Mapping[str, float | str] | None = None,
    cohort: str | None = None,
    bands: Sequence[float] | None = None,
    resamples: int = 1_000,
    confidence: float = 0.95,
    seed: int = 0,
    solver: str = "auto",
    time_limit: float | None = None,
    gap: float | None = None,
    threads: int | None = None,
    reading: ReadOptions | None = None,
    progress: Progress | None = None,
    **scoring: Any,
) -> Evaluation:
    """Compares plain top-k, some models and anyone's picks, by what customers bought later.

    The earlier receipts are scored, each model is solved on those scores, and the later receipts judge the slates.

    Args:
        receipts: Receipts, a DataFrame of their lines, or the files to read them from.
        models: A Model, preset or file; or a list of them, or a mapping from names. The default is the instance's own.
        picks: Slates made elsewhere, as a Result, DataFrame or file; or a list of them, or a mapping from names.
        instance: Scores to use, so that nothing is scored. All the receipts are then held out, unless there is a
            `split`.
        split: The time at which to cut the receipts, or the share to hold out. The default is 0.2.
        held_out: Whether to hold out all the receipts. With no `instance`, only the `picks` are then judged.
        k: The size of a slate. The default is the `slots` of the first model that has them, or else 10.
        settings: Values of parameters, for every model that uses them.
        cohort: The column of the users by which exposure is broken down.
        bands: The prices between the price bands. The default cuts the items into thirds.
        resamples: How many times the users are resampled for the intervals. With 0, there are no intervals.
        confidence: The level of the intervals.
        seed: For the resampling.
        solver: As in `solve`.
        time_limit: In seconds, for each solve.
        gap: As in `solve`.
        threads: For scoring and for solving.
        reading: How files of picks are written.
        progress: Is told how far each solve has come.
        **scoring: The keywords of `optrec.score`, such as `method` and `repeats`.

    Returns:
        Each policy's metrics, with their changes from plain top-k.

    Example:
        >>> from optrec import synthetic
        >>> receipts = optrec.Receipts(*synthetic.receipts(users=30, items=40, lines=600))
        >>> evaluation = optrec.evaluate(receipts, "balanced", k=3, method="item-cosine", resamples=100)
        >>> evaluation.table.columns.tolist()
        ['top-3', 'balanced']
    """
    clock = Clock()
    bootstrap = _bootstrap(resamples, confidence, seed)
    edges = None if bands is None else Bands.given(bands)
    asked = None if k is None else int(option("k", k, 0, lambda x: x in range(1, 10**6), "a whole number from 1"))
    chosen = {} if models is None else policies.named_models(models)
    given = {} if picks is None else policies.named_picks(picks)
    outside = {name: picks_table(table, name, reading or ReadOptions()) for name, table in given.items()}
    if held_out and instance is None and (chosen or not outside):
        raise InputError("With every receipt held out, nothing is left to score. Give an instance, or picks alone.")
    receipts = Receipts.of(receipts)
    holdout = HoldoutSplit.of(receipts, instance, split, scoring, threads, outside, held_out=held_out)
    if models is None and holdout.instance is not None:
        chosen = policies.named_models(pipeline.default_model(holdout.instance))
        chosen = {"own model" if name in ("published", "model") else name: model for name, model in chosen.items()}
    chosen = policies.with_settings(chosen, settings or {})
    k = asked or policies.usual_size(chosen)
    accounting = policies.accounting(chosen)
    if accounting is not None:
        holdout = holdout.priced_by(chosen[accounting], accounting)
    truth = _ground_truth(holdout, outside)
    cohorts = exposure.cohorts(truth, holdout.users, cohort)

    search = {"solver": solver, "time_limit": time_limit, "gap": gap, "threads": threads, "progress": progress}
    allowed = _filters(holdout.instance, chosen)
    tables, solves = _solved(holdout.instance, chosen, k, next(iter(allowed.values()), None), search)
    audiences = dict.fromkeys(tables, truth.users)
    audiences |= {name: audience_of(given[name], table) for name, table in outside.items()}
    for name, table in outside.items():
        policies.claim(tables, name, table)
    slates = {name: Slates.of(table, truth, holdout.scope, k, audiences[name]) for name, table in tables.items()}
    price = truth.catalogue.price[: truth.catalogue.on_offer]
    factor = 1.0 if holdout.instance is None else rate_factor(holdout.instance, holdout.later, receipts)
    known = _known(holdout, slates)
    if np.isnan(factor):
        known.discard("chance")
    found = measure(slates, truth, k, known, factor, edges or Bands.thirds(price), cohorts, bootstrap)
    cautions = [
        *remarks.on_coverage(slates),
        *remarks.on_repeats(outside, holdout),
        *remarks.on_filters(allowed, chosen, k),
        *remarks.on_horizon(holdout, factor, known),
    ]
    summary = {
        "caveat": CAVEAT,
        "users": len(truth.users),
        "purchases": len(truth.bought),
        "repeats": holdout.known is None,
        "k": k,
        "baseline": next(iter(slates)),
        **holdout.periods,
        "resamples": bootstrap.resamples,
        "confidence": bootstrap.confidence,
        "seed": bootstrap.seed,
        "solves": solves,
        "cautions": cautions,
        "notes": [*holdout.notes, *remarks.on_picks(slates, solves, outside, holdout, k, known)],
        "seconds": clock.elapsed,
    }
    paths = [location(table) for table in given.values() if isinstance(table, (str, os.PathLike))]
    return Evaluation(*found, summary, holdout.instance, (*holdout.files, *paths))


def _bootstrap(resamples: int, confidence: float, seed: int) -> Bootstrap:
    return Bootstrap(
        int(option("resamples", resamples, 0, lambda x: x in range(100_001), "a whole number up to 100,000")),
        option("confidence", confidence, 0.95, lambda x: 0 < x < 1, "a share between 0 and 1, such as 0.95"),
        int(option("seed", seed, 0, lambda x: 0 <= x < 2**53 and x % 1 == 0, "a whole number from 0")),
    )


def _ground_truth(holdout: HoldoutSplit, outside: Mapping[str, Table]) -> GroundTruth:
    """Refuses picks whose ids match nothing, which would otherwise just score 0."""
    later = holdout.later
    columns = {key: [table.columns[key] for table in outside.values()] for key in ("user", "item")}
    if holdout.instance is None:
        first, *others = columns["user"]
        everyone = union([ids.encode(first)[1], *others])
        audience: pa.Array = ids.encode(everyone)[1]
    else:
        audience = holdout.instance.tables["users"].columns["user"]
        if (ids.find(later.items.ids, holdout.catalogue.ids) < 0).all():
            raise mismatch("item", "the held-out receipts", later.items.ids, "the instance", holdout.catalogue.ids)
    for table in outside.values():
        if not len(table):
            raise InputError(f"{table.source}: there are no rows. Add some picks below the header.")
        for key, known in holdout.known_ids.items():
            if (ids.find(table.columns[key], known) < 0).all():
                raise mismatch(key, table.source, table.columns[key], "the shop's records", known)
    catalogue = holdout.catalogue.including([later.items.ids, *columns["item"]])
    product = products(holdout.items, catalogue, holdout.settings.variants)
    return GroundTruth.of(later, holdout.known, audience, catalogue, product)


def _filters(instance: Instance | None, models: Mapping[str, Model]) -> dict[str, Bools]:
    """For each model, the candidates that pass its `where`. Top-k keeps to the first model's."""
    if instance is None:
        return {}
    return {name: eligible(Scope(instance, model)) for name, model in models.items()}


def _solved(
    instance: Instance | None, models: Mapping[str, Model], k: int, allowed: Bools | None, search: Mapping[str, Any]
) -> tuple[dict[str, Table], dict[str, dict[str, Any]]]:
    """The picks of top-k and of each model, and how each solve ended."""
    if instance is None:
        return {}, {}
    tables = {f"top-{k}": policies.top_k(instance, k, allowed)}
    solves = {}
    for name, model in models.items():
        try:
            result = pipeline.solve(instance, policies.sized(model, k), **search)
        except Interrupted:
            raise KeyboardInterrupt from None
        policies.claim(tables, name, picks_table(result, name, ReadOptions()))
        solves[name] = {key: result.summary[key] for key in ("status", "gap", "served", "unserved", "seconds")}
    return tables, solves


def _known(holdout: HoldoutSplit, slates: Mapping[str, Slates]) -> set[str]:
    """Which of the metrics' needs are met: price, profit, score and chance."""
    known = {
        name
        for name in ("price", "profit", "score")
        if any(not np.isnan(getattr(some, name)).all() for some in slates.values())
    }
    scores = np.zeros(1) if holdout.instance is None else holdout.instance.tables["scores"].numbers("score")
    within_0_to_1 = 0 <= scores.min() <= scores.max() <= 1
    if "score" in known and within_0_to_1 and (holdout.scorer is None or holdout.scorer.calibrated):
        known.add("chance")
    return known
