"""Synthetic buying plans with suppliers, and published facility location problems as `shopbot` lists. HiGHS gets a
hand-written model. For a plan, its time is that to come within 0.05% of its own answer after 60 seconds, with the
better of two models. For a published problem it is that to find the optimum, or else its limit of 20 seconds. optrec
has no options, and its time is that of the whole solve. Times are CPU seconds on one thread.
"""

import gzip
import time
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

import optrec
from benchmarks.meter import Cost
from benchmarks.peers import buying_models
from benchmarks.records import Entry, ObjectiveAndBound, Row, answers, whole
from benchmarks.setting import Setting
from optrec import Instance, synthetic

FAMILIES = ("supplier-fees", "least-orders", "case-packs", "uncertain-demand")
_NEAR = 5e-4
_LISTED_WITHIN = 0.002
"""The listed optima are cut to three decimals."""


def rows(setting: Setting) -> Iterator[Row]:
    limit = setting.pick(1, 60, 60)
    products = setting.pick(30, 5_000, 5_000)
    for family in FAMILIES:
        seeds = 1 if family == "uncertain-demand" else setting.pick(1, 1, 3)  # on that one, HiGHS takes all its time
        for seed in range(2, 2 + seeds):
            yield _plan(f"{family}, seed {seed}", synthetic.PLANS[family](products, seed), limit)
    if folder := setting.folder("public/ufl"):
        listing = pd.read_csv(folder / "optima.csv").head(setting.pick(1, 100, 100))
        for name, optimum in zip(listing["instance"], listing["optimum"], strict=True):
            yield _published(name, _read(folder / f"{name}.txt.gz", setting.scratch), -optimum, limit / 3)


def _plan(case: str, instance: Instance, limit: float) -> Row:
    ours = _ours(instance)
    strong = buying_models.plan(instance, row_for_each_product=True).run(limit)
    target = strong.answer.objective - _NEAR * abs(strong.answer.objective)
    seconds = min(strong.seconds_to(target), limit)
    seconds = min(seconds, buying_models.plan(instance, row_for_each_product=False).run(seconds).seconds_to(target))
    note = f"optrec {ours.answers['objective'][0]:,.2f}, HiGHS {strong.answer.objective:,.2f}"
    return Row(case, ours, [Entry("HiGHS", Cost(seconds), answers([strong.answer]))], note)


def _published(case: str, instance: Instance, optimum: float, limit: float) -> Row:
    ours = _ours(instance)
    trace = buying_models.facility_location(instance).run(limit)
    seconds = min(trace.seconds_to(optimum - _LISTED_WITHIN), limit)
    listed = Entry("listed", None, answers([ObjectiveAndBound(optimum, optimum)]), rival=False)
    note = f"optrec {-ours.answers['objective'][0]:,.3f}, HiGHS {-trace.answer.objective:,.3f}"
    peers = [Entry("HiGHS", Cost(seconds), answers([trace.answer])), listed]
    return Row(case, ours, peers, note, tolerance=(0.0, _LISTED_WITHIN))


def _ours(instance: Instance) -> Entry:
    optrec.solve(instance, threads=1)  # compiles or loads the kernels that it needs
    start = time.process_time()
    result = optrec.solve(instance, threads=1)
    return Entry("optrec", Cost(time.process_time() - start), whole(result.summary))


def _read(packed: Path, scratch: Path) -> Instance:
    plain = scratch / packed.stem
    plain.write_bytes(gzip.decompress(packed.read_bytes()))
    return optrec.read(plain, format="ufl")
