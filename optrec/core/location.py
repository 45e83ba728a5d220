"""Where a file or folder is: on a local disk, or in an object store such as `s3://bucket/shop`.

`location` turns whatever a user gave into a `Path` or a `RemotePath`, which have the same methods.
A `RemotePath` is deliberately not `os.PathLike`, so that code which would take it for a local path fails at once.
"""

import errno
import os
import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from glob import glob
from pathlib import Path, PurePosixPath
from typing import Any, Literal
from urllib.parse import parse_qsl, unquote

from optrec.core.errors import InputError

_ARROW_SCHEMES = ("s3", "gs", "gcs", "abfs", "abfss", "hdfs", "viewfs")
"""The schemes that pyarrow reads by itself. It hands any other to fsspec."""
_HADOOP_SCHEMES = {"s3a": "s3", "s3n": "s3"}
_KNOWN_SCHEMES = "|".join([*_ARROW_SCHEMES, *_HADOOP_SCHEMES, "az", "dbfs", "http", "https"])
_URL = re.compile(
    r"(?P<scheme>[a-z][a-z0-9+.-]+)://(?P<host>[^/?]*)(?P<key>.*?)(?P<query>\?[\w-]+=.*)?", re.IGNORECASE | re.DOTALL
)
_ONE_SLASH = re.compile(rf"^({_KNOWN_SCHEMES}):[/\\](?![/\\])", re.IGNORECASE)


@dataclass(frozen=True, order=True)
class RemotePath:
    """A file or folder in an object store. It can be pickled, and its methods raise `OSError` as a `Path`'s do."""

    store: str
    """Such as `s3://bucket`, without any password."""
    key: str
    """The rest of the URL, with no slash at either end."""
    filesystem: Any = field(compare=False, repr=False)
    """The store as a `pyarrow.fs.FileSystem`."""
    root: str = field(compare=False, repr=False)
    """The name of the store's top folder in that filesystem."""
    settings: Mapping[str, str] = field(compare=False, repr=False)
    """The options and credentials that the URL held, for a library that makes a connection of its own."""
    query: str = field(default="", compare=False, repr=False)
    """What follows the key in a URL that fsspec reads, such as the signature of an HTTPS link."""

    def __str__(self) -> str:
        return f"{self.store}/{self.key}" if self.key else self.store

    def __truediv__(self, name: str) -> RemotePath:
        return replace(self, key=posixpath.normpath(posixpath.join("/", self.key, name)).lstrip("/"))

    @property
    def path(self) -> str:
        """Its name in `filesystem`."""
        return (f"{self.root}/{self.key}" if self.key else self.root) + self.query

    @property
    def name(self) -> str:
        return PurePosixPath(self.key).name

    @property
    def stem(self) -> str:
        return PurePosixPath(self.key).stem

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.key).suffix

    @property
    def parent(self) -> RemotePath:
        return self / ".."

    @property
    def parents(self) -> tuple[RemotePath, ...]:
        return (self.parent, *self.parent.parents) if self.key else ()

    def absolute(self) -> RemotePath:
        return self

    def resolve(self) -> RemotePath:
        return self

    def exists(self) -> bool:
        return self._kind() != "NotFound"

    def is_file(self) -> bool:
        return self._kind() == "File"

    def is_dir(self) -> bool:
        return self._kind() == "Directory"

    def iterdir(self) -> Iterator[RemotePath]:
        from pyarrow.fs import FileSelector

        return (self / entry.base_name for entry in self.filesystem.get_file_info(FileSelector(self.path)))

    def open(self, mode: Literal["rb", "wb"]) -> Any:
        """A binary file. What is written to it appears in the store when it is closed."""
        if mode == "rb":
            return self.filesystem.open_input_file(self.path)
        return self.filesystem.open_output_stream(self.path, compression=None)

    def read_bytes(self) -> bytes:
        with self.open("rb") as file:
            return bytes(file.read())

    def write_bytes(self, data: bytes) -> None:
        with self.open("wb") as file:
            file.write(data)

    def unlink(self, missing_ok: bool = False) -> None:
        if self.is_file():
            self.filesystem.delete_file(self.path)
        elif not missing_ok:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(self))

    def _kind(self) -> str:
        return str(self.filesystem.get_file_info(self.path).type.name)


