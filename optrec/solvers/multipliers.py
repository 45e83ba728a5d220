"""The terms on which blocks may use the rows of the shared limits, which are numbered end to end."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from optrec.core.arrays import Floats

PRICE, STIFFNESS, SURCHARGE, USED, LOWER, UPPER = range(6)
"""The columns of `Tariff.rows`. The price rises by the stiffness for each unit used, and the surcharge
is paid on each unit beyond a bound."""


class Tariff(NamedTuple):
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
    worth: float = 1.0
    """What values count for. At 0, the blocks just use as little as they can."""


NO_TARIFF = Tariff(np.zeros((0, 6)), np.zeros(0, dtype=np.bool_), np.zeros(0, dtype=np.bool_))
