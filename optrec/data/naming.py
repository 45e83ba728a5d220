"""Which of a folder's files, or of a workbook's sheets, holds each table.

A name that only resembles a table's is refused rather than passed over, since bans or budgets would be lost with it.
"""

import re
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from pathlib import PurePath

from optrec.core.errors import InputError, listed
from optrec.core.location import Location, entries_of

ROLES = ("items", "users", "scores", "exclusions", "pairs")
SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": "\t"}
"""The suffixes of delimited text, with the usual separator of each."""
WORKBOOKS = (".xlsx", ".xlsm")
SUFFIXES = (*SEPARATORS, *WORKBOOKS, ".parquet")

_CODECS = re.compile(r"\.(gz|gzip|bz2|zst|zstd|snappy|lz4|brotli)(?=\.|$)")
_NO_TABLE = re.compile(r"^(\.|~\$)|\.(py|ipynb|r|sql|sh|md|toml|ya?ml|log|html|png|svg|pdf|lp|mps|npz)$", re.IGNORECASE)
"""Hidden files, a spreadsheet's lock files, programs, documents and the like."""
_BACKUP = re.compile(r"(\.bak|\.orig|\.tmp|~)$", re.IGNORECASE)
_BANS = re.compile(r"exclu(sions?|ded?|des)|\bban(s|ned)?\b|(black|block|deny|ban) ?list|do not recommend")
_PAIRS = re.compile(r"\b((item|product)?pair(ing)?s?|conflicts?)\b")
"""Whole words, as many others are close to `pairs`: chairs, repairs, Paris."""


def unzipped_name(path: Location) -> PurePath:
    """The file's name in lower case, without any word for its compression, such as `.gz` or `.snappy`."""
    return PurePath(_CODECS.sub("", path.name.lower()))


def table_files(folder: Location, roles: Iterable[str], taken: Collection[Location]) -> dict[str, Location]:
    """The file or subfolder of each of these roles that has one. The `taken` files were named for other roles."""
    entries = [entry for entry in entries_of(folder) if not _NO_TABLE.search(entry.name)]
    found = {}
    for role in roles:
        file = _file_named(role, folder, entries)
        for entry in entries:
            if entry == file or (file and _BACKUP.search(entry.name)):
                continue
            if _resembles(entry.name, role, file is not None) and not _has_other_use(entry, taken):
                raise _unread(str(entry), role, file.name if file else None)
        if file:
            found[role] = file
    return found


def _file_named(role: str, folder: Location, entries: Iterable[Location]) -> Location | None:
    named = [entry for entry in entries if unzipped_name(entry).stem == role]
    readable = [entry for entry in named if unzipped_name(entry).suffix in SUFFIXES or entry.is_dir()]
    named = readable or named  # a table in a form that cannot be read is found too, so that it is refused
    if len(named) > 1:
        names = listed(entry.name for entry in named)
        raise InputError(f"{folder} has {names}. Remove one, or choose with --{role}.")
    return named[0] if named else None


def refuse_similar_sheets(workbook: Location, unread: Iterable[str], role: str, found: str | None = None) -> None:
    """Refuses any of these sheets whose title resembles the role. `found` names the table that has the role."""
    for title in unread:
        if _resembles(title, role, found is not None):
            raise _unread(f"{workbook}, sheet {title!r}", role, found)


def _resembles(name: str, role: str, is_found: bool) -> bool:
    """Whether a name may be meant for the role. Once its table is found, only further exclusions matter."""
    if is_found and role != "exclusions":
        return False
    stem = re.sub(r"(\.[A-Za-z]\w*)+$", "", name)
    words = re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", stem).lower())
    if role == "exclusions":
        return bool(_BANS.search(" ".join(words)) or get_close_matches(role, words, cutoff=0.91))
    if role == "pairs":
        return bool(_PAIRS.search(" ".join(words)))
    return role in words or bool(get_close_matches(role, [" ".join(words)], cutoff=0.8))


def _has_other_use(entry: Location, taken: Collection[Location]) -> bool:
    """Whether the user named it for another role, or it is the folder of a result."""
    return any(entry.resolve() == file.resolve() for file in taken) or (entry / "summary.json").is_file()


def _unread(what: str, role: str, found: str | None) -> InputError:
    if found:
        advice = f"Add its rows to {found!r}, or choose one with --{role}."
    else:
        advice = f"To read it, name it with --{role}, or call it {role!r} beside the other tables."
    return InputError(f"{what} looks like a table of {role}. {advice} If it is not one, move or rename it.")
