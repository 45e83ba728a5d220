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
    """A curve from scores to probabilities, which `optrec.calibrate` returns. Call it with scores.

    It rises strictly, so it never changes a ranking.

    Attributes:
        scores: The scores at the curve's knots, rising.
        log_odds: The log odds of a purchase at each knot.

    Example:
        >>> import numpy as np
        >>> curve = optrec.Calibration(scores=np.array([1.0, 5.0]), log_odds=np.array([-3.0, 0.0]))
        >>> curve([1, 5]).round(2).tolist()
        [0.05, 0.5]
    """

    scores: Floats
    log_odds: Floats

    @classmethod
    def fit(cls, scores: Any, bought: Bools) -> Calibration:
        """Isotonic regression on bins that hold equally many purchases, joined up between the centres of its steps."""
        scores = np.asarray(scores, dtype=np.float64)
        hits = np.sort(scores[bought])
        hits_per_bin = max(LEAST_HITS, len(hits) // _BINS)
        edges = np.unique(hits[::-hits_per_bin][1:])  # counted from the top, where the scores matter most
        bins = np.searchsorted(edges, scores)
        sizes = np.bincount(bins)
        filled = sizes > 0
        sizes = sizes[filled]
        score_sums = np.bincount(bins, scores)[filled]
        purchases = np.bincount(bins, bought)[filled]
        steps = optimize.isotonic_regression((purchases + 0.5) / (sizes + 1), weights=sizes)
        # The first bin of each step. Steps of equal height count as one.
        firsts = steps.blocks[:-1]
        firsts = firsts[np.diff(steps.x[firsts], prepend=0) > 0]
        centres = np.add.reduceat(score_sums, firsts) / np.add.reduceat(sizes, firsts)
        log_odds = special.logit(steps.x[firsts])
        if len(centres) == 1:  # the scores predicted nothing, so the curve is almost flat
            return cls(centres + np.array([0, scores.std() or 1]), log_odds + np.array([0, 0.05]))
        return cls(centres, log_odds)

    def save(self, path: PathLike) -> None:
        """Writes the curve to one file.

        Args:
            path: An .npz file.

        Example:
            >>> import numpy as np
            >>> optrec.Calibration(np.array([1.0, 5.0]), np.array([-3.0, 0.0])).save("curve.npz")
        """
        archive.save(path, "calibration", self)

    @classmethod
    def load(cls, path: PathLike) -> Calibration:
        """Opens a curve that `save` wrote.

        Args:
            path: The .npz file.

        Returns:
            The curve.

        Example:
            >>> import numpy as np
            >>> optrec.Calibration(np.array([1.0, 5.0]), np.array([-3.0, 0.0])).save("curve.npz")
            >>> optrec.Calibration.load("curve.npz")(5).tolist()
            [0.5]
        """
        calibration: Calibration = archive.load(path, "calibration", [cls])
        return calibration

    def __call__(self, scores: Any) -> Floats:
        """An array with the probability of a purchase at each score."""
        scores = np.atleast_1d(np.asarray(scores, dtype=np.float64))
        log_odds = np.interp(scores, self.scores, self.log_odds)
        for end, inner, beyond in ((0, 1, scores < self.scores[0]), (-1, -2, scores > self.scores[-1])):
            # Past its ends the curve starts at the same slope, and levels off within 3 log odds below, or 1 above.
            slope = (self.log_odds[end] - self.log_odds[inner]) / (self.scores[end] - self.scores[inner])
            further = slope * (scores[beyond] - self.scores[end])
            log_odds[beyond] += further / (1 + abs(further) / (3 if end == 0 else 1))
        return np.asarray(special.expit(log_odds))


def calibration_error(probabilities: Floats, bought: Bools, bins: int = 10) -> float:
    """The mean distance between the predicted and the observed rate, over bins of equal size."""
    parts = np.array_split((probabilities - bought)[np.argsort(probabilities, kind="stable")], bins)
    return float(sum(abs(part.sum()) for part in parts) / len(bought))
