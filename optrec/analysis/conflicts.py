"""For a user's problem with no answer: the fewest limits that conflict, and the least change that would give it one."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations, islice
from typing import Any

import numpy as np
import pandas as pd

from optrec.analysis.user_problem import FLOOR, Attempt, UserProblem, with_floor
from optrec.analysis.what_if import filter_name, without
from optrec.core import decimals
from optrec.core.arrays import Floats, Ints
from optrec.core.errors import InputError, listed
from optrec.model import evaluator
from optrec.model.expression import Call, Expression
from optrec.model.groups import groups_of
from optrec.model.model import Model
from optrec.program.fields import Field, Level
from optrec.program.program import Program
from optrec.solvers.deletion_filter import conflicting
from optrec.solvers.protocol import TOLERANCE, Status

_MOST_SUBSETS = 300
"""Beyond this, a conflict is one that no limit can be dropped from, though a smaller one may exist."""
REMEDY = ["limit", "amount", "change", "items", "proven"]


def smallest_conflict(problem: UserProblem, program: Program) -> tuple[list[str], bool]:
    """The fewest limits that leave an infeasible program so, and whether that is proven. Any floor always holds."""
    program = program.maximising(0)
    names = [name for name in program.limits if name != FLOOR]
    needed = conflicting(program, problem.search_for)
    known = tuple(name for name in names if needed[name][0])
    subsets = list(islice(_subsets(names, range(len(known))), _MOST_SUBSETS))
    proven = len(subsets) < _MOST_SUBSETS
    for subset in subsets:
        status = problem.search_for(_with_only(program, [*subset, FLOOR])).status[0]
        if status == Status.INFEASIBLE:
            return list(subset), proven
        proven = proven and status != Status.UNKNOWN
    return list(known), proven


def remedies(problem: UserProblem) -> pd.DataFrame:
    """For each rule that can do it alone, the least change after which there are some picks.

    If none can, the fewest rules to lift together.
    """
    own = [name for name in _stated(problem) if name not in problem.shared_names]
    free = _unfiltered(problem)
    rows = [row for row in [*(_widened(problem, name) for name in own), _eased(problem, free)] if row]
    return pd.DataFrame(rows or list(islice(_lifted_together(problem, free), 1)), columns=REMEDY)


def _stated(problem: UserProblem) -> list[str]:
    """The hard limits that the model states, and so could change."""
    return [name for name in problem.program.limits if name in problem.scope.model.limits]


def _subsets(names: Sequence[str], sizes: range) -> Iterator[tuple[str, ...]]:
    return (subset for size in sizes for subset in combinations(names, size))


def _with_only(program: Program, names: Sequence[str]) -> Program:
    return replace(program, limits={name: limit for name, limit in program.limits.items() if name in names})


def _serving(problem: UserProblem) -> Program:
    """An empty slate serves nobody, so a remedy has at least one pick."""
    return with_floor(problem.program.maximising(0), np.ones(len(problem.rows)), 1)


def _without(program: Program, names: Sequence[str]) -> Program:
    return _with_only(program, [name for name in program.limits if name not in names])


def _least(within: Callable[[float], Attempt], need: Callable[[Ints], float], step: float) -> tuple[Attempt, bool]:
    """Bisects on an allowance, for the answer that needs least of it. Every need is a multiple of any `step`."""
    best = within(np.inf)
    refuted = 0.0
    proven = True
    while best.answered:
        high = need(best.quantity)
        if high - refuted <= max(step, TOLERANCE * high):
            break
        middle = float(f"{(refuted + high) / 2:.12g}")
        attempt = within(middle)
        if attempt.answered and need(attempt.quantity) < high:
            best = attempt
        else:
            refuted = middle
            proven &= attempt.status is Status.INFEASIBLE
    return best, proven


def _row(problem: UserProblem, name: str, amount: float, change: str, attempt: Attempt, proven: bool) -> dict[str, Any]:
    picked = np.flatnonzero(attempt.quantity)
    return dict(
        zip(REMEDY, (name, amount, change, problem.labels(picked, attempt.quantity[picked]), proven), strict=True)
    )


def _widened(problem: UserProblem, name: str) -> dict[str, Any] | None:
    """Moves the bounds of all the limit's groups out by the same amount."""
    program = _serving(problem)
    limit = problem.program.limits[name]
    moves_best = any(name in yardstick.limits for yardstick in problem.scope.model.yardsticks().values())

    def within(allowance: float) -> Attempt:
        if moves_best:
            return _served_under(problem, _wider(problem.scope.model, name, allowance))
        if allowance == np.inf:
            return problem.best(_without(program, [name]), [name])
        lower, upper = decimals.add(limit.lower, np.array(-allowance)), decimals.add(limit.upper, np.array(allowance))
        return problem.best(program.with_limit(name, replace(limit, lower=lower, upper=upper)), [name])

    weight, _ = limit.amounts(program.all_members(limit))
    numbers = np.concatenate([weight, limit.lower.ravel(), limit.upper.ravel()])
    step = decimals.step(numbers[np.isfinite(numbers)])
    best, proven = _least(within, lambda quantity: problem.use(name, quantity).excess.max(initial=0), step)
    if not best.answered:
        return None
    use = problem.use(name, best.quantity)
    groups = groups_of(problem.scope.model.limits[name], problem.scope)
    moves = []
    for at in np.flatnonzero(use.excess > 0).tolist():
        group = f" for {groups.label(at)}" if groups.axes else ""
        used = decimals.shown(use.used[at])
        if use.used[at] > use.upper[at]:
            moves.append(f"raise the max{group} from {decimals.shown(use.upper[at])} to {used}")
        if use.used[at] < use.lower[at]:
            moves.append(f"lower the min{group} from {decimals.shown(use.lower[at])} to {used}")
    moves = moves if len(moves) < 5 else [*moves[:3], f"move the bounds of {len(moves) - 3:,} more groups"]
    return _row(problem, name, use.excess.max(), listed(moves), best, proven and not moves_best)


