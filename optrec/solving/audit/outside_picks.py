"""Matches a table of picks from any system to an instance's candidates."""

from typing import Any

import numpy as np

from optrec.core.arrays import Ints
from optrec.core.location import PATH_TYPES, location
from optrec.data import formula_escaping, ids
from optrec.data.instance import Instance
from optrec.data.previous import saved_picks
from optrec.data.read_options import ReadOptions
from optrec.data.reading import read_table
from optrec.data.table import Table
from optrec.model.scope import Scope
from optrec.program.program import MAX_COPIES
from optrec.solving.audit.audit import Picks, Violation, label


def read(picks: Any, options: ReadOptions | None, name: str = "picks") -> Table:
    """From a frame, a file or a result's folder."""
    if not isinstance(picks, PATH_TYPES):
        return Table.from_frame(name, picks)
    saved = saved_picks(location(picks))
    return read_table(picks, options) if saved is None else saved


def match(table: Table, scope: Scope) -> tuple[Picks, list[Violation]]:
    """The picks that are candidates, with repeats added up, and a violation for each that is not."""
    table.require(*(("user", "item") if scope.has_users else ("item",)))
    quantity = table.numbers("quantity") if "quantity" in table else np.ones(len(table))
    wrong = np.flatnonzero((quantity < 0) | (quantity > MAX_COPIES) | (quantity != np.rint(quantity)))
    if len(wrong):
        raise table.fault(wrong, "quantity is <quantity>. Write a whole number of units, 0 or more.")
    table = table.take(np.flatnonzero(quantity))
    quantity = quantity[quantity != 0]
    item = positions(table, "item", scope.instance)
    user = positions(table, "user", scope.instance) if scope.has_users else np.zeros_like(item)
    candidate = candidates(table, user, item, scope)
    violations = []
    for row in np.flatnonzero(candidate < 0).tolist():
        subject = f"item {label(scope, 'item', item[row])!r}"
        if scope.has_users:
            problem = f"{subject} is not among this user's candidates"
        else:
            problem = f"{subject} has no option {str(table.cell('option', row))!r}"
        violations.append(Violation("candidate", label(scope, "user", user[row]) if scope.has_users else None, problem))
    distinct, place = np.unique(candidate[candidate >= 0], return_inverse=True)
    units = np.bincount(place, quantity[candidate >= 0], len(distinct)).astype(np.int64)
    return Picks(distinct, scope.candidates.some(distinct), units), violations


def positions(table: Table, key: str, instance: Instance) -> Ints:
    position = instance.positions(table, key)
    if position.min(initial=0) >= 0:
        return position
    unguarded = Table(table.source, {key: formula_escaping.unguarded(ids.text(table.columns[key]))}, table.lines)
    return instance.known(unguarded, key)


def candidates(table: Table, user: Ints, item: Ints, scope: Scope) -> Ints:
    """The candidate that each row of picks names, or -1."""
    instance = scope.instance
    item_count = len(scope.tables["items"])
    known = instance.pair_keys() if scope.has_users else instance.item_of(np.arange(item_count))
    keys = user * item_count + item
    if option_column := scope.option_column:
        table.require("option")
        codes, options = option_column.table.labels("option")
        column = formula_escaping.unguarded(ids.text(table.columns["option"]))
        option = ids.find(column, options)
        option[(option < 0) & ~ids.is_blank(column)] = len(options)
        known = known * (len(options) + 2) + codes + 1
        keys = keys * (len(options) + 2) + option + 1
    place = np.minimum(np.searchsorted(known, keys), len(known) - 1)
    return np.where(known[place] == keys, place, -1)
