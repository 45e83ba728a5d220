"""The models `chain` and `campaign` as a practitioner would write them for HiGHS, from the tables.

In the tight form, each user's picks of a product or an offer have a row that ties them to its 0/1 variable. In the
compact form, one row does that for all the users, and HiGHS's presolve is off, as it outlasts the time limit.
"""

import multiprocessing
import time
from collections.abc import Callable
from multiprocessing.connection import Connection

import numpy as np
import pandas as pd

from benchmarks.peers.buying_models import HandModel, Trace
from benchmarks.records import ObjectiveAndBound
from optrec import Instance

_PATIENCE = 2.0
"""HiGHS can go minutes without looking at a clock. Its process is ended after so many times its limit."""


def chain(shop: Instance, *, tight: bool) -> HandModel:
    """The variables are the order sizes, then whether each product is listed, then whether it is common."""
    table = _joined(shop)
    stores = shop.users
    assert stores is not None
    products = len(shop.items)
    value = np.append((table["price"] - table["cost"]) * table["demand"], np.zeros(2 * products))
    model = _model(value, tight=tight)
    x = np.arange(len(table))
    every = np.arange(products)
    listed = len(table) + every
    common = listed + products
    pairs = np.arange(len(stores) * products)
    carried = (table["u"] * products + table["i"], x, 1)
    if tight:
        model.add_rows(carried, (pairs, listed[pairs % products], -1), upper=0)
        model.add_rows(carried, (pairs, common[pairs % products], -1), lower=0)
    else:
        model.add_rows(carried, upper=1)
        model.add_rows((table["i"], x, 1), (every, listed, -len(stores)), upper=0)
        model.add_rows((table["i"], x, 1), (every, common, -len(stores)), lower=0)
    model.add_rows((0, listed, 1), upper=_setting(shop, "chain_range"))
    model.add_rows((0, common, 1), lower=_setting(shop, "common_range"))
    model.add_rows((table["u"], x, table["width"]), upper=stores["facings"])
    model.add_rows((table["u"], x, table["cost"] * table["units"]), upper=stores["capital"])
    model.add_rows((table["u"], x, table["space"] * table["units"]), upper=stores["shelf"])
    model.add_rows((table["i"], x, table["units"]), upper=shop.items["warehouse"])
    return model


def campaign(shop: Instance, *, tight: bool) -> HandModel:
    """The variables are the contacts, then whether each offer runs. An offer's budget is 0 unless it runs."""
    table = _joined(shop)
    offers = shop.items.groupby("offer")[["least_contacts", "offer_budget", "setup_cost"]].first()
    channels = shop.items.groupby("channel")["capacity"].first()
    offer = offers.index.get_indexer(pd.Index(table["offer"]))
    earned = table["score"] * table["profit"]
    model = _model(np.append(earned - table["contact_cost"], -offers["setup_cost"]), tight=tight)
    x = np.arange(len(table))
    every = np.arange(len(offers))
    runs = len(table) + every
    pairs, pair = np.unique(table["u"] * len(offers) + offer, return_inverse=True)
    if tight:
        model.add_rows((pair, x, 1), (np.arange(len(pairs)), runs[pairs % len(offers)], -1), upper=0)
    else:
        model.add_rows((pair, x, 1), upper=1)
        model.add_rows((offer, x, 1), (every, runs, -np.bincount(pairs % len(offers))), upper=0)
    model.add_rows((table["u"], x, 1), upper=_setting(shop, "contacts"))
    model.add_rows((channels.index.get_indexer(pd.Index(table["channel"])), x, 1), upper=channels)
    model.add_rows((offer, x, table["contact_cost"]), (every, runs, -offers["offer_budget"]), upper=0)
    model.add_rows((offer, x, 1), (every, runs, -offers["least_contacts"]), lower=0)
    model.add_rows((0, x, earned - (1 + _setting(shop, "hurdle")) * table["contact_cost"]), lower=0)
    return model


def run(build: Callable[[], HandModel], limit: float) -> Trace:
    """In a process of its own. Only the answers that come within the limit, in CPU seconds, count."""
    receiver, sender = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("spawn").Process(target=_serve, args=(build, limit, sender))
    process.start()
    sender.close()
    improvements = []
    bound = np.inf
    try:
        receiver.recv()
        deadline = time.monotonic() + _PATIENCE * limit
        while receiver.poll(max(deadline - time.monotonic(), 0)):
            message = receiver.recv()
            if isinstance(message, Trace):
                bound = message.answer.bound
                break
            if message[0] <= limit:
                improvements.append(message)
    finally:
        process.kill()
        process.join()
    return Trace(ObjectiveAndBound(improvements[-1][1] if improvements else -np.inf, bound), improvements)


def _serve(build: Callable[[], HandModel], limit: float, sender: Connection) -> None:
    model = build()
    sender.send("built")
    sender.send(model.run(limit, sender.send))


def _model(value: np.ndarray, *, tight: bool) -> HandModel:
    return HandModel(value, np.ones(len(value)), presolve="on" if tight else "off")


def _setting(shop: Instance, name: str) -> float:
    assert isinstance(shop.model, dict)
    return float(shop.model["parameters"][name])


def _joined(shop: Instance) -> pd.DataFrame:
    """The scores with their items' columns, and with `u` and `i` for the positions of the user and the item."""
    assert shop.users is not None
    assert shop.scores is not None
    users = shop.users[["user"]].assign(u=np.arange(len(shop.users)))
    return shop.scores.merge(users, on="user").merge(shop.items.assign(i=np.arange(len(shop.items))), on="item")
