"""Where hard limits cannot be met: the line that would make one soft, and what would then be missed."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from optrec.core import decimals
from optrec.core.errors import counted, listed

_MOST_SHOWN = 3


class Obstacle(NamedTuple):
    """A hard limit that leaves some users, or a selection, with no picks."""

    limit: str
    users: int
    example: str | None
    """One of those users. It is None for a selection."""
    missed: float
    """The least by which the example would miss the limit, if that were soft."""


def merged(parts: Iterable[Sequence[Obstacle]]) -> list[dict[str, Any]]:
    """Those of all the partitions, for the summary. The limit that is in most users' way comes first."""
    by_limit: dict[str, Obstacle] = {}
    for obstacle in (obstacle for part in parts for obstacle in part):
        first = by_limit.get(obstacle.limit)
        by_limit[obstacle.limit] = obstacle if first is None else first._replace(users=first.users + obstacle.users)
    return [obstacle._asdict() for obstacle in sorted(by_limit.values(), key=lambda obstacle: -obstacle.users)]


def how_to_soften(limits: Iterable[str]) -> str:
    return f"add `priority = 1` under {listed(f'[limits.{_as_key(name)}]' for name in limits)}"


def _as_key(name: str) -> str:
    """In TOML, any but a plain name needs quotes."""
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else json.dumps(name, ensure_ascii=False)


def advice(summary: Mapping[str, Any]) -> list[str]:
    """In sentences, from a result's summary."""
    sentences = [_on_obstacle(Obstacle(**obstacle)) for obstacle in summary.get("obstacles", [])[:_MOST_SHOWN]]
    if shortfalls := summary.get("shortfalls"):
        change = how_to_soften(shortfall["limit"] for shortfall in shortfalls)
        misses = listed(f"{shortfall['limit']} by {decimals.shown(shortfall['by'])}" for shortfall in shortfalls)
        sentences.append(f"To get picks all the same, {change}. They would then miss about this much: {misses}.")
    return sentences


def _on_obstacle(obstacle: Obstacle) -> str:
    change = how_to_soften([obstacle.limit])
    miss = f"miss it by at least {decimals.shown(obstacle.missed)}"
    if obstacle.example is None:
        return f"To make {obstacle.limit} soft, {change}. The picks would then {miss}."
    subject = f"{obstacle.limit} is in the way for {counted(obstacle.users, 'user')}"
    return f"{subject}. To make it soft, {change}. User {obstacle.example} would then {miss}."
