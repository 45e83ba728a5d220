"""The generalised assignment problems of Beasley's OR-Library, as users who share limits. Times are totals for a file.
optrec gives problems this small to HiGHS, so the ratio shows what its own steps and its exact check add.
"""

from collections.abc import Iterator
from itertools import groupby

from benchmarks import listed_optima
from benchmarks.records import Row
from benchmarks.setting import Setting


def rows(setting: Setting) -> Iterator[Row]:
    problems = listed_optima.problems(setting, "gap", "orlib_gap")
    for family, members in groupby(problems, key=lambda problem: problem.family):
        yield listed_optima.summed(family, [listed_optima.contest(problem, 60) for problem in members])
