"""Branches on the indicators. Where the relaxation is sure of them all, a core gives an answer."""

import heapq
import itertools
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from optrec.core import jit
from optrec.core.arrays import Bools, Floats, Ints, offsets_of, sums
from optrec.effort import Effort
from optrec.program.program import Program
from optrec.solvers import highs
from optrec.solvers.fixed_charge import dual
from optrec.solvers.fixed_charge.core import Core, losses
from optrec.solvers.fixed_charge.dual import CLOSED, FREE, OPEN, DualPoint
from optrec.solvers.fixed_charge.families import Structure
from optrec.solvers.native.runner import KernelSearch
from optrec.solvers.neighbourhood_search import FIRST_CORE, WIDE_GAP, CoreSearch
from optrec.solvers.protocol import Solution, Status
from optrec.solvers.reductions.row_grouping import RowGrouping

_COMPILING = "Compiling the search for fixed charges. This happens once on each machine."
_ROOT_LENGTHS = np.geomspace(0.2, 1e-3, 150)
_NODE_LENGTHS = np.geomspace(0.03, 3e-4, 80)
"""The subgradient steps, as shares of each price's rough size."""
_SURE = 0.04
"""The relaxation is sure of an indicator whose share is this near to 0 or 1."""
_CORE = 120
_CORE_FOR_A_ROW = 3
"""A core has so many columns, and so many more for each row that has a price."""
_NODE_WORK = 200_000
_CORE_WORK = 3_000_000
_TREE_WORK = 10_000_000_000
"""In steps of 2 or 3 nanoseconds: the fixed cost of a node, and the most for one core and for the whole tree."""
_WORK_FOR_A_COLUMN = 200_000
"""A small problem gets a small tree, as HiGHS soon proves what that leaves."""
_CLOSE_GAP = 1e-4
"""Where the default effort does not seek a proof, it ends at this gap."""
_FEW_LEAVES = 5
"""If the tree leaves no more than these open, HiGHS gets each in turn. Otherwise it gets the root."""


class _Node(NamedTuple):
    bound: float
    state: Ints
    prices: Floats


class _Priced(NamedTuple):
    """A node with its relaxation. The bound is the relaxation's own, from which the losses count."""

    bound: float
    state: Ints
    relaxed: DualPoint


def solve(program: Program, structure: Structure, effort: Effort) -> Solution:
    return _Tree(program, structure, effort).solve()


