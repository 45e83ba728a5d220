"""Calibrates another recommender's scores on the receipts that followed them."""

from typing import Any

import numpy as np

from optrec.core.arrays import Bools, Ints
from optrec.core.errors import InputError, counted
from optrec.core.location import PATH_TYPES
from optrec.data import ids
from optrec.data.id_order import unique_order
from optrec.data.read_options import ReadOptions
from optrec.data.reading import read_table
from optrec.data.receipts.headers import recognised
from optrec.data.receipts.receipts import Receipts
from optrec.data.table import Table
from optrec.scoring.calibration import LEAST_HITS, Calibration


def calibrate(scores: Any, receipts: Any) -> Calibration:
    """Learns what another recommender's scores mean as probabilities of purchase.

    Args:
        scores: A DataFrame or file with `user`, `item` and `score`.
        receipts: What happened after the scores were made, and nothing from before: Receipts, a DataFrame or files.

    Returns:
        A curve to call with these scores, or with later ones from the same recommender.

    Example:
        >>> import pandas as pd
        >>> scores = pd.DataFrame({"user": range(100)}).merge(
        ...     pd.DataFrame({"item": ["tea", "jam"], "score": [4.0, 1.0]}), how="cross"
        ... )
        >>> later = pd.DataFrame({"user": range(100), "item": ["tea"] * 70 + ["jam"] * 30})
        >>> optrec.calibrate(scores, later)([4.0, 1.0]).round(1).tolist()
        [0.7, 0.3]
    """
    table = scores_table(scores, ReadOptions())
    later = Receipts.of(receipts)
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
    infinite = np.flatnonzero(np.isinf(table.numbers("score")))
    if len(infinite):
        raise table.fault(infinite, "score is <score>. Write a finite number.")
    user = table.labels("user")
    item = table.labels("item")
    pair = (user.codes + 1) * (len(item.names) + 1) + item.codes + 1
    unique_order(table, pair, "this pair is also in row {}. Keep one.")
    return table


def positions(table: Table, receipts: Receipts) -> tuple[Ints, Ints]:
    """Each row's user and item, as positions in the receipts, or -1."""
    return ids.find(table.columns["user"], receipts.users.ids), ids.find(table.columns["item"], receipts.items.ids)


def were_bought(user: Ints, item: Ints, receipts: Receipts) -> Bools:
    sales = receipts.sales
    items = len(receipts.items)
    return (item >= 0) & np.isin(user * items + item, sales.user.astype(np.int64) * items + sales.item)
