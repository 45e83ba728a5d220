"""The chapter on what the objective has besides the picks' own values: terms, and soft limits that are missed."""

import pandas as pd

from optrec.core.errors import counted
from optrec.model.model import Model
from optrec.reporting.elements import Chapter
from optrec.reporting.labels import RuleLabels
from optrec.solving.result.figures import number, signed
from optrec.solving.result.result import Result
from optrec.solving.result.text_table import TextTable

_MOST_GROUPS = 3


def terms(model: Model, result: Result, labels: RuleLabels) -> Chapter | None:
    soft = [name for name, limit in model.limits.items() if limit.is_soft]
    if not soft and not model.terms:
        return None
    misses = [row for name in soft if (row := _miss(name, result, labels))]
    lead = []
    if soft:
        lead.append(
            f"The plan misses {counted(len(misses), 'soft limit')}." if misses else "The plan meets every soft limit."
        )
    tables = [TextTable.of("", misses, ("soft limit", "missed in all", "where"))]
    if model.terms:
        lead.append("Terms count towards the objective. Profit and sales elsewhere on this page leave them out.")
        totals = [(labels[name], signed(total, 2)) for name, total in result.summary["terms"].items()]
        tables.append(TextTable.of("", totals, ("term", "adds")))
    return Chapter("terms", "Terms and soft limits", lead, text_tables=[table for table in tables if table.rows])


def _miss(name: str, result: Result, labels: RuleLabels) -> tuple[str, str, str] | None:
    rows = result.limits[(result.limits["limit"] == name) & (result.limits["missed"] > 0)]
    if rows.empty:
        return None
    column = f"missed_{name}"
    if "user" in result.outcomes and column in result.outcomes:
        where = f"for {counted(int((result.outcomes[column] > 0).sum()), 'customer')}"
    else:
        where = _worst_groups(rows)
    return labels[name], number(float(f"{rows['missed'].sum():.12g}")), where


def _worst_groups(rows: pd.DataFrame) -> str:
    worst = rows[rows["group"] != ""].nlargest(_MOST_GROUPS, "missed")
    named = [f"{group} by {number(missed)}" for group, missed in zip(worst["group"], worst["missed"], strict=True)]
    if len(rows) > _MOST_GROUPS:
        named.append(f"{len(rows) - _MOST_GROUPS:,} more")
    return "; ".join(named)
