"""What one partition of the users does in a round of pricing. These run on workers, and keep no state."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from optrec.core import decimals
from optrec.core.arrays import Bools, Floats, Ints, dot
from optrec.effort import Effort
from optrec.program.coupling import Coupling
from optrec.program.fields import Field, Level
from optrec.program.program import Program
from optrec.solvers.multipliers import Multipliers
from optrec.solvers.native.runner import KernelSearch
from optrec.solvers.protocol import Status
from optrec.solvers.shared import links
from optrec.solvers.shared.links import LinkCells, Switches

_SETTLING_WORK, _BOUNDING_WORK = 30_000, 2_000_000
"""The engine's steps for each user."""


class PartialSolution(NamedTuple):
    """A partition's picks, what they are worth to the users themselves, and how much of each shared row they use."""

    candidate: Ints
    quantity: Ints
    objective: float
    used: Floats
    shortlist: NDArray[np.uint8] | None = None
    """A bit for each candidate that was near to being picked when all were last looked at."""
    cell_multipliers: tuple[Floats, ...] = ()
    """By link and cell. They are left out while they are all 0."""

    def spread(self, program: Program) -> Ints:
        quantity = np.zeros(len(program.value), dtype=np.int64)
        quantity[self.candidate] = self.quantity
        return quantity


