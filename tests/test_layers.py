"""Imports point one way, and the light paths stay light."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import pdwkit

ROOT = Path(pdwkit.__file__).parent
STAGES = {"deinterleave", "recognize", "identify", "extract"}
JOINERS = {"analysis", "pipeline", "result", "stages", "live", "survey"}
TOOLS = {"cli", "evaluate", "report", "simulate", "training"}


def imports_of(part):
    files = [*ROOT.glob(f"{part}/**/*.py"), *ROOT.glob(f"{part}.py")]
    assert files
    return {
        node.module.split(".")[1]
        for file in files
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8")))
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("pdwkit.")
    } - {part}


@pytest.mark.parametrize("part", [*sorted(STAGES), "timing"])
def test_a_stage_knows_no_other(part):
    assert not imports_of(part) & (STAGES | JOINERS | TOOLS | {"io"})


@pytest.mark.parametrize("part", ["io", "report", "simulate"])
def test_nothing_below_imports_what_joins_the_stages(part):
    assert not imports_of(part) & (JOINERS | {"cli", "training"})


@pytest.mark.parametrize(
    ("work", "unwanted"),
    [
        ("pdwkit.cli.main(['analyze', '--help'])", "numpy numba polars"),
        ("pdwkit.analyze({'toa_us': range(99)}, library='dfs')", "torch sklearn h5py pandas"),
    ],
)
def test_heavy_libraries_are_not_loaded(work, unwanted):
    code = f"import sys, pdwkit.cli; {work}; print(set({unwanted.split()}) & set(sys.modules))"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.splitlines()[-1] == "set()"
