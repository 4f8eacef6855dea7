"""The cost of a library of 10 entries and of 10,000, from Python and from the command line."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.neighbors import NearestNeighbors

import pdwkit
from benchmarks.harness import command, print_table, race
from pdwkit.identify import load_library
from pdwkit.simulate import simulate

_MATCHED = ["rf_mhz", "pw_us", "pri_us"]


def run(data: Path | None, quick: bool) -> None:
    sizes = (10, 1000 if quick else 10_000)
    with tempfile.TemporaryDirectory() as folder:
        small, large = (_seconds(Path(folder), entries) for entries in sizes)
    print_table(
        "Naming the 30 emitters of 10,000 crowded pulses, ms",
        ["", *(f"{entries:,} entries" for entries in sizes)],
        ([name, 1000 * small[name], 1000 * large[name]] for name in small),
    )


def _seconds(folder: Path, entries: int) -> dict[str, float]:
    capture, sheet, results = folder / "capture.parquet", folder / "sheet.csv", folder / "results"
    simulate("crowded", pulses=10_000).write_parquet(capture)
    result = pdwkit.analyze(capture)
    result.save(results, report=False)
    heard = np.array([[getattr(e, key) or 1 for key in _MATCHED] for e in result.emitters])
    # The emitters on the air come first, so that there is something to find.
    others = np.random.default_rng(0).uniform([1000, 0.3, 150], [12_000, 30, 3000], (entries, 3))
    known = np.vstack([heard, others])[:entries]
    names = [f"type {number}" for number in range(entries)]
    pl.DataFrame(known, _MATCHED).with_columns(name=pl.Series(names)).write_csv(sheet)

    path = folder / f"{entries}.pdwlib"
    (importing := command("library", "add", path, sheet))()
    library = load_library(path)
    return race(
        {
            "load_library": lambda: load_library(path),
            "Library.identify": lambda: library.identify(result.emitters, "carrier"),
            "scikit-learn's nearest neighbour, with no tolerances": lambda: (
                NearestNeighbors(n_neighbors=1).fit(np.log(known)).kneighbors(np.log(heard))
            ),
            "pdwkit analyze": command("analyze", capture),
            "pdwkit analyze --library": command("analyze", capture, "--library", path),
            "pdwkit library add, the sheet": importing,
            "pdwkit library add, one emitter": command(
                "library", "add", path, results, "--emitter", 0, "--name", "taught"
            ),
            "pdwkit library adapt": command("library", "adapt", path, results),
        },
        rounds=2,
    )
