"""Synthetic products with demands, beside a greedy plan in pandas: sort by margin over cost, and take a cumulative sum.
pandas heeds only the capital and proves nothing, so it is the time to stay near.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import pandas as pd

import optrec
from benchmarks.meter import measured
from benchmarks.records import Entry, Finding, ObjectiveAndBound, Row, answers, whole
from benchmarks.setting import Setting
from benchmarks.write_up import duration, remark
from optrec import Instance, Model, synthetic


def rows(setting: Setting) -> Iterator[Finding]:
    products = setting.pick(3_000, 200_000, 1_000_000)
    repeats = setting.pick(1, 3, 5)
    items = synthetic.catalogue(products, seed=1)[["cost", "profit", "demand", "space", "weight", "price"]]
    items["item"] = range(products)

    def share(numbers: Any, part: float) -> float:
        return round(float((numbers * items["demand"]).sum() * part), 2)

    capital = share(items["cost"], 0.3)
    one = Model.load("selection", capital=capital)
    five = (
        one.limit("space", sum="space", max=share(items["space"], 0.22))
        .limit("weight", sum="weight", max=share(items["weight"], 0.22))
        .limit("handling", max=share(1, 0.27))
        .limit("insured", sum="price * (price > 5)", max=share(items["price"] * (items["price"] > 5), 0.3))
    )
    instance, built = measured(partial(Instance, items))
    yield remark(f"The {instance} took {duration(built.seconds)} to build.")
    for case, model in (("one limit", one), ("five limits", five)):
        result, ours = measured(partial(optrec.solve, instance, model, threads=1), repeats)
        plan, theirs = measured(partial(_greedy, items[["item", "cost", "profit", "demand"]], capital), repeats)
        found = answers([ObjectiveAndBound(plan["profit"] @ plan["demand"])] if model is one else [])
        gain = result.summary["objective"] / result.summary["greedy"] - 1
        note = f"{gain:.3%} better than greedy under the same limits"
        yield Row(case, Entry("optrec", ours, whole(result.summary)), [Entry("pandas greedy", theirs, found)], note)


def _greedy(items: pd.DataFrame, capital: float) -> pd.DataFrame:
    ranked = items.assign(ratio=items["profit"] / items["cost"]).sort_values("ratio", ascending=False)
    return ranked[(ranked["cost"] * ranked["demand"]).cumsum() <= capital]
