"""What a shop might do instead: plain top-k, the most relevant slates within the limits, or a greedy selection."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from optrec.analysis.solve_settings import SolveSettings
from optrec.analysis.top_k import eligible, highest
from optrec.core import decimals
from optrec.core.arrays import Ints
from optrec.core.errors import counted
from optrec.model.definitions import FIGURES
from optrec.model.evaluator import amount, figure
from optrec.model.expression import Call, Expression, parse
from optrec.model.scope import Scope
from optrec.program.fields import Field, Level
from optrec.program.program import Program
from optrec.solving.audit.audit import Picks
from optrec.solving.problem import Problem
from optrec.solving.result import frames, summary
from optrec.solving.result.expected import EXPECTED, are_chances
from optrec.solving.result.result import Result

_TIE_BREAK = 1e-6
"""What the largest profit weighs beside the largest score."""


@dataclass(frozen=True, eq=False)
class Plan:
    """Some picks to compare."""

    name: str
    picks: pd.DataFrame
    """With `quantity`, and whichever of `price`, `cost`, `profit` and `score` the instance has."""
    totals: dict[str, float]
    """Those of a summary's totals that are known."""
    broken: Mapping[str, str] = field(default_factory=dict)
    """For each limit that it breaks, how widely, such as "for 3 customers"."""
    proven: bool = True
    """Whether it is the best that its own objective allows."""

    @classmethod
    def of(cls, name: str, result: Result) -> Plan:
        keys = (*EXPECTED, "profit", "revenue", "cost", "picks", "units", "objective")
        totals = {key: result.summary[key] for key in keys if key in result.summary}
        return cls(name, result.picks, totals, proven=result.status == "optimal")

    def total(self, *columns: str) -> float:
        """The sum over its units of the product of some columns, or NaN if one is missing."""
        if not set(columns) <= set(self.picks):
            return np.nan
        return float(self.picks[["quantity", *columns]].to_numpy(dtype=float).prod(axis=1).sum())


def baselines(scope: Scope, result: Result, search: SolveSettings) -> list[Plan]:
    """The fair comparison, which keeps the same limits, comes first if it has an answer.

    Slates with no scores have no baseline, as both of theirs rank by score.
    """
    if scope.has_users and not scope.has_scores:
        return []
    keep = frames.telling_columns(scope)
    if scope.has_users:
        name = "Most relevant"
        fair = search.solve(scope.instance, replace(scope.model, maximize=_relevance(scope), terms={}), keep)
    else:
        name = "Greedy"
        fair = replace(search, solver="greedy").solve(scope.instance, scope.model, keep)
    found = [] if fair.objective is None else [Plan.of(name, fair)]
    return [*found, top_k(scope, result, search)] if scope.has_users else found


def _relevance(scope: Scope) -> Expression:
    """Profit breaks its ties, so that the gain over it is neither flattered nor left to the order of the ids."""
    score, profit = (scope.model.figure(name) for name in ("score", "profit"))
    if not scope.has(profit.tree):
        return score
    every = scope.candidates.some(np.arange(len(scope.candidates)))
    most_score, most_profit = (
        decimals.largest(np.nan_to_num(figure(name, scope, every, blanks=True), posinf=0, neginf=0))
        for name in ("score", "profit")
    )
    weight = _TIE_BREAK * (most_score or 1) / (most_profit or 1)
    return score.with_tree(Call("+", (score.tree, Call("*", (weight, Call("fill", (profit.tree, 0.0)))))))


def top_k(scope: Scope, result: Result, search: SolveSettings) -> Plan:
    """Each user's highest scores, as many as their slate has picks. It heeds only `where` and the exclusions.

    Where the scores are chances, it fills every user's `slots`, as it does in an evaluation. A plan that shows less
    then gets no credit for what it leaves out.
    """
    wanted = np.asarray(result.picks["user"].value_counts().reindex(result.outcomes["user"], fill_value=0), np.int64)
    if are_chances(scope):
        wanted = np.maximum(wanted, _slots(scope, int(wanted.max())))
    program = Problem.of(scope, search.effort()).program
    candidate = np.sort(highest(scope.instance, wanted, eligible(scope)))
    picks = Picks(candidate, scope.candidates.some(candidate), np.ones_like(candidate))
    columns = {
        key: source
        for key, source in frames.kept_columns(scope, frames.telling_columns(scope)).items()
        if key in FIGURES
    }
    frame = frames.picks_table(scope, picks, np.zeros(len(candidate)), columns)
    return Plan("Plain top-k", frame, summary.takings(scope, picks), _broken(scope, program, picks, wanted))


def _slots(scope: Scope, otherwise: int) -> Ints:
    """For each user, or one number for all. `otherwise` stands in where the model sets no number."""
    if "slots" not in scope.model.names():
        return np.array([otherwise])
    level, slots = amount(parse("slots", "top-k"), scope, scope.candidates)
    if level not in (Level.CONSTANT, Level.USER):
        return np.array([otherwise])
    return np.where(np.isfinite(slots), slots, otherwise).astype(np.int64)


def _broken(scope: Scope, program: Program, picks: Picks, wanted: Ints) -> dict[str, str]:
    found = {}
    quantity = np.zeros(len(program.value), dtype=np.int64)
    quantity[picks.candidate] = 1
    for name, limit in program.limits.items():
        if not limit.shared:
            if users := int(
                (replace(program, limits={name: limit}, pack=Field.constant(1.0)).broken(quantity) & (wanted > 0)).sum()
            ):
                found[name] = f"for {counted(users, 'customer')}"
        elif groups := int(program.use(limit, quantity).broken.sum()):
            found[name] = "" if limit.is_total else f"in {counted(groups, 'group')}"
    if users := len(np.unique(picks.rows.user[picks.rows.of(program.copies) == 0])):
        found["copies"] = f"for {counted(users, 'customer')}"
    return found
