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
from optrec.solving.audit.audit import Usage, binds, misses
from optrec.solving.audit.grouping import Grouping


@dataclass(frozen=True, eq=False)
class Overall:
    """A per-user limit, summed over its groups."""

    per: str
    sums: Floats
    """Of what is used, the lower and upper bounds, the groups, those that bind, and the misses."""
    is_soft: bool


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
    is_exempt: Bools
    miss: Floats
    broken: bool
    """Whether it is a hard limit, and some group is beyond a bound."""
    is_soft: bool
    penalty: Floats

    def label(self, group: int) -> str:
        return str(self.labels[group].as_py())


Tally = Overall | ByGroup


def tally(usage: Usage) -> Tally:
    per = ", ".join(key.text for key in usage.limit.per)
    sums = usage.sums
    is_soft = usage.limit.is_soft
    if usage.limit.per_user:
        binding = binds(sums.total, usage.lower, usage.upper, usage.lightest, usage.signed) & ~usage.is_exempt
        missed = usage.miss.sum() if is_soft else 0
        lower, upper = (
            bound[~usage.is_exempt] if usage.limit.or_none else bound for bound in (usage.lower, usage.upper)
        )
        totals = [sums.total.sum(), lower.sum(), upper.sum(), len(lower), binding.sum(), missed]
        return Overall(per, np.array(totals), is_soft)
    return ByGroup(
        per,
        group_labels(usage.groups),
        sums.total,
        usage.lower,
        usage.upper,
        usage.lightest,
        usage.signed,
        usage.is_exempt,
        usage.miss,
        broken=not is_soft and bool(sums.below.any() or sums.above.any()),
        is_soft=is_soft,
        penalty=usage.penalty,
    )


def shared_penalties(tallies: Mapping[str, Tally]) -> float:
    """What the misses of the limits that are not per user take from the objective."""
    soft = [found for found in tallies.values() if isinstance(found, ByGroup) and found.is_soft]
    return sum(decimals.total(found.penalty * found.miss) for found in soft)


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
    is_exempt = np.all([part.is_exempt for part in parts], axis=0)
    found = decimals.Sums(used, (used < first.lower) & ~is_exempt, used > first.upper)
    miss = misses(found, first.lower, first.upper)
    broken = not first.is_soft and bool((found.below | found.above).any())
    return replace(first, used=used, lightest=lightest, signed=signed, is_exempt=is_exempt, miss=miss, broken=broken)


def limits_table(tallies: Mapping[str, Tally], prices: Mapping[str, Floats]) -> pd.DataFrame:
    """A row for each per-user limit, with means over its groups, and a row for each group of the others."""
    parts = [_rows(name, found, prices.get(name)) for name, found in tallies.items()]
    text = pa.large_string()
    number = pa.float64()
    count = pa.int64()
    types = {"limit": text, "per": text, "group": text, "used": number, "min": number, "max": number}
    types |= {"groups": count, "binding": count, "shadow_price": number}
    if any(found.is_soft for found in tallies.values()):
        types["missed"] = number
    columns = {
        key: pa.chunked_array([pa.array(part[key], kind) for part in parts], kind) for key, kind in types.items()
    }
    frame: pd.DataFrame = pa.table(columns).to_pandas()
    return frame


def _rows(name: str, found: Tally, prices: Floats | None) -> dict[str, Any]:
    rows: dict[str, Any]
    if isinstance(found, Overall):
        *sums, groups, binding, missed = found.sums
        used, lower, upper = ([float(f"{total / groups:.12g}") if groups else np.nan] for total in sums)
        rows = {
            "group": [""],
            "used": used,
            "min": lower,
            "max": upper,
            "groups": [int(groups)],
            "binding": [int(binding)],
            "missed": [float(f"{missed:.12g}")],
        }
    else:
        binding = binds(found.used, found.lower, found.upper, found.lightest, found.signed) & ~found.is_exempt
        binding = (binding if prices is None else binding | (abs(prices) > 0)).astype(np.int64)
        floor = np.where(found.is_exempt, -np.inf, found.lower)
        rows = {"group": found.labels, "used": found.used, "min": floor, "max": found.upper}
        rows |= {"groups": np.ones_like(binding), "binding": binding, "missed": found.miss}
    size = len(rows["used"])
    if not found.is_soft:
        rows["missed"] = np.full(size, np.nan)
    shadow = np.full(size, np.nan) if prices is None else decimals.rounded(prices, 9) + 0.0
    names = {
        key: pa.repeat(pa.scalar(text, pa.large_string()), size) for key, text in (("limit", name), ("per", found.per))
    }
    return names | rows | {"shadow_price": shadow}
