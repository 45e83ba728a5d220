"""`optrec solve` on a synthetic shop, Parquet to Parquet, on every core, with its start-up. `variety` has ten slots,
two to a category, and budgets. `stock` adds a limit for each of 10,000 items, below what users would take, and stops
at a gap of 0.1%. pandas only reads, sorts and takes a plain top 10. It runs on the smallest shop, and its time is
multiplied up for the others.
"""

import json
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

import optrec
from benchmarks.meter import Cost, measured, python
from benchmarks.records import Entry, Row, whole
from benchmarks.setting import Setting
from optrec import synthetic

_ITEMS, _USERS_AT_ONCE = 10_000, 5_000
_VARIETY = 'extends = "win-win"\n[parameters]\nslots = 10\n[limits.variety]\nper = ["user", "category"]\nmax = 2\n'
_STOCK = '[limits.stock]\nper = ["item"]\nmax = "stock"\n'


def rows(setting: Setting) -> Iterator[Row]:
    yield from _series(setting, "variety", setting.pick([100], [40_000], [100_000, 1_000_000]), 200)
    yield from _series(setting, "variety, in random order", setting.pick([], [], [100_000]), 200, shuffled=True)
    yield from _series(setting, "stock", setting.pick([], [20_000], [100_000, 1_000_000]), 100, stock=True)


def _series(
    setting: Setting, name: str, sizes: list[int], candidates: int, *, stock: bool = False, shuffled: bool = False
) -> Iterator[Row]:
    folder = setting.scratch / "shop"
    for users in sizes:
        _write_shop(folder, users, candidates, shuffled=shuffled)
        if stock:
            _cut_stock(folder)
        ours, note = _command_line(folder, ["--gap", "0.001"] if stock else [])
        if users == sizes[0]:
            _, plain = measured(partial(_top_ten, folder), setting.pick(0, 0, 3))
        peer = Entry("pandas top 10", plain if users == sizes[0] else Cost(plain.seconds * users / sizes[0]))
        shutil.rmtree(folder)
        yield Row(f"{name}, {users:,} users × {candidates}", ours, [peer], note)


def _write_shop(folder: Path, users: int, candidates: int, *, shuffled: bool) -> None:
    """Each user's candidates are spread over the range, and listed best first as a recommender would."""
    rng = np.random.default_rng(1)
    items = synthetic.catalogue(_ITEMS)[["category", "price", "profit"]]
    items["item"] = np.arange(_ITEMS)
    liking = rng.normal(0, 0.3, _ITEMS)
    people = pd.DataFrame({"user": np.arange(users), "budget": rng.lognormal(3.5, 0.5, users).round(2)})
    folder.mkdir()
    schema = pa.schema({"user": pa.int64(), "item": pa.int64(), "score": pa.float64()})
    stride = _ITEMS // candidates
    everyone = rng.permutation(users) if shuffled else np.arange(users)
    with parquet.ParquetWriter(folder / "scores.parquet", schema) as writer:
        for group in np.array_split(everyone, max(users // _USERS_AT_ONCE, 1)):
            item = np.arange(candidates) * stride + rng.integers(0, stride, (len(group), candidates))
            score = 1 / (1 + np.exp(1.5 - liking[item] - rng.normal(0, 1, item.shape)))
            order = np.argsort(-score, axis=1)
            ranked = (np.take_along_axis(column, order, axis=1).ravel() for column in (item, score))
            writer.write_table(pa.table([np.repeat(group, candidates), *ranked], schema))
    people.to_parquet(folder / "users.parquet")
    items.to_parquet(folder / "items.parquet")
    (folder / "model.toml").write_text(_VARIETY)


def _cut_stock(folder: Path) -> None:
    wanted = np.bincount(optrec.solve(folder).picks["item"], minlength=_ITEMS)
    stock = (wanted * np.random.default_rng(2).uniform(0.5, 0.95, _ITEMS)).astype(int)
    pd.read_parquet(folder / "items.parquet").assign(stock=stock).to_parquet(folder / "items.parquet")
    (folder / "model.toml").write_text(_VARIETY + _STOCK)


def _top_ten(folder: Path) -> pd.DataFrame:
    scores = pd.read_parquet(folder / "scores.parquet")
    return scores.sort_values(["user", "score"], ascending=[True, False]).groupby("user").head(10)


def _command_line(folder: Path, options: list[str]) -> tuple[Entry, str]:
    out = folder / "out"
    cost = python("-m", "optrec", "solve", folder, "--out", out, "--out-format", "parquet", *options)
    summary = json.loads((out / "summary.json").read_text())
    binding = pd.read_parquet(out / "limits.parquet").query("limit == 'stock'")["binding"].sum()
    return Entry("optrec", cost, whole(summary)), f"{binding:,} stock limits bind" if binding else ""
