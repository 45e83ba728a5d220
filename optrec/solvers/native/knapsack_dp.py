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
from optrec.solvers.native.kernel import kernel, rare_kernel, separate_kernel
from optrec.solvers.native.memory import FILLS, FREES, MAX_FIELDS, Block, Moves, Simplex, States, Workspace
from optrec.solvers.native.packed_sort import index_mask, sort_more, start_sort, unpack
from optrec.solvers.native.reduced_cost_enumeration import column_of, rank_columns, sign_of
from optrec.solvers.native.simplex import row_price

PROVEN, UNPROVEN, TOO_BIG = range(3)

# Columns of `States.field`. Field 0 is the budget.
_ROW, _SHIFT, _MASK, _ZERO = range(4)
# Columns of `States.ahead`. Each is a pair: add FREES for the moves that lower the row, and FILLS for the others.
_LOSS = 0
"""The least loss of one move."""
_SLOPE = 2
"""The least loss for a unit of the budget."""
_REACH = 4
"""How much of the budget all the moves change together."""
_COUNT = 6
"""The least loss for a unit of the first count."""

_COUNT_WEIGHT = 8
"""Rows whose weights are no larger than this count as counts."""
_FIRST_CORE = 64
_PARTNERS = 16
"""So many moves from outside the core are tried in pairing, for each one inside it."""
_WINDOW = 32
"""A trail holds its state's last moves as this many bits, above which is the place of an older trail."""
_END = 2**62
"""A code above all others, which ends a list."""


@rare_kernel
def choose_tracked_rows(block: Block, lp: Simplex, states: States) -> int:
    """Chooses the rows to track, which include all that have a price. Returns how many, or 0 if they do not suit."""
    budget = -1
    fields = 1
    for row in lp.active_row[: block.tally.active]:
        priced = row_price(block, lp, row) != 0
        weighted = block.heaviest[block.limit_of[row]] > _COUNT_WEIGHT
        if weighted and budget < 0:
            budget = row
        elif weighted and priced:
            if row_price(block, lp, budget) != 0:
                return 0
            budget = row
        elif priced:
            if fields == MAX_FIELDS:
                return 0
            states.field[fields, _ROW] = row
            fields += 1
    states.field[0, _ROW] = budget if budget >= 0 else block.tally.totals
    return fields


@kernel
def budget_row(states: States) -> int:
    return int(states.field[0, _ROW])


@separate_kernel
def solve_core_dp(space: Workspace, fields: int) -> bool:
    """Returns whether it has shown that nothing here beats the best answer."""
    block, lp = space.block, space.simplex
    moves, states = space.moves, space.states
    tally = block.tally
    core = _FIRST_CORE
    budget = budget_row(states)
    price = row_price(block, lp, budget)
    nearer_cap = block.activity[budget] * 2.0 >= float(block.floor[budget]) + float(block.cap[budget])
    sign = 1 if price > 0 or (price == 0 and nearer_cap) else -1
    while tally.bound >= tally.cutoff:
        stages, count, beyond = _choose_core(block, lp, moves, core, budget, sign)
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
def _use(block: Block, row: int, column: int) -> int:
    """A column's weight in a row."""
    if row == block.tally.totals:
        return 0
    limit = block.limit_of[row]
    return int(block.weight[limit, column]) if block.row[limit, column] == row else 0


