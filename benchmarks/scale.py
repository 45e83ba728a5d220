"""Many users, Parquet to Parquet, through the command line, beside a plain top 10 in pandas.

variety  ten slots, two to a category, within each user's budget
stock    the same, with every item's stock cut to below what the users would take of it

The shop is synthetic, and is written to FOLDER unless it is there. pandas reads a tenth of the users, sorts
by user and score and takes `groupby.head(10)`; its time is multiplied by ten. optrec is also run on that tenth.
"""

import argparse
import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

import optrec
from benchmarks.harness import duration, environment, header, row, timed
from optrec import synthetic

_ITEMS, _USERS_AT_ONCE = 10_000, 5_000
_VARIETY = 'extends = "win-win"\n[parameters]\nslots = 10\n[limits.variety]\nper = ["user", "category"]\nmax = 2\n'
_STOCK = '[limits.stock]\nper = ["item"]\nmax = "stock"\n'


def write_shop(folder: Path, users: int, candidates: int, *, stock: bool, shuffled: bool) -> None:
    """Each user's candidates are spread over the range, and listed best first as a recommender would."""
    rng, items = np.random.default_rng(1), synthetic.catalogue(_ITEMS)[["category", "price", "profit"]]
    items["item"], liking = np.arange(_ITEMS), rng.normal(0, 0.3, _ITEMS)
    people = pd.DataFrame({"user": np.arange(users), "budget": rng.lognormal(3.5, 0.5, users).round(2)})
    folder.mkdir(parents=True)
    schema, stride = pa.schema({"user": pa.int64(), "item": pa.int64(), "score": pa.float64()}), _ITEMS // candidates
    with parquet.ParquetWriter(folder / "scores.parquet", schema) as writer:
        for group in np.array_split(rng.permutation(users) if shuffled else np.arange(users), users // _USERS_AT_ONCE):
            item = np.arange(candidates) * stride + rng.integers(0, stride, (len(group), candidates))
            score = 1 / (1 + np.exp(1.5 - liking[item] - rng.normal(0, 1, item.shape)))
            order = np.argsort(-score, axis=1)
            columns = [
                np.repeat(group, candidates),
                *(np.take_along_axis(x, order, axis=1).ravel() for x in (item, score)),
            ]
            writer.write_table(pa.table(columns, schema))
    people.to_parquet(folder / "users.parquet")
    items.to_parquet(folder / "items.parquet")
    (folder / "model.toml").write_text(_VARIETY)
    if stock:
        wanted = np.bincount(optrec.solve(folder).picks["item"], minlength=_ITEMS)
        items.assign(stock=(wanted * rng.uniform(0.5, 0.95, _ITEMS)).astype(int)).to_parquet(folder / "items.parquet")
        (folder / "model.toml").write_text(_VARIETY + _STOCK)


def top_ten(folder: Path) -> pd.DataFrame:
    scores = pd.read_parquet(folder / "scores.parquet")
    return scores.sort_values(["user", "score"], ascending=[True, False]).groupby("user").head(10)


def command_line(folder: Path, options: list[str]) -> tuple[float, float]:
    """The seconds, and the peak megabytes, of a fresh process."""
    arguments = [sys.executable, "-m", "optrec", "solve", str(folder), "--out", str(folder / "out"), *options]
    process = subprocess.Popen([*arguments, "--out-format", "parquet"], stdout=subprocess.DEVNULL)
    (_, code, usage), seconds = timed(partial(os.wait4, process.pid, 0))
    process.returncode = code
    if code:
        raise SystemExit(f"{' '.join(arguments)} failed")
    return seconds, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("case", choices=("variety", "stock"))
    parser.add_argument("folder", type=Path)
    parser.add_argument("--users", type=int, default=1_000_000)
    parser.add_argument("--shuffled", action="store_true", help="store the users in random order")
    options = parser.parse_args()
    environment()
    stock = options.case == "stock"
    shops = {
        n: options.folder / f"{options.case}-{n}{'-shuffled' * options.shuffled}"
        for n in (options.users // 10, options.users)
    }
    missing = [(users, folder) for users, folder in shops.items() if not folder.exists()]
    for users, folder in missing:
        write_shop(folder, users, 100 if stock else 200, stock=stock, shuffled=options.shuffled)
    optrec.solve("shop", solver="native")
    header("users", "optrec", "peak memory", "status", "gap", "shared rows that bind", "pandas top 10", "ratio")
    runs = {users: command_line(folder, ["--gap", "0.001"] * stock) for users, folder in shops.items()}
    tenth = timed(partial(top_ten, shops[options.users // 10]), repeats=3)[1]
    for users, (seconds, megabytes) in runs.items():
        summary = json.loads((shops[users] / "out/summary.json").read_text())
        binding = pd.read_parquet(shops[users] / "out/limits.parquet").query("limit == 'stock'")["binding"].sum()
        plain = tenth * users / (options.users // 10)
        cells = (summary["status"], f"{summary['gap']:.3%}", f"{binding:,}", duration(plain), f"{seconds / plain:.2f}×")
        row(f"{users:,}", duration(seconds), f"{megabytes:,.0f} MB", *cells)


if __name__ == "__main__":
    main()
