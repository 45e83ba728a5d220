"""Receipts: who bought or viewed what, with the lists of products and customers."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from optrec.core.arrays import Bools, Codes, Ints, rising
from optrec.core.errors import InputError, counted
from optrec.core.location import PATH_TYPES, Location, PathLike, location
from optrec.data.read_options import ReadOptions
from optrec.data.reading import read_table
from optrec.data.receipts import examples, loading, overlaps, parsing, statuses, times
from optrec.data.receipts.attribute_history import attribute_histories, spare_columns
from optrec.data.receipts.lines import Event, Lines
from optrec.data.receipts.mapped import optional
from optrec.data.receipts.paths import receipt_files
from optrec.data.receipts.register import Register
from optrec.data.table import Labels, Table, column_names


class Receipts:
    """A shop's sales and clicks, checked and ready to score. `Receipts.read` takes files instead of frames.

    Args:
        lines: A DataFrame, or a list of them that may include a table of orders. Lines have `user` and `item`, and
            perhaps `basket`, `time`, `quantity`, `amount`, `price`, `cost`, `profit`, `rating`, `engagement` and
            `event`. `amount` and `profit` are for the whole line; `price` and `cost` are for one unit.
        items: The shop's list of products, with any prices and costs.
        users: The shop's list of customers, with any budgets.
        columns: The header that holds each name, such as `{"item": "SKU"}`. Usual headers are found without it.
        decimal: The decimal mark, "." or ",", of text such as `1,234`.
        dates: "day-first", "month-first" or "year-first", for dates such as 1/2/26.
        timezone: The shop's time zone, such as "America/New_York".
        currency: If there are several, the one whose rows give the prices.
        skip_status: Statuses that mean no sale, besides the usual ones such as "cancelled".
        beside: Other tables, whose headers `columns` may also name.

    Raises:
        InputError: A table is wrong, or the meaning of a column is unclear. The message lists the choices.

    Example:
        >>> import pandas as pd
        >>> lines = pd.DataFrame({"user": ["ann", "ann", "bob"], "item": ["tea", "jam", "tea"], "price": [3, 4, 3]})
        >>> optrec.Receipts(lines)
        Receipts(3 lines, 2 users, 2 items)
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
        timezone: str | None = None,
        currency: str | None = None,
        skip_status: str | Collection[str] = (),
        beside: Sequence[Table] = (),
    ) -> None:
        headers = column_names(columns)
        frames = lines if isinstance(lines, (list, tuple)) else [lines]
        tables = [_table("receipts", frame, decimal, headers) for frame in frames if frame is not None]
        given = {"items": items, "users": users}
        lists = {role: _table(role, frame, decimal, headers) for role, frame in given.items() if frame is not None}
        skipped = [skip_status] if isinstance(skip_status, str) else list(map(str, skip_status))
        loaded = loading.load(tables, lists, headers, beside, currency, skipped)
        parts = loaded.parts
        self.files: tuple[Location, ...] = ()
        self.notes = list(dict.fromkeys(note for table in (*parts, *loaded.lists.values()) for note in table.notes))
        """How the input was read, and what was left out."""
        self.dated = False
        """Whether times are days since 1970, and not numbers of the shop's own."""
        self._date_order = dates
        self._timezone = timezone
        labels = {key: parsing.joined_labels(parts, key) for key in ("user", "item")}
        found: dict[str, Any] = parsing.measures(parts) | self._when(parts)
        found |= {key: labels[key].codes for key in labels}
        kept = self._kept(found, loaded)
        self.users, found["user"] = _registered("user", labels["user"], kept, loaded.lists.get("users"))
        self.items, found["item"] = _registered(
            "item", labels["item"], kept, loaded.lists.get("items"), loaded.withdrawn
        )
        if not ((found["user"] >= 0) & (found["item"] >= 0)).any():
            raise InputError(f"{parts[0].source}: no line has both a user and an item. Check those columns.")
        if ((found["event"] == Event.OTHER) | (found["item"] < 0)).all():
            raise InputError(f"{parts[0].source}: every line has no units, or an event that shows no interest.")
        self._describe(found, kept, loaded)
        order = _in_order(found)
        self.lines = Lines(**{name: found.pop(name)[order] for name in list(found)})
        """Every line, returns included."""
        spare = spare_columns(parts)

        def described(register: Register, owner: Codes) -> Register:
            histories = attribute_histories(spare, self.lines, order, owner, len(register))
            return replace(register, aliases=loaded.aliases, attribute_histories=histories)

        self.users = described(self.users, self.lines.user)
        self.items = described(self.items, self.lines.item)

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
        timezone: str | None = None,
        currency: str | None = None,
        skip_status: str | Collection[str] = (),
        beside: Sequence[Table] = (),
    ) -> Receipts:
        """Reads receipts from files, in any of the formats that `optrec.read` takes.

        Args:
            paths: One or more files, folders of files, or patterns such as `sales-*.csv`. They may be URLs.
            items: The file with the list of products.
            users: The file with the list of customers.
            separator: The character between columns, or "tab". By default it is detected.
            encoding: The encoding of files that are not UTF-8, such as "cp1251".
            columns, decimal, dates, timezone, currency, skip_status, beside: As in `Receipts`.

        Returns:
            The receipts. Their `notes` say how the columns were read, and which lines were left out.

        Example:
            >>> from optrec import synthetic
            >>> synthetic.receipts(users=5, items=8, lines=100).lines.to_csv("sales.csv", index=False)
            >>> optrec.Receipts.read("sales.csv")
            Receipts(... lines, ... users, ... items)
        """
        options = ReadOptions(decimal, separator, encoding, column_names(columns))
        lists = {role: location(file) for role, file in (("items", items), ("users", users)) if file is not None}
        files = receipt_files([paths] if isinstance(paths, PATH_TYPES) else paths, lists.values())
        given: dict[str, Any] = {role: _read(file, options, role) for role, file in lists.items()}
        given |= {"columns": columns, "dates": dates, "timezone": timezone}
        given |= {"currency": currency, "skip_status": skip_status, "beside": beside}
        receipts = cls([_read(file, options, "receipts") for file in files], **given)
        receipts.files = tuple(file.absolute() for file in (*files, *lists.values()))
        pa.default_memory_pool().release_unused()
        return receipts

    @classmethod
    def of(cls, source: Any) -> Receipts:
        """From whatever a function was given: Receipts, paths or frames."""
        if isinstance(source, cls):
            return source
        first = source[0] if isinstance(source, (list, tuple)) and source else source
        return cls.read(source) if isinstance(first, PATH_TYPES) else cls(source)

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
        """A row for each purchase by a known customer, net of returns, with its ids, time and basket number."""
        columns = {name: pa.array(data) for name, data in self.sales.columns().items() if name != "event"}
        columns |= {side.key: side.ids.take(columns[side.key]) for side in (self.users, self.items)}
        columns["basket"] = pa.array(self.sales.baskets())
        if self.dated and self.sales.time is not None:
            columns["time"] = pa.array(np.rint(self.sales.time * 86_400_000).astype("datetime64[ms]"))
        frame: pd.DataFrame = pa.table(columns).to_pandas()
        return frame

    def split(self, at: Any) -> tuple[Receipts, Receipts]:
        """Splits the receipts in time, to fit on one part and judge on the other.

        Each part nets only its own returns, and the earlier one knows no product that only the later shows.

        Args:
            at: A time, such as "2026-03-31", or the share of the purchases to hold out, such as 0.2.

        Returns:
            The lines before that time, and the rest.

        Example:
            >>> import pandas as pd
            >>> days = ["2026-01-05", "2026-02-05", "2026-03-05"]
            >>> receipts = optrec.Receipts(pd.DataFrame({"user": "ann", "item": "tea", "time": days}))
            >>> earlier, later = receipts.split("2026-03-01")
            >>> len(earlier), len(later)
            (2, 1)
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
            moments = bought if len(bought) else self.lines.time
            return self.lines.time < np.quantile(moments, 1 - at, method="higher")
        return self.lines.time < times.moment(at, self._date_order, self._timezone, dated=self.dated)

    @property
    def period(self) -> tuple[str, ...]:
        """The first and last times, in words."""
        ends = () if self.lines.time is None else (self.lines.time.min(), self.lines.time.max())
        return tuple(times.shown(float(end), dated=self.dated) for end in ends)

    def only(self, lines: Bools) -> Receipts:
        """Some of the lines, with the same lists of products and customers."""
        part = copy(self)
        part.lines = self.lines.take(lines)
        if part.lines.time is not None and len(part):
            last = part.lines.time.max()
            part.users = replace(self.users, until=last)
            part.items = replace(self.items, until=last)
        for cached in ("net", "sales"):
            vars(part).pop(cached, None)
        return part

    def __len__(self) -> int:
        return len(self.lines)

    def __repr__(self) -> str:
        return f"Receipts({len(self):,} lines, {len(self.users):,} users, {len(self.items):,} items)"

    def _without_unseen_items(self) -> Receipts:
        kept = np.bincount(self.lines.item, minlength=len(self.items)) > 0
        kept[: len(self.items.given or ())] = True
        self.items = self.items.only(kept)
        self.lines = replace(self.lines, item=(np.cumsum(kept, dtype=np.int32) - 1)[self.lines.item])
        return self

    def _when(self, parts: list[Table]) -> dict[str, Any]:
        """The lines' times and baskets, as far as they have them."""
        found: dict[str, Any] = {}
        basket = parsing.joined_labels(parts, "basket").codes if any("basket" in table for table in parts) else None
        if "time" in parts[0]:
            with optional("time"):
                read = times.read_times(parts, self._date_order, self._timezone)
            found["time"] = read.days
            self._date_order = read.order
            if read.date is not None:
                self.dated = True
                basket = parsing.visits(basket, read.days, read.date)
        if basket is not None:
            found["basket"] = basket.astype(np.int32)
        return found

    def _kept(self, found: dict[str, Any], loaded: loading.Loaded) -> Bools:
        """The lines that are neither cancelled nor repeats. Money in another currency is made blank."""
        cancelled = statuses.with_their_returns(loaded.cancelled, found)
        repeated = overlaps.repeated(found, loaded.parts, cancelled)
        kept = ~(cancelled | repeated)
        self._count(repeated, "also in another of the files, counted once")
        self._count(cancelled & ~repeated, "cancelled, refunded or unpaid, skipped")
        if loaded.foreign.any():
            self._count(loaded.foreign & kept, "in another currency, valued at the prices of the other lines")
            for name in found.keys() & {"amount", "profit", "cost", "order_share"}:
                found[name] = np.where(loaded.foreign, np.nan, found[name])
        return kept

    def _describe(self, found: Mapping[str, Any], kept: Bools, loaded: loading.Loaded) -> None:
        """Notes how the money was read, and the lines that are no evidence of taste."""
        self._count((found["user"] < 0) & (found["item"] >= 0), "without a customer, used only for prices")
        self._count(kept & (found["item"] < 0), "without an item, skipped")
        self._count(kept & (found["event"] == Event.RETURN), "of returns, set against earlier purchases")
        self._count(
            kept & (found["event"] == Event.OTHER), "with no units, or of an event that shows no interest, skipped"
        )
        self.notes += examples.of_a_line(loaded.mapped, found, dated=self.dated)
        self.notes += examples.of_a_product(loaded.lists.get("items"))
        if self.items.withdrawn:
            self.notes.append(
                f"Not offered: {counted(self.items.withdrawn, 'item')} that the list marks as not for sale."
            )

    def _count(self, lines: Bools, what: str) -> None:
        if count := int(lines.sum()):
            self.notes.append(f"{counted(count, 'line')} {what}.")


