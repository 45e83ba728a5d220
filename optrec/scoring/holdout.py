"""Holds out the latest receipts, on which a scorer fitted to the rest can see what its scores are worth."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from optrec.data.receipts.lines import Lines
from optrec.data.receipts.receipts import Receipts

HORIZON_DAYS = 28.0
_ENOUGH_LINES = 3_000
_LARGEST_SHARE = 0.2


class Holdout(NamedTuple):
    earlier: Receipts
    later: Lines
    """The purchases."""


def horizon(receipts: Receipts) -> float | None:
    """Four weeks, or what it takes to hold enough purchases; but no more than holds a fifth of them."""
    time = receipts.sales.time
    if time is None or not len(time) or receipts.lines.time is None:
        return None
    shares = [_LARGEST_SHARE, min(max(_ENOUGH_LINES / len(time), 0 if receipts.dated else 0.08), _LARGEST_SHARE)]
    longest, enough = receipts.lines.time.max() - np.quantile(time, 1 - np.array(shares), method="lower")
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
    """The last `horizon` of time. Without one, a fifth of the pairs as if by lot; of the baskets, if repeats count."""
    lines = receipts.lines
    if lines.time is not None and horizon is not None:
        later = lines.time > lines.time.max() - horizon
    else:
        pair = np.cumsum(lines.pair_starts())
        lot = pair if not repeats else np.arange(len(lines)) if lines.basket is None else lines.basket.astype(np.int64)
        later = pd.util.hash_array(lot) < _LARGEST_SHARE * 2**64
    parts = Holdout(receipts.only(~later), receipts.only(later).sales)
    return parts if len(parts.later) and (parts.earlier.lines.user >= 0).any() else None
