"""Converts chances within the scores' horizon into chances within the held-out period, so that the two compare."""

import math

import numpy as np

from optrec.core.arrays import Floats
from optrec.data import ids
from optrec.data.instance import Instance
from optrec.data.receipts.receipts import Receipts
from optrec.scoring.holdout import span

_ALIKE = 0.05
"""Periods that differ by less than this share count as one."""


def rate_factor(instance: Instance, later: Receipts, every: Receipts) -> float:
    """A judged customer's rate of buying in the held-out period, as a multiple of that in the horizon.

    A shop's purchases grow in step with time, but so does the number of shoppers over whom they are spread. `every`
    has the held-out receipts and any before them. The factor is NaN if they cannot tell.
    """
    chances = instance.chances
    period = span(later)
    if chances is None or chances.horizon is None or period is None:
        return 1.0
    if chances.in_days != later.dated:
        return math.nan
    users = instance.tables["users"].columns["user"]
    is_user = ids.find(every.users.ids, users) >= 0
    is_later_user = ids.find(later.users.ids, users) >= 0
    judged = len(np.unique(later.sales.user[is_later_user[later.sales.user]]))
    if not chances.if_shopping:
        shoppers = float(len(users))
    elif math.isclose(period, chances.horizon, rel_tol=_ALIKE):
        return 1.0
    elif (span(every) or 0) >= chances.horizon:
        shoppers = _shoppers(every.only(np.append(is_user, True)[every.lines.user]), chances.horizon, period)
    else:
        shoppers = math.nan if chances.shopping_share is None else chances.shopping_share * len(users)
    return period / chances.horizon * shoppers / judged


def converted(chances: Floats, factor: float) -> Floats:
    """The chances of at least one purchase, if purchases come at `factor` times the rate."""
    return chances if factor == 1 else np.asarray(1 - (1 - np.clip(chances, 0, 1)) ** factor)


def _shoppers(receipts: Receipts, horizon: float, period: float) -> float:
    """The mean number in a horizon, over the last whole horizons that fit in the period, and at least over one."""
    sales = receipts.sales
    assert sales.time is not None
    horizons = max(int(period // horizon), 1)
    age = ((sales.time.max() - sales.time) // horizon).astype(np.int64)
    user_and_horizon = sales.user.astype(np.int64) * horizons + age
    return len(np.unique(user_and_horizon[age < horizons])) / horizons
