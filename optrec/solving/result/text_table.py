"""A titled table of text: what the terminal, a notebook and the report each draw in their own way."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from html import escape

_LABELS = ("user", "item", "group", "option")
"""Columns of ids, which stay on the left even if they are all digits."""


@dataclass(frozen=True)
class TextTable:
    title: str
    rows: Sequence[Sequence[str]]
    header: Sequence[str] = ()
    more: int = 0
    """How many rows were left out."""

    @classmethod
    def of(
        cls, title: str, rows: Iterable[Iterable[object]], header: Iterable[str] = (), *, more: int = 0
    ) -> TextTable:
        return cls(title, [[str(cell) for cell in row] for row in rows], list(header), more)

    @classmethod
    def of_columns(cls, title: str, columns: Mapping[str, Iterable[object]], *, more: int = 0) -> TextTable:
        return cls.of(title, zip(*columns.values(), strict=True), columns, more=more)

    @classmethod
    def of_lines(cls, title: str, lines: Iterable[str]) -> TextTable:
        return cls(title, [[line] for line in lines])

    @property
    def names(self) -> Sequence[str]:
        """A heading for each column, even if it is empty."""
        return self.header or [""] * len(self.rows[0])

    @property
    def numeric(self) -> list[bool]:
        """Which columns hold numbers, and go to the right."""
        return [
            bool(name) and name not in _LABELS and all(re.fullmatch(r"[-+\d,.e%]*|none", cell) for cell in column)
            for name, *column in zip(self.names, *self.rows, strict=True)
        ]

    def html(self) -> str:
        """For a notebook."""
        sides = ["right" if numeric else "left" for numeric in self.numeric]

        def line(tag: str, cells: Sequence[str]) -> str:
            pairs = zip(sides, map(escape, cells), strict=True)
            tagged = "".join(f'<{tag} style="text-align:{side}">{cell}</{tag}>' for side, cell in pairs)
            return f"<tr>{tagged}</tr>"

        title = f"<p><strong>{escape(self.title)}</strong></p>" if self.title else ""
        head = f"<thead>{line('th', self.header)}</thead>" if self.header else ""
        body = "".join(line("td", row) for row in self.rows)
        more = f"<p>and {self.more:,} more</p>" if self.more > 0 else ""
        return f'{title}<table style="margin-left:0;table-layout:auto">{head}<tbody>{body}</tbody></table>{more}'


def notebook(headline: str, text_tables: Iterable[TextTable]) -> str:
    """HTML for a notebook cell. The classes keep MathJax from reading two dollar signs in a name as a formula."""
    parts = "".join(text_table.html() for text_table in text_tables)
    return f'<div class="tex2jax_ignore mathjax_ignore"><p><strong>{escape(headline)}</strong></p>{parts}</div>'
