"""Product selection, on one thread. optrec's time runs from a built Instance to a checked Result, warm.

knapsack   the kplib and pisinger_cauca sets, beside HiGHS and OR-Tools' knapsack solvers
jooken     the hard set of Jooken, Leyman and De Causmaecker, beside the same peers
mknap      Beasley's multidimensional sets, beside HiGHS with the same time
catalogue  a synthetic catalogue under one limit and under five, beside a greedy plan in pandas

The first three read FOLDER/optima.csv, with the columns set, file, instance_index and optimum.
"""

import argparse
import resource
import statistics
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

import optrec
from benchmarks import peers
from benchmarks.harness import duration, environment, header, row, timed
from optrec import Instance, Model, Result, synthetic
from optrec.formulate.build import formulate
from optrec.formulate.scope import Scope
from optrec.pipeline import default_model
from optrec.solvers.matrix import Matrix, flatten


def published(options: argparse.Namespace, sets: list[str], format: str) -> Iterator[tuple[Any, Instance, Matrix]]:
    listing = pd.read_csv(options.folder / "optima.csv").query("set in @sets")
    for entry in listing.itertuples():
        if int(str(entry.instance_index)) % options.every == 0 or entry.file == "mknap1.txt":
            path = options.folder / str(entry.set) / str(entry.file)
            instance = optrec.read(path, format=format, index=int(str(entry.instance_index)))
            yield entry, instance, flatten(formulate(Scope(instance, default_model(instance))))


def solved(entry: Any, instance: Instance, seconds: float) -> tuple[Result, float]:
    result, took = timed(partial(optrec.solve, instance, threads=1, time_limit=seconds))
    assert result.bound is not None
    if result.bound < entry.optimum - 1e-3 or (
        entry.proven == "yes" and (result.objective or 0) > entry.optimum + 1e-3
    ):
        raise SystemExit(f"{entry.file}: {result} contradicts the listed {entry.optimum}")
    return result, took


def one_limit(options: argparse.Namespace, sets: list[str], seconds: float) -> None:
    records = []
    for entry, instance, matrix in published(options, sets, "knapsack"):
        result, took = solved(entry, instance, seconds)
        record = {"family": entry.file.split("/")[0] if entry.set == "kplib" else entry.set}
        record |= {"optrec": took, "optrec proven": result.status == "optimal"}
        for name, peer in (
            ("HiGHS", peers.highs(matrix, seconds)),
            ("OR-Tools", peers.knapsack_solvers(matrix, seconds)[1]),
        ):
            # A peer that calls a wrong value optimal has proven nothing.
            right = peer.proven and abs((peer.objective or 0) - entry.optimum) < 1e-3
            record |= {name: min(peer.seconds, seconds) if right else seconds, f"{name} proven": right}
        records.append(record | {"best peer": min(record["HiGHS"], record["OR-Tools"])})
    table, solvers = pd.DataFrame(records), ("optrec", "HiGHS", "OR-Tools")
    print(f"Total time, and how many were proven. Each solver is stopped and counted at {seconds} s.")
    header("set", "instances", *solvers, "best peer on each", "ratio")
    for family, part in [*table.groupby("family"), ("all", table)]:
        cells = [f"{duration(part[name].sum())} ({part[f'{name} proven'].sum()})" for name in solvers]
        row(
            family,
            len(part),
            *cells,
            duration(part["best peer"].sum()),
            f"{part['best peer'].sum() / part['optrec'].sum():.1f}×",
        )
    print(f"\noptrec's slowest: {duration(table['optrec'].max())}")


def several_limits(options: argparse.Namespace, seconds: float) -> None:
    records = []
    for entry, instance, matrix in published(options, ["orlib_mknap"], "mknap"):
        result, peer = solved(entry, instance, seconds)[0], peers.highs(matrix, seconds)
        distances = [1 - (found or 0) / entry.optimum for found in (result.objective, peer.objective)]
        records.append((entry.file, *distances, result.status == "optimal", peer.proven))
    print(f"Mean distance from the best known value, and how many were proven, in {seconds} s each.")
    header("set", "instances", "optrec", "HiGHS")
    for file, part in pd.DataFrame(records).groupby(0):
        row(file, len(part), *(f"{abs(part[at].mean()):.4%} ({part[at + 2].sum()})" for at in (1, 2)))


def pandas_greedy(items: pd.DataFrame, capital: float) -> pd.DataFrame:
    ranked = items.assign(ratio=items["profit"] / items["cost"]).sort_values("ratio", ascending=False)
    return ranked[(ranked["cost"] * ranked["demand"]).cumsum() <= capital]


def large_catalogue(options: argparse.Namespace) -> None:
    items = synthetic.catalogue(options.products, seed=options.seed)[
        ["item", "cost", "profit", "demand", "space", "weight", "price"]
    ]
    items["item"] = range(len(items))

    def share(numbers: Any, part: float) -> float:
        return round(float((numbers * items["demand"]).sum() * part), 2)

    one = Model.load("selection", capital=share(items["cost"], 0.3))
    five = (
        one.limit("space", sum="space", max=share(items["space"], 0.22))
        .limit("weight", sum="weight", max=share(items["weight"], 0.22))
        .limit("handling", max=share(1, 0.27))
        .limit("insured", sum="price * (price > 5)", max=share(items["price"] * (items["price"] > 5), 0.3))
    )
    instance, built = timed(partial(Instance, items))
    print(f"{instance} was built in {duration(built)}.")
    header(
        "limits",
        "optrec",
        "pandas greedy",
        "ratio",
        "status",
        "gap",
        "gain over greedy",
        "peak memory so far",
    )
    for model in (one, five):
        greedy = partial(pandas_greedy, items[["item", "cost", "profit", "demand"]], share(items["cost"], 0.3))
        runs = [(timed(partial(optrec.solve, instance, model, threads=1))[1], timed(greedy)[1]) for _ in range(5)]
        ours, theirs = (statistics.median(seconds) for seconds in zip(*runs, strict=True))
        summary = optrec.solve(instance, model, threads=1).summary
        gain, peak = (
            summary["objective"] / summary["greedy"] - 1,
            resource.getrusage(resource.RUSAGE_SELF).ru_maxrss,
        )
        cells = (
            f"{ours / theirs:.1f}×",
            summary["status"],
            f"{summary['gap']:.1e}",
            f"{gain:.1e}",
            f"{peak / 1024:,.0f} MB",
        )
        row(len(model.limits), duration(ours), duration(theirs), *cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=("knapsack", "jooken", "mknap", "catalogue"))
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--seconds", type=float, help="for each solver and instance")
    parser.add_argument("--every", type=int, default=1, metavar="K", help="take every K-th problem of a file")
    parser.add_argument("--products", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    if options.part != "catalogue" and options.folder is None:
        parser.error("name the folder of published instances")
    environment()
    instance, capital = synthetic.knapsack("uncorrelated")
    optrec.solve(instance, Model.load("selection", capital=capital))
    if options.part == "knapsack":
        one_limit(options, ["kplib", "pisinger_cauca"], options.seconds or 1.5)
    elif options.part == "jooken":
        one_limit(options, ["jooken"], options.seconds or 10)
    elif options.part == "mknap":
        several_limits(options, options.seconds or 10)
    else:
        large_catalogue(options)


if __name__ == "__main__":
    main()
