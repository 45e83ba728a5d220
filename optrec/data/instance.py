"""The Instance: a shop's tables, checked against each other and put in id order."""

from collections.abc import Mapping
from copy import copy
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from optrec.core.arrays import Bools, Ints, offsets_of, rising, run_starts
from optrec.core.errors import InputError, counted
from optrec.core.location import Location
from optrec.data import ids, matrices, unknown_ids
from optrec.data.chances import Chances
from optrec.data.id_headers import with_id_columns
from optrec.data.read_options import ReadOptions
from optrec.data.stored import StoredScores
from optrec.data.table import Table, column_names, require_headers

_FIRST_ROWS = 50_000


class Instance:
    """A shop's items, users, scores and exclusions. Build it once and solve it under any model.

    Tables are DataFrames, and are never modified. `columns` maps a name that models use to the
    header that holds it, such as `{"item": "SKU"}`. `decimal` is the decimal mark of text such as `1,234`.

    `scores` may also be a users × items DataFrame, NumPy array or SciPy sparse matrix, or the (ids, scores)
    that `implicit` returns. Positions in arrays are the rows of `users` and `items` as they are given
    here, unless `user_ids` and `item_ids` list the id at each position.

    `chances=True` says that each score is the chance that the user buys the item, and `horizon` within how many days.
    `chances="if-shopping"` says that it is the chance if they shop at all in that time.
    Summaries and reports then lead with expected profit.

    Users and items are numbered in id order, and the rows of `scores` (the candidates) are sorted by
    user, item and option. So nothing downstream can depend on the order of the input.
    """

    def __init__(
        self,
        items: Any,
        users: Any = None,
        scores: Any = None,
        exclusions: Any = None,
        *,
        columns: Mapping[str, str] | None = None,
        decimal: str | None = None,
        user_ids: Any = None,
        item_ids: Any = None,
        chances: bool | str | None = None,
        horizon: float | None = None,
    ) -> None:
        if items is None:
            raise InputError("An instance needs an items table.")
        given = {"items": items, "users": users, "scores": scores, "exclusions": exclusions}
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
        self.tables = {"items": in_id_order(tables["items"], "item")}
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
            self._add_candidates(tables["scores"], tables.get("exclusions"))
        elif len(tables.get("exclusions", ())):
            raise InputError(
                f"{tables['exclusions'].source} bans pairs of users and items, but there are no scores to ban. "
                'Add a scores table. To keep products out of a selection, give the model a rule such as where = "..."'
            )

    def _add_candidates(self, scores: Table, exclusions: Table | None) -> None:
        scores.require("user", "item", "score")
        _refuse_empty(scores)
        if self.stored is not None:
            self.stored = self.stored.like(scores)
            self._require_known_item(self.stored)
        if "users" not in self.tables:
            self.tables["users"] = _users_of(scores if self.stored is None else self.stored.users())
        if exclusions is not None:
            self._exclusions, skipped = unknown_ids.excluded_pairs(
                exclusions, self.tables["users"], self.tables["items"]
            )
            if skipped:
                self.notes.append(f"{exclusions.source}: skipped {counted(skipped, 'row')} with an unknown id.")
        if self.stored is None:
            self._add_scores(scores, is_whole=True)

    @property
    def items(self) -> pd.DataFrame:
        return self.tables["items"].to_frame()

    @property
    def users(self) -> pd.DataFrame | None:
        return self.tables["users"].to_frame() if "users" in self.tables else None

    @property
    def scores(self) -> pd.DataFrame | None:
        tables = self.in_memory().tables
        return tables["scores"].to_frame() if "scores" in tables else None

    @property
    def score_rows(self) -> int:
        return len(self.item) if self.stored is None else len(self.stored)

    def __repr__(self) -> str:
        sizes = [f"{len(table):,} {role}" for role, table in self.tables.items()]
        return (
            f"Instance({', '.join(sizes + [f'{len(stored):,} scores on disk' for stored in [self.stored] if stored])})"
        )

    def in_memory(self) -> Instance:
        return self if self.stored is None else self.with_scores(Table.joined(list(self.stored.batches())))

    def with_scores(self, scores: Table) -> Instance:
        """The same items and users, with these scores. Those of unknown items are skipped."""
        other = copy(self)
        other.tables, other.stored = dict(self.tables), None
        other._add_scores(scores, is_whole=False)
        return other

    def part(self, first: int, last: int, *, copy_rows: bool) -> Instance:
        """A range of users, with their scores if those are in memory. To travel, it must not be a view."""

        def rows(table: Table, start: int, end: int) -> Table:
            return table.take(np.arange(start, end)) if copy_rows else table.slice(start, end)

        part, items = copy(self), len(self.tables["items"])
        part.tables, part.stored = self.tables | {"users": rows(self.tables["users"], first, last)}, None
        if self._exclusions is not None:
            start, end = np.searchsorted(self._exclusions, [first * items, last * items])
            part._exclusions = self._exclusions[start:end] - first * items
        if self.stored is None:
            start, end = self.offsets[[first, last]]
            part.tables["scores"] = rows(self.tables["scores"], start, end)
            part.offsets, part.item = self.offsets[first : last + 1] - start, self.item[start:end]
            part.excluded = None if self.excluded is None else self.excluded[start:end]
        return part

    def one_user(self, user: int) -> Instance:
        """With only their scores, so that those on disk need not fit in memory."""
        part = self.part(user, user + 1, copy_rows=False)
        if self.stored is None:
            return part
        theirs = [batch.take(np.flatnonzero(part.positions(batch, "user") == 0)) for batch in self.stored.batches()]
        return part.with_scores(Table.joined(theirs))

    def position(self, key: str, label: Any) -> int:
        """The number of the user or item with this id."""
        table, wanted = self.tables[f"{key}s"], pa.array([str(label)], pa.large_string())
        if (found := int(ids.find(wanted, table.columns[key])[0])) < 0:
            alike = ids.lookalike(wanted, table.columns[key])
            advice = f"Did you mean {alike!r}?" if alike else f"Ids there look like {str(table.cell(key, 0))!r}."
            raise InputError(f"The {key} {str(label)!r} is not in {table.source}. {advice}")
        return found

    def positions(self, table: Table, key: str) -> Ints:
        """The number of the user or item that each row of a table names, or -1 if it is unknown."""
        return ids.find(table.columns[key], self.tables[f"{key}s"].columns[key])

    def pairs(self) -> Ints:
        """Each candidate's user and item as one rising number."""
        first = np.arange(len(self.offsets) - 1) * len(self.tables["items"])
        return np.repeat(first, np.diff(self.offsets)) + self.item

    def _add_scores(self, scores: Table, *, is_whole: bool) -> None:
        user, item = self.known(scores, "user"), self.positions(scores, "item")
        if item.min(initial=0) < 0:
            self._note_unknown_items(scores, np.flatnonzero(item < 0), is_whole=is_whole)
            kept = np.flatnonzero(item >= 0)
            scores = scores.take(kept)
            user, item = user[kept], item[kept]
        key = user * len(self.tables["items"]) + item
        if "option" in scores:
            option, options = scores.labels("option")
            key = key * (len(options) + 1) + option + 1
        advice = "Keep one" if "option" in scores else "Keep one, or tell them apart in an 'option' column"
        order = unique_order(scores, key, f"this pair is also in {{}}. {advice}.")
        self.tables["scores"] = scores.take(order)
        self.tables["scores"].numbers("score")
        self.item = item[order]
        self.offsets = offsets_of(np.bincount(user, minlength=len(self.tables["users"])))
        if self._exclusions is not None:
            self.excluded = np.isin(self.pairs(), self._exclusions)

    def known(self, table: Table, key: str) -> Ints:
        """Like `positions`, but an unknown id is an error."""
        position = self.positions(table, key)
        if len(unknown := np.flatnonzero(position < 0)):
            _labelled(table, key)
            home, first = self.tables[f"{key}s"], unknown[np.argmin(table.lines[unknown])]
            alike = ids.lookalike(table.columns[key][first : first + 1], home.columns[key])
            advice = f"Did you mean {alike!r}? Ids match exactly." if alike else "Add it there, or remove this row."
            raise table.fault(unknown, f"{key} <{key}> is not in {home.source}. {advice}")
        return position

    def _note_unknown_items(self, scores: Table, rows: Ints, *, is_whole: bool) -> None:
        """The partitions of stored scores all make the same note, which therefore has no count."""
        items, unknown = self.tables["items"], scores.take(rows)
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
        """Refuses stored scores that would all be skipped. Their first rows nearly always settle it."""
        some = stored.only(["item"])
        if not any((self.positions(batch, "item") >= 0).any() for batch in some.batches(_FIRST_ROWS)):
            first = next((batch for batch in some.batches(_FIRST_ROWS) if len(batch)), some.empty())
            unknown_ids.refuse_misspelt_items(first, self.tables["items"])
            raise unknown_ids.nothing_matches(first, "item", self.tables["items"])


