"""An 11-point frontier beside 11 separate solves, on every core. The second table has the other analyses; a user's
explanation and Pareto set are those of the first user.
"""

from collections.abc import Iterator
from functools import partial

import pandas as pd

import optrec
from benchmarks import shop_cases
from benchmarks.meter import measured
from benchmarks.records import Entry, Finding, Row, answers_in
from benchmarks.setting import Setting
from benchmarks.write_up import duration
from optrec import Instance, Model, synthetic
from optrec.analysis.explain import explain
from optrec.analysis.frontier import evenly, frontier
from optrec.analysis.user_pareto import pareto
from optrec.reporting.page import report
from optrec.solving.result.text_table import TextTable

_CASES = ("win-win", "ten-slots", "variety", "stock")
_BETAS = evenly(0, 1, 11)
_OTHERS = ("case", "explain a user", "explain the limits", "a Pareto set", "report", "its size")


def rows(setting: Setting) -> Iterator[Finding]:
    others = []
    for case, shop, model, repeats in _cases(setting):
        optrec.solve(shop, model)  # parses the columns, for both contestants
        yield _sweep(case, shop, model, repeats)
        others.append([case, *_other_analyses(setting, shop, model, repeats)])
    yield TextTable.of("The other analyses:", others, _OTHERS)


def _cases(setting: Setting) -> Iterator[tuple[str, Instance, Model, int]]:
    """Each with how often to repeat it."""
    if folder := setting.folder("grocery"):
        grocery = optrec.read(folder)
        models = shop_cases.grocery_cases(setting)
        for case in _CASES[: setting.pick(1, 3, 4)]:
            yield case, grocery, models[case], 0 if models[case].shares_limits else setting.pick(0, 1, 5)
    users = setting.pick(60, 1_000, 100_000)
    yield f"synthetic, {users:,} users", synthetic.shop(users), Model.load("win-win", slots=10), setting.pick(0, 1, 0)


def _sweep(case: str, shop: Instance, model: Model, repeats: int) -> Row:
    frame, together = measured(partial(frontier, shop, model), repeats)
    results, apart = measured(lambda: [optrec.solve(shop, model.set(beta=beta)).summary for beta in _BETAS], repeats)
    separate = Entry("11 solves", apart, answers_in(pd.DataFrame(results)))
    return Row(case, Entry("optrec", together, answers_in(frame)), [separate])


def _other_analyses(setting: Setting, shop: Instance, model: Model, repeats: int) -> list[str]:
    user = shop.tables["users"].cell("user", 0)
    file = setting.scratch / "report.html"
    _, one = measured(partial(explain, shop, model, user=user), repeats)
    _, everyone = measured(partial(explain, shop, model), repeats)
    slates, walk = measured(partial(pareto, shop, model, user=user), repeats)
    _, page = measured(partial(report, shop, model, out=file))
    pareto_set = f"{duration(walk.seconds)}, {len(slates)} slates"
    size = f"{file.stat().st_size / 1000:.0f} kB"
    return [duration(one.seconds), duration(everyone.seconds), pareto_set, duration(page.seconds), size]
