"""`optrec score` as a fresh process, from a CSV file of synthetic receipts to an instance on disk. It has no peer."""

from collections.abc import Iterator

import pyarrow as pa
from pyarrow import csv

from benchmarks.meter import python
from benchmarks.records import Entry, Row
from benchmarks.setting import Setting
from optrec import synthetic


def rows(setting: Setting) -> Iterator[Row]:
    lines, items = setting.pick((10_000, 400), (1_000_000, 10_000), (20_000_000, 50_000))
    file = setting.scratch / "receipts.csv"
    csv.write_csv(pa.table(synthetic.receipts(lines // 40, items, lines).lines), file)
    for method in ("item-cosine", "blend"):
        cost = python("-m", "optrec", "score", file, "--method", method, "--out", setting.scratch / method)
        yield Row(f"{method}, {lines:,} lines", Entry("optrec", cost))
