"""The whitespace-separated layouts in which research instances are published."""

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
        self.path, self.format, self.taken = path, format, 0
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
        start, self.taken = self.taken, self.taken + int(np.prod(shape, dtype=object))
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
    problems = [FORMATS[format](numbers) for _ in range(1 if format == "knapsack" else numbers.count())]
    numbers.finish()
    if not 0 <= index < len(problems):
        raise InputError(
            f"{path} holds {counted(len(problems), 'problem')}. Give an index from 0 to {len(problems) - 1}."
        )
    tables, model = problems[index]
    instance = Instance(**tables)
    instance.model, instance.files = model, (path.absolute(),)
    return instance


Problem = tuple[dict[str, Any], dict[str, Any]]
"""Tables, and the keys of a model."""


def _knapsack(numbers: _Numbers) -> Problem:
    """n, the capacity and n × (profit, weight), perhaps with a solution; or n, n × (id, profit, weight), capacity."""
    count = numbers.count()
    if len(numbers.lines) > 1 and (len(numbers.lines[0]), len(numbers.lines[1])) == (1, 3):
        (item, profit, cost), capital = numbers.take(count, 3).T, numbers.take(1)[0]
    else:
        capital, (profit, cost), item = numbers.take(1)[0], numbers.take(count, 2).T, np.arange(1, count + 1)
        if len(numbers.all) - numbers.taken == count and np.isin(numbers.all[numbers.taken :], (0, 1)).all():
            numbers.take(count)
    items = numbers.table(item=item.astype(np.int64), profit=profit, cost=cost, capital=np.full(count, capital))
    return {"items": items}, {"extends": "selection"}


def _multidimensional(numbers: _Numbers) -> Problem:
    """n, m, the optimum or 0, n profits, m × n weights and m capacities."""
    count, rows = numbers.count(), numbers.count()
    _, profit, weights, capacities = (
        numbers.take(1),
        numbers.take(count),
        numbers.take(rows, count),
        numbers.take(rows),
    )
    columns = {f"weight_{row}": weight for row, weight in enumerate(weights, 1)}
    limits = {f"capacity_{row}": {"sum": f"weight_{row}", "max": cap} for row, cap in enumerate(capacities.tolist(), 1)}
    items = numbers.table(item=np.arange(1, count + 1), profit=profit, **columns)
    return {"items": items}, {"candidates": "items", "maximize": "profit", "limits": limits}


def _assignment(numbers: _Numbers) -> Problem:
    """m, n, m × n profits, m × n weights and m capacities. Jobs become users, and agents items."""
    agents, jobs = numbers.count(), numbers.count()
    profit, weight, capacity = numbers.take(agents * jobs), numbers.take(agents * jobs), numbers.take(agents)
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


FORMATS: dict[str, Callable[[_Numbers], Problem]] = {
    "knapsack": _knapsack,
    "mknap": _multidimensional,
    "gap": _assignment,
}
