"""Limits that users share. Those who have a feasible slate of their own are solved as one block."""

from dataclasses import dataclass, replace

import numpy as np

from optrec.arrays import Ints
from optrec.formulate.program import Program
from optrec.solvers.protocol import Effort, Solution, Solver, Status


@dataclass(frozen=True, eq=False)
class Plan:
    solution: Solution
    infeasible: list[tuple[Ints, Program]]
    """Users with no answer, and the program that has none: a block for each of them, or one for all."""
    bound: float | None = None
    """The bound on the total, if limits are shared. No user then has a bound of their own."""


def own_limits(program: Program) -> Program:
    return replace(program, limits={name: limit for name, limit in program.limits.items() if not limit.shared})


def solve(program: Program, effort: Effort, solver: Solver) -> Plan:
    """Solves any program, whether or not it has shared limits."""
    own = own_limits(program)
    solution = solver(own, effort)
    unserved = np.flatnonzero(solution.status == Status.INFEASIBLE)
    infeasible = [(unserved, own.take(unserved))] if len(unserved) else []
    users = np.flatnonzero(solution.status != Status.INFEASIBLE)
    if len(own.limits) == len(program.limits) or not len(users):
        return Plan(solution, infeasible)

    together = program.take(users).merged()
    joint = solver(together, effort)
    bound = min(float(joint.bound[0]), float(solution.bound[users].sum()))
    solution.quantity[program.members(users)] = joint.quantity
    solution.status[users], solution.solver[users] = joint.status[0], joint.solver[0]
    if joint.status[0] == Status.INFEASIBLE:
        infeasible.append((users, together))
    return Plan(solution, infeasible, bound)
