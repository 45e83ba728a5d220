"""The frontier: what each step towards relevance, or towards turns, costs in profit."""

import math
import numbers
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from optrec.analysis.solve_settings import Options, SolveSettings
from optrec.analysis.sweeps import Totals, sweep_totals, with_total_floor
from optrec.core import decimals
from optrec.core.errors import InputError
from optrec.data.files import PathLike
from optrec.data.instance import Instance
from optrec.effort import option
from optrec.model.definitions import BASELINE, meanings, written_out
from optrec.model.expression import Call, Name, parse
from optrec.model.model import Model
from optrec.model.scope import Scope
from optrec.solving.pipeline import bind
from optrec.solving.result import expected

MOST_POINTS = 1_000
_OUTCOME = ("status", "objective", "bound", "gap", "served", "picks", "units")
_FIGURES = (*_OUTCOME, *expected.EXPECTED, "profit", "revenue", "cost", "relevance")
_DERIVED = ("total_relevance", "kept", "efficient", "tradeoff", "marginal")


def frontier(
    instance: Instance | PathLike,
    model: Model | PathLike | None = None,
    *,
    parameter: str | None = None,
    values: Iterable[float] | None = None,
    points: int = 11,
    **options: Unpack[Options],
) -> pd.DataFrame:
    """Solves the instance at each value of a parameter, and returns a row of checked totals for each.

    By default, slates sweep `beta` (or the model's like of it) from 0 to 1, and a selection sweeps a floor on units.

    Args:
        instance: An Instance, a folder or file to read one from, or the name of a bundled example.
        model: A Model, a TOML file or the name of a preset. The default is as in `solve`.
        parameter: The parameter to vary.
        values: The values that it takes. They are needed unless it runs from 0 to 1.
        points: How many evenly spaced values to try, if `values` is not given.
        **options: `solver`, `time_limit`, `gap` and `threads`, as in `solve`. They hold for each point.

    Returns:
        A row for each value, with its status and totals. `efficient` marks the rows that no other beats on both
        counts. `tradeoff` is the profit given up for each further point of relevance, or for each further unit.
        Where the scores are chances, that is expected profit.

    Example:
        >>> optrec.frontier("shop", points=3)[["beta", "status"]]
           beta   status
        0   0.0  optimal
        1   0.5  optimal
        2   1.0  optimal
    """
    search = SolveSettings.of(options)
    return sweep(*bind(instance, model), search, parameter, values, points)


def sweep(
    shop: Instance,
    model: Model,
    search: SolveSettings,
    parameter: str | None = None,
    values: Iterable[float] | None = None,
    points: int = 11,
) -> pd.DataFrame:
    """The frame's `attrs` name the swept column, the two that trade off (`x` and `y`), and any `notes`."""
    count = point_count(points)
    slates = model.candidates == "scores"
    notes = []
    if parameter is None and not slates:
        if values is not None:
            raise InputError("Name the parameter that these values are for, such as capital.")
        return _turns(shop, model, search, count)
    shares = _shares(model)
    nothing_to_sweep = parameter is None and not shares
    lacks_beta = slates and str(parameter).lower() == "beta" and "beta" not in shares
    if nothing_to_sweep or lacks_beta:
        model = _blended(shop, model)
        shares = ["beta"]
        notes.append(f"{model.name} has no beta, so this sweeps {model.maximize.text} within its limits.")
    name = (parameter or shares[0]).lower()
    model.set(**{name: 0.0})  # refuses a name that the model does not use
    if values is None and name not in shares:
        raise InputError(f"Give the values of {name} to try, as in --sweep {name}=1:10 or values=[1, 5, 10].")
    settings = evenly(0, 1, count) if values is None else _numbers(values, name)
    if slates and model.terms:
        notes.append("Profit here is that of the picks, and leaves out what the model's terms add or charge.")
    found = sweep_totals(shop, [model.set(**{name: value}) for value in settings], search, f"Sweeping {name}")
    return _frame(name, settings, found, notes, slates=slates)


def point_count(points: int | None) -> int:
    return int(option("points", points, 11, lambda x: x in range(2, MOST_POINTS + 1), "a whole number from 2 to 1,000"))


def evenly(first: float, last: float, count: int) -> list[float]:
    """Short decimals, so that 0.3 is what `--beta 0.3` would give."""
    return [float(f"{value:.12g}") for value in np.linspace(first, last, count).round(14)]


def _numbers(values: Any, name: str) -> list[float]:
    given = list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    for value in given:
        if not isinstance(value, numbers.Real) or math.isnan(value):
            raise InputError(f"A value of {name} is {value!r}. Give a list of numbers.")
    if not 0 < len(given) <= MOST_POINTS:
        raise InputError(f"There are {len(given):,} values of {name}. Give from 1 to {MOST_POINTS:,}.")
    return sorted(set(map(float, given)))


def _shares(model: Model) -> list[str]:
    """The parameters that run from 0 to 1: beta, and any others that the model requires to.

    One in a shared limit does not count. At 0 or 1 that limit must hold exactly, and the solver for shared limits
    cannot meet an equation.
    """
    rules = [rule.tree for rule in model.require]
    found = [name for name in model.names() if name in model.defaults and _within_0_to_1(name) in rules]
    hard = (limit for limit in model.limits.values() if not limit.is_soft)
    shared = (part for limit in hard if not limit.per_user for part in limit.expressions())
    priced = {name.name for part in shared for name in part.names()}
    others = [name for name in found if name not in priced and name != BASELINE]
    return ["beta", *others] if "beta" in model.names() else others


