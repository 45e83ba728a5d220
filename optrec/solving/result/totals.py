"""Totals of the picks by one of their columns, such as the offer, the supplier or the category."""

import pandas as pd

from optrec.core.errors import InputError
from optrec.data.table import column_name
from optrec.solving.result import expected
from optrec.solving.result.figures import column, percent
from optrec.solving.result.text_table import TextTable


def totals_by(picks: pd.DataFrame, by: str) -> pd.DataFrame:
    """A row for each value of a column, the most profitable first. An empty cell is a value like any other."""
    header = next((header for header in picks if column_name(str(header)) == column_name(by)), None)
    if header is None:
        raise InputError(f"The picks have no column {by!r}. Carry it into them with keep=[{by!r}] when you solve.")
    amounts = pd.DataFrame({"picks": 1, "units": picks["quantity"], "value": picks["value"]})
    for key, source in (("profit", "profit"), ("revenue", "price"), ("cost", "cost")):
        if source in picks and picks[source].dtype.kind in "if":
            amounts[key] = picks[source] * picks["quantity"]
    for key in ("expected_profit", "incremental_profit"):
        if key in picks:
            amounts[key] = picks[key]
    totals = amounts.groupby(picks[header].rename(None), dropna=False).sum(min_count=1)
    if "user" in picks:
        totals.insert(0, "users", picks["user"].groupby(picks[header].rename(None), dropna=False).nunique())
    totals = totals.sort_values(expected.leading_profit(totals) or "value", ascending=False, kind="stable")
    return totals.rename_axis(str(header))


def totals_table(totals: pd.DataFrame, most: int = 12) -> TextTable:
    """The first rows of what `totals_by` returned, as text."""
    shown = totals.head(most)
    key = expected.leading_profit(totals) or "value"
    columns = {"group": ["(empty)" if pd.isna(value) or value == "" else str(value) for value in shown.index]}
    if "users" in shown:
        columns |= {"customers": column(shown["users"], 0), "picks": column(shown["picks"], 0)}
    else:
        columns |= {"products": column(shown["picks"], 0), "units": column(shown["units"], 0)}
    columns[expected.words(key)] = column(shown[key], 2)
    if totals[key].min() >= 0 and totals[key].sum() > 0:
        columns["share"] = [percent(share) for share in shown[key] / totals[key].sum()]
    return TextTable.of_columns(f"Totals by {totals.index.name}", columns, more=len(totals) - len(shown))
