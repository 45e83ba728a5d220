"""What is done to each partition, wherever it runs: formulate, solve, check, and report."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from optrec.core.arrays import Floats
from optrec.core.location import Location
from optrec.effort import Effort
from optrec.model.expression import Call
from optrec.model.formulation import formulate
from optrec.model.model import Model
from optrec.model.scope import Scope
from optrec.program.program import Program
from optrec.solvers import auto, cores, highs, integer_scaling
from optrec.solvers.native import engine
from optrec.solvers.protocol import Solution, Solver, Status
from optrec.solvers.shared.pricing import SubproblemHandle
from optrec.solvers.shared.shared_rows import SharedRows
from optrec.solvers.shared.subproblem import PartialSolution, Subproblem
from optrec.solving.ideal_point import attain
from optrec.solving.partitions.cut import Partition
from optrec.solving.partitions.spill import Spilled
from optrec.solving.result import frames
from optrec.solving.result.infeasibility import reasons
from optrec.solving.result.partition_result import Answer, PartitionResult, checked_partition
from optrec.solving.result.saving import ResultDraft

_PREVIEW_PICKS = 1_000
_OPENING_PORTION = 0.1


class Opening(NamedTuple):
    """A partition whose users have each been solved as if nothing were shared."""

    answer: Answer
    subproblem: SubproblemHandle
    partial_solution: PartialSolution
    rows: SharedRows
    step: float
    """Divides all its values, or is 0."""
    bests: dict[Call, Floats]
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
    is_priced: bool = False
    """Whether shared limits will be met by pricing."""

    def solve(self, number: int, partition: Partition) -> tuple[PartitionResult, Solution]:
        """For a model with no shared limits. The solution comes without its quantities."""
        scope, _, answer = self._alone(partition)
        return self._partition_result(number, scope, answer), answer.outcome

    def open(self, partition: Partition) -> Opening:
        scope, program, answer = self._alone(partition)
        subproblem = Subproblem(program, answer.outcome.status == Status.INFEASIBLE)
        handle = subproblem if self.spill is None else Spilled.of(subproblem, self.spill)
        partial_solution = PartialSolution.of_picks(program, answer.candidate, answer.quantity)
        return Opening(
            answer, handle, partial_solution, SharedRows.of(program), integer_scaling.step(program.value), scope.bests
        )

    def close(self, number: int, partition: Partition, answer: Answer, bests: dict[Call, Floats]) -> PartitionResult:
        scope = Scope(partition.opened() if len(answer.candidate) else partition.without_scores(), self.model)
        scope.bests = bests
        return self._partition_result(number, scope, answer)

    def _alone(self, partition: Partition) -> tuple[Scope, Program, Answer]:
        late = partition.is_skipped or (self.effort.clock.spent and not partition.is_whole)
        scope = Scope(partition.without_scores() if late else partition.opened(), self.model)
        unproven = attain(scope, self.effort, large=self.is_large)
        program = formulate(scope)
        frames.kept_columns(scope, self.keep)
        if late:
            return scope, program, Answer.of(program, Solution.blank(program, ""), {})
        alone = program.alone()
        solution = self.solver(alone, self._effort_alone())
        if len(unproven):  # their limits are not known, so neither is any answer or bound
            unproven = np.arange(alone.blocks) if scope.looks_across_users else unproven
            solution.withdraw(alone, unproven)
            solution.bound[unproven] = np.inf
        aside = replace(self.effort.aside(), gap_is_default=self.effort.gap_is_default)
        if not scope.has_users and solution.answered[0] and not solution.prices:
            self._compare_with_greedy(program, solution, aside)
        unserved = np.flatnonzero(solution.status == Status.INFEASIBLE)
        solver = auto.for_parts_of(alone, self.solver)
        why = reasons(scope, alone.take(unserved), lambda part: solver(part, aside)) if len(unserved) else []
        return scope, program, Answer.of(program, solution, dict(zip(unserved.tolist(), why, strict=True)))

    def _effort_alone(self) -> Effort:
        """Under shared limits, the users' own slates are only a start. Most of the gap and effort is for the rest."""
        effort = self.effort
        if not self.model.shares_limits:
            return effort
        effort = replace(effort, gap=effort.gap / 20, insists=False)
        if not self.is_priced:
            return effort
        return replace(effort, mip_work=cores.DEFAULT_WORK, portion=effort.portion * _OPENING_PORTION)

    @staticmethod
    def _compare_with_greedy(program: Program, solution: Solution, effort: Effort) -> None:
        """The native engine does this as it goes. For other solvers it is a step of its own."""
        solution.baseline = engine.baseline(program, effort)
        solution.prices = highs.shadow_prices(program, effort)

    def _partition_result(self, number: int, scope: Scope, answer: Answer) -> PartitionResult:
        partition_result = checked_partition(scope, answer, self.keep)
        if self.draft is None:
            return partition_result
        self.draft.write_part(number, partition_result.picks)
        return replace(partition_result, picks=partition_result.picks.head(_PREVIEW_PICKS * (number == 0)).copy())
