"""Reads one block of a Program into whole numbers, so that the search can compare sums exactly."""

import numpy as np

from optrec.core.arrays import Bools, Floats, Ints
from optrec.core.decimals import LARGEST
from optrec.program.fields import Level
from optrec.solvers.native.batch import GROUP, LOWER, SIZE, UPPER, WEIGHT, Batch
from optrec.solvers.native.kernel import estimating_kernel, kernel, rare_kernel
from optrec.solvers.native.memory import UNBOUNDED, Block, Loading

_ITEM = int(Level.ITEM)
_ROW = int(Level.ROW)
_USER = int(Level.USER)
_MAX_ACTIVITY = 2.0**60


@kernel
def load(batch: Batch, user: int, block: Block, loading: Loading) -> None:
    tally = block.tally
    count = load_columns(batch, user, block, loading.item)
    tally.loaded = tally.columns = tally.unsaved = count
    tally.impossible = tally.rounded = 0
    tally.totals = batch.totals
    tally.limits = len(batch.layout)
    tally.rows = batch.totals + 1
    tally.fixed_value = 0.0
    tally.count_row = -1
    tally.dual_bound = np.inf
    spare_row = batch.totals
    block.limit_of[spare_row] = -1
    block.floor[spare_row] = -UNBOUNDED
    block.cap[spare_row] = UNBOUNDED
    for limit in range(tally.limits):
        _load_limit(batch, user, block, loading, limit)
    for row in range(tally.rows):
        block.activity[row] = 0
    for column in range(count):
        block.value[column] = batch.value[np.uint64(block.candidate[column])] if block.high[column] else 0.0


@kernel
def _load_limit(batch: Batch, user: int, block: Block, loading: Loading, limit: int) -> None:
    tally = block.tally
    layout = batch.layout[limit]
    weights = loading.weight[: tally.columns]
    gather(batch.pool, layout[WEIGHT], user, block.candidate, loading.item, weights)
    scale, margin, lightest = load_weights(block, limit, weights)
    margin *= batch.lean
    is_total = limit < batch.totals
    keeps_empty_groups = batch.single_block or layout[SIZE, 1] != 0
    if is_total:
        first = limit
        rows = 1
        block.row[limit, 0] = limit
    else:
        gather(batch.pool, layout[GROUP], user, block.candidate, loading.item, loading.group[: tally.columns])
        first = tally.rows
        groups = layout[SIZE, 0]
        rows = load_groups(block, loading, limit, groups, keeps_empty_groups or groups <= 2 * tally.columns)
        tally.rows += rows
    block.first_row[limit] = first
    block.weight_scale[limit] = scale
    end = first + rows
    _load_bounds(batch.pool, layout[LOWER], user, block, loading, -scale, margin, block.floor[first:end])
    _load_bounds(batch.pool, layout[UPPER], user, block, loading, scale, margin, block.cap[first:end])
    for row in range(first, end):
        block.limit_of[row] = limit
    if is_total and lightest >= 0:
        _drop_unaffordable(block, limit)
    elif not is_total and rows >= tally.columns and keeps_empty_groups:
        _absorb_if_singletons(block, limit, first, loading.occupied)


@kernel
def load_columns(batch: Batch, user: int, block: Block, items: Ints) -> int:
    start = batch.offsets[user]
    end = batch.offsets[user + 1]
    item = batch.item[start:end]
    count = np.uint32(0)
    # Multiplying by these finds each candidate's copies at any level, with no branch in the loop.
    by_row = int(batch.copies_level == _ROW)
    by_item = int(batch.copies_level == _ITEM)
    at = (user if batch.copies_level == _USER else 0) + by_row * start
    for k in range(end - start):
        copies = int(batch.pool[np.uint64(at + by_row * k + by_item * item[k])])
        block.candidate[count] = start + k
        items[count] = item[k]
        block.high[count] = copies
        count = np.uint32(count + (copies > 0))
    for column in range(count):
        block.low[column] = block.x[column] = 0
    return int(count)


@kernel
def number_of(batch: Batch, layout: Ints, user: int, candidate: int) -> float:
    """A field's number for one candidate."""
    level = layout[1]
    if level == _ROW:
        index = np.int64(candidate)
    elif level == _ITEM:
        index = batch.item[candidate]
    else:
        index = np.int64(user if level == _USER else 0)
    return float(batch.pool[layout[0] + index])


@kernel
def gather(pool: Floats, layout: Ints, user: int, candidates: Ints, items: Ints, out: Floats) -> None:
    """A field's number for each column."""
    field = pool[layout[0] :]
    level = layout[1]
    if level == _ROW or level == _ITEM:  # noqa: SIM109
        index = candidates if level == _ROW else items
        for column in range(len(out)):
            out[column] = field[np.uint64(index[column])]
    else:
        same = field[user if level == _USER else 0]
        for column in range(len(out)):
            out[column] = same


