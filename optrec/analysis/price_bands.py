"""Bands of price, for the report's mix and an evaluation's exposure."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from optrec.core import decimals
from optrec.core.arrays import Floats, Ints
from optrec.core.errors import InputError


class Bands(NamedTuple):
    """Each holds the numbers above one edge, up to and including the next."""

    edges: Floats

    @classmethod
    def thirds(cls, numbers: Floats) -> Bands:
        known = numbers[np.isfinite(numbers)]
        edges = np.unique(np.quantile(known, [1 / 3, 2 / 3], method="lower")) if len(known) else known
        return cls(edges[edges < known.max(initial=0)])

    @classmethod
    def rounded(cls, numbers: Floats, count: int) -> Bands:
        """About `count` bands of like size, between round numbers."""
        cuts = np.quantile(numbers, np.arange(1, count) / count)
        rough = np.unique([float(f"{cut:.1g}") for cut in cuts])
        fine = np.unique([float(f"{cut:.2g}") for cut in cuts])
        edges = rough if len(rough) >= len(fine) - 1 else fine
        return cls(edges[(edges >= numbers.min()) & (edges < numbers.max())])

    @classmethod
    def given(cls, edges: Sequence[float]) -> Bands:
        try:
            numbers = np.array(edges, dtype=np.float64, ndmin=1)
        except TypeError, ValueError:
            numbers = np.array([np.nan])
        if numbers.ndim > 1 or not np.isfinite(numbers).all() or (np.diff(numbers) <= 0).any():
            raise InputError(f"bands is {edges!r}. Give the prices between the bands, rising, such as 2 and 5.")
        return cls(numbers)

    @property
    def names(self) -> list[str]:
        edges = [decimals.shown(edge) for edge in self.edges]
        if not edges:
            return ["any"]
        return [f"up to {edges[0]}", *(f"{low} to {high}" for low, high in pairwise(edges)), f"over {edges[-1]}"]

    def of(self, numbers: Floats) -> Ints:
        return np.searchsorted(self.edges, numbers)

    def counts(self, owner: Ints, price: Floats, owners: int) -> Floats:
        """How many of each owner's known prices lie in each band."""
        known = ~np.isnan(price)
        width = len(self.edges) + 1
        cells = owner[known] * width + self.of(price[known])
        return np.bincount(cells, minlength=owners * width).reshape(owners, width).astype(np.float64)
