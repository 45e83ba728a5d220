"""The chapter on what a plan keeps, adds and drops, against the latest of the previous picks."""

import numpy as np
import pandas as pd

from optrec.core.arrays import Ints
from optrec.core.errors import counted
from optrec.data import ids
from optrec.data.instance import Instance
from optrec.data.previous import PreviousPicks
from optrec.data.table import Table
from optrec.reporting.elements import Chapter
from optrec.solving.result.figures import column
from optrec.solving.result.product_labels import product_names
from optrec.solving.result.result import Result
from optrec.solving.result.text_table import TextTable

_PRODUCTS = 20
_GONE = "no longer a candidate"


def changes(shop: Instance, previous: PreviousPicks, result: Result) -> Chapter:
    by_item = _by_item(shop, previous, result)
    keep, add, drop, gone = by_item.sum().tolist()
    against = "the previous picks" if previous.runs == 1 else f"the latest of {previous.runs} previous runs"
    kept = counted(keep, "pick" if previous.has_users else "product")
    lead = [f"Against {against}, this plan keeps {kept}, adds {add:,} and drops {drop:,}."]
    if gone:
        lead.append(f"Of those dropped, {gone:,} {'is' if gone == 1 else 'are'} no longer among the candidates.")
    moves = by_item["add"] + by_item["drop"]
    changed = by_item.loc[moves[moves > 0].sort_values(ascending=False, kind="stable").index]
    tables = [] if changed.empty else [_table(shop, changed, has_users=previous.has_users)]
    return Chapter("changes", "What changes", lead, text_tables=tables)


def _by_item(shop: Instance, previous: PreviousPicks, result: Result) -> pd.DataFrame:
    """For each item's id, how many of its pairs are kept, added and dropped, and how many are no candidates."""
    item_ids = ids.text(shop.tables["items"].columns["item"])
    picks = Table.from_frame("picks", result.picks.filter(["user", "item"]))
    after = shop.positions(picks, "item")
    if previous.has_users:
        after = after + shop.positions(picks, "user") * len(item_ids)
    before = previous.latest

    def items_of(pairs: Ints) -> list[str]:
        return list(item_ids.take(pairs % len(item_ids)).to_pylist())

    gone = np.setdiff1d(before, shop.pair_keys()) if previous.has_users else before[:0]
    items = {
        "keep": items_of(np.intersect1d(before, after)),
        "add": items_of(np.setdiff1d(after, before)),
        "drop": items_of(np.setdiff1d(before, after)) + previous.unknown_items,
        _GONE: items_of(gone) + previous.unknown_items,
    }
    counts = pd.DataFrame({key: pd.Series(some, dtype=str).value_counts() for key, some in items.items()})
    return counts.fillna(0).astype(int).sort_index()


def _table(shop: Instance, changed: pd.DataFrame, *, has_users: bool) -> TextTable:
    shown = changed.head(_PRODUCTS)
    columns = {"item": shown.index.tolist()}
    names = product_names(shop, pd.Series(shown.index))
    if any(names):
        columns["name"] = names
    if has_users:
        columns |= {key: column(shown[key], 0) for key in ("keep", "add", "drop", _GONE)}
    else:
        columns["change"] = np.select([shown["add"] > 0, shown[_GONE] > 0], ["add", f"drop: {_GONE}"], "drop").tolist()
    title = "The products that change for the most customers" if has_users else ""
    return TextTable.of_columns(title, columns, more=len(changed) - len(shown))
