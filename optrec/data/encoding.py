"""Turns the bytes of a table or a model file into UTF-8."""

import codecs
import re
from contextlib import suppress

from optrec.core.errors import InputError

# Given every code page to choose from, the detector takes short Western files for Baltic or Japanese ones.
_NARROW = ["cp1252"]
_WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_MESS_THRESHOLD = 0.8
"""How untidy the text may look to the detector. Its default, 0.2, suits prose and refuses price lists."""
_BY_CHANCE = re.compile("[\u0240-\u027f\u0580-\u05bf\u0700-\u073f\u07c0-\u07ff]")
"""Characters that Windows-1252 text forms by chance when it is read as UTF-8, as the É® of NESTLÉ® does."""


def as_utf8(data: bytes, source: str, advice: str, encoding: str | None = None) -> tuple[bytes, str]:
    """The text as UTF-8 with no byte-order mark, and the encoding that it was in.

    `encoding` is for files that are not valid UTF-8, so that one choice serves a folder of mixed origin.
    """
    if b"\0" not in data[:4]:  # UTF-16 with no byte-order mark can pass for UTF-8
        with suppress(UnicodeDecodeError):
            if not data.isascii():
                data.decode()  # raises unless it is UTF-8
            return data.removeprefix(codecs.BOM_UTF8), "utf_8"
    if encoding is None:
        if b"\0" not in data:
            _refuse_mixture(data, source, advice)
        from charset_normalizer import from_bytes

        candidates = _WIDE if b"\0" in data else _NARROW
        match = from_bytes(data, cp_isolation=candidates, threshold=_MESS_THRESHOLD).best()
        if match is None:
            raise InputError(f"{source} is not text in UTF-8, UTF-16 or Windows-1252. {advice}")
        encoding = match.encoding
    try:
        return data.decode(encoding).encode().removeprefix(codecs.BOM_UTF8), encoding
    except (UnicodeError, LookupError) as error:
        raise InputError(f"{source} cannot be read as {encoding} ({error}). {advice}") from error


def _refuse_mixture(data: bytes, source: str, advice: str) -> None:
    """Reading UTF-8 text as Windows-1252, because of one stray byte, would change every accented id in it."""
    valid = data.decode(errors="ignore")
    if valid.isascii() or _BY_CHANCE.sub("", valid).isascii():
        return
    try:
        data.decode()
    except UnicodeDecodeError as error:
        row = len(data[: error.start + 1].splitlines())
        raise InputError(
            f"{source}, row {row}: the byte 0x{data[error.start]:02X} is not UTF-8, but other letters in the file are. "
            f"Retype that character. If the whole file is in another encoding: {advice[0].lower()}{advice[1:]}"
        ) from None
