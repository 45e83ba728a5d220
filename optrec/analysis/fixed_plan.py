"""A plan for everyone in which one user's picks may change, while the others keep theirs."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from optrec.core import decimals
from optrec.core.arrays import Ints
from optrec.core.errors import CheckError
from optrec.model.scope import Scope
from optrec.program.grouped import Grouped
from optrec.program.limits import GroupedLimit
from optrec.program.program import Program
from optrec.solving.audit.audit import Audit, Picks, audit
from optrec.solving.problem import Problem


@dataclass(frozen=True, eq=False)
class FixedPlan:
    whole: Problem
    block: int
    picks: Picks
    """Everyone's, as they were delivered."""

    @cached_property
    def delivered(self) -> Ints:
        """The user's own quantities, for each of their candidates."""
        is_own = self.picks.rows.user == self.block
        quantity = np.zeros(self.whole.program.sizes[self.block], dtype=np.int64)
        quantity[self.picks.candidate[is_own] - self._first] = self.picks.quantity[is_own]
        return quantity

    @cached_property
    def shared_names(self) -> list[str]:
        """The program's limits and terms that users share."""
        return [name for name, part in self.whole.program.parts.items() if part.shared]

    def user_program(self) -> Program:
        """The user's block, in which what the others leave of each shared limit or term is the user's own."""
        program = self.whole.program
        others = np.flatnonzero(self.picks.rows.user != self.block)
        rows = self.picks.rows.take(others)

        def given(part: Grouped) -> Grouped:
            if not part.shared or not part.groups:
                return part
            return part.given(part.gather(rows, self.picks.quantity[others], program.blocks))

        own = program.with_parts(given).take(np.array([self.block])).alone()
        for name in own.limits.keys() & set(self.shared_names):
            own = own.with_limit(name, self._allowing_delivered(own.limits[name], own))
        return own

    def shared_gain(self, quantity: Ints, waived: Collection[str]) -> float:
        """What these quantities add through shared terms and penalties, beyond the delivered ones. It audits them."""
        found = self.audit(quantity)
        broken = [
            violation for violation in found.violations if violation.limit in set(self.shared_names) - set(waived)
        ]
        if broken:
            raise CheckError(f"A solver's answer failed the check: {broken[0]}")
        return decimals.total(np.array([_shared_value(found), -self._delivered_value]))

    def audit(self, quantity: Ints) -> Audit:
        """Of what users share, with these quantities as the user's."""
        scope = self._shared_scope
        picked = np.flatnonzero(quantity)
        start, end = np.searchsorted(self.picks.rows.user, [self.block, self.block + 1])
        candidate = np.concatenate([self.picks.candidate[:start], self._first + picked, self.picks.candidate[end:]])
        units = np.concatenate([self.picks.quantity[:start], quantity[picked], self.picks.quantity[end:]])
        everyone = np.ones(self.whole.program.blocks, dtype=np.bool_)
        return audit(scope, Picks(candidate, scope.candidates.some(candidate), units), everyone)

    @property
    def _first(self) -> int:
        return int(self.whole.program.candidates.offsets[self.block])

    @cached_property
    def _delivered_value(self) -> float:
        return _shared_value(self.audit(self.delivered))

    @cached_property
    def _shared_scope(self) -> Scope:
        scope = self.whole.scope
        limits = {name: limit for name, limit in scope.model.limits.items() if not limit.per_user}
        terms = {name: term for name, term in scope.model.terms.items() if not term.per_user}
        return Scope(scope.instance, replace(scope.model, limits=limits, terms=terms, positions=()), bests=scope.bests)

    def _allowing_delivered(self, limit: GroupedLimit, own: Program) -> GroupedLimit:
        """The plan keeps the limit, so no rounding of a long sum may rule out the slate that is in it."""
        use = own.use(limit, self.delivered)
        lower, upper = limit.all_bounds()
        lower = np.where(use.broken, np.minimum(lower, use.used), lower)
        upper = np.where(use.broken, np.maximum(upper, use.used), upper)
        return replace(limit, lower=lower[None], upper=upper[None])


def _shared_value(found: Audit) -> float:
    soft = [usage for usage in found.usages if usage.limit.is_soft]
    return found.shared_terms - sum(decimals.total(usage.penalty * usage.miss) for usage in soft)
