"""Tells whether a file has changed."""

import hashlib

from optrec.core.location import Location


def digest(file: Location) -> str:
    """The SHA-256 of the file's bytes."""
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()
