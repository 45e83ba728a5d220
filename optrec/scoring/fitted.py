"""A fitted method with its fallback and calibration. It knows rows and columns, and no ids."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from optrec.core.arrays import Bools, Floats, Ints, Singles, offsets_of, ranges
from optrec.core.errors import InputError
from optrec.data.receipts.receipts import Receipts
from optrec.scoring import holdout, reasons
from optrec.scoring.calibration import LEAST_HITS, Calibration
from optrec.scoring.history import Columns, History, Profiles
from optrec.scoring.methods import BY_NAME
from optrec.scoring.methods.bestsellers import Bestsellers
from optrec.scoring.methods.item_cosine import nearest_columns
from optrec.scoring.methods.method import Method
from optrec.scoring.settings import Settings
from optrec.scoring.sparse_products import Matrix, Wanted, matrix, rows_of, values_at

USERS_AT_ONCE = 1_000
_TRIAL_TOP, _TRIAL_USERS = 200, 10_000


class Scored(NamedTuple):
    """By row, and then best first."""

    row: Ints
    column: Ints
    score: Floats
    because: Ints
    """A column that the customer has bought, or -1. For a repeat it is the column itself."""


@dataclass(frozen=True, eq=False)
class Fitted:
    settings: Settings
    columns: Columns
    profiles: Profiles
    method: Method
    bestsellers: Bestsellers
    usual_weight: float
    """Of a purchase."""
    variants: Matrix | None
    """Which variant each customer bought, as its item's number plus 1."""
    curves: tuple[Calibration, ...] = ()
    """For the method's scores and for the bestsellers that fill up short lists, if there are any."""
    trial: dict[str, Any] = field(default_factory=dict)
    """What was measured on the held-out receipts."""
    associations: Matrix | None = None
    """See `reasons.associations`. Without them, only a repeat has a reason."""

    @classmethod
    def of(cls, receipts: Receipts, settings: Settings, threads: int) -> Fitted:
        """Fits twice: without the latest receipts, to learn from them what the scores are worth, and then with all."""
        settings = _settled(settings, receipts)
        lesson, learnt = _rehearsal(receipts, settings, threads)
        history = History(receipts, settings, threads)
        if not history.evidence.nnz:
            raise InputError(
                "No purchase or view is left to learn from. Check the returns, and any least_age, least_baskets, "
                "least_engagement or least_rating."
            )
        return replace(cls._plain(history), **learnt).taught(lesson).with_reasons(history.evidence, threads)

    @classmethod
    def _plain(cls, history: History) -> Fitted:
        method = BY_NAME[history.settings.method].fit(history)
        return cls(
            history.settings,
            history.columns,
            history.profiles,
            method,
            Bestsellers.fit(history),
            history.usual_weight,
            history.variants,
        )

    def taught(self, lesson: dict[str, Any]) -> Fitted:
        return replace(self, method=replace(self.method, **lesson)) if lesson else self  # type: ignore[type-var]

    def with_reasons(self, evidence: Matrix, threads: int) -> Fitted:
        if isinstance(self.method, Bestsellers):  # its scores owe nothing to what a customer has bought
            return self
        cosines = self.method.plain_cosines(self.settings)
        if cosines is None:
            cosines = nearest_columns(evidence, reasons.NEIGHBOURS, threads)
        return replace(self, associations=reasons.associations(evidence, cosines))

    def wanted(self, profiles: Profiles, top: int, offers: Ints | None = None) -> Wanted:
        allowed = (self.columns.offers if offers is None else offers) >= 0
        return Wanted(
            min(top, len(allowed)), allowed=allowed, barred=None if self.settings.repeats else profiles.bought
        )

    def score(self, profiles: Profiles, wanted: Wanted, *, fill: bool = True) -> Scored:
        """`fill` adds bestsellers where the method offers too few."""
        own = self.method.rank(profiles, wanted, self.settings)
        because = reasons.because(profiles.bought, self.associations, own)
        row, score = rows_of(own), self.curves[0](own.data) if self.curves else own.data.astype(np.float64)
        if not fill or (filling := self._filling(own, profiles, wanted)) is None:
            return Scored(row, own.indices.astype(np.int64), score, because)
        more = self.curves[1](filling.data) if self.curves else filling.data.astype(np.float64)
        # Where the method offers something, its last offer stays ahead of the first bestseller.
        last = np.where(np.diff(own.indptr) > 0, np.append(score, 0)[own.indptr[1:] - 1], np.inf)
        first = np.append(more, 1)[filling.indptr[:-1]]
        more *= np.minimum(0.99 * last / first, 1)[rows_of(filling)]
        order = np.argsort(rows := np.append(row, rows_of(filling)), kind="stable")
        because = np.append(because, reasons.because(profiles.bought, None, filling))
        column = np.append(own.indices, filling.indices).astype(np.int64)
        return Scored(rows[order], column[order], np.append(score, more)[order], because[order])

    def item_bought(self, user: Ints, column: Ints) -> Ints:
        """The variant that each of these users bought, where that is known, and otherwise the column's own item."""
        item = self.columns.item[column]
        if self.variants is not None and (asked := (user >= 0) & (column >= 0)).any():
            variant = self.variants[user[asked], column[asked]].astype(np.int64) - 1
            item[asked] = np.where(variant < 0, item[asked], variant)
        return item

    def _filling(self, own: Matrix, profiles: Profiles, wanted: Wanted) -> Matrix | None:
        """Bestsellers for the rows that are short of the top."""
        if not len(short := np.flatnonzero(np.diff(own.indptr) < wanted.top)):
            return None
        taken = own[short] if wanted.barred is None else own[short] + wanted.barred[short]
        more = self.bestsellers.rank(profiles.take(short), replace(wanted, barred=taken), self.settings)
        sizes = np.zeros(len(profiles), dtype=np.int64)
        sizes[short] = np.minimum(np.diff(more.indptr), wanted.top - np.diff(own.indptr)[short])
        kept = ranges(more.indptr[:-1].astype(np.int64), sizes[short])
        return csr_array((more.data[kept], more.indices[kept], offsets_of(sizes)), own.shape)


