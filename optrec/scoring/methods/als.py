"""Matrix factorisation by the `implicit` library's alternating least squares (Hu, Koren and Volinsky, 2008)."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_matrix

from optrec.core.arrays import Singles
from optrec.core.errors import missing_extra
from optrec.scoring.history import History, Profiles
from optrec.scoring.methods.method import Method
from optrec.scoring.settings import Settings
from optrec.scoring.sparse_products import Matrix, Wanted, best_of_dense, with_values

_RIDGE = 30


@dataclass(frozen=True, eq=False)
class Als(Method):
    gives_shares = False

    item_factors: Singles
    ridge: float

    @classmethod
    def fit(cls, history: History) -> Self:
        ridge = history.settings.ridge or _RIDGE
        model = _model(history.settings.factors, ridge, history.threads)
        model.fit(_confidence(history.evidence), show_progress=False)
        return cls(model.item_factors, ridge)

    def rank(self, profiles: Profiles, wanted: Wanted, settings: Settings) -> Matrix:
        tastes = self._solver.recalculate_user(np.arange(len(profiles)), _confidence(profiles.weights))
        return best_of_dense(tastes, self.item_factors.T, wanted)

    @cached_property
    def _solver(self) -> Any:
        model = _model(self.item_factors.shape[1], self.ridge, 1)
        model.item_factors = self.item_factors
        return model


def _confidence(weights: Matrix) -> csr_matrix[np.float32]:
    """What was not bought has confidence 1, so any evidence must have more."""
    return csr_matrix(with_values(weights, 1 + weights.data))


def _model(factors: int, ridge: float, threads: int) -> Any:
    # It warns about the threads of BLAS, which the Scorer limits, and about having no GPU.
    with warnings.catch_warnings(action="ignore"):
        try:
            from implicit.cpu.als import AlternatingLeastSquares
        except ModuleNotFoundError as error:
            raise missing_extra("implicit", "The method als") from error
        return AlternatingLeastSquares(factors, ridge, num_threads=threads, random_state=0)
