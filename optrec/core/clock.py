"""The time limit of a solve. Ctrl-C ends it early."""

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

GRACE = 0.5
"""The seconds past the limit in which a fallback method may still start."""


@dataclass
class _TimeLimit:
    """On the wall clock, so that it means the same on another worker."""

    start: float
    end: float
    interrupted: bool = False
    paused_at: float | None = None
    paused_on_main_thread: bool = False

    def now(self) -> float:
        """The time, which stands still during a pause."""
        paused_at = self.paused_at
        return time.time() if paused_at is None or self.interrupted else paused_at

    def __reduce__(self) -> tuple[type, tuple[float, float, bool]]:
        """A copy is never paused, as nothing would end its pause."""
        return type(self), (self.start, self.end, self.interrupted)


class Clock:
    """A deadline. Those from `share` and `with_grace` follow this one's pauses and interrupts."""

    def __init__(self, seconds: float = math.inf) -> None:
        now = time.time()
        self._limit = _TimeLimit(now, now + seconds)
        self._margin = 0.0
        """The seconds by which this clock ends after the limit. It is negative for a share."""

    @property
    def left(self) -> float:
        margin = max(self._margin, 0) if self.interrupted else self._margin
        now = self._limit.now()  # before the end is read, as another thread's pause may be about to move that
        return self._limit.end - now + margin

    @property
    def spent(self) -> bool:
        """Whether even the grace is over."""
        return self._limit.now() > self._limit.end + GRACE

    @property
    def elapsed(self) -> float:
        return time.time() - self._limit.start

    @property
    def interrupted(self) -> bool:
        return self._limit.interrupted

    def share(self, share: float) -> Clock:
        """A clock that runs out after a share of the time that is left."""
        if self.left == math.inf:
            return self._shifted(0.0)
        return self._shifted(self._margin - (1 - share) * max(self.left, 0))

    def with_grace(self) -> Clock:
        return self._shifted(GRACE)

    def _shifted(self, margin: float) -> Clock:
        clock = Clock()
        clock._limit = self._limit
        clock._margin = margin
        return clock

    @contextmanager
    def paused(self) -> Iterator[None]:
        """For one-time waits, which the limit does not count, and which Ctrl-C ends at once on the main thread."""
        limit = self._limit
        start = limit.paused_at = time.time()
        limit.paused_on_main_thread = threading.current_thread() is threading.main_thread()
        try:
            yield
        finally:
            if not limit.interrupted:
                limit.end += time.time() - start
            limit.paused_at = None
            limit.paused_on_main_thread = False

    @contextmanager
    def stopping_on_ctrl_c(self) -> Iterator[None]:
        """The first Ctrl-C runs the clock out, so that the best answer so far is finished. A second one aborts."""

        def stop(*_: object) -> None:
            if self._limit.interrupted or self._limit.paused_on_main_thread:
                raise KeyboardInterrupt
            self._limit.interrupted = True
            self._limit.end = min(self._limit.end, time.time())

        # Only the main thread can set a handler, and one that the application has set must stay.
        is_main_thread = threading.current_thread() is threading.main_thread()
        handles_ctrl_c = is_main_thread and signal.getsignal(signal.SIGINT) is signal.default_int_handler
        if handles_ctrl_c:
            signal.signal(signal.SIGINT, stop)
        try:
            yield
        finally:
            if handles_ctrl_c:
                signal.signal(signal.SIGINT, signal.default_int_handler)