def _served_under(problem: UserProblem, model: Model) -> Attempt:
    """With each best() found anew. As it rises with what is allowed, more room may then not serve where less does."""
    try:
        other = problem.under(model)
    except InputError:
        return Attempt.unknown(np.zeros(len(problem.rows), dtype=np.int64))
    return other.best(_serving(other))


def _wider(model: Model, name: str, allowance: float) -> Model:
    if allowance == np.inf:
        return model.without(name)
    limit = model.limits[name]
    lower, upper = (
        bound and bound.with_tree(Call(sign, (bound.tree, allowance)))
        for bound, sign in ((limit.min, "-"), (limit.max, "+"))
    )
    return replace(model, limits={**model.limits, name: replace(limit, min=lower, max=upper)})


def _unfiltered(problem: UserProblem) -> UserProblem | None:
    """The problem without `where`, if it has one."""
    if problem.scope.model.where is None:
        return None
    try:
        return problem.under(replace(problem.scope.model, where=None))
    except InputError:  # it kept out candidates that have no usable numbers
        return None


def _eased(problem: UserProblem, free: UserProblem | None) -> dict[str, Any] | None:
    """Lets in the candidates that miss `where` by least or, if it is not one comparison, all of them."""
    where = problem.scope.model.where
    if where is None or free is None:
        return None
    miss = _misses(problem, where)
    program = _serving(free)
    needs = np.where(problem.copies > 0, 0.0, 1.0 if miss is None else miss)
    # Ranks, so that a candidate that only just fails a strict comparison still needs something.
    levels, rank = np.unique(needs, return_inverse=True)
    rank = np.where(problem.copies > 0, 0, rank + 1)

    def within(allowance: float) -> Attempt:
        return free.best(replace(program, copies=Field(Level.ROW, np.where(rank <= allowance, free.copies, 0.0))))

    best, proven = _least(within, lambda quantity: float(rank[quantity > 0].max()), 1)
    if not best.answered:
        return None
    amount = np.nan if miss is None else float(levels[rank[best.quantity > 0].max() - 1])
    strict = isinstance(where.tree, Call) and where.tree.operation in ("<", ">")
    ease = "ease it by just over" if strict else "ease it by"
    change = f"{ease} {decimals.shown(amount)}" if np.isfinite(amount) else "lift it"
    return _row(problem, filter_name(problem.scope.model), amount, change, best, proven and not free.scope.bests)


def _misses(problem: UserProblem, where: Expression) -> Floats | None:
    """How far apart the two sides of a comparison are, for each candidate."""
    if not isinstance(where.tree, Call) or where.tree.operation not in ("<", "<=", ">", ">="):
        return None
    rows = problem.scope.candidates.some(problem.rows)
    apart = evaluator.amount(where.with_tree(Call("-", where.tree.arguments)), problem.scope, rows)
    return np.asarray(abs(rows.each(apart)))


def _lifted_together(problem: UserProblem, free: UserProblem | None) -> Iterator[dict[str, Any]]:
    model = problem.scope.model
    where = [] if free is None else [filter_name(model)]
    names = [*_stated(problem), *where]
    proven = True
    for subset in islice(_subsets(names, range(1, len(names) + 1)), _MOST_SUBSETS):
        place = free if free is not None and where[0] in subset else problem
        if problem.scope.bests:
            attempt = _served_under(problem, without(model, subset))
        else:
            attempt = place.best(_without(_serving(place), subset), subset)
        if attempt.answered:
            change = "lift it" if len(subset) == 1 else "lift them together"
            yield _row(problem, listed(subset), np.nan, change, attempt, proven)
        proven = proven and attempt.proven
