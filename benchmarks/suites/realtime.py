"""The median time of one `Recommender` call, from ids and scores to a checked slate, beside the peers' median solver
time. All the medians are over the same sample of users; the note has optrec's figures for more of them.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from benchmarks import shop_cases
from benchmarks.meter import measured, timed
from benchmarks.peers.mip_peers import CP_SAT, HIGHS
from benchmarks.records import Entry, ObjectiveAndBound, Row, answers
from benchmarks.setting import Setting
from benchmarks.write_up import duration
from optrec import Recommender, Slate

YARDSTICK = (HIGHS.name,)


def rows(setting: Setting) -> Iterator[Row]:
    _, shop, models, _ = shop_cases.per_user(setting)
    users = shop_cases.spread(len(shop.tables["users"]), setting.pick(5, 200, 1_000))
    places = shop_cases.spread(len(users), setting.pick(1, 7, 50))
    for case, model in models.items():
        recommend = Recommender(shop, model)
        calls = [shop_cases.request(recommend, shop, model, user) for user in users]
        calls[0]()
        runs, cost = measured(partial(_timed_each, calls))
        seconds = np.array([took for _, took in runs])
        found = answers((_answer(slate) for slate, _ in runs), users)
        ours = Entry("optrec", cost._replace(seconds=float(np.median(seconds[places]))), found)
        problems = shop_cases.sample(shop, model, [users[at] for at in places])
        peers = [peer.run(problems, 10, np.median) for peer in (HIGHS, CP_SAT) if peer.installed]
        median, slow = map(duration, np.percentile(seconds, [50, 99]))
        yield Row(case, ours, peers, f"{len(users):,} users: median {median}, 99th percentile {slow}")


def _timed_each(calls: list[Callable[[], Slate]]) -> list[tuple[Slate, float]]:
    return [timed(call) for call in calls]


def _answer(slate: Slate) -> ObjectiveAndBound:
    objective = -math.inf if slate.objective is None else slate.objective
    return ObjectiveAndBound(objective, objective if slate.status in ("optimal", "infeasible") else math.inf)
