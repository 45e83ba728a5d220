"""Finds limits that conflict, by Chinneck's deletion filter: drop each that the infeasibility can do without."""

from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np

from optrec.core.arrays import Bools
from optrec.program.limits import GroupedLimit
from optrec.program.program import Program
from optrec.solvers.protocol import Solution, Status

type Solve = Callable[[Program], Solution]


def conflicting(program: Program, solve: Solve) -> dict[str, Bools]:
    """For each limit of a program whose blocks are all infeasible, the blocks in which it is part of the conflict."""
    program = program.maximising(0)
    grouped = [name for name, limit in program.limits.items() if not limit.is_total]
    needed = {name: np.full(program.blocks, name not in grouped) for name in program.limits}
    # The totals alone mostly conflict, and then the other limits need not be tried one by one.
    if grouped:
        rest = np.flatnonzero(solve(_keeping(program, needed)).status != Status.INFEASIBLE)
        if len(rest):
            found = filtered(program.take(rest), grouped, solve)
            for name in grouped:
                needed[name][rest] = found[name]
    totals = [name for name in program.limits if name not in grouped]
    return filtered(program, totals, solve, needed)


def filtered(
    program: Program, names: Collection[str], solve: Solve, needed: dict[str, Bools] | None = None
) -> dict[str, Bools]:
    """Drops each of these limits in turn, and for good in the blocks that stay infeasible."""
    needed = dict(needed or {name: np.ones(program.blocks, dtype=np.bool_) for name in program.limits})
    for name in names:
        needed[name] = np.zeros(program.blocks, dtype=np.bool_)
        needed[name] = solve(_keeping(program, needed)).status != Status.INFEASIBLE
    return needed


def _keeping(program: Program, kept: dict[str, Bools]) -> Program:
    """The program in which each limit binds only some of the blocks."""
    limits = {name: _only_in(limit, kept[name]) for name, limit in program.limits.items() if kept[name].any()}
    return replace(program, limits=limits)


def _only_in(limit: GroupedLimit, blocks: Bools) -> GroupedLimit:
    if blocks.all():
        return limit
    keep = blocks[:, None]
    return replace(limit, lower=np.where(keep, limit.lower, -np.inf), upper=np.where(keep, limit.upper, np.inf))
