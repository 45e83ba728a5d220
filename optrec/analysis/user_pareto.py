"""One user's exact Pareto set of profit and relevance: model 11 of Wang and Wu (2010).

A sweep of beta finds only the corners of the set's convex hull. This uses the epsilon-constraint method instead: it
maximises one total under a floor on the other, and then raises the floor just past the slate that it found.
"""

import math
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from optrec.analysis.extraction import extract
from optrec.analysis.frontier import add_tradeoff
from optrec.analysis.solve_settings import Options, SolveSettings
from optrec.analysis.user_problem import Attempt, UserProblem, with_floor
from optrec.analysis.what_if import HELD_FIXED
from optrec.core import decimals
from optrec.core.arrays import Floats
from optrec.core.errors import InputError
from optrec.data.files import PathLike
from optrec.data.instance import Instance
from optrec.model.model import Model
from optrec.solvers.protocol import Status
from optrec.solvers.reductions import priorities
from optrec.solving.audit.audit import label
from optrec.solving.pipeline import bind
from optrec.solving.result import expected

_DIGITS = 9
"""Numbers with more digits than this are told apart only to so many, counted from the largest."""


def pareto(
    instance: Instance | PathLike,
    model: Model | PathLike | None = None,
    *,
    user: Any,
    picks: Any = None,
    **options: Unpack[Options],
) -> pd.DataFrame:
    """A slate for each pair of profit and total relevance that no other slate of this user's beats on both.

    Where the scores are chances, that is expected profit.

    Args:
        instance: An Instance, or the folder, file or bundled name to read one from.
        model: It gives the limits. Its objective plays no part, and nor do terms or penalties.
        user: Whose slates to find.
        picks: What the other users keep under shared limits. The default is what `solve` gives.
        **options: `solver`, `time_limit`, `gap` and `threads`, as in `solve`. They hold for each solve.

    Returns:
        A row for each slate, or none if the user has no slate. `on_hull` marks those that some beta would choose, and
        `proven` those that are proven to be in the set.

    Example:
        >>> slates = optrec.pareto("picnic", user=optrec.read("picnic").users["user"][0])
        >>> bool(slates["profit"].is_monotonic_increasing)
        True
    """
    if user is None:
        raise InputError("A Pareto set is one user's. Name the user.")
    search = SolveSettings.of(options)
    problem, _, failure, _ = extract(*bind(instance, model), user, picks, search)
    profit, score = (_finite(problem, name, problem.numbers(name)) for name in ("profit", "score"))
    expectations = expected.per_unit(problem.scope, problem.scope.candidates.some(problem.rows))
    y = expected.leading_profit(expectations) or "profit"
    traded = _finite(problem, y, expectations.get(y, profit))
    whole_profit = _whole(traded)
    whole_score = _whole(score)
    found, complete = ([], True) if failure else _walk(problem, whole_profit, whole_score)
    frame = pd.DataFrame(
        [_row(problem, attempt, profit, score) for attempt in found],
        columns=["profit", "total_relevance", "relevance", "picks", "items"],
    )
    if y != "profit":
        frame.insert(0, y, [decimals.total(traded, attempt.quantity) for attempt in found])
    add_tradeoff(frame, "total_relevance", y)
    frame["on_hull"] = _on_hull([(int(whole_profit @ a.quantity), int(whole_score @ a.quantity)) for a in found])
    frame["proven"] = complete
    notes = [failure] if failure else []
    if problem.shared_names:
        notes.append(HELD_FIXED)
    frame.attrs = {"user": str(user), "x": "total_relevance", "y": y, "notes": notes}
    return frame.drop(columns="efficient")


def _finite(problem: UserProblem, name: str, numbers: Floats) -> Floats:
    numbers = np.where(problem.copies > 0, numbers, 0.0)
    wrong = np.flatnonzero(~np.isfinite(numbers))
    if len(wrong):
        item = label(problem.scope, "item", problem.items[wrong[0]])
        raise InputError(f"The item {item!r} has no {name}. Fill in a number.")
    return numbers


def _whole(numbers: Floats) -> Floats:
    """The numbers in whole steps, so that "just past" is one more."""
    scale = decimals.whole_scale(numbers)
    top = decimals.largest(numbers)
    if scale is None or top * scale >= 1e12:
        scale = 10.0 ** (_DIGITS - 1 - math.floor(math.log10(top)))
    whole = np.rint(numbers * scale)
    return np.asarray(whole / max(int(np.gcd.reduce(whole.astype(np.int64))), 1))


def _walk(problem: UserProblem, profit: Floats, score: Floats) -> tuple[list[Attempt], bool]:
    """The slates by rising profit, and whether every step was proven."""
    # A tie in the maximised total costs a further solve, so the one with the finer steps is maximised.
    floored, maximised = sorted((profit, score), key=decimals.largest)
    with_goals = replace(problem.program.maximising(maximised), terms=problem.program.goals)
    program, is_least = priorities.settle(with_goals, problem.search.effort(), problem.whole.solver)
    proven = bool(is_least.all())
    floor = -np.inf
    found: list[Attempt] = []
    problem.search.progress.start("Walking the Pareto set", 0)
    while (attempt := problem.best(with_floor(program, floored, floor))).answered:
        while found and maximised @ found[-1].quantity <= maximised @ attempt.quantity:
            found.pop()
        found.append(attempt)
        floor = float(floored @ attempt.quantity) + 1
        proven &= attempt.proven
    return found if floored is profit else found[::-1], proven and attempt.status is Status.INFEASIBLE


def _row(problem: UserProblem, attempt: Attempt, profit: Floats, score: Floats) -> list[Any]:
    picked = np.flatnonzero(attempt.quantity)
    units = attempt.quantity[picked]
    earned, relevance = (decimals.total(numbers[picked], units) for numbers in (profit, score))
    items = problem.labels(picked, units)
    return [earned, relevance, relevance / max(int(units.sum()), 1), len(picked), items]


def _on_hull(points: list[tuple[int, int]]) -> list[bool]:
    """Which points, in order of rising profit, lie on the upper convex hull (Andrew's monotone chain)."""

    def below(a: int, b: int, c: int) -> bool:
        ax, ay = points[a]
        bx, by = points[b]
        cx, cy = points[c]
        return (bx - ax) * (cy - ay) > (by - ay) * (cx - ax)

    hull: list[int] = []
    for at in range(len(points)):
        while len(hull) > 1 and below(hull[-2], hull[-1], at):
            hull.pop()
        hull.append(at)
    return np.isin(np.arange(len(points)), hull).tolist()  # type: ignore[no-any-return]
