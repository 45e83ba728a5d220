"""Users who share limits, as one block."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from optrec.core import decimals
from optrec.core.arrays import Floats, Ints
from optrec.effort import Effort
from optrec.program.limits import GroupedLimit
from optrec.program.program import Program
from optrec.solvers import deletion_filter
from optrec.solvers.protocol import Solution, Status
from optrec.solvers.shared.coupled import Coupled
from optrec.solvers.shared.subproblem import PartialSolution
from optrec.solvers.solver import Solver

_CLOSEST_WORK = 1_000_000
_CLOSEST_GAP = 1e-3


@dataclass(frozen=True, eq=False)
class Monolithic:
    problem: Coupled
    apart: Program
    members: Ints
    """The candidates of the users who can be served."""
    program: Program
    """Those users, merged. It starts from the incumbent's picks."""

    @classmethod
    def of(cls, problem: Coupled) -> Self:
        subproblem = problem.subproblems[0].opened()
        apart = subproblem.program
        users = np.flatnonzero(~subproblem.absent)
        members = apart.members(users)
        held = problem.incumbent.partial_solutions
        start = held[0].spread(apart)[members] if held else None
        return cls(problem, apart, members, replace(apart.take(users).merged(), start=start))

    def adopt(self, solution: Solution) -> bool:
        """Tightens the incumbent's bound, and says whether its picks were replaced too."""
        incumbent = self.problem.incumbent
        incumbent.bound = max(min(incumbent.bound, float(solution.bound[0])), incumbent.objective)
        objective = float(solution.objective(self.program)[0])
        if not solution.answered[0] or objective < incumbent.objective:
            return False
        incumbent.solver = solution.solver[0]
        incumbent.partial_solutions = [self._holding(solution)]
        incumbent.objective = objective
        incumbent.has_least_misses = True  # or else the solution has no bound
        if solution.status[0] == Status.OPTIMAL:
            incumbent.bound = objective
        return True

    def with_switches_fixed(self) -> Program:
        """What is left to choose under the incumbent's switches. Its objective lacks the rows' constant."""
        subproblem = self.problem.subproblems[0].opened()
        switches = self.problem.incumbent.switches
        rows = self.problem.rows.given(switches.level)
        program = subproblem.restricted(switches)
        limits = dict(program.limits)
        terms = {}
        lower, upper, penalty = (rows.runs(numbers) for numbers in (rows.lower, rows.upper, rows.penalty))
        for name in rows.names:
            limits[name] = replace(limits[name], lower=lower[name][None], upper=upper[name][None])
            if (penalty[name] < np.inf).any():
                terms[name] = replace(limits.pop(name), penalty=penalty[name][None])
        program = replace(program, limits=limits, terms=terms).take(np.flatnonzero(~subproblem.absent))
        return replace(program.merged(), start=self.program.start)

    def within_misses_of(self, solution: Solution) -> Program:
        """The program in which no priority may be missed by more than in this solution."""
        allowed: dict[int, Floats] = {}
        for limit in self.program.goals.values():
            assert limit.priority is not None
            misses = self.program.use(limit, solution.quantity).miss.sum(keepdims=True)
            allowed[limit.priority] = allowed.get(limit.priority, 0.0) + misses
        return replace(self.program, allowed_misses=allowed)

    def _holding(self, solution: Solution) -> PartialSolution:
        subproblem = self.problem.subproblems[0].opened()
        quantity = np.zeros(len(self.apart.value), dtype=np.int64)
        quantity[self.members] = solution.quantity
        picked = np.flatnonzero(quantity)
        unshared = float(self.apart.objective(quantity)[~subproblem.absent].sum())
        return subproblem.holding(picked, quantity[picked])._replace(objective=unshared)

    def adopt_prices(self, prices: dict[str, Floats]) -> None:
        self.problem.incumbent.prices = self.problem.rows.joined(prices)

    def explain_infeasibility(self, solution: Solution, judge: Solver, exact: Solver, effort: Effort) -> None:
        """If there are no picks: which shared limits conflict, and how near to them any picks come."""
        incumbent = self.problem.incumbent
        if solution.status[0] != Status.INFEASIBLE or incumbent.partial_solutions is not None:
            return
        incumbent.solver = solution.solver[0]
        incumbent.conflict = names = list(self.apart.shared_limits)
        if len(names) > 1:
            needed = deletion_filter.filtered(self.program.maximising(0), names, partial(judge, effort=effort))
            incumbent.conflict = [name for name in names if needed[name][0]]
        if incumbent.least_excess is None:
            incumbent.least_excess = self._least_excess(exact, effort)

    def _least_excess(self, solver: Solver, effort: Effort) -> Floats | None:
        """Makes the shared limits soft, and their misses the whole objective."""
        shared = {name: self.program.limits[name] for name in self.apart.shared_limits}
        if not all(limit.has_measurable_misses for limit in shared.values()):
            return None
        own = {name: limit for name, limit in self.program.limits.items() if name not in shared}
        soft = {name: self._softened(limit) for name, limit in shared.items()}
        elastic = replace(self.program.maximising(0), limits=own, terms=soft)
        nearest = solver(elastic, replace(effort.aside(), gap=_CLOSEST_GAP, mip_work=_CLOSEST_WORK))
        if not nearest.answered[0]:
            return None
        uses = {name: self.program.use(limit, nearest.quantity) for name, limit in shared.items()}
        return self.problem.rows.joined({name: use.signed_miss for name, use in uses.items()}, missing=0.0)

    def _softened(self, limit: GroupedLimit) -> GroupedLimit:
        """Misses are counted in typical weights, so that limits in different units matter alike."""
        weight, _ = limit.amounts(self.program.all_members(limit))
        typical = abs(weight[weight != 0]).mean() if weight.any() else 1.0
        return replace(limit, penalty=np.full((1, 1), 1 / max(typical, 1 / decimals.LARGEST)))
