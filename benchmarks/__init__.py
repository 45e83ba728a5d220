"""The re-ranking experiment, under the names that its test imports. The code is in `optrec.bench`."""

from optrec.bench import movielens
from optrec.bench.suites import reranking

__all__ = ["movielens", "reranking"]
