"""Each kernel, run as plain Python, closes blocks by itself at the optimum that brute force or a table gives."""

import numpy as np
import pytest

from optrec.solvers.native import branch_and_bound, dense_dp, knapsack_dp, search, strategies, tabu
from optrec.solvers.native.task import ClosedBy
from tests.solvers.native.blocks import Block, Limit


def closers(blocks, best=Block.best_by_brute_force):
    """Checks that each block is closed at its optimum, and returns the kernels that closed them."""
    kernels = set()
    for block in blocks:
        found = block.search()
        assert found.objective == found.bound == best(block)
        kernels.add(found.closed_by)
    assert ClosedBy.NOTHING not in kernels
    return kernels


def mixed(seed, size=11):
    """Two weighted limits, of which one may have a floor or signed weights, and a cap for each group."""
    rng = np.random.default_rng(seed)
    cost, bulk = rng.integers(10, 60, (2, size))
    second = [Limit(bulk, max=190), Limit(bulk, min=170, max=200), Limit(bulk - 35, min=-3, max=3)][seed % 3]
    limits = [Limit(cost, max=200), second, Limit(max=3, group=rng.integers(0, 3, size))]
    copies = np.where(np.arange(size) < seed % 4, 3, 1)
    return Block(cost + bulk + rng.integers(-9, 9, size), limits, copies)


