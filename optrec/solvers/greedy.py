"""The greedy solver: by value over cost, with the bound of the linear relaxation."""

from dataclasses import replace

import numpy as np

from optrec.core.clock import Clock
from optrec.effort import Effort
from optrec.program.program import Program
from optrec.solvers.native.runner import INTERPRETED_SIZE, KernelSearch, is_available
from optrec.solvers.protocol import Solution, features_of

_WORK_FOR_A_COLUMN = 2_000
"""Greedy would never pay a fee for what it allows, so a program with auxiliary variables gets a short search."""


def solve(program: Program, effort: Effort) -> Solution:
    """It is the last resort, so it ignores the clock and always finishes."""
    work = _WORK_FOR_A_COLUMN * int(program.sizes.max()) if program.has_auxiliaries else 0
    solution, _ = KernelSearch(replace(effort, clock=Clock()), work)(program)
    solution.solver[:] = "greedy"
    return solution


def baseline(program: Program, effort: Effort) -> float | None:
    """What greedy makes of a single block: None if it finds no answer, and NaN if it is not asked."""
    if features_of(program) or program.has_auxiliaries:
        return np.nan
    if len(program.value) > INTERPRETED_SIZE and not is_available(effort):
        return np.nan  # as plain Python it would be too slow
    return solve(program, effort).baseline
