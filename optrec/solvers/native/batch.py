"""A Program as a fixed set of arrays, so that one compiled function serves every model."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from optrec.core.arrays import Floats, Ints, offsets_of
from optrec.program.program import Program

WEIGHT, GROUP, LOWER, UPPER, SIZE, FIRST_ROW = range(6)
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
    shared: Ints
    """The same for the shared limits, each with the FIRST_ROW that it has among the multipliers."""
    totals: int
    """How many limits are one sum over the whole block. They come first."""
    single_block: bool
    lean: int
    """Rows that must be rounded are made a little looser if this is 1, and tighter if it is -1."""


def as_batch(program: Program, lean: int) -> Batch:
    own = [program.sums[name] for name in in_order(program)]
    limits = [*own, *(program.sums[name] for name in program.shared_limits)]
    parts = [program.copies.data]
    layout = np.zeros((len(limits), 6, 3), dtype=np.int64)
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
    layout[len(own) :, FIRST_ROW, 0] = offsets_of(layout[len(own) :, SIZE, 0])[:-1]
    item = program.candidates.item
    totals = sum(limit.is_total for limit in own)
    pool = np.concatenate(parts, dtype=np.float64)
    return Batch(
        _read_only(program.candidates.offsets),
        _read_only(np.arange(len(program.value)) if item is None else item),
        _read_only(program.value),
        pool,
        int(program.copies.level),
        layout[: len(own)],
        layout[len(own) :],
        totals,
        program.single_block,
        lean,
    )


def _read_only(array: NDArray[Any]) -> NDArray[Any]:
    """To Numba, read-only arrays have a type of their own. Some of these are read-only, so all are made so."""
    return np.broadcast_to(np.ascontiguousarray(array), array.shape)


def by_limit(program: Program, rows: Floats) -> dict[str, Floats]:
    """Cuts a number for each row of a batch into one array for each limit."""
    names = in_order(program)
    ends = offsets_of(np.array([program.limits[name].groups for name in names], dtype=np.int64))
    return {name: rows[ends[at] : ends[at + 1]] for at, name in enumerate(names)}


def in_order(program: Program) -> list[str]:
    return sorted(
        (name for name, limit in program.limits.items() if not limit.shared),
        key=lambda name: not program.limits[name].is_total,
    )
