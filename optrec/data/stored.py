"""Scores that stay in their Parquet files, because they may be larger than memory."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from optrec.core.errors import InputError
from optrec.data.number_formats import Notation
from optrec.data.parquet import Parquet
from optrec.data.table import Table, column_name

_BATCH_ROWS = 1_000_000


@dataclass(frozen=True)
class RowGroup:
    fragment: Any
    first_line: int
    rows: int


@dataclass(frozen=True)
class StoredScores:
    source: str
    schema: pa.Schema
    headers: Mapping[str, str]
    """The header of each column that is to be read, by its name."""
    groups: Sequence[RowGroup]
    decimal: str | None = None
    """The decimal mark of any numbers that are stored as text."""
    notes: tuple[str, ...] = ()
    parts: tuple[tuple[int, str], ...] = ()
    """As in `Table`."""

    @classmethod
    def of(cls, opened: Parquet, decimal: str | None) -> StoredScores:
        """Reads only the footers."""
        source = opened.source
        files = opened.dataset
        groups = []
        line = 1
        for file in files.get_fragments():
            for fragment in file.split_by_row_group():
                rows = fragment.row_groups[0].num_rows
                groups.append(RowGroup(fragment, line, rows))
                line += rows
        names = Table.from_arrow(source, files.schema.empty_table()).columns
        headers = {column_name(header): header for header in files.schema.names if column_name(header) in names}
        filled = [group for group in groups if group.rows]
        return cls(source, files.schema, headers, filled, decimal, opened.notes, opened.parts)

    def __len__(self) -> int:
        return sum(group.rows for group in self.groups)

    def like(self, table: Table) -> StoredScores:
        """With the names that `table`, a renamed `stand_in`, gives to the columns."""
        return replace(self, headers={name: column[0].as_py() for name, column in table.columns.items()})

    def stand_in(self) -> Table:
        """A one-row table that holds each column's header, for renaming together with the other tables."""
        columns = {name: pa.array([header]) for name, header in self.headers.items()}
        return Table(self.source, columns, np.zeros(1, dtype=np.int64), notes=self.notes)

    def only(self, names: Sequence[str], groups: Sequence[RowGroup] | None = None) -> StoredScores:
        """Some of the columns, and perhaps some of the row groups."""
        headers = {name: header for name, header in self.headers.items() if name in names}
        return replace(self, headers=headers, groups=self.groups if groups is None else groups)

    def empty(self) -> Table:
        return self._table(self.schema.empty_table(), 1)

    def batches(self, rows: int = _BATCH_ROWS) -> Iterator[Table]:
        options = {"batch_size": rows, "batch_readahead": 0, "use_threads": False}
        try:
            for group in self.groups:
                line = group.first_line
                for batch in group.fragment.to_batches(self.schema, list(set(self.headers.values())), **options):
                    yield self._table(pa.Table.from_batches([batch]), line)
                    line += batch.num_rows
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{self.source} cannot be read ({error}). Check it, or save it again.") from error

    def users(self) -> Table:
        """A row for each spelling of a user's id."""
        found = [self.empty().columns["user"]]
        for batch in self.only(["user"]).batches():
            found.append(pc.unique(batch.columns["user"]))
            # Merging only when the unmerged ids outnumber the merged ones keeps the total work linear.
            if sum(map(len, found)) > 2 * len(found[0]):
                found = [pc.unique(pa.chunked_array(found))]
        return Table.from_arrow(self.source, pa.table({"user": pc.unique(pa.chunked_array(found))}))

    def _table(self, rows: pa.Table, first_line: int) -> Table:
        named = pa.table({name: rows[header] for name, header in self.headers.items()})
        table = Table.from_arrow(self.source, named, first_line)
        return replace(table, notation=Notation(self.decimal), parts=self.parts)
