"""Where the work on partitions runs."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

from optrec.core.errors import InputError, missing_extra
from optrec.core.local_cluster import local_cluster
from optrec.core.location import Location, in_filesystem


class Packable(ABC):
    """An argument of a task that refers to files, which the workers may not be able to read."""

    @abstractmethod
    def packed(self) -> Any:
        """What to send in its place."""


@dataclass(frozen=True)
class Workers:
    """Tasks are pure functions of their arguments, so one that is lost with its worker can run again."""

    executor: Executor | None
    """None runs each task in the calling thread."""
    width: int
    """How many tasks run at once."""
    client: Any = None
    """The Dask client, if the workers are a cluster's."""

    @property
    def remote(self) -> bool:
        return self.client is not None

    def reach(self, *places: Location) -> bool:
        """Whether every worker finds the same files at these places as this process does."""
        if self.client is None:
            return True
        expected = _describe(places)
        found = self.client.run(_describe, places, on_error="return").values()
        return bool(found) and all(description == expected for description in found)

    def start[T](self, function: Callable[..., T], *arguments: Any) -> Future[T]:
        assert self.executor is not None
        return self.executor.submit(function, *map(_packed, arguments))

    def map[T](self, function: Callable[..., T], *columns: Iterable[Any]) -> Iterator[T]:
        """Results in order. Only a few tasks are queued ahead, so each starts with what is true by then."""
        if self.executor is None:
            yield from map(function, *columns, strict=False)
            return
        pending: deque[Future[T]] = deque()
        try:
            for arguments in zip(*columns, strict=False):
                pending.append(self.start(function, *arguments))
                if len(pending) > 2 * self.width:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            for future in pending:
                future.cancel()


HERE = Workers(None, 1)


def on_another_thread[T](task: Callable[[], T]) -> T:
    with worker_pool(1) as workers:
        return workers.start(task).result()


@contextmanager
def worker_pool(threads: int, cluster: Any = None) -> Iterator[Workers]:
    """Threads; or a Dask cluster, given as a client, as an address, or as "local" to start one."""
    if cluster is None:
        with ThreadPoolExecutor(threads) as pool:
            yield Workers(pool, threads)
        return
    try:
        import distributed
    except ImportError as error:
        raise missing_extra("dask", "Running on a cluster") from error
    if isinstance(cluster, distributed.Client):
        yield _on(cluster)
    elif not isinstance(cluster, str):
        raise InputError(f'Give a Dask client, an address or "local", not a {type(cluster).__name__}.')
    else:
        with local_cluster(threads) if cluster == "local" else nullcontext(cluster) as address:
            try:
                client = distributed.Client(address, set_as_default=False, timeout=10)
            except (OSError, ValueError) as error:
                raise InputError(f"Cannot join the Dask cluster at {address}: {error}. Check the address.") from error
            with client:
                yield _on(client)


def _on(client: Any) -> Workers:
    return Workers(client.get_executor(pure=False), max(sum(client.nthreads().values()), 1), client)


def _packed(argument: Any) -> Any:
    return argument.packed() if isinstance(argument, Packable) else argument


def _describe(places: Sequence[Location]) -> list[tuple[str, int | None, int | None]]:
    """Enough to tell a file from another machine's file of the same name."""
    found = [filesystem.get_file_info(path) for filesystem, path in map(in_filesystem, places)]
    return [(info.type.name, info.size, info.mtime_ns) for info in found]
