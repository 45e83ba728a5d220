"""What each limit costs in total: how much more the best picks would be worth without it."""

from typing import Any

import numpy as np
import pandas as pd

from optrec import decimals
from optrec.analysis.search import Search
from optrec.analysis.trials import Totals, totals_of, trials
from optrec.analysis.what_if import COST, Row, cost, each_and_together, without
from optrec.data.instance import Instance
from optrec.errors import InputError
from optrec.model.model import Model
from optrec.result.result import Result

_SETTLED = ("optimal", "infeasible")


def limit_costs(shop: Instance, model: Model, result: Result, search: Search) -> pd.DataFrame:
    """A row for each rule, lifted alone. `profit` and `served` are what would be gained, and `status` is without it."""
    base = totals_of(result)

    def costs(lifts: list[list[str]]) -> list[Row]:
        found = _solvable(shop, [without(model, names) for names in lifts], search)
        return [{"status": "unknown", "proven": False} if x is None else _gains(x, base, model) for x in found]

    rows, binding = each_and_together(model, costs), result.limits.groupby("limit")[["binding", "groups"]].sum()
    gains = ["profit"] * ("profit" in base) + ["served"] * (model.candidates == "scores")
    frame = pd.DataFrame(rows, columns=["limit", *COST, *gains, "status"])
    return frame.join(binding.astype("Int64"), on="limit")[["limit", "binding", "groups", *frame.columns[1:]]]


def _solvable(shop: Instance, models: list[Model], search: Search) -> list[Totals | None]:
    """A rule may be all that bounds the units, or may keep out rows that have no usable numbers."""
    try:
        return list(trials(shop, models, search, "Lifting each limit"))
    except InputError:
        return [None] if len(models) == 1 else [_solvable(shop, [model], search)[0] for model in models]


def worth(totals: Totals) -> tuple[float, float]:
    objective, bound = (-np.inf if totals[key] is None else totals[key] for key in ("objective", "bound"))
    return objective, bound


def _gains(freed: Totals, base: Totals, model: Model) -> dict[str, Any]:
    row = cost(worth(freed), worth(base), freed["status"] in _SETTLED and base["status"] in _SETTLED)
    if freed["served"] == base["served"] and not model.yardsticks():
        # The picks with the limit are also an answer without it, whatever a search that stopped early found.
        row |= {key: max(row[key], 0.0) for key in ("cost", "least")}
    if base["objective"] is None and not freed["reached"] and row["proven"]:
        row |= dict.fromkeys(("cost", "least", "most"), 0.0)  # it allows only empty slates, or none
    if "profit" in freed and "profit" in base:
        row["profit"] = decimals.total(np.array([freed["profit"], -base["profit"]]))
    return row | {"served": int(freed["reached"] - base["reached"]), "status": freed["status"]}
