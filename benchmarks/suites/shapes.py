"""The eight slate models on synthetic shops, measured as the slates are. These shops have only 16 categories."""

from collections.abc import Iterator

from benchmarks import shop_cases
from benchmarks.peers.mip_peers import CP_SAT, HIGHS
from benchmarks.records import Row
from benchmarks.setting import Setting
from benchmarks.suites.slates import compare
from optrec import Instance

_SHAPES = ((2_000, 30, 30), (2_000, 200, 30), (2_000, 200, 150), (400, 1_000, 100))
"""Users, candidates and the median budget."""


def rows(setting: Setting) -> Iterator[Row]:
    for users, candidates, budget in _SHAPES[: setting.pick(1, 4, 4)]:
        shop = Instance(*shop_cases.tables(setting.pick(60, users, users), candidates, budget))
        for name, model in shop_cases.common_models().items():
            case = f"{name}, {candidates:,} candidates, budget {budget}"
            yield compare(case, shop, model, setting.pick(1, 3, 12), HIGHS, CP_SAT)
