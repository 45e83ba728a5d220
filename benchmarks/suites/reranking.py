"""Jannach and Adomavicius's re-ranking experiment on MovieLens, and optimised slates at the same relevance. A full run
takes the mean over five draws of the profits, and any other run makes one draw.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.optimize import brentq
from scipy.stats import truncnorm

import optrec
from benchmarks import movielens
from benchmarks.records import Finding, Picture
from benchmarks.setting import Setting
from benchmarks.suites import RATINGS
from benchmarks.write_up import duration, remark
from optrec import Instance, Model
from optrec.core.arrays import Floats
from optrec.solving.result.text_table import TextTable

SLOTS = 10
BEST_RATING = 5.0
LIKED = 4.0
MEAN_PROFIT, MOST_PROFIT = 2.0, 4.0
THRESHOLDS = (math.inf, 5.0, 4.75, 4.5, 4.25, 4.0, 3.75, 3.5, 3.25, 3.0)
"""Nothing reaches the first, so it stands for no re-ranking."""
THEIR_BASELINE = 1.30
"""The paper's profit with no re-ranking, when the chance of buying decays."""
DECAYS = {"slower": 0.5, "decaying": 1.0, "faster": 2.0}
"""Multiples of the fitted rate."""
_HELD_OUT = 0.2
_HALVINGS = 9
_OURS = ("optimised", "pooled")

_RERANKER = Model.load("threshold", slots=SLOTS)
_FULL = {"size": {"per": ["user"], "min": SLOTS, "max": SLOTS}}
_AS_RELEVANT = Model.define(maximize="profit", limits=_FULL).limit(
    "as_relevant", sum="score", per=["user"], min="floor"
)
_BLEND = Model.define(maximize="beta * profit + (1 - beta) * score", limits=_FULL)
_EXPECTED = Model.define(maximize=f"profit * exp(-decay * max({BEST_RATING} - score, 0))", limits=_FULL)


@dataclass(frozen=True, eq=False)
class Findings:
    facts: dict[str, Any]
    draws: pd.DataFrame
    """A row for each draw of profits, method and threshold."""

    def curve(self, method: str) -> pd.DataFrame:
        """Means over the draws, by falling threshold."""
        rows = self.draws[self.draws["method"] == method].drop(columns="method")
        return rows.groupby("threshold").mean().sort_index(ascending=False)


def rows(setting: Setting) -> Iterator[Finding]:
    named = setting.data if setting.data and any(setting.data.glob(RATINGS)) else None
    findings = measure(named or setting.required("movielens-small"), draws=setting.pick(1, 1, 5))
    yield from show(findings)
    yield from (Picture(f"reranking-{name}", figure) for name, figure in figures(findings).items())


def measure(folder: Path, *, draws: int = 5, deviation: float = 1.0, seed: int = 0) -> Findings:
    """`deviation` is that of the profits, which the paper does not give."""
    rng = np.random.default_rng(seed)
    ratings = movielens.read_ratings(folder)
    shape = (ratings["user"].max() + 1, ratings["item"].max() + 1)
    held = rng.random(len(ratings)) < _HELD_OUT
    train, test = ratings[~held], ratings[held]
    rating = movielens.predicted(train, shape, rng).round(3)
    unrated = np.ones(shape, dtype=np.bool_)
    unrated[train["user"], train["item"]] = False
    user, item = np.nonzero(unrated)
    scores = pd.DataFrame({"user": user, "item": item, "score": rating[user, item]})
    test = test.assign(score=rating[test["user"], test["item"]])
    decay = _fitted_decay(np.sort(np.where(unrated, rating, -np.inf), axis=1)[:, -SLOTS:])
    reach = (MOST_PROFIT - MEAN_PROFIT) / deviation
    profits = truncnorm.rvs(-reach, reach, MEAN_PROFIT, deviation, (draws, shape[1]), random_state=rng).round(2)
    rows = [{"draw": draw} | found for draw in range(draws) for found in _trial(profits[draw], scores, test, decay)]
    facts = {
        "ratings": len(ratings),
        "users": int(shape[0]),
        "items": int(shape[1]),
        "rmse": float(np.sqrt(((test["score"] - test["rating"]) ** 2).mean())),
        "rmse_of_the_mean": float(np.sqrt(((train["rating"].mean() - test["rating"]) ** 2).mean())),
        "decay": decay,
        "deviation": deviation,
    }
    return Findings(facts, pd.DataFrame(rows))


