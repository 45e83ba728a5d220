"""The examples in the manual run."""

import re
import shlex
from pathlib import Path

import pytest

import optrec

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_lead_somewhere(page, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for code in blocks(page, "python"):
        exec(code, names)
    for text in blocks(page, "toml"):
        Path("model.toml").write_text(text)
        assert optrec.solve("warehouse" if '"selection"' in text else "shop", "model.toml", gap=0.01).objective > 0
    for line in "".join(blocks(page, "sh")).splitlines():
        if line.startswith("optrec "):
            assert cli(*shlex.split(line, comments=True)[1:])[0] == 0
    for target in re.findall(r"\]\(([\w/.-]+\.md)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists()
