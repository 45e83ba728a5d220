"""The shops and models that several suites share, and optrec's timed solve of them."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import optrec
from benchmarks.meter import Cost, measured
from benchmarks.records import Entry, answers_in
from benchmarks.setting import Setting
from optrec import Instance, Model, Recommender, Slate, synthetic
from optrec.model.formulation import formulate
from optrec.model.scope import Scope
from optrec.program.matrix import Matrix, flatten


def tables(users: int, candidates: int = 200, budget: float = 30) -> list[pd.DataFrame]:
    """A synthetic shop's items, users and scores, with the columns that the common models use."""
    shop = synthetic.shop(users, candidates, 10 * candidates, budget=budget, seed=1)
    items, people, scores = (pd.DataFrame(table) for table in (shop.items, shop.users, shop.scores))
    rate = (items["profit"] / items["price"]).groupby(items["category"]).transform("mean").round(2)
    items["profit_by_category"] = (items["price"] * rate).round(2)
    items["profit_flat"] = (items["price"] * 0.3).round(2)
    items["maker"] = np.random.default_rng(1).zipf(1.4, len(items)) % 200
    best = np.sort(scores["score"].to_numpy().reshape(users, candidates), axis=1)[:, -5:]
    people["wanted"] = (0.8 * best.sum(axis=1)).round(3)
    return [items, people, scores]


def variety(**keys: str) -> Model:
    return Model.define(extends="win-win", **keys).set(slots=10).limit("variety", per=["user", "category"], max=2)


def common_models() -> dict[str, Model]:
    house_rules = (
        variety(maximize="score * profit")
        .limit("size", per=["user"], min=6, max=10)
        .limit("department", per=["user", "department"], max=5)
        .limit("maker", per=["user", "maker"], max=3)
        .limit("premium", sum="price >= 3", per=["user"], min=2)
    )
    return {
        "basic": Model.load("basic", slots=5).limit("satisfaction", sum="score", per=["user"], min="wanted"),
        "category-margins": Model.define(extends="max-profit", maximize="profit_by_category"),
        "flat-margin": variety(maximize="profit_flat"),
        "house-rules": house_rules,
        "max-profit": Model.load("max-profit"),
        "ten-slots": Model.load("win-win", slots=10),
        "variety": variety(),
        "win-win": Model.load("win-win"),
    }


def grocery_cases(setting: Setting, *, shared: bool | None = None) -> dict[str, Model]:
    models = {file.stem: Model.load(file) for file in sorted(setting.required("grocery").glob("cases/*.toml"))}
    return {name: model for name, model in models.items() if shared in (None, model.shares_limits)}


def per_user(setting: Setting) -> tuple[str, Instance, dict[str, Model], Cost]:
    """The grocery and its cases, or else a synthetic shop and the common models; and what building it cost."""
    if folder := setting.folder("grocery"):
        shop, cost = measured(partial(optrec.read, folder), repeats=3)
        return "grocery", shop, grocery_cases(setting, shared=False), cost
    frames = tables(setting.pick(60, 2_000, 2_000), setting.pick(20, 200, 200))
    shop, cost = measured(lambda: Instance(*frames), repeats=3)
    return "synthetic", shop, common_models(), cost


def spread(count: int, most: int) -> list[int]:
    """At most `most` positions, evenly spaced from 0 to `count - 1`."""
    return list(np.unique(np.linspace(0, count - 1, most).astype(np.int64)).tolist())


def sample(shop: Instance, model: Model, users: list[int]) -> dict[int, Matrix]:
    """Some users' problems, for the peers."""
    program = formulate(Scope(shop, model))
    return {user: flatten(program.take(np.array([user]))) for user in users}


def solved(shop: Any, model: Model, repeats: int, name: str = "optrec", threads: int = 1, **options: Any) -> Entry:
    """The time is for one user."""
    result, cost = measured(partial(optrec.solve, shop, model, threads=threads, **options), repeats)
    return Entry(name, cost._replace(seconds=cost.seconds / len(result.outcomes)), answers_in(result.outcomes))


def request(recommend: Recommender, shop: Instance, model: Model, user: int) -> Callable[[], Slate]:
    """A call for one user, with the candidates best first, as a recommender lists them."""
    people, scores = shop.tables["users"], shop.tables["scores"]
    lines = np.arange(shop.offsets[user], shop.offsets[user + 1])
    lines = lines[np.argsort(-scores.numbers("score")[lines])]
    own = {key: float(people.numbers(key)[user]) for key in model.names() if key in people and key != "user"}
    return partial(recommend, scores.columns["item"].take(lines).to_pylist(), scores.numbers("score")[lines], **own)
