"""Measures every policy on the same draws of users, and lays the figures out as frames."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from optrec.analysis.evaluation.bootstrap import Bootstrap
from optrec.analysis.evaluation.exposure import BOUGHT, EVERYONE, ON_OFFER, Cohorts
from optrec.analysis.evaluation.ground_truth import GroundTruth
from optrec.analysis.evaluation.judged_slates import Slates
from optrec.analysis.evaluation.metrics import METRICS, among, ideal_gains, spread, tallies
from optrec.analysis.price_bands import Bands
from optrec.core import decimals
from optrec.core.arrays import Bools, Floats

_DIGITS = 10
"""Figures are rounded to this many digits, as the last digits of a matrix product depend on its number of threads."""
_ESTIMATE = ("value", "low", "high")
_CHANGE = ("change", "change_low", "change_high")


class Tables(NamedTuple):
    metrics: pd.DataFrame
    exposure: pd.DataFrame
    users: pd.DataFrame
    picks: pd.DataFrame


class _Views(NamedTuple):
    """A view is a policy among some users. The first are each policy among those whom it covers."""

    each: list[tuple[int, Bools]]
    compared: list[int]
    baseline: list[int]
    """For each policy, the two views whose difference is its change from the first policy."""

    @classmethod
    def of(cls, covered: list[Bools]) -> _Views:
        """Where one policy's users include another's, both are compared on the fewer. Else each has its own users."""
        views = cls(list(enumerate(covered)), list(range(len(covered))), [0] * len(covered))
        for at, users in enumerate(covered):
            ours_alone = (users & ~covered[0]).any()
            theirs_alone = (covered[0] & ~users).any()
            if theirs_alone and not ours_alone:
                views.baseline[at] = len(views.each)
                views.each.append((0, users))
            elif ours_alone and not theirs_alone:
                views.compared[at] = len(views.each)
                views.each.append((at, covered[0]))
        return views


def measure(
    policies: Mapping[str, Slates],
    truth: GroundTruth,
    k: int,
    known: set[str],
    rate_factor: float,
    bands: Bands,
    cohorts: Cohorts,
    bootstrap: Bootstrap,
) -> Tables:
    """The first policy is the baseline. `known` has those of the metrics' needs that are met."""
    names = list(policies)
    users = len(truth.users)
    ideals = ideal_gains(truth, k)
    tallied = [tallies(slates, truth, ideals, rate_factor) for slates in policies.values()]
    views = _Views.of([slates.covered for slates in policies.values()])
    # Users × (view, tally), and users × (policy or purchases, band). A draw of users times either gives its sums.
    stacked = np.array([column for at, some in views.each for column in among(tallied[at], some).values()]).T
    buyer, item = np.divmod(truth.bought, len(truth.catalogue.ids))
    priced = [(slates.user, slates.price) for slates in policies.values()]
    priced.append((buyer, truth.catalogue.price[item]))
    in_band = np.hstack([bands.counts(user, price, users) for user, price in priced])
    # The rows of everyone, and then of each cohort.
    members: list[Any] = [slice(None), *(np.flatnonzero(cohorts.code == code) for code in range(len(cohorts.names)))]
    sums = []
    exposed = []
    for draws in bootstrap.draws(users):
        sums.append(draws @ stacked)
        exposed.append(np.stack([draws[:, some] @ in_band[some] for some in members], axis=1))
    by_tally = np.vstack(sums).reshape(-1, len(views.each), len(tallied[0])).T
    by_name = dict(zip(tallied[0], by_tally, strict=True))
    wanted = [name for name, metric in METRICS.items() if known.issuperset(metric.needs)]
    with np.errstate(divide="ignore", invalid="ignore"):
        drawn = np.stack([METRICS[name].formula(by_name).T for name in wanted], axis=1)
        counts = np.vstack(exposed).reshape(len(drawn), len(members), len(priced), -1)
        exposure = _exposure(counts, names, truth, bands, cohorts, bootstrap)
        by_user = [{name: METRICS[name].formula(tally) for name in wanted} for tally in tallied]
    user_rows = _by_policy(names, [{"user": truth.users.to_pandas()} | columns for columns in by_user])
    return Tables(
        _metrics(drawn, views, wanted, policies, truth, bootstrap),
        exposure if "price" in known else exposure[:0],
        user_rows[np.concatenate([slates.covered for slates in policies.values()])].reset_index(drop=True),
        _by_policy(names, [_picks(slates, truth, known) for slates in policies.values()]),
    )


