"""Prices, profits and budgets. What the shop's lists give wins, and the receipts fill in the rest."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from optrec.core import decimals
from optrec.core.arrays import Bools, Codes, Floats, Ints, offsets_of, rising, sums
from optrec.core.errors import counted
from optrec.data.receipts.lines import Event, Lines
from optrec.data.receipts.receipts import Receipts

# An item is sold by measure if a unit costs under a cent, or costs under _SMALL_PRICE with _MANY_UNITS on a usual line.
_SMALL_PRICE = 0.1
_MANY_UNITS = 20
_ROUNDING_ERROR = 0.1
"""The share of an estimate that rounding it to cents may add or lose."""
_LATEST_SALES = 25
"""A price is the median over this many sales: enough to see past a promotion, and few enough to follow a rise."""


class Money(NamedTuple):
    """For each item or user, with NaN for what is unknown."""

    price: Floats
    profit: Floats
    budget: Floats
    notes: list[str]
    units: Floats
    """For each item, how many of the receipts' units one offered unit stands for. It is 1 unless sold by measure."""


def estimate(receipts: Receipts, margin: float | None) -> Money:
    """`margin` is the share of the price that is profit, where nothing else says."""
    price = receipts.items.numbers("price")
    cost = receipts.items.numbers("cost")
    profit = receipts.items.numbers("profit")
    paid, rate, units = _from_sales(receipts)
    listed = receipts.items.listed
    notes: list[str] = []
    units[price >= _SMALL_PRICE] = 1  # the list prices a pack or a kilogram, and that stands
    usual_price = units * np.where(np.isnan(price), paid, price)
    rounded = _rounding(usual_price[usual_price > 0])
    by_measure = units != 1
    if by_measure.any():
        price = np.where(by_measure, rounded(units * price), price)
        cost = np.where(by_measure, rounded(units * cost), cost)
        profit = np.where(by_measure, rounded(units * profit), profit)
        notes.append(f"{counted(int(by_measure.sum()), 'item')} sold by measure, and so priced by the usual line.")

    def fill(known: Floats, guess: Floats, note: str = "") -> Floats:
        filled = np.isnan(known) & ~np.isnan(guess)
        count = int((filled & listed).sum())
        if note and count:
            notes.append(note.format(counted(count, "item")))
        return np.where(filled, guess, known)

    price = fill(price, decimals.add(cost, profit))
    price = fill(price, rounded(units * paid), "The price of {} is the median paid in the latest sales.")
    profit = fill(profit, decimals.add(price, -cost))
    profit = fill(profit, rounded(rate * price), "The profit of {} follows the margin of the latest sales.")
    if margin is not None:
        profit = fill(profit, rounded(margin * price), f"The profit of {{}} is {100 * margin:g}% of the price.")
    return Money(price, profit, _budgets(receipts, price / units, rounded, notes), notes, units)


def _from_sales(receipts: Receipts) -> tuple[Floats, Floats, Floats]:
    """Each item's usual price for a unit, the share of it that was profit, and how many units make one to offer."""
    lines = _with_returned_items(receipts)
    items = len(receipts.items)
    listed = receipts.items.numbers("price")
    unknown = np.full(items, np.nan)
    if lines.amount is None and lines.profit is None and lines.cost is None and not (listed < _SMALL_PRICE).any():
        return unknown, unknown, np.ones(items)
    amount = listed[lines.item] * lines.quantity if lines.amount is None else lines.amount
    earned = lines.profit
    if earned is None and lines.cost is not None:
        earned = amount - lines.cost
    sold = (lines.event == Event.PURCHASE) & (amount > 0)
    never_sold = np.bincount(lines.item[sold], minlength=items) == 0  # a view of these may still show the price
    rows = np.flatnonzero(sold | (never_sold[lines.item] & (amount > 0)))
    if lines.time is not None:
        rows = rows[_among_latest(lines.item[rows], lines.time[rows], items)]
    price = _medians(amount[rows] / lines.quantity[rows], lines.item[rows], items)
    small = rows[(price < _SMALL_PRICE)[lines.item[rows]]]
    units = _medians(lines.quantity[small], lines.item[small], items)
    units[~((price < 0.01) | (units >= _MANY_UNITS))] = 1  # nobody wants one gram, or one millilitre of fuel
    if earned is None:
        return price, unknown, units
    rows = rows[~np.isnan(earned[rows])]
    profit = sums(lines.item[rows], earned[rows], items)
    sales = sums(lines.item[rows], amount[rows], items)
    return price, profit / np.where(sales > 0, sales, np.nan), units


