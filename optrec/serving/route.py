"""The fast route from a request to a checked slate. It declines whatever is unusual, such as bad input."""

import math
import threading
from dataclasses import dataclass, replace
from operator import ge, mul
from typing import NamedTuple

import numpy as np

from optrec.core import decimals
from optrec.core.arrays import Floats
from optrec.model.expression import Expression, Node, calls_in
from optrec.model.limit import SUM, Limit
from optrec.model.scope import Scope
from optrec.model.term import PICKED, Term
from optrec.program.distinct_count import DistinctCount
from optrec.program.fields import Level
from optrec.program.grouped import Grouped
from optrec.program.limits import GroupedSum
from optrec.program.piecewise_term import PiecewiseTerm
from optrec.serving.buffers import Buffers, Slots, allocator
from optrec.serving.precomputed_expressions import ITEMS, Reader, Request, Staged, Unstaged, best_key, reader
from optrec.serving.slate_check import Check, TermCheck, limit_check
from optrec.solvers.protocol import TOLERANCE, Status, features_of
from optrec.solvers.reductions import priorities
from optrec.solving.ideal_point import reachable
from optrec.solving.problem import Problem

_OPTIMAL = int(Status.OPTIMAL)
_MOST_COPIES = 2_000
"""The structured search takes each copy as a column, so it gets no request with more in all."""


class Picked(NamedTuple):
    candidate: list[int]
    quantity: list[int]
    value: list[float]
    """Of one unit, whatever its position."""
    adjustment: float
    """What the terms add to the objective, less any penalties."""


@dataclass(frozen=True)
class _Rule:
    """A limit or term as functions of a request. One that is None does not depend on the request."""

    name: str
    check: Check
    operand: Node
    weight: Reader | None
    lower: Reader | None = None
    upper: Reader | None = None
    penalty: Reader | None = None
    has_misses: bool = False
    """Whether it has a penalty or `or_none`, which both need bounds that can be missed by some number."""

    @classmethod
    def of_limit(cls, limit: Limit, template: Grouped, staged: Staged) -> _Rule:
        """A limit with a priority counts as a hard one, so a request that must miss it is declined."""
        lower, upper, penalty = (_by_user(bound, staged) for bound in (limit.min, limit.max, limit.penalty))
        operand = limit.operand.tree
        if isinstance(template, DistinctCount) and template.label.level is not Level.ITEM:
            raise Unstaged
        weight = _varying_weight(operand, template, staged) if limit.measure == SUM else None
        check = limit_check(limit, staged, lower, upper, penalty)
        return cls(
            limit.name, check, operand, weight, lower, upper, penalty, limit.penalty is not None or limit.or_none
        )

    @classmethod
    def of_term(cls, term: Term, template: Grouped, staged: Staged) -> _Rule:
        """A term that has several sums may take none of their weights from a request."""
        operands = [call.arguments[0] for call in calls_in(term.value.tree) if call.operation == PICKED]
        weights = [_varying_weight(operand, template, staged) for operand in dict.fromkeys(operands)]
        if len(weights) > 1 and any(weights):
            raise Unstaged
        return cls(term.name, TermCheck(term, staged), operands[0], weights[0])


def _by_user(number: Expression | None, staged: Staged) -> Reader | None:
    field = None if number is None else replace(staged, blanks=True).amount(number.tree)
    if field is None or not callable(field.data):
        return None
    if field.level is Level.ROW:
        raise Unstaged
    return reader(field)


def _varying_weight(operand: Node, template: Grouped, staged: Staged) -> Reader | None:
    weight = staged.amount(operand)
    if callable(weight.data) or _has_weights_by_row(template):
        return reader(weight)
    if not decimals.largest(weight.data) < decimals.LARGEST:
        raise Unstaged
    return None


def _has_weights_by_row(part: Grouped) -> bool:
    return isinstance(part, GroupedSum | PiecewiseTerm) and part.weight.level is Level.ROW


