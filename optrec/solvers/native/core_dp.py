"""Dynamic programming over the moves, for blocks in which many sets of moves spend the same.

When value tracks weight, as under a flat margin, enumeration meets the same totals again and again.
Here each total is one state. A state's code packs what its moves add to the tracked rows: counts in
the high bits, and one weighted row, the budget, in the low bits. A move adds a constant to every code,
so a stage is one merge of sorted lists, and among equal counts a state survives only if it gains more
than every lighter one. The core grows outwards from the relaxed optimum, and states fall to the same
bounds, as in Pisinger's minknap (1997) and in Martello, Pisinger and Toth's combo (1999).

Rows that are not tracked are relaxed. If the best state breaks one, it is tracked in the next attempt.
"""

import numpy as np

from optrec.core.arrays import Floats, Ints
from optrec.solvers.native.block import add_moves, exhausted, offer
from optrec.solvers.native.kernel import kernel, rare_kernel
from optrec.solvers.native.keys import index_mask, sort_more, unpack
from optrec.solvers.native.memory import MAX_FIELDS, Block, Moves, Simplex, States
from optrec.solvers.native.reduced_cost_enumeration import rank_columns
from optrec.solvers.native.simplex import row_price

PROVEN, UNPROVEN, TOO_BIG = range(3)

# Columns of `States.field`. Field 0 is the budget.
_ROW, _SHIFT, _MASK, _ZERO = range(4)
# Columns of `States.ahead`. Each is a pair: for the moves that free budget, then for those that fill it.
# The last is the least loss for a unit of the first count, likewise.
_LOSS, _SLOPE, _REACH, _COUNT = 0, 2, 4, 6

_COUNT_WEIGHT = 8
"""Rows whose weights are no larger than this count as counts."""
_FIRST_CORE = 64
_PARTNERS = 16
_WINDOW = 32
"""A trail holds its state's last moves as this many bits, above which is the place of an older trail."""
_END = 2**62


@rare_kernel
def suits_states(block: Block, lp: Simplex, states: States) -> int:
    """Chooses the rows to track, which include all that have a price. Returns how many, or 0 if they do not suit."""
    budget, fields = -1, 1
    for row in lp.active_row[: block.tally.active]:
        priced = row_price(block, lp, row) != 0
        weighted = block.heaviest[block.limit_of[row]] > _COUNT_WEIGHT
        if priced and (budget >= 0 if weighted else fields == MAX_FIELDS):
            if row_price(block, lp, budget) != 0 or not weighted:
                return 0
            budget = row
        elif weighted and budget < 0:
            budget = row
        elif priced:
            states.field[fields, _ROW] = row
            fields += 1
    states.field[0, _ROW] = budget if budget >= 0 else block.tally.totals
    return fields


@kernel
def budget_row(states: States) -> int:
    return int(states.field[0, _ROW])


@rare_kernel
def solve_by_states(block: Block, lp: Simplex, moves: Moves, states: States, pending: Ints, fields: int) -> bool:
    """Returns whether it has shown that nothing here beats the best answer."""
    tally, core = block.tally, _FIRST_CORE
    budget = budget_row(states)
    price = row_price(block, lp, budget)
    sign = 1 if price > 0 or (price == 0 and block.activity[budget] * 2.0 >= _middle(block, budget)) else -1
    while tally.bound >= tally.cutoff:
        stages, count, beyond = _choose_core(block, lp, moves, pending, core, budget, sign)
        if not _lay_out(block, lp, moves, states, count, fields, sign):
            return False
        outcome, broken = _run(block, moves, states, stages, count, fields, sign)
        if outcome == TOO_BIG:
            return tally.bound < tally.cutoff
        if outcome == UNPROVEN:
            if broken == budget or fields == MAX_FIELDS or block.heaviest[block.limit_of[broken]] > _COUNT_WEIGHT:
                return False
            states.field[fields, _ROW] = broken
            fields += 1
        elif beyond > tally.bound - tally.cutoff:
            return True
        elif core > len(moves.column):
            return False
        else:
            core *= 8
    return True


@kernel
def _middle(block: Block, row: int) -> float:
    return float(block.floor[row]) + float(block.cap[row])


@kernel
def _use(block: Block, row: int, column: int) -> int:
    """A column's weight in a row."""
    if row == block.tally.totals:
        return 0
    limit = block.limit_of[row]
    return int(block.weight[limit, column]) if block.row[limit, column] == row else 0


