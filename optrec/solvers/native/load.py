"""Reads one block of a Program into whole numbers, so that the search can compare sums exactly."""

import numpy as np

from optrec.core.arrays import Floats, Ints
from optrec.core.decimals import LARGEST
from optrec.program.fields import Level
from optrec.solvers.native.batch import GROUP, LOWER, SIZE, UPPER, WEIGHT, Batch
from optrec.solvers.native.kernel import estimating_kernel, kernel, rare_kernel
from optrec.solvers.native.memory import UNBOUNDED, Block

_ITEM, _ROW, _USER = int(Level.ITEM), int(Level.ROW), int(Level.USER)
_MAX_ACTIVITY = 2.0**60


@kernel
def load(batch: Batch, user: int, block: Block, numbers: Floats, items: Ints, local_row: Ints) -> None:
    tally = block.tally
    count, single_block = _load_columns(batch, user, block, items), batch.single_block
    tally.loaded = tally.columns = tally.unsaved = count
    tally.impossible = 0
    tally.totals, tally.limits, tally.rows = batch.totals, len(batch.layout), batch.totals + 1
    tally.rounded, tally.fixed_value, tally.count_row, tally.dual_bound = 0, 0.0, -1, np.inf
    block.limit_of[batch.totals] = -1
    block.floor[batch.totals], block.cap[batch.totals] = -UNBOUNDED, UNBOUNDED
    for limit in range(tally.limits):
        layout = batch.layout[limit]
        gather(batch.pool, layout[WEIGHT], user, block.candidate, items, numbers[:count])
        scale, margin, lightest = _load_weights(block, limit, numbers[:count])
        first = rows = limit
        if limit < batch.totals:
            rows = 1
            block.row[limit, 0] = limit
        else:
            gather(batch.pool, layout[GROUP], user, block.candidate, items, numbers[:count])
            first, rows = tally.rows, _load_groups(block, limit, numbers[:count], layout[SIZE], single_block, local_row)
            tally.rows += rows
        margin *= batch.lean
        block.first_row[limit], block.weight_scale[limit] = first, scale
        _load_bounds(batch.pool, layout[LOWER], user, block, first, rows, -scale, margin, block.floor)
        _load_bounds(batch.pool, layout[UPPER], user, block, first, rows, scale, margin, block.cap)
        for row in range(first, first + rows):
            block.limit_of[row] = limit
        if limit < batch.totals and lightest >= 0:
            _drop_unaffordable(block, limit)
        elif limit >= batch.totals and rows >= count and (layout[SIZE, 1] or single_block):
            _absorb_if_singletons(block, limit, first)
    for row in range(tally.rows):
        block.activity[row] = 0
    for column in range(count):
        block.value[column] = batch.value[np.uint64(block.candidate[column])] if block.high[column] else 0.0


@kernel
def _load_columns(batch: Batch, user: int, block: Block, items: Ints) -> int:
    start, end = batch.offsets[user], batch.offsets[user + 1]
    item, count = batch.item[start:end], np.uint32(0)
    by_row, by_item = int(batch.copies_level == _ROW), int(batch.copies_level == _ITEM)
    at = (user if batch.copies_level == _USER else 0) + by_row * start
    for k in range(end - start):
        copies = int(batch.pool[np.uint64(at + by_row * k + by_item * item[k])])
        block.candidate[count], items[count], block.high[count] = start + k, item[k], copies
        count = np.uint32(count + (copies > 0))
    for column in range(count):
        block.low[column] = block.x[column] = 0
    return int(count)


@kernel
def number_of(batch: Batch, layout: Ints, user: int, candidate: int) -> float:
    """A field's number for one candidate."""
    level = layout[1]
    index = (
        np.int64(candidate) if level == _ROW else batch.item[candidate] if level == _ITEM else user * (level == _USER)
    )
    return float(batch.pool[layout[0] + np.int64(index)])


