"""The time limit, which Ctrl-C can also run out."""

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

GRACE = 0.5
"""The seconds past the limit in which last resorts may still start."""


@dataclass
class _Limit:
    """On the wall clock, so that it means the same on another worker."""

    start: float
    end: float
    interrupted: bool = False
    paused: bool = False


class Clock:
    def __init__(self, seconds: float = math.inf) -> None:
        self._limit, self._margin = _Limit(time.time(), time.time() + seconds), 0.0

    @property
    def left(self) -> float:
        return self._limit.end - time.time() + (max(self._margin, 0) if self.interrupted else self._margin)

    @property
    def spent(self) -> bool:
        """Whether even the grace is over."""
        return self._limit.end + GRACE < time.time()

    @property
    def elapsed(self) -> float:
        return time.time() - self._limit.start

    @property
    def interrupted(self) -> bool:
        return self._limit.interrupted

    def share(self, share: float) -> Clock:
        """A clock that runs out after a share of the time that is left."""
        return self._shifted(0.0 if self.left == math.inf else self._margin - (1 - share) * max(self.left, 0))

    def with_grace(self) -> Clock:
        return self._shifted(GRACE)

    def _shifted(self, margin: float) -> Clock:
        clock = Clock()
        clock._limit, clock._margin = self._limit, margin
        return clock

    @contextmanager
    def paused(self) -> Iterator[None]:
        """For one-time waits, which the limit does not count, and which Ctrl-C ends at once."""
        start, self._limit.paused = time.time(), True
        try:
            yield
        finally:
            self._limit.end, self._limit.paused = self._limit.end + time.time() - start, False

    @contextmanager
    def stopping_on_ctrl_c(self) -> Iterator[None]:
        """The first Ctrl-C runs the clock out, so that the best answer so far is finished. A second one aborts."""

        def stop(*_: object) -> None:
            if self._limit.interrupted or self._limit.paused:
                raise KeyboardInterrupt
            self._limit.interrupted, self._limit.end = True, min(self._limit.end, time.time())

        ours = threading.current_thread() is threading.main_thread()
        ours = ours and signal.getsignal(signal.SIGINT) is signal.default_int_handler
        if ours:
            signal.signal(signal.SIGINT, stop)
        try:
            yield
        finally:
            if ours:
                signal.signal(signal.SIGINT, signal.default_int_handler)