def _with_returned_items(receipts: Receipts) -> Lines:
    """The lines that returns leave standing. An item that always came back keeps its sales, which show its price."""
    net = receipts.net
    lines = receipts.lines
    if net is lines:
        return net

    def items_bought(some: Lines) -> Bools:
        return np.bincount(some.item[some.event == Event.PURCHASE], minlength=len(receipts.items)) > 0

    bought = items_bought(lines)
    standing = items_bought(net)
    if (bought == standing).all():
        return net
    returned = lines.take((lines.event == Event.PURCHASE) & ~standing[lines.item]).columns()
    return replace(net, **{name: np.append(data, returned[name]) for name, data in net.columns().items()})


def _among_latest(item: Codes, time: Floats, items: int) -> Ints:
    """The positions of each item's latest sales, with any that tie with them."""
    moment, moments = pd.factorize(time, sort=True)
    key = item.astype(np.int64) * len(moments) + moment
    offsets = offsets_of(np.bincount(item, minlength=items))
    first = np.maximum(offsets[1:] - _LATEST_SALES, offsets[:-1])
    earliest_key = np.append(np.sort(key), 0)[first]  # the 0 is for a last item with no sales
    return np.flatnonzero(key >= earliest_key[item])


def _budgets(receipts: Receipts, price: Floats, rounded: Callable[[Floats], Floats], notes: list[str]) -> Floats:
    """Each user's budget: from the list, or else their median basket, or else the median of the other budgets."""
    sales = receipts.sales
    given = receipts.users.numbers("budget")
    basket = sales.baskets()
    spent = sales.spent(price[sales.item])
    if sales.order_share is not None:
        spent = np.where(np.isnan(sales.order_share), spent, sales.order_share)
    totals = sums(basket, np.nan_to_num(spent))
    owner = sales.owners(basket)
    usual = rounded(_medians(totals[totals > 0], owner[totals > 0], len(given)))
    budget = np.where(np.isnan(given), usual, given)
    if estimated := int((np.isnan(given) & ~np.isnan(usual)).sum()):
        one_basket = sales.basket is None and sales.time is None
        measure = "all that they spent, as there is no basket or time" if one_basket else "their median basket"
        notes.append(f"The budget of {counted(estimated, 'user')} is {measure}.")
    left = np.isnan(budget)
    if left.any() and not left.all():
        typical = np.quantile(budget[~left], 0.5, method="lower")
        budget[left] = typical
        shown = decimals.shown(float(typical), 2)
        notes.append(f"The budget of {counted(int(left.sum()), 'user')} with no basket is the median, {shown}.")
    return budget


def _medians(values: Floats, group: Codes, groups: int) -> Floats:
    """The median of each group, or NaN for an empty one."""
    order = np.argsort(values)
    ranked = np.append(values[order[rising(group[order].astype(np.int64))]], np.nan)
    sizes = np.bincount(group, minlength=groups)
    starts = np.where(sizes > 0, offsets_of(sizes)[:-1], len(values))
    return np.asarray((ranked[starts + np.maximum(sizes - 1, 0) // 2] + ranked[starts + sizes // 2]) / 2)


def _rounding(prices: Floats) -> Callable[[Floats], Floats]:
    """Proofs come far sooner in whole cents, so estimates are rounded to them where that loses little.

    Other amounts under 1 keep three significant digits. So do all of them in a shop whose usual price is under 1.
    """
    allowed_error = 0 if len(prices) and np.median(prices) < 1 else _ROUNDING_ERROR

    def rounded(money: Floats) -> Floats:
        money = money.round(9)  # so that floating-point noise does not decide which way half a cent goes
        cents = money.round(2)
        coarse = (abs(money) < 1) & (abs(cents - money) > allowed_error * abs(money))
        cents[coarse] = [float(f"{amount:.3g}") for amount in money[coarse]]
        return cents

    return rounded