def knapsack(seed, size, copies=1):
    """Strongly correlated: every value is its weight plus a constant."""
    weight = np.random.default_rng(seed).integers(20, 200, size)
    return Block(weight + 20, [Limit(weight, max=int(weight.sum() * copies // 3))], copies)


def flat_slate(seed, size, slots, per_group=None, endings=1, scale=1):
    """A margin of 30%, in cents. With `endings` of 10, every price ends in 9."""
    rng = np.random.default_rng(seed)
    price = (rng.integers(40, 400, size) // endings * endings + endings - 1) * scale
    limits = [Limit(price, max=(200 * slots + int(rng.integers(10))) * scale), Limit(max=slots)]
    if per_group:
        limits.append(Limit(max=per_group, group=rng.integers(0, slots, size)))
    return Block(np.rint(0.3 * price).astype(int), limits)


def dense(seed, size=15, rows=5):
    """A multidimensional knapsack after Chu and Beasley."""
    rng = np.random.default_rng(seed)
    weights = rng.integers(10, 100, (rows, size))
    value = weights.mean(axis=0).astype(int) + rng.integers(0, 8, size)
    return Block(value, [Limit(weight, max=int(weight.sum() // 2)) for weight in weights])


def test_the_relaxation_closes_a_block_that_only_counts():
    block = Block(np.array([5, 9, 2, 7]), [Limit(max=2)])
    assert block.search() == (16, 16, ClosedBy.RELAXATION)


def test_enumeration(only):
    only(enumeration=10**6)
    assert ClosedBy.ENUMERATION in closers(mixed(seed) for seed in range(12))


def test_branch_and_bound(only):
    only(branching=1)
    assert ClosedBy.BRANCH_AND_BOUND in closers(mixed(seed, size=9) for seed in range(9))


def test_branch_and_bound_in_short_turns_with_a_search_of_the_core(only, monkeypatch):
    only(branching=1, core_search=1)
    monkeypatch.setattr(search, "FIRST_TURN", 300)
    weight = np.random.default_rng(0).integers(20, 200, 40)
    blocks = [Block(weight + extra, [Limit(weight, max=477), Limit(max=5)]) for extra in (weight % 53, weight % 71)]
    assert ClosedBy.BRANCH_AND_BOUND in closers(blocks, Block.best_by_table)


def test_branching_on_the_count_of_a_knapsack(only):
    only(branching=1)
    assert ClosedBy.BRANCH_AND_BOUND in closers((knapsack(seed, 20) for seed in range(3)), Block.best_by_table)


@pytest.mark.parametrize(("size", "copies"), [(25, 1), (150, 1), (12, 9)])
def test_core_dp_on_knapsacks(size, copies, only, monkeypatch):
    only(core_dp=10, branching=1)
    monkeypatch.setattr(knapsack_dp, "_FIRST_CORE", 8)
    blocks = (knapsack(seed, size, copies) for seed in range(2))
    assert ClosedBy.CORE_DP in closers(blocks, Block.best_by_table)


def finds_but_proves_nothing(*arguments):
    knapsack_dp.solve_core_dp(*arguments)
    return False


def test_a_knapsack_whose_count_matters_is_split_on_it(monkeypatch):
    monkeypatch.setattr(search, "FIRST_ENUMERATION_STEPS", -1)
    monkeypatch.setattr(search, "FIRST_TURN", 8)
    monkeypatch.setattr(search, "solve_core_dp", finds_but_proves_nothing)
    monkeypatch.setattr(branch_and_bound, "_ENUMERATION_STEPS", -1)
    chosen = []

    def choose(*arguments):
        chosen.append(strategies.choose_strategy(*arguments))
        return chosen[-1]

    monkeypatch.setattr(search, "choose_strategy", choose)
    closers((knapsack(seed, 60) for seed in range(3)), Block.best_by_table)
    assert strategies.SPLIT_KNAPSACK in chosen


def test_core_dp_tracks_the_counts_that_its_best_state_breaks(only):
    only(core_dp=10, branching=1)
    blocks = (flat_slate(seed, 20, 5, per_group=1) for seed in range(6))
    assert ClosedBy.CORE_DP in closers(blocks, Block.best_by_table)


def test_core_dp_leaves_other_weighted_limits_to_branching(only, monkeypatch):
    monkeypatch.setattr(search, "FIRST_ENUMERATION_STEPS", -1)
    monkeypatch.setattr(search, "FIRST_TURN", 100)
    monkeypatch.setattr(search, "enumerate_by_reduced_cost", lambda *_: False)
    assert ClosedBy.BRANCH_AND_BOUND in closers(mixed(seed) for seed in range(12, 30))


@pytest.mark.parametrize("per_group", [None, 1, 2])
def test_group_relaxation(per_group, only):
    only(dense_dp=10, branching=1)
    blocks = (flat_slate(seed, 24, 5, per_group, endings=10) for seed in range(4))
    assert ClosedBy.GROUP_RELAXATION in closers(blocks, Block.best_by_table)


@pytest.mark.parametrize(("size", "per_group"), [(40, None), (40, 2), (130, 1)])
def test_dense_dp(size, per_group, only, monkeypatch):
    only(dense_dp=10, branching=1)
    monkeypatch.setattr(dense_dp, "_period", lambda _: 0)  # no group relaxation
    blocks = (flat_slate(seed, size, 4, per_group, endings=10) for seed in range(3))
    assert ClosedBy.DENSE_DP in closers(blocks, Block.best_by_table)


def test_dense_dp_on_a_slate_that_is_long_enough_to_have_most_picks_fixed(only, monkeypatch):
    only(dense_dp=10, branching=1)
    monkeypatch.setattr(dense_dp, "_FREE_PICKS", 1)
    blocks = (flat_slate(seed, 26, 6, endings=10) for seed in range(3))
    assert closers(blocks, Block.best_by_table) & {ClosedBy.GROUP_RELAXATION, ClosedBy.DENSE_DP}


@pytest.mark.parametrize("seed", range(3))
def test_tabu_search_beats_greedy_and_comes_within_a_hundredth_of_the_optimum(seed, only, monkeypatch):
    only(tabu=1)
    monkeypatch.setattr(search, "_FIRST_TABU_ROUND", 0)
    monkeypatch.setattr(search, "_TABU_ROWS", 0)
    monkeypatch.setattr(search, "FIRST_TURN", 10_000)
    monkeypatch.setattr(tabu, "_FEWEST_WALKS", 4)
    block = dense(seed)
    found = block.search(work=20_000)
    assert found.objective > block.search(work=0).objective
    assert found.objective >= 0.99 * block.best_by_brute_force()


@pytest.mark.parametrize(
    "block",
    [
        knapsack(5, 60),
        flat_slate(0, 30, 5, 2, endings=10),
        flat_slate(1, 30, 5),
        flat_slate(2, 24, 4, endings=10, scale=70),
        Block(np.arange(300, 360, 2), [Limit(np.arange(300, 360, 2), max=4_001)]),
        Block(np.arange(300, 330), [Limit(np.arange(300, 330), max=4_000)]),
        Block(np.arange(30, 60) ** 2, [Limit(np.arange(30, 60) ** 2 - 99, max=9_000), Limit(max=6)]),
    ],
)
@pytest.mark.parametrize("work", [1, 300, 3_000, 10**7])
def test_the_default_strategies_keep_a_valid_bound_whenever_the_work_runs_out(block, work, monkeypatch):
    monkeypatch.setattr(search, "FIRST_ENUMERATION_STEPS", -1)
    found = block.search(work)
    assert found.objective <= block.best_by_table() <= found.bound
    assert found.closed_by != ClosedBy.NOTHING or work < 10**7
