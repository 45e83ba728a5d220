"""What the receipts' spare columns, such as a description or a segment, say of each product or customer."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from optrec.core.arrays import Bools, Codes, Floats, Ints
from optrec.data import ids
from optrec.data.receipts.lines import Event, Lines
from optrec.data.receipts.parsing import MEASURES, stacked
from optrec.data.table import Table


class AttributeHistory(NamedTuple):
    """A column's value on the latest and the first line of each product or customer, with those lines' times."""

    latest: pa.Array
    latest_time: Floats
    first: pa.Array
    first_time: Floats

    def only(self, kept: Bools) -> AttributeHistory:
        return AttributeHistory(
            self.latest.filter(kept), self.latest_time[kept], self.first.filter(kept), self.first_time[kept]
        )

    def until(self, time: float) -> pa.Array:
        """The latest value if it was seen by this time, or else the first value if that was, or else null."""
        early = pc.if_else(self.first_time <= time, self.first, pa.scalar(None, self.first.type))
        return pc.if_else(self.latest_time <= time, self.latest, early)


def spare_columns(parts: Sequence[Table]) -> dict[str, pa.ChunkedArray]:
    """The columns that have no meaning of ours, over all the files."""
    return stacked(parts, without={"user", "item", "basket", "time", "event", *MEASURES})


def attribute_histories(
    spare: dict[str, pa.ChunkedArray], lines: Lines, order: Ints, owner: Codes, owners: int
) -> dict[str, AttributeHistory]:
    """The history of each spare column. `order` has each line's row in them, and `owner` its product or customer."""
    if not spare:
        return {}
    time = np.zeros(len(lines)) if lines.time is None else lines.time
    # Other lines may have a remark where the name should be, so a customer's purchase comes before any of them.
    is_purchase = (lines.user >= 0) & (lines.event == Event.PURCHASE)
    rank = np.where(is_purchase, np.ptp(time) + 1, 0)

    def latest_and_first(rank: Floats) -> tuple[Ints, Ints]:
        return _best_lines(rank + time, owner, owners), _best_lines(rank - time, owner, owners)

    def values(column: pa.ChunkedArray, line: Ints) -> pa.Array:
        return column.take(pa.array(order[line], mask=line < 0)).combine_chunks()

    among_all_lines = latest_and_first(rank)
    found = {}
    for name, column in spare.items():
        blank = np.concatenate([ids.is_blank(chunk) for chunk in column.chunks])
        latest, first = latest_and_first(np.where(blank[order], np.nan, rank)) if blank.any() else among_all_lines
        found[name] = AttributeHistory(values(column, latest), time[latest], values(column, first), time[first])
    return found


def _best_lines(merit: Floats, owner: Codes, owners: int) -> Ints:
    """Each owner's line of the highest merit, or -1. The extra last place takes the lines whose owner is -1."""
    best = np.full(owners + 1, np.nan)
    line = np.full(owners + 1, -1)
    np.fmax.at(best, owner, merit)
    chosen = np.flatnonzero(merit == best[owner])
    line[owner[chosen]] = chosen
    return line[:-1]
