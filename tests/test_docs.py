"""The manual's first examples run as written, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from pdwkit.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    text = (ROOT / page).read_text(encoding="utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def test_the_first_examples(tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    commands = [
        shlex.split(line, comments=True) for line in blocks("README.md", "sh")[0].splitlines()
    ]
    assert [main(words[1:]) for words in commands if words[0] == "pdwkit"] == [0, 0]
    written = {path.name for path in Path("results").iterdir()}
    assert written >= {"emitters.json", "pulses.parquet", "report.html"}
    for page in ("README.md", "docs/analyze.md", "docs/sorting.md"):
        for code in blocks(page, "python"):
            exec(code, {})
    assert "stagger" in capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