@rare_kernel
def _choose_core(block: Block, lp: Simplex, moves: Moves, core: int, budget: int, sign: int) -> tuple[int, int, float]:
    """Lists the moves of the cheapest columns, freeing and filling the budget in turn.

    A sample of the other columns follows them, for pairing only. Returns the number of moves without and
    with those, and the least loss outside the core.
    """
    mask = index_mask(2 * block.tally.columns)
    changes = rank_columns(block, lp, mask)
    block.tally.work -= 2 * block.tally.columns
    keys = block.keys
    freeing = 0
    for k in range(changes):
        key = keys[k]
        keys[k] = keys[freeing]
        keys[freeing] = key
        freeing += sign * sign_of(key) * _use(block, budget, column_of(key, mask)) < 0
    sides = (keys[:freeing], keys[freeing:changes])
    # A core that is nearly everything may as well be everything.
    share = core // 2 if changes > 2 * core else changes
    beyond = np.inf
    for side in sides:
        start_sort(len(side), block.sort_stack)
        ordered = 0
        while ordered < min(share + 1, len(side)):
            ordered = sort_more(side, ordered, block.sort_stack)
        if share < len(side):
            beyond = min(beyond, unpack(side[share], mask))
    count = 0
    for k in range(min(share, max(freeing, changes - freeing))):
        for side in sides:
            if k < len(side):
                loss = unpack(side[k], mask)
                more = add_moves(block, moves, count, column_of(side[k], mask), sign_of(side[k]), loss)
                if more >= 0:
                    count = more
                else:
                    beyond = min(beyond, loss)
    _largest_first(moves, count)
    stages = count
    for side in sides:
        count = _add_sample(moves, count, side[share:], mask, _PARTNERS * core)
    return stages, count, beyond


