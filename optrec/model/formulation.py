"""Builds the Program of a model over an instance."""

from dataclasses import replace

import numpy as np

from optrec.core.arrays import Bools, Floats
from optrec.model import evaluator
from optrec.model.bounds import bound_table
from optrec.model.groups import groups_of
from optrec.model.limit import Limit
from optrec.model.refusals import check_requirements, refuse, usable
from optrec.model.scope import Scope
from optrec.program.fields import Field, Level
from optrec.program.limits import GroupedLimit
from optrec.program.program import MAX_COPIES, Program


def formulate(scope: Scope) -> Program:
    """The scope must know the value of any best(). `optrec.solving.problem.Problem` solves for that first."""
    model = scope.model
    check_requirements(scope, model.require)
    copies = _copies(scope)
    value = unit_values(scope, copies)
    limits = {name: _limit(limit, copies, scope) for name, limit in model.limits.items()}
    program = Program(scope.candidates, value, copies, limits, single_block=not scope.has_users)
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


def _limit(limit: Limit, copies: Field, scope: Scope) -> GroupedLimit:
    groups = groups_of(limit, scope)
    group = groups.codes(scope.candidates)
    lower, upper = (
        np.full((1, 1), absent) if bound is None else bound_table(bound, absent, limit, groups, group, scope)
        for bound, absent in ((limit.min, -np.inf), (limit.max, np.inf))
    )
    shared = scope.has_users and not limit.per_user
    return limit.kind.formulate(
        limit.operand, scope, copies, group=group, groups=len(groups), shared=shared, lower=lower, upper=upper
    )