@kernel
def gather(pool: Floats, layout: Ints, user: int, candidates: Ints, items: Ints, out: Floats) -> None:
    """A field's number for each column."""
    field, level = pool[layout[0] :], layout[1]
    if level == _ROW or level == _ITEM:  # noqa: SIM109
        index = candidates if level == _ROW else items
        for column in range(len(out)):
            out[column] = field[np.uint64(index[column])]
    else:
        same = field[user if level == _USER else 0]
        for column in range(len(out)):
            out[column] = same


@kernel
def _whole_scale(numbers: Floats, noise: float) -> float:
    """The least power of ten that makes the numbers whole, give or take a relative `noise`; or 0."""
    scale, tried = 1.0, min(len(numbers), 4)
    while scale <= 1e22:
        misfit = False
        for column in range(tried):
            exact = numbers[column] * scale
            whole = np.rint(exact)
            near = abs(whole - exact) < min(noise * abs(whole), 1e-7)
            misfit |= (abs(whole) >= LARGEST) | ((whole / scale != numbers[column]) & (not near))
        if misfit:
            scale, tried = scale * 10, min(len(numbers), 4)
        elif tried == len(numbers):
            return scale
        else:
            tried = len(numbers)
    return 0.0


@estimating_kernel
def _reach(numbers: Floats, high: Ints) -> tuple[float, float]:
    """The most that the numbers can sum to, and the magnitude of the least."""
    up = down = 0.0
    for column in range(len(numbers)):
        term = numbers[column] * high[column]
        up += term if term > 0 else 0.0
        down -= term if term < 0 else 0.0
    return up, down


@kernel
def _load_weights(block: Block, limit: int, numbers: Floats) -> tuple[float, int, int]:
    """Returns the scale, the most that rounding can change a sum by, and the least weight."""
    up, down = _reach(numbers, block.high)
    scale, margin = _whole_scale(numbers, 0.0), 0
    if scale == 0 or (up + down) * scale > _MAX_ACTIVITY:
        largest = 1e-280
        for column in range(len(numbers)):
            largest = max(largest, abs(numbers[column]))
            margin += block.high[column]
        scale, margin = min(_MAX_ACTIVITY / (up + down + largest), 2.0**46 / largest), margin * 9 // 16 + 2
        block.tally.rounded = 1
    weight, least, most = block.weight[limit], 1, 1
    for column in range(len(numbers)):
        weight[column] = int(np.rint(numbers[column] * scale))
        least, most = min(least, weight[column]), max(most, weight[column])
    block.heaviest[limit] = max(most, -least)
    return scale, margin, least


@kernel
def _load_groups(block: Block, limit: int, codes: Floats, size: Ints, single_block: bool, local_row: Ints) -> int:
    """Gives the limit its rows, notes each one's group in `limit_of`, and returns how many there are."""
    first, spare, row = block.tally.rows, block.tally.totals, block.row[limit]
    group_of = block.limit_of[first:]
    if size[1] or size[0] <= 2 * len(codes) or single_block:
        for column in range(len(codes)):
            row[column] = first + int(codes[column]) if codes[column] >= 0 else spare
        for group in range(size[0]):
            group_of[group] = group
        return int(size[0])
    # Most groups have no candidate here, so only those that do get a row.
    for code in codes:
        local_row[np.uint32(code + 1)] = -1
    local_row[0], rows = spare, 0
    for column in range(len(codes)):
        at = np.uint32(codes[column] + 1)
        new = local_row[at] < 0
        row[column] = local_row[at] = first + rows if new else local_row[at]
        group_of[np.uint32(rows)] = at - 1
        rows += new
    return rows


