"""Dates as people write them, as days since 1970. Plain small numbers, such as weeks, stay as they are."""

import warnings
from contextlib import suppress
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from optrec.core.arrays import Bools, Floats
from optrec.core.errors import InputError, suggest
from optrec.data import ids
from optrec.data.table import Table

ORDERS = ("day-first", "month-first", "year-first")
TIME_OF_DAY = "time_of_day"
DAY = "shop_day"
"""A column of dates beside the times, which says on which of the shop's days each line was sold."""
_SHORT_DATE = r"^(?P<first>\d{1,2})(?P<mark>[./-]) ?(?P<second>\d{1,2})[./-] ?(?P<third>\d{4}|\d\d)\b,?(?P<rest>.*)$"
_GROUPS_BY_ORDER = {
    "day-first": {"day": "first", "month": "second", "year": "third"},
    "month-first": {"month": "first", "day": "second", "year": "third"},
    "year-first": {"year": "first", "month": "second", "day": "third"},
}
"""Which group of `_SHORT_DATE` holds each part of the date."""
_CLOCK = (
    r"(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:\.\d+)?))?\p{Zs}?(?P<half>(?i:[ap]m))?"
    r" ?(?P<utc>Z|UTC|GMT)?(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?$"
)
_HAS_DAY = r"\d{4}\D+\d{1,2}\D+\d|\d{8}|^\d{4}-\d\d$|(?i:jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec).*\d"
_DAY = 86_400


class Times(NamedTuple):
    days: Floats
    date: Floats | None
    """The day where each line was written, whatever its zone. None for plain numbers, whose unit is the shop's own."""
    order: str | None = None
    """Of a date such as 1/2/2026, if that is known."""
    offset: Floats | None = None
    """How far each time's zone is ahead of UTC, in days. It is NaN, or None for all, where there is no zone."""


class _Written(NamedTuple):
    """A column of text: its dates, of which few differ, and the time of day and any zone's offset, in days."""

    dates: pa.DictionaryArray
    clock: Floats
    offset: Floats

    @classmethod
    def of(cls, column: pa.Array) -> _Written:
        spelt = pc.dictionary_encode(column)
        text = ids.text(spelt.dictionary)
        row = spelt.indices.to_numpy()
        parts = pc.extract_regex(text, f"^(?P<date>.*?)(?:,? +|T){_CLOCK}")
        dates = pc.dictionary_encode(pc.coalesce(pc.struct_field(parts, "date"), text))
        clock, offset = _clock(parts)
        return cls(dates.take(row), clock[row], offset[row])


def is_clock(column: pa.Array) -> bool:
    return not pa.types.is_nested(column.type) and _times_of_day(column[:99]).null_count < len(column[:99])


def _times_of_day(column: pa.Array) -> pa.StructArray:
    """The pattern's groups. A database may put a dummy date before a time, and a till its zone's name after it."""
    if pa.types.is_duration(column.type):
        column = column.cast(pa.duration("ms"), safe=False).cast("int64").cast(pa.timestamp("ms"))
    text = pc.replace_substring_regex(ids.text(column), r"^(1899|1900|1970)-\d\d-\d\d[ T]| [A-Z]{2,3}T$", "")
    return pc.extract_regex(text, f"^{_CLOCK}")


def read_times(tables: list[Table], order: str | None, zone: str | None = None) -> Times:
    """The `time` column of all the files together, since one day's file cannot show which number is the month.

    Times that have a zone are given in UTC, or else on the clock of the shop's `zone`.
    """
    if order not in (None, *ORDERS):
        raise InputError(f"dates is {order!r}. {suggest(str(order), ORDERS)}")
    for table in tables:
        if len(blank := np.flatnonzero(ids.is_blank(table.columns["time"]))):
            raise table.fault(blank, "time is empty. Fill it in, or remove the row.")
    texts = {table: table.columns["time"] if _is_text(table) else _unpacked(table, order) for table in tables}
    written = {table: _Written.of(text) for table, text in texts.items() if text is not None}
    order = order or _order({table: column.dates for table, column in written.items()})
    parts = [_from_text(table, written[table], order) if table in written else _from_values(table) for table in tables]
    is_dated = [part.date is not None for part in parts]
    if any(is_dated) and not all(is_dated):
        dated = tables[is_dated.index(True)].source
        plain = tables[is_dated.index(False)].source
        raise InputError(f"time holds dates in {dated} but plain numbers in {plain}. Write both in one way.")
    if not any(is_dated):
        return Times(np.concatenate([part.days for part in parts]), None, order)
    parts = [_with_time_of_day(table, part) for table, part in zip(tables, parts, strict=True)]
    if zone is not None:
        parts = [_in_zone(part, zone) for part in parts]
    else:
        parts = [_on_the_shops_days(table, part, order) for table, part in zip(tables, parts, strict=True)]
    days = np.concatenate([part.days for part in parts])
    date = np.concatenate([part.date for part in parts if part.date is not None])
    if all(part.offset is not None and not part.offset.any() for part in parts):
        date = np.floor(days - _start_of_day(days))
    return Times(days, date, order)


