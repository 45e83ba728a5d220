"""Turns the bytes of a table or a model file into UTF-8."""

import codecs
from contextlib import suppress

from optrec.errors import InputError

# Given every code page to choose from, the detector takes short Western files for Baltic or Japanese ones.
_NARROW = ["cp1252"]
_WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_MESS = 0.8
"""How untidy the text may look to the detector. Its default, 0.2, suits prose and refuses price lists."""


def as_utf8(data: bytes, source: str, advice: str, encoding: str | None = None) -> tuple[bytes, str]:
    """The text as UTF-8 with no byte-order mark, and the encoding that it was in.

    `encoding` is for files that are not valid UTF-8, so that one choice serves a folder of mixed origin.
    """
    if b"\0" not in data[:4]:  # UTF-16 with no byte-order mark can pass for UTF-8
        with suppress(UnicodeDecodeError):
            if not data.isascii():
                data.decode()
            return data.removeprefix(codecs.BOM_UTF8), "utf_8"
    if encoding is None:
        from charset_normalizer import from_bytes

        match = from_bytes(data, cp_isolation=_WIDE if b"\0" in data else _NARROW, threshold=_MESS).best()
        if match is None:
            raise InputError(f"{source} is not text in UTF-8, UTF-16 or Windows-1252. {advice}")
        encoding = match.encoding
    try:
        return data.decode(encoding).encode().removeprefix(codecs.BOM_UTF8), encoding
    except (UnicodeError, LookupError) as error:
        raise InputError(f"{source} cannot be read as {encoding} ({error}). {advice}") from error
