"""What the HTML report adds to a run, how large it is, and how fast it redraws."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import pdwkit
from benchmarks.harness import print_race, print_table, race
from pdwkit.simulate import load_scene, simulate

# The time from a zoom to the frame in which every plot has been redrawn, in ms.
_ZOOM = """async () => {
    const times = [];
    for (let step = 0; step < 40; step++) {
        await new Promise((done) => requestAnimationFrame(done));
        const start = performance.now();
        document.getElementById(step % 8 < 4 ? "zoom-in" : "zoom-out").click();
        await new Promise((done) => requestAnimationFrame(done));
        times.push(performance.now() - start);
    }
    return times.sort((a, b) => a - b);
}"""


def run(data: Path | None, quick: bool) -> None:
    """Analyse a Parquet file and save the results, with the report and without."""
    scene = load_scene("crowded")
    large = replace(scene, emitters=(replace(scene.emitters[0], count=100),))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for frame in (
            simulate(scene, pulses=10_000),
            simulate(large, pulses=1_000_000 if quick else 10_000_000),
        ):
            frame.write_parquet(folder / "capture.parquet", compression="snappy")
            emitters = _time_runs(folder, len(frame))
        megabytes = (folder / "report.html").stat().st_size / 1e6
        print_table(
            "The large capture's page",
            ["emitters", "MB", "median redraw, ms", "slowest redraw, ms"],
            [[emitters, megabytes, *_redraw_ms(folder / "report.html")]],
        )


def _time_runs(folder: Path, pulses: int) -> int:
    counts = []

    def analyze(report: bool) -> None:
        result = pdwkit.analyze(folder / "capture.parquet")
        result.save(folder, report=report)
        counts.append(len(result.emitters))

    seconds = race({"no report": lambda: analyze(False), "report": lambda: analyze(True)})
    print_race(f"Analysing and saving {pulses:,} pulses", seconds, pulses)
    return counts[-1]


def _redraw_ms(path: Path) -> list[object]:
    if not (chromium := shutil.which("chromium")):
        return ["needs chromium"] * 2
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 1366, "height": 800})
        page.goto(path.as_uri())
        times = page.evaluate(_ZOOM)
    return [float(times[len(times) // 2]), float(times[-1])]
