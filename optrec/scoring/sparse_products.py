"""The best entries of matrix products, which is what every method's similarities and scores come down to."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, vstack

from optrec.core.arrays import Bools, Ints, Singles, offsets_of
from optrec.core.workers import worker_pool
from optrec.scoring import kernels

type Matrix = "csr_array[np.float32]"

_BLOCK_CELLS = 2**21
"""Dense products are made a block of rows at a time, and a block has about so many cells."""


@dataclass(frozen=True, eq=False)
class Wanted:
    """Which entries of each row to keep: the best positive ones, with ties going to the earlier column."""

    top: int
    threads: int = 1
    allowed: Bools | None = None
    """The columns that may be kept."""
    barred: Matrix | None = None
    """The entries that may not."""

    def of_rows(self, rows: Ints) -> Wanted:
        return self if self.barred is None else replace(self, barred=self.barred[rows])


def matrix(values: ArrayLike, rows: ArrayLike, columns: ArrayLike, shape: tuple[int, int]) -> Matrix:
    """From its entries. Repeats add up."""
    data = np.broadcast_to(np.asarray(values, dtype=np.float32), np.shape(rows))
    return csr_array((data, (np.asarray(rows, dtype=np.int32), np.asarray(columns, dtype=np.int32))), shape=shape)


def rows_of(entries: Matrix) -> Ints:
    """The row of each stored entry."""
    return np.repeat(np.arange(entries.shape[0]), np.diff(entries.indptr))


def with_values(entries: Matrix, values: ArrayLike) -> Matrix:
    data = np.array(np.broadcast_to(np.asarray(values, dtype=np.float32), entries.data.shape))
    return csr_array((data, entries.indices, entries.indptr), shape=entries.shape)


def scaled_rows(entries: Matrix, factors: Singles) -> Matrix:
    return with_values(entries, entries.data * np.repeat(factors, np.diff(entries.indptr)))


def reciprocal(numbers: ArrayLike) -> Singles:
    """With 0 for 0."""
    values = np.asarray(numbers, dtype=np.float32)
    return np.divide(1, values, out=np.zeros_like(values), where=values > 0)


def best_of_product(
    left: Matrix, right: Matrix, wanted: Wanted, offsets: tuple[Singles, Singles] | None = None
) -> Matrix:
    """The best entries of left × right, less the outer product of any `offsets`. Each row's best is first."""
    keep = _filter(wanted, left.shape[0], right.shape[1], offsets)
    best = _empty_keys(left.shape[0], right.shape[1], wanted)
    fill_rows = partial(kernels.best_of_product, *_factors(left, right), keep, best)
    _in_parts(fill_rows, len(best), wanted.threads, best)
    return _entries(best, right.shape[1])


def best_of_block(block: Singles, width: int, wanted: Wanted) -> Matrix:
    """The best entries of dense rows, which may be only the first of `width` columns."""
    keep = _filter(wanted, len(block), width, None)
    best = _empty_keys(len(block), block.shape[1], wanted)
    kernels.best_of_block(np.require(block, np.float32, ["C", "W"]), keep, best)
    best.sort(axis=1)
    return _entries(best, width)


def best_of_dense(left: Singles, right: Singles, wanted: Wanted) -> Matrix:
    """The best entries of a product of dense factors, a few rows at a time."""
    parts = blocks(len(left), right.shape[1])
    return vstack([best_of_block(left[rows] @ right, right.shape[1], wanted.of_rows(rows)) for rows in parts], "csr")


