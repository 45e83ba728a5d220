"""EASE (Steck, 2019): each product regressed on all the others, in closed form. It covers the bestsellers only."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg

from optrec.core.arrays import Singles
from optrec.core.errors import InputError
from optrec.scoring.history import History, Profiles
from optrec.scoring.methods.method import Method
from optrec.scoring.settings import Settings
from optrec.scoring.sparse_products import Matrix, Wanted, best_of_block, gram

_RIDGE = 500


@dataclass(frozen=True, eq=False)
class Ease(Method):
    gives_shares = False

    weights: Singles
    """Core × core: what having the row's product adds to the column's score."""

    @classmethod
    def fit(cls, history: History) -> Self:
        evidence, settings = history.evidence, history.settings
        core = min(settings.core, int(evidence.indices.max(initial=0)) + 1)
        # The penalty is in purchases of usual weight, so that it means the same under any half-life.
        usual = float(np.square(evidence.data).mean(dtype=np.float64)) if evidence.nnz else 1
        penalised = gram(evidence[:, :core], history.threads)
        penalised[np.diag_indices(core)] += (settings.ridge or _RIDGE) * usual
        factor, failed = linalg.lapack.spotrf(penalised.T, overwrite_a=True)
        if failed:
            raise InputError("ridge is too small for these receipts, in which some items always go together. Raise it.")
        upper = linalg.lapack.spotri(factor, overwrite_c=True)[0]
        weights = np.add(upper, upper.T, order="C")
        weights /= -np.diag(upper)
        np.fill_diagonal(weights, 0)
        return cls(weights)

    def block(self, profiles: Profiles) -> Singles:
        """The scores of the core."""
        return np.asarray(profiles.weights[:, : len(self.weights)] @ self.weights)

    def rank(self, profiles: Profiles, wanted: Wanted, settings: Settings) -> Matrix:
        return best_of_block(self.block(profiles), profiles.weights.shape[1], wanted)
