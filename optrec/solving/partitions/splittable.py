"""Whether solving partition by partition gives the answer that solving all at once would."""

from optrec.data.instance import Instance
from optrec.model.evaluator import is_in_catalogue
from optrec.model.expression import SUMMARIES, Call, Name, Node, calls_in, is_user, names_in
from optrec.model.limit import Limit
from optrec.model.model import Model
from optrec.model.scope import Scope, UnknownName, levels_of
from optrec.model.term import Term
from optrec.program.fields import Level


def splittable(instance: Instance, model: Model) -> bool:
    """True if nothing in the model looks across users, except shared limits on items."""
    if model.candidates != "scores" or not instance.score_rows:
        return False
    scope = Scope.for_names(instance, model)
    calls = (call for expression in model.expressions() for call in calls_in(expression.tree))
    try:
        across = any(_looks_across_users(call, scope) for call in calls)
        if across:
            return False
        return all(_term_splits(term, scope) for term in model.terms.values()) and all(
            _splits(limit, scope) for limit in model.limits.values()
        )
    except UnknownName:  # every partition says what is wrong, and sooner than the whole would
        return True


def _looks_across_users(call: Call, scope: Scope) -> bool:
    if call.operation == "scaled" or (call.operation in SUMMARIES and not call.per_user):
        return not is_in_catalogue(call, scope)
    return call.operation == "total"


def _splits(limit: Limit, scope: Scope) -> bool:
    keys = [key.tree for key in limit.per if not is_user(key.tree)]
    bounds = [bound.tree for bound in (limit.min, limit.max) if bound]
    if not limit.per_user and not limit.kind.adds_over_users:
        return False
    if not limit.per_user and any(_goes_by_user(node, scope) for node in keys + bounds):
        return False
    # A floor binds every group that any user has, and a partition sees only its own users' groups.
    return limit.min is None or not any(_is_from_scores(key, scope) for key in keys)


def _term_splits(term: Term, scope: Scope) -> bool:
    """An empty group may add something too, so the groups must not depend on which users there are."""
    keys = [key.tree for key in term.per if not is_user(key.tree)]
    return term.per_user and not any(_is_from_scores(key, scope) for key in keys)


def _is_from_scores(key: Node, scope: Scope) -> bool:
    return Level.ROW in levels_of(scope.find(key)) if isinstance(key, Name) else _goes_by_user(key, scope)


def _goes_by_user(node: Node, scope: Scope) -> bool:
    solves = any(call.operation == "best" for call in calls_in(node))
    return solves or any(levels_of(scope.find(name)) - {Level.ITEM} for name in names_in(node))
