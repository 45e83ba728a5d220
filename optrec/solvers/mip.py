"""Gets exact answers from a MIP solver that works to tolerances, one block at a time."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from optrec.core import decimals
from optrec.core.arrays import Floats, Ints
from optrec.effort import Effort, Stop
from optrec.program.matrix import Matrix, flatten, with_implied_bounds
from optrec.program.program import Program
from optrec.solvers import continuous_variables, integer_scaling
from optrec.solvers.isolated import Isolated
from optrec.solvers.mip_backend import Backend, BackendFactory
from optrec.solvers.native.runner import KernelSearch, is_available
from optrec.solvers.protocol import TOLERANCE, Feature, Solution, Status
from optrec.solvers.reductions.chain import Chain

_TRUSTED_VALUE = 2.0**20
_TRUSTED_OBJECTIVE = 2.0**29
"""Above these, a solver can miss an answer that is better by one, so its proof is confirmed."""
_TRUSTED_WITH_DIGITS = 2.0**15
"""It does so sooner once rows are spelt out: HiGHS gives 850,002 for 850,003."""
_TRUSTED_QUANTITY = 2**20
"""With more units of one candidate, HiGHS also denies that there is a better answer, so nothing confirms it."""
_TRUSTED_WEIGHT = 2.0**16
_OPINION_WORK = 10_000_000
_FEW_CANDIDATES = 100
"""So few candidates get a shorter second opinion, as plain Python, and need not wait for compiling."""
_ISOLATED_NONZEROS = 20_000
"""Under a time limit, a larger model is solved in a process of its own."""


class MipAnswer(NamedTuple):
    x: Ints
    status: Status
    bound: float


def solve(program: Program, effort: Effort, name: str, backend: BackendFactory) -> Solution:
    solution = Solution.blank(program, name)
    has_long_weights = np.zeros(program.blocks, dtype=np.bool_)

    def solve_block(block: int, stop: Stop) -> None:
        matrix = with_implied_bounds(flatten(program.take(np.array([block]))))
        isolate = effort.clock.left < np.inf and matrix.nonzeros > _ISOLATED_NONZEROS
        model = Isolated(backend, effort, stop) if isolate else backend(effort, stop)
        answer = _solve_matrix(matrix, model, effort.gap)
        solution.quantity[program.candidates.offsets[block] + matrix.candidate] = answer.x
        solution.status[block] = answer.status
        solution.bound[block] = answer.bound
        grains = (integer_scaling.grain(rows.weight, _TRUSTED_WEIGHT) for rows in matrix.limits.values())
        has_long_weights[block] = None in grains
        effort.progress.advance(1)

    effort.progress.start(f"Solving with {name}", program.blocks)
    effort.run(solve_block, range(program.blocks))
    if has_long_weights.any():
        _second_opinion(program, solution, np.flatnonzero(has_long_weights), effort)
    return solution


def _second_opinion(program: Program, solution: Solution, blocks: Ints, effort: Effort) -> None:
    """On long weights that nearly tie, a MIP solver can miss an answer. The engine, in whole numbers, cannot."""
    part = Chain.of(program.take(blocks), Feature.NONE).program
    few = len(part.value) <= _FEW_CANDIDATES
    if not (few or is_available(effort)):
        return
    aside = replace(effort, progress=effort.progress.aside())
    opinion, _ = KernelSearch(aside, _OPINION_WORK // (100 if few else 1), interpreted=few)(part)
    opinion.improve(part, np.arange(len(blocks)), lambda _: solution.part(program, blocks))
    solution.quantity[program.members(blocks)] = opinion.quantity
    solution.status[blocks] = opinion.status
    solution.bound[blocks] = opinion.bound
    solution.solver[blocks] = opinion.solver


def _solve_matrix(matrix: Matrix, backend: Backend, gap: float) -> MipAnswer:
    """The answer keeps every row exactly."""
    nothing = np.zeros(len(matrix.value), dtype=np.int64)
    if not len(nothing):  # solvers ignore the rows of an empty model
        if matrix.broken(nothing):
            return MipAnswer(nothing, Status.INFEASIBLE, -np.inf)
        return MipAnswer(nothing, Status.OPTIMAL, 0)
    model = _ExactModel(matrix, backend)
    x, bound = model.run(gap, matrix.start)
    if x is None:
        return MipAnswer(nothing, Status.INFEASIBLE if bound == -np.inf else Status.UNKNOWN, bound / model.scale)
    x, bound = model.confirmed(x, bound, gap)
    if is_proof(model.objective(x), bound, model.is_whole):
        return MipAnswer(x, Status.OPTIMAL, float(matrix.value @ x))
    if model.is_whole:
        bound = float(np.floor(bound + 0.01))
    return MipAnswer(x, Status.FEASIBLE, bound / model.scale)


def gaps(gap: float, is_whole: bool) -> tuple[float, float]:
    """The relative and the absolute gap to give a solver, for values from `integer_scaling.objective`."""
    return max(gap / (1 + gap), 0.0 if is_whole else TOLERANCE / 10), 0.5 if is_whole else 0.0


def doubt(value: Floats, x: Ints, is_whole: bool, blur: float, *, has_digits: bool) -> float:
    """By how much a solver's bound may be too low, or 0 if that is too little to matter."""
    size = float(abs(value) @ x)
    trusted = _TRUSTED_WITH_DIGITS if has_digits else _TRUSTED_VALUE
    if x.max() > _TRUSTED_QUANTITY or (is_whole and (decimals.largest(value) > trusted or size > _TRUSTED_OBJECTIVE)):
        return max(blur * size, 1e-6 * size, 1.0)
    return blur * size if not is_whole or blur * size > 0.25 else 0.0


