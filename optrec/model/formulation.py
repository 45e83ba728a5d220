"""Builds the Program, and refuses the input that a model cannot be applied to."""

from dataclasses import replace

import numpy as np

from optrec.core import decimals
from optrec.core.arrays import Bools, Floats, Ints
from optrec.core.errors import InputError
from optrec.model import evaluator
from optrec.model.expression import Expression
from optrec.model.groups import Groups, groups_of
from optrec.model.model import Limit, Parameter
from optrec.model.scope import Column, Scope
from optrec.program.fields import Field, Level, Sample
from optrec.program.program import MAX_COPIES, GroupedSum, Program

MAX_BOUNDS = 50_000_000
"""The most (user, group) pairs over which one bound may vary."""
_RAW_SCORES = (
    "For ratings, logits and other raw scores, give --rescale (in Python, model.rescaled()), or calibrate them "
    "into chances of a purchase with `optrec score RECEIPTS --scores FILE --scored-at TIME`"
)


def formulate(scope: Scope) -> Program:
    """For a model that may use best(), call `optrec.solving.ideal_point.formulated`, which solves for that first."""
    model, candidates = scope.model, scope.candidates
    if scope.has_users and scope.instance.chances:
        _require_chances(scope)
    for rule in model.require:
        _require(rule, scope)
    copies = _copies(scope)
    value = _usable(model.maximize, evaluator.value(model.maximize, scope, candidates), copies, scope)
    limits = {name: _grouped_sum(limit, copies, scope) for name, limit in model.limits.items()}
    program = Program(
        candidates, np.ascontiguousarray(candidates.each(value)), copies, limits, single_block=not scope.has_users
    )
    if model.copies is not None and copies.data.max(initial=0) > MAX_COPIES:
        copies = Field(Level.ROW, program.affordable())
        problem = f"allows over {MAX_COPIES:,} units, and no limit caps them. Give a smaller number"
        _refuse(model.copies, Field(Level.ROW, copies.data > MAX_COPIES), scope, problem)
        program = replace(program, copies=copies)
    return program


def _require(rule: Expression, scope: Scope) -> None:
    level, holds = evaluator.truth(rule, scope, scope.candidates)
    if not holds.all():
        is_about_scores = {name.name for name in rule.names()} == {"score"} and "score" not in scope.model.definitions
        advice = _RAW_SCORES if is_about_scores else "Correct the value"
        _refuse(rule, Field(level, ~holds), scope, f"does not hold. {advice}")


def _require_chances(scope: Scope) -> None:
    table = scope.tables["scores"]
    score = table.numbers("score")
    if score.min(initial=0) < 0 or score.max(initial=0) > 1:
        rows = np.flatnonzero((score < 0) | (score > 1))
        problem = "score is <score>, but the scores are said to be chances, which lie within 0 to 1"
        raise table.fault(rows, f"{problem}. Leave out --chances and --horizon. {_RAW_SCORES}.")


def _refuse(expression: Expression, wrong: Field, scope: Scope, problem: str) -> None:
    """Raises an error that names the first wrong row, if there is one, and the values in it."""
    if not len(rows := np.flatnonzero(wrong.data)):
        return
    table = scope.table_at(wrong.level)
    values = []
    for name in dict.fromkeys(expression.names()):
        source = scope.find(name)
        if isinstance(source, Parameter):
            shown = source.value if isinstance(source.value, str) else decimals.shown(source.value)
            values.append(f"{name} is {shown}")
        elif isinstance(source, Column) and source.table is table and wrong.level is not Level.CONSTANT:
            values.append(f"{name} is <{name.name}>")
    subject = f"{', '.join(values)}, so " if values else ""
    message = f'{subject}"{expression.text}" ({expression.origin}) {problem}.'
    raise InputError(message) if wrong.level is Level.CONSTANT else table.fault(rows, message)


