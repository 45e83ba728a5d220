"""The `limits` table, added up over partitions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from optrec.core import decimals
from optrec.core.arrays import Bools, Floats
from optrec.data import ids
from optrec.solving.audit.audit import Usage, binds
from optrec.solving.audit.grouping import Grouping


@dataclass(frozen=True, eq=False)
class Overall:
    """A per-user limit, summed over its groups."""

    per: str
    sums: Floats
    """Of what is used, the lower and upper bounds, the groups, and those that bind."""


@dataclass(frozen=True, eq=False)
class ByGroup:
    """A limit that is not per user."""

    per: str
    labels: pa.Array
    used: Floats
    lower: Floats
    upper: Floats
    lightest: Floats
    signed: Bools
    broken: bool

    def label(self, group: int) -> str:
        return str(self.labels[group].as_py())


Tally = Overall | ByGroup


def tally(usage: Usage) -> Tally:
    per = ", ".join(key.text for key in usage.limit.per)
    sums = usage.sums
    if usage.limit.per_user:
        binding = binds(sums.total, usage.lower, usage.upper, usage.lightest, usage.signed).sum()
        return Overall(
            per, np.array([sums.total.sum(), usage.lower.sum(), usage.upper.sum(), len(sums.total), binding])
        )
    broken = bool(sums.below.any() or sums.above.any())
    return ByGroup(
        per, group_labels(usage.groups), sums.total, usage.lower, usage.upper, usage.lightest, usage.signed, broken
    )


def group_labels(groups: Grouping) -> pa.Array:
    """What the `group` column calls each group."""
    keys = [ids.text(key) for key in groups.keys(np.arange(len(groups))).values()] or [
        pa.array([""], pa.large_string())
    ]
    return pc.binary_join_element_wise(*keys, pa.scalar(", ", pa.large_string()))


def added(parts: Sequence[Any]) -> Tally:
    """One limit's tallies from all the partitions, as one."""
    first: Tally = parts[0]
    if len(parts) == 1:
        return first
    if isinstance(first, Overall):
        return replace(first, sums=np.sum([part.sums for part in parts], axis=0))
    used = decimals.column_sums([part.used for part in parts])
    lightest = np.min([part.lightest for part in parts], axis=0)
    signed = np.any([part.signed for part in parts], axis=0)
    broken = (used < first.lower) | (used > first.upper)
    return replace(first, used=used, lightest=lightest, signed=signed, broken=bool(broken.any()))


def limits_table(tallies: Mapping[str, Tally], prices: Mapping[str, Floats]) -> pd.DataFrame:
    """A row for each per-user limit, with means over its groups, and a row for each group of the others."""
    parts = [_rows(name, found, prices.get(name)) for name, found in tallies.items()]
    text = pa.large_string()
    number = pa.float64()
    count = pa.int64()
    types = {"limit": text, "per": text, "group": text, "used": number, "min": number, "max": number}
    types |= {"groups": count, "binding": count, "shadow_price": number}
    columns = {
        key: pa.chunked_array([pa.array(part[key], kind) for part in parts], kind) for key, kind in types.items()
    }
    frame: pd.DataFrame = pa.table(columns).to_pandas()
    return frame


def _rows(name: str, found: Tally, prices: Floats | None) -> dict[str, Any]:
    rows: dict[str, Any]
    if isinstance(found, Overall):
        *sums, groups, binding = found.sums
        used, lower, upper = ([float(f"{total / groups:.12g}") if groups else np.nan] for total in sums)
        rows = {
            "group": [""],
            "used": used,
            "min": lower,
            "max": upper,
            "groups": [int(groups)],
            "binding": [int(binding)],
        }
    else:
        binding = binds(found.used, found.lower, found.upper, found.lightest, found.signed)
        binding = (binding if prices is None else binding | (abs(prices) > 0)).astype(np.int64)
        rows = {"group": found.labels, "used": found.used, "min": found.lower, "max": found.upper}
        rows |= {"groups": np.ones_like(binding), "binding": binding}
    size = len(rows["used"])
    shadow = np.full(size, np.nan) if prices is None else decimals.rounded(prices, 9) + 0.0
    names = {
        key: pa.repeat(pa.scalar(text, pa.large_string()), size) for key, text in (("limit", name), ("per", found.per))
    }
    return names | rows | {"shadow_price": shadow}
