"""The picks of earlier runs: how often each pair was shown, and what a new plan keeps, adds and drops."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from optrec.core.arrays import Floats, Ints, matches, rising, sums
from optrec.core.errors import InputError, counted
from optrec.core.location import PATH_TYPES, Location, location
from optrec.core.publishing.draft import require_whole
from optrec.data import formula_escaping, ids, unknown_ids
from optrec.data.id_headers import with_id_columns
from optrec.data.read_options import ReadOptions
from optrec.data.reading import read_table
from optrec.data.table import Table

COLUMNS = ("previous", "previous_quantity")
"""What the candidates gain."""
CHANGES = ("kept", "added", "dropped")
"""What the summary gains."""
_SUMMARY = "summary.json"


class PreviousRun(NamedTuple):
    """The picks of one earlier run."""

    table: Table
    file: Location | None = None
    """The file, if the user named it. One in a result's folder is not protected, so a new result may replace it."""


def read_runs(given: Any, options: ReadOptions) -> list[PreviousRun]:
    """From a Result, its folder, a frame or a file, or from a list of those."""
    if given is None:
        return []
    is_several = isinstance(given, (list, tuple)) and not isinstance(given, PreviousRun)
    return [_read_run(one, options) for one in (given if is_several else [given])]


def _read_run(given: Any, options: ReadOptions) -> PreviousRun:
    if isinstance(given, PreviousRun):
        return given
    if hasattr(type(given), "picks"):  # a Result
        return PreviousRun(Table.from_frame("previous", given.picks.filter(["user", "item", "option", "quantity"])))
    if not isinstance(given, PATH_TYPES):
        table = Table.from_frame("previous", given).written_in(options.decimal, options.headers)
        return PreviousRun(with_id_columns(table.aliased(options.headers), "previous picks"))
    place = location(given)
    if (saved := saved_picks(place)) is not None:
        return PreviousRun(saved)
    return PreviousRun(with_id_columns(read_table(place, options).aliased(options.headers), "previous picks"), place)


def saved_picks(place: Location) -> Table | None:
    """The picks in a result's folder, or None if it is not one. optrec wrote them, so no reading options apply."""
    if not place.is_dir():
        return None
    require_whole(place, _SUMMARY)
    return read_table(_picks_in(place)) if (place / _SUMMARY).is_file() else None


def _picks_in(folder: Location) -> Location:
    found = [folder / name for name in ("picks.csv", "picks.parquet") if (folder / name).exists()]
    if len(found) != 1:
        raise InputError(f"{folder} should have either picks.csv or picks.parquet. Name the file of picks.")
    return found[0]


