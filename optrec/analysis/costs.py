"""What each limit costs in total: how much more the best picks would be worth without it."""

from typing import Any

import numpy as np
import pandas as pd

from optrec.analysis.solve_settings import SolveSettings
from optrec.analysis.sweeps import Totals, sweep_totals, totals_of
from optrec.analysis.what_if import COST, Row, cost, each_and_together, without
from optrec.core import decimals
from optrec.core.errors import InputError
from optrec.data.instance import Instance
from optrec.model.model import Model
from optrec.solving.result.expected import PROFITS
from optrec.solving.result.result import Result

_SETTLED = ("optimal", "infeasible")


def limit_costs(shop: Instance, model: Model, result: Result, search: SolveSettings, names: list[str]) -> pd.DataFrame:
    """A row for each of these rules, lifted alone: the gain in profit and in users `served`, and the `status` then."""
    base = totals_of(result)

    def costs(lifts: list[list[str]]) -> list[Row]:
        found = _solvable(shop, [without(model, names) for names in lifts], search)
        return [{"status": "unknown", "proven": False} if x is None else _gains(x, base, model) for x in found]

    rows = each_and_together(names, costs)
    binding = result.limits.groupby("limit")[["binding", "groups"]].sum()
    binding = binding[[not model.limits[name].is_ban for name in binding.index]]  # a ban is always at its bound
    # A selection's profit leaves out its terms, so a gain in it would overstate what the rule costs.
    gains = [] if model.terms and model.candidates == "items" else [key for key in PROFITS if key in base]
    if model.candidates == "scores":
        gains.append("served")
    frame = pd.DataFrame(rows, columns=["limit", *COST, *gains, "status"])
    return frame.join(binding.astype("Int64"), on="limit")[["limit", "binding", "groups", *frame.columns[1:]]]


def _solvable(shop: Instance, models: list[Model], search: SolveSettings) -> list[Totals | None]:
    """A rule may be all that bounds the units, or may keep out rows that have no usable numbers."""
    try:
        return list(sweep_totals(shop, models, search, "Lifting each limit"))
    except InputError:
        return [None] if len(models) == 1 else [_solvable(shop, [model], search)[0] for model in models]


def objective_and_bound(totals: Totals) -> tuple[float, float]:
    objective, bound = (-np.inf if totals[key] is None else totals[key] for key in ("objective", "bound"))
    return objective, bound


def _gains(freed: Totals, base: Totals, model: Model) -> dict[str, Any]:
    row = cost(
        objective_and_bound(freed),
        objective_and_bound(base),
        freed["status"] in _SETTLED and base["status"] in _SETTLED,
    )
    if freed["served"] == base["served"] and not model.yardsticks() and not model.has_priorities:
        # The picks with the limit are also an answer without it, whatever a search that stopped early found.
        row |= {key: max(row[key], 0.0) for key in ("cost", "least")}
    if base["objective"] is None and not freed["reached"] and row["proven"]:
        row |= dict.fromkeys(("cost", "least", "most"), 0.0)  # it allows only empty slates, or none
    for key in PROFITS:
        if key in freed and key in base:
            row[key] = decimals.total(np.array([freed[key], -base[key]]))
    return row | {"served": int(freed["reached"] - base["reached"]), "status": freed["status"]}
