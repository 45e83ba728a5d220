"""Receipts: who bought or viewed what, with the lists of products and customers."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from glob import glob
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from optrec.arrays import Bools, Ints, rising
from optrec.data.files import PathLike
from optrec.data.options import ReadOptions
from optrec.data.reading import SUFFIXES, read_table, unzipped_name
from optrec.data.table import Table, column_names, require_headers
from optrec.errors import InputError, counted, listed
from optrec.receipts import parsing, times
from optrec.receipts.headers import optional, recognised, refuse_unclear
from optrec.receipts.lines import Event, Lines
from optrec.receipts.register import Register
from optrec.receipts.sightings import sightings, spare_columns


class Receipts:
    """Lines with `user` and `item`, and perhaps `basket`, `time`, `quantity`, `amount`, `price`, `cost`, `profit`,
    `rating`, `engagement` and `event`. `amount` and `profit` are for the line; `price` and `cost` are for a unit.

    `lines` is a DataFrame or a list of them; `items` and `users` are the shop's lists. `columns` maps names to
    headers. `dates` is "day-first", "month-first" or "year-first", for dates such as 1/2/26. `beside` are other
    tables, whose headers `columns` may name too.
    """

    def __init__(
        self,
        lines: Any,
        items: Any = None,
        users: Any = None,
        *,
        columns: Mapping[str, str] | None = None,
        decimal: str | None = None,
        dates: str | None = None,
        beside: Sequence[Table] = (),
    ) -> None:
        frames = {
            "receipts": lines if isinstance(lines, (list, tuple)) else [lines],
            "items": [items],
            "users": [users],
        }
        tables, aliases = _tables(frames, column_names(columns), decimal, beside)
        parts = [table for table in tables["receipts"] if len(table)]
        if not parts:
            raise InputError("The receipts have no rows. Add some below the header.")
        for table in parts:
            table.require("user", "item")
        parsing.refuse_unlike(parts)
        for key in ("user", "item"):
            tables["receipts"] = parts = [parsing.without_nulls(table, key, tables[f"{key}s"]) for table in parts]
        self.files: tuple[Path, ...] = ()
        self.notes = list(dict.fromkeys(note for group in tables.values() for table in group for note in table.notes))
        """How the input was read, and what was left out."""
        found = parsing.measures(parts)
        self.users, found["user"] = _registered("user", parts, tables["users"])
        self.items, found["item"] = _registered("item", parts, tables["items"])
        if not ((found["user"] >= 0) & (found["item"] >= 0)).any():
            raise InputError(f"{parts[0].source}: no line has both a user and an item. Check those columns.")
        if ((found["event"] == Event.OTHER) | (found["item"] < 0)).all():
            raise InputError(f"{parts[0].source}: every line has no units, or an event that shows no interest.")
        basket = parsing.joined_labels(parts, "basket").codes if any("basket" in table for table in parts) else None
        self.dated, self._date_order = False, dates
        """Whether times are days since 1970, and not numbers of the shop's own."""
        if "time" in parts[0]:
            with optional("time"):
                found["time"], date, self._date_order = times.read_times(parts, dates)
            if date is not None:
                self.dated, basket = True, parsing.visits(basket, found["time"], date)
        if basket is not None:
            found["basket"] = basket.astype(np.int32)
        self._count(found)
        order = _in_order(found)
        self.lines = Lines(**{name: found.pop(name)[order] for name in list(found)})
        """Every line, returns included."""
        spare = spare_columns(parts)
        self.users, self.items = (
            replace(side, aliases=aliases, sightings=sightings(spare, self.lines, order, owner, len(side)))
            for side, owner in ((self.users, self.lines.user), (self.items, self.lines.item))
        )

    @classmethod
    def read(
        cls,
        paths: PathLike | Iterable[PathLike],
        *,
        items: PathLike | None = None,
        users: PathLike | None = None,
        columns: Mapping[str, str] | None = None,
        decimal: str | None = None,
        separator: str | None = None,
        encoding: str | None = None,
        dates: str | None = None,
        beside: Sequence[Table] = (),
    ) -> "Receipts":
        """Reads files, patterns such as `sales-*.csv`, or folders of files, in the forms that `optrec.read` takes."""
        options = ReadOptions(decimal, separator, encoding, column_names(columns))
        lists = {role: Path(file) for role, file in (("items", items), ("users", users)) if file is not None}
        files = _files([paths] if isinstance(paths, (str, os.PathLike)) else paths, lists.values())
        given: dict[str, Any] = {role: read_table(file, options, role) for role, file in lists.items()}
        given |= {"columns": columns, "dates": dates, "beside": beside}
        receipts = cls([read_table(file, options, "receipts") for file in files], **given)
        receipts.files = tuple(file.absolute() for file in (*files, *lists.values()))
        pa.default_memory_pool().release_unused()
        return receipts

    @classmethod
    def of(cls, source: Any) -> "Receipts":
        """From whatever a function was given: Receipts, paths or frames."""
        first = source[0] if isinstance(source, (list, tuple)) and source else source
        if isinstance(source, cls):
            return source
        return cls.read(source) if isinstance(first, (str, os.PathLike)) else cls(source)

    @cached_property
    def net(self) -> Lines:
        """The lines that returns leave standing."""
        return self.lines.net()

    @cached_property
    def sales(self) -> Lines:
        """The purchases of known customers that returns leave standing."""
        return self.net.take((self.net.event == Event.PURCHASE) & (self.net.user >= 0))

    @property
    def purchases(self) -> pd.DataFrame:
        """`sales` as a frame, with ids and dates. Its baskets are numbered."""
        columns = {name: pa.array(data) for name, data in self.sales.columns().items() if name != "event"}
        columns |= {side.key: side.ids.take(columns[side.key]) for side in (self.users, self.items)}
        columns["basket"] = pa.array(self.sales.baskets())
        if self.dated and self.sales.time is not None:
            columns["time"] = pa.array(np.rint(self.sales.time * 86_400_000).astype("datetime64[ms]"))
        frame: pd.DataFrame = pa.table(columns).to_pandas()
        return frame

    def split(self, at: Any) -> tuple["Receipts", "Receipts"]:
        """The lines before a time, and the rest. A share below 1, such as 0.2, holds out the latest purchases.

        Each part nets only its own returns, and the earlier one knows no product that only the later shows.
        """
        earlier = self.before(at)
        if earlier.all() or not earlier.any():
            first, last = self.period
            raise InputError(f"The receipts run from {first} to {last}, so a split at {at} leaves one part empty.")
        return self.only(earlier)._without_unseen_items(), self.only(~earlier)

    def before(self, at: Any) -> Bools:
        """Which lines `split` puts in the earlier part."""
        if self.lines.time is None:
            raise InputError("The receipts have no time to split them by. Name one with --column time=HEADER.")
        if isinstance(at, float) and 0 < at < 1:
            bought = self.lines.time[self.lines.event == Event.PURCHASE]
            return self.lines.time < np.quantile(bought if len(bought) else self.lines.time, 1 - at, method="higher")
        return self.lines.time < times.moment(at, self._date_order, dated=self.dated)

    @property
    def period(self) -> tuple[str, ...]:
        """The first and last times, in words."""
        ends = () if self.lines.time is None else (self.lines.time.min(), self.lines.time.max())
        return tuple(times.shown(float(end), dated=self.dated) for end in ends)

    def only(self, lines: Bools) -> "Receipts":
        """Some of the lines, with the same lists of products and customers."""
        part = copy(self)
        part.lines = self.lines.take(lines)
        if part.lines.time is not None and len(part):
            part.users, part.items = (replace(side, until=part.lines.time.max()) for side in (self.users, self.items))
        for cached in ("net", "sales"):
            vars(part).pop(cached, None)
        return part

    def __len__(self) -> int:
        return len(self.lines)

    def __repr__(self) -> str:
        return f"Receipts({len(self):,} lines, {len(self.users):,} users, {len(self.items):,} items)"

    def _without_unseen_items(self) -> "Receipts":
        kept = np.bincount(self.lines.item, minlength=len(self.items)) > 0
        kept[: len(self.items.given or ())] = True
        self.items = self.items.only(kept)
        self.lines = replace(self.lines, item=(np.cumsum(kept, dtype=np.int32) - 1)[self.lines.item])
        return self

    def _count(self, found: Mapping[str, Any]) -> None:
        """Notes the lines that are no evidence of taste."""
        counts = {
            "without a customer, used only for prices": (found["user"] < 0) & (found["item"] >= 0),
            "without an item, skipped": found["item"] < 0,
            "of returns, set against earlier purchases": found["event"] == Event.RETURN,
            "with no units, or of an event that shows no interest, skipped": found["event"] == Event.OTHER,
        }
        self.notes += [f"{counted(int(lines.sum()), 'line')} {what}." for what, lines in counts.items() if lines.any()]


