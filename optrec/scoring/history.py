"""Receipts as evidence: a sparse matrix of how much each customer has shown to like each product."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from optrec.core.arrays import Bools, Floats, Ints, Singles
from optrec.core.errors import InputError
from optrec.data.receipts.lines import Event, Lines
from optrec.data.receipts.receipts import Receipts
from optrec.data.receipts.register import groups_of
from optrec.scoring.segments import Accounts
from optrec.scoring.settings import Settings
from optrec.scoring.sparse_products import Matrix, matrix, scaled_rows

_FAINTEST = 1e-6
"""However old a purchase is, it weighs this much, so that a long-absent customer keeps their taste."""


@dataclass(frozen=True, eq=False)
class Profiles:
    """What is known of some customers, a row each."""

    weights: Matrix
    bought: Matrix
    """How many times, whether or not it counts as evidence."""
    user: Ints
    """Their number in the receipts, or -1."""
    group: Ints
    """The number of their group of users, or -1."""

    def __len__(self) -> int:
        return len(self.user)

    def take(self, rows: Ints) -> Profiles:
        return Profiles(self.weights[rows], self.bought[rows], self.user[rows], self.group[rows])


@dataclass(frozen=True, eq=False)
class Columns:
    """The matrix has a column for each item, bestsellers first. So ties go to them, and they share cache lines."""

    item: Ints
    """For each column."""
    of_item: NDArray[np.int32]
    """Each item's column. Variants share one."""
    listed: Ints
    """The items that are in the shop's list, best seller first."""

    @cached_property
    def offers(self) -> Ints:
        return self.offers_among(self.listed)

    def offers_among(self, items: Ints) -> Ints:
        """For each column, the best-selling variant that is listed and among these, or -1."""
        offers = np.full(len(self.item), -1)
        worst_first = self.listed[np.isin(self.listed, items)][::-1]
        offers[self.of_item[worst_first]] = worst_first
        return offers


