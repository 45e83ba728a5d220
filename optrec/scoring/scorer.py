"""The Scorer: fit it to receipts, and ask it about customers and products by their ids."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from threadpoolctl import threadpool_limits

from optrec.arrays import Bools, Ints
from optrec.data import ids
from optrec.data.files import PathLike
from optrec.data.table import arrow_column
from optrec.effort import option, thread_count
from optrec.errors import InputError
from optrec.partitions.workers import hire
from optrec.receipts.lines import Event
from optrec.receipts.parsing import event_named
from optrec.receipts.receipts import Receipts
from optrec.scoring import archive
from optrec.scoring.calibration import Calibration
from optrec.scoring.fitted import USERS_AT_ONCE, Fitted, Scored, batches
from optrec.scoring.history import Columns, Profiles, event_weights
from optrec.scoring.methods import BY_NAME
from optrec.scoring.products import Matrix, matrix, rows_of
from optrec.scoring.segments import Cliques
from optrec.scoring.settings import Settings

TOP = 200


@dataclass(eq=False)
class State:
    """All that is saved."""

    fitted: Fitted
    users: pa.Array
    items: pa.Array


_SAVED = (State, Fitted, Settings, Columns, Profiles, Cliques, Calibration, *BY_NAME.values())


@dataclass(eq=False)
class _News:
    """A customer's whole profile, once something has been added to it."""

    weights: dict[int, float] = field(default_factory=dict)
    bought: dict[int, float] = field(default_factory=dict)