class Route:
    """Serves requests that have the same columns as the one-user instance that it was built from."""

    def __init__(self, scope: Scope) -> None:
        model = scope.model
        yardsticks = model.yardsticks()
        self._bests = {best_key(call): Route(Scope(scope.instance, other)) for call, other in yardsticks.items()}
        scope.bests = dict.fromkeys(yardsticks, np.ones(1))  # the program is only a template
        template = priorities.with_no_misses(Problem.of(scope).program)
        parts = template.parts
        if (
            scope.looks_across_users
            or model.pack is not None
            or any(part.group.level is Level.ROW for part in parts.values())
        ):
            raise Unstaged
        staged = Staged(scope, scope.candidates)
        self._value = reader(staged.number(model.maximize.tree))
        truths = [staged.truth(rule.tree) for rule in model.require]
        self._required = [reader(truth) for truth in truths if callable(truth.data)]
        self._where = None if model.where is None else reader(staged.truth(model.where.tree))
        self._copies = None if model.copies is None else reader(staged.amount(model.copies.tree))
        self._positions = model.positions
        self._rules = [_Rule.of_limit(limit, parts[name], staged) for name, limit in scope.limits.items()]
        self._rules += [_Rule.of_term(term, parts[name], staged) for name, term in model.terms.items()]
        operands = [rule.operand for rule in self._rules]
        varying = {rule.name: operands.index(rule.operand) for rule in self._rules if rule.weight}
        if any(_has_weights_by_row(part) for name, part in parts.items() if name not in varying):
            raise Unstaged
        allocate = allocator(template, varying)
        if allocate is None:
            raise Unstaged
        self._allocate = allocate
        self._is_structured = bool(features_of(template))
        self._local = threading.local()

    def __call__(self, request: Request) -> Picked | None:
        """The proven best picks among candidates that are in item order, or None if it declines."""
        for key, route in self._bests.items():
            if (best := route(request)) is None:
                return None
            times = np.array(best.quantity, dtype=np.int64)
            request[key] = reachable(np.array(best.value), times, np.zeros_like(times), 1)
        count = len(request[ITEMS])
        copies = self._copies_of(request, count)
        if copies is None or (buffers := self._buffers_for(copies)) is None or not self._load(request, copies, buffers):
            return None
        buffers.solve()
        solution = buffers.solution
        if solution.status[0] != _OPTIMAL:
            return None
        picked = solution.quantity[:count].nonzero()[0]
        units = solution.quantity[picked].tolist()
        adjustment = 0.0
        for rule in self._rules:
            adjustment += rule.check.value(request, picked, units)
        if not adjustment > -math.inf or not all(map(ge, copies[picked].tolist(), units)):
            return None
        found = Picked(picked.tolist(), units, buffers.value[picked].tolist(), adjustment)
        return found if not self._is_structured or self._attains(found, solution.bound[0]) else None

    def _attains(self, picked: Picked, bound: float) -> bool:
        """Whether the picks are worth, by the check's own sums, what the search took them to be."""
        values = list(map(mul, picked.value, picked.quantity))
        if self._positions:
            values = list(map(mul, sorted(values, reverse=True), self._positions))
        return math.isclose(math.fsum(values) + picked.adjustment, bound, rel_tol=0.5 * TOLERANCE)

    def _buffers_for(self, copies: Floats) -> Buffers | None:
        room = len(copies)
        if self._is_structured and self._copies is not None:
            room = max(room, int(copies.sum()))
            if copies.max() > 1 and (self._positions or room > _MOST_COPIES):
                return None
        buffers: Buffers | None = getattr(self._local, "buffers", None)
        if buffers is None or buffers.room < room:
            buffers = self._local.buffers = self._allocate(max(2 * room, 256))
        return buffers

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

    def _load(self, request: Request, copies: Floats, buffers: Buffers) -> bool:
        """Writes the request into the buffers, and says whether its numbers are within range."""
        count = len(copies)
        value = buffers.value[:count]
        value[:] = self._value(request)
        buffers.copies[:count] = copies
        buffers.item[:count] = request[ITEMS]
        buffers.offsets[1] = count
        buffers.solution.quantity[:count] = 0
        size = value @ value
        for rule in self._rules:
            slots = buffers.slots[rule.name]
            if rule.weight is not None:
                slots.weight[:count] = weight = rule.weight(request)
                size += weight @ weight
            if rule.lower is not None:
                slots.lower[:] = rule.lower(request)
            if rule.upper is not None:
                slots.upper[:] = rule.upper(request)
            if rule.penalty is not None:
                slots.penalty[:] = penalty = rule.penalty(request)
                size += penalty @ penalty
            if rule.has_misses and not _is_measurable(slots):
                return False
        return bool(size < decimals.LARGEST**2)


def _is_measurable(slots: Slots) -> bool:
    """Whether a limit's misses and their costs are ordinary numbers. A request gives one number for all the groups."""
    firsts = zip(slots.lower[:1].tolist(), slots.upper[:1].tolist(), slots.penalty[:1].tolist(), strict=False)
    return all(max(lower, -upper) < decimals.LARGEST and penalty >= 0 for lower, upper, penalty in firsts)
