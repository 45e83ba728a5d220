"""What was really paid for each line, after discounts and refunds."""

import re
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from optrec.core.arrays import Bools, Floats, Ints, sums
from optrec.core.errors import InputError
from optrec.data import ids
from optrec.data.receipts import cells, orders
from optrec.data.receipts.mapped import DISCOUNTS, REFUNDS, MappedTable, optional
from optrec.data.receipts.sample import MoneySample, agree, listed_prices

_DISCOUNT = "(?!.*(ship|tax|code$|id$|type|discounted|(after|before|pre|post)discount|discountprice))(?!disco(n|v|g))"
_DISCOUNT += ".*(disc|rabatt|remise|descuento|desconto|sconto|korting|rebate|markdown|(coupon|promo)(amount|value)).*"
OF_A_LINE = ("discount", "discount_rate", "unit_discount")
_MEANINGS = {
    "discount_rate": "it is a share of the price, such as 0.25 or 25",
    "discount": "it is money off the whole line",
    "unit_discount": "it is money off each unit",
    "order_discount": "it is money off the whole order",
}
_NEGLIGIBLE = 0.05
"""A discount under 1 is a share if, as money, it would be under this share of the usual line."""


class _Discount(NamedTuple):
    header: str
    name: str | None
    """Which of our `DISCOUNTS` it is, if that is shown."""
    rows: MoneySample
    """Of the lines that have it."""


def with_discount(found: MappedTable, products: MappedTable | None) -> MappedTable:
    """With the column of discounts, if the money is before them. Refuses one whose meaning is not shown."""
    priced = "price" in found or "amount" in found or (products is not None and "price" in products)
    if not priced or not found.is_open(*DISCOUNTS):
        return found
    if "amount" in found and "price" not in found and "gross" not in found.header("amount"):
        return found
    examined = [_pending(found, header, products) for header in _candidates(found)]
    pending = [discount for discount in examined if discount is not None]
    if not pending:
        return found
    first = pending[0]
    if first.name is not None and all(_same(first, other) for other in pending[1:]):
        return found.using(first.name, first.header)
    problem = (
        f"{' and '.join(discount.header for discount in pending)} may be a discount that is still to be taken off."
    )
    choices = {found.option(name, first.header): meaning for name, meaning in _MEANINGS.items()}
    raise InputError(found.question(problem, choices | {found.option("discount"): "the prices are already net of it"}))


def net_columns(found: MappedTable, products: MappedTable | None) -> dict[str, pa.Array]:
    """The columns that discounts, refunds and an order's total change or add."""
    changed = {}
    if "line_cost" in found:
        quantity = _quantities(found)
        changed["cost"] = found.numbers("line_cost") / np.where(quantity == 0, np.nan, quantity)
    if "order_total" in found and "price" not in found and "amount" not in found:
        changed |= _shares_of_the_total(found)
    elif any(name in found for name in (*DISCOUNTS, *REFUNDS)):
        changed |= _net(found, products)
    return {name: pa.array(numbers, from_pandas=True) for name, numbers in changed.items()}


def taken_off(name: str, discount: Floats, gross: Floats, quantity: Floats) -> Floats:
    """The money off each line, for one of the kinds `OF_A_LINE`. All numbers are without signs."""
    discount = np.nan_to_num(discount)
    if name == "discount_rate":
        return gross * discount / (100 if discount.max(initial=0) > 1 else 1)
    return discount * quantity if name == "unit_discount" else discount


def _candidates(found: MappedTable) -> list[str]:
    """The unused columns of numbers that have a discount's header. A flag such as `has_discount` is none."""
    columns = found.table.columns

    def is_flag(header: str) -> bool:
        return bool(re.search("^(is|has)|applied|flag|used", header)) and cells.holds_flags(columns[header])

    headers = cells.headers_like(found.unused(), _DISCOUNT)
    return [header for header in headers if cells.holds_numbers(columns[header]) and not is_flag(header)]


