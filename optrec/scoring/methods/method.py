"""What every method does."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from optrec.arrays import Ints
from optrec.scoring.history import History, Profiles
from optrec.scoring.products import Matrix, Wanted
from optrec.scoring.settings import Settings


class Ranking(NamedTuple):
    scores: Matrix
    """A row for each customer, best first."""
    because: Ints
    """For each score, the column in the customer's profile that adds most to it, or -1."""

    @classmethod
    def unexplained(cls, scores: Matrix) -> "Ranking":
        return cls(scores, np.full(scores.nnz, -1))


class Method(ABC):
    """A frozen dataclass of arrays. It ranks from a profile and not from an id, so a new purchase needs no refit."""

    gives_shares: ClassVar[bool] = True
    """Whether its scores lie within 0 to 1."""

    @classmethod
    @abstractmethod
    def fit(cls, history: History) -> Self: ...

    @abstractmethod
    def rank(self, profiles: Profiles, wanted: Wanted, settings: Settings) -> Ranking: ...

    def lesson(self, profiles: Profiles, wanted: Wanted, settings: Settings, bought: Matrix) -> dict[str, Any]:
        """New values for fields, from what these customers bought later. They carry over to the final fit."""
        return {}
