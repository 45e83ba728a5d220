"""Finding an instance's tables on disk or in an object store, and reading them."""

from collections.abc import Mapping
from typing import Any

from optrec.core import bundled
from optrec.core.errors import InputError, listed, suggest
from optrec.core.location import Location, PathLike, RemotePath, location
from optrec.core.publishing.draft import require_whole
from optrec.data.chances import RECORD, recorded
from optrec.data.instance import Instance
from optrec.data.naming import ROLES, SUFFIXES, WORKBOOKS, refuse_similar_sheets, table_files, unzipped_name
from optrec.data.parts import is_one_table
from optrec.data.published import read_published
from optrec.data.read_options import ReadOptions
from optrec.data.reading import read_scores, read_table
from optrec.data.table import column_name, column_names
from optrec.data.workbook import sheet_names

__all__ = ["PathLike", "locate", "read"]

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
    chances: bool | str | None = None,
    horizon: float | None = None,
) -> Instance:
    """Reads a folder of tables, a workbook with a sheet for each, a lone items table, or a bundled instance by name.

    Any path may be a URL, such as `s3://bucket/shop`.
    The keywords name tables that are elsewhere. `columns` maps names to headers, as in `Instance`.
    `decimal`, `separator` and `encoding` settle what a file leaves open.
    `chances` and `horizon` are as in `Instance`. The folder's scoring.json says what they leave open.
    With a `format` (knapsack, mknap or gap), the path is a file of research problems, of which `index` picks one.
    """
    named = {"items": items, "users": users, "scores": scores, "exclusions": exclusions}
    files = {role: location(file) for role, file in named.items() if file is not None}
    if format is not None or index:
        if format is None or path is None or files or columns:
            raise InputError(
                "A published problem is read from one path, with a format and perhaps an index, and no tables."
            )
        return read_published(location(path), format, index)
    options = ReadOptions(decimal, separator, encoding, column_names(columns))
    model_file, notes = None, list[str]()
    if path is not None:
        try:
            files, model_file, notes = _contents(locate(path), files)
        except OSError as error:
            raise InputError(f"{location(path)} cannot be read ({error}). Check that you have access to it.") from error
    if "items" not in files:
        raise InputError(
            f"{location(path) if path else 'The instance'} has no items table. "
            "Add items.csv or a sheet called items, or name a file with --items."
        )
    tables: dict[str, Any] = {
        role: read_scores(file, options, STREAMED_ROWS) if role == "scores" else read_table(file, options, role)
        for role, file in files.items()
    }
    if exclusions is None:
        _refuse_unread_exclusions(files)
    instance = Instance(**tables, columns=columns, chances=chances, horizon=horizon)
    if chances is not False and "scores" in files:
        file = files["scores"]
        verify = instance.stored is None and file.is_file()
        instance.chances, doubts = recorded(file.parent, file, instance.chances, verify=verify)
        notes += doubts
    instance.options, instance.notes = options, notes + instance.notes
    instance.files, instance.model = tuple(file.absolute() for file in files.values()), model_file
    return instance


def locate(path: PathLike) -> Location:
    """The place itself if it exists, else the bundled instance of that name."""
    place = location(path)
    if str(path) and place.exists():
        return place
    if found := bundled.instances().get(str(path)):
        return found
    if isinstance(place, RemotePath):
        raise InputError(f"{place}: there is no such file or folder.")
    raise InputError(
        f"{path}: there is no such file or folder, and no bundled instance of that name. "
        + suggest(str(path), bundled.instances())
    )


def _contents(place: Location, named: dict[str, Location]) -> tuple[dict[str, Location], Location | None, list[str]]:
    """The file of each role, which is in this place unless it is `named`, any model file, and any notes."""
    wanted, suffix = [role for role in ROLES if role not in named], unzipped_name(place).suffix
    if place.is_dir() and suffix not in SUFFIXES:
        require_whole(place, RECORD)
        model_file = place / "model.toml"
        found = named | table_files(place, wanted, named.values())
        if "items" in found or not is_one_table(place):
            return found, model_file if model_file.is_file() else None, []
    sheets = sheet_names(place) if suffix in WORKBOOKS and place.is_file() else []
    roles, notes = [role for role in ROLES if role in map(column_name, sheets)], []
    if len(sheets) > 1 and (unread := [sheet for sheet in sheets if column_name(sheet) not in roles]):
        for role in (role for role in wanted if role not in ("items", *roles)):
            refuse_similar_sheets(place, unread, role)
        notes.append(f"{place}: {listed(map(repr, unread))} did not match the sheet names {listed(ROLES)}.")
    return dict.fromkeys(roles or ["items"], place) | named, None, notes


def _refuse_unread_exclusions(files: Mapping[str, Location]) -> None:
    """A workbook that is read for another table may have a sheet of exclusions too."""
    found = files.get("exclusions")
    for file in dict.fromkeys(files.values()):
        if file != found and unzipped_name(file).suffix in WORKBOOKS and file.is_file():
            refuse_similar_sheets(file, sheet_names(file), "exclusions", found.name if found else None)
