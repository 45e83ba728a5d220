"""The Lagrangian dual. With a price on each row, every family decides for itself, and any prices give a bound.

A family keeps its own row, such as a minimum order, in whole units. That is a covering knapsack, and solving it makes
the bound tighter than the linear relaxation's. The kernels share a file because Numba's cache watches only one.
"""

from typing import NamedTuple

import numpy as np

from optrec.core.arrays import Floats, Ints
from optrec.core.jit import compiled, inner
from optrec.solvers.fixed_charge.families import LARGEST_EXACT, Families, OwnRows, PricedRows

CLOSED = -1
FREE = 0
OPEN = 1
"""The states of a family's indicator at a node of the search."""
_MOMENTUM = 0.8
_MEMORY = 0.95
"""How much of the running mean of a row's excess, and of its square, a step keeps."""
_STEADY = 0.8
_GROWTH = 1.2
_MOST_BOOST = 1000.0
"""While a row's excess holds steady, its price is far from the best, and its steps grow."""
_QUICK_COVER = 60
_FULL_COVER = 5_000
"""The steps for each covering knapsack, during the descent and at its end."""


class CoverMoves(NamedTuple):
    """Changes that bring a family's best point nearer to its own row. The arrays fit the largest family."""

    column: Ints
    amount: Floats
    """What one unit of the move covers. It is positive."""
    rate: Floats
    """What it costs for each unit covered. The moves are in rising order of this."""
    most: Floats
    units: Floats
    best_units: Floats

    @classmethod
    def blank(cls, size: int) -> CoverMoves:
        return cls(np.zeros(size, dtype=np.int64), *np.zeros((5, size)))


class DualPoint(NamedTuple):
    """The relaxation at some prices."""

    prices: Floats
    reduced: Floats
    """By column, its value less the price of its weights."""
    point: Floats
    """By column, the best quantity if its family is open."""
    gain: Floats
    """By family, what opening it adds to the bound."""
    share: Floats
    """By family, in how many of the last steps it was open. This estimates its indicator in the linear relaxation."""
    excess: Floats
    """By row, how far the point is beyond the side that its price presses on. This is a subgradient."""
    own_price: Floats
    """By family, the price of its own row if units could be split."""
    own_gap: Floats
    """By family, how much more it would then gain."""
    order: Ints
    """Each family's columns in the order of their moves. It changes little from one step to the next."""
    moves: CoverMoves

    @classmethod
    def blank(cls, families: Families, prices: Floats) -> DualPoint:
        columns, count = len(families.value), len(families.start) - 1
        reduced, point = np.zeros((2, columns))
        gain, share, own_price, own_gap = np.zeros((4, count))
        order = np.arange(columns)
        moves = CoverMoves.blank(LARGEST_EXACT)
        return cls(prices.copy(), reduced, point, gain, share, np.zeros(len(prices)), own_price, own_gap, order, moves)


@compiled
def descend(
    families: Families, own: OwnRows, rows: PricedRows, state: Ints, lengths: Floats, relaxed: DualPoint
) -> float:
    """Lowers the bound by a subgradient step of each length, and leaves `relaxed` at the best prices that it met.

    Each row's step is its mean excess over its root mean square, as in Adam (Kingma and Ba, 2015), so rows in money
    and rows that count need no common unit. The lengths should fall geometrically (Goffin, 1977).
    """
    prices = relaxed.prices
    best_prices = prices.copy()
    mean = np.zeros(len(prices))
    square = np.zeros(len(prices))
    boost = np.ones(len(prices))
    best = np.inf
    averaged = len(lengths) // 2
    for step in range(len(lengths)):
        bound = _evaluate(families, own, rows, state, relaxed, False)
        if bound < best:
            best = bound
            _copy(prices, best_prices)
        if step >= len(lengths) - averaged:
            for family in range(len(state)):
                relaxed.share[family] += _is_open(state[family], relaxed.gain[family]) / averaged
        correction = np.sqrt(1 - _MEMORY ** (step + 1)) / (1 - _MOMENTUM ** (step + 1))
        for row in range(len(prices)):
            excess = relaxed.excess[row]
            mean[row] = _MOMENTUM * mean[row] + (1 - _MOMENTUM) * excess
            square[row] = _MEMORY * square[row] + (1 - _MEMORY) * excess * excess
            if square[row] > 0:
                direction = correction * mean[row] / np.sqrt(square[row])
                owner = rows.owner[row]
                is_far = abs(direction) > _STEADY and _is_open(state[owner], relaxed.gain[owner])
                boost[row] = min(boost[row] * _GROWTH, _MOST_BOOST) if is_far else max(boost[row] / _GROWTH**2, 1.0)
                change = lengths[step] * boost[row] * rows.scale[row] * direction
                prices[row] = _moved(prices[row], change, rows.lower[row], rows.upper[row])
    _copy(best_prices, prices)
    return _evaluate(families, own, rows, state, relaxed, True)


