"""How numbers are written for a reader."""

import math
import re
from collections.abc import Callable, Iterable
from decimal import ROUND_CEILING, Context


def number(value: float, places: int | None = None) -> str:
    """With commas between thousands, and with `places` decimals or else up to four."""
    if not math.isfinite(value):
        return "none"
    if places is None and 0 < abs(value) < 0.01:
        return f"{value:.4g}"
    if places is None:
        return f"{value:,.4f}".rstrip("0").removesuffix(".")
    return f"{value:,.{places}f}"


def signed(value: float, places: int | None = None) -> str:
    """A change. One too small to show has no sign."""
    text = number(abs(value), places)
    if not re.search("[1-9]", text):
        return text
    return f"+{text}" if value > 0 else f"-{text}"


def column(values: Iterable[float], places: int, style: Callable[..., str] = number) -> list[str]:
    """Numbers with the same decimals, and more of those if all are small. One that is not known is left blank."""
    values = list(values)
    top = max((abs(value) for value in values if math.isfinite(value)), default=0)
    needed = 2 - math.floor(math.log10(top)) if 0 < top < 0.01 else places
    shown_places = needed if needed <= 8 else None
    return ["" if math.isnan(value) else style(value, shown_places) for value in values]


def percent(share: float, style: Callable[..., str] = number) -> str:
    """To one decimal, or to two digits if it is tiny. One that is not known is left blank."""
    if not math.isfinite(share):
        return ""
    if 1e-9 < abs(share) < 1e-3:
        return style(float(f"{100 * share:.2g}")) + "%"
    return style(100 * share, 1) + "%"


def at_most(share: float, digits: int = 2) -> str:
    """A proven gap, as a percentage. It is rounded up, as less has not been proven."""
    if not math.isfinite(share):
        return "an unknown gap"
    rounded_up = Context(digits, ROUND_CEILING).create_decimal(f"{100 * share:.12g}")
    return f"{rounded_up:,f}%"


def printable(text: str) -> str:
    """With spaces for the characters that command a terminal, or that XML forbids."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ufffe\uffff]", " ", text)


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def growth(new: float, old: float) -> float:
    """The change as a share of the old value."""
    return (new - old) / abs(old) if old else math.nan
