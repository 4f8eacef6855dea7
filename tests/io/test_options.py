import pytest

from pdwkit.errors import UsageError
from pdwkit.io.options import ReadOptions
from pdwkit.options import Options, from_keywords


@pytest.mark.parametrize("centre", ["433.92", "9400", 9.4, "24125", 77_000])
def test_a_centre_without_its_prefix_is_refused(centre):
    with pytest.raises(UsageError, match=r"--centre: .* 433\.92M"):
        ReadOptions(centre=centre)


@pytest.mark.parametrize(
    ("centre", "hz"), [("9.4G", 9.4e9), (433.92e6, 433.92e6), ("77.5k", 77_500), ("9400 Hz", 9400)]
)
def test_a_centre_that_is_plain_is_taken(centre, hz):
    assert ReadOptions(centre=centre).centre_hz == hz


@pytest.mark.parametrize(
    ("option", "key", "value"),
    [
        ("threshold", "rf_ghz", 0.1),
        ("threshold", "pw_ns", 900),
        ("column", "toa_ns", "Time"),
        ("unit", "rf_offset", "kHz"),
    ],
)
def test_a_field_with_another_unit_in_its_name_is_refused(option, key, value):
    with pytest.raises(UsageError, match=f"--{option}: '{key}' is not a field"):
        from_keywords({option: {key: value}})


def test_a_field_may_be_named_as_its_column_in_the_results():
    assert Options(threshold={"rf_mhz": 100, "PW_us": 0.9}).thresholds == {"rf": 100, "pw": 0.9}
