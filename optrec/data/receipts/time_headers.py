"""Which columns say when a line was written: a date, a time of day beside it, or the parts of a date."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from optrec.core.errors import InputError, listed
from optrec.data import ids
from optrec.data.receipts import cells, times
from optrec.data.receipts.mapped import MappedTable
from optrec.data.table import Table

_OCCASION = "(order|invoice|transaction|purchase|sale|event)?"
_DATE = f"{_OCCASION}(timestamp|datetime|date)|createdat"
_TIME = f"{_OCCASION}time"
_SHORT = (
    "(order(ed)?|invoice|transaction|trans|txn|tran|t|purchased?|sales?|sold|event|created|placed|business|receipt"
    "|date|dat|dt|ds|day|ts|time|stamp|at|on|of|utc|gmt|local|datum|fecha|yearmonthday)+"
)
"""Headers made of these words count only if their cells are written like dates."""
_OTHER_DATES = (
    "ship|deliver|dispatch|birth|dob|due|expir|updat|modif|regist|sign|join|since|first|last|releas|launch|return"
    "|refund|cancel|void|load|ingest|export|start|end|best"
)
_DATE_PARTS = ("year", "month", "day")
_SAMPLE_ROWS = 500


def with_times(found: MappedTable) -> MappedTable:
    """With the `time`, and any `time_of_day` or shop's own `day` beside it."""
    if not found.is_open("time") and "time" not in found:
        return found
    if "time" not in found:
        found = _with_composed_date(found)
    columns = found.table.columns
    unused = found.unused()
    timed = sorted(cells.headers_like(unused, _TIME), key=lambda header: header != "time")
    clocks = [header for header in timed if times.is_clock(columns[header])]
    dates = cells.headers_like(unused, _DATE)
    short = [header for header in cells.headers_like(unused, _SHORT) if header not in dates + timed]
    short = [header for header in short if cells.holds_dates(columns[header])]
    best = list(found.headers.get("time", dates))
    if clocks and (best or short):
        return found.using("time", _only(found, best or short)).using(times.TIME_OF_DAY, clocks[0])
    candidates = list(dict.fromkeys(best + dates + timed + short))
    pair = _time_and_day(found.table, *candidates[:2]) if len(candidates) > 1 and len(best) <= 2 else None
    if pair and (found.is_open("time") or pair[0] == best[0]):
        return found.using("time", pair[0]).using(times.DAY, pair[1])
    if not candidates:
        _refuse_unused_dates(found)
        return found
    return found.using("time", _only(found, best or cells.headers_like(timed, "time") or timed or short))


def _only(found: MappedTable, headers: list[str]) -> str:
    if len(headers) > 1:
        raise InputError(
            f"{found.table.source}: {listed(headers)} could each be the time. Choose one with --column time=HEADER."
        )
    return headers[0]


def _with_composed_date(found: MappedTable) -> MappedTable:
    """Data lakes are often partitioned as year=2026/month=3/day=31."""
    table = found.table
    if not all(part in table and cells.holds_numbers(table.columns[part]) for part in _DATE_PARTS):
        return found
    if cells.headers_like(table.columns, _DATE):
        return found
    parts = [pc.utf8_lpad(ids.text(table.columns[part]), 2, "0") for part in _DATE_PARTS]
    date = pc.binary_join_element_wise(*parts, pa.scalar("-", pa.large_string()))
    return replace(found, table=table.with_columns({"-".join(_DATE_PARTS): date}))


def _time_and_day(table: Table, first: str, second: str) -> tuple[str, str] | None:
    """If one column holds the days of the other's times, perhaps in another zone: the times, and then the days."""
    rows = np.arange(0, len(table), len(table) // _SAMPLE_ROWS + 1)
    read = {}
    for header in (first, second):
        sample = Table(table.source, {"time": table.columns[header].take(rows)}, table.lines[rows])
        try:
            read[header] = times.read_times([sample], None)
        except InputError:
            return None
    for time, day in ((first, second), (second, first)):
        if read[time].date is None or read[day].date is None or (read[day].days % 1).any():
            continue
        # Zones run from 12 hours behind UTC to 14 ahead.
        since_midnight = read[time].days - read[day].days
        in_any_zone = ((since_midnight >= -14 / 24) & (since_midnight < 36 / 24)).all()
        if (in_any_zone and (read[time].days % 1).any()) or not since_midnight.any():
            return time, day
    return None


def _refuse_unused_dates(found: MappedTable) -> None:
    """Without the time, all that a customer ever bought may be taken for one basket."""
    for header in found.unused():
        column = found.table.columns[header]
        written = pa.types.is_temporal(column.type) or cells.mostly_match(column, r"^\d{1,4}[./-]\d\d?[./-]\d\d")
        if written and not re.search(_OTHER_DATES, header) and cells.holds_dates(column):
            choices = {found.option("time", header): "it is when the line was sold", found.option("time"): "it is not"}
            raise InputError(found.question(f"{header} may be the time.", choices))
