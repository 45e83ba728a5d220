"""Joins the sections of all the partitions into a Result."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from optrec.core import decimals
from optrec.core.arrays import Floats
from optrec.core.errors import CheckError, counted, listed
from optrec.solvers.protocol import Status
from optrec.solvers.shared.shared_rows import Incumbent, SharedRows
from optrec.solving.result.limits import ByGroup, Tally, added, limits_table
from optrec.solving.result.partition_result import PartitionResult
from optrec.solving.result.result import Result
from optrec.solving.result.tightest import Tightest, tightest_of


def assemble(
    partition_results: Sequence[PartitionResult],
    prices: Mapping[str, Floats],
    extras: dict[str, Any],
    bound: float | None = None,
) -> Result:
    """`bound` is for the whole problem, if the users' own bounds do not add up to one."""
    tallies = all_tallies(partition_results)
    outcomes, status = (
        _joined([partition_result.outcomes for partition_result in partition_results]),
        min(partition_result.status for partition_result in partition_results),
    )
    summary = totals([partition_result.sums for partition_result in partition_results], status, len(outcomes), bound)
    for name, found in tallies.items():
        if summary["served"] and isinstance(found, ByGroup) and found.broken:
            raise CheckError(f"A solver's answer failed the check: it breaks the limit {name}.")
    summary |= extras | partition_results[0].context | {"notes": _notes(partition_results)}
    summary["tightest"] = _tightest(partition_results, tallies) if summary["served"] else {}
    picks = _joined([partition_result.picks for partition_result in partition_results])
    return Result(picks, outcomes, limits_table(tallies, prices if summary["served"] else {}), summary)


def totals(
    parts: Sequence[Mapping[str, float]], status: Status, users: int, bound: float | None = None
) -> dict[str, Any]:
    """The figures of the summary, from each partition's sums."""
    keys = [key for key in parts[0] if all(key in part for part in parts)]
    sums = {key: decimals.total(np.array([part[key] for part in parts], dtype=float)) for key in keys}
    served, objective, headroom = int(sums.pop("served")), sums.pop("objective"), sums.pop("headroom")
    if bound is not None:
        headroom = 0.0 if status is Status.OPTIMAL else max(bound - objective, 0.0)
    summary: dict[str, Any] = {
        "status": str(status),
        "objective": objective if served else None,
        "bound": None if status is Status.INFEASIBLE else objective + headroom,
        "gap": None if not served else headroom / abs(objective) if objective else np.inf if headroom else 0.0,
        "served": served,
        "unserved": users - served,
        **sums,
        "picks": int(sums["picks"]),
        "units": int(sums["units"]),
    }
    if "relevance" in summary:
        summary["relevance"] = sums["relevance"] / max(sums["units"], 1)
    return summary


def all_tallies(partition_results: Sequence[PartitionResult]) -> dict[str, Tally]:
    return {
        name: added([partition_result.tallies[name] for partition_result in partition_results])
        for name in partition_results[0].tallies
    }


def _tightest(partition_results: Sequence[PartitionResult], tallies: Mapping[str, Tally]) -> dict[str, dict[str, Any]]:
    """For each limit that has groups, the one that is nearest to a bound."""
    found = {}
    for name, groups in tallies.items():
        if not isinstance(groups, ByGroup):
            found[name] = tightest_of(partition_result.tightest[name] for partition_result in partition_results)
        elif groups.per:
            found[name] = Tightest.of(groups.used, groups.lower, groups.upper, groups.signed, groups.label)
    return {name: group._asdict() for name, group in found.items() if group}


def _joined(frames: list[pd.DataFrame]) -> pd.DataFrame:
    return frames[0] if len(frames) == 1 else pd.concat(frames, ignore_index=True)


def _notes(partition_results: Sequence[PartitionResult]) -> list[str]:
    counts: Counter[str] = Counter()
    for partition_result in partition_results:
        counts.update(partition_result.context["notes"])
    return [text.replace("{users}", counted(count, "user")) for text, count in counts.items()]


def shortfalls(incumbent: Incumbent, rows: SharedRows, tallies: Mapping[str, Tally]) -> list[dict[str, Any]]:
    """For each shared limit that the closest picks break: by how much in all, and its worst group."""
    found = []
    for name, excess in rows.by_limit(rows.excess(incumbent.closest)).items() if incumbent.closest is not None else ():
        groups, worst = tallies[name], int(abs(excess).argmax()) if len(excess) else 0
        if excess.any() and isinstance(groups, ByGroup):
            amount, most = (float(f"{number:.10g}") for number in (abs(excess).sum(), abs(excess[worst])))
            side, label = "over" if excess[worst] > 0 else "short", groups.labels[worst].as_py()
            entry = {"limit": name, "side": side, "by": amount, "groups": int(np.count_nonzero(excess))}
            found.append(entry | {"worst": f"{groups.per} {label!r}" if groups.per else None, "worst_by": most})
    return found


def shared_reason(incumbent: Incumbent, missed: list[dict[str, Any]]) -> str:
    def described(entry: dict[str, Any]) -> str:
        text = f"{entry['limit']} {entry['side']} by {decimals.shown(entry['by'])}"
        if entry["groups"] > 1:
            return (
                f"{text} across {entry['groups']:,} groups ({decimals.shown(entry['worst_by'])} for {entry['worst']})"
            )
        return f"{text} for {entry['worst']}" if entry["worst"] else text

    if not incumbent.conflict:
        verdict = "no picks were found that keep the shared limits, though there may be some"
    elif len(incumbent.conflict) == 1:
        verdict = f"the shared limit {incumbent.conflict[0]} cannot be met"
    else:
        verdict = f"the shared limits {listed(incumbent.conflict)} cannot be met together"
    return f"{verdict}: the closest picks found leave {listed(map(described, missed))}" if missed else verdict
