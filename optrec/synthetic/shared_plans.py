"""Plans in which users share decisions: the range of a chain, and which campaigns run. Each carries its model.

Example:
    >>> from optrec import synthetic
    >>> synthetic.chain(stores=4, products=20).model["parameters"]
    {'chain_range': 8, 'common_range': 2}
"""

import numpy as np
import pandas as pd

from optrec.data.instance import Instance
from optrec.synthetic.shops import catalogue, numbered

_UNITS_ORDERED = (6, 12, 24, 48)
_CHANNELS = pd.DataFrame(
    {
        "channel": ["email", "post", "phone"],
        "contact_cost": [0.05, 0.6, 2.5],
        "response": [0.4, 1.0, 2.2],
        "share_reached": [0.6, 0.25, 0.05],
    }
)


def chain(stores: int = 50, products: int = 300, seed: int = 0) -> Instance:
    """Stores with tastes of their own choose an order size for each product, for the model `chain`.

    A tenth of the products must be in every store, and at most two fifths in any.
    """
    rng = np.random.default_rng(seed)
    goods = catalogue(products, seed=seed)
    size = rng.uniform(0.7, 1.4, stores)
    users = pd.DataFrame({"user": numbered("T", stores)})
    users["facings"] = (0.3 * products * size).round()
    users["capital"] = (12 * products * size).round()
    users["shelf"] = (4 * products * size).round()
    items = goods[["item", "price", "cost", "space"]].assign(
        width=np.ceil(goods["space"]).clip(upper=3), warehouse=(rng.uniform(4, 24, products) * stores).round()
    )
    wanted = np.outer(size, goods["demand"]) * rng.lognormal(0.5, 0.7, (stores, products))
    scores = users[["user"]].merge(items[["item"]], how="cross").assign(wanted=wanted.ravel())
    scores = scores.merge(pd.DataFrame({"option": _UNITS_ORDERED}), how="cross")
    wanted = scores.pop("wanted").to_numpy()
    scores["units"] = scores["option"]
    scores["demand"] = (wanted * (1 - np.exp(-scores["units"] / wanted))).round(1)
    instance = Instance(items, users, scores)
    parameters = {"chain_range": 2 * products // 5, "common_range": products // 10}
    instance.model = {"extends": "chain", "parameters": parameters}
    return instance


def campaign(customers: int = 60_000, offers: int = 12, seed: int = 0) -> Instance:
    """Each customer suits about a third of the offers, on any of three channels, for the model `campaign`.

    An offer has a cost of setting up, a budget, and a least number of customers that is often more than it would get.
    """
    rng = np.random.default_rng(seed)
    least = (customers * rng.uniform(0.06, 0.2, offers)).round()
    by_offer = pd.DataFrame(
        {
            "offer": numbered("O", offers),
            "profit": rng.uniform(15, 60, offers).round(),
            "appeal": rng.lognormal(-4.2, 0.4, offers),
            "least_contacts": least,
            "offer_budget": (least * rng.uniform(0.4, 1.0, offers)).round(),
            "setup_cost": (customers * rng.uniform(0, 0.02, offers)).round(),
        }
    )
    items = by_offer.merge(_CHANNELS, how="cross")
    items["item"] = items["offer"] + "-" + items["channel"]
    items["capacity"] = (customers * items["share_reached"]).round()
    user, offer = np.nonzero(rng.random((customers, offers)) < 0.35)
    interest = rng.lognormal(0, 0.5, customers)[user] * rng.lognormal(0, 0.6, len(user))
    item = len(_CHANNELS) * offer[:, None] + np.arange(len(_CHANNELS))
    habit = rng.lognormal(0, 0.4, (customers, len(_CHANNELS)))[user]
    chance = interest[:, None] * habit * (items["appeal"] * items["response"]).to_numpy()[item]
    users = pd.DataFrame({"user": numbered("C", customers)})
    scores = pd.DataFrame(
        {
            "user": users["user"].to_numpy()[np.repeat(user, len(_CHANNELS))],
            "item": items["item"].to_numpy()[item.ravel()],
            "score": chance.ravel().clip(1e-4, 0.9).round(4),
        }
    )
    instance = Instance(items.drop(columns=["appeal", "response", "share_reached"]), users, scores)
    instance.model = {"extends": "campaign", "parameters": {"contacts": 2, "hurdle": 1.5}}
    return instance
