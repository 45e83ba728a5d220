"""The pairs table: facts about two items, and the rules between them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow.compute as pc

from optrec.core.arrays import Bools, Ints
from optrec.core.errors import InputError, suggest
from optrec.data import ids
from optrec.data.table import Table

NEEDS = "needs"
CONFLICTS = "conflicts"
RULES = (NEEDS, CONFLICTS)
MAX_RULES_PER_ITEM = 1_000


@dataclass(frozen=True, eq=False)
class ItemPairs:
    """An item is given as its row in the items table or, if it has options, as the first of its rows."""

    table: Table
    item: Ints
    other: Ints
    """Both by row of the table."""
    needs: Ints
    """Each distinct rule, as a row of (item, other), in order."""
    conflicts: Ints
    """Likewise, with the lower item first."""

    @classmethod
    def of(cls, table: Table, item: Ints, other: Ints) -> Self:
        if len(same := np.flatnonzero(item == other)):
            raise table.fault(same, "other is the item itself. Name two different items, or remove the row.")
        is_need, is_conflict = _rules(table)
        both = np.column_stack([item, other])
        pairs = cls(table, item, other, _distinct(both[is_need]), _distinct(np.sort(both[is_conflict], axis=1)))
        pairs._refuse_too_many_rules()
        return pairs

    @property
    def has_rules(self) -> bool:
        return len(self.needs) + len(self.conflicts) > 0

    def _refuse_too_many_rules(self) -> None:
        """Any number of items may need the same one, as that takes a single constraint."""
        count = np.bincount(np.concatenate([self.conflicts.ravel(), self.needs[:, 0]]))
        if count.max(initial=0) <= MAX_RULES_PER_ITEM:
            return
        busiest = count.argmax()
        row = int(np.argmax((self.item == busiest) | (self.other == busiest)))
        label = self.table.cell("item" if self.item[row] == busiest else "other", row)
        raise InputError(
            f"{self.table.source}: the item {str(label)!r} has {count[busiest]:,} rules, and the most is "
            f"{MAX_RULES_PER_ITEM:,}. For one of a group at most, give the items a column, and a limit per that column."
        )


def _distinct(pairs: Ints) -> Ints:
    size = int(pairs.max(initial=0)) + 1
    return np.column_stack(np.divmod(np.unique(pairs[:, 0] * size + pairs[:, 1]), size))


def _rules(table: Table) -> tuple[Bools, Bools]:
    """Which rows say `needs`, and which say `conflicts`."""
    if "rule" not in table:
        _refuse_rules_under_another_header(table)
        return np.zeros(len(table), dtype=np.bool_), np.zeros(len(table), dtype=np.bool_)
    codes, names = table.labels("rule")
    words = pc.utf8_lower(ids.text(names)).to_pylist()
    wrong = np.flatnonzero(np.isin(codes, [code for code, word in enumerate(words) if word not in RULES]))
    if len(wrong):
        word = words[codes[wrong[np.argmin(table.lines[wrong])]]]
        raise table.fault(wrong, f"rule is <rule>, which is no rule. {suggest(word, RULES)}")
    word_by_row = np.array([*words, ""])[codes]
    return word_by_row == NEEDS, word_by_row == CONFLICTS


def _refuse_rules_under_another_header(table: Table) -> None:
    """They would otherwise be passed over."""
    for name, column in table.columns.items():
        if name in ("item", "other") or column.type != "large_string":
            continue
        words = pc.utf8_lower(ids.text(pc.unique(column))).drop_null().to_pylist()
        if {word.removesuffix("s") for word in words} & {rule.removesuffix("s") for rule in RULES}:
            raise InputError(f"{table.source}: {name} seems to hold rules. Call it rule, or give --column rule={name}.")