@dataclass(frozen=True, eq=False)
class PreviousPicks:
    """A pair is one number, `user * number of items + item`. The picks of a selection all have user 0."""

    has_users: bool
    runs: int
    shown: Ints
    """Each pair, once for each run that showed it, in rising order."""
    latest: Ints
    """The pair in each row of the latest run, in rising order."""
    quantity: Floats
    option: pa.Array | None
    """Both by row of the latest run."""
    unknown_items: list[str]
    """The item of each pair in the latest run whose user or item the instance no longer has."""
    notes: list[str]

    @classmethod
    def of(cls, runs: list[PreviousRun], tables: Mapping[str, Table]) -> Self:
        """`tables` has the instance's items and any users. The last run is the latest."""
        has_users = "user" in runs[0].table
        if has_users and "users" not in tables:
            raise InputError(f"{runs[0].table.source} has users, and the instance has none. Give a selection's picks.")
        listings = {key: tables[f"{key}s"] for key in (("user", "item") if has_users else ("item",))}
        shown = []
        notes: list[str] = []
        for run in runs:
            table = _picked_rows(run.table, listings)
            pair = _pairs(table, listings)
            shown.append(np.unique(pair[pair >= 0]))
            notes += table.notes
            if unknown := int((pair < 0).sum()):
                notes.append(f"{table.source}: an id is no longer known in {counted(unknown, 'previous pick')}.")
        known = np.flatnonzero(pair >= 0)
        known = known[rising(pair[known])]
        latest = table.take(known)
        return cls(
            has_users,
            len(runs),
            np.sort(np.concatenate(shown)),
            pair[known],
            _quantities(latest),
            latest.columns.get("option"),
            _distinct_items(table.take(np.flatnonzero(pair < 0)), listings),
            notes,
        )

    def part(self, first: int, last: int) -> Self:
        """The pairs from `first` up to `last`, numbered from 0. The unknown ones go with the first part."""
        shown = slice(*np.searchsorted(self.shown, [first, last]))
        rows = np.arange(*np.searchsorted(self.latest, [first, last]))
        return replace(
            self,
            shown=self.shown[shown] - first,
            latest=self.latest[rows] - first,
            quantity=self.quantity[rows],
            option=None if self.option is None else self.option.take(rows),
            unknown_items=self.unknown_items if first == 0 else [],
        )

    def added_to(self, candidates: Table, pairs: Ints) -> Table:
        """The table with COLUMNS. `pairs` is by row, in rising order."""
        _, candidate = matches(self.shown, pairs)
        times = np.bincount(candidate, minlength=len(pairs))
        pick, candidate = matches(self.latest, pairs)
        units = self.quantity[pick]
        if self.option is not None and "option" in candidates:
            codes, names = candidates.labels("option")
            option = ids.find(self.option, names)
            option[(option < 0) & ~ids.is_blank(self.option)] = len(names)
            units = np.where(option[pick] == codes[candidate], units, 0)
        columns = (pa.array(times), pa.array(sums(candidate, units, len(pairs))))
        return candidates.with_columns(dict(zip(COLUMNS, columns, strict=True)))

    def changes(self, picked: Ints) -> dict[str, int]:
        """CHANGES, against the latest run. A pair counts once, whatever its options and units."""
        before, after = np.unique(self.latest), np.unique(picked)
        kept = len(np.intersect1d(before, after, assume_unique=True))
        counts = (kept, len(after) - kept, len(before) - kept + len(self.unknown_items))
        return dict(zip(CHANGES, counts, strict=True))


def refuse_hidden_columns(table: Table) -> None:
    if taken := [name for name in COLUMNS if name in table]:
        raise InputError(f"{table.source} has a column {taken[0]}, which the previous picks would hide. Rename it.")


def _quantities(table: Table) -> Floats:
    return table.numbers("quantity") if "quantity" in table else np.ones(len(table))


def _picked_rows(table: Table, listings: Mapping[str, Table]) -> Table:
    """The rows with a quantity above 0, without any apostrophes that guard ids against a spreadsheet."""
    table.require(*listings)
    if "user" in table and "user" not in listings:
        raise InputError(f"{table.source} has users, unlike the first of the previous picks. Give picks of one kind.")
    quantity = _quantities(table)
    if len(wrong := np.flatnonzero((quantity < 0) | (quantity == np.inf))):
        raise table.fault(wrong, "quantity is <quantity>. Write a number of units, 0 or more.")
    texts = [key for key in (*listings, "option") if key in table and table.columns[key].type == pa.large_string()]
    table = table.with_columns({key: formula_escaping.unguarded(table.columns[key]) for key in texts})
    return table.take(np.flatnonzero(quantity))


def _pairs(table: Table, listings: Mapping[str, Table]) -> Ints:
    """Each row's pair, or -1 if an id is unknown. An id that may be a misspelling of a known one is refused."""
    items = listings["item"]
    item = ids.find(table.columns["item"], items.columns["item"])
    if "user" not in listings:
        if (item < 0).any():
            unknown_ids.refuse_misspelt_items(table.take(np.flatnonzero(item < 0)), items)
        if len(item) and (item < 0).all():
            raise unknown_ids.nothing_matches(table, "item", items)
        return item
    user = ids.find(table.columns["user"], listings["user"].columns["user"])
    is_known = (user >= 0) & (item >= 0)
    if not is_known.all():
        unknown_ids.known_pairs(table, listings["user"], items)  # for its refusals
    return np.where(is_known, user * len(items) + item, -1)


def _distinct_items(table: Table, listings: Mapping[str, Table]) -> list[str]:
    """The item of each distinct pair."""
    frame = pd.DataFrame({key: ids.text(table.columns[key]).fill_null("").to_pylist() for key in listings})
    return frame.drop_duplicates()["item"].tolist()
