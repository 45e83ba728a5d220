"""Numbers as people write them: `1.234,50 €`, `$1,299`, `(40)`, `12%`.

Most cells show their own decimal mark. `1,234` and `1.234` do not, and take it from the rest of their
column, from the user or from the rest of their file. Where nothing settles it they are refused.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from optrec.core.arrays import Bools
from optrec.core.errors import InputError

_CODES = (
    "usd|eur|gbp|jpy|cny|rmb|inr|idr|chf|cad|aud|nzd|sek|nok|dkk|pln|czk|huf|brl|mxn|zar|krw|sgd|hkd|try|rub|vnd|thb"
)
_CURRENCY = rf"[a-z]{{0,2}}\$|[£¥€₹₩₽₺₫₪₱₦₴฿円元]|{_CODES}|(?:rp|rs|kr|fr)\.?|rm|zł|kč"
_CELL = (
    rf"^(?P<open>\(?) ?(?P<sign>[+-]?) ?(?P<before>{_CURRENCY}|) ?(?P<inner>[+(-]?) ?"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?(?:e[+-]?\d+)?|inf|infinity)"
    rf"(?P<trailing>[)-]?) ?(?P<after>{_CURRENCY}|%|) ?(?P<close>\)?)$"
)
_SIGNS = ["", "+", "-", "()"]
_RESPELLINGS = (
    (r"[\s\p{Zs}]+", " "),
    ("[−–]", "-"),
    ("\u2019", "'"),
    ("^true$", "1"),
    ("^false$", "0"),
    (rf"^({_CURRENCY}) ?-$", r"\1 0"),  # zero, in a spreadsheet's accounting format
)
_SAMPLE_ROWS = 2_000
_OTHER = {".": ",", ",": "."}


class Misread(Exception):
    """Some cells cannot be read. `problem` follows the words "price is '1,234', "."""

    def __init__(self, cells: Bools, problem: str) -> None:
        self.cells = cells
        self.problem = problem


@dataclass(frozen=True)
class Notation:
    """What is known of a table's decimal mark, apart from the column being read."""

    decimal: str | None = None
    """The mark that the user named."""
    shown: frozenset[str] = frozenset()
    """The marks that the table's columns of numbers show."""
    semicolons: bool = False
    """Spreadsheets separate columns with semicolons where the decimal mark is a comma."""

    def __post_init__(self) -> None:
        if self.decimal not in (None, *_OTHER):
            raise InputError(f"The decimal mark is {self.decimal!r}. Give '.' or ','.")

    @property
    def doubts_points(self) -> bool:
        """Whether a bare 1.234 might be over a thousand."""
        if self.decimal:
            return self.decimal == ","
        return "," in self.shown or (self.semicolons and not self.shown)

    def seeing(self, columns: Iterable[pa.Array]) -> Notation:
        """With the marks that these columns show, in rows from all over the table."""
        shown: set[str] = set()
        for column in columns:
            if not pa.types.is_large_string(column.type):
                continue
            sample = column.take(np.arange(0, len(column), len(column) // _SAMPLE_ROWS + 1))
            if not _matches(sample, r"\d[.,]\d").any():
                continue
            cells = _Cells(sample)
            if cells.valid.all():
                shown |= {mark for mark in _OTHER if cells.only(mark).any()}
        return replace(self, shown=frozenset(shown))

    def numbers(self, text: pa.Array) -> pa.Array:
        """Trimmed text as floats, with null for an empty cell."""
        text = pc.if_else(pc.equal(text, ""), pa.scalar(None, text.type), text)
        if not self.doubts_points:
            with suppress(pa.ArrowInvalid):
                return pc.cast(text, "double")
        encoded = pc.dictionary_encode(text)
        try:
            cells = _Cells(encoded.dictionary)
            cells.check()
            return cells.numbers(self._mark(cells)).take(encoded.indices)
        except Misread as error:
            rows = np.append(error.cells, False)[encoded.indices.fill_null(-1).to_numpy()]
            raise Misread(rows, error.problem) from None

    def _mark(self, cells: _Cells) -> str:
        """The column's decimal mark: as its own cells show, or else as the user said, or else as its table shows."""
        own = [mark for mark in _OTHER if cells.only(mark).any()]
        if len(own) == 2:
            first, second = sorted(own, key=lambda mark: int(cells.only(mark).argmax()))
            example = cells.first(cells.only(first))
            raise Misread(cells.only(second), f"but the column also has {example!r}. Write all with one decimal mark.")
        if not cells.either.any():
            return own[0] if own else "."
        unclear = {mark: cells.either & _matches(cells.digits, f"[{mark}]") for mark in _OTHER}
        # In a column such as 0.912, 1.000 the clear cells settle the rest, even if --decimal names the other mark.
        if own and not unclear[_OTHER[own[0]]].any():
            return own[0]
        if self.decimal and own and own != [self.decimal]:
            raise Misread(cells.only(own[0]), f"which does not fit --decimal '{self.decimal}'. Change one of them.")
        if self.decimal:
            return self.decimal
        known = set(own) or self.shown
        if known == {"."}:
            return "."
        if known == {","}:
            points_group_thousands = (cells.only(",") & _matches(cells.digits, r"\.")).any()
            if points_group_thousands or not unclear["."].any():
                return ","
        # 1.234 is an ordinary decimal, but Rp 15.000 is not.
        has_currency = (cells.either & (cells.currency != "")).any()
        if not (own or self.doubts_points or unclear[","].any() or has_currency):
            return "."
        raise Misread(
            unclear["."] if known == {","} else cells.either,
            "where the mark could separate thousands or decimals. "
            "Name the decimal mark with --decimal . or --decimal , (decimal= in Python).",
        )


class _Cells:
    """Cells taken apart into sign, currency, digits and percent sign."""

    def __init__(self, text: pa.Array) -> None:
        self.text = text
        # Only full-width forms are folded: NFKC would also turn 10² into 102.
        text = pc.if_else(_matches(text, "^[ -~\uff01-\uff5e\uffe5円元]*$"), pc.utf8_normalize(text, "NFKC"), text)
        text = pc.utf8_lower(pc.utf8_trim_whitespace(text))
        for pattern, replacement in _RESPELLINGS:
            text = pc.replace_substring_regex(text, pattern, replacement)
        parts = pc.extract_regex(text.cast(pa.string()), _CELL)

        def joined(*names: str) -> pa.Array:
            return pc.binary_join_element_wise(*(pc.struct_field(parts, name) for name in names), "").fill_null("")

        self.digits = joined("digits")
        sign = joined("open", "sign", "inner", "trailing", "close")
        unit = joined("before", "after")
        self.negative = _matches(sign, r"[(-]")
        self.percent = _matches(unit, "%")
        self.currency = np.where(self.percent, "", unit.to_numpy(zero_copy_only=False))
        self.blank = _matches(text, "^(nan)?$")
        whole = _flags(pc.is_in(sign, pa.array(_SIGNS))) & _matches(unit, f"^({_CURRENCY}|%|)$")
        self.fits = {mark: whole & _matches(self.digits, _number(mark)) for mark in _OTHER}
        self.valid = self.fits["."] | self.fits[","] | self.blank
        self.either = self.fits["."] & self.fits[","] & _matches(self.digits, "[.,]")
        """The cells, such as 1,234, whose mark could separate thousands or decimals."""

    def only(self, mark: str) -> Bools:
        """The cells that are numbers with this decimal mark, and not with the other."""
        return self.fits[mark] & ~self.fits[_OTHER[mark]]

    def first(self, cells: Bools) -> str:
        return str(self.text[int(cells.argmax())])

    def check(self) -> None:
        if not self.valid.all():
            raise Misread(~self.valid, "which is not a number. Write it like 1234.50.")
        priced = self.currency != ""
        if not priced.any():
            return
        other = priced & (self.currency != self.currency[priced.argmax()])
        if other.any():
            raise Misread(other, f"but the column also has {self.first(priced)!r}. Convert all to one currency.")

    def numbers(self, mark: str) -> pa.Array:
        plain = pc.replace_substring(pc.replace_substring_regex(self.digits, f"[{_OTHER[mark]}' ]", ""), ",", ".")
        numbers = pc.cast(pc.if_else(self.blank, "nan", plain), "double").to_numpy()
        bare = ~self.percent & (numbers > 1)
        if self.percent.any() and bare.any():
            raise Misread(bare, f"but the column also has {self.first(self.percent)!r}. Write % on all or on none.")
        return pa.array(np.where(self.negative, -numbers, numbers) / np.where(self.percent, 100, 1))


def _number(mark: str) -> str:
    """The pattern of an unsigned number. Its thousands may be in threes, or in the Indian 12,34,567."""
    groups = [rf"[1-9]\d{{0,2}}(?:[{gap}]\d{{3}})+" for gap in (_OTHER[mark], " ", "'")]
    if mark == ".":
        groups.append(r"[1-9]\d?(?:,\d\d)+,\d{3}")
    plain = rf"(?:\d+[{mark}]?\d*|[{mark}]\d+)(?:e[+-]?\d+)?"
    return rf"^(?:{plain}|(?:{'|'.join(groups)})(?:[{mark}]\d*)?|inf|infinity)$"


def _matches(text: pa.Array, pattern: str) -> Bools:
    return _flags(pc.match_substring_regex(text, pattern))


def _flags(truths: pa.Array) -> Bools:
    return np.asarray(truths.fill_null(False).to_numpy(zero_copy_only=False))
