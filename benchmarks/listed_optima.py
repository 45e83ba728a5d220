"""Published instances, and rows that sum up contests on single problems."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import pandas as pd

import optrec
from benchmarks import optional
from benchmarks.meter import Cost, measured, timed
from benchmarks.peers import knapsack_peers
from benchmarks.peers.mip_peers import HIGHS
from benchmarks.records import Entry, ObjectiveAndBound, Row, answers, contradiction, whole
from benchmarks.setting import Setting
from optrec import Instance, Model
from optrec.model.formulation import formulate
from optrec.model.scope import Scope
from optrec.program.matrix import flatten
from optrec.solving.pipeline import default_model

_TOLERANCE = (0.0, 1e-3)
"""Relative and absolute. Most objectives are whole, up to 1e10. A few have decimals, and a rounded listed optimum."""


class ListedProblem(NamedTuple):
    family: str
    instance: Instance
    model: Model
    listed: Entry | None = None


def problems(setting: Setting, format: str, *sets: str) -> Iterator[ListedProblem]:
    """Those in public/optima.csv. A run that is not full takes only some of each family."""
    folder = setting.required("public")
    listing = pd.read_csv(folder / "optima.csv")
    listing = listing[listing["set"].isin(sets)]
    by_file = listing["set"].str.startswith("orlib") | (listing["set"] == "kplib")
    names = listing["file"].str.split("/").str[0].str.removesuffix(".txt").where(by_file, listing["set"])
    for family, part in listing.groupby(names):
        step = setting.pick(len(part), 6, 1)
        first = len(part) // 2 % step  # so that the middle instance is always taken
        for line in part.iloc[first::step].to_dict("records"):
            instance = optrec.read(folder / line["set"] / line["file"], format=format, index=line["instance_index"])
            known = ObjectiveAndBound(line["optimum"], line["optimum"] if line["proven"] == "yes" else math.inf)
            listed = Entry("listed", None, answers([known]), rival=False)
            yield ListedProblem(str(family), instance, default_model(instance), listed)


def contest(problem: ListedProblem, limit: float, *, one_limit: bool = False) -> list[Entry]:
    """optrec, then its peers, each with the same time."""
    solve = partial(optrec.solve, problem.instance, problem.model, threads=1, time_limit=limit)
    result, cost = measured(solve)
    if cost.seconds < limit / 10:  # measuring memory empties the allocator's caches, which slows a short solve
        cost = cost._replace(seconds=timed(solve)[1])
    matrix = flatten(formulate(Scope(problem.instance, problem.model)).merged())
    peers = [HIGHS.run({0: matrix}, limit)]
    if one_limit and optional.has("ortools"):
        peers.append(knapsack_peers.fastest(matrix, limit))
    peers = [_refereed(peer, problem.listed, limit) for peer in peers]
    if len(peers) > 1:
        best = min(peers, key=lambda peer: (-peer.proven, peer.seconds))
        peers.append(replace(best, name="the best peer on each"))
    entries = [Entry("optrec", cost, whole(result.summary)), *peers]
    if problem.listed:
        entries.append(problem.listed)
    return entries


def _refereed(peer: Entry, listed: Entry | None, limit: float) -> Entry:
    """A peer whose bound a listed value refutes has proven nothing. The fault is its own, so the run goes on."""
    if listed and contradiction(listed, peer, _TOLERANCE):
        peer = replace(peer, answers=peer.answers.assign(bound=math.inf))
    return peer if peer.proven else replace(peer, cost=Cost(limit, peer.cost and peer.cost.megabytes))


def summed(case: str, contests: Sequence[list[Entry]]) -> Row:
    ours, *peers = (Entry.total(parts) for parts in zip(*contests, strict=True))
    return Row(case, ours, peers, tolerance=_TOLERANCE)
