"""What every peer takes and gives, and how one is measured."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from benchmarks import optional
from benchmarks.meter import Cost, measured
from benchmarks.records import Entry, ObjectiveAndBound, answers
from optrec.core import decimals
from optrec.core.arrays import Floats
from optrec.program.matrix import Matrix
from optrec.program.rows import SparseRows

_ONE = np.ones(1)
_ZERO = np.zeros(1, dtype=np.int64)
_WARM_UP = Matrix(_ZERO, _ONE, _ONE, {"room": SparseRows(_ZERO, _ZERO, _ONE, _ZERO, -np.inf * _ONE, _ONE)}, _ONE == 0)


class PeerAttempt(NamedTuple):
    answer: ObjectiveAndBound
    seconds: float

    @classmethod
    def of(cls, matrix: Matrix, x: Any, proven: bool, seconds: float, bound: float = math.inf) -> PeerAttempt:
        """From a solver's quantities, or None. An answer that breaks a limit in exact decimals is no answer."""
        if x is None:
            return cls(ObjectiveAndBound(bound=-math.inf if proven else bound), seconds)
        quantity = np.rint(np.nan_to_num(np.asarray(x, dtype=float))).astype(np.int64)
        if matrix.broken(quantity):
            return cls(ObjectiveAndBound(), seconds)
        objective = float(matrix.value @ quantity)
        return cls(ObjectiveAndBound(objective, objective if proven else max(bound, objective)), seconds)


@dataclass(frozen=True)
class Peer:
    name: str
    solve: Callable[[Matrix, float], PeerAttempt]
    module: str = "highspy"
    solver: str = ""
    """What the module needs, if it is a modelling library."""

    @property
    def installed(self) -> bool:
        return not optional.solver_advice(self.module, self.solver) if self.solver else optional.has(self.module)

    @cached_property
    def _warm(self) -> Callable[[Matrix, float], PeerAttempt]:
        """`solve`, after one run on a tiny problem, so that loading its library adds neither time nor memory."""
        self.solve(_WARM_UP, 1.0)
        return self.solve

    def run(self, problems: Mapping[int, Matrix], limit: float = math.inf, average: Any = np.mean) -> Entry:
        """The average time for a problem. Each is stopped and counted at the limit."""
        solve = self._warm
        attempts, cost = measured(lambda: [solve(matrix, limit) for matrix in problems.values()])
        seconds = float(average([min(attempt.seconds, limit) for attempt in attempts]))
        found = answers((attempt.answer for attempt in attempts), list(problems))
        return Entry(self.name, Cost(seconds, cost.megabytes), found)


def run_installed(problems: Mapping[int, Matrix], limit: float, *peers: Peer) -> list[Entry]:
    return [peer.run(problems, limit) for peer in peers if peer.installed]


def whole_scale(numbers: Floats) -> float:
    """What makes the numbers whole, or else keeps nine digits of the largest."""
    top = decimals.largest(numbers) or 1.0
    scale = decimals.whole_scale(decimals.rounded(numbers, decimals.COMPUTED_DIGITS))
    if scale is not None and (scale <= 100 or scale * top < 1e9):
        return scale
    return 1e9 / top


def integers(numbers: Floats, scale: float) -> list[int]:
    return list(np.rint(numbers * scale).astype(np.int64).tolist())
