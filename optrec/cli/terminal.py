"""The parts that every command's output is made of: a console, users' text, and tables."""

import re
import sys
from collections.abc import Iterable

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from optrec.result.wording import number

__all__ = ["new_console", "number", "plain", "section"]

_LABELS = ("user", "item", "group")
"""Columns of ids, which stay on the left even if they are all digits."""


def new_console() -> Console:
    """On standard output. A character that it cannot encode is replaced."""
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="replace")
    return Console(highlight=False, markup=False, emoji=False, width=None if sys.stdout.isatty() else 120)


def plain(value: object) -> Text:
    """Users' text, with no power over the terminal."""
    return Text(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", str(value)))


def section(
    console: Console,
    title: str,
    rows: Iterable[Iterable[object]],
    header: Iterable[str] = (),
    *,
    more: int = 0,
) -> None:
    """An indented table under a title, with numbers to the right. `more` counts the rows that were left out."""
    cells = [[plain(cell) for cell in row] for row in rows]
    names = list(header) or [""] * len(cells[0])
    table = Table(box=None, show_header=any(names), header_style="dim", padding=(0, 2, 0, 0), pad_edge=False)
    for name, *column in zip(names, *cells, strict=True):
        numeric = name not in _LABELS and all(re.fullmatch(r"[-+\d,.e%]*|none", cell.plain) for cell in column)
        table.add_column(plain(name), justify="right" if numeric and name else "left", overflow="fold")
    for row in cells:
        table.add_row(*row)
    if title:
        console.print(plain(title), style="bold")
    console.print(Padding(table, (0, 0, 0, 2), expand=False))
    console.print(f"  and {more:,} more\n" if more > 0 else "", style="dim")
