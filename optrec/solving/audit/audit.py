"""Checks picks against a model, and measures how much of each limit they use.

It works from the tables, with its own grouping and summing. It shares only the evaluator of expressions.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from optrec.core import decimals
from optrec.core.arrays import Bools, Floats, Ints, distinct_keys
from optrec.data import ids
from optrec.model import evaluator
from optrec.model.expression import Expression
from optrec.model.limit import Limit
from optrec.model.scope import Scope
from optrec.program.fields import Level, Sample
from optrec.solving.audit.grouping import Grouping
from optrec.solving.audit.summing import sums_against


class Violation(NamedTuple):
    limit: str
    """A limit's name, or the rule that a pick breaks: `candidate`, `exclusions`, `where` or `copies`."""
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


@dataclass(frozen=True, eq=False)
class Audit:
    value: Floats
    """What each pick adds to the objective."""
    objective: Floats
    """By user."""
    usages: list[Usage]
    violations: list[Violation]


def audit(scope: Scope, picks: Picks, served: Bools) -> Audit:
    """Audits picks. The users who are not `served` are not held to their minimums."""
    rows = picks.rows
    anything = np.full(len(served), np.inf)
    unit_value = rows.each(evaluator.value(scope.model.maximize, scope, rows))
    objective = decimals.exact_sums(unit_value, picks.quantity, rows.user, -anything, anything).total
    usages = [_usage(limit, scope, picks, served) for limit in scope.model.limits.values()]
    violations = [*_forbidden(scope, picks), *(found for usage in usages for found in broken(usage, scope))]
    return Audit(unit_value * picks.quantity, objective, usages, violations)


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
    for name, wrong, problem in rules:
        for pick in np.flatnonzero(wrong):
            user = label(scope, "user", rows.user[pick]) if scope.has_users else None
            yield Violation(name, user, f"item {label(scope, 'item', rows.item[pick])!r} {problem}")


def broken(usage: Usage, scope: Scope | None) -> Iterator[Violation]:
    """The scope names the users, so a shared limit needs none."""
    limit, sums = usage.limit, usage.sums
    subject = limit.kind.describe(limit.operand)
    for at in np.flatnonzero(sums.below | sums.above):
        side, bound = ("above the max", usage.upper[at]) if sums.above[at] else ("below the min", usage.lower[at])
        group = f" for {usage.groups.label(usage.group[at])}" if usage.groups.tables else ""
        problem = f"{subject}{group} is {decimals.shown(sums.total[at])}, {side} of {decimals.shown(bound)}"
        yield Violation(limit.name, label(scope, "user", usage.user[at]) if scope and limit.per_user else None, problem)


def _usage(limit: Limit, scope: Scope, picks: Picks, served: Bools) -> Usage:
    groups = Grouping.of(limit, scope)
    keys = _keys(limit, groups, picks.rows)
    weight, quantity = limit.kind.amounts(limit.operand, scope, picks.rows, picks.quantity, keys)
    if keys.min(initial=0) < 0:
        inside = keys >= 0
        weight = weight[inside]
        quantity = quantity[inside]
        keys = keys[inside]
    if not limit.per_user:
        listed = np.arange(len(groups))
        place = keys
    elif not groups.tables:
        listed = np.flatnonzero(served)
        place = (np.cumsum(served) - 1)[keys]
    else:
        listed, place = distinct_keys(np.concatenate([keys, _demanding(limit, groups, scope, served)]))
        place = place[: len(keys)]
    lower, upper = bounds_of(limit, groups, listed, scope)
    sums = sums_against(weight, quantity, place, lower, upper)
    lightest = np.full(len(listed), np.inf)
    np.minimum.at(lightest, place, np.where(weight != 0, abs(weight), np.inf))
    signed = np.bincount(place[weight < 0], minlength=len(listed)) > 0
    return Usage(limit, groups, *np.divmod(listed, max(len(groups), 1)), lower, upper, sums, lightest, signed)


def binds(used: Floats, lower: Floats, upper: Floats, lightest: Floats, signed: Bools) -> Bools:
    """Whether each group is nearer to a bound than its lightest pick weighs.

    A floor of zero holds nothing up, unless some pick pulls the sum down.
    """
    room = np.minimum(upper - used, np.where((lower == 0) & ~signed, np.inf, used - lower))
    return np.asarray((room <= 0) | ((room < lightest * (1 - 1e-9)) & (lightest < np.inf)))


def _keys(limit: Limit, groups: Grouping, rows: Sample) -> Ints:
    """Each row's user (if the limit is per user) and group as one number, or -1 if it is in no group."""
    group = groups.group_of(rows)
    return np.where(group < 0, -1, rows.user * len(groups) + group) if limit.per_user else group


def _demanding(limit: Limit, groups: Grouping, scope: Scope, served: Bools) -> Ints:
    """The keys of the served users' groups that are not allowed to be empty."""
    users = np.flatnonzero(served)[:, None]
    every = np.arange(len(groups))[None, :]
    found = [np.zeros(0, dtype=np.int64)]
    for bound, sign in ((limit.min, 1), (limit.max, -1)):
        if bound is None:
            continue
        if evaluator.reads_scores(bound, scope):
            rows = scope.candidates.some(np.arange(len(scope.candidates)))
            keys = _keys(limit, groups, rows)
            demands = sign * rows.each(evaluator.amount(bound, scope, rows)) > 0
            found.append(keys[demands & (keys >= 0) & served[rows.user]])
            continue
        grid = Sample(users, groups.rows_in(Level.ITEM, every))
        demands = np.atleast_2d(sign * grid.spread(evaluator.amount(bound, scope, grid)) > 0)
        some = np.flatnonzero(np.broadcast_to(demands.any(axis=0), len(groups)))
        keys = users * len(groups) + some
        found.append(keys[np.broadcast_to(demands, (len(users), len(groups)))[:, some]])
    return np.concatenate(found)


def bounds_of(limit: Limit, groups: Grouping, listed: Ints, scope: Scope) -> tuple[Floats, Floats]:
    """The min and the max for each listed key."""
    lower = _bound(limit.min, -np.inf, limit, groups, listed, scope)
    upper = _bound(limit.max, np.inf, limit, groups, listed, scope)
    return lower, upper


def _bound(
    bound: Expression | None, absent: float, limit: Limit, groups: Grouping, listed: Ints, scope: Scope
) -> Floats:
    if bound is None:
        return np.full(len(listed), absent)
    if not evaluator.reads_scores(bound, scope):
        user, group = np.divmod(listed, max(len(groups), 1))
        rows = Sample(user if limit.per_user else groups.rows_in(Level.USER, group), groups.rows_in(Level.ITEM, group))
        return rows.each(evaluator.amount(bound, scope, rows))
    rows = scope.candidates.some(np.arange(len(scope.candidates)))
    keys, first = np.unique(_keys(limit, groups, rows), return_index=True)
    place = np.minimum(np.searchsorted(keys, listed), len(keys) - 1)
    return np.where(keys[place] == listed, rows.each(evaluator.amount(bound, scope, rows))[first[place]], absent)
