"""Evidence from the first rows of the receipts on what their columns of money mean."""

from contextlib import suppress
from functools import cached_property

import numpy as np

from optrec.core.arrays import Bools, Floats, Ints, rising, run_starts, sums
from optrec.core.errors import InputError
from optrec.data import ids
from optrec.data.receipts import cells, orders
from optrec.data.receipts.mapped import MappedTable
from optrec.data.table import Table

_ROWS = 5_000
_AGREEING = 0.98
"""A sum holds if so large a share of the rows bears it out."""
_CHARGES = ("(?!.*(rate|percent|pct))(?!.*ship).*(tax|vat|gst).*", ".*(shipping|freight|postage).*")
_LEAST_ORDERS = 3


class MoneySample:
    """Some rows, whose numbers are read when first needed. A column that is no number gives no evidence."""

    def __init__(self, found: MappedTable, products: MappedTable | None, rows: Ints | None = None) -> None:
        table = found.table.slice(0, _ROWS) if rows is None else found.table.take(rows[:_ROWS])
        self.found = MappedTable(table, found.role, found.headers)
        self._products = products
        self._numbers: dict[str, Floats] = {}

    @property
    def table(self) -> Table:
        return self.found.table

    def numbers(self, header: str) -> Floats:
        """Without their signs."""
        if header not in self._numbers:
            self._numbers[header] = np.full(len(self.table), np.nan)
            with suppress(InputError):
                self._numbers[header] = abs(cells.numbers(self.table, header))
        return self._numbers[header]

    def of(self, name: str) -> Floats:
        return self.numbers(self.found.header(name)) if name in self.found else np.full(len(self.table), np.nan)

    @cached_property
    def quantity(self) -> Floats:
        return np.nan_to_num(self.of("quantity"), nan=1)

    @cached_property
    def listed_price(self) -> Floats:
        return listed_prices(self.found, self._products)

    @cached_property
    def order(self) -> Ints:
        return orders.order_numbers(self.found)

    def equals(self, header: str, money: Floats) -> bool:
        """Whether a column holds this money, perhaps with the line's tax and shipping added."""
        given = self.numbers(header)
        totals = [money]
        for pattern in _CHARGES:
            charges = [np.nan_to_num(self.numbers(other)) for other in cells.headers_like(self.found.unused(), pattern)]
            totals += [total + charge for total in totals for charge in charges[:4]]
        return any(agree(given, total) for total in totals)

    def is_for_a_unit(self, header: str) -> bool | None:
        """Whether an item's money stays the same when more is bought, or grows in step. None if neither is shown."""
        money = self.numbers(header)
        quantity = self.quantity
        rows = np.flatnonzero((money > 0) & (quantity > 0))
        if (quantity[rows] == 1).all():
            return None
        item = ids.encode(self.found.column("item"))[0]
        rows = rows[rising(item[rows] + 1)]
        first, second = rows[:-1], rows[1:]
        pairs = (item[first] == item[second]) & (quantity[first] != quantity[second])
        first, second = first[pairs], second[pairs]
        same = _close(money[first], money[second])
        in_step = _close(money[first] * quantity[second] / quantity[first], money[second])
        if not len(first):  # no item was bought in two quantities, but the list may give its price
            several = rows[(quantity[rows] != 1) & (self.listed_price[rows] > 0)]
            same = _close(money[several], self.listed_price[several])
            in_step = _close(money[several], self.listed_price[several] * quantity[several])
        if (same & ~in_step).sum() > len(same) / 2:
            return True
        return False if (in_step & ~same).sum() > len(same) / 2 else None

    def is_for_the_order(self, header: str, least: int = _LEAST_ORDERS) -> bool:
        """Whether the lines of each order repeat one number, or leave it blank. `least` orders must show it."""
        if "basket" not in self.found:
            return False
        rows = rising(self.order)
        order, money = self.order[rows], self.numbers(header)[rows]
        starts = np.flatnonzero(run_starts(order))
        low = np.fmin.reduceat(money, starts)
        high = np.fmax.reduceat(money, starts)
        shown = (np.diff(starts, append=len(rows)) > 1) & (high > 0)
        return bool(shown.sum() >= least and (low == high)[shown].all())

    def order_sums(self, money: Floats) -> Floats:
        """For each line, the sum over its order."""
        return sums(self.order, money)[self.order]


def listed_prices(found: MappedTable, products: MappedTable | None) -> Floats:
    """The price of each line's item in the list of products, or NaN."""
    if products is None or "price" not in products or "item" not in products:
        return np.full(len(found.table), np.nan)
    return np.append(products.numbers("price"), np.nan)[ids.find(found.column("item"), products.column("item"))]


def agree(first: Floats, second: Floats) -> bool:
    """Whether two columns of money are the same, but for rounding, where both are known."""
    known = ~np.isnan(first + second)
    return bool(known.any() and _close(first[known], second[known]).mean() >= _AGREEING)


def _close(first: Floats, second: Floats) -> Bools:
    """Within a cent or a thousandth, whichever is more. For small sums, 3% takes the place of the cent."""
    return np.asarray(abs(first - second) <= np.maximum(np.minimum(0.0101, 0.03 * second), 0.001 * second))
