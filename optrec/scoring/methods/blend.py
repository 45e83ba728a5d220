"""The default: candidates from EASE, item cosine and what sells now, ranked by a logistic regression.

The regression learns on held-out receipts how far this shop should trust each signal.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import optimize, special

from optrec.core.arrays import Floats, Ints, Singles, sums
from optrec.scoring import sparse_products
from optrec.scoring.history import History, Profiles
from optrec.scoring.methods.bestsellers import same_for_all
from optrec.scoring.methods.ease import Ease
from optrec.scoring.methods.item_cosine import ItemCosine
from optrec.scoring.methods.method import Method
from optrec.scoring.settings import Settings
from optrec.scoring.sparse_products import Matrix, Wanted, matrix, reciprocal, rows_of, with_values

# Each signal's weight before anything is learnt. A shop with little to learn from stays near these.
_PAIR = {"ease": 0.5, "cosine": 0.3, "category": 0.2, "seen": 1.0, "bought": 0.0, "times": 0.5, "times × activity": 0.0}
_ITEM = {"buyers": 0.2, "sales": 0.0, "recent sales": 0.0, "latest sales": 0.2}
_USER = {"activity": 0.0, "recent activity": 0.0, "constant": 0.0}
_PRIOR = np.array([*_PAIR.values(), *_ITEM.values(), *_USER.values()])
_TRUST_IN_PRIOR = 10.0
_HALF_LIVES = (np.inf, 2, 1 / 4)
"""Of the three kinds of sales, in horizons."""
_SHORTLIST = 100
"""Each source offers at least so many candidates."""
_FAINT_COSINE = 1e-3
_TUNING_BATCH = 1_000
_TUNING_MISSES = 200_000
"""The regression gets every candidate that was bought, and a sample of about this many that were not."""


class _Signals(NamedTuple):
    candidates: Matrix
    pair: list[Singles]
    """In the order of `_PAIR`, for each candidate. The signals of repeats are left out if there are no repeats."""
    user: Floats
    """Users × the signals in `_USER`."""


@dataclass(frozen=True, eq=False)
class Blend(Method):
    ease: Ease
    faint_ease: float
    """The size of a weak EASE weight. It scales that signal before its logarithm is taken."""
    cosine: ItemCosine
    item: Floats
    """Columns × signals."""
    category: Ints
    category_share: Singles
    weights: Floats

    @classmethod
    def fit(cls, history: History) -> Self:
        sales = history.receipts.sales
        columns = len(history.columns.item)
        evidence = history.profiles.weights
        sold = history.columns.of_item[sales.item]
        horizon = history.settings.horizon or np.inf
        counts = [np.bincount(evidence.indices, minlength=columns).astype(np.float64)]
        counts += [np.bincount(sold, history.fading(sales, life * horizon), columns) for life in _HALF_LIVES]
        known = max(int(np.count_nonzero(counts[0])), 1)
        item = np.column_stack([np.log((count + 1) / (1 + count.sum() / known)) for count in counts])
        category = history.item_groups()
        category = np.zeros(columns, dtype=np.int64) if category is None else category
        mass = sums(category[evidence.indices], evidence.data, int(category.max()) + 1)
        ease = Ease.fit(history)
        faint = float(np.abs(ease.weights).mean()) / 4 or 1
        share = (mass / (mass.sum() or 1)).astype(np.float32)
        return cls(ease, faint, ItemCosine.fit(history), item, category, share, _PRIOR)

    def rank(self, profiles: Profiles, wanted: Wanted, settings: Settings) -> Matrix:
        signals = self._signals(profiles, wanted)
        candidates = signals.candidates
        of_pair, of_item, of_user = np.split(self.weights, [len(_PAIR), -len(_USER)])
        odds = (self.item @ of_item).astype(np.float32)[candidates.indices]
        odds += np.repeat((signals.user @ of_user).astype(np.float32), np.diff(candidates.indptr))
        for weight, signal in zip(of_pair.astype(np.float32), signals.pair, strict=False):
            odds += weight * signal
        # Odds and not probabilities are ranked, since those near 1 would tie.
        best = sparse_products.best_entries(with_values(candidates, np.exp(np.clip(odds, -80, 80))), Wanted(wanted.top))
        return with_values(best, best.data / (1 + best.data))

    def plain_cosines(self, settings: Settings) -> Matrix | None:
        return self.cosine.plain_cosines(settings)

    def tuned_fields(self, profiles: Profiles, wanted: Wanted, settings: Settings, bought: Matrix) -> dict[str, Any]:
        examples = []
        hits = []
        random = np.random.default_rng(0)
        kept_share = min(_TUNING_MISSES / (2 * wanted.top * len(profiles)), 1)
        for rows in np.array_split(np.arange(len(profiles)), len(profiles) // _TUNING_BATCH + 1):
            candidates, pair, user = self._signals(profiles.take(rows), wanted.of_rows(rows))
            hit = sparse_products.values_at(bought[rows], candidates) > 0
            kept = np.flatnonzero(hit | (random.random(len(hit)) < kept_share))
            signals = np.zeros((len(kept), len(_PAIR)))
            signals[:, : len(pair)] = np.column_stack([signal[kept] for signal in pair])
            examples.append(np.hstack([signals, self.item[candidates.indices[kept]], user[rows_of(candidates)[kept]]]))
            hits.append(hit[kept])
        hit = np.concatenate(hits)
        if hit.all() or not hit.any():
            return {}
        weights = _regression(np.vstack(examples), hit.astype(np.float64))
        weights[-1] += np.log(kept_share)  # corrects the constant for the misses that were left out
        return {"weights": weights}

    def _signals(self, profiles: Profiles, wanted: Wanted) -> _Signals:
        weights = profiles.weights
        block = self.ease.block(profiles)
        candidates = self._candidates(profiles, block, replace(wanted, top=max(wanted.top, _SHORTLIST)))
        row = rows_of(candidates)
        column = candidates.indices
        mass: Singles = weights.sum(axis=1)
        activity = np.log1p(np.diff(weights.indptr), dtype=np.float32)
        per_mass = reciprocal(mass)[row]
        # A candidate outside EASE's core has no column in the block, and gets 0.
        ease = block.ravel()[row * block.shape[1] + np.minimum(column, block.shape[1] - 1)]
        ease = np.maximum(ease, 0) * (column < block.shape[1])
        cosine = sparse_products.terms(weights, self.cosine.network, candidates)[0]
        shape = (len(profiles), len(self.category_share))
        category = self.category[column]
        by_category = matrix(weights.data, rows_of(weights), self.category[weights.indices], shape)
        in_category = sparse_products.values_at(by_category, candidates, category)
        pair = [
            np.log1p(ease * per_mass / np.float32(self.faint_ease)),
            np.log1p(cosine * per_mass / np.float32(_FAINT_COSINE)),
            np.log((in_category + 0.5) / (mass[row] * self.category_share[category] + 0.5)),
        ]
        seen = sparse_products.values_at(weights, candidates)
        if seen.any():
            times = sparse_products.values_at(profiles.bought, candidates)
            pair += [np.minimum(seen, 1), np.sign(times), np.log1p(times), np.log1p(times) * activity[row]]
        return _Signals(candidates, pair, np.column_stack([activity, np.log(mass + 0.1), np.ones(len(mass))]))

    def _candidates(self, profiles: Profiles, block: Singles, wanted: Wanted) -> Matrix:
        """A customer with no history gets none, as the regression was not fitted on such customers."""
        weights = profiles.weights
        recent_sales = self.item[:, list(_ITEM).index("recent sales")]
        selling = (np.exp(recent_sales) * (recent_sales > recent_sales.min())).astype(np.float32)
        found = (
            sparse_products.best_of_block(block, weights.shape[1], wanted)
            + sparse_products.best_of_product(weights, self.cosine.network, wanted)
            + same_for_all(selling, len(profiles), replace(wanted, top=wanted.top // 2))
        )
        known = sparse_products.scaled_rows(found, np.sign(np.diff(weights.indptr), dtype=np.float32))
        known.eliminate_zeros()
        return known


def _regression(examples: Floats, hit: Floats) -> Floats:
    """The most probable weights, under a normal prior that leaves the constant free."""
    trust = np.append(np.full(len(_PRIOR) - 1, _TRUST_IN_PRIOR), 1e-6)

    def loss(weights: Floats) -> tuple[float, Floats]:
        odds = examples @ weights
        away = weights - _PRIOR
        surprise = np.logaddexp(0, odds).sum() - hit @ odds + trust @ away**2 / 2
        return surprise, (special.expit(odds) - hit) @ examples + trust * away

    def curvature(weights: Floats) -> Floats:
        chance = special.expit(examples @ weights)
        return np.asarray((examples.T * (chance * (1 - chance))) @ examples + np.diag(trust))

    start = np.append(_PRIOR[:-1], special.logit(hit.mean()) - (examples @ _PRIOR).mean())
    return np.asarray(optimize.minimize(loss, start, jac=True, hess=curvature, method="trust-exact", tol=1e-3).x)