def _tables(
    given: Mapping[str, Any], headers: Mapping[str, str], decimal: str | None, axes: Mapping[str, Any]
) -> dict[str, Table]:
    """Whatever was given for each role, as a table with the names that models use."""
    as_given: list[Table] = []
    tables: dict[str, Table] = {}
    for role, table in given.items():
        if role == "scores" and (long := _from_matrix(table, tables, headers, axes)) is not None:
            table = long.scores
            if "users" not in tables:
                tables["users"] = _users_of(long.users)
        if table is not None:
            is_read = isinstance(table, Table)
            as_given.append(table if is_read else Table.from_frame(role, table).written_in(decimal, headers))
            tables[role] = with_id_columns(as_given[-1].renamed(headers), role)
    require_headers(as_given, headers)
    return tables


def _from_matrix(
    scores: Any, tables: Mapping[str, Table], headers: Mapping[str, str], axes: Mapping[str, Any]
) -> matrices.Long | None:
    """The scores as a long table, unless they are one already."""
    if matrices.is_positional(scores):
        users, items = (matrices.MatrixAxis(key, tables.get(f"{key}s"), names) for key, names in axes.items())
        return matrices.from_positions(scores, users, items)
    if any(names is not None for names in axes.values()):
        raise InputError("user_ids and item_ids are for scores in arrays. Leave them out: a table has its own ids.")
    return matrices.from_wide(scores, tables["items"], headers)


