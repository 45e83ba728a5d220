"""The Instance: a shop's tables, checked against each other and put in id order."""

from collections.abc import Mapping
from copy import copy
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from optrec.core.arrays import Bools, Ints, offsets_of
from optrec.core.errors import InputError, counted
from optrec.core.location import Location
from optrec.data import ids, matrices, unknown_ids
from optrec.data.chances import Chances
from optrec.data.id_headers import with_id_columns
from optrec.data.id_order import (
    first_options,
    id_labels,
    in_id_order,
    in_item_order,
    refuse_empty,
    unique_order,
    users_of,
    with_option,
)
from optrec.data.pairs import ItemPairs
from optrec.data.previous import PreviousPicks, read_runs, refuse_hidden_columns
from optrec.data.read_options import ReadOptions
from optrec.data.stored import StoredScores
from optrec.data.table import Table, column_names, require_headers

_SEARCH_BATCH_ROWS = 50_000
MAX_IMPLIED_CANDIDATES = 10_000_000
"""The most users × items, where no scores table says which pairs are candidates."""


class Instance:
    """A shop's items, users, scores and exclusions. Build it once and solve it under any model.

    The tables are DataFrames, and are never modified. Users and items are numbered in id order, and the rows of
    `scores` (the candidates) are sorted by user, item and option. So no result depends on the order of the input.

    Args:
        items: A row for each product, with an `item` column and any others that a model uses, such as `price`.
            For a selection, an `option` column lets an item have several rows.
        users: A row for each customer, with a `user` column and any others, such as `budget`.
            By default, the users are those in `scores`.
        scores: A row for each candidate, with `user` and `item` columns, and `score` if the model uses it. It may
            also be a users × items DataFrame, NumPy array or SciPy sparse matrix, or the (ids, scores) that `implicit`
            returns. Without it, every item is a candidate for every user. A selection model needs none.
        exclusions: The `user` and `item` of each pair that must not be picked.
        pairs: A row for each `item` and `other` that are related. A `rule` column may say "needs" or "conflicts".
        previous: The picks of an earlier run, as a Result, its folder, a DataFrame or a file; or a list of those, with
            the latest last. The candidates gain the columns `previous` and `previous_quantity`.
        columns: The header that holds each name that models use, such as `{"item": "SKU"}`.
        decimal: The decimal mark, "." or ",", of text such as `1,234`.
        user_ids: The id at each user position of scores in arrays. By default, the rows of `users` as given.
        item_ids: The id at each item position of scores in arrays. By default, the rows of `items` as given.
        chances: True if each score is the chance that the user buys the item, or "if-shopping" if it is that
            chance given that they shop at all. Summaries and reports then lead with expected profit.
        horizon: The number of days that those chances cover.

    Raises:
        InputError: A table is wrong. The message names the row, and says what to do.

    Example:
        >>> import pandas as pd
        >>> items = pd.DataFrame({"item": ["tea", "jam"], "price": [3, 4], "profit": [1, 2]})
        >>> scores = pd.DataFrame({"user": "ann", "item": ["tea", "jam"], "score": [0.9, 0.4]})
        >>> optrec.Instance(items, scores=scores)
        Instance(2 items, 1 users, 2 scores)
    """

    def __init__(
        self,
        items: Any,
        users: Any = None,
        scores: Any = None,
        exclusions: Any = None,
        *,
        pairs: Any = None,
        previous: Any = None,
        columns: Mapping[str, str] | None = None,
        decimal: str | None = None,
        user_ids: Any = None,
        item_ids: Any = None,
        chances: bool | str | None = None,
        horizon: float | None = None,
    ) -> None:
        if items is None:
            raise InputError("An instance needs an items table.")
        given = {"items": items, "users": users, "scores": scores, "exclusions": exclusions, "pairs": pairs}
        self.headers = column_names(columns)
        self.stored = scores if isinstance(scores, StoredScores) else None
        """The scores, if they stay on disk. They are then not among the tables."""
        if self.stored is not None:
            given["scores"] = self.stored.stand_in()
        self.options = ReadOptions(decimal, headers=self.headers)
        """How to read a further file, such as picks to check."""
        tables = _tables(given, self.headers, decimal, {"user": user_ids, "item": item_ids})
        self.files: tuple[Location, ...] = ()
        """The files that the tables were read from."""
        self.model: Location | Mapping[str, Any] | None = None
        """The instance's own model, if it has one: a file, or the keys of one."""
        self.chances = Chances.stated(chances, horizon)
        """None, unless each score is known to be the chance of a purchase."""
        self.notes = [note for table in tables.values() for note in table.notes]
        """What a reader of the result should know about the input."""
        self.tables = {"items": in_item_order(tables["items"])}
        self.first_option = first_options(self.tables["items"])
        """For each row of the items, the first row of its item. None unless an item has several, for its options."""
        self.item_pairs = self._item_pairs(tables["pairs"]) if "pairs" in tables else None
        self.previous: PreviousPicks | None = None
        self.offsets: Ints = np.zeros(1, dtype=np.int64)
        """User u's candidates are the rows from `offsets[u]` up to `offsets[u + 1]`."""
        self.item: Ints = np.zeros(0, dtype=np.int64)
        """Each candidate's item."""
        self.excluded: Bools | None = None
        """Which candidates the exclusions rule out."""
        self._exclusions: Ints | None = None
        if "users" in tables:
            self.tables["users"] = in_id_order(tables["users"], "user")
        if "scores" in tables:
            self._prepare_scores(tables["scores"])
        if "exclusions" in tables:
            self._add_exclusions(tables["exclusions"])
        if runs := read_runs(previous, self.options):
            self._add_previous(PreviousPicks.of(runs, self.tables), tables.get("scores"))
        if "scores" in tables and self.stored is None:
            self._add_scores(tables["scores"], is_whole=True)

    def _item_pairs(self, table: Table) -> ItemPairs:
        table.require("item", "other")
        return ItemPairs.of(table, self.known(table, "item"), self.known(table, "item", "other"))

    def _add_previous(self, previous: PreviousPicks, scores: Table | None) -> None:
        """The scores gain their columns later, as they may be read a partition at a time."""
        self.previous = previous
        self.notes += previous.notes
        items = self.tables["items"]
        if not previous.has_users:
            refuse_hidden_columns(items)
            self.tables["items"] = previous.added_to(items, self.item_of(np.arange(len(items))))
        elif scores is not None:
            refuse_hidden_columns(scores)

    def _prepare_scores(self, scores: Table) -> None:
        """Checks the columns, and lists the users if no table does."""
        scores.require("user", "item")
        if "score" in scores or self.chances:
            scores.require("score")
        refuse_empty(scores)
        if self.stored is not None:
            self.stored = self.stored.like(scores)
            self._require_known_item(self.stored)
        if "users" not in self.tables:
            self.tables["users"] = users_of(scores if self.stored is None else self.stored.users())

    def _add_exclusions(self, exclusions: Table) -> None:
        if "users" not in self.tables:
            if len(exclusions):
                raise _nothing_to_ban(exclusions.source)
            return
        self._exclusions, skipped = unknown_ids.known_pairs(exclusions, self.tables["users"], self.tables["items"])
        if skipped:
            self.notes.append(f"{exclusions.source}: skipped {counted(skipped, 'row')} with an unknown id.")

    @property
    def items(self) -> pd.DataFrame:
        """The items, in id order."""
        return self.tables["items"].to_frame()

    @property
    def users(self) -> pd.DataFrame | None:
        """The users, in id order, or None if there are none."""
        return self.tables["users"].to_frame() if "users" in self.tables else None

    @property
    def scores(self) -> pd.DataFrame | None:
        """The candidates, by user, item and option, or None if there are none. Any on disk are read into memory."""
        tables = self.in_memory().tables
        return tables["scores"].to_frame() if "scores" in tables else None

    @property
    def pairs(self) -> pd.DataFrame | None:
        """The pairs of items, as given, or None if there are none."""
        return None if self.item_pairs is None else self.item_pairs.table.to_frame()

    @property
    def score_rows(self) -> int:
        """The number of rows of scores, in memory or on disk."""
        return len(self.item) if self.stored is None else len(self.stored)

    @property
    def has_candidates(self) -> bool:
        """Whether it has a scores table, in memory or on disk."""
        return "scores" in self.tables or self.stored is not None

    def __repr__(self) -> str:
        sizes = [f"{len(table):,} {role}" for role, table in self.tables.items()]
        if self.stored is not None:
            sizes.append(f"{len(self.stored):,} scores on disk")
        if self.item_pairs is not None:
            sizes.append(f"{len(self.item_pairs.table):,} pairs")
        return f"Instance({', '.join(sizes)})"

    def in_memory(self) -> Instance:
        """The same instance, with any scores on disk read into memory."""
        if self.stored is None:
            return self
        return self.with_scores(Table.joined(list(self.stored.batches())))

    def with_scores(self, scores: Table) -> Instance:
        """The same items and users, with these scores. Those of unknown items are skipped."""
        other = copy(self)
        other.tables = dict(self.tables)
        other.stored = None
        other._add_scores(scores, is_whole=False)
        return other

    def offering_every_item(self) -> Instance:
        """For users and items with no scores table: the same instance, with every pair of them as a candidate."""
        users, items = self.tables["users"], self.tables["items"]
        count = len(users) * len(items)
        if count > MAX_IMPLIED_CANDIDATES:
            raise InputError(
                f"There is no scores table, so {counted(len(users), 'user')} and {counted(len(items), 'item')} make "
                f"{count:,} candidates, and the most is {MAX_IMPLIED_CANDIDATES:,}. "
                "List the candidates in a scores table with `user` and `item` columns."
            )
        user, item = np.divmod(np.arange(count), len(items))
        columns = {"user": users.columns["user"].take(user), "item": items.columns["item"].take(item)}
        other = copy(self)
        other.tables = dict(self.tables)
        other.chances = None
        other.notes = [*self.notes, "There is no scores table, so every item is a candidate for every user."]
        other._set_candidates(Table("the list of candidates", columns, np.arange(1, count + 1)), user, item)
        return other

    def require_fit_for_selection(self) -> None:
        """Refuses the tables that a selection would pass over."""
        if self._exclusions is not None and len(self._exclusions) and not self.has_candidates:
            raise _nothing_to_ban("The exclusions table")
        if self.previous is not None and self.previous.has_users:
            raise InputError("The previous picks are slates, and the model selects products. Give a selection's picks.")

    def require_fit_for_slates(self) -> None:
        """Refuses the tables that only a selection can use."""
        if self.first_option is not None:
            raise InputError(
                f"{self.tables['items'].source} has several options of an item, which only a selection takes. "
                "For slates, keep one row for each item, and put `option` and its columns in the scores table."
            )
        if self.previous is not None and not self.previous.has_users:
            raise InputError(
                "The previous picks have no user column, and the model picks slates. "
                "Add it, or name the column that holds it with --column user=HEADER."
            )

    def part(self, first: int, last: int, *, copy_rows: bool) -> Instance:
        """The users from `first` up to `last`, with their scores if those are in memory.

        Give `copy_rows` for a part that goes to another process, as pickling a slice can send the whole table.
        """

        def rows(table: Table, start: int, end: int) -> Table:
            return table.take(np.arange(start, end)) if copy_rows else table.slice(start, end)

        part = copy(self)
        part.tables = self.tables | {"users": rows(self.tables["users"], first, last)}
        part.stored = None
        item_count = len(self.tables["items"])
        if self.previous is not None and self.previous.has_users:
            part.previous = self.previous.part(first * item_count, last * item_count)
        if self._exclusions is not None:
            start, end = np.searchsorted(self._exclusions, [first * item_count, last * item_count])
            part._exclusions = self._exclusions[start:end] - first * item_count
        if self.stored is None:
            start, end = self.offsets[[first, last]]
            part.tables["scores"] = rows(self.tables["scores"], start, end)
            part.offsets = self.offsets[first : last + 1] - start
            part.item = self.item[start:end]
            part.excluded = None if self.excluded is None else self.excluded[start:end]
        return part

    def one_user(self, user: int) -> Instance:
        """One user and their scores. Scores on disk are read a batch at a time, so they need not fit in memory."""
        part = self.part(user, user + 1, copy_rows=False)
        if self.stored is None:
            return part
        theirs = [batch.take(np.flatnonzero(part.positions(batch, "user") == 0)) for batch in self.stored.batches()]
        return part.with_scores(Table.joined(theirs))

    def position(self, key: str, label: Any) -> int:
        """The number of the user or item with this id. `key` is "user" or "item"."""
        table = self.tables[f"{key}s"]
        wanted = pa.array([str(label)], pa.large_string())
        found = int(ids.find(wanted, table.columns[key])[0])
        if found < 0:
            alike = ids.lookalike(wanted, table.columns[key])
            advice = f"Did you mean {alike!r}?" if alike else f"Ids there look like {str(table.cell(key, 0))!r}."
            raise InputError(f"The {key} {str(label)!r} is not in {table.source}. {advice}")
        return found

    def label(self, key: str, position: int) -> str:
        """The id of the user or item with this number, as text."""
        return str(ids.text(pa.array([self.tables[f"{key}s"].cell(key, position)]))[0])

    def positions(self, table: Table, key: str) -> Ints:
        """The number of the user or item that each row of a table names, or -1 if it is unknown."""
        return ids.find(table.columns[key], self.tables[f"{key}s"].columns[key])

    def item_of(self, rows: Ints) -> Ints:
        """The item in each of these rows of the items table. An item's number is that of its first row."""
        return rows if self.first_option is None else self.first_option[rows]

    def pair_keys(self) -> Ints:
        """Each candidate's pair, as `user * number of items + item`. These are in ascending order."""
        first = np.arange(len(self.offsets) - 1) * len(self.tables["items"])
        return np.repeat(first, np.diff(self.offsets)) + self.item

    def _add_scores(self, scores: Table, *, is_whole: bool) -> None:
        """`is_whole` says that these are all the scores, and not one partition of them."""
        user = self.known(scores, "user")
        item = self.positions(scores, "item")
        if item.min(initial=0) < 0:
            self._note_unknown_items(scores, np.flatnonzero(item < 0), is_whole=is_whole)
            kept = np.flatnonzero(item >= 0)
            scores = scores.take(kept)
            user, item = user[kept], item[kept]
        key = user * len(self.tables["items"]) + item
        advice = "Keep one" if "option" in scores else "Keep one, or tell them apart in an 'option' column"
        order = unique_order(scores, with_option(scores, key), f"this pair is also in {{}}. {advice}.")
        self._set_candidates(scores.take(order), user, item[order])
        if "score" in scores:
            self.tables["scores"].numbers("score")  # raises now if a score is not a number

    def _set_candidates(self, scores: Table, user: Ints, item: Ints) -> None:
        """The rows and their items are sorted. Their users may be in any order."""
        self.tables["scores"] = scores
        self.item = item
        self.offsets = offsets_of(np.bincount(user, minlength=len(self.tables["users"])))
        if self._exclusions is not None:
            self.excluded = np.isin(self.pair_keys(), self._exclusions)
        if self.previous is not None and self.previous.has_users:
            self.tables["scores"] = self.previous.added_to(scores, self.pair_keys())

    def known(self, table: Table, key: str, column: str | None = None) -> Ints:
        """Like `positions`, but an unknown id is an error. `column` holds the ids, if it is not called as the key."""
        column = column or key
        listing = self.tables[f"{key}s"]
        position = ids.find(table.columns[column], listing.columns[key])
        unknown = np.flatnonzero(position < 0)
        if len(unknown):
            id_labels(table, column)  # a blank id has a message of its own
            first = unknown[np.argmin(table.lines[unknown])]
            alike = ids.lookalike(table.columns[column][first : first + 1], listing.columns[key])
            advice = f"Did you mean {alike!r}? Ids match exactly." if alike else "Add it there, or remove this row."
            raise table.fault(unknown, f"{column} <{column}> is not in {listing.source}. {advice}")
        return position

    def _note_unknown_items(self, scores: Table, rows: Ints, *, is_whole: bool) -> None:
        """A partition's note has no counts, so that the notes of all partitions are equal and are shown once."""
        items = self.tables["items"]
        unknown = scores.take(rows)
        unknown_ids.refuse_misspelt_items(unknown, items)
        note = f"{scores.source}: skipped the scores of items that are not in {items.source}."
        if is_whole:
            if len(unknown) == len(scores):
                raise unknown_ids.nothing_matches(unknown, "item", items)
            names = unknown.labels("item").names
            share = f"{len(unknown):,} of {counted(len(scores), 'row')}"
            note += f" That is {share}, and {counted(len(names), 'item')}, such as {str(names[0])!r}."
        self.notes = [*self.notes, note]

    def _require_known_item(self, stored: StoredScores) -> None:
        """Refuses stored scores that would all be skipped. The search nearly always ends in the first batch."""
        item_column = stored.only(["item"])
        if any((self.positions(batch, "item") >= 0).any() for batch in item_column.batches(_SEARCH_BATCH_ROWS)):
            return
        filled = (batch for batch in item_column.batches(_SEARCH_BATCH_ROWS) if len(batch))
        first = next(filled, item_column.empty())
        unknown_ids.refuse_misspelt_items(first, self.tables["items"])
        raise unknown_ids.nothing_matches(first, "item", self.tables["items"])


