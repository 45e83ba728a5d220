"""The engine's cache is keyed on all that is compiled into it."""

import ast
import inspect
from importlib import import_module
from pathlib import Path

from optrec.solvers.native import runner
from optrec.solvers.native.kernel import KERNELS


def test_the_key_covers_every_module_that_a_kernel_takes_a_name_from():
    homes = set()
    for kernel in KERNELS:
        for node in ast.walk(ast.parse(Path(inspect.getfile(kernel)).read_text("utf-8"))):
            is_ours = isinstance(node, ast.ImportFrom) and node.module.startswith("optrec")
            if is_ours and {alias.name for alias in node.names} & set(kernel.__code__.co_names):
                homes.add(Path(import_module(node.module).__file__))
    assert {"decimals.py", "protocol.py"} <= {home.name for home in homes}
    assert homes <= set(runner.compiled_sources())
