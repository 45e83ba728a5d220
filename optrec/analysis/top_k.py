"""Plain top-k: the baseline of the report and of an evaluation."""

import numpy as np

from optrec.arrays import Ints, descending, places, run_starts
from optrec.data.instance import Instance


def highest(instance: Instance, wanted: Ints) -> Ints:
    """The candidates with each user's highest scores, best first, and so many of them. It heeds only the exclusions."""
    score = instance.tables["scores"].numbers("score")
    rows = np.arange(len(score)) if instance.excluded is None else np.flatnonzero(~instance.excluded)
    user = np.repeat(np.arange(len(wanted)), np.diff(instance.offsets))
    tier = 2 * user
    if "option" in instance.tables["scores"]:  # an item's other options come after every item's best
        pairs = instance.pairs()
        order = descending(score, np.cumsum(run_starts(pairs)))
        tier[order[~run_starts(pairs[order])]] += 1
    rows = rows[descending(score[rows], tier[rows])]
    return rows[places(user[rows]) <= wanted[user[rows]]]
