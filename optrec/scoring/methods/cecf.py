"""Clique-effects collaborative filtering (Wang and Wu, 2010): θ × neighbours in the group + (1 − θ) × other groups."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from optrec.core.arrays import Floats, Ints, Singles
from optrec.core.errors import InputError
from optrec.scoring.history import History, Profiles
from optrec.scoring.methods.method import Method
from optrec.scoring.methods.neighbours import UserNeighbours
from optrec.scoring.settings import Settings
from optrec.scoring.sparse_products import Matrix, Wanted, best_of_product, blocks, matrix, scaled_rows

MOST_GROUPS = 2_000
MOST_PRIORITIES = 20_000_000


@dataclass(frozen=True, eq=False)
class Cecf(Method):
    neighbours: UserNeighbours
    item_group: Ints
    outside: Singles
    """User groups × item groups: the out-of-clique probability. The last row is for a customer in no group."""

    @classmethod
    def fit(cls, history: History) -> Self:
        item_group = history.item_groups()
        item_group = np.arange(len(history.columns.item)) if item_group is None else item_group
        priority, baskets = _priorities(history, item_group)
        likeness = _likeness(priority, common_only=history.settings.method == "cecf-c")
        # A group that is like no other has only its own priorities; one with no baskets has everyone's.
        alone = np.flatnonzero(likeness.sum(axis=1) == 0)
        likeness[alone, alone] = 1
        everyone = baskets @ priority / (baskets.sum() or 1)
        outside = np.where(baskets[:, None] > 0, likeness @ priority / likeness.sum(axis=1)[:, None], everyone)
        return cls(UserNeighbours.fit(history), item_group, np.vstack([outside, everyone]).astype(np.float32))

    def rank(self, profiles: Profiles, wanted: Wanted, settings: Settings) -> Matrix:
        parts = blocks(len(profiles), self.outside.shape[1])
        found = [self._best(profiles.take(rows), wanted.of_rows(rows), settings) for rows in parts]
        return sparse.vstack(found, "csr")

    def _best(self, profiles: Profiles, wanted: Wanted, settings: Settings) -> Matrix:
        shares = self.neighbours.shares(profiles, settings)
        theta = np.where(np.diff(shares.indptr) > 0, settings.theta, 0).astype(np.float32)
        others = sparse.csr_array(self.outside[profiles.group] * (1 - theta[:, None]))
        both = sparse.hstack([scaled_rows(shares, theta), others], "csr")
        return best_of_product(both, self._votes, wanted)

    @cached_property
    def _votes(self) -> Matrix:
        """What each neighbour bought, and then which items each item group has."""
        items = len(self.item_group)
        members = matrix(1, self.item_group, np.arange(items), (self.outside.shape[1], items))
        return sparse.vstack([self.neighbours.votes, members], "csr")


def _priorities(history: History, item_group: Ints) -> tuple[Floats, Floats]:
    """The share of each user group's baskets that have something of each item group, and the number of its baskets."""
    group = history.profiles.group
    kinds = int(item_group.max()) + 1
    groups = int(group.max()) + 1
    if groups > MOST_GROUPS or groups * kinds > MOST_PRIORITIES:
        raise InputError(
            f"CECF takes at most {MOST_GROUPS:,} user groups, and {MOST_PRIORITIES:,} pairs of a user group and an "
            f"item group. These are {groups:,} by {kinds:,}. Choose coarser columns for user_groups or item_groups."
        )
    sales = history.receipts.sales.take(history.trusted[history.receipts.sales.user])
    basket = sales.baskets()
    owner = group[sales.owners(basket)]
    weight = np.zeros(len(owner))
    np.maximum.at(weight, basket, history.fading(sales, history.settings.half_life).astype(np.float64))
    holds = matrix(1, basket, item_group[history.columns.of_item[sales.item]], (len(owner), kinds)).sign()
    counts = (sparse.csr_array((weight, (owner, np.arange(len(owner)))), (groups, len(owner))) @ holds).toarray()
    baskets = np.bincount(owner, weight, groups)
    return counts / np.where(baskets > 0, baskets, 1)[:, None], baskets.astype(np.float64)


def _likeness(priority: Floats, *, common_only: bool) -> Floats:
    """Pearson's correlation of groups, clipped at 0, over the item groups that both bought or over all of them."""
    counted = (priority > 0).astype(np.float64) if common_only else np.ones_like(priority)
    sums = priority @ counted.T
    count = np.maximum(counted @ counted.T, 1)
    squares = priority**2 @ counted.T
    spread = squares - sums**2 / count
    spread = np.where(spread > 1e-12 * squares, spread, np.inf)
    likeness = (priority @ priority.T - sums * sums.T / count) / np.sqrt(spread * spread.T)
    np.fill_diagonal(likeness, 0)
    return np.where(likeness > 1e-9, likeness, 0)
