"""The arrays that kernels work in. Each thread allocates one set and reuses it for every block."""

import math
import mmap
from functools import cache
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from optrec.core.arrays import Bools, Floats, Ints

UNBOUNDED = 2**62
"""The bound of a row that has none. No activity comes near it."""
MAX_ACTIVE_ROWS = 600
MAX_MOVES = 192
"""The most moves that the enumeration or the tabu search takes."""
MAX_SIDES = 64
MAX_FIELDS = 24
MAX_DEPTH = 4096
MAX_DFS_PICKS = 64
MAX_COMPARED = 128
"""Columns are compared in pairs only once they are this few."""
_MAX_CYCLIC_CELLS = 1_300_000
STAGE_END, STAGE_MOST = range(2)
"""Columns of `DenseTable.stages`: where its items end, and how many of them may be picked (0 for any number)."""
FREES, FILLS = range(2)
"""What moves do to a slack."""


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
    turn: int
    """The steps in one turn of this round."""
    rounds: int
    """How many rounds have branched."""
    was_reduced: int
    count_matters: int
    """Whether settling how many to pick closed half of a knapsack's gap."""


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
    to_fix: Bools
    """The columns that `set_aside` is to fix."""
    keys: Ints
    """For any kernel that sorts or selects columns. See `keys`."""
    sort_stack: Ints
    """The ends of the ranges of keys that are still to be sorted."""
    stop: NDArray[np.uint8]


class Loading(NamedTuple):
    """For reading a block, one limit at a time."""

    item: Ints
    weight: Floats
    group: Floats
    """By column, as are the item and the weight."""
    row_of_group: Ints
    """Offset by 1, as a column outside every group has the group -1."""
    group_of_row: Ints
    """From the limit's first row."""
    occupied: Bools
    """By row: whether it has a column."""


class Greedy(NamedTuple):
    cost: Floats
    """By column: the share that one unit takes of the totals."""
    taken: Ints
    """The units that were taken on trial."""


class Dominance(NamedTuple):
    room: Floats
    """By column: how many free columns its tightest count can take."""
    picked: Ints
    """By row: how many free columns are picked."""
    better: Ints
    """By column: whether it dominates the one that is being examined."""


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
    residual: Floats
    """By active row: how far `x` leaves it from the bound at which it is held."""
    entering_column: Floats
    """The entering variable's weights, in terms of the basis."""
    reduced: Floats
    """Each variable's reduced value. For a slack, that is its row's price."""
    direction: Floats
    """1 at the lower bound, -1 at the upper, 0 if basic."""
    alpha: Floats
    """The pivot row."""
    drop: Floats
    """By variable: how much of the leaving variable's excess goes if it flips to its other bound."""
    change: Ints
    """By column: how far a restart moves it."""
    shift_by_row: Floats
    """What the shifts add to each row's activity. Zero between uses."""
    price_by_row: Floats
    """Zero between uses."""


class Moves(NamedTuple):
    """Changes to `x`, each made once or not at all."""

    column: Ints
    amount: Ints
    loss: Floats
    """What the move takes off the bound."""
    chosen: Ints


class Enumeration(NamedTuple):
    """For enumeration. A side is one bound of one row, written so that its slack must stay positive."""

    side_row: Ints
    side_sign: Ints
    side_price: Floats
    use: Ints
    """By move and side."""
    reach: Ints
    """By move: the slack that all earlier moves together could free and could fill, on each side."""
    slack: Ints
    """By depth and side."""
    end: Ints
    """By depth: the move before which the moves to try end."""
    loss: Floats
    gain: Floats
    """By depth, as is the loss: the sum over the chosen moves."""


class DepthFirst(NamedTuple):
    """For the Lagrangian depth-first search."""

    column: Ints
    picked: Ints
    """Whether the relaxed optimum has the item."""
    twin: Bools
    """Whether the next item has the same weights, and is worth as much."""
    items: Floats
    """What each item costs of the budget and of the other rows, at their prices, and what it is worth."""
    lightest: Ints
    heaviest: Ints
    """By limit: the least and the greatest of 0 and the items' weights."""
    cells: Floats
    """The two tables."""
    chosen: Ints
    path: Floats
    """By depth: what is left of the budget and of the other rows, at their prices, and what the picks are worth."""
    lanes: Ints
    """By depth and table: the multiple that bounds best."""


