"""What the HTML report adds to a run, how large it is, and how fast it redraws."""

import shutil
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import pdwkit
from benchmarks.harness import print_table, race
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
        path = Path(name, "capture.parquet")
        rows = []
        for each, pulses in ((scene, 10_000), (large, 1_000_000 if quick else 10_000_000)):
            simulate(each, pulses=pulses).write_parquet(path, compression="snappy")
            if not rows:
                pdwkit.analyze(path)  # loads the compiled code
            # Pulses that are already sorted make the shortest run, and so the largest share.
            rows += [_time_run(path, group_by) for group_by in (None, "label")]
        header = ["pulses", "emitters", "sorted by", "run, s", "report, s", "adds", "MB"]
        print_table("What the report adds to analysing and saving", header, rows)
        print_table(
            "Redrawing every plot of the last page after a zoom",
            ["median, ms", "slowest, ms"],
            [_redraw_ms(path.with_name("report.html"))],
        )


def _time_run(path: Path, group_by: str | None) -> list[object]:
    start = time.perf_counter()
    result = pdwkit.analyze(path, group_by=group_by)
    analysis_s = time.perf_counter() - start
    saves = {
        str(report): partial(result.save, path.parent, report=report) for report in (False, True)
    }
    without_s, with_s = race(saves, rounds=2).values()
    run_s, report_s = analysis_s + without_s, with_s - without_s
    return [
        f"{len(result.labels):,}",
        len(result.emitters),
        group_by or "auto",
        run_s,
        report_s,
        f"{report_s / run_s:.0%}",
        path.with_name("report.html").stat().st_size / 1e6,
    ]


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
