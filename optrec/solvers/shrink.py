"""Smaller programs that stand for one large block of grouped sums."""

from dataclasses import dataclass, replace

import numpy as np

from optrec.core import decimals
from optrec.core.arrays import Floats, Ints, dot, offsets_of, run_starts
from optrec.program.fields import Candidates, Field, Level
from optrec.program.limits import GroupedSum
from optrec.program.program import MAX_COPIES, Program


def subset(program: Program, candidates: Ints) -> Program:
    """A single block with only these candidates, which are in rising order."""
    rows = program.candidates.some(candidates)

    def part(field: Field) -> Field:
        return field if field.level is Level.CONSTANT else Field(Level.ROW, rows.of(field))

    block = Candidates(np.array([0, len(candidates)]), None)
    value = program.value[candidates]
    return replace(program.with_fields(part), candidates=block, value=value, single_block=True, start=None)


def core(program: Program, free: Ints, fixed: Ints) -> Program:
    """The choice that is left among the `free` candidates, when the others have the `fixed` quantities."""
    part = subset(program, free)

    def remainder(whole: GroupedSum, limit: GroupedSum) -> GroupedSum:
        picks = program.picks_in(whole, fixed)
        use = whole.use(picks)
        weight, quantity = whole.amounts(picks)
        # Sums of long decimals are not exact, so they are given the benefit of the doubt.
        is_exact = decimals.whole_scale(weight) and decimals.whole_scale(use.used)
        doubt = 0.0 if is_exact else 1e-14 * dot(abs(weight), quantity)
        lower = decimals.add(use.lower, -use.used) - doubt
        upper = decimals.add(use.upper, -use.used) + doubt
        return replace(limit, lower=lower[None, :], upper=upper[None, :])

    return replace(part, limits={name: remainder(program.sums[name], limit) for name, limit in part.sums.items()})


@dataclass(frozen=True, eq=False)
class Twins:
    """A single block in which candidates that are alike in every way have become one, with their copies pooled.

    Otherwise a search would try each way of choosing among them.
    """

    program: Program
    pool: Ints
    """Each original candidate's place in the smaller program."""
    copies: Floats

    @classmethod
    def of(cls, program: Program) -> Twins:
        each = program.candidates.each
        fields = [field for limit in program.sums.values() for field in (limit.weight, limit.group)]
        traits = [program.value, *(each(field) for field in fields if field.level is not Level.CONSTANT)]
        order = np.lexsort(traits)
        first = np.logical_or.reduce([run_starts(trait[order]) for trait in traits])
        leader = np.empty_like(order)
        leader[order] = order[first][np.cumsum(first) - 1]
        leaders = np.sort(order[first])
        copies = each(program.copies).astype(np.float64)
        pool = np.searchsorted(leaders, leader)
        pooled = np.bincount(pool, copies)
        if pooled.max(initial=0) > MAX_COPIES:
            return cls(program, np.arange(len(copies)), copies)
        return cls(replace(subset(program, leaders), copies=Field(Level.ROW, pooled)), pool, copies)

    def pooled(self, quantity: Ints) -> Ints:
        return np.bincount(self.pool, quantity).astype(np.int64)

    def dealt(self, quantity: Ints) -> Ints:
        """Shares out each pool's quantity, filling its candidates in order."""
        order = np.argsort(self.pool, kind="stable")
        pool = self.pool[order]
        copies = self.copies[order].astype(np.int64)
        before = offsets_of(copies)[:-1]
        before -= before[run_starts(pool)][pool]
        shares = np.empty_like(copies)
        shares[order] = np.clip(quantity[pool] - before, 0, copies)
        return shares
