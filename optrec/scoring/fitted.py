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
# The trial on held-out receipts scores this many candidates each, for at most this many users.
_TRIAL_TOP = 200
_TRIAL_USERS = 10_000


class Scored(NamedTuple):
    """By row, and then best first."""

    row: Ints
    column: Ints
    score: Floats
    because: Ints
    """A column that the customer has bought, or -1. For a repeat it is the column itself."""


class _TrialFindings(NamedTuple):
    """What a fit without the latest receipts learns from those receipts."""

    method_fields: dict[str, Any]
    curves: tuple[Calibration, ...]
    counts: dict[str, Any]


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
        settings = _with_defaults(settings, receipts)
        findings = _trial(receipts, settings, threads)
        history = History(receipts, settings, threads)
        if not history.evidence.nnz:
            raise InputError(
                "No purchase or view is left to learn from. Check the returns, and any least_age, least_baskets, "
                "least_engagement or least_rating."
            )
        fitted = replace(cls._plain(history), curves=findings.curves, trial=findings.counts)
        return fitted.with_method_fields(findings.method_fields).with_reasons(history.evidence, threads)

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

    def with_method_fields(self, values: dict[str, Any]) -> Fitted:
        return replace(self, method=replace(self.method, **values)) if values else self  # type: ignore[type-var]

    def with_reasons(self, evidence: Matrix, threads: int) -> Fitted:
        if isinstance(self.method, Bestsellers):  # its scores owe nothing to what a customer has bought
            return self
        cosines = self.method.plain_cosines(self.settings)
        if cosines is None:
            cosines = nearest_columns(evidence, reasons.NEIGHBOURS, threads)
        return replace(self, associations=reasons.associations(evidence, cosines))

    def wanted(self, profiles: Profiles, top: int, offers: Ints | None = None) -> Wanted:
        allowed = (self.columns.offers if offers is None else offers) >= 0
        barred = None if self.settings.repeats else profiles.bought
        return Wanted(min(top, len(allowed)), allowed=allowed, barred=barred)

    def score(self, profiles: Profiles, wanted: Wanted, *, fill: bool = True) -> Scored:
        """`fill` adds bestsellers where the method offers too few."""
        own = self.method.rank(profiles, wanted, self.settings)
        because = reasons.because(profiles.bought, self.associations, own)
        score = self.curves[0](own.data) if self.curves else own.data.astype(np.float64)
        filling = self._filling(own, profiles, wanted) if fill else None
        if filling is None:
            return Scored(rows_of(own), own.indices.astype(np.int64), score, because)

        filling_score = self.curves[1](filling.data) if self.curves else filling.data.astype(np.float64)
        # A row's bestsellers are scaled down, if need be, so that they all rank below the method's own candidates.
        lowest_own = np.where(np.diff(own.indptr) > 0, np.append(score, 0)[own.indptr[1:] - 1], np.inf)
        highest_filling = np.append(filling_score, 1)[filling.indptr[:-1]]
        filling_score *= np.minimum(0.99 * lowest_own / highest_filling, 1)[rows_of(filling)]

        row = np.append(rows_of(own), rows_of(filling))
        column = np.append(own.indices, filling.indices).astype(np.int64)
        score = np.append(score, filling_score)
        because = np.append(because, reasons.because(profiles.bought, None, filling))
        order = np.argsort(row, kind="stable")
        return Scored(row[order], column[order], score[order], because[order])

    def item_bought(self, user: Ints, column: Ints) -> Ints:
        """The variant that each of these users bought, where that is known, and otherwise the column's own item."""
        item = self.columns.item[column]
        asked = (user >= 0) & (column >= 0)
        if self.variants is not None and asked.any():
            variant = self.variants[user[asked], column[asked]].astype(np.int64) - 1
            item[asked] = np.where(variant < 0, item[asked], variant)
        return item

    def _filling(self, own: Matrix, profiles: Profiles, wanted: Wanted) -> Matrix | None:
        """Bestsellers for the rows that are short of the top."""
        short = np.flatnonzero(np.diff(own.indptr) < wanted.top)
        if not len(short):
            return None
        taken = own[short] if wanted.barred is None else own[short] + wanted.barred[short]
        more = self.bestsellers.rank(profiles.take(short), replace(wanted, barred=taken), self.settings)
        sizes = np.zeros(len(profiles), dtype=np.int64)
        sizes[short] = np.minimum(np.diff(more.indptr), wanted.top - np.diff(own.indptr)[short])
        kept = ranges(more.indptr[:-1].astype(np.int64), sizes[short])
        return csr_array((more.data[kept], more.indices[kept], offsets_of(sizes)), own.shape)


