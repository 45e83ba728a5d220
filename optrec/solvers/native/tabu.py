"""Tabu search for good answers under many weighted limits, where exact search is slow to find them.

It walks among points that are worth more than the best answer, by the swap that leaves the limits least
broken, and never returns to a point. A point that breaks none is the new best answer. The idea is from
Vasquez and Hao (2001), and that of remembering points by their hashes from Woodruff and Zemel (1993).
"""

import numpy as np

from optrec.solvers.native.block import add_moves, exhausted, offer
from optrec.solvers.native.kernel import kernel, rare_kernel
from optrec.solvers.native.keys import index_mask, sort_more, unpack
from optrec.solvers.native.memory import MAX_FLIPS, Block, Flips, Moves, Simplex, Walk
from optrec.solvers.native.reduced_cost_enumeration import choose_sides, describe, rank_columns


@rare_kernel
def walk_nearby(block: Block, lp: Simplex, moves: Moves, flips: Flips, walk: Walk, size: int, from_best: bool) -> None:
    """Walks over about `size` of the cheapest moves from the relaxed optimum, until the work runs out."""
    tally = block.tally
    sides = choose_sides(block, lp, flips)
    count = _cheapest_moves(block, lp, moves, flips, min(size, MAX_FLIPS), sides)
    for side in range(sides):
        # A breach counts by its size beside the row's weights, and more if the row is dear.
        unit = 1 / block.heaviest[block.limit_of[flips.side_row[side]]]
        unit += 2 * flips.side_price[side] * tally.loaded / (abs(tally.bound) + 1e-300)
        walk.slack[side] = flips.slack[0, side] * unit
        for move in range(count):
            walk.use[side, move] = flips.use[move, side] * unit
    gain, point, rising = 0.0, 1, 0
    for move in range(count):
        column, amount = moves.column[move], moves.amount[move]
        walk.gain[move], walk.move[move], walk.made[move] = block.value[column] * amount, move, 0
        if from_best and amount == block.best_x[column] - block.x[column]:
            gain, point = gain + walk.gain[move], point ^ _signature(move)
            _reverse(walk, sides, move)
        if walk.gain[move] > 0:
            _exchange(walk, sides, move, rising)
            rising += 1
    for place in range(len(walk.seen)):
        walk.seen[place] = 0
    while not exhausted(block) and tally.bound >= tally.cutoff:
        tally.work -= 50 + rising * (count - rising + 32) * sides // 48
        up, down, broken = _best_swap(walk, sides, count, rising, tally.cutoff - tally.objective - gain, point)
        if up < 0 and down < 0:
            return
        for place in (up, down):
            if place >= 0:
                gain, point = gain + walk.gain[place], point ^ _signature(walk.move[place])
                _reverse(walk, sides, place)
        # A reversed move changes sides: the moves that raise the value stay first.
        rising += (up < 0) - (down < 0)
        _exchange(walk, sides, up if up >= 0 else rising - 1, down if down >= 0 else rising)
        walk.seen[_slot(walk, point)] = point
        if broken < 1e-4 and tally.objective + gain >= tally.cutoff:
            made = 0
            for move in range(count):
                moves.chosen[made] = move
                made += walk.made[move]
            offer(block, moves, made, gain)


@rare_kernel
def _cheapest_moves(block: Block, lp: Simplex, moves: Moves, flips: Flips, size: int, sides: int) -> int:
    mask = index_mask(2 * block.tally.columns)
    changes = rank_columns(block, lp, mask)
    flips.pending[0], flips.pending[1] = 1, changes
    count = ordered = 0
    for change in range(changes):
        if change == ordered:
            ordered = sort_more(lp.keys, ordered, flips.pending)
        key = lp.keys[change]
        more = add_moves(block, moves, count, (key & mask) >> 1, 2 * (key & 1) - 1, unpack(key, mask))
        for move in range(count, min(more, count + 2, size)):
            describe(block, moves, flips, move, sides)
            count += 1
        if count == size:
            break
    return count


@kernel
def _signature(move: int) -> int:
    mixed = (move + 1) * 0x4F1BBCDD % 0x7FFFFFFF
    return (mixed * mixed % 0x7FFFFFED) << 24 ^ mixed * 0x2545F491 % 0x7FFFFFC3


@kernel
def _slot(walk: Walk, point: int) -> int:
    return (point ^ point >> 27) & (len(walk.seen) - 1)


@kernel
def _best_swap(walk: Walk, sides: int, count: int, rising: int, wanted: float, point: int) -> tuple[int, int, float]:
    """The places of a move that raises the value and of one that lowers it (-1 for none), and how broken
    they leave the limits. They gain at least `wanted` together or, if no pair can, as much as any."""
    best_up, best_down, least = -1, -1, np.float32(np.inf)
    falling, broken = count - rising, walk.broken
    for up in range(-1, rising):
        for down in range(falling + 1):
            broken[down] = 0.0
        for side in range(sides):
            slack, uses = (
                np.float32(walk.slack[side] - (walk.use[side, up] if up >= 0 else 0.0)),
                walk.use[side, rising:],
            )
            for down in range(falling):
                excess = uses[down] - slack
                broken[down] += excess if excess > 0 else np.float32(0)
            broken[falling] += max(-slack, np.float32(0))
        short = wanted - (walk.gain[up] if up >= 0 else 0.0)
        moved = point ^ _signature(walk.move[up]) if up >= 0 else point
        for down in range(falling + (up >= 0)):
            if broken[down] < least:
                lack = short - (walk.gain[rising + down] if down < falling else 0.0)
                score = broken[down] if lack <= 0 else np.float32(1e6 * (1 + lack))
                after = moved ^ _signature(walk.move[rising + down]) if down < falling and score < least else moved
                if score < least and walk.seen[_slot(walk, after)] != after:
                    best_up, best_down, least = up, rising + down if down < falling else -1, score
    return best_up, best_down, float(least)


@rare_kernel
def _reverse(walk: Walk, sides: int, place: int) -> None:
    """Makes a move, which turns it into its own undoing."""
    for side in range(sides):
        walk.slack[side] -= walk.use[side, place]
        walk.use[side, place] = -walk.use[side, place]
    walk.gain[place] = -walk.gain[place]
    walk.made[walk.move[place]] ^= 1


@rare_kernel
def _exchange(walk: Walk, sides: int, a: int, b: int) -> None:
    for side in range(sides):
        walk.use[side, a], walk.use[side, b] = walk.use[side, b], walk.use[side, a]
    walk.gain[a], walk.gain[b] = walk.gain[b], walk.gain[a]
    walk.move[a], walk.move[b] = walk.move[b], walk.move[a]
