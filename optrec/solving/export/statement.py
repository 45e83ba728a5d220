"""A whole problem as one model with readable names."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from optrec.core import decimals
from optrec.core.arrays import Ints
from optrec.core.errors import InputError
from optrec.data import ids
from optrec.effort import Effort
from optrec.model.groups import groups_of
from optrec.model.scope import Scope
from optrec.program.matrix import SparseRows, flatten
from optrec.program.program import Program
from optrec.solvers import auto
from optrec.solvers.linear import Linear, LinearRow
from optrec.solvers.protocol import Status
from optrec.solving.export.constraints import add_limit
from optrec.solving.export.names import Names, indexed
from optrec.solving.ideal_point import formulated
from optrec.solving.result.infeasibility import reasons


@dataclass(frozen=True, eq=False)
class Statement:
    program: Program
    linear: Linear
    candidate: Ints
    """What each of the first columns picks. The columns after them are only aids."""
    keys: dict[str, list[Any]]
    """The `user`, `item` and `option` of those columns, as far as the instance has them."""
    changed: dict[tuple[str, str], str]
    """The ids that the names could not hold as they are, by their kind and the word in their place."""
    unserved: dict[int, str]
    """Why each of these users has no slate within their own limits."""
    left_out: list[int]
    """The unserved users, unless nobody else remains: the model is then infeasible, as the problem is."""

    @property
    def has_digits(self) -> bool:
        """Whether a limit with long numbers is spelt out."""
        return any(row.name.startswith("digit") for row in self.linear.rows)


def state(scope: Scope, user: Any = None, *, every_candidate: bool = False) -> Statement:
    """With a user, only their own limits apply. `every_candidate` adds those that cannot be picked, held at 0."""
    program = formulated(scope)
    users = np.arange(program.blocks)
    if user is not None:
        program, users = program.alone(), _find(scope, user)
    unserved = _unserved(scope, program.alone(), users) if scope.has_users else {}
    left_out = list(unserved) if len(unserved) < len(users) else []
    users = np.setdiff1d(users, np.array(left_out, dtype=np.int64))
    members, matrix = program.members(users), flatten(program.take(users).merged())
    candidate = members[matrix.candidate]
    idle = np.setdiff1d(members, candidate) if every_candidate else members[:0]
    candidate = np.concatenate([candidate, idle])

    names, linear = Names(), Linear()
    rows = program.candidates.some(candidate)
    places = {"user": ("users", rows.user), "item": ("items", rows.item), "option": ("scores", candidate)}
    keys, words = {}, {}
    for key, (role, _) in places.items():
        if key in scope.tables.get(role, ()):
            column = scope.tables[role].columns[key]
            keys[key] = column.take(places[key][1]).to_pylist()
            words[key] = np.array(names.of(key, _texts(column)), dtype=np.object_)
    picks = [indexed("pick", key) for key in zip(*(words[key][places[key][1]] for key in keys), strict=True)]
    value = decimals.rounded(matrix.value, decimals.WRITTEN_DIGITS)
    linear.extend(picks, np.pad(value, (0, len(idle))), np.pad(matrix.copies, (0, len(idle))))

    for name, head in zip(matrix.limits, names.of("limit", list(matrix.limits)), strict=True):
        limit, groups = scope.model.limits[name], groups_of(scope.model.limits[name], scope)
        block, group = _places(program, name, matrix.limits[name], users, candidate)
        parts = [words["user"][block]] if scope.has_users and limit.per_user else []
        if columns := groups.keys(np.arange(len(groups))):
            labels = [", ".join(key) for key in zip(*map(_texts, columns.values()), strict=True)]
            parts.append(np.array(names.of(", ".join(columns), _distinct(labels)), dtype=np.object_)[group])
        add_limit(linear, matrix.limits[name], [indexed(head, (p[row] for p in parts)) for row in range(len(group))])
    _fill_empty(linear)
    return Statement(program, linear, candidate, keys, names.changed, unserved, left_out)


def _find(scope: Scope, user: Any) -> Ints:
    if not scope.has_users:
        raise InputError(f"The model {scope.model.name} chooses products and has no users. Leave the user out.")
    return np.array([scope.instance.position("user", user)])


def _unserved(scope: Scope, alone: Program, users: Ints) -> dict[int, str]:
    part, effort = alone.take(users), Effort()
    infeasible = users[auto.solve(replace(part, value=np.zeros(len(part.value))), effort).status == Status.INFEASIBLE]
    why = reasons(scope, alone.take(infeasible), lambda part: auto.solve(part, effort)) if len(infeasible) else []
    return dict(zip(infeasible.tolist(), why, strict=True))


def _places(program: Program, name: str, rows: SparseRows, users: Ints, candidate: Ints) -> tuple[Ints, Ints]:
    """The user and the group that each row of a merged limit stands for."""
    limit = program.limits[name]
    if limit.shared:
        return np.zeros_like(rows.group), rows.group
    if len(rows.group) == len(users) * limit.groups:  # all of them, in order, even those with no candidates
        block, group = np.divmod(np.arange(len(rows.group)), max(limit.groups, 1))
        return users[block], group
    first = program.candidates.some(candidate[rows.column[np.searchsorted(rows.row, np.arange(len(rows.group)))]])
    return first.user, first.of(limit.group)


def _texts(column: pa.Array) -> list[str]:
    return list(ids.text(column).fill_null("").to_pylist())


def _distinct(labels: list[str]) -> list[str]:
    """Keys that hold commas can run together into the same label."""
    return labels if len(set(labels)) == len(labels) else [f"{at} {label}" for at, label in enumerate(labels)]


def _fill_empty(linear: Linear) -> None:
    """Libraries and formats refuse, or drop, a sum with no terms and a model with no rows."""
    if linear.rows and all(row.column for row in linear.rows):
        return
    nothing = len(linear.names)
    linear.extend(["nothing"], np.zeros(1), np.zeros(1))
    rows = linear.rows or [LinearRow("no_limits", [], [], 0.0)]
    linear.rows = [row if row.column else row._replace(column=[nothing], weight=[1.0]) for row in rows]
