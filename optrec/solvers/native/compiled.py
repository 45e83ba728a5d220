"""How kernels are compiled and cached."""

import gc
import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, cast

from llvmlite import binding as llvm
from numba.core import event
from numba.core.compiler import Compiler
from numba.extending import register_jitable

from optrec.core.jit import dispatcher
from optrec.solvers.native.kernel import KERNELS
from optrec.solvers.native.references import by_reference

_NEEDLESS_PASSES = ("inline_closure_likes", "nopython_rewrites", "inline_overloads")
"""Kernels have no closures and no array expressions."""


class _Deferred(Compiler):  # type: ignore[misc]
    """Leaves optimisation and machine code to the entry point.

    By default Numba does both for each function together with all that it calls, so a kernel six calls
    deep is compiled six times. Doing it once halves the wait. Should Numba rename these two methods,
    the kernels just compile in the default way.
    """

    def define_pipelines(self) -> Any:
        pipelines = super().define_pipelines()
        for pipeline in pipelines:
            pipeline.passes = [step for step in pipeline.passes if step[0].name() not in _NEEDLESS_PASSES]
        return pipelines

    def compile_extra(self, function: Any) -> Any:
        library = self.state.targetctx.codegen().create_library(function.__name__)
        if not (hasattr(library, "_optimize_final_module") and hasattr(library, "_finalize_final_module")):
            return super().compile_extra(function)
        library._optimize_final_module = lambda: None
        library._finalize_final_module = lambda: setattr(library, "_finalized", True)
        library._optimize_functions = partial(_tidy, str(library.codegen.target_data))
        self.state.library, self.state.flags.no_compile = library, True
        # Numba files a function under its entry point. Any distinct built-in will do, as none is called.
        result = super().compile_extra(function)._replace(entry_point=[None].copy)
        for attribute in KERNELS[function].attributes:
            library.get_function(result.fndesc.llvm_func_name).add_function_attribute(attribute)
        self.state.targetctx.insert_user_function(result.entry_point, result.fndesc, [library])
        return result


def _tidy(layout: str, module: Any) -> None:
    """Shrinks a kernel's code for linking. Numba's own passes at this point do much that is done again later."""
    module.data_layout, machine = layout, llvm.Target.from_default_triple().create_target_machine()
    for function in (function for function in module.functions if not function.is_declaration):
        passes = llvm.create_new_function_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()  # in this order, or the loops of the table do not become vector code
        passes.add_instruction_combine_pass()
        passes.run(function, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))


class _Notice(event.Listener):  # type: ignore[misc]
    def __init__(self, notify: Callable[[], None]) -> None:
        self._pending = [notify]

    def on_start(self, _: object) -> None:
        while self._pending:
            self._pending.pop()()

    def on_end(self, _: object) -> None:
        pass


@contextmanager
def compiling(notify: Callable[[], None]) -> Iterator[None]:
    """For the first call of an entry point. Calls `notify` if Numba compiles rather than loading its cache."""
    collecting = gc.isenabled()
    gc.disable()  # the compiler makes millions of objects, and scanning them takes a fifth of its time
    try:
        with event.install_listener("numba:compile", _Notice(notify)):
            yield
    finally:
        if collecting:
            gc.enable()


def entry_point[F: Callable[..., Any]](function: F, sources: list[Path]) -> F:
    """Compiles a kernel for Python to call without the GIL, and caches it on disk where it can.

    Numba notices changes only to the file of the function that it caches. So the name that it files
    the function under includes a digest of every source file.
    """
    # Kernels allocate nothing, so they need no reference counts, which would cost more than most calls do.
    options = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True, "pipeline_class": _Deferred}
    for kernel, kind in KERNELS.items():
        register_jitable(**options, fastmath={"reassoc"} if kind.reorders_sums else False)(kernel)

    def entry(task: Any, first: int, last: int) -> None:
        function(by_reference(task), first, last)

    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    entry.__qualname__ = f"{function.__name__}_{digest[:16]}"
    return cast(F, dispatcher(entry))
