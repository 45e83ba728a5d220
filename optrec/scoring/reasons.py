"""Finds the purchase that makes a pick unusually likely, for the `because` column.

The largest term of a score is no such reason: it is mostly a bestseller, which goes with everything. A purchase is a
reason only if its buyers bought the pick far more often than customers who buy as much as they do.
"""

import numpy as np

from optrec.arrays import Ints
from optrec.scoring import products
from optrec.scoring.products import Matrix, Wanted, reciprocal, rows_of, scaled_rows, with_values

_LEAST_LIFT = 1.5
"""A pair must have so many times the shared buyers that chance would give it."""
_PICKS_PER_PURCHASE = 50


def associations(weights: Matrix, threads: int) -> Matrix:
    """Products × products: how strongly having bought the row's product speaks for the column's.

    `weights` is customers × products. A strength is the shared buyers beyond _LEAST_LIFT times those of chance, over
    the geometric mean of the two products' buyers. Pairs that chance could explain are left out.
    """
    items = weights.shape[1]
    buyers = np.bincount(weights.indices, minlength=items).astype(np.float64)
    activity = np.diff(weights.indptr).astype(np.float64)
    # By chance, two products share this × the product of their buyers, as busy customers are likelier to have both.
    overlap = (activity**2).sum() / max(activity.sum(), 1) ** 2
    # Of so many products, chance alone puts one about this many standard deviations above its mean.
    least_z = np.sqrt(2 * np.log(max(items, 2)))
    scale = reciprocal(np.sqrt(buyers)) * (buyers > (least_z / 2) ** 2)
    has = with_values(weights, scale[weights.indices]).copy()
    has.eliminate_zeros()
    offset = np.sqrt(_LEAST_LIFT * overlap * buyers).astype(np.float32)
    found = products.best_of_product(has.T.tocsr(), has, Wanted(_PICKS_PER_PURCHASE, threads), (offset, offset))
    purchase, pick = rows_of(found), found.indices
    pairs = buyers[purchase] * buyers[pick]
    by_chance = overlap * pairs
    shared = found.data * np.sqrt(pairs) + _LEAST_LIFT * by_chance
    z = 2 * (np.sqrt(shared) - np.sqrt(by_chance))  # the root of a Poisson count has a variance of about 1/4
    found.data[(z < least_z) | (purchase == pick)] = 0
    found.eliminate_zeros()
    return found


def reasons(bought: Matrix, strengths: Matrix, picks: Matrix) -> Ints:
    """For each entry of `picks`: its own column if the customer has bought it, else the strongest reason, or -1."""
    strongest = products.terms(with_values(bought, 1), strengths, picks)[1]
    return np.where(products.values_at(bought, picks) > 0, picks.indices, strongest)
