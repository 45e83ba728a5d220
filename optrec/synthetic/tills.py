"""A made-up grocer's receipts, with tastes, bestsellers, products that come and go, and a few returns."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from optrec.core.arrays import Ints
from optrec.synthetic.shops import numbered, priced_items

_BASKET = 8
_TASTES = 12
_FIRST_DAY = np.datetime64("2026-01-01")
_DAYS = 364
_RETURNED = 0.005


class Till(NamedTuple):
    """The arguments of `Receipts`."""

    lines: pd.DataFrame
    items: pd.DataFrame
    users: pd.DataFrame


def receipts(users: int = 500, items: int = 400, lines: int = 30_000, *, seed: int = 0) -> Till:
    """A year of a grocer's receipts. Each customer has a segment, and leans to two of a dozen tastes.

    Args:
        users: The number of customers.
        items: The number of items.
        lines: The number of lines that are sales. About 1 in 200 is followed by a return.
        seed: The same seed gives the same receipts.

    Returns:
        Three DataFrames, `lines`, `items` and `users`, in the order in which `Receipts` takes them.

    Example:
        >>> from optrec import synthetic
        >>> lines, items, users = synthetic.receipts(users=20, items=30, lines=400)
        >>> list(lines.columns)
        ['user', 'item', 'basket', 'time', 'quantity', 'amount']
    """
    rng = np.random.default_rng(seed)
    catalogue = priced_items(items, rng)
    segment = rng.integers(0, 4, users)
    tastes = np.column_stack([segment * 3 + rng.integers(0, 3, users), rng.integers(0, _TASTES, users)])
    baskets = max(lines // _BASKET, 1)
    activity = rng.lognormal(0, 0.7, users)
    shopper = rng.choice(users, baskets, p=activity / activity.sum())
    day = np.sort(rng.integers(0, _DAYS, baskets))
    basket = np.sort(rng.integers(0, baskets, lines))
    taste = tastes[shopper[basket], rng.integers(0, 2, lines)]
    quarter = day[basket] * 4 // _DAYS
    item = _items_bought(catalogue, taste, quarter, rng)
    quantity = rng.geometric(0.75, lines)
    returned = np.flatnonzero(rng.random(lines) < _RETURNED)
    rows = np.sort(np.append(np.arange(lines), returned))
    is_return = np.diff(rows, prepend=-1) == 0  # the second copy of a line
    quantity = np.where(is_return, -quantity[rows], quantity[rows])
    people = pd.DataFrame(
        {"user": numbered("C", users), "segment": np.array(["single", "couple", "family", "senior"])[segment]}
    )
    sales = {
        "user": people["user"].array.take(shopper[basket[rows]]),
        "item": catalogue["item"].array.take(item[rows]),
        "basket": basket[rows] + 1,
        "time": _FIRST_DAY + day[basket[rows]],
        "quantity": quantity,
        "amount": (quantity * catalogue["price"].to_numpy()[item[rows]]).round(2),
    }
    return Till(pd.DataFrame(sales), catalogue, people)


def _items_bought(catalogue: pd.DataFrame, taste: Ints, quarter: Ints, rng: np.random.Generator) -> Ints:
    """Draws each line's item. Its chance depends on its popularity, the line's taste and the quarter of the year."""
    items = len(catalogue)
    category = pd.factorize(catalogue["category"])[0]
    liking = rng.normal(0, 1.0, items) - 0.4 * np.log(catalogue["price"].to_numpy())
    leaning = rng.normal(0, 1.0, (_TASTES, category.max() + 1))[:, category] + rng.normal(0, 1.0, (_TASTES, items))
    drift = np.cumsum(rng.normal(0, 0.3, (4, items)), axis=0)
    item = np.zeros(len(taste), dtype=np.int64)
    for kind, season in np.ndindex(_TASTES, 4):
        rows = np.flatnonzero((taste == kind) & (quarter == season))
        chance = np.exp(liking + leaning[kind] + drift[season])
        item[rows] = rng.choice(items, len(rows), p=chance / chance.sum())
    return item
