"""The rules of the pairs table that bear on one item, in sentences."""

import numpy as np

from optrec.analysis.user_problem import UserProblem
from optrec.core.arrays import Ints
from optrec.core.errors import listed

_MOST_NAMED = 5


def rules_on(problem: UserProblem, item: int, quantity: Ints | None) -> list[str]:
    """What keeps the item out of these picks or, if it is among them, what keeps it in."""
    instance = problem.scope.instance
    pairs = instance.item_pairs
    if pairs is None:
        return []
    picked = problem.items[:0] if quantity is None else problem.items[quantity > 0]
    eligible = problem.items[problem.copies > 0]
    needed = pairs.needs[pairs.needs[:, 0] == item, 1]
    needing = pairs.needs[pairs.needs[:, 1] == item, 0]
    rivals = pairs.conflicts[(pairs.conflicts == item).any(axis=1)]
    reasons = [
        ("needs", np.setdiff1d(needed, eligible), "cannot be picked"),
        ("needs", np.setdiff1d(np.intersect1d(needed, eligible), picked), "{} not picked"),
        ("conflicts with", np.intersect1d(rivals[rivals != item], picked), "{} picked"),
        ("is needed by", np.intersect1d(needing, picked), "{} picked"),
    ]
    sentences = []
    for relation, others, state in reasons:
        names = [instance.label("item", other) for other in others[:_MOST_NAMED]]
        if len(others) > len(names):
            names.append(f"{len(others) - len(names):,} more")
        if names:
            sentences.append(
                f"It {relation} {listed(names)}, which {state.format('are' if len(others) > 1 else 'is')}."
            )
    return sentences
