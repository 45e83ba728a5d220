"""Restates every limit and term that is not a plain grouped sum, with auxiliary variables and general rows."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from optrec.core.arrays import Floats, Ints, offsets_of, rising
from optrec.core.errors import CheckError
from optrec.program.builder import PACK, Builder, qualified
from optrec.program.fields import Candidates, Field, Level
from optrec.program.grouped import Grouped
from optrec.program.program import Program
from optrec.program.rows import Entries
from optrec.solvers.protocol import TOLERANCE, Solution, Status, rounding_in


@dataclass(frozen=True, eq=False)
class ColumnMap:
    """Where the blocks start before and after linearising."""

    before: Ints
    after: Ints

    def __call__(self, column: Ints, quantity: Ints, /) -> tuple[Ints, Ints]:
        """The candidates among some columns, with their quantities."""
        block = np.searchsorted(self.after, column, side="right") - 1
        candidate = column - self.after[block] + self.before[block]
        is_candidate = candidate < self.before[block + 1]
        return candidate[is_candidate], quantity[is_candidate]


@dataclass(frozen=True, eq=False)
class Linearisation:
    """What blocks share is left as it is, since its variables would belong to no block. Merge the blocks first."""

    original: Program
    program: Program
    variables: dict[str, Ints]
    """The columns of the auxiliary variables, by their qualified names."""

    @classmethod
    def of(cls, original: Program, *, packs_as_rows: bool = False) -> Self:
        """With `packs_as_rows`, quantities stay in units, and a row ties each to its number of packs."""
        builder = Builder(original)
        if packs_as_rows:
            _add_pack_rows(builder, original)
        restated = {name: part for name, part in original.parts.items() if not (part.is_linear or part.shared)}
        for name, part in restated.items():
            part.linearise(builder, name)
        builder.finish(original.allowed_misses)
        rest = replace(
            original,
            limits={name: limit for name, limit in original.limits.items() if name not in restated},
            terms={name: term for name, term in original.terms.items() if name not in restated},
        )
        if packs_as_rows:
            rest = replace(rest, pack=Field.constant(1.0))
        order = rising(builder.block)
        column = np.empty_like(order)
        column[order] = np.arange(len(order))
        variables = {name: column[added] for name, added in builder.variables.items()}
        return cls(original, _extended(rest, builder, order, column), variables)

    @property
    def back(self) -> ColumnMap:
        return ColumnMap(self.original.candidates.offsets, self.program.candidates.offsets)

    def invert(self, found: Solution) -> Solution:
        """Drops the auxiliary variables. The picks are valued afresh, as a search may have left slack in those."""
        used = np.flatnonzero(found.quantity != 0)
        candidate, units = self.back(used, found.quantity[used])
        quantity = np.zeros(len(self.original.value), dtype=np.int64)
        quantity[candidate] = units
        solution = Solution(quantity, found.status, found.bound, found.solver, np.nan, self._prices(found.prices))
        exact = solution.objective(self.original)
        answered = solution.answered
        magnitude = replace(self.program, value=abs(self.program.value)).objective(found.quantity)
        noise = 1000 * TOLERANCE * (magnitude + abs(self.program.value).max(initial=0))
        is_consistent = (found.objective(self.program) <= exact + noise) & (exact <= found.bound + noise)
        if not is_consistent[answered].all():
            raise CheckError("A solver's answer is not worth what its linear model took it to be.")
        rounding = rounding_in(self.program) * np.where(answered, abs(exact), 0)
        is_proven = (solution.status == Status.OPTIMAL) | (answered & (exact + rounding >= found.bound))
        solution.status[is_proven] = Status.OPTIMAL
        solution.bound[is_proven] = exact[is_proven]
        return solution

    def _prices(self, prices: dict[str, Floats]) -> dict[str, Floats]:
        """A single block has a row for each group of a limit, or one for each of the group's bounds."""
        found = {}
        for name, part in self.original.parts.items():
            sides = [prices[key] for role in ("", "min", "max") if (key := qualified(name, role)) in prices]
            if prices and all(len(side) == part.groups for side in sides):
                found[name] = np.sum([np.zeros(part.groups), *sides], axis=0)
        return found


def _add_pack_rows(builder: Builder, program: Program) -> None:
    pack = program.candidates.each(program.pack)
    packed = np.flatnonzero((pack > 1) & (builder.upper > 0))
    packs = builder.add_variables(PACK, "count", builder.block[packed], builder.upper[packed] // pack[packed])
    every = np.arange(len(packed))
    difference = Entries.of(every, packed).plus(Entries(every, packs, -pack[packed]))
    builder.add_rows(PACK, "count", difference, builder.block[packed], lower=0, upper=0)


def _extended(program: Program, builder: Builder, order: Ints, column: Ints) -> Program:
    """Adds the builder's variables and rows. `order` sorts its columns by block, and `column` is the inverse."""
    added = len(order) - len(program.value)

    def padded(field: Field, filler: float) -> Field:
        return Field(Level.ROW, np.pad(program.candidates.each(field), (0, added), constant_values=filler)[order])

    def extend(part: Grouped) -> Grouped:
        is_plain_total = part.is_total and part.is_linear
        group = part.group if is_plain_total else padded(part.group, -1)
        return replace(part.with_fields(lambda field: field if field is part.group else padded(field, 0)), group=group)

    item = program.candidates.item
    offsets = offsets_of(np.bincount(builder.block, minlength=program.blocks))
    rows = {**program.general_rows, **builder.rows}
    return replace(
        program.with_parts(extend),
        candidates=Candidates(offsets, None if item is None else np.pad(item, (0, added))[order]),
        value=builder.value[order],
        copies=Field(Level.ROW, builder.upper[order]),
        general_rows={name: replace(some, column=column[some.column]) for name, some in rows.items()},
        variable_kind=Field(Level.ROW, builder.kind[order]),
        pack=padded(program.pack, 1) if program.has_packs else Field.constant(1.0),
        allowed_misses={},
        start=None,
    )
