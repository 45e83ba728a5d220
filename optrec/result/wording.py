"""A result in words, as the terminal, a notebook and the report all put it."""

import math


def number(value: float, places: int | None = None) -> str:
    """With thousands apart, and with so many decimals or else up to four."""
    if not math.isfinite(value):
        return "none"
    if places is None and 0 < abs(value) < 0.01:
        return f"{value:.4g}"
    return f"{value:,.{places}f}" if places is not None else f"{value:,.4f}".rstrip("0").removesuffix(".")
