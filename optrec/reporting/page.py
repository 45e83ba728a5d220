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
from optrec.core.errors import InputError, counted, listed
from optrec.core.location import Location
from optrec.data.files import PathLike
from optrec.data.instance import Instance
from optrec.model.model import Model
from optrec.model.scope import Scope
from optrec.reporting import chapters, gain
from optrec.reporting.changes_chapter import changes
from optrec.reporting.elements import Chapter
from optrec.reporting.labels import RuleLabels
from optrec.reporting.limits_chapter import limits
from optrec.reporting.terms_chapter import terms
from optrec.solving.pipeline import bind
from optrec.solving.result import wording
from optrec.solving.result.figures import at_most, clipped, number, printable
from optrec.solving.result.frames import telling_columns
from optrec.solving.result.result import Result
from optrec.solving.result.softening import advice

_LONGEST_TEXT = 300
"""A longer name or id is cut, so that no cell can swell the page."""
_USUAL_TOTALS = ("option", "supplier", "category")


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """What `report` returns. A notebook shows it as the page.

    Attributes:
        html: The whole page, which needs no other file.
        result: The plan that it is about.
        path: Where it was written, or None.

    Example:
        >>> page = optrec.report("picnic", points=2)
        >>> page.result.status, page.path
        ('optimal', None)
    """

    html: str
    result: Result
    path: Location | None = None

    def __repr__(self) -> str:
        where = f", {self.path}" if self.path else ""
        return f"Report({self.result.status}, {len(self.html.encode()):,} bytes{where})"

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

    Args:
        instance: An Instance, a folder or file to read one from, or the name of a bundled example.
        model: A Model, a TOML file or the name of a preset. The default is as in `solve`.
        out: An .html file to write the page to.
        title: The page's heading.
        by: The columns to give totals by. The default is whichever of `option`, `supplier` and `category` there are.
        parameter: The parameter that the frontier varies, as in `frontier`.
        values: The values that it takes.
        points: How many values to try, if `values` is not given.
        **options: `solver`, `time_limit`, `gap` and `threads`, as in `solve`. They hold for each solve.

    Returns:
        The page, with the Result that it describes.

    Example:
        >>> page = optrec.report("picnic", out="picnic.html", title="A picnic", points=2)
        >>> "A picnic" in page.html
        True
    """
    search = SolveSettings.of(options)
    count = point_count(points)
    shop, model = bind(instance, model)
    file = None if out is None else Destination.of(out, (".html", ".htm"), shop.files)
    scope = Scope(shop.in_memory(), model)
    if by is None:
        by = [name for name in _USUAL_TOTALS if sum(name in table for table in scope.tables.values()) == 1]
    columns = [by] if isinstance(by, str) else list(by)
    result = search.solve(scope.instance, model, [*telling_columns(scope), *columns])

    def frontier() -> pd.DataFrame | str:
        """The frontier, or a sentence on why there is none."""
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
    subject = f"Slates for {counted(len(result.outcomes), 'customer')}" if scope.has_users else "What to stock"
    bundled_folders = {folder.absolute() for folder in bundled.instances().values()}
    badge, promise = _badge_and_promise(scope, result)
    return {
        "title": title or subject,
        "synthetic": any(file.parent in bundled_folders for file in scope.instance.files),
        "status": result.status,
        "badge": badge,
        "promise": promise,
        "small_print": _small_print(scope, result),
    }


def _badge_and_promise(scope: Scope, result: Result) -> tuple[str, str]:
    """How good the plan is known to be, in a few words and in a sentence."""
    if result.objective is None:
        return "No plan", wording.sentence(RuleLabels.of(scope.model).within(_why_no_plan(scope, result)))
    if result.status == "optimal":
        return "Proven best", "No other picks within the limits do better on the objective."
    gap = result.summary["gap"]
    if gap < float("inf"):
        return f"Within {at_most(gap)} of the best", "It keeps every hard limit, and that gap is proven."
    return "Not proven", "It keeps every hard limit, but the search stopped before it knew how good it is."


def _why_no_plan(scope: Scope, result: Result) -> str:
    if reason := result.summary.get("reason"):
        return str(reason)
    if scope.has_users and result.status == "infeasible":
        return "no customer can be served"
    outcomes = result.outcomes
    return str(outcomes["reason"][outcomes["status"] == result.status].iloc[0])


def _small_print(scope: Scope, result: Result) -> list[str]:
    model = scope.model
    lines = [f"The model {result.summary['model']} maximises {model.maximize.text}."]
    if model.positions:
        lines.append(f"The picks count by their positions, with the weights {listed(map(number, model.positions))}.")
    for name, term in model.terms.items():
        lines.append(f"The term {name} adds {term.value.text}.")
    lines += advice(result.summary)
    if settings := wording.settings(result.summary):
        lines.append(f"Using: {'; '.join(settings)}.")
    if result.objective is not None:
        lines.append("The plan has passed an independent check against the original tables.")
    return [*lines, *result.summary["notes"]]


def _body(
    scope: Scope, result: Result, search: SolveSettings, frontier: Callable[[], pd.DataFrame | str], by: Sequence[str]
) -> dict[str, Any]:
    shop = scope.instance
    labels = RuleLabels.of(scope.model)
    tiles = []
    found: list[Chapter | None] = []
    if result.objective is not None:
        frame = frontier()
        plans = [Plan.of("This plan", result), *baselines(scope, result, search)]
        tiles = gain.tiles(result, plans)
        if scope.has_scores or not scope.has_users:
            found.append(gain.gain(result, plans, labels))
        if isinstance(frame, str):
            found.append(Chapter("frontier", "The frontier", [frame]))
        elif len(frame) > 1 or frame.attrs["parameter"] != "least_units":  # else the limits fix the units
            found.append(chapters.frontier(frame, result))
        found.append(terms(scope.model, result, labels))
        found.append(gain.price_mix(plans))
        if shop.previous is not None:
            found.append(changes(shop, shop.previous, result))
    if not result.picks.empty:
        found.append(chapters.totals(result, by))
    found.append(limits(scope, result, search, labels))
    if scope.has_users:
        found.append(chapters.unserved(shop, scope.model, result, search, labels))
    if not result.picks.empty:
        found.append(chapters.slates(shop, result) if scope.has_users else chapters.products(shop, result))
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
