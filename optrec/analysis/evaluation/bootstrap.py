"""Percentile intervals, from drawing users with replacement."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from optrec.core.arrays import Floats

_CELLS_AT_ONCE = 4_000_000


@dataclass(frozen=True)
class Bootstrap:
    """Every use of one draws the same users, so differences between policies are paired."""

    resamples: int
    confidence: float
    seed: int

    def draws(self, users: int) -> Iterator[Floats]:
        """Batches of rows that say how often each user is drawn. The first row is the users as they are."""
        yield np.ones((1, users))
        rng = np.random.default_rng(self.seed)
        batch = max(_CELLS_AT_ONCE // users, 1)
        for done in range(0, self.resamples, batch):
            counts = np.empty((min(batch, self.resamples - done), users))
            for row in counts:
                row[:] = np.bincount(rng.integers(users, size=users), minlength=users)
            yield counts

    def estimate(self, statistic: Floats) -> Floats:
        """The value, low and high along the first axis, from a statistic for each draw along it.

        A draw in which it is undefined, such as a mean price with no picks, is left out.
        """
        ends = np.full((2, *statistic.shape[1:]), np.nan)
        if self.resamples:
            with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
                ends = np.nanquantile(statistic[1:], [(1 - self.confidence) / 2, (1 + self.confidence) / 2], axis=0)
        return np.concatenate([statistic[:1], ends])
