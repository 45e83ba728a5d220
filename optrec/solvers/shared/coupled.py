"""Chooses how to meet the shared limits, starting from each user's best slate on their own."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from optrec.core.workers import Workers
from optrec.effort import Effort
from optrec.solvers import auto, cores, highs
from optrec.solvers.native import runner
from optrec.solvers.shared.monolithic import solve_whole
from optrec.solvers.shared.pricing import Pricing, StallHandle
from optrec.solvers.shared.shared_rows import Deal, SharedRows
from optrec.solvers.shared.subproblem import Holding

DEFAULT_GAP = 5e-4
"""Pricing stops here unless the user says otherwise."""
SMALL = 3_000
"""With so few candidates, HiGHS gets the whole problem first, and usually proves it."""
MEDIUM = 100_000
"""With so few, HiGHS takes over as soon as pricing stalls. If the gap is still wide, it takes ten times as many."""
PRICING_SOLVERS = ("auto", "native")
"""Other solvers always get the whole problem, in one partition."""


def bargain(
    stalls: Sequence[StallHandle],
    holdings: list[Holding],
    rows: SharedRows,
    deal: Deal,
    solver: str,
    workers: Workers,
    effort: Effort,
) -> None:
    """Improves a deal that starts with the users' own bound."""
    size = len(stalls[0].opened().program.value) if len(stalls) == 1 else np.inf
    priced, bounded = effort.settling_for(DEFAULT_GAP), auto.with_default_effort(effort)

    def settled() -> bool:
        return bool(deal.conflict) or deal.gap <= priced.gap

    if not rows.excess(rows.used(holdings)).any():
        deal.holdings = holdings
        if settled() or solver not in PRICING_SOLVERS:
            return
    if solver not in PRICING_SOLVERS or (solver == "native" and size <= SMALL):
        solve_whole(stalls[0].opened(), rows, auto.named(solver), effort, deal)
        return
    if size <= SMALL:
        solve_whole(stalls[0].opened(), rows, highs.solve, replace(bounded, clock=effort.clock.share(0.7)), deal)
    if not settled() and deal.holdings is not holdings and can_price(solver, effort):
        _price(Pricing(stalls, holdings, rows, workers, _for_pricing(priced, size)), deal, size)
    if not settled() and _is_worth_merging(size, deal.gap, bounded):
        solve_whole(stalls[0].opened(), rows, None, bounded.settling_for(DEFAULT_GAP), deal)


def can_price(solver: str, effort: Effort) -> bool:
    return solver in PRICING_SOLVERS and runner.is_available(effort)


def _for_pricing(effort: Effort, size: float) -> Effort:
    """Keeps some of the time for HiGHS, if it can do anything in that time."""
    return replace(effort, clock=effort.clock.share(0.5)) if size <= MEDIUM else effort


def _price(pricing: Pricing, deal: Deal, size: float) -> None:
    """Where nothing else can use the time that the user allowed, pricing goes on until it is spent."""
    before = deal.worth
    is_last_resort = size == np.inf and pricing.effort.clock.left < np.inf
    pricing.improve(deal, patience=None if is_last_resort else 1 if size <= MEDIUM else 3)
    if deal.worth > before or deal.holdings is None:
        deal.solver = "native"


def _is_worth_merging(size: float, gap: float, effort: Effort) -> bool:
    if size == np.inf or effort.clock.left <= 0:
        return False
    if not effort.bounded or not runner.is_available(effort):
        return True
    return size <= (10 * MEDIUM if gap > cores.WIDE_GAP else MEDIUM)
