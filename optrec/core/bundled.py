"""Where the models, instances and benchmarks that ship with optrec are."""

from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parent.parent
# A wheel carries them inside the package; in a checkout they stand beside it.
_ROOT = _PACKAGE if (_PACKAGE / "models").is_dir() else _PACKAGE.parent


@cache
def models() -> dict[str, Path]:
    """The bundled model files, by name."""
    return {path.stem: path for path in sorted((_ROOT / "models").glob("*.toml"))}


def benchmarks() -> Path:
    """The folder of the package `benchmarks`."""
    return _ROOT / "benchmarks"


def instances() -> dict[str, Path]:
    """The bundled instance folders, by name."""
    return {path.parent.name: path.parent for path in sorted((_ROOT / "instances").glob("*/items.csv"))}
