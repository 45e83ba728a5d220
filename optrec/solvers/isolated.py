"""Runs a MIP solver in a process of its own, which can be ended when time is up.

On a large model, HiGHS can go half a minute without looking at its time limit, and PuLP and Pyomo do not count the
time in which they build the model. A thread cannot be ended from outside, but a process can.
"""

import logging
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from operator import methodcaller
from typing import IO

import numpy as np

from optrec.core.arrays import Bools, Floats
from optrec.effort import Effort, Progress, Stop
from optrec.program.rows import SparseRows
from optrec.solvers.mip_backend import Backend, BackendFactory, BackendRun

_WAIT_SECONDS = 1.0
"""How long after the time limit the process may take to send its answer."""
_POLL_SECONDS = 0.02
_PROGRAM = "import sys; sys.path[:] = sys.argv[1:]; from optrec.solvers.isolated import serve; serve()"


class Isolated:
    """A backend that records the model, and gives it to another backend in a new process for each run."""

    def __init__(self, factory: BackendFactory, effort: Effort, stop: Stop) -> None:
        self._factory, self._stop = factory, stop
        self._effort = replace(effort, progress=Progress())
        self._steps: list[Callable[[Backend], None]] = []
        self._latest = BackendRun(None, np.inf)
        backend = factory(effort, stop)
        self.largest_weight, self.blur = backend.largest_weight, backend.blur

    def add_columns(self, value: Floats, upper: Floats, is_continuous: Bools | bool = False) -> None:
        self._steps.append(methodcaller("add_columns", value, upper, is_continuous))

    def add_rows(self, rows: SparseRows) -> None:
        self._steps.append(methodcaller("add_rows", rows))

    def run(
        self,
        relative_gap: float,
        absolute_gap: float,
        start: Floats | None,
        report: Callable[[BackendRun], None] | None = None,
    ) -> BackendRun:
        self._latest = BackendRun(None, np.inf)
        if self._stop.is_set():
            return self._latest
        request = pickle.dumps((self._factory, self._effort, self._steps, (relative_gap, absolute_gap, start)))
        # The libraries' temporary files go in a folder that is removed even if the process is killed.
        with tempfile.TemporaryDirectory(prefix="optrec-", ignore_cleanup_errors=True) as folder:
            process = subprocess.Popen(
                [sys.executable, "-c", _PROGRAM, *map(str, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | {"TMPDIR": folder, "TMP": folder},
                start_new_session=True,
            )
            self._supervise(process, request)
        return self._latest

    def _supervise(self, process: subprocess.Popen[bytes], request: bytes) -> None:
        """Waits until the process has answered or time is up, and then ends it."""
        listener = threading.Thread(target=self._converse, args=(process.stdin, process.stdout, request))
        listener.start()
        while listener.is_alive() and not self._stop.is_set():
            listener.join(_POLL_SECONDS)
        listener.join(0 if self._effort.clock.interrupted else _WAIT_SECONDS)
        _kill(process.pid)
        listener.join()
        process.communicate()

    def _converse(self, requests: IO[bytes], answers: IO[bytes], request: bytes) -> None:
        """Sends the request, and keeps each answer until the one that is marked as the last."""
        try:
            requests.write(request)
            requests.flush()
            is_last = False
            while not is_last:
                self._latest, is_last = pickle.load(answers)
        except OSError, EOFError, pickle.UnpicklingError:
            if not self._stop.is_set():
                logging.getLogger("optrec").warning("The solver's process ended before it had finished.")


def _kill(process_id: int) -> None:
    """Ends a process and, where there are process groups, the programs that it started, such as CBC."""
    with suppress(OSError):
        if sys.platform == "win32":
            os.kill(process_id, signal.SIGTERM)
        else:
            os.killpg(process_id, signal.SIGKILL)


def serve() -> None:
    """The solver's process: reads one request from standard input, and writes its answers to standard output."""
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    factory, effort, steps, arguments = pickle.load(sys.stdin.buffer)
    stop = Stop()
    parent = os.getppid()

    def watch() -> None:
        while os.getppid() == parent:
            if effort.clock.left <= 0:
                stop.set()
            time.sleep(_POLL_SECONDS)
        _kill(os.getpid())

    def send(run: BackendRun, is_last: bool = False) -> None:
        pickle.dump((run, is_last), answers)
        answers.flush()

    threading.Thread(target=watch, daemon=True).start()
    backend = factory(effort, stop)
    for step in steps:
        step(backend)
    send(backend.run(*arguments, send), is_last=True)