class _Tree:
    """Takes the node with the highest bound, and dives from it to a leaf."""

    def __init__(self, program: Program, structure: Structure, effort: Effort) -> None:
        self.program = program
        self.structure = structure
        self.families = structure.families
        self.effort = replace(effort, progress=effort.progress.aside())
        self.solution = Solution.blank(program, "native")
        self.solution.baseline = np.nan
        self.incumbent = CoreSearch(program, self.solution, effort)
        self.best = -np.inf
        self.work = 0
        self.numbers = itertools.count()
        self.waiting: list[tuple[float, int, _Node]] = []
        self.leaves: list[_Node] = []
        """Those whose cores left a gap."""
        self.pruned = -np.inf
        """The highest bound of any node that needs no more work."""
        self.worth = sums(self.families.family, abs(self.families.value) * self.families.copies)
        """By family, the most that it can add to the objective or take from it."""

    def solve(self) -> Solution:
        state = np.full(len(self.worth), FREE)
        state[-1] = OPEN
        start = _Node(np.inf, state, np.zeros(len(self.structure.priced.lower)))
        announce_once = cache(lambda: self.effort.progress.announce(_COMPILING))
        with self.effort.clock.paused(), jit.on_compile(announce_once):
            self._relax(start, _ROOT_LENGTHS[:0])
        first = self._relax(start, _ROOT_LENGTHS)
        self.solution.prices = self._shadow_prices(first.relaxed)
        root = _Node(first.bound, state, first.relaxed.prices)
        self._wait(root)
        self._keep(self.program.start, "native")
        self._branch()
        if self.waiting or len(self.leaves) > _FEW_LEAVES:
            self._finish(root)
        else:
            self._finish_leaves()
        if not self.incumbent.is_within(WIDE_GAP):
            self.incumbent.run()
        return self.solution

    def _branch(self) -> None:
        clock = self.effort.clock.share(0.7)
        most_work = min(_WORK_FOR_A_COLUMN * len(self.families.value), _TREE_WORK)
        while self.waiting and not self._is_done() and self.work < most_work and clock.left > 0:
            node: _Node | None = heapq.heappop(self.waiting)[-1]
            while node is not None and self.work < most_work and clock.left > 0:
                node = self._visit(node)
            if node is not None:
                self._wait(node)
            self._update_bound()

    def _visit(self, node: _Node) -> _Node | None:
        """Returns the child to visit next."""
        if self._prunes(node.bound):
            return None
        priced = self._relax(node, _NODE_LENGTHS)
        relaxed = priced.relaxed
        bound = min(node.bound, priced.bound)
        if self._prunes(bound):
            return None
        is_settled = (node.state == FREE) & (abs(relaxed.gain) >= priced.bound - self.best)
        state = np.where(is_settled, np.where(relaxed.gain > 0, OPEN, CLOSED), node.state)
        doubt = np.where(state == FREE, np.minimum(relaxed.share, 1 - relaxed.share), 0)
        family = int(np.argmax(np.where(doubt > _SURE, doubt * self.worth, -1)))
        if doubt.max() <= _SURE:
            bound = min(bound, self._solve_leaf(priced._replace(state=state)))
            if self._prunes(bound):
                return None
            if self._is_close(bound) or not (state == FREE).any():
                self.leaves.append(_Node(bound, state, relaxed.prices))
                return None
            # A sliver of one family can be worth much to the relaxation. That family gains about nothing by opening.
            family = int(np.argmin(np.where(state == FREE, abs(relaxed.gain), np.inf)))

        def child(side: int) -> _Node:
            fixed = state.copy()
            fixed[family] = side
            return _Node(min(bound, priced.bound - max(-side * relaxed.gain[family], 0)), fixed, relaxed.prices)

        likely = OPEN if relaxed.share[family] > 0.5 else CLOSED
        self._wait(child(-likely))
        return child(likely)

    def _relax(self, node: _Node, lengths: Floats) -> _Priced:
        rows = self.structure.priced
        relaxed = DualPoint.blank(self.families, node.prices)
        bound = dual.descend(self.families, self.structure.own, rows, node.state, lengths, relaxed)
        columns = np.diff(self.families.start)[node.state != CLOSED].sum()
        entries = columns * len(rows.row) // len(relaxed.point)
        self.work += _NODE_WORK + 3 * len(lengths) * int(columns + entries + len(rows.lower))
        charges = abs(relaxed.prices[rows.row] * rows.weight) * np.repeat(self.families.copies, np.diff(rows.start))
        rounding = 1e-13 * (self.worth.sum() + charges.sum())
        return _Priced(bound + rounding, node.state, relaxed)

    def _solve_leaf(self, leaf: _Priced) -> float:
        """Gives the engine a core with the indicators rounded, and perhaps larger ones. Returns the leaf's bound."""
        size = _CORE + _CORE_FOR_A_ROW * int(np.count_nonzero(leaf.relaxed.prices))
        rounded = np.where(leaf.relaxed.share > 0.5, OPEN, CLOSED)
        self._ask_engine(leaf._replace(state=np.where(leaf.state == FREE, rounded, leaf.state)), size)
        in_doubt = ~self._is_ruled_out(leaf, losses(self.structure, leaf.state, leaf.relaxed))
        may_prove = in_doubt.sum() <= size and self.incumbent.rounded_down(leaf.bound) > self.best
        if self._is_close(leaf.bound) and not may_prove:
            return leaf.bound
        bound = self._ask_engine(leaf, 3 * size, moved=size)
        return bound if self.best > -np.inf else self._ask_engine(leaf, 12 * size, moved=4 * size)

    def _ask_engine(self, node: _Priced, size: int, moved: int = 0) -> float:
        """Frees `size` columns of least loss, and `moved` more in families that solved a knapsack. Returns a bound."""
        loss = losses(self.structure, node.state, node.relaxed)
        is_ruled_out = self._is_ruled_out(node, loss)
        # A family that had to solve a knapsack has many members with no loss, which must not crowd out the others.
        is_moved = node.relaxed.own_price[self.families.family] > 0
        is_moved[self.families.start[:-1]] = False
        is_free = np.zeros(len(loss), dtype=np.bool_)
        is_free[np.lexsort([loss, is_moved, is_ruled_out])[:size]] = True
        is_free[np.lexsort([loss, ~is_moved, is_ruled_out])[:moved]] = True
        core = Core.of(self.structure, node.state, node.relaxed, is_free & ~is_ruled_out)
        found, _ = KernelSearch(replace(self.effort, gap=0.0), _CORE_WORK)(RowGrouping.of(core.program).program)
        self.work += _CORE_WORK
        return self._adopt(node, loss, core, found)

    def _is_ruled_out(self, node: _Priced, loss: Floats) -> Bools:
        """The columns that no better answer can change."""
        return loss >= node.bound - self.best

    def _finish_leaves(self) -> None:
        for at, leaf in sorted(enumerate(self.leaves), key=lambda pair: -pair[1].bound):
            if not self._is_done() and leaf.bound > self._cutoff():
                self.leaves[at] = leaf._replace(bound=min(leaf.bound, self._ask_highs(leaf)))
                self._update_bound()

    def _finish(self, root: _Node) -> None:
        if not self._is_done():
            self.incumbent.adopt(None, self.incumbent.rounded_down(self._ask_highs(root)), "highs")

    def _ask_highs(self, node: _Node) -> float:
        """Gives it every column that a better answer could change, and returns a bound on the node."""
        priced = self._relax(node, _NODE_LENGTHS)
        if priced.bound <= self._cutoff():
            return priced.bound
        loss = losses(self.structure, node.state, priced.relaxed)
        is_free = ~self._is_ruled_out(priced, loss)
        if is_free.sum() > FIRST_CORE and not self.incumbent.is_within(WIDE_GAP):
            return priced.bound  # a search by parts does better on so many, and comes next
        core = Core.of(self.structure, node.state, priced.relaxed, is_free)
        best = np.append(self.solution.quantity[self.structure.matrix.candidate], 1)[self.families.column]
        program = core.starting_from(best) if self.best > -np.inf else core.program
        return self._adopt(priced, loss, core, highs.solve(program, self.effort))

    def _adopt(self, node: _Priced, loss: Floats, core: Core, found: Solution) -> float:
        """Keeps a core's answer if it is better, and returns the bound on the node that follows."""
        within = float(found.bound[0])
        if found.answered[0]:
            in_matrix = np.zeros(len(loss), dtype=np.int64)
            in_matrix[self.families.column] = core.expanded(found.quantity)
            quantity = np.zeros(len(self.program.value), dtype=np.int64)
            quantity[self.structure.matrix.candidate] = in_matrix[:-1]
            self._keep(quantity, found.solver[0])
            if found.status[0] == Status.OPTIMAL:
                within = float(self.program.objective(quantity)[0])
        return max(within, node.bound - loss[~core.is_free].min())

    def _keep(self, quantity: Ints | None, solver: str) -> None:
        self.incumbent.adopt(quantity, np.inf, solver)
        self.best = self.incumbent.objective

    def _is_done(self) -> bool:
        return self.incumbent.is_done() or (self._may_settle and self.incumbent.is_within(_CLOSE_GAP))

    @property
    def _may_settle(self) -> bool:
        return self.effort.bounded and self.effort.gap > 0

    def _is_close(self, bound: float) -> bool:
        return bound <= self.best or (self.best > -np.inf and bound <= self.best + _CLOSE_GAP * abs(self.best))

    def _wait(self, node: _Node) -> None:
        heapq.heappush(self.waiting, (-node.bound, next(self.numbers), node))

    def _cutoff(self) -> float:
        """A node with no higher bound than this needs no more work. One below any answer's value has no answer."""
        if self.best == -np.inf:
            return -1.001 * float(self.worth.sum()) - 1
        return self.best + max(0.999 * self.effort.gap * abs(self.best), self.incumbent.negligible())

    def _prunes(self, bound: float) -> bool:
        if self.incumbent.rounded_down(bound) > self._cutoff():
            return False
        if self.best > -np.inf:
            self.pruned = max(self.pruned, bound)
        return True

    def _update_bound(self) -> None:
        highest = [node.bound for *_, node in self.waiting[:1]]
        bound = max(self.pruned, *highest, *(leaf.bound for leaf in self.leaves), -np.inf)
        self.incumbent.adopt(None, self.incumbent.rounded_down(bound), "native")
        self.incumbent.show_gap()

    def _shadow_prices(self, relaxed: DualPoint) -> dict[str, Floats]:
        """A row that a family owns has a price only as far as the family is open."""
        matrix, _, rows, own, priced = self.structure
        prices = np.zeros(len(rows))
        prices[priced.place] = relaxed.prices * relaxed.share[priced.owner]
        prices[own.place[own.place >= 0]] = (-own.sign * relaxed.own_price * relaxed.share)[own.place >= 0]
        ends = offsets_of(np.array([len(some) for some in matrix.limits.values()]))[1:]
        return highs.by_group(self.program, matrix, dict(zip(matrix.limits, np.split(prices, ends), strict=False)))
