"""The metrics. Most are functions of sums over users, so that one resampling of those sums serves them all."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from optrec.analysis.evaluation.ground_truth import GroundTruth
from optrec.analysis.evaluation.horizon import converted
from optrec.analysis.evaluation.judged_slates import Slates
from optrec.core.arrays import Bools, Floats, Ints, descending, places

Sums = Mapping[str, Floats]


class Metric(NamedTuple):
    formula: Callable[[Sums], Floats]
    needs: tuple[str, ...] = ()
    """Of price, profit, score and chance (scores that are probabilities). Without them it is left out."""


def _ratio(above: str, below: str = "users") -> Callable[[Sums], Floats]:
    return lambda sums: sums[above] / sums[below]


def _variance(sums: Sums) -> Floats:
    return np.maximum(sums["squares"] / sums["priced"] - (sums["slate_value"] / sums["priced"]) ** 2, 0)


METRICS = {
    "served": Metric(_ratio("served", "everyone")),
    **{name: Metric(_ratio(name)) for name in ("picks", "hit_rate", "precision", "recall", "f1", "ndcg")},
    "price_ndcg": Metric(_ratio("price_ndcg"), ("price",)),
    "relevance": Metric(_ratio("score", "picks"), ("score",)),
    "expected_profit": Metric(_ratio("expected_profit"), ("profit", "chance")),
    "realised_profit": Metric(_ratio("realised_profit"), ("profit",)),
    "expected_gmv": Metric(_ratio("expected_gmv"), ("price", "chance")),
    "gmv": Metric(_ratio("gmv"), ("price",)),
    "paid": Metric(_ratio("paid"), ("price",)),
    "order_value": Metric(_ratio("paid", "orders"), ("price",)),
    "slate_value": Metric(_ratio("slate_value"), ("price",)),
    "average_price": Metric(_ratio("slate_value", "priced"), ("price",)),
    "price_variance": Metric(_variance, ("price",)),
}


def tallies(slates: Slates, truth: GroundTruth, ideals: tuple[Floats, Floats], rate_factor: float) -> dict[str, Floats]:
    """For each user, all that the metrics add up. `rate_factor` converts a chance to the held-out period."""
    chance = converted(slates.score, rate_factor)

    def total(amounts: Floats) -> Floats:
        return truth.by_user(slates.user, amounts)

    shown = truth.by_user(slates.user)
    hit = slates.bought.astype(np.float64)
    hits = total(hit)
    wanted = truth.by_user(truth.bought // len(truth.catalogue.ids))
    gain = hit * _discount(slates.rank)
    price = truth.catalogue.price[truth.product[slates.item]]
    ideal_gain, ideal_price_gain = ideals
    # The lines of the receipts on which a pick was bought.
    lines = np.isin(truth.pairs(truth.user, truth.item), truth.pairs(slates.user, slates.item)[slates.bought])
    first_of_basket = np.unique(truth.basket[lines], return_index=True)[1]
    return {
        "everyone": np.ones(len(shown)),
        "users": np.ones(len(shown)),
        "served": np.minimum(shown, 1),
        "picks": shown,
        "hit_rate": np.minimum(hits, 1),
        "precision": hits / np.maximum(shown, 1),
        "recall": hits / wanted,
        "f1": 2 * hits / (shown + wanted),
        "ndcg": total(gain) / ideal_gain,
        "price_ndcg": total(gain * price) / np.where(ideal_price_gain > 0, ideal_price_gain, np.inf),
        "score": total(slates.score),
        "expected_profit": total(chance * slates.profit),
        "realised_profit": total(hit * slates.profit),
        "expected_gmv": total(chance * slates.price),
        "gmv": total(hit * slates.price),
        "paid": truth.by_user(truth.user[lines], truth.paid[lines]),
        "orders": truth.by_user(truth.user[lines][first_of_basket]),
        "slate_value": total(slates.price),
        "priced": truth.by_user(slates.user, ~np.isnan(slates.price)),
        "squares": total(slates.price**2),
    }


def among(tally: Sums, users: Bools) -> dict[str, Floats]:
    """With only these users counted. `served` stays a share of everyone."""
    return {name: column if name in ("everyone", "served") else column * users for name, column in tally.items()}


def ideal_gains(truth: GroundTruth, k: int) -> tuple[Floats, Floats]:
    """Each user's discounted gain from the k best of their purchases: counted alike, and by price."""
    user, item = np.divmod(truth.bought, len(truth.catalogue.ids))
    price = np.nan_to_num(truth.catalogue.price[item])
    rank = places(user)
    discount = _discount(rank) * (rank <= k)
    return truth.by_user(user, discount), truth.by_user(user, discount * price[descending(price, user)])


def spread(slates: Slates, truth: GroundTruth) -> dict[str, float]:
    """How the picks fall over the items on offer. Unlike the other metrics, these are not sums over users."""
    items = truth.catalogue.on_offer
    shown = np.sort(np.bincount(slates.item, minlength=items)[:items])
    picks = shown.sum() or np.nan
    return {
        "coverage": np.count_nonzero(shown) / items,
        "gini": float((2 * np.arange(1, items + 1) - items - 1) @ shown / (items * picks)),
        "top_share": float(shown[-max(items // 100, 1) :].sum() / picks),
    }


def _discount(rank: Ints) -> Floats:
    return np.asarray(1 / np.log2(rank + 1.0))
