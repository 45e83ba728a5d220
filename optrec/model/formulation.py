"""Builds the Program of a model over an instance."""

from dataclasses import replace
from typing import Any

import numpy as np

from optrec.core import decimals
from optrec.core.arrays import Bools, Floats
from optrec.core.errors import InputError
from optrec.model import evaluator
from optrec.model.bounds import bound_table
from optrec.model.expression import Expression, Node
from optrec.model.group_rule import GroupRule
from optrec.model.groups import groups_of
from optrec.model.limit import Limit
from optrec.model.model import POSITIONS
from optrec.model.refusals import check_requirements, refuse, usable
from optrec.model.scope import Scope
from optrec.model.term import Term, TermContext
from optrec.program.builder import qualified
from optrec.program.fields import Field, Level
from optrec.program.grouped import Grouped
from optrec.program.limits import GroupedLimit
from optrec.program.program import MAX_COPIES, Program
from optrec.program.rank_weights import RankWeights


def formulate(scope: Scope) -> Program:
    """The scope must know the value of any best(). `optrec.solving.problem.Problem` solves for that first."""
    model = scope.model
    check_requirements(scope, model.require)
    copies = _copies(scope)
    value = unit_values(scope, copies)
    limits = {name: _limit(limit, copies, scope) for name, limit in scope.limits.items()}
    terms: dict[str, Grouped] = {name: limit for name, limit in limits.items() if limit.is_soft}
    for term in model.terms.values():
        terms |= _term(term, copies, scope)
    if model.positions:
        ranked = RankWeights(value=Field(Level.ROW, value), weights=model.positions, group=Field.constant(0), groups=1)
        terms[qualified(POSITIONS, "rank")] = ranked
        value = np.zeros(len(value))
    hard = {name: limit for name, limit in limits.items() if not limit.is_soft}
    program = Program(scope.candidates, value, copies, hard, not scope.has_users, terms, _pack(scope, copies))
    if model.copies is not None and copies.data.max(initial=0) > MAX_COPIES:
        copies = Field(Level.ROW, program.affordable())
        problem = f"allows over {MAX_COPIES:,} units, and no limit caps them. Give a smaller number"
        refuse(model.copies, Field(Level.ROW, copies.data > MAX_COPIES), scope, problem)
        program = replace(program, copies=copies)
    return program


def unit_values(scope: Scope, copies: Field) -> Floats:
    """What one unit of each candidate is worth."""
    maximize = scope.model.maximize
    value = usable(maximize, evaluator.value(maximize, scope, scope.candidates), copies, scope)
    return np.ascontiguousarray(scope.candidates.each(value))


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
    refuse(model.copies, Field(copies.level, ~(copies.data >= 0)), scope, "is not 0 or more. Correct it")
    return Field(copies.level, np.floor(copies.data))


def _pack(scope: Scope, copies: Field) -> Field:
    model = scope.model
    if model.pack is None:
        return Field.constant(1.0)
    if model.copies is None:
        raise model.pack.fault('a model with packs must say how many units may be picked. Add copies = "...".')
    pack = usable(model.pack, evaluator.amount(model.pack, scope, scope.candidates), copies, scope, otherwise=1.0)
    is_wrong = (pack.data < 1) | (pack.data != np.rint(pack.data))
    refuse(model.pack, Field(pack.level, is_wrong), scope, "is not a whole number from 1. Correct it")
    return pack


class _Frame:
    """The groups of a limit or a term, and the tables by group that go with them."""

    def __init__(self, rule: GroupRule, scope: Scope) -> None:
        self.rule = rule
        self.scope = scope
        self.groups = groups_of(rule, scope)
        self.group = self.groups.codes(scope.candidates)
        shared = scope.has_users and not rule.per_user
        self.common: dict[str, Any] = {"group": self.group, "groups": len(self.groups), "shared": shared}

    def table(self, expression: Expression | None, absent: float) -> Floats:
        if expression is None:
            return np.full((1, 1), absent)
        return bound_table(expression, absent, self.rule, self.groups, self.group, self.scope)


def _limit(limit: Limit, copies: Field, scope: Scope) -> GroupedLimit:
    frame = _Frame(limit, scope)
    formulated = limit.kind.formulate(
        limit.operand,
        scope,
        copies,
        lower=frame.table(limit.min, -np.inf),
        upper=frame.table(limit.max, np.inf),
        penalty=limit.penalty and _penalty(limit.penalty, frame),
        priority=limit.priority,
        or_none=np.ones((1, 1), dtype=np.bool_) if limit.or_none else None,
        **frame.common,
    )
    if (limit.is_soft or limit.or_none) and not formulated.has_measurable_misses:
        raise InputError(f"The limit {limit.name} is soft or has or_none, so its bounds must be within 1e15 of 0.")
    return formulated


def _penalty(penalty: Expression, frame: _Frame) -> Floats:
    table = frame.table(penalty, 0.0)
    if not (table.min(initial=0) >= 0 and table.max(initial=0) < decimals.LARGEST):
        raise penalty.fault("it must be from 0 to 1e15 in every group. For a limit that must hold, leave it out.")
    return table


def _term(term: Term, copies: Field, scope: Scope) -> dict[str, Grouped]:
    """It has a part for each `picked` that it uses, and each kind of function."""
    by_kind = term.summands_by_kind()
    frame = _Frame(term, scope)

    def by_candidate(node: Node) -> Field:
        weight = term.value.with_tree(node)
        return usable(weight, evaluator.amount(weight, scope, scope.candidates), copies, scope)

    context = TermContext(
        term.value, lambda node: frame.table(term.value.with_tree(node), np.nan), by_candidate, frame.common
    )
    parts = [part for kind, summands in by_kind.items() for part in kind.formulate(summands, context)]
    return {qualified(term.name, str(number) if number else ""): part for number, part in enumerate(parts)}
