"""A solver's answer for a partition, and the check that it must pass."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from optrec.core import decimals
from optrec.core.arrays import Floats, Ints, dot
from optrec.core.errors import CheckError
from optrec.model.scope import Scope
from optrec.program.program import Program
from optrec.solvers.protocol import Solution, Status
from optrec.solving.audit.audit import Audit, Picks, audit
from optrec.solving.result import summary
from optrec.solving.result.infeasibility import Reason


@dataclass(frozen=True, eq=False)
class Answer:
    """What a solver says of a partition, without the arrays that are as long as its candidates."""

    candidate: Ints
    quantity: Ints
    objective: float
    outcome: Solution
    """Its quantities are left out."""
    reasons: dict[int, Reason] = field(default_factory=dict)
    may_be_worth_more: bool = False
    """Whether the objective is that of a linearised program, in which a search may have left slack."""

    @classmethod
    def of(cls, program: Program, solution: Solution, reasons: dict[int, Reason] | None = None) -> Self:
        picked = np.flatnonzero(solution.quantity != 0)
        units = solution.quantity[picked]
        outcome = replace(solution, quantity=units[:0])
        objective = dot(program.value[picked], units)
        if program.terms:
            objective = float(program.objective(solution.quantity)[solution.answered].sum())
        return cls(picked, units, objective, outcome, reasons or {})


class Checked(NamedTuple):
    """An answer that has passed the check."""

    picks: Picks
    audit: Audit
    objective: Floats
    bound: Floats
    """By user, as is the objective."""
    sums: dict[str, float]


def checked_answer(scope: Scope, answer: Answer, waived: Collection[str] = ()) -> Checked:
    """Audits an answer, which may break only the `waived` rules.

    Shared limits are only tallied, as they are checked over all the partitions together.
    """
    outcome = answer.outcome
    limits = scope.limits
    picks = Picks(answer.candidate, scope.candidates.some(answer.candidate), answer.quantity)
    served = outcome.answered
    checked = audit(scope, picks, served)
    for violation in checked.violations:
        overall = violation.limit in limits and not limits[violation.limit].per_user
        # A selection's limits are all its own, but one that has no answer is not held to their minimums.
        excused = overall and (scope.has_users or not served.any())
        if not excused and violation.limit not in waived:
            raise CheckError(f"A solver's answer failed the check: {violation}")
    surplus = float(checked.objective.sum()) - answer.objective
    if (-surplus if answer.may_be_worth_more else abs(surplus)) > 1e-9 * checked.magnitude:
        raise CheckError("A solver's answer is not worth what the solver took it to be.")

    objective = np.where(served, checked.objective, np.nan)
    proven = outcome.status >= Status.OPTIMAL
    bound: Floats = np.where(proven, objective, np.fmax(outcome.bound, objective))
    sums = summary.takings(scope, picks) | {
        "objective": decimals.total(np.append(checked.objective, checked.shared_terms)),
        **{f"{summary.TERM}{name}": amount for name, amount in checked.terms.items()},
        "headroom": float((bound - checked.objective)[~proven].sum()),
        "served": int(served.sum()),
    }
    return Checked(picks, checked, objective, bound, sums)
