import subprocess
import sys

KERNEL = """
from constants import FACTOR
from pdwkit.jit import kernel

@kernel
def scaled(value):
    return value * FACTOR

print(scaled(2.0), sum(scaled.stats.cache_hits.values()))
"""


def run(folder):
    command = [sys.executable, "-B", str(folder / "program.py")]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()


def test_compiled_code_is_kept_until_a_constant_in_another_file_changes(tmp_path):
    (tmp_path / "program.py").write_text(KERNEL)

    def run_with(factor):
        (tmp_path / "constants.py").write_text(f"FACTOR = {factor}")
        return run(tmp_path)

    assert list(map(run_with, (3, 3, 5))) == [["6.0", "0"], ["6.0", "1"], ["10.0", "0"]]


def test_compiled_code_is_kept_until_a_helper_in_another_file_changes(tmp_path):
    program = KERNEL.replace("import FACTOR", "import factor").replace("* FACTOR", "* factor()")
    (tmp_path / "program.py").write_text(program)

    def write_helper(factor):
        helper = f"from pdwkit.jit import helper\n@helper\ndef factor(): return {factor}"
        (tmp_path / "constants.py").write_text(helper)

    write_helper(3)
    assert [run(tmp_path), run(tmp_path)] == [["6.0", "0"], ["6.0", "1"]]
    write_helper(5)
    assert run(tmp_path) == ["10.0", "0"]
