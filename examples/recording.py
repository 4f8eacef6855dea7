"""Write coast_1300M_2400k.cu8: the scene coast.toml, as `rtl_sdr` would record it."""

from pathlib import Path

import numpy as np

from pdwkit.simulate import load_scene, simulate
from pdwkit.simulate.iq import Burst, digitise, render

CENTRE_MHZ, RATE_MHZ = 1300.0, 2.4
NOISE_DBFS = -36.0

scene = load_scene(Path(__file__).with_name("coast.toml"))
bursts = [
    Burst(
        start=toa_us * RATE_MHZ,
        width=pw_us * RATE_MHZ,
        snr_db=pa_db - NOISE_DBFS,
        frequency=(rf_mhz - CENTRE_MHZ) / RATE_MHZ,
    )
    for toa_us, rf_mhz, pw_us, pa_db, *_ in simulate(scene, seed=1).iter_rows()
]
signal = render(bursts, round(scene.duration_s * RATE_MHZ * 1e6), np.random.default_rng(1))
Path("coast_1300M_2400k.cu8").write_bytes(digitise(signal, "u1", 10 ** (-NOISE_DBFS / 20)))
