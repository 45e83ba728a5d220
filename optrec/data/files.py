"""Finding an instance's tables on disk or in an object store, and reading them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from optrec.core import bundled
from optrec.core.errors import InputError, listed, suggest
from optrec.core.location import Location, PathLike, RemotePath, location
from optrec.core.publishing.draft import require_whole
from optrec.data.chances import RECORD, recorded
from optrec.data.instance import Instance
from optrec.data.naming import ROLES, SUFFIXES, WORKBOOKS, refuse_similar_sheets, table_files, unzipped_name
from optrec.data.partitioned_table import is_one_table
from optrec.data.previous import read_runs
from optrec.data.read_options import ReadOptions
from optrec.data.reading import read_scores, read_table
from optrec.data.research_formats import read_published
from optrec.data.table import column_name, column_names
from optrec.data.workbook import sheet_names

__all__ = ["PathLike", "locate", "read"]

STREAMED_ROWS = 5_000_000
"""Parquet scores with more rows than this stay on disk, and are solved a partition at a time."""


class _Contents(NamedTuple):
    """What a folder or a workbook holds."""

    files: dict[str, Location]
    """The file of each role."""
    model_file: Location | None
    notes: list[str]


def read(
    path: PathLike | None = None,
    *,
    items: PathLike | None = None,
    users: PathLike | None = None,
    scores: PathLike | None = None,
    exclusions: PathLike | None = None,
    pairs: PathLike | None = None,
    previous: Any = None,
    columns: Mapping[str, str] | None = None,
    decimal: str | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    format: str | None = None,
    index: int = 0,
    chances: bool | str | None = None,
    horizon: float | None = None,
) -> Instance:
    """Reads an instance from files. Any path may be a URL, such as `s3://bucket/shop`.

    Args:
        path: A folder of tables, a workbook with a sheet for each, an items table, or a bundled instance's name.
        items: The items table, if it is not in `path`.
        users: The users table, if it is not in `path`.
        scores: The scores table, if it is not in `path`.
        exclusions: The exclusions table, if it is not in `path`.
        pairs: The pairs table, if it is not in `path`.
        previous: The picks of an earlier run, or a list of those, as in `Instance`.
        columns: The header that holds each name that models use, such as `{"item": "SKU"}`.
        decimal: The decimal mark, "." or ",", where text such as `1,234` is unclear.
        separator: The character between columns, or "tab". By default it is detected.
        encoding: The encoding of files that are not UTF-8, such as "cp1251".
        format: "knapsack", "mknap", "gap" or "ufl", if `path` is a file of published research problems.
        index: Which of that file's problems to read, from 0.
        chances: Whether each score is the chance of a purchase, as in `Instance`.
            By default, as the folder's scoring.json says.
        horizon: The number of days that those chances cover. By default, as scoring.json says.

    Returns:
        The instance. Its own model is the folder's model.toml, if there is one.

    Raises:
        InputError: A file is missing or wrong. The message says where, and what to do.

    Example:
        >>> picnic = optrec.read("picnic")
        >>> picnic.items["item"].tolist()
        ['bread', 'caviar', 'cheese', 'wine']
    """
    named = {"items": items, "users": users, "scores": scores, "exclusions": exclusions, "pairs": pairs}
    files = {role: location(file) for role, file in named.items() if file is not None}
    if format is not None or index:
        if format is None or path is None or files or columns or previous is not None:
            raise InputError(
                "A published problem is read from one path, with a format and perhaps an index, and no tables."
            )
        return read_published(location(path), format, index)
    options = ReadOptions(decimal, separator, encoding, column_names(columns))
    contents = _Contents(files, None, [])
    if path is not None:
        try:
            contents = _contents(locate(path), files)
        except OSError as error:
            raise InputError(f"{location(path)} cannot be read ({error}). Check that you have access to it.") from error
    files = contents.files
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
    runs = read_runs(previous, options)
    instance = Instance(**tables, previous=runs, columns=columns, chances=chances, horizon=horizon)
    notes = contents.notes
    if chances is not False and "scores" in files:
        file = files["scores"]
        verify = instance.stored is None and file.is_file()
        instance.chances, doubts = recorded(file.parent, file, instance.chances, verify=verify)
        notes += doubts
    instance.options = options
    instance.notes = notes + instance.notes
    instance.files = tuple(file.absolute() for file in (*files.values(), *(run.file for run in runs)) if file)
    instance.model = contents.model_file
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


def _contents(place: Location, named: dict[str, Location]) -> _Contents:
    """Looks in this place for each table that the user has not `named`."""
    wanted = [role for role in ROLES if role not in named]
    suffix = unzipped_name(place).suffix
    if place.is_dir() and suffix not in SUFFIXES:
        require_whole(place, RECORD)
        model_file = place / "model.toml"
        found = named | table_files(place, wanted, named.values())
        if "items" in found or not is_one_table(place):
            return _Contents(found, model_file if model_file.is_file() else None, [])
    if suffix in WORKBOOKS and place.is_file():
        return _workbook_contents(place, named)
    return _Contents({"items": place} | named, None, [])


def _workbook_contents(workbook: Location, named: dict[str, Location]) -> _Contents:
    """A sheet holds the table that it is named for. A workbook with no such sheet is an items table."""
    sheets = sheet_names(workbook)
    roles = [role for role in ROLES if role in map(column_name, sheets)]
    unread = [sheet for sheet in sheets if column_name(sheet) not in roles]
    notes = []
    if len(sheets) > 1 and unread:
        missing = [role for role in ROLES if role not in ("items", *roles, *named)]
        for role in missing:
            refuse_similar_sheets(workbook, unread, role)
        notes.append(f"{workbook}: {listed(map(repr, unread))} did not match the sheet names {listed(ROLES)}.")
    return _Contents(dict.fromkeys(roles or ["items"], workbook) | named, None, notes)


def _refuse_unread_exclusions(files: Mapping[str, Location]) -> None:
    """A workbook that is read for another table may have a sheet of exclusions too."""
    found = files.get("exclusions")
    for file in dict.fromkeys(files.values()):
        if file != found and unzipped_name(file).suffix in WORKBOOKS and file.is_file():
            refuse_similar_sheets(file, sheet_names(file), "exclusions", found.name if found else None)
