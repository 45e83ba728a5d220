"""Checks one slate against a rule, in plain Python, which for a few picks is quicker than arrays are.

Like the audit, it takes its groups and bounds from the tables and the request, and nothing from the solver's buffers.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from operator import le
from typing import Protocol

import numpy as np

from optrec.core import decimals
from optrec.core.arrays import Floats, Ints
from optrec.data.pairs import ItemPairs
from optrec.model import evaluator
from optrec.model.expression import Call, Expression, Node
from optrec.model.limit import SUM, Limit
from optrec.model.limit_kinds.distinct import DistinctKind
from optrec.model.term import PICKED, Term, depends_on_picks
from optrec.program.fields import Sample
from optrec.serving.precomputed_expressions import ITEMS, Reader, Request, Staged, Unstaged, reader
from optrec.solving.audit.listing import Keys

type Members = dict[int, list[int]]
"""For each group that has picks, their places among the picks."""


class Check(Protocol):
    def value(self, request: Request, picked: Ints, units: list[int]) -> float:
        """What the rule adds to the objective, or minus infinity if it is broken.

        `picked` are positions among the request's candidates.
        """


class _ItemGroups:
    """Those of a rule that groups by items alone."""

    def __init__(self, keys: Keys) -> None:
        self.count = len(keys.groups)
        self._keys = keys
        items = np.arange(len(keys.scope.tables["items"]))
        self._of_item = keys.groups.group_of(Sample(np.zeros_like(items), items)) if keys.groups.tables else None

    @property
    def is_total(self) -> bool:
        return self._of_item is None

    def numbers(self, expression: Expression | None, absent: float) -> Floats:
        return self._keys.values(expression, absent, np.arange(self.count))

    def of_picks(self, request: Request, picked: Ints) -> list[int]:
        """Each one's group, or -1."""
        return [0] * len(picked) if self._of_item is None else self._of_item[request[ITEMS][picked]].tolist()

    def members(self, request: Request, picked: Ints) -> Members:
        members: Members = {}
        for place, group in enumerate(self.of_picks(request, picked)):
            if group >= 0:
                members.setdefault(group, []).append(place)
        return members


def limit_check(
    limit: Limit, staged: Staged, lower: Reader | None, upper: Reader | None, penalty: Reader | None
) -> Check:
    """A bound or a penalty has a Reader only if it depends on the request."""
    groups = _ItemGroups(Keys.of(limit, staged.scope))
    lows = lower or groups.numbers(limit.min, -np.inf).tolist()
    highs = upper or groups.numbers(limit.max, np.inf).tolist()
    is_distinct = isinstance(limit.kind, DistinctKind)
    weight = reader(staged.amount(limit.operand.tree)) if limit.measure == SUM and not limit.counts_units else None
    if limit.penalty is None and not limit.or_none and not is_distinct:
        is_one_cap = limit.min is None and (upper is not None or len(set(groups.numbers(limit.max, np.inf))) == 1)
        return _SumCheck(groups, weight, lows, highs, is_one_cap)
    labels = None
    if is_distinct:
        column = evaluator.key_column(limit.operand, staged.scope)
        labels = column.table.labels(column.name)[0]
    penalties = penalty or groups.numbers(limit.penalty, np.inf).tolist()
    empty_misses = None
    if not (lower or upper):
        empty_misses = np.maximum(-groups.numbers(limit.max, np.inf), groups.numbers(limit.min, -np.inf))
    may_miss_empty = range(groups.count) if empty_misses is None else np.flatnonzero(empty_misses > 0).tolist()
    return _MissCheck(groups, weight, labels, lows, highs, penalties, limit.or_none, list(may_miss_empty))


type _ByGroup = Reader | list[float]
"""One number for all the groups from a request, or else one for each group."""


def _for_each_group(numbers: _ByGroup, request: Request, groups: _ItemGroups) -> list[float]:
    return numbers if isinstance(numbers, list) else numbers(request).tolist() * groups.count


@dataclass(frozen=True)
class _SumCheck:
    """For a hard limit on a sum."""

    groups: _ItemGroups
    weight: Reader | None
    """None if the limit counts picks."""
    lower: _ByGroup
    upper: _ByGroup
    is_one_cap: bool
    """Whether every group has the same max, and may be empty. Then only the groups with picks need a look."""

    def value(self, request: Request, picked: Ints, units: list[int]) -> float:
        return 0.0 if self._holds(request, picked, units) else -math.inf

    def _holds(self, request: Request, picked: Ints, units: list[int]) -> bool:
        lows = _for_each_group(self.lower, request, self.groups)
        highs = _for_each_group(self.upper, request, self.groups)
        if self.groups.is_total:
            if self.weight is None:
                return bool(lows[0] <= sum(units) <= highs[0])
            return decimals.sum_within(_weights(self.weight, request, picked), units, lows[0], highs[0])
        groups = self.groups.of_picks(request, picked)
        if self.weight is None and self.is_one_cap and sum(units) == len(units):
            return bool(max((groups.count(group) for group in groups if group >= 0), default=0) <= highs[0])
        if self.weight is None:
            counts = [0] * (self.groups.count + 1)  # the last is for the picks in no group
            for group, quantity in zip(groups, units, strict=True):
                counts[group] += quantity
            return all(map(le, lows, counts)) and all(map(le, counts, highs))
        members: list[tuple[list[float], list[int]]] = [([], []) for _ in range(self.groups.count + 1)]
        for group, weight, quantity in zip(groups, _weights(self.weight, request, picked), units, strict=True):
            members[group][0].append(weight)
            members[group][1].append(quantity)
        return all(
            decimals.sum_within(weights, quantities, low, high) if weights else low <= 0 <= high
            for (weights, quantities), low, high in zip(members, lows, highs, strict=False)
        )


