"""The arrays that kernels work in. Each thread allocates one set and reuses it for every block."""

import math
import mmap
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from optrec.core.arrays import Bools, Floats, Ints

UNBOUNDED = 2**62
"""The bound of a row that has none. No activity comes near it."""
MAX_ACTIVE_ROWS = 600
MAX_FLIPS = 192
MAX_SIDES = 64
MAX_FIELDS = 24
MAX_DEPTH = 4096
MAX_DESCENT = 64
STAGE_END, STAGE_MOST = range(2)
"""Columns of `DenseTable.stages`: where its items end, and how many of them may be picked (0 for any number)."""


class Tally:
    """A block's scalars. They live in a NumPy record, so that kernels can change them."""

    loaded: int
    """How many columns the block has."""
    columns: int
    """How many of them are still free. The rest follow them, fixed for good."""
    unsaved: int
    """How many columns may differ between `x` and `best_x`."""
    fixed_value: float
    totals: int
    """The first limits have one row each, which has the limit's number."""
    limits: int
    rows: int
    count_row: int
    """A row that was added to count all the free units, or -1."""
    knapsack: int
    """Whether one weighted row is all that has a price."""
    active: int
    """How many rows the simplex holds."""
    pivots: int
    scale: float
    """What the values were multiplied by."""
    step: float
    """Any two answers differ by a multiple of this, or it is 0."""
    magnitude: float
    """The size of the sums that bounds are made of, which limits their precision."""
    impossible: int
    """Whether loading showed that there is no answer."""
    rounded: int
    """Whether some weight or bound had too many digits to be made whole."""
    gap: float
    best: float
    """The value of the best answer so far."""
    conceded: float
    """No answer that the search passes over is worth more than this."""
    cutoff: float
    """The least value worth finding."""
    dual_bound: float
    """No answer that reaches the cutoff is worth more than this."""
    bound: float
    """The bound of the latest relaxation."""
    objective: float
    """The value of `x` after the latest relaxation."""
    work: int
    """The steps that are left to spend."""


class Block(NamedTuple):
    """One block in whole numbers. A column is a candidate, and is in exactly one row of each limit."""

    tally: Tally
    candidate: Ints
    value: Floats
    low: Ints
    high: Ints
    x: Ints
    """The current point, which need not be feasible."""
    best_x: Ints
    weight: Ints
    row: NDArray[np.uint32]
    """By limit and column. A column outside every group is in the spare row after the totals."""
    heaviest: Ints
    """Each limit's largest weight, by magnitude."""
    weight_scale: Floats
    """What each limit's weights were multiplied by."""
    first_row: Ints
    """By limit, or -1 if it became bounds on the columns."""
    floor: Ints
    cap: Ints
    activity: Ints
    """Each row's sum at `x`."""
    limit_of: Ints
    stop: NDArray[np.uint8]


class Simplex(NamedTuple):
    """Variables are the free columns, followed by a slack for each active row."""

    active_row: Ints
    slot: Ints
    """Each row's place among the active rows, or -1."""
    unit: Floats
    """Scales each active row so that its largest weight is at most 1."""
    basic: Ints
    inverse: Floats
    shift: Floats
    """How far each basic variable is from its value at `x`."""
    scratch: Floats
    reduced: Floats
    """Each variable's reduced value. For a slack, that is its row's price."""
    direction: Floats
    """1 at the lower bound, -1 at the upper, 0 if basic."""
    alpha: Floats
    drop: Floats
    keys: Ints
    by_row: Floats
    """Zero between uses."""


class Moves(NamedTuple):
    """Changes to `x`, each made once or not at all."""

    column: Ints
    amount: Ints
    loss: Floats
    """What the move takes off the bound."""
    chosen: Ints


class Flips(NamedTuple):
    """For enumeration. A side is one bound of one row, written so that its slack must stay positive."""

    side_row: Ints
    side_sign: Ints
    side_price: Floats
    use: Ints
    """By move and side."""
    reach: Ints
    """By move: the slack that all earlier moves together could free [0] and fill [1], on each side."""
    slack: Ints
    """By depth and side."""
    path: Ints
    path_sums: Floats
    """By depth: loss [0] and gain in value [1]."""
    pending: Ints
    """The stack of the incremental sort."""


class Descent(NamedTuple):
    """For the search from the dearest item down."""

    column: Ints
    picked: Ints
    """Whether the relaxed optimum has the item."""
    twin: Bools
    """Whether the next item has the same weights, and is worth as much."""
    items: Floats
    """What each item costs of the budget and of the other rows, at their prices, and what it is worth."""
    extremes: Ints
    """By limit: the least [0] and the greatest [1] of 0 and the items' weights."""
    cells: Floats
    """The two tables."""
    chosen: Ints
    path: Floats
    """By depth: what is left of the budget and of the other rows, at their prices, and what the picks are worth."""
    lanes: Ints
    """By depth and table: the multiple that bounds best."""


class States(NamedTuple):
    """For dynamic programming. The lists are double: each stage reads one half and writes the other."""

    code: Ints
    gain: Floats
    trail: Ints
    history: Ints
    field: Ints
    """By tracked row: the columns that `states` names."""
    field_price: Floats
    shift: Ints
    """What each move adds to a code."""
    ahead: Floats
    """By stage: what the moves from there on can do at best. `states` names the columns."""


class Shape:
    """The limits that the dense table follows, and its size."""

    budget: int
    count: int
    grouping: int
    divisor: int
    """Of the budget's weights. The next three are in these units."""
    heaviest: int
    room: int
    lowest: int
    """The least spend of a better answer."""
    picks: int
    width: int
    cyclic: int
    price: float
    stages: int
    whole: int
    """Whether the free columns are all that a better answer could change."""
    complete: int
    """Whether the stages hold every free column."""


