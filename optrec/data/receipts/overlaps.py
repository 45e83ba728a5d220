"""Lines that several files repeat, as exports of overlapping periods do."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from optrec.core.arrays import Bools, Floats, Ints, offsets_of
from optrec.data.receipts.lines import Event
from optrec.data.table import Table

_PART = r"(^|[/\\])(part[-.]|data_)\d[^/\\]*$"
"""How Spark, Dask and DuckDB name the parts of one table, in which like lines are not copies."""


def repeated(lines: Mapping[str, Any], files: Sequence[Table], cancelled: Bools) -> Bools:
    """The lines that are not to count, as another file has them too. `lines` runs over all the files.

    Of the files that have a line, one that shows it cancelled counts, or else the one that runs latest.
    Like lines may be a coincidence. They are repeats only if some file has no other lines for their order or, without
    baskets, for their day.
    """
    repeats = np.zeros(len(cancelled), dtype=np.bool_)
    if len(files) < 2 or all(re.search(_PART, table.source) for table in files):
        return repeats
    sizes = [len(table) for table in files]
    time = lines.get("time", np.zeros(len(cancelled)))
    starts = offsets_of(np.array(sizes))[:-1]
    first = np.minimum.reduceat(time, starts)
    last = np.maximum.reduceat(time, starts)
    rows = _in_several_periods(time, first, last)
    if not len(rows):
        return repeats
    recency = np.argsort(np.argsort(last, kind="stable"))
    file = recency[np.searchsorted(starts, rows, side="right") - 1]
    key = _keys(lines, rows)
    rank = pd.Series(file + len(sizes) * cancelled[rows]).groupby(key)
    outranked = (rank.transform("max") % len(sizes)).to_numpy() != file
    shared = pd.Series(outranked).groupby(key).transform("any")
    block = [np.floor(time[rows])]
    if "basket" in lines:
        block.append(lines["basket"][rows])
    confirmed = shared.groupby([file, *block]).transform("all").groupby(block).transform("any")
    repeats[rows[outranked & confirmed.to_numpy()]] = True
    return repeats


def _in_several_periods(time: Floats, first: Floats, last: Floats) -> Ints:
    """The lines whose time lies within the periods of two files or more."""
    first = np.sort(first)
    last = np.sort(last)
    if (first[1:] > last[:-1]).all():
        return np.zeros(0, dtype=np.int64)
    return np.flatnonzero(np.searchsorted(first, time, side="right") - np.searchsorted(last, time) > 1)


def _keys(lines: Mapping[str, Any], rows: Ints) -> Ints:
    """A number that is the same for the copies of a line. In a basket, its quantity may have changed since."""
    event = lines["event"][rows]
    columns = [np.where(event == Event.OTHER, Event.PURCHASE, event)]
    names = ("user", "item", "time", "basket") if "basket" in lines else ("user", "item", "time", "quantity", "amount")
    columns += [lines[name][rows] for name in names if name in lines]
    frame = pd.DataFrame(dict(enumerate(columns)))
    return np.asarray(frame.groupby(list(frame), sort=False, dropna=False).ngroup())
