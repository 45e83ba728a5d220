"""Writes a Result to a folder, whole or not at all."""

import ctypes
import json
import math
import os
import shutil
import sys
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import csv

from optrec.data import spreadsheet
from optrec.errors import InputError, suggest

FORMATS = ("csv", "parquet")
_SUMMARY = "summary.json"
_TABLES = {"a solve": ("picks", "outcomes", "limits"), "an evaluation": ("picks", "metrics", "exposure", "by_user")}
_FILES = {
    kind: {_SUMMARY, *(f"{table}.{format}" for table in tables for format in FORMATS)}
    for kind, tables in _TABLES.items()
}
_OURS = set().union(*_FILES.values())


@dataclass(frozen=True)
class Draft:
    """A hidden folder in which a result is put together. Workers write their own parts of the picks into it."""

    path: Path
    format: str

    @property
    def scratch(self) -> Path:
        return self.path / "scratch"

    def write_part(self, number: int, picks: pd.DataFrame) -> None:
        """A worker that was thought lost may still be writing, so each attempt has a name of its own until it ends."""
        attempt = self.scratch / f"{uuid.uuid4().hex}.{self.format}"
        write_table(picks, attempt, header=number == 0)
        attempt.replace(self.path / "parts" / f"part-{number:06}.{self.format}")

    def finish(self, tables: Mapping[str, pd.DataFrame], summary: Mapping[str, Any]) -> None:
        """Writes these tables. If the picks are not among them, their parts become the picks."""
        result = self.path / "result"
        for name, table in tables.items():
            write_table(table, result / f"{name}.{self.format}", header=True)
        if "picks" not in tables and self.format == "parquet":
            (self.path / "parts").rename(result / "picks.parquet")
        elif "picks" not in tables:
            with (result / "picks.csv").open("wb") as whole:
                for part in sorted((self.path / "parts").iterdir()):
                    whole.write(part.read_bytes())
                    part.unlink()
        names = sorted([_SUMMARY, *(file.name for file in result.iterdir())])
        text = json.dumps(_portable({**summary, "optrec_files": names}), indent=2, ensure_ascii=False)
        (result / _SUMMARY).write_text(text + "\n", encoding="utf-8")

    def publish(self, folder: Path) -> None:
        """Puts the finished result in place of any earlier one."""
        result, folder = self.path / "result", folder.resolve()
        if not folder.exists():
            result.rename(folder)
            return
        present, earlier = {file.name for file in folder.iterdir()}, result_files(folder)
        if not (earlier and present == earlier and _exchanged(result, folder)):
            # The folder has other things in it, so it must stay. It holds a result only while it has a summary.
            stale = earlier | {file.name for file in result.iterdir()}
            for name in sorted(present & stale, key=lambda name: name != _SUMMARY):
                (folder / name).rename(self.scratch / name)
            for file in sorted(result.iterdir(), key=lambda file: file.name == _SUMMARY):
                file.rename(folder / file.name)


def result_files(folder: Path) -> set[str]:
    """The files of the result that optrec wrote to a folder, as its summary lists them."""
    try:
        return set(json.loads((folder / _SUMMARY).read_text(encoding="utf-8"))["optrec_files"]) & _OURS
    except (OSError, ValueError, KeyError, TypeError):
        return set()


@contextmanager
def drafting(folder: Path, format: str, inputs: Sequence[Path], kind: str = "a solve") -> Iterator[Draft]:
    """Refuses a destination that cannot be used before any work is done, and clears up afterwards."""
    if format not in FORMATS:
        raise InputError(f"There is no output format {format!r}. {suggest(format, FORMATS)}")
    target = folder.resolve()
    if target.exists() and not target.is_dir():
        raise InputError(f"Cannot write to {folder}: it is a file. Name a folder.")
    for file in (target / name for name in _FILES[kind]):
        if any(file == path or file in path.parents for path in map(Path.resolve, inputs)):
            raise InputError(f"Cannot write to {folder}: {file.name} there is an input. Choose another folder.")
    for other in (other for other in _FILES if (result_files(target) - _FILES[kind]) & _FILES[other]):
        raise InputError(f"Cannot write to {folder}: it holds the result of {other}. Choose another folder.")
    for name in sorted(_FILES[kind] - result_files(target)):
        if (target / name).exists() and name.endswith((f".{format}", ".json")):
            raise InputError(
                f"Cannot write to {folder}: {name} there is no part of an earlier result, and nothing was changed. "
                "Choose another folder, or move it away."
            )
    # Beside the folder if the two can be swapped, which needs one file system; otherwise inside it.
    swappable = not target.exists() or (
        target != Path.cwd() and not os.path.ismount(target) and os.access(target.parent, os.W_OK)
    )
    draft = Draft((target.parent if swappable else target) / f".optrec-{uuid.uuid4().hex[:12]}", format)
    try:
        for part in ("result", "parts", "scratch"):
            (draft.path / part).mkdir(parents=True)
        if target.exists():
            for place in (draft.path, draft.path / "result"):
                shutil.copymode(target, place)
        yield draft
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror or error}. Nothing there was changed.") from error
    finally:
        shutil.rmtree(draft.path, ignore_errors=True)


def write_folder(
    folder: Path,
    format: str,
    inputs: Sequence[Path],
    kind: str,
    tables: Mapping[str, pd.DataFrame],
    summary: Mapping[str, Any],
) -> None:
    """Tables that are all in memory, and their summary, in place of any earlier result of that kind."""
    with drafting(folder, format, inputs, kind) as draft:
        draft.finish(tables, summary)
        draft.publish(folder)


def read_picks(path: Path, like: pd.DataFrame) -> pd.DataFrame:
    """Reads back what was written, with the types of `like`."""
    if path.suffix == ".parquet":
        return pd.read_parquet(path)
    schema = pa.Schema.from_pandas(like, preserve_index=False)
    names, types = csv.ReadOptions(column_names=schema.names, skip_rows=1), csv.ConvertOptions(column_types=schema)
    table = csv.read_csv(path, names, csv.ParseOptions(newlines_in_values=True), types)
    frame: pd.DataFrame = pa.table(_on_text(table, spreadsheet.unguarded), schema.names).to_pandas()
    return frame


def _exchanged(first: Path, second: Path) -> bool:
    """Swaps two folders in one step, which Linux can do. Returns whether it did."""
    here, exchange = -100, 2  # AT_FDCWD and RENAME_EXCHANGE
    swap = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    return (
        swap is not None and second not in first.parents and not swap(here, bytes(first), here, bytes(second), exchange)
    )


def write_table(frame: pd.DataFrame, path: Path, *, header: bool = True) -> None:
    table = pa.Table.from_pandas(frame, preserve_index=False, nthreads=1)
    if path.suffix == ".parquet":
        from pyarrow import parquet

        parquet.write_table(table, path)
    else:
        names = spreadsheet.guarded(pa.array(table.column_names)).to_pylist()
        csv.write_csv(
            pa.table(_on_text(table, spreadsheet.guarded), names), path, csv.WriteOptions(include_header=header)
        )


def _on_text(table: pa.Table, change: Any) -> list[pa.ChunkedArray]:
    return [change(data) if data.type in (pa.string(), pa.large_string()) else data for data in table.columns]


def _portable(value: Any) -> Any:
    """JSON has no infinity, so an unbounded number is written as null."""
    if isinstance(value, Mapping):
        return {key: _portable(inner) for key, inner in value.items()}
    return None if isinstance(value, float) and not math.isfinite(value) else value
