"""One recording in each form that it can take, through the command and through Python."""

import io
import json
import signal
import subprocess
import sys
import tarfile
import wave
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import sigmf
import soundfile

import pdwkit
from pdwkit.cli import main
from pdwkit.io.iq import settings_in_name
from pdwkit.io.iq_pulses import extract_pulses, read_recording
from pdwkit.io.options import ReadOptions
from pdwkit.simulate.iq import Burst, digitise, render

BURSTS = [Burst(1000 + 2500 * n, 100, 25, -0.2) for n in range(12)]
SIGNAL = render(BURSTS, 32_000, np.random.default_rng(1))
RAW = {"cu8": "u1", "cs8": "i1", "cs16": "<i2", "cf32": "<f4"}
CU8 = digitise(SIGNAL, "u1", 40)
CS16 = digitise(SIGNAL, "<i2", 40)
STEREO = SIGNAL.view(np.float32).reshape(-1, 2) / 40


def assert_right(table, centre_mhz=433.92):
    """The recording is at 250 kS/s, and its pulses are 7 dB under full scale."""
    assert table["toa_us"].to_list() == pytest.approx([4 * b.start for b in BURSTS], abs=2)
    assert table["pw_us"].to_list() == pytest.approx([400] * 12, abs=4)
    assert table["rf_mhz"].to_list() == pytest.approx([centre_mhz - 0.05] * 12, abs=1e-4)
    assert table["pa_db"].to_list() == pytest.approx([-7.04] * 12, abs=0.3)


def save(path, data):
    path.write_bytes(data)
    return path


def save_sigmf(folder, data=CS16, captures=({"core:frequency": 433.92e6},), **about):
    about = {"datatype": "ci16_le", "sample_rate": 250e3, "version": "1.2.0"} | about
    meta = {"global": {f"core:{key}": value for key, value in about.items()}, "captures": captures}
    save(folder / about.get("dataset", "a.sigmf-data"), data)
    return save(folder / "a.sigmf-meta", json.dumps(meta).encode())


def refusal(capsys, *arguments, status=1):
    assert main(["extract", *map(str, arguments)]) == status
    return capsys.readouterr().err.splitlines()[-1]


@pytest.mark.parametrize("format", RAW)
def test_raw_samples_by_name_and_by_option(tmp_path, format):
    data = digitise(SIGNAL, RAW[format], 40)
    assert_right(extract_pulses(save(tmp_path / f"g001_433.92M_250k.{format.upper()}", data)))
    assert_right(extract_pulses(io.BytesIO(data), format=format, rate=250e3), centre_mhz=0)
    misnamed = save(tmp_path / "x_868M_1000k.cu8", data)
    assert_right(extract_pulses(misnamed, format=format, rate="250k", centre="433.92 MHz"))


def test_an_array_of_either_precision():
    assert_right(extract_pulses(SIGNAL / 40, rate="250k"), centre_mhz=0)
    assert_right(extract_pulses(SIGNAL.astype(complex) / 40, rate="250k", centre=433.92e6))


@pytest.mark.parametrize(
    ("name", "centres", "rates"),
    [
        ("g001_868.3M_1024k.cu8", {868.3e6}, {1024e3}),
        ("radar-2.8GHz-20Msps.cs16", {2.8e9}, {20e6}),
        ("x 433,92M 250K.cu8", {433.92e6}, {250e3}),
        ("HackRF-20240101_120000-433_920MHz-2MSps-2MHz.complex16s", {433.92e6, 2e6}, {2e6}),
        ("SDRSharp_20240101_120000Z_433920000Hz_IQ.wav", {433.92e6}, set()),
        ("gqrx_20240101_120000_433920000_1800000_fc.raw", {433.92e6}, {1.8e6}),
        ("mast_10m_run2k_0M.cu8", set(), set()),
    ],
)
def test_settings_in_a_name(name, centres, rates):
    assert settings_in_name(Path(name)) == (centres, rates)


@pytest.mark.parametrize("container", ["WAV", "WAVEX", "RF64", "W64"])
@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT"])
def test_wav(tmp_path, container, subtype):
    path = tmp_path / "baseband_433920000Hz_12-00-00.wav"
    soundfile.write(path, STEREO, 250_000, subtype, format=container)
    assert_right(extract_pulses(path))


@pytest.mark.parametrize("length", [b"\0\0\0\0", b"\xff\xff\xff\xff"])
def test_wav_that_was_never_closed_under_another_name(tmp_path, length):
    with wave.open(str(tmp_path / "a.wav"), "wb") as file:
        file.setparams((2, 2, 250_000, 0, "NONE", ""))
        file.writeframes(CS16)
    data = (tmp_path / "a.wav").read_bytes()
    assert_right(extract_pulses(save(tmp_path / "a.iq", data[:40] + length + data[44:-1])), 0)


