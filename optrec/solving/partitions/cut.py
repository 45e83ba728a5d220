"""Cuts an instance into partitions, each of which holds every candidate of a range of users."""

import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
import pyarrow as pa

from optrec.core.arrays import Ints, offsets_of
from optrec.core.clock import Clock
from optrec.core.location import Location, in_filesystem
from optrec.core.workers import HERE, Packable, Workers
from optrec.data import ids
from optrec.data.instance import Instance
from optrec.data.stored import RowGroup, StoredScores
from optrec.data.table import Table
from optrec.effort import Effort

PARTITION_ROWS = 1_000_000
"""About how many candidates a partition has. Larger ones spend more on fresh memory than they save."""
_LEAST_REMOTE_ROWS = 50_000
"""A cluster gets smaller partitions if it would be idle otherwise, but a task must outlast its dispatch."""
_BUCKETS_PER_PARTITION = 16
_MOST_REREADING = 3
"""Up to this many readings of the file cost less than sorting it by user."""
_LINE = " line"
"""The column of a shuffled file that holds line numbers. No column of a user's starts with a space."""


@dataclass(frozen=True, eq=False)
class InMemory:
    instance: Instance
    is_whole: bool = False
    """Whether it is the instance itself."""
    is_skipped: bool = False
    """Whether time ran out before its scores were read. It then has none."""

    def opened(self) -> Instance:
        return self.instance

    def without_scores(self) -> Instance:
        if self.is_whole:
            return self.instance
        return self.instance.with_scores(self.instance.tables["scores"].slice(0, 0))


@dataclass(frozen=True, eq=False)
class OnDisk(Packable):
    """Its rows are picked out of some row groups or, after a shuffle, are one batch in each of some files."""

    instance: Instance
    """Without its scores."""
    stored: StoredScores
    edges: pa.Array
    """The least id in this partition, unless it is the first, and the least in the next, unless it is the last."""
    number: int
    shuffled: Sequence[Location] = ()
    is_reachable: bool = True
    """Whether the workers can read its files. If not, this process reads the rows and sends them."""
    is_whole = is_skipped = False

    def packed(self) -> Partition:
        return self if self.is_reachable else InMemory(self.opened())

    def opened(self) -> Instance:
        parts = [self.stored.empty()]
        for filesystem, path in map(in_filesystem, self.shuffled):
            with filesystem.open_input_file(path) as file:
                batch = pa.ipc.open_file(file).get_batch(self.number)
            columns = dict(zip(batch.schema.names, batch.columns, strict=True))
            parts.append(Table(self.stored.source, columns, columns.pop(_LINE).to_numpy()))
        for table in self.stored.batches():
            mine = np.flatnonzero(ids.bucket(table.columns["user"], self.edges) == min(self.number, 1))
            together = len(mine) and mine[-1] - mine[0] + 1 == len(mine)
            parts.append(table.slice(mine[0], mine[-1] + 1) if together else table.take(mine))
        return self.instance.with_scores(Table.joined(parts))

    def without_scores(self) -> Instance:
        return self.instance.with_scores(self.stored.empty())


Partition = InMemory | OnDisk


def while_time_lasts(instance: Instance, partitions: Sequence[Partition], clock: Clock) -> Iterator[Partition]:
    """The partitions, until time is up. Then all the users that are left, as one that is skipped."""
    first = 0
    for partition in partitions:
        if clock.spent and not partition.is_whole:
            yield _skipped(instance, first)
            return
        yield partition
        first += len(partition.instance.tables.get("users", ()))


def _skipped(instance: Instance, first: int) -> InMemory:
    rest = instance.part(first, len(instance.tables["users"]), copy_rows=False)
    none = instance.stored.empty() if instance.stored else rest.tables["scores"].take(np.zeros(0, dtype=np.int64))
    return InMemory(rest.with_scores(none), is_skipped=True)


def worth_cutting(instance: Instance, *, remote: bool) -> bool:
    return instance.score_rows >= 1.5 * min(PARTITION_ROWS, _LEAST_REMOTE_ROWS if remote else PARTITION_ROWS)


