"""Item–item cosine: a product scores the sum of its similarities to those in the customer's profile."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from optrec.scoring.history import History, Profiles
from optrec.scoring.methods.method import Method
from optrec.scoring.segments import Cliques
from optrec.scoring.settings import Settings
from optrec.scoring.sparse_products import Matrix, Wanted, best_of_product, reciprocal, scaled_rows, with_values


@dataclass(frozen=True, eq=False)
class ItemCosine(Method):
    gives_shares = False

    network: Matrix
    """For each product in each group: itself and its nearest neighbours."""
    cliques: Cliques

    @classmethod
    def fit(cls, history: History) -> Self:
        settings, items = history.settings, history.evidence.shape[1]
        cliques, evidence = Cliques.of(history.evidence, history.profiles.group)
        near = nearest_columns(evidence, settings.neighbours, history.threads, settings.damping)
        columns = cliques.columns(near.indices, items).astype(near.indices.dtype, copy=False)  # type: ignore[arg-type]
        return cls(csr_array((near.data, columns, near.indptr), (near.shape[0], items)), cliques)

    def rank(self, profiles: Profiles, wanted: Wanted, settings: Settings) -> Matrix:
        weights = self.cliques.apart(profiles.weights, profiles.group)
        return best_of_product(weights, self.network, wanted)

    def plain_cosines(self, settings: Settings) -> Matrix | None:
        return None if settings.damping or settings.user_groups else self.network


def nearest_columns(evidence: Matrix, neighbours: int, threads: int, damping: float = 0) -> Matrix:
    """Each column's cosines with itself and with its nearest neighbours."""
    mass = np.bincount(evidence.indices, np.square(evidence.data), evidence.shape[1])
    buyers = scaled_rows(evidence.T.tocsr(), reciprocal(np.sqrt(mass)))
    # Damping divides each similarity by a power of the recommended product's sales.
    damped = with_values(evidence, evidence.data * reciprocal(mass ** (0.5 + damping))[evidence.indices])
    return best_of_product(buyers, damped, Wanted(neighbours + 1, threads))