def _within_0_to_1(name: str) -> Call:
    return Call("and", (Call("<=", (0.0, Name(name))), Call("<=", (Name(name), 1.0))))


def _blended(shop: Instance, model: Model) -> Model:
    """The model's limits, under the objective of `balanced` if the scores are chances, and else of `win-win`."""
    scope = Scope.for_names(shop, model)
    profit = model.figure("profit")
    if not scope.has(model.figure("score").tree):
        raise InputError(
            f"The model {model.name} has no beta, and the instance has no score to set against profit. "
            "Name a parameter with --sweep NAME=FROM:TO."
        )
    if not scope.has(profit.tree):
        raise InputError(
            f"The model {model.name} has no beta, and the instance has no profit to set against relevance. "
            "Add a profit column, or name a parameter with --sweep NAME=FROM:TO."
        )
    if not expected.are_chances(scope):
        blend = Model.load("win-win").maximize
        return replace(model, maximize=parse(blend.text.replace("profit", profit.text), blend.origin))
    balanced = Model.load("balanced")
    typical = written_out(parse("typical_profit", "balanced"), meanings(balanced.definitions))
    earned = f"score * ({profit.text})" if "profit" in model.figures else "score * profit"
    if expected.has_baseline(scope):
        earned = f"({earned} - {BASELINE} * profit)"
    blend = parse(f"beta * {earned} + (1 - beta) * score * typical_profit", "balanced")
    return replace(model, maximize=blend.with_tree(written_out(blend, {Name("typical_profit"): typical.tree}).tree))


def _turns(shop: Instance, model: Model, search: SolveSettings, count: int) -> pd.DataFrame:
    """The most margin at each floor on units. Unlike a blend of the two, a floor reaches inside the convex hull."""
    notes = []
    if not any(model.maximize.names()) and not model.terms:
        model = replace(model, maximize=model.figure("profit"))
        notes.append(f"{model.name} counts units, so this maximises profit within its limits.")
    unpriced = {name: limit for name, limit in model.limits.items() if limit.penalty is None}
    most_units = replace(
        model, maximize=parse(1, ""), limits=unpriced, terms={}, positions=(1.0,) * len(model.positions)
    )
    richest, busiest = sweep_totals(shop, [model, most_units], search, "Finding the ends")
    floors = [0]
    if richest["served"]:
        most = max(richest["units"], busiest["units"])
        if model.terms:  # a term, and no limit, may be all that stops a plan from ordering without end
            most = min(most, 2 * richest["units"])
        spaced = np.linspace(richest["units"], most, count)
        floors = sorted({round(floor) for floor in spaced})
    floored = [with_total_floor(model, "1", floor) for floor in floors[1:]]
    found = [richest, *sweep_totals(shop, floored, search, "Sweeping turns")]
    return _frame("least_units", floors, found, notes, slates=False)


def _frame(
    name: str, settings: Sequence[float], found: list[Totals], notes: list[str], *, slates: bool
) -> pd.DataFrame:
    unwanted = ("cost",) if slates else ("served", "relevance")
    frame = pd.DataFrame(found).filter([key for key in _FIGURES if key not in unwanted])
    amounts = [str(key) for key in frame if key not in ("status", "served", "picks", "units")]
    frame[amounts] = frame[amounts].astype(float)
    frame.loc[frame["objective"].isna(), [key for key in amounts if key != "bound"]] = np.nan
    swept = f"parameters.{name}" if name in _FIGURES + _DERIVED else name
    frame.insert(0, swept, settings)
    x, y = "units", "objective"
    if slates:
        y = expected.leading_profit(frame) or "objective"
    if "relevance" in frame:
        x = "total_relevance"
        frame[x] = decimals.rounded((frame["relevance"] * frame["units"]).to_numpy(), decimals.COMPUTED_DIGITS)
    add_tradeoff(frame, x, y)
    frame["marginal"] = frame[y].diff() / frame[swept].diff().replace(np.inf, np.nan)
    frame.attrs = {"parameter": swept, "x": x, "y": y, "notes": notes}
    return frame


def add_tradeoff(frame: pd.DataFrame, x: str, y: str) -> None:
    """Marks the rows that no other beats on both counts, and prices the step from each to the next with more of `x`.

    Relevance is counted in points: hundredths of the most that any row has.
    """
    answered = frame.dropna(subset=[y]).sort_values([x, y], ascending=False)
    front = answered[answered[y] > answered[y].cummax().shift(fill_value=-np.inf)]
    unit = 1.0
    if x != "units":
        most = answered[x].max()
        frame["kept"] = frame[x] / most if most > 0 else np.nan
        unit = abs(most) / 100 or np.nan
    slopes = -front[y].diff() / front[x].diff() * unit
    corners = zip(front[x], front[y], strict=True)
    price = dict(zip(corners, slopes, strict=True))
    places = list(zip(frame[x], frame[y], strict=True))
    frame["efficient"] = [place in price for place in places]
    frame["tradeoff"] = [price.get(place, np.nan) for place in places]


def trades_off(frame: pd.DataFrame) -> bool:
    """Whether the sweep gives up one thing for the other. More budget, say, just buys more of both."""
    distinct = frame.dropna(subset=[frame.attrs["y"]]).drop_duplicates([frame.attrs["x"], frame.attrs["y"]])
    return bool(2 * distinct["efficient"].sum() > max(len(distinct), 2))
