"""The report: `gain`, `limits_chapter` and `chapters` write its content, `charts` draws, and `page` assembles it."""

import os
import sys
from contextlib import suppress


def _import_matplotlib() -> None:
    """Matplotlib cannot be imported while MPLBACKEND names a backend that it lacks, as a notebook's may.

    The charts need no backend. So the variable is hidden during the import, and then applied if it can be.
    """
    if "matplotlib" in sys.modules or "MPLBACKEND" not in os.environ:
        return
    backend = os.environ.pop("MPLBACKEND")
    try:
        import matplotlib
    finally:
        os.environ["MPLBACKEND"] = backend
    with suppress(ValueError):
        matplotlib.rcParams["backend"] = backend


_import_matplotlib()
