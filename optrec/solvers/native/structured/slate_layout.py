"""A Program's limits and terms as a fixed set of arrays, so that one compiled function serves every model."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from optrec.core.arrays import Floats, Ints
from optrec.program.distinct_count import DistinctCount
from optrec.program.fields import Field, Level
from optrec.program.grouped import Grouped
from optrec.program.limits import GroupedLimit, GroupedSum
from optrec.program.piecewise_term import PiecewiseTerm
from optrec.program.program import Program
from optrec.program.rank_weights import RankWeights
from optrec.solvers.native.batch import SIZE, Batch, as_batch

HARD, SOFT, TERM = range(3)
"""The kinds of part. A hard limit with `or_none` is a soft one whose penalty is infinite."""
LOWER, UPPER, PENALTY, OR_NONE = range(4)
"""The tables of a limit."""
BASE, SLOPE, BREAKPOINT, BEND, THRESHOLD, JUMP = range(6)
"""The tables of a term."""
START, BY_BLOCK, BY_GROUP, LENGTH = range(4)
"""Where a table is in the pool, its strides, and how many numbers each of its cells has."""
_ONE = Field.constant(1.0)
_TOTAL = Field.constant(0)


class SlateLayout(NamedTuple):
    """A measure is a grouped sum, and a part is a limit or a term on one. The first measure counts all the picks."""

    batch: Batch
    """Its limits are the measures, with no bounds."""
    labels: Ints
    """By measure. One that counts distinct labels names a later one whose groups are those labels; others have -1."""
    is_main: Ints
    """By measure, whether it has the main grouping."""
    differs_by_group: Ints
    """By measure, whether any table of its parts does."""
    measure: Ints
    kind: Ints
    tables: Ints
    """Those three are by part. A measure has at most one part that is not HARD."""
    pool: Floats
    positions: Floats
    """Empty if every position counts alike."""
    constant: Floats
    """What each block's objective has, whatever is picked."""


def is_accepted(part: Grouped) -> bool:
    if isinstance(part, DistinctCount):
        return not part.counted
    return isinstance(part, GroupedSum | PiecewiseTerm) or (isinstance(part, RankWeights) and part.is_total)


def unit_values(program: Program) -> Floats:
    """Under positions, a term has them in the program's place."""
    ranks = [term for term in program.terms.values() if isinstance(term, RankWeights)]
    return program.candidates.spread(ranks[0].value) if ranks else program.value


@dataclass(eq=False)
class _MeasureFields:
    weight: Field
    group: Field
    groups: int
    labels: _MeasureFields | None = None
    parts: dict[str, Grouped] = field(default_factory=dict)

    @property
    def is_total(self) -> bool:
        return self.group.level is Level.CONSTANT

    @property
    def has_function(self) -> bool:
        return any(_kind(part) != HARD for part in self.parts.values())


