"""Price bands, and the cohorts of users whose exposure to them is measured."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from optrec import decimals
from optrec.arrays import Floats, Ints
from optrec.data import ids
from optrec.data.table import Table, column_name
from optrec.errors import InputError, suggest
from optrec.evaluation.ground import Ground

_MOST_COHORTS = 50


class Classes(NamedTuple):
    names: list[str]
    code: Ints


class Bands(NamedTuple):
    """Each holds the numbers above one edge, up to and including the next."""

    edges: Floats

    @classmethod
    def thirds(cls, numbers: Floats) -> "Bands":
        known = numbers[np.isfinite(numbers)]
        edges = np.unique(np.quantile(known, [1 / 3, 2 / 3], method="lower")) if len(known) else known
        return cls(edges[edges < known.max(initial=0)])

    @classmethod
    def given(cls, edges: Sequence[float]) -> "Bands":
        try:
            numbers = np.array(edges, dtype=np.float64, ndmin=1)
        except (TypeError, ValueError):
            numbers = np.array([np.nan])
        if numbers.ndim > 1 or not np.isfinite(numbers).all() or (np.diff(numbers) <= 0).any():
            raise InputError(f"bands is {edges!r}. Give the prices between the bands, rising, such as 2 and 5.")
        return cls(numbers)

    @property
    def names(self) -> list[str]:
        if not (edges := [decimals.shown(edge) for edge in self.edges]):
            return ["any"]
        return [f"up to {edges[0]}", *(f"{low} to {high}" for low, high in pairwise(edges)), f"over {edges[-1]}"]

    def counts(self, owner: Ints, price: Floats, owners: int) -> Floats:
        """How many of each owner's known prices lie in each band."""
        known, width = ~np.isnan(price), len(self.edges) + 1
        cells = owner[known] * width + np.searchsorted(self.edges, price[known])
        return np.bincount(cells, minlength=owners * width).reshape(owners, width).astype(np.float64)


def cohorts(ground: Ground, users: Table | None, column: str | None) -> Classes:
    """By the column that is named; else by `cohort`; else by thirds of `budget`; else there are none."""
    name = column_name(column or "cohort")
    if column is not None and (users is None or name not in users):
        known = [] if users is None else users.columns
        raise InputError(f"The users have no column {name!r} to form cohorts by. {suggest(name, known)}".strip())
    if users is None or not (name in users or "budget" in users):
        return Classes([], np.full(len(ground.users), -1))
    row = ids.find(ground.users, users.columns["user"])
    if name not in users:
        budget = np.append(users.numbers("budget", blanks=True), np.nan)[row]
        thirds = Bands.thirds(budget)
        code = np.where(np.isnan(budget), -1, np.searchsorted(thirds.edges, budget))
        return Classes([f"budget {band}" for band in thirds.names], code)
    codes, labels = users.labels(name)
    if len(labels) > _MOST_COHORTS:
        if column is None:
            return Classes([], np.full(len(row), -1))
        raise InputError(f"{name} has {len(labels):,} values. Name a column with at most {_MOST_COHORTS} cohorts.")
    return Classes([f"{name} {label}" for label in ids.text(labels).to_pylist()], np.append(codes, -1)[row])
