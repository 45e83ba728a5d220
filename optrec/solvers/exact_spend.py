"""Dynamic programming over the sums of a block's rows, for a spend that must be met exactly or nearly so.

The linear relaxation cannot see which sums whole picks can reach, so branching is lost there. A table of the best
value for each sum is not. It starts with the narrowest total as its only axis. Whenever the best picks break another
limit, that limit becomes a further axis. The groups of one limit can share an axis, as they are taken one at a time.
"""

import math
from typing import NamedTuple

import numpy as np

from optrec.core.arrays import Bools, Floats, Ints
from optrec.effort import Effort, Stop
from optrec.program.matrix import Matrix, flatten
from optrec.program.program import Program
from optrec.program.rows import SparseRows
from optrec.solvers import integer_scaling
from optrec.solvers.protocol import Solution, Status

_MOST_CELLS = 200_000_000
"""The most cells that one block may fill, over all its stages. That takes about half a second, and a byte for each."""
_JOB_CELLS = 4_000_000_000
_LEAST_CELLS = 10_000_000
"""By default, the blocks of a job share the first number, but each is allowed the second."""
_STAGE_CELLS = 5_000
"""What a stage costs besides its cells."""
_LARGEST_WEIGHT = 2.0**30


class _SumAxis(NamedTuple):
    """A limit in whole numbers. A column outside its rows has the row -1."""

    row: Ints
    weight: Ints
    lower: Ints
    upper: Ints


def narrow_blocks(program: Program) -> Bools:
    """The blocks with a weighted total whose floor and cap are closer than its average weight."""
    narrow = np.zeros(program.blocks, dtype=np.bool_)
    for limit in program.sums.values():
        if limit.is_total and limit.needs_picks and limit.weight.data.size > 1:
            lower, upper = limit.bounds(np.arange(program.blocks), np.zeros(program.blocks, dtype=np.int64))
            if np.isfinite(upper).any() and not np.isin(limit.weight.data, (0, 1)).all():
                narrow |= (lower > 0) & (upper - lower < limit.weight.data.mean())
    return narrow


def improve(program: Program, solution: Solution, effort: Effort) -> None:
    """Solves the narrow blocks that are still open."""
    blocks = solution.unsettled(program, effort.gap)
    if len(blocks):
        blocks = blocks[narrow_blocks(program)[blocks]]
    if len(blocks):
        share = effort.portion * _JOB_CELLS / len(blocks) if effort.bounded else _MOST_CELLS
        most_cells = int(np.clip(share, _LEAST_CELLS, _MOST_CELLS))
        solution.improve(program, blocks, lambda part: solve(part, effort, most_cells))


def solve(program: Program, effort: Effort, most_cells: int = _MOST_CELLS) -> Solution:
    """Proves each block whose table is small enough. Of the others it may know a bound."""
    solution = Solution.blank(program, "native")

    def solve_block(block: int, stop: Stop) -> None:
        matrix = flatten(program.take(np.array([block])))
        x, solution.status[block], solution.bound[block] = _solve_matrix(matrix, most_cells, stop)
        solution.quantity[program.candidates.offsets[block] + matrix.candidate] = x
        effort.progress.advance(1)

    effort.progress.start("Solving for exact sums", program.blocks)
    effort.run(solve_block, range(program.blocks))
    return solution


def _solve_matrix(matrix: Matrix, most_cells: int, stop: Stop) -> tuple[Ints, Status, float]:
    nothing = np.zeros(len(matrix.value), dtype=np.int64)
    bound = np.inf
    value = integer_scaling.objective(matrix.value)[0] if matrix.value.any() else matrix.value
    totals = {name: rows for name, rows in matrix.limits.items() if len(rows.upper) == 1 and rows.lower[0] > 0}
    narrowest_first = sorted(totals, key=lambda name: totals[name].upper[0] / totals[name].lower[0])
    wanted = narrowest_first[:1]
    tracked: dict[str, _SumAxis] = {}
    while wanted:
        found = {name: axis for name in wanted if (axis := _axis(matrix.limits[name], matrix.copies)) is not None}
        if not found:
            break
        name = min(found, key=lambda name: found[name].upper.max())
        tracked[name] = found[name]
        table = _SumTable(value, matrix.copies, list(tracked.values()))
        if not table.fits(most_cells):
            break
        x = table.best(stop)
        if stop.is_set():
            break
        if x is None:
            return nothing, Status.INFEASIBLE, -np.inf
        bound = float(matrix.value @ x)
        if not (broken := matrix.broken(x)):
            return x, Status.OPTIMAL, bound
        wanted = sorted({name for name, _, _ in broken} - tracked.keys())
    return nothing, Status.UNKNOWN, bound + 1e-12 * abs(bound)


