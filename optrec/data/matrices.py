"""Scores as recommenders give them: a users × items matrix, or each user's top (ids, scores)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from optrec.core.arrays import Ints
from optrec.core.errors import InputError, counted
from optrec.data import ids
from optrec.data.id_headers import ID_HEADERS, matching
from optrec.data.table import Table, arrow_column, column_name

_FILTERED = float(np.finfo(np.float32).min)
"""The score that `implicit` gives to an item that it was told to leave out."""


class LongScores(NamedTuple):
    """A matrix as a table of scores."""

    scores: Table
    users: Table
    """The user of each row of the matrix, even of one that holds no score."""


@dataclass(frozen=True)
class MatrixAxis:
    """What the positions along one side of a matrix stand for."""

    key: str
    table: Table | None
    """The users or items, in the order in which they were given."""
    given: Any
    """The id at each position, if the user named them."""

    def names(self, size: int | None, used: NDArray[Any] | None = None) -> pa.Array:
        """The id at each position. There are `size` of them, if that is known."""
        if self.given is not None:
            names = arrow_column(pd.Series(self.given))
            origin = f"{self.key}_ids"
        elif self.table is None:
            return pa.array(np.arange(size or 0))
        else:
            names = self._rows(self.table, np.arange(size or 0) if used is None else used)
            origin = self.table.source
        if size not in (None, len(names)):
            raise InputError(
                f"The scores cover {counted(size or 0, self.key)}, and {origin} has {len(names):,}. "
                f"A matrix has a row for each user and a column for each item. {self.advice}"
            )
        return names

    @property
    def advice(self) -> str:
        return f"Give {self.key}_ids=, the id at each position."

    def _rows(self, table: Table, used: NDArray[Any]) -> pa.Array:
        """The table's ids in row order. It is refused if the `used` positions could as well be ids."""
        table.require(self.key)
        names = table.columns[self.key]
        if len(table) and table.lines[-1] - table.lines[0] >= len(table):
            raise InputError(f"{table.source} has empty rows, so positions in the scores are unclear. {self.advice}")
        as_ids = ids.find(pa.array(used), names)
        if (as_ids >= 0).all() and (as_ids != used).any():
            number = used[(as_ids != used).argmax()]
            raise InputError(
                f"In the scores, {self.key} {number} could be the id {number} or position {number} in {table.source}. "
                f"Give {self.key}_ids=, the id at each position: the table's {self.key} column if the numbers are "
                "positions in it, or range(n) if they are ids."
            )
        return names


def is_positional(scores: Any) -> bool:
    return isinstance(scores, (np.ndarray, tuple)) or hasattr(scores, "tocoo")


def from_positions(scores: Any, users: MatrixAxis, items: MatrixAxis) -> LongScores:
    """The long table for a dense or sparse matrix, or for (ids, scores)."""
    if isinstance(scores, tuple):
        return _from_top(scores, users, items)
    if scores.ndim != 2:
        raise InputError(f"The scores have the shape {scores.shape}. Give a matrix of users × items.")
    if isinstance(scores, np.ndarray):
        row, column, score = _present(scores)
    else:
        entries = scores.tocoo(copy=True)
        entries.sum_duplicates()
        row, column = entries.coords
        score = entries.data
    return _long(users.names(scores.shape[0]), row, items.names(scores.shape[1]).take(column), score)


def from_wide(frame: Any, items: Table, headers: Mapping[str, str]) -> LongScores | None:
    """The long table for a DataFrame with a column for each item, or None if it is not one."""
    if not isinstance(frame, pd.DataFrame) or "item" not in items:
        return None
    names = [column_name(name) for name in (*frame.columns, *frame.index.names)]
    if headers.get("score", "score") in names or "score" in names:
        return None
    if headers.get("item", "item") in names[: frame.shape[1]]:
        return None  # a list of candidates with no scores
    columns = names[: frame.shape[1]]
    for user in (headers.get("user", "user"), *matching(ID_HEADERS["user"], columns)):
        if user in columns:
            frame = frame.set_index(frame.columns[columns.index(user)])
            break
    labels = arrow_column(pd.Series(frame.columns.get_level_values(-1)))
    if frame.index.nlevels > 1 or not (ids.find(labels, items.columns["item"]) >= 0).any():
        return None
    narrow = all(str(dtype).lower() in ("float32", "float[pyarrow]") for dtype in frame.dtypes)
    try:
        matrix = frame.astype(np.float32 if narrow else np.float64).to_numpy()
    except (TypeError, ValueError) as error:
        raise InputError(f"The scores matrix must hold only numbers ({error}). Put the users in its index.") from error
    row, column, score = _present(matrix)
    return _long(arrow_column(pd.Series(frame.index)), row, labels.take(column), score)


def _from_top(pair: tuple[Any, ...], users: MatrixAxis, items: MatrixAxis) -> LongScores:
    try:
        chosen, scores = (np.atleast_2d(part) for part in pair)
    except ValueError as error:
        raise InputError("Scores as a tuple are (ids, scores): two arrays, with a row for each user.") from error
    if chosen.shape != scores.shape or chosen.ndim != 2 or chosen.dtype.kind not in "iuUO":
        raise InputError(
            f"The ids are {chosen.dtype} of shape {chosen.shape}, and the scores have the shape {scores.shape}. "
            "Give (ids, scores), in that order and of one shape, with a row for each user."
        )
    row, column, score = _present(scores)
    item = chosen[row, column]
    real = (score.astype(np.float64) > _FILTERED) & (item != -1)
    # The neighbour models of `implicit` give 0 to an item that they were told to leave out.
    zeros = int((real & (score == 0)).sum())
    real &= score != 0
    if not real.any():
        raise InputError("(ids, scores) holds only padding and scores of 0, which mark filtered items. Give others.")
    row = row[real]
    item = item[real]
    score = score[real]
    names = arrow_column(pd.Series(item)) if chosen.dtype.kind in "UO" else _at_positions(item, row, items)
    long = _long(users.names(len(chosen)), row, names, score)
    if zeros:
        note = f"Skipped {counted(zeros, 'score')} of 0, which in (ids, scores) marks a filtered item or padding."
        return long._replace(scores=long.scores.noting(note))
    return long


def _at_positions(item: Ints, row: Ints, items: MatrixAxis) -> pa.Array:
    names = items.names(None, pd.unique(item))
    outside = np.flatnonzero((item < 0) | (item >= len(names)))
    if len(outside):
        raise InputError(
            f"The scores, row {row[outside[0]]}: there is no position {item[outside[0]]} among "
            f"{counted(len(names), 'item')}. Positions count from 0, and -1 is padding. {items.advice}"
        )
    return names.take(item)


def _present(matrix: NDArray[Any]) -> tuple[Ints, Ints, NDArray[Any]]:
    """The row, column and value of each entry that is neither NaN nor masked."""
    values = np.asarray(matrix)
    if values.dtype.kind not in "biuf":
        raise InputError(f"The scores are of type {values.dtype}. Give numbers, with NaN for no score.")
    row, column = np.nonzero(~np.isnan(values) & ~np.ma.getmaskarray(matrix))
    return row, column, values[row, column]


def _long(users: pa.Array, row: Ints, item: pa.Array, score: NDArray[Any]) -> LongScores:
    table = pa.table({"user": users.take(row), "item": item, "score": score})
    scores = Table.from_arrow("the scores matrix", table, lines=row.astype(np.int64))
    return LongScores(scores, Table.from_arrow(scores.source, pa.table({"user": users}), first_line=0))
