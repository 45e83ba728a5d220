"""The examples in the docstrings run, and print what they show."""

import doctest
from importlib import import_module
from pathlib import Path

import pytest

import optrec

PACKAGE = Path(optrec.__file__).parent


def modules_with_examples():
    """Found in the source text, so that collecting the tests imports none of them."""
    for file in sorted(PACKAGE.rglob("*.py")):
        if ">>> " in file.read_text(encoding="utf-8"):
            parts = file.relative_to(PACKAGE.parent).with_suffix("").parts
            yield ".".join(parts).removesuffix(".__init__")


@pytest.mark.parametrize("name", list(modules_with_examples()))
def test_examples_run(name, tmp_path, monkeypatch):
    """An example starts with only `optrec` imported, as it would for a reader of `help()`."""
    monkeypatch.chdir(tmp_path)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    results = doctest.testmod(import_module(name), globs={"optrec": optrec}, optionflags=flags, verbose=False)
    assert results.attempted > 0
    assert results.failed == 0
