"""The groups of a limit: every combination of the keys in its `per`."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from optrec.core.arrays import Ints
from optrec.data import ids
from optrec.model import evaluator
from optrec.model.expression import Expression, is_user
from optrec.model.group_rule import GroupRule
from optrec.model.scope import Column, Scope, aligned
from optrec.model.summaries import combined
from optrec.program.fields import Field, Level, Rows


@dataclass(frozen=True, eq=False)
class Axis:
    """The distinct combinations of the keys that one table holds."""

    columns: tuple[Column, ...]
    codes: Ints
    """Each table row's combination, or -1 if one of its keys is blank."""
    examples: Ints
    """A table row for each combination."""


@dataclass(frozen=True, eq=False)
class Groups:
    """The product of up to three axes: keys from users, from items and from scores.

    A per-user limit has these groups for each user, so `user` itself is no axis of it.
    """

    axes: dict[Level, Axis]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(axis.examples) for axis in self.axes.values())

    def __len__(self) -> int:
        return int(np.prod(self.shape))

    def codes(self, rows: Rows) -> Field:
        """Each row's group, or -1 if it is in none."""
        if not self.axes:
            return Field.constant(0)
        level, (codes, *others) = aligned([a.columns[0].field(a.codes, rows) for a in self.axes.values()], rows)
        for other, size in zip(others, self.shape[1:], strict=True):
            codes = np.where((codes < 0) | (other < 0), -1, codes * size + other)
        return Field(level, codes)

    def examples(self, level: Level, groups: Ints) -> Ints:
        """A user, item or candidate that has the keys of each of these groups."""
        if level not in self.axes:
            return np.zeros_like(groups)
        position = np.unravel_index(groups, self.shape)[list(self.axes).index(level)]
        return self.axes[level].examples[position]

    def keys(self, groups: Ints) -> dict[str, pa.Array]:
        """The keys of these groups, as columns."""
        return {
            column.name: column.table.columns[column.name].take(self.examples(level, groups))
            for level, axis in self.axes.items()
            for column in axis.columns
        }

    def grouped_rows(self) -> dict[Level, Ints]:
        """For each table that has rows in no group, those that are in one."""
        return {level: np.flatnonzero(axis.codes >= 0) for level, axis in self.axes.items() if (axis.codes < 0).any()}

    def label(self, group: int) -> str:
        """Names a group for a message: "category 'Tea'"."""
        keys = self.keys(np.array([group]))
        return ", ".join(f"{name} {ids.text(key)[0].as_py()!r}" for name, key in keys.items())


def groups_of(rule: GroupRule, scope: Scope) -> Groups:
    columns = [_key_column(key, scope) for key in rule.per]
    axes = {}
    for level in (Level.USER, Level.ITEM, Level.ROW):
        keys = tuple(column for column in columns if column.level is level)
        if keys and not (level is Level.USER and rule.per_user):
            axes[level] = _axis(keys)
    return Groups(axes)


def _key_column(key: Expression, scope: Scope) -> Column:
    if is_user(key.tree) and not scope.has_users:
        raise key.fault('a model with candidates = "items" has no users. Leave "user" out.')
    return evaluator.key_column(key, scope)


def _axis(columns: tuple[Column, ...]) -> Axis:
    if len(columns) == 1 and columns[0].name in ("user", "item") and "option" not in columns[0].table:
        every = np.arange(len(columns[0].table))
        return Axis(columns, every, every)
    codes, names = columns[0].table.labels(columns[0].name)
    count = len(names)
    for column in columns[1:]:
        other, names = column.table.labels(column.name)
        codes, count = combined(codes, other, len(names))
    examples = np.zeros(count + 1, dtype=np.int64)
    examples[codes] = np.arange(len(codes))
    return Axis(columns, codes, examples[:-1])
