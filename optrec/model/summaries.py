"""Statistics of numbers within groups. Each group is summed in row order, so other groups cannot affect it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from optrec.core.arrays import Floats, Ints, descending, offsets_of

BY_ROW = ("minmax", "rank", "zscore")
"""These give a number for each row. The others give one for each group."""


class _GroupedValues(NamedTuple):
    values: Floats
    group: Ints
    sizes: Ints

    def sum(self, numbers: Floats) -> Floats:
        return np.asarray(np.bincount(self.group, numbers, len(self.sizes)), dtype=np.float64)

    def mean(self, numbers: Floats) -> Floats:
        return self.sum(numbers) / np.maximum(self.sizes, 1)

    def highest(self, numbers: Floats) -> Floats:
        found = np.where(self.sizes > 0, -np.inf, 0.0)
        np.maximum.at(found, self.group, numbers)
        return found

    def lowest(self) -> Floats:
        return 0 - self.highest(-self.values)

    def minmax(self) -> Floats:
        """From 0 for the group's lowest to 1 for its highest. Where all are equal, all are the highest."""
        lowest = self.lowest()[self.group]
        span = self.highest(self.values)[self.group] - lowest
        return np.divide(self.values - lowest, span, out=np.ones(len(span)), where=span > 0)

    def deviations(self) -> Floats:
        """From the group's mean. Measured from its top first, so that equal numbers deviate by exactly 0."""
        below = self.values - self.highest(self.values)[self.group]
        return below - self.mean(below)[self.group]

    def std(self) -> Floats:
        return np.sqrt(self.mean(self.deviations() ** 2))

    def zscore(self) -> Floats:
        spread = self.std()
        return self.deviations() / np.where(spread > 0, spread, 1.0)[self.group]

    def rank(self) -> Floats:
        place = np.empty(len(self.values))
        place[descending(self.values, self.group)] = np.arange(1, len(place) + 1)
        return place - offsets_of(self.sizes)[self.group]

    def quantile(self, share: float) -> Floats:
        falling = self.values[descending(self.values, self.group)]
        filled = self.sizes > 0
        least = offsets_of(self.sizes)[1:][filled] - 1
        steps = share * (self.sizes[filled] - 1)
        low, high = (falling[least - whole(steps).astype(np.int64)] for whole in (np.floor, np.ceil))
        found = np.zeros(len(filled))
        found[filled] = low + (high - low) * (steps % 1)
        return found


_STATISTICS: dict[str, Callable[..., Floats]] = {
    "sum": lambda rows: rows.sum(rows.values),
    "mean": lambda rows: rows.mean(rows.values),
    "highest": lambda rows: rows.highest(rows.values),
    "lowest": _GroupedValues.lowest,
    "minmax": _GroupedValues.minmax,
    "std": _GroupedValues.std,
    "quantile": _GroupedValues.quantile,
    "rank": _GroupedValues.rank,
    "zscore": _GroupedValues.zscore,
}


def summarise(operation: str, values: Floats, group: Ints, groups: int, *options: float) -> Floats:
    """A statistic for each row if it is one of BY_ROW; else for each group, and then NaN for the group -1.

    Rows in the group -1, and numbers that are not finite, are left out. A group with no rows gives 0.
    """
    counts = np.isfinite(values) & (group >= 0)
    all_count = counts.all()
    if not all_count:
        values, group = values[counts], group[counts]
    found = _STATISTICS[operation](_GroupedValues(values, group, np.bincount(group, minlength=groups)), *options)
    if operation not in BY_ROW:
        return np.append(found, np.nan)
    if all_count:
        return found
    by_row = np.full(len(counts), np.nan)
    by_row[counts] = found
    return by_row


def combined(first: Ints, second: Ints, seconds: int) -> tuple[Ints, int]:
    """One code for each distinct pair of codes, in their order, or -1 if either is; and how many there are."""
    keyed = (first >= 0) & (second >= 0)
    distinct, dense = np.unique((first * seconds + second)[keyed], return_inverse=True)
    codes = np.full(len(keyed), -1)
    codes[keyed] = dense
    return codes, len(distinct)
