"""The knapsack classes of Pisinger, "Where are the hard knapsack problems?" (2005)."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from optrec.core.arrays import Ints
from optrec.core.errors import InputError, suggest
from optrec.data.instance import Instance

Draw = Callable[[np.random.Generator, int, int], tuple[Ints, Ints]]
"""Takes a generator, a count and the largest weight. Returns that many weights, and their profits."""


def _by_weight(profit: Callable[[np.random.Generator, Ints, int], Ints]) -> Draw:
    """A class with uniform weights, in which this function gives the profits."""

    def draw(rng: np.random.Generator, count: int, top: int) -> tuple[Ints, Ints]:
        weight = rng.integers(1, top + 1, count)
        return weight, np.maximum(profit(rng, weight, top), 1).astype(np.int64)

    return draw


def _spanner(base: Draw) -> Draw:
    """A class in which every item is 1 to 10 times one of two small items, which come from the base class."""

    def draw(rng: np.random.Generator, count: int, top: int) -> tuple[Ints, Ints]:
        weight, profit = base(rng, 2, top)
        weight = _divided_up(weight, 5)
        profit = _divided_up(profit, 5)
        which = rng.integers(0, 2, count)
        multiple = rng.integers(1, 11, count)
        return weight[which] * multiple, profit[which] * multiple

    return draw


def _divided_up(numbers: Ints, divisor: int) -> Ints:
    """The quotients, rounded up."""
    return (numbers + divisor - 1) // divisor


def _noise(rng: np.random.Generator, like: Ints, most: int) -> Ints:
    return rng.integers(-most, most + 1, len(like))


_uncorrelated = _by_weight(lambda rng, weight, top: rng.integers(1, top + 1, len(weight)))
_weak = _by_weight(lambda rng, weight, top: weight + _noise(rng, weight, top // 10))
_strong = _by_weight(lambda _, weight, top: weight + top // 10)

KNAPSACK_CLASSES: dict[str, Draw] = {
    "uncorrelated": _uncorrelated,
    "weakly-correlated": _weak,
    "strongly-correlated": _strong,
    "inverse-strongly-correlated": lambda rng, count, top: _strong(rng, count, top)[::-1],
    "almost-strongly-correlated": _by_weight(lambda rng, w, top: w + top // 10 + _noise(rng, w, top // 500)),
    "subset-sum": _by_weight(lambda _, weight, __: weight),
    "similar-weights": lambda rng, count, _: (
        rng.integers(100_000, 100_101, count),
        rng.integers(1, 1001, count),
    ),
    "spanner-uncorrelated": _spanner(_uncorrelated),
    "spanner-weakly-correlated": _spanner(_weak),
    "spanner-strongly-correlated": _spanner(_strong),
    "multiple-strongly-correlated": _by_weight(lambda _, w, top: w + np.where(w % 6 == 0, 3, 2) * top // 10),
    "profit-ceiling": _by_weight(lambda _, weight, __: 3 * _divided_up(weight, 3)),
    "circle": _by_weight(lambda _, w, top: (2 / 3 * np.sqrt(4.0 * top**2 - (w - 2.0 * top) ** 2)).astype(np.int64)),
}


def knapsack(
    kind: str, products: int = 1_000, *, top: int = 1_000, fill: float = 0.5, demand: int = 1, seed: int = 0
) -> tuple[Instance, int]:
    """A knapsack problem, as an instance for the `selection` model.

    Args:
        kind: A key of `KNAPSACK_CLASSES`, which says how profit depends on cost.
        products: The number of items.
        top: The largest cost, in most classes.
        fill: The capital, as a share of what all the units of all the items cost.
        demand: The most units of one item. With 1, it is a 0-1 knapsack.
        seed: The same seed gives the same problem.

    Returns:
        The instance, and the capital to solve it with.

    Example:
        >>> from optrec import synthetic
        >>> instance, capital = synthetic.knapsack("uncorrelated", 20)
        >>> optrec.solve(instance, optrec.Model.load("selection", capital=capital)).status
        'optimal'
    """
    if kind not in KNAPSACK_CLASSES:
        raise InputError(f"There is no knapsack class {kind!r}. {suggest(kind, KNAPSACK_CLASSES)}")
    rng = np.random.default_rng(seed)
    cost, profit = KNAPSACK_CLASSES[kind](rng, products, top)
    units = rng.integers(1, demand + 1, products)
    items = pd.DataFrame({"item": np.arange(1, products + 1), "cost": cost, "profit": profit, "demand": units})
    return Instance(items), int(fill * (cost @ units))
