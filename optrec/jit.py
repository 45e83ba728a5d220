"""How functions are compiled by Numba."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])


def compiled(function: F) -> F:
    """For Python to call without the GIL. It is cached on disk if it can be, until its own file changes."""
    options = {"nogil": True, "no_cfunc_wrapper": True, "error_model": "numpy"}
    try:
        return cast(F, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # no folder is writable
        return cast(F, numba.njit(**options)(function))


def inner(function: F) -> F:
    """For compiled code to call. It may allocate nothing, and so needs no reference counts."""
    return cast(F, register_jitable(_nrt=False, error_model="numpy", no_cfunc_wrapper=True)(function))
