"""The cohorts of users whose exposure to each price band is measured."""

from typing import NamedTuple

import numpy as np

from optrec.analysis.evaluation.ground_truth import GroundTruth
from optrec.analysis.price_bands import Bands
from optrec.core.arrays import Ints
from optrec.core.errors import InputError, suggest
from optrec.data import ids
from optrec.data.table import Table, column_name

BOUGHT = "(bought)"
ON_OFFER = "(on offer)"
EVERYONE = "all"
"""In the exposure table: two references beside the policies, and the cohort of all the users."""
_MOST_COHORTS = 50


class Cohorts(NamedTuple):
    names: list[str]
    code: Ints
    """Each judged user's position in `names`, or -1."""


def cohorts(truth: GroundTruth, users: Table | None, column: str | None) -> Cohorts:
    """By the column that is named; else by `cohort`; else by thirds of `budget`; else there are none."""
    name = column_name(column or "cohort")
    if column is not None and (users is None or name not in users):
        known = [] if users is None else users.columns
        raise InputError(f"The users have no column {name!r} to form cohorts by. {suggest(name, known)}".strip())
    if users is None or not (name in users or "budget" in users):
        return Cohorts([], np.full(len(truth.users), -1))
    row = ids.find(truth.users, users.columns["user"])
    if name not in users:
        budget = np.append(users.numbers("budget", blanks=True), np.nan)[row]
        thirds = Bands.thirds(budget)
        code = np.where(np.isnan(budget), -1, thirds.of(budget))
        return Cohorts([f"budget {band}" for band in thirds.names], code)
    codes, labels = users.labels(name)
    if len(labels) > _MOST_COHORTS:
        if column is None:
            return Cohorts([], np.full(len(row), -1))
        raise InputError(f"{name} has {len(labels):,} values. Name a column with at most {_MOST_COHORTS} cohorts.")
    return Cohorts([f"{name} {label}" for label in ids.text(labels).to_pylist()], np.append(codes, -1)[row])