def is_proof(objective: float, bound: float, is_whole: bool) -> bool:
    return bound <= objective + (0.99 if is_whole else max(TOLERANCE * abs(objective), 1e-9))


class _ExactModel:
    """Gives the solver coarse rows, and spells out those that its answers break."""

    def __init__(self, matrix: Matrix, backend: Backend) -> None:
        self.matrix = matrix
        self.backend = backend
        self.columns = len(matrix.value)
        self.spelt: set[tuple[str, int, int]] = set()
        given, self.unit, self.inexact = continuous_variables.rescaled(matrix)
        value, self.scale, self.is_whole = integer_scaling.objective(given.value, may_be_whole=not self.inexact)
        self.value = value * self.unit
        self.dual_bound = float(np.maximum(self.value, 0) @ matrix.copies)
        backend.add_columns(value, given.copies, given.is_continuous)
        for name, rows in given.limits.items():
            if name in self.inexact:
                backend.add_rows(rows)
                continue
            for sign in (1, -1):
                backend.add_rows(integer_scaling.coarse(rows, sign, backend.largest_weight))

    def objective(self, x: Ints) -> float:
        return float(self.value @ x)

    def run(self, gap: float, start: Ints | None = None) -> tuple[Ints | None, float]:
        """An answer that keeps every row exactly, if it finds one, and a bound."""
        matrix = self.matrix
        bound = self.dual_bound
        while True:
            run = self.backend.run(*gaps(gap, self.is_whole), None if start is None else start * self.unit)
            bound = min(bound, run.bound)
            if run.x is None:
                return None, bound
            x = np.clip(np.rint(run.x[: len(matrix.value)]), 0, matrix.copies).astype(np.int64)
            x = continuous_variables.with_least_slack(matrix, x)
            broken = matrix.broken(x)
            if not broken:
                return x, bound
            mendable = sorted(side for side in broken - self.spelt if side[0] not in self.inexact)
            if not mendable:
                return None, bound
            for name, row, sign in mendable:
                rows = matrix.limits[name].take(np.array([row]))
                self._spell_out(rows.column, sign * rows.weight, rows.upper[0] if sign > 0 else -rows.lower[0])
            self.spelt |= broken

    def confirmed(self, x: Ints, bound: float, gap: float) -> tuple[Ints, float]:
        """Where the solver's proof is in doubt, asks it for a better answer until there is none."""
        whole_x = np.where(self.matrix.is_continuous, 0, x)
        blur = doubt(self.value, whole_x, self.is_whole, self.backend.blur, has_digits=bool(self.spelt))
        if not blur:
            return x, bound
        may_ask = self._is_near(x, bound) and int(x.max()) <= _TRUSTED_QUANTITY and not self.inexact
        bound = min(bound + blur, self.dual_bound)
        while may_ask and not self._is_near(x, bound, gap, 0.99 if self.is_whole else 0):
            more = 1 if self.is_whole else max(TOLERANCE / 2 * abs(self.objective(x)), 1e-9)
            self._spell_out(np.arange(len(x)), -self.value, -(self.objective(x) + more))
            better, rest = self.run(gap)
            may_ask = False
            if better is not None and self.objective(better) > self.objective(x):
                x = better
                may_ask = self._is_near(x, rest)
            in_doubt = self.objective(x) + (blur if may_ask else 0)
            bound = self.objective(x) if rest == -np.inf else max(bound, in_doubt)
        return x, bound

    def _is_near(self, x: Ints, bound: float, relative: float = 1e-6, absolute: float = 1) -> bool:
        return bound <= self.objective(x) + max(relative * abs(self.objective(x)), absolute)

    def _spell_out(self, column: Ints, weight: Floats, cap: float) -> None:
        digits, carries = integer_scaling.spelt_out(column, weight, cap, self.matrix.copies, self.columns)
        self.backend.add_columns(np.zeros(len(carries)), carries)
        self.backend.add_rows(digits)
        self.columns += len(carries)
