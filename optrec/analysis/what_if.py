"""What a slate would come to if one thing were different: a pick left out, an item forced in, or a rule lifted."""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from optrec.analysis.user_problem import Attempt, UserProblem, with_floor
from optrec.core import decimals
from optrec.core.arrays import Bools, Ints
from optrec.core.errors import InputError, listed
from optrec.model.groups import groups_of
from optrec.model.model import Model
from optrec.program.fields import Field, Level
from optrec.program.limits import Use
from optrec.program.program import Program
from optrec.solving.result.product_labels import named

HELD_FIXED = "Every other user keeps their picks, and this one has what they leave of the shared limits."
PRIORITIES_FIRST = (
    "Limits with a priority come ahead of the objective. "
    "So a change can gain by missing them more, or lose by missing them less."
)
_MOVES_BEST = "Lifting a limit also raises best(), and what other limits ask of it. So it can lose, as a cost below 0."
Row = dict[str, Any]
COST = ["cost", "least", "most", "proven"]
"""A difference between two answers, the range that it is proven to lie in, and whether that range is one number."""


def cost(better: tuple[float, float], worse: tuple[float, float], proven: bool) -> dict[str, Any]:
    """What separates two answers, each given as its objective and its bound. Without one, there is no figure."""
    high, high_bound = better
    low, low_bound = worse
    with np.errstate(invalid="ignore"):
        first = np.array([high, high, high_bound])
        second = np.array([low, low_bound, low])
        # An objective is a sum of products, whose last digits are noise. Equal optima must differ by 0.
        figures = np.where(abs(first - second) < 1e-13 * abs(first), 0.0, decimals.add(first, -second))
    if not np.isfinite(figures[0]) and not (proven and figures[0] > 0):
        figures[0] = np.nan
    return dict(zip(COST, [*figures.tolist(), proven], strict=True))


def loss(objective: float, other: Attempt) -> dict[str, Any]:
    """How far another answer falls short of picks that are worth so much. It is infinite if there can be none."""
    return cost((objective, objective), (other.objective, other.bound), other.proven)


def forcing(problem: UserProblem, candidates: Bools) -> Program:
    """The program in which one of these candidates must be picked."""
    return with_floor(problem.program, candidates.astype(float), 1)


def banning(problem: UserProblem, candidates: Bools) -> Program:
    return replace(problem.program, copies=Field(Level.ROW, np.where(candidates, 0.0, problem.copies)))


def slate(problem: UserProblem, quantity: Ints, objective: float) -> pd.DataFrame:
    """The picks, each with what leaving it out would cost and what would come in instead."""
    picks = named(problem.table(quantity, is_slate=True), problem.scope.instance)
    rows = []
    for candidate in picks.index:
        other = problem.best(banning(problem, np.arange(len(quantity)) == candidate))
        added = np.flatnonzero(other.quantity > quantity)
        rows.append(loss(objective, other) | {"instead": problem.labels(added, (other.quantity - quantity)[added])})
    return beside(picks, pd.DataFrame(rows, columns=[*COST, "instead"]).rename(columns={"cost": "loss"}))


def beside(picks: pd.DataFrame, figures: pd.DataFrame) -> pd.DataFrame:
    """The two side by side. A column of the shop's own with the same name as a figure gives way."""
    return picks.reset_index(drop=True).assign(**{str(key): column for key, column in figures.items()})


def changes(problem: UserProblem, before: Ints, after: Ints) -> pd.DataFrame:
    """What comes in and, with a negative quantity, what goes out."""
    moved = named(problem.table(after - before), problem.scope.instance).drop(columns="rank")
    return moved.reset_index(drop=True)


def filter_name(model: Model) -> str:
    """What to call the model's `where` among its limits."""
    return f"where {model.where.text if model.where else 'true'}"


def rules(model: Model) -> list[str]:
    return list(model.limits) if model.where is None else [*model.limits, filter_name(model)]


def without(model: Model, names: Collection[str]) -> Model:
    """With these of its `rules` lifted."""
    limits = {name: limit for name, limit in model.limits.items() if name not in names}
    return replace(model, limits=limits, where=None if filter_name(model) in names else model.where)


def each_and_together(names: list[str], costs: Callable[[list[list[str]]], list[Row]]) -> list[Row]:
    """A row for each rule, lifted alone. Rules that back each other up cost nothing so, and get a row together."""
    alone = [row | {"limit": name} for name, row in zip(names, costs([[x] for x in names]), strict=True)]
    free = [row["limit"] for row in alone if row["proven"] and row["cost"] == 0]
    if len(free) < 2:
        return alone
    together = costs([free])[0]
    if not together.get("cost", 0) > 0:
        return alone
    for name in list(free):  # leaves out those that add nothing
        fewer = [other for other in free if other != name]
        row = costs([fewer])[0] if len(fewer) > 1 else {}
        if row.get("cost", 0) >= together["cost"]:
            free, together = fewer, row
    return [*alone, together | {"limit": f"{listed(free)} together"}]


def on_losses(costs: pd.DataFrame, model: Model) -> list[str]:
    """Why a cost is below 0, if one is."""
    if not (costs["cost"] < 0).any():
        return []
    reasons = []
    if model.yardsticks():
        reasons.append(_MOVES_BEST)
    if model.has_priorities:
        reasons.append(PRIORITIES_FIRST)
    return reasons


def limits(problem: UserProblem, quantity: Ints, best: Attempt) -> pd.DataFrame:
    """A row for each rule: how these quantities stand against it, and what the problem would gain without it."""

    def gain(names: list[str]) -> Row:
        try:
            freed = problem.under(without(problem.scope.model, names)).best(start=quantity)
        except InputError:  # the rule kept out candidates that have no usable numbers
            freed = Attempt.unknown(quantity)
        row = cost((freed.objective, freed.bound), (best.objective, best.bound), freed.proven and best.proven)
        name = names[0]
        if len(names) == 1 and problem.limit(name) is not None:
            row |= _tightest(
                problem,
                name,
                problem.use(name, quantity),
                problem.use(name, freed.quantity * freed.answered),
            )
        return row | {"shared": len(names) == 1 and name in problem.shared_names}

    rows = each_and_together(rules(problem.scope.model), lambda lifts: list(map(gain, lifts)))
    return pd.DataFrame(rows, columns=["limit", "shared", "group", "used", "min", "max", *COST])


def _tightest(problem: UserProblem, name: str, use: Use, freed: Use) -> dict[str, Any]:
    """The group that the problem would overrun most if it could, or else the fullest of those that it uses."""
    excess = freed.excess if freed.excess.max() > 0 else np.where(use.used != 0, use.excess, -np.inf)
    at = int(excess.argmax())
    group = groups_of(problem.scope.model.limits[name], problem.scope).label(at)
    return {"group": group, "used": use.used[at], "min": use.lower[at], "max": use.upper[at]}
