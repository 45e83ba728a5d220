"""Enumerates the small sets of moves away from the relaxed optimum.

An answer is worth the bound, less the reduced value of each move, less the price of the slack that
it leaves. So only the sets of moves whose losses fit between the bound and the best answer can
improve on it, and usually they are few. Moves come in order of loss, and each one is tried with every
set of cheaper ones: good answers turn up first and cut the rest short.
"""

import numpy as np

from optrec.solvers.native.block import add_moves, offer, offer_point
from optrec.solvers.native.kernel import kernel, rare_kernel, separate_kernel
from optrec.solvers.native.memory import (
    FILLS,
    FREES,
    MAX_MOVES,
    UNBOUNDED,
    Block,
    Enumeration,
    Moves,
    Simplex,
    Workspace,
)
from optrec.solvers.native.packed_sort import NEGLIGIBLE, index_mask, pack, sort_more, start_sort, unpack
from optrec.solvers.native.simplex import row_price


@kernel
def rank_columns(block: Block, lp: Simplex, mask: int) -> int:
    """Fills `keys` with the unit loss and 2 × column + (1 if upwards) of each change that could pay."""
    allowance = block.tally.bound - block.tally.cutoff
    count = np.uint32(0)
    for column in range(block.tally.columns):
        up = block.x[column] < block.high[column]
        down = block.x[column] > block.low[column]
        if up & down:
            block.keys[count] = pack(max(lp.reduced[column], 0.0), 2 * column, mask)
            count = np.uint32(count + 1)
        loss = max(-lp.reduced[column] if up else lp.reduced[column], 0.0)
        # Ties are shuffled, because a mix of weights fills a budget sooner than a run of similar ones.
        tie = loss <= 1e-11 * abs(block.value[column])
        shuffled = NEGLIGIBLE / 65536 * (column * 40503 & 65535)
        block.keys[count] = pack(shuffled if tie else loss, 2 * column + up, mask)
        count = np.uint32(count + ((up | down) & (loss <= allowance)))
    return int(count)


@kernel
def column_of(key: int, mask: int) -> int:
    """The column that a key from `rank_columns` changes."""
    return (key & mask) >> 1


@kernel
def sign_of(key: int) -> int:
    """1 if a key from `rank_columns` raises its column, and -1 if it lowers it."""
    return 2 * (key & 1) - 1


@separate_kernel
def enumerate_by_reduced_cost(space: Workspace, steps: int) -> bool:
    """Returns whether it has shown, within so many steps, that nothing here beats the best answer."""
    block, lp = space.block, space.simplex
    moves, enumeration = space.moves, space.enumeration
    tally = block.tally
    if tally.objective >= tally.cutoff:
        offer_point(block, moves)
    if tally.bound < tally.cutoff:
        return True
    mask = index_mask(2 * tally.columns)
    changes = rank_columns(block, lp, mask)
    start_sort(changes, block.sort_stack)
    sides = choose_sides(block, lp, enumeration)
    ordered = count = 0
    until = max(tally.work - steps, -1)
    for change in range(changes):
        if change == ordered:
            ordered = sort_more(block.keys, ordered, block.sort_stack)
        key = block.keys[change]
        unit_loss = unpack(key, mask)
        if unit_loss > tally.bound - tally.cutoff:
            break
        first = count
        count = add_moves(block, moves, count, column_of(key, mask), sign_of(key), unit_loss)
        if not 0 <= count <= MAX_MOVES:
            return False
        for newest in range(first, count):
            tabulate_use(block, moves, enumeration, newest, sides)
            if not _try_with_cheaper(block, moves, enumeration, newest, sides, until):
                return False
    return True


