"""Branch and bound, depth first. Each node first tries to finish by a search near its relaxed optimum."""

import numpy as np

from optrec.core.arrays import Ints
from optrec.solvers.native.block import exhausted, lower_dual_bound, withhold_work
from optrec.solvers.native.kernel import kernel, rare_kernel, separate_kernel
from optrec.solvers.native.knapsack_dp import choose_tracked_rows, solve_core_dp
from optrec.solvers.native.memory import MAX_DEPTH, Block, Simplex, Workspace
from optrec.solvers.native.reduce import bring_back, core_threshold, set_aside_above, whole_count_row
from optrec.solvers.native.reduced_cost_enumeration import enumerate_by_reduced_cost
from optrec.solvers.native.simplex import relax, restart, resume

_ENUMERATION_STEPS = 4_000
_PIVOTS_BEFORE_RESTART = 2_000
"""Rounding error gathers in the inverse, so it is rebuilt now and then."""

# Columns of `Workspace.branches`: a column, or ~row; its bounds before the branch; and the part still to visit.
_WHAT, _LOW, _HIGH, _SIBLING = range(4)


@separate_kernel
def branch_and_bound(space: Workspace) -> bool:
    """Returns whether it has shown, before the work ran out, that no free columns beat the best answer."""
    block, lp = space.block, space.simplex
    tally = block.tally
    depth = 0
    while True:
        if depth == 0 or tally.pivots > _PIVOTS_BEFORE_RESTART:
            restart(block, lp)
        else:
            resume(block, lp)
        relax(block, lp)
        closed = tally.bound < tally.cutoff or enumerate_by_reduced_cost(space, _ENUMERATION_STEPS)
        only_count_is_settled = depth == 1 and space.branches[0, _WHAT] < 0
        if not closed and only_count_is_settled and tally.knapsack:
            fields = choose_tracked_rows(block, lp, space.states)
            closed = fields > 0 and solve_core_dp(space, fields)
        if not closed and (exhausted(block) or depth == MAX_DEPTH):
            for level in range(depth):
                space.branches[level, _SIBLING] = 0
            _backtrack(block, space.branches, depth)
            return False
        if not closed and _branch(block, lp, space.branches[depth]):
            depth += 1
        else:
            depth = _backtrack(block, space.branches, depth)
            if depth == 0:
                return True


@separate_kernel
def search_core(space: Workspace, size: int, steps: int) -> None:
    """Looks for a better answer among the columns of least reduced value, with the others fixed meanwhile."""
    block, lp = space.block, space.simplex
    tally = block.tally
    columns, fixed_value = tally.columns, tally.fixed_value
    if columns > 2 * size and not np.isinf(tally.cutoff):
        set_aside_above(block, lp, core_threshold(block, lp, size))
        withheld = withhold_work(block, steps)
        branch_and_bound(space)
        tally.work += withheld
        bring_back(block, columns, fixed_value)


@separate_kernel
def bound_by_count(space: Workspace) -> None:
    """Lowers the dual bound to the greater of the bounds on either side of a fractional count."""
    block, lp = space.block, space.simplex
    restart(block, lp)
    relax(block, lp)
    bound = block.tally.bound
    if bound >= block.tally.cutoff and _fractional_count(block, lp)[0] < 0:
        bound = -np.inf
        depth = int(_branch(block, lp, space.branches[0]))
        while depth:
            resume(block, lp)
            relax(block, lp)
            bound = max(bound, block.tally.bound)
            depth = _backtrack(block, space.branches, depth)
    lower_dual_bound(block, bound)


@kernel
def _bounds_of(block: Block, what: int) -> tuple[Ints, Ints, int]:
    """The arrays that hold the bounds of a column or of a ~row, and its place in them."""
    if what >= 0:
        return block.low, block.high, what
    return block.floor, block.cap, ~what


@rare_kernel
def _branch(block: Block, lp: Simplex, branch: Ints) -> bool:
    """Splits a fractional count, else a fractional column, else any free column; and enters the nearer part."""
    what, level = _fractional_count(block, lp)
    if what == 0:
        what, level = _fractional_column(block, lp)
        if what < 0:
            return False
    lows, highs, at = _bounds_of(block, what)
    split = min(int(np.floor(level)), highs[at] - 1)
    branch[_WHAT] = what
    branch[_LOW] = lows[at]
    branch[_HIGH] = highs[at]
    branch[_SIBLING] = -1 if level - split >= 0.5 else 1
    if branch[_SIBLING] < 0:
        lows[at] = split + 1
    else:
        highs[at] = split
    return True


@rare_kernel
def _fractional_count(block: Block, lp: Simplex) -> tuple[int, float]:
    """~row and its sum, for a count of the whole block that is not whole in the relaxed optimum; or 0.

    Settling how many to pick moves the bound far more than settling any one pick.
    """
    tally = block.tally
    for limit in range(tally.limits):
        row = whole_count_row(block, limit)
        if row >= 0:
            level = float(block.activity[row])
            for place in range(tally.active):
                if lp.basic[place] < tally.columns:
                    level += block.weight[limit, lp.basic[place]] * lp.shift[place]
            if abs(level - np.rint(level)) > 1e-4 and block.floor[row] < level < block.cap[row]:
                return ~row, level
    return 0, 0.0


@rare_kernel
def _fractional_column(block: Block, lp: Simplex) -> tuple[int, float]:
    """The column whose fraction matters most, else the free one of least reduced value, else -1; and its level."""
    column = -1
    level = 0.0
    best = 0.0
    for place in range(block.tally.active):
        variable = lp.basic[place]
        fraction = lp.shift[place]
        if variable < block.tally.columns and block.low[variable] <= block.x[variable] < block.high[variable]:
            score = min(fraction, 1 - fraction) * (abs(block.value[variable]) + 1e-30)
            if score > best and 1e-6 < fraction < 1 - 1e-6:
                column = variable
                level = block.x[variable] + fraction
                best = score
    if column >= 0:
        return column, level
    for variable in range(block.tally.columns):
        if block.low[variable] < block.high[variable] and (column < 0 or abs(lp.reduced[variable]) < best):
            column = variable
            level = float(block.x[variable])
            best = abs(lp.reduced[variable])
    return column, level


@rare_kernel
def _backtrack(block: Block, branches: Ints, depth: int) -> int:
    """Enters the deepest part not yet visited, and returns its depth: 0 if there is none."""
    while depth:
        branch = branches[depth - 1]
        what = branch[_WHAT]
        sibling = branch[_SIBLING]
        lows, highs, at = _bounds_of(block, what)
        low = lows[at]
        high = highs[at]
        lows[at] = high + 1 if sibling > 0 else branch[_LOW]
        highs[at] = low - 1 if sibling < 0 else branch[_HIGH]
        if sibling:
            branch[_SIBLING] = 0
            break
        depth -= 1
    return depth
