"""Evaluates an expression that has one value for each group, such as a limit's min."""

import numpy as np

from optrec.core.arrays import Floats, Ints
from optrec.model import evaluator
from optrec.model.expression import Expression
from optrec.model.group_rule import GroupRule
from optrec.model.groups import Groups
from optrec.model.refusals import refuse
from optrec.model.scope import Scope
from optrec.program.fields import Field, Level, Sample

MAX_BOUNDS = 50_000_000
"""The most (user, group) pairs over which one bound may vary."""


def bound_table(
    bound: Expression, absent: float, rule: GroupRule, groups: Groups, group: Field, scope: Scope
) -> Floats:
    """By block and group. `absent` stands in for a group that has no row to read the value from."""
    candidates = scope.candidates
    needed = groups.grouped_rows()
    if needed:
        needed[Level.ROW] = np.flatnonzero(candidates.each(group) >= 0)
    field = evaluator.amount(bound, scope, candidates, needed)
    is_wrong = np.isnan(field.data)
    if field.level in needed:
        is_wrong &= np.isin(np.arange(len(is_wrong)), needed[field.level])
    refuse(bound, Field(field.level, is_wrong), scope, "is not a number. Correct it")
    if field.level is Level.CONSTANT or (field.level is Level.USER and rule.per_user):
        return field.data[:, None]
    if not len(groups):
        return np.full((1, 1), absent)

    def by_key(keys: Ints, count: int) -> Floats:
        table = np.full(count + 1, absent)
        table[keys] = field.data
        keys_text = ", ".join(key.text for key in rule.per)
        problem = f"differs within a group of per = [{keys_text}]. Give each group one value, or change per"
        refuse(bound, Field(field.level, (table[keys] != field.data) & (keys >= 0)), scope, problem)
        return table[:-1]

    every = np.arange(len(groups))
    if field.level is not Level.ROW:
        axis = groups.axes.get(field.level)
        keys = np.zeros(len(field.data), dtype=np.int64) if axis is None else axis.codes
        by_key(keys, int(keys.max()) + 1)
        return field.data[groups.examples(field.level, every)][None, :]

    blocks = len(candidates.offsets) - 1 if rule.per_user else 1
    if blocks * len(groups) > MAX_BOUNDS:
        raise bound.fault(f"it varies over more than {MAX_BOUNDS:,} groups. Solve fewer users at a time.")
    keys = candidates.each(group)
    if rule.per_user:
        keys = np.where(keys < 0, -1, candidates.spread(Field(Level.USER, np.arange(blocks))) * len(groups) + keys)
    seen = by_key(keys, blocks * len(groups)).reshape(blocks, len(groups))
    if evaluator.reads_scores(bound, scope):
        return seen  # a group with no candidates has no row to read its bound from
    users = np.arange(blocks)[:, None] if rule.per_user else groups.examples(Level.USER, every)[None, :]
    grid = Sample(users, groups.examples(Level.ITEM, every)[None, :])
    table: Floats = np.nan_to_num(
        grid.each(evaluator.amount(bound, scope, grid, needed)), nan=absent, posinf=np.inf, neginf=-np.inf
    )
    return table
