"""Limits that users share, on one thread. optrec's time runs from a built Instance to a checked Result, warm.

The cases are the models in FOLDER/cases that have shared limits. The peers are HiGHS on the linear
relaxation alone and, where the problem is a flow, OR-Tools' minimum-cost flow. Only their solve time counts.
With --gap-folder, it solves the generalised assignment problems listed in that folder's optima.csv.
"""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from ortools.graph.python import min_cost_flow

import optrec
from benchmarks import peers, slates
from benchmarks.harness import duration, environment, header, row, timed
from optrec.formulate.build import formulate
from optrec.formulate.fields import Level
from optrec.formulate.program import Program
from optrec.formulate.scope import Scope
from optrec.solvers.matrix import flatten


def as_flow(program: Program) -> peers.Outcome | None:
    """Solves a program whose limits only cap counts: a user's total, a user's groups, and shared groups."""
    limits = sorted(program.limits.values(), key=lambda limit: (limit.shared, not limit.is_total))
    counts = all(limit.weight.level is Level.CONSTANT and not limit.needs_picks for limit in limits)
    if not counts or [(limit.shared, limit.is_total) for limit in limits] != [
        (False, True),
        (False, False),
        (True, False),
    ]:
        return None
    size, variety, stock = limits
    each, user, users = program.candidates.each, program.block_of(), np.arange(program.blocks)
    pairs, pair = np.unique(user * variety.groups + each(variety.group), return_inverse=True)
    owner, group = np.divmod(pairs, variety.groups)
    first_item, items = len(users) + len(pairs), np.arange(stock.groups)
    sink, slots, scale = first_item + len(items), size.bounds(users, 0 * users)[1], peers.whole_scale(program.value)
    arcs: list[tuple[Any, ...]] = [
        (owner, len(users) + np.arange(len(pairs)), variety.bounds(owner, group)[1], 0),
        (len(users) + pair, first_item + each(stock.group), each(program.copies), -np.rint(program.value * scale)),
        (first_item + items, sink, stock.bounds(0 * items, items)[1], 0),
        (users, sink, slots, 0),
    ]
    flow = min_cost_flow.SimpleMinCostFlow()
    for arc in arcs:
        flow.add_arcs_with_capacity_and_unit_cost(*(part.astype(np.int64) for part in np.broadcast_arrays(*arc)))
    flow.set_nodes_supplies(np.append(users, sink), np.append(slots, -slots.sum()).astype(np.int64))
    status, seconds = timed(flow.solve, repeats=3)
    return peers.Outcome(-flow.optimal_cost() / scale, status == flow.OPTIMAL, seconds)


def campaigns(folder: Path) -> None:
    shop = optrec.read(folder)
    header("case", "optrec", "certified gap", "HiGHS, relaxation only", "ratio", "minimum-cost flow", "ratio")
    for name, model in slates.cases(folder, shared=True).items():
        result, seconds = timed(partial(optrec.solve, shop, model, threads=1), repeats=3)
        program = formulate(Scope(shop, model))
        relaxation, flow = peers.highs(flatten(program.merged()), relaxed=True), as_flow(program)
        assert result.objective is not None
        assert result.bound is not None
        if flow and not result.objective - 1e-6 <= (flow.objective or 0) <= result.bound + 1e-6:
            raise SystemExit(f"{name}: the flow's optimum {flow.objective} contradicts {result}")
        peer_cells = [
            (duration(p.seconds), f"{p.seconds / seconds:.1f}×") if p else ("", "") for p in (relaxation, flow)
        ]
        row(name, duration(seconds), f"{result.gap:.3%}", *peer_cells[0], *peer_cells[1])


def assignments(folder: Path) -> None:
    header("file", "proven at the listed optimum", "total time")
    for file, entries in pd.read_csv(folder / "optima.csv").query("set == 'orlib_gap'").groupby("file"):
        problems = [
            optrec.read(folder / "orlib_gap" / str(file), format="gap", index=k) for k in entries["instance_index"]
        ]
        runs = [timed(partial(optrec.solve, problem, threads=1)) for problem in problems]
        right = sum(
            (run.status, run.objective) == ("optimal", best)
            for (run, _), best in zip(runs, entries["optimum"], strict=True)
        )
        row(file, f"{right} of {len(runs)}", duration(sum(seconds for _, seconds in runs)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--gap-folder", type=Path)
    options = parser.parse_args()
    environment()
    if options.folder:
        campaigns(options.folder)
    if options.gap_folder:
        assignments(options.gap_folder)


if __name__ == "__main__":
    main()