def _tables(
    given: Mapping[str, Any], headers: Mapping[str, str], decimal: str | None, axes: Mapping[str, Any]
) -> dict[str, Table]:
    """Whatever was given for each role, as a table with the names that models use."""
    as_given: list[Table] = []
    tables: dict[str, Table] = {}
    for role, table in given.items():
        long = _from_matrix(table, tables, headers, axes) if role == "scores" else None
        if long is not None:
            table = long.scores
            if "users" not in tables:
                tables["users"] = users_of(long.users)
        if table is None:
            continue
        if not isinstance(table, Table):
            table = Table.from_frame(role, table).written_in(decimal, headers)
        as_given.append(table)
        tables[role] = with_id_columns(table.aliased(headers), role)
    require_headers(as_given, headers)
    return tables


def _from_matrix(
    scores: Any, tables: Mapping[str, Table], headers: Mapping[str, str], axes: Mapping[str, Any]
) -> matrices.LongScores | None:
    """The scores as a long table, unless they are one already."""
    if matrices.is_positional(scores):
        users = matrices.MatrixAxis("user", tables.get("users"), axes["user"])
        items = matrices.MatrixAxis("item", tables.get("items"), axes["item"])
        return matrices.from_positions(scores, users, items)
    if any(names is not None for names in axes.values()):
        raise InputError("user_ids and item_ids are for scores in arrays. Leave them out: a table has its own ids.")
    return matrices.from_wide(scores, tables["items"], headers)


def _nothing_to_ban(source: str) -> InputError:
    return InputError(
        f"{source} bans pairs of users and items, but there are no scores to ban. "
        'Add a scores table. To keep products out of a selection, give the model a rule such as where = "..."'
    )
