"""Receipt lines as arrays, and how returns cancel purchases."""

from dataclasses import dataclass, fields, replace
from enum import IntEnum
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from optrec.core.arrays import Bools, Floats, Ints, run_starts, sums


class Event(IntEnum):
    PURCHASE = 0
    RETURN = 1
    CART = 2
    VIEW = 3
    OTHER = 4


@dataclass(frozen=True, eq=False)
class Lines:
    """In order of user, item, time and event. Quantities are positive, also in returns. A blank is NaN."""

    user: NDArray[np.int32]
    """-1 where the line has no customer. Such a line still shows a price."""
    item: NDArray[np.int32]
    event: NDArray[np.int8]
    quantity: Floats
    """Blank in a refund of money alone."""
    time: Floats | None = None
    basket: NDArray[np.int32] | None = None
    amount: Floats | None = None
    profit: Floats | None = None
    cost: Floats | None = None
    """Only where there is no amount to take it from."""
    order_share: Floats | None = None
    """The line's part of its order's total, where only that total is known. It gives budgets, but no prices."""
    rating: Floats | None = None
    engagement: Floats | None = None

    def __len__(self) -> int:
        return len(self.user)

    def columns(self) -> dict[str, NDArray[Any]]:
        return {field.name: data for field in fields(self) if (data := getattr(self, field.name)) is not None}

    def take(self, rows: Ints | Bools) -> Lines:
        if rows.dtype == np.bool_ and rows.all():
            return self
        return replace(self, **{name: data[rows] for name, data in self.columns().items()})

    def pair_starts(self) -> Bools:
        return run_starts(self.user) | run_starts(self.item)

    def net(self) -> Lines:
        """Without the returns, and without what they cancel: the latest purchases of that item before them.

        A customer's units of an item are a stack. What is left of a purchase is the part of its layer that
        lies below every later height of the stack.
        """
        returned = self.event == Event.RETURN
        if not returned.any():
            return self
        pair = np.cumsum(self.pair_starts(), dtype=np.int64)
        rows = np.flatnonzero(np.isin(pair, pair[returned & (self.user >= 0)]) & (self.event <= Event.RETURN))
        # Lines of the same moment go in an order of their own, so that the file's order decides nothing.
        tie_breakers = (self.amount, self.quantity, self.basket, self.event, self.time)
        keys = [data[rows] for data in tie_breakers if data is not None]
        rows = rows[np.lexsort((*keys, pair[rows]))]
        change = pd.Series(np.where(returned[rows], -1, 1) * self._layers(rows, pair[rows]))
        height = change.groupby(pair[rows]).cumsum()
        lowest = height[::-1].groupby(pair[rows][::-1]).cummin()[::-1]
        share = np.ones(len(self))
        share[rows] = np.clip((lowest - height + change) / change, 0, 1).round(9)
        scaled = {name: data * share for name, data in self.columns().items() if name in _ADDITIVE}
        return replace(self, **scaled).take((share > 0) & ~returned)

    def _layers(self, rows: Ints, pair: Ints) -> Floats:
        """Each line's size on its stack, in units. It is in money if the stack has a refund and no amount is blank."""
        units = self.quantity[rows]
        if self.amount is None or not np.isnan(units).any():
            return units
        money = abs(self.amount[rows])
        in_money = (sums(pair, np.isnan(units)) > 0) & (sums(pair, ~(money > 0)) == 0)
        return np.where(in_money[pair], money, np.nan_to_num(units, nan=1))

    def spent(self, price: Floats) -> Floats:
        """Each line's amount or, where it has none, its quantity times `price`, which has a value for each line."""
        listed = price * self.quantity
        return listed if self.amount is None else np.where(np.isnan(self.amount), listed, self.amount)

    def baskets(self) -> Ints:
        """A number for each line's basket: by its id, else by its day, else one for all of a customer's lines."""
        within = np.zeros(len(self), dtype=np.int64)
        if self.time is not None:
            within += pd.factorize(np.floor(self.time))[0]
        if self.basket is not None:
            within = np.where(self.basket < 0, within, within.max(initial=0) + 1 + self.basket)
        return np.asarray(pd.factorize((self.user + 1) * (within.max(initial=0) + 1) + within)[0])

    def owners(self, basket: Ints) -> Ints:
        """The user of each of the `baskets`."""
        owner = np.zeros(basket.max(initial=-1) + 1, dtype=np.int64)
        owner[basket] = self.user
        return owner


_ADDITIVE = ("quantity", "amount", "profit", "cost", "order_share")
