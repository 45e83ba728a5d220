"""Marks a function as a kernel. It stays plain Python, so that Numba is imported only once `compiled` is."""

from collections.abc import Callable
from typing import Any, NamedTuple


class Kind(NamedTuple):
    attributes: tuple[str, ...] = ()
    """For LLVM."""
    reorders_sums: bool = False


KERNELS: dict[Any, Kind] = {}


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compiled when compiled code calls it."""
    KERNELS[function] = Kind()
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
