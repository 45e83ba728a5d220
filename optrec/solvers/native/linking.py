"""Lets compiled code call a kernel that is compiled separately, and perhaps not yet.

Each such kernel has a slot that holds its address, and a call reads the slot. Until the kernel is compiled, the slot
points to a stub in Python, as with the lazy binding of a shared library.
"""

import ctypes
import inspect
from collections.abc import Callable
from enum import EnumType
from functools import wraps
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.extending import lower_builtin, type_callable

from optrec.solvers.native.pass_by_reference import Reference


class Slot:
    def __init__(self, kernel: Callable[..., Any], signature: Any, on_first_call: Callable[[], bool]) -> None:
        """`on_first_call` must `bind` this slot and return True. If it returns False, the call gives 0."""
        self.signature = signature
        self.code: Any = None
        self._on_first_call = on_first_call
        self._prototype = ctypes.CFUNCTYPE(_c_type(signature.return_type), *map(_c_type, signature.args))
        self._stub = self._prototype(self._bind_and_call)
        self._address = ctypes.cast(self._stub, ctypes.c_void_p)
        # Cached code refers to the slot by name, so it holds no address of the process that compiled it.
        self._symbol = f"{kernel.__module__}.{kernel.__name__}.slot"
        binding.add_symbol(self._symbol, ctypes.addressof(self._address))
        type_callable(kernel)(lambda _: wraps(kernel)(lambda *_: signature))
        lower_builtin(kernel, *signature.args)(self._emit_call)

    def bind(self, code: Any) -> None:
        """Sends every later call straight to a Numba `cfunc`."""
        self.code = code
        self._address.value = code.address

    def _bind_and_call(self, *arguments: Any) -> Any:
        return self._prototype(self.code.address)(*arguments) if self._on_first_call() else 0

    def _emit_call(self, context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        is_void = signature.return_type == types.void
        result_type = ir.VoidType() if is_void else context.get_value_type(signature.return_type)
        function_type = ir.FunctionType(result_type, [argument.type for argument in arguments])
        slot = builder.module.globals.get(self._symbol)
        if slot is None:
            slot = ir.GlobalVariable(builder.module, function_type.as_pointer(), self._symbol)
        result = builder.call(builder.load(slot), arguments)
        return context.get_dummy_value() if is_void else result


def c_signature(kernel: Callable[..., Any], references: dict[type, Any]) -> Any:
    """From a kernel's annotations. A truth value is passed as an integer, which every platform passes alike."""

    def numba_type(annotation: Any) -> Any:
        if annotation in references:
            return references[annotation]
        if isinstance(annotation, EnumType):
            return types.IntEnumMember(annotation, types.int64)
        return {None: types.void, bool: types.int64, int: types.int64, float: types.float64}[annotation]

    annotated = inspect.signature(kernel)
    arguments = [numba_type(parameter.annotation) for parameter in annotated.parameters.values()]
    return numba_type(annotated.return_annotation)(*arguments)


def _c_type(kind: Any) -> Any:
    if isinstance(kind, Reference):
        return ctypes.c_void_p
    if kind == types.void:
        return None
    return ctypes.c_double if kind == types.float64 else ctypes.c_int64
