"""How hard a long task should try, who hears of its progress, and how it is stopped."""

import logging
import numbers
import os
from collections.abc import Callable, Iterable
from concurrent.futures import wait
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from optrec.core.clock import Clock
from optrec.core.errors import InputError
from optrec.core.workers import worker_pool


def option(name: str, value: Any, default: float, valid: Callable[[Any], bool], expected: str) -> float:
    """A number that the user may have given. `expected` follows the word "Give" in the complaint."""
    if value is not None and not (isinstance(value, numbers.Real) and valid(value)):
        raise InputError(f"{name} is {value!r}. Give {expected}.")
    return default if value is None else float(value)


def thread_count(threads: int | None = None) -> int:
    """What the user asked for, or else every core."""
    cores = os.process_cpu_count() or 1
    return int(option("threads", threads, cores, lambda x: x in range(1, 1025), "a whole number from 1"))


class Progress:
    """Hears how a solve is going. This one only logs; the command line draws a bar."""

    listens = False
    """Whether it is worth cutting work into small steps for its sake."""

    def announce(self, message: str) -> None:
        """Something that will keep the user waiting begins."""
        logging.getLogger("optrec").warning(message)

    def start(self, task: str, total: int) -> None:
        """A task of `total` blocks begins."""

    def advance(self, blocks: int) -> None:
        """Some blocks are done. Any thread may call this."""

    def aside(self) -> Progress:
        """For side tasks, of which only announcements are passed on."""
        quiet = Progress()
        quiet.announce = self.announce  # type: ignore[method-assign]
        return quiet


@dataclass(frozen=True, eq=False)
class Effort:
    """How hard to try, and the means to stop."""

    gap: float = 0.0
    """A block may stop at this relative gap."""
    gap_is_default: bool = True
    """Whether the user left the gap open, so that a large problem may get a wider one."""
    insists: bool = False
    """Whether the gap is the user's own, and so is pursued until it is met."""
    threads: int = 1
    clock: Clock = field(default_factory=Clock)
    mip_work: int | None = None
    """The most nodes × nonzeros for a MIP solver to search in one block."""
    portion: float = 1.0
    """How much of a job's default effort this solve may use. Partitions divide it among them."""
    progress: Progress = field(default_factory=Progress)

    @classmethod
    def chosen(cls, time_limit: Any, gap: Any, threads: Any, progress: Progress | None) -> Effort:
        """From the user's options, with a clock that starts now."""
        return cls(
            gap=option("gap", gap, 0.0, lambda x: 0 <= x < 1, "a share from 0 to 1, such as 0.01 for 1%"),
            gap_is_default=gap is None,
            insists=gap is not None,
            threads=thread_count(threads),
            clock=Clock(option("time_limit", time_limit, np.inf, lambda x: x > 0, "a number of seconds above 0")),
            progress=progress or Progress(),
        )

    @property
    def bounded(self) -> bool:
        """Whether to give up after a set amount of work."""
        return self.mip_work is not None

    def settling_for(self, gap: float) -> Effort:
        """With this gap, unless the user chose one."""
        return replace(self, gap=gap, gap_is_default=False) if self.gap_is_default else self

    def aside(self) -> Effort:
        """For a side question, which is answered exactly where the default effort allows, and shows no progress."""
        return replace(self, gap=0.0, gap_is_default=False, insists=False, progress=self.progress.aside())

    def run[T](self, task: Callable[[T, Stop], None], jobs: Iterable[T]) -> None:
        """Does the jobs on worker threads, so that this one is free to see the deadline and Ctrl-C."""
        stop = Stop()

        def unless_stopped(job: T) -> None:
            if not stop.is_set():
                task(job, stop)

        if self.clock.left <= 0:
            return
        with worker_pool(self.threads) as workers:
            try:
                futures = [workers.start(unless_stopped, job) for job in jobs]
                for future in futures:
                    while self.clock.left > 0 and not wait([future], min(self.clock.left, 0.05)).done:
                        pass
                    if future.done():
                        future.result()
            finally:
                stop.set()
        for future in futures:
            future.result()


class Stop:
    """A flag that compiled code can poll without the interpreter."""

    def __init__(self) -> None:
        self.flag = np.zeros(1, dtype=np.uint8)

    def set(self) -> None:
        self.flag[0] = 1

    def is_set(self) -> bool:
        return bool(self.flag[0])
