"""A Dask cluster on this machine, run by a process of its own.

Dask starts each worker by importing the main module again. If the user's script started the cluster, every
worker would run that script too, unless it had an `if __name__ == "__main__"` guard. Here the main module is this one.
"""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from optrec.core.errors import InputError


@contextmanager
def local_cluster(workers: int) -> Iterator[str]:
    """Starts a scheduler and that many worker processes, and gives the scheduler's address."""
    command = [sys.executable, "-P", "-m", __name__, str(workers)]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    # Leaving the block closes the process's input, which tells it to stop, and then waits for it.
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment) as process:
        assert process.stdout is not None
        address = process.stdout.readline().decode().strip()
        if not address:
            raise InputError("The local Dask cluster did not start. Leave out the cluster to solve on threads.")
        yield address


def _serve(workers: int) -> None:
    """Runs the cluster until standard input closes, which also happens if the parent is killed."""
    # A terminal sends Ctrl-C to every process. The parent needs the workers to finish its best answer so far.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Only the address goes to the parent. Anything else that is printed goes to standard error.
    parent = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    import distributed

    # Even with no dashboard, the scheduler serves HTTP, and warns if another cluster has its usual port.
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(
        n_workers=workers, threads_per_worker=1, host="127.0.0.1", scheduler_kwargs=scheduler, silence_logs=50
    ) as cluster:
        with parent:
            print(cluster.scheduler_address, file=parent)
        sys.stdin.read()


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
