"""The objective is precision at 10 on The Complete Journey: fit on weeks 1 to 48, and predict the products that are new
to each household in the next five. Each of `implicit`'s models has its settings, and whether to weigh by recency,
chosen on earlier weeks; only a full run searches its whole grid. Times are on every core, from receipts to picks. The
note has the lead over `implicit`'s best, with a paired 95% interval over households, and the calibration error.
"""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, stats

import optrec
from benchmarks import optional
from benchmarks.complete_journey import journey, quiet_implicit
from benchmarks.meter import measured
from benchmarks.records import Entry, ObjectiveAndBound, Row, answers
from benchmarks.setting import Setting
from optrec.core.arrays import Floats
from optrec.scoring.calibration import calibration_error

FIT_WEEKS = 48
TUNING_WEEKS = 43
TEST_WEEKS = 5
_PEERS: dict[str, tuple[str, str, dict[str, list[Any]]]] = {
    "cosine": ("nearest_neighbours", "CosineRecommender", {"K": [100, 400, 1600]}),
    "ALS": (
        "als",
        "AlternatingLeastSquares",
        {"factors": [32, 96], "regularization": [10, 30, 60], "alpha": [1, 2, 4], "random_state": [0]},
    ),
    "TF-IDF": ("nearest_neighbours", "TFIDFRecommender", {"K": [100, 400, 1600]}),
    "BM25": ("nearest_neighbours", "BM25Recommender", {"K": [100, 400], "B": [0.1, 0.75]}),
    "BPR": ("bpr", "BayesianPersonalizedRanking", {"factors": [32], "iterations": [10, 100], "random_state": [0]}),
    "LMF": ("lmf", "LogisticMatrixFactorization", {"factors": [16], "regularization": [0.6, 5], "random_state": [0]}),
}
"""The module, the class and the grid."""
_HALF_LIFE = 180
_METHODS = ("bestsellers", "item-cosine", "ease", "als", "user-cosine", "user-pearson", "cecf-c", "cecf-nc")


def rows(setting: Setting) -> Iterator[Row]:
    task = PredictionTask.after(FIT_WEEKS)
    full = setting.size == "full"
    names = list(_PEERS)[: setting.pick(1, 2, None)] if optional.has("implicit") else []
    validation = PredictionTask.after(TUNING_WEEKS) if full else None
    peers = [_peer(task, name, _tuned(validation, name)) for name in names]
    best = sorted(peers, key=lambda peer: -peer[1].mean())[:1]
    if setting.size != "tiny":
        yield replace(_row("blend, the default", task, "blend", best), peers=[entry for entry, _ in peers])
    if full:
        yield _row("blend, without the product list", PredictionTask.after(FIT_WEEKS, products=False), "blend", best)
    for method in _METHODS[: setting.pick(1, 2, None)]:
        if method != "als" or peers:
            yield _row(method, task, method, best)


def _entry(name: str, task: PredictionTask, pick: Callable[[], pd.DataFrame]) -> tuple[Entry, Floats, pd.DataFrame]:
    picks, cost = measured(pick)
    precision = task.precision(picks)
    return Entry(name, cost, answers([ObjectiveAndBound(precision.mean())])), precision, picks


def _peer(task: PredictionTask, name: str, settings: dict[str, Any]) -> tuple[Entry, Floats]:
    entry, precision, _ = _entry(f"implicit {name}", task, partial(task.peer, name, **settings))
    return replace(entry, note=", ".join(f"{key} {value}" for key, value in settings.items())), precision


def _row(case: str, task: PredictionTask, method: str, best: list[tuple[Entry, Floats]]) -> Row:
    ours, precision, picks = _entry("optrec", task, partial(task.ours, method))
    error = calibration_error(picks["score"].to_numpy(), task.hits(picks))
    note = f"calibration error {error:.4f} at a mean score of {picks['score'].mean():.4f}"
    for _, theirs in best:
        low, high = stats.ttest_rel(precision, theirs).confidence_interval()
        note = f"{(precision - theirs).mean():+.4f} ({low:+.4f} to {high:+.4f}); {note}"
    return Row(case, ours, [entry for entry, _ in best], note, by_objective=True)


def _tuned(validation: PredictionTask | None, name: str) -> dict[str, Any]:
    """The settings that do best on the validation weeks, or without those the first of the grid."""
    grid = _PEERS[name][2]
    trials = [dict(zip(grid, values, strict=True), half_life=None) for values in itertools.product(*grid.values())]
    if validation is None:
        return trials[0]

    def precision(trial: dict[str, Any]) -> float:
        return float(validation.precision(validation.peer(name, **trial)).mean())

    best = max(trials, key=precision)
    return max(best, best | {"half_life": _HALF_LIFE}, key=precision)


def _model(name: str, **settings: Any) -> Any:
    module, kind, _ = _PEERS[name]
    return getattr(import_module(f"implicit.{module}"), kind)(**settings)


@dataclass
class PredictionTask:
    """Predict the products that are new to each household in the five weeks after the fit."""

    earlier: optrec.Receipts
    new: pd.DataFrame
    households: Any

    @classmethod
    def after(cls, week: int, *, products: bool = True) -> PredictionTask:
        lines = journey("transactions").query(f"week <= {week + TEST_WEEKS}")
        start = lines.query(f"week > {week}")["transaction_timestamp"].min()
        earlier, later = optrec.Receipts(lines, journey("products") if products else None).split(start)
        old, then = (part.purchases[["user", "item"]].drop_duplicates() for part in (earlier, later))
        new = then.merge(old, how="left", indicator=True).query("_merge == 'left_only'")[["user", "item"]]
        return cls(earlier, new, np.intersect1d(new["user"], old["user"]))

    def hits(self, picks: pd.DataFrame) -> Any:
        return picks[["user", "item"]].merge(self.new, how="left", indicator=True)["_merge"].eq("both").to_numpy()

    def precision(self, picks: pd.DataFrame) -> Floats:
        """At 10, for each household."""
        found = picks["user"][self.hits(picks)].value_counts().reindex(self.households, fill_value=0)
        return np.asarray(found / 10)

    def matrix(self, half_life: float | None) -> tuple[Any, Any, Any]:
        last = self.earlier.purchases.groupby(["user", "item"])["time"].max().reset_index()
        (user, users) = pd.factorize(last["user"])
        (item, items) = pd.factorize(last["item"])
        age = (last["time"].max() - last["time"]).dt.total_seconds() / 86_400
        return sparse.csr_matrix((0.5 ** (age.to_numpy() / (half_life or np.inf)), (user, item))), users, items

    @quiet_implicit()
    def peer(self, name: str, half_life: float | None, **settings: Any) -> pd.DataFrame:
        weights, users, items = self.matrix(half_life)
        if name == "ALS" and half_life:
            weights.data += 1  # its confidence in what was not bought is 1
        model = _model(name, **settings)
        rows = users.get_indexer(self.households)
        model.fit(weights, show_progress=False)
        picks = model.recommend(rows, weights[rows], N=10)[0]
        return pd.DataFrame({"user": np.repeat(self.households, 10), "item": items[picks.ravel()]})

    def ours(self, method: str) -> pd.DataFrame:
        return optrec.Scorer(method).fit(self.earlier).score(self.households, 10)
