"""The charts. Each is a Figure of its own, so pyplot and the caller's plots are left alone."""

import io
import os
import threading
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter

from optrec.analysis.frontier import trades_off
from optrec.analysis.presentation import measure
from optrec.core.arrays import Floats
from optrec.solving.result.figures import clipped, number, printable

INK = "#1c2430"
MUTED = "#5c6675"
RULE = "#e3e6ea"
COLOURS = ("#0f6b63", "#93a3b5", "#dca54c")
"""Our plan, the fair baseline, and plain top-k. They differ in lightness too, for print."""
WIDE = (7.2, 4.2)
NARROW = (4.7, 3.7)
_MARK = "#c2410c"
_STYLE: dict[Any, Any] = {
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans"],
    "font.size": 10,
    "text.color": INK,
    "text.parse_math": False,  # two dollar signs in a name are not a formula
    "text.usetex": False,
    "svg.fonttype": "none",  # the viewer draws the text, so it stays text, in any script
    "svg.hashsalt": "optrec",
    "axes.edgecolor": RULE,
    "axes.labelcolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.axisbelow": True,
    "axes.unicode_minus": False,
    "grid.color": RULE,
    "legend.frameon": False,
    "xtick.color": RULE,
    "xtick.labelcolor": MUTED,
    "ytick.left": False,
    "ytick.labelcolor": MUTED,
}
_FONTS = "system-ui, 'Segoe UI', Helvetica, Arial, sans-serif"
_BESIDE: dict[str, Any] = {"xytext": (10, 0), "ha": "left", "va": "center"}
_ABOVE: dict[str, Any] = {"xytext": (3, 8), "ha": "center", "va": "bottom"}
_DRAWING = threading.RLock()


@contextmanager
def _styled() -> Iterator[None]:
    """Matplotlib reads these from its global settings, so they are changed for one thread at a time, and put back."""
    with _DRAWING, matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=".*(missing from font|does not support|constrained_layout)")
        yield


def _axes(size: tuple[float, float], x: str, y: str) -> tuple[Figure, Axes]:
    figure = Figure(size, layout="constrained", facecolor="white")
    axes = figure.add_subplot(xlabel=_safe(x), ylabel=_safe(y))
    axes.grid(axis="y")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(FuncFormatter(lambda value, _: number(value)))
    return figure, axes


def _safe(text: str) -> str:
    return clipped(printable(text), 60)


def frontier(frame: pd.DataFrame, size: tuple[float, float] = WIDE, plan: Mapping[str, float] | None = None) -> Figure:
    """Draws a frontier, or one user's Pareto slates.

    Args:
        frame: What `optrec.frontier` or `optrec.pareto` returned.
        size: The width and height, in inches.
        plan: A point to circle as "This plan", as a value for each column that is drawn.

    Returns:
        A Matplotlib figure. It is not registered with pyplot.

    Example:
        >>> from optrec.reporting import charts
        >>> figure = charts.frontier(optrec.frontier("shop", points=3))
        >>> figure.axes[0].get_xlabel()
        'Relevance kept'
    """
    with _styled():
        if "on_hull" in frame:
            return _pareto(frame, size)
        if trades_off(frame):
            return _trade_off(frame, size, plan)
        return _against_parameter(frame, size, plan)


def _trade_off(frame: pd.DataFrame, size: tuple[float, float], plan: Mapping[str, float] | None) -> Figure:
    x, y = frame.attrs["x"], frame.attrs["y"]
    figure, axes, unit = _plane(frame, size)
    front = frame[frame["efficient"]].sort_values(x)
    rest = frame[~frame["efficient"]]
    axes.plot(front[x] / unit, front[y], "-o", color=COLOURS[0], linewidth=2, markersize=5.5, markeredgecolor="white")
    axes.plot(rest[x] / unit, rest[y], "o", color=COLOURS[1], markersize=5)
    if plan is not None:
        _ring(axes, plan[x] / unit, plan[y])
    if x != "units":
        swept = frame.attrs["parameter"]
        name = "β" if swept == "beta" else _safe(swept)
        labels = [f"{name} = {number(value)}" if at == 0 else number(value) for at, value in enumerate(front[swept])]
        _label_apart(axes, (front[x] / unit).to_numpy(), front[y].to_numpy(), labels)
    return figure


