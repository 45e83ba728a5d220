"""Lifelike shops and catalogues. Everything in them is made up."""

import numpy as np
import pandas as pd

from optrec.core.arrays import Floats
from optrec.data.instance import Instance
from optrec.synthetic.products import CATEGORIES, RANGES

_USERS_AT_ONCE = 2_000


def catalogue(products: int = 1_000, *, suppliers: int = 20, seed: int = 0) -> pd.DataFrame:
    """A grocer's items table, for product selection.

    Args:
        products: The number of items.
        suppliers: The number of suppliers that they are spread over.
        seed: The same seed gives the same table.

    Returns:
        A row for each item.

    Example:
        >>> from optrec import synthetic
        >>> list(synthetic.catalogue(50).columns)
        ['item', 'name', 'category', 'department', 'price', 'profit', 'cost', 'demand', 'space', 'weight', 'supplier']
    """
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
    """A grocer's customers, each with scores for the items that suit their tastes best.

    Args:
        users: The number of customers.
        candidates: The number of items that each customer has a score for.
        items: The number of items. It is raised to `candidates` if it is less.
        budget: The median budget.
        seed: The same seed gives the same shop.

    Returns:
        An instance whose items have a price and a profit, and whose users have a budget and a satisfaction level.

    Example:
        >>> from optrec import synthetic
        >>> synthetic.shop(users=5, candidates=10, items=40)
        Instance(40 items, 5 users, 50 scores)
    """
    rng = np.random.default_rng(seed)
    products = priced_items(max(items, candidates), rng)
    category = pd.factorize(products["category"])[0]
    popularity = rng.normal(0, 0.6, len(products))
    log_price = np.log(products["price"].to_numpy() / 3)
    wealth = rng.normal(0, 0.55, users)
    chosen = []
    scores = []
    for start in range(0, users, _USERS_AT_ONCE):
        batch_wealth = wealth[start : start + _USERS_AT_ONCE, None]
        taste = rng.normal(0, 0.7, (len(batch_wealth), len(CATEGORIES)))
        # A large catalogue is sampled, as a recommender's first stage would.
        seen = np.sort(rng.permutation(len(products))[: 10 * candidates])
        liking = taste[:, category[seen]] + popularity[seen] + (batch_wealth - 0.3) * log_price[seen]
        liking += rng.normal(0, 0.6, liking.shape)
        best = np.sort(np.argpartition(-liking, candidates - 1, axis=1)[:, :candidates], axis=1)
        chosen.append(seen[best].ravel())
        chance = 1 / (1 + np.exp(1.9 - np.take_along_axis(liking, best, axis=1)))
        scores.append(chance.round(3).ravel())
    people = pd.DataFrame(
        {
            "user": numbered("C", users),
            "budget": (budget * np.exp(wealth)).round(2),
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
    """An items table with names, categories, prices and profits. Names repeat once all have been used."""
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
    spread = 0.25 if count <= len(kinds) else 0.5
    price = _shelf_price(items["price"].to_numpy() * rng.lognormal(0, spread, count), rng)
    margin = np.clip(items.pop("margin").to_numpy() + rng.normal(0, 0.05, count), 0.03, 0.7)
    items.insert(0, "item", numbered("P", count))
    return items.assign(price=price, profit=np.maximum(price * margin, 0.01).round(2))


def _shelf_price(price: Floats, rng: np.random.Generator) -> Floats:
    """Most prices end in 9, and the rest in 5 or 0."""
    below = rng.choice([0.01, 0.05, 0.0], len(price), p=[0.6, 0.15, 0.25])
    return np.asarray((np.maximum(price.round(1), 0.2) - below).round(2))


def numbered(prefix: str, count: int) -> pd.Series[str]:
    """Ids of one width, such as P001, P002 and so on."""
    return prefix + pd.Series(np.arange(1, count + 1)).astype(str).str.zfill(max(3, len(str(count))))
