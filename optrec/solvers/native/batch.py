"""A Program as a fixed set of arrays, so that one compiled function serves every model."""

from typing import NamedTuple

import numpy as np

from optrec.arrays import Floats, Ints
from optrec.formulate.program import Program

WEIGHT, GROUP, LOWER, UPPER, SIZE = range(5)
"""What `Batch.layout` describes for each limit."""


class Batch(NamedTuple):
    offsets: Ints
    item: Ints
    value: Floats
    pool: Floats
    """The copies, then every limit's numbers, end to end."""
    copies_level: int
    layout: Ints
    """By limit: (start in the pool, level) of its WEIGHT and GROUP; (start, stride of a block, stride
    of a group) of its LOWER and UPPER; and its SIZE: (groups, whether an empty one can break it)."""
    totals: int
    """How many limits are one sum over the whole block. They come first."""
    lean: int
    """Rows that must be rounded are made a little looser if this is 1, and tighter if it is -1."""


def as_batch(program: Program, lean: int) -> Batch:
    limits = sorted(program.limits.values(), key=lambda limit: not limit.is_total)
    parts = [program.copies.data]
    layout = np.zeros((len(limits), 5, 3), dtype=np.int64)
    end = len(parts[0])

    def stored(numbers: Floats) -> int:
        nonlocal end
        parts.append(numbers.ravel())
        end += numbers.size
        return end - numbers.size

    for limit, place in zip(limits, layout, strict=True):
        for part, field in ((WEIGHT, limit.weight), (GROUP, limit.group)):
            place[part, :2] = stored(field.data), field.level
        for part, bound in ((LOWER, limit.lower), (UPPER, limit.upper)):
            blocks, groups = bound.shape
            place[part] = stored(bound), groups * (blocks > 1), groups > 1
        place[SIZE, :2] = limit.groups, limit.needs_picks
    item = program.candidates.item
    arrays = [
        program.candidates.offsets,
        np.arange(len(program.value)) if item is None else item,
        program.value,
    ]
    # Numba would compile a second copy for read-only arrays, so these always are.
    offsets, item, value = (np.broadcast_to(np.ascontiguousarray(array), array.shape) for array in arrays)
    totals = sum(limit.is_total for limit in limits)
    pool = np.concatenate(parts, dtype=np.float64)
    return Batch(offsets, item, value, pool, int(program.copies.level), layout, totals, lean)
