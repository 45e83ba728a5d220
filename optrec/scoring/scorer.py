"""The Scorer: fit it to receipts, and ask it about customers and products by their ids."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from optrec.core.arrays import Bools, Ints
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
from optrec.scoring.fitted import USERS_AT_ONCE, Fitted, Scored, batches
from optrec.scoring.history import Columns, History, Profiles, event_weights
from optrec.scoring.incremental_updates import IncrementalUpdates
from optrec.scoring.methods import BY_NAME
from optrec.scoring.segments import Cliques
from optrec.scoring.settings import Settings
from optrec.scoring.sparse_products import Matrix, matrix, values_at, with_values

TOP = 200


@dataclass(eq=False)
class State:
    """What a fitted scorer knows. Its fields are saved, so changing them changes the stored format."""

    fitted: Fitted
    users: pa.Array
    items: pa.Array

    @cached_property
    def updates(self) -> IncrementalUpdates:
        return IncrementalUpdates(self.fitted.profiles)


_SAVED = (State, Fitted, Settings, Columns, Profiles, Cliques, Calibration, *BY_NAME.values())


class ScoreBatch(NamedTuple):
    table: pa.Table
    user: Ints
    """For each row, its user's position among those who were asked for."""


class Scorer:
    """Learns from receipts what each customer is likely to buy.

    Args:
        method: `blend` (the default), `ease`, `item-cosine`, `user-cosine`, `user-pearson`, `cecf-c`, `cecf-nc`,
            `als` or `bestsellers`.
        threads: How many to use. The default is every core.
        **settings: Such as `repeats`, `half_life` and `neighbours`. The manual's page on scoring lists them all.

    Example:
        >>> import pandas as pd
        >>> lines = pd.DataFrame({"user": ["ann", "ann", "bob"], "item": ["tea", "milk", "tea"]})
        >>> scorer = optrec.Scorer("item-cosine", neighbours=50).fit(lines)
        >>> scorer.score("bob")["item"].tolist()
        ['milk']
    """

    def __init__(self, method: str | None = None, *, threads: int | None = None, **settings: Any) -> None:
        self.settings = Settings.of({"method": method, **settings})
        self.threads = thread_count(threads)
        self._state: State | None = None

    def fit(self, receipts: Any) -> Scorer:
        """Learns from receipts, and forgets any earlier fit.

        Args:
            receipts: Receipts, a DataFrame of their lines, or the files to read them from.

        Returns:
            This scorer.

        Example:
            >>> import pandas as pd
            >>> lines = pd.DataFrame({"user": ["ann", "ann", "bob"], "item": ["tea", "milk", "tea"]})
            >>> optrec.Scorer("item-cosine").fit(lines)
            Scorer('item-cosine', 2 users, 2 items)
        """
        receipts = Receipts.of(receipts)
        # The threads of BLAS wait by spinning: on a busy machine they made a fit ten times slower.
        with one_blas_thread():
            fitted = Fitted.of(receipts, self.settings, self.threads)
        self._state = State(fitted, receipts.users.ids, receipts.items.ids)
        return self

    @property
    def is_fitted(self) -> bool:
        """Whether it has been fitted or loaded."""
        return self._state is not None

    @property
    def calibrated(self) -> bool:
        """Whether the scores are probabilities. Too few receipts leave them as the method gives them."""
        return bool(self.fitted.curves)

    @property
    def fitted(self) -> Fitted:
        """The fitted method, which works with rows and columns in place of ids."""
        return self._ready.fitted

    def score(self, users: Any = None, top: int = TOP, *, among: Any = None) -> pd.DataFrame:
        """Scores the best candidates for some users.

        Args:
            users: An id, or a list of ids. The default is every user. An unknown user gets the bestsellers.
            top: The most candidates that a user gets.
            among: The items that may be offered. The default is all of them.

        Returns:
            A row for each candidate, each user's best first: `user`, `item`, `score`, and the purchase that explains
            it, if any, as `because`.

        Example:
            >>> import pandas as pd
            >>> lines = pd.DataFrame({"user": ["ann", "ann", "bob"], "item": ["tea", "milk", "tea"]})
            >>> optrec.Scorer("item-cosine").fit(lines).score("bob", top=5)[["user", "item"]]
              user  item
            0  bob  milk
        """
        return _frame(pa.concat_tables(self.stream(users, top, among=among)))

    def stream(self, users: Any = None, top: int = TOP, *, among: Any = None) -> Iterator[pa.Table]:
        """Like `score`, a few users at a time, so that the scores need not fit in memory.

        Args:
            users: An id, or a list of ids. The default is every user.
            top: The most candidates that a user gets.
            among: The items that may be offered. The default is all of them.

        Returns:
            An iterator of Arrow tables with the columns of `score`. All of a user's rows are in one table.

        Example:
            >>> import pandas as pd
            >>> lines = pd.DataFrame({"user": ["ann", "ann", "bob"], "item": ["tea", "milk", "tea"]})
            >>> for table in optrec.Scorer("item-cosine").fit(lines).stream():
            ...     print(table["item"].to_pylist())
            ['milk']
        """
        for batch in self.batches(users, top, among=among):
            yield batch.table

    def batches(self, users: Any = None, top: int = TOP, *, among: Any = None) -> Iterator[ScoreBatch]:
        """Like `stream`, with the position of each row's user."""
        state = self._ready
        fitted = state.fitted
        top = checked_top(top)
        names = state.users if users is None else _column(users).unique()
        numbers = np.arange(len(names)) if users is None else ids.find(names, state.users)
        offers = fitted.columns.offers if among is None else fitted.columns.offers_among(self._items(among))

        def batch(rows: Ints) -> ScoreBatch:
            profiles = self._profiles(numbers[rows])
            scored = fitted.score(profiles, fitted.wanted(profiles, top, offers))
            return ScoreBatch(self._table(scored, profiles, names.take(rows), offers), rows[scored.row])

        yield from self._each_batch(batch, len(names), USERS_AT_ONCE * TOP // max(top, TOP))

    def related(self, trail: Any, top: int = 10) -> pd.DataFrame:
        """Scores candidates for a visitor, of whom only the items that they viewed are known.

        Args:
            trail: The id of the item that they viewed, or a list of ids. Unknown items are passed over.
            top: The most candidates to return.

        Returns:
            `item`, `score` and `because`, best first, without the items that were viewed.

        Example:
            >>> import pandas as pd
            >>> lines = pd.DataFrame({"user": ["ann", "ann", "bob"], "item": ["tea", "milk", "tea"]})
            >>> optrec.Scorer("item-cosine").fit(lines).related(["milk"])["item"].tolist()
            ['tea']
        """
        fitted = self.fitted
        columns = fitted.columns.of_item[self._items(trail)]
        viewed = matrix(1, np.zeros(len(columns)), columns, (1, len(self._ready.items))).sign()
        visitor = Profiles(viewed * np.float32(fitted.usual_weight), viewed, np.array([-1]), np.array([-1]))
        wanted = replace(fitted.wanted(visitor, checked_top(top)), barred=viewed)
        table = self._table(fitted.score(visitor, wanted), visitor, pa.nulls(1), fitted.columns.offers)
        return _frame(table.drop_columns("user"))

    def bestsellers(self, top: int = 10) -> pd.DataFrame:
        """Scores candidates for a visitor of whom nothing is known.

        Args:
            top: The most candidates to return.

        Returns:
            `item` and `score`, best first.

        Example:
            >>> import pandas as pd
            >>> lines = pd.DataFrame({"user": ["ann", "ann", "bob"], "item": ["tea", "milk", "tea"]})
            >>> optrec.Scorer("item-cosine").fit(lines).bestsellers()["item"].tolist()
            ['tea', 'milk']
        """
        return self.related([], top).drop(columns="because")

    def customers(self, item: Any, top: int = 10) -> pd.DataFrame:
        """Finds the users who have the highest scores for an item.

        Args:
            item: Its id.
            top: The most users to return.

        Returns:
            `user`, `score` and `because`, best first. The item's buyers are left out, unless `repeats` is set.

        Example:
            >>> import pandas as pd
            >>> lines = pd.DataFrame({"user": ["ann", "ann", "bob"], "item": ["tea", "milk", "tea"]})
            >>> optrec.Scorer("item-cosine").fit(lines).customers("milk")["user"].tolist()
            ['bob']
        """
        state = self._ready
        fitted = state.fitted
        top = checked_top(top)
        number = self._known(item)
        offers = np.full(len(fitted.columns.item), -1)
        offers[fitted.columns.of_item[number]] = number

        def batch(rows: Ints) -> pa.Table:
            profiles = self._profiles(rows)
            scored = fitted.score(profiles, fitted.wanted(profiles, 1, offers), fill=False)
            return self._table(scored, profiles, state.users.take(rows), offers)

        found = pa.concat_tables(self._each_batch(batch, len(state.users), USERS_AT_ONCE))
        return _frame(found.sort_by([("score", "descending")])[:top].drop_columns("item"))

    def add(self, user: Any, item: Any, event: str = "purchase", *, weight: float | None = None) -> None:
        """Takes in one event. It changes this user's scores at once, and nobody else's.

        Args:
            user: Their id, which may be new.
            item: The id of an item that the scorer knows.
            event: `purchase`, `view`, `cart` or `return`. A return undoes one purchase.
            weight: Its rating or engagement, if the scorer weighs by those.

        Example:
            >>> import pandas as pd
            >>> lines = pd.DataFrame({"user": ["ann", "ann", "bob"], "item": ["tea", "milk", "tea"]})
            >>> scorer = optrec.Scorer("item-cosine").fit(lines)
            >>> scorer.add("cat", "tea")
            >>> scorer.score("cat")["item"].tolist()
            ['milk']
        """
        state = self._ready
        kind = event_named(str(event))
        if kind is None:
            raise InputError(f"event is {event!r}. Give purchase, return, cart or view.")
        weight = option("weight", weight, state.fitted.usual_weight, lambda x: 0 < x < 1e12, "a number above 0")
        column = int(state.fitted.columns.of_item[self._known(item)])
        number = self._enrolled(_column([user]))
        state.updates.add(number, column, kind, weight * float(event_weights(state.fitted.settings)[kind]))

    def knowing(self, receipts: Receipts) -> Scorer:
        """A copy that has also taken in these receipts, as `add` would, and whose users are theirs."""
        state = self._ready
        newer = History(receipts, replace(state.fitted.settings, user_groups=()), self.threads)
        old = self._profiles(ids.find(receipts.users.ids, state.users))
        # Multiplying by this moves the newer history's columns to ours, and drops the items that we do not know.
        item = ids.find(receipts.items.ids, state.items)[newer.columns.item]
        known = np.flatnonzero(item >= 0)
        to_our_columns = matrix(1, known, state.fitted.columns.of_item[item[known]], (len(item), len(state.items)))
        returned = _returned(receipts.lines, newer.columns, to_our_columns, old.bought)

        def merged(before: Matrix, now: Matrix) -> Matrix:
            return (before - before.multiply(returned)).maximum(now @ to_our_columns)

        profiles = replace(
            old, weights=merged(old.weights, newer.profiles.weights), bought=merged(old.bought, newer.profiles.bought)
        )
        other = Scorer(threads=self.threads)
        other.settings = self.settings
        other._state = State(replace(state.fitted, profiles=profiles), receipts.users.ids, state.items)
        return other

    def save(self, path: PathLike) -> None:
        """Writes one file, which holds every customer's purchases: keep it as you keep the receipts.

        Args:
            path: An .npz file.

        Example:
            >>> import pandas as pd
            >>> lines = pd.DataFrame({"user": ["ann", "ann", "bob"], "item": ["tea", "milk", "tea"]})
            >>> optrec.Scorer("item-cosine").fit(lines).save("scorer.npz")
        """
        state = self._ready
        fitted = replace(state.fitted, profiles=self._profiles(np.arange(len(state.users))))
        archive.save(path, "scorer", {"settings": self.settings, "state": replace(state, fitted=fitted)})

    @classmethod
    def load(cls, path: PathLike, *, threads: int | None = None) -> Scorer:
        """Opens a scorer that `save` wrote.

        Args:
            path: The .npz file.
            threads: How many to use. The default is every core.

        Returns:
            A fitted scorer.

        Example:
            >>> import pandas as pd
            >>> lines = pd.DataFrame({"user": ["ann", "ann", "bob"], "item": ["tea", "milk", "tea"]})
            >>> optrec.Scorer("item-cosine").fit(lines).save("scorer.npz")
            >>> optrec.Scorer.load("scorer.npz")
            Scorer('item-cosine', 2 users, 2 items)
        """
        scorer = cls(threads=threads)
        saved = archive.load(path, "scorer", _SAVED)
        state = saved["state"]
        if state.fitted.associations is None:  # format 1 has none
            state.fitted = state.fitted.with_reasons(state.fitted.profiles.weights, scorer.threads)
        scorer.settings = saved["settings"]
        scorer._state = state
        return scorer

    def __repr__(self) -> str:
        if self._state is None:
            return f"Scorer({self.settings.method!r}, not fitted)"
        return f"Scorer({self.settings.method!r}, {len(self._state.users):,} users, {len(self._state.items):,} items)"

    @property
    def _ready(self) -> State:
        if self._state is None:
            raise InputError("This scorer has not been fitted. Call fit(receipts) first.")
        return self._state

    def _each_batch[T](self, work: Callable[[Ints], T], users: int, most: int) -> Iterator[T]:
        """Runs the work on batches of at most `most` users. There is at least one batch, even if it is empty."""
        size = min(most, users // (2 * self.threads) + 50)  # about two for each thread, unless they would be tiny
        parts = list(batches(np.arange(users), max(size, 1))) or [np.arange(0)]
        if len(parts) == 1:
            yield work(parts[0])
            return

        def limited(rows: Ints) -> T:
            with one_blas_thread():  # only while it works, as the caller may leave a stream unfinished
                return work(rows)

        with worker_pool(self.threads, None) as workers:
            yield from workers.map(limited, parts)

    def _profiles(self, users: Ints) -> Profiles:
        return self._ready.updates.profiles(users)

    def _table(self, scored: Scored, profiles: Profiles, names: pa.Array, offers: Ints) -> pa.Table:
        """With ids in place of rows and columns."""
        items = self._ready.items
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
        found = self._items([item])
        if not len(found):
            raise InputError(f"The scorer knows no item {item!r}. Fit it again with the item in its list or receipts.")
        return int(found[0])

    def _enrolled(self, user: pa.Array) -> int:
        """The user's number. One who is new is added."""
        state = self._ready
        if ids.is_blank(user)[0]:
            raise InputError("The user is empty. Give an id, or use related() for a visitor.")
        number = int(ids.find(user, state.users)[0])
        if number >= 0:
            return number
        state.users = ids.joined([state.users, user])
        return len(state.users) - 1


def _returned(lines: Lines, columns: Columns, to_our_columns: Matrix, bought: Matrix) -> Matrix:
    """Marks what was bought before and is returned in these lines, if they account for every such purchase."""

    def counts(kept: Bools) -> Matrix:
        some = lines.take(kept & (lines.user >= 0))
        shape = (bought.shape[0], to_our_columns.shape[0])
        return matrix(1, some.user, columns.of_item[some.item], shape) @ to_our_columns

    purchases_and_returns = counts(lines.event <= Event.RETURN)
    returns = counts(lines.event == Event.RETURN)
    return with_values(returns, values_at(bought, returns) <= values_at(purchases_and_returns, returns))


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