def _axis(rows: SparseRows, copies: Floats) -> _SumAxis | None:
    """None unless the weights are positive multiples of one step."""
    if not len(rows.weight) or rows.weight.min() < 0:
        return None
    grain = integer_scaling.grain(rows.weight, _LARGEST_WEIGHT)
    if grain is None:
        return None
    divisor, scale = grain
    steps = np.rint(rows.weight * scale) // divisor
    most = np.bincount(rows.row, steps * copies[rows.column], len(rows.upper))
    upper = most.copy()
    lower = np.zeros(len(most))
    upper[rows.upper < np.inf] = integer_scaling.coarse(rows, 1, _LARGEST_WEIGHT).upper
    lower[rows.lower > -np.inf] = -integer_scaling.coarse(rows, -1, _LARGEST_WEIGHT).upper
    row = np.full(len(copies), -1)
    weight = np.zeros(len(copies), dtype=np.int64)
    row[rows.column], weight[rows.column] = rows.row, steps
    floors = np.clip(lower, 0, 2.0**60)
    caps = np.clip(np.minimum(upper, most), -1, 2.0**60)
    return _SumAxis(row, weight, floors.astype(np.int64), caps.astype(np.int64))


class _Stage(NamedTuple):
    """Some units of a column, taken or not."""

    column: int
    units: int
    shift: tuple[int, ...]


class _SumTable:
    """Its first axis is for the limit with groups, and has length 1 if there is none. The rest are for totals."""

    def __init__(self, value: Floats, copies: Floats, axes: list[_SumAxis]) -> None:
        self.value, self.copies = value, copies
        self.totals = [axis for axis in axes if len(axis.upper) == 1]
        self.grouped = [axis for axis in axes if len(axis.upper) > 1]
        none = np.zeros(0, dtype=np.int64)
        ungrouped = _SumAxis(np.full(len(value), -1), np.zeros(len(value), dtype=np.int64), none, none)
        self.groups = self.grouped[0] if self.grouped else ungrouped
        self.shape = tuple(max(int(axis.upper[0]) + 1, 1) for axis in self.totals)

    def fits(self, most_cells: int) -> bool:
        stages = np.ceil(np.log2(self.copies + 1))
        layers = np.append(np.maximum(self.groups.upper, 0), 0)[self.groups.row] + 1.0
        cells = max(float(stages @ layers), float(self.groups.upper.max(initial=0))) * math.prod(self.shape)
        return len(self.grouped) <= 1 and cells + _STAGE_CELLS * (stages.sum() + len(self.groups.upper)) <= most_cells

    def best(self, stop: Stop) -> Ints | None:
        """The best quantities within the table's limits, or None if there are none or it was stopped."""
        if any((axis.lower > axis.upper).any() for axis in (*self.totals, self.groups)):
            return None
        cells = np.full(self.shape, -np.inf)
        cells.flat[0] = 0.0
        history = []
        for group in range(-1, len(self.groups.upper)):
            lower, upper = (0, 0) if group < 0 else (self.groups.lower[group], self.groups.upper[group])
            layers = np.full((upper + 1, *self.shape), -np.inf)
            layers[0] = cells
            stages = self._stages(np.flatnonzero(self.groups.row == group), layers.shape)
            taken = [self._take(layers, stage) for stage in stages if not stop.is_set()]
            cells = layers[lower:].max(axis=0)
            history.append((stages, taken, lower + layers[lower:].argmax(axis=0)))
        floors = [int(axis.lower[0]) for axis in self.totals]
        allowed = cells[tuple(slice(floor, None) for floor in floors)]
        if stop.is_set() or allowed.max() == -np.inf:
            return None
        return self._retrace(history, np.add(np.unravel_index(allowed.argmax(), allowed.shape), floors))

    def _stages(self, columns: Ints, shape: tuple[int, ...]) -> list[_Stage]:
        """Splits each column's copies into powers of two and a rest, which combine to every quantity."""
        stages = []
        for column in columns.tolist():
            weights = [int(axis.weight[column]) for axis in (self.groups, *self.totals)]
            left = int(self.copies[column])
            units = 1
            while left > 0:
                units = min(units, left)
                shift = tuple(units * weight for weight in weights)
                if all(step < length for step, length in zip(shift, shape, strict=True)):
                    stages.append(_Stage(column, units, shift))
                left -= units
                units *= 2
        return stages

    def _take(self, layers: Floats, stage: _Stage) -> Bools:
        """Updates the cells, and says where the stage's units pay, by the cell that they start from."""
        source = layers[tuple(slice(length - step) for step, length in zip(stage.shift, layers.shape, strict=True))]
        target = layers[tuple(slice(step, None) for step in stage.shift)]
        offered = source + stage.units * self.value[stage.column]
        pays: Bools = offered > target
        np.maximum(target, offered, out=target)
        return pays

    def _retrace(self, history: list[tuple[list[_Stage], list[Bools], Ints]], totals: Ints) -> Ints:
        x = np.zeros(len(self.value), dtype=np.int64)
        for stages, taken, best_layer in reversed(history):
            cell = [int(best_layer[tuple(totals)]), *totals.tolist()]
            for stage, pays in zip(reversed(stages), reversed(taken), strict=True):
                source = [at - step for at, step in zip(cell, stage.shift, strict=True)]
                if min(source) >= 0 and pays[tuple(source)]:
                    x[stage.column] += stage.units
                    cell = source
            totals = np.array(cell[1:])
        return x