@inner
def _evaluate(
    families: Families, own: OwnRows, rows: PricedRows, state: Ints, relaxed: DualPoint, is_last: bool
) -> float:
    """The bound at the prices, without the allowance for rounding. It fills in the rest of `relaxed`."""
    prices = relaxed.prices
    gain = relaxed.gain
    excess = relaxed.excess
    for family in range(len(state)):
        gain[family] = 0.0
    for row in range(len(prices)):
        excess[row] = 0.0
        if prices[row] != 0:
            gain[rows.owner[row]] += prices[row] * (rows.upper[row] if prices[row] > 0 else rows.lower[row])
    bound = 0.0
    for family in range(len(state)):
        if state[family] != CLOSED:
            gain[family] += _choose(families, rows, family, relaxed)
            if own.need[family] > -np.inf and (is_last or _is_open(state[family], gain[family])):
                gain[family] -= _keep_own_row(families, own, family, relaxed, _FULL_COVER if is_last else _QUICK_COVER)
            is_open = _is_open(state[family], gain[family])
            bound += gain[family] if is_open else 0.0
            _add_use(families, rows, family, is_open, relaxed)
    for row in range(len(prices)):
        if prices[row] == 0:
            excess[row] -= min(max(excess[row], rows.lower[row]), rows.upper[row])
        else:
            excess[row] -= rows.upper[row] if prices[row] > 0 else rows.lower[row]
    return bound


@inner
def _choose(families: Families, rows: PricedRows, family: int, relaxed: DualPoint) -> float:
    """Takes the best column of each choice if it pays, and returns what those and the indicator are worth."""
    head = families.start[family]
    total = 0.0
    best = 0.0
    chosen = -1
    for column in range(head, families.start[family + 1]):
        reduced = families.value[column]
        for entry in range(rows.start[column], rows.start[column + 1]):
            reduced -= relaxed.prices[rows.row[entry]] * rows.weight[entry]
        relaxed.reduced[column] = reduced
        relaxed.point[column] = 0.0
        if reduced > best or column == head:
            best = reduced
            chosen = column
        if families.ends_choice[column] and chosen >= 0:
            relaxed.point[chosen] = families.copies[chosen]
            total += best * families.copies[chosen]
            best = 0.0
            chosen = -1
    return total


@inner
def _keep_own_row(families: Families, own: OwnRows, family: int, relaxed: DualPoint, steps: int) -> float:
    """Moves the family's point until it keeps its own row, and returns the least that this can cost."""
    head, end = families.start[family], families.start[family + 1]
    relaxed.own_price[family] = 0.0
    relaxed.own_gap[family] = 0.0
    deficit = own.need[family]
    for column in range(head, end):
        deficit -= own.weight[column] * relaxed.point[column]
    if deficit <= 0:
        return 0.0
    moves = relaxed.moves
    count = _list_moves(families, own, head + 1, end, relaxed)
    least, relaxed.own_price[family] = _fractional_cover(moves, 0, count, deficit)
    if least == np.inf:
        return least
    cost = max(_whole_cover(moves, count, deficit, steps), least)
    for move in range(count):
        column = moves.column[move]
        relaxed.point[column] += np.sign(own.weight[column]) * moves.best_units[move]
    relaxed.own_gap[family] = cost - least
    return cost


