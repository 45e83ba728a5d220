"""What to call a product, so that a reader need not look its id up."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from optrec.data.instance import Instance
from optrec.data.table import Table, arrow_column

NAME_COLUMNS = ("name", "product_name", "title", "description")


def name_column(columns: Iterable[str]) -> str | None:
    present = set(columns)
    return next((column for column in NAME_COLUMNS if column in present), None)


def product_names(instance: Instance, ids: pd.Series[str]) -> list[str]:
    """Each product's name, or an empty text if it has none or is not in the items table."""
    items = instance.tables["items"]
    column = name_column(items.columns)
    if column is None or ids.empty:
        return [""] * len(ids)
    rows = instance.positions(Table("picks", {"item": arrow_column(ids)}, np.arange(len(ids))), "item")
    names = [items.cell(column, row) if row >= 0 else None for row in rows]
    return ["" if name is None else str(name) for name in names]


def named(picks: pd.DataFrame, instance: Instance) -> pd.DataFrame:
    """The picks with a `name` after each `item`, and a `because_name` after any `because`, if products have names."""
    if name_column(instance.tables["items"].columns) is None:
        return picks
    picks = picks.drop(columns=["name", "because_name"], errors="ignore")
    for key, title in (("item", "name"), ("because", "because_name")):
        if key in picks:
            names = product_names(instance, picks[key])
            picks.insert(list(picks).index(key) + 1, title, names)
    return picks
