"""What `mip` needs of a MIP solver."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from optrec.core.arrays import Bools, Floats
from optrec.effort import Effort, Stop
from optrec.program.rows import SparseRows


class BackendRun(NamedTuple):
    x: Floats | None
    bound: float
    """Minus infinity if the model is infeasible."""


class Backend(Protocol):
    """A model that grows between runs, and is maximised."""

    largest_weight: float
    """Whole weights up to this are safe from the solver's tolerances."""
    blur: float
    """The share by which the solver's bound may be too low."""

    def add_columns(self, value: Floats, upper: Floats, is_continuous: Bools | bool = False) -> None: ...

    def add_rows(self, rows: SparseRows) -> None: ...

    def run(
        self,
        relative_gap: float,
        absolute_gap: float,
        start: Floats | None,
        report: Callable[[BackendRun], None] | None = None,
    ) -> BackendRun:
        """A solver may use `start`, an answer for the first columns, and may `report` answers as it finds them."""


BackendFactory = Callable[[Effort, Stop], Backend]
