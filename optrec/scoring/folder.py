"""Writes a scored instance. It replaces only what it wrote before and nobody has changed since."""

import json
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet

from optrec.data import spreadsheet
from optrec.data.chances import RECORD, digest
from optrec.data.files import STREAMED_ROWS
from optrec.data.reading import unzipped_name
from optrec.effort import Progress
from optrec.errors import InputError, suggest

_FORMATS = ("csv", "parquet")
_TABLES = ("items", "users", "scores")


def nothing_to_offer() -> InputError:
    return InputError("There is nothing to offer: the customers have bought all that sells. Give --repeats.")


@dataclass(frozen=True)
class Folder:
    path: Path
    format: str | None
    """None is CSV where that is small and keeps the text as it is, and Parquet elsewhere."""

    @classmethod
    def at(cls, path: Path, format: str | None, inputs: Sequence[Path]) -> "Folder":
        """Refuses a folder that cannot be used, before any work is done."""
        if format not in (None, *_FORMATS):
            raise InputError(f"There is no output format {format!r}. {suggest(str(format), _FORMATS)}")
        for file in (place for place in (path, *path.parents) if place.is_file()):
            raise InputError(f"Cannot write to {path}: {file} is a file. Name a folder.")
        folder = cls(path, format)
        for file in folder._earlier_tables():
            if any(source.exists() and file.samefile(source) for source in inputs):
                raise InputError(f"Cannot write to {path}: {file.name} there is an input. Choose another folder.")
        return folder

    def write(
        self,
        lists: Mapping[str, pa.Table],
        scores: Iterable[pa.Table],
        rows: int,
        model: str,
        facts: Mapping[str, Any],
        progress: Progress,
    ) -> dict[str, Any]:
        formats = {name: self._format(table.columns, len(table)) for name, table in lists.items()}
        formats["scores"] = self._format([table.column(0) for table in lists.values()], rows)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".optrec-", dir=self.path) as name:
                draft = Path(name)
                sizes = {name: _write([table], draft / f"{name}.{formats[name]}") for name, table in lists.items()}
                progress.start("Scoring", rows)
                if not (written := _write(scores, draft / f"scores.{formats['scores']}", progress)):
                    raise nothing_to_offer()
                (draft / "model.toml").write_text(model, encoding="utf-8")
                return self._publish(draft, {**sizes, "candidates": written, **facts})
        except OSError as error:
            raise InputError(f"Cannot write to {self.path}: {error.strerror or error}.") from error

    def _publish(self, draft: Path, facts: dict[str, Any]) -> dict[str, Any]:
        digests = {file.name: digest(file) for file in sorted(draft.iterdir())}
        if (model := self.path / "model.toml").exists() and not self._is_ours(model):
            (draft / "model.toml").unlink()
            del digests["model.toml"]
            facts["notes"] = [*facts["notes"], "Kept your model.toml."]
        record = json.dumps(facts | {"files": digests}, indent=2, ensure_ascii=False).replace(": Infinity", ": null")
        (draft / RECORD).write_text(record + "\n", encoding="utf-8")
        for file in self._earlier_tables():
            file.unlink()
        for file in sorted(draft.iterdir(), key=lambda file: file.name != RECORD):
            file.replace(self.path / file.name)
        return facts | {"files": digests}

    def _earlier_tables(self) -> list[Path]:
        present = sorted(self.path.iterdir()) if self.path.is_dir() else []
        tables = [file for file in present if unzipped_name(file).stem in _TABLES]
        strangers = [file for file in tables if not self._is_ours(file)]
        for file in strangers or [self.path / RECORD] * ((self.path / RECORD).exists() and not self._digests()):
            raise InputError(
                f"{file} was not written by `optrec score`, or has been edited since, and nothing was changed. "
                "Choose another folder, or move the file away."
            )
        return tables

    def _is_ours(self, file: Path) -> bool:
        return file.is_file() and file.name in self._digests() and self._digests()[file.name] == digest(file)

    def _digests(self) -> dict[str, str]:
        with suppress(OSError, ValueError, KeyError, TypeError):
            return dict(json.loads((self.path / RECORD).read_text(encoding="utf-8"))["files"])
        return {}

    def _format(self, columns: Iterable[pa.ChunkedArray], rows: int) -> str:
        """Text such as `=1+1` would run in a spreadsheet, and marking it as text would change it."""
        changed = (
            not pc.all(pc.equal(spreadsheet.guarded(column), column), min_count=0).as_py()
            if pa.types.is_large_string(column.type)
            else pa.types.is_nested(column.type)
            for column in columns
        )
        return "parquet" if any(changed) else self.format or ("parquet" if rows > STREAMED_ROWS else "csv")


def _write(parts: Iterable[pa.Table], path: Path, progress: Progress | None = None) -> int:
    rest, rows = iter(parts), 0
    first = next(rest)
    names = (
        spreadsheet.guarded(pa.array(first.column_names)).to_pylist() if path.suffix == ".csv" else first.column_names
    )
    schema = first.rename_columns(names).schema
    repeating = {"use_dictionary": [name for name in names if name != "score"], "write_statistics": ["user"]}
    with (
        csv.CSVWriter(path, schema)
        if path.suffix == ".csv"
        else parquet.ParquetWriter(path, schema, **repeating) as writer
    ):
        for part in chain([first], rest):
            writer.write_table(part.rename_columns(names))
            rows += len(part)
            if progress:
                progress.advance(len(part))
    return rows