def _chance(rating: Floats, decay: float) -> Floats:
    return np.exp(-decay * np.maximum(BEST_RATING - rating, 0))


def _fitted_decay(top: Floats) -> float:
    """The rate at which these ratings, at the mean profit, earn what the paper's do. We do not have its own."""
    return float(brentq(lambda decay: MEAN_PROFIT * _chance(top, decay).mean() - THEIR_BASELINE, 0, 1_000))


def _trial(profit: Floats, scores: pd.DataFrame, test: pd.DataFrame, decay: float) -> Iterator[dict[str, Any]]:
    """Every method at every threshold, for one draw of profits."""
    items = pd.DataFrame({"item": np.arange(len(profit)), "profit": profit})
    shop = Instance(items, scores=scores)
    rated = Instance(items, scores=test[["user", "item", "score"]])
    liked = optrec.Receipts(test.loc[test["rating"] >= LIKED, ["user", "item"]])

    def f1(picks: pd.DataFrame) -> float:
        judged = optrec.evaluate(liked, picks=picks, held_out=True, k=SLOTS, resamples=0)
        return float(judged.table["picks"]["f1"])

    def outcome(method: str, threshold: float, result: optrec.Result) -> dict[str, Any]:
        picks = result.picks
        profit = picks["profit"].to_numpy()
        rating = picks["score"].to_numpy()
        return {
            "method": method,
            "threshold": threshold,
            "profit": profit.mean(),
            "rating": rating.mean(),
            "f1": f1(picks),
            "gap": result.gap,
            "seconds": result.summary["seconds"],
        } | {name: (profit * _chance(rating, times * decay)).mean() for name, times in DECAYS.items()}

    for threshold in THRESHOLDS:
        model = _RERANKER.set(threshold=threshold)
        reranked = optrec.solve(shop, model)
        yield outcome("re-ranker", threshold, reranked) | {"f1_rated": f1(optrec.solve(rated, model).picks)}
        floors = reranked.picks.groupby("user")["score"].sum().round(3).rename("floor")
        yield outcome("optimised", threshold, optrec.solve(Instance(items, floors, scores), _AS_RELEVANT))
        yield outcome("pooled", threshold, _pooled(shop, floors.sum()))
    yield outcome("expected", math.inf, optrec.solve(shop, _EXPECTED.set(decay=decay)))


def _pooled(shop: Instance, floor: float) -> optrec.Result:
    """The blend that leans furthest to profit while the scores of all the slates together reach the floor."""
    low, high = 0.0, 1.0
    best = None
    for _ in range(_HALVINGS):
        beta = (low + high) / 2
        result = optrec.solve(shop, _BLEND.set(beta=beta))
        if result.picks["score"].sum() >= floor - 1e-6:
            low = beta
            best = result
        else:
            high = beta
    return best or optrec.solve(shop, _BLEND.set(beta=0))


def beside_the_paper(findings: Findings) -> list[tuple[str, str, str]]:
    """Each claim, the paper's figure and ours."""
    curve = findings.curve("re-ranker")
    change = curve / curve.iloc[0] - 1
    peak = curve["decaying"].idxmax()

    def accuracy(threshold: float) -> str:
        at = change.loc[threshold]
        return f"F1 {at['f1_rated']:+.1%} among rated films, {at['f1']:+.0%} among all; rating {at['rating']:+.1%}"

    return [
        ("profit at 4.5, one sure purchase", "about +50%", f"{change['profit'][4.5]:+.0%}"),
        ("accuracy at 4.5", "little loss", accuracy(4.5)),
        ("profit at 4.0, one sure purchase", "over +80%", f"{change['profit'][4.0]:+.0%}"),
        ("accuracy at 4.0", "under 10% loss", accuracy(4.0)),
        ("best threshold, decaying chance", "near 4.5", _named(peak)),
        ("worst threshold, decaying chance", "none", _named(curve["decaying"].idxmin())),
        ("profit with no re-ranking, decaying chance", "1.30", f"{curve['decaying'].iloc[0]:.2f} (fitted to it)"),
    ]


def _named(threshold: Any) -> str:
    return "none" if threshold == math.inf else f"{threshold:g}"