def _copies(scope: Scope) -> Field:
    model, candidates = scope.model, scope.candidates
    allowed: Bools | None = None
    if model.where is not None:
        allowed = candidates.each(evaluator.truth(model.where, scope, candidates))
    if scope.has_users and (excluded := scope.instance.excluded) is not None:
        allowed = ~excluded if allowed is None else allowed & ~excluded
    if model.copies is None:
        return Field.constant(1.0) if allowed is None else Field(Level.ROW, allowed)
    copies = evaluator.amount(model.copies, scope, candidates)
    if allowed is not None:
        copies = Field(Level.ROW, np.where(allowed, candidates.each(copies), 0))
    _refuse(model.copies, Field(copies.level, ~(copies.data >= 0)), scope, "is not 0 or more. Correct it")
    return Field(copies.level, np.floor(copies.data))


def _usable(expression: Expression, field: Field, copies: Field, scope: Scope) -> Field:
    """The field, if its numbers are finite and within range wherever a candidate may be picked."""
    if decimals.largest(field.data) < decimals.LARGEST:
        return field
    candidates = scope.candidates
    wrong = ~(abs(field.data) < decimals.LARGEST)
    matters = candidates.each(Field(field.level, wrong)) & (candidates.each(copies) > 0)
    culprit = np.zeros_like(wrong)
    culprit[candidates.each(Field(field.level, np.arange(len(wrong))))[matters]] = True
    problem = "is not a number below 1e15. Correct it, or leave such rows out with `where`"
    _refuse(expression, Field(field.level, culprit), scope, problem)
    return Field(field.level, np.where(wrong, 0.0, field.data))


def _grouped_sum(limit: Limit, copies: Field, scope: Scope) -> GroupedSum:
    groups = groups_of(limit, scope)
    weight = _usable(limit.sum, evaluator.amount(limit.sum, scope, scope.candidates), copies, scope)
    group = groups.codes(scope.candidates)
    lower, upper = (
        np.full((1, 1), absent) if bound is None else _bound(bound, absent, limit, groups, group, scope)
        for bound, absent in ((limit.min, -np.inf), (limit.max, np.inf))
    )
    return GroupedSum(weight, group, len(groups), lower, upper, shared=scope.has_users and not limit.per_user)


def _bound(bound: Expression, absent: float, limit: Limit, groups: Groups, group: Field, scope: Scope) -> Floats:
    """A limit's min or max, by block and group."""
    candidates = scope.candidates
    field = evaluator.amount(bound, scope, candidates)
    _refuse(bound, Field(field.level, np.isnan(field.data)), scope, "is not a number. Correct it")
    if field.level is Level.CONSTANT or (field.level is Level.USER and limit.per_user):
        return field.data[:, None]
    if not len(groups):
        return np.full((1, 1), absent)

    def by_key(keys: Ints, count: int) -> Floats:
        table = np.full(count + 1, absent)
        table[keys] = field.data
        keys_text = ", ".join(key.text for key in limit.per)
        problem = f"differs within a group of per = [{keys_text}]. Give each group one value, or change per"
        _refuse(bound, Field(field.level, (table[keys] != field.data) & (keys >= 0)), scope, problem)
        return table[:-1]

    every = np.arange(len(groups))
    if field.level is not Level.ROW:
        axis = groups.axes.get(field.level)
        keys = np.zeros(len(field.data), dtype=np.int64) if axis is None else axis.codes
        by_key(keys, int(keys.max()) + 1)
        return field.data[groups.examples(field.level, every)][None, :]

    blocks = len(candidates.offsets) - 1 if limit.per_user else 1
    if blocks * len(groups) > MAX_BOUNDS:
        raise bound.fault(f"it varies over more than {MAX_BOUNDS:,} groups. Solve fewer users at a time.")
    keys = candidates.each(group)
    if limit.per_user:
        keys = np.where(keys < 0, -1, candidates.spread(Field(Level.USER, np.arange(blocks))) * len(groups) + keys)
    seen = by_key(keys, blocks * len(groups)).reshape(blocks, len(groups))
    if evaluator.reads_scores(bound, scope):
        return seen  # a group with no candidates has no row to read its bound from
    users = np.arange(blocks)[:, None] if limit.per_user else groups.examples(Level.USER, every)[None, :]
    grid = Sample(users, groups.examples(Level.ITEM, every)[None, :])
    table: Floats = np.nan_to_num(
        grid.each(evaluator.amount(bound, scope, grid)), nan=absent, posinf=np.inf, neginf=-np.inf
    )
    return table