Location = Path | RemotePath
PathLike = str | os.PathLike[str] | RemotePath
"""What a user may give for a file or folder. `isinstance(given, PATH_TYPES)` tells it from a frame or a model."""
PATH_TYPES = (str, os.PathLike, RemotePath)


def location(given: PathLike) -> Location:
    """A URL as a `RemotePath`, and anything else as a `Path`."""
    if isinstance(given, RemotePath):
        return given
    url = _parsed(given)
    if url is None:
        return Path(given)
    scheme = url["scheme"].lower()
    if scheme == "file":
        from urllib.request import url2pathname

        return Path(url2pathname(url["key"]))
    scheme = _HADOOP_SCHEMES.get(scheme, scheme)
    host_without_login = re.sub("^[^@]*:[^@]*@", "", url["host"])
    store = f"{scheme}://{host_without_login}"
    address = url["host"]
    query = url["query"] or ""
    if scheme in _ARROW_SCHEMES:  # pyarrow reads the query as options of the connection, and not as part of the key
        address += query
        query = ""
    filesystem, root = _connect(scheme, address, store)
    top = RemotePath(store, "", filesystem, root.rstrip("/"), _settings(url), query)
    return top / url["key"].strip("/")


def is_url(given: PathLike) -> bool:
    """Tells a URL from a local path without contacting any store."""
    return isinstance(given, RemotePath) or _parsed(given) is not None


def entries_of(folder: Location) -> list[Location]:
    """A folder's files and subfolders, in order of name."""
    entries: list[Location] = list(folder.iterdir())
    return sorted(entries, key=lambda entry: entry.name)


def matches_of(pattern: Location) -> list[Location]:
    """The files and folders that a pattern such as `sales/*/2026-*.csv` names, in order of name."""
    if isinstance(pattern, Path):
        return [Path(name) for name in sorted(glob(str(pattern)))]
    if not re.search(r"[*?[]", pattern.key):
        return [pattern] if pattern.exists() else []
    entries = [entry for folder in matches_of(pattern.parent) if folder.is_dir() for entry in entries_of(folder)]
    return [entry for entry in entries if fnmatchcase(entry.name, pattern.name) and not entry.name.startswith(".")]


def in_filesystem(place: Location) -> tuple[Any, str]:
    """The `pyarrow.fs.FileSystem` that holds a place, and its name there."""
    if isinstance(place, RemotePath):
        return place.filesystem, place.path
    from pyarrow.fs import LocalFileSystem

    return LocalFileSystem(), place.absolute().as_posix()


def _parsed(given: str | os.PathLike[str]) -> re.Match[str] | None:
    text = os.fspath(given)
    if _ONE_SLASH.match(text):  # Path("s3://bucket") has lost one of its slashes
        text = _ONE_SLASH.sub(r"\1://", text).replace("\\", "/")
    return _URL.fullmatch(text)


def _settings(url: re.Match[str]) -> dict[str, str]:
    settings = dict(parse_qsl((url["query"] or "")[1:]))
    if login := re.match("([^@:]*):([^@]*)@", url["host"]):
        settings |= {"access_key_id": unquote(login[1]), "secret_access_key": unquote(login[2])}
    return settings


def _connect(scheme: str, address: str, store: str) -> tuple[Any, str]:
    from pyarrow import ArrowException
    from pyarrow.fs import FileSystem

    library = "" if scheme in _ARROW_SCHEMES or scheme.startswith("fsspec+") else "fsspec+"
    try:
        filesystem, root = FileSystem.from_uri(f"{library}{scheme}://{address}")
    except (ArrowException, ImportError, OSError, ValueError) as error:
        problem = str(error).replace(f"{scheme}://{address}", store)
        raise InputError(f"{store} cannot be opened ({problem}). Check the URL and your credentials.") from None
    return filesystem, root
