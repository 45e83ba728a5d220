"""What every solver takes and gives."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Flag, IntEnum, auto

import numpy as np
from numpy.typing import NDArray

from optrec.core.arrays import Bools, Floats, Ints
from optrec.effort import Effort
from optrec.program.piecewise_term import PiecewiseTerm
from optrec.program.program import Program
from optrec.program.rank_weights import RankWeights

TOLERANCE = 1e-9
"""The relative gap that counts as proof where values are not multiples of a common step."""


def relative_gap(headroom: float, objective: float) -> float:
    if objective:
        return headroom / abs(objective)
    return np.inf if headroom else 0.0


def rounding_in(program: Program) -> float:
    """The share by which two solvers may differ on what the same picks are worth."""
    return TOLERANCE / 10 if program.has_continuous else 2e-15


class Status(IntEnum):
    """What is known of a block. Among blocks that may have an answer, a lower status is weaker."""

    UNKNOWN = 0
    FEASIBLE = 1
    OPTIMAL = 2
    INFEASIBLE = 3

    def __str__(self) -> str:
        return self.name.lower()


class Feature(Flag):
    """What a Program may have besides plain grouped sums. Each solver declares which of these it accepts."""

    NONE = 0
    NONLINEAR_PARTS = auto()
    """Terms, soft limits, and limits on other measures."""
    PACKS = auto()
    GENERAL_ROWS = auto()
    SEPARABLE_TERMS = auto()
    """Some of the nonlinear parts: see `separable_terms`."""


def separable_terms(program: Program) -> dict[str, PiecewiseTerm]:
    """A single block's concave terms in which no two candidates share a group."""
    if not program.single_block or any(isinstance(term, RankWeights) for term in program.terms.values()):
        return {}
    return {
        name: term
        for name, term in program.terms.items()
        if isinstance(term, PiecewiseTerm)
        and term.bend.any()
        and not (term.jump.any() or term.base.any())
        and np.bincount(program.candidates.each(term.group) + 1)[1:].max(initial=0) == 1
    }


def features_of(program: Program) -> Feature:
    """Of what its blocks have for themselves."""
    found = Feature.NONE
    if not all(part.is_linear or part.shared for part in program.parts.values()):
        found |= Feature.NONLINEAR_PARTS
    if separable_terms(program):
        found |= Feature.SEPARABLE_TERMS
    if program.has_packs:
        found |= Feature.PACKS
    if program.general_rows:
        found |= Feature.GENERAL_ROWS
    return found


@dataclass(eq=False)
class Solution:
    quantity: Ints
    """For each candidate. It is 0 throughout a block that has no answer."""
    status: NDArray[np.int8]
    bound: Floats
    """For each block, a value that no answer exceeds. It equals the objective once that is proven."""
    solver: NDArray[np.object_]
    baseline: float | None = None
    """What greedy made of a single block, if it found an answer. NaN if it was not asked."""
    prices: dict[str, Floats] = field(default_factory=dict)
    """The shadow prices in a single block's linear relaxation, by limit and group, if the solver knows them."""

    @classmethod
    def blank(cls, program: Program, solver: str) -> Solution:
        """Nothing known yet."""
        names = np.empty(program.blocks, dtype=np.object_)
        names[:] = solver
        quantity = np.zeros(len(program.value), dtype=np.int64)
        return cls(quantity, np.zeros(program.blocks, dtype=np.int8), np.full(program.blocks, np.inf), names)

    @property
    def answered(self) -> Bools:
        return np.asarray((self.status == Status.FEASIBLE) | (self.status == Status.OPTIMAL))

    def objective(self, program: Program) -> Floats:
        """Each block's value, or minus infinity if it has no answer."""
        return np.where(self.answered, program.objective(self.quantity), -np.inf)

    def settle_bounds(self, program: Program) -> None:
        """For quantities that come from a reduced program, and may be worth more in this one."""
        exact = self.objective(program)
        is_proven = (self.status == Status.OPTIMAL) | (self.answered & (exact >= self.bound))
        self.status[is_proven] = Status.OPTIMAL
        self.bound[is_proven] = exact[is_proven]

    def withdraw(self, program: Program, blocks: Ints) -> None:
        """Drops these blocks' answers, and keeps their bounds."""
        self.quantity[program.members(blocks)] = 0
        self.status[blocks] = Status.UNKNOWN

    def unsettled(self, program: Program, gap: float) -> Ints:
        """The blocks that are neither proven nor within the relative gap."""
        blocks = self.status <= Status.FEASIBLE
        if gap > 0 and blocks.any():
            objective = program.objective(self.quantity)
            blocks &= ~self.answered | (self.bound - objective > gap * abs(objective))
        return np.flatnonzero(blocks)

    def part(self, program: Program, blocks: Ints) -> Solution:
        """A copy of what it says of some blocks."""
        quantity = self.quantity[program.members(blocks)]
        return Solution(quantity, self.status[blocks], self.bound[blocks], self.solver[blocks])

    def improve_open(self, program: Program, gap: float, solve: Callable[[Program], Solution]) -> None:
        """Solves again the blocks that are neither proven nor within the gap."""
        self.improve(program, self.unsettled(program, gap), solve)

    def improve(self, program: Program, blocks: Ints, solve: Callable[[Program], Solution]) -> None:
        """Solves some blocks again, and keeps the better answer and the tighter bound of each."""
        if not len(blocks):
            return
        part = program if len(blocks) == program.blocks else program.take(blocks)
        rows = program.members(blocks)
        old = self.part(program, blocks)
        new = solve(part)
        before = old.objective(part)
        after = new.objective(part)
        best = np.maximum(before, after)
        with np.errstate(invalid="ignore"):
            noise = np.nan_to_num(abs(best) * rounding_in(program), posinf=0)
            # An answer in hand outranks a claim that there is none so good.
            credible = new.bound >= before - noise
            bound = np.maximum(np.where(credible, np.minimum(old.bound, new.bound), old.bound), best)
            proven = (bound <= best + noise) & np.isfinite(best)
            proven |= credible & (new.status == Status.OPTIMAL)
        refuted = credible & (new.status == Status.INFEASIBLE)
        taken = (after > before) | (credible & (new.status >= Status.OPTIMAL))
        self.quantity[rows] = np.where(np.repeat(taken, part.sizes), new.quantity, old.quantity)
        self.solver[blocks] = np.where(taken, new.solver, old.solver)
        self.bound[blocks] = bound
        if program.blocks == 1 and not self.prices:
            self.baseline, self.prices = new.baseline, new.prices
        self.status[blocks] = np.select(
            [refuted, proven, np.isfinite(best)],
            [Status.INFEASIBLE, Status.OPTIMAL, Status.FEASIBLE],
            Status.UNKNOWN,
        )


type Method = Callable[[Program, Effort], Solution]
"""Solves a program in which blocks share nothing. Every answer keeps its limits exactly."""