def figures(findings: Findings) -> dict[str, Figure]:
    """The paper's two, and ours."""
    theirs = findings.curve("re-ranker")
    ours = findings.curve("optimised")
    drawn = {name: Figure((6.4, 3.8), layout="constrained") for name in ("sure", "decaying", "optimised")}
    sure, decaying, equal = (figure.subplots() for figure in drawn.values())
    steps = [_named(threshold) for threshold in theirs.index]
    change = 100 * (theirs / theirs.iloc[0] - 1)
    lines = {
        "profit": "profit",
        "f1_rated": "F1 among rated films",
        "f1": "F1 among all films",
        "rating": "predicted rating",
    }
    for column, label in lines.items():
        sure.plot(steps, change[column], "o-", label=label)
    sure.plot(["4.5", "4"], [50, 80], "kx", label="the paper's profit, roughly")
    sure.set(title="Each user buys one item", xlabel="threshold", ylabel="change from no re-ranking (%)")
    for name, times in DECAYS.items():
        rate = f"re-ranker, decay {times * findings.facts['decay']:.2f}"
        if times == 1:
            decaying.plot(steps, theirs[name], "o-", label=f"{rate} (fitted)")
        else:
            decaying.plot(steps, theirs[name], ".:", label=rate)
    best = findings.curve("expected")["decaying"].iloc[0]
    decaying.axhline(best, color="black", linestyle="--", label="optimum at the fitted decay")
    decaying.set(title="The chance of buying decays with the rating", xlabel="threshold", ylabel="profit for each user")
    equal.plot(theirs["rating"], theirs["profit"], "o-", label="re-ranker, at each threshold")
    equal.plot(ours["rating"], ours["profit"], "s-", label="optimised, as relevant for every user")
    pooled = findings.curve("pooled")
    equal.plot(pooled["rating"], pooled["profit"], "^-", label="optimised, as relevant over all users")
    equal.set(title="Profit at equal relevance", xlabel="mean predicted rating", ylabel="profit for each user")
    for axes in (sure, decaying, equal):
        axes.grid(alpha=0.3)
        axes.legend(fontsize="small")
    return drawn


def show(findings: Findings) -> list[TextTable]:
    facts = ", ".join(f"{name} {value:,.6g}" for name, value in findings.facts.items())
    best = findings.curve("expected")["decaying"].iloc[0]
    solves = [
        (method, duration(part["seconds"].mean()), f"{part['gap'].max():.3%}")
        for method, part in findings.draws.groupby("method", sort=False)
    ]
    return [
        remark(f"The data and the fit: {facts}. At the fitted decay, the optimum earns {best:.3f}."),
        TextTable.of("Beside the paper:", beside_the_paper(findings), ("measure", "the paper", "here")),
        _by_threshold(findings),
        _by_decay(findings),
        TextTable.of("The solves:", solves, ("method", "mean time to solve", "largest gap")),
    ]


def _by_threshold(findings: Findings) -> TextTable:
    lines = []
    for threshold, at in findings.curve("re-ranker").iterrows():
        ours = [cell for method in _OURS for cell in _against_the_reranker(findings, method, threshold)]
        lines.append([_named(threshold), f"{at['rating']:.3f}", f"{at['profit']:.3f}", f"{at['f1']:.4f}", *ours])
    header = ["threshold", "rating", "profit", "F1", *(f"{method}: {x}" for method in _OURS for x in ("gain", "F1"))]
    return TextTable.of("The re-ranker, and optimised slates at equal relevance:", lines, header)


def _by_decay(findings: Findings) -> TextTable:
    lines = []
    theirs = findings.curve("re-ranker")
    for name, times in DECAYS.items():
        profit = theirs[name]
        rate = times * findings.facts["decay"]
        lines.append([name, f"{rate:.2f}", f"{profit.iloc[0]:.3f}", _named(profit.idxmax()), f"{profit.max():.3f}"])
    header = ("decay", "rate", "no re-ranking", "best threshold", "its profit")
    return TextTable.of("The re-ranker's profit, when the chance of buying decays:", lines, header)


def _against_the_reranker(findings: Findings, method: str, threshold: Any) -> tuple[str, str]:
    """The gain in profit, with its range over the draws; and the F1."""
    rows = findings.draws[findings.draws["threshold"] == threshold].set_index("draw")
    ours, theirs = (rows[rows["method"] == name] for name in (method, "re-ranker"))
    gain = ours["profit"] / theirs["profit"] - 1
    return f"{gain.mean():+.1%} ({gain.min():+.1%} to {gain.max():+.1%})", f"{ours['f1'].mean():.4f}"
