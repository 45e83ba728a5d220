import pytest

from optrec.solvers.native import branch_and_bound, search
from optrec.solvers.native.strategies import Strategy


@pytest.fixture
def only(monkeypatch):
    """Gives work only to the named kernels. The others would close blocks that are small enough for brute force."""

    def apply(dfs=False, **work):
        idle = Strategy(enumeration=0, core_dp=0, tabu=0, dense_dp=0, core_search=0, branching=0, growth=2)
        monkeypatch.setattr(search, "choose_strategy", lambda *_: idle._replace(**work))
        monkeypatch.setattr(search, "FIRST_ENUMERATION_STEPS", -1)
        monkeypatch.setattr(branch_and_bound, "_ENUMERATION_STEPS", -1)
        if not dfs:
            monkeypatch.setattr(search, "solve_lagrangian_dfs", lambda *_: False)

    return apply
