"""Pulses from IQ: how many are found, how well they are measured, and how fast beside rtl_433."""

import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import command, print_race, print_table, race
from pdwkit.io.iq_pulses import extract_pulses
from pdwkit.simulate.iq import Burst, digitise, render

_PIECE = 2_000_000
# rtl_433 reports pulses this long dependably; its shorter ones are mostly noise.
_LONG_US = 400


def run(data: Path | None, quick: bool) -> None:
    """Print detection and measurement on simulated pulses, then the comparisons with rtl_433."""
    rng = np.random.default_rng(0)
    real = sorted(data.glob("outside/iq/*.cu8")) if data else []
    cases = [(8, 15), (8, 12), (8, 10), (32, 15), (32, 8), (1000, 15), (1000, 5)]
    print_table(
        "Simulated pulses in white noise (errors are r.m.s., in samples and in cycles a sample)",
        ["samples", "SNR, dB", "sent", "found, %", "others", "arrival", "width", "frequency"],
        (
            _accuracy(rng, width, snr_db, 1_000_000 if quick else 5_000_000)
            for width, snr_db in cases
        ),
    )
    pieces = 5 if quick else 50
    false = sum(len(extract_pulses(render([], _PIECE, rng), rate=1e6)) for _ in range(pieces))
    print(f"False pulses in {pieces * _PIECE:,} samples of white noise: {false}\n")

    if not shutil.which("rtl_433"):
        print("rtl_433 is not installed, so there is nothing to compare with.")
        return
    if real:
        print_table(
            f"Real recordings: rtl_433's pulses over {_LONG_US} µs",
            ["file", "pulses", "found", "worst width, %", "worst frequency against an FFT, Hz"],
            map(_beside_rtl_433, real),
        )
    recordings = {"simulated, 1,000 pulses in a million samples": _traffic(rng)}
    if real:
        recordings["the real recordings, repeated"] = b"".join(path.read_bytes() for path in real)
    for title, piece in recordings.items():
        for size in (1_000_000, 20_000_000 if quick else 200_000_000):
            _race(title, piece, size)


def _accuracy(rng: np.random.Generator, width: int, snr_db: int, samples: int) -> list[object]:
    starts = np.arange(500, samples - 2 * width - 500, width + max(width, 200))
    starts = starts + rng.uniform(0, 8, len(starts))
    frequencies = rng.uniform(-0.45, 0.45, len(starts))
    bursts = map(
        Burst, starts, [width] * len(starts), [snr_db] * len(starts), frequencies, strict=True
    )
    found = extract_pulses(render(bursts, samples, rng), rate=1e6)
    pairs = _paired(pl.DataFrame({"at": starts, "rf": frequencies}), found, width / 2)
    errors = pairs["toa_us"] - pairs["at"], pairs["pw_us"] - width, pairs["rf_mhz"] - pairs["rf"]
    share = f"{100 * len(pairs) / len(starts):.2f}"
    spreads = (f"{(error**2).mean() ** 0.5:.2g}" for error in errors)
    return [width, snr_db, len(starts), share, len(found) - len(pairs), *spreads]


def _paired(truth: pl.DataFrame, found: pl.DataFrame, within_us: float) -> pl.DataFrame:
    return truth.join_asof(
        found, left_on="at", right_on="toa_us", strategy="nearest", tolerance=within_us
    ).drop_nulls("toa_us")


def _beside_rtl_433(path: Path) -> list[object]:
    theirs = pl.DataFrame(_their_pulses(path), ["at", "width"], orient="row")
    theirs = theirs.filter(pl.col("width") > _LONG_US)
    pairs = _paired(theirs, extract_pulses(path), _LONG_US / 4)
    samples = (np.fromfile(path, np.uint8) - 127.5).view(complex)
    bins_mhz = 433.92 + np.fft.fftfreq(2**16, 1 / 0.25)
    peaks_mhz = [
        bins_mhz[abs(np.fft.fft(samples[start : start + count], len(bins_mhz))).argmax()]
        for start, count in pairs.select("sample_start", "sample_count").rows()
    ]
    width = (pairs["pw_us"] / pairs["width"] - 1).abs().max()
    frequency = (pairs["rf_mhz"] - pl.Series(peaks_mhz)).abs().max()
    return [path.name, len(theirs), len(pairs), f"{100 * width:.1f}", round(1e6 * frequency)]


def _their_pulses(path: Path) -> Iterator[tuple[float, float]]:
    """Yield arrival and width in µs. The analyser prints a packet's time, the file its pulses."""
    with tempfile.TemporaryDirectory() as folder:
        listing = Path(folder, "pulses.ook")
        output = _rtl_433(path, "-A", "-w", listing)
        packets = listing.read_text().split(";end")
    starts = [line.split("@")[1] for line in output.splitlines() if line.startswith("Detected ")]
    for start, packet in zip(starts, packets, strict=False):
        at = float(start.rstrip("s")) * 1e6
        for line in packet.splitlines():
            if line[:1].isdigit():
                width, gap = map(float, line.split())
                yield at, width
                at += width + gap


def _rtl_433(path: Path, *options: str | Path) -> str:
    command = ["rtl_433", "-R", "0", "-r", path, *options]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return done.stdout + done.stderr


def _traffic(rng: np.random.Generator) -> bytes:
    """Return pulses of 8 to 200 samples at 15 to 30 dB, of which 1 in 50 overlap."""
    bursts = []
    for start in range(500, _PIECE - 1000, 1000):
        for delay in (0, 4)[: 1 + (rng.random() < 0.01)]:
            shape = rng.uniform([8, 15, -0.45], [200, 30, 0.45])
            bursts.append(Burst(start + delay, *shape))
    return digitise(render(bursts, _PIECE, rng), "u1", full_scale=40)


def _race(title: str, piece: bytes, size: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "race_433.92M_250k.cu8")
        with path.open("wb") as file:
            for start in range(0, size, len(piece)):
                file.write(piece[: size - start])
        seconds = race(
            {
                "extract_pulses": lambda: extract_pulses(path),
                "rtl_433 -R 0": lambda: _rtl_433(path),
                "pdwkit extract, with start-up and writing": command(
                    "extract", path, "--out", f"{folder}/a.parquet"
                ),
            }
        )
    print_race(f"{size // 10**6} MB of cu8: {title}", seconds, size // 2, "samples")
