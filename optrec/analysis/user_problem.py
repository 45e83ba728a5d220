"""One user's choice, or one selection, taken out of its instance to be solved over and over.

Under shared limits, everyone else keeps their picks, and what they leave of each limit becomes this user's own.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from optrec.analysis.solve_settings import SolveSettings
from optrec.core import decimals
from optrec.core.arrays import Floats, Ints
from optrec.core.errors import CheckError
from optrec.data import ids
from optrec.model.evaluator import figure
from optrec.model.formulation import formulate
from optrec.model.model import Model
from optrec.model.scope import Scope
from optrec.program.fields import Field, Level, Sample
from optrec.program.program import GroupedSum, Program
from optrec.solvers import auto
from optrec.solvers.protocol import Solution, Solver, Status
from optrec.solving.audit.audit import Picks
from optrec.solving.ideal_point import formulated
from optrec.solving.result import frames
from optrec.solving.result.partition_result import Answer, checked_answer

FLOOR = "\0"
"""The name of the limit that `with_floor` adds. No model has one so called."""
ResidualBounds = Mapping[str, tuple[Floats, Floats]]
"""The lower and upper bounds that the others leave in each group of each shared limit."""


class Attempt(NamedTuple):
    """A checked answer for a user's problem, or the lack of one."""

    status: Status
    quantity: Ints
    objective: float
    bound: float
    """Both are minus infinity if there is proven to be no answer."""

    @classmethod
    def unknown(cls, like: Ints) -> Attempt:
        return cls(Status.UNKNOWN, np.zeros_like(like), -np.inf, np.inf)

    @property
    def answered(self) -> bool:
        return self.status in (Status.FEASIBLE, Status.OPTIMAL)

    @property
    def proven(self) -> bool:
        return self.status >= Status.OPTIMAL


class Use(NamedTuple):
    """How some quantities stand in each group of a limit."""

    used: Floats
    lower: Floats
    upper: Floats

    @classmethod
    def of(cls, limit: GroupedSum, picks: Sample, units: Ints) -> Use:
        """For a limit of one block, or one that is shared."""
        group, (lower, upper) = picks.of(limit.group), limit.bounds(np.zeros(1, np.int64), np.arange(limit.groups))
        inside = group >= 0
        sums = decimals.exact_sums(picks.of(limit.weight)[inside], units[inside], group[inside], lower, upper)
        return cls(sums.total, lower, upper)

    @property
    def excess(self) -> Floats:
        """How far each group is beyond a bound or, if negative, within the nearer one."""
        return np.maximum(decimals.add(self.used, -self.upper), decimals.add(self.lower, -self.used))


