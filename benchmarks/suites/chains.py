"""Synthetic plans in which users share 0/1 decisions: the range of a chain, and which offers of a campaign run. HiGHS
gets two hand-written models, a tight one and a compact one, and 60 seconds for each. Its time is that to come within
0.05% of the better of its two last answers, or the whole limit if it has none that earns anything. optrec has no
options, and its time is that of the whole solve. Times are CPU seconds on one thread.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial

import optrec
from benchmarks.meter import Cost
from benchmarks.peers import shared_models
from benchmarks.peers.buying_models import HandModel
from benchmarks.records import Entry, ObjectiveAndBound, Row, answers, whole
from benchmarks.setting import Setting
from optrec import Instance, synthetic

_NEAR = 5e-4


def rows(setting: Setting) -> Iterator[Row]:
    limit = setting.pick(2, 60, 60)
    stores, products = setting.pick((3, 20), (50, 300), (50, 300))
    customers = setting.pick(30, 60_000, 60_000)
    if setting.size != "tiny":
        optrec.solve(synthetic.chain(4, 300), threads=1)  # loads the kernels
    chain = synthetic.chain(stores, products, seed=2)
    yield _row(f"{stores} stores, {products} products", chain, shared_models.chain, limit)
    campaign = synthetic.campaign(customers, seed=2)
    yield _row(f"{customers:,} customers, 12 offers, 3 channels", campaign, shared_models.campaign, limit)


def _row(case: str, instance: Instance, build: Callable[..., HandModel], limit: float) -> Row:
    start = time.process_time()
    result = optrec.solve(instance, threads=1)
    ours = Entry("optrec", Cost(time.process_time() - start), whole(result.summary))
    traces = [shared_models.run(partial(build, instance, tight=tight), limit) for tight in (True, False)]
    best = max(trace.answer.objective for trace in traces)
    bound = min(trace.answer.bound for trace in traces)
    seconds = min(trace.seconds_to(best * (1 - _NEAR)) for trace in traces) if best > 0 else limit
    note = f"optrec {result.objective:,.0f}, HiGHS {f'{best:,.0f}' if best > 0 else 'nothing'}"
    return Row(case, ours, [Entry("HiGHS", Cost(seconds), answers([ObjectiveAndBound(best, bound)]))], note)
