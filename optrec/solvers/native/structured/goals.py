"""Soft limits with a priority, once their least misses are known, in a form that the structured search takes."""

from dataclasses import replace

import numpy as np

from optrec.core.arrays import Bools, Floats, Ints, sums
from optrec.program.limits import GroupedLimit
from optrec.program.program import Program
from optrec.solvers.native.structured.slate_layout import unit_values

_ROUNDING = 1e-14
"""The share by which a sum of misses may be off."""
_PENALTY_DIGITS = 2
"""A unit that is missed costs so many powers of ten more than the largest value."""


def priced(program: Program) -> tuple[Program, Floats]:
    """With a penalty in place of each cap on a priority's misses, and by block a constant that repays those allowed.

    It is a relaxation. With a constant of 0, it is the same problem.
    """
    terms = dict(program.terms)
    constant = np.zeros(program.blocks)
    for priority, allowed in program.allowed_misses.items():
        goals = _goals(program, priority)
        if len(goals) == 1 and all(limit.is_total for limit in goals.values()):
            terms |= {name: _widened(limit, allowed[:, None]) for name, limit in goals.items()}
        elif goals:
            penalty = _penalty(program, allowed)
            terms |= {name: replace(limit, priority=None, penalty=penalty[:, None]) for name, limit in goals.items()}
            is_missed = (penalty > 0) & (penalty < np.inf)
            constant[is_missed] += penalty[is_missed] * allowed[is_missed]
    return replace(program, terms=terms), constant


def is_overspent(program: Program, quantity: Ints) -> Bools:
    """Which blocks miss some priority by more than they may."""
    is_over = np.zeros(program.blocks, dtype=np.bool_)
    for priority, allowed in program.allowed_misses.items():
        uses = [program.use(limit, quantity) for limit in _goals(program, priority).values()]
        is_over |= sum(sums(use.block, use.miss, program.blocks) for use in uses) > allowed * (1 + _ROUNDING)
    return is_over


def _goals(program: Program, priority: int) -> dict[str, GroupedLimit]:
    return {name: limit for name, limit in program.goals.items() if limit.priority == priority}


def _widened(limit: GroupedLimit, allowed: Floats) -> GroupedLimit:
    """One sum may miss by all that is allowed, and no more."""

    def raised(bound: Floats) -> Floats:
        return np.where(allowed > 0, bound + allowed + _ROUNDING * (abs(bound) + allowed), bound)

    return replace(limit, priority=None, lower=-raised(-limit.lower), upper=raised(limit.upper))


def _penalty(program: Program, allowed: Floats) -> Floats:
    """By block. It is infinite where no miss is allowed, and 0 where any is."""
    penalty = np.where(allowed == 0, np.inf, 0.0)
    blocks = np.flatnonzero((allowed > 0) & (allowed < np.inf))
    largest = np.zeros(len(blocks))
    owner = np.repeat(np.arange(len(blocks)), program.sizes[blocks])
    np.maximum.at(largest, owner, abs(unit_values(program)[program.members(blocks)]))
    penalty[blocks] = 10 ** (np.ceil(np.log10(np.where(largest > 0, largest, 1))) + _PENALTY_DIGITS)
    return penalty