def _refuse_empty(table: Table) -> None:
    if not len(table):
        raise InputError(f"{table.source}: there are no rows. Add some below the header.")


def _labelled(table: Table, key: str) -> tuple[Ints, Any]:
    labels = table.labels(key)
    if len(blank := np.flatnonzero(labels.codes < 0)):
        raise table.fault(blank, f"{key} is empty. Fill in an id, or remove the row.")
    return labels


def _users_of(scores: Table) -> Table:
    codes, names = _labelled(scores, "user")
    lines = np.zeros(len(names), dtype=np.int64)
    lines[codes[::-1]] = scores.lines[::-1]
    return Table(scores.source, {"user": names}, lines)


def in_id_order(table: Table, key: str) -> Table:
    table.require(key)
    _refuse_empty(table)
    codes, _ = _labelled(table, key)
    table = table.with_columns({key: ids.as_shown(table.columns[key])})
    return table.take(unique_order(table, codes, f"this {key} is also in {{}}. Keep one row for each {key}."))


def unique_order(table: Table, key: Ints, complaint: str) -> Ints:
    """The rows in order of a key, which must not repeat."""
    order = rising(key)
    if run_starts(key[order]).all():
        return order
    repeats = order[~run_starts(key[order])]
    first = np.argmax(key == key[repeats.min()])
    source, line = table.origin(int(first))
    raise table.fault(repeats, complaint.format(f"{source}, row {line}" if table.parts else f"row {line}"))
