"""What every method does."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

from optrec.scoring.history import History, Profiles
from optrec.scoring.settings import Settings
from optrec.scoring.sparse_products import Matrix, Wanted


class Method(ABC):
    """A frozen dataclass of arrays. It ranks from a profile and not from an id, so a new purchase needs no refit."""

    gives_shares: ClassVar[bool] = True
    """Whether its scores lie within 0 to 1."""

    @classmethod
    @abstractmethod
    def fit(cls, history: History) -> Self: ...

    @abstractmethod
    def rank(self, profiles: Profiles, wanted: Wanted, settings: Settings) -> Matrix:
        """A row of scores for each customer, best first."""

    def plain_cosines(self, settings: Settings) -> Matrix | None:
        """The cosines between products over all customers, if the method has them at hand. They give the reasons."""
        return None

    def tuned_fields(self, profiles: Profiles, wanted: Wanted, settings: Settings, bought: Matrix) -> dict[str, Any]:
        """New values for fields, from what these customers bought later. They carry over to the final fit."""
        return {}
