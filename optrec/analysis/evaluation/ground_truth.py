"""What all slates are judged against: which users, which items, and what was bought."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from optrec.core.arrays import Bools, Floats, Ints, run_starts
from optrec.core.errors import InputError
from optrec.data import ids
from optrec.data.receipts.receipts import Receipts
from optrec.data.receipts.register import Register


@dataclass(frozen=True, eq=False)
class Catalogue:
    """The items on offer come first, and then any others that were bought or picked. What is unknown is NaN."""

    ids: pa.Array
    on_offer: int
    price: Floats
    profit: Floats

    def including(self, columns: Sequence[pa.Array]) -> Catalogue:
        known = union([self.ids, *columns])
        more = (0, len(known) - len(self.ids))
        price, profit = (np.pad(money, more, constant_values=np.nan) for money in (self.price, self.profit))
        return Catalogue(known, self.on_offer, price, profit)


@dataclass(frozen=True, eq=False)
class GroundTruth:
    """The users who bought something in the held-out receipts, and a row for each line of those purchases."""

    users: pa.Array
    catalogue: Catalogue
    user: Ints
    item: Ints
    basket: Ints
    paid: Floats
    product: Ints
    """For each item in the catalogue, the first of the variants that count as one with it."""

    @classmethod
    def of(
        cls, later: Receipts, known: Receipts | None, audience: pa.Array, catalogue: Catalogue, product: Ints
    ) -> GroundTruth:
        """`audience` could have been shown a slate. What a user bought in the `known` receipts does not count again."""
        sales = later.sales
        user = ids.find(later.users.ids, audience)[sales.user]
        item = ids.find(later.items.ids, catalogue.ids)
        if len(user) and (user < 0).all():
            raise mismatch("user", "the held-out receipts", later.users.ids, "the slates", audience)
        counts = user >= 0
        if known is not None:
            counts &= ~np.isin(_purchases(later, catalogue, product), _purchases(known, catalogue, product))
        if not counts.any():
            advice = "Hold out more, or count repeat purchases with --repeats." if known else "Hold out more."
            raise InputError(f"The held-out receipts have no purchase to judge the slates by. {advice}")
        sales = sales.take(counts)
        judged, user = np.unique(user[counts], return_inverse=True)
        listed = later.items.numbers("price")  # for one unit, even where the catalogue's is for a usual line
        paid = sales.spent(np.where(np.isnan(listed), catalogue.price[item], listed)[sales.item])
        return cls(audience.take(judged), catalogue, user, item[sales.item], sales.baskets(), paid, product)

    def pairs(self, user: Ints, item: Ints) -> Ints:
        """One number for each pair of a user and a product."""
        return user * len(self.catalogue.ids) + self.product[item]

    @cached_property
    def bought(self) -> Ints:
        """The distinct pairs, rising."""
        pairs = np.sort(self.pairs(self.user, self.item))
        return pairs[run_starts(pairs)]

    def by_user(self, user: Ints, amounts: Floats | Bools | None = None) -> Floats:
        """Each user's sum of the amounts, in which NaN counts as 0. With no amounts, their number of rows."""
        weights = None if amounts is None else np.nan_to_num(amounts)
        return np.bincount(user, weights, len(self.users)).astype(np.float64)


def _purchases(receipts: Receipts, catalogue: Catalogue, product: Ints) -> Ints:
    """For each sale, one number for its pair of a user and a product."""
    product_of_item = product[ids.find(receipts.items.ids, catalogue.ids)]
    return receipts.sales.user.astype(np.int64) * len(product) + product_of_item[receipts.sales.item]


def products(items: Register, catalogue: Catalogue, variants: str | None) -> Ints:
    """The `product` of a GroundTruth, by a column of these items."""
    every = np.arange(len(catalogue.ids))
    if variants is None:
        return every
    family = np.append(items.labels(variants).codes, -1)[ids.find(catalogue.ids, items.ids)]
    _, first, place = np.unique(family, return_index=True, return_inverse=True)
    return np.where(family < 0, every, first[place])


def union(columns: Sequence[pa.Array]) -> pa.Array:
    """The first column's ids, and then those that only the others have."""
    known = columns[0]
    for column in columns[1:]:
        distinct = ids.encode(column)[1]
        new = distinct.filter(ids.find(distinct, known) < 0)
        if len(new):
            known = pa.concat_arrays([known, new] if known.type == new.type else [ids.text(known), ids.text(new)])
    return known


def mismatch(key: str, one: str, its: pa.Array, other: str, others: pa.Array) -> InputError:
    return InputError(
        f"No {key} in {one} is in {other}: the ids are like {its[0].as_py()!r} and {others[0].as_py()!r}. "
        f"Name the columns that match with --column {key}=HEADER."
    )