@inner
def _list_moves(families: Families, own: OwnRows, first: int, end: int, relaxed: DualPoint) -> int:
    """Sorts the columns by insertion, lists those that can move towards the row, and returns how many."""
    order, moves = relaxed.order, relaxed.moves
    for at in range(first + 1, end):
        column = order[at]
        rate = _rate(own, relaxed, column)
        place = at
        while place > first and _rate(own, relaxed, order[place - 1]) > rate:
            order[place] = order[place - 1]
            place -= 1
        order[place] = column
    count = 0
    for at in range(first, end):
        column = order[at]
        weight = own.weight[column]
        if weight != 0 and (weight > 0) == (relaxed.point[column] == 0):
            moves.column[count] = column
            moves.amount[count] = abs(weight)
            moves.rate[count] = _rate(own, relaxed, column)
            moves.most[count] = families.copies[column]
            count += 1
    return count


@inner
def _rate(own: OwnRows, relaxed: DualPoint, column: int) -> float:
    return float(-relaxed.reduced[column] / own.weight[column]) if own.weight[column] else 0.0


@inner
def _fractional_cover(moves: CoverMoves, first: int, count: int, deficit: float) -> tuple[float, float]:
    """The least cost of covering a deficit with fractions of the moves from `first`, and the last rate paid."""
    cost = 0.0
    for move in range(first, count):
        covered = min(moves.amount[move] * moves.most[move], deficit)
        cost += covered * moves.rate[move]
        deficit -= covered
        if deficit <= 0:
            return cost, moves.rate[move]
    return np.inf, 0.0


@inner
def _whole_cover(moves: CoverMoves, count: int, deficit: float, steps: int) -> float:
    """The least cost in whole units, by depth-first branch and bound (Horowitz and Sahni, 1974).

    The moves must suffice. `best_units` gets the best cover found. If the steps run out first, the result is 0.
    """
    best = np.inf
    cost = 0.0
    depth = 0
    while steps > 0 or best == np.inf:
        steps -= 1
        if deficit <= 0:
            if cost < best:
                best = cost
                for move in range(count):
                    moves.best_units[move] = moves.units[move] if move < depth else 0.0
        elif cost + _fractional_cover(moves, depth, count, deficit)[0] < best:
            units = min(moves.most[depth], np.ceil(deficit / moves.amount[depth]))
            moves.units[depth] = units
            deficit -= units * moves.amount[depth]
            cost += units * moves.amount[depth] * moves.rate[depth]
            depth += 1
            continue
        elif depth > 0:
            # With still fewer units of the last move, the bound could only be worse.
            depth -= 1
            deficit += moves.units[depth] * moves.amount[depth]
            cost -= moves.units[depth] * moves.amount[depth] * moves.rate[depth]
        while depth > 0 and moves.units[depth - 1] == 0:
            depth -= 1
        if depth == 0:
            return best
        moves.units[depth - 1] -= 1
        deficit += moves.amount[depth - 1]
        cost -= moves.amount[depth - 1] * moves.rate[depth - 1]
    return 0.0


@inner
def _add_use(families: Families, rows: PricedRows, family: int, is_open: bool, relaxed: DualPoint) -> None:
    """A closed family still uses the rows that it owns, so that their prices show what opening it would cost."""
    for column in range(families.start[family], families.start[family + 1]):
        if relaxed.point[column] > 0:
            for entry in range(rows.start[column], rows.start[column + 1]):
                row = rows.row[entry]
                if is_open or rows.owner[row] == family:
                    relaxed.excess[row] += rows.weight[entry] * relaxed.point[column]


@inner
def _is_open(state: int, gain: float) -> bool:
    return state == OPEN or (state == FREE and gain > 0)


@inner
def _moved(price: float, change: float, lower: float, upper: float) -> float:
    """A price is positive only for an upper bound, and negative only for a lower one. In a range, it stops at 0."""
    moved = price + change
    has_no_side = (moved > 0 and upper == np.inf) or (moved < 0 and lower == -np.inf)
    return 0.0 if has_no_side or (moved * price < 0 and lower < upper) else moved


@inner
def _copy(source: Floats, target: Floats) -> None:
    """A slice assignment would take a second longer to compile."""
    for at in range(len(source)):
        target[at] = source[at]
