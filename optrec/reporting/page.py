"""`report`: one self-contained page that a manager can read."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any, Unpack

import jinja2
import pandas as pd

from optrec.analysis.baselines import Plan, baselines
from optrec.analysis.frontier import point_count, sweep
from optrec.analysis.solve_settings import Options, SolveSettings
from optrec.core import bundled
from optrec.core.destination import Destination
from optrec.core.errors import InputError, counted
from optrec.core.location import Location
from optrec.data.files import PathLike
from optrec.data.instance import Instance
from optrec.model.model import Model
from optrec.model.scope import Scope
from optrec.reporting import chapters, gain
from optrec.reporting.elements import Chapter
from optrec.reporting.labels import RuleLabels
from optrec.reporting.limits_chapter import limits
from optrec.solving.pipeline import bind
from optrec.solving.result import wording
from optrec.solving.result.figures import at_most, clipped, printable
from optrec.solving.result.frames import telling_columns
from optrec.solving.result.result import Result

_LONGEST_TEXT = 300
"""A longer name or id is cut, so that no cell can swell the page."""
_USUAL_TOTALS = ("option", "supplier", "category")


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    html: str
    result: Result
    """The plan that it is about."""
    path: Location | None = None
    """Where it was written."""

    def __repr__(self) -> str:
        return f"Report({self.result.status}, {len(self.html.encode()):,} bytes{f', {self.path}' * bool(self.path)})"

    def _repr_html_(self) -> str:
        return (
            f'<div><iframe sandbox srcdoc="{escape(self.html)}" style="width:100%;height:80vh;border:0"></iframe></div>'
        )


def report(
    instance: Instance | PathLike,
    model: Model | PathLike | None = None,
    *,
    out: PathLike | None = None,
    title: str | None = None,
    by: str | Sequence[str] | None = None,
    parameter: str | None = None,
    values: Iterable[float] | None = None,
    points: int = 11,
    **options: Unpack[Options],
) -> Report:
    """Solves, and sets out the gain, the frontier, the price mix, the limits, the unserved and some of the picks.

    With `out`, the page is written to that .html file. `by` names the columns to give totals by; the default is
    whichever of `option`, `supplier` and `category` there are. `parameter`, `values` and `points` are as in `frontier`.
    `solver`, `time_limit`, `gap` and `threads` are those of `solve`, and hold for each solve.
    """
    search, count = SolveSettings.of(options), point_count(points)
    shop, model = bind(instance, model)
    file = None if out is None else Destination.of(out, (".html", ".htm"), shop.files)
    scope = Scope(shop.in_memory(), model)
    if by is None:
        by = [name for name in _USUAL_TOTALS if sum(name in table for table in scope.tables.values()) == 1]
    columns = [by] if isinstance(by, str) else list(by)
    result = search.solve(scope.instance, model, [*telling_columns(scope), *columns])

    def frontier() -> pd.DataFrame | str:
        try:
            return sweep(scope.instance, model, search, parameter, values, count)
        except InputError as error:
            if parameter is not None or values is not None:
                raise
            return f"There is no frontier. {error}"

    html = _render(_head(scope, result, title) | _body(scope, result, search, frontier, columns))
    if file is not None:
        file.write(lambda path: path.write_text(html, encoding="utf-8", errors="replace"))
    return Report(html, result, file.path if file else None)


def _head(scope: Scope, result: Result, title: str | None) -> dict[str, Any]:
    summary, folders = result.summary, {folder.absolute() for folder in bundled.instances().values()}
    subject = f"Slates for {counted(len(result.outcomes), 'customer')}" if scope.has_users else "What to stock"
    if result.objective is None:
        nobody = scope.has_users and result.status == "infeasible"
        reasons = result.outcomes["reason"][result.outcomes["status"] == result.status]
        why = summary.get("reason") or ("no customer can be served" if nobody else reasons.iloc[0])
        badge, promise = "No plan", wording.sentence(RuleLabels.of(scope.model).within(why))
    elif result.status == "optimal":
        badge, promise = "Proven best", "No other picks within the limits do better on the objective."
    elif summary["gap"] < float("inf"):
        badge, promise = (
            f"Within {at_most(summary['gap'])} of the best",
            "It keeps every limit, and that gap is proven.",
        )
    else:
        badge, promise = "Not proven", "It keeps every limit, but the search stopped before it knew how good it is."
    using = [f"The model {summary['model']} maximises {scope.model.maximize.text}."]
    using += [f"Using: {'; '.join(settings)}." for settings in [wording.settings(summary)] if settings]
    using += ["The plan has passed an independent check against the original tables."] * (result.objective is not None)
    return {
        "title": title or subject,
        "synthetic": any(file.parent in folders for file in scope.instance.files),
        "status": result.status,
        "badge": badge,
        "promise": promise,
        "small_print": [*using, *summary["notes"]],
    }


def _body(
    scope: Scope, result: Result, search: SolveSettings, frontier: Callable[[], pd.DataFrame | str], by: Sequence[str]
) -> dict[str, Any]:
    shop, labels = scope.instance, RuleLabels.of(scope.model)
    tiles = []
    found: list[Chapter | None] = []
    if result.objective is not None:
        frame, plans = frontier(), [Plan.of("This plan", result), *baselines(scope, result, search)]
        tiles = gain.tiles(result, plans)
        trade = (
            Chapter("frontier", "The frontier", [frame]) if isinstance(frame, str) else chapters.frontier(frame, result)
        )
        found += [gain.gain(result, plans, labels), trade, gain.price_mix(plans)]
    if not result.picks.empty:
        found.append(chapters.totals(result, by))
    found.append(limits(scope, result, search, labels))
    if scope.has_users:
        found.append(chapters.unserved(shop, scope.model, result, search, labels))
    if not result.picks.empty:
        found.append((chapters.slates if scope.has_users else chapters.products)(shop, result))
    return {"tiles": tiles, "chapters": list(filter(None, found))}


def _render(parts: dict[str, Any]) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("optrec.reporting", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["short"] = lambda text: clipped(printable(text), _LONGEST_TEXT)
    return templates.get_template("page.html").render(parts)