@kernel
def whole_scale(numbers: Floats, noise: float) -> float:
    """The least power of ten that makes the numbers whole, give or take a relative `noise`; or 0."""
    scale = 1.0
    tried = min(len(numbers), 4)  # a few numbers rule out most scales
    while scale <= 1e22:
        misfit = False
        for column in range(tried):
            exact = numbers[column] * scale
            whole = np.rint(exact)
            near = abs(whole - exact) < min(noise * abs(whole), 1e-7)
            misfit |= (abs(whole) >= LARGEST) | ((whole / scale != numbers[column]) & (not near))
        if misfit:
            scale = scale * 10
            tried = min(len(numbers), 4)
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
def load_weights(block: Block, limit: int, numbers: Floats) -> tuple[float, int, int]:
    """Returns the scale, the most that rounding can change a sum by, and the least weight."""
    up, down = _reach(numbers, block.high)
    scale = whole_scale(numbers, 0.0)
    margin = 0
    if scale == 0 or (up + down) * scale > _MAX_ACTIVITY:
        largest = 1e-280
        for column in range(len(numbers)):
            largest = max(largest, abs(numbers[column]))
            margin += block.high[column]
        scale = min(_MAX_ACTIVITY / (up + down + largest), 2.0**46 / largest)
        margin = margin * 9 // 16 + 2
        block.tally.rounded = 1
    weight = block.weight[limit]
    least = 1
    most = 1
    for column in range(len(numbers)):
        weight[column] = int(np.rint(numbers[column] * scale))
        least = min(least, weight[column])
        most = max(most, weight[column])
    block.heaviest[limit] = max(most, -least)
    return scale, margin, least


@kernel
def load_groups(block: Block, loading: Loading, limit: int, groups: int, keeps_empty_groups: bool) -> int:
    """Gives the limit its rows, notes each one's group, and returns how many there are."""
    first = block.tally.rows
    spare_row = block.tally.totals
    row = block.row[limit]
    codes = loading.group[: block.tally.columns]
    if keeps_empty_groups:
        for column in range(len(codes)):
            row[column] = first + int(codes[column]) if codes[column] >= 0 else spare_row
        for group in range(groups):
            loading.group_of_row[group] = group
        return groups
    # Most groups have no candidate here, so only those that do get a row.
    row_of_group = loading.row_of_group
    for code in codes:
        row_of_group[np.uint32(code + 1)] = -1
    row_of_group[0] = spare_row
    rows = 0
    for column in range(len(codes)):
        at = np.uint32(codes[column] + 1)
        is_new = row_of_group[at] < 0
        row[column] = row_of_group[at] = first + rows if is_new else row_of_group[at]
        loading.group_of_row[np.uint32(rows)] = at - 1
        rows += is_new
    return rows


@kernel
def _load_bounds(
    pool: Floats, layout: Ints, user: int, block: Block, loading: Loading, scale: float, margin: int, out: Ints
) -> None:
    """Rounds bounds inwards to whole numbers. The scale is negative for lower bounds."""
    start = layout[0] + user * layout[1]
    by_group = layout[2]
    sign = 1 if scale > 0 else -1
    for k in range(len(out) if by_group else min(len(out), 1)):
        bound = sign * pool[start + (loading.group_of_row[k] if by_group else 0)]
        out[k] = sign * whole_cap(block, bound, abs(scale), margin)
    if not by_group:
        for k in range(1, len(out)):
            out[k] = out[0]


@kernel
def whole_cap(block: Block, bound: float, scale: float, margin: int) -> int:
    """The largest whole sum that keeps an upper bound, with the margin for rounded weights added."""
    whole = np.rint(bound * scale)
    if abs(whole) >= 2 * _MAX_ACTIVITY:
        return UNBOUNDED if whole > 0 else -UNBOUNDED
    if abs(whole) >= LARGEST:
        block.tally.rounded = 1
        error = int(abs(whole) * (5e-16 if margin >= 0 else -5e-16))
        return int(whole) + margin + error
    rounded_up = whole / scale > bound
    return int(whole) - int(rounded_up) + margin


@kernel
def _drop_unaffordable(block: Block, limit: int) -> None:
    weight = block.weight[limit]
    cap = max(block.cap[limit], 0)
    several = False
    for column in range(block.tally.columns):
        block.high[column] = 0 if weight[column] > cap else block.high[column]
        several |= block.high[column] > 1
    if several:
        for column in range(block.tally.columns):
            if weight[column] * block.high[column] > cap:
                block.high[column] = cap // weight[column]


@rare_kernel
def _absorb_if_singletons(block: Block, limit: int, first: int, occupied: Bools) -> None:
    """Turns a limit whose groups have one column each, such as must-stock, into bounds on the columns."""
    tally = block.tally
    row_of = block.row[limit]
    for row in range(first, tally.rows):
        occupied[row] = False
    for column in range(tally.columns):
        row = row_of[column]
        if row != tally.totals and (occupied[row] or block.weight[limit, column] <= 0):
            return
        occupied[row] = True
    impossible = False
    for row in range(first, tally.rows):
        impossible |= not occupied[row] and not block.floor[row] <= 0 <= block.cap[row]
    for column in range(tally.columns):
        row = row_of[column]
        weight = block.weight[limit, column]
        if row != tally.totals:
            low = max(block.low[column], -(-block.floor[row] // weight))
            high = min(block.high[column], block.cap[row] // weight)
            impossible |= low > high
            if low > high:
                low = high = 0
            block.low[column] = low
            block.high[column] = high
            row_of[column] = tally.totals
    block.first_row[limit] = -1
    tally.rows = first
    tally.impossible |= impossible


@kernel
def scale_values(block: Block) -> None:
    """Makes the values whole if they are multiples of one step, such as a cent."""
    tally = block.tally
    value = block.value[: tally.columns]
    scale = whole_scale(value, 1e-12)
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
        largest = max(largest, number)
        other = number
        while other > 2e-7 * largest:  # Euclid's algorithm, to a tolerance
            remainder = abs(step - np.rint(step / other) * other)
            step = other
            other = remainder
        if step < 2e-6 * largest:
            return 0.0
        step = largest / np.rint(largest / step)
    for signed in value:
        if step == 0 or abs(np.rint(signed / step) * step - signed) > 1e-13 * abs(signed):
            return 0.0
    return 1 / step if step > 0 else 0.0