def batches(rows: Ints, size: int = USERS_AT_ONCE) -> Iterator[Ints]:
    return (rows[start : start + size] for start in range(0, len(rows), size))


def _with_defaults(settings: Settings, receipts: Receipts) -> Settings:
    """With the defaults that depend on the receipts."""
    time = receipts.lines.time
    if settings.method == "blend" and settings.half_life is None and time is not None:
        settings = replace(settings, half_life=float(f"{np.ptp(time) / 2:.3g}") or None)
    if settings.method.startswith("cecf") and not settings.user_groups:
        settings = replace(settings, user_groups=("segment" if "segment" in receipts.users else "rfm",))
    return replace(settings, horizon=settings.horizon or holdout.horizon(receipts))


def _trial(receipts: Receipts, settings: Settings, threads: int) -> _TrialFindings:
    """Fits without the latest receipts, and then tunes and calibrates that fit on them."""
    needed = settings.calibrate or settings.method == "blend"
    parts = holdout.hold_out(receipts, settings.horizon, repeats=settings.repeats) if needed else None
    if parts is None:
        return _TrialFindings({}, (), {})
    trial = Fitted._plain(History(parts.earlier, settings, threads))
    later = parts.later
    bought = matrix(1, later.user, trial.columns.of_item[later.item], trial.profiles.weights.shape)
    buyers = np.unique(later.user).astype(np.int64)
    buyers = np.sort(np.random.default_rng(0).permutation(buyers)[:_TRIAL_USERS])
    profiles = trial.profiles.take(buyers)
    method_fields = trial.method.tuned_fields(profiles, trial.wanted(profiles, _TRIAL_TOP), settings, bought[buyers])
    if not settings.calibrate:
        return _TrialFindings(method_fields, (), {})
    curves, counts = _curves(trial.with_method_fields(method_fields), buyers, bought)
    return _TrialFindings(method_fields, curves, counts)


@dataclass
class _Outcomes:
    """Scores, and whether each was followed by a purchase."""

    scores: list[Singles] = field(default_factory=list)
    hits: list[Bools] = field(default_factory=list)

    def add(self, scores: Matrix, bought: Matrix) -> None:
        self.scores.append(scores.data)
        self.hits.append(values_at(bought, scores) > 0)

    @property
    def purchases(self) -> int:
        return sum(int(hit.sum()) for hit in self.hits)

    def curve(self) -> Calibration:
        return Calibration.fit(np.concatenate(self.scores), np.concatenate(self.hits))


def _curves(trial: Fitted, buyers: Ints, bought: Matrix) -> tuple[tuple[Calibration, ...], dict[str, Any]]:
    """The curves for a Fitted, and the counts behind them. Both are empty if too few candidates were bought."""
    own = _Outcomes()
    filling = _Outcomes()
    bestsellers = _Outcomes()
    for rows in batches(buyers):
        profiles = trial.profiles.take(rows)
        wanted = trial.wanted(profiles, _TRIAL_TOP)
        ranked = trial.method.rank(profiles, wanted, trial.settings)
        own.add(ranked, bought[rows])
        bestsellers.add(trial.bestsellers.rank(profiles, wanted, trial.settings), bought[rows])
        filled = trial._filling(ranked, profiles, wanted)
        if filled is not None:
            filling.add(filled, bought[rows])
    if own.purchases < LEAST_HITS or not any(map(len, bestsellers.scores)):
        return (), {}
    fallback = filling if filling.purchases >= LEAST_HITS else bestsellers
    return (own.curve(), fallback.curve()), {"customers": len(buyers), "purchases": own.purchases}
