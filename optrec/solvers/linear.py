"""A model with named columns and rows: what PuLP, Pyomo and the LP and MPS writers are given."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from optrec.core.arrays import Bools, Floats
from optrec.program.rows import SparseRows


class Inequality(NamedTuple):
    """One side of a row: the sum of weight × x[column] is at most the bound or, for a floor, at least it."""

    name: str
    column: list[int]
    weight: list[float]
    bound: float
    is_floor: bool = False


@dataclass(eq=False)
class Linear:
    """Maximise value · x, for x from 0 to upper."""

    names: list[str] = field(default_factory=list)
    value: Floats = field(default_factory=lambda: np.zeros(0))
    upper: Floats = field(default_factory=lambda: np.zeros(0))
    is_continuous: Bools = field(default_factory=lambda: np.zeros(0, dtype=np.bool_))
    rows: list[Inequality] = field(default_factory=list)

    def add_columns(self, names: list[str], value: Floats, upper: Floats, is_continuous: Bools | bool = False) -> None:
        self.names += names
        self.value = np.concatenate([self.value, value])
        self.upper = np.concatenate([self.upper, upper])
        self.is_continuous = np.concatenate([self.is_continuous, np.broadcast_to(is_continuous, len(value))])

    def add_rows(self, rows: SparseRows, sign: int, names: Sequence[str] | None = None) -> None:
        """Adds the finite upper bounds, or the lower if the sign is -1. Without names, they are numbered."""
        bounds = (rows.upper if sign > 0 else rows.lower).tolist()
        for at, (column, weight) in enumerate(rows.as_lists()):
            if sign * bounds[at] < np.inf:
                name = f"r{len(self.rows)}" if names is None else names[at]
                self.rows.append(Inequality(name, column, weight, bounds[at], is_floor=sign < 0))

    def columns(self) -> Iterator[tuple[str, float, bool]]:
        """Each one's name and upper bound, and whether it is continuous."""
        return zip(self.names, self.upper.tolist(), self.is_continuous.tolist(), strict=True)

    def fill_empty_rows(self) -> None:
        """Libraries and formats refuse, or drop, a sum with no terms and a model with no rows."""
        if self.rows and all(row.column for row in self.rows):
            return
        nothing = len(self.names)
        self.add_columns(["nothing"], np.zeros(1), np.zeros(1))
        rows = self.rows or [Inequality("no_limits", [], [], 0.0)]
        self.rows = [row if row.column else row._replace(column=[nothing], weight=[1.0]) for row in rows]