class States(NamedTuple):
    """For the core DP. The lists are double: each stage reads one half and writes the other."""

    code: Ints
    gain: Floats
    trail: Ints
    history: Ints
    field: Ints
    """By tracked row: the columns that `knapsack_dp` names."""
    field_price: Floats
    shift: Ints
    """What each move adds to a code."""
    ahead: Floats
    """By stage: what the moves from there on can do at best. `knapsack_dp` names the columns."""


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
    remainder: NDArray[np.float32]
    """By cell of a cyclic stage: its spend."""
    padded: NDArray[np.float32]
    """A copy of a cyclic stage, with a row's room on either side."""
    stages: Ints
    stage: Ints
    weight: Ints
    """By item, as is the stage."""
    sure_spend: Floats
    sure_picks: Floats
    """By item: the spend and the number of the earlier items that the relaxation is sure of."""


class Tabu(NamedTuple):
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
    loading: Loading
    greedy: Greedy
    simplex: Simplex
    moves: Moves
    enumeration: Enumeration
    dfs: DepthFirst
    states: States
    tabu: Tabu
    dominance: Dominance
    table: DenseTable
    branches: Ints


@cache
def _record_type(layout: type) -> np.dtype[np.void]:
    return np.dtype((np.record, list(layout.__annotations__.items())), align=True)


def records[T](layout: type[T], count: int) -> list[T]:
    """An array of NumPy records of zeros, with a class's annotated fields. Kernels index it as they would a list."""
    return cast(list[T], np.zeros(count, _record_type(cast(Any, layout))))


def _record[T](layout: type[T]) -> T:
    return records(layout, 1)[0]


def _ints(*shape: int) -> Ints:
    return np.empty(shape, dtype=np.int64)


def _floats(*shape: int) -> Floats:
    return np.empty(shape)


def _untouched(kind: type[Any], *shape: int) -> NDArray[Any]:
    """An array of which little is likely to be used. NumPy would ask for huge pages, which are slow to clear."""
    size = math.prod(shape) * np.dtype(kind).itemsize
    if size < 2**22:
        return np.empty(shape, kind)
    return np.ndarray(shape, kind, mmap.mmap(-1, size, access=mmap.ACCESS_COPY))


def allocate(
    columns: int, moves: int, totals: int, groups: list[int], states: int, stop: NDArray[np.uint8]
) -> Workspace:
    """Room for a block of so many columns, with `totals` one-row limits and further limits of so many groups.

    Pages that are never touched cost nothing, so the rarely needed arrays can be generous.
    """
    limits = totals + len(groups) + 1
    rows = totals + sum(groups) + 2
    active = min(rows, MAX_ACTIVE_ROWS)
    sides = min(2 * rows, MAX_SIDES)
    moves = max(moves, columns, MAX_MOVES)
    return Workspace(
        block=allocate_block(columns, totals, limits, rows, columns + active, stop),
        loading=allocate_loading(columns, rows, max(groups, default=0) + 1),
        greedy=Greedy(cost=_floats(columns), taken=_ints(columns)),
        simplex=_simplex(columns, rows, active),
        moves=Moves(column=_ints(moves), amount=_ints(moves), loss=_floats(moves), chosen=_ints(moves)),
        enumeration=_enumeration(sides),
        dfs=_depth_first(columns, limits, states),
        states=_states(states, moves),
        tabu=_tabu(sides),
        dominance=Dominance(room=_floats(MAX_COMPARED), picked=_ints(rows), better=_ints(MAX_COMPARED)),
        table=_dense_table(columns, states),
        branches=_ints(MAX_DEPTH, 4),
    )


