"""Timing and printing for the suites."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence


def race(contenders: Mapping[str, Callable[[], object]], rounds: int = 3) -> dict[str, float]:
    """Return each contender's best time in seconds. They take turns, so drift hits all alike."""
    best = dict.fromkeys(contenders, float("inf"))
    for _ in range(rounds):
        for name, work in contenders.items():
            start = time.perf_counter()
            work()
            best[name] = min(best[name], time.perf_counter() - start)
    return best


def command(*words: object) -> Callable[[], object]:
    """Return the work of running `pdwkit` with these words, start-up included."""
    line = [sys.executable, "-m", "pdwkit", *map(str, words)]
    return lambda: subprocess.run(line, check=True, capture_output=True)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, a row at a time as the rows are made."""
    print(f"{title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        cells = (f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)
    print()


def print_race(title: str, seconds: Mapping[str, float], count: int, unit: str = "pulses") -> None:
    """Print rates, and each time as a multiple of the first contender's."""
    first = next(iter(seconds.values()))
    print_table(
        title,
        ["", "seconds", f"{unit} a second", "time against the first"],
        ([name, s, f"{count / s:,.0f}", f"{s / first:.2f}×"] for name, s in seconds.items()),
    )
