"""The README and the tutorials work as written, and the reference misses nothing.

A `text` block is part of what the block before it prints: `...` stands for anything, spacing is
free, and numbers may be a little off. A section called "With your own ..." is not run.
"""

import doctest
import importlib
import inspect
import itertools
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pytest
import sigmf

from pdwkit.cli import app, main
from pdwkit.reproduce import pipeline, transfer

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.glob("*.md"))]
NUMBER = r"-?\d+(?:,\d{3})*(?:\.\d+)?"
TOLERANCE = 0.03


def read(page):
    return page.read_text(encoding="utf-8")


def blocks(text):
    return re.findall(r"^```(\w*)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def shell_lines(code):
    return code.replace("\\\n", "").splitlines()


def is_printed(shown, output):
    pieces = re.split(rf"(\s*\.\.\.\s*|\s+|{NUMBER})", shown.strip())
    numbers = [piece for piece in pieces if re.fullmatch(NUMBER, piece)]
    meanings = {"...": ".*?", "": " +"} | dict.fromkeys(numbers, f"({NUMBER})")
    pattern = "".join(meanings.get(piece.strip(), re.escape(piece)) for piece in pieces if piece)
    values = lambda texts: [float(text.replace(",", "")) for text in texts]  # noqa: E731
    return any(
        values(found.groups()) == pytest.approx(values(numbers), rel=TOLERANCE)
        for found in re.finditer(f"^ *{pattern}", output, re.MULTILINE)
    )


def test_the_comparison_can_fail():
    output = "id  rf\n 3  9,410.0  fixed  0.8  Ferry"
    assert is_printed("3 9,400 fixed ... Ferry", output)
    for wrong in ("2 9,410.0 fixed", "3 9,000 fixed", "3 9,410.0 agile", "3 ... Tanker"):
        assert not is_printed(wrong, output)


@pytest.fixture
def follow(tmp_path, monkeypatch, capfd):
    """Do what a page says, in a folder that holds only the examples."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)

    def run_line(line):
        program, *words = shlex.split(line, comments=True)
        if program == "pdwkit":  # in this process, to spare the start-up
            assert main(words) == 0, line
        elif program not in ("pip", "make"):
            subprocess.run(["bash", "-o", "pipefail", "-c", line], check=True)

    def run_page(page, languages=("sh", "python", "text")):
        names, output = {}, ""
        for language, code in blocks(read(page).partition("\n## With your own")[0]):
            if language not in languages:
                continue
            if language == "text":
                missing = [x for x in code.splitlines() if x and not is_printed(x, output)]
                assert not missing, output
                continue
            if language == "python":
                exec(code, names)
            else:
                for line in shell_lines(code):
                    run_line(line)
            output = "".join(capfd.readouterr())

    return run_page


def test_the_readme_and_the_python_of_the_reference(follow):
    follow(ROOT / "README.md")
    written = {path.name for path in Path("results").iterdir()}
    assert written == {"emitters.json", "pulses.parquet", "report.html"}
    for page in ("analyze.md", "sorting.md"):
        follow(DOCS / page, ["python"])
    [session] = [code for language, code in blocks(read(DOCS / "score.md")) if ">>>" in code]
    example = doctest.DocTestParser().get_doctest(session, {}, "score.md", None, 0)
    assert doctest.DocTestRunner().run(example).failed == 0


def test_the_instrument_tutorial(follow):
    page = DOCS / "tutorial-instrument.md"
    follow(page)
    assert Path("monday.csv").read_text("cp1252").startswith(dict(blocks(read(page)))["csv"])
    emitters = json.loads(Path("tuesday/emitters.json").read_bytes())["emitters"]
    names = {c["name"]: e["rf_mhz"] - 14 for e in emitters for c in e["identity"]["candidates"]}
    # The frequencies of those two in the scene, of which the second hops between 9,170 and 9,438.
    assert names == pytest.approx({"Ferry": 9410, "Harbour radar": 9304}, abs=1)


def test_the_sdr_tutorial(follow):
    follow(DOCS / "tutorial-sdr.md")
    recording = sigmf.fromfile("coast/pulses.sigmf-meta")
    recording.validate()
    # A box with the radar's name holds the radar's pulse: 60 µs at 1,300.45 MHz.
    boxes = [box for box in recording.get_annotations() if "Air route" in box["core:label"]]
    box = max(boxes, key=lambda box: box["pdwkit:pa_db"])
    samples = recording.read_samples(box["core:sample_start"], box["core:sample_count"])
    peak_hz = 1300e6 + np.fft.fftfreq(4096, 1 / 2.4e6)[abs(np.fft.fft(samples, 4096)).argmax()]
    assert len(samples) == pytest.approx(60 * 2.4, abs=2)
    assert peak_hz == pytest.approx(1300.45e6, abs=2e3)
    assert box["core:freq_lower_edge"] < peak_hz < box["core:freq_upper_edge"]


def test_the_research_tutorial(follow, monkeypatch):
    # The one departure from the page: the papers' experiments, which take minutes, are cut down.
    counts = {field.name: 1 for field in fields(pipeline.Size) if field.name != "preset"}
    tiny = replace(pipeline.SIZES["quick"], **counts | {"box_trials": 3})
    monkeypatch.setitem(pipeline.SIZES, "quick", tiny)
    monkeypatch.setitem(transfer.SIZES, "quick", transfer.Size(30, (0.15,), 1, 2))
    follow(DOCS / "tutorial-research.md")
    for name in (
        "gru.safetensors.curves.png",
        "pipeline-quick/tables.md",
        "transfer-quick/tables.md",
    ):
        assert Path(name).stat().st_size


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_that_is_shown_parses(page):
    for code in (code for language, code in blocks(read(page)) if language == "sh"):
        for command in "|".join(line.partition(" # ")[0] for line in shell_lines(code)).split("|"):
            if (words := shlex.split(command))[:1] == ["pdwkit"]:
                app.parse_args(words[1:], exit_on_error=False)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", read(page)):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", read(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\(docs/([\w-]+\.md)\)", read(ROOT / "README.md")))
    assert listed == {page.name for page in DOCS.glob("*.md")}


def test_the_headline_figures_are_those_of_the_figures_page():
    section = read(ROOT / "README.md").partition("## Figures")[2].partition("\n## ")[0]
    headline = set(re.findall(NUMBER, section))
    assert headline
    assert headline <= set(re.findall(NUMBER, read(DOCS / "figures.md")))


def commands(group=app, words=()):
    names = [name for name in group if not name.startswith("-")]
    below = (commands(group[name], (*words, name)) for name in names)
    return list(itertools.chain(*below)) if names else [words]


def reference_pages(*keys):
    """Return the pages to which the index's one row with all the keys points."""
    index = read(DOCS / "reference.md").splitlines()
    [row] = [line for line in index if line[:1] == "|" and all(re.search(k, line) for k in keys)]
    return "".join(read(DOCS / name) for name in re.findall(r"\]\(([\w-]+\.md)", row))


def missing_from(text, words):
    return [word for word in words if not re.search(rf"(?<![\w-]){word}(?![\w-])", text)]


@pytest.mark.parametrize("words", commands(), ids=" ".join)
def test_the_reference_has_every_option(words, capsys):
    assert main([*words, "--help"]) == 0
    options = re.findall(r"^\W[ *]{1,5}(?:--report )?(--[\w-]+)", capsys.readouterr().out, re.M)
    assert options or words == ("library", "list")
    text = reference_pages(rf"^\| `pdwkit {words[0]}\b", rf"\b{words[-1]}`")
    assert missing_from(text, options) == []


@pytest.mark.parametrize(
    "module", ["pdwkit", *(f"pdwkit.{p.parent.name}" for p in ROOT.glob("src/*/*/__init__.py"))]
)
def test_the_reference_has_every_public_name_and_its_keywords(module):
    package = importlib.import_module(module)
    for name in sorted(set(getattr(package, "__all__", ())) - {"PdwkitError"}):
        text = reference_pages(rf"^\| `{module}` ", f"`{name}`")
        parameters = inspect.signature(getattr(package, name)).parameters.values()
        keywords = [
            p.name for p in parameters if p.kind == p.KEYWORD_ONLY or p.default is not p.empty
        ]
        # Users get a Library from load_library, and never call it.
        assert missing_from(text, [name, *([] if name == "Library" else keywords)]) == [], name