def _pending(found: MappedTable, header: str, products: MappedTable | None) -> _Discount | None:
    """The column as a discount, unless it is always 0 or has already been taken off."""
    with optional("discount", found.option("discount")):
        rows = np.flatnonzero(abs(cells.numbers(found.table, header)) > 0)
    if not len(rows):
        return None
    sample = MoneySample(found, products, rows)
    if _is_taken_off(header, sample):
        return None
    return _Discount(header, _meaning(header, sample, MoneySample(found, products)), sample)


def _is_taken_off(header: str, sample: MoneySample) -> bool:
    """An amount is net unless it is still price times quantity. A price is net if it is the discounted list price."""
    if "price" not in sample.found:
        return False
    paid = sample.of("price") * sample.quantity
    if "amount" in sample.found:
        return not agree(sample.of("amount"), paid)
    before = cells.headers_like(sample.found.unused(), "(list|regular|retail|original|base|full)price|mrp|msrp|rrp")
    for price in (sample.listed_price, *map(sample.numbers, before)):
        gross = price * sample.quantity
        nets = (gross - taken_off(kind, sample.numbers(header), gross, sample.quantity) for kind in OF_A_LINE)
        if any(agree(paid, net) for net in nets):
            return not agree(paid, gross)
    return False


def _gross(sample: MoneySample) -> Floats:
    unit = sample.of("price") if "price" in sample.found else sample.listed_price
    return sample.of("amount") if "amount" in sample.found else unit * sample.quantity


def _same(first: _Discount, second: _Discount) -> bool:
    """Whether two columns give one discount, as a percentage beside its amount does."""
    if first.name is None or second.name is None:
        return False
    sample = first.rows
    one = taken_off(first.name, sample.numbers(first.header), _gross(sample), sample.quantity)
    return agree(one, taken_off(second.name, sample.numbers(second.header), _gross(sample), sample.quantity))


def _meaning(header: str, discounted: MoneySample, whole: MoneySample) -> str | None:
    """Which kind of discount a column is, by the line's total if there is one, else by its header and its values."""
    values = discounted.numbers(header)
    gross = _gross(discounted)
    columns = discounted.table.columns
    named_as_totals = cells.headers_like(discounted.found.unused(), ".*(total|amount|net|paid|sales).*")
    totals = [other for other in named_as_totals if other != header and cells.holds_numbers(columns[other])]
    for name in OF_A_LINE:
        net = gross - taken_off(name, values, gross, discounted.quantity)
        if any(discounted.equals(total, net) for total in totals):
            return name
    if re.search("rate|percent|pct|perc|%", header) or cells.mostly_match(columns[header], "%"):
        return "discount_rate" if values.max() <= 100 and (values != 1).any() else None
    is_money = re.search("amount|amt|value|total", header) or cells.mostly_match(columns[header], "[$£€¥₹]")
    if re.match("order|cart|basket|invoice", header):
        return "order_discount" if is_money else None
    if not is_money:
        return "discount_rate" if values.max() < 1 and _usually(values < _NEGLIGIBLE * gross) else None
    if whole.is_for_the_order(header, least=1) or (values > gross * 1.001).any():
        return None
    return "unit_discount" if re.search("unit|each", header) else "discount"


def _usually(truths: Bools) -> bool:
    return bool(truths.mean() > 0.5)


def _quantities(found: MappedTable) -> Floats:
    return np.nan_to_num(found.numbers("quantity"), nan=1)


