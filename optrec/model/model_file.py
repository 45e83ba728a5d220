"""Finds a model file, and reads its TOML."""

import os
import re
import tomllib
from pathlib import Path
from typing import Any, NamedTuple

from optrec.core import bundled
from optrec.core.errors import InputError, suggest
from optrec.core.location import Location, PathLike, is_url, location
from optrec.data.encoding import as_utf8

MAX_FILE_BYTES = 250_000
MAX_ANCESTORS = 20
MAX_KEY_PARTS = 20

# The TOML parser's time and memory grow with the square of the number of parts in a.dotted.key.
_DEEP_KEY = re.compile(rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){{{MAX_KEY_PARTS}}}""")
_PASTED = {
    "\u00a0": "Replace its no-break space with a plain one.",
    "\u201c": "Replace its curly quotes with straight ones.",
    "```": "Remove the code fence.",
}


class ModelFile(NamedTuple):
    path: Location
    label: str
    """What messages call it."""
    keys: dict[str, Any]


def read_model_file(given: PathLike, folder: Location, children: tuple[Location, ...]) -> ModelFile:
    """A bundled model, or a path from `folder`. `children` are the files whose `extends` led here."""
    source = os.fspath(given) if isinstance(given, os.PathLike) else str(given)
    if is_url(given):
        path = location(given)
        source = str(path)
    else:
        path = bundled.models().get(source) or folder / source
    label = source if source in bundled.models() else str(path)
    context = f"{children[-1]}: extends = " if children else ""
    try:
        if not (os.path.isfile(path) if isinstance(path, Path) else path.is_file()):
            hint = suggest(source, bundled.models())
            raise InputError(f"{context}{source!r} is neither a model file nor a bundled model. {hint}")
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{label} cannot be read: {error.strerror or error}.") from error
    if len(children) > MAX_ANCESTORS or any(path.resolve() == child.resolve() for child in children):
        raise InputError(f"{context}{source!r} leads in a circle, or through over {MAX_ANCESTORS} files.")
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"{label} is over {MAX_FILE_BYTES:,} bytes. Keep data in the tables, not the model.")
    return ModelFile(path, label, _keys(content, label))


def _keys(content: bytes, label: str) -> dict[str, Any]:
    data, _ = as_utf8(content, label, "Save it as UTF-8.")
    lines = [line.decode() for line in data.splitlines()]
    if any(map(_DEEP_KEY.search, lines)):
        raise InputError(f"{label} has a key of over {MAX_KEY_PARTS} dotted parts. Write it like limits.budget.max.")
    try:
        return tomllib.loads("\n".join([*lines, ""]))
    except RecursionError:
        raise InputError(f"{label} nests its brackets too deeply. A model needs only plain lists.") from None
    except ValueError as error:
        number = re.search(r"at line (\d+), column \d+\)$", str(error))
        line = lines[int(number[1]) - 1] if number else ""
        hints = (hint for mark, hint in _PASTED.items() if mark in line)
        hint = next(hints, "Put expressions and text in quotes, and write numbers like 1234.5.")
        shown = f" in {line.strip()[:80]!r}" if line.strip() else ""
        raise InputError(f"{label} cannot be read as TOML: {error}{shown}. {hint}") from error
