"""A Numba pipeline that leaves optimisation and machine code to a kernel's caller.

By default Numba does both for each function together with all that it calls, so a kernel six calls deep is compiled
six times. This overrides private methods, but only to put off work on code that is already correct.
"""

from functools import partial
from typing import Any

from llvmlite import binding as llvm
from numba.core.compiler import Compiler

from optrec.solvers.native.kernel import KERNELS, Kind


class Deferred(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        library = self.state.targetctx.codegen().create_library(function.__name__)
        library._optimize_functions = partial(_simplify, str(library.codegen.target_data))
        library._optimize_final_module = lambda: None
        library._finalize_final_module = lambda: setattr(library, "_finalized", True)
        self.state.library = library
        self.state.flags.no_compile = True
        # Numba files a function under its entry point. This has none, so a built-in that is never called stands in.
        result = super().compile_extra(function)._replace(entry_point=[None].copy)
        for attribute in KERNELS.get(function, Kind()).attributes:
            library.get_function(result.fndesc.llvm_func_name).add_function_attribute(attribute)
        self.state.targetctx.insert_user_function(result.entry_point, result.fndesc, [library])
        return result


def _simplify(layout: str, module: Any) -> None:
    """Shrinks a kernel's code for linking. Numba's own passes at this point do much that is done again later."""
    module.data_layout = layout
    machine = llvm.Target.from_default_triple().create_target_machine()
    for function in module.functions:
        if not function.is_declaration:
            passes = llvm.create_new_function_pass_manager()
            passes.add_sroa_pass()
            passes.add_simplify_cfg_pass()  # in this order, or the loops of the dense table do not become vector code
            passes.add_instruction_combine_pass()
            passes.run(function, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