@rare_kernel
def _add_sample(moves: Moves, count: int, keys: Ints, mask: int, size: int) -> int:
    """Appends unit moves for at most `size` of the keys, evenly spread, and returns the new count."""
    for k in range(0, len(keys), 1 + len(keys) // size):
        if count < len(moves.column):
            moves.column[count] = column_of(keys[k], mask)
            moves.amount[count] = sign_of(keys[k])
            moves.loss[count] = unpack(keys[k], mask)
            count += 1
    return count


@rare_kernel
def _largest_first(moves: Moves, count: int) -> None:
    """Orders moves by falling size, and otherwise as they were.

    States then differ by multiples of the current size, and only those that the smaller moves can
    bring back survive. So a demand costs no more than its number of binary digits.
    """
    for k in range(1, count):
        column = moves.column[k]
        amount = moves.amount[k]
        loss = moves.loss[k]
        while k and abs(moves.amount[k - 1]) < abs(amount):
            moves.column[k] = moves.column[k - 1]
            moves.amount[k] = moves.amount[k - 1]
            moves.loss[k] = moves.loss[k - 1]
            k -= 1
        moves.column[k] = column
        moves.amount[k] = amount
        moves.loss[k] = loss


@rare_kernel
def _lay_out(block: Block, lp: Simplex, moves: Moves, states: States, count: int, fields: int, sign: int) -> bool:
    """Gives each tracked row the bits that the core's moves need. Returns False if a code cannot hold them."""
    used = 0
    for k in range(count):
        states.shift[k] = 0
    for field in range(fields):
        row = states.field[field, _ROW]
        direction = sign if field == 0 else 1
        up = down = bits = 0
        for k in range(count):
            use = direction * _use(block, row, moves.column[k]) * moves.amount[k]
            up += max(use, 0)
            down += max(-use, 0)
            states.shift[k] += use << used
        while (up + down) >> bits:
            bits += 1
        if used + bits > 60:
            return False
        states.field[field, _SHIFT] = used
        states.field[field, _MASK] = (1 << bits) - 1
        states.field[field, _ZERO] = down
        states.field_price[field] = direction * row_price(block, lp, row)
        used += bits
    _look_ahead(block, moves, states, count, fields, sign)
    return True


@rare_kernel
def _look_ahead(block: Block, moves: Moves, states: States, count: int, fields: int, sign: int) -> None:
    """Notes, for each stage, what the moves from there on can do at best."""
    ahead = states.ahead
    for side in (FREES, FILLS):
        ahead[count, _LOSS + side] = np.inf
        ahead[count, _REACH + side] = 0.0
        ahead[count, _SLOPE + side] = ahead[count, _COUNT + side] = 1e300
    counted = states.field[1, _ROW] if fields > 1 else block.tally.totals
    for k in range(count - 1, -1, -1):
        for part in range(8):
            ahead[k, part] = ahead[k + 1, part]
        use = _use(block, counted, moves.column[k]) * moves.amount[k]
        if use:
            side = FILLS if use > 0 else FREES
            ahead[k, _COUNT + side] = min(ahead[k, _COUNT + side], moves.loss[k] / abs(use))
        use = sign * _use(block, states.field[0, _ROW], moves.column[k]) * moves.amount[k]
        side = FILLS if use >= 0 else FREES
        ahead[k, _LOSS + side] = min(ahead[k, _LOSS + side], moves.loss[k])
        if use:
            ahead[k, _SLOPE + side] = min(ahead[k, _SLOPE + side], moves.loss[k] / abs(use))
            ahead[k, _REACH + side] += abs(use) * (1 + 1e-9)


@rare_kernel
def _run(
    block: Block, moves: Moves, states: States, stages: int, count: int, fields: int, sign: int
) -> tuple[int, int]:
    """Takes the moves one stage each. Returns the outcome and, if it is UNPROVEN, a row to track."""
    tally = block.tally
    budget = states.field[0, _ROW]
    bound = block.cap[budget] if sign > 0 else block.floor[budget]
    room = sign * (bound - block.activity[budget]) + states.field[0, _ZERO]
    states.code[0, 0] = 0
    states.gain[0, 0] = 0.0
    states.trail[0, 0] = 0
    for field in range(fields):
        states.code[0, 0] += states.field[field, _ZERO] << states.field[field, _SHIFT]
    size = 1
    half = 0
    saved = 0
    since_pairing = 0
    refused_gain = -np.inf  # the most that a state gained while it broke a row that is not tracked
    broken = -1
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
        pairing_is_due = size > 16 and since_pairing > 4 * (count - stage) + 2 * size
        if pairing_is_due or stage == stages - 1:
            since_pairing = -4 * size
            paired, place, move = _pair(block, moves, states, stage + 1, count, half, size, fields, room)
            if paired > gain:
                gain = paired
                trail = states.trail[half, place]
                extra = move
        if tally.objective + gain >= tally.cutoff:
            row = offer(block, moves, _retrace(moves, states, stage, trail, extra), gain)
            if row >= 0 and gain > refused_gain:
                refused_gain = gain
                broken = row
    outcome = UNPROVEN if tally.objective + refused_gain >= tally.cutoff else PROVEN
    return outcome, broken


@kernel
def _counts(block: Block, states: States, code: int, fields: int) -> tuple[float, int]:
    """Of a code's counts: their cost at the row prices, and the most that one is out of bounds."""
    cost = 0.0
    excess = 0
    for field in range(1, fields):
        row = states.field[field, _ROW]
        change = ((code >> states.field[field, _SHIFT]) & states.field[field, _MASK]) - states.field[field, _ZERO]
        activity = block.activity[row] + change
        cost += states.field_price[field] * change
        excess = max(excess, activity - block.cap[row], block.floor[row] - activity)
    return cost, excess


@kernel
def _count_loss(block: Block, states: States, code: int, ahead: Floats) -> float:
    """The least that a state still has to lose for being over the first count's cap, or under it."""
    row = states.field[1, _ROW]
    change = ((code >> states.field[1, _SHIFT]) & states.field[1, _MASK]) - states.field[1, _ZERO]
    over = block.activity[row] + change - block.cap[row]
    price = max(states.field_price[1], 0.0)
    return float(over * ahead[_COUNT + FREES] if over > 0 else -over * min(ahead[_COUNT + FILLS], price))


@kernel
def _merge(
    block: Block, moves: Moves, states: States, stage: int, half: int, size: int, fields: int, room: int
) -> tuple[int, float, int]:
    """Merges the states with their copies that make this stage's move, and keeps those that further
    moves could make pay. Returns how many, and the gain and trail of the best that fits the tracked rows.
    """
    tally = block.tally
    codes = states.code[half]
    gains = states.gain[half]
    trails = states.trail[half]
    new_codes = states.code[1 - half]
    new_gains = states.gain[1 - half]
    new_trails = states.trail[1 - half]
    shift = states.shift[stage]
    bit = 1 << (stage % _WINDOW)
    step = block.value[moves.column[stage]] * moves.amount[stage]
    mask = states.field[0, _MASK]
    zero = states.field[0, _ZERO]
    price = states.field_price[0]
    ahead = states.ahead[stage + 1]
    free_loss = ahead[_LOSS + FREES]
    free_slope = ahead[_SLOPE + FREES]
    free_reach = ahead[_REACH + FREES]
    fill_loss = ahead[_LOSS + FILLS]
    fill_slope = min(ahead[_SLOPE + FILLS], price)
    fill_reach = ahead[_REACH + FILLS]
    any_loss = min(free_loss, fill_loss)
    codes[size] = _END
    gains[size] = 0.0
    kept = old = moved = np.uint32(0)
    run_end = -1
    top = 0.0
    spare = 0.0
    least = 0.0
    fits = False
    best = tally.best - tally.objective
    best_trail = -1
    last = -1
    while True:
        # Arithmetic in place of choices, since the merge order is as unpredictable as a branch can be.
        made = np.int64(codes[moved] + shift < codes[old])
        at = np.uint32(old + ((np.int64(moved) - old) & -made))
        code = codes[at] + (shift & -made)
        gain = gains[at] + step * made
        trail = trails[at] | (bit & -made)
        old = np.uint32(old + 1 - made)
        moved = np.uint32(moved + made)
        if code > run_end:
            if code > _END // 2:
                break
            run_end = code | mask
            top = -np.inf
            cost, excess = _counts(block, states, code, fields)
            spare = tally.bound - tally.cutoff - cost
            fits = excess == 0
            least = any_loss * max(1, (excess + _COUNT_WEIGHT - 1) // _COUNT_WEIGHT)
            if fields > 1:
                least = max(least, _count_loss(block, states, code, ahead))
        undominated = gain > top
        top = max(top, gain)
        slack = room - (code & mask)
        if (gain > best) & fits & (slack >= 0):
            best = gain
            best_trail = trail
        if slack < 0:
            loss_ahead = max(free_loss, -slack * free_slope) if -slack <= free_reach else np.inf
        else:
            loss_ahead = max(
                min(fill_loss, free_loss + price * slack), slack * fill_slope, price * (slack - fill_reach)
            )
        keep = undominated & (spare + gain - price * ((code & mask) - zero) >= max(loss_ahead, least))
        kept = np.uint32(kept - (keep & (code == last)))  # it replaces a worse state of the same code
        new_codes[kept] = code
        new_gains[kept] = gain
        new_trails[kept] = trail
        kept = np.uint32(kept + keep)
        last = code | (np.int64(keep) - 1)  # -1 unless it was kept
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
    codes = states.code[half, :size]
    gains = states.gain[half]
    mask = states.field[0, _MASK]
    best = -np.inf
    best_place = 0
    best_move = -1
    start = 0
    while start < size:
        end = start + _last_within(codes[start:], codes[start] | mask) + 1
        for move in range(first, count):
            step = block.value[moves.column[move]] * moves.amount[move]
            shifted = codes[start] + states.shift[move]
            slack = min(room, mask) - (shifted & mask)
            if slack >= 0 and gains[end - 1] + step > best and _counts(block, states, shifted, fields)[1] == 0:
                place = start + _last_within(codes[start:end], codes[start] + slack)
                if gains[place] + step > best:
                    best = gains[place] + step
                    best_place = place
                    best_move = move
        block.tally.work -= 4 * (count - first)
        start = end
    return best, best_place, best_move


@kernel
def _last_within(codes: Ints, most: int) -> int:
    """The place of the last code that is at most `most`, which the first one is."""
    place = 0
    length = len(codes)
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
