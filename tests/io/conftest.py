import numpy as np
import polars as pl
import pytest

from pdwkit.io.capture import open_capture
from pdwkit.io.options import ReadOptions
from pdwkit.pulses import Pulses


@pytest.fixture
def clean():
    """Two emitters, in values that every format and unit can hold exactly enough."""
    rng = np.random.default_rng(1)
    label = rng.integers(0, 2, 60)
    return pl.DataFrame(
        {
            "toa_us": np.cumsum(rng.integers(4000, 90000, 60)) / 100,
            "rf_mhz": np.where(label, 9410, 3050) + rng.integers(-8, 8, 60) / 4,
            "pw_us": np.where(label, 1.25, 12.5),
            "pa_db": rng.integers(-240, -160, 60) / 4,
            "aoa_deg": np.where(label, 45.5, 310.0),
            "label": label,
        }
    )


@pytest.fixture
def read():
    def read(source, **options):
        capture = open_capture(source, ReadOptions(**options))
        return Pulses.join([Pulses.of(), *capture.batches()]), capture.reading

    return read


@pytest.fixture
def assert_clean(clean, read):
    def assert_clean(source, **options):
        pulses, reading = read(source, **options)
        assert (reading.rows, reading.rows_left_out) == (len(clean), 0)
        np.testing.assert_allclose(pulses.toa_us, clean["toa_us"], rtol=1e-7)
        np.testing.assert_allclose(pulses.features, clean[:, 1:5].to_numpy(), rtol=1e-7)

    return assert_clean