@pytest.mark.parametrize("name", ["a.sigmf-meta", "a.sigmf-data", "b.sigmf"])
def test_sigmf_as_its_own_library_writes_it(tmp_path, name):
    about = {"core:datatype": "ci16_le", "core:sample_rate": 250e3}
    recording = sigmf.SigMFFile(data_file=save(tmp_path / "a.sigmf-data", CS16), global_info=about)
    start = {"core:frequency": 433.92e6, "core:datetime": "2024-01-01T00:00:00.123456789Z"}
    recording.add_capture(0, start)
    recording.tofile(tmp_path / "a.sigmf-meta")
    recording.archive(tmp_path / "b.sigmf")
    table = read_recording(tmp_path / name, ReadOptions())
    assert_right(table.frame)
    assert (table.time_zero_ns, table.frequency_kind) == (1704067200_123456789, "carrier")


@pytest.mark.parametrize(("datatype", "dtype"), [("cf64_be", ">f8"), ("cu16_le", "<u2")])
def test_sigmf_with_headers_between_its_samples(tmp_path, datatype, dtype):
    data = digitise(SIGNAL, dtype, 40)
    half = len(data) // 2
    captures = [
        {"core:sample_start": 700, "core:header_bytes": 3, "core:frequency": 433.92e6},
        {"core:sample_start": 16_700, "core:header_bytes": 5},
    ]
    data = b"abc" + data[:half] + b"defgh" + data[half:] + b"\x7f" * 999
    more = {"datatype": datatype, "dataset": "b.dat", "trailing_bytes": 999, "offset": 700}
    table = extract_pulses(save_sigmf(tmp_path, data, captures, **more))
    assert_right(table)
    assert table["sample_start"][0] == pytest.approx(1700, abs=1)


@pytest.mark.parametrize(
    "gap", [{"core:global_index": 266_050}, {"core:datetime": "2024-01-01T01:00:01.0642+01:00"}]
)
def test_sigmf_that_pauses_and_retunes(tmp_path, gap):
    captures = [
        {"core:frequency": 433e6, "core:datetime": "2024-01-01T00:00:00"},
        {"core:sample_start": 16_050, "core:frequency": 868e6} | gap,
    ]
    table = extract_pulses(save_sigmf(tmp_path, captures=captures))
    assert table["rf_mhz"].to_list() == pytest.approx([432.95] * 7 + [867.95] * 5, abs=1e-4)
    times = [4 * b.start + 1e6 * (n > 6) for n, b in enumerate(BURSTS)]
    assert table["toa_us"].to_list() == pytest.approx(times, abs=2)
    assert table["pw_us"].is_null().to_list() == [n == 6 for n in range(12)]


def test_the_samples_and_their_description_can_be_had_again(tmp_path):
    soundfile.write(tmp_path / "a.wav", STEREO, 250_000, "PCM_24")
    for path in (tmp_path / "a.wav", save(tmp_path / "b_250k.cs16", CS16)):
        table = read_recording(path, ReadOptions(centre="433.92M"))
        save(tmp_path / "c.sigmf-meta", json.dumps(table.sigmf).encode())
        assert_right(extract_pulses(save(tmp_path / "c.sigmf-data", b"".join(table.samples()))))


def test_the_command_writes_a_table_or_prints_it(tmp_path, capsys):
    path = str(save(tmp_path / "g_433.92M_250k.cu8", CU8 + b"\x80"))
    assert main(["extract", path, "--out", str(tmp_path / "new" / "a.parquet")]) == 0
    assert_right(pl.read_parquet(tmp_path / "new" / "a.parquet"))
    assert main(["extract", path]) == 0
    printed = capsys.readouterr()
    assert_right(pl.read_csv(printed.out.encode()))
    assert "cu8 at 250 kS/s around 433.92 MHz" in printed.err
    assert "last sample is cut off" in printed.err


@pytest.mark.parametrize("format", ["cs16", "wav"])
def test_a_pipe(tmp_path, format):
    soundfile.write(tmp_path / "a.wav", STEREO, 250_000, "PCM_16")
    data = CS16 if format == "cs16" else (tmp_path / "a.wav").read_bytes()
    command = [sys.executable, "-m", "pdwkit", "extract", "-", "--format", format, "--rate", "250k"]
    done = subprocess.run(command, input=data, capture_output=True, check=True)
    assert_right(pl.read_csv(done.stdout), centre_mhz=0)


