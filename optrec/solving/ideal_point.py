"""Gives `best(x)` its value, by solving for it first. Formulating cannot, as it knows of no solver."""

from dataclasses import replace

import numpy as np

from optrec.core import decimals
from optrec.core.arrays import Floats, Ints
from optrec.core.errors import CheckError, InputError, counted
from optrec.effort import Effort, thread_count
from optrec.model import evaluator
from optrec.model.formulation import formulate
from optrec.model.scope import Scope
from optrec.program.program import Program
from optrec.solvers import auto
from optrec.solvers.protocol import Status
from optrec.solving.audit.audit import Picks, audit

_PORTION = 10
"""A user whose best() is not proven cannot be served, so it gets more than the default effort."""


def formulated(scope: Scope, effort: Effort | None = None) -> Program:
    """The Program of any model. It is an error if the value of a `best()` cannot be proven."""
    if len(unproven := attain(scope, effort or Effort(threads=thread_count()))):
        whose = f" for {counted(len(unproven), 'user')}" * scope.has_users
        raise InputError(
            f"best() in the model {scope.model.name} could not be proven{whose}, so its limits are not known. "
            "Solve for that objective with a time limit, and put the value in a column or a parameter."
        )
    return formulate(scope)


def attain(scope: Scope, effort: Effort, *, large: bool = False) -> Ints:
    """Fills `scope.bests`, and returns the blocks in which one is not proven. It is 0 where there is no answer.

    The values are a part of the problem, so they never depend on the solver or the gap that the user chose.
    """
    exact = replace(effort.aside(), portion=_PORTION * effort.portion)
    unproven = np.zeros(len(scope.candidates.offsets) - 1, dtype=np.bool_)
    for call, model in scope.model.yardsticks().items():
        own = Scope(scope.instance, model)
        solution = auto.solve(formulate(own), exact, large=large)
        picked = np.flatnonzero(solution.quantity != 0)
        picks = Picks(picked, own.candidates.some(picked), solution.quantity[picked])
        if solution.answered.any() and (violations := audit(own, picks, solution.answered).violations):
            raise CheckError(f"A solver's answer for best() failed the check: {violations[0]}")
        weight = picks.rows.each(evaluator.value(model.maximize, own, picks.rows))
        scope.bests[call] = reachable(weight, picks.quantity, picks.rows.user, len(unproven))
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
