"""One user's choice, or one selection, taken out of its instance to be solved over and over.

Under shared limits, everyone else keeps their picks, and what they leave of each limit becomes this user's own.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from optrec.analysis.fixed_plan import FixedPlan
from optrec.analysis.solve_settings import SolveSettings
from optrec.core.arrays import Floats, Ints
from optrec.data import ids
from optrec.model import evaluator
from optrec.model.evaluator import figure
from optrec.model.model import Model
from optrec.model.scope import Scope
from optrec.program.fields import Field, Level
from optrec.program.limits import GroupedLimit, GroupedSum, Use
from optrec.program.program import Program
from optrec.solvers.protocol import TOLERANCE, Solution, Status
from optrec.solving.audit.audit import Audit, Picks
from optrec.solving.problem import Problem
from optrec.solving.result import frames

FLOOR = "\1"
"""The name of the limit that `with_floor` adds. No model has one so called."""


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


@dataclass(frozen=True, eq=False)
class UserProblem:
    whole: Problem
    block: int
    rows: Ints
    """Its candidates, among those of the whole."""
    program: Program
    """One block, with nothing shared."""
    search: SolveSettings
    plan: FixedPlan | None = None
    """Without one, what users share is left out."""

    @classmethod
    def of(cls, whole: Problem, block: int, search: SolveSettings, plan: FixedPlan | None = None) -> UserProblem:
        blocks = np.array([block])
        if plan is not None:
            program = plan.user_program()
        else:
            program = whole.program if whole.program.single_block else whole.program.take(blocks).alone()
        return cls(whole, block, whole.program.members(blocks), program, search, plan)

    def under(self, model: Model) -> UserProblem:
        """The same problem, under another model."""
        whole = self.whole.under(model, self.search.effort())
        return UserProblem.of(whole, self.block, self.search, self.plan and replace(self.plan, whole=whole))

    @property
    def shared_names(self) -> list[str]:
        """The limits and terms of its program that stand for what the other users leave."""
        return [] if self.plan is None else self.plan.shared_names

    @property
    def scope(self) -> Scope:
        return self.whole.scope

    @property
    def items(self) -> Ints:
        return self.scope.instance.item_of(self.scope.candidates.some(self.rows).item)

    @property
    def copies(self) -> Floats:
        return self.program.candidates.each(self.program.copies).astype(float)

    def search_for(self, program: Program, start: Ints | None = None) -> Solution:
        effort = self.search.effort()
        if self.program.row_count <= 1:  # a floor that a question adds must not widen a plain knapsack's default gap
            effort = effort.settling_for(0.0)
        return self.whole.solve(effort, program, start)

    def best(self, program: Program | None = None, waived: Collection[str] = (), start: Ints | None = None) -> Attempt:
        """Solves its program, or a variant that keeps all but the `waived` limits, and checks the answer.

        If the variant has other values, only the quantities and the status mean anything.
        """
        solution = self.search_for(program or self.program, start)
        status = Status(solution.status[0])
        bound = float(solution.bound[0]) - self._offset
        if not solution.answered[0]:
            return Attempt(status, solution.quantity, -np.inf, -np.inf if status is Status.INFEASIBLE else bound)
        objective = self.checked(solution.quantity, waived)
        bound = objective if status is Status.OPTIMAL else max(bound, objective)
        return Attempt(status, solution.quantity, objective, bound)

    def checked(self, quantity: Ints, waived: Collection[str] = ()) -> float:
        """What the independent check finds these quantities to be worth.

        That includes any difference that they make to shared terms and penalties, against the delivered picks.
        """
        objective = float(self.audit(quantity, waived).objective[self.block])
        return objective if self.plan is None else objective + self.plan.shared_gain(quantity, waived)

    def audit(self, quantity: Ints, waived: Collection[str] = ()) -> Audit:
        """Of this user alone."""
        solution = Solution.blank(self.whole.program, "")
        solution.quantity[self.rows] = quantity
        solution.status[self.block] = Status.OPTIMAL
        return self.whole.check(solution, waived).audit

    def limit(self, name: str) -> GroupedLimit | None:
        """The hard or soft limit of this name, if it has groups."""
        part = self.program.parts.get(name)
        return part if isinstance(part, GroupedLimit) and part.groups else None

    def use(self, name: str, quantity: Ints) -> Use:
        limit = self.program.parts[name]
        assert isinstance(limit, GroupedLimit)
        return self.program.use(limit, quantity)

    def goals_missed_more(self, quantity: Ints, than: Ints) -> list[str]:
        """The limits with a priority that make some quantities worse than others, whatever the objective."""
        goals = self.program.goals
        rise = {name: float(self.use(name, quantity).miss.sum() - self.use(name, than).miss.sum()) for name in goals}
        return what_decides(rise, {name: limit.priority for name, limit in goals.items()})

    @cached_property
    def _offset(self) -> float:
        """What its program counts for shared terms and penalties at the delivered picks, where `checked` counts 0."""
        if self.plan is None:
            return 0.0
        shared = {name: term for name, term in self.program.terms.items() if name in self.shared_names}
        return float(replace(self.program.maximising(0), terms=shared).objective(self.plan.delivered)[0])

    def numbers(self, name: str) -> Floats:
        """Its profit or score, for each of its candidates. One that may not be picked may have a gap in it."""
        return figure(name, self.scope, self.scope.candidates.some(self.rows), blanks=True)

    def labels(self, candidates: Ints, units: Ints) -> list[str]:
        """The item ids of some of its candidates, each with any option, and with its units if there are several."""
        tables = self.scope.tables
        rows = self.scope.candidates.some(self.rows[candidates])
        found: list[str] = ids.text(tables["items"].columns["item"].take(rows.item)).to_pylist()
        if column := self.scope.option_column:
            options = ids.text(column.table.columns["option"].take(rows.candidate)).to_pylist()
            found = [f"{item} ({option})" if option else item for item, option in zip(found, options, strict=True)]
        return [f"{count:,} × {item}" if count > 1 else item for item, count in zip(found, units.tolist(), strict=True)]

    def table(self, quantity: Ints, *, is_slate: bool = False) -> pd.DataFrame:
        """Quantities as a table of picks, best first, with each candidate's position as the index.

        Only the picks of a whole slate have positions, by which their values are weighted.
        """
        scope = self.scope
        picked = np.flatnonzero(quantity)
        picks = Picks(self.rows[picked], scope.candidates.some(self.rows[picked]), quantity[picked])
        value = picks.rows.each(evaluator.value(scope.model.maximize, scope, picks.rows)) * picks.quantity
        columns = frames.kept_columns(scope, frames.telling_columns(scope))
        frame = frames.picks_table(scope, picks, value, columns, scope.model.positions if is_slate else ())
        return frame.set_axis(picked[frames.ranked(value, None)[0]])


def what_decides(rise: Mapping[str, float], priority: Mapping[str, int | None]) -> list[str]:
    """Given how each limit's misses rise: those that rise at the first priority that differs, if it is worse in all."""
    for level in sorted({level for level in priority.values() if level is not None}):
        own = {name: amount for name, amount in rise.items() if priority[name] == level}
        total = sum(own.values())
        if abs(total) > TOLERANCE * max(map(abs, own.values()), default=0) + 1e-12:
            return [name for name, amount in own.items() if amount > 0] if total > 0 else []
    return []


def with_floor(program: Program, weight: Floats, least: float) -> Program:
    """The program with one more limit: a least sum of these weights."""
    return program.with_limit(FLOOR, GroupedSum.total(Field(Level.ROW, weight), lower=least))
