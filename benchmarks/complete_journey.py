"""What the scoring suites share: The Complete Journey (84.51°), and the way that `implicit` is run."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files

import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.optional import JOURNEY
from benchmarks.setting import require


def journey(table: str) -> pd.DataFrame:
    require(JOURNEY)
    return pd.read_parquet(str(files(JOURNEY) / "data" / f"{table}.parquet"))


@contextmanager
def quiet_implicit() -> Iterator[None]:
    """One BLAS thread, as `implicit` has threads of its own, and no warnings about its internal conversions."""
    with threadpool_limits(1, "blas"), warnings.catch_warnings(action="ignore"):
        yield