def _net(found: MappedTable, products: MappedTable | None) -> dict[str, Floats]:
    """Each line's amount after discounts and refunds and, if there are refunds, its quantity and profit too."""
    quantity = _quantities(found)
    amount = found.numbers("amount")
    price = found.numbers("price") if "price" in found or "amount" in found else listed_prices(found, products)
    amount = np.where(np.isnan(amount), price * quantity, amount)
    gross = paid = abs(amount)
    for name in OF_A_LINE:
        if name in found:
            paid = paid - taken_off(name, abs(found.numbers(name)), gross, abs(quantity))
    paid = np.maximum(paid, 0)
    order = _Orders(found)
    if "discount" in found:
        # Amazon puts an order's further promotions on rows of their own.
        is_promotion = np.isnan(gross) & ids.is_blank(found.column("item"))
        if is_promotion.any():
            promotions = order.sum(np.where(is_promotion, abs(found.numbers("discount")), 0))
            paid = paid * (1 - np.minimum(_ratio(promotions, order.sum(paid)), 1))
    if "order_discount" in found:
        paid = paid * order.share_left_by_discount(gross, paid)
    if not any(name in found for name in REFUNDS):
        return {"amount": np.copysign(paid, amount)}
    kept = _share_kept(found, paid, abs(quantity), order)
    net = {"amount": np.copysign(paid, amount) * kept, "quantity": quantity * kept}
    if "profit" in found:
        net["profit"] = found.numbers("profit") * kept
    return net


def _share_kept(found: MappedTable, paid: Floats, quantity: Floats, order: _Orders) -> Floats:
    """How much of each line was not given back. Units say it best, then the line's money, then the order's."""
    given_back = np.zeros(len(paid))
    if "order_refunded" in found:
        goods = order.given("order_total") - order.given("order_shipping")
        given_back = _ratio(order.given("order_refunded"), np.where(goods > 0, goods, order.sum(paid)))
    for name, whole in (("refunded", paid), ("returned", quantity)):
        share = _ratio(abs(found.numbers(name)), whole)
        given_back = np.where(share > 0, share, given_back)
    return np.asarray((1 - np.minimum(given_back, 1)).round(12))


def _shares_of_the_total(found: MappedTable) -> dict[str, Floats]:
    """An order's total is the amount of its only line. Among several lines, it is shared by units for the budget."""
    order = _Orders(found)
    quantity = _quantities(found)
    share = order.given("order_total") * _ratio(abs(quantity), order.sum(abs(quantity)))
    share = np.where((quantity < 0) | (found.numbers("order_total") < 0), -share, share)
    is_only_line = order.sum(np.ones(len(share))) == 1
    return {"amount": np.where(is_only_line, share, np.nan), "order_share": abs(share)}


def _ratio(part: Floats, whole: Floats) -> Floats:
    """`part / whole`, or 0 where either is unknown or the whole is not positive."""
    return np.nan_to_num(part / np.where(whole > 0, whole, np.nan))


class _Orders:
    """Numbers of whole orders, repeated for each of their lines."""

    def __init__(self, found: MappedTable) -> None:
        self._found = found

    @cached_property
    def _number(self) -> Ints:
        return orders.order_numbers(self._found)

    def sum(self, money: Floats) -> Floats:
        return sums(self._number, np.nan_to_num(money))[self._number]

    def given(self, name: str) -> Floats:
        """A column that any or all of an order's rows fill in, without its sign. It is 0 where none does."""
        largest = np.zeros(self._number.max() + 1)
        np.fmax.at(largest, self._number, abs(self._found.numbers(name)))
        return largest[self._number]

    def share_left_by_discount(self, gross: Floats, paid: Floats) -> Floats:
        """The share of `paid` that the order's discount leaves. That discount includes the lines', `gross - paid`."""
        discount = self.given("order_discount")
        subtotal = self.given("order_subtotal")
        shortfall = (self.sum(gross) - subtotal).round(6)
        # A subtotal under the lines' sum says exactly what was taken off them. Free shipping takes nothing off.
        free_shipping = (shortfall == 0) & (discount == self.given("order_shipping"))
        discount = np.where((subtotal > 0) & ((shortfall > 0) | free_shipping), shortfall, discount)
        return 1 - np.clip(_ratio(discount - self.sum(gross - paid), self.sum(paid)), 0, 1)