class Scorer:
    """`Scorer("item-cosine", neighbours=50).fit(receipts).score()`. The manual's page on scoring lists the settings."""

    def __init__(self, method: str | None = None, *, threads: int | None = None, **settings: Any) -> None:
        self.settings = Settings.of({"method": method, **settings})
        self.threads = thread_count(threads)
        self._state: State | None = None
        self._news: dict[int, _News] = {}

    def fit(self, receipts: Any) -> "Scorer":
        """Learns from Receipts, a DataFrame or files, and forgets any earlier fit. Returns this scorer."""
        receipts = Receipts.of(receipts)
        # The threads of BLAS wait by spinning: on a busy machine they made a fit ten times slower.
        with threadpool_limits(1, "blas"):
            fitted = Fitted.of(receipts, self.settings, self.threads)
        self._state = State(fitted, receipts.users.ids, receipts.items.ids)
        self._news = {}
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
        frame: pd.DataFrame = pa.concat_tables(self.stream(users, top, among=among)).to_pandas()
        return frame

    def stream(self, users: Any = None, top: int = TOP, *, among: Any = None) -> Iterator[pa.Table]:
        """Like `score`, a few users at a time."""
        state, top = self._ready, checked_top(top)
        names = state.users if users is None else _column(users).unique()
        number = np.arange(len(names)) if users is None else ids.find(names, state.users)
        allowed = None if among is None else self._mask(among)

        def table(rows: Ints) -> pa.Table:
            profiles = self._profiles(number[rows])
            return self._table(state.fitted.score(profiles, state.fitted.wanted(profiles, top, allowed)), names, rows)

        yield from self._each_batch(table, len(names), USERS_AT_ONCE * TOP // max(top, TOP))

    def related(self, trail: Any, top: int = 10) -> pd.DataFrame:
        """For a visitor of whom only the items that they viewed are known. Items that are unknown are passed over."""
        columns = self._columns(trail)
        viewed = matrix(1, np.zeros(len(columns)), columns, (1, len(self._ready.items))).sign()
        visitor = Profiles(viewed, viewed, np.array([-1]), np.array([-1]))
        scored = self.fitted.score(visitor, replace(self.fitted.wanted(visitor, checked_top(top)), barred=viewed))
        frame: pd.DataFrame = self._table(scored, pa.nulls(1), np.zeros(1, dtype=np.int64)).drop("user").to_pandas()
        return frame

    def bestsellers(self, top: int = 10) -> pd.DataFrame:
        """For a stranger."""
        return self.related([], top).drop(columns="because")

    def customers(self, item: Any, top: int = 10) -> pd.DataFrame:
        """The users in whose scores this item stands highest. Its buyers are left out, unless `repeats` is set."""
        state, only, top = self._ready, self._mask([self._known(item)]), checked_top(top)

        def best(rows: Ints) -> pa.Table:
            profiles = self._profiles(rows)
            wanted = replace(state.fitted.wanted(profiles, 1), allowed=only)
            return self._table(state.fitted.score(profiles, wanted, fill=False), state.users, rows)

        found = pa.concat_tables(self._each_batch(best, len(state.users), USERS_AT_ONCE))
        frame: pd.DataFrame = found.sort_by([("score", "descending")])[:top].drop("item").to_pandas()
        return frame

    def add(self, user: Any, item: Any, event: str = "purchase", *, weight: float = 1) -> None:
        """Takes in a purchase, view, cart or return. It changes this user's scores at once, and nobody else's."""
        state, kind = self._ready, event_named(str(event))
        if kind is None:
            raise InputError(f"event is {event!r}. Give purchase, return, cart or view.")
        weight = option("weight", weight, 1, lambda x: 0 < x < 1e12, "a number above 0")
        column, number = int(self._columns([self._known(item)])[0]), self._enrolled(_column([user]))
        if number not in self._news:
            before = self._profiles(np.array([number]))
            rows = (before.weights, before.bought)
            self._news[number] = _News(*(dict(zip(r.indices.tolist(), r.data.tolist(), strict=True)) for r in rows))
        news = self._news[number]
        if kind == Event.RETURN and column in news.bought:
            news.bought[column] -= 1
            if not news.bought[column]:
                del news.bought[column]
                news.weights.pop(column, None)
        if kind == Event.PURCHASE:
            news.bought[column] = news.bought.get(column, 0) + 1
        if strength := weight * float(event_weights(state.fitted.settings)[kind]):
            news.weights[column] = max(news.weights.get(column, 0), strength)

    def save(self, path: PathLike) -> None:
        """Writes one file, which holds every customer's purchases: keep it as you keep the receipts."""
        state = self._ready
        fitted = replace(state.fitted, profiles=self._profiles(np.arange(len(state.users))))
        archive.save(Path(path), "scorer", {"settings": self.settings, "state": replace(state, fitted=fitted)})

    @classmethod
    def load(cls, path: PathLike, *, threads: int | None = None) -> "Scorer":
        scorer, saved = cls(threads=threads), archive.load(Path(path), "scorer", _SAVED)
        scorer.settings, scorer._state = saved["settings"], saved["state"]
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

    def _each_batch(self, work: Any, users: int, most: int) -> Iterator[pa.Table]:
        parts = list(batches(np.arange(users), max(min(most, users // (2 * self.threads) + 50), 1))) or [np.arange(0)]
        if len(parts) == 1:
            yield work(parts[0])
            return
        with threadpool_limits(1, "blas"), hire(self.threads, None) as workers:
            yield from workers.map(work, parts)

    def _profiles(self, users: Ints) -> Profiles:
        """With what was added since the fit. A user that the fit has not seen starts empty."""
        known = self.fitted.profiles
        seen = (users >= 0) & (users < len(known))
        profiles = known.take(np.where(seen, users, 0))
        news = (
            {row: self._news[user] for row, user in enumerate(users.tolist()) if user in self._news}
            if self._news
            else {}
        )
        if seen.all() and not news:
            return profiles
        stands = seen.copy()
        stands[list(news)] = False
        weights = _patched(profiles.weights, stands, {row: new.weights for row, new in news.items()})
        bought = _patched(profiles.bought, stands, {row: new.bought for row, new in news.items()})
        return Profiles(weights, bought, np.where(seen, profiles.user, -1), np.where(seen, profiles.group, -1))

    def _table(self, scored: Scored, names: pa.Array, rows: Ints) -> pa.Table:
        items, item = self._ready.items, self.fitted.columns.item
        return pa.table(
            {
                "user": names.take(rows[scored.row]),
                "item": items.take(item[scored.column]),
                "score": scored.score,
                "because": items.take(pa.array(item[scored.because], mask=scored.because < 0)),
            }
        )

    def _columns(self, items: Any) -> Ints:
        found = ids.find(_column(items), self._ready.items)
        return self.fitted.columns.of_item[found[found >= 0]].astype(np.int64)

    def _mask(self, items: Any) -> Bools:
        return np.bincount(self._columns(items), minlength=len(self._ready.items)) > 0

    def _known(self, item: Any) -> Any:
        if not len(self._columns([item])):
            raise InputError(f"The scorer knows no item {item!r}. Fit it again with the item in its list or receipts.")
        return item

    def _enrolled(self, user: pa.Array) -> int:
        state = self._ready
        if ids.is_blank(user)[0]:
            raise InputError("The user is empty. Give an id, or use related() for a visitor.")
        if (number := int(ids.find(user, state.users)[0])) >= 0:
            return number
        state.users = ids.joined([state.users, user])
        return len(state.users) - 1


def _patched(entries: Matrix, stands: Bools, changes: Mapping[int, Mapping[int, float]]) -> Matrix:
    """The rows that stand, and new ones in place of some others."""
    row = rows_of(entries)
    new = [(number, column, value) for number, cells in changes.items() for column, value in cells.items()]
    old = np.column_stack([row, entries.indices, entries.data])[stands[row]]
    rows, columns, values = np.vstack([old, np.reshape(new, (-1, 3))]).T
    return matrix(values, rows, columns, entries.shape)


def _column(values: Any) -> pa.Array:
    if isinstance(values, pa.Array):
        return values
    several = isinstance(values, Iterable) and not isinstance(values, (str, bytes))
    return arrow_column(pd.Series(list(values) if several else [values]))


def checked_top(top: int) -> int:
    return int(option("top", top, TOP, lambda x: x >= 1 and x % 1 == 0, "a whole number from 1"))
