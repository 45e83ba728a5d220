"""What is done to each partition, wherever it runs: prepare, solve, check, and report."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from optrec.core import decimals
from optrec.core.location import Location
from optrec.effort import Effort
from optrec.model.model import Model
from optrec.model.scope import Bests, Scope
from optrec.program.coupling import Coupling
from optrec.program.program import Program
from optrec.solvers import choice, greedy, neighbourhood_search
from optrec.solvers.protocol import Solution, Status
from optrec.solvers.reductions.chain import PickMap
from optrec.solvers.shared.coupled import SubproblemHandle
from optrec.solvers.shared.shared_bounds import SharedBounds
from optrec.solvers.shared.subproblem import PartialSolution, Subproblem
from optrec.solvers.solver import Solver
from optrec.solving.answer import Answer
from optrec.solving.partitions.cut import Partition
from optrec.solving.partitions.spill import Spilled
from optrec.solving.problem import Problem
from optrec.solving.result import frames
from optrec.solving.result.infeasibility import Reason
from optrec.solving.result.partition_result import PartitionResult, checked_partition
from optrec.solving.result.saving import ResultDraft

_PREVIEW_PICKS = 1_000
_OPENING_PORTION = 0.1


class Opening(NamedTuple):
    """A partition whose users have each been solved as if nothing were shared."""

    answer: Answer
    subproblem: SubproblemHandle
    own_slates: PartialSolution
    pick_map: PickMap
    """From the subproblem's columns back to the candidates."""
    rows: SharedBounds
    can_be_priced: bool
    step: float
    """Divides all its values, or is 0."""
    bests: Bests
    """The scope's, which the check will need again."""


@dataclass(frozen=True, eq=False)
class Job:
    model: Model
    solver: Solver
    effort: Effort
    keep: Sequence[str]
    draft: ResultDraft | None = None
    """Where to write each partition's picks. Without one, they are returned."""
    spill: Location | None = None
    """Where to keep programs between rounds of pricing. Without one, they stay in memory."""
    is_large: bool = False
    """Whether there are several partitions."""

    def solve(self, number: int, partition: Partition) -> tuple[PartitionResult, Solution]:
        """For a model with no shared limits. The solution comes without its quantities."""
        problem, is_late = self._prepare(partition)
        solution = Solution.blank(problem.program, "") if is_late else problem.solve(self.effort)
        if not problem.scope.has_users and solution.answered[0] and not solution.prices:
            # The native engine finds these as it goes. For other solvers they are a step of their own.
            solution.baseline = greedy.baseline(problem.program, self._aside)
            solution.prices = choice.shadow_prices(problem.program, self._aside)
        answer = Answer.of(problem.program, solution, self._reasons(problem, solution))
        return self._partition_result(number, problem.scope, answer), answer.outcome

    def open(self, partition: Partition) -> Opening:
        """The first step under shared limits."""
        problem, is_late = self._prepare(partition)
        chain, can_be_priced = choice.reduced_for_sharing(problem.program, self.solver, is_part=self.is_large)
        program = chain.program
        solution = Solution.blank(program, "")
        if not is_late:
            solution = self._own_slates(problem, program, can_be_priced)
            problem.withdraw_unproven(solution, program)
        answer = Answer.of(program, solution, self._reasons(problem, solution))
        absent = solution.status == Status.INFEASIBLE
        coupling = Coupling(program, absent)
        subproblem = Subproblem.of(program, absent, coupling)
        if can_be_priced:
            subproblem = subproblem.with_cells(coupling)
        return Opening(
            answer,
            subproblem if self.spill is None else Spilled.of(subproblem, self.spill),
            subproblem.holding(answer.candidate, answer.quantity)._replace(objective=answer.objective),
            chain.pick_map,
            SharedBounds.of(coupling),
            can_be_priced and coupling.is_complete,
            0.0 if program.terms else decimals.step(program.value),
            problem.scope.bests,
        )

    def close(self, number: int, partition: Partition, answer: Answer, bests: Bests) -> PartitionResult:
        """The last step under shared limits."""
        instance = partition.opened() if len(answer.candidate) else partition.without_scores()
        return self._partition_result(number, Scope(instance, self.model, bests=bests), answer)

    def _prepare(self, partition: Partition) -> tuple[Problem, bool]:
        """The problem, and whether it comes too late to be solved. Its scores are then not read."""
        is_late = partition.is_skipped or (self.effort.clock.spent and not partition.is_whole)
        scope = Scope(partition.without_scores() if is_late else partition.opened(), self.model)
        problem = Problem.prepare(scope, self.effort, self.solver, is_part=self.is_large)
        frames.kept_columns(scope, self.keep)  # refuses an unknown column before the search
        return problem, is_late

    @property
    def _aside(self) -> Effort:
        return replace(self.effort.aside(), gap_is_default=self.effort.gap_is_default)

    def _reasons(self, problem: Problem, solution: Solution) -> dict[int, Reason]:
        return problem.reasons(np.flatnonzero(solution.status == Status.INFEASIBLE), self._aside)

    def _own_slates(self, problem: Problem, program: Program, can_be_priced: bool) -> Solution:
        """Rough ones will do if they miss a shared limit, as pricing then changes them anyway."""
        effort = self._opening_effort()
        rough = choice.rough_slates(program.alone(), self.solver, effort) if can_be_priced else None
        if rough is not None and (self.is_large or program.broken(rough.quantity).any() or program.terms):
            return rough
        return problem.solve(effort, program.alone())

    def _opening_effort(self) -> Effort:
        """The users' own slates are only a start. Most of the gap and effort is for the rest."""
        effort = replace(self.effort, gap=self.effort.gap / 20, insists=False)
        if not self.solver.prices_shared_limits:
            return effort
        return replace(effort, mip_work=neighbourhood_search.DEFAULT_WORK, portion=effort.portion * _OPENING_PORTION)

    def _partition_result(self, number: int, scope: Scope, answer: Answer) -> PartitionResult:
        result = checked_partition(scope, answer, self.keep)
        if self.draft is None:
            return result
        self.draft.write_part(number, result.picks)
        return replace(result, picks=result.picks.head(_PREVIEW_PICKS if number == 0 else 0).copy())