def batches(rows: Ints, size: int = USERS_AT_ONCE) -> Iterator[Ints]:
    return (rows[start : start + size] for start in range(0, len(rows), size))


def _settled(settings: Settings, receipts: Receipts) -> Settings:
    """With the defaults that depend on the receipts."""
    time = receipts.lines.time
    if settings.method == "blend" and settings.half_life is None and time is not None:
        settings = replace(settings, half_life=float(f"{np.ptp(time) / 2:.3g}") or None)
    if settings.method.startswith("cecf") and not settings.user_groups:
        settings = replace(settings, user_groups=("segment" if "segment" in receipts.users else "rfm",))
    return replace(settings, horizon=settings.horizon or holdout.horizon(receipts))


def _rehearsal(receipts: Receipts, settings: Settings, threads: int) -> tuple[dict[str, Any], dict[str, Any]]:
    """What the held-out receipts teach: new fields for the method, and for the Fitted."""
    needed = settings.calibrate or settings.method == "blend"
    parts = holdout.hold_out(receipts, settings.horizon, repeats=settings.repeats) if needed else None
    if parts is None:
        return {}, {}
    trial, later = Fitted._plain(History(parts.earlier, settings, threads)), parts.later
    bought = matrix(1, later.user, trial.columns.of_item[later.item], trial.profiles.weights.shape)
    buyers = np.unique(later.user).astype(np.int64)
    buyers = np.sort(np.random.default_rng(0).permutation(buyers)[:_TRIAL_USERS])
    profiles = trial.profiles.take(buyers)
    lesson = trial.method.lesson(profiles, trial.wanted(profiles, _TRIAL_TOP), settings, bought[buyers])
    return lesson, _curves(trial.taught(lesson), buyers, bought) if settings.calibrate else {}


def _curves(trial: Fitted, buyers: Ints, bought: Matrix) -> dict[str, Any]:
    own, filling, popular = (list[tuple[Singles, Bools]]() for _ in range(3))
    for rows in batches(buyers):
        profiles = trial.profiles.take(rows)
        wanted = trial.wanted(profiles, _TRIAL_TOP)
        ranked = trial.method.rank(profiles, wanted, trial.settings)
        plain = trial.bestsellers.rank(profiles, wanted, trial.settings)
        for found, scores in ((own, ranked), (filling, trial._filling(ranked, profiles, wanted)), (popular, plain)):
            if scores is not None:
                found.append((scores.data, values_at(bought[rows], scores) > 0))
    kinds = [tuple(map(np.concatenate, zip(*found, strict=True))) for found in (own, filling or popular, popular)]
    hits = [int(hit.sum()) for _, hit in kinds]
    if hits[0] < LEAST_HITS or not len(kinds[2][0]):
        return {}
    curves = Calibration.fit(*kinds[0]), Calibration.fit(*kinds[1 if hits[1] >= LEAST_HITS else 2])
    return {"curves": curves, "trial": {"customers": len(buyers), "purchases": hits[0]}}