def moment(when: Any, order: str | None, zone: str | None, *, dated: bool) -> float:
    """A time that the user names, on the scale of the receipts."""
    table = Table("the time given", {"time": pa.array([str(when)], pa.large_string())}, np.ones(1, dtype=np.int64))
    with suppress(InputError):
        found = read_times([table], order, zone)
        is_date = found.date is not None
        if is_date == dated:
            return float(found.days[0])
    form = "a date such as 2026-03-31" if dated else "a number, as in the receipts' time column"
    raise InputError(f"{when!r} is no time in these receipts. Give {form}.")


def shown(days: float, *, dated: bool) -> str:
    if not dated:
        return f"{days:g}"
    return str(np.datetime64(round(days * _DAY), "s")).replace("T", " ").removesuffix(" 00:00:00")


def _is_text(table: Table) -> bool:
    column = table.columns["time"]
    numeric = r"^\s*-?\d+([.,]\d+)?(e\+?\d+)?\s*$"
    return pa.types.is_large_string(column.type) and not pc.all(pc.match_substring_regex(column[:99], numeric)).as_py()


def _clock(parts: pa.StructArray) -> tuple[Floats, Floats]:
    """The time of day and the zone's offset, in days, from the pattern's groups. They are 0 and NaN if not written."""

    def group(name: str) -> pa.Array:
        return pc.struct_field(parts, name).fill_null("")

    def number(name: str) -> Floats:
        return np.asarray(pc.utf8_lpad(group(name), 1, "0").cast("double").to_numpy())

    def starts_with(name: str, mark: str) -> Bools:
        return np.asarray(pc.starts_with(group(name), mark, ignore_case=True).to_numpy(zero_copy_only=False))

    hour = number("hour")
    hour = np.where(starts_with("half", "a"), hour % 12, hour)
    hour = np.where(starts_with("half", "p"), hour % 12 + 12, hour)
    clock = (3_600 * hour + 60 * number("minute") + number("second")) / _DAY
    zoned = pc.or_(pc.not_equal(group("utc"), ""), pc.not_equal(group("sign"), "")).to_numpy(zero_copy_only=False)
    sign = np.where(starts_with("sign", "-"), -1, 1)
    offset = sign * (number("hours") + number("minutes") / 60) / 24
    return clock, np.where(zoned, offset, np.nan)


def _with_time_of_day(table: Table, times: Times) -> Times:
    if TIME_OF_DAY not in table or (times.days != times.date).any():
        return times
    spelt = pc.dictionary_encode(table.columns[TIME_OF_DAY], null_encoding="encode")
    row = spelt.indices.to_numpy()
    clock, offset = _clock(_times_of_day(spelt.dictionary))
    return _at(times.days, clock[row], offset[row])


def _at(days: Floats, clock: Floats, offset: Floats) -> Times:
    """From dates as they were written, and the time of day and any zone's offset beside each."""
    if np.isnan(offset).all():
        return Times(_in_milliseconds(days + clock), np.floor(days))
    return Times(_in_milliseconds(days + clock - np.nan_to_num(offset)), np.floor(days), offset=offset)


def _in_zone(times: Times, zone: str) -> Times:
    """A time without a zone is taken to be on the shop's clock already."""
    try:
        shop = ZoneInfo(zone)
    except ZoneInfoNotFoundError, ValueError, OSError:
        raise InputError(f"There is no time zone {zone!r}. Give one such as America/New_York.") from None
    if times.offset is None:
        return times
    stamps = pd.to_datetime(np.rint(times.days * _DAY * 1000).astype(np.int64), unit="ms", utc=True)
    local = _days(stamps.tz_convert(shop).tz_localize(None).to_numpy())
    return _dated(np.where(np.isnan(times.offset), times.days, local))


