"""One partition's share of a Result, made and checked where the partition is."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from optrec.core import decimals
from optrec.core.arrays import Floats, Ints, dot
from optrec.core.errors import CheckError, counted
from optrec.data import ids
from optrec.model.scope import Scope
from optrec.program.fields import Level
from optrec.program.program import Program
from optrec.solvers.protocol import Solution, Status
from optrec.solving.audit.audit import Audit, Picks, Usage, audit, label
from optrec.solving.result import frames, summary
from optrec.solving.result.limits import Tally, tally
from optrec.solving.result.tightest import Tightest

_ROW_NOUNS = {Level.USER: "user", Level.ITEM: "item", Level.ROW: "candidate"}


@dataclass(frozen=True, eq=False)
class Answer:
    """What a solver says of a partition, without the arrays that are as long as its candidates."""

    candidate: Ints
    quantity: Ints
    objective: float
    outcome: Solution
    """Its quantities are left out."""
    reasons: dict[int, str] = field(default_factory=dict)

    @classmethod
    def of(cls, program: Program, solution: Solution, reasons: dict[int, str]) -> Answer:
        picked = np.flatnonzero(solution.quantity != 0)
        units = solution.quantity[picked]
        return cls(picked, units, dot(program.value[picked], units), replace(solution, quantity=units[:0]), reasons)


@dataclass(frozen=True, eq=False)
class PartitionResult:
    picks: pd.DataFrame
    """Only the first few, once they have been written."""
    outcomes: pd.DataFrame
    tallies: dict[str, Tally]
    tightest: dict[str, Tightest | None]
    """For each per-user limit."""
    status: Status
    sums: dict[str, float]
    """What the summary adds up."""
    context: dict[str, Any]
    """The rest of the summary."""


class Checked(NamedTuple):
    """An answer that has passed the check."""

    picks: Picks
    audit: Audit
    objective: Floats
    bound: Floats
    """By user, as is the objective."""
    sums: dict[str, float]


def checked_answer(scope: Scope, answer: Answer, waived: Collection[str] = ()) -> Checked:
    """Audits an answer, which may break only the `waived` rules.

    Shared limits are only tallied, as they are checked over all the partitions together.
    """
    outcome, limits = answer.outcome, scope.model.limits
    picks = Picks(answer.candidate, scope.candidates.some(answer.candidate), answer.quantity)
    checked, served = audit(scope, picks, outcome.answered), outcome.answered
    for violation in checked.violations:
        overall = violation.limit in limits and not limits[violation.limit].per_user
        # A selection's limits are all its own, but one that has no answer is not held to their minimums.
        excused = overall and (scope.has_users or not served.any())
        if not excused and violation.limit not in waived:
            raise CheckError(f"A solver's answer failed the check: {violation}")
    if abs(checked.value.sum() - answer.objective) > 1e-9 * abs(checked.value).sum():
        raise CheckError("A solver's answer is not worth what the solver took it to be.")

    objective = np.where(served, checked.objective, np.nan)
    proven = outcome.status >= Status.OPTIMAL
    bound: Floats = np.where(proven, objective, np.fmax(outcome.bound, objective))
    sums = summary.takings(scope, picks) | {
        "objective": decimals.total(checked.objective),
        "headroom": float((bound - checked.objective)[~proven].sum()),
        "served": int(served.sum()),
    }
    return Checked(picks, checked, objective, bound, sums)


def checked_partition(scope: Scope, answer: Answer, keep: Sequence[str]) -> PartitionResult:
    outcome = answer.outcome
    picks, checked, objective, bound, sums = checked_answer(scope, answer)
    reasons = dict.fromkeys(np.flatnonzero(outcome.status == Status.UNKNOWN).tolist(), UNKNOWN) | answer.reasons
    for usage in checked.usages:
        for level, count, keys in usage.groups.uncovered():
            rows = counted(count, _ROW_NOUNS[level])
            scope.note(f"The limit {usage.limit.name} does not cover {rows} with no {' or '.join(keys)}.")
    if scope.model.shares_limits:
        bound[:] = np.nan
    return PartitionResult(
        frames.picks_table(scope, picks, checked.value, frames.kept_columns(scope, keep)),
        frames.outcomes_table(scope, outcome, objective, bound, reasons),
        {usage.limit.name: tally(usage) for usage in checked.usages},
        {usage.limit.name: _tightest(usage, scope) for usage in checked.usages if usage.limit.per_user},
        Status(int(outcome.status.min())),
        sums,
        {
            **summary.meaning_of_scores(scope),
            "parameters": summary.parameters(scope),
            "scaled": scope.divisors,
            "notes": scope.notes,
        },
    )


def _tightest(usage: Usage, scope: Scope) -> Tightest | None:
    def name(at: int) -> str:
        user = label(scope, "user", usage.user[at])
        keys = usage.groups.keys(usage.group[[at]]).values()
        return ", ".join([user, *(ids.text(key)[0].as_py() for key in keys)])

    return Tightest.of(usage.sums.total, usage.lower, usage.upper, usage.signed, name)


UNKNOWN = "no answer was found, though there may be one: allow more time, or try another solver"
