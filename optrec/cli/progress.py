"""The progress bar. It appears on a terminal, and only after a delay, so that quick commands show none."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress
from rich.console import Console

from optrec.effort import Progress

_DELAY_SECONDS = 0.7


class _Bar(Progress):
    listens = True

    def __init__(self) -> None:
        console = Console(stderr=True, highlight=False)
        self.bar = progress.Progress(
            "{task.description}",
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            console=console,
            transient=True,
            disable=not console.is_terminal,
        )
        self._task = self.bar.add_task("Preparing", total=None)

    def announce(self, message: str) -> None:
        self.bar.console.print(message, style="dim", markup=False, soft_wrap=True)

    def start(self, task: str, total: int) -> None:
        self.bar.remove_task(self._task)
        self._task = self.bar.add_task(task, total=total if total > 1 else None)

    def advance(self, blocks: int) -> None:
        self.bar.advance(self._task, blocks)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    listener = _Bar()
    timer = threading.Timer(_DELAY_SECONDS, listener.bar.start)
    timer.start()
    try:
        yield listener
    finally:
        timer.cancel()
        timer.join()
        if listener.bar.live.is_started:
            listener.bar.stop()