def allocate_block(columns: int, totals: int, limits: int, rows: int, variables: int, stop: NDArray[np.uint8]) -> Block:
    row = np.empty((limits, columns), dtype=np.uint32)
    row[:totals] = np.arange(totals)[:, None]
    return Block(
        tally=_record(Tally),
        candidate=_ints(columns),
        value=_floats(columns),
        low=_ints(columns),
        high=_ints(columns),
        x=_ints(columns),
        best_x=_ints(columns),
        weight=_ints(limits, columns),
        row=row,
        heaviest=_ints(limits),
        weight_scale=_floats(limits),
        first_row=_ints(limits),
        floor=_ints(rows),
        cap=_ints(rows),
        activity=_ints(rows),
        limit_of=_ints(rows),
        to_fix=np.empty(columns, np.bool_),
        keys=_ints(2 * variables),
        sort_stack=_ints(variables + 2),
        stop=stop,
    )


def allocate_loading(columns: int, rows: int, groups: int) -> Loading:
    return Loading(
        item=_ints(columns),
        weight=_floats(columns),
        group=_floats(columns),
        row_of_group=_ints(groups),
        group_of_row=_ints(groups),
        occupied=np.empty(rows, np.bool_),
    )


def _simplex(columns: int, rows: int, active: int) -> Simplex:
    variables = columns + active
    return Simplex(
        active_row=_ints(active),
        slot=np.full(rows, -1),
        unit=_floats(active),
        basic=_ints(active),
        inverse=_floats(active, active),
        shift=_floats(active),
        residual=_floats(active),
        entering_column=_floats(active),
        reduced=_floats(variables),
        direction=_floats(variables),
        alpha=_floats(variables),
        drop=_floats(variables),
        change=_ints(columns),
        shift_by_row=np.zeros(rows),
        price_by_row=np.zeros(rows),
    )


def _enumeration(sides: int) -> Enumeration:
    depths = MAX_MOVES + 2
    return Enumeration(
        side_row=_ints(sides),
        side_sign=_ints(sides),
        side_price=_floats(sides),
        use=_ints(MAX_MOVES, sides),
        reach=_ints(MAX_MOVES + 1, 2, sides),
        slack=_ints(depths, sides),
        end=_ints(depths),
        loss=_floats(depths),
        gain=_floats(depths),
    )


def _depth_first(columns: int, limits: int, states: int) -> DepthFirst:
    return DepthFirst(
        column=_ints(columns),
        picked=_ints(columns),
        twin=np.empty(columns, np.bool_),
        items=_floats(3, columns),
        lightest=_ints(limits),
        heaviest=_ints(limits),
        cells=_untouched(np.float64, 2, min(max(states, 2**13), 2**18)),
        chosen=_ints(MAX_DFS_PICKS),
        path=_floats(MAX_DFS_PICKS + 1, 3),
        lanes=_ints(MAX_DFS_PICKS + 1, 2),
    )


def _states(states: int, moves: int) -> States:
    return States(
        code=_untouched(np.int64, 2, states + 1),
        gain=_untouched(np.float64, 2, states + 1),
        trail=_untouched(np.int64, 2, states + 1),
        history=_untouched(np.int64, 4 * states),
        field=_ints(MAX_FIELDS, 4),
        field_price=_floats(MAX_FIELDS),
        shift=_ints(moves),
        ahead=_floats(moves + 1, 8),
    )


def _tabu(sides: int) -> Tabu:
    return Tabu(
        use=np.empty((sides, MAX_MOVES), np.float32),
        gain=_floats(MAX_MOVES),
        move=_ints(MAX_MOVES),
        made=_ints(MAX_MOVES),
        slack=_floats(sides),
        broken=np.empty(MAX_MOVES + 1, np.float32),
        seen=_ints(1 << 17),
    )


def _dense_table(columns: int, states: int) -> DenseTable:
    cyclic_cells = min(8 * states, _MAX_CYCLIC_CELLS)
    return DenseTable(
        shape=_record(Shape),
        cells=_untouched(np.float32, 32 * states),
        remainder=_untouched(np.float32, cyclic_cells),
        padded=_untouched(np.float32, cyclic_cells),
        stages=_ints(columns, 2),
        stage=_ints(columns),
        weight=_ints(columns),
        sure_spend=_floats(columns + 1),
        sure_picks=_floats(columns + 1),
    )
