"""Says why a block has no feasible answer, in the model's own terms."""

from functools import cache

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


def reasons(scope: Scope, program: Program, solve: Solve) -> list[str]:
    """A reason for each block of a program in which all are infeasible. The plainest true one wins."""
    found = ["" for _ in range(program.blocks)]
    for explain in (_nothing_eligible, _floor_out_of_reach, _cheapest_too_dear):
        for block, reason in explain(scope, program).items():
            found[block] = found[block] or reason
    rest = np.flatnonzero([not reason for reason in found])
    if len(rest):
        part = program.take(rest)
        for block, reason in zip(rest.tolist(), _conflicts(scope, part, solve), strict=True):
            found[block] = reason
    _shown.cache_clear()
    return found


def _nothing_eligible(scope: Scope, program: Program) -> dict[int, str]:
    model = scope.model
    rules = []
    if model.where is not None:
        rules.append(model.where.text)
    if model.copies is not None:
        rules.append(f"{model.copies.text} >= 1")
    if scope.has_users and scope.instance.excluded is not None:
        rules.append("the exclusions")

    def reason(size: int) -> str:
        return f"none of the {counted(size, 'candidate')} passes {listed(rules)}" if size else "there are no candidates"

    eligible = np.bincount(program.block_of(), program.candidates.each(program.copies), program.blocks)
    blocks = np.flatnonzero(eligible == 0)
    return dict(zip(blocks.tolist(), map(reason, program.sizes[blocks].tolist()), strict=True))


def _floor_out_of_reach(scope: Scope, program: Program) -> dict[int, str]:
    found: dict[int, str] = {}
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
            found.setdefault(int(members.block[at]), reason)
    return found


def _cheapest_too_dear(scope: Scope, program: Program) -> dict[int, str]:
    """For blocks that must pick something."""
    found: dict[int, str] = {}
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
                reason = f"{name} bans every eligible item, as {stated.operand.text}"
            else:
                reason = f"{name} {_shown(upper[at], 2)} is below the cheapest eligible item, {_shown(cheapest[at], 2)}"
            found.setdefault(at, reason)
    return found


def _first_bounds(limit: GroupedLimit, blocks: int) -> tuple[Floats, Floats]:
    """Those of each block's first group."""
    return limit.bounds(np.arange(blocks), np.zeros(blocks, dtype=np.int64))


def _conflicts(scope: Scope, program: Program, solve: Solve) -> list[str]:
    needed = conflicting(program, solve)
    by_block: list[list[str]] = [[] for _ in range(program.blocks)]
    for name, limit in program.limits.items():
        for block, text in zip(*_described(name, limit, needed[name]), strict=True):
            by_block[block].append(name if name == PAIRS and name not in scope.model.limits else text)
    return [f"{listed(names)} cannot {'be met together' if len(names) > 1 else 'be met'}" for names in by_block]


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
