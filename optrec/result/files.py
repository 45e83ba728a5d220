"""Writes a Result to a folder."""

import json
import math
import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import csv

from optrec.data import spreadsheet
from optrec.errors import InputError, suggest

FORMATS = ("csv", "parquet")
_TABLES = ("picks", "outcomes", "limits")


def check_destination(folder: Path, format: str, inputs: Sequence[Path]) -> None:
    """Refuses what `write` would, so that a long solve need not come first."""
    if format not in FORMATS:
        raise InputError(f"There is no output format {format!r}. {suggest(format, FORMATS)}")
    existing = next(place for place in (folder, *folder.absolute().parents) if os.path.exists(place))
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"Cannot write to {folder}: {existing} is not a writable folder. Choose another.")
    for file in (folder / name for name in _file_names(format)):
        if file.is_dir() or (file.exists() and any(path.exists() and file.samefile(path) for path in inputs)):
            raise InputError(f"Cannot write {file}: it is an input or a folder. Choose another folder.")


def write(
    folder: Path,
    tables: Mapping[str, pd.DataFrame],
    summary: Mapping[str, Any],
    format: str,
    inputs: Sequence[Path],
) -> None:
    """Writes every file under a temporary name first, so that a failure leaves an earlier result whole."""
    check_destination(folder, format, inputs)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".optrec-", dir=folder) as staging:
            for name in _TABLES:
                _write_table(
                    pa.Table.from_pandas(tables[name], preserve_index=False),
                    Path(staging, f"{name}.{format}"),
                )
            text = json.dumps(_portable(summary), indent=2, ensure_ascii=False)
            Path(staging, "summary.json").write_text(text + "\n", encoding="utf-8")
            for name in _file_names(format):
                Path(staging, name).replace(folder / name)
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror or error}.") from error


def _file_names(format: str) -> list[str]:
    return [*(f"{name}.{format}" for name in _TABLES), "summary.json"]


def _write_table(table: pa.Table, path: Path) -> None:
    if path.suffix == ".parquet":
        from pyarrow import parquet

        parquet.write_table(table, path)
        return
    is_text = [pa.types.is_string(kind) or pa.types.is_large_string(kind) for kind in table.schema.types]
    columns = [spreadsheet.guarded(data) if text else data for data, text in zip(table.columns, is_text, strict=True)]
    csv.write_csv(pa.table(columns, spreadsheet.guarded(pa.array(table.column_names)).to_pylist()), path)


def _portable(value: Any) -> Any:
    """JSON has no infinity, so an unbounded number is written as null."""
    if isinstance(value, Mapping):
        return {key: _portable(inner) for key, inner in value.items()}
    return None if isinstance(value, float) and not math.isfinite(value) else value
