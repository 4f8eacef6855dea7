"""Write monday.csv and tuesday.csv: the harbour, as two made-up instruments would export it.

The second instrument stands elsewhere, reads frequencies 14 MHz high and widths too long.
"""

from dataclasses import replace
from pathlib import Path

import polars as pl

from pdwkit.simulate import draw_emitters, simulate

SCENE = Path(__file__).with_name("harbour.toml")

monday = simulate(SCENE, seed=1).select(
    pl.int_range(1, pl.len() + 1).alias("No."),
    (pl.col("toa_us") / 1e3).round(7).alias("Trigger"),
    (pl.col("rf_mhz") / 1e3).round(7).alias("Carrier Freq."),
    (pl.col("pw_us") * 1e3).round(1).alias("Pulse Width"),
    pl.col("pa_db").alias("Top Level"),
    pl.col("aoa_deg").alias("Azimuth"),
)
header, rows = monday.write_csv(separator=";", decimal_comma=True).split("\n", 1)
Path("monday.csv").write_text(
    "Pulse analyser export\nSite;Mole head\nRef. Level;-20,0;dBm\nMeas. Time;8,0;s\n\n"
    f"{header}\n;ms;GHz;ns;dBm;°\n{rows}",
    encoding="cp1252",
    newline="\r\n",
)

moved = [replace(e, aoa_deg=e.aoa_deg + 40, pa_db=e.pa_db - 4) for e in draw_emitters(SCENE, 2)]
simulate(SCENE, seed=2, emitters=moved).select(
    (pl.col("toa_us") / 1e6).round(10).alias("TOA (sec)"),
    ((pl.col("rf_mhz") + 14) * 1e6).round().alias("Freq Mean (Hz)"),
    ((pl.col("pw_us") * 1.1 + 0.08) / 1e6).round(10).alias("Width (sec)"),
    pl.col("pa_db").alias("Peak Power (dBm)"),
    pl.col("aoa_deg").alias("Bearing (deg)"),
).write_csv("tuesday.csv")
