"""Removes the concave terms of single candidates, such as a newsvendor's, with no row or auxiliary variable.

A candidate becomes several, one for each run of packs that add the same value. Earlier runs add more, so a solver
fills them first. This is the incremental form of separable programming.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from optrec.core import decimals
from optrec.core.arrays import Floats, Ints, sums
from optrec.program.fields import Field, Level
from optrec.program.grouped import look_up
from optrec.program.piecewise_term import PiecewiseTerm
from optrec.program.program import Program
from optrec.solvers import shrink
from optrec.solvers.protocol import Solution, separable_terms


@dataclass(frozen=True, eq=False)
class SegmentOwners:
    candidate: Ints

    def __call__(self, segment: Ints, quantity: Ints, /) -> tuple[Ints, Ints]:
        candidate, place = np.unique(self.candidate[segment], return_inverse=True)
        return candidate, sums(place, quantity).astype(np.int64)


@dataclass(frozen=True, eq=False)
class Segmentation:
    """For a single block."""

    original: Program
    program: Program
    back: SegmentOwners

    @classmethod
    def of(cls, original: Program) -> Self:
        terms = separable_terms(original)
        pack = original.candidates.each(original.pack)[:, None]
        most = original.affordable()[:, None] // pack
        curves = [_Curve(original, term) for term in terms.values()]
        # A breakpoint inside a pack makes that pack a run of its own.
        kinks = np.hstack([curve.kinks() for curve in curves]) / pack
        ends = np.sort(np.clip(np.hstack([0 * most, np.floor(kinks), np.ceil(kinks), most]), 0, most)) * pack
        is_run = np.diff(ends) > 0
        is_run[:, 0] |= ~is_run.any(axis=1)  # a candidate that cannot be picked keeps its place
        candidate, run = np.nonzero(is_run)
        start, end = ends[candidate, run], ends[candidate, run + 1]
        rates = [curve.rate(candidate, start, start + pack[candidate, 0]) for curve in curves]
        value = decimals.rounded(original.value[candidate] + np.sum(rates, axis=0), decimals.WRITTEN_DIGITS)
        others = {name: term for name, term in original.terms.items() if name not in terms}
        split = shrink.subset(replace(original, terms=others), candidate)
        program = replace(split, value=value, copies=Field(Level.ROW, end - start))
        return cls(original, program, SegmentOwners(candidate))

    def invert(self, found: Solution) -> Solution:
        quantity = sums(self.back.candidate, found.quantity, len(self.original.value)).astype(np.int64)
        solution = replace(found, quantity=quantity)
        solution.settle_bounds(self.original)
        return solution


class _Curve:
    """A term's numbers, by candidate."""

    def __init__(self, program: Program, term: PiecewiseTerm) -> None:
        group = program.candidates.each(term.group)
        self.weight = np.where(group >= 0, program.candidates.each(term.weight), 0.0)
        self.slope, self.breakpoint, self.bend = (
            look_up(table, 0 * group, group) for table in (term.slope, term.breakpoint, term.bend)
        )

    def kinks(self) -> Floats:
        """The quantities at which the slope changes."""
        is_real = (self.weight[:, None] != 0) & (self.bend != 0)
        return np.where(is_real, self.breakpoint, 0) / np.where(is_real, self.weight[:, None], 1)

    def rate(self, candidate: Ints, start: Floats, end: Floats) -> Floats:
        """What a unit adds, on average, between two quantities of each of these candidates."""
        weight = self.weight[candidate]
        low, high = (np.maximum(self.breakpoint[candidate], (weight * units)[:, None]) for units in (start, end))
        bent = self.bend[candidate] * np.subtract(high, low, out=np.zeros(low.shape), where=high != low)
        return np.asarray(self.slope[candidate] * weight + bent.sum(axis=1) / (end - start))
