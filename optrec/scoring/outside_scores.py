"""Calibrates another recommender's scores on the receipts that followed them."""

from typing import Any

import numpy as np

from optrec.core.arrays import Bools, Ints
from optrec.core.errors import InputError, counted
from optrec.core.location import PATH_TYPES
from optrec.data import ids
from optrec.data.instance import unique_order
from optrec.data.read_options import ReadOptions
from optrec.data.reading import read_table
from optrec.data.receipts.headers import recognised
from optrec.data.receipts.receipts import Receipts
from optrec.data.table import Table
from optrec.scoring.calibration import LEAST_HITS, Calibration


def calibrate(scores: Any, receipts: Any) -> Calibration:
    """A curve from scores to probabilities of purchase, for these scores and for later ones of the same recommender.

    `scores` has `user`, `item` and `score`. `receipts` must hold only what happened after the scores were made.
    """
    table, later = scores_table(scores, ReadOptions()), Receipts.of(receipts)
    user, item = positions(table, later)
    shopped = np.isin(user, later.sales.user)
    hit = were_bought(user, item, later)[shopped]
    if hit.sum() < LEAST_HITS:
        raise InputError(
            f"The later receipts have {counted(int(hit.sum()), 'purchase')} of what {table.source} offers, and "
            f"calibration needs {LEAST_HITS}. Give a longer period, and check that the ids match."
        )
    values = table.numbers("score")[shopped]
    if values[hit].mean() <= values.mean():
        raise InputError(
            f"Higher scores in {table.source} were bought no more often. If the lowest is best, negate them."
        )
    return Calibration.fit(values, hit)


def scores_table(scores: Any, options: ReadOptions) -> Table:
    if isinstance(scores, PATH_TYPES):
        scores = read_table(scores, options, "scores")
    table = scores if isinstance(scores, Table) else Table.from_frame("scores", scores)
    table = recognised(table, "scores", options.headers)
    table.require("user", "item", "score")
    if len(endless := np.flatnonzero(np.isinf(table.numbers("score")))):
        raise table.fault(endless, "score is <score>. Write a finite number.")
    user, item = table.labels("user"), table.labels("item")
    unique_order(
        table, (user.codes + 1) * (len(item.names) + 1) + item.codes + 1, "this pair is also in row {}. Keep one."
    )
    return table


def positions(table: Table, receipts: Receipts) -> tuple[Ints, Ints]:
    return ids.find(table.columns["user"], receipts.users.ids), ids.find(table.columns["item"], receipts.items.ids)


def were_bought(user: Ints, item: Ints, receipts: Receipts) -> Bools:
    sales, items = receipts.sales, len(receipts.items)
    return (item >= 0) & np.isin(user * items + item, sales.user.astype(np.int64) * items + sales.item)