class History:
    """What the methods learn from."""

    def __init__(self, receipts: Receipts, settings: Settings, threads: int) -> None:
        _require_columns(receipts.lines, settings)
        self.receipts = receipts
        self.settings = settings
        self.threads = threads
        lines = receipts.net.take(receipts.net.user >= 0)
        self.now = 0.0 if receipts.lines.time is None else float(receipts.lines.time.max())
        """The time of the last line, from which ages count."""
        self.accounts = Accounts(receipts, self.now)
        users = len(receipts.users)
        items = len(receipts.items)
        by_sales = np.argsort(-np.bincount(receipts.sales.item, minlength=items), kind="stable")

        # Each line counts for the item that represents its variants. `variant` remembers what was really bought.
        representative = _representatives(receipts, by_sales, settings.variants)
        variant = lines.item
        if settings.variants:
            rows = np.lexsort((lines.event, representative[lines.item], lines.user))
            lines = replace(lines, item=representative[lines.item]).take(rows)
            variant = variant[rows]
        measure = getattr(lines, settings.weight) if settings.weight in ("rating", "engagement") else np.ones(1)
        self.usual_weight = 1.0 if np.isnan(measure).all() else float(np.nanmedian(measure))

        # From here on, there is one entry for each pair of a user and an item.
        starts = np.flatnonzero(lines.pair_starts())
        user, item = lines.user[starts], lines.item[starts]
        times = np.add.reduceat(lines.event == Event.PURCHASE, starts, dtype=np.int32)
        weight = self._weights(lines, starts)
        order = np.argsort(-np.bincount(item, weight, items).round(3), kind="stable")
        place = np.argsort(order).astype(np.int32)
        self.columns = Columns(order, place[representative], by_sales[receipts.items.listed[by_sales]])
        self.variants = matrix(variant[starts] + 1, user, place[item], (users, items)) if settings.variants else None
        weights = matrix(weight, user, place[item], (users, items))
        bought = matrix(times, user, place[item], (users, items))
        weights.eliminate_zeros()
        bought.eliminate_zeros()
        self.profiles = Profiles(weights, bought, np.arange(users), self.accounts.groups(settings.user_groups))

    @cached_property
    def trusted(self) -> Bools:
        """The customers to learn from."""
        return self.accounts.mature(self.settings.least_age, self.settings.least_baskets)

    @cached_property
    def evidence(self) -> Matrix:
        """The weights of the trusted customers, and empty rows for the others."""
        if self.trusted.all():
            return self.profiles.weights
        kept = scaled_rows(self.profiles.weights, self.trusted.astype(np.float32))
        kept = kept.copy()  # it shares its indices with the weights, and the next line changes them
        kept.eliminate_zeros()
        return kept

    def item_groups(self) -> Ints | None:
        """For each column, by the chosen columns or else by category."""
        items = self.receipts.items
        names = self.settings.item_groups
        if not names and "category" in items:
            names = ("category",)
        if not names:
            return None
        return groups_of([items.labels(name).codes for name in names], len(items))[self.columns.item]

    def fading(self, lines: Lines, half_life: float | None) -> Singles:
        if lines.time is None or half_life is None:
            return np.ones(len(lines), dtype=np.float32)
        return np.maximum(np.exp2((lines.time - self.now) / half_life, dtype=np.float32), _FAINTEST)

    def _weights(self, lines: Lines, starts: Ints) -> Floats:
        """For each pair: its strongest line, after fading."""
        settings = self.settings
        purchase = lines.event == Event.PURCHASE
        strength = event_weights(settings)[lines.event]
        if lines.engagement is not None:
            strength[purchase & ((lines.engagement < settings.least_engagement) | (lines.engagement == 0))] = 0
        if lines.rating is not None:
            strength[lines.rating < settings.least_rating] = 0
        if settings.weight in ("rating", "engagement"):
            strength = strength * np.nan_to_num(getattr(lines, settings.weight), nan=self.usual_weight)
        weight = np.maximum.reduceat(strength * self.fading(lines, settings.half_life), starts)
        if settings.weight in ("count", "quantity"):
            each = (purchase & (strength > 0)) * (lines.quantity if settings.weight == "quantity" else 1)
            weight = weight * np.log2(1 + np.maximum(np.add.reduceat(each, starts), 1))
        return np.asarray(weight)


def event_weights(settings: Settings) -> Singles:
    """By Event. Putting a thing in the cart lies between viewing and buying it."""
    weights = {Event.PURCHASE: 1, Event.CART: settings.view_weight**0.5, Event.VIEW: settings.view_weight}
    return np.array([weights.get(event, 0) for event in Event], dtype=np.float32)


def _representatives(receipts: Receipts, by_sales: Ints, variants: str | None) -> NDArray[np.int32]:
    """For each item, the variant that stands for it: the best-selling one."""
    items = np.arange(len(receipts.items), dtype=np.int32)
    if variants is None:
        return items
    family = receipts.items.labels(variants).codes
    family = np.where(family < 0, family.max() + 1 + items, family)
    order = by_sales[np.argsort(family[by_sales], kind="stable")]
    return np.asarray(items[order[np.searchsorted(family[order], family)]])


def _require_columns(lines: Lines, settings: Settings) -> None:
    """Refuses a setting that reads a column which the receipts lack."""
    needs = [
        ("half_life", "time", settings.half_life),
        ("horizon", "time", settings.horizon),
        ("least_age", "time", settings.least_age),
        ("least_rating", "rating", settings.least_rating),
        ("weight", "rating", settings.weight == "rating"),
        ("least_engagement", "engagement", settings.least_engagement),
        ("weight", "engagement", settings.weight == "engagement"),
    ]
    for setting, column, is_set in needs:
        if is_set and getattr(lines, column) is None:
            raise InputError(f"{setting} needs the receipts' {column}. Name it with --column {column}=HEADER.")
