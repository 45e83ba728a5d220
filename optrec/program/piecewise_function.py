"""Piecewise-linear functions of one number, with jumps: one function for each cell of a table."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from optrec.core import decimals
from optrec.core.arrays import Floats


def _no_points() -> Floats:
    return np.zeros((1, 1, 0))


@dataclass(frozen=True, eq=False)
class Piecewise:
    """f(s) = constant + slope × s + Σ bend × (max(0, s − breakpoint) − max(0, −breakpoint)) + Σ jump × [s >= threshold]

    Every array is by block and group. The last four have a further axis, along which the points rise.
    """

    constant: Floats
    slope: Floats
    breakpoint: Floats = field(default_factory=_no_points)
    bend: Floats = field(default_factory=_no_points)
    threshold: Floats = field(default_factory=_no_points)
    jump: Floats = field(default_factory=_no_points)

    @classmethod
    def level(cls, table: Floats | float) -> Self:
        """A function that is the same for every s."""
        return cls(np.atleast_2d(np.asarray(table, dtype=np.float64)), np.zeros((1, 1)))

    @classmethod
    def identity(cls) -> Self:
        return cls(np.zeros((1, 1)), np.ones((1, 1)))

    @classmethod
    def step(cls, threshold: Floats) -> Self:
        """1 from the threshold up, and 0 below it."""
        return replace(cls.level(0), threshold=threshold[..., None], jump=np.ones((1, 1, 1)))

    def __add__(self, other: Piecewise) -> Piecewise:
        bends = _merged([self.breakpoint, other.breakpoint], [self.bend, other.bend])
        jumps = _merged([self.threshold, other.threshold], [self.jump, other.jump])
        return Piecewise(self.constant + other.constant, self.slope + other.slope, *bends, *jumps)

    def __sub__(self, other: Piecewise) -> Piecewise:
        return self + -other

    def times(self, factor: Floats) -> Piecewise:
        """Nothing times infinity counts as nothing, so that a part can be switched off."""

        def product(numbers: Floats, by: Floats) -> Floats:
            return np.where((numbers == 0) | (by == 0), 0.0, numbers * by)

        return replace(
            self,
            constant=product(self.constant, factor),
            slope=product(self.slope, factor),
            bend=product(self.bend, factor[..., None]),
            jump=product(self.jump, factor[..., None]),
        )

    def times_steps(self, other: Piecewise) -> Piecewise:
        """The product of two functions that have only jumps."""
        product = other.times(self.constant)
        for at in range(self.jump.shape[-1]):
            threshold = self.threshold[..., at]
            above = replace(
                other, constant=0 * other.constant, threshold=np.maximum(other.threshold, threshold[..., None])
            )
            product += (Piecewise.step(threshold).times(other.constant) + above).times(self.jump[..., at])
        return product

    def __neg__(self) -> Piecewise:
        return self.times(-np.ones((1, 1)))

    def larger(self, other: Piecewise) -> Piecewise:
        """max(f, g), for functions with no jumps. Where one is minus infinity throughout, it is the other."""
        own = self._or_else(other)
        return own + (other._or_else(self) - own)._positive_part()

    def _or_else(self, other: Piecewise) -> Piecewise:
        is_absent = (self.constant == -np.inf).astype(np.float64)
        return self.times(1 - is_absent) + other.times(is_absent) if is_absent.any() else self

    def _positive_part(self) -> Piecewise:
        """max(0, f), for a function with no jumps."""
        probes = _between(self.breakpoint)
        roots = probes - self._at(probes) / self._slope_at(probes)
        roots = decimals.rounded(np.where(np.isfinite(roots), roots, 0.0), decimals.WRITTEN_DIGITS - 1)
        points = np.sort(_joined([self.breakpoint, roots]), axis=-1)
        probes = _between(points)
        slopes = np.where(self._at(probes) > 0, self._slope_at(probes), 0.0)
        return Piecewise(np.maximum(self.constant, 0), slopes[..., 0], *_merged([points], [np.diff(slopes, axis=-1)]))

    def _at(self, points: Floats) -> Floats:
        breakpoint = self.breakpoint[..., None, :]
        bent = np.maximum(points[..., None] - breakpoint, 0) - np.maximum(-breakpoint, 0)
        line = self.constant[..., None] + self.slope[..., None] * points
        return np.asarray(line + (self.bend[..., None, :] * bent).sum(axis=-1))

    def _slope_at(self, points: Floats) -> Floats:
        is_past = points[..., None] > self.breakpoint[..., None, :]
        return np.asarray(self.slope[..., None] + (self.bend[..., None, :] * is_past).sum(axis=-1))


def _joined(arrays: list[Floats]) -> Floats:
    """Along the last axis, with the others broadcast."""
    shape = np.broadcast_shapes(*(array.shape[:-1] for array in arrays))
    return np.concatenate([np.broadcast_to(array, (*shape, array.shape[-1])) for array in arrays], axis=-1)


def _between(points: Floats) -> Floats:
    """A point in each of the intervals into which rising points cut the line."""
    if not points.shape[-1]:
        return np.zeros((*points.shape[:-1], 1))
    first, last = points[..., :1], points[..., -1:]
    return _joined([first - 1 - abs(first), (points[..., :-1] + points[..., 1:]) / 2, last + 1 + abs(last)])


def _merged(points: list[Floats], changes: list[Floats]) -> tuple[Floats, Floats]:
    """Sorts some points, adds up the changes at equal ones, and drops those at which nothing changes in any cell."""
    point, change = np.broadcast_arrays(_joined(points), _joined(changes))
    order = np.argsort(point, axis=-1, kind="stable")
    point = np.take_along_axis(point, order, axis=-1)
    change = np.take_along_axis(change, order, axis=-1)
    noise = 1e-13 * abs(change).max(axis=-1, initial=0, keepdims=True, where=np.isfinite(change))
    for at in range(1, point.shape[-1]):
        is_repeat = point[..., at] == point[..., at - 1]
        change[..., at] += np.where(is_repeat, change[..., at - 1], 0)
        change[..., at - 1] = np.where(is_repeat, 0, change[..., at - 1])
    is_idle = abs(change) <= noise
    order = np.argsort(is_idle, axis=-1, kind="stable")[..., : int((~is_idle).sum(axis=-1).max(initial=0))]
    point = np.maximum.accumulate(np.take_along_axis(point, order, axis=-1), axis=-1)
    return point, np.take_along_axis(np.where(is_idle, 0.0, change), order, axis=-1)
