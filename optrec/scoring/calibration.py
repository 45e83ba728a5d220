"""Makes probabilities of scores, by a rising curve through the rates at which held-out customers bought."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import optimize, special

from optrec.core.arrays import Bools, Floats
from optrec.data.files import PathLike
from optrec.scoring import archive

LEAST_HITS = 20
"""With fewer purchases than this among the scores, there is no telling what they are worth."""
_BINS = 40


@dataclass(frozen=True, eq=False)
class Calibration:
    """Call it with scores. It rises strictly, so it never changes a ranking."""

    scores: Floats
    log_odds: Floats

    @classmethod
    def fit(cls, scores: Any, bought: Bools) -> Calibration:
        """Isotonic regression on bins that hold equally many purchases, joined up between the centres of its steps."""
        scores = np.asarray(scores, dtype=np.float64)
        hits = np.sort(scores[bought])
        edges = np.unique(hits[:: -max(LEAST_HITS, len(hits) // _BINS)][1:])
        bins = np.searchsorted(edges, scores)
        sizes, sums, found = (np.bincount(bins, weights) for weights in (None, scores, bought))
        sizes, sums, found = (column[sizes > 0] for column in (sizes, sums, found))
        steps = optimize.isotonic_regression((found + 0.5) / (sizes + 1), weights=sizes)
        firsts = steps.blocks[:-1][np.diff(steps.x[steps.blocks[:-1]], prepend=0) > 0]
        centres, log_odds = (
            np.add.reduceat(sums, firsts) / np.add.reduceat(sizes, firsts),
            special.logit(steps.x[firsts]),
        )
        if len(centres) == 1:  # the scores showed no skill, so the curve all but lies flat
            return cls(centres + np.array([0, scores.std() or 1]), log_odds + np.array([0, 0.05]))
        return cls(centres, log_odds)

    def save(self, path: PathLike) -> None:
        archive.save(path, "calibration", self)

    @classmethod
    def load(cls, path: PathLike) -> Calibration:
        calibration: Calibration = archive.load(path, "calibration", [cls])
        return calibration

    def __call__(self, scores: Any) -> Floats:
        scores = np.atleast_1d(np.asarray(scores, dtype=np.float64))
        log_odds = np.interp(scores, self.scores, self.log_odds)
        for end, inner, beyond in ((0, 1, scores < self.scores[0]), (-1, -2, scores > self.scores[-1])):
            # Past its ends the curve goes on at the same slope, and levels off.
            slope = (self.log_odds[end] - self.log_odds[inner]) / (self.scores[end] - self.scores[inner])
            further = slope * (scores[beyond] - self.scores[end])
            log_odds[beyond] += further / (1 + abs(further) / (3 if end == 0 else 1))
        return np.asarray(special.expit(log_odds))


def calibration_error(probabilities: Floats, bought: Bools, bins: int = 10) -> float:
    """The mean distance between the predicted and the observed rate, over bins of equal size."""
    parts = np.array_split((probabilities - bought)[np.argsort(probabilities, kind="stable")], bins)
    return float(sum(abs(part.sum()) for part in parts) / len(bought))
