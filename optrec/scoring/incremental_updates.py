"""What customers have done since the fit."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from optrec.core.arrays import Bools, Ints
from optrec.data.receipts.lines import Event
from optrec.scoring.history import Profiles
from optrec.scoring.sparse_products import Matrix, matrix, rows_of


class _UserPurchases(NamedTuple):
    weights: dict[int, float]
    bought: dict[int, float]


@dataclass(frozen=True, eq=False)
class IncrementalUpdates:
    fitted: Profiles
    changed: dict[int, _UserPurchases] = field(default_factory=dict)
    """The whole profile of each user who has an update."""

    def add(self, user: int, column: int, event: Event, weight: float) -> None:
        if user not in self.changed:
            before = self.profiles(np.array([user]))
            self.changed[user] = _UserPurchases(_by_column(before.weights), _by_column(before.bought))
        weights, bought = self.changed[user]
        if event == Event.RETURN and column in bought:
            bought[column] -= 1
            if not bought[column]:
                del bought[column]
                weights.pop(column, None)
        if event == Event.PURCHASE:
            bought[column] = bought.get(column, 0) + 1
        if weight:
            weights[column] = max(weights.get(column, 0), weight)

    def profiles(self, users: Ints) -> Profiles:
        """As they are now. A user that the fit has not seen starts empty."""
        seen = (users >= 0) & (users < len(self.fitted))
        old = self.fitted.take(np.where(seen, users, 0))
        new = {row: self.changed[user] for row, user in enumerate(users.tolist()) if user in self.changed}
        if seen.all() and not new:
            return old
        unchanged = seen.copy()
        unchanged[list(new)] = False
        weights = _patched(old.weights, unchanged, {row: profile.weights for row, profile in new.items()})
        bought = _patched(old.bought, unchanged, {row: profile.bought for row, profile in new.items()})
        return Profiles(weights, bought, np.where(seen, old.user, -1), np.where(seen, old.group, -1))


def _by_column(row: Matrix) -> dict[int, float]:
    return dict(zip(row.indices.tolist(), row.data.tolist(), strict=True))


def _patched(entries: Matrix, unchanged: Bools, changes: Mapping[int, Mapping[int, float]]) -> Matrix:
    """The unchanged rows, and the rows in `changes`. Any other row is empty."""
    row = rows_of(entries)
    new = [(number, column, value) for number, cells in changes.items() for column, value in cells.items()]
    old = np.column_stack([row, entries.indices, entries.data])[unchanged[row]]
    rows, columns, values = np.vstack([old, np.reshape(new, (-1, 3))]).T
    return matrix(values, rows, columns, entries.shape)
