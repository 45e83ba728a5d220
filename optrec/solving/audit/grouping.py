"""The audit's own grouping of rows by a limit's `per`.

`optrec.model.groups` does the same for the solvers. This is written a second time on purpose, and shares no code with
it, so that a fault there cannot also hide itself here. Both number the groups in the order of their keys.
"""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from optrec.core.arrays import Ints
from optrec.data import ids
from optrec.model.evaluator import key_column
from optrec.model.group_rule import GroupRule
from optrec.model.scope import Column, Scope
from optrec.program.fields import Level, Sample


@dataclass(frozen=True, eq=False)
class _TableKeys:
    """The key columns that come from one table, and their distinct combinations."""

    columns: list[Column]
    number: Ints
    """Of each table row's combination, or -1 if one of its keys is blank."""
    row: Ints
    """A table row for each combination."""

    @classmethod
    def of(cls, columns: list[Column]) -> _TableKeys:
        size = len(columns[0].table)
        is_by_id = [column.name for column in columns] in (["user"], ["item"])
        if is_by_id and "option" not in columns[0].table:  # the ids are then distinct, and in order
            return cls(columns, np.arange(size), np.arange(size))
        number = np.zeros(size, dtype=np.int64)
        for column in columns:
            code, names = column.table.labels(column.name)
            is_keyed = (number >= 0) & (code >= 0)
            number[is_keyed] = pd.factorize(number[is_keyed] * len(names) + code[is_keyed], sort=True)[0]
            number[~is_keyed] = -1
        keyed = np.flatnonzero(number >= 0)
        row = np.zeros(number.max(initial=-1) + 1, dtype=np.int64)
        row[number[keyed]] = keyed
        return cls(columns, number, row)


@dataclass(frozen=True, eq=False)
class Grouping:
    """A group for every combination of the keys. A per-user limit has these groups for each user."""

    tables: dict[Level, _TableKeys]

    @classmethod
    def of(cls, rule: GroupRule, scope: Scope) -> Grouping:
        columns = [key_column(key, scope) for key in rule.per]
        levels = (Level.ITEM, Level.ROW) if rule.per_user else (Level.USER, Level.ITEM, Level.ROW)
        by_level = {level: [column for column in columns if column.level is level] for level in levels}
        return cls({level: _TableKeys.of(some) for level, some in by_level.items() if some})

    def __len__(self) -> int:
        return math.prod(len(keys.row) for keys in self.tables.values())

    def group_of(self, rows: Sample) -> Ints:
        """Each row's group, or -1 if it is in none."""
        positions = {Level.USER: rows.user, Level.ITEM: rows.item, Level.ROW: rows.candidate}
        group = np.zeros(len(rows.item), dtype=np.int64)
        for level, keys in self.tables.items():
            number = keys.number[positions[level]]
            group = np.where(np.minimum(group, number) < 0, -1, group * len(keys.row) + number)
        return group

    def rows_in(self, level: Level, groups: Ints) -> Ints:
        """For each of these groups, a row of the users, items or scores that has its keys."""
        for other in reversed(self.tables):
            groups, number = np.divmod(groups, max(len(self.tables[other].row), 1))
            if other is level:
                return self.tables[level].row[number]
        return np.zeros_like(groups)

    def keys(self, groups: Ints) -> dict[str, pa.Array]:
        """The keys of these groups, as columns."""
        found: dict[str, pa.Array] = {}
        for level, keys in self.tables.items():
            rows = self.rows_in(level, groups)
            found |= {column.name: column.table.columns[column.name].take(rows) for column in keys.columns}
        return found

    def label(self, group: int) -> str:
        """Names a group for a message: "category 'Tea'"."""
        return ", ".join(f"{name} {ids.text(key)[0].as_py()!r}" for name, key in self.keys(np.array([group])).items())

    def uncovered(self) -> list[tuple[Level, int, list[str]]]:
        """For each table that has rows in no group: how many, and the keys of which one is blank."""
        counts = {level: int((keys.number < 0).sum()) for level, keys in self.tables.items()}
        return [
            (level, count, [column.name for column in self.tables[level].columns])
            for level, count in counts.items()
            if count
        ]
