"""Beasley's multidimensional knapsacks, beside HiGHS with the same time. Few can be proven, so the better answer wins.
The note has the mean distance from the best known value.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from benchmarks import listed_optima
from benchmarks.records import Entry, Row
from benchmarks.setting import Setting


def rows(setting: Setting) -> Iterator[Row]:
    limit = setting.pick(0.1, 1, 10)
    problems = listed_optima.problems(setting, "mknap", "orlib_mknap")
    for family, members in groupby(problems, key=lambda problem: problem.family):
        row = listed_optima.summed(family, [listed_optima.contest(problem, limit) for problem in members])
        *solvers, listed = row.entries
        distances = ", ".join(f"{entry.name} {_distance(entry, listed):.4%}" for entry in solvers)
        yield replace(row, note=f"after {limit} s: {distances}", by_objective=True)


def _distance(entry: Entry, listed: Entry) -> float:
    shortfall = 1 - entry.answers["objective"].clip(lower=0) / listed.answers["objective"]
    return round(float(shortfall.mean()), 9) + 0.0  # adding zero turns -0.0 into 0.0
