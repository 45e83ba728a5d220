"""Many blocks: the engine searches each, and HiGHS gets what it does not close. They share the effort."""

from dataclasses import replace
from functools import partial

import numpy as np

from optrec.effort import Effort
from optrec.program.program import Program
from optrec.solvers import exact_spend, highs
from optrec.solvers.native.runner import KernelSearch
from optrec.solvers.native.structured.runner import StructuredSearch
from optrec.solvers.protocol import Solution

SLATE_WORK = 30_000_000
"""The engine's steps for one block: about as long as HiGHS takes on a hard one."""
_LINEARISED_WORK = 1_000_000
"""For a block with auxiliary variables. The engine closes one of those soon or not at all, and HiGHS does better."""
_JOB_STEPS = 3_000_000_000
"""The engine's steps for a whole job, beyond the few that each slate is sure of."""
_JOB_MIP_WORK = 10_000_000
"""The nodes × nonzeros for each round of HiGHS over a whole job."""
JOB_CANDIDATES = 10_000_000
"""A job with more candidates gets more of each in proportion."""
_LEAST_MIP_WORK = 250_000
"""About what HiGHS spends on a slate before it branches."""
_UNANSWERED_PORTION = 5
"""Slates with no answer yet get so many times the work of those that only lack a proof."""
_GROWTH = 4
"""A slate is searched again only if it can have so many times more work than before."""


def search_structured(program: Program, effort: Effort, *, pooled: bool) -> Solution:
    """The blocks get their steps as they do in `solve`."""
    total_work = int(_portion(program, effort) * _JOB_STEPS) if pooled else None
    return StructuredSearch(effort, SLATE_WORK, total_work=total_work)(program)


def _portion(program: Program, effort: Effort) -> float:
    return effort.portion * max(len(program.value) / JOB_CANDIDATES, 1)


def solve(program: Program, effort: Effort, *, pooled: bool) -> Solution:
    """Each block gets SLATE_WORK steps or, if `pooled`, up to so many from the steps for the whole job."""
    portion = _portion(program, effort)
    work = _LINEARISED_WORK if program.has_auxiliaries else SLATE_WORK
    search = KernelSearch(effort, work, program.start, total_work=int(portion * _JOB_STEPS) if pooled else None)
    is_table_first = pooled and exact_spend.narrow_blocks(program).any()
    solution = (replace(search, total_work=0) if is_table_first else search)(program)[0]
    exact_spend.improve(program, solution, replace(effort, portion=portion))
    if pooled and (is_table_first or not effort.bounded):
        again = replace(search, start=None, total_work=search.total_work if effort.bounded else None)
        solution.improve_open(program, effort.gap, lambda part: again(part)[0])
    if effort.bounded:
        _share_default_work(program, solution, effort, portion)
    else:
        _take_turns(program, solution, effort)
    return solution


def _share_default_work(program: Program, solution: Solution, effort: Effort, portion: float) -> None:
    """Rounds of HiGHS, each of which divides a set amount of work among the open blocks with the widest gaps."""
    for answered, share in ((False, _UNANSWERED_PORTION * portion), (True, portion)):
        total = share * _JOB_MIP_WORK
        before = 0
        for _ in range(2):
            blocks = solution.unsettled(program, effort.gap)
            blocks = blocks[solution.answered[blocks] == answered]
            if not len(blocks):
                break
            headroom = solution.bound[blocks] - program.objective(solution.quantity)[blocks]
            widest_first = blocks[np.argsort(-headroom, kind="stable")]
            blocks = np.sort(widest_first[: 1 + int(total / _LEAST_MIP_WORK)])
            work = min(int(total / len(blocks)), effort.mip_work or 0)
            if work >= _GROWTH * before:
                solution.improve(program, blocks, partial(highs.solve, effort=replace(effort, mip_work=work)))
            before = work


def _take_turns(program: Program, solution: Solution, effort: Effort) -> None:
    """Under a time limit, one hard block must not take all the time, so each gets a short search before a longer."""
    work = _GROWTH * _LEAST_MIP_WORK
    while len(blocks := solution.unsettled(program, effort.gap)) and effort.clock.left > 0:
        is_last = effort.clock.left == np.inf or len(blocks) <= effort.threads or work > _JOB_MIP_WORK * 100
        turn = replace(effort, mip_work=None if is_last else work)
        for part in (blocks[~solution.answered[blocks]], blocks[solution.answered[blocks]]):
            solution.improve(program, part, partial(highs.solve, effort=turn))
        if is_last:
            return
        work *= _GROWTH**2
