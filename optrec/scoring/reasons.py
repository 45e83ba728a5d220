"""Finds the purchase that makes a pick unusually likely, for the `because` column.

The largest term of a score is no such reason: it is mostly a bestseller, which goes with everything. A purchase is a
reason only if its buyers bought the pick far more often than chance would have it.
"""

import numpy as np
from scipy import special

from optrec.core.arrays import Ints
from optrec.scoring import sparse_products
from optrec.scoring.sparse_products import Matrix, rows_of, with_values

NEIGHBOURS = 100
"""A purchase can be the reason only for this many of the products that are most like it."""
_LEAST_LIFT = 1.25
"""A pair must have at least this many times the shared buyers that chance would give it."""


def associations(evidence: Matrix, cosines: Matrix) -> Matrix:
    """Products × products: how strongly having bought the row's product speaks for the column's.

    `evidence` is customers × products, and `cosines` has the cosines between some pairs of its columns. A strength is
    the number of standard deviations by which the pair's shared buyers exceed those of chance.
    """
    items = evidence.shape[1]
    weight = np.bincount(evidence.indices, evidence.data, items)
    squares = np.bincount(evidence.indices, np.square(evidence.data), items)
    buyers = weight**2 / np.where(squares > 0, squares, 1)  # the effective number, as weights may differ
    activity = evidence.sum(axis=1, dtype=np.float64)
    customers = max(int(np.count_nonzero(activity)), 1)
    # Busy customers are likelier to have any two products, which multiplies the shared buyers of rare ones by this.
    busy_factor = customers * (activity**2).sum() / (activity.sum() ** 2 or 1)
    # Chance alone gives each product about one partner that is this strong.
    least_strength = -special.ndtri(1 / max(int(np.count_nonzero(buyers)), 2))

    root = np.sqrt(buyers).astype(np.float32)
    purchase = rows_of(cosines)
    pick = cosines.indices
    shared = cosines.data * root[purchase] * root[pick]
    # A pair with fewer shared buyers cannot be strong enough, and most pairs have one or two.
    kept = np.flatnonzero((4 * shared > least_strength**2) & (purchase != pick))
    purchase, pick = purchase[kept], pick[kept]
    shared = shared[kept]
    neither = (1 - buyers[purchase] / customers) * (1 - buyers[pick] / customers)
    by_chance = buyers[purchase] * buyers[pick] / customers * (1 + (busy_factor - 1) * neither)
    strength = 2 * (np.sqrt(shared) - np.sqrt(by_chance))  # the root of a Poisson count has a variance of about 1/4
    telling = (strength >= least_strength) & (shared >= _LEAST_LIFT * by_chance)
    return sparse_products.matrix(strength[telling], purchase[telling], pick[telling], (items, items))


def because(bought: Matrix, strengths: Matrix | None, picks: Matrix) -> Ints:
    """For each entry of `picks`: its own column if the customer has bought it, else the strongest reason, or -1."""
    strongest = -1 if strengths is None else sparse_products.terms(with_values(bought, 1), strengths, picks)[1]
    return np.where(sparse_products.values_at(bought, picks) > 0, picks.indices, strongest)
