"""Holds out the latest receipts, on which a scorer fitted to the rest can see what its scores are worth."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from optrec.core.arrays import Ints
from optrec.data.receipts.lines import Lines
from optrec.data.receipts.receipts import Receipts

HORIZON_DAYS = 28.0
_ENOUGH_LINES = 3_000
_LARGEST_SHARE = 0.2
_LEAST_UNDATED_SHARE = 0.08
"""Times that are not dates have no four weeks, so at least this share of the purchases is held out."""


class Holdout(NamedTuple):
    earlier: Receipts
    later: Lines
    """The purchases."""


def horizon(receipts: Receipts) -> float | None:
    """How much time to hold out: four weeks, doubled until it has enough purchases, but at most a fifth of them."""
    time = receipts.sales.time
    if time is None or not len(time) or receipts.lines.time is None:
        return None
    least_share = 0 if receipts.dated else _LEAST_UNDATED_SHARE
    enough_share = min(max(_ENOUGH_LINES / len(time), least_share), _LARGEST_SHARE)
    end = receipts.lines.time.max()
    enough = end - np.quantile(time, 1 - enough_share, method="lower")
    longest = end - np.quantile(time, 1 - _LARGEST_SHARE, method="lower")
    doublings = np.ceil(np.log2(max(enough / HORIZON_DAYS, 1)))
    days = min(HORIZON_DAYS * 2**doublings, longest) if receipts.dated else enough
    return float(f"{days:.3g}") or None


def span(receipts: Receipts) -> float | None:
    """The time that they cover. Where times are whole, as dates are, the last one counts in full."""
    time = receipts.lines.time
    if time is None or not len(time):
        return None
    last = 1 if (time % 1 == 0).all() else 0
    return float(f"{np.ptp(time) + last:.3g}") or None


def hold_out(receipts: Receipts, horizon: float | None, *, repeats: bool) -> Holdout | None:
    """Holds out the last `horizon` of time or, without one, a fifth of the lines, chosen by a hash."""
    lines = receipts.lines
    if lines.time is not None and horizon is not None:
        later = lines.time > lines.time.max() - horizon
    else:
        later = pd.util.hash_array(_held_out_together(lines, repeats=repeats)) < _LARGEST_SHARE * 2**64
    parts = Holdout(receipts.only(~later), receipts.only(later).sales)
    return parts if len(parts.later) and (parts.earlier.lines.user >= 0).any() else None


def _held_out_together(lines: Lines, *, repeats: bool) -> Ints:
    """A number for each line: that of its basket if repeats count, and else that of its user and item."""
    if not repeats:
        return np.cumsum(lines.pair_starts())
    return np.arange(len(lines)) if lines.basket is None else lines.basket.astype(np.int64)
