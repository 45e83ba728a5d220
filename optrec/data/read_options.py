"""What a user can say about how their files are written."""

import codecs
from collections.abc import Mapping
from dataclasses import dataclass, field

from optrec.core.errors import InputError
from optrec.data.number_formats import Notation


@dataclass(frozen=True)
class ReadOptions:
    decimal: str | None = None
    separator: str | None = None
    encoding: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    """The header that the user gave for each name, which helps to tell the header row from a title."""

    def __post_init__(self) -> None:
        Notation(self.decimal)
        if self.separator in ("tab", r"\t"):
            object.__setattr__(self, "separator", "\t")
        if self.separator is not None and (
            len(self.separator) != 1 or not self.separator.isascii() or self.separator in '"\r\n\0 '
        ):
            raise InputError(f"The separator is {self.separator!r}. Give one character, such as ';', or tab.")
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError, ValueError:
            raise InputError(f"There is no encoding {self.encoding!r}. Give one such as cp1251 or shift_jis.") from None
