"""Gets exact answers from a MIP solver that works to tolerances, one block at a time."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from optrec.core import decimals
from optrec.core.arrays import Floats, Ints
from optrec.effort import Effort, Stop
from optrec.program.matrix import Matrix, flatten
from optrec.program.program import Program
from optrec.solvers import integer_scaling
from optrec.solvers.backend import Backend, BackendFactory
from optrec.solvers.isolated import Isolated
from optrec.solvers.native.runner import KernelSearch, is_available
from optrec.solvers.protocol import TOLERANCE, Solution, Status

_TRUSTED_VALUE, _TRUSTED_WORTH = 2.0**20, 2.0**29
"""Above these, a solver can miss an answer that is better by one, so its proof is confirmed."""
_TRUSTED_WITH_DIGITS = 2.0**15
"""It does so sooner once rows are spelt out: HiGHS gives 850,002 for 850,003."""
_TRUSTED_QUANTITY = 2**20
"""With more units of one candidate, HiGHS also denies that there is a better answer, so nothing confirms it."""
_TRUSTED_WEIGHT = 2.0**16
_OPINION_WORK, _FEW_CANDIDATES = 10_000_000, 100
"""So few candidates get a shorter second opinion, as plain Python, and need not wait for compiling."""
_ISOLATED_NONZEROS = 20_000
"""Under a time limit, a larger model is solved in a process of its own."""


class MipAnswer(NamedTuple):
    x: Ints
    status: Status
    bound: float


def solve(
    program: Program,
    effort: Effort,
    name: str,
    backend: BackendFactory,
    as_matrix: Callable[[Program], Matrix] = flatten,
) -> Solution:
    solution, strained = Solution.blank(program, name), np.zeros(program.blocks, dtype=np.bool_)

    def solve_block(block: int, stop: Stop) -> None:
        matrix = as_matrix(program.take(np.array([block])))
        isolate = effort.clock.left < np.inf and matrix.nonzeros > _ISOLATED_NONZEROS
        model = Isolated(backend, effort, stop) if isolate else backend(effort, stop)
        x, solution.status[block], solution.bound[block] = solve_matrix(matrix, model, effort.gap)
        solution.quantity[program.candidates.offsets[block] + matrix.candidate] = x
        strained[block] = any(
            integer_scaling.grain(rows.weight, _TRUSTED_WEIGHT) is None for rows in matrix.limits.values()
        )
        effort.progress.advance(1)

    effort.progress.start(f"Solving with {name}", program.blocks)
    effort.run(solve_block, range(program.blocks))
    if strained.any():
        _second_opinion(program, solution, np.flatnonzero(strained), effort)
    return solution


def _second_opinion(program: Program, solution: Solution, blocks: Ints, effort: Effort) -> None:
    """On long weights that nearly tie, a MIP solver can miss an answer. The engine, in whole numbers, cannot."""
    part, rows = program.take(blocks), program.members(blocks)
    claim = Solution(solution.quantity[rows], solution.status[blocks], solution.bound[blocks], solution.solver[blocks])
    few = len(rows) <= _FEW_CANDIDATES
    if not (few or is_available(effort)):
        return
    aside = replace(effort, progress=effort.progress.aside())
    opinion, _ = KernelSearch(aside, _OPINION_WORK // (100 if few else 1), interpreted=few)(part)
    opinion.improve(part, np.arange(len(blocks)), lambda _: claim)
    solution.quantity[rows], solution.status[blocks] = opinion.quantity, opinion.status
    solution.bound[blocks], solution.solver[blocks] = opinion.bound, opinion.solver


def solve_matrix(matrix: Matrix, backend: Backend, gap: float) -> MipAnswer:
    """The answer keeps every row exactly."""
    nothing = np.zeros(len(matrix.value), dtype=np.int64)
    if not len(nothing):  # solvers ignore the rows of an empty model
        return (
            MipAnswer(nothing, Status.INFEASIBLE, -np.inf)
            if matrix.broken(nothing)
            else MipAnswer(nothing, Status.OPTIMAL, 0)
        )
    value, scale, is_whole = integer_scaling.objective(matrix.value)
    model = _ExactModel(matrix, value, backend)
    allowed = gaps(gap, is_whole)
    x, bound = model.run(*allowed, matrix.start)
    if x is None:
        return MipAnswer(nothing, Status.INFEASIBLE if bound == -np.inf else Status.UNKNOWN, bound / scale)

    def objective(x: Ints) -> float:
        return float(value @ x)

    def close(x: Ints, bound: float, relative: float, absolute: float) -> bool:
        return bound <= objective(x) + max(relative * abs(objective(x)), absolute)

    if blur := doubt(value, x, is_whole, backend.blur, has_digits=bool(model.spelt)):
        # The proof is confirmed by asking for a better answer, until there is none.
        finished = close(x, bound, 1e-6, 1) and int(x.max()) <= _TRUSTED_QUANTITY
        bound = min(bound + blur, model.dual_bound)
        while finished and not close(x, bound, gap, 0.99 * is_whole):
            more = 1 if is_whole else max(TOLERANCE / 2 * abs(objective(x)), 1e-9)
            model.spell_out(np.arange(len(x)), -value, -(objective(x) + more))
            better, rest = model.run(*allowed)
            finished = better is not None and objective(better) > objective(x) and close(better, rest, 1e-6, 1)
            x = better if better is not None and objective(better) > objective(x) else x
            bound = objective(x) if rest == -np.inf else max(bound, objective(x) + blur * finished)
    if is_proof(objective(x), bound, is_whole):
        return MipAnswer(x, Status.OPTIMAL, float(matrix.value @ x))
    return MipAnswer(x, Status.FEASIBLE, float(np.floor(bound + 0.01) if is_whole else bound) / scale)


def gaps(gap: float, is_whole: bool) -> tuple[float, float]:
    """The relative and the absolute gap to give a solver, for values from `whole.objective`."""
    return max(gap / (1 + gap), 0.0 if is_whole else TOLERANCE / 10), 0.5 * is_whole


def doubt(value: Floats, x: Ints, is_whole: bool, blur: float, *, has_digits: bool) -> float:
    """By how much a solver's bound may be too low, or 0 if that is too little to matter."""
    size, trusted = float(abs(value) @ x), _TRUSTED_WITH_DIGITS if has_digits else _TRUSTED_VALUE
    if x.max() > _TRUSTED_QUANTITY or (is_whole and (decimals.largest(value) > trusted or size > _TRUSTED_WORTH)):
        return max(blur * size, 1e-6 * size, 1.0)
    return blur * size if not is_whole or blur * size > 0.25 else 0.0