@kernel
def _load_bounds(
    pool: Floats,
    layout: Ints,
    user: int,
    block: Block,
    first: int,
    rows: int,
    scale: float,
    margin: int,
    out: Ints,
) -> None:
    """Rounds bounds inwards to whole numbers. The scale is negative for lower bounds."""
    start, sign = layout[0] + user * layout[1], 1 if scale > 0 else -1
    target = out[first : first + rows]
    for k in range(rows if layout[2] else min(rows, 1)):
        bound = sign * pool[start + (block.limit_of[first + k] if layout[2] else 0)]
        whole = np.rint(bound * abs(scale))
        if abs(whole) >= 2 * _MAX_ACTIVITY:
            target[k] = sign * (UNBOUNDED if whole > 0 else -UNBOUNDED)
        elif abs(whole) >= LARGEST:
            block.tally.rounded = 1
            target[k] = sign * (int(whole) + margin + int(abs(whole) * (5e-16 if margin >= 0 else -5e-16)))
        else:
            target[k] = sign * (int(whole) - (whole / abs(scale) > bound) + margin)
    if not layout[2]:
        for k in range(1, rows):
            target[k] = target[0]


@kernel
def _drop_unaffordable(block: Block, limit: int) -> None:
    weight, cap = block.weight[limit], max(block.cap[limit], 0)
    several = False
    for column in range(block.tally.columns):
        block.high[column] = 0 if weight[column] > cap else block.high[column]
        several |= block.high[column] > 1
    if several:
        for column in range(block.tally.columns):
            if weight[column] * block.high[column] > cap:
                block.high[column] = cap // weight[column]


@rare_kernel
def _absorb_if_singletons(block: Block, limit: int, first: int) -> None:
    """Turns a limit whose groups have one column each, such as must-stock, into bounds on the columns."""
    tally, row_of, members = block.tally, block.row[limit], block.activity
    for row in range(first, tally.rows):
        members[row] = 0
    for column in range(tally.columns):
        row = row_of[column]
        if row != tally.totals and (members[row] or block.weight[limit, column] <= 0):
            return
        members[row] = 1
    impossible = False
    for row in range(first, tally.rows):
        impossible |= members[row] == 0 and not block.floor[row] <= 0 <= block.cap[row]
    for column in range(tally.columns):
        row, weight = row_of[column], block.weight[limit, column]
        if row != tally.totals:
            low = max(block.low[column], -(-block.floor[row] // weight))
            high = min(block.high[column], block.cap[row] // weight)
            impossible |= low > high
            block.low[column], block.high[column] = (low, high) if low <= high else (0, 0)
            row_of[column] = tally.totals
    block.first_row[limit] = -1
    tally.rows, tally.impossible = first, tally.impossible | impossible


@kernel
def scale_values(block: Block) -> None:
    """Makes the values whole if they are multiples of one step, such as a cent."""
    tally = block.tally
    value = block.value[: tally.columns]
    scale = _whole_scale(value, 1e-12)
    up, down = _reach(value, block.high)
    if scale == 0 or (up + down) * scale > 2.0**53:
        scale = _common_scale(value)
    tally.step = 1.0 if 0 < (up + down) * scale <= 2.0**53 or up + down == 0 else 0.0
    tally.scale = scale if tally.step else 1.0
    tally.magnitude = up * tally.scale
    if tally.step:
        for column in range(len(value)):
            value[column] = np.rint(value[column] * scale)
    tally.best = tally.conceded = -np.inf
    # Every answer is worth at least this, so a bound below it proves that there is none.
    tally.cutoff = -down * tally.scale * (1 + 1e-9) - 1e-9 * tally.magnitude - 1e-300


@rare_kernel
def _common_scale(value: Floats) -> float:
    """One over a step that divides all the values, as when cents were divided by a constant; or 0."""
    step = largest = 0.0
    for signed in value:
        number = abs(signed)
        if number == 0 or (step > 0 and abs(np.rint(number / step) * step - number) <= 1e-13 * number):
            continue
        largest, other = max(largest, number), number
        while other > 2e-7 * largest:
            step, other = other, abs(step - np.rint(step / other) * other)
        if step < 2e-6 * largest:
            return 0.0
        step = largest / np.rint(largest / step)
    for signed in value:
        if step == 0 or abs(np.rint(signed / step) * step - signed) > 1e-13 * abs(signed):
            return 0.0
    return 1 / step if step > 0 else 0.0
