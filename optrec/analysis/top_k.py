"""Plain top-k: the baseline of the report and of an evaluation."""

import numpy as np

from optrec.core.arrays import Bools, Ints, descending, places, run_starts
from optrec.data.instance import Instance
from optrec.model import evaluator
from optrec.model.scope import Scope


def eligible(scope: Scope) -> Bools:
    """Which candidates pass the model's `where`."""
    where, candidates = scope.model.where, scope.candidates
    if where is None:
        return np.ones(len(candidates), dtype=np.bool_)
    return candidates.each(evaluator.truth(where, scope, candidates))


def highest(instance: Instance, wanted: Ints, allowed: Bools) -> Ints:
    """The `wanted` number of each user's candidates, best first, among those that are allowed and not excluded."""
    score = instance.tables["scores"].numbers("score")
    rows = np.flatnonzero(allowed if instance.excluded is None else allowed & ~instance.excluded)
    user = np.repeat(np.arange(len(wanted)), np.diff(instance.offsets))
    tier = 2 * user  # each user has two tiers, and the rows are sorted by tier and then by score
    if "option" in instance.tables["scores"]:  # the second tier has every option of an item but its best
        pairs = instance.pair_keys()
        order = descending(np.where(allowed, score, -np.inf), np.cumsum(run_starts(pairs)))
        tier[order[~run_starts(pairs[order])]] += 1
    rows = rows[descending(score[rows], tier[rows])]
    return rows[places(user[rows]) <= wanted[user[rows]]]
