"""Checks picks against a model, and measures how much of each limit they use.

It works from the tables, with its own grouping and summing. It shares only the evaluator of expressions.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from optrec.core import decimals
from optrec.core.arrays import Bools, Floats, Ints, sums
from optrec.data import ids
from optrec.model import evaluator
from optrec.model.expression import Call, Expression
from optrec.model.limit import Limit
from optrec.model.scope import Scope
from optrec.program.fields import Sample
from optrec.solving.audit.grouping import Grouping
from optrec.solving.audit.listing import Keys
from optrec.solving.audit.summing import sums_against
from optrec.solving.audit.terms import term_values


class Violation(NamedTuple):
    limit: str
    """A limit's name, or the rule that a pick breaks: `candidate`, `exclusions`, `where`, `copies` or `pack`."""
    user: str | None
    problem: str


@dataclass(frozen=True, eq=False)
class Picks:
    """Distinct candidates in rising order, and how many units of each."""

    candidate: Ints
    rows: Sample
    quantity: Ints


@dataclass(frozen=True, eq=False)
class Usage:
    """One limit, over each group that has picks or needs some. A shared limit lists all its groups."""

    limit: Limit
    groups: Grouping
    user: Ints
    group: Ints
    lower: Floats
    upper: Floats
    sums: decimals.Sums
    lightest: Floats
    """The least that one of the group's picks weighs, other than nothing."""
    signed: Bools
    """Whether one of the group's picks weighs less than nothing, as under a least share."""
    is_exempt: Bools
    """Whether the group is empty under `or_none`. Its sum is then never below its min."""
    penalty: Floats
    """What each unit of a miss takes from the objective."""

    @property
    def miss(self) -> Floats:
        """How far each group is beyond a bound, or 0."""
        return misses(self.sums, self.lower, self.upper)


@dataclass(frozen=True, eq=False)
class Audit:
    value: Floats
    """The `maximize` value of each pick's units, before any weight for its position."""
    objective: Floats
    """By user. It leaves out what users share."""
    terms: dict[str, float]
    """What each term adds in all."""
    shared_terms: float
    """What those that users share add. The penalties of shared limits are known only over all the partitions."""
    magnitude: float
    """The size of the numbers that the objective is made of, against which to judge a difference in it."""
    usages: list[Usage]
    violations: list[Violation]


def misses(found: decimals.Sums, lower: Floats, upper: Floats) -> Floats:
    if not (found.above.any() or found.below.any()):
        return np.zeros(len(lower))
    over = np.where(found.above, decimals.add(found.total, -upper), 0.0)
    return over + np.where(found.below, decimals.add(lower, -found.total), 0.0)


def audit(scope: Scope, picks: Picks, served: Bools) -> Audit:
    """Audits picks. The users who are not `served` are not held to their minimums."""
    rows = picks.rows
    unit_value = rows.each(evaluator.value(scope.model.maximize, scope, rows))
    value = unit_value * picks.quantity
    if scope.model.positions:
        unit_value = unit_value * _position_weights(scope.model.positions, value, rows.user)
    anything = np.full(len(served), np.inf)
    objective = decimals.exact_sums(unit_value, picks.quantity, rows.user, -anything, anything).total
    usages = [_usage(limit, scope, picks, served) for limit in scope.limits.values()]
    additions = [(usage.limit, usage.user, -usage.penalty * usage.miss) for usage in usages if usage.limit.penalty]
    terms = [(term, *term_values(term, scope, rows, picks.quantity, served)) for term in scope.model.terms.values()]
    for rule, user, amount in [*additions, *terms]:
        if rule.per_user or not scope.has_users:
            objective = decimals.add(objective, np.where(served, sums(user, amount, len(served)), 0.0))
    totals = {term.name: decimals.total(amount) for term, _, amount in terms}
    shared = sum(totals[term.name] for term, _, _ in terms if scope.has_users and not term.per_user)
    violations = [*_forbidden(scope, picks), *(found for usage in usages for found in _violations(usage, scope, rows))]
    magnitude = abs(value).sum() + sum(abs(amount).sum() for _, _, amount in [*additions, *terms])
    return Audit(value, objective, totals, shared, float(magnitude), usages, violations)


def _position_weights(positions: tuple[float, ...], value: Floats, user: Ints) -> Floats:
    """Each pick's weight, by its rank among its user's. It is 0 beyond the last position."""
    rank = pd.Series(value).groupby(user).rank(method="first", ascending=False).to_numpy().astype(np.int64)
    return np.array([*positions, 0.0])[np.minimum(rank - 1, len(positions))]


def label(scope: Scope, key: str, position: int) -> str:
    """The id of a user or an item."""
    return str(ids.text(pa.array([scope.instance.tables[f"{key}s"].cell(key, position)]))[0])