def test_ctrl_c_on_a_live_pipe_keeps_the_pulses():
    command = [sys.executable, "-m", "pdwkit", "extract", "-", "--format", "cu8", "--rate", "250k"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        # This is more than a pipe holds, so the command is reading by the time that it is written.
        process.stdin.write(CU8 + CU8[:1800] * 200)
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        process.stdin.close()  # Ctrl-C stops the receiver too
        assert_right(pl.read_csv(process.stdout.read()), centre_mhz=0)
    assert process.returncode == 0


def test_wav_in_memory_and_past_its_stated_length(tmp_path):
    file = io.BytesIO()
    soundfile.write(file, STEREO[:900], 250_000, "PCM_16", format="WAV")
    data = file.getvalue() + CS16[3600:] + CS16[:3600] * 300
    assert_right(extract_pulses(save(tmp_path / "a.wav", data)), centre_mhz=0)
    file = io.BytesIO()
    soundfile.write(file, STEREO, 250_000, "PCM_16", format="WAV")
    assert_right(extract_pulses(io.BytesIO(file.getvalue()), format="wav"), centre_mhz=0)


def test_analyze_takes_a_recording(tmp_path):
    bursts = [Burst(500 + 1000 * n, 100, 25, -0.2) for n in range(200)]
    data = digitise(render(bursts, 201_000, np.random.default_rng(2)), "u1", 40)
    (emitter,) = pdwkit.analyze(save(tmp_path / "a_433.92M_250k.cu8", data)).emitters
    assert (emitter.pulses, emitter.pri_pattern) == (200, "stable")
    assert (emitter.rf_mhz, emitter.pri_us) == pytest.approx((433.87, 4000), abs=0.01)


def test_noise_alone_gives_an_empty_table(tmp_path, capsys):
    assert main(["extract", str(save(tmp_path / "a_250k.cu8", CU8[:1800]))]) == 0
    assert capsys.readouterr().out.count("\n") == 1


@pytest.mark.parametrize(("data", "format"), [("cs8", "cu8"), ("cu8", "cs8"), ("cu8", "cf32")])
def test_the_wrong_format_is_refused(tmp_path, capsys, data, format):
    path = save(tmp_path / f"a_250k.{format}", digitise(SIGNAL, RAW[data], 40))
    assert "--format" in refusal(capsys, path)


@pytest.mark.parametrize(
    ("name", "data", "words"),
    [
        ("a.cu8", CU8, "--rate 2.4M"),
        ("a_250k.bin", CU8, "Add --format"),
        ("a_433M_868M_250k.cu8", CU8, "--centre 433M or --centre 868M"),
        ("a_250k.cu8", b"", "no samples"),
        ("a_250k.cs16", b"abc", "no samples"),
        ("a.wav", b"RIFF1234WAVE", "damaged"),
        ("a.sigmf", b"nonsense", "damaged"),
        ("a.sigmf-data", CS16, "needs a.sigmf-meta"),
        ("a.sigmf-meta", b'{"global": {}}', "core:datatype"),
        ("a.sigmf-meta", b'{"global": {"core:datatype": "cu8"}}', "needs a.sigmf-data"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_gets_one_line(tmp_path, capsys, name, data, words):
    assert words in refusal(capsys, save(tmp_path / name, data))


def test_what_is_not_iq_is_refused(tmp_path, capsys):
    soundfile.write(tmp_path / "a.wav", STEREO[:, 0], 48_000)
    assert "1 channel" in refusal(capsys, tmp_path / "a.wav")
    assert "not IQ" in refusal(capsys, save_sigmf(tmp_path, datatype="rf32_le"))
    assert "2 channels" in refusal(capsys, save_sigmf(tmp_path, num_channels=2))
    with tarfile.open(tmp_path / "a.sigmf", "w") as archive:
        archive.add(tmp_path / "a.wav")
    assert "0 recordings" in refusal(capsys, tmp_path / "a.sigmf")
    assert "cannot be read" in refusal(capsys, tmp_path / "none_250k.cu8")
    assert "433.92M" in refusal(capsys, save_sigmf(tmp_path), "--centre", "433.92", status=2)
    assert "cs16" in refusal(capsys, tmp_path / "a.wav", "--format", "mp3", status=2)


def test_a_bad_out_shows_before_the_samples_are_read(tmp_path, capsys):
    assert "extension" in refusal(capsys, "none.cu8", "--out", tmp_path / "a.foo", status=2)
    path = save(tmp_path / "a.csv", CU8)
    assert "itself" in refusal(capsys, path, "--format", "cu8", "--out", path, status=2)
    assert path.read_bytes() == CU8