def _plane(frame: pd.DataFrame, size: tuple[float, float]) -> tuple[Figure, Axes, float]:
    """Axes for a trade-off, and the number to divide x by: relevance is drawn as a share of its largest value."""
    x = frame.attrs["x"]
    y_label = measure(frame).capitalize()
    if x != "units" and frame[x].max() > 0:
        figure, axes = _axes(size, "Relevance kept", y_label)
        axes.xaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{number(100 * share)}%"))
        unit = frame[x].max()
    else:
        figure, axes = _axes(size, "Units stocked" if x == "units" else "Relevance", y_label)
        unit = 1.0
    axes.margins(0.1)
    return figure, axes, unit


def _against_parameter(frame: pd.DataFrame, size: tuple[float, float], plan: Mapping[str, float] | None) -> Figure:
    swept, y = frame.attrs["parameter"], frame.attrs["y"]
    figure, axes = _axes(size, swept.replace("_", " "), measure(frame).capitalize())
    axes.plot(frame[swept], frame[y], "-o", color=COLOURS[0], linewidth=2, markersize=5.5, markeredgecolor="white")
    if plan is not None and swept in plan:
        _ring(axes, plan[swept], plan[y])
    return figure


def _pareto(frame: pd.DataFrame, size: tuple[float, float]) -> Figure:
    figure, axes, unit = _plane(frame, size)
    y = frame.attrs["y"]
    on_hull = frame["on_hull"].astype(bool)
    hull, inside = frame[on_hull], frame[~on_hull]
    axes.plot(hull["total_relevance"] / unit, hull[y], "-o", color=COLOURS[0], markersize=5, label="Some β chooses it")
    axes.plot(inside["total_relevance"] / unit, inside[y], "o", color=COLOURS[2], markersize=4, label="No β does")
    axes.set_title(_safe(f"The Pareto slates of user {frame.attrs['user']}"), loc="left", fontsize=11)
    axes.legend(loc="lower left")
    return figure


def _ring(axes: Axes, x: float, y: float) -> None:
    axes.plot([x], [y], "o", markersize=13, markerfacecolor="none", color=_MARK, markeredgewidth=2, label="This plan")
    curve_falls = np.diff(axes.lines[0].get_ydata()).sum() < 0
    axes.legend(loc="lower left" if curve_falls else "lower right")


def _label_apart(axes: Axes, xs: Floats, ys: Floats, labels: Sequence[str]) -> None:
    """Labels each point that is clear of the last label: above the curve if it is flat, and beside it if steep."""
    # Distances are measured as shares of the axes' width and height.
    across = xs / np.ptp(axes.get_xlim())
    up = ys / np.ptp(axes.get_ylim())
    steep = abs(np.gradient(up)) > 0.8 * abs(np.gradient(across))
    last = 0
    for at, label in enumerate(labels):
        clear_across = abs(across[at] - across[last]) > 0.012 * (len(label) + len(labels[last]))
        clear_up = abs(up[at] - up[last]) > 0.055
        if at == 0 or clear_across or clear_up:
            placing = _BESIDE if steep[at] else _ABOVE
            axes.annotate(label, (xs[at], ys[at]), textcoords="offset points", fontsize=9, color=MUTED, **placing)
            last = at


def shares(bands: Sequence[str], plans: Mapping[str, tuple[Floats, str]], x: str) -> Figure:
    """Bars side by side for each band: each plan's shares, in its colour."""
    with _styled():
        figure, axes = _axes(NARROW, x, "Share of units")
        width = 0.8 / len(plans)
        for at, (name, (heights, colour)) in enumerate(plans.items()):
            places = np.arange(len(bands)) + (at + 0.5) * width - 0.4
            axes.bar(places, heights, 0.92 * width, color=colour, label=_safe(name))
        crowded = sum(map(len, bands)) > 42
        rotation, side = (30, "right") if crowded else (0, "center")
        axes.set_xticks(range(len(bands)), bands, fontsize=9, rotation=rotation, ha=side)
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        figure.legend(loc="outside upper center", ncols=len(plans), handlelength=1, columnspacing=1.2)
        return figure


def svg(figure: Figure) -> str:
    """The figure as SVG. It has no date in it, so the same figure always gives the same text."""
    drawn = io.StringIO()
    _render(figure, drawn, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    text = drawn.getvalue()
    return text[text.index("<svg") :].replace("'DejaVu Sans', sans-serif", _FONTS)


def save(figure: Figure, path: str | os.PathLike[str]) -> None:
    """As SVG or PNG, by the path's ending."""
    if Path(path).suffix.lower() == ".svg":
        Path(path).write_text(svg(figure), encoding="utf-8")
    else:
        _render(figure, Path(path), dpi=160)


def _render(figure: Figure, target: Path | IO[str], **options: Any) -> None:
    with _styled():
        figure.savefig(target, **options)
