"""A prepared problem: a model formulated over an instance, which can be solved, varied and checked many times."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from optrec.core.arrays import Ints
from optrec.core.errors import InputError, counted
from optrec.effort import Effort, thread_count
from optrec.model import comparison
from optrec.model.formulation import formulate, unit_values
from optrec.model.model import Model
from optrec.model.refusals import check_requirements
from optrec.model.scope import Scope
from optrec.program.program import Program
from optrec.solvers import choice
from optrec.solvers.protocol import Solution, Status
from optrec.solvers.solver import Solver
from optrec.solving import ideal_point
from optrec.solving.answer import Answer, Checked, checked_answer
from optrec.solving.result.infeasibility import Reason, reasons


@dataclass(frozen=True, eq=False)
class Problem:
    """Each step that searches takes an Effort, whose clock is its deadline."""

    scope: Scope
    program: Program
    solver: Solver
    unproven: Ints
    """The blocks for which a best() was not proven. Their limits are not known, so they get no answer."""

    @classmethod
    def of(cls, scope: Scope, effort: Effort | None = None, solver: Solver = choice.AUTO) -> Self:
        """It is an error if the value of a best() cannot be proven."""
        problem = cls.prepare(scope, effort or Effort(threads=thread_count()), solver)
        if len(problem.unproven):
            whose = f" for {counted(len(problem.unproven), 'user')}" if scope.has_users else ""
            raise InputError(
                f"best() in the model {scope.model.name} could not be proven{whose}, so its limits are not known. "
                "Solve for that objective with a time limit, and put the value in a column or a parameter."
            )
        return problem

    @classmethod
    def prepare(cls, scope: Scope, effort: Effort, solver: Solver, *, is_part: bool = False) -> Self:
        """`is_part` says that the instance is a partition of a larger one."""
        # The values of best() are a part of the problem, so they never depend on the user's solver or gap.
        exact = replace(effort.aside(), portion=ideal_point.PORTION * effort.portion)
        exact_solver = choice.AUTO.for_large_job() if is_part else choice.AUTO

        def solve_exactly(own: Scope) -> Solution:
            problem = cls(own, formulate(own), exact_solver, unproven=np.zeros(0, dtype=np.int64))
            solution = problem.solve(exact)
            problem.check(solution)
            return solution

        unproven = ideal_point.attain(scope, solve_exactly)
        program = formulate(scope)
        if len(unproven) and scope.looks_across_users:
            unproven = np.arange(program.blocks)
        return cls(scope, program, solver.for_large_job() if is_part else solver, unproven)

    def under(self, model: Model, effort: Effort) -> Problem:
        """The same instance under another model. It takes over what the two have in common."""
        if not comparison.have_same_bests(model, self.scope.model):
            return Problem.of(Scope(self.scope.instance, model), effort, self.solver)
        scope = Scope(self.scope.instance, model, bests=self.scope.bests)
        if not comparison.differ_only_in_values(model, self.scope.model):
            return replace(self, scope=scope, program=formulate(scope))
        check_requirements(scope, comparison.requirements_in_doubt(model, self.scope.model))
        return replace(self, scope=scope, program=replace(self.program, value=unit_values(scope, self.program.copies)))

    def solve(self, effort: Effort, variant: Program | None = None, start: Ints | None = None) -> Solution:
        """Solves each block on its own, with nothing shared. A `variant` is a program that was made from this one.

        No answer is worse than the quantities in `start`, wherever they keep the limits.
        """
        program = variant or self.program.alone()
        solution = self.solver.for_parts_of(self.program)(replace(program, start=start), effort)
        if variant is None:
            self.withdraw_unproven(solution, program)
        return solution

    def withdraw_unproven(self, solution: Solution, program: Program) -> None:
        solution.withdraw(program, self.unproven)
        solution.bound[self.unproven] = np.inf

    def check(self, solution: Solution, waived: Collection[str] = ()) -> Checked:
        """Audits a solution against the tables. It may break only the `waived` rules."""
        return checked_answer(self.scope, Answer.of(self.program, solution), waived)

    def unservable(self, blocks: Ints, effort: Effort) -> Ints:
        """Those of these blocks that are proven to have no answer within their own limits."""
        if not len(blocks):
            return blocks
        solution = self.solver(self.program.alone().take(blocks).maximising(0), effort)
        return blocks[np.flatnonzero(solution.status == Status.INFEASIBLE)]

    def reasons(self, unservable: Ints, effort: Effort) -> dict[int, Reason]:
        """Why each of these blocks has no answer."""
        if not len(unservable):
            return {}
        found = reasons(self.scope, self.program.alone().take(unservable).maximising(0), partial(self.solve, effort))
        return dict(zip(unservable.tolist(), found, strict=True))
