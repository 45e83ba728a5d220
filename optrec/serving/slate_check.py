"""Checks one slate against a rule, in plain Python, which for a few picks is quicker than arrays are.

Like the audit, it takes its groups and bounds from the tables and the request, and nothing from the solver's buffers.
"""

from dataclasses import dataclass
from operator import le

import numpy as np

from optrec.core import decimals
from optrec.core.arrays import Ints
from optrec.data.pairs import ItemPairs
from optrec.model.limit import Limit
from optrec.model.scope import Scope
from optrec.program.fields import Sample
from optrec.serving.staged import ITEMS, Reader, Request
from optrec.solving.audit.listing import Keys


@dataclass(frozen=True)
class LimitCheck:
    weight: Reader | None
    """None if the limit counts picks."""
    group: Ints | None
    """Each item's group, or -1. None if the limit is one total."""
    lower: Reader | list[float]
    upper: Reader | list[float]
    """One bound for all the groups from a request, or else one for each group."""
    groups: int
    is_one_cap: bool
    """Whether every group has the same max, and may be empty. Then only the groups with picks need a look."""

    @classmethod
    def of(cls, limit: Limit, scope: Scope, weight: Reader, lower: Reader | None, upper: Reader | None) -> LimitCheck:
        """For a limit that groups by items alone. A bound has a Reader only if it depends on the request."""
        keys = Keys.of(limit, scope)
        grouping = keys.groups
        items = np.arange(len(scope.tables["items"]))
        group = grouping.group_of(Sample(np.zeros_like(items), items)) if grouping.tables else None
        lows = keys.values(limit.min, -np.inf, np.arange(len(grouping)))
        highs = keys.values(limit.max, np.inf, np.arange(len(grouping)))
        is_one_cap = limit.min is None and len(set(highs.tolist())) == 1
        counted = None if limit.counts_units else weight
        return cls(counted, group, lower or lows.tolist(), upper or highs.tolist(), len(grouping), is_one_cap)

    def holds(self, request: Request, picked: Ints, units: list[int]) -> bool:
        """`picked` are positions among the request's candidates."""
        lows = self.lower if isinstance(self.lower, list) else self.lower(request).tolist() * self.groups
        highs = self.upper if isinstance(self.upper, list) else self.upper(request).tolist() * self.groups
        if self.group is None:
            if self.weight is None:
                return bool(lows[0] <= sum(units) <= highs[0])
            return decimals.sum_within(_weights(self.weight, request, picked), units, lows[0], highs[0])
        groups = self.group[request[ITEMS][picked]].tolist()
        if self.weight is None and self.is_one_cap and sum(units) == len(units):
            return bool(max((groups.count(group) for group in groups if group >= 0), default=0) <= highs[0])
        if self.weight is None:
            counts = [0] * (self.groups + 1)  # the last is for the picks in no group
            for group, quantity in zip(groups, units, strict=True):
                counts[group] += quantity
            return all(map(le, lows, counts)) and all(map(le, counts, highs))
        members: list[tuple[list[float], list[int]]] = [([], []) for _ in range(self.groups + 1)]
        for group, weight, quantity in zip(groups, _weights(self.weight, request, picked), units, strict=True):
            members[group][0].append(weight)
            members[group][1].append(quantity)
        return all(
            decimals.sum_within(weights, quantities, low, high) if weights else low <= 0 <= high
            for (weights, quantities), low, high in zip(members, lows, highs, strict=False)
        )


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
