"""The tables of a Result."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from optrec.core import decimals
from optrec.core.arrays import Floats, Ints, descending, places
from optrec.core.errors import InputError
from optrec.data.table import column_name
from optrec.model.definitions import FIGURES
from optrec.model.evaluator import Evaluator, figure
from optrec.model.expression import TABLES, Name
from optrec.model.scope import Column, Derived, Scope, Source
from optrec.program.fields import Field, Level, Sample
from optrec.solvers.protocol import Solution, Status
from optrec.solving.audit.audit import Picks
from optrec.solving.result import expected

_OWN_COLUMNS = ("quantity", "rank", "value")
_STATUS_NAMES = pa.array([str(status) for status in Status], pa.large_string())


def kept_columns(scope: Scope, keep: Sequence[str]) -> dict[str, Source | None]:
    """The columns that the picks carry: ids, those that the model used, and those asked for.

    A figure that the model redefines has no source, and the column that it hides is named with its table.
    """
    figures = [name for name, figure in scope.model.figures.items() if scope.has(figure.tree)]
    wanted = {key: Name(key) for key in (("user", "item") if scope.has_users else ("item",))}
    if scope.option_column:
        wanted["option"] = Name("option", "scores" if scope.has_users else "items")
    for expression in scope.model.expressions():
        wanted |= {str(name): name for name in expression.names() if isinstance(scope.find(name), (Column, Derived))}
    for header in (header for header in keep if header not in figures):
        table, _, column = header.partition(".")
        name = Name(column_name(column), table) if table in TABLES and column else Name(column_name(header))
        try:
            scope.resolve(name)
        except InputError as error:
            raise InputError(f"Cannot keep {header!r}: {str(error).partition(' Add ')[0]}") from None
        wanted.setdefault(str(name) if str(name) in wanted else header, name)
    columns = {heading(scope, header, name): scope.resolve(name) for header, name in wanted.items()}
    return {**columns, **dict.fromkeys(figures)}


def heading(scope: Scope, header: str, name: Name) -> str:
    """What the picks call a column: its header, after its table if they have one of their own so called."""
    is_expected = header in expected.PROFITS and header in expected.EXPECTED and expected.are_chances(scope)
    if header not in _OWN_COLUMNS and header not in scope.model.figures and not is_expected:
        return header
    source = scope.resolve(name)
    while isinstance(source, Derived):
        source = source.left
    roles = (role for role, table in scope.tables.items() if isinstance(source, Column) and source.table is table)
    return f"{next(roles, 'parameters')}.{header}"


def telling_columns(scope: Scope) -> list[str]:
    """The columns that help a reader to judge a pick, whether or not the model uses them."""
    found = []
    none = scope.candidates.some(np.zeros(0, dtype=np.int64))
    for name in FIGURES:
        with suppress(InputError):
            figure(name, scope, none, blanks=True)
            found.append(name)
    return [*found, "because"] if "because" in scope.tables.get("scores", ()) else found


def picks_table(
    scope: Scope, picks: Picks, value: Floats, columns: Mapping[str, Source | None], positions: Sequence[float] = ()
) -> pd.DataFrame:
    """Each user's picks, best first. With `positions`, each value is weighted by its rank."""
    user = picks.rows.user
    order, value = ranked(value, user if scope.has_users else None)
    rows = Sample(user, picks.rows.item[order], picks.candidate[order])
    rank = places(user) if scope.has_users else np.arange(1, len(order) + 1)
    data = {
        header: figure(header, scope, rows, blanks=True).copy() if source is None else _column(scope, source, rows)
        for header, source in columns.items()
    }
    keys = {key: data.pop(key) for key in ("user", "item", "option") if key in data}
    own = {"quantity": picks.quantity[order], "rank": rank, "value": value[order]}
    if positions:
        own["value"] = decimals.rounded(own["value"] * np.take(positions, rank - 1), decimals.WRITTEN_DIGITS - 1)
    for key, amounts in expected.per_unit(scope, rows).items():
        if key in expected.PROFITS:
            own[key] = decimals.rounded(amounts * picks.quantity[order], decimals.COMPUTED_DIGITS)
    return _frame(keys | own | data)


def ranked(value: Floats, user: Ints | None) -> tuple[Ints, Floats]:
    """The order of the picks, and their values without the noise that would break ties."""
    value = decimals.rounded(value, decimals.WRITTEN_DIGITS - 1)
    return descending(value, user), value


def _column(scope: Scope, source: Source, rows: Sample) -> Any:
    if isinstance(source, Column) and not source.table.holds_numbers(source.name):
        positions = {Level.USER: rows.user, Level.ITEM: rows.item}.get(source.level, rows.candidate)
        return pc.take(source.table.columns[source.name], positions, boundscheck=False)
    if not isinstance(source, (Column, Derived)) and isinstance(source.value, str):
        return pa.repeat(source.value, len(rows.user))
    numbers: Field = Evaluator(scope, rows, blanks=True).read(source)
    return rows.each(numbers).copy() if numbers.level is Level.CONSTANT else rows.spread(numbers)


def outcomes_table(
    scope: Scope,
    solution: Solution,
    objective: Floats,
    bound: Floats,
    reasons: dict[int, str],
    missed: dict[str, Floats],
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
        | missed
    )


def _frame(columns: dict[str, Any]) -> pd.DataFrame:
    plain = {key: data if isinstance(data, np.ndarray) else data.to_pandas() for key, data in columns.items()}
    return pd.DataFrame(plain, copy=False)
