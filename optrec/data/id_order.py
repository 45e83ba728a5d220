"""Puts a table in the order of its ids, which must be filled in and must not repeat."""

import numpy as np

from optrec.core.arrays import Ints, rising, run_starts
from optrec.core.errors import InputError
from optrec.data import ids
from optrec.data.table import Labels, Table


def refuse_empty(table: Table) -> None:
    if not len(table):
        raise InputError(f"{table.source}: there are no rows. Add some below the header.")


def id_labels(table: Table, key: str) -> Labels:
    """The labels of an id column, which must have no blanks."""
    labels = table.labels(key)
    if len(blank := np.flatnonzero(labels.codes < 0)):
        raise table.fault(blank, f"{key} is empty. Fill in an id, or remove the row.")
    return labels


def users_of(scores: Table) -> Table:
    """A table of the users who have scores, each with the line on which they first appear."""
    codes, names = id_labels(scores, "user")
    lines = np.zeros(len(names), dtype=np.int64)
    lines[codes[::-1]] = scores.lines[::-1]  # in reverse, as the last write to a position stays
    return Table(scores.source, {"user": names}, lines)


def in_id_order(table: Table, key: str) -> Table:
    """The table sorted by its id column, in which an id must not be blank or repeat."""
    table.require(key)
    refuse_empty(table)
    codes = id_labels(table, key).codes
    table = table.with_columns({key: ids.as_shown(table.columns[key])})
    return table.take(unique_order(table, codes, f"this {key} is also in {{}}. Keep one row for each {key}."))


def in_item_order(items: Table) -> Table:
    """The items by id and option."""
    if "option" not in items:
        return in_id_order(items, "item")
    items.require("item")
    refuse_empty(items)
    key = with_option(items, id_labels(items, "item").codes)
    items = items.with_columns({"item": ids.as_shown(items.columns["item"])})
    return items.take(unique_order(items, key, "this item and option are also in {}. Keep one row for each."))


def first_options(items: Table) -> Ints | None:
    if "option" not in items:
        return None
    codes, names = items.labels("item")
    return None if len(names) == len(items) else np.searchsorted(codes, codes)


def with_option(table: Table, key: Ints) -> Ints:
    """A key for each row that sorts by any option next."""
    if "option" not in table:
        return key
    option, options = table.labels("option")
    return key * (len(options) + 1) + option + 1


def unique_order(table: Table, key: Ints, complaint: str) -> Ints:
    """The rows in order of a key, which must not repeat. The {} in `complaint` stands for the earlier row."""
    order = rising(key)
    if run_starts(key[order]).all():
        return order
    repeats = order[~run_starts(key[order])]
    first = np.argmax(key == key[repeats.min()])
    source, line = table.origin(int(first))
    earlier_row = f"{source}, row {line}" if table.parts else f"row {line}"
    raise table.fault(repeats, complaint.format(earlier_row))
