"""Makes misses least by pricing: those of each priority in turn, and those of hard limits that cannot be met.

Each stage has one priority's misses as its objective, and the last has the model's own. The misses of the earlier
stages count for so much more that they do not rise: an exact penalty (Sherali and Soyster, 1983). Those least misses
are credited back, so a stage's bound holds for every answer that keeps within them.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from optrec.core import decimals
from optrec.core.arrays import Bools, Floats
from optrec.effort import Effort
from optrec.program.builder import PRIORITY, qualified
from optrec.program.fields import Field
from optrec.program.limits import GroupedSum
from optrec.program.program import PICK, Program
from optrec.solvers.protocol import TOLERANCE, Feature
from optrec.solvers.reductions.chain import Chain
from optrec.solvers.shared import pricing
from optrec.solvers.shared.coupled import Coupled, Incumbent
from optrec.solvers.shared.rounds import Rounds
from optrec.solvers.shared.shared_bounds import SharedBounds
from optrec.solvers.shared.subproblem import Subproblem

type Search = Callable[[Coupled, Effort], None]
_ANY_MISSES = 1e14
_GROWTH = 16
_MOST_TRIES = 3
"""If earlier misses rise, their penalty grows so many times, for so many tries in all."""
_CLOSEST_GAP = 1e-3


def reduced_for_pricing(program: Program) -> Chain:
    """Linearises what the users have for themselves. Their misses of each priority become one more shared limit."""
    levels = {limit.priority for limit in program.goals.values() if limit.priority is not None and not limit.shared}
    unlimited = {level: np.full(program.blocks, _ANY_MISSES) for level in sorted(levels)}
    chain = Chain.of(replace(program, allowed_misses=unlimited), Feature.NONE)
    if not levels:
        return chain
    limits = dict(chain.program.limits)
    terms = dict(chain.program.terms)
    for level in unlimited:
        name = qualified(PRIORITY, str(level))
        misses = limits.pop(name)
        assert isinstance(misses, GroupedSum)
        terms[name] = replace(GroupedSum.total(misses.weight, upper=0), shared=True, priority=level)
    shared = replace(chain.program, limits=limits, terms=terms, variable_kind=Field.constant(PICK))
    return replace(chain, program=shared)


class _Stages:
    def __init__(self, problem: Coupled, search: Search) -> None:
        self.problem = problem
        self.search = search
        self.rows = rows = problem.rows
        self.is_goal = ~np.isnan(rows.priority)
        self.is_own = self.is_goal & ~rows.states_a_limit
        """The rows that add up the users' own misses."""
        self.steps = np.min(problem.each(Subproblem.steps), axis=0)
        self.penalty = np.zeros(len(rows.lower))
        self.credit = 0.0
        self.ray = np.zeros(len(rows.lower))
        """The last stage's penalties, least misses and prices, which the next one scales up."""
        self.allowed: list[tuple[Bools, float]] = []
        """For each priority so far, its rows and its least misses."""
        self.best: Incumbent | None = None

    def run(self, effort: Effort) -> None:
        incumbent = self.problem.incumbent
        levels = np.unique(self.rows.priority[self.is_goal])
        has_bound = True
        for done, level in enumerate(levels):
            has_bound &= incumbent.has_least_misses
            found = self._least_misses(level, replace(effort, clock=effort.clock.share(1 / (len(levels) - done + 1))))
            if found.incumbent.partial_solutions is None:
                incumbent.conflict = found.incumbent.conflict
                incumbent.least_excess = found.incumbent.least_excess
                incumbent.solver = found.incumbent.solver
                return
            has_bound &= found.is_close(found.incumbent, effort.gap + TOLERANCE)
            incumbent.has_least_misses &= found.is_close(found.incumbent, TOLERANCE)
        largest = max(self.problem.each(Subproblem.largest_value)) + float(abs(self.rows.switch_value).max(initial=0))
        base = replace(self.rows, penalty=np.where(self.is_goal, 0.0, self.rows.penalty))
        final = self._solve(base, 1.0, largest or 1.0, effort).incumbent
        incumbent.adopt(final)
        incumbent.objective = self._objective(final, base, 1.0)
        incumbent.has_least_misses &= self._keeps_allowed(final, 0.0)
        has_bound &= self._keeps_allowed(final, effort.gap)
        incumbent.bound = max(final.bound, incumbent.objective) if has_bound else np.inf

    def _least_misses(self, level: float, effort: Effort) -> Coupled:
        is_level = self.rows.priority == level
        base = self.rows.without_objective()
        base = replace(base, penalty=np.where(self.is_goal, is_level, base.penalty))
        stage = self._solve(base, 0.0, float(self.problem.unit[is_level].max()), effort, is_level)
        found = stage.incumbent
        if found.partial_solutions is None:
            return stage
        self.best = found
        misses = self._misses(found, is_level)
        self.allowed.append((is_level, misses))
        self.penalty = np.where(self.is_goal, stage.rows.penalty, 0.0)
        self.credit = stage.rows.constant - found.objective
        self.ray = found.prices
        if not misses:  # its limits can be hard, which is quicker
            self.penalty[is_level & ~self.is_own] = np.inf
        if not self.credit:
            self.ray = np.where(self.is_own, self.penalty, 0.0)
        return stage

    def _solve(
        self, base: SharedBounds, objective_weight: float, largest: float, effort: Effort, counted: Bools | None = None
    ) -> Coupled:
        """`largest` is the most that a pick adds to this stage's objective, and `counted` the rows that it counts."""
        is_earlier = self.penalty > 0
        scale = 2 * largest / max(self.problem.unit[is_earlier].max(initial=0), 0.01)
        scale = 2.0 ** np.ceil(np.log2(max(scale, 1e-9 if counted is None else 1)))
        for _ in range(_MOST_TRIES):
            rows = replace(
                base, penalty=base.penalty + scale * self.penalty, constant=base.constant + scale * self.credit
            )
            stage = self.problem.with_objective(rows, objective_weight)
            incumbent = stage.incumbent
            incumbent.prices = np.where(self.is_own, rows.penalty, scale * self.ray)
            if counted is not None:
                incumbent.bound = 0.0
                stage.step = float(self.steps[counted].min())
            if self.best is not None:
                stage.own_slates = [part._replace(cell_multipliers=()) for part in self.best.partial_solutions or []]
                objective = self._objective(self.best, rows, objective_weight)
                incumbent.adopt(replace(self.best, objective=objective, prices=incumbent.prices))
            self.search(stage, effort)
            if self.best is None or self._keeps_allowed(incumbent, effort.gap) or effort.clock.spent:
                break
            scale *= _GROWTH
        return stage

    def _objective(self, found: Incumbent, rows: SharedBounds, objective_weight: float) -> float:
        held = found.partial_solutions or []
        shared = rows.given(found.switches.level).value(rows.used(held))
        return objective_weight * sum(part.objective for part in held) + shared

    def _misses(self, found: Incumbent, counted: Bools) -> float:
        return decimals.total(abs(_excess(self.rows, found)[counted]))

    def _keeps_allowed(self, found: Incumbent, gap: float) -> bool:
        """Misses that come in whole units may not rise at all. Finer ones may by the gap."""
        for counted, allowed in self.allowed:
            leeway = TOLERANCE if self.steps[counted].min() >= 1 else gap + TOLERANCE
            if self._misses(found, counted) > allowed * (1 + leeway):
                return False
        return True


