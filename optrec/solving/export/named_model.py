"""A whole problem as one model with readable names."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from optrec.core import decimals
from optrec.core.arrays import Ints
from optrec.core.errors import InputError
from optrec.data import ids
from optrec.effort import Effort
from optrec.model.groups import groups_of
from optrec.model.scope import Scope
from optrec.program.builder import OBJECTIVE, PACK, PRIORITY, SEPARATOR
from optrec.program.matrix import IMPLIED, flatten, with_implied_bounds
from optrec.program.program import Program
from optrec.solvers import choice
from optrec.solvers.continuous_variables import rescaled
from optrec.solvers.linear import Linear
from optrec.solvers.protocol import features_of
from optrec.solvers.reductions import priorities
from optrec.solvers.reductions.linearisation import Linearisation
from optrec.solving.export.constraints import add_limit
from optrec.solving.export.names import Names, indexed
from optrec.solving.problem import Problem


@dataclass(frozen=True, eq=False)
class NamedModel:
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

    def objective(self, quantity: Ints) -> float:
        """Of the users who are not left out, with what they share."""
        users = np.setdiff1d(np.arange(self.program.blocks), self.left_out).astype(np.int64)
        return float(self.program.take(users).merged().objective(quantity[self.program.members(users)])[0])

    @property
    def has_digits(self) -> bool:
        """Whether a limit with long numbers is spelt out."""
        return any(row.name.startswith("digit") for row in self.linear.rows)


def named_model(scope: Scope, user: Any = None, *, every_candidate: bool = False) -> NamedModel:
    """With a user, only their own limits apply. `every_candidate` adds those that cannot be picked, held at 0."""
    problem = Problem.of(scope)
    program = problem.program if user is None else problem.program.alone()
    users = np.arange(program.blocks) if user is None else _find(scope, user)
    reasons = problem.reasons(problem.unservable(users, Effort()), Effort()) if scope.has_users else {}
    unserved = {block: reason.text for block, reason in reasons.items()}
    left_out = list(unserved) if len(unserved) < len(users) else []
    users = np.setdiff1d(users, np.array(left_out, dtype=np.int64))
    members = program.members(users)
    apart = program.take(users)
    whole = _with_least_misses(apart.merged(), scope)
    variables: dict[str, Ints] = {}
    if features_of(whole):
        linearisation = Linearisation.of(whole, packs_as_rows=True)
        variables = linearisation.variables
        matrix = rescaled(with_implied_bounds(flatten(linearisation.program))).matrix
    else:
        matrix = flatten(whole)

    # The picks come first, then any that cannot be made, and then the auxiliary variables.
    pickable = int(np.searchsorted(matrix.candidate, len(members)))
    candidate = members[matrix.candidate[:pickable]]
    idle = np.setdiff1d(members, candidate) if every_candidate else members[:0]
    candidate = np.concatenate([candidate, idle])
    labels = _ModelNames(scope, apart, users)
    keys, picks = labels.of_picks(candidate)
    value = decimals.rounded(matrix.value, decimals.WRITTEN_DIGITS)
    linear = Linear()
    linear.add_columns(picks[:pickable], value[:pickable], matrix.copies[:pickable])
    linear.add_columns(picks[pickable:], np.zeros(len(idle)), np.zeros(len(idle)))
    auxiliary = labels.of_variables(variables, matrix.candidate[pickable:])
    linear.add_columns(auxiliary, value[pickable:], matrix.copies[pickable:], matrix.is_continuous[pickable:])
    for name, rows in matrix.limits.items():
        column = np.where(rows.column < pickable, rows.column, rows.column + len(idle))
        add_limit(linear, replace(rows, column=column), labels.of_rows(name, rows.group))
    linear.fill_empty_rows()
    return NamedModel(program, linear, candidate, keys, labels.names.changed, unserved, left_out)


def _with_least_misses(program: Program, scope: Scope) -> Program:
    """A file has one objective. So the misses of limits with a priority are solved for, and held to their least."""
    settled = priorities.settle(program, Effort(), choice.AUTO)
    if not settled.is_proven.all():
        raise InputError(
            f"The least misses of the limits with a priority in the model {scope.model.name} could not be proven. "
            "Give those limits a penalty instead."
        )
    return replace(settled.program, start=None)


def _find(scope: Scope, user: Any) -> Ints:
    if not scope.has_users:
        raise InputError(f"The model {scope.model.name} chooses products and has no users. Leave the user out.")
    return np.array([scope.instance.position("user", user)])


class _ModelNames:
    """Names for the columns and rows of some users' merged program."""

    def __init__(self, scope: Scope, apart: Program, users: Ints) -> None:
        self.scope = scope
        self.apart = apart
        self.users = users
        self.names = Names()
        self.ids = {key: scope.tables[f"{key}s"].columns[key] for key in ("user", "item") if f"{key}s" in scope.tables}
        if option := scope.option_column:
            self.ids["option"] = option.table.columns["option"]
        self.words = {key: self._words(key, _texts(column)) for key, column in self.ids.items()}
        owners = [*scope.limits, *scope.model.terms, OBJECTIVE, PRIORITY, PACK, "implied"]
        self.heads = dict(zip(owners, self.names.of("limit", owners), strict=True))

    def of_picks(self, candidate: Ints) -> tuple[dict[str, list[Any]], list[str]]:
        """The ids of some candidates by key, and their names."""
        scope = self.scope
        user = np.searchsorted(scope.candidates.offsets, candidate, side="right") - 1
        item = candidate if scope.candidates.item is None else scope.candidates.item[candidate]
        places = {"user": user, "item": item, "option": candidate}
        keys = {key: column.take(places[key]).to_pylist() for key, column in self.ids.items()}
        words = zip(*(self.words[key][places[key]] for key in self.ids), strict=True)
        return keys, [indexed("pick", some) for some in words]

    def of_variables(self, variables: dict[str, Ints], columns: Ints) -> list[str]:
        """Such as `aux.brands.used(3)`."""
        names: dict[int, str] = {}
        for name, own in variables.items():
            head = self._head(name)
            names |= {column: f"aux.{head}({number})" for number, column in enumerate(own.tolist())}
        return [names[column] for column in columns.tolist()]

    def of_rows(self, name: str, merged_groups: Ints) -> list[str]:
        """A limit's own rows are named by user and group. Those that only support it are numbered."""
        head = self._head("implied" if name == IMPLIED else name)
        if name not in self.scope.limits:
            return [f"{head}({number})" for number in merged_groups.tolist()]
        limit = self.scope.limits[name]
        members = self.apart.all_members(self.apart.parts[name])
        parts = []
        if self.scope.has_users and limit.per_user:
            parts.append(self.words["user"][self.users[members.block[merged_groups]]])
        groups = groups_of(limit, self.scope)
        if columns := groups.keys(np.arange(len(groups))):
            labels = [", ".join(key) for key in zip(*map(_texts, columns.values()), strict=True)]
            parts.append(self._words(", ".join(columns), _distinct(labels))[members.group[merged_groups]])
        return [indexed(head, (part[row] for part in parts)) for row in range(len(merged_groups))]

    def _head(self, name: str) -> str:
        owner, *roles = name.split(SEPARATOR)
        return ".".join([self.heads[owner], *roles])

    def _words(self, kind: str, texts: list[str]) -> NDArray[np.object_]:
        return np.array(self.names.of(kind, texts), dtype=np.object_)


def _texts(column: pa.Array) -> list[str]:
    return list(ids.text(column).fill_null("").to_pylist())


def _distinct(labels: list[str]) -> list[str]:
    """Keys that hold commas can run together into the same label."""
    return labels if len(set(labels)) == len(labels) else [f"{at} {label}" for at, label in enumerate(labels)]
