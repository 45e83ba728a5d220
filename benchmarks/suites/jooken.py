"""The instances of Jooken, Leyman and De Causmaecker, measured as the other knapsacks are. What matters here is how
many each solver proves.
"""

from collections.abc import Iterator
from dataclasses import replace

from benchmarks import listed_optima
from benchmarks.records import Row
from benchmarks.setting import Setting


def rows(setting: Setting) -> Iterator[Row]:
    limit = setting.pick(0.1, 1, 10)
    problems = listed_optima.problems(setting, "knapsack", "jooken")
    contests = [listed_optima.contest(problem, limit, one_limit=True) for problem in problems]
    yield replace(listed_optima.summed("jooken", contests), note=f"{limit} s for each")
