"""The fast route from a request to a checked slate. It declines whatever is unusual, such as bad input."""

import threading
from dataclasses import dataclass, replace
from operator import ge
from typing import NamedTuple

import numpy as np

from optrec.core import decimals
from optrec.core.arrays import Floats
from optrec.effort import Effort, Stop
from optrec.model.expression import Expression
from optrec.model.limit import Limit
from optrec.model.scope import Scope
from optrec.program.fields import Candidates, Field, Level
from optrec.program.limits import GroupedSum
from optrec.program.program import Program
from optrec.serving.slate_check import LimitCheck
from optrec.serving.staged import ITEMS, Reader, Request, Staged, Unstaged, best_key, reader
from optrec.solvers.many_blocks import SLATE_WORK
from optrec.solvers.multipliers import NO_MULTIPLIERS
from optrec.solvers.native import runner
from optrec.solvers.native.batch import LOWER, UPPER, WEIGHT, as_batch, in_order
from optrec.solvers.native.task import SearchPlan, Task
from optrec.solvers.protocol import Solution, Status, features_of
from optrec.solving.ideal_point import reachable
from optrec.solving.problem import Problem

_OPTIMAL = int(Status.OPTIMAL)


class Picked(NamedTuple):
    candidate: list[int]
    quantity: list[int]
    value: list[float]


@dataclass(frozen=True)
class _Rule:
    """A limit as functions of a request. A bound that is None does not depend on the request."""

    name: str
    template: GroupedSum
    weight: Reader
    varies: bool
    lower: Reader | None
    upper: Reader | None
    check: LimitCheck

    @classmethod
    def of(cls, limit: Limit, template: GroupedSum, staged: Staged) -> _Rule:
        def bound_reader(bound: Expression | None) -> Reader | None:
            field = None if bound is None else replace(staged, blanks=True).amount(bound.tree)
            if field is None or not callable(field.data):
                return None
            if field.level is Level.ROW:
                raise Unstaged
            return reader(field)

        weight = staged.amount(limit.operand.tree)
        varies = callable(weight.data)
        if template.group.level is Level.ROW or not (varies or decimals.largest(weight.data) < decimals.LARGEST):
            raise Unstaged
        lower, upper = bound_reader(limit.min), bound_reader(limit.max)
        check = LimitCheck.of(limit, staged.scope, reader(weight), lower, upper)
        return cls(limit.name, template, reader(weight), varies, lower, upper, check)


class _Slots(NamedTuple):
    weight: Floats
    lower: Floats
    upper: Floats


class Route:
    """Serves requests that have the same columns as the one-user instance that it was built from."""

    def __init__(self, scope: Scope) -> None:
        model = scope.model
        yardsticks = model.yardsticks()
        self._bests = {best_key(call): Route(Scope(scope.instance, other)) for call, other in yardsticks.items()}
        scope.bests = dict.fromkeys(yardsticks, np.ones(1))  # the program is only a template
        self._program = Problem.of(scope).program
        solve = runner.compiled(Effort())
        if scope.looks_across_users or features_of(self._program) or solve is None:
            raise Unstaged
        self._solve = solve
        self._buffers = threading.local()
        staged = Staged(scope, scope.candidates)
        self._value = reader(staged.number(model.maximize.tree))
        truths = [staged.truth(rule.tree) for rule in model.require]
        self._required = [reader(truth) for truth in truths if callable(truth.data)]
        self._where = None if model.where is None else reader(staged.truth(model.where.tree))
        self._copies = None if model.copies is None else reader(staged.amount(model.copies.tree))
        self._rules = [
            _Rule.of(model.limits[name], self._program.sums[name], staged) for name in in_order(self._program)
        ]

    def __call__(self, request: Request) -> Picked | None:
        """The proven best picks among candidates that are in item order, or None if it declines."""
        for key, route in self._bests.items():
            if (best := route(request)) is None:
                return None
            times = np.array(best.quantity, dtype=np.int64)
            request[key] = reachable(np.array(best.value), times, np.zeros_like(times), 1)
        count = len(request[ITEMS])
        buffers = getattr(self._buffers, "buffers", None)
        if buffers is None or buffers.room < count:
            buffers = self._buffers.buffers = _ThreadBuffers(self._program, self._rules, max(2 * count, 256))
        copies = self._copies_of(request, count)
        if copies is None or not self._load(request, copies, buffers):
            return None
        self._solve(buffers.task, 0, 1)
        if buffers.status[0] != _OPTIMAL:
            return None
        picked = buffers.quantity[:count].nonzero()[0]
        units = buffers.quantity[picked].tolist()
        for rule in self._rules:
            if not rule.check.holds(request, picked, units):
                return None
        if not all(map(ge, copies[picked].tolist(), units)):
            return None
        return Picked(picked.tolist(), units, buffers.value[picked].tolist())

    def _copies_of(self, request: Request, count: int) -> Floats | None:
        """The check reads this array, and the engine a copy of it. None if the request breaks a requirement."""
        for required in self._required:
            holds = required(request)
            if np.count_nonzero(holds) < len(holds):
                return None
        copies = np.empty(count)
        copies[:] = 1 if self._where is None else self._where(request)
        if self._copies is not None:
            copies *= np.floor(self._copies(request))
            if not 0 <= copies.min() <= copies.max() <= 1e6:
                return None
        return copies

    def _load(self, request: Request, copies: Floats, buffers: _ThreadBuffers) -> bool:
        """Writes the request into the engine's buffers, and says whether its numbers are within range."""
        count = len(copies)
        value = buffers.value[:count]
        value[:] = self._value(request)
        buffers.copies[:count] = copies
        buffers.item[:count] = request[ITEMS]
        buffers.offsets[1] = count
        buffers.quantity[:count] = 0
        size = value @ value
        for rule, slots in zip(self._rules, buffers.slots, strict=True):
            if rule.varies:
                slots.weight[:count] = weight = rule.weight(request)
                size += weight @ weight
            if rule.lower is not None:
                slots.lower[:] = rule.lower(request)
            if rule.upper is not None:
                slots.upper[:] = rule.upper(request)
        return bool(size < decimals.LARGEST**2)


class _ThreadBuffers:
    """One thread's task for the engine, with room for so many candidates, and views to write each request into."""

    def __init__(self, template: Program, rules: list[_Rule], room: int) -> None:
        def blank() -> Field:
            return Field(Level.ROW, np.zeros(room))

        limits = {rule.name: replace(rule.template, weight=blank()) if rule.varies else rule.template for rule in rules}
        self.room = room
        self.offsets = np.array([0, 0])
        self.item = np.zeros(room, dtype=np.int64)
        program = Program(Candidates(self.offsets, self.item), np.zeros(room), blank(), limits)
        batch = as_batch(program, lean=1)
        solution = Solution.blank(program, "native")
        self.value = program.value
        self.copies = batch.pool[:room]
        self.quantity, self.status = solution.quantity, solution.status
        self.slots = [
            _Slots(
                batch.pool[place[WEIGHT, 0] :][:room],
                batch.pool[place[LOWER, 0] :][: rule.template.lower.size],
                batch.pool[place[UPPER, 0] :][: rule.template.upper.size],
            )
            for rule, place in zip(rules, batch.layout, strict=True)
        ]
        space = runner.workspace(batch, room + 1, 40 * room, SLATE_WORK, Stop())
        self.task = Task(
            batch,
            SearchPlan(0.0, SLATE_WORK, False, False),
            NO_MULTIPLIERS,
            space,
            runner.blank_answers(solution, 0, 0),
        )
