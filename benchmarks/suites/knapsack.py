"""Total times for each family: kplib and Pisinger's sets, or without them one synthetic instance of each of Pisinger's
classes. The peers are HiGHS and, for each instance, the fastest of OR-Tools' knapsack solvers. A peer with no proof,
or with a proof that the listed optimum refutes, is counted at the time limit.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from benchmarks import listed_optima
from benchmarks.records import Finding
from benchmarks.setting import Setting
from benchmarks.write_up import duration, remark
from optrec import Model, synthetic


def rows(setting: Setting) -> Iterator[Finding]:
    limit = setting.pick(0.1, 0.2, 1.5)
    everything = []
    listed = setting.folder("public")
    problems = listed_optima.problems(setting, "knapsack", "kplib", "pisinger_cauca") if listed else _synthetic(setting)
    for family, members in groupby(problems, key=lambda problem: problem.family):
        contests = [listed_optima.contest(problem, limit, one_limit=True) for problem in members]
        everything += contests
        yield listed_optima.summed(family, contests)
    yield replace(listed_optima.summed("all", everything), is_total=True)
    slowest = duration(max(ours.seconds for ours, *_ in everything))
    source = "published" if listed else "synthetic"
    yield remark(f"The time limit is {limit} s. The slowest of {len(everything)} {source} instances took {slowest}.")


def _synthetic(setting: Setting) -> Iterator[listed_optima.ListedProblem]:
    for kind in synthetic.KNAPSACK_CLASSES:
        instance, capital = synthetic.knapsack(kind, setting.pick(12, 1_000, 10_000))
        yield listed_optima.ListedProblem(kind, instance, Model.load("selection", capital=capital))