@dataclass(frozen=True)
class _MissCheck:
    """For any other limit. A hard one has an infinite penalty."""

    groups: _ItemGroups
    weight: Reader | None
    labels: Ints | None
    """By item, if the limit counts distinct ones."""
    lower: _ByGroup
    upper: _ByGroup
    penalty: _ByGroup
    or_none: bool
    may_miss_empty: list[int]
    """The groups that need a look even if they have no picks."""

    def value(self, request: Request, picked: Ints, units: list[int]) -> float:
        lows = _for_each_group(self.lower, request, self.groups)
        highs = _for_each_group(self.upper, request, self.groups)
        penalties = _for_each_group(self.penalty, request, self.groups)
        members: Members = {group: [] for group in self.may_miss_empty}
        members |= self.groups.members(request, picked)
        labels = None if self.labels is None else self.labels[request[ITEMS][picked]].tolist()
        weights = [1.0] * len(units) if self.weight is None else _weights(self.weight, request, picked)
        cost = 0.0
        for group, places in members.items():
            if labels is None:
                terms = [weights[place] for place in places], [units[place] for place in places]
            else:
                terms = [1.0], [len({labels[place] for place in places} - {-1})]
            low = -math.inf if self.or_none and not places else lows[group]
            if not decimals.sum_within(*terms, low, highs[group]):
                used = decimals.short_sum(*terms)
                miss = max(decimals.short_sum([used, -highs[group]]), decimals.short_sum([low, -used]))
                cost += penalties[group] * miss  # a hard limit's is infinite, or NaN if the miss is too small to show
        return -cost


class TermCheck:
    """Evaluates a term's expression as it is written. Outside `picked`, it may use nothing of the request."""

    def __init__(self, term: Term, staged: Staged) -> None:
        self._groups = _ItemGroups(Keys.of(term, staged.scope))
        self._operands: dict[Node, Reader] = {}
        self._evaluate = self._compiled(term.value.tree, term.value, staged)
        nothing = dict.fromkeys(self._operands, np.zeros(self._groups.count))
        self._if_empty = self._evaluate(nothing, np.arange(self._groups.count))
        self._if_all_empty = math.fsum(self._if_empty)

    def value(self, request: Request, picked: Ints, units: list[int]) -> float:
        members = self._groups.members(request, picked)
        sums = {}
        for operand, weight in self._operands.items():
            weights = _weights(weight, request, picked)
            sums[operand] = np.array(
                [
                    decimals.short_sum([weights[place] for place in places], [units[place] for place in places])
                    for places in members.values()
                ]
            )
        groups = np.fromiter(members, np.int64, len(members))
        return self._if_all_empty + math.fsum((self._evaluate(sums, groups) - self._if_empty[groups]).tolist())

    def _compiled(self, node: Node, whole: Expression, staged: Staged) -> Callable[[dict[Node, Floats], Ints], Floats]:
        """A function of some groups, and of each operand's sums in them."""
        if not isinstance(node, Call) or not depends_on_picks(node):
            if callable(staged.amount(node).data):
                raise Unstaged
            numbers = self._groups.numbers(whole.with_tree(node), np.nan)
            return lambda _, groups: numbers[groups]
        if node.operation == PICKED:
            operand = node.arguments[0]
            self._operands[operand] = reader(staged.amount(operand))
            return lambda sums, _: sums[operand]
        arguments = [self._compiled(argument, whole, staged) for argument in node.arguments]
        return lambda sums, groups: evaluator.operate(node.operation, *(part(sums, groups) for part in arguments))


@dataclass(frozen=True)
class PairCheck:
    needs: dict[int, set[int]]
    conflicts: dict[int, set[int]]
    """Both by item."""

    @classmethod
    def of(cls, pairs: ItemPairs | None) -> PairCheck | None:
        """None if there are no rules."""
        if pairs is None or not pairs.has_rules:
            return None
        return cls(_by_item(pairs.needs), _by_item(pairs.conflicts))

    def holds(self, items: list[int]) -> bool:
        picked = set(items)
        has_needs = all(picked.issuperset(self.needs.get(item, ())) for item in items)
        return has_needs and all(picked.isdisjoint(self.conflicts.get(item, ())) for item in items)


def _by_item(rules: Ints) -> dict[int, set[int]]:
    others: dict[int, set[int]] = {}
    for item, other in rules.tolist():
        others.setdefault(item, set()).add(other)
    return others


def _weights(weight: Reader, request: Request, picked: Ints) -> list[float]:
    numbers = weight(request)
    found: list[float] = numbers.tolist() * len(picked) if len(numbers) == 1 else numbers[picked].tolist()
    return found
