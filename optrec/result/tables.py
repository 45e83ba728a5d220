"""The tables of a Result."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from optrec import decimals
from optrec.arrays import Bools, Floats, descending, offsets_of
from optrec.audit.audit import Audit, Picks, Usage
from optrec.data import ids
from optrec.data.table import column_name
from optrec.errors import InputError
from optrec.formulate.fields import Field, Level, Sample
from optrec.formulate.scope import Column, Derived, Scope, Source
from optrec.model.expression import TABLES, Name
from optrec.solvers.protocol import Solution, Status

_OWN_COLUMNS = ("quantity", "rank", "value")
_STATUS_NAMES = pa.array([str(status) for status in Status], pa.large_string())


def kept_columns(scope: Scope, keep: Sequence[str]) -> dict[str, Source]:
    """The columns that the picks carry: ids, those that the model used, and those asked for."""
    keys = ["user", "item", "option"] if scope.has_users else ["item"]
    wanted = {key: Name(key, "scores" if key == "option" else None) for key in keys}
    wanted = {key: name for key, name in wanted.items() if scope.find(name)}
    for expression in scope.model.expressions():
        wanted |= {str(name): name for name in expression.names() if isinstance(scope.find(name), (Column, Derived))}
    for header in [keep] if isinstance(keep, str) else keep:
        table, _, column = header.partition(".")
        name = Name(column_name(column), table) if table in TABLES and column else Name(column_name(header))
        try:
            scope.resolve(name)
        except InputError as error:
            raise InputError(f"Cannot keep {header!r}: {str(error).partition(' Add ')[0]}") from None
        wanted.setdefault(str(name) if str(name) in wanted else header, name)
    columns = {}
    for header, name in wanted.items():
        source = scope.resolve(name)
        role = next((role for role, table in scope.tables.items() if name.name in table), "parameters")
        columns[f"{role}.{header}" if header in _OWN_COLUMNS else header] = source
    return columns


def picks_table(scope: Scope, picks: Picks, value: Floats, columns: dict[str, Source]) -> pd.DataFrame:
    """Each user's picks, best first."""
    user = picks.rows.user
    value = decimals.rounded(value, decimals.WRITTEN_DIGITS - 1)
    order = descending(value, user if scope.has_users else None)
    rows = Sample(user, picks.rows.item[order], picks.candidate[order])
    rank = np.arange(1, len(order) + 1)
    if scope.has_users:
        rank -= offsets_of(np.bincount(user))[user]
    data = {header: _column(scope, source, rows) for header, source in columns.items()}
    keys = {key: data.pop(key) for key in ("user", "item", "option") if key in data}
    return _frame(keys | {"quantity": picks.quantity[order], "rank": rank, "value": value[order]} | data)


def _column(scope: Scope, source: Source, rows: Sample) -> Any:
    if isinstance(source, Column) and not source.table.holds_numbers(source.name):
        positions = {Level.USER: rows.user, Level.ITEM: rows.item}.get(source.level, rows.candidate)
        return pc.take(source.table.columns[source.name], positions, boundscheck=False)
    if not isinstance(source, (Column, Derived)) and isinstance(source.value, str):
        return pa.repeat(source.value, len(rows.user))
    numbers: Field = scope.numbers(source, rows, blanks=True)
    return rows.each(numbers).copy() if numbers.level is Level.CONSTANT else rows.spread(numbers)


def outcomes_table(
    scope: Scope, solution: Solution, objective: Floats, bound: Floats, reasons: dict[int, str]
) -> pd.DataFrame:
    reason = np.zeros(len(objective), dtype=np.int64)
    reason[list(reasons)] = np.arange(1, len(reasons) + 1)
    user = {"user": scope.tables["users"].columns["user"]} if scope.has_users else {}
    return _frame(
        user
        | {
            "status": _STATUS_NAMES.take(solution.status),
            "objective": objective,
            "bound": bound,
            "solver": pa.array(solution.solver, pa.large_string()),
            "reason": pa.array(["", *reasons.values()], pa.large_string()).take(reason),
        }
    )


def limits_table(audit: Audit) -> pd.DataFrame:
    """A row for each per-user limit, with means over its groups, and a row for each group of the others."""
    parts = [_overall(usage) if usage.limit.per_user else _by_group(usage) for usage in audit.usages]
    text, number, count = pa.large_string(), pa.float64(), pa.int64()
    types = {"limit": text, "per": text, "group": text, "used": number, "min": number, "max": number}
    types |= {"groups": count, "binding": count}
    return _frame(
        {
            header: pa.chunked_array([pa.array(part[header], kind) for part in parts], kind)
            for header, kind in types.items()
        }
    )


def _names(usage: Usage, rows: int) -> dict[str, Any]:
    per = ", ".join(key.text for key in usage.limit.per)
    return {"limit": [usage.limit.name] * rows, "per": [per] * rows, "group": [""] * rows}


def _overall(usage: Usage) -> dict[str, Any]:
    def mean(numbers: Floats) -> list[float]:
        return [float(f"{numbers.mean():.12g}") if len(numbers) else np.nan]

    means = {"used": mean(usage.sums.total), "min": mean(usage.lower), "max": mean(usage.upper)}
    return _names(usage, 1) | means | {"groups": [len(usage.group)], "binding": [int(usage.binds.sum())]}


def _by_group(usage: Usage) -> dict[str, Any]:
    table = _names(usage, len(usage.group))
    if keys := [ids.text(key) for key in usage.groups.keys(usage.group).values()]:
        table["group"] = pc.binary_join_element_wise(*keys, pa.scalar(", ", pa.large_string()))
    binds: Bools = usage.binds
    amounts = {"used": usage.sums.total, "min": usage.lower, "max": usage.upper}
    return table | amounts | {"groups": np.ones(len(binds), dtype=np.int64), "binding": binds.astype(np.int64)}


def _frame(columns: dict[str, Any]) -> pd.DataFrame:
    plain = {key: data if isinstance(data, np.ndarray) else data.to_pandas() for key, data in columns.items()}
    return pd.DataFrame(plain, copy=False)