def _metrics(
    drawn: Floats,
    views: _Views,
    wanted: list[str],
    policies: Mapping[str, Slates],
    truth: GroundTruth,
    bootstrap: Bootstrap,
) -> pd.DataFrame:
    """`drawn` is by draw, metric and view."""
    spreads = pd.DataFrame([spread(slates, truth) for slates in policies.values()])
    # Both arrays are by (estimate, low, high), metric and policy. The metrics of spread come last.
    shape = (3, len(wanted) + spreads.shape[1], len(policies))
    values = np.full(shape, np.nan)
    changes = np.full(shape, np.nan)
    values[:, : len(wanted)] = bootstrap.estimate(drawn[:, :, : len(policies)])
    changes[:, : len(wanted)] = bootstrap.estimate(drawn[:, :, views.compared] - drawn[:, :, views.baseline])
    # Spread gets no interval. A resample repeats users, so it covers fewer items, and the interval would be biased.
    values[0, len(wanted) :] = spreads.T
    changes[0, len(wanted) :] = (spreads - spreads.iloc[0]).T
    # Nor does spread compare between policies that have different users.
    baseline = next(iter(policies.values())).covered
    has_other_users = [not np.array_equal(some.covered, baseline) for some in policies.values()]
    changes[0, len(wanted) :, has_other_users] = np.nan
    is_rounding_error = abs(changes) < 10.0**-_DIGITS * abs(values[0])
    changes[is_rounding_error] = 0
    figures = np.concatenate([values, changes])
    return _long({"metric": [*wanted, *spreads], "policy": list(policies)}, (*_ESTIMATE, *_CHANGE), figures)


def _exposure(
    counts: Floats, policies: list[str], truth: GroundTruth, bands: Bands, cohorts: Cohorts, bootstrap: Bootstrap
) -> pd.DataFrame:
    """`counts` is by draw, cohort, policy and band."""
    shares = bootstrap.estimate(counts / counts.sum(axis=-1, keepdims=True))
    keys = {"cohort": [EVERYONE, *cohorts.names], "policy": [*policies, BOUGHT], "band": bands.names}
    price = truth.catalogue.price[: truth.catalogue.on_offer]
    offered = bands.counts(np.zeros(len(price), dtype=np.int64), price, 1)
    reference = _long(keys | {"cohort": [EVERYONE], "policy": [ON_OFFER]}, ("share",), offered / offered.sum())
    table = pd.concat([reference, _long(keys, ("share", "low", "high"), shares)], ignore_index=True)
    return table.dropna(subset="share", ignore_index=True)


def _long(keys: Mapping[str, list[str]], columns: tuple[str, ...], figures: Floats) -> pd.DataFrame:
    """A row for each combination of the keys. The figures are by column, and then by each key in turn."""
    index = pd.MultiIndex.from_product(list(keys.values()), names=list(keys))
    short = decimals.rounded(figures.ravel(), _DIGITS).reshape(len(columns), -1)
    return pd.DataFrame(short.T, index, list(columns)).reset_index()


def _picks(slates: Slates, truth: GroundTruth, known: set[str]) -> dict[str, Any]:
    keys = {"user": truth.users.take(slates.user), "item": truth.catalogue.ids.take(slates.item)}
    numbers = ["rank", "bought", *(name for name in ("price", "profit", "score") if name in known)]
    return {key: ids.to_pandas() for key, ids in keys.items()} | {name: getattr(slates, name) for name in numbers}


def _by_policy(names: list[str], parts: list[dict[str, Any]]) -> pd.DataFrame:
    frames = [pd.DataFrame({"policy": name} | part) for name, part in zip(names, parts, strict=True)]
    return pd.concat(frames, ignore_index=True)