def _tables(
    frames: Mapping[str, Any], headers: Mapping[str, str], decimal: str | None, beside: Sequence[Table]
) -> tuple[dict[str, list[Table]], dict[str, str]]:
    """Under our names, and the name that each header now has."""
    tables = {
        role: [
            frame if isinstance(frame, Table) else Table.from_frame(role, frame).written_in(decimal, headers)
            for frame in group
            if frame is not None
        ]
        for role, group in frames.items()
    }
    given = [table for group in tables.values() for table in group]
    require_headers([*given, *beside], {name: header for name, header in headers.items() if header})
    refuse_unclear(tables, headers)
    named = {role: [recognised(table, role, headers) for table in group] for role, group in tables.items()}
    names = {id(column): name for group in named.values() for table in group for name, column in table.columns.items()}
    return named, {old: names.get(id(column), old) for table in given for old, column in table.columns.items()}


def _files(paths: Iterable[PathLike], lists: Iterable[Path]) -> list[Path]:
    """Each file once. A folder or a pattern leaves out the lists of products and customers."""
    others, files = {path.resolve() for path in lists}, dict[Path, Path]()
    for path in map(Path, paths):
        found = [path]
        if path.is_dir() and path.suffix != ".parquet":
            found = [file for file in sorted(path.iterdir()) if unzipped_name(file).suffix in SUFFIXES]
            found = [file for file in found if not file.name.startswith((".", "~$", "_"))]
            found = [file for file in found if file.resolve() not in others and file.stem.lower() != "readme"]
            if not found:
                raise InputError(f"{path} holds no {listed(SUFFIXES)} files. Name the receipts.")
        elif not path.exists():
            found = [file for file in map(Path, sorted(glob(str(path)))) if file.resolve() not in others] or found
        stems = Counter((file.parent, unzipped_name(file).stem) for file in found)
        if twice := [file.name for file in found if stems[file.parent, unzipped_name(file).stem] > 1]:
            raise InputError(f"{path} has {listed(twice[:2])}, which may hold the same lines. Name the files to read.")
        files |= {file.resolve(): file for file in found}
    return list(files.values())


def _registered(key: str, parts: list[Table], given: list[Table]) -> tuple[Register, Any]:
    codes, names = parsing.joined_labels(parts, key)
    register, place = Register.of(key, given[0] if given else None, names)
    return register, np.append(place, -1).astype(np.int32)[codes]


def _in_order(found: Mapping[str, Any]) -> Ints:
    """The lines that count, by user, item, time and event."""
    order = np.flatnonzero((found["item"] >= 0) & (found["event"] != Event.OTHER))
    moment = pd.factorize(found["time"], sort=True)[0] if "time" in found else 0
    order = order[rising((moment * len(Event) + found["event"].astype(np.int64))[order])]
    pair = (found["user"].astype(np.int64) + 1) * (int(found["item"].max()) + 1) + found["item"]
    return np.asarray(order[rising(pair[order])])