def blocks(rows: int, width: int) -> list[Ints]:
    """The rows, in parts that are small enough to be dense."""
    return np.array_split(np.arange(rows), rows * width // _BLOCK_CELLS + 1)


def gram(entries: Matrix, threads: int) -> Singles:
    """The dot products of all pairs of columns."""
    sums = np.zeros((entries.shape[1],) * 2, dtype=np.float32)
    left = _sparse(entries.T.tocsr())
    right = _sparse(entries)
    _in_parts(partial(kernels.whole_product, left, right, sums), len(sums), threads)
    return sums


def best_entries(entries: Matrix, wanted: Wanted) -> Matrix:
    """The best entries of a sparse matrix. Entries that repeat add up."""
    rows = np.arange(entries.shape[0])
    return best_of_product(matrix(1, rows, rows, (len(rows), len(rows))), entries, wanted)


def around_centroids(
    left: Matrix,
    members: Matrix,
    right: Matrix,
    lengths: tuple[Singles, Singles],
    offsets: tuple[Singles, Singles],
    wanted: Wanted,
) -> Matrix:
    """See `kernels.grow_around_centroid`. `right` is `members` transposed."""
    keep = _filter(wanted, left.shape[0], right.shape[1], offsets)
    best = _empty_keys(left.shape[0], right.shape[1], wanted)
    fill_rows = partial(kernels.grow_around_centroid, *_factors(left, right), _sparse(members), lengths, keep, best)
    _in_parts(fill_rows, len(best), wanted.threads, best)
    return _entries(best, right.shape[1])


def terms(left: Matrix, right: Matrix, at: Matrix) -> tuple[Singles, Ints]:
    """For the entries of `at`: their values in left × right, and the inner index of the largest term, or -1."""
    found = _sparse(with_values(at, 0))
    source = np.full(at.nnz, -1)
    kernels.terms(*_factors(left, right), found, max(right.shape[1], at.shape[1]), source)
    return found.values, source


def values_at(entries: Matrix, at: Matrix, columns: Ints | None = None) -> Singles:
    """The values in the places where `at` has entries, or else in the same rows and these columns."""
    places = _sparse(with_values(at, 0))
    if columns is not None:
        places = places._replace(columns=columns.astype(np.uint32))
    kernels.look_up(_sparse(entries), places, max(entries.shape[1], int(places.columns.max(initial=0)) + 1))
    return places.values


def _in_parts(work: Callable[[int, int], None], rows: int, threads: int, best: Ints | None = None) -> None:
    """Calls `work(first, last)` on ranges of rows, on threads. Each range of `best` is sorted while it is in cache."""

    def part(first: int, last: int) -> None:
        work(first, last)
        if best is not None:
            best[first:last].sort(axis=1)

    if threads == 1:
        part(0, rows)
        return
    # The first rows are the bestsellers, and take far the longest, so the ranges start short and grow.
    squares = np.linspace(0, rows**0.5, 32 * threads) ** 2
    cuts = np.unique(squares.round().astype(int)).tolist()
    with worker_pool(threads, None) as workers:
        list(workers.map(part, cuts[:-1], cuts[1:]))


def _factors(left: Matrix, right: Matrix) -> tuple[kernels.Sparse, kernels.Sparse]:
    if left.shape[1] != right.shape[0]:  # the kernels check no index
        raise ValueError(f"cannot multiply {left.shape} by {right.shape}")
    return _sparse(left), _sparse(right)


def _empty_keys(rows: int, width: int, wanted: Wanted) -> Ints:
    return np.zeros((rows, max(min(wanted.top, width), 1)), dtype=np.int64)


def _sparse(entries: Matrix) -> kernels.Sparse:
    columns = np.require(entries.indices, np.int32, ["C", "W"]).view(np.uint32)
    return kernels.Sparse(entries.indptr.astype(np.uint64), columns, np.require(entries.data, np.float32, ["C", "W"]))


def _filter(wanted: Wanted, rows: int, width: int, offsets: tuple[Singles, Singles] | None) -> kernels.Filter:
    allowed = np.ones(width, dtype=np.bool_) if wanted.allowed is None else wanted.allowed
    barred = matrix(0, [], [], (rows, width)) if wanted.barred is None else wanted.barred
    if offsets is None:
        offsets = (np.zeros(rows, dtype=np.float32), np.zeros(width, dtype=np.float32))
    return kernels.Filter(np.require(allowed, np.bool_, ["C", "W"]), _sparse(barred), *offsets)


def _entries(keys: Ints, width: int) -> Matrix:
    """Decodes rows of rising keys, as `kernels` describes them, into a matrix with each row's best entry first."""
    falling = keys[:, ::-1]
    present = falling > 0
    found = falling[present]
    values = (found >> 32).astype(np.int32).view(np.float32)
    columns = ~found.astype(np.int32)
    offsets = offsets_of(np.count_nonzero(present, axis=1))
    if len(found) < 2**31:
        offsets = offsets.astype(np.int32)
    return csr_array((values, columns, offsets), (len(keys), width))
