"""Enumerates exchanges in a full slate, where each pick that is added needs another to be dropped.

It covers the same sets of moves as `flips`, in an order that uses the count. The drops come first, which settles how
many slots are open. The adds follow in order of loss, so each open slot costs at least the next loss, or else the
count's price. The last slot is filled by a plain scan. The list of adds grows in stages, so that good answers turn
up first; each stage covers the sets whose last add is new.
"""

import numpy as np

from optrec.solvers.native.block import offer
from optrec.solvers.native.flips import choose_sides, describe, rank_columns
from optrec.solvers.native.kernel import kernel, rare_kernel
from optrec.solvers.native.keys import index_mask, sort_all, unpack
from optrec.solvers.native.memory import MAX_FLIPS, Block, Flips, Moves, Simplex
from optrec.solvers.native.simplex import row_price


@rare_kernel
def full_count(block: Block, lp: Simplex) -> int:
    """A total that counts every pick and whose cap has a price, if each column is picked once at most; or -1."""
    for limit in range(block.tally.totals):
        if block.heaviest[limit] == 1 and block.cap[limit] < MAX_FLIPS // 3 and row_price(block, lp, limit) > 0:
            counts = block.activity[limit] >= 0
            for column in range(block.tally.columns):
                counts &= (block.weight[limit, column] == 1) & (block.high[column] - block.low[column] <= 1)
            if counts:
                return limit
    return -1


@rare_kernel
def enumerate_swaps(block: Block, lp: Simplex, moves: Moves, flips: Flips, count_row: int, steps: int) -> bool:
    """Returns whether it has shown, within so many steps, that nothing here beats the best answer.

    It follows `enumerate_flips`, which has offered the point as it is.
    """
    tally, mask = block.tally, index_mask(2 * block.tally.columns)
    changes, sides = rank_columns(block, lp, mask), choose_sides(block, lp, flips)
    price = row_price(block, lp, count_row)
    sort_all(lp.keys, int(np.int64(changes)), flips.pending)
    count, drops, beyond, until = 0, 0, np.inf, max(tally.work - steps, -1)
    for adding in range(2):
        drops = count
        for key in lp.keys[:changes]:
            if key & 1 == adding and count == MAX_FLIPS - 1:
                beyond = min(beyond, unpack(key, mask))
            elif key & 1 == adding:
                column, amount = (key & mask) >> 1, 2 * adding - 1
                moves.column[count], moves.amount[count], moves.loss[count] = column, amount, unpack(key, mask)
                flips.gain[count] = amount * block.value[column]
                describe(block, moves, flips, count, sides)
                count += 1
    moves.loss[count], flips.toll[drops] = np.inf, 0.0
    flips.path[0] = block.cap[count_row] - block.activity[count_row]
    for move in range(drops, count + drops + max(flips.path[0], 0) + 1):
        flips.toll[move + 1] = flips.toll[move] + min(moves.loss[min(move, count)], price) * (1 - 1e-9)
    for side in range(sides):
        flips.extreme[0, side] = flips.extreme[1, side] = 0
    old = drops
    while True:
        new = min(old + 6 + (old - drops) // 2, count)
        for move in range(old, new):
            for side in range(sides):
                flips.extreme[0, side] = max(flips.extreme[0, side], -flips.use[move, side])
                flips.extreme[1, side] = max(flips.extreme[1, side], flips.use[move, side])
        if not _stage(block, moves, flips, drops, old, new, sides, until):
            return False
        old = new
        if old == count or moves.loss[old] > tally.bound - tally.needed:
            return bool(beyond > tally.bound - tally.needed)


@kernel
def _stage(block: Block, moves: Moves, flips: Flips, drops: int, old: int, new: int, sides: int, until: int) -> bool:
    """Depth first over the sets whose last add is from `old` up to `new`. Returns False if the work ran out."""
    tally, loss, toll, use = block.tally, moves.loss, flips.toll, flips.use
    first, second = _weighted_sides(block, flips, sides)
    allowance, work = tally.bound - tally.needed, tally.work
    owed = loss[old] if old > drops else toll[old + 1]  # the first stage also has the sets with no add
    depth, move = np.uint32(0), 0
    while work >= until:
        spare, slots = allowance - flips.path_sums[depth, 0], flips.path[depth]
        # A kind of move whose least total loss is too much is passed over: the drops, the old adds, or all.
        if move < drops:
            refill = toll[np.uint32(drops + max(slots, 0))] + owed * (slots >= 0)
            move = drops if loss[np.uint32(move)] + refill > spare else move
        if move >= drops and slots > 1:
            at = np.uint32(move)
            if move < old and loss[at] + toll[np.uint32(at + slots - 1)] - toll[at + 1] + owed > spare:
                move, at = old, np.uint32(old)
            if move >= old and loss[at] + toll[np.uint32(at + slots)] - toll[at + 1] > spare:
                move = new
        elif move >= drops:
            start = at = np.uint32(max(move, old) if slots == 1 else new)
            lacking = tally.needed - tally.worth - flips.path_sums[depth, 1]
            room, other_room = flips.slack[depth, first], flips.slack[depth, second]
            while (at < new) & (loss[at] <= spare):
                if (flips.gain[at] >= lacking) & (use[at, first] <= room) & (use[at, second] <= other_room):
                    break
                at = np.uint32(at + 1)
            work -= 2 + int(np.int64(at - start)) // 2
            move = int(np.int64(at)) if loss[at] <= spare else new
        if move >= new:
            if depth == 0:
                break
            depth = np.uint32(depth - 1)
            move = moves.chosen[depth] + 1
            continue
        work -= 2 + sides
        at, deeper = np.uint32(move), np.uint32(depth + 1)
        slots -= moves.amount[at]
        waste, least, hope = loss[at], 0, 0
        for side in range(sides):
            flips.slack[deeper, side] = slack = flips.slack[depth, side] - use[at, side]
            least, hope = least | slack, hope | (slack + slots * flips.extreme[0, side])
            waste += flips.side_price[side] * max(slack - slots * flips.extreme[1, side], 0)
        move += 1
        if move > drops and (hope < 0 or waste > spare):
            continue
        gain = flips.path_sums[depth, 1] + flips.gain[at]
        moves.chosen[depth], flips.path[deeper] = at, slots
        if (least >= 0) & (tally.worth + gain >= tally.needed):
            tally.work = work
            offer(block, moves, int(depth) + 1, gain)
            allowance, work = tally.bound - tally.needed, tally.work
        flips.path_sums[deeper, 0], flips.path_sums[deeper, 1] = flips.path_sums[depth, 0] + loss[at], gain
        depth = deeper
    tally.work = work
    return work >= until


@kernel
def _weighted_sides(block: Block, flips: Flips, sides: int) -> tuple[int, int]:
    """The two sides that are likeliest to rule an add out: those on which a pick can cost most."""
    first = second = 0
    most = next_most = -1.0
    for side in range(sides):
        heaviest = block.heaviest[block.limit_of[flips.side_row[side]]]
        cost = (flips.side_price[side] + 1e-100) * heaviest * (heaviest > 1)
        if cost > most:
            first, second, most, next_most = side, first, cost, most
        elif cost > next_most:
            second, next_most = side, cost
    return np.uint32(first), np.uint32(second)  # type: ignore[return-value]
