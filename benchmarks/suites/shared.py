"""Campaigns in which users share stock, a spending cap or a promised exposure. HiGHS solves only the linear relaxation,
which gives a bound and no plan. Minimum-cost flow is exact, but fits only the case without budgets.
"""

from collections.abc import Iterator
from functools import partial

import optrec
from benchmarks import optional, shop_cases
from benchmarks.meter import measured
from benchmarks.peers.flow import as_flow
from benchmarks.peers.mip_peers import RELAXATION
from benchmarks.records import Entry, Finding, Row, whole
from benchmarks.setting import Setting
from benchmarks.write_up import remark
from optrec import Instance, Model
from optrec.model.formulation import formulate
from optrec.model.scope import Scope
from optrec.program.matrix import flatten


def rows(setting: Setting) -> Iterator[Finding]:
    folder = setting.folder("grocery")
    if folder:
        shop = optrec.read(folder)
        models = shop_cases.grocery_cases(setting, shared=True)
    else:
        shop, models = _synthetic(setting)
    yield remark(f"The shop is the {'grocery' if folder else 'synthetic'} {shop}.")
    for case, model in models.items():
        result, cost = measured(partial(optrec.solve, shop, model, threads=1), setting.pick(0, 1, 3))
        program = formulate(Scope(shop, model))
        relaxation = RELAXATION.run({0: flatten(program.merged())})
        flow = as_flow(program) if optional.has("ortools") else None
        yield Row(case, Entry("optrec", cost, whole(result.summary)), [relaxation, *filter(None, [flow])])


def _synthetic(setting: Setting) -> tuple[Instance, dict[str, Model]]:
    """Each item has seven tenths of what the users would take of it, and one more."""
    items, people, scores = shop_cases.tables(*setting.pick((6, 20), (800, 100), (2_000, 200)))
    wanted = optrec.solve(Instance(items, people, scores), shop_cases.variety()).picks["item"].value_counts()
    items["stock"] = (0.7 * items["item"].map(wanted).fillna(0)).astype(int) + 1
    counts = Model.define(maximize="score * profit").limit("size", per=["user"], max=10)
    models = {
        "stock": shop_cases.variety(),
        "stock-no-budget": counts.limit("variety", per=["user", "category"], max=2),
    }
    stocked = {case: model.limit("stock", per=["item"], max="stock") for case, model in models.items()}
    return Instance(items, people, scores), stocked
