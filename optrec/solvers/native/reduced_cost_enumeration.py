"""Enumerates the small sets of moves away from the relaxed optimum.

An answer is worth the bound, less the reduced value of each move, less the price of the slack that
it leaves. So only the sets of moves whose losses fit between the bound and the best answer can
improve on it, and usually they are few. Moves come in order of loss, and each one is tried with every
set of cheaper ones: good answers turn up first and cut the rest short.
"""

import numpy as np

from optrec.solvers.native.block import add_moves, offer, offer_point
from optrec.solvers.native.kernel import kernel, rare_kernel
from optrec.solvers.native.keys import NEGLIGIBLE, index_mask, pack, sort_more, unpack
from optrec.solvers.native.memory import MAX_FLIPS, UNBOUNDED, Block, Flips, Moves, Simplex
from optrec.solvers.native.simplex import row_price


@kernel
def rank_columns(block: Block, lp: Simplex, mask: int) -> int:
    """Fills `keys` with the unit loss and 2 × column + (1 if upwards) of each change that could pay."""
    allowance, count = block.tally.bound - block.tally.cutoff, np.uint32(0)
    for column in range(block.tally.columns):
        up, down = block.x[column] < block.high[column], block.x[column] > block.low[column]
        if up & down:
            lp.keys[count] = pack(max(lp.reduced[column], 0.0), 2 * column, mask)
            count = np.uint32(count + 1)
        loss = max(-lp.reduced[column] if up else lp.reduced[column], 0.0)
        # Ties are shuffled, because a mix of weights fills a budget sooner than a run of similar ones.
        tie = loss <= 1e-11 * abs(block.value[column])
        lp.keys[count] = pack(NEGLIGIBLE / 65536 * (column * 40503 & 65535) if tie else loss, 2 * column + up, mask)
        count = np.uint32(count + ((up | down) & (loss <= allowance)))
    return int(count)


@kernel
def enumerate_flips(block: Block, lp: Simplex, moves: Moves, flips: Flips, steps: int) -> bool:
    """Returns whether it has shown, within so many steps, that nothing here beats the best answer."""
    tally = block.tally
    if tally.objective >= tally.cutoff:
        offer_point(block, moves)
    if tally.bound < tally.cutoff:
        return True
    mask = index_mask(2 * tally.columns)
    changes = rank_columns(block, lp, mask)
    flips.pending[0], flips.pending[1] = 1, changes
    sides = choose_sides(block, lp, flips)
    ordered = count = 0
    until = max(tally.work - steps, -1)
    for change in range(changes):
        if change == ordered:
            ordered = sort_more(lp.keys, ordered, flips.pending)
        key = lp.keys[change]
        unit_loss = unpack(key, mask)
        if unit_loss > tally.bound - tally.cutoff:
            break
        first, count = count, add_moves(block, moves, count, (key & mask) >> 1, 2 * (key & 1) - 1, unit_loss)
        if not 0 <= count <= MAX_FLIPS:
            return False
        for newest in range(first, count):
            describe(block, moves, flips, newest, sides)
            if not _try_with_cheaper(block, moves, flips, newest, sides, until):
                return False
    return True


@rare_kernel
def choose_sides(block: Block, lp: Simplex, flips: Flips) -> int:
    """Follows the bounds that a few moves could break, of the totals and the active rows.

    The other rows are checked only when a set of moves is about to become the best answer.
    """
    tally, sides = block.tally, 0
    for k in range(2 * (tally.totals + tally.active)):
        row = k // 2 if k // 2 < tally.totals else lp.active_row[k // 2 - tally.totals]
        if (k // 2 >= tally.totals > row) or sides == len(flips.side_row):
            continue
        sign = 1 - 2 * (k & 1)
        bound = block.cap[row] if sign > 0 else block.floor[row]
        slack, price = sign * (bound - block.activity[row]), max(sign * row_price(block, lp, row), 0.0)
        if abs(bound) < UNBOUNDED and (price > 0 or slack < 2 * block.heaviest[block.limit_of[row]]):
            flips.side_row[sides], flips.side_sign[sides], flips.side_price[sides] = row, sign, price
            flips.slack[0, sides] = slack
            flips.reach[0, 0, sides] = flips.reach[0, 1, sides] = 0
            sides += 1
    flips.path_sums[0, 0] = flips.path_sums[0, 1] = 0.0
    return sides


@rare_kernel
def describe(block: Block, moves: Moves, flips: Flips, newest: int, sides: int) -> None:
    column = moves.column[newest]
    for side in range(sides):
        row = flips.side_row[side]
        limit = block.limit_of[row]
        use = flips.side_sign[side] * block.weight[limit, column] * moves.amount[newest]
        flips.use[newest, side] = use = use if block.row[limit, column] == row else 0
        flips.reach[newest + 1, 0, side] = flips.reach[newest, 0, side] + max(-use, 0)
        flips.reach[newest + 1, 1, side] = flips.reach[newest, 1, side] + max(use, 0)


@kernel
def _try_with_cheaper(block: Block, moves: Moves, flips: Flips, newest: int, sides: int, until: int) -> bool:
    """Depth first over the sets whose last move is `newest`. Returns False if the work ran out."""
    tally = block.tally
    allowance, work = tally.bound - tally.cutoff, tally.work
    depth, move, end = np.uint32(0), np.uint32(newest), newest + 1
    while work >= until:
        if move == end:
            if depth == 0:
                break
            depth = np.uint32(depth - 1)
            move = np.uint32(moves.chosen[depth] + 1)
            end = flips.path[depth]
            continue
        loss = flips.path_sums[depth, 0] + moves.loss[move]
        if loss > allowance:
            # Losses rise from one unit move to the next, and larger moves follow their column's unit move.
            move = np.uint32(end if abs(moves.amount[move]) == 1 else move + 1)
            continue
        work -= 2 + sides
        deeper = np.uint32(depth + 1)
        waste, least, hope = loss, 0, 0
        for side in range(sides):
            flips.slack[deeper, side] = slack = flips.slack[depth, side] - flips.use[move, side]
            least, hope = least | slack, hope | (slack + flips.reach[move, 0, side])
            waste += flips.side_price[side] * max(slack - flips.reach[move, 1, side], 0)
        if hope < 0 or waste > allowance:
            move = np.uint32(move + 1)
            continue
        gain = flips.path_sums[depth, 1] + block.value[np.uint32(moves.column[move])] * moves.amount[move]
        moves.chosen[depth], flips.path[depth] = move, end
        if (least >= 0) & (tally.objective + gain >= tally.cutoff):
            tally.work = work
            offer(block, moves, int(depth) + 1, gain)
            allowance, work = tally.bound - tally.cutoff, tally.work
        flips.path_sums[deeper, 0], flips.path_sums[deeper, 1] = loss, gain
        depth, move, end = deeper, np.uint32(0), int(move)
    tally.work = work
    return work >= until
