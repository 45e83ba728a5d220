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
    """A column's value on each one's latest and first lines that have one, with their times."""

    latest: pa.Array
    latest_time: Floats
    first: pa.Array
    first_time: Floats

    def only(self, kept: Bools) -> AttributeHistory:
        return AttributeHistory(
            self.latest.filter(kept), self.latest_time[kept], self.first.filter(kept), self.first_time[kept]
        )

    def until(self, time: float) -> pa.Array:
        """What may be known by then."""
        early = pc.if_else(self.first_time <= time, self.first, pa.scalar(None, self.first.type))
        return pc.if_else(self.latest_time <= time, self.latest, early)


def spare_columns(parts: Sequence[Table]) -> dict[str, pa.ChunkedArray]:
    """Over all the files."""
    return stacked(parts, without={"user", "item", "basket", "time", "event", *MEASURES})


def attribute_histories(
    spare: dict[str, pa.ChunkedArray], lines: Lines, order: Ints, owner: Codes, owners: int
) -> dict[str, AttributeHistory]:
    """`order` has each line's row in the columns."""
    if not spare:
        return {}
    time = np.zeros(len(lines)) if lines.time is None else lines.time
    # Other lines may have a remark where the name should be, so a customer's purchase comes before any of them.
    rank = ((lines.user >= 0) & (lines.event == Event.PURCHASE)) * (np.ptp(time) + 1)

    def ends(rank: Floats) -> list[Ints]:
        return [_best_lines(merit, owner, owners) for merit in (rank + time, rank - time)]

    found, of_all = {}, ends(rank)
    for name, column in spare.items():
        blank = np.concatenate([ids.is_blank(chunk) for chunk in column.chunks])
        latest, first = ends(np.where(blank[order], np.nan, rank)) if blank.any() else of_all
        values = [column.take(pa.array(order[line], mask=line < 0)).combine_chunks() for line in (latest, first)]
        found[name] = AttributeHistory(values[0], time[latest], values[1], time[first])
    return found


def _best_lines(merit: Floats, owner: Codes, owners: int) -> Ints:
    best, line = np.full(owners + 1, np.nan), np.full(owners + 1, -1)
    np.fmax.at(best, owner, merit)
    chosen = np.flatnonzero(merit == best[owner])
    line[owner[chosen]] = chosen
    return line[:-1]