@rare_kernel
def _choose_core(
    block: Block, lp: Simplex, moves: Moves, pending: Ints, core: int, budget: int, sign: int
) -> tuple[int, int, float]:
    """Lists the moves of the cheapest columns, freeing and filling the budget in turn.

    A sample of the other columns follows them, for pairing only. Returns the number of moves without and
    with those, and the least loss outside the core.
    """
    mask = index_mask(2 * block.tally.columns)
    changes = rank_columns(block, lp, mask)
    block.tally.work -= 2 * block.tally.columns
    keys, freeing = lp.keys, 0
    for k in range(changes):
        key = keys[k]
        keys[k], keys[freeing] = keys[freeing], key
        freeing += sign * (2 * (key & 1) - 1) * _use(block, budget, (key & mask) >> 1) < 0
    # A core that is nearly everything may as well be everything.
    share, beyond = core // 2 if changes > 2 * core else changes, np.inf
    for side in range(2):
        part = keys[freeing:changes] if side else keys[:freeing]
        pending[0], pending[1], ordered = 1, len(part), 0
        while ordered < min(share + 1, len(part)):
            ordered = sort_more(part, ordered, pending)
        if share < len(part):
            beyond = min(beyond, unpack(part[share], mask))
    count = 0
    for turn in range(2 * min(share, max(freeing, changes - freeing))):
        k = turn // 2 + (freeing if turn & 1 else 0)
        if k < (changes if turn & 1 else freeing):
            loss = unpack(keys[k], mask)
            more = add_moves(block, moves, count, (keys[k] & mask) >> 1, 2 * (keys[k] & 1) - 1, loss)
            count, beyond = (more, beyond) if more >= 0 else (count, min(beyond, loss))
    _largest_first(moves, count)
    stages = count
    for side in range(2):
        rest = keys[freeing + share : changes] if side else keys[share:freeing]
        for k in range(0, len(rest), 1 + len(rest) // (_PARTNERS * core)):
            if count < len(moves.column):
                moves.column[count], moves.amount[count] = (rest[k] & mask) >> 1, 2 * (rest[k] & 1) - 1
                moves.loss[count] = unpack(rest[k], mask)
                count += 1
    return stages, count, beyond


@rare_kernel
def _largest_first(moves: Moves, count: int) -> None:
    """Orders moves by falling size, and otherwise as they were.

    States then differ by multiples of the current size, and only those that the smaller moves can
    bring back survive. So a demand costs no more than its number of binary digits.
    """
    for k in range(1, count):
        column, amount, loss = moves.column[k], moves.amount[k], moves.loss[k]
        while k and abs(moves.amount[k - 1]) < abs(amount):
            moves.column[k], moves.amount[k], moves.loss[k] = (
                moves.column[k - 1],
                moves.amount[k - 1],
                moves.loss[k - 1],
            )
            k -= 1
        moves.column[k], moves.amount[k], moves.loss[k] = column, amount, loss


@rare_kernel
def _lay_out(block: Block, lp: Simplex, moves: Moves, states: States, count: int, fields: int, sign: int) -> bool:
    """Gives each tracked row the bits that the core's moves need. Returns False if a code cannot hold them."""
    used = 0
    for k in range(count):
        states.shift[k] = 0
    for field in range(fields):
        row, turn = states.field[field, _ROW], sign if field == 0 else 1
        up = down = bits = 0
        for k in range(count):
            use = turn * _use(block, row, moves.column[k]) * moves.amount[k]
            up, down = up + max(use, 0), down + max(-use, 0)
            states.shift[k] += use << used
        while (up + down) >> bits:
            bits += 1
        if used + bits > 60:
            return False
        states.field[field, _SHIFT], states.field[field, _MASK] = used, (1 << bits) - 1
        states.field[field, _ZERO], states.field_price[field] = down, turn * row_price(block, lp, row)
        used += bits
    ahead = states.ahead
    for side in range(2):
        ahead[count, _LOSS + side], ahead[count, _REACH + side] = np.inf, 0.0
        ahead[count, _SLOPE + side] = ahead[count, _COUNT + side] = 1e300
    counted = states.field[1, _ROW] if fields > 1 else block.tally.totals
    for k in range(count - 1, -1, -1):
        for part in range(8):
            ahead[k, part] = ahead[k + 1, part]
        use = _use(block, counted, moves.column[k]) * moves.amount[k]
        if use:
            ahead[k, _COUNT + (use > 0)] = min(ahead[k, _COUNT + (use > 0)], moves.loss[k] / abs(use))
        use = sign * _use(block, states.field[0, _ROW], moves.column[k]) * moves.amount[k]
        side = int(use >= 0)
        ahead[k, _LOSS + side] = min(ahead[k, _LOSS + side], moves.loss[k])
        if use:
            ahead[k, _SLOPE + side] = min(ahead[k, _SLOPE + side], moves.loss[k] / abs(use))
            ahead[k, _REACH + side] += abs(use) * (1 + 1e-9)
    return True


@rare_kernel
def _run(
    block: Block, moves: Moves, states: States, stages: int, count: int, fields: int, sign: int
) -> tuple[int, int]:
    """Takes the moves one stage each. Returns the outcome and, if it is UNPROVEN, a row to track."""
    tally, budget = block.tally, states.field[0, _ROW]
    room = sign * ((block.cap[budget] if sign > 0 else block.floor[budget]) - block.activity[budget])
    room += states.field[0, _ZERO]
    states.code[0, 0], states.gain[0, 0], states.trail[0, 0] = 0, 0.0, 0
    for field in range(fields):
        states.code[0, 0] += states.field[field, _ZERO] << states.field[field, _SHIFT]
    size, half, saved, since_pairing = 1, 0, 0, 0
    doubt, broken = -np.inf, -1
    for stage in range(stages):
        if size == 0 or tally.bound < tally.cutoff:
            break
        if exhausted(block) or 2 * size >= states.code.shape[1] or saved + size > len(states.history):
            return TOO_BIG, -1
        if stage % _WINDOW == 0 and stage:
            for k in range(size):
                states.history[saved + k] = states.trail[half, k]
                states.trail[half, k] = (saved + k) << _WINDOW
            saved += size
        if moves.loss[stage] > tally.bound - tally.cutoff:
            continue
        tally.work -= 6 * size + 20
        since_pairing += size
        extra = -1
        size, gain, trail = _merge(block, moves, states, stage, half, size, fields, room)
        half = 1 - half
        if (since_pairing > 4 * (count - stage) + 2 * size and size > 16) or stage == stages - 1:
            since_pairing = -4 * size
            paired, place, move = _pair(block, moves, states, stage + 1, count, half, size, fields, room)
            if paired > gain:
                gain, trail, extra = paired, states.trail[half, place], move
        if tally.objective + gain >= tally.cutoff:
            row = offer(block, moves, _retrace(moves, states, stage, trail, extra), gain)
            if row >= 0 and gain > doubt:
                doubt, broken = gain, row
    return (UNPROVEN if tally.objective + doubt >= tally.cutoff else PROVEN), broken


@kernel
def _counts(block: Block, states: States, code: int, fields: int) -> tuple[float, int]:
    """Of a code's counts: their cost at the row prices, and the most that one is out of bounds."""
    cost, excess = 0.0, 0
    for field in range(1, fields):
        row = states.field[field, _ROW]
        change = ((code >> states.field[field, _SHIFT]) & states.field[field, _MASK]) - states.field[field, _ZERO]
        activity = block.activity[row] + change
        cost += states.field_price[field] * change
        excess = max(excess, activity - block.cap[row], block.floor[row] - activity)
    return cost, excess


@kernel
def _count_toll(block: Block, states: States, code: int, ahead: Floats) -> float:
    """The least that a state still has to lose for being over the first count's cap, or under it."""
    row = states.field[1, _ROW]
    change = ((code >> states.field[1, _SHIFT]) & states.field[1, _MASK]) - states.field[1, _ZERO]
    over, price = block.activity[row] + change - block.cap[row], max(states.field_price[1], 0.0)
    return float(over * ahead[_COUNT] if over > 0 else -over * min(ahead[_COUNT + 1], price))


@kernel
def _merge(
    block: Block, moves: Moves, states: States, stage: int, half: int, size: int, fields: int, room: int
) -> tuple[int, float, int]:
    """Merges the states with their copies that make this stage's move, and keeps those that further
    moves could make pay. Returns how many, and the gain and trail of the best that fits the tracked rows.
    """
    tally = block.tally
    codes, gains, trails = states.code[half], states.gain[half], states.trail[half]
    new_codes, new_gains, new_trails = states.code[1 - half], states.gain[1 - half], states.trail[1 - half]
    shift, bit = states.shift[stage], 1 << (stage % _WINDOW)
    step = block.value[moves.column[stage]] * moves.amount[stage]
    mask, zero, price = states.field[0, _MASK], states.field[0, _ZERO], states.field_price[0]
    ahead = states.ahead[stage + 1]
    free_loss, free_slope, free_reach = ahead[_LOSS], ahead[_SLOPE], ahead[_REACH]
    fill_loss, fill_slope, fill_reach = ahead[_LOSS + 1], min(ahead[_SLOPE + 1], price), ahead[_REACH + 1]
    any_loss = min(free_loss, fill_loss)
    codes[size], gains[size] = _END, 0.0
    kept = old = moved = np.uint32(0)
    run_end, top, spare, least, fits = -1, 0.0, 0.0, 0.0, False
    best, best_trail, last = tally.best - tally.objective, -1, -1
    while True:
        # Arithmetic in place of choices, since the merge order is as unpredictable as a branch can be.
        made = np.int64(codes[moved] + shift < codes[old])
        at = np.uint32(old + ((np.int64(moved) - old) & -made))
        code, gain, trail = codes[at] + (shift & -made), gains[at] + step * made, trails[at] | (bit & -made)
        old, moved = np.uint32(old + 1 - made), np.uint32(moved + made)
        if code > run_end:
            if code > _END // 2:
                break
            run_end, top = code | mask, -np.inf
            cost, excess = _counts(block, states, code, fields)
            spare, fits = tally.bound - tally.cutoff - cost, excess == 0
            least = any_loss * max(1, (excess + _COUNT_WEIGHT - 1) // _COUNT_WEIGHT)
            least = max(least, _count_toll(block, states, code, ahead)) if fields > 1 else least
        undominated, top = gain > top, max(top, gain)
        slack = room - (code & mask)
        if (gain > best) & fits & (slack >= 0):
            best, best_trail = gain, trail
        if slack < 0:
            toll = max(free_loss, -slack * free_slope) if -slack <= free_reach else np.inf
        else:
            toll = max(min(fill_loss, free_loss + price * slack), slack * fill_slope, price * (slack - fill_reach))
        keep = undominated & (spare + gain - price * ((code & mask) - zero) >= max(toll, least))
        kept = np.uint32(kept - (keep & (code == last)))
        new_codes[kept], new_gains[kept], new_trails[kept] = code, gain, trail
        kept, last = np.uint32(kept + keep), code | (np.int64(keep) - 1)
    return int(kept), best if best_trail >= 0 else -np.inf, best_trail


@rare_kernel
def _pair(
    block: Block,
    moves: Moves,
    states: States,
    first: int,
    count: int,
    half: int,
    size: int,
    fields: int,
    room: int,
) -> tuple[float, int, int]:
    """The best of one state plus one move that is still to come: its gain, the state's place and the move.

    This finds an answer that fills the budget long before the stages would.
    """
    codes, gains, mask = states.code[half, :size], states.gain[half], states.field[0, _MASK]
    best, best_place, best_move, start = -np.inf, 0, -1, 0
    while start < size:
        end = start + _last_within(codes[start:], codes[start] | mask) + 1
        for move in range(first, count):
            step, shifted = (
                block.value[moves.column[move]] * moves.amount[move],
                codes[start] + states.shift[move],
            )
            slack = min(room, mask) - (shifted & mask)
            if slack >= 0 and gains[end - 1] + step > best and _counts(block, states, shifted, fields)[1] == 0:
                place = start + _last_within(codes[start:end], codes[start] + slack)
                if gains[place] + step > best:
                    best, best_place, best_move = gains[place] + step, place, move
        block.tally.work -= 4 * (count - first)
        start = end
    return best, best_place, best_move


@kernel
def _last_within(codes: Ints, most: int) -> int:
    """The place of the last code that is at most `most`, which the first one is."""
    place, length = 0, len(codes)
    while length > 1:
        step = length >> 1
        place += step if codes[np.uint32(place + step)] <= most else 0
        length -= step
    return place


@rare_kernel
def _retrace(moves: Moves, states: States, stage: int, trail: int, extra: int) -> int:
    """Lists a trail's moves, and `extra` if it is one, as the chosen moves. Returns how many."""
    moves.chosen[0] = extra
    count = int(extra >= 0)
    for window in range(stage // _WINDOW, -1, -1):
        for bit in range(_WINDOW):
            if (trail >> bit) & 1:
                moves.chosen[count] = window * _WINDOW + bit
                count += 1
        trail = states.history[trail >> _WINDOW]
    return count
