"""One input table: its columns as numbers or labels, and where each row came from."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from optrec.core import decimals
from optrec.core.arrays import Floats, Ints
from optrec.core.errors import InputError, counted, suggest
from optrec.data import ids
from optrec.data.number_formats import Misread, Notation

_KEYS = ("user", "item", "option")
_MONEY = {"price", "cost", "profit"}


def column_name(header: object) -> str:
    """The name by which models know a header: 'Shelf Space' is `shelf_space`."""
    return re.sub(r"[\s-]+", "_", unicodedata.normalize("NFC", str(header)).strip().lower())


def column_names(headers: Mapping[str, str] | None) -> dict[str, str]:
    return {column_name(name): column_name(header) for name, header in (headers or {}).items()}


def require_headers(tables: Iterable[Table], headers: Mapping[str, str]) -> None:
    """Refuses a header that the user gave for a name, if no table has it."""
    known = [name for table in tables for name in table.columns]
    for name, header in headers.items():
        if header not in known:
            raise InputError(f"No table has a column {header!r} to use as {name!r}. {suggest(header, known)}")


class Labels(NamedTuple):
    """A column as codes into its sorted distinct values. A blank cell has code -1."""

    codes: Ints
    names: pa.Array


@dataclass(frozen=True, eq=False)
class Table:
    """Columns stay as they came, and are read as numbers or labels when a model first asks."""

    source: str
    """The file, or a description of the frame, for messages."""
    columns: dict[str, pa.Array]
    lines: Ints
    """Each row's number in its source."""
    notation: Notation = field(default_factory=Notation)
    notes: tuple[str, ...] = ()
    """What a reader of the result should know about how the file was read."""
    parts: tuple[tuple[int, str], ...] = ()
    """If it was read from a folder: the number of lines before each of its files, and that file's name."""
    has_formulas: bool = False
    """Whether a sheet had formulas with no saved value. Their cells hold their text, and are refused when used."""
    _numbers: dict[str, Floats] = field(default_factory=dict, init=False, repr=False)
    _complete: set[str] = field(default_factory=set, init=False, repr=False)
    _labels: dict[str, Labels] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def from_arrow(cls, source: str, table: pa.Table, first_line: int = 1, *, lines: Ints | None = None) -> Table:
        """Drops the unnamed columns and the empty rows that spreadsheets leave behind."""
        columns: dict[str, pa.Array] = {}
        for header, column in zip(table.column_names, table.columns, strict=True):
            name = column_name(header)
            if name in columns:
                raise InputError(f"{source}: two columns are called {name!r}. Rename or remove one.")
            if name:
                columns[name] = contiguous(column)
        if lines is None:
            lines = np.arange(first_line, first_line + table.num_rows)
        whole = cls(source, columns, lines)
        empty = np.ones(table.num_rows, dtype=np.bool_)
        for column in columns.values():
            if empty.any():
                empty &= ids.is_blank(column)
        return whole.take(np.flatnonzero(~empty)) if empty.any() else whole

    @classmethod
    def from_frame(cls, role: str, frame: Any) -> Table:
        """From a pandas DataFrame or anything that Arrow reads as a table. Rows count from 0."""
        source = f"the {role} table"
        if isinstance(frame, pd.Series):
            frame = frame.to_frame("score" if role == "scores" else frame.name)
        if isinstance(frame, pd.DataFrame):
            series = [*_index_columns(role, frame), *(column for _, column in frame.items())]
            frame = pa.table([arrow_column(column) for column in series], [str(column.name) for column in series])
        elif hasattr(frame, "collect_schema"):  # polars, whose lazy frames have no data yet
            frame = frame.lazy().collect()
        try:
            return cls.from_arrow(source, pa.table(frame), first_line=0)
        except InputError:
            raise
        except (TypeError, ValueError, pa.ArrowException) as error:
            raise InputError(
                f"{role} must be a DataFrame, not {type(frame).__name__}. For files, use optrec.read."
            ) from error

    def written_in(self, decimal: str | None, headers: Mapping[str, str], *, semicolons: bool = False) -> Table:
        """With the user's decimal mark, or else with the clues to it. An id such as 17850.0 is no clue."""
        keys = {headers.get(key, key) for key in _KEYS}
        clues = [column for name, column in self.columns.items() if not decimal and name not in keys]
        return replace(self, notation=Notation(decimal, semicolons=semicolons).seeing(clues))

    def noting(self, *notes: str) -> Table:
        return replace(self, notes=(*self.notes, *notes))

    def with_columns(self, columns: Mapping[str, pa.Array]) -> Table:
        return replace(self, columns={**self.columns, **columns})

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, name: object) -> bool:
        return name in self.columns

    def take(self, rows: Ints) -> Table:
        """These rows, in this order."""
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        return replace(self, columns=columns, lines=self.lines[rows])

    def slice(self, start: int, end: int) -> Table:
        """A view of some rows, which keeps the numbers already read."""
        columns = {name: data[start:end] for name, data in self.columns.items()}
        part = replace(self, columns=columns, lines=self.lines[start:end])
        part._numbers.update({name: numbers[start:end] for name, numbers in self._numbers.items()})
        return part

    @classmethod
    def joined(cls, parts: Sequence[Table]) -> Table:
        columns = {name: pa.concat_arrays([part.columns[name] for part in parts]) for name in parts[0].columns}
        return replace(parts[0], columns=columns, lines=np.concatenate([part.lines for part in parts]))

    @classmethod
    def stacked(cls, source: str, parts: Sequence[Table], schema: pa.Schema) -> Table:
        """The rows of several files, with empty cells where one lacks a column. Messages name each row's own file."""

        def cells(part: Table, column: pa.Field) -> pa.Array:
            return part.columns.get(column.name, pa.nulls(len(part))).cast(column.type)

        before = list(accumulate((int(part.lines.max(initial=0)) for part in parts[:-1]), initial=0))
        shown = frozenset[str]().union(*(part.notation.shown for part in parts))
        return cls(
            source,
            {column.name: pa.concat_arrays([cells(part, column) for part in parts]) for column in schema},
            np.concatenate([part.lines + start for part, start in zip(parts, before, strict=True)]),
            replace(parts[0].notation, shown=shown),
            tuple(note for part in parts for note in part.notes),
            tuple((start, part.source) for part, start in zip(parts, before, strict=True)),
            any(part.has_formulas for part in parts),
        )

    def renamed(self, headers: Mapping[str, str]) -> Table:
        """With each `name: header` that this table has under its new name, replacing a column so called."""
        found = {name: header for name, header in headers.items() if header in self}
        kept = {name: column for name, column in self.columns.items() if name not in found.values()}
        return replace(self, columns=kept | {name: self.columns[header] for name, header in found.items()})

    def aliased(self, headers: Mapping[str, str]) -> Table:
        """Like `renamed`, but each column keeps its own name too, unless that would give it a second meaning.

        So a `cost` that is said to hold the price is no longer the cost.
        """
        aliases = {name: self.columns[header] for name, header in headers.items() if header in self}
        misnamed = {header for name, header in headers.items() if header in _KEYS or {name, header} <= _MONEY}
        kept = {name: column for name, column in self.columns.items() if name not in misnamed}
        return replace(self, columns=kept | aliases)

    def to_frame(self) -> pd.DataFrame:
        frame: pd.DataFrame = pa.table(self.columns).to_pandas()
        return frame

    def require(self, *names: str) -> None:
        """Refuses a table that lacks one of these columns."""
        for name in names:
            if name not in self:
                raise self.missing(name)
            self.refuse_unusable(name)

    def missing(self, name: str) -> InputError:
        """The error for a column that is needed and absent."""
        message = (
            f"{self.source}: there is no {name!r} column, only {', '.join(self.columns) or 'nothing'}. "
            f"Add it, or name the column that holds it with --column {name}=HEADER."
        )
        if len(self.columns) == 1 and name in next(iter(self.columns)):
            message += " If that is several columns, name what parts them with --separator."
        return InputError(message)

    def refuse_unusable(self, name: str) -> None:
        """Refuses a column whose cells are not single values."""
        if pa.types.is_nested(self.columns[name].type):
            raise InputError(f"{self.source}: {name} holds lists or records. Give one value in each cell.")
        self.refuse_formulas([name])

    def refuse_formulas(self, names: Iterable[str]) -> None:
        for name in names:
            if not (self.has_formulas and pa.types.is_large_string(self.columns[name].type)):
                continue
            formulas = pc.starts_with(self.columns[name], "=").fill_null(False).to_numpy(zero_copy_only=False)
            if formulas.any():
                raise self.fault(
                    np.flatnonzero(formulas),
                    f"{name} is the formula <{name}>, and the workbook has no calculated value for it. "
                    "Recalculate the workbook in a spreadsheet program and save it, or write values instead.",
                )

    def cell(self, name: str, row: int) -> Any:
        column = self.columns[name]
        if pa.types.is_decimal(column.type):
            return ids.as_shown(column.take([int(row)]))[0].as_py()
        return column[int(row)].as_py()

    def place(self, row: int) -> str:
        """Names a row for a message: "items.csv, row 7 (item 'A')"."""
        keys = [(name, self.cell(name, row)) for name in ("user", "item") if name in self]
        known = ", ".join(f"{name} {key!r}" for name, key in keys if key not in (None, ""))
        source, line = self.origin(row)
        return f"{source}, row {line}" + (f" ({known})" if known else "")

    def origin(self, row: int) -> tuple[str, int]:
        """The file that a row came from, and its number there."""
        line = int(self.lines[row])
        if not self.parts:
            return self.source, line
        before, source = self.parts[bisect_left(self.parts, line, key=lambda part: part[0]) - 1]
        return source, line - before

    def fault(self, rows: Ints, problem: str) -> InputError:
        """An error about the first of these rows in the source, which also counts the others.

        `problem` may quote that row's cell in a column as `<name>`.
        """
        row = int(rows[np.argmin(self.lines[rows])])

        def quoted_cell(field: re.Match[str]) -> str:
            return repr(self.cell(field[1], row)) if field[1] in self else field[0]

        problem = re.sub(r"<([^<>]+)>", quoted_cell, problem)
        others = f" The same goes for {counted(len(rows) - 1, 'more row')}." if len(rows) > 1 else ""
        return InputError(f"{self.place(row)}: {problem}{others}")

    def numbers(self, name: str, *, blanks: bool = False) -> Floats:
        """A column as decimals of at most 15 digits. With `blanks`, an empty cell is NaN, not an error."""
        if name not in self._numbers:
            self._numbers[name] = self._parse(name)
        numbers = self._numbers[name]
        if not blanks and name not in self._complete:
            if np.isnan(numbers.min(initial=0)):
                raise self.fault(np.flatnonzero(np.isnan(numbers)), f"{name} is empty. Fill in a number.")
            self._complete.add(name)
        return numbers

    def holds_numbers(self, name: str) -> bool:
        """Whether a model has read this column as numbers. Ids and codes such as 007 stay as they came."""
        return name in self._numbers and name not in _KEYS

    def labels(self, name: str) -> Labels:
        """A column as labels, for grouping and for comparing with text."""
        if name not in self._labels:
            self.refuse_unusable(name)
            self._labels[name] = Labels(*ids.encode(self.columns[name]))
        return self._labels[name]

    def _parse(self, name: str) -> Floats:
        column = self.columns[name]
        if pa.types.is_float32(column.type):
            return decimals.as_written(column.to_numpy(zero_copy_only=False))
        self.refuse_unusable(name)
        # Arrow's own cast of a decimal type is not correctly rounded; its cast of text is.
        if pa.types.is_decimal(column.type):
            column = column.cast(pa.large_string()).cast("double")
        if not (pa.types.is_large_string(column.type) and self.notation.doubts_points):
            with suppress(pa.ArrowException):
                return decimals.as_written(pc.cast(column, "double", safe=False).to_numpy(zero_copy_only=False))
        try:
            return decimals.as_written(self.notation.numbers(ids.text(column)).to_numpy(zero_copy_only=False))
        except Misread as error:
            raise self.fault(np.flatnonzero(error.cells), f"{name} is <{name}>, {error.problem}") from None


