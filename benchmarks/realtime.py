"""One `Recommender` call, from ids and scores to a checked slate, beside HiGHS's solver time on the same user.

With a FOLDER, the cases are the per-user models in FOLDER/cases. Without one, they are eight common
models on a synthetic shop.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np

import optrec
from benchmarks import peers, slates
from benchmarks.harness import duration, environment, header, row, timed
from optrec.formulate.build import formulate
from optrec.formulate.scope import Scope
from optrec.solvers.matrix import flatten


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--users", type=int, default=1_000)
    parser.add_argument("--sample", type=int, default=50, help="users that HiGHS solves")
    options = parser.parse_args()
    environment()
    shop = (
        optrec.read(options.folder) if options.folder else optrec.Instance(*slates.synthetic_tables(1_000, 200, 30, 1))
    )
    models = slates.cases(options.folder) if options.folder else slates.common_models()
    people, scores = shop.tables["users"], shop.tables["scores"]
    users = np.unique(np.linspace(0, len(people) - 1, options.users).astype(np.int64))
    header("case", "median", "99th percentile", "HiGHS median", "median ratio")
    for name, model in models.items():
        recommend, calls = optrec.Recommender(shop, model), []
        for user in users:
            rows = np.arange(shop.offsets[user], shop.offsets[user + 1])
            rows = rows[np.argsort(-scores.numbers("score")[rows])]
            own = {key: float(people.numbers(key)[user]) for key in model.names() if key in people and key != "user"}
            candidates = scores.columns["item"].take(rows).to_pylist()
            calls.append(partial(recommend, candidates, scores.numbers("score")[rows], **own))
        calls[0]()
        ours = np.array([timed(call)[1] for call in calls])
        program, sample = formulate(Scope(shop, model)), np.arange(0, len(users), max(len(users) // options.sample, 1))
        theirs = np.array([peers.highs(flatten(program.take(users[at : at + 1]))).seconds for at in sample])
        times = (np.median(ours), np.percentile(ours, 99), np.median(theirs))
        row(name, *map(duration, times), f"{np.median(theirs / ours[sample]):,.0f}×")


if __name__ == "__main__":
    main()
