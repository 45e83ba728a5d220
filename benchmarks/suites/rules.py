"""Each case adds one rule to `ten-slots`, and then to `variety`. Times are for one user. optrec solves every user, and
the peers a sample, each stopped at 1 s. Their models are written by hand, with a row for each member of an indicator,
an assignment for positions, and one solve with a prohibitive penalty for a priority. The note has the median time of a
`Recommender` call.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import optrec
from benchmarks import shop_cases
from benchmarks.meter import timed
from benchmarks.peers.mip_peers import CP_SAT, HIGHS
from benchmarks.peers.peer import run_installed
from benchmarks.peers.slate_models import SLOTS, SlateModel
from benchmarks.records import Finding, Row
from benchmarks.setting import Setting
from benchmarks.write_up import duration, remark
from optrec import Instance, Model, Recommender

YARDSTICK = (HIGHS.name, CP_SAT.name)
_POSITIONS = [1, 0.85, 0.72, 0.61, 0.52, 0.44, 0.38, 0.32, 0.27, 0.23]
_PROHIBITIVE = 10
"""No slate is worth more than this."""


class RuleCase(NamedTuple):
    keys: dict[str, Any]
    """Of optrec's model."""
    by_hand: Callable[[SlateModel], SlateModel]


def _limit(name: str, *per: str, **keys: Any) -> dict[str, Any]:
    return {"limits": {name: {"per": ["user", *per], **keys}}}


def _term(value: str, *per: str) -> dict[str, Any]:
    return {"terms": {"fees": {"per": ["user", *per], "value": value}}}


RULES = {
    "at least 8 makers": RuleCase(
        _limit("makers", distinct="maker", min=8), lambda slate: slate.at_least_distinct("maker", 8)
    ),
    "at most 3 makers": RuleCase(
        _limit("makers", distinct="maker", max=3), lambda slate: slate.at_most_distinct("maker", 3)
    ),
    "budget with a penalty": RuleCase(
        _limit("budget", sum="price", max="budget", penalty=0.05), lambda slate: slate.soft_budget(0.05)
    ),
    "budget with a priority": RuleCase(
        _limit("budget", sum="price", max="budget", priority=1), lambda slate: slate.soft_budget(100 * _PROHIBITIVE)
    ),
    "one a category, with a penalty": RuleCase(
        _limit("single", "category", max=1, penalty=0.05), lambda slate: slate.soft_cap("category", 1, 0.05)
    ),
    "one a category, with a priority": RuleCase(
        _limit("single", "category", max=1, priority=1), lambda slate: slate.soft_cap("category", 1, _PROHIBITIVE)
    ),
    "ten positions": RuleCase({"positions": _POSITIONS}, lambda slate: slate.positions(_POSITIONS)),
    "a fee for each maker": RuleCase(_term("-0.05 * (picked(1) > 0)", "maker"), lambda slate: slate.fee("maker", 0.05)),
    "a fee for each department": RuleCase(
        _term("-0.1 * (picked(1) > 0)", "department"), lambda slate: slate.fee("department", 0.1)
    ),
    "free shipping from 25": RuleCase(_term("-0.3 * (picked(price) < 25)"), lambda slate: slate.shipping(0.3, 25)),
    "free shipping from 5 in each department": RuleCase(
        _term("-0.1 * (0 < picked(price) < 5)", "department"), lambda slate: slate.shipping_by("department", 0.1, 5)
    ),
}


def rows(setting: Setting) -> Iterator[Finding]:
    source, shop = _shop(setting)
    users = shop_cases.spread(len(shop.tables["users"]), setting.pick(1, 8, 80))
    yield remark(f"The shop is the {source} {shop}. The sample is {len(users)}.")
    candidates = {user: candidates_of(shop, user) for user in users}
    largest_profit = float(abs(shop.tables["items"].numbers("profit")).max())
    for has_variety in setting.pick([False], [False], [False, True]):
        for name, rule in RULES.items():
            model = model_of(rule, has_variety=has_variety)
            problems = {}
            for user in users:
                slate = SlateModel(candidates[user], largest_profit)
                problems[user] = rule.by_hand(slate.cap("category", 2) if has_variety else slate).matrix()
            ours = shop_cases.solved(shop, model, repeats=setting.pick(1, 3, 7))
            case = f"{'variety' if has_variety else 'ten-slots'}, {name}"
            yield Row(case, ours, run_installed(problems, 1, HIGHS, CP_SAT), _request_time(shop, model, users))


def model_of(rule: RuleCase, *, has_variety: bool) -> Model:
    model = Model.define(extends="win-win", **rule.keys).set(slots=SLOTS)
    return model.limit("variety", per=["user", "category"], max=2) if has_variety else model


def candidates_of(shop: Instance, user: int) -> pd.DataFrame:
    """The columns that the hand-written models use."""
    items, users, scores = (shop.tables[name] for name in ("items", "users", "scores"))
    lines = slice(shop.offsets[user], shop.offsets[user + 1])
    item = shop.item[lines]
    return pd.DataFrame(
        {"score": scores.numbers("score")[lines]}
        | {name: items.numbers(name)[item] for name in ("price", "profit")}
        | {name: items.labels(name)[0][item] for name in ("category", "department", "maker")}
        | {name: users.numbers(name)[user] for name in ("budget", "satisfaction")}
    )


def _shop(setting: Setting) -> tuple[str, Instance]:
    if folder := setting.folder("grocery"):
        return "grocery", optrec.read(folder)
    items, users, scores = shop_cases.tables(setting.pick(60, 2_000, 2_000), setting.pick(40, 200, 200))
    return "synthetic", Instance(items, users, scores)


def _request_time(shop: Instance, model: Model, users: list[int]) -> str:
    recommend = Recommender(shop, model)
    calls = [shop_cases.request(recommend, shop, model, user) for user in users]
    calls[0]()
    return f"a request takes {duration(float(np.median([timed(call)[1] for call in calls])))}"
