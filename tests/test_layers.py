"""Imports point one way, as docs/code.md says, and the light paths stay light."""

import ast
import graphlib
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SOURCE = ROOT / "src"
# The table's rows from the top, each as the parts that it names. Other modules lie below them all.
CELLS = re.findall(r"^\| (`\w+(?:/|\.py)`[^|]*)", (ROOT / "docs/code.md").read_text("utf-8"), re.M)
ROW = {part: row for row, cell in enumerate(CELLS) for part in re.findall(r"`(\w+)", cell)}
SHARED = len(CELLS)


def module_of(file):
    return ".".join(file.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__")


@pytest.fixture(scope="module")
def imports():
    """Each module but the package's two doors, and those of ours that it imports anywhere."""
    files = {module_of(file): file for file in SOURCE.glob("pdwkit/**/*.py")}
    found = {module: set() for module in files.keys() - {"pdwkit", "pdwkit.__main__"}}
    for module, used in found.items():
        for node in ast.walk(ast.parse(files[module].read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                used.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{module} has a relative import"
                names = (f"{node.module}.{alias.name}" for alias in node.names)
                used.update(name if name in files else node.module for name in names)
        used.intersection_update(found)
    return found


def test_the_map_names_every_package_and_nothing_else(imports):
    packages = {file.parent.name for file in SOURCE.glob("pdwkit/*/__init__.py")}
    assert packages <= ROW.keys() <= {module.split(".")[1] for module in imports}


def test_imports_point_down_the_map(imports):
    def allowed(*modules):
        user, used = (module.split(".")[1] for module in modules)
        return user == used or used not in ROW or ROW.get(user, SHARED) < ROW[used]

    assert [(a, b) for a, used in imports.items() for b in used if not allowed(a, b)] == []


def test_no_imports_run_in_a_circle(imports):
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(imports)


@pytest.mark.parametrize(
    ("work", "unwanted"),
    [
        ("pdwkit.cli.main(['analyze', '--help'])", "numpy numba polars"),
        ("import pdwkit.survey.running", "numpy numba polars"),
        ("pdwkit.analyze({'toa_us': range(99)}, library='dfs')", "torch sklearn h5py pandas"),
    ],
)
def test_heavy_libraries_are_not_loaded(work, unwanted):
    code = f"import sys, pdwkit.cli; {work}; print(set({unwanted.split()}) & set(sys.modules))"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.splitlines()[-1] == "set()"
