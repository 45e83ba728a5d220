"""Imports point one way, and the public names are all there."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import optrec

PACKAGE = Path(optrec.__file__).parent
LAYERS = [
    *("core", "effort", "data", "synthetic", "program", "model", "scoring", "solvers"),
    *("solving", "serving", "analysis", "reporting", "cli", "__main__"),
]


def imports():
    """The modules of optrec that each one imports, wherever in the file, other than for annotations."""
    files = {".".join(file.relative_to(PACKAGE).with_suffix("").parts): file for file in PACKAGE.rglob("*.py")}
    found = {}
    for module, file in files.items():
        run = [part for part in ast.parse(file.read_text("utf-8")).body if "if TYPE_CHECKING" not in ast.unparse(part)]
        nodes = [node for part in run for node in ast.walk(part) if isinstance(node, ast.ImportFrom)]
        names = {
            name for node in nodes for alias in node.names for name in (node.module, f"{node.module}.{alias.name}")
        }
        found[module] = {name.removeprefix("optrec.") for name in names if name.startswith("optrec.")} & files.keys()
    return {module: others for module, others in found.items() if module != "__init__"}


def test_no_module_imports_a_later_layer():
    def layer(module):
        return LAYERS.index(module.partition(".")[0])

    assert not [
        (module, other) for module, others in imports().items() for other in others if layer(other) > layer(module)
    ]


def test_no_modules_import_each_other():
    assert len(list(TopologicalSorter(imports()).static_order())) > 100


def test_every_public_name_loads():
    assert sorted(name for names in optrec._HOMES.values() for name in names) == sorted(optrec.__all__)
    assert [getattr(optrec, name).__name__ for name in optrec.__all__] == optrec.__all__


def test_a_small_solve_imports_no_slow_library():
    code = "import sys; from optrec.cli.main import main; main(['solve', 'shop']); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numba", "scipy", "matplotlib", "jinja2", "openpyxl"} & set(loaded)