class Arrangement:
    """Puts the parts of a program on measures. Parts that sum the same weights over the same groups share one."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._measures = [_MeasureFields(_ONE, _TOTAL, 1)]
        self._ranks: RankWeights | None = None
        for name, part in program.parts.items():
            if isinstance(part, RankWeights):
                self._ranks = part
            else:
                self._measure_for(part).parts[name] = part
        self._measures.sort(key=lambda measure: (not measure.is_total, not measure.is_total and not measure.labels))
        self.names = [name for measure in self._measures for name in measure.parts]
        """Of the parts, in the order that the layout has them."""

    def layout(self, constant: Floats) -> SlateLayout:
        measures = self._measures
        parts = [part for measure in measures for part in measure.parts.values()]
        tables, pool = _pooled([_tables(part) for part in parts])
        owner = _ints([number for number, measure in enumerate(measures) for _ in measure.parts])
        main = self._main_grouping()
        return SlateLayout(
            batch=self._batch(),
            labels=_ints([-1 if measure.labels is None else measures.index(measure.labels) for measure in measures]),
            is_main=_ints([main is not None and _is_same(measure.group, main) for measure in measures]),
            differs_by_group=_ints([tables[owner == number, :, BY_GROUP].any() for number in range(len(measures))]),
            measure=owner,
            kind=_ints([_kind(part) for part in parts]),
            tables=tables,
            pool=pool,
            positions=np.array(self._ranks.weights if self._ranks else (), dtype=np.float64),
            constant=constant,
        )

    def _measure_for(self, part: Grouped) -> _MeasureFields:
        if isinstance(part, DistinctCount):
            labels = self._shared_measure(_ONE, *self._labels_within_groups(part), needs_function=False)
            has_label = Field(part.label.level, part.label.data >= 0)
            self._measures.append(_MeasureFields(has_label, part.group, part.groups, labels))
            return self._measures[-1]
        assert isinstance(part, GroupedSum | PiecewiseTerm)
        return self._shared_measure(part.weight, part.group, part.groups, needs_function=_kind(part) != HARD)

    def _shared_measure(self, weight: Field, group: Field, groups: int, *, needs_function: bool) -> _MeasureFields:
        for measure in self._measures:
            is_free = measure.labels is None and not (needs_function and measure.has_function)
            has_same_groups = measure.groups == groups and _is_same(measure.group, group)
            if is_free and has_same_groups and _is_same(measure.weight, weight):
                return measure
        self._measures.append(_MeasureFields(weight, group, groups))
        return self._measures[-1]

    def _labels_within_groups(self, part: DistinctCount) -> tuple[Field, int]:
        """A grouping with a group for each label in each of the part's groups, and how many those are."""
        labels = int(part.label.data.max(initial=0)) + 1
        if part.is_total:
            return part.label, labels
        level = part.label.level
        label = part.label.data
        group = part.group.data
        if part.group.level is not level:
            level = Level.ROW
            label = self._program.candidates.each(part.label)
            group = self._program.candidates.each(part.group)
        is_inside = (label >= 0) & (group >= 0)
        pair = np.full(len(label), -1)
        pairs, pair[is_inside] = np.unique((group.astype(np.int64) * labels + label)[is_inside], return_inverse=True)
        return Field(level, pair), len(pairs)

    def _main_grouping(self) -> Field | None:
        """The one for which it matters most whether a group has any pick."""
        claims = [
            (_claim(part), (measure.labels or measure)) for measure in self._measures for part in measure.parts.values()
        ]
        claims = [(claim, measure) for claim, measure in claims if claim and not measure.is_total]
        # Splits can make up for a grouping that is not the main one, if its groups are few.
        return max(claims, key=lambda pair: (pair[0], pair[1].groups))[1].group if claims else None

    def _batch(self) -> Batch:
        unbounded = GroupedSum.total(_ONE)
        sums = {
            str(number): replace(unbounded, weight=measure.weight, group=measure.group, groups=measure.groups)
            for number, measure in enumerate(self._measures)
        }
        program = self._program
        batch = as_batch(Program(program.candidates, unit_values(program), program.copies, sums), lean=1)
        for place, measure in zip(batch.layout, self._measures, strict=True):
            place[SIZE, 1] = any(part.needs_picks for part in measure.parts.values())
        return batch


def _claim(part: Grouped) -> int:
    """How weakly prices alone would bound a part. With 0, they bound it as well as its linear relaxation does."""
    if isinstance(part, DistinctCount):
        return 4 if (part.upper < np.inf).any() else 3
    if isinstance(part, PiecewiseTerm):
        return 2 if part.jump.any() else 1
    assert isinstance(part, GroupedLimit)
    return 0 if part.or_none is None else 2


def _is_same(one: Field, other: Field) -> bool:
    return one.level is other.level and (one.data is other.data or np.array_equal(one.data, other.data))


def _kind(part: Grouped) -> int:
    if not isinstance(part, GroupedLimit):
        return TERM
    return HARD if part.penalty is None and part.or_none is None else SOFT


def _tables(part: Grouped) -> list[NDArray[Any]]:
    if isinstance(part, PiecewiseTerm):
        return [part.base, part.slope, part.breakpoint, part.bend, part.threshold, part.jump]
    assert isinstance(part, GroupedLimit)
    penalty = np.full((1, 1), np.inf) if part.penalty is None else part.penalty
    return [part.lower, part.upper, penalty, np.zeros((1, 1)) if part.or_none is None else part.or_none]


def _pooled(tables_by_part: list[list[NDArray[Any]]]) -> tuple[Ints, Floats]:
    """Where each table is, and all of them end to end."""
    places = np.zeros((len(tables_by_part), JUMP + 1, LENGTH + 1), dtype=np.int64)
    pool = [np.zeros(0)]
    end = 0
    for part, tables in enumerate(tables_by_part):
        for number, table in enumerate(tables):
            blocks, groups = table.shape[:2]
            length = table.shape[2] if table.ndim > 2 else 1
            places[part, number] = end, groups * length * (blocks > 1), length * (groups > 1), length
            pool.append(table.ravel())
            end += table.size
    return places, np.concatenate(pool, dtype=np.float64)


def _ints(numbers: list[Any]) -> Ints:
    return np.array(numbers, dtype=np.int64)
