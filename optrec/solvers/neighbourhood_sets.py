"""Cuts the candidates of a single block into sets that share rows, so that each set can be improved on its own."""

from collections.abc import Iterator

import numpy as np

from optrec.core.arrays import Bools, Ints
from optrec.program.limits import GroupedSum
from optrec.program.program import Program

_MOST_RIVALS = 8


def neighbourhoods(program: Program, pool: Ints, size: int, rng: np.random.Generator) -> Iterator[Ints]:
    """Sets of about `size` of the pool's candidates, in rising order, until nearly all have been in one."""
    if len(pool) <= size:
        yield pool
        return
    rows = program.candidates.some(pool)
    limits = [limit for limit in program.sums.values() if not limit.is_total]
    groups = [rows.of(limit.group) + 1 for limit in limits]
    choices = [group for group, limit in zip(groups, limits, strict=True) if _is_choice(limit)]
    is_new = np.ones(len(pool), dtype=np.bool_)
    for _ in range(-(-len(pool) // size)):
        inside = _grown(groups, is_new, size, rng)
        # A candidate is of little use without its few rivals, such as the other sizes of its product.
        for group in choices:
            is_wanted = (np.bincount(group, inside) > 0) & (np.bincount(group) <= _MOST_RIVALS)
            inside |= is_wanted[group] & (group > 0)
        is_new &= ~inside
        yield pool[inside]


def _is_choice(limit: GroupedSum) -> bool:
    """Whether it allows one pick in each group."""
    return bool((limit.weight.data == 1).all() and limit.upper.max(initial=0) <= 1)


def _grown(groups: list[Ints], is_new: Bools, size: int, rng: np.random.Generator) -> Bools:
    """Starts from one new candidate, and takes in whole groups that the set touches. Group 0 stands for none."""
    inside = np.zeros(len(is_new), dtype=np.bool_)
    seeds = np.lexsort([rng.random(len(is_new)), ~is_new])
    while (before := int(inside.sum())) < size:
        for at in rng.permutation(len(groups)):
            inside |= _touched_groups(groups[at], inside, is_new, size - int(inside.sum()), rng)
        if inside.sum() == before:
            inside[seeds[~inside[seeds]][: min(1 + before // 4, size - before)]] = True
    return inside


def _touched_groups(group: Ints, inside: Bools, is_new: Bools, room: int, rng: np.random.Generator) -> Bools:
    """The members of as many touched groups as there is room for, those with most new candidates first."""
    members = np.bincount(group)
    outside = np.bincount(group, ~inside)
    touched = np.flatnonzero((outside > 0) & (outside < members) & (outside <= room))
    touched = touched[touched > 0]
    novelty = np.bincount(group, is_new)[touched] / members[touched]
    touched = touched[np.argsort(-novelty - rng.random(len(touched)))]
    is_taken = np.zeros(len(members), dtype=np.bool_)
    is_taken[touched[np.cumsum(outside[touched]) <= room]] = True
    return is_taken[group]
