"""Writes a Result to a folder, whole or not at all."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import csv

from optrec.core.destination import input_at
from optrec.core.errors import InputError, suggest
from optrec.core.location import Location, PathLike, in_filesystem, location
from optrec.core.publishing import draft as publishing
from optrec.core.publishing.storage import entries, storage_of
from optrec.data import formula_escaping

FORMATS = ("csv", "parquet")
_SUMMARY = "summary.json"
_TABLES = {"a solve": ("picks", "outcomes", "limits"), "an evaluation": ("picks", "metrics", "exposure", "by_user")}
_FILES = {
    kind: {_SUMMARY, *(f"{table}.{format}" for table in tables for format in FORMATS)}
    for kind, tables in _TABLES.items()
}
_OURS = set().union(*_FILES.values())


@dataclass(frozen=True)
class ResultDraft:
    """A result that is being put together. Workers write their own parts of the picks into it."""

    files: publishing.Draft
    folder: Location
    """As the user named it."""
    format: str

    @property
    def scratch(self) -> Location:
        return self.files.scratch

    @property
    def _parts(self) -> Location:
        """Parquet parts are published as they are. CSV parts are joined first."""
        return self.files.new / "picks.parquet" if self.format == "parquet" else self.scratch / "parts"

    def write_part(self, number: int, picks: pd.DataFrame) -> None:
        storage_of(self._parts).make_folder(self._parts)
        part = self._parts / f"part-{number:06}.{self.format}"
        self.files.write_at(part, partial(write_table, picks, header=number == 0))

    def finish(self, tables: Mapping[str, pd.DataFrame], summary: Mapping[str, Any]) -> None:
        """Writes these tables. If the picks are not among them, their parts become the picks."""
        for name, table in tables.items():
            self.files.write(f"{name}.{self.format}", partial(write_table, table))
        if "picks" not in tables and self.format == "csv":
            self.files.write("picks.csv", self._join_parts)
        names = sorted([_SUMMARY, *(file.name for file in entries(self.files.new))])
        text = json.dumps(_portable({**summary, "optrec_files": names}), indent=2, ensure_ascii=False)
        self.files.write_bytes(_SUMMARY, f"{text}\n".encode())

    def publish(self) -> None:
        """Puts the finished result in place of any earlier one."""
        self.files.publish(partial(result_files, self.files.folder))

    def publish_in(self, folder: Location) -> None:
        """Publishes the finished result in another folder of the same disk or store."""
        with drafting(folder, self.format, ()) as other:
            for entry in entries(self.files.new):
                storage_of(entry).duplicate(entry, other.files.new / entry.name)
            other.publish()

    def _join_parts(self, file: Path) -> None:
        with file.open("wb") as whole:
            for part in entries(self._parts):
                whole.write(part.read_bytes())
                part.unlink()


def result_files(folder: Location) -> set[str]:
    """The files of the result that optrec wrote to a folder, as its summary lists them."""
    if not (folder / _SUMMARY).is_file():
        return set()
    try:
        return set(json.loads((folder / _SUMMARY).read_bytes())["optrec_files"]) & _OURS
    except ValueError, KeyError, TypeError:
        return set()


@contextmanager
def drafting(folder: PathLike, format: str, inputs: Sequence[PathLike], kind: str = "a solve") -> Iterator[ResultDraft]:
    """Refuses a destination that cannot be used before any work is done, and clears up afterwards."""
    if format not in FORMATS:
        raise InputError(f"There is no output format {format!r}. {suggest(format, FORMATS)}")
    place = location(folder)
    with publishing.drafting(place, _SUMMARY) as files:
        _refuse_if_taken(place, format, inputs, kind)
        yield ResultDraft(files, place, format)


def _refuse_if_taken(folder: Location, format: str, inputs: Sequence[PathLike], kind: str) -> None:
    present = {entry.name for entry in entries(folder)} & _FILES[kind]
    if read := sorted(name for name in present if input_at(folder / name, inputs)):
        raise InputError(f"Cannot write to {folder}: {read[0]} there is an input. Choose another folder.")
    earlier = result_files(folder)
    if other_kinds := [other for other, names in _FILES.items() if (earlier - _FILES[kind]) & names]:
        raise InputError(f"Cannot write to {folder}: it holds the result of {other_kinds[0]}. Choose another folder.")
    if foreign := sorted(name for name in present - earlier if name.endswith((f".{format}", ".json"))):
        raise InputError(
            f"Cannot write to {folder}: {foreign[0]} there is no part of an earlier result, and nothing was changed. "
            "Choose another folder, or move it away."
        )


def write_folder(
    folder: PathLike,
    format: str,
    inputs: Sequence[PathLike],
    kind: str,
    tables: Mapping[str, pd.DataFrame],
    summary: Mapping[str, Any],
) -> None:
    """Tables that are all in memory, and their summary, in place of any earlier result of that kind."""
    with drafting(folder, format, inputs, kind) as draft:
        draft.finish(tables, summary)
        draft.publish()


def read_picks(picks: Location, like: pd.DataFrame) -> pd.DataFrame:
    """Reads back what was written, with the types of `like`."""
    filesystem, path = in_filesystem(picks)
    if picks.suffix == ".parquet":
        return pd.read_parquet(path, filesystem=filesystem)
    schema = pa.Schema.from_pandas(like, preserve_index=False)
    names = csv.ReadOptions(column_names=schema.names, skip_rows=1)
    types = csv.ConvertOptions(column_types=schema)
    with filesystem.open_input_stream(path) as file:
        table = csv.read_csv(file, names, csv.ParseOptions(newlines_in_values=True), types)
    frame: pd.DataFrame = pa.table(_on_text(table, formula_escaping.unguarded), schema.names).to_pandas()
    return frame


def write_table(frame: pd.DataFrame, path: Path, *, header: bool = True) -> None:
    table = pa.Table.from_pandas(frame, preserve_index=False, nthreads=1)
    if path.suffix == ".parquet":
        from pyarrow import parquet

        parquet.write_table(table, path)
    else:
        names = formula_escaping.guarded(pa.array(table.column_names)).to_pylist()
        guarded = pa.table(_on_text(table, formula_escaping.guarded), names)
        csv.write_csv(guarded, path, csv.WriteOptions(include_header=header))


def _on_text(table: pa.Table, change: Any) -> list[pa.ChunkedArray]:
    return [change(data) if data.type in (pa.string(), pa.large_string()) else data for data in table.columns]


def _portable(value: Any) -> Any:
    """JSON has no infinity, so an unbounded number is written as null."""
    if isinstance(value, Mapping):
        return {key: _portable(inner) for key, inner in value.items()}
    return None if isinstance(value, float) and not math.isfinite(value) else value
