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


def test_compiled_code_is_kept_until_a_constant_in_another_file_changes(tmp_path):
    (tmp_path / "program.py").write_text(KERNEL)

    def run(factor):
        (tmp_path / "constants.py").write_text(f"FACTOR = {factor}")
        command = [sys.executable, "-B", str(tmp_path / "program.py")]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()

    assert [run(3), run(3), run(5)] == [["6.0", "0"], ["6.0", "1"], ["10.0", "0"]]