def is_proof(objective: float, bound: float, is_whole: bool) -> bool:
    return bound <= objective + (0.99 if is_whole else max(TOLERANCE * abs(objective), 1e-9))


class _ExactModel:
    """Gives the solver coarse rows, and spells out those that its answers break."""

    def __init__(self, matrix: Matrix, value: Floats, backend: Backend) -> None:
        self.matrix, self.backend, self.columns = matrix, backend, len(value)
        self.dual_bound = float(np.maximum(value, 0) @ matrix.copies)
        self.spelt: set[tuple[str, int, int]] = set()
        backend.add_columns(value, matrix.copies)
        for rows in matrix.limits.values():
            for sign in (1, -1):
                backend.add_rows(integer_scaling.coarse(rows, sign, backend.largest_weight))

    def run(self, relative_gap: float, absolute_gap: float, start: Ints | None = None) -> tuple[Ints | None, float]:
        matrix, bound = self.matrix, self.dual_bound
        while True:
            run = self.backend.run(relative_gap, absolute_gap, start)
            bound = min(bound, run.bound)
            if run.x is None:
                return None, bound
            x = np.clip(np.rint(run.x[: len(matrix.value)]), 0, matrix.copies).astype(np.int64)
            if not (broken := matrix.broken(x)):
                return x, bound
            if broken <= self.spelt:
                return None, bound
            for name, row, sign in sorted(broken - self.spelt):
                rows = matrix.limits[name]
                entries, cap = rows.row == row, rows.upper[row] if sign > 0 else -rows.lower[row]
                self.spell_out(rows.column[entries], sign * rows.weight[entries], cap)
            self.spelt |= broken

    def spell_out(self, column: Ints, weight: Floats, cap: float) -> None:
        caps, carries = integer_scaling.spelt_out(column, weight, cap, self.matrix.copies, self.columns)
        self.backend.add_columns(np.zeros(len(carries)), carries)
        self.backend.add_rows(caps)
        self.columns += len(carries)
