"""Named expressions. Each is written out wherever its name stands, so no later stage need know of them."""

from collections.abc import Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from optrec.core.errors import InputError
from optrec.model.expression import MAX_DEPTH, Call, Expression, Name, Node, names_in, parse, refuse_too_large

FIGURES = ("price", "cost", "profit", "score")
"""What summaries and analyses report of a pick, whether or not the model uses them."""
NET_PRICE = "net_price"
"""The definition of what the customer pays, if that is not `price`."""
BASELINE = "baseline"
"""The column with the chance of a sale if the item is not picked."""


def meanings(definitions: Mapping[str, Expression]) -> dict[Name, Node]:
    """What each defined name stands for, in terms of columns and parameters alone."""
    uses = {
        name: [used.name for used in names_in(expression.written) if not used.table and used.name in definitions]
        for name, expression in definitions.items()
    }
    try:
        order = list(TopologicalSorter(uses).static_order())
    except CycleError as error:
        circle = error.args[1][::-1]
        advice = f"Rename it, or name the column with its table, as in items.{circle[0]}."
        raise definitions[circle[0]].fault(f"it is defined by itself ({' uses '.join(circle)}). {advice}") from None
    found: dict[Name, Node] = {}
    for name in order:
        found[Name(name)] = written_out(definitions[name], found).tree
    return found


def redefined_figures(definitions: Mapping[str, Expression]) -> dict[str, Expression]:
    """Those of the FIGURES that are not just the columns of their names. A lower price comes out of the profit."""
    found = {name: parse(name, definitions[name].origin) for name in FIGURES if name in definitions}
    if net := definitions.get(NET_PRICE):
        found |= {"price": parse(NET_PRICE, net.origin), "profit": parse(f"profit - (price - {NET_PRICE})", net.origin)}
    meaning = meanings(definitions) if found else {}
    return {name: written_out(expression, meaning) for name, expression in found.items()}


def written_out(expression: Expression, meaning: Mapping[Name, Node]) -> Expression:
    """The expression, with each defined name replaced by what it stands for."""

    def put_in(node: Node) -> Node:
        if isinstance(node, Call):
            return Call(node.operation, tuple(map(put_in, node.arguments)), tuple(map(put_in, node.per)))
        return meaning.get(node, node) if isinstance(node, Name) else node

    if not any(name in meaning for name in names_in(expression.written)):
        return expression
    whole = replace(expression, tree=put_in(expression.written))
    try:
        refuse_too_large(whole)
        if _depth(whole.tree) > MAX_DEPTH:
            raise InputError(f"it nests more than {MAX_DEPTH} deep once written out. Move part into a column.")
    except InputError as error:
        raise expression.fault(str(error)) from None
    return whole


def _depth(node: Node) -> int:
    return 1 + max(map(_depth, node.parts)) if isinstance(node, Call) else 0
