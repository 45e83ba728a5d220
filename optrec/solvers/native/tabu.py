"""Tabu search for good answers under many weighted limits, where exact search is slow to find them.

It walks among points that are worth more than the best answer, by the swap that leaves the limits least
broken, and never returns to a point. A point that breaks none is the new best answer. The idea is from
Vasquez and Hao (2001), and that of remembering points by their hashes from Woodruff and Zemel (1993).
"""

import numpy as np

from optrec.solvers.native.block import add_moves, exhausted, offer, withhold_work
from optrec.solvers.native.kernel import kernel, rare_kernel, separate_kernel
from optrec.solvers.native.memory import MAX_MOVES, Block, Enumeration, Moves, Simplex, Tabu, Workspace
from optrec.solvers.native.packed_sort import index_mask, sort_more, start_sort, unpack
from optrec.solvers.native.reduced_cost_enumeration import choose_sides, column_of, rank_columns, sign_of, tabulate_use

_FEWEST_WALKS = 12
_LONGEST_WALK = 10_000_000


@separate_kernel
def tabu_search(space: Workspace, steps: int) -> None:
    """Short walks of many widths. They get more work the more rows there are, as exact search can then do less."""
    block = space.block
    tally = block.tally
    total = int(steps * min(tally.active * tally.active / 16, 24.0))
    each = max(min(total // _FEWEST_WALKS, _LONGEST_WALK), 1)
    for walk in range(total // each):
        if tally.bound < tally.cutoff or exhausted(block):
            return
        size = tally.active + 20 + (walk * 23 + tally.rounds * 7) % 64
        from_best = walk % 2 == 1 and tally.best > -np.inf
        withheld = withhold_work(block, each)
        _walk(space, size, from_best)
        tally.work += withheld


@rare_kernel
def _walk(space: Workspace, size: int, from_best: bool) -> None:
    """Walks over about `size` of the cheapest moves from the relaxed optimum, until the work runs out."""
    block, moves = space.block, space.moves
    tabu = space.tabu
    tally = block.tally
    sides = choose_sides(block, space.simplex, space.enumeration)
    count = _cheapest_moves(block, space.simplex, moves, space.enumeration, min(size, MAX_MOVES), sides)
    _scale_sides(block, space.enumeration, tabu, sides, count)
    gain = 0.0
    point = 1
    rising = 0
    for move in range(count):
        column = moves.column[move]
        amount = moves.amount[move]
        tabu.gain[move] = block.value[column] * amount
        tabu.move[move] = move
        tabu.made[move] = 0
        if from_best and amount == block.best_x[column] - block.x[column]:
            gain += tabu.gain[move]
            point ^= _signature(move)
            _reverse(tabu, sides, move)
        if tabu.gain[move] > 0:
            _exchange(tabu, sides, move, rising)
            rising += 1
    for place in range(len(tabu.seen)):
        tabu.seen[place] = 0
    while not exhausted(block) and tally.bound >= tally.cutoff:
        tally.work -= 50 + rising * (count - rising + 32) * sides // 48
        up, down, broken = _best_swap(tabu, sides, count, rising, tally.cutoff - tally.objective - gain, point)
        if up < 0 and down < 0:
            return
        for place in (up, down):
            if place >= 0:
                gain += tabu.gain[place]
                point ^= _signature(tabu.move[place])
                _reverse(tabu, sides, place)
        # A reversed move changes sides: the moves that raise the value stay first.
        rising += (up < 0) - (down < 0)
        _exchange(tabu, sides, up if up >= 0 else rising - 1, down if down >= 0 else rising)
        tabu.seen[_slot(tabu, point)] = point
        if broken < 1e-4 and tally.objective + gain >= tally.cutoff:
            offer(block, moves, _choose_made(tabu, moves, count), gain)


@rare_kernel
def _scale_sides(block: Block, enumeration: Enumeration, tabu: Tabu, sides: int, count: int) -> None:
    """A breach counts by its size beside the row's weights, and more if the row has a high price."""
    for side in range(sides):
        unit = 1 / block.heaviest[block.limit_of[enumeration.side_row[side]]]
        unit += 2 * enumeration.side_price[side] * block.tally.loaded / (abs(block.tally.bound) + 1e-300)
        tabu.slack[side] = enumeration.slack[0, side] * unit
        for move in range(count):
            tabu.use[side, move] = enumeration.use[move, side] * unit


@rare_kernel
def _choose_made(tabu: Tabu, moves: Moves, count: int) -> int:
    """Lists the moves that are made as the chosen ones, and returns how many."""
    made = 0
    for move in range(count):
        moves.chosen[made] = move
        made += tabu.made[move]
    return made


@rare_kernel
def _cheapest_moves(block: Block, lp: Simplex, moves: Moves, enumeration: Enumeration, size: int, sides: int) -> int:
    mask = index_mask(2 * block.tally.columns)
    changes = rank_columns(block, lp, mask)
    start_sort(changes, block.sort_stack)
    count = ordered = 0
    for change in range(changes):
        if change == ordered:
            ordered = sort_more(block.keys, ordered, block.sort_stack)
        key = block.keys[change]
        more = add_moves(block, moves, count, column_of(key, mask), sign_of(key), unpack(key, mask))
        for move in range(count, min(more, count + 2, size)):
            tabulate_use(block, moves, enumeration, move, sides)
            count += 1
        if count == size:
            break
    return count


@kernel
def _signature(move: int) -> int:
    """A move's hash. A point's is the exclusive or of those of its moves."""
    mixed = (move + 1) * 0x4F1BBCDD % 0x7FFFFFFF
    return (mixed * mixed % 0x7FFFFFED) << 24 ^ mixed * 0x2545F491 % 0x7FFFFFC3


@kernel
def _slot(tabu: Tabu, point: int) -> int:
    return (point ^ point >> 27) & (len(tabu.seen) - 1)


@kernel
def _best_swap(tabu: Tabu, sides: int, count: int, rising: int, wanted: float, point: int) -> tuple[int, int, float]:
    """The places of a move that raises the value and of one that lowers it (-1 for none), and how broken
    they leave the limits. They gain at least `wanted` together or, if no pair can, as much as any."""
    best_up = -1
    best_down = -1
    least = np.float32(np.inf)
    falling = count - rising
    broken = tabu.broken
    for up in range(-1, rising):
        for down in range(falling + 1):
            broken[down] = 0.0
        for side in range(sides):
            slack = np.float32(tabu.slack[side] - (tabu.use[side, up] if up >= 0 else 0.0))
            uses = tabu.use[side, rising:]
            for down in range(falling):
                excess = uses[down] - slack
                broken[down] += excess if excess > 0 else np.float32(0)
            broken[falling] += max(-slack, np.float32(0))
        short = wanted - (tabu.gain[up] if up >= 0 else 0.0)
        moved = point ^ _signature(tabu.move[up]) if up >= 0 else point
        for down in range(falling + (up >= 0)):  # the last stands for no falling move
            if broken[down] < least:
                lack = short - (tabu.gain[rising + down] if down < falling else 0.0)
                score = broken[down] if lack <= 0 else np.float32(1e6 * (1 + lack))
                after = moved
                if down < falling and score < least:
                    after ^= _signature(tabu.move[rising + down])
                if score < least and tabu.seen[_slot(tabu, after)] != after:
                    best_up = up
                    best_down = rising + down if down < falling else -1
                    least = score
    return best_up, best_down, float(least)


@rare_kernel
def _reverse(tabu: Tabu, sides: int, place: int) -> None:
    """Makes a move, which turns it into its own undoing."""
    for side in range(sides):
        tabu.slack[side] -= tabu.use[side, place]
        tabu.use[side, place] = -tabu.use[side, place]
    tabu.gain[place] = -tabu.gain[place]
    tabu.made[tabu.move[place]] ^= 1


@rare_kernel
def _exchange(tabu: Tabu, sides: int, a: int, b: int) -> None:
    for side in range(sides):
        tabu.use[side, a], tabu.use[side, b] = tabu.use[side, b], tabu.use[side, a]
    tabu.gain[a], tabu.gain[b] = tabu.gain[b], tabu.gain[a]
    tabu.move[a], tabu.move[b] = tabu.move[b], tabu.move[a]