def _read(file: Location, options: ReadOptions, role: str) -> Table:
    """Any column may be copied into an instance, where a formula's text would pass for its value."""
    table = read_table(file, options, role)
    table.refuse_formulas(table.columns)
    return table


def _table(role: str, frame: Any, decimal: str | None, headers: Mapping[str, str]) -> Table:
    return frame if isinstance(frame, Table) else Table.from_frame(role, frame).written_in(decimal, headers)


def _registered(
    key: str, labels: Labels, kept: Bools, given: Table | None, withdrawn: Bools | None = None
) -> tuple[Register, Any]:
    """The register of those on the kept lines, and each line's place in it. Other lines have -1."""
    codes, names = labels
    if not kept.all():
        codes = np.where(kept, codes, -1)
        seen = np.bincount(codes + 1, minlength=len(names) + 1)[1:] > 0
        codes = np.append(np.cumsum(seen) - 1, -1)[codes]
        names = names.filter(seen)
    register, place = Register.of(key, given, names, withdrawn)
    return register, np.append(place, -1).astype(np.int32)[codes]


def _in_order(found: Mapping[str, Any]) -> Ints:
    """The lines that count, by user, item, time and event."""
    order = np.flatnonzero((found["item"] >= 0) & (found["event"] != Event.OTHER))
    moment = pd.factorize(found["time"], sort=True)[0] if "time" in found else 0
    order = order[rising((moment * len(Event) + found["event"].astype(np.int64))[order])]
    pair = (found["user"].astype(np.int64) + 1) * (int(found["item"].max()) + 1) + found["item"]
    return np.asarray(order[rising(pair[order])])