def cut(
    instance: Instance, columns: Sequence[str], workers: Workers, scratch: Location, effort: Effort
) -> list[Partition]:
    """The partitions, in id order. From Parquet, only these columns are read."""
    size = PARTITION_ROWS
    if workers.remote:
        size = min(size, max(instance.score_rows // (4 * workers.width), _LEAST_REMOTE_ROWS))
    if instance.stored is not None:
        return _cut_stored(instance, instance.stored.only(columns), size, workers, scratch, effort)
    starts = _even_cuts(instance.offsets, size)
    return [InMemory(instance.part(first, last, copy_rows=workers.remote)) for first, last in pairwise(starts)]


def _even_cuts(offsets: Ints, size: int) -> list[int]:
    """Where to cut runs with these offsets into parts of about this size."""
    targets = np.linspace(0, offsets[-1], max(1, round(offsets[-1] / size)) + 1)[1:-1]
    return sorted({0, *np.searchsorted(offsets, targets).tolist(), len(offsets) - 1})


def _cut_stored(
    instance: Instance, stored: StoredScores, size: int, workers: Workers, scratch: Location, effort: Effort
) -> list[Partition]:
    """Counts the rows in many small ranges of ids, and joins those into partitions of even size."""
    keys = ids.sort_keys(instance.tables["users"].columns["user"])
    buckets = min(len(keys), _BUCKETS_PER_PARTITION * (len(stored) // size + 1))
    firsts = np.linspace(0, len(keys), buckets + 1).astype(np.int64)
    tasks = [stored.groups[a:b] for a, b in pairwise(_even_cuts(_row_offsets(stored.groups), 2 * size))]
    readers = workers if workers.reach(*instance.files) else HERE

    rows = np.zeros(buckets, dtype=np.int64)
    spans: list[tuple[int, int]] = []
    effort.progress.start("Scanning the scores", len(tasks))
    count = partial(_count, keys.take(firsts[1:-1]))
    for task_rows, task_spans in readers.map(count, (stored.only(["user"], groups) for groups in tasks)):
        rows += task_rows
        spans += task_spans
        effort.progress.advance(1)
        if effort.clock.spent:
            return [_skipped(instance, 0)]

    cuts = _even_cuts(offsets_of(rows), size)
    edges = keys.take(firsts[cuts[1:-1]])
    # Each partition needs the row groups whose span of buckets overlaps its own.
    lowest, highest = np.array(spans).T
    needs = []
    for first, last in pairwise(cuts):
        overlapping = np.flatnonzero((lowest < last) & (highest >= first))
        needs.append([stored.groups[int(at)] for at in overlapping])

    shuffled: list[Location] = []
    if sum(group.rows for need in needs for group in need) > _MOST_REREADING * len(stored):
        effort.progress.start("Sorting the scores by user", len(tasks))
        pieces = (stored.only(list(stored.headers), groups) for groups in tasks)
        readers = readers if readers.reach(scratch) else HERE
        for paths in readers.map(partial(_shuffle, edges, scratch), pieces):
            shuffled += paths
            effort.progress.advance(1)
            if effort.clock.spent:
                return [_skipped(instance, 0)]
        needs = [[] for _ in needs]
    return [
        OnDisk(
            instance.part(firsts[first], firsts[last], copy_rows=workers.remote),
            stored.only(list(stored.headers), need),
            edges.take(np.arange(max(number - 1, 0), min(number + 1, len(edges)))),
            number,
            shuffled,
            is_reachable=readers is workers,
        )
        for number, ((first, last), need) in enumerate(zip(pairwise(cuts), needs, strict=True))
    ]


def _row_offsets(groups: Sequence[RowGroup]) -> Ints:
    return offsets_of(np.array([group.rows for group in groups]))


def _count(edges: pa.Array, stored: StoredScores) -> tuple[Ints, list[tuple[int, int]]]:
    """The rows in each bucket, and the first and last bucket of each row group."""
    total = np.zeros(len(edges) + 1, dtype=np.int64)
    spans = []
    for group in stored.groups:
        counts = np.zeros_like(total)
        for batch in stored.only(["user"], [group]).batches():
            counts += np.bincount(ids.bucket(batch.columns["user"], edges), minlength=len(counts))
        counts[0] += group.rows - counts.sum()  # a row with no user is refused by the first partition
        total += counts
        filled = np.flatnonzero(counts)
        spans.append((int(filled[0]), int(filled[-1])))
    return total, spans


def _shuffle(edges: pa.Array, folder: Location, stored: StoredScores) -> list[Location]:
    """Writes the rows to files that have one batch for each partition."""
    paths = []
    waiting = [stored.empty()]

    def flush() -> None:
        table = Table.joined(waiting)
        partition = ids.bucket(table.columns["user"], edges).astype(np.min_scalar_type(len(edges)))
        order = np.argsort(partition, kind="stable")
        batch = pa.record_batch(table.columns | {_LINE: table.lines}).take(order)
        paths.append(folder / f"{uuid.uuid4().hex}.arrow")
        filesystem, path = in_filesystem(paths[-1])
        with filesystem.open_output_stream(path) as file, pa.ipc.new_file(file, batch.schema) as writer:
            for start, end in pairwise(offsets_of(np.bincount(partition, minlength=len(edges) + 1)).tolist()):
                writer.write_batch(batch[start:end])
        del waiting[1:]

    for table in stored.batches():
        if sum(map(len, waiting)) >= 2 * PARTITION_ROWS:
            flush()
        waiting.append(table)
    flush()
    return paths
