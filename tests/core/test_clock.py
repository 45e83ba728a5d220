"""The clock stands still while kernels compile."""

import pickle

from optrec.core import clock
from optrec.core.clock import Clock


def test_a_pause_stops_the_clock_but_not_a_copy_of_it(monkeypatch):
    now = 100.0
    monkeypatch.setattr(clock.time, "time", lambda: now)
    deadline = Clock(5)
    with deadline.paused():
        now = 160.0
        assert (deadline.left, deadline.spent) == (5, False)
        assert pickle.loads(pickle.dumps(deadline)).spent
    now = 162.0
    assert deadline.left == 3
