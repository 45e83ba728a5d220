"""Per-user slates: `optrec.solve` on every user, beside HiGHS and CP-SAT on a sample of them.

optrec's time runs from a built Instance to a checked Result, warm, on one thread. The peers' is solver
time only. With a FOLDER, the cases are the per-user models in FOLDER/cases. Without one, they are eight
common models on a synthetic shop.
"""

import argparse
import statistics
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import optrec
from benchmarks import peers
from benchmarks.harness import duration, environment, header, row, timed
from optrec import Instance, Model, synthetic
from optrec.formulate.build import formulate
from optrec.formulate.scope import Scope
from optrec.solvers.matrix import flatten

_PEER_SECONDS = 10


def synthetic_tables(users: int, candidates: int, budget: float, seed: int) -> list[pd.DataFrame]:
    shop = synthetic.shop(users, candidates, 10 * candidates, budget=budget, seed=seed)
    items, people, scores = shop.items, shop.users, shop.scores
    assert people is not None
    assert scores is not None
    rate = (items["profit"] / items["price"]).groupby(items["category"]).transform("mean").round(2)
    items["profit_by_category"], items["profit_flat"] = (
        (items["price"] * rate).round(2),
        (items["price"] * 0.3).round(2),
    )
    items["maker"] = np.random.default_rng(seed).zipf(1.4, len(items)) % 200
    best = scores.sort_values("score").groupby("user").tail(5).groupby("user")["score"].sum()
    people["wanted"] = (0.8 * best).round(3).to_numpy()
    return [items, people, scores]


def common_models() -> dict[str, Model]:
    def variety(**keys: str) -> Model:
        model = Model.define(extends="win-win", **keys).set(slots=10)
        return model.limit("variety", per=["user", "category"], max=2)

    house_rules = (
        variety(maximize="score * profit")
        .limit("size", per=["user"], min=6, max=10)
        .limit("department", per=["user", "department"], max=5)
        .limit("maker", per=["user", "maker"], max=3)
        .limit("premium", sum="price >= 3", per=["user"], min=2)
    )
    return {
        "basic": Model.load("basic", slots=5).limit("satisfaction", sum="score", per=["user"], min="wanted"),
        "category-margins": Model.define(extends="max-profit", maximize="profit_by_category"),
        "flat-margin": variety(maximize="profit_flat"),
        "house-rules": house_rules,
        "max-profit": Model.load("max-profit"),
        "ten-slots": Model.load("win-win", slots=10),
        "variety": variety(),
        "win-win": Model.load("win-win"),
    }


def cases(folder: Path, *, shared: bool = False) -> dict[str, Model]:
    models = {file.stem: Model.load(file) for file in sorted(folder.glob("cases/*.toml"))}
    return {name: model for name, model in models.items() if model.shares_limits == shared}


def compare(name: str, instance: Instance, model: Model, sample: int) -> float:
    """Prints a row, and returns how many times faster optrec is than the faster peer."""
    solve = partial(optrec.solve, instance, model, threads=1)
    solve()
    result, seconds = timed(solve, repeats=5)
    program, outcomes = formulate(Scope(instance, model)), result.outcomes
    users = np.unique(np.linspace(0, program.blocks - 1, sample).astype(np.int64))
    matrices = [flatten(program.take(users[at : at + 1])) for at in range(len(users))]
    means = []
    for peer in (peers.highs, peers.cp_sat):
        answers = [peer(matrix, _PEER_SECONDS) for matrix in matrices]
        for answer, ours in zip(answers, outcomes["objective"].to_numpy()[users], strict=True):
            theirs = np.nan if answer.objective is None else answer.objective
            if answer.proven and not np.isclose(theirs, ours, rtol=1e-6, equal_nan=True):
                raise SystemExit(f"{name}: {peer.__name__} has {theirs} where optrec has {ours}")
        means.append(statistics.mean(answer.seconds for answer in answers))
    each, proven = seconds / program.blocks, outcomes["status"].isin(["optimal", "infeasible"]).sum()
    row(
        name,
        *map(duration, (each, *means)),
        f"{min(means) / each:,.0f}×",
        f"{proven:,} of {program.blocks:,}",
    )
    return min(means) / each


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--sample", type=int, default=100, help="users that the peers solve")
    parser.add_argument("--users", type=int, default=2_000)
    parser.add_argument("--candidates", type=int, default=200)
    parser.add_argument("--budget", type=float, default=30, help="the median budget")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    environment()
    if options.folder:
        instance, seconds = timed(partial(optrec.read, options.folder), repeats=3)
        models = cases(options.folder)
    else:
        tables = synthetic_tables(options.users, options.candidates, options.budget, options.seed)
        (instance, seconds), models = timed(lambda: Instance(*tables), repeats=3), common_models()
    print(f"{instance} was built in {duration(seconds)}. Times are for one user.")
    header("case", "optrec", "HiGHS", "CP-SAT", "ratio to the faster", "proven")
    ratios = [compare(name, instance, model, options.sample) for name, model in models.items()]
    print(f"\nGeometric mean {statistics.geometric_mean(ratios):,.0f}×, least {min(ratios):,.0f}×")


if __name__ == "__main__":
    main()
