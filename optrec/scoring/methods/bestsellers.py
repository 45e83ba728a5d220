"""The share of customers who bought each product. It also serves those whom another method cannot."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from optrec.core.arrays import Singles
from optrec.scoring.history import History, Profiles
from optrec.scoring.methods.method import Method
from optrec.scoring.settings import Settings
from optrec.scoring.sparse_products import Matrix, Wanted, best_of_block, best_of_product


@dataclass(frozen=True, eq=False)
class Bestsellers(Method):
    share: Singles

    @classmethod
    def fit(cls, history: History) -> Self:
        weights = history.evidence
        most = weights.max(axis=1).sum(dtype=np.float64)
        return cls((np.bincount(weights.indices, weights.data, weights.shape[1]) / (most or 1)).astype(np.float32))

    def rank(self, profiles: Profiles, wanted: Wanted, settings: Settings) -> Matrix:
        return same_for_all(self.share, len(profiles), wanted)


def same_for_all(scores: Singles, rows: int, wanted: Wanted) -> Matrix:
    """Each row's best of one list of scores. No row can need more of it than `top`, plus what that row has barred."""
    most_barred = 0 if wanted.barred is None else int(np.diff(wanted.barred.indptr).max(initial=0))
    depth = wanted.top + most_barred
    head = best_of_block(scores[None], len(scores), Wanted(depth, allowed=wanted.allowed))
    return best_of_product(csr_array(np.ones((rows, 1), dtype=np.float32)), head, wanted)
