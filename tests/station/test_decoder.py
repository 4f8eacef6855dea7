"""Bytes in any pieces, as the pulses that a file of them would give."""

import io
import re

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

from pdwkit.errors import PdwkitError
from pdwkit.io.capture import open_capture
from pdwkit.io.chunks import ChunkReader
from pdwkit.io.options import ReadOptions
from pdwkit.pulses import Pulses
from pdwkit.station.decoder import Decoder
from tests.stored import restored, stored_bytes

FRAME = pl.DataFrame(
    {
        "toa_us": np.arange(1, 61) * 730.5,
        "rf_mhz": 9410 + np.arange(60) / 4,
        "note": ["a, b", "c", None] * 20,
        "pw_us": [1.0, None, 2.5] * 20,
    }
)
CSV, JSON = FRAME.write_csv(), FRAME.write_ndjson()
PLAIN = FRAME.select("toa_us", "rf_mhz")


def arrow(frame, rows=7):
    table, sink = frame.to_arrow(), io.BytesIO()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table, rows)
    return sink.getvalue()


def decode(*connections, size, options=ReadOptions()):  # noqa: B008
    """Feed each connection's bytes in pieces, storing and restoring the decoder between them."""
    decoder, reader, tables = Decoder.of(options, None, "s"), ChunkReader(options), []
    for number, data in enumerate(connections):
        if number:
            decoder.cut("s")
        data = data.encode() if isinstance(data, str) else data
        for start in range(0, len(data), size):
            tables += decoder.push(data[start : start + size], "s", options)
            decoder = restored(stored_bytes(decoder), Decoder)
    tables += decoder.finish("s", options)
    return Pulses.join([Pulses.of(), *map(reader.read, tables)]), decoder.bad_lines


def assert_same(pulses, source):
    (expected,) = open_capture(source).batches()
    np.testing.assert_array_equal(pulses.toa_us, expected.toa_us)
    np.testing.assert_array_equal(pulses.features, expected.features)


FORMS = {
    "csv": CSV,
    "no last line end": CSV.rstrip(),
    "windows": "\ufeff" + CSV.replace("\n", "\r\n"),
    "carriage returns": CSV.replace("\n", "\r"),
    "titles": "Site 4\n# started\n\n" + CSV + "# stopped\n\n",
    "decimal commas": FRAME.write_csv(separator=";", decimal_comma=True),
    "units below": "Time\tFreq\nms\tGHz\n"
    + (PLAIN / 1000).write_csv(None, include_header=False).replace(",", "\t"),
    "spaces": PLAIN.write_csv().replace(",", "   "),
    "unix time": "toa_s\n" + "".join(f"1700000000.{n * 730_001:09d}\n" for n in range(60)),
    "dates": "time,rf_mhz\n" + "".join(f"2024-05-17T09:30:{n:02d}.25,9410\n" for n in range(60)),
    "json": JSON,
    "json with keys left out": JSON.replace(',"pw_us":null', ""),
    "json in unix time": "".join(f'{{"toa_s":1700000000.{n * 730_001:09d}}}\n' for n in range(60)),
    "whole seconds first": "toa_s\n1700000000.5\n1700000000.75\n"
    + "".join(f"1700000001.{n * 730_001:09d}\n" for n in range(1, 60)),
    "arrow": arrow(FRAME),
    "arrow with a dictionary": arrow(FRAME.cast({"note": pl.Categorical})),
    "arrow from polars": FRAME.write_ipc_stream(None).getvalue(),
}


@pytest.mark.parametrize("size", [53, 10**6])
@pytest.mark.parametrize("form", FORMS)
def test_a_stream_reads_as_the_same_file_does(form, size, tmp_path):
    data = FORMS[form]
    (path := tmp_path / "a").write_bytes(data.encode() if isinstance(data, str) else data)
    pulses, bad_lines = decode(data, size=size)
    assert_same(pulses, path)
    assert bad_lines == 0


