"""One partition's share of a Result, made and checked where the partition is."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from optrec.core import arrays, decimals
from optrec.core.arrays import Bools, Floats
from optrec.core.errors import counted
from optrec.data import ids
from optrec.model.scope import Scope
from optrec.program.fields import Level
from optrec.solvers.protocol import Status
from optrec.solving.answer import Answer, checked_answer
from optrec.solving.audit.audit import Usage, label
from optrec.solving.result import frames, summary
from optrec.solving.result.infeasibility import Reason
from optrec.solving.result.limit_tallies import Tally, tally
from optrec.solving.result.softening import Obstacle
from optrec.solving.result.tightest import Tightest

_ROW_NOUNS = {Level.USER: "user", Level.ITEM: "item", Level.ROW: "candidate"}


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
    obstacles: list[Obstacle]


def checked_partition(scope: Scope, answer: Answer, keep: Sequence[str]) -> PartitionResult:
    outcome = answer.outcome
    picks, checked, objective, bound, sums = checked_answer(scope, answer)
    reasons = dict.fromkeys(np.flatnonzero(outcome.status == Status.UNKNOWN).tolist(), UNKNOWN)
    reasons |= {block: reason.text for block, reason in answer.reasons.items()}
    usages = [usage for usage in checked.usages if usage.limit.name in scope.model.limits]
    for usage in usages:
        for level, count, keys in usage.groups.uncovered():
            rows = counted(count, _ROW_NOUNS[level])
            scope.note(f"The limit {usage.limit.name} does not cover {rows} with no {' or '.join(keys)}.")
    if scope.model.shares_limits:
        bound[:] = np.nan
    return PartitionResult(
        frames.picks_table(scope, picks, checked.value, frames.kept_columns(scope, keep), scope.model.positions),
        frames.outcomes_table(scope, outcome, objective, bound, reasons, _missed(usages, scope, outcome.answered)),
        {usage.limit.name: tally(usage) for usage in usages},
        {usage.limit.name: _tightest(usage, scope) for usage in usages if usage.limit.per_user},
        Status(int(outcome.status.min())),
        sums,
        {
            **summary.meaning_of_scores(scope),
            "parameters": summary.parameters(scope),
            "scaled": scope.divisors,
            "notes": scope.notes,
        },
        _obstacles(scope, answer.reasons),
    )


def _obstacles(scope: Scope, reasons: dict[int, Reason]) -> list[Obstacle]:
    users = Counter(reason.limit for reason in reasons.values())
    found: dict[str, Obstacle] = {}
    for block, (_, limit, missed) in reasons.items():
        if limit is not None and limit not in found and 0 < missed < decimals.LARGEST:
            example = label(scope, "user", block) if scope.has_users else None
            found[limit] = Obstacle(limit, users[limit], example, float(f"{missed:.10g}"))
    return list(found.values())


def _missed(usages: list[Usage], scope: Scope, served: Bools) -> dict[str, Floats]:
    """A column for each soft limit of a user's own: by how much they miss it, over its groups."""
    columns = {}
    for usage in usages:
        if usage.limit.is_soft and (usage.limit.per_user or not scope.has_users):
            missed = decimals.rounded(arrays.sums(usage.user, usage.miss, len(served)), decimals.COMPUTED_DIGITS)
            columns[f"missed_{usage.limit.name}"] = np.where(served, missed, np.nan)
    return columns


def _tightest(usage: Usage, scope: Scope) -> Tightest | None:
    def name(at: int) -> str:
        user = label(scope, "user", usage.user[at])
        keys = usage.groups.keys(usage.group[[at]]).values()
        return ", ".join([user, *(ids.text(key)[0].as_py() for key in keys)])

    return Tightest.of(usage.sums.total, usage.lower, usage.upper, usage.signed, usage.is_exempt, name)


UNKNOWN = "no answer was found, though there may be one: allow more time, or try another solver"
