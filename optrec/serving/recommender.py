"""The Recommender."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from operator import mul
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from optrec.core import decimals
from optrec.core.errors import InputError, suggest
from optrec.data import ids
from optrec.data.files import PathLike
from optrec.data.instance import Instance
from optrec.data.table import Table
from optrec.model.expression import parse
from optrec.model.model import Model
from optrec.model.scope import Scope
from optrec.program.fields import Sample
from optrec.serving.precomputed_expressions import ITEMS, Request, Unstaged
from optrec.serving.route import Route
from optrec.serving.slate_check import PairCheck
from optrec.solving import pipeline
from optrec.solving.audit.grouping import Grouping
from optrec.solving.result.limit_tallies import group_labels
from optrec.solving.result.result import Result

_MOST_ROUTES = 256
"""Each text that a user's column takes, such as a cohort, has a route. Beyond so many, requests go the slow way."""


@dataclass(frozen=True)
class Slate:
    """One user's checked picks, best first."""

    items: list[Any]
    quantities: list[int]
    values: list[float]
    """What each pick adds to the objective, after any shadow prices."""
    status: str
    reason: str = ""
    """Why there are no picks, if the user cannot be served."""
    options: list[Any] | None = None
    """Each pick's option, if the candidates had them."""
    adjustment: float = 0.0
    """What the model's terms add to the objective, less any penalties."""

    @property
    def objective(self) -> float | None:
        return math.fsum([*self.values, self.adjustment]) if self.status in ("optimal", "feasible") else None


class Recommender:
    """Turns one user's candidates and scores into their best slate. One can serve many threads at once.

    Args:
        items: A DataFrame, or an Instance whose items and pairs to use.
        model: A Model, a bundled name or a file.
        prices: A batch run's Result, or its `limits`. One user cannot keep a limit that users share, so the model
            pays that limit's shadow prices instead.

    Example:
        >>> recommend = optrec.Recommender(optrec.read("shop"), "win-win")
        >>> recommend(["P001", "P002", "P003"], [0.9, 0.8, 0.7], budget=40).status
        'optimal'
    """

    def __init__(
        self, items: Any, model: Model | PathLike = "win-win", *, prices: Result | pd.DataFrame | None = None
    ) -> None:
        shop = _like(items, items.tables["items"]) if isinstance(items, Instance) else Instance(items)
        self._shop, self._model = _priced(*pipeline.bind(shop, model), prices)
        if self._model.candidates != "scores":
            raise InputError(f"The model {self._model.name} selects products. A Recommender needs a model for slates.")
        column = self._shop.tables["items"].columns["item"]
        self._ids = column.to_pylist()
        self._names = self._model.names()
        self._places = {spelling: place for place, spelling in enumerate(self._ids)}
        for form in (ids.text(column), ids.sort_keys(column)):
            self._places = {spelling: place for place, spelling in enumerate(form.to_pylist())} | self._places
        self._pair_check = PairCheck.of(self._shop.item_pairs)
        self._routes: dict[tuple[str, ...], Route | None] = {}

    def __getstate__(self) -> dict[str, Any]:
        """Routes hold compiled code and each thread's buffers, so a copy builds its own on first use."""
        return self.__dict__ | {"_routes": {}}

    def __call__(self, candidates: Any, scores: Any = None, /, **columns: Any) -> Slate:
        """Finds and checks one user's slate.

        Args:
            candidates: Item ids.
            scores: One for each candidate, if the model uses them.
            **columns: This user's columns: a number such as `budget=40`, or one for each candidate such as `price`.

        Returns:
            The slate, best first.
        """
        if scores is not None:
            columns["score"] = scores
        try:
            with np.errstate(all="ignore"):
                if (slate := self._fast(candidates, columns)) is not None:
                    return slate
        except KeyError, TypeError, ValueError:
            pass  # the batch pipeline says what is wrong
        result = pipeline.solve(self._instance(candidates, columns), self._model, solver="native", threads=1)
        picks = result.picks
        items, units, values = (picks[name].tolist() for name in ("item", "quantity", "value"))
        options = picks["option"].tolist() if "option" in picks else None
        slate = Slate(items, units, values, result.status, result.outcomes["reason"].iloc[0], options)
        has_adjustment = self._model.terms or any(limit.penalty for limit in self._model.limits.values())
        if result.objective is None or not has_adjustment:
            return slate
        return replace(slate, adjustment=result.objective - math.fsum(values))

    def _fast(self, candidates: Sequence[Any], columns: dict[str, Any]) -> Slate | None:
        spellings = candidates.tolist() if hasattr(candidates, "tolist") else candidates
        if not isinstance(spellings, (list, tuple)) or "option" in columns:
            return None
        items = np.fromiter(map(self._places.__getitem__, spellings), np.int64, len(spellings))
        order = items.argsort()
        items = items[order]
        if not len(items) or np.count_nonzero(items[1:] == items[:-1]):
            return None
        request: Request = {ITEMS: items}
        shape = []
        for name, given in columns.items():
            if isinstance(given, (float, int, np.integer)) and not math.isnan(given):
                request[name] = np.array([float(f"{given:.15g}")])
                shape.append(name)
                continue
            if isinstance(given, str):
                shape.append(f"{name}={given}")
                continue
            numbers = np.asarray(given)
            if numbers.shape != items.shape or numbers.dtype.kind not in "fiub":
                return None
            request[name] = decimals.as_written(numbers[order])
            if math.isnan(request[name] @ request[name]):
                return None
            shape.append(f"{name}[]")
        if (key := tuple(shape)) not in self._routes:
            if len(self._routes) >= _MOST_ROUTES:
                return None
            self._routes[key] = self._route(candidates, columns)
        if (route := self._routes[key]) is None or (picked := route(request)) is None:
            return None
        places = items[picked.candidate].tolist()
        # A route knows nothing of the pairs. If its slate keeps their rules, no slate that keeps them is better.
        if self._pair_check and not self._pair_check.holds(places):
            return None
        values = [float(f"{value * units:.14g}") for value, units in zip(picked.value, picked.quantity, strict=True)]
        ranked = sorted(range(len(values)), key=values.__getitem__, reverse=True)
        best_first = [values[at] for at in ranked]
        if self._model.positions:
            best_first = [float(f"{value:.14g}") for value in map(mul, best_first, self._model.positions)]
        return Slate(
            [self._ids[places[at]] for at in ranked],
            [picked.quantity[at] for at in ranked],
            best_first,
            "optimal",
            adjustment=picked.adjustment,
        )

    def _route(self, candidates: Sequence[Any], columns: dict[str, Any]) -> Route | None:
        shop = self._instance(candidates, columns)
        shop.item_pairs = None
        try:
            return Route(Scope(shop, self._model))
        except Unstaged:
            return None

    def _instance(self, candidates: Sequence[Any], columns: Mapping[str, Any]) -> Instance:
        if isinstance(candidates, (str, bytes)) or not np.iterable(candidates):
            raise InputError("Give the candidates as a list of item ids.")
        if "score" not in columns and self._model.needs("score", self._shop.tables.values()):
            raise InputError(f"The model {self._model.name} uses score. Give one for each candidate.")
        user: dict[str, Any] = {"user": ["this user"]}
        scores: dict[str, Any] = {"item": list(candidates)}
        for name, given in columns.items():
            if name not in ("score", "option") and name not in self._names:
                raise InputError(f"The model {self._model.name} does not use {name!r}. {suggest(name, self._names)}")
            if name in self._model.settings:
                raise InputError(f"{name} was set when the model was loaded. Leave it unset to give it for each user.")
            shape = np.asarray(given, dtype=object).shape
            if not shape and name != "score":
                user[name] = [given]
            elif shape == (len(scores["item"]),):
                scores[name] = pd.Series(given).to_numpy()
            else:
                raise InputError(f"{name} has the shape {shape}. Give one for each candidate.")
        shop = _like(self._shop, self._shop.tables["items"], pd.DataFrame(user))
        table = Table.from_frame("scores", pd.DataFrame(scores).assign(user="this user"))
        shop.known(table, "item")  # a slate has no notes in which to report a skipped candidate
        return shop.with_scores(table)


