"""`optrec bench`. Its code is the package `benchmarks`, which a wheel carries as data."""

import sys
from argparse import ArgumentParser, Namespace
from importlib import import_module, util
from types import ModuleType

from optrec.core import bundled


def declare(parser: ArgumentParser) -> None:
    _command().declare(parser)


def run(options: Namespace) -> int:
    return int(_command().run(options))


def _command() -> ModuleType:
    """Loads the package by its path, as another of that name may come first on the import path."""
    if "benchmarks" not in sys.modules:
        spec = util.spec_from_file_location("benchmarks", bundled.benchmarks() / "__init__.py")
        assert spec is not None
        sys.modules["benchmarks"] = util.module_from_spec(spec)  # its __init__.py has nothing to run
    return import_module("benchmarks.command")
