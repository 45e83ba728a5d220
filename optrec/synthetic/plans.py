"""Buying plans with suppliers' fees and minimum orders, or with thousands of groups that bind. Each has its model.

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

from optrec.core.arrays import Floats
from optrec.data.instance import Instance
from optrec.synthetic.shops import catalogue, numbered

_CASES_ORDERED = (1, 2, 3, 5, 8)
_UNITS_IN_A_CASE = 6
_PRODUCTS_IN_A_STORE = 200
_FEES = {"fees": {"per": ["supplier"], "value": "-fee * (picked(1) > 0)"}}
_LEAST_ORDER = {"sum": "cost", "per": ["supplier"], "min": "least_order", "or_none": True}


def supplier_fees(products: int, seed: int = 0) -> Instance:
    """A product can be listed only if its supplier's fee is paid, and few suppliers may be used."""
    listings, fees = _listings(products, seed)
    limits = {
        "suppliers": {"distinct": "supplier", "per": [], "max": max(len(fees) // 8, 1)},
        "facings": {"sum": "width", "per": [], "max": products // 3},
        "aisle": {"per": ["aisle"], "max": 12},
    }
    return _selection(listings.assign(fee=fees[listings["supplier"]]), limits, terms=_FEES)


def supplier_fees_by_big_m(products: int, seed: int = 0) -> Instance:
    """The same plan as `supplier_fees` in plain sums: each fee is an item, which a big-M row ties to its products."""
    listings, fees = _listings(products, seed)
    suppliers = pd.DataFrame({"item": numbered("S", len(fees)), "supplier": range(len(fees)), "profit": -fees})
    items = [listings.assign(link=1, is_fee=0), suppliers.assign(aisle=-1, width=0, link=-products, is_fee=1)]
    limits = {
        "link": {"sum": "link", "per": ["supplier"], "max": 0},
        "suppliers": {"sum": "is_fee", "per": [], "max": max(len(fees) // 8, 1)},
        "facings": {"sum": "width", "per": [], "max": products // 3},
        "aisle": {"sum": "1 - is_fee", "per": ["aisle"], "max": 12},
    }
    return _selection(pd.concat(items, ignore_index=True), limits)


def least_orders(products: int, seed: int = 0) -> Instance:
    """A supplier is either not used, or paid for a delivery and given an order of at least some size."""
    goods = catalogue(products, suppliers=max(products // 5, 2), seed=seed)
    rng = np.random.default_rng(seed)
    supplier, names = pd.factorize(goods["supplier"], sort=True)
    items = goods[["item", "supplier", "cost", "profit", "demand", "space"]].assign(
        fee=rng.uniform(5, 40, len(names)).round(2)[supplier],
        least_order=rng.choice([50, 100, 200], len(names))[supplier],
    )
    limits = {
        "least_order": _LEAST_ORDER,
        "capital": {"sum": "cost", "per": [], "max": _share_of(items, "cost", 0.3)},
        "space": {"sum": "space", "per": [], "max": _share_of(items, "space", 0.2)},
    }
    return _selection(items, limits, copies="demand", terms=_FEES)


def case_packs(products: int, seed: int = 0) -> Instance:
    """Whole cases, from at most a quarter of the suppliers, each of which has a fee and a minimum order."""
    items = _wholesale(products, seed).drop(columns=["deviation", "salvage"])
    limits = {
        "least_order": _LEAST_ORDER,
        "suppliers": {"distinct": "supplier", "per": [], "max": max(products // 50, 1)},
        "capital": {"sum": "cost", "per": [], "max": _share_of(items, "cost", 0.25)},
        "space": {"sum": "space", "per": [], "max": _share_of(items, "space", 0.2)},
    }
    return _selection(items, limits, copies="demand", pack="case_size", terms=_FEES)


def uncertain_demand(products: int, seed: int = 0) -> Instance:
    """The bundled `buying` model, with every one of its rules in use and a limit on space."""
    items = _wholesale(products, seed)
    instance = Instance(items)
    instance.model = {
        "extends": "buying",
        "parameters": {"capital": _share_of(items, "cost", 0.25), "most_suppliers": max(products // 50, 1)},
        "limits": {"space": {"sum": "space", "per": [], "max": _share_of(items, "space", 0.2)}},
    }
    return instance


def order_sizes(products: int, seed: int = 0) -> Instance:
    """Each product is ordered in at most one of five sizes, and larger orders sell less well."""
    orders = _orders(catalogue(products, seed=seed), np.random.default_rng(seed))
    limits = {
        "one_size": {"per": ["item"], "max": 1},
        "capital": {"sum": "cost", "per": [], "max": 25 * products},
        "facings": {"sum": "width", "per": [], "max": int(1.2 * products)},
        "shelf": {"sum": "space", "per": [], "max": 12 * products},
    }
    return _selection(orders, limits)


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
    "supplier-fees-by-big-m": supplier_fees_by_big_m,
    "least-orders": least_orders,
    "case-packs": case_packs,
    "uncertain-demand": uncertain_demand,
    "order-sizes": order_sizes,
    "crossed-caps": crossed_caps,
    "stores": stores,
}
"""Each takes the number of products and a seed, and returns an instance that has its own model."""


def _listings(products: int, seed: int) -> tuple[pd.DataFrame, Floats]:
    """Products that may be listed, and each supplier's fee. A few suppliers have many of the products."""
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
        }
    )
    return listings, rng.uniform(20, 120, suppliers).round(2)


def _wholesale(products: int, seed: int) -> pd.DataFrame:
    """Products with a case size and an uncertain demand, from two suppliers for every 25 products."""
    suppliers = max(products * 2 // 25, 2)
    goods = catalogue(products, seed=seed)
    rng = np.random.default_rng([seed, 1])
    supplier = (suppliers * rng.random(products) ** 1.5).astype(int)
    return goods[["item", "name", "price", "cost", "profit", "space"]].assign(
        demand=2 * goods["demand"],
        deviation=(2 * goods["demand"] * rng.uniform(0.15, 0.5, products)).round(1),
        salvage=(goods["cost"] * rng.choice([0, 0.5, 0.8], products)).round(2),
        case_size=rng.choice([4, 6, 12, 24], products),
        supplier=supplier,
        fee=rng.uniform(20, 120, suppliers).round(2)[supplier],
        least_order=rng.choice([250, 500, 1000], suppliers)[supplier],
    )


def _share_of(items: pd.DataFrame, column: str, share: float) -> int:
    """So much of what meeting all the demand would take."""
    return round(share * float((items[column] * items["demand"]).sum()))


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


def _selection(items: pd.DataFrame, limits: dict[str, Any], **keys: Any) -> Instance:
    instance = Instance(items)
    instance.model = {"candidates": "items", "maximize": "profit", "limits": limits, **keys}
    return instance
