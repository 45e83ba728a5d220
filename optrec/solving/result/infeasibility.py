"""Says why a block has no feasible answer, in the model's own terms."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from optrec.core import decimals
from optrec.core.arrays import Bools, Floats, Ints, run_starts, sums
from optrec.core.errors import counted, listed
from optrec.model.groups import groups_of
from optrec.model.scope import PAIRS, Scope
from optrec.program.limits import GroupedLimit, GroupedSum
from optrec.program.program import Program
from optrec.solvers.deletion_filter import Solve, conflicting

_shown = cache(decimals.shown)


class Reason(NamedTuple):
    text: str
    limit: str | None = None
    """A limit that could be made soft."""
    missed: float = np.nan
    """The least by which that limit would then be missed, or NaN if that was not worked out."""


def reasons(scope: Scope, program: Program, solve: Solve) -> list[Reason]:
    """A reason for each block of a program in which all are infeasible. The plainest true one wins."""
    found: dict[int, Reason] = {}
    for explain in (_nothing_eligible, _floor_out_of_reach, _cheapest_too_dear):
        found = explain(scope, program) | found
    rest = [block for block in range(program.blocks) if block not in found]
    if rest:
        found |= zip(rest, _conflicts(scope, program.take(np.array(rest)), solve), strict=True)
    _shown.cache_clear()
    return [found[block] for block in range(program.blocks)]


def _nothing_eligible(scope: Scope, program: Program) -> dict[int, Reason]:
    model = scope.model
    rules = []
    if model.where is not None:
        rules.append(model.where.text)
    if model.copies is not None:
        rules.append(f"{model.copies.text} >= 1")
    if scope.has_users and scope.instance.excluded is not None:
        rules.append("the exclusions")

    def reason(size: int) -> Reason:
        if not size:
            return Reason("there are no candidates")
        return Reason(f"none of the {counted(size, 'candidate')} passes {listed(rules)}")

    eligible = np.bincount(program.block_of(), program.candidates.each(program.copies), program.blocks)
    blocks = np.flatnonzero(eligible == 0)
    return dict(zip(blocks.tolist(), map(reason, program.sizes[blocks].tolist()), strict=True))


def _floor_out_of_reach(scope: Scope, program: Program) -> dict[int, Reason]:
    found: dict[int, Reason] = {}
    every = program.candidates.some(np.arange(len(program.value)))
    copies = program.candidates.each(program.copies).astype(np.int64)
    eligible = np.flatnonzero(copies)
    for name, limit in program.limits.items():
        if not limit.needs_picks:
            continue
        members = limit.gather(every.take(eligible), copies[eligible], program.blocks)
        weight, quantity = limit.amounts(members)
        reach = sums(members.place, np.maximum(weight, 0) * quantity, members.size)
        reach = decimals.rounded(reach, decimals.COMPUTED_DIGITS)
        lower = members.look_up(limit.lower) if limit.or_none is None else np.zeros(members.size)
        short = np.flatnonzero(reach < lower * (1 - 1e-11))
        groups = groups_of(scope.limits[name], scope)
        label = cache(groups.label)
        for at in short[run_starts(members.block[short])].tolist():
            where = f" for {label(int(members.group[at]))}" if groups.axes else ""
            need = f"{name} needs at least {_shown(lower[at])}{where}"
            reason = f"{need}, and the eligible items add up to {_shown(reach[at])}"
            found.setdefault(int(members.block[at]), Reason(reason, name, lower[at] - reach[at]))
    return found


def _cheapest_too_dear(scope: Scope, program: Program) -> dict[int, Reason]:
    """For blocks that must pick something."""
    found: dict[int, Reason] = {}
    eligible = program.candidates.each(program.copies) > 0
    for name, limit in program.limits.items():
        stated = scope.limits[name]
        if not isinstance(limit, GroupedSum) or not limit.is_total or stated.counts_units:
            continue
        cheapest = np.full(program.blocks, np.inf)
        np.minimum.at(cheapest, program.block_of()[eligible], program.candidates.each(limit.weight)[eligible])
        upper = _first_bounds(limit, program.blocks)[1]
        for at in np.flatnonzero((upper < cheapest) & (cheapest >= 0) & (cheapest < np.inf)).tolist():
            if stated.is_ban:
                reason = Reason(f"{name} bans every eligible item, as {stated.operand.text}")
            else:
                text = f"{name} {_shown(upper[at], 2)} is below the cheapest eligible item, {_shown(cheapest[at], 2)}"
                reason = Reason(text, name, cheapest[at] - upper[at])
            found.setdefault(at, reason)
    return found


def _first_bounds(limit: GroupedLimit, blocks: int) -> tuple[Floats, Floats]:
    """Those of each block's first group."""
    return limit.bounds(np.arange(blocks), np.zeros(blocks, dtype=np.int64))


def _conflicts(scope: Scope, program: Program, solve: Solve) -> list[Reason]:
    needed = conflicting(program, solve)
    by_block: list[list[str]] = [[] for _ in range(program.blocks)]
    for name, limit in program.limits.items():
        for block, text in zip(*_described(name, limit, needed[name]), strict=True):
            by_block[block].append(name if name == PAIRS and name not in scope.model.limits else text)
    texts = [f"{listed(names)} cannot {'be met together' if len(names) > 1 else 'be met'}" for names in by_block]
    found = [Reason(text) for text in texts]
    # A rule that a child model added is likelier to be negotiable than one that it inherits, and so wins.
    for name in (name for name in program.limits if name in scope.model.limits and not scope.limits[name].structural):
        for block in np.flatnonzero(needed[name]).tolist():
            found[block] = Reason(texts[block], name)
    limits = [reason.limit for reason in found]
    for name in filter(None, dict.fromkeys(limits)):  # one example of each is enough for the message
        first = limits.index(name)
        found[first] = found[first]._replace(missed=_least_miss(program.take(np.array([first])), name, solve))
    return found


def _least_miss(program: Program, name: str, solve: Solve) -> float:
    """For one block: what is proven of the miss if a limit were soft. NaN if that would not be enough."""
    limit = program.limits[name]
    if not limit.has_measurable_misses:
        return np.nan
    others = {other: hard for other, hard in program.limits.items() if other != name}
    solution = solve(replace(program, limits=others, terms={name: replace(limit, penalty=np.ones((1, 1)))}))
    return -float(solution.bound[0]) if solution.answered[0] else np.nan


def _described(name: str, limit: GroupedLimit, needed: Bools) -> tuple[Ints, list[str]]:
    blocks = np.flatnonzero(needed)
    if max(limit.lower.shape[1], limit.upper.shape[1]) > 1:
        return blocks, [name] * len(blocks)
    each = "" if limit.is_total else " in each group"
    if limit.or_none is not None:
        each += ", or none"
    lower, upper = (bound[blocks].tolist() for bound in _first_bounds(limit, len(needed)))
    return blocks, [f"{name} ({_span(low, high)}{each})" for low, high in zip(lower, upper, strict=True)]


def _span(lower: float, upper: float) -> str:
    if lower == -np.inf:
        return f"at most {_shown(upper)}"
    if upper == np.inf:
        return f"at least {_shown(lower)}"
    return f"exactly {_shown(lower)}" if lower == upper else f"{_shown(lower)} to {_shown(upper)}"
