"""The methods that need no compiling, which close nearly every small job."""

from dataclasses import replace
from functools import partial

from optrec.effort import Effort
from optrec.program.program import Program
from optrec.solvers import exact_spend, highs
from optrec.solvers.native.runner import KernelSearch, is_loaded
from optrec.solvers.native.structured.runner import StructuredSearch
from optrec.solvers.protocol import Solution

_ENGINE_WORK = 10_000
"""So short a search can run as plain Python. Compiled kernels, if they are loaded, give the same answers."""
_MIP_WORK = 1_000_000
"""About half a second of HiGHS."""


def search_structured(program: Program, effort: Effort) -> Solution:
    return StructuredSearch(effort, _ENGINE_WORK, interpreted=not is_loaded())(program)


def solve(program: Program, effort: Effort) -> Solution:
    solution, _ = KernelSearch(effort, _ENGINE_WORK, program.start, interpreted=not is_loaded())(program)
    exact_spend.improve(program, solution, effort)
    solution.improve_open(program, effort.gap, partial(highs.solve, effort=replace(effort, mip_work=_MIP_WORK)))
    return solution
