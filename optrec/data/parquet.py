"""A Parquet file, or a folder of Parquet parts, as one Arrow dataset."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import accumulate
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from optrec.core.errors import InputError
from optrec.core.location import Location, in_filesystem
from optrec.core.workers import worker_pool
from optrec.data.partitioned_table import Part, unified
from optrec.data.table import Table

_REQUESTS_AT_ONCE = 16


@dataclass(frozen=True)
class Parquet:
    """Files that are open, and whose rows have not been read."""

    source: str
    dataset: Any
    notes: tuple[str, ...] = ()
    parts: tuple[tuple[int, str], ...] = ()
    """As in `Table`."""

    def table(self) -> Table:
        return replace(Table.from_arrow(self.source, self.dataset.to_table()), notes=self.notes, parts=self.parts)


def open_parts(place: Location, parts: Sequence[Part]) -> Parquet:
    """Reads only the footers."""
    from pyarrow import dataset

    filesystem, _ = in_filesystem(place)
    # In nanoseconds, a date such as 9999-12-31 would wrap around.
    form = dataset.ParquetFileFormat(coerce_int96_timestamp_unit="us")

    def opened(part: Part) -> tuple[Any, pa.Schema]:
        name = in_filesystem(part.file)[1]
        try:
            fragment = form.make_fragment(name, filesystem, _expression(part))
            schema = _with_zones(fragment)
            # Some writers also keep the keys in the file, where they have their own types.
            outside = {key: value for key, value in part.keys.items() if key not in schema.names}
            if outside != part.keys:
                fragment = form.make_fragment(name, filesystem, _expression(Part(part.file, outside)))
        except pa.ArrowInvalid as error:
            raise InputError(f"{part.file} cannot be read ({error}). Save it again as Parquet.") from error
        return fragment, pa.schema([*schema, *(pa.field(key, pa.string()) for key in outside)])

    with worker_pool(_REQUESTS_AT_ONCE) as pool:  # an object store is slow to answer each request
        footers = pool.map(opened, parts) if len(parts) > 1 else [opened(parts[0])]
        fragments, schemas = zip(*footers, strict=True)
    schema, notes = unified(str(place), schemas)
    files = dataset.FileSystemDataset(fragments, schema, form, filesystem)
    before = accumulate((fragment.metadata.num_rows for fragment in fragments[:-1]), initial=0)
    names = tuple(zip(before, (str(part.file) for part in parts), strict=True))
    return Parquet(str(place), files, notes, names if len(parts) > 1 else ())


def _expression(part: Part) -> Any:
    """The part's keys as a partition expression, from which Arrow fills in their columns."""
    facts = [pc.field(key).is_null() if value is None else pc.field(key) == value for key, value in part.keys.items()]
    return reduce(operator.and_, facts) if facts else None


def _with_zones(fragment: Any) -> pa.Schema:
    """A file's schema, with UTC as the zone of its INT96 times. Spark writes them in UTC, and does not say so."""
    schema = fragment.physical_schema
    instants = {column.path for column in fragment.metadata.schema if column.physical_type == "INT96"}
    return pa.schema(
        field.with_type(pa.timestamp("us", "UTC")) if field.name in instants else field for field in schema
    )
