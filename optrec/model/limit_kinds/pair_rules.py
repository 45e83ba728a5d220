"""The `needs` and `conflicts` rules of the pairs table, as a limit of 0 on how many of them the picks break.

An item counts as picked if any unit of any of its options is.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from optrec.core.arrays import Floats, Ints, distinct_keys, matches, sums
from optrec.data.pairs import CONFLICTS, NEEDS, ItemPairs
from optrec.model.expression import Expression
from optrec.model.limit import LimitKind
from optrec.model.scope import PAIRS, Scope
from optrec.program.builder import Builder
from optrec.program.cliques import clique_cover
from optrec.program.fields import Field, Level, Sample
from optrec.program.grouped import GroupedPicks
from optrec.program.limits import GroupedLimit
from optrec.program.rows import Entries


@dataclass(frozen=True, eq=False)
class Rules:
    """Each array has rows of two numbers, in order, of which the first is an item."""

    item_count: int
    needs: Ints
    conflicts: Ints
    cliques: Ints
    """(item, clique). All the items of a clique conflict with each other, and each conflict is in some clique."""


@lru_cache(maxsize=4)
def _rules(pairs: ItemPairs, item_count: int) -> Rules:
    """Cached, as each partition and each request has the same pairs."""
    return Rules(item_count, pairs.needs, pairs.conflicts, clique_cover(pairs.conflicts))


class _SlateItems(NamedTuple):
    """The distinct items of each slate, in order. A slate is a listed group of the limit."""

    key: Ints
    slate: Ints
    item: Ints
    item_count: int

    @classmethod
    def of(cls, slate: Ints, item: Ints, item_count: int) -> tuple[Self, Ints]:
        """Also gives each pick's position among them."""
        key, position = distinct_keys(slate * item_count + item)
        return cls(key, *np.divmod(key, item_count), item_count), position

    def joined(self, rows: Ints) -> tuple[Ints, Ints]:
        """For each of these items and each row that starts with it: its position, and the row's second number."""
        position, row = matches(self.item, rows[:, 0])
        return position, rows[row, 1]

    def beside(self, position: Ints, other: Ints) -> Ints:
        """The position of each other item in the same slate, or -1."""
        sought = self.slate[position] * self.item_count + other
        found = np.minimum(np.searchsorted(self.key, sought), len(self.key) - 1)
        return np.where(self.key[found] == sought, found, -1)


@dataclass(frozen=True, eq=False, kw_only=True)
class BrokenRules(GroupedLimit):
    """The measure is the number of rules that a group's picks break. An upper bound is 0, or else infinite."""

    item: Field
    rules: Rules

    def amounts(self, picks: GroupedPicks) -> tuple[Floats, Ints]:
        """One pick of each item weighs as many rules as start with that item and are broken."""
        items, position = _SlateItems.of(picks.place, picks.rows.of(self.item), self.rules.item_count)
        needing, needed = items.joined(self.rules.needs)
        one, other = items.joined(self.rules.conflicts)
        breakers = np.concatenate([needing[items.beside(needing, needed) < 0], one[items.beside(one, other) >= 0]])
        pick = np.zeros(len(items.key), dtype=np.int64)
        pick[position] = np.arange(len(position))
        return np.bincount(pick[breakers], minlength=len(position)).astype(np.float64), np.ones_like(picks.quantity)

    def linearise(self, builder: Builder, name: str) -> None:
        """The rows of the rules are all that it takes."""
        self.as_sums(builder, name, builder.members(self))

    def as_sums(self, builder: Builder, name: str, members: GroupedPicks) -> Entries:
        """Adds rows that keep every rule, so the measure is an empty sum."""
        item = members.rows.of(self.item)
        has_rule = np.zeros(self.rules.item_count, dtype=np.bool_)
        has_rule[self.rules.needs] = True
        has_rule[self.rules.conflicts] = True
        ruled = np.flatnonzero(has_rule[item] & (members.look_up(self.upper) < np.inf)[members.place])
        items, position = _SlateItems.of(members.place[ruled], item[ruled], self.rules.item_count)
        block = members.block[items.slate]
        candidates = Entries.of(position, members.column[ruled])
        is_picked = builder.add_indicators(name, "item", candidates, block, only_if_any=len(self.rules.needs) > 0)
        self._add_conflicts(builder, name, items, is_picked, block)
        self._add_needs(builder, name, items, is_picked, block)
        return Entries.of(ruled[:0], ruled[:0])

    def _add_conflicts(self, builder: Builder, name: str, items: _SlateItems, is_picked: Ints, block: Ints) -> None:
        """At most one item of each clique, wherever a slate may have two."""
        member, clique = items.joined(self.rules.cliques)
        row, example = _rows(items.slate[member], clique)
        crowded = np.flatnonzero(np.bincount(row) > 1)
        entries = Entries.of(row, is_picked[member]).within(crowded, len(example))
        builder.add_rows(name, CONFLICTS, entries, block[member[example[crowded]]], upper=1)

    def _add_needs(self, builder: Builder, name: str, items: _SlateItems, is_picked: Ints, block: Ints) -> None:
        """One row for each needed item: of the n items that need it, at most n × [it is picked] are picked.

        MIP solvers get a further row for each of the n: see `with_implied_bounds`.
        """
        needing, needed = items.joined(self.rules.needs)
        row, example = _rows(items.slate[needing], needed)
        supplier = items.beside(needing[example], needed[example])
        met = np.flatnonzero(supplier >= 0)
        room = Entries.of(met, is_picked[supplier[met]], -sums(row, np.ones(len(row)))[met])
        builder.add_rows(name, NEEDS, Entries.of(row, is_picked[needing]).plus(room), block[needing[example]], upper=0)


