"""The instances of Jooken, Leyman and De Causmaecker, measured as the other knapsacks are. What matters here is how
many each solver proves.
"""

from collections.abc import Iterator
from dataclasses import replace

from optrec.bench import published
from optrec.bench.records import Row
from optrec.bench.setting import Setting


def rows(setting: Setting) -> Iterator[Row]:
    limit, problems = setting.pick(0.1, 1, 10), published.problems(setting, "knapsack", "jooken")
    contests = [published.contest(problem, limit, one_limit=True) for problem in problems]
    yield replace(published.summed("jooken", contests), note=f"{limit} s for each")
