"""The examples in the manual run."""

import re
import shlex
from pathlib import Path

import pytest

import optrec
from tests.conftest import PROGRAMS, installed

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def commands(page):
    lines = "".join(blocks(page, "sh")).splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("optrec ")]


def outside_solver(command):
    """The solver that a command names, if it is a program that has to be installed separately."""
    return next((word for word in command if word.partition(":")[2] in PROGRAMS), None)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_lead_somewhere(page, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for code in blocks(page, "python"):
        exec(code, names)
    for text in blocks(page, "toml"):
        Path("model.toml").write_text(text)
        assert optrec.solve("warehouse" if '"selection"' in text else "shop", "model.toml", gap=0.01).objective > 0
    for command in commands(page):
        if not outside_solver(command):
            assert cli(*command)[0] == 0
    for target in re.findall(r"\]\(([\w/.-]+\.md)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists()


@pytest.mark.parametrize(
    "command", [command for page in PAGES for command in commands(page) if outside_solver(command)], ids=" ".join
)
def test_examples_that_need_another_program(command, cli, tmp_path, monkeypatch):
    installed(outside_solver(command))
    monkeypatch.chdir(tmp_path)
    assert cli(*command)[0] == 0
