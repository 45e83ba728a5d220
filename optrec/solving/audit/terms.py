"""The exact value of a term, from its expression as it is written."""

import numpy as np

from optrec.core.arrays import Bools, Floats, Ints
from optrec.model import evaluator
from optrec.model.expression import Call, Node
from optrec.model.scope import Scope
from optrec.model.term import PICKED, Term, depends_on_picks
from optrec.program.fields import Sample
from optrec.solving.audit.listing import Keys
from optrec.solving.audit.summing import sums_against


def term_values(term: Term, scope: Scope, rows: Sample, quantity: Ints, served: Bools) -> tuple[Ints, Floats]:
    """For each group that matters, its user (or 0 if the term is not per user) and what it adds."""
    keys = Keys.of(term, scope)
    key = keys.of_rows(rows)
    inside = key >= 0
    adds_if_empty = term.value.with_tree(Call("!=", (_with_no_picks(term.value.tree), 0.0)))
    listed, place = keys.listed(key[inside], served, [adds_if_empty])
    anything = np.full(len(listed), np.inf)
    is_known = np.ones(len(listed), dtype=np.bool_)

    def value(node: Node) -> Floats:
        if not isinstance(node, Call) or not depends_on_picks(node):
            found = keys.values(term.value.with_tree(node), np.nan, listed)
            is_known[np.isnan(found)] = False  # the group has no row to read a name from
            return found
        if node.operation == PICKED:
            weight = rows.each(evaluator.amount(term.value.with_tree(node.arguments[0]), scope, rows))
            return sums_against(weight[inside], quantity[inside], place, -anything, anything).total
        return evaluator.operate(node.operation, *map(value, node.arguments))

    values = value(term.value.tree)
    return keys.split(listed)[0], np.where(is_known, values, 0.0)


def _with_no_picks(node: Node) -> Node:
    if not isinstance(node, Call) or not depends_on_picks(node):
        return node
    return 0.0 if node.operation == PICKED else Call(node.operation, tuple(map(_with_no_picks, node.arguments)))
