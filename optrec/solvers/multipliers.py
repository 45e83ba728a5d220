"""The prices at which blocks may use the rows of the shared limits, which are numbered end to end."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from optrec.core.arrays import Floats

PRICE, RHO, SURCHARGE, USED, LOWER, UPPER, PENALTY = range(7)
COLUMNS = 7
"""The columns of `Multipliers.rows`. The price rises by rho for each unit used, but never above the penalty, which is
infinite for a hard row. The surcharge is paid on each unit beyond a bound."""


class Multipliers(NamedTuple):
    rows: Floats
    absent: NDArray[np.bool_]
    """Which blocks take no part, as they have no answer of their own. Empty if no limit is shared."""
    shortlist: NDArray[np.bool_]
    """Unless it is empty, the blocks mark in it the candidates that are picked or nearly so."""
    settling: bool = False
    """Whether blocks take turns and update what is used. If not, only the prices count."""
    narrow: bool = False
    """Whether to pass over the blocks that can mend no broken row."""
    crowd: float = 1.0
    """How many partitions settle at once. Each then reckons that the others do as it does."""
    objective_weight: float = 1.0
    """What values count for. At 0, the blocks just use as little as they can."""


NO_MULTIPLIERS = Multipliers(np.zeros((0, COLUMNS)), np.zeros(0, dtype=np.bool_), np.zeros(0, dtype=np.bool_))
