"""Any input gives the right table or our own error."""

import csv
import io

import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pdwkit.errors import PdwkitError

SEEDED = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=120,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
TIME_UNITS = {"s": 1e6, "sec": 1e6, "ms": 1e3, "us": 1, "µs": 1, "ns": 1e-3}
# For each field: its names, and what each of its units is in ours.
FIELDS = [
    (["ToA", "Time", "Pulse Start Time", "arrival_time"], TIME_UNITS),
    (["CF", "Freq Mean", "Frequency", "RF"], {"Hz": 1e-6, "kHz": 1e-3, "MHz": 1, "GHz": 1e3}),
    (["PW", "Width", "PulseWidth"], TIME_UNITS),
    (["Top Level", "Amplitude", "PA"], {"dB": 1, "dBm": 1}),
    (["DOA", "AoA", "Bearing"], {"deg": 1, "rad": 180 / np.pi}),
]
TITLES = ["", "Survey 12", "# Time, Freq and more", "Date;2024-05-17", "Center Freq,9.4,GHz"]
SCRAPS = [
    *("toa_us", "time", "rf", "pw (s)", "sensor", "MHz", "s", "Operation", "^a.*$", "*"),
    *("1", "-2.5", "1,5", "1e999", "9" * 25, "nan", "inf", "1715938200.000000001", "1e-320"),
    *("2024-05-17T09:30:00", "12:00:00", ",", ",", ";", "\t", " ", '"', "#", "\n", "\n", "\r", "µ"),
]


@SEEDED
@given(st.data())
def test_any_mix_of_names_units_and_dialect(tmp_path, clean, read, data):
    def pick(options):
        return data.draw(st.sampled_from(list(options)))

    rows = pick([1, 2, 5, 60])
    separator = pick(",;\t|")
    mark = pick(".,") if separator == ";" else "."
    style = pick(["{} ({})", "{} [{}]", "{}_{}", "{}/{}", "below", "option", "unstated"])
    order = data.draw(st.permutations([0, *data.draw(st.sets(st.integers(1, 4), min_size=1))]))
    columns, options = [], []
    for index in order:
        name, unit = pick(FIELDS[index][0]), pick(FIELDS[index][1])
        cells = (clean[:rows, index] / FIELDS[index][1][unit]).to_list()
        head = (
            [style.format(name, unit)] if "{" in style else [name, unit][: 1 + (style == "below")]
        )
        head[0] = pick([str, str.upper, str.lower])(head[0])
        columns.append([*head, *(repr(cell).replace(".", mark) for cell in cells)])
        options += [f"{clean.columns[index]}={unit}"] * (style == "option")
    text = io.StringIO()
    text.writelines(
        f"{title}\n" for title in data.draw(st.lists(st.sampled_from(TITLES), max_size=3))
    )
    quoting = pick([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    csv.writer(text, delimiter=separator, quoting=quoting).writerows(zip(*columns, strict=True))
    (tmp_path / "a.csv").write_bytes(text.getvalue().encode(pick(["utf-8", "utf-8-sig", "utf-16"])))

    try:
        pulses, _ = read(tmp_path / "a.csv", unit=options)
    except PdwkitError as error:
        assert style == "unstated" and "has no unit" in str(error)
        return
    found = np.column_stack([pulses.toa_us, pulses.features])
    np.testing.assert_allclose(found[:, order], clean[:rows, order].to_numpy(), rtol=1e-9)


@SEEDED
@given(st.sampled_from(["", "toa_us,rf,pa\n", "time\n"]), st.lists(st.sampled_from(SCRAPS)))
def test_any_text_is_read_whole_or_refused_with_a_cause(tmp_path, read, start, scraps):
    (tmp_path / "a.csv").write_text(start + "".join(scraps), "utf-8")
    try:
        pulses, reading = read(tmp_path / "a.csv")
    except PdwkitError as error:
        assert error.__cause__ is None and str(error).isprintable()
        return
    assert len(pulses) + reading.rows_left_out == reading.rows
    assert np.isfinite(pulses.toa_us).all() and (np.diff(pulses.toa_us) >= 0).all()


@SEEDED
@given(
    st.sampled_from(["time", "toa_s", "toa_ns"]),
    st.sampled_from(["rf", "rf_ghz", "pw", "pa", "pa_v", "aoa"]),
    st.lists(st.tuples(st.floats() | st.none(), st.floats() | st.none()), max_size=6),
)
def test_any_numbers_are_read_whole_or_lack_a_unit(read, time, other, rows):
    try:
        pulses, reading = read({time: [row[0] for row in rows], other: [row[1] for row in rows]})
    except PdwkitError as error:
        assert "has no unit" in str(error)
        return
    assert len(pulses) + reading.rows_left_out == len(rows)
    assert np.isfinite(pulses.toa_us).all() and not np.isinf(pulses.features).any()
