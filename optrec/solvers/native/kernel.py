"""Marks a function as a kernel. It stays plain Python, so that Numba is imported only once `compiled` is."""

from collections.abc import Callable
from typing import Any, NamedTuple


class NotCompiled(Exception):
    """A search needed a kernel that could not be compiled."""


class Kind(NamedTuple):
    attributes: tuple[str, ...] = ()
    """For LLVM."""
    reorders_sums: bool = False
    separate: bool = False


KERNELS: dict[Any, Kind] = {}


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compiled as a part of each separate kernel that reaches it."""
    KERNELS[function] = Kind()
    return function


def separate_kernel[F: Callable[..., Any]](function: F) -> F:
    """Compiled and cached on its own, when it is first called.

    Its annotations are its signature. It may take the named tuples of a `Task`, and take or return numbers.
    If it fails to compile, its calls do nothing and return 0, so 0 must never claim a proof.
    """
    KERNELS[function] = Kind(separate=True)
    return function


def rare_kernel[F: Callable[..., Any]](function: F) -> F:
    """A kernel that takes little of the time, and so is compiled for size, which is quicker."""
    KERNELS[function] = Kind(("noinline", "optsize"))
    return function


def vector_kernel[F: Callable[..., Any]](function: F) -> F:
    """A loop that a rare kernel calls. Inlined there, it would not become vector code."""
    KERNELS[function] = Kind(("noinline",))
    return function


def estimating_kernel[F: Callable[..., Any]](function: F) -> F:
    """A kernel whose sums may be reordered into vector code, as only their rough size matters."""
    KERNELS[function] = Kind(reorders_sums=True)
    return function
