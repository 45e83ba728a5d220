"""Refuses the input that a model cannot be applied to, and names the row."""

from collections.abc import Iterable

import numpy as np

from optrec.core import decimals
from optrec.core.errors import InputError
from optrec.model import evaluator
from optrec.model.expression import Expression
from optrec.model.model import Parameter
from optrec.model.scope import Column, Scope
from optrec.program.fields import Field, Level

_RAW_SCORES = (
    "For ratings, logits and other raw scores, give --rescale (in Python, model.rescaled()), or calibrate them "
    "into chances of a purchase with `optrec score RECEIPTS --scores FILE --scored-at TIME`"
)


def check_requirements(scope: Scope, rules: Iterable[Expression]) -> None:
    if scope.has_users and scope.instance.chances:
        _require_chances(scope)
    for rule in rules:
        _require(rule, scope)


def _require(rule: Expression, scope: Scope) -> None:
    level, holds = evaluator.truth(rule, scope, scope.candidates)
    if not holds.all():
        is_about_scores = {name.name for name in rule.names()} == {"score"} and "score" not in scope.model.definitions
        advice = _RAW_SCORES if is_about_scores else "Correct the value"
        refuse(rule, Field(level, ~holds), scope, f"does not hold. {advice}")


def _require_chances(scope: Scope) -> None:
    table = scope.tables["scores"]
    score = table.numbers("score")
    if score.min(initial=0) < 0 or score.max(initial=0) > 1:
        rows = np.flatnonzero((score < 0) | (score > 1))
        problem = "score is <score>, but the scores are said to be chances, which lie within 0 to 1"
        raise table.fault(rows, f"{problem}. Leave out --chances and --horizon. {_RAW_SCORES}.")


def refuse(expression: Expression, wrong: Field, scope: Scope, problem: str) -> None:
    """Raises an error that names the first wrong row, if there is one, and the values in it."""
    rows = np.flatnonzero(wrong.data)
    if not len(rows):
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


def usable(expression: Expression, field: Field, copies: Field, scope: Scope, otherwise: float = 0.0) -> Field:
    """The field, if its numbers are finite and within range wherever a candidate may be picked."""
    if decimals.largest(field.data) < decimals.LARGEST:
        return field
    candidates = scope.candidates
    wrong = ~(abs(field.data) < decimals.LARGEST)
    matters = candidates.each(Field(field.level, wrong)) & (candidates.each(copies) > 0)
    culprit = np.zeros_like(wrong)
    culprit[candidates.each(Field(field.level, np.arange(len(wrong))))[matters]] = True
    problem = "is not a number below 1e15. Correct it, or leave such rows out with `where`"
    refuse(expression, Field(field.level, culprit), scope, problem)
    return Field(field.level, np.where(wrong, otherwise, field.data))
