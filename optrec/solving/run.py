"""Does a job to every partition, meets any shared limits, and joins the parts into a Result."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count, tee, zip_longest
from typing import Any

import numpy as np

from optrec.core.errors import CheckError
from optrec.core.workers import Workers
from optrec.effort import Effort
from optrec.solvers import choice
from optrec.solvers.protocol import Status
from optrec.solvers.shared.coupled import Coupled, Incumbent
from optrec.solvers.shared.subproblem import PartialSolution
from optrec.solving.answer import Answer
from optrec.solving.job import Job, Opening
from optrec.solving.partitions.cut import Partition
from optrec.solving.result.assemble import all_tallies, assemble
from optrec.solving.result.result import Result
from optrec.solving.result.shortfalls import shared_reason, shortfalls


@dataclass(frozen=True, eq=False)
class Run:
    job: Job
    total: int
    """How many partitions there are."""
    workers: Workers
    effort: Effort

    def solve(self, partitions: Iterator[Partition]) -> Result:
        return self._together(partitions) if self.job.model.shares_limits else self._apart(partitions)

    def _apart(self, partitions: Iterator[Partition]) -> Result:
        solved = self._gathered("Solving", self.workers.map(self.job.solve, count(), partitions))
        parts = [part for part, _ in solved]
        outcome = solved[0][1]
        extras = self._names()
        if self.job.model.candidates != "items" or not outcome.answered[0]:
            return assemble(parts, {}, extras)
        if outcome.baseline is None or not np.isnan(outcome.baseline):
            extras["greedy"] = outcome.baseline
        return assemble(parts, outcome.prices, extras)

    def _together(self, partitions: Iterator[Partition]) -> Result:
        partitions, again = tee(partitions)
        openings = self._gathered("Solving each user alone", self.workers.map(self.job.open, partitions))
        incumbent = self._meet_shared_limits(openings)
        status = incumbent.status(min(opening.step for opening in openings))
        pairs = zip_longest(openings, incumbent.partial_solutions or [])
        answers = [_final_answer(opening, held, status, incumbent.solver) for opening, held in pairs]
        closed = self.workers.map(self.job.close, count(), again, answers, [opening.bests for opening in openings])
        parts = self._gathered("Checking", closed)
        rows = openings[0].rows
        extras = self._names()
        if incumbent.partial_solutions is None and incumbent.solver:
            missed = shortfalls(incumbent, rows, all_tallies(parts))
            extras |= {"reason": shared_reason(incumbent, missed), "conflict": incumbent.conflict, "shortfalls": missed}
            for part, opening in zip(parts, openings, strict=True):
                part.outcomes.loc[opening.answer.outcome.status != Status.INFEASIBLE, "reason"] = extras["reason"]
        result = assemble(parts, rows.by_limit(incumbent.prices), extras, incumbent.bound)
        _refuse_other_objective(result, incumbent)
        return result

    def _meet_shared_limits(self, openings: list[Opening]) -> Incumbent:
        outcomes = [opening.answer.outcome for opening in openings]
        rows = openings[0].rows
        bound = sum(float(outcome.bound[outcome.status != Status.INFEASIBLE].sum()) for outcome in outcomes)
        model = self.job.model
        if model.has_priorities or not all(term.per_user for term in model.terms.values()):
            bound = np.inf  # the best picks for all may be worth more than each user's own
        incumbent = Incumbent(bound, prices=np.zeros(len(rows.lower)))
        if min(outcome.status.min() for outcome in outcomes) in (Status.FEASIBLE, Status.OPTIMAL):
            subproblems = [opening.subproblem for opening in openings]
            own_slates = [opening.own_slates for opening in openings]
            problem = Coupled(subproblems, own_slates, rows, openings[0].can_be_priced, self.workers, incumbent)
            choice.solve_coupled(problem, self.job.solver, self.effort)
        return incumbent

    def _names(self) -> dict[str, Any]:
        return {"model": self.job.model.name, "solver": self.job.solver.name}

    def _gathered[T](self, task: str, parts: Iterator[T]) -> list[T]:
        """The results for the partitions. A lone one reports its own progress."""
        if self.total == 1:
            return list(parts)
        self.effort.progress.start(task, self.total)
        done = []
        for part in parts:
            done.append(part)
            self.effort.progress.advance(1)
        return done


def _refuse_other_objective(result: Result, incumbent: Incumbent) -> None:
    """What users share counts towards no partition's objective, so it can be checked only here."""
    if result.objective is None:
        return
    magnitude = abs(result.objective) + float(result.outcomes["objective"].abs().sum())
    if not incumbent.objective - 1e-6 * magnitude <= result.objective <= incumbent.bound + 1e-6 * magnitude:
        raise CheckError("A solver's answer is not worth what the solver took it to be.")


def _final_answer(opening: Opening, held: PartialSolution | None, status: Status, solver: str) -> Answer:
    """A partition's answer under the shared limits. Only those who are infeasible alone keep their own status."""
    alone = opening.answer
    takes_part = alone.outcome.status != Status.INFEASIBLE
    outcome = replace(
        alone.outcome,
        status=np.where(takes_part, np.int8(status), alone.outcome.status),
        solver=np.where(takes_part & bool(solver), solver, alone.outcome.solver),
    )
    if held is None:
        return Answer(alone.candidate[:0], alone.quantity[:0], 0.0, outcome, alone.reasons)
    candidate, quantity = opening.pick_map(held.candidate, held.quantity)
    return Answer(candidate, quantity, held.objective, outcome, alone.reasons, bool(opening.pick_map.steps))
