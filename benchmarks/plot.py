"""Every row's ratio as a bar: wins to the right, and losses to the left, on one scale."""

import math

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator

from benchmarks.records import BenchmarkRun, Row, SuiteResult
from benchmarks.write_up import verdict
from optrec.reporting.charts import COLOURS, INK, MUTED, RULE

_WIN, _LOSS = COLOURS[0], "#c2410c"
_MOST_LINES = 60
_LINE_INCHES = 0.2
_COLUMN_INCHES = 9.5


def ratios(run: BenchmarkRun) -> Figure:
    columns = _columns([chapter for chapter in run.chapters if any(row.rival for row in chapter.rows)])
    height = max(*map(len, columns), 1)
    figure = Figure((_COLUMN_INCHES * len(columns), 1.4 + _LINE_INCHES * height), layout="constrained")
    figure.suptitle("optrec against the best peer in each row", color=INK, fontweight="bold")
    leads = [line.lead for column in columns for line in column if isinstance(line, Row)]
    for axes, lines in zip(figure.subplots(1, len(columns), squeeze=False)[0], columns, strict=True):
        axes.set(xscale="log", xlim=(min([*leads, 0.1]) / 1.5, max([*leads, 10]) * 1.5), ylim=(height - 0.4, -0.6))
        _draw(axes, lines)
    return figure


def _columns(chapters: list[SuiteResult]) -> list[list[Row | str]]:
    """Titles and rows, in columns of about equal length. A suite is never split."""
    blocks: list[list[Row | str]] = [[part.title, *(row for row in part.rows if row.rival)] for part in chapters]
    total = sum(map(len, blocks))
    columns: list[list[Row | str]] = [[] for _ in range(max(math.ceil(total / _MOST_LINES), 1))]
    placed = 0
    for block in blocks:
        middle = (placed + len(block) / 2) / total
        columns[int(middle * len(columns))] += block
        placed += len(block)
    return [column for column in columns if column] or [[]]


def _draw(axes: Axes, lines: list[Row | str]) -> None:
    beside = axes.get_yaxis_transform()
    for at, line in enumerate(lines):
        label, weight = (line, "bold") if isinstance(line, str) else (line.case, "normal")
        axes.text(-0.02, at, label, transform=beside, ha="right", va="center", size=8.5, weight=weight, color=INK)
        if isinstance(line, Row):
            colour = _LOSS if line.lost else _WIN
            axes.barh(at, line.lead - 1, left=1, height=0.7, color=colour)
            axes.text(1.02, at, verdict(line), transform=beside, va="center", size=8.5, color=colour)
    axes.axvline(1, color=INK, linewidth=0.8)
    axes.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{x:,.0f}×" if x >= 1 else f"1/{1 / x:,.0f}"))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.tick_params(labelsize=8.5, labeltop=True, length=0, labelcolor=MUTED)
    axes.set(yticks=[], axisbelow=True, frame_on=False)
    axes.set_xlabel("left of 1×, optrec is behind; right of it, ahead", size=8.5, color=MUTED)
    axes.grid(axis="x", color=RULE)
