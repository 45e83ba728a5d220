"""Keeps text as text when a CSV file is opened in a spreadsheet, which would run `=1+1` as a formula."""

import pyarrow as pa
import pyarrow.compute as pc

_FORMULA = r"\s*(?:[=@]|[+-][\d.]*[^\d.])"


def guarded(text: pa.Array) -> pa.Array:
    """With an apostrophe before each cell that would be taken for a formula."""
    return pc.replace_substring_regex(text, rf"^('*{_FORMULA})", r"'\1")


def unguarded(text: pa.Array) -> pa.Array:
    """Undoes `guarded`."""
    return pc.replace_substring_regex(text, rf"^'('*{_FORMULA})", r"\1")
