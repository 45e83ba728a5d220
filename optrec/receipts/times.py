"""Dates as people write them, as days since 1970. Plain small numbers, such as weeks, stay as they are."""

import warnings
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from optrec.arrays import Bools, Floats
from optrec.data import ids
from optrec.data.table import Table
from optrec.errors import InputError, suggest

ORDERS = ("day-first", "month-first")
_SHORT_DATE = r"^(?P<first>\d{1,2})(?P<mark>[./-]) ?(?P<second>\d{1,2})[./-] ?(?P<year>\d{4}|\d\d)\b,?(?P<rest>.*)$"
_HAS_DAY = r"\d{4}\D+\d{1,2}\D+\d|\d{8}|^\d{4}-\d\d$|(?i:jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec).*\d"
_DAY = 86_400


class Times(NamedTuple):
    days: Floats
    dated: bool
    """False for plain numbers, whose unit is the shop's own."""


def read_times(tables: list[Table], order: str | None) -> Times:
    """The `time` column of all the files together, since one day's file cannot show which number is the month."""
    if order not in (None, *ORDERS):
        raise InputError(f"dates is {order!r}. {suggest(str(order), ORDERS)}")
    for table in tables:
        if len(blank := np.flatnonzero(ids.is_blank(table.columns["time"]))):
            raise table.fault(blank, "time is empty. Fill it in, or remove the row.")
    spelt = {table: pc.dictionary_encode(table.columns["time"]) for table in tables if _is_text(table)}
    order = order or _order(spelt)
    parts = [_from_text(table, spelt[table], order) if table in spelt else _from_values(table) for table in tables]
    if len({part.dated for part in parts}) > 1:
        dated, plain = (tables[[part.dated for part in parts].index(kind)].source for kind in (True, False))
        raise InputError(f"time holds dates in {dated} but plain numbers in {plain}. Write both in one way.")
    return Times(np.concatenate([part.days for part in parts]), parts[0].dated)


def moment(when: Any, *, dated: bool) -> float:
    """A time that the user names, on the scale of the receipts."""
    table = Table("the time given", {"time": pa.array([str(when)], pa.large_string())}, np.ones(1, dtype=np.int64))
    with suppress(InputError):
        if (found := read_times([table], None)).dated == dated:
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


def _from_values(table: Table) -> Times:
    column = table.columns["time"]
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        return Times(_days(column.to_numpy(zero_copy_only=False)), dated=True)
    numbers = table.numbers("time")
    if len(endless := np.flatnonzero(np.isinf(numbers))):
        raise table.fault(endless, "time is <time>. Write it like 2026-03-31.")
    least, most = numbers.min(), numbers.max()
    for digits, form in ((8, "%Y%m%d"), (12, "%Y%m%d%H%M"), (14, "%Y%m%d%H%M%S")):
        if 19 * 10 ** (digits - 2) < np.median(numbers) < 21 * 10 ** (digits - 2):
            distinct, spelling = np.unique(numbers.astype(np.int64), return_inverse=True)
            stamps = pd.to_datetime(distinct.astype(str), format=form, errors="coerce").to_numpy()[spelling]
            if len(wrong := np.flatnonzero(np.isnat(stamps))):
                raise table.fault(wrong, "time is <time>, which is not a date like the others.")
            return Times(_days(stamps), dated=True)
    if most >= 1e8:  # Unix time, in seconds or in any thousandth of them
        return Times(numbers / 1000 ** int(np.log10(most / 1e8) // 3) / _DAY, dated=True)
    if 25_569 <= least <= most < 73_050:  # a spreadsheet's day numbers, from 1970 to 2099
        return Times(numbers - 25_569, dated=True)
    return Times(numbers, dated=False)


def _short_dates(spellings: pa.Array) -> pd.DataFrame:
    """The parts of each spelling such as 31/3/2026, and missing values for any other."""
    parts = pc.extract_regex(ids.text(spellings), _SHORT_DATE)
    frame: pd.DataFrame = pa.table(parts.flatten(), [field.name for field in parts.type]).to_pandas()
    return frame


def _order(spelt: dict[Table, pa.DictionaryArray]) -> str:
    """Whether the day comes first. A number above 12 settles it, and so do dots."""
    dates = {table: _short_dates(column.dictionary) for table, column in spelt.items()}
    for part, order in zip(("first", "second"), ORDERS, strict=True):
        if any((parts[part].astype(float) > 12).any() for parts in dates.values()):
            return order
    for table, parts in dates.items():
        open_ = parts["mark"].isin(["/", "-"]) & (parts["first"].astype(float) != parts["second"].astype(float))
        advice = "which could have the day or the month first. Say which with --dates day-first or --dates month-first."
        _refuse(table, spelt[table], open_.to_numpy(), advice)
    return "day-first"


def _from_text(table: Table, column: pa.DictionaryArray, order: str) -> Times:
    text, parts = ids.text(column.dictionary).to_pandas(), _short_dates(column.dictionary)
    day, month = (parts[name].str.zfill(2) for name in (("first", "second")[:: 1 if order == "day-first" else -1]))
    year = parts["year"].mask(parts["year"].str.len() == 2, np.where(parts["year"] < "70", "20", "19") + parts["year"])
    _refuse(table, column, (month.astype(float) > 12).to_numpy(), f"but the dates are {order}. Write all in one way.")
    text = (year + "-" + month + "-" + day + parts["rest"]).fillna(text)
    text = text.str.replace(r"\s*(UTC|GMT)([+-]\d)", r"\2", regex=True)  # pandas would take the sign the other way
    text = text.where(text.str.contains(_HAS_DAY))  # a bare time of day would be taken for today
    stamps = pd.Series(pd.NaT, text.index, "datetime64[us, UTC]")
    with warnings.catch_warnings(action="ignore"):  # pandas warns when it has to try one spelling at a time
        for form in ("ISO8601", None, "mixed"):
            if (left := stamps.isna() & text.notna()).any():
                stamps[left] = pd.to_datetime(text[left], format=form, errors="coerce", utc=True).dt.as_unit("us")
    _refuse(table, column, ~(stamps.dt.year >= 1900).to_numpy(), "which is not a date. Write it like 2026-03-31.")
    return Times(_days(stamps.dt.tz_localize(None).to_numpy())[column.indices.to_numpy()], dated=True)


def _refuse(table: Table, column: pa.DictionaryArray, spellings: Bools, problem: str) -> None:
    if spellings.any():
        raise table.fault(np.flatnonzero(spellings[column.indices.to_numpy()]), f"time is <time>, {problem}")


def _days(stamps: Any) -> Floats:
    return np.asarray(stamps.astype("datetime64[ms]").astype(np.int64) / 1000 / _DAY)
