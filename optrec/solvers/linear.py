"""A model of whole variables as plain rows: what PuLP, Pyomo and the LP and MPS writers are given."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from optrec.core.arrays import Floats
from optrec.solvers.integer_scaling import Caps


class LinearRow(NamedTuple):
    """The sum of weight × x[column] is at most the bound, or at least it if this is a floor."""

    name: str
    column: list[int]
    weight: list[float]
    bound: float
    is_floor: bool = False


@dataclass(eq=False)
class Linear:
    """Maximise value · x, for whole x from 0 to upper."""

    names: list[str] = field(default_factory=list)
    value: Floats = field(default_factory=lambda: np.zeros(0))
    upper: Floats = field(default_factory=lambda: np.zeros(0))
    rows: list[LinearRow] = field(default_factory=list)

    def extend(self, names: list[str], value: Floats, upper: Floats) -> None:
        """Adds columns."""
        self.names += names
        self.value, self.upper = np.concatenate([self.value, value]), np.concatenate([self.upper, upper])


def reach(caps: Caps, upper: Floats) -> tuple[Floats, Floats]:
    """The least and the most that each row's sum can be."""
    terms = caps.weight * upper[caps.column]
    least, most = (np.bincount(caps.row, part(terms, 0), len(caps.cap)) for part in (np.minimum, np.maximum))
    return np.asarray(least, float), np.asarray(most, float)


def split(caps: Caps) -> list[tuple[list[int], list[float], float]]:
    """Each row's columns, weights and cap."""
    starts = np.searchsorted(caps.row, np.arange(len(caps.cap) + 1)).tolist()
    column, weight = caps.column.tolist(), caps.weight.tolist()
    return [(column[a:b], weight[a:b], cap) for a, b, cap in zip(starts, starts[1:], caps.cap.tolist(), strict=False)]
