"""The table of public radar test signals, which both the library and the simulator use."""

import csv
from importlib.resources import files

Signal = dict[str, str]


def read_signals() -> list[Signal]:
    """Return each row of `dfs_signals.csv`, by the names of its columns."""
    table = (files("pdwkit") / "dfs_signals.csv").read_text(encoding="utf-8")
    return list(csv.DictReader(table.splitlines()))
