"""The whitespace-separated layouts in which research instances are published."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from optrec.core.arrays import Floats
from optrec.core.errors import InputError, counted, suggest
from optrec.core.location import Location
from optrec.data.encoding import as_utf8
from optrec.data.instance import Instance
from optrec.data.table import Table


class _Numbers:
    """A file's numbers, to be taken in order."""

    def __init__(self, path: Location, format: str) -> None:
        self.path = path
        self.format = format
        self.taken = 0
        try:
            text, _ = as_utf8(path.read_bytes(), str(path), "Save it as UTF-8.")
            self.lines = [line.split() for line in text.decode().splitlines() if line.strip()]
            self.all = np.array([word for line in self.lines for word in line], dtype=np.float64)
        except InputError:
            raise
        except OSError as error:
            raise InputError(
                f"{path} cannot be read: {error.strerror or error}. With --format, name a file."
            ) from error
        except ValueError as error:
            raise self.fault(str(error)) from error

    def fault(self, problem: str) -> InputError:
        return InputError(f"{self.path} is not in the {self.format} layout: {problem}. Check --format.")

    def take(self, *shape: int) -> Floats:
        start = self.taken
        self.taken += math.prod(shape)
        if self.taken > len(self.all):
            raise self.fault(f"it ends after {counted(len(self.all), 'number')}, and {self.taken:,} are needed")
        return self.all[start : self.taken].reshape(shape)

    def count(self) -> int:
        number = float(self.take(1)[0])
        if not (number >= 1 and number.is_integer()):
            raise self.fault(f"number {self.taken:,} should be a count, and is {number:g}")
        return int(number)

    def finish(self) -> None:
        if self.taken < len(self.all):
            raise self.fault(f"{counted(len(self.all) - self.taken, 'number')} left over at its end")

    def table(self, **columns: Any) -> Table:
        return Table.from_arrow(str(self.path), pa.table(columns))


def read_published(path: Location, format: str, index: int) -> Instance:
    """Problem `index`, counted from 0, of a file. The instance carries the model that the layout implies."""
    if format not in FORMATS:
        raise InputError(f"There is no format {format!r}. {suggest(format, FORMATS)}")
    numbers = _Numbers(path, format)
    count = 1 if format in _ONE_IN_A_FILE else numbers.count()
    problems = [FORMATS[format](numbers) for _ in range(count)]
    numbers.finish()
    if not 0 <= index < len(problems):
        raise InputError(
            f"{path} holds {counted(len(problems), 'problem')}. Give an index from 0 to {len(problems) - 1}."
        )
    tables, model = problems[index]
    instance = Instance(**tables)
    instance.model = model
    instance.files = (path.absolute(),)
    return instance


_PublishedProblem = tuple[dict[str, Any], dict[str, Any]]
"""Tables, and the keys of a model."""


def _knapsack(numbers: _Numbers) -> _PublishedProblem:
    """n, the capacity and n × (profit, weight), perhaps with a solution; or n, n × (id, profit, weight), capacity."""
    count = numbers.count()
    has_ids = [len(line) for line in numbers.lines[:2]] == [1, 3]
    if has_ids:
        item, profit, cost = numbers.take(count, 3).T
        capital = numbers.take(1)[0]
    else:
        capital = numbers.take(1)[0]
        profit, cost = numbers.take(count, 2).T
        item = np.arange(1, count + 1)
        rest = numbers.all[numbers.taken :]
        if len(rest) == count and np.isin(rest, (0, 1)).all():  # a solution, which is skipped
            numbers.take(count)
    items = numbers.table(item=item.astype(np.int64), profit=profit, cost=cost, capital=np.full(count, capital))
    return {"items": items}, {"extends": "selection"}


def _multidimensional(numbers: _Numbers) -> _PublishedProblem:
    """n, m, the optimum or 0, n profits, m × n weights and m capacities."""
    count = numbers.count()
    rows = numbers.count()
    numbers.take(1)  # the optimum is not used
    profit = numbers.take(count)
    weights = numbers.take(rows, count)
    capacities = numbers.take(rows)
    columns = {f"weight_{row}": weight for row, weight in enumerate(weights, 1)}
    limits = {f"capacity_{row}": {"sum": f"weight_{row}", "max": cap} for row, cap in enumerate(capacities.tolist(), 1)}
    items = numbers.table(item=np.arange(1, count + 1), profit=profit, **columns)
    return {"items": items}, {"candidates": "items", "maximize": "profit", "limits": limits}


def _assignment(numbers: _Numbers) -> _PublishedProblem:
    """m, n, m × n profits, m × n weights and m capacities. Jobs become users, and agents items."""
    agents = numbers.count()
    jobs = numbers.count()
    profit = numbers.take(agents * jobs)
    weight = numbers.take(agents * jobs)
    capacity = numbers.take(agents)
    agent, job = np.indices((agents, jobs)).reshape(2, -1) + 1
    tables = {
        "items": numbers.table(item=np.arange(1, agents + 1), capacity=capacity),
        "scores": numbers.table(user=job, item=agent, score=profit, weight=weight),
    }
    limits = {
        "assigned": {"per": ["user"], "min": 1, "max": 1},
        "capacity": {"sum": "weight", "per": ["item"], "max": "capacity"},
    }
    return tables, {"maximize": "score", "limits": limits}


def _facility_location(numbers: _Numbers) -> _PublishedProblem:
    """m, n, m × (capacity, fixed cost) and n × (demand, m costs). Facilities become sellers, and customers items."""
    sellers = numbers.count()
    wanted = numbers.count()
    fee = numbers.take(sellers, 2)[:, 1]
    price = numbers.take(wanted, 1 + sellers)[:, 1:]
    item, seller = np.indices((wanted, sellers)).reshape(2, -1)
    items = numbers.table(item=item + 1, option=seller + 1, price=price.ravel(), fee=fee[seller])
    return {"items": items}, {"extends": "shopbot"}


FORMATS: dict[str, Callable[[_Numbers], _PublishedProblem]] = {
    "knapsack": _knapsack,
    "mknap": _multidimensional,
    "gap": _assignment,
    "ufl": _facility_location,
}
_ONE_IN_A_FILE = ("knapsack", "ufl")
