"""What a call of the structured search is given, and the arrays that it works in."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from optrec.core.arrays import Bools, Floats, Ints
from optrec.solvers.native.batch import SIZE
from optrec.solvers.native.memory import Block, Loading, allocate_block, allocate_loading, records
from optrec.solvers.native.structured.slate_layout import HARD, LENGTH, SlateLayout
from optrec.solvers.native.task import SearchPlan
from optrec.solvers.protocol import Solution

MAX_COUNTED = 48
"""The table counts the picks if a slate has at most so many. Otherwise their number is priced like any other sum."""
MAX_DEPTH = 200
LANES = 13
"""A lane holds what follows from one set of prices. Each set gives a bound, and the search uses the least."""
BEST: Any = np.int64(0)
"""The lane of the prices with the least bound on the whole branch. The rows have these during an enumeration."""
NO_FUNCTION = 0
"""The piece of a row that has only a floor and a cap."""
KEPT = MAX_DEPTH + 1
"""In `SlateColumns.dropped_at`, for a column that may still be picked."""
type Indexes = NDArray[np.uint32]


class SearchState:
    """A block's scalars."""

    slots: int
    """The most picks."""
    advance: int
    """How far a pick moves along the table's count: 1, or 0 if the table does not count."""
    width: int
    """How many counts the table has, besides one that is out of reach."""
    main: int
    """A measure with the main grouping, or -1."""
    is_in_rank_order: int
    """Whether the columns are by falling value, so that the table can weigh each pick by its position."""
    has_thresholds: int
    """Whether there are positions, but the table cannot weigh them. See `ranks`."""
    has_copies: int
    is_declined: int
    """Whether the block is left to another method."""
    pieces: int
    watched: int
    live: int
    listed: int
    """Those four are the lengths of the lists of those names."""
    constant: float
    unit: float
    """The size of one pick's value, which sets the size of the search's steps."""
    grain: float
    """Any two answers differ by a multiple of this, or it is 0."""
    gap: float
    best: float
    best_count: int
    cutoff: float
    """The least value worth finding."""
    bound: float
    bound_for_one_fewer: float
    """At the best prices, on the slates that have room for a further pick."""
    lanes: int
    """How many have been charged."""
    votes: int
    """Each relaxed optimum has some, and later ones have more. This is the total."""
    is_hard: int
    """Whether an enumeration with one lane has taken too long."""
    work: int


class Piece:
    """From `start` to `end`, a row's sum s is worth level + slope × (s − anchor)."""

    start: int
    end: int
    level: float
    slope: float
    anchor: float
    is_break: int
    """Whether the function jumps at the start."""


class GroupRow:
    """One group of one measure. A bound here is on its function plus its price times its sum."""

    measure: int
    floor: int
    cap: int
    first_piece: int
    end_piece: int
    if_empty: float
    """Its value with no picks, where the floor and the cap allow that."""
    activity: int
    picks: int
    bound: float
    """Given the picks so far. With none, it leaves out the `opening`."""
    opening: float
    """What a first pick adds to the bound. It is 0 outside the main grouping."""
    is_content_empty: int
    """Whether having no picks attains the bound."""
    low_target: int
    high_target: int
    """The sums that attain the bound."""
    price: float
    first_price: float
    best_price: float
    step: float
    """The latest change of the price."""
    turns: int
    """How often the price has changed direction."""
    usage: float
    voted_sum: float
    """The votes of the relaxed optima in which it had picks, and its sums in them times their votes."""
    is_watched: int
    """Any other row has no picks, has its first price, and has a bound and a value of 0."""


class Measure:
    scale: float
    """What the weights were multiplied by."""
    margin: int
    """The most that rounding the weights can change a sum by."""
    lightest: int
    heaviest: int
    typical: float
    """The mean size of a weight."""
    is_priced: int
    has_openings: int
    """Those two say whether any of its rows has had one."""


class Branch:
    """A split of the slates in two: by a row's sum, or else by a column."""

    row: int
    split: int
    """The least sum on the upper side."""
    floor: int
    cap: int
    column: int
    is_upper: int
    is_last: int
    """Whether the other side has been searched."""
    merit: float
    bound: float
    watched: int
    """How many prices were saved."""


class SlateColumns(NamedTuple):
    order: Indexes
    """All of them: one main group after another, or in rank order."""
    live: Indexes
    """Those that this branch may pick, in that order."""
    listed: Indexes
    """Those that the table holds, in that order."""
    dropped_at: Ints
    """The depth of the branch that ruled it out."""
    is_forced: Bools
    weight: Floats
    """By measure too. Floats can be priced in vector code."""
    usage: Floats
    """The votes of the relaxed optima that had it."""


class Charges(NamedTuple):
    """By lane."""

    cost: Floats
    """By column too: what it takes of its rows, at their prices."""
    opening: Floats
    """By column too: what it adds to the bound as its main group's first pick."""
    most_added: Floats
    """By column too: the most that it adds to the relaxed value of any other picks. It is void in rank order."""
    row_bounds: Floats
    """The constant and the sum of the rows' bounds, with rounding error allowed for."""


