"""Finding an instance's tables on disk, and reading them."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from optrec import bundled
from optrec.data.chances import RECORD, recorded
from optrec.data.instance import Instance
from optrec.data.options import ReadOptions
from optrec.data.published import read_published
from optrec.data.publishing.draft import require_whole
from optrec.data.reading import SUFFIXES, WORKBOOKS, read_table, unzipped_name
from optrec.data.stored import StoredScores
from optrec.data.table import Table, column_name, column_names
from optrec.data.workbook import sheet_names
from optrec.errors import InputError, listed, suggest

PathLike = str | os.PathLike[str]

STREAMED_ROWS = 5_000_000
"""Parquet scores with more rows than this stay on disk, and are solved a partition at a time."""


def read(
    path: PathLike | None = None,
    *,
    items: PathLike | None = None,
    users: PathLike | None = None,
    scores: PathLike | None = None,
    exclusions: PathLike | None = None,
    columns: Mapping[str, str] | None = None,
    decimal: str | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    format: str | None = None,
    index: int = 0,
    chances: bool | None = None,
    horizon: float | None = None,
) -> Instance:
    """Reads a folder of tables, a workbook with a sheet for each, a lone items table, or a bundled instance by name.

    The keywords name tables that are elsewhere. `columns` maps names to headers, as in `Instance`.
    `decimal`, `separator` and `encoding` settle what a file leaves open.
    `chances` and `horizon` are as in `Instance`. Without them, the folder's scoring.json says.
    With a `format` (knapsack, mknap or gap), the path is a file of research problems, of which `index` picks one.
    """
    named = {"items": items, "users": users, "scores": scores, "exclusions": exclusions}
    files = {role: Path(file) for role, file in named.items() if file is not None}
    if format is not None or index:
        if format is None or path is None or files or columns:
            raise InputError(
                "A published problem is read from one path, with a format and perhaps an index, and no tables."
            )
        return read_published(Path(path), format, index)
    options = ReadOptions(decimal, separator, encoding, column_names(columns))
    model_file, notes = None, []
    if path is not None:
        place = locate(path)
        if place.is_file() or place.suffix == ".parquet":
            sheets = sheet_names(place) if place.suffix.lower() in WORKBOOKS else []
            roles = [role for role in named if role in map(column_name, sheets)]
            files = dict.fromkeys(roles or ["items"], place) | files
            if len(sheets) > 1 and (unread := [repr(sheet) for sheet in sheets if column_name(sheet) not in roles]):
                notes.append(f"{place}: {listed(unread)} did not match the sheet names {listed(named)}.")
        else:
            require_whole(place, RECORD)
            files |= {role: file for role in named if role not in files and (file := _find(place, role))}
            model_file = place / "model.toml" if (place / "model.toml").is_file() else None
    if "items" not in files:
        raise InputError(
            f"{path or 'The instance'} has no items table. "
            "Add items.csv or a sheet called items, or name a file with --items."
        )
    tables: dict[str, Any] = {role: _table(file, role, options) for role, file in files.items()}
    instance = Instance(**tables, columns=columns, chances=chances, horizon=horizon)
    if chances is None and horizon is None and "scores" in files:
        file = files["scores"]
        instance.chances, doubts = recorded(file.parent, file, verify=instance.stored is None and file.is_file())
        notes += doubts
    instance.options, instance.notes = options, notes + instance.notes
    instance.files, instance.model = tuple(file.absolute() for file in files.values()), model_file
    return instance


def locate(path: PathLike) -> Path:
    """The path itself if it exists, else the bundled instance of that name."""
    if os.path.exists(path):
        return Path(path)
    if found := bundled.instances().get(str(path)):
        return found
    raise InputError(
        f"{path}: there is no such file or folder, and no bundled instance of that name. "
        + suggest(str(path), bundled.instances())
    )


def _table(path: Path, role: str, options: ReadOptions) -> Table | StoredScores:
    if role == "scores" and (path.is_dir() or (path.suffix.lower() == ".parquet" and path.exists())):
        stored = StoredScores.open(path, options.decimal)
        if len(stored) > STREAMED_ROWS:
            return stored
    return read_table(path, options, role)


def _find(folder: Path, role: str) -> Path | None:
    found = [file for file in sorted(folder.iterdir()) if unzipped_name(file).stem == role]
    # A table in a form that we cannot read must be refused, not passed over as if it were absent.
    found = [file for file in found if unzipped_name(file).suffix in SUFFIXES or file.is_dir()] or found
    if len(found) > 1:
        names = listed(file.name for file in found)
        raise InputError(f"{folder} has {names}. Remove one, or choose with --{role}.")
    return found[0] if found else None
