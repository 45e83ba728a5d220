"""The report: `gain`, `limits` and `chapters` say what is on the page, `charts` draws, and `page` fills it in."""

import os
import sys
from contextlib import suppress


def _import_matplotlib() -> None:
    """Matplotlib cannot be imported while MPLBACKEND names a backend that it lacks, as a notebook's may.

    The charts need no backend. So the variable is hidden during the import, and then applied if it can be.
    """
    if "matplotlib" in sys.modules or (backend := os.environ.pop("MPLBACKEND", None)) is None:
        return
    try:
        import matplotlib
    finally:
        os.environ["MPLBACKEND"] = backend
    with suppress(ValueError):
        matplotlib.rcParams["backend"] = backend


_import_matplotlib()
