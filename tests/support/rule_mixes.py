"""Random small problems that mix every kind of limit and term, and their answers by brute force in exact fractions.

It shares no code with optrec.
"""

import itertools
import random
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import pandas as pd

import optrec
from tests.support.truth import exact

TERMS = {
    "-{a} * (picked(1) > 0)": lambda count, total, a, b: -a * (count > 0),
    "{a} * (picked(1) >= 2)": lambda count, total, a, b: a * (count >= 2),
    "-{a} * (0 < picked(w) < {b})": lambda count, total, a, b: -a * (0 < total < b),
    "{a} * (picked(w) >= {b}) - {a} * (picked(1) > 0)": lambda count, total, a, b: a * (total >= b) - a * (count > 0),
    "-{a} * ({b} < picked(w))": lambda count, total, a, b: -a * (b < total),
    "if(picked(w) == {b} or picked(w) <= 0, {a}, 1)": lambda count, total, a, b: a if total == b or total <= 0 else 1,
    "{a} * min(picked(w), {b})": lambda count, total, a, b: a * min(total, b),
    "min(3 * picked(1), picked(1) + {a}, 7.5)": lambda count, total, a, b: min(3 * count, count + a, Fraction(15, 2)),
    "-abs(picked(w) - {b}) / 2": lambda count, total, a, b: -abs(total - b) / 2,
    "picked(1) - {a} * max(picked(w) - {b}, 0)": lambda count, total, a, b: count - a * max(total - b, 0),
}
"""Each with its value for a group's count and its total of `w`."""


@dataclass
class Mix:
    items: list
    users: list
    """Empty for a selection."""
    scores: list
    keys: dict
    """Of the model. Bounds, penalties and the like are numbers or the names of columns."""
    terms: dict
    """name: (per, form, a, b)"""

    def instance(self):
        tables = [self.items, self.users, self.scores] if self.users else [self.items]
        return optrec.Instance(*map(pd.DataFrame, tables))

    def model(self):
        terms = {name: {"per": per, "value": form.format(a=a, b=b)} for name, (per, form, a, b) in self.terms.items()}
        return optrec.Model.define(**self.keys, terms=terms)

    @cached_property
    def best(self):
        """The least misses by priority and then the best objective, or None if nobody can be served."""
        slates = {user.get("user"): self.slates(user) for user in self.users or [{}]}
        served = [user for user in self.users or [{}] if slates[user.get("user")]]
        plans = itertools.product(*(slates[user.get("user")] for user in served))
        grades = (self.grade(sum(plan, ()), served) for plan in plans) if served else ()
        return max(filter(None, grades), default=None)

    def rows(self, user):
        if not self.users:
            return self.items
        items = {item["item"]: item for item in self.items}
        return [user | items[row["item"]] | row for row in self.scores if row["user"] == user["user"]]

    def grade(self, picks, served, *, shared=True):
        """For (row, quantity) pairs: the negated misses of priorities 1 and 2, and the objective; or None."""
        misses = {1: 0, 2: 0}
        objective = 0
        for user in served:
            values = sorted(
                (exact(row["worth"]) * n for row, n in picks if row.get("user") == user.get("user")), reverse=True
            )
            weights = self.keys.get("positions", [1] * len(values))
            if len(values) > len(weights):
                return None
            objective += sum(exact(weight) * value for weight, value in zip(weights, values, strict=False))
        for limit in self.keys["limits"].values():
            for example, members in self._groups(limit["per"], picks, served, shared):
                miss = _miss(limit, example, members)
                if "penalty" in limit:
                    objective -= _number(limit["penalty"], example) * miss
                elif "priority" in limit:
                    misses[limit["priority"]] -= miss
                elif miss:
                    return None
        for per, form, a, b in self.terms.values():
            for example, members in self._groups(per, picks, served, shared):
                count = sum(n for _, n in members)
                total = sum(exact(row["w"]) * n for row, n in members)
                objective += TERMS[form](count, Fraction(total), _number(a, example), _number(b, example))
        return misses[1], misses[2], objective

    def grade_of(self, result):
        """What brute force makes of a result's picks."""
        served, picks = self.plan_of(result)
        return self.grade(picks, served)

    def plan_of(self, result):
        """The served users, and the picks as (row, quantity) pairs."""
        served = [
            user
            for user, status in zip(self.users or [{}], result.outcomes["status"], strict=True)
            if status != "infeasible"
        ]
        rows = {(row.get("user"), row["item"]): row for user in served for row in self.rows(user)}
        picks = [(rows[pick.get("user"), pick["item"]], pick["quantity"]) for pick in result.picks.to_dict("records")]
        return served, picks

    def slates(self, user):
        rows = self.rows(user)
        quantities = [range(0, row["units"] + 1, row["case"] if "pack" in self.keys else 1) for row in rows]
        every = (tuple((row, n) for row, n in zip(rows, x, strict=True) if n) for x in itertools.product(*quantities))
        return [picks for picks in every if self.grade(picks, [user], shared=False)]

    def _groups(self, per, picks, served, shared):
        """Each group, empty ones too, as a row that has its columns and as its picks."""
        if self.users and "user" not in per and not shared:
            return
        pairs = [user | item for user in served for item in self.items]
        for key, example in {tuple(pair[name] for name in per): pair for pair in pairs}.items():
            if None not in key:
                yield example, [(row, n) for row, n in picks if tuple(row[name] for name in per) == key]


