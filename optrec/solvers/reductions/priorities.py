"""Soft limits with a priority, by solves in sequence: lexicographic goal programming.

Each priority in turn has its misses made least, and those may then not rise while the later ones are solved for.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from optrec.core.arrays import Bools
from optrec.effort import Effort
from optrec.program.program import Program
from optrec.solvers.protocol import Solution, Status


class Settled(NamedTuple):
    program: Program
    """It has its `allowed_misses`, and a warm start that keeps within them."""
    is_proven: Bools
    """By block, whether those misses are proven to be the least."""


def open_priorities(program: Program) -> list[int]:
    """Those whose least misses are not yet known, in order."""
    levels = {limit.priority for limit in program.goals.values() if limit.priority is not None}
    return sorted(levels - program.allowed_misses.keys())


def settle(program: Program, effort: Effort, solve: Callable[[Program, Effort], Solution]) -> Settled:
    """Finds the least misses. They are a part of the problem, so the user's gap does not apply to them."""
    is_proven = np.ones(program.blocks, dtype=np.bool_)
    waiting = open_priorities(program)
    for done, priority in enumerate(waiting):
        stage = _stage(program, priority)
        solution = solve(stage, replace(effort.aside(), clock=effort.clock.share(1 / (len(waiting) - done + 1))))
        misses = np.where(solution.answered, -stage.objective(solution.quantity), np.inf)
        program = replace(program, allowed_misses={**program.allowed_misses, priority: misses}, start=solution.quantity)
        is_proven &= solution.status >= Status.OPTIMAL
    return Settled(_with_met_goals_hard(program), is_proven)


def solve_in_order(program: Program, effort: Effort, solve: Callable[[Program, Effort], Solution]) -> Solution:
    """Most slates can meet every goal, so they are first solved as if they had to. Only the rest take the sequence."""
    if program.single_block or program.allowed_misses or any(goal.shared for goal in program.goals.values()):
        return _solve_sequence(program, effort, solve)
    solution = solve(with_no_misses(program), replace(effort, clock=effort.clock.share(0.7)))
    rest = np.flatnonzero(~solution.answered)
    solution.status[rest] = Status.UNKNOWN
    solution.bound[rest] = np.inf
    solution.improve(program, rest, lambda part: _solve_sequence(part, effort, solve))
    return solution


def with_no_misses(program: Program) -> Program:
    """The program in which every limit that has a priority is a hard one."""
    no_misses = dict.fromkeys(open_priorities(program), np.zeros(program.blocks))
    return replace(_with_met_goals_hard(replace(program, allowed_misses=no_misses)), allowed_misses={})


def _solve_sequence(program: Program, effort: Effort, solve: Callable[[Program, Effort], Solution]) -> Solution:
    """A block whose misses are not proven least has no bound, as the best answer may be quite another."""
    settled = settle(program, effort, solve)
    solution = solve(settled.program, effort)
    solution.bound[~settled.is_proven] = np.inf
    solution.status[~settled.is_proven & solution.answered] = Status.FEASIBLE
    return solution


def _stage(program: Program, priority: int) -> Program:
    """The program whose objective is this priority's misses."""
    terms = {}
    for name, limit in program.goals.items():
        if limit.priority == priority:
            terms[name] = replace(limit, penalty=np.ones((1, 1)), priority=None)
        elif limit.priority in program.allowed_misses:
            terms[name] = limit
    return replace(program.maximising(0), terms=terms)


def _with_met_goals_hard(program: Program) -> Program:
    """Where no block misses a priority, its limits are plain ones, which are quicker to solve."""
    unmissed = [priority for priority, allowed in program.allowed_misses.items() if not allowed.any()]
    met = {name: replace(limit, priority=None) for name, limit in program.goals.items() if limit.priority in unmissed}
    terms = {name: term for name, term in program.terms.items() if name not in met}
    return replace(program, limits={**program.limits, **met}, terms=terms)