def _rows(slate: Ints, subject: Ints) -> tuple[Ints, Ints]:
    """Numbers a row for each distinct slate and subject. Gives each entry's row, and one entry of each row."""
    keys, row = distinct_keys(slate * (subject.max(initial=0) + 1) + subject)
    example = np.zeros(len(keys), dtype=np.int64)
    example[row] = np.arange(len(row))
    return row, example


class PairRulesKind(LimitKind):
    key = PAIRS
    is_public = False

    def describe(self, operand: Expression) -> str:
        return "the number of broken rules between items"

    def formulate(self, operand: Expression, scope: Scope, copies: Field, **common: Any) -> BrokenRules:
        instance = scope.instance
        every = np.arange(len(instance.tables["items"]))
        rules = _rules(instance.item_pairs, len(every))
        return BrokenRules(item=Field(Level.ITEM, instance.item_of(every)), rules=rules, **common)

    def amounts(
        self, operand: Expression, scope: Scope, picks: Sample, quantity: Ints, group: Ints
    ) -> tuple[Floats, Ints]:
        broken = _broken(scope, picks)
        return np.bincount(broken["pick"], minlength=len(quantity)).astype(np.float64), np.ones_like(quantity)

    def breaches(self, scope: Scope, picks: Sample) -> list[tuple[int, str]]:
        label = scope.instance.label
        found = []
        for user, item, other, rule in _broken(scope, picks)[["user", "item", "other", "rule"]].to_numpy():
            problem = "is picked without item {!r}, which it needs" if rule == NEEDS else "conflicts with item {!r}"
            found.append((user, f"item {label('item', item)!r} {problem.format(label('item', other))}"))
        return found


def _broken(scope: Scope, picks: Sample) -> pd.DataFrame:
    """For the audit: a row for each rule that is broken, with the `user`, and the first `pick` of its `item`."""
    pairs = scope.instance.item_pairs
    assert pairs is not None
    picked = pd.DataFrame({"user": picks.user, "item": scope.instance.item_of(picks.item)})
    picked = picked.drop_duplicates().reset_index(names="pick")
    rules = pd.DataFrame(np.concatenate([pairs.needs, pairs.conflicts]), columns=["item", "other"])
    rules["is_need"] = np.arange(len(rules)) < len(pairs.needs)
    applying = picked.merge(rules, on="item")
    size = len(scope.tables["items"])
    has_other = (applying["user"] * size + applying["other"]).isin(picked["user"] * size + picked["item"])
    broken = applying[has_other != applying["is_need"]]
    return broken.assign(rule=np.where(broken["is_need"], NEEDS, CONFLICTS))


KIND = PairRulesKind()
