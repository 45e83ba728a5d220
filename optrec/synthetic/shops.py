"""Lifelike shops and catalogues. Everything in them is made up."""

import numpy as np
import pandas as pd

from optrec.core.arrays import Floats
from optrec.data.instance import Instance
from optrec.synthetic.products import CATEGORIES, RANGES

_USERS_AT_ONCE = 2_000


def catalogue(products: int = 1_000, *, suppliers: int = 20, seed: int = 0) -> pd.DataFrame:
    """An items table for product selection, with `cost`, `price`, `profit`, `demand`, `space` and `weight`."""
    rng = np.random.default_rng(seed)
    items = priced_items(products, rng)
    size = rng.lognormal(0, 0.6, products)
    return items.assign(
        cost=(items["price"] - items["profit"]).round(2),
        demand=np.ceil(rng.lognormal(3, 1.1, products) / np.sqrt(items["price"])).astype(np.int64),
        space=np.maximum(size * rng.lognormal(0, 0.3, products), 0.01).round(2),
        weight=np.maximum(0.4 * size * rng.lognormal(0, 0.5, products), 0.001).round(3),
        supplier=rng.integers(1, suppliers + 1, products),
    )


def shop(
    users: int = 1_000, candidates: int = 100, items: int = 1_000, *, budget: float = 30, seed: int = 0
) -> Instance:
    """Customers with budgets around `budget`, each with scores for the items that suit their tastes best."""
    rng = np.random.default_rng(seed)
    products = priced_items(max(items, candidates), rng)
    category = pd.factorize(products["category"])[0]
    popularity, dearness = rng.normal(0, 0.6, len(products)), np.log(products["price"].to_numpy() / 3)
    means = rng.normal(0, 0.55, users)
    chosen, scores = [], []
    for start in range(0, users, _USERS_AT_ONCE):
        mean = means[start : start + _USERS_AT_ONCE, None]
        taste = rng.normal(0, 0.7, (len(mean), len(CATEGORIES)))
        # A large range is sampled, as a recommender's first stage would.
        seen = np.sort(rng.permutation(len(products))[: 10 * candidates])
        liking = taste[:, category[seen]] + popularity[seen] + (mean - 0.3) * dearness[seen]
        liking += rng.normal(0, 0.6, liking.shape)
        best = np.sort(np.argpartition(-liking, candidates - 1, axis=1)[:, :candidates], axis=1)
        chosen.append(seen[best].ravel())
        scores.append((1 / (1 + np.exp(1.9 - np.take_along_axis(liking, best, axis=1)))).round(3).ravel())
    people = pd.DataFrame(
        {
            "user": numbered("C", users),
            "budget": (budget * np.exp(means)).round(2),
            "satisfaction": rng.choice([0.1, 0.2, 0.25, 0.3], users),
        }
    )
    pairs = {
        "user": people["user"].array.take(np.repeat(np.arange(users), candidates)),
        "item": products["item"].array.take(np.concatenate(chosen)),
        "score": np.concatenate(scores),
    }
    return Instance(products, people, pd.DataFrame(pairs))


def priced_items(count: int, rng: np.random.Generator) -> pd.DataFrame:
    kinds = pd.DataFrame(
        [
            (
                f"{label} {product}",
                name,
                category.department,
                category.price * dearer,
                category.margin + extra,
            )
            for name, category in CATEGORIES.items()
            for product in category.products.split(", ")
            for label, (dearer, extra) in RANGES.items()
        ],
        columns=["name", "category", "department", "price", "margin"],
    )
    kind = np.sort(np.resize(rng.permutation(len(kinds)), count))
    items = kinds.take(kind).reset_index(drop=True)
    price = _shelf_price(items["price"].to_numpy() * rng.lognormal(0, 0.25 if count <= len(kinds) else 0.5, count), rng)
    margin = np.clip(items.pop("margin").to_numpy() + rng.normal(0, 0.05, count), 0.03, 0.7)
    items.insert(0, "item", numbered("P", count))
    return items.assign(price=price, profit=np.maximum(price * margin, 0.01).round(2))


def _shelf_price(price: Floats, rng: np.random.Generator) -> Floats:
    """Most prices end in 9, and the rest in 5 or 0."""
    below = rng.choice([0.01, 0.05, 0.0], len(price), p=[0.6, 0.15, 0.25])
    return np.asarray((np.maximum(price.round(1), 0.2) - below).round(2))


def numbered(prefix: str, count: int) -> pd.Series[str]:
    return prefix + pd.Series(np.arange(1, count + 1)).astype(str).str.zfill(max(3, len(str(count))))
