"""The parts that every command's output is made of: a console, users' text, and tables."""

import sys
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from optrec.solving.result.figures import number, printable
from optrec.solving.result.text_table import TextTable

__all__ = ["draw", "new_console", "number", "plain", "say", "section"]


def new_console() -> Console:
    """On standard output. A character that it cannot encode is replaced."""
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="replace")
    return Console(highlight=False, markup=False, emoji=False, width=None if sys.stdout.isatty() else 120)


def plain(value: object) -> Text:
    """Users' text, shown as it is: neither markup nor control characters in it take effect."""
    return Text(printable(str(value)))


def section(
    console: Console,
    title: str,
    rows: Iterable[Iterable[object]],
    header: Iterable[str] = (),
    *,
    more: int = 0,
) -> None:
    """An indented table under a title, with numbers to the right. `more` counts the rows that were left out."""
    draw(console, TextTable.of(title, rows, header, more=more))


def draw(console: Console, *text_tables: TextTable) -> None:
    """Prints each table, indented under its title and followed by an empty line."""
    for text_table in text_tables:
        table = Table(
            box=None, show_header=any(text_table.names), header_style="dim", padding=(0, 2, 0, 0), pad_edge=False
        )
        for name, numeric in zip(text_table.names, text_table.numeric, strict=True):
            table.add_column(plain(name), justify="right" if numeric else "left", overflow="fold")
        for row in text_table.rows:
            table.add_row(*map(plain, row))
        if text_table.title:
            console.print(plain(text_table.title), style="bold")
        console.print(Padding(table, (0, 0, 0, 2), expand=False))
        console.print(f"  and {text_table.more:,} more\n" if text_table.more > 0 else "", style="dim")


def say(console: Console, lines: Sequence[str], *, headline: bool = True) -> None:
    """Sentences, of which the first may be a headline, and then an empty line."""
    for position, line in enumerate(lines):
        is_headline = headline and position == 0
        console.print(plain(line), style="bold" if is_headline else None, soft_wrap=True)
    if lines:
        console.print()
