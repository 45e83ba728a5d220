"""Buying plans with thousands of groups that bind, or with big-M rows. Each instance carries its model.

Example:
    >>> from optrec import synthetic
    >>> plan = synthetic.PLANS["order-sizes"](10, 0)  # the number of products, and a seed
    >>> list(plan.model["limits"])
    ['one_size', 'capital', 'facings', 'shelf']
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from optrec.data.instance import Instance
from optrec.synthetic.shops import catalogue, numbered

_CASES_ORDERED = (1, 2, 3, 5, 8)
_UNITS_IN_A_CASE = 6
_PRODUCTS_IN_A_STORE = 200


def supplier_fees(products: int, seed: int = 0) -> Instance:
    """A product can be listed only if its supplier's fee is paid, and few suppliers may be used."""
    rng = np.random.default_rng(seed)
    suppliers = max(products // 12, 2)
    goods = catalogue(products, seed=seed)
    listings = pd.DataFrame(
        {
            "item": goods["item"],
            "supplier": (suppliers * rng.random(products) ** 2).astype(int),
            "aisle": rng.integers(0, max(products // 50, 1), products),
            "profit": (goods["profit"] * goods["demand"]).round(2),
            "width": rng.integers(1, 4, products),
            "link": 1,
            "is_fee": 0,
        }
    )
    fees = pd.DataFrame(
        {
            "item": numbered("S", suppliers),
            "supplier": range(suppliers),
            "aisle": -1,
            "profit": -rng.uniform(20, 120, suppliers).round(2),
            "width": 0,
            "link": -products,
            "is_fee": 1,
        }
    )
    limits = {
        "link": {"sum": "link", "per": ["supplier"], "max": 0},
        "suppliers": {"sum": "is_fee", "per": [], "max": max(suppliers // 8, 1)},
        "facings": {"sum": "width", "per": [], "max": products // 3},
        "aisle": {"sum": "1 - is_fee", "per": ["aisle"], "max": 12},
    }
    return _selection(pd.concat([listings, fees], ignore_index=True), limits)


def least_orders(products: int, seed: int = 0) -> Instance:
    """A supplier is either not used, or paid for a delivery and given an order of at least some size."""
    rng = np.random.default_rng(seed)
    suppliers = max(products // 5, 2)
    goods = catalogue(products, suppliers=suppliers, seed=seed)
    goods = goods[["item", "supplier", "cost", "profit", "demand", "space"]]
    most = (goods["cost"] * goods["demand"]).groupby(goods["supplier"]).sum()
    deliveries = pd.DataFrame(
        {
            "item": numbered("S", len(most)),
            "supplier": most.index,
            "cost": 0.0,
            "profit": -rng.uniform(5, 40, len(most)).round(2),
            "demand": 1,
            "space": 0.0,
            "most": np.ceil(most.to_numpy()),
            "least": rng.choice([50, 100, 200], len(most)),
        }
    )
    limits = {
        "delivered": {"sum": "cost - most", "per": ["supplier"], "max": 0},
        "least_order": {"sum": "cost - least", "per": ["supplier"], "min": 0},
        "capital": {"sum": "cost", "per": [], "max": round(0.3 * most.sum())},
        "space": {"sum": "space", "per": [], "max": round(0.2 * (goods["space"] * goods["demand"]).sum())},
    }
    items = pd.concat([goods.assign(most=0, least=0), deliveries], ignore_index=True)
    return _selection(items, limits, copies="demand")


def order_sizes(products: int, seed: int = 0) -> Instance:
    """Each product is ordered in at most one of five sizes, and larger orders sell less well."""
    orders = _orders(catalogue(products, seed=seed), np.random.default_rng(seed))
    orders = orders.rename(columns={"item": "product"})
    orders["item"] = orders["product"] + "x" + orders["option"].astype(str)
    limits = {
        "one_size": {"per": ["product"], "max": 1},
        "capital": {"sum": "cost", "per": [], "max": 25 * products},
        "facings": {"sum": "width", "per": [], "max": int(1.2 * products)},
        "shelf": {"sum": "space", "per": [], "max": 12 * products},
    }
    return _selection(orders.drop(columns="option"), limits)


def crossed_caps(products: int, seed: int = 0) -> Instance:
    """Spend is capped for each supplier and space for each shelf, so every product is in two small groups."""
    rng = np.random.default_rng(seed)
    items = catalogue(products, suppliers=max(products // 10, 1), seed=seed)
    items["shelf"] = rng.integers(0, max(products // 10, 1), products)
    limits = {
        "supplier": {"sum": "cost", "per": ["supplier"], "max": 150},
        "shelf": {"sum": "space", "per": ["shelf"], "max": 60},
    }
    return _selection(items, limits, copies="demand")


def stores(products: int, seed: int = 0) -> Instance:
    """Stores choose an order size for each product, and share the warehouse. `products` counts them over all stores."""
    rng = np.random.default_rng(seed)
    goods = catalogue(min(products // 2, _PRODUCTS_IN_A_STORE), seed=seed)
    users = pd.DataFrame({"user": numbered("T", products // len(goods))})
    size = rng.uniform(0.6, 1.4, len(users)) * len(goods)
    users = users.assign(capital=(18 * size).round(), facings=(0.6 * size).round(), shelf=(9 * size).round())
    scores = pd.concat([_orders(goods, rng).assign(user=user) for user in users["user"]], ignore_index=True)
    items = goods[["item"]].assign(warehouse=(rng.uniform(4, 16, len(goods)) * len(users)).round())
    limits = {
        "one_size": {"per": ["user", "item"], "max": 1},
        "capital": {"sum": "cost", "per": ["user"], "max": "capital"},
        "facings": {"sum": "width", "per": ["user"], "max": "facings"},
        "shelf": {"sum": "space", "per": ["user"], "max": "shelf"},
        "warehouse": {"sum": "units", "per": ["item"], "max": "warehouse"},
    }
    instance = Instance(items, users, scores.assign(score=1))
    instance.model = {"maximize": "profit", "limits": limits}
    return instance


PLANS: dict[str, Callable[[int, int], Instance]] = {
    "supplier-fees": supplier_fees,
    "least-orders": least_orders,
    "order-sizes": order_sizes,
    "crossed-caps": crossed_caps,
    "stores": stores,
}
"""Each takes the number of products and a seed, and returns an instance that has its own model."""


def _orders(goods: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """A row for each product and order size."""
    goods = goods.assign(sales=goods["demand"] * rng.lognormal(0.5, 0.4, len(goods)))
    orders = goods.merge(pd.DataFrame({"option": _CASES_ORDERED}), how="cross")
    units = _UNITS_IN_A_CASE * orders["option"]
    sold = orders["sales"] * (1 - np.exp(-units / orders["sales"]))
    return orders[["item", "option"]].assign(
        units=units,
        profit=(orders["profit"] * sold).round(2),
        cost=(orders["cost"] * units).round(2),
        space=(orders["space"] * units).round(1),
        width=np.ceil(orders["space"]).clip(upper=3),
    )


def _selection(items: pd.DataFrame, limits: dict[str, Any], **keys: str) -> Instance:
    instance = Instance(items)
    instance.model = {"candidates": "items", "maximize": "profit", "limits": limits, **keys}
    return instance