class DenseTable(NamedTuple):
    shape: Shape
    cells: NDArray[np.float32]
    """By stage, count and spend."""
    stages: Ints
    stage: Ints
    weight: Ints
    """By item, as is the stage."""
    expected: Floats
    """By item: the spend [0] and the count [1] of the earlier items that the relaxation is sure of."""


class Walk(NamedTuple):
    """For tabu search. A place holds a move as it stands now: as itself, or as its undoing once made."""

    use: NDArray[np.float32]
    """By side and place."""
    gain: Floats
    move: Ints
    made: Ints
    """By move."""
    slack: Floats
    broken: NDArray[np.float32]
    seen: Ints
    """The hashes of recent points."""


class Workspace(NamedTuple):
    block: Block
    simplex: Simplex
    moves: Moves
    flips: Flips
    descent: Descent
    states: States
    table: DenseTable
    walk: Walk
    branches: Ints
    local_row: Ints


def record(layout: type) -> np.dtype[Any]:
    """The NumPy record type with a class's annotated fields."""
    return np.dtype((np.record, list(layout.__annotations__.items())))


def _untouched(kind: type[Any], *shape: int) -> NDArray[Any]:
    """An array of which little is likely to be used. NumPy would ask for huge pages, which are slow to clear."""
    size = math.prod(shape) * np.dtype(kind).itemsize
    return (
        np.empty(shape, kind) if size < 2**22 else np.ndarray(shape, kind, mmap.mmap(-1, size, access=mmap.ACCESS_COPY))
    )


def allocate(
    columns: int, moves: int, totals: int, groups: list[int], states: int, stop: NDArray[np.uint8]
) -> Workspace:
    """Room for a block of so many columns, with `totals` one-row limits and further limits of so many groups.

    Pages that are never touched cost nothing, so the rarely needed arrays can be generous.
    """
    limits, rows = totals + len(groups) + 1, totals + sum(groups) + 2
    active = min(rows, MAX_ACTIVE_ROWS)
    variables = columns + active

    def ints(*shape: int) -> Ints:
        return np.empty(shape, dtype=np.int64)

    def floats(*shape: int) -> Floats:
        return np.empty(shape)

    row = np.empty((limits, columns), dtype=np.uint32)
    row[:totals] = np.arange(totals)[:, None]
    block = Block(
        tally=cast(Tally, np.zeros(1, record(Tally))[0]),
        candidate=ints(columns),
        value=floats(columns),
        low=ints(columns),
        high=ints(columns),
        x=ints(columns),
        best_x=ints(columns),
        weight=ints(limits, columns),
        row=row,
        heaviest=ints(limits),
        weight_scale=floats(limits),
        first_row=ints(limits),
        floor=ints(rows),
        cap=ints(rows),
        activity=ints(rows),
        limit_of=ints(rows),
        stop=stop,
    )
    simplex = Simplex(
        active_row=ints(active),
        slot=np.full(rows, -1),
        unit=floats(active),
        basic=ints(active),
        inverse=floats(active, active),
        shift=floats(active),
        scratch=floats(active),
        reduced=floats(variables),
        direction=floats(variables),
        alpha=floats(variables),
        drop=floats(variables),
        keys=ints(2 * variables),
        by_row=np.zeros(rows),
    )
    sides = min(2 * rows, MAX_SIDES)
    flips = Flips(
        side_row=ints(sides),
        side_sign=ints(sides),
        side_price=floats(sides),
        use=ints(MAX_FLIPS, sides),
        reach=ints(MAX_FLIPS + 1, 2, sides),
        slack=ints(MAX_FLIPS + 2, sides),
        path=ints(MAX_FLIPS + 2),
        path_sums=floats(MAX_FLIPS + 2, 2),
        pending=ints(variables + 2),
    )
    moves = max(moves, columns, MAX_FLIPS)
    lists = States(
        code=_untouched(np.int64, 2, states + 1),
        gain=_untouched(np.float64, 2, states + 1),
        trail=_untouched(np.int64, 2, states + 1),
        history=_untouched(np.int64, 4 * states),
        field=ints(MAX_FIELDS, 4),
        field_price=floats(MAX_FIELDS),
        shift=ints(moves),
        ahead=floats(moves + 1, 8),
    )
    descent = Descent(
        column=ints(columns),
        picked=ints(columns),
        twin=np.empty(columns, np.bool_),
        items=floats(3, columns),
        extremes=ints(limits, 2),
        cells=_untouched(np.float64, 2, min(max(states, 2**13), 2**18)),
        chosen=ints(MAX_DESCENT),
        path=floats(MAX_DESCENT + 1, 3),
        lanes=ints(MAX_DESCENT + 1, 2),
    )
    changes = Moves(ints(moves), ints(moves), floats(moves), ints(moves))
    table = DenseTable(
        cast(Shape, np.zeros(1, record(Shape))[0]),
        _untouched(np.float32, 32 * states),
        ints(columns, 2),
        ints(columns),
        ints(columns),
        floats(columns + 1, 2),
    )
    walk = Walk(
        use=np.empty((sides, MAX_FLIPS), np.float32),
        gain=floats(MAX_FLIPS),
        move=ints(MAX_FLIPS),
        made=ints(MAX_FLIPS),
        slack=floats(sides),
        broken=np.empty(MAX_FLIPS + 1, np.float32),
        seen=ints(1 << 17),
    )
    return Workspace(
        block,
        simplex,
        changes,
        flips,
        descent,
        lists,
        table,
        walk,
        ints(MAX_DEPTH, 4),
        ints(max(groups, default=0) + 1),
    )
