"""Single blocks in whole numbers, with their optima by brute force or by the textbook dynamic program."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

import optrec
from optrec.effort import Effort
from optrec.model.formulation import formulate
from optrec.model.scope import Scope
from optrec.solvers.native.runner import KernelSearch
from optrec.solvers.native.task import ClosedBy


def program_of(instance, model):
    return formulate(Scope(instance, model))


class Limit(NamedTuple):
    weight: np.ndarray | int = 1
    max: int | None = None
    min: int | None = None
    group: np.ndarray | None = None

    def holds(self, points):
        """For each row of quantities."""
        group = np.zeros(points.shape[1]) if self.group is None else self.group
        sums = (points * self.weight) @ (group[:, None] == np.unique(group))
        lower = -np.inf if self.min is None else self.min
        upper = np.inf if self.max is None else self.max
        return ((lower <= sums) & (sums <= upper)).all(axis=1)


class Found(NamedTuple):
    objective: float
    bound: float
    closed_by: ClosedBy


@dataclass
class Block:
    value: np.ndarray
    limits: list[Limit]
    copies: np.ndarray | int = 1

    def program(self):
        items = pd.DataFrame({"item": range(len(self.value)), "worth": self.value, "units": self.copies})
        model = optrec.Model.define(maximize="worth", copies="units", candidates="items")
        for number, limit in enumerate(self.limits):
            items[f"w{number}"] = limit.weight
            items[f"g{number}"] = 0 if limit.group is None else limit.group
            per = [] if limit.group is None else [f"g{number}"]
            model = model.limit(f"limit{number}", sum=f"w{number}", per=per, min=limit.min, max=limit.max)
        return program_of(optrec.Instance(items), model)

    def search(self, work=10**7):
        """Runs the kernels as plain Python, and checks that their answer keeps the limits."""
        run = KernelSearch(Effort(), work, interpreted=True).run(self.program(), lean=1)
        quantity = run.solution.quantity
        objective = -np.inf
        if run.solution.answered[0]:
            assert all(limit.holds(quantity[None])[0] for limit in self.limits)
            assert ((quantity >= 0) & (quantity <= self.copies)).all()
            objective = quantity @ self.value
        return Found(objective, run.solution.bound[0], ClosedBy(run.closed_by[0]))

    def best_by_brute_force(self):
        choices = np.broadcast_to(self.copies, self.value.shape) + 1
        points = np.indices(choices, dtype=np.int8).reshape(len(choices), -1).T.astype(np.int64)
        for limit in self.limits:
            points = points[limit.holds(points)]
        return (points @ self.value.astype(float)).max(initial=-np.inf)

    def best_by_table(self):
        """For a budget, then perhaps a count of all picks, then perhaps a count for each group."""
        budget, *counts = self.limits
        slots = counts[0].max if counts else 0
        per_group = counts[1] if len(counts) > 1 else Limit(max=1, group=np.arange(len(self.value)))
        copies = np.broadcast_to(self.copies, self.value.shape)
        best = np.full((slots + 1, budget.max + 1), -np.inf)
        best[0, 0] = 0
        for group in np.unique(per_group.group):
            members = np.flatnonzero(per_group.group == group)
            most = per_group.max if len(counts) > 1 else copies[members[0]]
            at_most = [best.copy() for _ in range(most + 1)]
            for item in np.repeat(members, copies[members]):
                for picks in range(most, 0, -1):
                    _add_item(at_most[picks], at_most[picks - 1], budget.weight[item], self.value[item])
            best = at_most[-1]
        return best[:, budget.min or 0 :].max()


def _add_item(target, source, weight, value):
    """The tables are by count and spend. One with a single row does not count."""
    if len(target) > 1:
        target, source = target[1:], source[:-1]
    np.maximum(target[:, weight:], source[:, :-weight] + value, out=target[:, weight:])
