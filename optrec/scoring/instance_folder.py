"""Writes a scored instance. It replaces only what it wrote before and nobody has changed since."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet

from optrec.core.destination import input_at
from optrec.core.digest import digest
from optrec.core.errors import InputError, suggest
from optrec.core.location import Location, PathLike, location
from optrec.core.publishing.draft import drafting
from optrec.core.publishing.storage import entries
from optrec.data import formula_escaping
from optrec.data.chances import RECORD
from optrec.data.files import STREAMED_ROWS
from optrec.data.naming import unzipped_name
from optrec.effort import Progress

_FORMATS = ("csv", "parquet")
_TABLES = ("items", "users", "scores")
_MODEL = "model.toml"


def nothing_to_offer() -> InputError:
    return InputError("There is nothing to offer: the customers have bought all that sells. Give --repeats.")


@dataclass(frozen=True)
class Folder:
    path: Location
    format: str | None
    """None is CSV where that is small and keeps the text as it is, and Parquet elsewhere."""

    @classmethod
    def at(cls, path: PathLike, format: str | None, inputs: Sequence[PathLike]) -> Folder:
        """Refuses a folder that cannot be used, before any work is done."""
        if format not in (None, *_FORMATS):
            raise InputError(f"There is no output format {format!r}. {suggest(str(format), _FORMATS)}")
        folder = cls(location(path), format)
        with drafting(folder.path, RECORD):
            for name in folder._earlier_tables():
                if input_at(folder.path / name, inputs):
                    raise InputError(f"Cannot write to {folder.path}: {name} there is an input. Choose another folder.")
        return folder

    @property
    def model_file(self) -> Location:
        return self.path / _MODEL

    def write(
        self,
        lists: Mapping[str, pa.Table],
        scores: Iterable[pa.Table],
        rows: int,
        model_and_facts: Callable[[], tuple[str, Mapping[str, Any]]],
        progress: Progress,
    ) -> dict[str, Any]:
        """Writes the instance, and returns what it wrote to the folder's record.

        `model_and_facts` gives the text of the model, and facts for the record. Both depend on the scores, so it is
        called after those are written.
        """
        sizes: dict[str, int] = {}
        digests: dict[str, str] = {}

        def write_table(name: str, parts: Iterable[pa.Table], progress: Progress | None, file: Path) -> None:
            sizes[name] = _write(parts, file, progress)
            digests[name + file.suffix] = digest(file)

        with drafting(self.path, RECORD) as draft:
            for name, table in lists.items():
                format = self._format(table.columns, len(table))
                draft.write(f"{name}.{format}", partial(write_table, name, [table], None))
            progress.start("Scoring", rows)
            format = self._format([table.column(0) for table in lists.values()], rows)
            draft.write(f"scores.{format}", partial(write_table, "scores", scores, progress))
            candidates = sizes.pop("scores")
            if not candidates:
                raise nothing_to_offer()
            model, facts = model_and_facts()
            record = {**sizes, "candidates": candidates, **facts}
            if self.model_file.exists() and not self._is_ours(self.model_file):
                record["notes"] = [*record["notes"], f"Kept your {_MODEL}."]
            else:
                draft.write_bytes(_MODEL, model.encode())
                digests[_MODEL] = digest(draft.new / _MODEL)
            record["files"] = dict(sorted(digests.items()))
            text = json.dumps(record, indent=2, ensure_ascii=False).replace(": Infinity", ": null")
            draft.write_bytes(RECORD, f"{text}\n".encode())
            draft.publish(self._earlier_tables)
        return record

    def _earlier_tables(self) -> list[str]:
        tables = [file for file in entries(self.path) if unzipped_name(file).stem in _TABLES]
        strangers = [file for file in tables if not self._is_ours(file)]
        if (self.path / RECORD).exists() and not self._digests():
            strangers.append(self.path / RECORD)
        if strangers:
            raise InputError(
                f"{strangers[0]} was not written by `optrec score`, or has been edited since, and nothing was changed. "
                "Choose another folder, or move the file away."
            )
        return [file.name for file in tables]

    def _is_ours(self, file: Location) -> bool:
        recorded = self._digests().get(file.name)
        return recorded is not None and file.is_file() and recorded == digest(file)

    def _digests(self) -> dict[str, str]:
        with suppress(OSError, ValueError, KeyError, TypeError):
            return dict(json.loads((self.path / RECORD).read_bytes())["files"])
        return {}

    def _format(self, columns: Iterable[pa.ChunkedArray], rows: int) -> str:
        if not all(map(_fits_csv, columns)):
            return "parquet"
        if self.format is not None:
            return self.format
        return "parquet" if rows > STREAMED_ROWS else "csv"


def _fits_csv(column: pa.ChunkedArray) -> bool:
    """Text such as `=1+1` does not: it would run in a spreadsheet, and marking it as text would change it."""
    if pa.types.is_large_string(column.type):
        return bool(pc.all(pc.equal(formula_escaping.guarded(column), column), min_count=0).as_py())
    return not pa.types.is_nested(column.type)


def _write(parts: Iterable[pa.Table], path: Path, progress: Progress | None = None) -> int:
    """Returns the number of rows."""
    rest = iter(parts)
    first = next(rest)
    names = first.column_names
    if path.suffix == ".csv":
        names = formula_escaping.guarded(pa.array(names)).to_pylist()
    rows = 0
    with _writer(path, first.rename_columns(names).schema) as writer:
        for part in chain([first], rest):
            writer.write_table(part.rename_columns(names))
            rows += len(part)
            if progress:
                progress.advance(len(part))
    return rows


def _writer(path: Path, schema: pa.Schema) -> csv.CSVWriter | parquet.ParquetWriter:
    if path.suffix == ".csv":
        return csv.CSVWriter(path, schema)
    repetitive = [name for name in schema.names if name != "score"]
    return parquet.ParquetWriter(path, schema, use_dictionary=repetitive, write_statistics=["user"])
