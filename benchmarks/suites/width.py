"""`optrec.solve` on synthetic shops of many shapes, worst first. Each case says how it differs from 1,000 users with
200 candidates, 10 slots, budgets around 30 and integer ids, under `win-win` with no least score. Times are for one
user; the peers solve a sample. With CSV or Parquet, optrec's time includes reading the files. Wide prices are the
usual ones to the power of 2.5, from cents to thousands. If optrec's time limit strikes, its time is shared among only
the users that it proved.
"""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from pathlib import Path

import pandas as pd

from benchmarks import shop_cases
from benchmarks.meter import Cost
from benchmarks.peers.mip_peers import CP_SAT, HIGHS
from benchmarks.peers.peer import run_installed
from benchmarks.records import Row
from benchmarks.setting import Setting
from optrec import Instance, Model

WORST_FIRST = True


@dataclass(frozen=True)
class ShopShape:
    users: int = 1_000
    candidates: int = 200
    slots: int = 10
    budget: int = 30
    flat_margin: bool = False
    wide_prices: bool = False
    variety: bool = False
    tied_scores: bool = False
    text_ids: bool = False
    csv: bool = False
    parquet: bool = False

    def __str__(self) -> str:
        changed = {key.name: getattr(self, key.name) for key in fields(self) if getattr(self, key.name) != key.default}
        words = (key.replace("_", " ") + ("" if value is True else f" {value:,}") for key, value in changed.items())
        return ", ".join(words) or "the base"


_QUICK = [
    ShopShape(),
    ShopShape(users=1),
    ShopShape(users=20, candidates=50),
    ShopShape(candidates=10),
    ShopShape(users=50, candidates=5_000),
    ShopShape(slots=1),
    ShopShape(slots=100, budget=150),
    ShopShape(budget=3),
    ShopShape(budget=1_000),
    ShopShape(flat_margin=True),
    ShopShape(flat_margin=True, variety=True),
    ShopShape(budget=1_000, wide_prices=True),
    ShopShape(tied_scores=True),
    ShopShape(text_ids=True),
    ShopShape(csv=True),
    ShopShape(parquet=True),
]
_FURTHER = [
    *(ShopShape(users=users) for users in (10, 100, 10_000, 100_000)),
    *(ShopShape(users=1, candidates=candidates) for candidates in (10, 100, 5_000)),
    ShopShape(users=100_000, candidates=10),
    ShopShape(candidates=1_000),
    ShopShape(slots=3),
    ShopShape(slots=30, budget=100, variety=True),
    ShopShape(slots=100, budget=1_000),
    ShopShape(users=200, candidates=5_000, slots=100, budget=300),
    ShopShape(budget=1_000, variety=True),
    ShopShape(slots=3, flat_margin=True),
    ShopShape(budget=100, flat_margin=True),
    ShopShape(slots=20, budget=100, flat_margin=True),
    ShopShape(budget=1_000, wide_prices=True, variety=True),
    ShopShape(budget=1_000, flat_margin=True, wide_prices=True),
    ShopShape(budget=150, flat_margin=True, variety=True),
    ShopShape(slots=100, budget=300, flat_margin=True),
    ShopShape(users=200, candidates=5_000, flat_margin=True, variety=True),
    ShopShape(slots=30, budget=60, tied_scores=True, variety=True),
    ShopShape(users=200, candidates=5_000, tied_scores=True),
    ShopShape(users=20_000, text_ids=True, csv=True),
    ShopShape(users=20_000, text_ids=True, parquet=True),
]


def rows(setting: Setting) -> Iterator[Row]:
    tiny = [
        ShopShape(4, 10, tied_scores=True, text_ids=True, csv=True),
        ShopShape(4, 10, flat_margin=True, parquet=True),
    ]
    limit = setting.pick(2, 2, 20)
    for number, shape in enumerate(setting.pick(tiny, _QUICK, _QUICK + _FURTHER)):
        frames = _tables(shape)
        model = _model(shape)
        shop = Instance(*frames.values())
        source = _written(frames, shape, setting.scratch / str(number)) if shape.csv or shape.parquet else shop
        ours = shop_cases.solved(source, model, setting.pick(0, 1, 3), time_limit=limit)
        if ours.cost and ours.proven < shape.users:
            ours = replace(ours, cost=Cost(ours.seconds * shape.users / max(ours.proven, 1), ours.cost.megabytes))
        problems = shop_cases.sample(shop, model, shop_cases.spread(shape.users, setting.pick(1, 3, 12)))
        yield Row(str(shape), ours, run_installed(problems, limit / 4, HIGHS, CP_SAT))


def _model(shape: ShopShape) -> Model:
    keys = {}
    if shape.flat_margin:
        keys["maximize"] = "profit_flat"
    elif shape.tied_scores:  # ties matter only if nothing else in the objective breaks them
        keys["maximize"] = "score"
    model = shop_cases.variety(**keys) if shape.variety else Model.define(extends="win-win", **keys)
    return model.set(slots=shape.slots, satisfaction=0)


def _tables(shape: ShopShape) -> dict[str, pd.DataFrame]:
    items, people, scores = shop_cases.tables(shape.users, shape.candidates, shape.budget)
    if shape.wide_prices:
        dearer = items["price"] ** 1.5
        for name in ("price", "profit", "profit_flat"):
            items[name] = (items[name] * dearer).round(2)
    if shape.tied_scores:
        scores["score"] = scores["score"].round(1)
    for key, table in (("item", items), ("user", people)):
        known = pd.Index(table[key])
        labels = "https://shop.example/" + known if shape.text_ids else pd.RangeIndex(len(known))
        table[key] = labels
        scores[key] = labels.take(known.get_indexer(pd.Index(scores[key])))
    return {"items": items, "users": people, "scores": scores}


def _written(frames: dict[str, pd.DataFrame], shape: ShopShape, folder: Path) -> Path:
    folder.mkdir()
    for name, frame in frames.items():
        if shape.csv:
            frame.to_csv(folder / f"{name}.csv", index=False)
        else:
            frame.to_parquet(folder / f"{name}.parquet")
    return folder