class BoundTable(NamedTuple):
    """By lane, by place in the list, and by the number of earlier picks: the most that the picks from there on add."""

    closed: Floats
    opened: Floats
    """The second is for when the previous column's main group has a pick."""
    before_closed: Floats
    before_opened: Floats
    """By count: the most that the picks before some place add."""
    position: Floats
    ending: Floats
    """By count: the weight of the next pick's value, and what a slate of so many gets for its size."""


class Ranks(NamedTuple):
    threshold: Floats
    best_threshold: Floats
    """By rank from 1. They go with the rows' prices, and with their best prices."""
    value: Floats
    """Those of a slate's picks, best first."""


class Path(NamedTuple):
    """By depth of the depth-first search."""

    place: Ints
    column: Indexes
    outlook: Floats
    """By lane too: the picks' values less their costs, and the rows' bounds."""
    lost: Floats
    """What the picks have taken off the bounds of rows other than the totals. All lanes have the same prices there."""
    leaving: Floats
    """What the outlook loses if the latest pick is the last of its main group."""
    row_bound: Floats
    weight: Ints
    """Those two are by measure too: the bound of the pick's row before it, and what it added to that row."""


class Space(NamedTuple):
    state: SearchState
    block: Block
    loading: Loading
    measures: list[Measure]
    rows: list[GroupRow]
    pieces: list[Piece]
    watched: Indexes
    columns: SlateColumns
    charges: Charges
    table: BoundTable
    ranks: Ranks
    path: Path
    best_picks: Indexes
    branches: list[Branch]
    saved_prices: Floats
    """By depth and watched row."""
    scratch: Floats


class SlateFindings(NamedTuple):
    quantity: Ints
    status: NDArray[np.int8]
    bound: Floats
    rounded: NDArray[np.int8]
    """By block: whether some weight or bound had too many digits, so that the answer needs an exact check."""

    @classmethod
    def of(cls, solution: Solution) -> SlateFindings:
        """Findings that fill in this solution."""
        return cls(solution.quantity, solution.status, solution.bound, np.zeros_like(solution.status))


class StructuredTask(NamedTuple):
    layout: SlateLayout
    plan: SearchPlan
    """Only its gap and its work count here."""
    space: Space
    findings: SlateFindings


def allocate(layout: SlateLayout, columns: int, stop: NDArray[np.uint8]) -> Space:
    """Room for any block of the layout that has at most so many columns. Each copy of a candidate is a column."""
    columns += 1
    measures = len(layout.labels)
    groups, keeps_empty_groups = layout.batch.layout[:, SIZE, :2].T
    rows_by_measure = np.where(keeps_empty_groups, groups, np.minimum(groups, columns))
    rows = int(rows_by_measure.sum()) + 2
    functions = np.where(layout.differs_by_group, rows_by_measure, 1)[layout.measure]
    pieces = 1 + int((functions * layout.tables[:, :, LENGTH].sum(axis=1))[layout.kind != HARD].sum())
    counts = MAX_COUNTED + 2

    def by_lane(count: int) -> Floats:
        return np.empty((LANES, count))

    def indexes(count: int) -> Indexes:
        return np.zeros(count, dtype=np.uint32)

    return Space(
        state=records(SearchState, 1)[0],
        block=allocate_block(columns, layout.batch.totals, measures, rows, columns + rows, stop),
        loading=allocate_loading(columns, rows, int(groups.max()) + 2),
        measures=records(Measure, measures),
        rows=records(GroupRow, rows),
        pieces=records(Piece, pieces),
        watched=indexes(rows),
        columns=SlateColumns(
            order=indexes(columns),
            live=indexes(columns),
            listed=indexes(columns),
            dropped_at=np.empty(columns, dtype=np.int64),
            is_forced=np.empty(columns, dtype=np.bool_),
            weight=np.empty((measures, columns)),
            usage=np.empty(columns),
        ),
        charges=Charges(by_lane(columns), by_lane(columns), by_lane(columns), np.empty(LANES)),
        table=BoundTable(by_lane(columns * counts), by_lane(columns * counts), *(np.empty(counts) for _ in range(4))),
        ranks=Ranks(np.empty(len(layout.positions)), np.empty(len(layout.positions)), np.empty(columns)),
        path=Path(
            place=np.empty(columns, dtype=np.int64),
            column=indexes(columns),
            outlook=np.empty((columns, LANES)),
            lost=np.empty(columns),
            leaving=np.empty(columns),
            row_bound=np.empty((columns, measures)),
            weight=np.empty((columns, measures), dtype=np.int64),
        ),
        best_picks=indexes(columns),
        branches=records(Branch, MAX_DEPTH),
        saved_prices=np.empty((MAX_DEPTH, rows)),
        scratch=np.empty(columns + counts + rows + 3 * pieces),
    )