def _on_the_shops_days(table: Table, times: Times, order: str | None) -> Times:
    """A date beside the time, such as a data lake's partition key, is the shop's own unless it only repeats UTC's."""
    if DAY not in table:
        return times
    column = table.columns[DAY]
    rows = np.flatnonzero(~ids.is_blank(column))
    dates = Table(table.source, {"time": column.take(rows)}, table.lines[rows])
    date = np.floor(times.days)
    date[rows] = np.floor(read_times([dates], order).days)
    return times if (date == np.floor(times.days)).all() else Times(times.days, date)


def _start_of_day(days: Floats) -> float:
    """When a shop's day starts, as a share of the day, for times that are only known in UTC.

    Midnight in UTC may fall within opening hours. The day then starts in the quietest hours, which are the night.
    """
    lines = np.bincount((days % 1 * 24).astype(np.int64), minlength=24)
    around = np.sum([np.roll(lines, shift) for shift in (-1, 0, 1, 2)], axis=0)  # within two hours of each full hour
    if not (lines[:2].any() and lines[-2:].any()) or around.min() > around[0] / 4:
        return 0
    quietest = np.flatnonzero(around == around.min())
    return float(quietest[len(quietest) // 2] / 24)


def _unpacked(table: Table, order: str | None) -> pa.Array | None:
    """Numbers such as 31032026 as dates with slashes."""
    if pa.types.is_temporal(table.columns["time"].type):
        return None
    numbers = table.numbers("time")
    if 1e6 < numbers.min() <= numbers.max() < 32e6 and ((numbers % 1e4 >= 1970) & (numbers % 1e4 < 2100)).all():
        digits = 8
    elif 1e4 < numbers.min() <= numbers.max() < 1e6 and _has_six_digit_dates(table, order):
        digits = 6
    else:
        return None
    return pc.replace_substring_regex(pc.utf8_lpad(ids.text(pa.array(numbers)), digits, "0"), "^(..)(..)", r"\1/\2/")


def _has_six_digit_dates(table: Table, order: str | None) -> bool:
    """Only a date has a leading zero. A spreadsheet's day numbers stay such if their middle digits are no month."""
    text = ids.text(table.columns["time"])
    numbers = table.numbers("time")
    if pc.any(pc.match_substring_regex(text, r"^0\d{5}$")).as_py():
        return True
    if order is None:
        return False
    middle = numbers // 100 % 100
    largest_middle = 31 if order == "month-first" else 12
    return not _are_spreadsheet_days(numbers) or bool(((middle >= 1) & (middle <= largest_middle)).all())


def _are_spreadsheet_days(numbers: Floats) -> bool:
    """From 1970 to 2099."""
    return bool(25_569 <= numbers.min() <= numbers.max() < 73_050)


def _dated(days: Floats) -> Times:
    return Times(days, np.floor(days))


def _from_values(table: Table) -> Times:
    column = table.columns["time"]
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        days = _days(column.to_numpy(zero_copy_only=False))
        if not getattr(column.type, "tz", None):
            return _dated(days)
        local = _days(pc.local_timestamp(column).to_numpy(zero_copy_only=False))
        return Times(days, np.floor(local), offset=local - days)
    numbers = table.numbers("time")
    if len(endless := np.flatnonzero(np.isinf(numbers))):
        raise table.fault(endless, "time is <time>. Write it like 2026-03-31.")
    for digits, form in ((8, "%Y%m%d"), (12, "%Y%m%d%H%M"), (14, "%Y%m%d%H%M%S")):
        if 19 * 10 ** (digits - 2) < np.median(numbers) < 21 * 10 ** (digits - 2):
            distinct, spelling = np.unique(numbers.astype(np.int64), return_inverse=True)
            stamps = pd.to_datetime(distinct.astype(str), format=form, errors="coerce").to_numpy()[spelling]
            if len(wrong := np.flatnonzero(np.isnat(stamps))):
                raise table.fault(wrong, "time is <time>, which is not a date like the others.")
            return _dated(_days(stamps))
    if (most := numbers.max()) >= 1e8:  # Unix time, in seconds or in any thousandth of them
        days = numbers / 1000 ** int(np.log10(most / 1e8) // 3) / _DAY
        return Times(days, np.floor(days), offset=np.zeros(len(days)))
    return _dated(numbers - 25_569) if _are_spreadsheet_days(numbers) else Times(numbers, None)


def _short_dates(spellings: pa.Array) -> pd.DataFrame:
    """The parts of each spelling such as 31/3/2026, and missing values for any other."""
    parts = pc.extract_regex(ids.text(spellings), _SHORT_DATE)
    frame: pd.DataFrame = pa.table(parts.flatten(), [field.name for field in parts.type]).to_pandas()
    return frame


def _is_iso(dates: pa.DictionaryArray) -> bool:
    return bool(pc.all(pc.match_substring_regex(dates.dictionary, r"^(19|20)\d\d-\d\d-\d\d$")).as_py())


def _order(spelt: dict[Table, pa.DictionaryArray]) -> str | None:
    """Whether the day or the month comes first. A number above 12 settles it, and so do dots."""
    dates = {table: _short_dates(column.dictionary) for table, column in spelt.items() if not _is_iso(column)}
    if not dates:
        return None
    first, second, third = pd.concat(dates.values())[["first", "second", "third"]].astype(float).T.to_numpy()
    if (second > 12).any() and not (first > 12).any():
        return "month-first"
    # Days vary more than years do.
    year_first = not (second > 12).any() and not (third > 31).any() and len(np.unique(third)) > len(np.unique(first))
    if year_first:
        advice = "which could have the year first. Say which with --dates year-first, day-first or month-first."
        for table, parts in dates.items():
            _refuse(table, spelt[table], parts["mark"].isin(["/", "-"]).to_numpy(), advice)
    if (first > 12).any():
        return "day-first"
    for table, parts in dates.items():
        unclear = parts["mark"].isin(["/", "-"]) & (parts["first"].astype(float) != parts["second"].astype(float))
        advice = "which could have the day or the month first. Say which with --dates day-first or --dates month-first."
        _refuse(table, spelt[table], unclear.to_numpy(), advice)
    return None


def _from_text(table: Table, written: _Written, order: str | None) -> Times:
    column = written.dates
    if _is_iso(column):
        with suppress(pa.ArrowInvalid):  # the slower way says which date is wrong
            days = column.dictionary.cast(pa.date32()).cast(pa.int32()).to_numpy().astype(np.float64)
            return _at(days[column.indices.to_numpy()], written.clock, written.offset)
    text = ids.text(column.dictionary).to_pandas()
    parts = _short_dates(column.dictionary)
    groups = _GROUPS_BY_ORDER[order or "day-first"]
    day = parts[groups["day"]].str.zfill(2)
    month = parts[groups["month"]].str.zfill(2)
    year = parts[groups["year"]].str.zfill(2)
    with_century = ("19" + year).mask(year < "70", "20" + year)
    year = year.mask(year.str.len() == 2, with_century)
    advice = f"but the dates are {order or 'day-first'}. Write all in one way."
    _refuse(table, column, (month.astype(float) > 12).to_numpy(), advice)
    text = (year + "-" + month + "-" + day + parts["rest"]).fillna(text)
    text = text.str.replace(r"\s*(UTC|GMT)([+-]\d)", r"\2", regex=True)  # pandas would take the sign the other way
    text = text.where(text.str.contains(_HAS_DAY))  # a bare time of day would be taken for today
    stamps = pd.Series(pd.NaT, text.index, "datetime64[us, UTC]")
    with warnings.catch_warnings(action="ignore"):  # pandas warns when it has to try one spelling at a time
        for form in ("ISO8601", None, "mixed"):
            if (left := stamps.isna() & text.notna()).any():
                stamps[left] = pd.to_datetime(text[left], format=form, errors="coerce", utc=True).dt.as_unit("us")
    _refuse(table, column, ~(stamps.dt.year >= 1900).to_numpy(), "which is not a date. Write it like 2026-03-31.")
    days = _days(stamps.dt.tz_localize(None).to_numpy())[column.indices.to_numpy()]
    return _at(days, written.clock, written.offset)


def _refuse(table: Table, column: pa.DictionaryArray, spellings: Bools, problem: str) -> None:
    if spellings.any():
        raise table.fault(np.flatnonzero(spellings[column.indices.to_numpy()]), f"time is <time>, {problem}")


def _in_milliseconds(days: Floats) -> Floats:
    """Rounded as `_days` has them, so that one moment is one number however it was written."""
    return np.rint(days * _DAY * 1000) / 1000 / _DAY


def _days(stamps: Any) -> Floats:
    return np.asarray(stamps.astype("datetime64[ms]").astype(np.int64) / 1000 / _DAY)
