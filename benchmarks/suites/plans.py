"""Synthetic buying plans with thousands of groups that bind, or with big-M rows. optrec has no options, and HiGHS gets
the whole problem and a time limit. The better answer wins, and the note has both times.
"""

from collections.abc import Iterator
from functools import partial

import optrec
from benchmarks.meter import measured
from benchmarks.peers.mip_peers import HIGHS
from benchmarks.records import Entry, Row, whole
from benchmarks.setting import Setting
from benchmarks.write_up import duration
from optrec import synthetic
from optrec.model.scope import Scope
from optrec.program.matrix import flatten
from optrec.solving.pipeline import bind
from optrec.solving.problem import Problem

_FAMILIES = ("supplier-fees-by-big-m", "order-sizes", "crossed-caps", "stores")


def rows(setting: Setting) -> Iterator[Row]:
    limit = setting.pick(1, 30, 30)
    for products in setting.pick([20], [5_000], [5_000, 20_000]):
        for family in _FAMILIES:
            instance, model = bind(synthetic.PLANS[family](products, 1), None)
            result, cost = measured(partial(optrec.solve, instance, model, threads=1))
            program = Problem.of(Scope(instance, model)).program
            plain = HIGHS.run({0: flatten(program if program.single_block else program.merged())}, limit)
            note = f"optrec {duration(cost.seconds)}, HiGHS {duration(plain.seconds)}"
            ours = Entry("optrec", cost, whole(result.summary))
            yield Row(f"{family}, {products:,} products", ours, [plain], note, by_objective=True)