def solve_in_order(problem: Coupled, effort: Effort, search: Search) -> None:
    """Improves the incumbent of a problem that has priorities."""
    _Stages(problem, search).run(effort)


def find_closest(problem: Coupled, effort: Effort, search: Search) -> None:
    """For a problem with no answer yet: makes the hard limits soft, and their misses the whole objective.

    Misses are counted in typical weights, so that limits in different units matter alike. If some cannot be avoided,
    the prices prove it.
    """
    incumbent = problem.incumbent
    rows = problem.rows
    is_goal = ~np.isnan(rows.priority)
    is_counted = rows.is_hard & rows.states_a_limit & ~is_goal
    if max(rows.lower.max(initial=0), -rows.upper.min(initial=0)) >= decimals.LARGEST:
        return
    base = rows.without_objective()
    penalty = np.where(is_counted, 1 / problem.unit, np.where(is_goal, 0.0, base.penalty))
    elastic = problem.with_objective(replace(base, penalty=penalty), 0.0)
    closest = elastic.incumbent
    closest.bound = 0.0
    search(elastic, replace(effort, gap=_CLOSEST_GAP))
    if closest.partial_solutions is None:
        return
    excess = _excess(rows, closest) * is_counted
    if not excess.any():
        real = replace(rows, penalty=np.where(is_goal, 0.0, rows.penalty)).given(closest.switches.level)
        held = closest.partial_solutions
        incumbent.adopt(replace(closest, objective=sum(part.objective for part in held) + real.value(rows.used(held))))
        incumbent.has_least_misses = not is_goal.any()
        return
    known = incumbent.least_excess
    if known is None or rows.has_switches or (abs(excess) / problem.unit).sum() < (abs(known) / problem.unit).sum():
        incumbent.least_excess = excess
    if closest.bound < -TOLERANCE and not incumbent.conflict:
        every = [name for name, part in rows.by_limit(is_counted.astype(np.float64)).items() if part.any()]
        incumbent.conflict = (
            pricing.conflict(Rounds.of(elastic, effort), closest.prices) if not rows.has_switches else []
        )
        incumbent.conflict = incumbent.conflict or every
        incumbent.bound = -np.inf


def _excess(rows: SharedBounds, found: Incumbent) -> Floats:
    return rows.given(found.switches.level).excess(rows.used(found.partial_solutions or []))