def _number(given, row):
    return exact(row[given] if isinstance(given, str) else given)


def _miss(limit, example, members):
    if "distinct" in limit:
        used = len({row[limit["distinct"]] for row, _ in members} - {None})
    else:
        used = sum(_number(limit["sum"], row) * n for row, n in members)
    over = used - _number(limit["max"], example) if "max" in limit else 0
    is_exempt = limit.get("or_none") and not members
    under = _number(limit["min"], example) - used if "min" in limit and not is_exempt else 0
    return max(over, under, 0)


def random_mix(seed, *, one_slate=False):
    """With `one_slate`, one user has more candidates and shares nothing, and there are no packs."""
    rng = random.Random(seed)
    users = [{"user": name} for name in "ab"[: rng.choice([0, 1, 2, 2])]]
    several = rng.random() < 0.35
    count = (3 if several else 4) if len(users) == 2 else (4 if several else 6)
    if one_slate:
        users = [{"user": "a"}]
        count = 4 if several else 7
    weights = rng.choice(
        [lambda: rng.randint(0, 4), lambda: rng.randint(1, 900) / 100, lambda: rng.randint(-3, 6), _long(rng)]
    )
    values = rng.choice([lambda: rng.randint(1, 9), lambda: rng.randint(-300, 900) / 100, _long(rng)])
    items = [
        {
            "item": f"i{number}",
            "aisle": f"a{number % 2}",
            "brand": rng.choice(["x", "y", "z", None]) if number else "x",
            "units": rng.choice([1, 2, 4]) if several else 1,
            "case": rng.choice([1, 2]),
            "w": weights(),
            "worth": values(),
        }
        for number in range(count)
    ]
    scores = [
        {"user": user["user"], "item": item["item"], "score": 1.0, "worth": values()}
        for user in users
        for item in items
        if item is items[0] or rng.random() < 0.85
    ]

    def per():
        owner = ["user"] if users and (one_slate or rng.random() < 0.65) else []
        return owner + rng.choice([[], [], ["aisle"], ["brand"], ["item"]])

    def by_group(keys, draw):
        """One number, or a column that is the same throughout each group."""
        if not keys or rng.random() < 0.5:
            return draw()
        key = rng.choice(keys)
        table = users if key == "user" else items
        name = f"c{rng.randrange(10**9)}"
        numbers = {row[key]: None if row[key] is None else draw() for row in table}
        for row in table:
            row[name] = numbers[row[key]]
        return name

    def some_weight():
        """A sum of weights, so that exact fits are common."""
        return float(f"{float(sum(exact(item['w']) for item in rng.sample(items, rng.randint(1, 2)))):.12g}")

    limits = {}
    for number in range(rng.randint(0, 3)):
        limit = rng.choice([{"sum": 1}, {"sum": "w"}, {"distinct": "brand"}]) | {"per": per()}
        draw = some_weight if limit.get("sum") == "w" else lambda: rng.choice([0, 1, 1, 2, 2, 2.5, 3])
        side = rng.choice(["min", "max", "both"])
        if side == "both":
            limit["min"], limit["max"] = sorted([draw(), draw()])
        else:
            limit[side] = by_group(limit["per"], draw)
        if "min" in limit and rng.random() < 0.4:
            limit["or_none"] = True
        price = by_group(limit["per"], lambda: rng.choice([0, 0.5, 2, 7]))
        limits[f"limit{number}"] = limit | rng.choice([{}, {"penalty": price}, {"priority": rng.randint(1, 2)}])
    terms = {}
    for number in range(rng.choice([0, 1, 1, 2])):
        keys = per()
        terms[f"term{number}"] = (
            keys,
            rng.choice(list(TERMS)),
            by_group(keys, lambda: rng.choice([0, 1.5, 4])),
            by_group(keys, some_weight),
        )
    keys = {"maximize": "worth", "copies": "units", "candidates": "scores" if users else "items", "limits": limits}
    if several and not one_slate and rng.random() < 0.5:
        keys["pack"] = "case"
    if rng.random() < 0.25 and not (one_slate and several):
        keys["positions"] = rng.choice([[1, 0.5], [1, 0.8, 0.8], [2, 1, 0]])
    return Mix(items, users, scores, keys, terms)


def _long(rng):
    return lambda: float(f"{5 * rng.random() ** 2:.12g}")
