"""Finding an instance's tables on disk, and reading them."""

import os
from collections.abc import Mapping
from pathlib import Path

from optrec import bundled
from optrec.data.instance import Instance
from optrec.data.published import read_published
from optrec.data.reading import SUFFIXES, read_table
from optrec.data.stored import StoredScores
from optrec.data.table import Table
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
    format: str | None = None,
    index: int = 0,
) -> Instance:
    """Reads a folder of tables, a lone items table, or a bundled instance by name.

    The keywords name tables that are elsewhere. `columns` maps names to headers, as in `Instance`.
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
    model_file = None
    if path is not None:
        place = locate(path)
        if place.is_file() or place.suffix == ".parquet":
            files.setdefault("items", place)
        else:
            files |= {role: file for role in named if role not in files and (file := _find(place, role))}
            model_file = place / "model.toml" if (place / "model.toml").is_file() else None
    if "items" not in files:
        raise InputError(
            f"{path or 'The instance'} has no items table. Add items.csv or items.parquet, or name one with --items."
        )
    tables = {role: _scores(file) if role == "scores" else read_table(file) for role, file in files.items()}
    instance = Instance(**tables, columns=columns)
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


def _scores(path: Path) -> Table | StoredScores:
    if path.is_dir() or (path.suffix.lower() == ".parquet" and path.exists()):
        stored = StoredScores.open(path)
        if len(stored) > STREAMED_ROWS:
            return stored
    return read_table(path)


def _find(folder: Path, role: str) -> Path | None:
    found = [
        file
        for file in sorted(folder.iterdir())
        if file.stem.lower() == role or file.name.lower().startswith(f"{role}.csv.gz")
    ]
    # A table in a form that we cannot read must be refused, not passed over as if it were absent.
    found = [file for file in found if file.suffix.lower() in SUFFIXES or file.is_dir()] or found
    if len(found) > 1:
        names = listed(file.name for file in found)
        raise InputError(f"{folder} has {names}. Remove one, or choose with --{role}.")
    return found[0] if found else None
