"""Says why a block has no feasible answer, in the model's own terms."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from optrec.core import decimals
from optrec.core.arrays import Bools, Floats, Ints
from optrec.core.errors import counted, listed
from optrec.model.groups import groups_of
from optrec.model.scope import Scope
from optrec.program.program import GroupedSum, Program
from optrec.solvers.protocol import Solution, Status

_shown = cache(decimals.shown)


def reasons(scope: Scope, program: Program, solve: Callable[[Program], Solution]) -> list[str]:
    """A reason for each block of a program in which all are infeasible. The plainest true one wins."""
    found = [""] * program.blocks
    for explain in (_nothing_eligible, _floor_out_of_reach, _cheapest_too_dear):
        for block, reason in explain(scope, program).items():
            found[block] = found[block] or reason
    if len(rest := np.flatnonzero([not reason for reason in found])):
        part = program.take(rest)
        for block, reason in zip(rest.tolist(), _conflicts(part, solve), strict=True):
            found[block] = reason
    _shown.cache_clear()
    return found


def _nothing_eligible(scope: Scope, program: Program) -> dict[int, str]:
    eligible = np.bincount(program.block_of(), program.candidates.each(program.copies), program.blocks)
    model = scope.model
    rules = [part.text for part in (model.where,) if part] + [f"{part.text} >= 1" for part in (model.copies,) if part]
    rules += ["the exclusions"] * (scope.has_users and scope.instance.excluded is not None)
    return {
        block: f"none of the {counted(size, 'candidate')} passes {listed(rules)}" if size else "there are no candidates"
        for block in np.flatnonzero(eligible == 0).tolist()
        for size in [int(program.sizes[block])]
    }


def _floor_out_of_reach(scope: Scope, program: Program) -> dict[int, str]:
    found: dict[int, str] = {}
    candidates, block = program.candidates, program.block_of()
    for name, limit in program.limits.items():
        if not limit.needs_picks:
            continue
        group = candidates.each(limit.group)
        most = np.maximum(candidates.each(limit.weight), 0) * candidates.each(program.copies) * (group >= 0)
        keys = block * limit.groups + np.maximum(group, 0)
        reach = np.bincount(keys, most, program.blocks * limit.groups).reshape(program.blocks, -1).astype(float)
        reach, lower = (
            decimals.rounded(reach, decimals.COMPUTED_DIGITS),
            np.broadcast_to(limit.lower, reach.shape),
        )
        short = reach < lower * (1 - 1e-11)
        groups = groups_of(scope.model.limits[name], scope)
        # In a merged program the groups of a per-user limit are numbered anew, and have no names.
        label = cache(lambda at, groups=groups: f" for {groups.label(at)}" if groups.axes else "")
        for at in np.flatnonzero(short.any(axis=1) & (len(groups) == limit.groups)).tolist():
            first = int(short[at].argmax())
            found.setdefault(
                at,
                f"{name} needs at least {_shown(lower[at, first])}{label(first)}, "
                f"and the eligible items add up to {_shown(reach[at, first])}",
            )
    return found


def _cheapest_too_dear(scope: Scope, program: Program) -> dict[int, str]:
    """For blocks that must pick something."""
    found: dict[int, str] = {}
    eligible = program.candidates.each(program.copies) > 0
    for name, limit in program.limits.items():
        if limit.is_total and scope.model.limits[name].sum.tree != 1:
            cheapest = np.full(program.blocks, np.inf)
            np.minimum.at(cheapest, program.block_of()[eligible], program.candidates.each(limit.weight)[eligible])
            upper = _total_bounds(limit, program.blocks)[1]
            for at in np.flatnonzero((upper < cheapest) & (cheapest >= 0) & (cheapest < np.inf)).tolist():
                if scope.model.limits[name].is_ban:
                    reason = f"{name} bans every eligible item, as {scope.model.limits[name].sum.text}"
                else:
                    reason = f"{name} {_shown(upper[at], 2)} is below the cheapest eligible item"
                    reason += f", {_shown(cheapest[at], 2)}"
                found.setdefault(at, reason)
    return found


def _total_bounds(limit: GroupedSum, blocks: int) -> tuple[Floats, Floats]:
    return limit.bounds(np.arange(blocks), np.zeros(blocks, dtype=np.int64))


def conflicting(program: Program, solve: Callable[[Program], Solution]) -> dict[str, Bools]:
    """Drops each limit in turn, and for good in the blocks that stay infeasible. Those that remain conflict."""
    program = replace(program, value=np.zeros(len(program.value)))
    grouped = [name for name, limit in program.limits.items() if not limit.is_total]
    needed = {name: np.full(program.blocks, name not in grouped) for name in program.limits}
    # The totals alone mostly conflict, and then the other limits need not be tried one by one.
    if grouped and len(rest := np.flatnonzero(solve(keeping(program, needed)).status != Status.INFEASIBLE)):
        some = {name: np.ones(len(rest), dtype=np.bool_) for name in program.limits}
        _drop_in_turn(program.take(rest), grouped, some, solve)
        for name in grouped:
            needed[name][rest] = some[name]
    _drop_in_turn(program, [name for name in program.limits if name not in grouped], needed, solve)
    return needed


def _drop_in_turn(
    program: Program, names: list[str], needed: dict[str, Bools], solve: Callable[[Program], Solution]
) -> None:
    for name in names:
        needed[name][:] = False
        needed[name] = solve(keeping(program, needed)).status != Status.INFEASIBLE


def keeping(program: Program, kept: dict[str, Bools]) -> Program:
    """The program in which each limit binds only some of the blocks."""
    limits = {name: _only_in(limit, kept[name]) for name, limit in program.limits.items() if kept[name].any()}
    return replace(program, limits=limits)


def _conflicts(program: Program, solve: Callable[[Program], Solution]) -> list[str]:
    needed = conflicting(program, solve)
    terms: list[list[str]] = [[] for _ in range(program.blocks)]
    for name, limit in program.limits.items():
        for block, text in zip(*_described(name, limit, needed[name]), strict=True):
            terms[block].append(text)
    return [f"{listed(names)} cannot {'be met together' if len(names) > 1 else 'be met'}" for names in terms]


def _only_in(limit: GroupedSum, blocks: Bools) -> GroupedSum:
    if blocks.all():
        return limit
    keep = blocks[:, None]
    return replace(limit, lower=np.where(keep, limit.lower, -np.inf), upper=np.where(keep, limit.upper, np.inf))


def _described(name: str, limit: GroupedSum, needed: Bools) -> tuple[Ints, list[str]]:
    blocks = np.flatnonzero(needed)
    if max(limit.lower.shape[1], limit.upper.shape[1]) > 1:
        return blocks, [name] * len(blocks)
    each = "" if limit.is_total else " in each group"
    lower, upper = (bound[blocks].tolist() for bound in _total_bounds(limit, len(needed)))
    return blocks, [f"{name} ({_span(low, high)}{each})" for low, high in zip(lower, upper, strict=True)]


def _span(lower: float, upper: float) -> str:
    if lower == -np.inf:
        return f"at most {_shown(upper)}"
    if upper == np.inf:
        return f"at least {_shown(lower)}"
    return f"exactly {_shown(lower)}" if lower == upper else f"{_shown(lower)} to {_shown(upper)}"
