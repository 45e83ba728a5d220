"""Random small problems, and their answers by brute force in exact fractions. It shares no code with optrec."""

import itertools
import random
from dataclasses import dataclass
from fractions import Fraction

import pandas as pd
import pytest

import optrec


def about(best):
    return None if best is None else pytest.approx(best, rel=1e-9, abs=0)


def exact(number):
    return Fraction(str(number))


@dataclass
class Problem:
    items: list
    users: list
    scores: list
    limits: dict
    """name: (weight column or None, per, min column or None, max column or None)"""
    selection: bool

    def instance(self):
        if self.selection:
            return optrec.Instance(pd.DataFrame(self.items))
        return optrec.Instance(*(pd.DataFrame(rows) for rows in (self.items, self.users, self.scores)))

    def model(self):
        keys = {"candidates": "items"} if self.selection else {"where": "score >= level"}
        model = optrec.Model.define(maximize="worth", copies="units", **keys)
        for name, (weight, per, lower, upper) in self.limits.items():
            model = model.limit(name, sum=weight or 1, per=per, min=lower, max=upper)
        return model

    def candidates(self, users):
        if self.selection:
            return self.items
        items = {item["item"]: item for item in self.items}
        rows = [user | items[row["item"]] | row for user in users for row in self.scores if row["user"] == user["user"]]
        return [row for row in rows if row["score"] >= row["level"]]

    def constraints(self, users, shared):
        """Each group of each limit as (weights over the candidates, min, max), empty groups too."""
        rows = self.candidates(users)
        for weight, per, lower, upper in self.limits.values():
            if not (shared or self.selection or "user" in per):
                continue
            pairs = [user | item for user in users or [{}] for item in self.items]
            groups = {tuple(pair[key] for key in per): pair for pair in pairs}
            for key, pair in groups.items():
                if None not in key:
                    inside = [tuple(row[name] for name in per) == key for row in rows]
                    weights = [exact(row[weight] if weight else 1) * on for row, on in zip(rows, inside, strict=True)]
                    yield (
                        weights,
                        *(None if bound is None else exact(pair[bound]) for bound in (lower, upper)),
                    )

    def best(self, users=(), shared=False):
        """The optimum for these users together, or None if there is no answer."""
        rows, constraints = self.candidates(users), list(self.constraints(users, shared))
        values = [exact(row["worth"]) for row in rows]

        def dot(numbers, x):
            return sum(number * count for number, count in zip(numbers, x, strict=True) if count)

        def keeps(x):
            return all(
                (lower is None or dot(weights, x) >= lower) and (upper is None or dot(weights, x) <= upper)
                for weights, lower, upper in constraints
            )

        every = itertools.product(*(range(row["units"] + 1) for row in rows))
        ranked = sorted(((dot(values, x), x) for x in every), reverse=True)
        return next((float(value) for value, x in ranked if keeps(x)), None)


def _numbers(rng, count, signed):
    """Numbers of one of the kinds that trip solvers: ties, cents, long decimals, huge near-ties, specks."""
    draw = rng.choice(
        [
            lambda: rng.randint(0, 4),
            lambda: rng.randint(1, 60),
            lambda: rng.randint(1, 12) / 10,
            lambda: rng.randint(10, 2000) / 100,
            lambda: rng.randint(10, 2000) / 100,
            lambda: float(f"{rng.random() ** 3:.15g}"),
            lambda: (rng.randint(1, 9) * 10**7 + rng.randint(0, 2)) / 100,
            lambda: rng.randint(1, 9) * 10**10 + rng.randint(0, 3),
            lambda: float(f"{rng.randint(1, 99)}e-12"),
        ]
    )
    return [draw() * (-1 if signed and rng.random() < 0.3 else 1) for _ in range(count)]


def random_problem(seed, *, items=8, users=3, selection=False, shared=False):
    """Limits of every kind: floors and caps, nested and overlapping groups, either sign, bounds from any table."""
    rng = random.Random(seed)
    several = rng.random() < (0.6 if selection else 0.15)
    catalogue = []
    for number in range(items):
        shelf = rng.randrange(4)
        catalogue.append(
            {
                "item": f"i{number}",
                "shelf": f"s{shelf}",
                "aisle": f"a{shelf // 2}",
                "brand": rng.choice(["b0", "b1", "b2", None]) if number else "b0",
                "units": rng.choice([0, 1, 1, 2, 3]) if several else 1,
            }
        )
    people = [] if selection else [{"user": f"u{n}", "level": rng.choice([0, 0, 0.2])} for n in range(users)]
    scores = [
        {"user": user["user"], "item": item["item"], "score": rng.randint(0, 100) / 100}
        for user in people
        for item in catalogue
        if rng.random() < 0.9 or item is catalogue[0]
    ]

    def add_column(name, signed):
        table = scores if scores and rng.random() < 0.35 else catalogue
        for row, number in zip(table, _numbers(rng, len(table), signed), strict=True):
            row[name] = number
        return table

    valued = add_column("worth", rng.random() < 0.3)
    limits = {}
    for number in range(rng.randint(1, 4)):
        weight = rng.choice([None, f"w{number}", f"w{number}", "worth"])
        table = catalogue if weight is None else valued if weight == "worth" else add_column(weight, rng.random() < 0.3)
        keys = rng.choice([[], [], [], ["shelf"], ["aisle"], ["brand"], ["aisle", "brand"]])
        together = selection or (shared and number % 2 == 0)
        if together and rng.random() < 0.2:
            keys = ["item"]
        sides = rng.choice([["max"], ["max"], ["max"], ["min"], ["min", "max"]])
        by_user = not together and rng.random() < 0.6
        for owner_key in {
            tuple(row[key] for key in (["user"] if by_user else keys)): 0 for row in (people if by_user else catalogue)
        }:
            # Bounds are sums of some weights, so that exact fits and near misses are common.
            pool = [exact(row[weight] if weight else 1) for row in table]
            most = max(2, items // (5 if keys else 2))
            low, high = sorted(sum(rng.sample(pool, min(rng.randint(least, most), len(pool)))) for least in (0, 1))
            if keys and rng.random() < 0.7:
                low = min(low, 0)
            for row in people if by_user else catalogue:
                if tuple(row[key] for key in (["user"] if by_user else keys)) == owner_key:
                    row[f"min{number}"], row[f"max{number}"] = (float(f"{float(x):.15g}") for x in (low, high))
        bounds = (f"{side}{number}" if side in sides else None for side in ("min", "max"))
        limits[f"limit{number}"] = (weight, keys if together else ["user", *keys], *bounds)
    return Problem(catalogue, people, scores, limits, selection)
