"""One user's slate under further rules, as a practitioner would write it for a MIP solver.

The models are built from the tables, with no use of optrec's own rows. An indicator has a row for each member.
"""

from typing import Any, Self

import numpy as np
import pandas as pd

from optrec.core.arrays import Ints
from optrec.program.matrix import Matrix
from optrec.program.rows import Entries, SparseRows

SLOTS = 10


class SlateModel:
    """The `win-win` model with ten slots. Each method adds a rule, and money is in cents."""

    def __init__(self, candidates: pd.DataFrame, largest_profit: float) -> None:
        """`candidates` has one user's scores, with the user's and the items' columns."""
        self._budget = round(100 * float(candidates["budget"].iloc[0]))
        self._rows = candidates[candidates["score"] >= candidates["satisfaction"]]
        self._cents = (100 * self._rows["price"]).round().to_numpy()
        self._value = np.zeros(0)
        self._upper = np.zeros(0)
        self._is_continuous = np.zeros(0, dtype=np.bool_)
        self._limits: dict[str, SparseRows] = {}
        worth = (self._rows["profit"] / largest_profit + self._rows["score"]) / 2
        self._picks = self._variables(worth.to_numpy())
        self._add("size", (0, self._picks, 1), lower=1, upper=SLOTS)
        self._add("budget", (0, self._picks, self._cents), upper=self._budget)

    def matrix(self) -> Matrix:
        return Matrix(np.arange(len(self._value)), self._value, self._upper, self._limits, self._is_continuous)

    def cap(self, column: str, most: int) -> Self:
        self._add(column, (self._groups(column), self._picks, 1), upper=most)
        return self

    def soft_cap(self, column: str, most: int, penalty: float) -> Self:
        group = self._groups(column)
        excess = self._variables(np.full(group.max() + 1, -penalty), SLOTS)
        self._add("soft", (group, self._picks, 1), (np.arange(len(excess)), excess, -1), upper=most)
        return self

    def soft_budget(self, penalty: float) -> Self:
        excess = self._variables([-penalty / 100], SLOTS * self._cents.max(), is_continuous=True)
        self._add("budget", (0, self._picks, self._cents), (0, excess, -1), upper=self._budget)
        return self

    def at_least_distinct(self, column: str, least: int) -> Self:
        group = self._groups(column)
        is_used = self._variables(np.zeros(group.max() + 1))
        self._add("backed", (group, self._picks, 1), (np.arange(len(is_used)), is_used, -1), lower=0)
        self._add("distinct", (0, is_used, 1), lower=least)
        return self

    def at_most_distinct(self, column: str, most: int) -> Self:
        self._add("distinct", (0, self._openings(column, 0.0), 1), upper=most)
        return self

    def fee(self, column: str, fee: float) -> Self:
        self._openings(column, fee)
        return self

    def shipping(self, fee: float, free_from: float) -> Self:
        pays = self._variables([-fee])
        self._add("shipping", (0, self._picks, self._cents), (0, pays, 100 * free_from), lower=100 * free_from)
        return self

    def shipping_by(self, column: str, fee: float, free_from: float) -> Self:
        """A group that is open pays the fee, and gets it back if it reaches the threshold."""
        is_open = self._openings(column, fee)
        is_free = self._variables(np.full(len(is_open), fee))
        every = np.arange(len(is_open))
        spend = (self._groups(column), self._picks, np.minimum(self._cents, 100 * free_from))
        self._add("reached", spend, (every, is_free, -100 * free_from), lower=0)
        self._add("refunded", (every, is_free, 1), (every, is_open, -1), upper=0)
        return self

    def positions(self, weights: list[float]) -> Self:
        """An assignment of picks to positions. No value is negative, so the positions fill in order."""
        pick, position = np.divmod(np.arange(len(self._picks) * len(weights)), len(weights))
        is_placed = self._variables(self._value[pick] * np.array(weights)[position])
        self._value[self._picks] = 0
        self._add("placed", (pick, is_placed, 1), (self._picks, self._picks, -1), lower=0, upper=0)
        self._add("position", (position, is_placed, 1), upper=1)
        return self

    def _groups(self, column: str) -> Ints:
        return np.asarray(pd.factorize(self._rows[column])[0])

    def _openings(self, column: str, fee: float) -> Ints:
        group = self._groups(column)
        is_open = self._variables(np.full(group.max() + 1, -fee))
        self._add("opened", (self._picks, self._picks, 1), (self._picks, is_open[group], -1), upper=0)
        return is_open

    def _variables(self, value: Any, upper: float = 1, *, is_continuous: bool = False) -> Ints:
        columns = len(self._value) + np.arange(len(value))
        self._value = np.append(self._value, value)
        self._upper = np.append(self._upper, np.full(len(value), upper))
        self._is_continuous = np.append(self._is_continuous, np.full(len(value), is_continuous))
        return columns

    def _add(self, name: str, *parts: tuple[Any, Any, Any], lower: float = -np.inf, upper: float = np.inf) -> None:
        """Each part has the rows, the columns and the weights of some entries."""
        row, column, weight = np.hstack([np.broadcast_arrays(*part) for part in parts]).astype(float)
        entries = Entries(row.astype(np.int64), column.astype(np.int64), weight)
        self._limits[name] = SparseRows.of(entries, np.arange(entries.row.max() + 1), lower, upper)