@dataclass(frozen=True, eq=False)
class UserProblem:
    scope: Scope
    block: int
    rows: Ints
    """Its candidates, among those of the scope."""
    program: Program
    """One block, with no shared limits."""
    solver: Solver
    search: SolveSettings
    residual_bounds: ResidualBounds = field(default_factory=dict)

    @classmethod
    def of(
        cls, scope: Scope, block: int, search: SolveSettings, residual_bounds: ResidualBounds, *, large: bool = False
    ) -> UserProblem:
        """Shared limits for which there is no `residual_bounds` are left out."""
        whole = formulate(scope) if scope.bests else formulated(scope, search.effort())
        blocks = np.array([block])
        program = whole if whole.single_block else whole.take(blocks)
        limits = program.alone().limits | {
            name: replace(program.limits[name], lower=lower[None, :], upper=upper[None, :], shared=False)
            for name, (lower, upper) in residual_bounds.items()
            if name in program.limits and len(lower)
        }
        # The solver that the whole job would get, so that ties fall as they do in `solve`.
        solver = auto.named(search.solver, large=large or not auto.is_small(whole))
        return cls(
            scope, block, whole.members(blocks), replace(program, limits=limits), solver, search, residual_bounds
        )

    def under(self, model: Model) -> UserProblem:
        """The same problem, under another model."""
        return replace(
            UserProblem.of(Scope(self.scope.instance, model), self.block, self.search, self.residual_bounds),
            solver=self.solver,
        )

    @property
    def items(self) -> Ints:
        return self.scope.candidates.some(self.rows).item

    @property
    def copies(self) -> Floats:
        return self.program.candidates.each(self.program.copies).astype(float)

    def search_for(self, program: Program) -> Solution:
        effort = self.search.effort()
        # A floor that a question adds must not make a plain knapsack settle for the gap of one with several limits.
        return self.solver(program, effort.settling_for(0.0) if self.program.rows <= 1 else effort)

    def best(self, program: Program | None = None, waived: Collection[str] = ()) -> Attempt:
        """Solves its program, or a variant that keeps all but the `waived` limits, and checks the answer.

        If the variant has other values, only the quantities and the status mean anything.
        """
        solution = self.search_for(program or self.program)
        status, bound = Status(solution.status[0]), float(solution.bound[0])
        if not solution.answered[0]:
            return Attempt(status, solution.quantity, -np.inf, -np.inf if status is Status.INFEASIBLE else bound)
        objective = self.checked(solution.quantity, waived)
        return Attempt(
            status, solution.quantity, objective, objective if status is Status.OPTIMAL else max(bound, objective)
        )

    def checked(self, quantity: Ints, waived: Collection[str] = ()) -> float:
        """What the independent check finds these quantities to be worth."""
        picked, users = np.flatnonzero(quantity), len(self.scope.candidates.offsets) - 1
        status = np.where(np.arange(users) == self.block, Status.OPTIMAL, Status.INFEASIBLE).astype(np.int8)
        outcome = Solution(quantity[:0], status, np.zeros(users), np.empty(0, dtype=np.object_))
        answer = Answer(self.rows[picked], quantity[picked], float(self.program.objective(quantity)[0]), outcome)
        found = checked_answer(self.scope, answer, waived).audit
        for usage in found.usages:
            if (name := usage.limit.name) in self.residual_bounds and name not in waived:
                lower, upper = self.residual_bounds[name]
                if ((usage.sums.total < lower) | (usage.sums.total > upper)).any():
                    raise CheckError(f"A solver's answer failed the check: it breaks the limit {name}.")
        return float(found.objective[self.block])

    def use(self, name: str, quantity: Ints) -> Use:
        picked = np.flatnonzero(quantity)
        return Use.of(self.program.limits[name], self.program.candidates.some(picked), quantity[picked])

    def numbers(self, name: str) -> Floats:
        """Its profit or score, for each of its candidates. One that may not be picked may have a gap in it."""
        return figure(name, self.scope, self.scope.candidates.some(self.rows), blanks=True)

    def labels(self, candidates: Ints, units: Ints) -> list[str]:
        """The item ids of some of its candidates, each with any option, and with its units if there are several."""
        tables, rows = self.scope.tables, self.scope.candidates.some(self.rows[candidates])
        found: list[str] = ids.text(tables["items"].columns["item"].take(rows.item)).to_pylist()
        if "option" in tables.get("scores", ()):
            options = ids.text(tables["scores"].columns["option"].take(rows.candidate)).to_pylist()
            found = [f"{item} ({option})" if option else item for item, option in zip(found, options, strict=True)]
        return [f"{count:,} × {item}" if count > 1 else item for item, count in zip(found, units.tolist(), strict=True)]

    def table(self, quantity: Ints) -> pd.DataFrame:
        """Quantities as a table of picks, best first, with each candidate's position as the index."""
        picked = np.flatnonzero(quantity)
        value = self.program.value[picked] * quantity[picked]
        picks = Picks(self.rows[picked], self.scope.candidates.some(self.rows[picked]), quantity[picked])
        frame = frames.picks_table(
            self.scope, picks, value, frames.kept_columns(self.scope, frames.telling_columns(self.scope))
        )
        return frame.set_axis(picked[frames.ranked(value, None)[0]])


def with_floor(program: Program, weight: Floats, least: float) -> Program:
    """The program with one more limit: a least sum of these weights."""
    floor = GroupedSum(Field(Level.ROW, weight), Field.constant(0), 1, np.full((1, 1), least), np.full((1, 1), np.inf))
    return replace(program, limits=program.limits | {FLOOR: floor})