BAD = {
    CSV: [
        b"9,high,x,1",
        b"soon,1,x,1",
        b"12",
        b"1,2,3,4,5",
        b'1,"2,x,3',
        b"\xff\x00\xfe",
        b"1,2,x",
    ],
    JSON: [b'{"toa_us":1,"rf', b'{"toa_us":"soon"}', b"[1]", b"\xff\x00", b'{"toa_us":[1]}'],
}


@pytest.mark.parametrize("size", [50, 400, 10**6])
@pytest.mark.parametrize("text", BAD, ids=["csv", "json"])
def test_bad_lines_are_counted_and_cost_no_other(text, size, caplog):
    lines = text.encode().splitlines()
    for number, line in enumerate(BAD[text]):
        lines.insert(5 + 8 * number, line)
    pulses, bad_lines = decode(b"\n".join(lines), size=size)
    assert_same(pulses, FRAME)
    assert bad_lines == len(BAD[text])
    assert "a bad line was skipped" in caplog.text


@pytest.mark.parametrize("size", [16, 10**6])
def test_a_banner_before_json_lines_is_skipped(size):
    pulses, bad_lines = decode("Found 1 device\nTuned to 433\nReading\n" + JSON, size=size)
    assert_same(pulses, FRAME)
    assert bad_lines == 3


def test_a_greeting_does_not_settle_the_columns():
    pulses, bad_lines = decode('{"status":"ok"}\n' + JSON, size=16)
    assert_same(pulses, FRAME)
    assert bad_lines == 1


LATE = FRAME.with_columns(
    pl.when(pl.int_range(60) > 20).then(pl.col("rf_mhz")),
    aoa_deg=pl.when(pl.int_range(60) == 40).then(12.5),
)


@pytest.mark.parametrize("size", [16, 300, 10**6])
@pytest.mark.parametrize("as_null", [False, True])
@pytest.mark.parametrize("key", ["rf_mhz", "freq", "carrier_of_it"])
def test_a_key_is_used_from_its_first_value_on(key, as_null, size):
    text = LATE.rename({"rf_mhz": key}).write_ndjson()
    text = text if as_null else re.sub(r',"\w+":null', "", text)
    options = ReadOptions(column=[f"rf={key}"] * (key == "carrier_of_it"))
    pulses, bad_lines = decode(text, size=size, options=options)
    assert_same(pulses, LATE)
    assert bad_lines == 0


def test_frequencies_that_come_late_are_known_as_offsets():
    reader = ChunkReader(ReadOptions(centre="433.92M"))
    reader.read({"toa_s": [1700000000.5], "freq_khz": [None]})
    pulses = reader.read({"toa_s": [1700000009.5], "freq_khz": [-20.0]})
    assert (pulses.toa_us[0], pulses.features[0, 0]) == (9.5e6, pytest.approx(433.9))


def test_a_bad_line_does_not_cost_those_with_an_object_inside():
    lines = JSON.replace('"note"', '"extra":{"name":"a:b"},"note"').splitlines(keepends=True)
    pulses, bad_lines = decode("".join([*lines[:9], "oops\n", *lines[9:]]), size=10**6)
    assert_same(pulses, FRAME)
    assert bad_lines == 1


def test_a_line_without_end_is_not_held():
    head, tail = FRAME[:30].write_csv(), FRAME[30:].write_csv(include_header=False)
    pulses, bad_lines = decode(head + "9" * 3_000_000 + "\n" + tail, size=300_000)
    assert_same(pulses, FRAME)
    assert bad_lines == 1


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (FRAME[:30].write_csv() + "99,94", FRAME[30:].write_csv(include_header=False)),
        (FRAME[:30].write_csv(), FRAME[30:].select(FRAME.columns[::-1]).write_csv()),
        (FRAME[:30].write_ndjson() + '{"toa', FRAME[30:].write_ndjson()),
        (FRAME[:30].write_csv(), FRAME[30:].write_ndjson()),
        (arrow(FRAME[:35], 30)[:-20], arrow(FRAME[30:]) + arrow(FRAME[:0])),
    ],
    ids=["no header", "another header", "json", "csv then json", "arrow"],
)
def test_a_new_connection_starts_clean(first, second):
    assert_same(decode(first, second, size=200)[0], FRAME)


