"""Solves users who share limits as one block."""

from dataclasses import replace

import numpy as np

from optrec.core import decimals
from optrec.core.arrays import Floats
from optrec.effort import Effort, Stop
from optrec.program.matrix import Matrix, SparseRows, flatten
from optrec.program.program import MAX_COPIES, Program
from optrec.solvers import cores, highs, mip
from optrec.solvers.integer_scaling import step
from optrec.solvers.protocol import Solver, Status
from optrec.solvers.shared.shared_rows import Incumbent, SharedRows
from optrec.solvers.shared.subproblem import PartialSolution, Subproblem


def solve_monolithic(
    subproblem: Subproblem, rows: SharedRows, solver: Solver | None, effort: Effort, incumbent: Incumbent
) -> None:
    """Improves the incumbent. Without a solver, HiGHS goes on from the incumbent's picks, a part at a time."""
    program, users = subproblem.program, np.flatnonzero(~subproblem.absent)
    together = program.take(users).merged()
    if solver is None:
        start = (
            incumbent.partial_solutions[0].spread(program)[program.members(users)]
            if incumbent.partial_solutions
            else None
        )
        joint, solver = cores.solve(together, effort, start, incumbent.bound), highs.solve
    else:
        joint = solver(together, effort)
    incumbent.bound = max(min(incumbent.bound, float(joint.bound[0])), incumbent.objective)
    if joint.status[0] == Status.INFEASIBLE and incumbent.partial_solutions is None:
        incumbent.solver, incumbent.conflict = joint.solver[0], _conflict(together, rows, solver, effort)
        incumbent.closest = (
            _closest(flatten(together), together, rows, effort) if incumbent.closest is None else incumbent.closest
        )
    elif joint.answered[0] and joint.objective(together)[0] >= incumbent.objective:
        quantity = np.zeros(len(program.value), dtype=np.int64)
        quantity[program.members(users)] = joint.quantity
        incumbent.solver, incumbent.partial_solutions = joint.solver[0], [PartialSolution.of(program, quantity)]
        incumbent.bound = incumbent.objective if joint.status[0] == Status.OPTIMAL else incumbent.bound
        if joint.prices or not incumbent.prices.any():
            prices = joint.prices or highs.shadow_prices(together, effort)
            incumbent.prices = np.concatenate([prices[name] for name in rows.names])


def _conflict(together: Program, rows: SharedRows, solver: Solver, effort: Effort) -> list[str]:
    """Drops each shared limit that the infeasibility can do without."""
    if len(rows.names) == 1:
        return list(rows.names)
    limits = dict(together.limits)
    for name in rows.names:
        others = {other: limit for other, limit in limits.items() if other != name}
        if (
            solver(replace(together, value=np.zeros(len(together.value)), limits=others), effort).status[0]
            == Status.INFEASIBLE
        ):
            limits = others
    return [name for name in rows.names if name in limits]


def _closest(matrix: Matrix, together: Program, rows: SharedRows, effort: Effort) -> Floats | None:
    """What is used by the picks that break the shared rows least, counted in typical weights."""
    value, limits = [np.zeros(len(matrix.value))], dict(matrix.limits)
    for name in rows.names:
        limit, first = limits[name], sum(map(len, value))
        count, typical = len(limit.lower), float(abs(limit.weight).mean()) if len(limit.weight) else 1.0
        grain = max(step(limit.weight), 10 ** np.floor(np.log10(typical) - 3))
        # Each row gets two new columns, which stretch it up and down by a grain.
        row = np.concatenate([limit.row, np.tile(np.arange(count), 2)])
        column = np.concatenate([limit.column, first + np.arange(2 * count)])
        weight, order = (
            np.concatenate([limit.weight, np.repeat([grain, -grain], count)]),
            np.argsort(row, kind="stable"),
        )
        limits[name] = replace(limit, row=row[order], column=column[order], weight=weight[order])
        value.append(np.full(2 * count, -grain / typical))
    costs = np.concatenate(value)
    copies = np.concatenate([matrix.copies, np.full(len(costs) - len(matrix.copies), MAX_COPIES / 1000)])
    patient = replace(effort, mip_work=1_000_000)
    answer = mip.solve_matrix(Matrix(matrix.candidate, costs, copies, limits), highs.Highs(patient, Stop()), 1e-3)
    if answer.status not in (Status.FEASIBLE, Status.OPTIMAL):
        return None

    def used(limit: SparseRows, groups: int) -> Floats:
        sums = decimals.exact_sums(limit.weight, answer.x[limit.column], limit.row, limit.lower, limit.upper)
        return np.asarray(np.bincount(limit.group, sums.total, groups), float)

    return np.concatenate([used(matrix.limits[name], together.limits[name].groups) for name in rows.names])