@rare_kernel
def choose_sides(block: Block, lp: Simplex, enumeration: Enumeration) -> int:
    """Follows the bounds that a few moves could break, of the totals and the active rows.

    The other rows are checked only when a set of moves is about to become the best answer.
    """
    tally = block.tally
    sides = 0
    for k in range(2 * (tally.totals + tally.active)):
        place = k // 2
        row = place if place < tally.totals else lp.active_row[place - tally.totals]
        is_repeat = row < tally.totals <= place
        if is_repeat or sides == len(enumeration.side_row):
            continue
        sign = 1 - 2 * (k & 1)
        bound = block.cap[row] if sign > 0 else block.floor[row]
        slack = sign * (bound - block.activity[row])
        price = max(sign * row_price(block, lp, row), 0.0)
        if abs(bound) < UNBOUNDED and (price > 0 or slack < 2 * block.heaviest[block.limit_of[row]]):
            enumeration.side_row[sides] = row
            enumeration.side_sign[sides] = sign
            enumeration.side_price[sides] = price
            enumeration.slack[0, sides] = slack
            enumeration.reach[0, FREES, sides] = enumeration.reach[0, FILLS, sides] = 0
            sides += 1
    enumeration.loss[0] = enumeration.gain[0] = 0.0
    return sides


@rare_kernel
def tabulate_use(block: Block, moves: Moves, enumeration: Enumeration, newest: int, sides: int) -> None:
    """Notes what a move uses of each side, and what it adds to the reach of the moves so far."""
    column = moves.column[newest]
    for side in range(sides):
        row = enumeration.side_row[side]
        limit = block.limit_of[row]
        use = enumeration.side_sign[side] * block.weight[limit, column] * moves.amount[newest]
        if block.row[limit, column] != row:
            use = 0
        enumeration.use[newest, side] = use
        enumeration.reach[newest + 1, FREES, side] = enumeration.reach[newest, FREES, side] + max(-use, 0)
        enumeration.reach[newest + 1, FILLS, side] = enumeration.reach[newest, FILLS, side] + max(use, 0)


@kernel
def _try_with_cheaper(
    block: Block, moves: Moves, enumeration: Enumeration, newest: int, sides: int, until: int
) -> bool:
    """Depth first over the sets whose last move is `newest`. Returns False if the work ran out."""
    tally = block.tally
    allowance = tally.bound - tally.cutoff
    work = tally.work
    depth = np.uint32(0)
    move = np.uint32(newest)
    end = newest + 1
    while work >= until:
        if move == end:
            if depth == 0:
                break
            depth = np.uint32(depth - 1)
            move = np.uint32(moves.chosen[depth] + 1)
            end = enumeration.end[depth]
            continue
        loss = enumeration.loss[depth] + moves.loss[move]
        if loss > allowance:
            # Losses rise from one unit move to the next, and larger moves follow their column's unit move.
            move = np.uint32(end if abs(moves.amount[move]) == 1 else move + 1)
            continue
        work -= 2 + sides
        deeper = np.uint32(depth + 1)
        least_loss = loss
        # Only the sign bits count: `now` is negative if a side is broken, and `at_best` if no cheaper moves mend it.
        now = at_best = 0
        for side in range(sides):
            slack = enumeration.slack[depth, side] - enumeration.use[move, side]
            enumeration.slack[deeper, side] = slack
            now |= slack
            at_best |= slack + enumeration.reach[move, FREES, side]
            least_loss += enumeration.side_price[side] * max(slack - enumeration.reach[move, FILLS, side], 0)
        if at_best < 0 or least_loss > allowance:
            move = np.uint32(move + 1)
            continue
        gain = enumeration.gain[depth] + block.value[np.uint32(moves.column[move])] * moves.amount[move]
        moves.chosen[depth] = move
        enumeration.end[depth] = end
        if (now >= 0) & (tally.objective + gain >= tally.cutoff):
            tally.work = work
            offer(block, moves, int(depth) + 1, gain)
            allowance = tally.bound - tally.cutoff
            work = tally.work
        enumeration.loss[deeper] = loss
        enumeration.gain[deeper] = gain
        depth = deeper
        end = int(move)
        move = np.uint32(0)
    tally.work = work
    return work >= until
