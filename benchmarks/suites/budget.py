"""The slate cases that are plain knapsacks, beside each of the three exact algorithms in OR-Tools' knapsack solver.
Times are for one user. The peers solve a sample, from lists of integers that are made for them.
"""

from collections.abc import Iterator

import numpy as np

from benchmarks import shop_cases
from benchmarks.peers.knapsack_peers import DEDICATED
from benchmarks.peers.peer import run_installed
from benchmarks.records import Row
from benchmarks.setting import Setting, require

_CASES = ("category-margins", "max-profit", "win-win")


def rows(setting: Setting) -> Iterator[Row]:
    require("ortools")
    _, shop, models, _ = shop_cases.per_user(setting)
    for case in _CASES:
        ours = shop_cases.solved(shop, models[case], repeats=5)
        problems = shop_cases.sample(shop, models[case], shop_cases.spread(len(ours.answers), setting.pick(3, 40, 500)))
        # A knapsack solver has no way to say that a user can afford nothing.
        problems = {user: matrix for user, matrix in problems.items() if np.any(matrix.value > 0)}
        yield Row(case, ours, run_installed(problems, setting.pick(0.1, 0.1, 1), *DEDICATED))
