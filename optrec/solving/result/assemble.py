"""Joins the results of all the partitions into a Result."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from optrec.core import decimals
from optrec.core.arrays import Floats
from optrec.core.errors import CheckError, counted
from optrec.data.previous import CHANGES
from optrec.solvers.protocol import Status, relative_gap
from optrec.solving.result import softening
from optrec.solving.result.limit_tallies import ByGroup, Tally, added, limits_table, shared_penalties
from optrec.solving.result.partition_result import PartitionResult
from optrec.solving.result.result import Result
from optrec.solving.result.summary import TERM
from optrec.solving.result.tightest import Tightest, tightest_of


def assemble(
    parts: Sequence[PartitionResult],
    prices: Mapping[str, Floats],
    extras: dict[str, Any],
    bound: float | None = None,
) -> Result:
    """`bound` is for the whole problem, if the users' own bounds do not add up to one."""
    tallies = all_tallies(parts)
    outcomes = _joined([part.outcomes for part in parts])
    status = min(part.status for part in parts)
    penalties = shared_penalties(tallies) if "user" in outcomes else 0.0
    summary = totals([part.sums for part in parts], status, len(outcomes), bound, penalties)
    for name, found in tallies.items():
        if summary["served"] and isinstance(found, ByGroup) and found.broken:
            raise CheckError(f"A solver's answer failed the check: it breaks the limit {name}.")
    summary |= extras | parts[0].context | {"notes": _notes(parts)}
    summary["tightest"] = _tightest(parts, tallies) if summary["served"] else {}
    if obstacles := softening.merged(part.obstacles for part in parts):
        summary["obstacles"] = obstacles
    picks = _joined([part.picks for part in parts])
    return Result(picks, outcomes, limits_table(tallies, prices if summary["served"] else {}), summary)


def totals(
    part_sums: Sequence[Mapping[str, float]],
    status: Status,
    users: int,
    bound: float | None = None,
    penalties: float = 0.0,
) -> dict[str, Any]:
    """The figures of the summary, from each partition's sums and the penalties of the shared limits."""
    keys = [key for key in part_sums[0] if all(key in part for part in part_sums)]
    sums = {key: decimals.total(np.array([part[key] for part in part_sums], dtype=float)) for key in keys}
    served = int(sums.pop("served"))
    objective = sums.pop("objective")
    if penalties and served:
        objective = decimals.total(np.array([objective, -penalties]))
    terms = {key.removeprefix(TERM): sums.pop(key) for key in keys if key.startswith(TERM)}
    headroom = sums.pop("headroom")
    if bound is not None:
        headroom = 0.0 if status is Status.OPTIMAL else max(bound - objective, 0.0)
    summary: dict[str, Any] = {
        "status": str(status),
        "objective": objective if served else None,
        "bound": None if status is Status.INFEASIBLE else objective + headroom,
        "gap": relative_gap(headroom, objective) if served else None,
        "served": served,
        "unserved": users - served,
        **sums,
        **{key: int(sums[key]) for key in ("picks", "units", *CHANGES) if key in sums},
    }
    if terms and served:
        summary["terms"] = terms
    if "relevance" in summary:
        summary["relevance"] = sums["relevance"] / max(sums["units"], 1)
    return summary


def all_tallies(parts: Sequence[PartitionResult]) -> dict[str, Tally]:
    return {name: added([part.tallies[name] for part in parts]) for name in parts[0].tallies}


def _tightest(parts: Sequence[PartitionResult], tallies: Mapping[str, Tally]) -> dict[str, dict[str, Any]]:
    """For each limit that has groups, the one that is nearest to a bound."""
    found = {}
    for name, groups in tallies.items():
        if not isinstance(groups, ByGroup):
            found[name] = tightest_of(part.tightest[name] for part in parts)
        elif groups.per:
            found[name] = Tightest.of(
                groups.used, groups.lower, groups.upper, groups.signed, groups.is_exempt, groups.label
            )
    return {name: group._asdict() for name, group in found.items() if group}


def _joined(frames: list[pd.DataFrame]) -> pd.DataFrame:
    return frames[0] if len(frames) == 1 else pd.concat(frames, ignore_index=True)


def _notes(parts: Sequence[PartitionResult]) -> list[str]:
    counts: Counter[str] = Counter()
    for part in parts:
        counts.update(part.context["notes"])
    return [text.replace("{users}", counted(count, "user")) for text, count in counts.items()]
