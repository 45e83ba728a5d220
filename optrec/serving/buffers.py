"""One thread's task for a native search, with views of its arrays to write each request into."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from optrec.core.arrays import Floats, Ints
from optrec.effort import Effort, Stop
from optrec.program.fields import Candidates, Field, Level
from optrec.program.program import Program
from optrec.program.rank_weights import RankWeights
from optrec.solvers.many_blocks import SLATE_WORK
from optrec.solvers.multipliers import NO_MULTIPLIERS
from optrec.solvers.native import batch as batches
from optrec.solvers.native import runner
from optrec.solvers.native.structured import runner as structured
from optrec.solvers.native.structured import slate_layout
from optrec.solvers.native.structured.memory import SlateFindings, StructuredTask, allocate
from optrec.solvers.native.task import SearchPlan, Task
from optrec.solvers.protocol import Solution, features_of

_PLAN = SearchPlan(0.0, SLATE_WORK, False, False)


class Slots(NamedTuple):
    """Those of one limit or term. A table that it lacks is empty."""

    weight: Floats
    lower: Floats
    upper: Floats
    penalty: Floats


class Buffers(NamedTuple):
    room: int
    """For so many candidates or, under the structured search, so many copies of them."""
    offsets: Ints
    item: Ints
    value: Floats
    copies: Floats
    slots: Mapping[str, Slots]
    solution: Solution
    solve: Callable[[], None]


type Allocator = Callable[[int], Buffers]
"""Makes buffers with so much room."""


def allocator(template: Program, varying: Mapping[str, int]) -> Allocator | None:
    """For programs like the template, or None if no native search takes them or it cannot be compiled.

    `varying` has the parts whose weights come with each request. Those with the same number get the same weights.
    """
    if not features_of(template):
        engine = runner.compiled(Effort())
        return engine and partial(_for_engine, engine, template, varying)
    is_accepted = structured.accepts(template) and all(map(slate_layout.is_accepted, template.limits.values()))
    search = structured.compiled(Effort()) if is_accepted else None
    return search and partial(_for_structured_search, search, template, varying)


def _blank(template: Program, varying: Mapping[str, int], room: int) -> Program:
    """The template with so many candidates, and arrays of its own for all that varies."""

    def by_candidate(number: int) -> Field:
        return Field(Level.ROW, np.full(room, float(number)))

    parts = dict(template.parts)
    for name, part in template.parts.items():
        if name in varying:
            parts[name] = replace(part, weight=by_candidate(varying[name]))  # type: ignore[call-arg]
        elif isinstance(part, RankWeights):
            parts[name] = replace(part, value=by_candidate(0))
    limits = {name: parts[name] for name in template.limits}
    terms = {name: parts[name] for name in template.terms}
    candidates = Candidates(np.array([0, room]), np.zeros(room, dtype=np.int64))
    return Program(candidates, np.zeros(room), by_candidate(0), limits, terms=terms)  # type: ignore[arg-type]


def _for_engine(engine: runner.Kernels, template: Program, varying: Mapping[str, int], room: int) -> Buffers:
    program = _blank(template, varying, room)
    batch = batches.as_batch(program, lean=1)
    solution = Solution.blank(program, "native")
    slots = {
        name: Slots(
            batch.pool[place[batches.WEIGHT, 0] :][:room],
            batch.pool[place[batches.LOWER, 0] :][: program.limits[name].lower.size],
            batch.pool[place[batches.UPPER, 0] :][: program.limits[name].upper.size],
            batch.pool[:0],
        )
        for name, place in zip(batches.in_order(program), batch.layout, strict=True)
    }
    space = runner.workspace(batch, room + 1, 40 * room, SLATE_WORK, Stop())
    task = Task(batch, _PLAN, NO_MULTIPLIERS, space, runner.blank_answers(solution, 0, 0))
    return _buffers(program, program.value, batch, slots, solution, partial(engine, task, 0, 1))


def _for_structured_search(
    search: structured.Kernel, template: Program, varying: Mapping[str, int], room: int
) -> Buffers:
    program = _blank(template, varying, room)
    arrangement = slate_layout.Arrangement(program)
    layout = arrangement.layout(np.zeros(1))
    batch = layout.batch
    solution = Solution.blank(program, "native")
    slots = {}
    for name, measure, tables in zip(arrangement.names, layout.measure, layout.tables, strict=True):
        lower, upper, penalty = (
            layout.pool[tables[table, slate_layout.START] : tables[table + 1, slate_layout.START]]
            for table in (slate_layout.LOWER, slate_layout.UPPER, slate_layout.PENALTY)
        )
        slots[name] = Slots(batch.pool[batch.layout[measure, batches.WEIGHT, 0] :][:room], lower, upper, penalty)
    task = StructuredTask(layout, _PLAN, allocate(layout, room, Stop().flag), SlateFindings.of(solution))
    return _buffers(program, slate_layout.unit_values(program), batch, slots, solution, partial(search, task, 0, 1))


def _buffers(
    program: Program,
    value: Floats,
    batch: batches.Batch,
    slots: Mapping[str, Slots],
    solution: Solution,
    solve: Callable[[], None],
) -> Buffers:
    offsets = program.candidates.offsets
    item = program.candidates.item
    assert item is not None
    return Buffers(len(item), offsets, item, value, batch.pool[: len(item)], slots, solution, solve)