def _index_columns(role: str, frame: pd.DataFrame) -> list[pd.Series[Any]]:
    """The named levels of the index. Unnamed ones are the ids if they hold text: numbers may only count rows."""
    index = frame.index
    taken = {column_name(header) for header in frame.columns}
    keys = {"items": ["item"], "users": ["user"], "pairs": ["item", "other"]}.get(role, ["user", "item"])
    levels = [pd.Series(index.get_level_values(level), copy=False) for level in range(index.nlevels)]
    if len(levels) == len(keys):
        levels = [
            level.rename(key) if level.name is None and not pd.api.types.is_numeric_dtype(level) else level
            for key, level in zip(keys, levels, strict=True)
        ]
    return [level for level in levels if level.name is not None and column_name(level.name) not in taken]


def arrow_column(series: pd.Series[Any]) -> pa.Array:
    """A series as one Arrow array, which is text if its values are of mixed types."""
    if isinstance(series.dtype, pd.SparseDtype):
        series = pd.Series(series.to_numpy())
    try:
        column = pa.array(series, from_pandas=True)
    except pa.ArrowException, OverflowError, TypeError:  # numbers and text in one column
        column = pa.array(series.astype("string"), from_pandas=True)
    return contiguous(column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column]))


def contiguous(column: pa.ChunkedArray) -> pa.Array:
    """One contiguous array, with one type for all kinds of text."""
    if pa.types.is_dictionary(column.type):
        values = pa.large_string() if pa.types.is_string_view(column.type.value_type) else column.type.value_type
        column = pa.chunked_array([part.dictionary.cast(values).take(part.indices) for part in column.chunks], values)
    if isinstance(column.type, pa.UuidType):
        column = _as_text(column, str)
    elif (
        pa.types.is_binary(column.type)
        or pa.types.is_large_binary(column.type)
        or pa.types.is_fixed_size_binary(column.type)
    ):
        try:
            column = column.cast(pa.large_string())
        except pa.ArrowInvalid:  # not text, but a hash or a packed key
            column = _as_text(column, bytes.hex)
    elif pa.types.is_float16(column.type):
        column = pa.chunked_array([column.to_numpy().astype(str).astype(np.float64)])  # so that 0.1 stays 0.1
    elif pa.types.is_string(column.type) or pa.types.is_string_view(column.type) or pa.types.is_null(column.type):
        column = column.cast(pa.large_string())
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _as_text(column: pa.ChunkedArray, spell: Callable[[Any], str]) -> pa.ChunkedArray:
    cells = [None if cell is None else spell(cell) for cell in column.to_pylist()]
    return pa.chunked_array([cells], pa.large_string())
