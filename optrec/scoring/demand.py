"""What the latest receipts say of demand: the units sold, and how many of the customers shop."""

from typing import NamedTuple

import numpy as np

from optrec.core.arrays import Bools, Floats
from optrec.data.receipts.lines import Event, Lines
from optrec.data.receipts.receipts import Receipts


class Demand(NamedTuple):
    units: Floats
    """Of each item, less returns. Sales with no customer count too."""
    reach: Floats
    """For each item, the share of the shoppers who bought it."""
    shoppers: int


def latest_demand(receipts: Receipts, horizon: float | None, unit_sizes: Floats) -> Demand:
    """In the last `horizon` of the receipts, or in all of them. `unit_sizes` are those of goods sold by measure."""
    lines = receipts.lines
    items = len(receipts.items)
    start = -np.inf
    if lines.time is not None and horizon is not None:
        start = lines.time.max() - horizon

    def is_recent(some: Lines) -> Bools:
        return np.ones(len(some), dtype=np.bool_) if some.time is None else some.time > start

    net = receipts.net
    sold = net.take((net.event == Event.PURCHASE) & is_recent(net))
    units = np.bincount(sold.item, sold.quantity, items)
    # A return with no customer cancels no one purchase, so it is still to be taken off.
    unmatched = (lines.event == Event.RETURN) & (lines.user < 0) & is_recent(lines)
    units = units - np.bincount(lines.item[unmatched], np.nan_to_num(lines.quantity[unmatched]), items)
    known = sold.user >= 0
    shoppers = len(np.unique(sold.user[known]))
    buyers = np.bincount(sold.item[known & sold.pair_starts()], minlength=items)
    units = np.maximum(units, 0) / unit_sizes
    reach = buyers / max(shoppers, 1)
    return Demand(units.round(3), reach.round(6), shoppers)
