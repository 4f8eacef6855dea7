"""A stream killed at random moments and resumed, against an unbroken one."""

import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cyclopts
import polars as pl

from pdwkit.simulate import simulate


def kills(*, count: int = 20, pulses: int = 2_500_000, seed: int = 0) -> None:
    """Kill each run at a random moment after its first batch, and compare the ends."""
    rng = random.Random(seed)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        simulate("endless", seed, pulses=pulses).write_csv(folder / "a.csv")
        command = [sys.executable, "-m", "pdwkit", "stream", "a.csv", "--log-rows", "40000"]
        start = time.perf_counter()
        whole = _last_line([*command, "--out", "whole"], folder)
        longest_s = 2 * (time.perf_counter() - start) / count

        command += ["--out", "log", "--checkpoint", "state", "--checkpoint-every", "0.01"]
        landed, places = 0, []
        while landed < count:
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
            with subprocess.Popen(command, cwd=folder, pipesize=1 << 20, **pipes) as process:
                process.stdout.readline()
                time.sleep(rng.uniform(0, longest_s))
                process.kill()
                rest, notes = process.communicate()
            if process.returncode == 0 or b'"summary"' in rest:
                break
            landed += 1
            places.append(notes.decode().partition("after ")[2].partition(" ")[0] or "0")
        resumed = _last_line(command, folder)
        logs = [pl.read_parquet(folder / each / "*.parquet") for each in ("whole", "log")]
        print(f"{landed} kills, of runs that began after these pulses: {'; '.join(places)}")
        print(f"The same {len(whole['emitters'])} emitters and counts: {whole == resumed}")
        print(f"The same log of {len(logs[0]):,} pulses: {logs[0].equals(logs[1])}")


def _last_line(command: list[str], folder: Path) -> dict:
    done = subprocess.run(command, cwd=folder, capture_output=True, check=True)
    return json.loads(done.stdout.splitlines()[-1])


if __name__ == "__main__":
    cyclopts.run(kills)
