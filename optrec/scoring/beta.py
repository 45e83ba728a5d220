"""Chooses the `balanced` model's beta for one shop.

At a fixed beta, the relevance that is given up depends on how widely a shop's profits differ and on how alike its
scores are. So a shop gets the largest beta that keeps a fixed share of the relevance.
"""

from bisect import bisect_left

import numpy as np

from optrec.core.arrays import Floats, Ints, descending, places
from optrec.data.instance import Instance
from optrec.model.formulation import formulate
from optrec.model.model import Model
from optrec.model.scope import Scope

KEPT = 0.975
"""The share of a plain top 10's total score that the slates must keep."""
LEAST = 0.15
"""The lowest beta. Where prices differ a hundredfold, even this keeps less than KEPT, but it doubles the profit."""
SAMPLE_USERS = 1_000


def sampled_users(users: int) -> Ints:
    """The positions of the users on whom beta is chosen, evenly spaced."""
    return np.unique(np.linspace(0, users - 1, min(users, SAMPLE_USERS)).round().astype(np.int64))


def chosen_beta(sample: Instance, model: Model, slots: int) -> float:
    """To two decimals. `sample` has the candidates of some users, and `model` is `balanced`, with or without budget."""
    score = sample.tables["scores"].numbers("score")
    user = np.repeat(np.arange(len(sample.offsets) - 1), np.diff(sample.offsets))

    def relevance(value: Floats) -> float:
        """The total score of each user's best candidates by this value. The model only caps their number."""
        best = descending(value, user)[places(user) <= slots]
        return float(score[best][value[best] > 0].sum())

    def keeps_too_little(beta: float) -> bool:
        program = formulate(Scope(sample, model.set(beta=beta)))
        return relevance(program.value * (program.affordable() > 0)) < enough

    enough = KEPT * relevance(score)
    betas = [hundredths / 100 for hundredths in range(round(100 * LEAST), 101)]
    return betas[bisect_left(betas[1:], True, key=keeps_too_little)]
