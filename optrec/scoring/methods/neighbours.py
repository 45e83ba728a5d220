"""User neighbourhoods: find the most similar customers, and offer what they bought."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from optrec.core.arrays import Ints, Singles, ranges, run_starts
from optrec.scoring import sparse_products
from optrec.scoring.history import History, Profiles
from optrec.scoring.methods.method import Method
from optrec.scoring.segments import Cliques
from optrec.scoring.settings import Settings
from optrec.scoring.sparse_products import Matrix, Wanted, matrix, reciprocal, rows_of, scaled_rows, with_values

_RULES_AT_ONCE = 2**22


class _RowNorms(NamedTuple):
    """What turns the dot product of two rows into their cosine, or into their correlation.

    Pearson's correlation is the cosine of centred rows. Centring would fill them, so it is taken off afterwards:
    the correlation of two rows is their dot product over their centred lengths, less the product of their offsets.
    """

    length: Singles
    offset: Singles

    @classmethod
    def of(cls, weights: Matrix, *, centred: bool) -> _RowNorms:
        rows = rows_of(weights)
        values = weights.data.astype(np.float64)
        count, items = weights.shape
        level = np.bincount(rows, values, count) / np.sqrt(items) if centred else np.zeros(count)
        squares = np.bincount(rows, values**2, count)
        length = np.sqrt(np.where(squares - level**2 > 1e-9 * squares, squares - level**2, 0)).astype(np.float32)
        return cls(length, (level * reciprocal(length)).astype(np.float32))


@dataclass(frozen=True, eq=False)
class UserNeighbours(Method):
    evidence: Matrix
    group: Ints
    centred: bool

    @classmethod
    def fit(cls, history: History) -> Self:
        return cls(history.evidence, history.profiles.group, history.settings.method == "user-pearson")

    def near(self, profiles: Profiles, settings: Settings) -> Matrix:
        """Each customer's similarity to their neighbours."""
        cliques, members, by_item, theirs = self._index
        own = _RowNorms.of(profiles.weights, centred=self.centred)
        users = len(self.group)
        unit = scaled_rows(cliques.apart(profiles.weights, profiles.group), reciprocal(own.length))
        known = np.flatnonzero(profiles.user >= 0)
        themselves = matrix(1, known, profiles.user[known], (len(profiles), members.shape[0]))
        wanted = Wanted(settings.neighbours, barred=themselves)
        offsets = (own.offset, theirs.offset)
        if settings.neighbourhood == "centroid":
            lengths = (own.length, theirs.length)
            near = sparse_products.around_centroids(unit, members, by_item, lengths, offsets, wanted)
        else:
            near = sparse_products.best_of_product(unit, by_item, wanted, offsets)
        return csr_array((near.data, near.indices % users, near.indptr), (len(profiles), users))

    def shares(self, profiles: Profiles, settings: Settings) -> Matrix:
        """Each neighbour's share of the vote."""
        near = self.near(profiles, settings)
        near = near if settings.vote == "weighted" else with_values(near, 1)
        return scaled_rows(near, reciprocal(near.sum(axis=1)))

    def rank(self, profiles: Profiles, wanted: Wanted, settings: Settings) -> Matrix:
        if settings.vote == "rules":
            return self._by_rules(profiles, wanted, settings)
        votes = self.votes if settings.vote == "weighted" else self._present
        return sparse_products.best_of_product(self.shares(profiles, settings), votes, wanted)

    @cached_property
    def votes(self) -> Matrix:
        """The evidence, on a scale that ends at 1."""
        return with_values(self.evidence, self.evidence.data / float(self.evidence.data.max(initial=1)))

    @cached_property
    def _present(self) -> Matrix:
        return with_values(self.evidence, 1)

    @cached_property
    def _index(self) -> tuple[Cliques, Matrix, Matrix, _RowNorms]:
        cliques, members = Cliques.of(self.evidence, self.group)
        norms = _RowNorms.of(self.evidence, centred=self.centred)
        # With groups, every customer has two rows among the members, so the norms are repeated.
        rows = members.shape[0]
        norms = _RowNorms(np.resize(norms.length, rows), np.resize(norms.offset, rows))
        members = scaled_rows(members, reciprocal(norms.length))
        return cliques, members, members.T.tocsr(), norms

    def _by_rules(self, profiles: Profiles, wanted: Wanted, settings: Settings) -> Matrix:
        """The highest confidence of a rule "who has X has Y" among the neighbours, for an X that the customer has."""
        work_so_far = np.cumsum(np.diff(profiles.weights.indptr)) * max(wanted.top, settings.neighbours)
        batch_starts = np.flatnonzero(np.diff(work_so_far // _RULES_AT_ONCE)) + 1
        near = self.near(profiles, settings)
        found = []
        for rows in np.split(np.arange(len(profiles)), batch_starts):
            weights = profiles.weights[rows]
            row, item, confidence = self._rules(weights, near[rows], wanted.of_rows(rows), settings.least_support)
            found.append((rows[row], item, confidence))
        row, item, confidence = map(np.concatenate, zip(*found, strict=True))
        return sparse_products.best_entries(matrix(confidence, row, item, profiles.weights.shape), wanted)

    def _rules(self, weights: Matrix, near: Matrix, wanted: Wanted, least: int) -> tuple[Ints, Ints, Singles]:
        """Row, item and confidence of each best rule, in order of row and item."""
        # Each entry of `weights` is the X of some rules. `holders` marks the neighbours of its owner who have X too.
        weights = weights.sorted_indices()
        owner = rows_of(weights)
        sizes = np.diff(near.indptr)[owner]
        rule = np.repeat(np.arange(weights.nnz), sizes)
        neighbour = near.indices[ranges(near.indptr[owner], sizes)]
        holds = self._present[neighbour, weights.indices[rule]] > 0 if len(rule) else np.zeros(0, dtype=np.bool_)
        holders = matrix(1, rule[holds], neighbour[holds], (weights.nnz, near.shape[1]))
        barred = matrix(1, np.arange(weights.nnz), weights.indices, (weights.nnz, weights.shape[1]))
        barred = barred if wanted.barred is None else barred + wanted.barred[owner]
        support = sparse_products.best_of_product(holders, self._present, replace(wanted, barred=barred))
        enough = support.data >= least
        rule = rows_of(support)[enough]
        item = support.indices[enough].astype(np.int64)
        confidence = (support.data[enough] / np.diff(holders.indptr)[rule]).astype(np.float32)
        pair = owner[rule] * weights.shape[1] + item
        order = np.lexsort((-confidence, pair))
        best = order[run_starts(pair[order])]
        return owner[rule[best]], item[best], confidence[best]
