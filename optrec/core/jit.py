"""How functions are compiled by Numba."""

import hashlib
import logging
import pickle
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import wraps
from typing import Any, cast

import numba
import numpy as np
from numba.core import caching, event, serialize
from numba.core.ccallback import CFunc
from numba.extending import register_jitable

from optrec.core.errors import first_line

_NOT_COMPILED = "%s could not be compiled (%s). It runs as plain Python, which is much slower."


class _Checksummed(caching.CompileResultCacheImpl):  # type: ignore[misc]
    """Stores a digest with the machine code, as loading damaged code would crash the process."""

    def reduce(self, result: Any) -> tuple[bytes, bytes]:
        payload = serialize.dumps(super().reduce(result))
        return hashlib.sha256(payload).digest(), payload

    def rebuild(self, context: Any, stored: tuple[bytes, bytes]) -> Any:
        digest, payload = stored
        if hashlib.sha256(payload).digest() != digest:
            raise ValueError("The cached code is damaged.")
        return super().rebuild(context, pickle.loads(payload))


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    """A cache on disk that is rebuilt if it cannot be read, and done without if it cannot be written."""

    _impl_class = _Checksummed

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # a damaged pickle can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(Exception):  # the disk may be full, or hold a damaged index that could not be replaced
            super().save_overload(signature, result)


class _OnStart(event.Listener):  # type: ignore[misc]
    def __init__(self, notify: Callable[[], None]) -> None:
        self._notify = notify

    def on_start(self, _: object) -> None:
        self._notify()

    def on_end(self, _: object) -> None:
        pass


def on_compile(notify: Callable[[], None]) -> AbstractContextManager[None]:
    """Within it, `notify` is called each time that Numba compiles a function rather than reading its cache."""
    return cast(AbstractContextManager[None], event.install_listener("numba:compile", _OnStart(notify)))


def dispatcher(function: Callable[..., Any], **options: Any) -> Any:
    """Compiles on the first call, to run without the GIL. It is cached on disk until its own file changes."""
    if numba.config.DISABLE_JIT:
        raise RuntimeError("NUMBA_DISABLE_JIT is set")
    jitted = numba.njit(nogil=True, no_cfunc_wrapper=True, error_model="numpy", **options)(function)
    _enable_cache(jitted, function)
    return jitted


def c_function(function: Callable[..., Any], signature: Any, **options: Any) -> Any:
    """Compiles now, for machine code to call at the result's `address`. It is cached as a dispatcher is."""
    jitted = CFunc(function, (signature.args, signature.return_type), {}, options)
    _enable_cache(jitted, function)
    jitted.compile()
    return jitted


def _enable_cache(jitted: Any, function: Callable[..., Any]) -> None:
    with suppress(RuntimeError):  # no folder is writable
        jitted._cache = _Cache(function)


def compiled[F: Callable[..., Any]](function: F) -> F:
    """For Python to call. If it cannot be compiled, it runs as it is, and the user is told."""
    jitted = None if numba.config.DISABLE_JIT else dispatcher(function)

    @wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal jitted
        attempt = jitted
        if attempt is not None:
            try:
                return attempt(*arguments)
            except Exception as error:
                if tuple(map(numba.typeof, arguments)) in attempt.signatures:  # it was compiled, and failed later
                    raise
                jitted = None
                logging.getLogger("optrec").warning(_NOT_COMPILED, function.__name__, first_line(error))
        with np.errstate(all="ignore"):
            return function(*arguments)

    return cast(F, call)


def inner[F: Callable[..., Any]](function: F) -> F:
    """For compiled code to call. It may allocate nothing, and so needs no reference counts."""
    return cast(F, register_jitable(_nrt=False, error_model="numpy", no_cfunc_wrapper=True)(function))
