"""Groups of customers, and how a method keeps each group's evidence apart."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from optrec.core.arrays import Bools, Floats, Ints
from optrec.core.errors import InputError
from optrec.data.receipts.receipts import Receipts
from optrec.data.receipts.register import groups_of
from optrec.scoring.sparse_products import Matrix, matrix, rows_of


@dataclass(frozen=True, eq=False)
class Accounts:
    """How long, how often and for how much each customer has shopped."""

    receipts: Receipts
    now: float

    @cached_property
    def baskets(self) -> Ints:
        sales = self.receipts.sales
        return np.bincount(sales.owners(sales.baskets()), minlength=len(self.receipts.users))

    def mature(self, least_age: float, least_baskets: int) -> Bools:
        mature = np.ones(len(self.receipts.users), dtype=np.bool_)
        if least_age:
            mature &= self._days_since(np.fmin) >= least_age
        if least_baskets:
            mature &= self.baskets >= least_baskets
        return mature

    def groups(self, names: Sequence[str]) -> Ints:
        """By columns, by thirds of `maturity`, or by halves of each of recency, frequency and spend (`rfm`)."""
        users = self.receipts.users
        columns = list[Ints]()
        for name in names:
            if name == "maturity" and name not in users:
                if self.receipts.lines.time is None:
                    raise InputError("maturity needs the receipts' time. Name it with --column time=HEADER.")
                columns.append(self._bands(self._days_since(np.fmin), 3))
            elif name == "rfm" and name not in users:
                sales = self.receipts.sales
                spent = sales.quantity if sales.amount is None else np.nan_to_num(sales.amount)
                spend = np.bincount(sales.user, spent, len(users)).round(6)
                columns += [self._bands(measure, 2) for measure in (self._days_since(np.fmax), self.baskets, spend)]
            else:
                columns.append(users.labels(name).codes)
        return groups_of(columns, len(users))

    def _days_since(self, which: np.ufunc) -> Floats:
        """Since each customer's first purchase, with `np.fmin`, or their last, with `np.fmax`."""
        sales = self.receipts.sales
        time = np.full(len(self.receipts.users), np.nan)
        which.at(time, sales.user, self.now if sales.time is None else sales.time)
        return np.asarray(self.now - time)

    def _bands(self, measure: Floats | Ints, bands: int) -> Ints:
        buyers = self.baskets > 0
        edges = np.quantile(measure[buyers], np.arange(1, bands) / bands) if buyers.any() else np.zeros(0)
        return np.where(buyers, np.searchsorted(edges, measure), -1)


@dataclass(frozen=True, eq=False)
class Cliques:
    """Gives each group columns of its own, so that one sparse product compares customers only within their groups.

    A further set of columns has everyone's evidence, for a customer whose group has none.
    """

    keys: Ints
    """For each new column, group × items + the ordinary column. It is empty where there is just one group."""
    known: Bools
    """Which groups have evidence."""

    @classmethod
    def of(cls, evidence: Matrix, group: Ints) -> tuple[Cliques, Matrix]:
        """Also gives the evidence over the new columns: every customer in their group, and then again in none."""
        known = np.bincount(group, np.diff(evidence.indptr)) > 0
        if known.sum() <= 1:
            return cls(np.zeros(0, dtype=np.int64), known), evidence
        twice = sparse.vstack([evidence, evidence], "csr")
        groups = np.append(group, np.full(len(group), len(known)))
        cliques = cls(np.unique(groups[rows_of(twice)] * twice.shape[1] + twice.indices), known)
        return cliques, cliques.apart(twice, groups)

    def apart(self, weights: Matrix, group: Ints) -> Matrix:
        """Customers' weights over their groups' columns."""
        if not len(self.keys):
            return weights
        rows = rows_of(weights)
        has_evidence = np.append(self.known, False)[group]
        group = np.where(has_evidence, group, len(self.known))
        keys = group[rows] * weights.shape[1] + weights.indices
        place = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        found = self.keys[place] == keys
        return matrix(weights.data[found], rows[found], place[found], (weights.shape[0], len(self.keys)))

    def columns(self, places: Ints, items: int) -> Ints:
        """The ordinary columns that these stand for. -1 stays."""
        return np.where(places < 0, -1, self.keys[places] % items) if len(self.keys) else places
