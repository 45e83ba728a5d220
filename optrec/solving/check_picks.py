"""`check`: audits picks from any system, a partition at a time."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from optrec.core import decimals
from optrec.core.arrays import offsets_of, rising
from optrec.core.workers import worker_pool
from optrec.data.files import PathLike
from optrec.data.id_headers import with_id_columns
from optrec.data.instance import Instance
from optrec.data.table import Table
from optrec.effort import Effort, thread_count
from optrec.model.model import Model
from optrec.model.scope import Scope
from optrec.solving.audit import outside_picks
from optrec.solving.audit.audit import Usage, Violation, audit, broken
from optrec.solving.partitions import cut
from optrec.solving.partitions.splittable import splittable
from optrec.solving.pipeline import bind, columns_to_read, temporary_folder
from optrec.solving.problem import Problem
from optrec.solving.result.limit_tallies import Tally, added, limits_table, shared_penalties, tally
from optrec.solving.result.result import Result, Verdict


class _PartitionCheck(NamedTuple):
    violations: list[Violation]
    """Other than of the shared limits, which only all the partitions together can break."""
    shared: list[Usage]
    tallies: dict[str, Tally]
    objective: float
    unserved: int


def check(instance: Instance | PathLike, picks: Any, model: Model | PathLike | None = None) -> Verdict:
    """Audits any system's picks.

    A user may have no picks only if they have no feasible slate, or if their limits allow an empty one.

    Args:
        instance: An Instance, or the folder, file or bundled name to read one from.
        picks: A Result, or a DataFrame or file with `user`, `item` and perhaps `option` and `quantity`.
        model: A Model, a bundled name or a file. The default is the instance's own.

    Returns:
        Whether the picks are `ok`, their `violations`, their objective and their use of each limit.

    Example:
        >>> optrec.check("picnic", optrec.solve("picnic")).ok
        True
    """
    shop, model = bind(instance, model)
    effort = Effort(threads=thread_count())
    table = outside_picks.read(picks.picks if isinstance(picks, Result) else picks, shop.options)
    table = with_id_columns(table.renamed(shop.headers), "picks")
    if splittable(shop, model) and cut.worth_cutting(shop, remote=False):
        with temporary_folder() as scratch, worker_pool(effort.threads) as workers:
            partitions = cut.cut(shop, columns_to_read([model]), workers, scratch, effort)
            work = partial(_findings, model, replace(effort, threads=1))
            parts = list(workers.map(work, partitions, _by_partition(table, shop, partitions)))
    else:
        parts = [_findings(model, effort, cut.InMemory(shop.in_memory(), is_whole=True), table)]
    violations = [violation for part in parts for violation in part.violations]
    for usages in zip(*(part.shared for part in parts), strict=True):
        violations += broken(_together(usages), None)
    tallies = {name: added([part.tallies[name] for part in parts]) for name in model.limits}
    penalties = shared_penalties(tallies) if model.candidates == "scores" else 0.0
    return Verdict(
        pd.DataFrame(violations, columns=list(Violation._fields)),
        decimals.total(np.array([*(part.objective for part in parts), -penalties])),
        limits_table(tallies, {}),
        sum(part.unserved for part in parts),
    )


def _by_partition(picks: Table, shop: Instance, partitions: list[cut.Partition]) -> list[Table]:
    picks.require("user")
    ends = np.cumsum([len(partition.instance.tables["users"]) for partition in partitions])
    number = np.searchsorted(ends, outside_picks.positions(picks, "user", shop), side="right")
    rows = np.split(rising(number), offsets_of(np.bincount(number, minlength=len(ends)))[1:-1])
    return [picks.take(some) for some in rows]


def _findings(model: Model, effort: Effort, partition: cut.Partition, picks: Table) -> _PartitionCheck:
    scope = Scope(partition.opened(), model)
    problem = Problem.of(scope, effort)  # refuses the input that `solve` would
    matched, strays = outside_picks.match(picks, scope)
    served = np.ones(problem.program.blocks, dtype=np.bool_)
    if scope.has_users:
        without_picks = np.setdiff1d(np.arange(len(served)), matched.rows.user)
        served[problem.unservable(without_picks, effort)] = False
    checked = audit(scope, matched, served)
    shared = [name for name, limit in model.limits.items() if not limit.per_user]
    return _PartitionCheck(
        [*strays, *(found for found in checked.violations if found.user is not None or found.limit not in shared)],
        [usage for usage in checked.usages if usage.limit.name in shared],
        {usage.limit.name: tally(usage) for usage in checked.usages},
        decimals.total(np.append(checked.objective, checked.shared_terms)),
        int((~served).sum()),
    )


def _together(usages: tuple[Usage, ...]) -> Usage:
    first = usages[0]
    if len(usages) == 1:
        return first
    total = decimals.column_sums([usage.sums.total for usage in usages])
    is_exempt = np.all([usage.is_exempt for usage in usages], axis=0)
    return replace(first, sums=decimals.Sums(total, (total < first.lower) & ~is_exempt, total > first.upper))
