"""Time and peak memory."""

import ctypes
import gc
import os
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import highspy
import pyarrow as pa


class Cost(NamedTuple):
    seconds: float
    megabytes: float | None = None


def timed[T](work: Callable[[], T]) -> tuple[T, float]:
    start = time.perf_counter()
    result = work()
    return result, time.perf_counter() - start


def measured[T](work: Callable[[], T], repeats: int = 0) -> tuple[T, Cost]:
    """Memory is that of a first run. Time is the median of `repeats` further runs, or else that of the first.

    Memory is how far the process's peak rose, plus the peak of the largest program that the work ran. Only Linux
    lets a process reset its peak, so elsewhere there is no figure.
    """
    before = _reset_peak()
    children = [0.0]
    with _around(subprocess.Popen, "wait", lambda process: _watching(process.pid, children)):
        result, seconds = timed(work)
    megabytes = None if before is None else max(_peak("self") - before, 0) + max(children)
    if repeats:
        seconds = statistics.median(timed(work)[1] for _ in range(repeats))
    return result, Cost(seconds, megabytes)


def python(*arguments: object, repeats: int = 0, **environment: str) -> Cost:
    """What a fresh Python process costs, from its start to its exit."""
    command = [sys.executable, *map(str, arguments)]

    def run() -> None:
        with tempfile.TemporaryFile("w+", errors="replace") as errors:
            if subprocess.call(command, stdout=subprocess.DEVNULL, stderr=errors, env=os.environ | environment):
                errors.seek(0)
                raise RuntimeError(f"`python {' '.join(command[1:])}` failed: {errors.read().strip()}")

    return measured(run, repeats)[1]


@contextmanager
def solver_clock() -> Iterator[list[float]]:
    """Gathers the seconds spent inside HiGHS, and waiting for a solver's process."""
    spent: list[float] = []

    @contextmanager
    def clocked(_: object) -> Iterator[None]:
        start = time.perf_counter()
        yield
        spent.append(time.perf_counter() - start)

    with _around(highspy.Highs, "run", clocked), _around(subprocess.Popen, "wait", clocked):
        yield spent


def _around(owner: type, name: str, context: Callable[[Any], Any]) -> Any:
    """A patch under which each call of the method `owner.name` runs inside `context(self)`."""
    method = getattr(owner, name)

    def call(self: object, *arguments: Any, **keywords: Any) -> Any:
        with context(self):
            return method(self, *arguments, **keywords)

    return patch.object(owner, name, call)


@contextmanager
def _watching(pid: int, peaks: list[float]) -> Iterator[None]:
    """Reads a program's own peak while it runs. The figure that `wait4` gives would include its parent's."""
    done = threading.Event()
    start = time.perf_counter()

    def watch() -> None:
        while not done.is_set():
            peaks.append(_peak(pid))
            done.wait(min(0.001 + (time.perf_counter() - start) / 50, 0.02))

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        done.set()


def _reset_peak() -> float | None:
    """Resets the peak, and returns it. Freed memory goes back to the system first, or its reuse would not count."""
    if sys.platform != "linux":
        return None
    gc.collect(1)
    pa.default_memory_pool().release_unused()
    with suppress(AttributeError):  # only glibc has it
        ctypes.CDLL(None).malloc_trim(0)
    try:
        Path("/proc/self/clear_refs").write_text("5")
    except OSError:
        return None
    return _peak("self")


def _peak(process: int | str) -> float:
    """In megabytes, and 0 once the process has ended."""
    with suppress(OSError):
        if found := re.search(rb"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_bytes()):
            return int(found[1]) * 1024 / 1e6
    return 0.0
