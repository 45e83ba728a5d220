"""Ranked picks from a model or from any other system, with the price, profit and score of each."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from optrec.analysis.evaluation.ground_truth import Catalogue, GroundTruth
from optrec.core.arrays import Bools, Floats, Ints, descending, places, rising, run_starts
from optrec.data import formula_escaping, ids
from optrec.data.instance import Instance
from optrec.data.read_options import ReadOptions
from optrec.data.receipts.headers import recognised
from optrec.data.table import Table, arrow_column
from optrec.model.evaluator import figure
from optrec.model.model import Model
from optrec.model.scope import Scope
from optrec.program.fields import Sample
from optrec.solving.audit import outside_picks
from optrec.solving.result.result import Result

ANY_MODEL = Model.define(maximize=1)
"""For reading columns, which needs a scope and so a model."""


@dataclass(frozen=True, eq=False)
class Slates:
    """A row for each pick of a judged user, by user and rank. What is unknown is NaN."""

    user: Ints
    item: Ints
    rank: Ints
    """From 1."""
    bought: Bools
    price: Floats
    profit: Floats
    score: Floats
    cut: int
    """How many picks lay beyond the size that is judged."""
    covered: Bools
    """For each judged user, whether the policy was applied to them. If so, an empty slate counts against it."""

    @classmethod
    def of(cls, table: Table, truth: GroundTruth, scope: Scope | None, k: int, audience: pa.Array) -> Slates:
        """Each user's first k distinct items. `audience` lists the users to whom the policy was applied."""
        user = ids.find(table.columns["user"], truth.users)
        item = ids.find(table.columns["item"], truth.catalogue.ids)
        rows = np.flatnonzero(user >= 0)
        rows = rows[descending(_merit(table)[rows], user[rows])]
        # Of a user's picks of one product, only the first is kept.
        pairs = truth.pairs(user[rows], item[rows])
        order = rising(pairs)
        rows = rows[np.sort(order[run_starts(pairs[order])])]
        rank = places(user[rows])
        cut = int((rank > k).sum())
        rows = rows[rank <= k]
        rank = rank[rank <= k]
        user, item = user[rows], item[rows]
        numbers = {"price": truth.catalogue.price[item], "profit": truth.catalogue.profit[item]}
        numbers["score"] = np.full(len(rows), np.nan)
        if scope is not None:
            owner = ids.find(truth.users, scope.tables["users"].columns["user"])[user]
            _look_up(numbers, table.take(rows), owner, np.where(item < truth.catalogue.on_offer, item, -1), scope)
        covered = ids.find(truth.users, ids.encode(audience)[1]) >= 0
        bought = np.isin(truth.pairs(user, item), truth.bought)
        return cls(user, item, rank, bought, **numbers, cut=cut, covered=covered)


def picks_table(picks: Any, name: str, options: ReadOptions) -> Table:
    """From a Result, a frame or a file."""
    if isinstance(picks, Result):
        picks = picks.picks[[key for key in ("user", "item", "option", "rank") if key in picks.picks]]
    is_file = isinstance(picks, (str, os.PathLike))
    table = outside_picks.read(picks, options, name)
    table = recognised(table, "picks", {key: header for key, header in options.headers.items() if key not in table})
    table.require("user", "item")
    for key in ("user", "item"):
        blank = np.flatnonzero(ids.is_blank(table.columns[key]))
        if len(blank):
            raise table.fault(blank, f"{key} is empty. Fill in an id, or remove the row.")
        if is_file and pa.types.is_large_string(table.columns[key].type):
            table = table.with_columns({key: formula_escaping.unguarded(table.columns[key])})
    return table


def audience_of(picks: Any, table: Table) -> pa.Array:
    """The users whom some picks are for. Only a Result also says who was left without any."""
    return arrow_column(picks.outcomes["user"]) if isinstance(picks, Result) else table.columns["user"]


def catalogue_of(instance: Instance, model: Model = ANY_MODEL) -> Catalogue:
    """By the model's definitions if the items table holds all that they need, and else at the list prices."""
    own = Scope(instance, model).catalogue()
    plain = Scope(instance, ANY_MODEL).catalogue()
    items = instance.tables["items"]
    every = Sample(np.zeros(len(items), dtype=np.int64), np.arange(len(items)))

    def amounts(name: str) -> Floats:
        scope = own if own.has(model.figure(name).tree) else plain
        return _numbers(name, scope, every)

    return Catalogue(items.columns["item"], len(items), amounts("price"), amounts("profit"))


def _merit(table: Table) -> Floats:
    """What puts a user's picks in order. Where it ties, the rows' own order stands."""
    if "rank" in table:
        return -table.numbers("rank")
    return table.numbers("score") if "score" in table else np.zeros(len(table))


def _look_up(numbers: dict[str, Floats], table: Table, user: Ints, item: Ints, scope: Scope) -> None:
    """Fills in what the instance says of the picks that are candidates, such as a personal price."""
    if "option" in scope.tables["scores"] and "option" not in table:
        return  # they name no one candidate, so the list prices stand
    offered = np.flatnonzero(item >= 0)
    candidate = outside_picks.candidates(table.take(offered), user[offered], item[offered], scope)
    at, candidate = offered[candidate >= 0], candidate[candidate >= 0]
    for key in ("price", "profit"):
        numbers[key][at] = _numbers(key, scope, Sample(user[at], item[at], candidate))
    numbers["score"][at] = scope.tables["scores"].numbers("score")[candidate]


def _numbers(name: str, scope: Scope, rows: Sample) -> Floats:
    known = scope.has(scope.model.figure(name).tree)
    return figure(name, scope, rows, blanks=True) if known else np.full(len(rows.item), np.nan)
