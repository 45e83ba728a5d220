"""The group of a limit that is nearest to one of its bounds, which a mean over the groups would hide."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from optrec.core.arrays import Bools, Floats


class Tightest(NamedTuple):
    group: str
    used: float
    min: float
    max: float
    room: float
    """How far it is from its nearer bound, as a share of that bound."""

    @classmethod
    def of(
        cls, used: Floats, lower: Floats, upper: Floats, signed: Bools, is_exempt: Bools, name: Callable[[int], str]
    ) -> Tightest | None:
        """From an array entry for each group. `signed` marks those in which some pick weighs less than nothing."""
        room = np.minimum(_room(upper - used, upper), _room(used - lower, lower))
        # A bound of 0 holds nothing back, unless picks can pull the sum both ways.
        room[(used == 0) & (room == 0) & ~signed] = np.inf
        room[is_exempt] = np.inf
        if not np.isfinite(least := room.min(initial=np.inf)):
            return None
        at = int(np.where(room == least, abs(used), -1).argmax())
        return cls(name(at), float(used[at]), float(lower[at]), float(upper[at]), float(least))


def tightest_of(parts: Iterable[Tightest | None]) -> Tightest | None:
    """Over several partitions. Among equals, the one that uses most comes first, as it does within one."""
    return min(filter(None, parts), key=lambda part: (part.room, -abs(part.used)), default=None)


def _room(distance: Floats, bound: Floats) -> Floats:
    return np.asarray(distance / np.where(np.isfinite(bound) & (bound != 0), abs(bound), 1))