def test_columns_without_a_header_are_named_by_number():
    options = ReadOptions(column=["toa=1", "rf=2"], unit=["toa=us", "rf=MHz"])
    assert_same(decode(PLAIN.write_csv(include_header=False), size=9, options=options)[0], PLAIN)


def test_a_json_list_is_refused_by_name():
    with pytest.raises(PdwkitError, match="one JSON list"):
        decode("[\n" + JSON.replace("}\n", "},\n"), size=9)


@pytest.mark.parametrize("data", [b"PAR1" + bytes(50), np.random.default_rng(0).bytes(9000)])
def test_other_bytes_are_refused_with_the_formats_that_work(data):
    with pytest.raises(PdwkitError, match="--format and --rate"):
        decode(data, size=10**6)


EARLY, REST = FRAME[:10], FRAME[10:]
SWAPPED = REST.select("toa_us", "pw_us", "note", "rf_mhz")
IN_GHZ = REST.with_columns(pl.col("rf_mhz") / 1000).rename({"rf_mhz": "rf_ghz"})
IN_MS = REST.with_columns(pl.col("toa_us") / 1000).rename({"toa_us": "toa_ms"})


def with_units(frame, *units):
    return ",".join(["Time,Freq,note,Width\n" + units[0], *units[1:]]) + "\n" + rows_of(frame)


def rows_of(frame):
    return frame.write_csv(include_header=False)


CHANGES = {
    "the same": [EARLY.write_csv(), REST.write_csv()],
    "swapped": [EARLY.write_csv(), SWAPPED.write_csv()],
    "last two swapped": [EARLY.write_csv(), REST[:, [0, 1, 3, 2]].write_csv()],
    "and back": [EARLY.write_csv(), SWAPPED[:30].write_csv(), REST[30:].write_csv()],
    "another unit": [EARLY.write_csv(), IN_GHZ.write_csv()],
    "another unit of time": [EARLY.write_csv(), IN_MS.write_csv()],
    "one more column": [EARLY.write_csv(), REST.with_columns(x=1).write_csv()],
    "another separator": [EARLY.write_csv(), SWAPPED.write_csv(separator=";")],
    "byte order mark": [EARLY.write_csv(), "\ufeff" + SWAPPED.write_csv()],
    "after no rows": [FRAME[:0, ::-1].write_csv(), CSV],
    "no line end before": [EARLY.write_csv().rstrip(), SWAPPED.write_csv()],
    "units below": [
        with_units(EARLY, "us", "MHz", "", "us"),
        with_units(IN_GHZ, "us", "GHz", "", "us"),
    ],
    "arrow": [arrow(EARLY), arrow(SWAPPED[:9]), arrow(IN_GHZ[9:])],
}


@pytest.mark.parametrize("size", [7, 120, 10**6])
@pytest.mark.parametrize("change", CHANGES)
def test_a_new_header_holds_from_there_on(change, size):
    first, *others = CHANGES[change]
    pulses, bad_lines = decode(first + first[:0].join(others), size=size)
    (expected,) = open_capture(FRAME).batches()
    np.testing.assert_allclose(pulses.toa_us, expected.toa_us, rtol=1e-12)
    np.testing.assert_allclose(pulses.features, expected.features, rtol=1e-12)
    assert bad_lines == 0


def test_whole_lines_outlast_a_break():
    """ZeroMQ may tell of a sender's end after the next one has begun."""
    parts = (
        SWAPPED[:0].write_csv(),
        rows_of(SWAPPED[:9]),
        rows_of(SWAPPED[9]),
        rows_of(SWAPPED[10:]),
    )
    assert_same(decode(EARLY.write_csv(), *parts, size=10**6)[0], FRAME)


@pytest.mark.parametrize("size", [7, 10**6])
@pytest.mark.parametrize("remark", ["time and frequency locked", "time, frequency", "start"])
def test_a_remark_is_no_header(remark, size):
    pulses, bad_lines = decode(f"{EARLY.write_csv()}{remark}\n{rows_of(REST)}", size=size)
    assert_same(pulses, FRAME)
    assert bad_lines == 1


