"""The exports of shop systems. Each is described by a file in `layouts/`, and recognised by its headers."""

import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cache, reduce
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from optrec.data import ids
from optrec.data.id_headers import bare
from optrec.data.receipts import cells, unpacking
from optrec.data.table import Table, column_name


@dataclass(frozen=True, eq=False)
class Layout:
    """The keys of a layout's file. Headers are compared without case, spaces or punctuation."""

    title: str
    role: str
    """receipts, items or users."""
    match: Sequence[str]
    """The headers that show the layout. `A|B` is either."""
    columns: Mapping[str, Sequence[str]]
    """The headers of each of our names. A row takes the first that is not empty. An empty list says there is none."""
    group: Sequence[str] = ()
    """The rows of a product's variants have the same value in the first of these that is not empty."""
    shared: Sequence[str] = ()
    """Columns that only one row of a group fills in."""
    variant: Sequence[str] = ()
    """A row in which all of these are empty is no variant, and is skipped."""
    blanks: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The words that stand for an empty cell in a column."""
    titles: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """New columns, each made of a product's title and its options, as in `Tea - Large / Green`."""
    periods: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Columns that only hold from the date in one column to the date in another."""
    unsold: Sequence[str] = ()
    """Statuses that mean no sale in this system, besides the usual words."""
    unpack: Mapping[str, Any] = field(default_factory=dict)
    """Where a row holds a whole order, the arguments of `unpacking.lines`."""

    def fits(self, table: Table) -> bool:
        headers = set(map(bare, table.columns))
        return all(headers.intersection(map(bare, entry.lower().split("|"))) for entry in self.match)

    def prepared(self, table: Table) -> Table:
        """With a row for each line or variant, and with the columns that the layout derives."""
        flat = {header: column for header, column in table.columns.items() if not pa.types.is_nested(column.type)}
        table = replace(table, columns=flat)
        if self.unpack:
            table = unpacking.lines(table, **self.unpack)
        used = [header for headers in self.columns.values() for header in headers]
        table = table.with_columns({header: _unescaped(table.columns[header]) for header in present(table, used)})
        table = self._shared_in_groups(table)
        if self.variant:
            table = table.take(np.flatnonzero(~ids.is_blank(first_filled(table, present(table, self.variant)))))
        for name, words in self.blanks.items():
            for header in present(table, [name]):
                table = table.with_columns({header: _without(table.columns[header], words)})
        for name, ends in self.periods.items():
            table = _only_in_period(table, present(table, [name, *ends]))
        for name, parts in self.titles.items():
            if present(table, parts[:1]):
                table = table.with_columns({column_name(name): _title(table, present(table, parts))})
        return table

    def _shared_in_groups(self, table: Table) -> Table:
        if not (keys := present(table, self.group)):
            return table
        group = ids.encode(first_filled(table, keys))[0]
        shared = present(table, self.shared)
        return table.with_columns({header: cells.filled_in_groups(table.columns[header], group) for header in shared})


def layout_of(table: Table, role: str) -> Layout | None:
    """Of the layouts that fit, the one that matches the most headers."""
    fitting = [layout for layout in layouts() if layout.role == role and layout.fits(table)]
    return max(fitting, key=lambda layout: len(layout.match), default=None)


@cache
def layouts() -> list[Layout]:
    files = sorted((Path(__file__).parent / "layouts").glob("*.toml"))
    return [Layout(**tomllib.loads(file.read_text("utf-8"))) for file in files]


def present(table: Table, wanted: Iterable[str]) -> list[str]:
    """The table's own spelling of each of these headers that it has."""
    spelling = {bare(header): header for header in table.columns}
    return [spelling[header] for header in map(bare, map(str.lower, wanted)) if header in spelling]


def first_filled(table: Table, headers: Sequence[str]) -> pa.Array:
    """Each row's first cell in these columns that is not empty."""
    columns = [ids.text(table.columns[header]) for header in headers]
    return reduce(lambda first, second: pc.if_else(ids.is_blank(first), second, first), columns)


def _without(column: pa.Array, words: Sequence[str]) -> pa.Array:
    blanks = set(map(cells.plain, words))
    return pc.if_else(cells.where(column, lambda word: cells.plain(word) in blanks), None, ids.text(column))


def _unescaped(column: pa.Array) -> pa.Array:
    """Exports put an apostrophe before a number such as 007 or -1, so that a spreadsheet takes it for text."""
    if not pa.types.is_large_string(column.type) or not pc.any(pc.starts_with(column, "'")).as_py():
        return column
    return pc.replace_substring_regex(column, r"^'([\d+-])", r"\1")


def _title(table: Table, headers: Sequence[str]) -> pa.Array:
    titles = []
    for title, *options in zip(*(ids.text(table.columns[header]).to_pylist() for header in headers), strict=True):
        variant = " / ".join(filter(None, options))
        titles.append(f"{title} - {variant}" if title and variant else title)
    return pa.array(titles, pa.large_string())


def _only_in_period(table: Table, headers: Sequence[str]) -> Table:
    """Empties the first column wherever today is outside the dates in the other two."""
    if len(headers) < 3:
        return table
    header, *ends = headers
    start = _days(table.columns[ends[0]])
    end = _days(table.columns[ends[1]])
    today = np.datetime64(date.today())
    column = table.columns[header]
    return table.with_columns({header: pc.if_else((start > today) | (end < today), None, column)})


def _days(column: pa.Array) -> Any:
    stamps = pd.to_datetime(ids.text(column).to_pandas(), format="mixed", errors="coerce")
    return stamps.to_numpy().astype("datetime64[D]")
