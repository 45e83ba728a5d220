"""The values of `best(x)`. Each is the optimum of a smaller model, which is solved before the model itself."""

from collections.abc import Callable

import numpy as np

from optrec.core import decimals
from optrec.core.arrays import Floats, Ints
from optrec.model import evaluator
from optrec.model.scope import Scope
from optrec.solvers.protocol import Solution, Status

PORTION = 10
"""A user whose best() is not proven cannot be served, so it gets so many times the default effort."""


def attain(scope: Scope, solve: Callable[[Scope], Solution]) -> Ints:
    """Fills `scope.bests`, and returns the blocks in which one is not proven. It is 0 where there is no answer."""
    unproven = np.zeros(len(scope.candidates.offsets) - 1, dtype=np.bool_)
    for call, model in scope.model.yardsticks().items():
        if call in scope.bests:
            continue
        own = Scope(scope.instance, model)
        solution = solve(own)
        picked = np.flatnonzero(solution.quantity != 0)
        rows = own.candidates.some(picked)
        weight = rows.each(evaluator.value(model.maximize, own, rows))
        scope.bests[call] = reachable(weight, solution.quantity[picked], rows.user, len(unproven))
        unproven |= solution.status < Status.OPTIMAL
    return np.flatnonzero(unproven)


def reachable(weight: Floats, quantity: Ints, block: Ints, blocks: int) -> Floats:
    """Each block's sum, cut to the digits of a computed bound. Rounding up would put it out of reach."""
    nearest = decimals.rounded(np.bincount(block, weight * quantity, blocks).astype(float), decimals.COMPUTED_DIGITS)
    too_high = decimals.exact_sums(weight, quantity, block, nearest, np.full(blocks, np.inf)).below
    if not too_high.any():
        return nearest
    with np.errstate(divide="ignore"):
        last_digit = 10.0 ** (np.floor(np.log10(abs(nearest))) + 1 - decimals.COMPUTED_DIGITS)
    return decimals.rounded(nearest - too_high * last_digit, decimals.COMPUTED_DIGITS)
