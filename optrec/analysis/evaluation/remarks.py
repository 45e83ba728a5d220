"""What a reader of an evaluation should know, in words."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from optrec.analysis.evaluation.holdout_split import HoldoutSplit
from optrec.analysis.evaluation.judged_slates import Slates
from optrec.core.arrays import Bools
from optrec.core.errors import counted
from optrec.data import ids
from optrec.data.table import Table
from optrec.model.model import Model


def on_coverage(slates: Mapping[str, Slates]) -> Iterator[str]:
    for name, some in slates.items():
        if not some.covered.all():
            users = counted(len(some.covered), "user")
            yield f"{name} is for {int(some.covered.sum()):,} of the {users}, and is judged on those alone."


def on_repeats(outside: Mapping[str, Table], holdout: HoldoutSplit) -> Iterator[str]:
    for name, table in outside.items():
        if repeats := holdout.repeats_among(table):
            yield (
                f"{name} has {counted(repeats, 'pick')} that the user had bought before. Those are misses, as only "
                "first purchases count. To count them all, give --repeats."
            )


def on_filters(allowed: Mapping[str, Bools], models: Mapping[str, Model], k: int) -> Iterator[str]:
    if not allowed:
        return
    first, *others = allowed
    where = models[first].where
    if where is not None and not allowed[first].all():
        yield f"top-{k} keeps to the filter of {first}: {where.text}."
    for name in others:
        if not np.array_equal(allowed[name], allowed[first]):
            yield f"{name} has another filter than top-{k}, so its change includes what that filter costs or allows."


def on_horizon(holdout: HoldoutSplit, factor: float, known: set[str]) -> Iterator[str]:
    chances = None if holdout.instance is None else holdout.instance.chances
    if chances is None or chances.horizon is None:
        if "chance" in known and holdout.scorer is None:
            yield "The scores have no known horizon, so expected figures may be for another period. Give --horizon."
        return
    if factor == 1:
        return
    scores = f"The scores are chances within {chances.period}"
    if math.isnan(factor):
        yield f"{scores}, which these receipts cannot convert to the held-out period. So nothing is called expected."
    else:
        yield f"{scores}. Expected figures are converted to the held-out period, at {factor:.2f} times that rate."
        if not chances.if_shopping:
            yield "That allows for judging only those who shopped. If the scores do too, give --chances-if-shopping."


def _unknown_ids(picks: Table, key: str, known: pa.Array) -> str:
    """Says how many picks have an id that the shop does not know, and whether a spreadsheet may have changed one."""
    unknown = picks.columns[key].filter(ids.find(picks.columns[key], known) < 0)
    if not len(unknown):
        return ""
    like = ids.lookalike(unknown[:1], known)
    effect = "Those are left out" if key == "user" else "Those are misses, unless they were bought"
    example = f"such as {unknown[0].as_py()!r}"
    if like is not None:
        example += f", which is not {like!r}"
    return f"the shop's records lack the {key} of {counted(len(unknown), 'pick')}, {example}. {effect}."


def on_picks(
    slates: Mapping[str, Slates],
    solves: Mapping[str, Any],
    outside: Mapping[str, Table],
    holdout: HoldoutSplit,
    k: int,
    known: set[str],
) -> list[str]:
    notes = []
    for name, some in slates.items():
        if name in solves and solves[name]["status"] != "optimal":
            notes.append(
                f"{name}: the solve ended as {solves[name]['status']}, so these are not its proven best picks."
            )
        if some.cut:
            notes.append(f"{name}: only the first {k} of a slate count, which leaves out {counted(some.cut, 'pick')}.")
        for key in sorted(known - {"chance"}):
            if blank := int(np.isnan(getattr(some, key)).sum()):
                notes.append(f"{name}: no {key} is known for {counted(blank, 'pick')}. In sums it counts as 0.")
    for name, table in outside.items():
        for key, known_ids in holdout.known_ids.items():
            if note := _unknown_ids(table, key, known_ids):
                notes.append(f"{name}: {note}")
    if outside or holdout.scorer is None:
        notes.append("Picks or scores made elsewhere are trusted not to have seen the held-out receipts.")
    return notes