def _like(shop: Instance, items: Table, users: pd.DataFrame | None = None) -> Instance:
    """An instance with the shop's pairs. `items` has the rows of the shop's, in their order."""
    other = Instance(items, users)
    other.item_pairs = shop.item_pairs
    return other


def _priced(shop: Instance, model: Model, prices: Result | pd.DataFrame | None) -> tuple[Instance, Model]:
    """Each shared limit becomes a column of prices, and a charge in the objective."""
    table = prices.limits if isinstance(prices, Result) else prices
    if shared := [name for name, term in model.terms.items() if not term.per_user and model.candidates == "scores"]:
        raise InputError(
            f"The term {shared[0]} is shared between users, so one user cannot weigh it. "
            f"Use model.without({shared[0]!r})."
        )
    items = shop.tables["items"]
    catalogue = Scope(shop, replace(model, candidates="items"))
    objective = f"({model.maximize.text})"
    for number, limit in enumerate(limit for limit in model.limits.values() if not limit.per_user):
        mine = None if table is None else table[(table["limit"] == limit.name) & table["shadow_price"].notna()]
        if mine is None or mine.empty:
            raise InputError(
                f"The limit {limit.name} is shared between users, so one user cannot keep it. "
                f"Give prices= from a batch run of this model, or use model.without({limit.name!r})."
            )
        if not limit.adds_over_users:
            raise InputError(
                f"The limit {limit.name} is shared, and is no sum over the users, so it has no price for one pick. "
                f"Use model.without({limit.name!r})."
            )
        if not all(catalogue.has(key.tree) for key in limit.per):
            raise InputError(
                f"The limit {limit.name} is shared, and groups by more than the items' columns, so its prices cannot "
                f"be looked up by item. Use model.without({limit.name!r})."
            )
        groups = Grouping.of(limit, catalogue)
        labels = pa.array(mine["group"].fillna("").astype(str), pa.large_string())
        place = ids.find(group_labels(groups), labels) if groups.tables else np.zeros(1, dtype=np.int64)
        by_group = np.append(np.append(mine["shadow_price"].to_numpy(float), 0.0)[place], 0.0)
        every = np.arange(len(items))
        price = by_group[groups.group_of(Sample(np.zeros_like(every), every))]
        items = items.with_columns({f"shadow_price_{number}": pa.array(price)})
        model = model.without(limit.name)
        charge = f"shadow_price_{number} * ({limit.operand.text})"
        if model.positions:  # a position would discount a charge that was a part of the pick's value
            model = model.term(limit.name, per=["user"], value=f"-picked({charge})")
        else:
            objective += f" - {charge}"
    if items is shop.tables["items"]:
        return shop, model
    return _like(shop, items), replace(model, maximize=parse(objective, model.maximize.origin))
