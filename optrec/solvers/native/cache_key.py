"""Names a version of the engine. Numba notices an edit only to the file of the function that it caches."""

import hashlib
from collections.abc import Callable, Iterator
from enum import EnumType
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from optrec.core import jit
from optrec.solvers.native.kernel import KERNELS


def cache_key(layouts: list[type[Any]]) -> str:
    """A digest of all that is compiled in: the source, the constants, and the fields of these named tuples."""
    digest = hashlib.sha256()
    for path in [*sorted(Path(__file__).parent.rglob("*.py")), Path(jit.__file__)]:
        digest.update(path.read_bytes())
    constants = [constant for kernel in KERNELS for constant in _constants(kernel)]
    fields = [layout._fields for layout in layouts]
    digest.update(repr((sorted(constants), fields)).encode())
    return digest.hexdigest()[:16]


def _constants(kernel: Callable[..., Any]) -> Iterator[str]:
    """The global values that a kernel reads, wherever they were defined. Numba freezes them into the code."""
    for name in kernel.__globals__.keys() & kernel.__code__.co_names:
        value = kernel.__globals__[name]
        if isinstance(value, EnumType):
            value = list(value)
        elif isinstance(value, np.ndarray):
            value = value.tolist()
        if not (callable(value) or isinstance(value, ModuleType)):
            yield f"{kernel.__module__}.{name} = {value!r}"
