"""Says which shared limits cannot be met, and by how much."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from optrec.core import decimals
from optrec.core.arrays import Floats
from optrec.core.errors import listed
from optrec.solvers.shared.coupled import Incumbent
from optrec.solvers.shared.shared_bounds import SharedBounds
from optrec.solving.result.limit_tallies import ByGroup, Tally


def shortfalls(incumbent: Incumbent, rows: SharedBounds, tallies: Mapping[str, Tally]) -> list[dict[str, Any]]:
    """For each shared limit that the closest picks break: by how much in all, and its worst group."""
    if incumbent.least_excess is None:
        return []
    by_limit = rows.by_limit(incumbent.least_excess)
    return [_shortfall(name, excess, tallies[name]) for name, excess in by_limit.items() if excess.any()]


def _shortfall(name: str, excess: Floats, groups: Tally) -> dict[str, Any]:
    assert isinstance(groups, ByGroup)
    worst = int(abs(excess).argmax())
    return {
        "limit": name,
        "side": "over" if excess[worst] > 0 else "short",
        "by": float(f"{abs(excess).sum():.10g}"),
        "groups": int(np.count_nonzero(excess)),
        "worst": f"{groups.per} {groups.label(worst)!r}" if groups.per else None,
        "worst_by": float(f"{abs(excess[worst]):.10g}"),
    }


def shared_reason(incumbent: Incumbent, missed: list[dict[str, Any]]) -> str:
    if not incumbent.conflict:
        verdict = "no picks were found that keep the shared limits, though there may be some"
    elif len(incumbent.conflict) == 1:
        verdict = f"the shared limit {incumbent.conflict[0]} cannot be met"
    else:
        verdict = f"the shared limits {listed(incumbent.conflict)} cannot be met together"
    return f"{verdict}: the closest picks found leave {listed(map(_described, missed))}" if missed else verdict


def _described(shortfall: dict[str, Any]) -> str:
    text = f"{shortfall['limit']} {shortfall['side']} by {decimals.shown(shortfall['by'])}"
    if shortfall["groups"] > 1:
        worst = f"{decimals.shown(shortfall['worst_by'])} for {shortfall['worst']}"
        return f"{text} across {shortfall['groups']:,} groups ({worst})"
    return f"{text} for {shortfall['worst']}" if shortfall["worst"] else text
