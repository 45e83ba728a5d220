"""Item cosine with 100 neighbours, and the top 200 for every user, beside `implicit` on the same threads. optrec starts
from receipts and ends with a table of ids; `implicit` starts from a sparse matrix and ends with arrays. The answers
are not compared here: the tests check that the similarities are the same.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks import optional
from benchmarks.complete_journey import journey, quiet_implicit
from benchmarks.meter import measured
from benchmarks.records import Entry, Row
from benchmarks.setting import Setting
from optrec import Receipts, Scorer, synthetic
from optrec.core.errors import counted
from optrec.effort import thread_count

_SMALL = (2_000, 1_000, 100_000)
_LARGE = (100_000, 20_000, 3_000_000)
"""Users, items and lines."""


def rows(setting: Setting) -> Iterator[Row]:
    for turn in _turns(Receipts(synthetic.receipts().lines)).values():
        turn(1)  # compiles the kernels, and loads the library
    for name, receipts in _sources(setting):
        for threads in range(1, min(thread_count(), 2) + 1):
            turns = _turns(receipts)
            repeats = setting.pick(0, 1, 3)
            ours, *peers = (Entry(who, measured(partial(turn, threads), repeats)[1]) for who, turn in turns.items())
            yield Row(f"{name}, {counted(threads, 'thread')}", ours, peers)


def _sources(setting: Setting) -> Iterator[tuple[str, Receipts]]:
    for shape in setting.pick([(200, 300, 5_000)], [_SMALL], [_SMALL, _LARGE]):
        yield f"synthetic, {shape[0]:,} users", Receipts(synthetic.receipts(*shape).lines)
    if setting.size == "full":
        yield "Complete Journey", Receipts(journey("transactions"))


def _turns(receipts: Receipts) -> dict[str, partial[None]]:
    sales = receipts.sales
    turns = {"optrec": partial(_ours, receipts)}
    if optional.has("implicit"):
        turns["implicit"] = partial(_theirs, sparse.csr_matrix((np.ones(len(sales)), (sales.user, sales.item))).sign())
    return turns


def _ours(receipts: Receipts, threads: int) -> None:
    Scorer("item-cosine", calibrate=False, threads=threads).fit(receipts).score()


@quiet_implicit()
def _theirs(weights: Any, threads: int) -> None:
    from implicit.nearest_neighbours import CosineRecommender

    model = CosineRecommender(K=101, num_threads=threads)  # it counts an item among its own neighbours
    model.fit(weights, show_progress=False)
    model.recommend(np.arange(weights.shape[0]), weights, N=200)