def _forbidden(scope: Scope, picks: Picks) -> Iterator[Violation]:
    model = scope.model
    rows = picks.rows
    excluded = scope.instance.excluded
    rules: list[tuple[str, Bools, str]] = []
    if scope.has_users and excluded is not None:
        rules.append(("exclusions", rows.narrow(excluded), "is excluded"))
    if model.where is not None:
        rules.append(("where", ~rows.each(evaluator.truth(model.where, scope, rows)), f"fails {model.where.text}"))
    copies = 1 if model.copies is None else rows.each(evaluator.amount(model.copies, scope, rows))
    allowed = "once" if model.copies is None else f"as copies = {model.copies.text} allows"
    rules.append(("copies", (picks.quantity > copies) | (picks.quantity < 0), f"is picked more often than {allowed}"))
    if model.pack is not None:
        with np.errstate(all="ignore"):
            is_split = picks.quantity % rows.each(evaluator.amount(model.pack, scope, rows)) != 0
        rules.append(("pack", is_split, f"is not picked in multiples of pack = {model.pack.text}"))
    for name, wrong, problem in rules:
        for pick in np.flatnonzero(wrong):
            user = label(scope, "user", rows.user[pick]) if scope.has_users else None
            yield Violation(name, user, f"item {label(scope, 'item', rows.item[pick])!r} {problem}")


def _violations(usage: Usage, scope: Scope, rows: Sample) -> list[Violation]:
    found = list(broken(usage, scope))
    breaches = usage.limit.kind.breaches(scope, rows) if found else None
    if breaches is None:
        return found
    name = usage.limit.name
    return [Violation(name, label(scope, "user", user) if scope.has_users else None, how) for user, how in breaches]


def broken(usage: Usage, scope: Scope | None) -> Iterator[Violation]:
    """The scope names the users, so a shared limit needs none."""
    limit, found = usage.limit, usage.sums
    if limit.is_soft:
        return
    subject = limit.kind.describe(limit.operand)
    for at in np.flatnonzero(found.below | found.above):
        side, bound = ("above the max", usage.upper[at]) if found.above[at] else ("below the min", usage.lower[at])
        group = f" for {usage.groups.label(usage.group[at])}" if usage.groups.tables else ""
        problem = f"{subject}{group} is {decimals.shown(found.total[at])}, {side} of {decimals.shown(bound)}"
        yield Violation(limit.name, label(scope, "user", usage.user[at]) if scope and limit.per_user else None, problem)


def _usage(limit: Limit, scope: Scope, picks: Picks, served: Bools) -> Usage:
    keys = Keys.of(limit, scope)
    key = keys.of_rows(picks.rows)
    weight, quantity = limit.kind.amounts(limit.operand, scope, picks.rows, picks.quantity, key)
    if key.min(initial=0) < 0:
        inside = key >= 0
        weight = weight[inside]
        quantity = quantity[inside]
        key = key[inside]
    listed, place = keys.listed(key, served, _broken_if_empty(limit))
    lower = keys.values(limit.min, -np.inf, listed)
    upper = keys.values(limit.max, np.inf, listed)
    found = sums_against(weight, quantity, place, lower, upper)
    is_exempt = np.zeros(len(listed), dtype=np.bool_)
    if limit.or_none:
        is_exempt = np.bincount(place, minlength=len(listed)) == 0
        found.below[is_exempt] = False
    lightest = np.full(len(listed), np.inf)
    np.minimum.at(lightest, place, np.where(weight != 0, abs(weight), np.inf))
    signed = np.bincount(place[weight < 0], minlength=len(listed)) > 0
    penalty = keys.values(limit.penalty, 0.0, listed)
    return Usage(limit, keys.groups, *keys.split(listed), lower, upper, found, lightest, signed, is_exempt, penalty)


def _broken_if_empty(limit: Limit) -> list[Expression]:
    """The conditions under which a group with no picks is beyond a bound."""
    bounds = {">": None if limit.or_none else limit.min, "<": limit.max}
    return [bound.with_tree(Call(side, (bound.tree, 0.0))) for side, bound in bounds.items() if bound is not None]


def binds(used: Floats, lower: Floats, upper: Floats, lightest: Floats, signed: Bools) -> Bools:
    """Whether each group is nearer to a bound than its lightest pick weighs.

    A floor of zero holds nothing up, unless some pick pulls the sum down.
    """
    room = np.minimum(upper - used, np.where((lower == 0) & ~signed, np.inf, used - lower))
    return np.asarray((room <= 0) | ((room < lightest * (1 - 1e-9)) & (lightest < np.inf)))
