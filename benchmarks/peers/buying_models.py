"""Buying problems as a practitioner would write them for HiGHS, from the tables and with no use of optrec's own rows.

Each supplier has one 0/1 variable, which serves its fee, its minimum order and the count of suppliers.
"""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import highspy
import numpy as np
import pandas as pd
from scipy import sparse

from benchmarks.records import ObjectiveAndBound
from optrec import Instance
from optrec.core.arrays import Floats, Ints

_TENTHS = np.array([-1.755, -1.045, -0.677, -0.386, -0.126, 0.126, 0.386, 0.677, 1.045, 1.755])
"""The values of demand in the `buying` model, in deviations from the mean."""
_GAP = 1e-5


class Trace(NamedTuple):
    """A run of HiGHS. Its times are CPU seconds."""

    answer: ObjectiveAndBound
    improvements: list[tuple[float, float]]
    """The time and the objective of each better answer."""

    def seconds_to(self, objective: float) -> float:
        return next((seconds for seconds, found in self.improvements if found >= objective), np.inf)


class HandModel:
    """Maximises over whole variables from 0."""

    def __init__(self, value: Any, upper: Any, **options: Any) -> None:
        self._highs = highspy.Highs()
        for name, setting in {"output_flag": False, "threads": 1, "mip_rel_gap": _GAP, **options}.items():
            self._highs.setOptionValue(name, setting)
        self.count = len(value)
        self._highs.addCols(self.count, -np.asarray(value, float), np.zeros(self.count), upper, 0, [], [], [])
        self._highs.changeColsIntegrality(self.count, np.arange(self.count), np.ones(self.count, dtype=np.uint8))

    def add_rows(self, *parts: tuple[Any, Any, Any], lower: Any = -np.inf, upper: Any = np.inf) -> None:
        """Each part has the rows, the columns and the weights of some entries."""
        row, column, weight = np.hstack([np.broadcast_arrays(*part) for part in parts])
        rows = sparse.csr_array((weight, (row.astype(int), column.astype(int))))
        count = rows.shape[0]
        bounds = np.full(count, lower, dtype=float), np.full(count, upper, dtype=float)
        self._highs.addRows(count, *bounds, rows.nnz, rows.indptr[:-1], rows.indices, rows.data.astype(float))

    def run(self, limit: float, report: Callable[[tuple[float, float]], None] | None = None) -> Trace:
        """Only the answers that it finds within so many CPU seconds count. `report` hears of each one at once."""
        improvements = []
        start = time.process_time()

        def note(event: Any) -> None:
            improvements.append((time.process_time() - start, -event.data_out.objective_function_value))
            if report is not None:
                report(improvements[-1])

        self._highs.cbMipImprovingSolution.subscribe(note)
        self._highs.cbMipInterrupt.subscribe(lambda event: event.interrupt(time.process_time() - start > limit))
        self._highs.setOptionValue("time_limit", 2.0 * limit)  # its heuristics can go minutes without the callback
        if self._highs.run() == highspy.HighsStatus.kError:
            raise RuntimeError("HiGHS failed on the hand-written model")
        info = self._highs.getInfo()
        improvements.append((time.process_time() - start, -info.objective_function_value))
        in_time = [(seconds, found) for seconds, found in improvements if seconds <= limit]
        best = max((found for _, found in in_time), default=-np.inf)
        return Trace(ObjectiveAndBound(best, -info.mip_dual_bound), in_time)


def plan(instance: Instance, *, row_for_each_product: bool) -> HandModel:
    """A synthetic plan with suppliers. Either each product or each supplier has a row that ties orders to the fee."""
    keys: Any = instance.model
    caps = {name: limit.get("max") for name, limit in keys["limits"].items()} | keys.get("parameters", {})
    lots = _lots(instance.items)
    supplier, _ = pd.factorize(lots["supplier"])
    terms = lots.groupby(supplier).first()
    model = HandModel(np.r_[lots["value"], -terms["fee"]], np.r_[lots["cases"], np.ones(len(terms))])
    order = np.arange(len(lots))
    each = np.arange(len(terms))
    is_used = len(lots) + each
    if row_for_each_product:
        model.add_rows((order, order, 1), (order, is_used[supplier], -lots["cases"]), upper=0)
    else:
        model.add_rows((supplier, order, 1), (each, is_used, -np.bincount(supplier, lots["cases"])), upper=0)
    if "least_order" in lots:
        spend = lots["cost"] * lots["case_size"]
        model.add_rows((supplier, order, spend), (each, is_used, -terms["least_order"]), lower=0)
    if most := caps.get("suppliers", caps.get("most_suppliers")):
        model.add_rows((0, is_used, 1), upper=most)
    for name, column in {"capital": "cost", "space": "space", "facings": "width"}.items():
        if name in caps:
            model.add_rows((0, order, lots[column] * lots["case_size"]), upper=caps[name])
    if "aisle" in caps:
        model.add_rows((lots["aisle"], order, 1), upper=caps["aisle"])
    return model


def _lots(items: pd.DataFrame) -> pd.DataFrame:
    """A row for each run of a product's `cases` that have the same `value`."""
    items = items.assign(case_size=items.get("case_size", 1), demand=items.get("demand", 1))
    if "deviation" not in items:
        lots = items.assign(value=items["profit"] * items["case_size"], cases=items["demand"] // items["case_size"])
        return lots[lots["cases"] > 0]
    units = np.maximum(items["demand"] + _TENTHS[-1] * items["deviation"], items["least_order"] / items["cost"])
    cases = items.loc[items.index.repeat(np.ceil(units / items["case_size"] - 1e-9).astype(int))]
    before = (cases.groupby("item").cumcount() * cases["case_size"]).to_numpy()
    sold = _expected_sales(cases, before + cases["case_size"].to_numpy()) - _expected_sales(cases, before)
    value = (cases["price"] - cases["salvage"]) * sold - (cases["cost"] - cases["salvage"]) * cases["case_size"]
    runs = cases.assign(value=value.round(8)).groupby(["item", "value"], sort=False)
    return runs.first().assign(cases=runs.size()).reset_index()


def _expected_sales(items: pd.DataFrame, units: Ints) -> Floats:
    demand = np.maximum(items[["demand"]].to_numpy() + items[["deviation"]].to_numpy() * _TENTHS, 0)
    return np.asarray(np.minimum(units[:, None], demand).mean(axis=1))


def facility_location(instance: Instance) -> HandModel:
    """The textbook's strong model of a `ufl` file, with a row for each offer."""
    offers = instance.items
    item, _ = pd.factorize(offers["item"])
    seller, _ = pd.factorize(offers["option"])
    fees = offers["fee"].groupby(seller).first()
    model = HandModel(-np.r_[offers["price"], fees], np.ones(len(offers) + len(fees)))
    offer = np.arange(len(offers))
    model.add_rows((item, offer, 1), lower=1, upper=1)
    model.add_rows((offer, offer, 1), (offer, len(offers) + seller, -1), upper=0)
    return model