@pytest.mark.parametrize(
    ("rest", "unit", "words"),
    [
        (REST.drop("pw_us"), [], '"pw_us" is gone'),
        (IN_GHZ, ["rf=MHz"], "in GHz, and --unit says MHz"),
        (REST.rename({"rf_mhz": "freq_offset_khz"}), [], "holds offsets"),
    ],
)
def test_a_header_that_cannot_be_followed_is_refused(rest, unit, words):
    with pytest.raises(PdwkitError, match=words):
        decode(EARLY.write_csv() + rest.write_csv(), size=10**6, options=ReadOptions(unit=unit))


BOTH = REST.with_columns(IN_GHZ["rf_ghz"])
RENAMED = {
    "frequency": [EARLY, IN_GHZ],
    "time": [EARLY, IN_MS],
    "of the same rank": [EARLY.rename({"rf_mhz": "RF_MHZ "}), IN_GHZ],
    "and back": [EARLY, IN_GHZ[:20], REST[20:]],
    "at every line": [EARLY, *((IN_GHZ, IN_MS, REST)[row % 3][row] for row in range(len(REST)))],
    "with both for a while": [EARLY, BOTH[:20], IN_GHZ[20:]],
    "with the old one null": [EARLY, IN_GHZ.with_columns(rf_mhz=None)],
}


@pytest.mark.parametrize("size", [16, 300, 10**6])
@pytest.mark.parametrize("change", RENAMED)
def test_a_key_that_replaces_another_is_followed(change, size):
    pulses, bad_lines = decode("".join(part.write_ndjson() for part in RENAMED[change]), size=size)
    np.testing.assert_allclose(pulses.toa_us, FRAME["toa_us"], rtol=1e-12)
    np.testing.assert_allclose(pulses.features[:, :2], FRAME.select("rf_mhz", "pw_us"), rtol=1e-12)
    assert bad_lines == 0


@pytest.mark.parametrize("size", [16, 10**6])
def test_a_vaguer_key_beside_another_fills_no_blanks(size):
    frame = FRAME.with_columns(length_us=77.0)
    assert_same(decode(frame.write_ndjson(), size=size)[0], FRAME)


@pytest.mark.parametrize("size", [200, 10**6])
def test_a_key_that_gives_way_to_an_unknown_one_is_reported_once(size, caplog):
    decode(EARLY.write_ndjson() + REST.rename({"rf_mhz": "qrg"}).write_ndjson(), size=size)
    assert caplog.text.count('the new key "qrg"') == 1


def test_a_file_whose_key_changes_is_refused(tmp_path):
    (path := tmp_path / "a.jsonl").write_text(EARLY.write_ndjson() + IN_GHZ.write_ndjson())
    with pytest.raises(PdwkitError, match='"rf_mhz", and others "rf_ghz"'):
        open_capture(path)


def test_a_file_whose_header_changes_is_refused_at_that_line(tmp_path):
    frame = PLAIN.with_columns(pw_us=1.5, pa_db=-3)
    (path := tmp_path / "a.csv").write_text(frame.write_csv() + frame[:, [0, 1, 3, 2]].write_csv())
    with pytest.raises(PdwkitError, match="line 62"):
        list(open_capture(path).batches())


def test_a_stray_quote_above_many_rows_costs_its_own_line(tmp_path):
    frame = pl.DataFrame({"toa_us": np.arange(2000) * 1.5, "rf_mhz": 9410, "note": "x" * 90})
    (path := tmp_path / "a.csv").write_text(frame[:9].write_csv() + '1,"2,x\n' + rows_of(frame[9:]))
    pulses, bad_lines = decode(path.read_text(), size=10**6)
    assert_same(pulses, frame)
    assert bad_lines == 1
    with pytest.raises(PdwkitError, match="line 11"):
        list(open_capture(path).batches())


def test_the_first_five_bad_lines_are_each_shown(caplog):
    decode(CSV + "".join(f"bad{number}\n" for number in range(1, 8)), size=10**6)
    assert re.findall(r"bad(\d)", caplog.text) == list("12345")
