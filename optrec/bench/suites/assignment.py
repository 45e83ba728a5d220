"""The generalised assignment problems of Beasley's OR-Library, as users who share limits. Times are totals for a file.
optrec gives problems this small to HiGHS, so the ratio shows what its own steps and its exact check add.
"""

from collections.abc import Iterator
from itertools import groupby

from optrec.bench import published
from optrec.bench.records import Row
from optrec.bench.setting import Setting


def rows(setting: Setting) -> Iterator[Row]:
    for family, members in groupby(published.problems(setting, "gap", "orlib_gap"), key=lambda problem: problem.family):
        yield published.summed(family, [published.contest(problem, 60) for problem in members])
