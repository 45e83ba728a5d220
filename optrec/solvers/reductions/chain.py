"""The reductions that bring a Program to a form that a solver accepts."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, Self

from optrec.core.arrays import Ints
from optrec.program.program import Program
from optrec.solvers.protocol import Feature, Solution, features_of
from optrec.solvers.reductions.concave_segments import Segmentation
from optrec.solvers.reductions.linearisation import Linearisation
from optrec.solvers.reductions.packs import PackScaling
from optrec.solvers.reductions.row_grouping import RowGrouping


class Reduction(Protocol):
    @property
    def program(self) -> Program:
        """The simpler program."""

    @property
    def back(self) -> Callable[[Ints, Ints], tuple[Ints, Ints]] | None:
        """Turns columns and their quantities into the original's, if they differ. It holds neither program."""

    def invert(self, found: Solution) -> Solution:
        """A solution of the original, from one of the simpler program."""


REDUCTIONS: dict[Feature, Callable[[Program], Reduction]] = {
    Feature.SEPARABLE_TERMS: Segmentation.of,
    Feature.NONLINEAR_PARTS: Linearisation.of,
    Feature.PACKS: PackScaling.of,
    Feature.GENERAL_ROWS: RowGrouping.of,
}
"""By the feature that each removes. They apply in order, as one may bring in a feature that a later one removes."""


@dataclass(frozen=True, eq=False)
class PickMap:
    """Maps picks back along a chain. It is small, so it can travel between workers."""

    steps: tuple[Callable[[Ints, Ints], tuple[Ints, Ints]], ...]

    def __call__(self, column: Ints, quantity: Ints) -> tuple[Ints, Ints]:
        for step in self.steps:
            column, quantity = step(column, quantity)
        return column, quantity


@dataclass(frozen=True, eq=False)
class Chain:
    program: Program
    """What the last reduction leaves. With none, it is the original itself."""
    reductions: tuple[Reduction, ...]

    @classmethod
    def of(cls, program: Program, accepted: Feature) -> Self:
        reductions = []
        for feature, reduce in REDUCTIONS.items():
            if feature in features_of(program) & ~accepted:
                reductions.append(reduce(program))
                program = reductions[-1].program
        return cls(program, tuple(reductions))

    @property
    def pick_map(self) -> PickMap:
        return PickMap(tuple(reduction.back for reduction in reversed(self.reductions) if reduction.back))

    def invert(self, solution: Solution) -> Solution:
        for reduction in reversed(self.reductions):
            solution = reduction.invert(solution)
        return solution