@dataclass(frozen=True, eq=False)
class Subproblem:
    program: Program
    """The partition's, with its shared limits and terms as the model states them."""
    absent: Bools
    """Which users have no feasible slate of their own."""
    priced: Program
    """The same with a plain sum for each run of shared rows, and with the rows' slopes in its values."""
    cells: list[LinkCells]

    @classmethod
    def of(cls, program: Program, absent: Bools, coupling: Coupling) -> Self:
        value = program.value
        for name, slope in coupling.slopes.items():
            rows = coupling.sums[name]
            group = program.candidates.each(rows.group)
            value = value + np.append(slope, 0.0)[group] * program.candidates.each(rows.weight)
        own = program.alone()
        plain = {name: replace(rows, penalty=None, priority=None) for name, rows in coupling.sums.items()}
        return cls(program, absent, replace(own, value=value, limits={**own.limits, **plain}), [])

    def with_cells(self, coupling: Coupling) -> Subproblem:
        """Only pricing needs them."""
        return replace(self, cells=[LinkCells.of(link, self.priced, self.absent) for link in coupling.links])

    def opened(self) -> Subproblem:
        return self

    def holding(self, picked: Ints, units: Ints) -> PartialSolution:
        program = self.priced
        rows = program.candidates.some(picked)
        uses = [limit.use(limit.gather(rows, units, program.blocks)) for limit in program.shared_limits.values()]
        used = np.concatenate([np.zeros(0), *(use.used for use in uses)])
        return PartialSolution(picked, units, dot(self.program.value[picked], units), used)

    def restricted(self, switches: Switches) -> Program:
        return links.restricted(self.priced, [cells.link for cells in self.cells], switches)

    def settle(
        self,
        held: PartialSolution,
        multipliers: Multipliers,
        switches: Switches,
        effort: Effort,
        *,
        short: bool,
        thorough: bool,
    ) -> PartialSolution:
        """Lets each user in turn change their picks: within their shortlist if `short`, and else freely.

        If `thorough`, large blocks get the work that a near-best answer takes. Prices can be found with less.
        """
        if effort.clock.left <= 0:
            return held
        program, multipliers = self._charged(held, multipliers, switches)
        size = len(program.value)
        if short and held.shortlist is not None:
            listed = np.unpackbits(held.shortlist, count=size).view(np.bool_)
            listed[held.candidate] = True
            program = replace(program, copies=Field(Level.ROW, program.candidates.each(program.copies) * listed))
        marks = np.zeros(0 if short or multipliers.narrow else size, dtype=np.bool_)
        terms = multipliers._replace(rows=multipliers.rows.copy(), shortlist=marks)
        work = np.clip((size / program.blocks) ** 2 / 2 if thorough else 0, _SETTLING_WORK, _BOUNDING_WORK)
        search = KernelSearch(replace(effort, threads=1), int(work), held.spread(program), terms)
        settled = self._changed(held, search.run(program, lean=-1).solution.quantity)
        return settled._replace(shortlist=np.packbits(marks)) if len(marks) else settled

    def comply(
        self, held: PartialSolution, multipliers: Multipliers, switches: Switches, effort: Effort
    ) -> PartialSolution | None:
        """Gives new picks to the users whose picks go against a fixed switch. None if it finds none for one of them."""
        if held.cell_multipliers:
            by_link = zip(self.cells, held.cell_multipliers, strict=True)
            held = held._replace(
                cell_multipliers=tuple(old * ~switches.is_fixed[cells.switch] for cells, old in by_link)
            )
        program, multipliers = self._charged(held, multipliers, switches)
        quantity = held.spread(program)
        added = {name: limit for name, limit in program.limits.items() if name not in self.priced.limits}
        is_against = replace(program, limits=added).broken(quantity)
        picks = program.candidates.some(held.candidate)
        is_against[picks.user[picks.of(program.copies) == 0]] = True
        users = np.flatnonzero(is_against & ~self.absent)
        if not len(users):
            return held
        search = KernelSearch(effort, _SETTLING_WORK, multipliers=multipliers._replace(absent=self.absent[users]))
        part = program.take(users)
        solution = search.run(part, lean=-1).solution
        if solution.status.min() == Status.UNKNOWN:
            solution = replace(search, work=_BOUNDING_WORK).run(part, lean=-1).solution
        quantity[program.members(users)] = solution.quantity
        return self._changed(held, quantity) if solution.answered.all() else None

    def bound(self, held: PartialSolution, multipliers: Multipliers, switches: Switches, effort: Effort) -> float:
        """The most that the users can make after paying the prices."""
        program, multipliers = self._charged(held, multipliers, switches)
        work = _SETTLING_WORK if len(switches.level) else _BOUNDING_WORK
        solution = KernelSearch(effort, work, held.spread(program), multipliers).run(program, lean=1).solution
        return float(solution.bound[~self.absent].sum())

    def link_gains(self, held: PartialSolution, step: float, switches: int) -> Floats:
        """What each switch would gain from its cells after a step: [0] if it were at 0, and [1] if at 1."""
        gains = np.zeros((2, switches))
        for level, gain in enumerate(gains):
            moved = self._moved_multipliers(held, step, np.full(switches, level))
            gain += sum(cells.total(new, switches) for cells, new in zip(self.cells, moved, strict=True))
        return gains

    def step_links(self, held: PartialSolution, step: float, switches: Switches) -> PartialSolution:
        moved = zip(self.cells, self._moved_multipliers(held, step, switches.level), strict=True)
        return held._replace(cell_multipliers=tuple(new * ~switches.is_fixed[cells.switch] for cells, new in moved))

    def weights(self) -> Floats:
        """By shared row: how many eligible candidates weigh on it, and the magnitudes of their weights and values."""
        program = self.priced
        eligible = program.candidates.each(program.copies) > 0
        found = [np.zeros((3, 0))]
        for name in program.shared_limits:
            limit = program.sums[name]
            weight = abs(program.candidates.each(limit.weight)) * eligible
            bins = program.candidates.each(limit.group) + 1
            amounts = (weight > 0, weight, np.where(weight > 0, abs(program.value), 0))
            found.append(np.array([np.bincount(bins, amount, limit.groups + 1)[1:] for amount in amounts]))
        return np.concatenate(found, axis=1)

    def steps(self) -> Floats:
        """By shared row, a step that divides its weights and bounds, or 0."""
        found = [np.zeros(0)]
        for name in self.priced.shared_limits:
            limit = self.priced.sums[name]
            numbers = np.concatenate([limit.weight.data, limit.lower[0], limit.upper[0]], dtype=np.float64)
            found.append(np.full(limit.groups, decimals.step(numbers[np.isfinite(numbers)])))
        return np.concatenate(found)

    def largest_value(self) -> float:
        return decimals.largest(self.priced.value)

    def _moved_multipliers(self, held: PartialSolution, step: float, level: Floats) -> list[Floats]:
        before = held.cell_multipliers or [np.zeros(len(cells.switch)) for cells in self.cells]
        by_link = zip(self.cells, before, strict=True)
        return [cells.moved(old, held.candidate, held.quantity, step, level) for cells, old in by_link]

    def _charged(
        self, held: PartialSolution, multipliers: Multipliers, switches: Switches
    ) -> tuple[Program, Multipliers]:
        """What the engine is given: the program under the fixed switches, with the cells' charges in its values."""
        program = self.restricted(switches)
        multipliers = multipliers._replace(absent=self.absent)
        if not held.cell_multipliers:
            return program, multipliers
        value = multipliers.objective_weight * program.value
        for cells, multiplier in zip(self.cells, held.cell_multipliers, strict=True):
            value -= cells.charges(multiplier)
        return replace(program, value=value), multipliers._replace(objective_weight=1.0)

    def _changed(self, held: PartialSolution, quantity: Ints) -> PartialSolution:
        picked = np.flatnonzero(quantity != 0)
        changed = self.holding(picked, quantity[picked])
        return changed._replace(shortlist=held.shortlist, cell_multipliers=held.cell_multipliers)
