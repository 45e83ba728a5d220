"""Chooses how to meet the shared limits, starting from each user's best slate on their own."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from optrec.core.workers import Workers
from optrec.effort import Effort
from optrec.solvers import auto, cores, highs
from optrec.solvers.native import runner
from optrec.solvers.shared.monolithic import solve_monolithic
from optrec.solvers.shared.pricing import Pricing, SubproblemHandle
from optrec.solvers.shared.shared_rows import Incumbent, SharedRows
from optrec.solvers.shared.subproblem import PartialSolution

DEFAULT_GAP = 5e-4
"""Pricing stops here unless the user says otherwise."""
SMALL = 3_000
"""With so few candidates, HiGHS gets the whole problem first, and usually proves it."""
MEDIUM = 100_000
"""With so few, HiGHS takes over as soon as pricing stalls. If the gap is still wide, it takes ten times as many."""
PRICING_SOLVERS = ("auto", "native")
"""Other solvers always get the whole problem, in one partition."""


def solve_coupled(
    subproblems: Sequence[SubproblemHandle],
    partial_solutions: list[PartialSolution],
    rows: SharedRows,
    incumbent: Incumbent,
    solver: str,
    workers: Workers,
    effort: Effort,
) -> None:
    """Improves an incumbent that starts with the users' own bound."""
    size = len(subproblems[0].opened().program.value) if len(subproblems) == 1 else np.inf
    priced, bounded = effort.settling_for(DEFAULT_GAP), auto.with_default_effort(effort)

    def settled() -> bool:
        return bool(incumbent.conflict) or incumbent.gap <= priced.gap

    if not rows.excess(rows.used(partial_solutions)).any():
        incumbent.partial_solutions = partial_solutions
        if settled() or solver not in PRICING_SOLVERS:
            return
    if solver not in PRICING_SOLVERS or (solver == "native" and size <= SMALL):
        solve_monolithic(subproblems[0].opened(), rows, auto.named(solver), effort, incumbent)
        return
    if size <= SMALL:
        solve_monolithic(
            subproblems[0].opened(), rows, highs.solve, replace(bounded, clock=effort.clock.share(0.7)), incumbent
        )
    if not settled() and incumbent.partial_solutions is not partial_solutions and can_price(solver, effort):
        _price(Pricing(subproblems, partial_solutions, rows, workers, _for_pricing(priced, size)), incumbent, size)
    if not settled() and _is_worth_merging(size, incumbent.gap, bounded):
        solve_monolithic(subproblems[0].opened(), rows, None, bounded.settling_for(DEFAULT_GAP), incumbent)


def can_price(solver: str, effort: Effort) -> bool:
    return solver in PRICING_SOLVERS and runner.is_available(effort)


def _for_pricing(effort: Effort, size: float) -> Effort:
    """Keeps some of the time for HiGHS, if it can do anything in that time."""
    return replace(effort, clock=effort.clock.share(0.5)) if size <= MEDIUM else effort


def _price(pricing: Pricing, incumbent: Incumbent, size: float) -> None:
    """Where nothing else can use the time that the user allowed, pricing goes on until it is spent."""
    before = incumbent.objective
    is_last_resort = size == np.inf and pricing.effort.clock.left < np.inf
    pricing.improve(incumbent, patience=None if is_last_resort else 1 if size <= MEDIUM else 3)
    if incumbent.objective > before or incumbent.partial_solutions is None:
        incumbent.solver = "native"


def _is_worth_merging(size: float, gap: float, effort: Effort) -> bool:
    if size == np.inf or effort.clock.left <= 0:
        return False
    if not effort.bounded or not runner.is_available(effort):
        return True
    return size <= (10 * MEDIUM if gap > cores.WIDE_GAP else MEDIUM)
