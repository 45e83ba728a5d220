"""Numbers are kept once for each user or item for as long as possible, and spread over rows last."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from optrec.core.arrays import Ints


class Level(IntEnum):
    """What a field has one number for."""

    CONSTANT = 0
    USER = 1
    ITEM = 2
    ROW = 3


class Field(NamedTuple):
    level: Level
    data: NDArray[Any]

    @classmethod
    def constant(cls, value: float) -> Field:
        return cls(Level.CONSTANT, np.array([value]))


class Rows(Protocol):
    """Some (user, item) pairs over which to evaluate."""

    def spread(self, field: Field) -> NDArray[Any]:
        """One number for each row, or one for all of them if the field is constant."""

    def narrow(self, column: NDArray[Any]) -> NDArray[Any]:
        """These rows of a scores column."""


@dataclass(frozen=True, eq=False)
class Candidates:
    """Every candidate, cut into one block for each user."""

    offsets: Ints
    item: Ints | None
    """Each candidate's item, or None if the candidates are the items themselves."""

    def __len__(self) -> int:
        return int(self.offsets[-1])

    def spread(self, field: Field) -> NDArray[Any]:
        if field.level is Level.USER:
            return np.repeat(field.data, np.diff(self.offsets))
        if field.level is Level.ITEM and self.item is not None:
            return field.data.take(self.item, mode="clip")  # the mode skips NumPy's bounds check
        return field.data

    def narrow(self, column: NDArray[Any]) -> NDArray[Any]:
        return column

    def each(self, field: Field) -> NDArray[Any]:
        """One number for each candidate, even of a constant."""
        return np.broadcast_to(self.spread(field), len(self))

    def some(self, candidate: Ints) -> Sample:
        """The rows of these candidates, which are in rising order."""
        sizes = np.diff(np.searchsorted(candidate, self.offsets))
        user = np.repeat(np.arange(len(sizes)), sizes)
        return Sample(user, candidate if self.item is None else self.item[candidate], candidate)


@dataclass(frozen=True, eq=False)
class Sample:
    """Some rows, such as the picks. Without `candidate`, users and items may broadcast to a grid."""

    user: Ints
    item: Ints
    candidate: Ints | None = None

    def spread(self, field: Field) -> NDArray[Any]:
        if field.level is Level.USER:
            return field.data.take(self.user)
        return field.data.take(self.item) if field.level is Level.ITEM else field.data

    def take(self, rows: Ints) -> Sample:
        return Sample(self.user[rows], self.item[rows], None if self.candidate is None else self.candidate[rows])

    def narrow(self, column: NDArray[Any]) -> NDArray[Any]:
        assert self.candidate is not None
        return column.take(self.candidate)

    def each(self, field: Field) -> NDArray[Any]:
        """One number for each row, even of a constant."""
        return np.broadcast_to(self.spread(field), np.broadcast_shapes(self.user.shape, self.item.shape))

    def of(self, field: Field) -> NDArray[Any]:
        """These rows of a field that covers every candidate."""
        return self.narrow(field.data) if field.level is Level.ROW else self.each(field)
