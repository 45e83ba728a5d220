"""The groups of a limit or term that the audit must look at, and the value of an expression in each."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from optrec.core.arrays import Bools, Floats, Ints, distinct_keys
from optrec.model import evaluator
from optrec.model.expression import Expression
from optrec.model.group_rule import GroupRule
from optrec.model.scope import Scope
from optrec.program.fields import Field, Level, Sample
from optrec.solving.audit.grouping import Grouping

_NO_ROWS = dict.fromkeys(Level, np.zeros(0, dtype=np.int64))


@dataclass(frozen=True, eq=False)
class Keys:
    """A key is a user (if the rule is per user) and a group, as one number."""

    rule: GroupRule
    groups: Grouping
    scope: Scope

    @classmethod
    def of(cls, rule: GroupRule, scope: Scope) -> Self:
        return cls(rule, Grouping.of(rule, scope), scope)

    def of_rows(self, rows: Sample) -> Ints:
        """Each row's key, or -1 if it is in no group."""
        group = self.groups.group_of(rows)
        return np.where(group < 0, -1, rows.user * len(self.groups) + group) if self.rule.per_user else group

    def split(self, keys: Ints) -> tuple[Ints, Ints]:
        """Their users and groups. The user is 0 if the rule is not per user."""
        return np.divmod(keys, max(len(self.groups), 1))

    def listed(self, keys: Ints, served: Bools, matters_if_empty: list[Expression]) -> tuple[Ints, Ints]:
        """The keys to look at, in order, and the place of each given key among them.

        For a rule that is per user, they are those given, and served users' other groups for which a condition holds.
        """
        if not self.rule.per_user:
            return np.arange(len(self.groups)), keys
        if not self.groups.tables:
            return np.flatnonzero(served), (np.cumsum(served) - 1)[keys]
        empty = [self._where(condition, served) for condition in matters_if_empty]
        listed, place = distinct_keys(np.concatenate([keys, *empty]))
        return listed, place[: len(keys)]

    def values(self, expression: Expression | None, absent: float, keys: Ints) -> Floats:
        """`absent` stands in if there is no expression, and for a group that has no row to read it from."""
        if expression is None:
            return np.full(len(keys), absent)
        if not evaluator.reads_scores(expression, self.scope):
            user, group = self.split(keys)
            user = user if self.rule.per_user else self.groups.rows_in(Level.USER, group)
            rows = Sample(user, self.groups.rows_in(Level.ITEM, group))
            return rows.each(self._amount(expression, rows))
        rows = self._every_row()
        known, first = np.unique(self.of_rows(rows), return_index=True)
        if not len(known):
            return np.full(len(keys), absent)
        place = np.minimum(np.searchsorted(known, keys), len(known) - 1)
        return np.where(known[place] == keys, rows.each(self._amount(expression, rows))[first[place]], absent)

    def _where(self, condition: Expression, served: Bools) -> Ints:
        """The keys of the served users' groups for which it holds."""
        if evaluator.reads_scores(condition, self.scope):
            rows = self._every_row()
            keys = self.of_rows(rows)
            return keys[(rows.each(self._amount(condition, rows)) > 0) & (keys >= 0) & served[rows.user]]
        groups = len(self.groups)
        users = np.flatnonzero(served)[:, None]
        grid = Sample(users, self.groups.rows_in(Level.ITEM, np.arange(groups)[None, :]))
        holds = np.atleast_2d(grid.spread(self._amount(condition, grid)) > 0)
        some = np.flatnonzero(np.broadcast_to(holds.any(axis=0), groups))
        return np.asarray((users * groups + some)[np.broadcast_to(holds, (len(users), groups))[:, some]])

    def _every_row(self) -> Sample:
        return self.scope.candidates.some(np.arange(len(self.scope.candidates)))

    def _amount(self, expression: Expression, rows: Sample) -> Field:
        """Formulating has refused an empty cell in any row that is in a group, so none is refused here."""
        return evaluator.amount(expression, self.scope, rows, _NO_ROWS if self.groups.uncovered() else None)
