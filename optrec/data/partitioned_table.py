"""A table that is a folder of parts, as Spark, Hive, DuckDB and warehouses write it."""

import re
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple
from urllib.parse import unquote

import pyarrow as pa

from optrec.core.errors import InputError, listed
from optrec.core.location import Location, in_filesystem
from optrec.data.naming import SUFFIXES, unzipped_name

DELTA_LOG = "_delta_log"
_NULL_KEY = "__HIVE_DEFAULT_PARTITION__"
_HIDDEN = re.compile(r"(^|/)(\.|~\$|_[^/=]*(/|$))")
"""Such as `_SUCCESS` and checksums. A key's name may start with an underscore."""
_HAS_DEAD_FILES = {
    rf"(?m)^(.*)/{DELTA_LOG}/": "{folder} holds a Delta Lake table among its parts. Name {folder}/{0} instead.",
    r"(?m)(?:^|/)_temporary/": "{folder} has files in _temporary, so its job has not finished. Wait, or run it again.",
    r"(?m)metadata/.*\.metadata\.json$": "{folder} is an Iceberg table, with deleted rows. Export it as Parquet.",
    r"\.hoodie/": "{folder} is a Hudi table, with deleted rows. Export it as Parquet.",
}
"""The names that show a folder to hold more than its table's rows, each with its message."""


class Part(NamedTuple):
    file: Location
    keys: Mapping[str, str | None]
    """The value of each column that its folders name, as in `category=007`. Keys are text."""


def is_one_table(folder: Location) -> bool:
    """Whether a folder's entries are the parts of one table, rather than tables of their own."""
    if unzipped_name(folder).suffix in SUFFIXES:
        return True
    entries = {entry.name: entry for entry in folder.iterdir()}
    is_spark_output = "_SUCCESS" in entries and any(name.startswith("part-") for name in entries)
    is_iceberg = {"data", "metadata"} <= entries.keys()
    has_keys = any("=" in name and entry.is_dir() for name, entry in entries.items())
    has_marker = any(name in entries for name in (DELTA_LOG, "_temporary", ".hoodie"))
    return is_spark_output or is_iceberg or has_keys or has_marker


def parts_of(folder: Location) -> list[Part]:
    """The data files at any depth, in order of name."""
    from pyarrow.fs import FileSelector

    filesystem, root = in_filesystem(folder)
    entries = filesystem.get_file_info(FileSelector(root, recursive=True))
    sizes = {entry.path.removeprefix(root).lstrip("/"): entry.size for entry in entries if entry.is_file}
    for pattern, message in _HAS_DEAD_FILES.items():
        if found := re.search(pattern, "\n".join(sizes)):
            raise InputError(message.format(*found.groups(), folder=folder))
    parts = [
        Part(folder / name, _keys(name.split("/")[:-1]))
        for name, size in sorted(sizes.items())
        # An empty task leaves a text file of no bytes. Such a Parquet file is damaged, and is kept to be refused.
        if not _HIDDEN.search(name) and (size or name.endswith(".parquet"))
    ]
    if not parts:
        raise InputError(f"{folder} holds no data files. Put the table's parts in it, or remove it.")
    stray = next((part for part in parts if part.keys.keys() != parts[0].keys.keys()), None)
    if stray is not None:
        raise InputError(
            f"{parts[0].file} and {stray.file} are not under the same keys, so they may not be parts of one table. "
            f"Keep only the table's parts in {folder}."
        )
    return parts


def keys_above(file: Location) -> dict[str, str | None]:
    """The keys in the names of the folders that lead to one part."""
    return _keys([folder.name for folder in reversed(_partition_folders(file))])


def refuse_part_of_delta(place: Location) -> None:
    """Only its log says which of a Delta table's files are live, so it must be read from its top folder."""
    partitions = _partition_folders(place)
    top = (partitions[-1] if partitions else place.absolute()).parent
    if (top / DELTA_LOG).is_dir():
        raise InputError(f"{place} is part of a Delta Lake table, and may hold deleted rows. Name {top} instead.")


def unified(source: str, schemas: Sequence[pa.Schema]) -> tuple[pa.Schema, tuple[str, ...]]:
    """A schema that holds every part's columns without loss, and a note if some parts lack any."""
    types: dict[str, dict[pa.DataType, None]] = {}
    distinct = [schema for at, schema in enumerate(schemas) if at == 0 or not schema.equals(schemas[at - 1])]
    if len(distinct) == 1:
        return distinct[0], ()
    for part in distinct:
        for field in part:
            types.setdefault(field.name, {})[field.type] = None
    schema = pa.schema({name: _common_type(list(found)) for name, found in types.items()})
    lacking = [name for name in types if any(name not in part.names for part in distinct)]
    if not lacking:
        return schema, ()
    return schema, (f"{source}: some parts have no {listed(lacking)}, so those cells are empty.",)


def _common_type(types: Sequence[pa.DataType]) -> pa.DataType:
    """The type that Arrow promotes them to, or else text."""
    types = [kind for kind in types if not pa.types.is_null(kind)] or types
    if len(types) > 1 and pa.float32() in types:  # as a float64, its 0.1 would be 0.10000000149
        return pa.large_string()
    try:
        return pa.unify_schemas([pa.schema({"x": kind}) for kind in types], promote_options="permissive").types[0]
    except pa.ArrowException:
        return pa.large_string()


def _partition_folders(place: Location) -> list[Location]:
    """The folders named like `key=value` that are directly above a place, innermost first."""
    above: Sequence[Location] = place.absolute().parents
    return list(takewhile(lambda folder: "=" in folder.name, above))


def _keys(folders: Sequence[str]) -> dict[str, str | None]:
    pairs = (name.split("=", 1) for name in folders if "=" in name)
    return {unquote(key): None if value == _NULL_KEY else unquote(value) for key, value in pairs}
