"""Chooses how to meet the shared limits, starting from each user's best slate on their own."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from optrec.effort import Effort
from optrec.partitions.workers import Workers
from optrec.solvers import auto, highs
from optrec.solvers.shared.pricing import Pricing, StallHandle
from optrec.solvers.shared.rows import Deal, SharedRows
from optrec.solvers.shared.stall import Holding
from optrec.solvers.shared.whole import solve_whole

DEFAULT_GAP = 5e-4
"""Pricing stops here unless the user says otherwise."""
SMALL = 3_000
"""With so few candidates, HiGHS gets the whole problem first, and usually proves it."""
MEDIUM = 30_000
"""With so few, HiGHS gets the whole problem if pricing falls short. If it finds nothing, thirty times as many."""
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
    if not rows.excess(rows.used(holdings)).any():
        deal.holdings = holdings
        return
    size = len(stalls[0].opened().program.value) if len(stalls) == 1 else np.inf
    if solver not in PRICING_SOLVERS or (solver == "native" and size <= SMALL):
        solve_whole(stalls[0].opened(), rows, auto.named(solver), effort, deal)
        return
    priced, bounded = effort.settling_for(DEFAULT_GAP), auto.with_default_effort(effort)

    def settled() -> bool:
        return bool(deal.conflict) or deal.gap <= priced.gap

    if size <= SMALL:
        solve_whole(stalls[0].opened(), rows, highs.solve, replace(bounded, clock=effort.clock.share(0.7)), deal)
    if not settled():
        before = deal.worth
        Pricing(stalls, holdings, rows, workers, priced).improve(deal)
        deal.solver = "native" if deal.worth > before or deal.holdings is None else deal.solver
    worth_trying = SMALL < size <= (MEDIUM if deal.holdings else MEDIUM * 30)
    if not settled() and worth_trying and effort.clock.left > 0:
        solve_whole(stalls[0].opened(), rows, highs.solve, bounded.settling_for(DEFAULT_GAP), deal)
