"""What a page is made of. All their text is plain, and the template escapes it."""

import base64
from dataclasses import dataclass, field
from typing import NamedTuple

from matplotlib.figure import Figure

from optrec.reporting import charts
from optrec.solving.result.text_table import TextTable


class Tile(NamedTuple):
    label: str
    figure: str
    caption: str


class Chart(NamedTuple):
    address: str
    """A data URL. An SVG that is shown as an image, unlike inline markup, cannot run scripts."""
    description: str

    @classmethod
    def of(cls, figure: Figure, description: str) -> Chart:
        encoded = base64.b64encode(charts.svg(figure).encode()).decode()
        return cls(f"data:image/svg+xml;base64,{encoded}", description)


class Line(NamedTuple):
    """A pick on a card."""

    product: str
    remark: str
    price: str
    score: str


class Card(NamedTuple):
    title: str
    caption: str
    lines: list[Line]
    more: int


@dataclass(frozen=True)
class Chapter:
    key: str
    title: str
    lead: list[str]
    chart: Chart | None = None
    text_tables: list[TextTable] = field(default_factory=list)
    """Beside the chart, if there is one."""
    cards: list[Card] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
