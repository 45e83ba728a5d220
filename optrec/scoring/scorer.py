"""The Scorer: fit it to receipts, and ask it about customers and products by their ids."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from optrec.core.arrays import Ints
from optrec.core.errors import InputError
from optrec.core.workers import worker_pool
from optrec.data import ids
from optrec.data.files import PathLike
from optrec.data.receipts.lines import Event, Lines
from optrec.data.receipts.parsing import event_named
from optrec.data.receipts.receipts import Receipts
from optrec.data.table import arrow_column
from optrec.effort import option, thread_count
from optrec.scoring import archive
from optrec.scoring.blas import one_blas_thread
from optrec.scoring.calibration import Calibration
from optrec.scoring.fitted import USERS_AT_ONCE, Fitted, batches
from optrec.scoring.history import Columns, History, Profiles, event_weights
from optrec.scoring.incremental_updates import IncrementalUpdates
from optrec.scoring.methods import BY_NAME
from optrec.scoring.segments import Cliques
from optrec.scoring.settings import Settings
from optrec.scoring.sparse_products import Matrix, Wanted, matrix, values_at, with_values

TOP = 200


@dataclass(eq=False)
class State:
    """Its fields are all that is saved."""

    fitted: Fitted
    users: pa.Array
    items: pa.Array

    @cached_property
    def updates(self) -> IncrementalUpdates:
        return IncrementalUpdates(self.fitted.profiles)


_SAVED = (State, Fitted, Settings, Columns, Profiles, Cliques, Calibration, *BY_NAME.values())


class Scorer:
    """`Scorer("item-cosine", neighbours=50).fit(receipts).score()`. The manual's page on scoring lists the settings."""

    def __init__(self, method: str | None = None, *, threads: int | None = None, **settings: Any) -> None:
        self.settings = Settings.of({"method": method, **settings})
        self.threads = thread_count(threads)
        self._state: State | None = None

    def fit(self, receipts: Any) -> Scorer:
        """Learns from Receipts, a DataFrame or files, and forgets any earlier fit. Returns this scorer."""
        receipts = Receipts.of(receipts)
        # The threads of BLAS wait by spinning: on a busy machine they made a fit ten times slower.
        with one_blas_thread():
            fitted = Fitted.of(receipts, self.settings, self.threads)
        self._state = State(fitted, receipts.users.ids, receipts.items.ids)
        return self

    @property
    def is_fitted(self) -> bool:
        return self._state is not None

    @property
    def calibrated(self) -> bool:
        """Whether the scores are probabilities. Too few receipts leave them as the method gives them."""
        return bool(self.fitted.curves)

    @property
    def fitted(self) -> Fitted:
        return self._ready.fitted

    def score(self, users: Any = None, top: int = TOP, *, among: Any = None) -> pd.DataFrame:
        """The `top` candidates of one user, of a list of them or of all: `user`, `item`, `score` and `because`.

        `among` lists the items that may be offered. An unknown user gets the bestsellers.
        """
        return _frame(pa.concat_tables(self.stream(users, top, among=among)))

    def stream(self, users: Any = None, top: int = TOP, *, among: Any = None) -> Iterator[pa.Table]:
        """Like `score`, a few users at a time."""
        state, top = self._ready, checked_top(top)
        names = state.users if users is None else _column(users).unique()
        number = np.arange(len(names)) if users is None else ids.find(names, state.users)
        offers = state.fitted.columns.offers
        offers = offers if among is None else state.fitted.columns.offers_among(self._items(among))

        def table(rows: Ints) -> pa.Table:
            profiles = self._profiles(number[rows])
            return self._table(profiles, names.take(rows), state.fitted.wanted(profiles, top, offers), offers)

        yield from self._each_batch(table, len(names), USERS_AT_ONCE * TOP // max(top, TOP))

    def related(self, trail: Any, top: int = 10) -> pd.DataFrame:
        """For a visitor of whom only the items that they viewed are known. Items that are unknown are passed over."""
        fitted, columns = self.fitted, self.fitted.columns.of_item[self._items(trail)]
        viewed = matrix(1, np.zeros(len(columns)), columns, (1, len(self._ready.items))).sign()
        visitor = Profiles(viewed * np.float32(fitted.usual_weight), viewed, np.array([-1]), np.array([-1]))
        wanted = replace(fitted.wanted(visitor, checked_top(top)), barred=viewed)
        return _frame(self._table(visitor, pa.nulls(1), wanted, fitted.columns.offers).drop("user"))

    def bestsellers(self, top: int = 10) -> pd.DataFrame:
        """For a stranger."""
        return self.related([], top).drop(columns="because")

    def customers(self, item: Any, top: int = 10) -> pd.DataFrame:
        """The users in whose scores this item stands highest. Its buyers are left out, unless `repeats` is set."""
        state, top, columns = self._ready, checked_top(top), self.fitted.columns
        only = np.full(len(columns.item), -1)
        only[columns.of_item[self._known(item)]] = self._known(item)

        def best(rows: Ints) -> pa.Table:
            profiles = self._profiles(rows)
            return self._table(
                profiles, state.users.take(rows), self.fitted.wanted(profiles, 1, only), only, fill=False
            )

        found = pa.concat_tables(self._each_batch(best, len(state.users), USERS_AT_ONCE))
        return _frame(found.sort_by([("score", "descending")])[:top].drop("item"))

    def add(self, user: Any, item: Any, event: str = "purchase", *, weight: float | None = None) -> None:
        """Takes in a purchase, view, cart or return. It changes this user's scores at once, and nobody else's.

        A return undoes one purchase. `weight` is its rating or engagement, if the scorer weighs by those.
        """
        state, kind = self._ready, event_named(str(event))
        if kind is None:
            raise InputError(f"event is {event!r}. Give purchase, return, cart or view.")
        weight = option("weight", weight, state.fitted.usual_weight, lambda x: 0 < x < 1e12, "a number above 0")
        column, number = int(state.fitted.columns.of_item[self._known(item)]), self._enrolled(_column([user]))
        state.updates.add(number, column, kind, weight * float(event_weights(state.fitted.settings)[kind]))

    def knowing(self, receipts: Receipts) -> Scorer:
        """A copy that has also taken in these receipts, as `add` would, and whose users are theirs."""
        state, newer = self._ready, History(receipts, replace(self.fitted.settings, user_groups=()), self.threads)
        old = self._profiles(ids.find(receipts.users.ids, state.users))
        item = ids.find(receipts.items.ids, state.items)[newer.columns.item]
        known, shape = np.flatnonzero(item >= 0), (len(item), len(state.items))
        move = matrix(1, known, state.fitted.columns.of_item[item[known]], shape)
        gone = _returned(receipts.lines, newer.columns, move, old.bought)
        weights, bought = (
            (before - before.multiply(gone)).maximum(now @ move)
            for before, now in ((old.weights, newer.profiles.weights), (old.bought, newer.profiles.bought))
        )
        other = Scorer(threads=self.threads)
        fitted = replace(state.fitted, profiles=replace(old, weights=weights, bought=bought))
        other.settings, other._state = self.settings, State(fitted, receipts.users.ids, state.items)
        return other

    def save(self, path: PathLike) -> None:
        """Writes one file, which holds every customer's purchases: keep it as you keep the receipts."""
        state = self._ready
        fitted = replace(state.fitted, profiles=self._profiles(np.arange(len(state.users))))
        archive.save(path, "scorer", {"settings": self.settings, "state": replace(state, fitted=fitted)})

    @classmethod
    def load(cls, path: PathLike, *, threads: int | None = None) -> Scorer:
        scorer, saved = cls(threads=threads), archive.load(path, "scorer", _SAVED)
        state = saved["state"]
        if state.fitted.associations is None:  # format 1 has none
            state.fitted = state.fitted.with_reasons(state.fitted.profiles.weights, scorer.threads)
        scorer.settings, scorer._state = saved["settings"], state
        return scorer

    def __repr__(self) -> str:
        size = (
            f", {len(self._state.users):,} users, {len(self._state.items):,} items" if self._state else ", not fitted"
        )
        return f"Scorer({self.settings.method!r}{size})"

    @property
    def _ready(self) -> State:
        if self._state is None:
            raise InputError("This scorer has not been fitted. Call fit(receipts) first.")
        return self._state

    def _each_batch(self, work: Callable[[Ints], pa.Table], users: int, most: int) -> Iterator[pa.Table]:
        parts = list(batches(np.arange(users), max(min(most, users // (2 * self.threads) + 50), 1))) or [np.arange(0)]
        if len(parts) == 1:
            yield work(parts[0])
            return

        def limited(rows: Ints) -> pa.Table:
            with one_blas_thread():  # only while it works, as the caller may leave a stream unfinished
                return work(rows)

        with worker_pool(self.threads, None) as workers:
            yield from workers.map(limited, parts)

    def _profiles(self, users: Ints) -> Profiles:
        return self._ready.updates.profiles(users)

    def _table(
        self, profiles: Profiles, names: pa.Array, wanted: Wanted, offers: Ints, *, fill: bool = True
    ) -> pa.Table:
        items, scored = self._ready.items, self.fitted.score(profiles, wanted, fill=fill)
        because = self.fitted.item_bought(profiles.user[scored.row], scored.because)
        return pa.table(
            {
                "user": names.take(scored.row),
                "item": items.take(offers[scored.column]),
                "score": scored.score,
                "because": items.take(pa.array(because, mask=scored.because < 0)),
            }
        )

    def _items(self, items: Any) -> Ints:
        found = ids.find(_column(items), self._ready.items)
        return found[found >= 0]

    def _known(self, item: Any) -> int:
        if not len(found := self._items([item])):
            raise InputError(f"The scorer knows no item {item!r}. Fit it again with the item in its list or receipts.")
        return int(found[0])

    def _enrolled(self, user: pa.Array) -> int:
        state = self._ready
        if ids.is_blank(user)[0]:
            raise InputError("The user is empty. Give an id, or use related() for a visitor.")
        if (number := int(ids.find(user, state.users)[0])) >= 0:
            return number
        state.users = ids.joined([state.users, user])
        return len(state.users) - 1


def _returned(lines: Lines, columns: Columns, move: Matrix, bought: Matrix) -> Matrix:
    """Marks what was bought before and is returned in these lines, if they account for every such purchase."""
    dealt, returned = (
        matrix(1, some.user, columns.of_item[some.item], (bought.shape[0], move.shape[0])) @ move
        for kind in (lines.event <= Event.RETURN, lines.event == Event.RETURN)
        for some in [lines.take(kind & (lines.user >= 0))]
    )
    return with_values(returned, values_at(bought, returned) <= values_at(dealt, returned))


def _column(values: Any) -> pa.Array:
    if isinstance(values, pa.Array):
        return values
    several = isinstance(values, Iterable) and not isinstance(values, (str, bytes))
    column = arrow_column(pd.Series(list(values) if several else [values]))
    if pa.types.is_nested(column.type):
        raise InputError(f"{column[0].as_py()!r} is no id. Give a number or text.")
    return column


def _frame(table: pa.Table) -> pd.DataFrame:
    frame: pd.DataFrame = table.to_pandas()
    if pa.types.is_integer(table["because"].type):  # with blanks, these would become floats
        frame["because"] = table["because"].cast("int64").to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
    return frame


def checked_top(top: int) -> int:
    return int(option("top", top, TOP, lambda x: x >= 1 and x % 1 == 0, "a whole number from 1"))
