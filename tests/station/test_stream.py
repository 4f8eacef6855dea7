"""`pdwkit stream` as a user runs it."""

import gzip
import json
import os
import random
import signal
import subprocess
import sys
import threading
import time
import tracemalloc
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import pdwkit
from pdwkit.cli import main
from pdwkit.events import labelled
from pdwkit.files import replacing
from pdwkit.io.tables import write_table
from pdwkit.live.stored import restore, store
from pdwkit.pulses import Pulses
from pdwkit.simulate import simulate
from pdwkit.simulate.iq import Burst, render
from pdwkit.station import intake
from pdwkit.station.pulse_log import PulseLog
from pdwkit.station.signals import stop_signals
from tests.station.running import PATIENCE_S, PULSES

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals")


def stream(capsys, *arguments):
    assert main(["stream", *map(str, arguments)]) == 0
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def pris(summary):
    return {each["id"]: round(each["pri_us"]) for each in summary["emitters"]}


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.parquet", "a.csv.gz"])
def test_a_file_gives_events_and_a_log_of_every_row(name, tmp_path, capsys):
    write_table(PULSES, tmp_path / name)
    options = ["--out", tmp_path / "log", "--batch", 500, "--log-rows", 1000]
    events = stream(capsys, tmp_path / name, *options)
    assert [event["event"] for event in events[:2]] == ["new", "new"]
    assert (events[-1]["pulses"], sorted(pris(events[-1]).values())) == (3000, [990, 1000])

    assert len(list((tmp_path / "log").glob("*.parquet"))) == 3
    log = pdwkit.read_log(tmp_path / "log").sort("row").collect()
    assert log.select(PULSES.columns).equals(PULSES)
    assert pdwkit.score(PULSES["rf_mhz"] > 5000, log["emitter"]).ari == 1
    assert main(["stream", str(tmp_path / name), *map(str, options)]) == 1
    assert "log of another stream" in capsys.readouterr().err


def test_the_log_is_read_with_its_merges_and_splits(tmp_path):
    log = PulseLog()
    for event in [
        labelled(Pulses.of(range(5)), np.array([0, 1, 1, 2, -1])),
        {"event": "split", "emitter": 1, "into": 3, "rows": np.array([2])},
        {"event": "merged", "emitter": 3, "into": 2},
        {"event": "merged", "emitter": 2, "into": 0},
    ]:
        log.add(event)
        log.close_file(tmp_path, 0)
    log.publish(tmp_path)
    assert pdwkit.read_log(tmp_path).collect()["emitter"].to_list() == [0, 1, 0, 0, -1]


def test_a_slow_pipe_is_flushed_and_a_restart_keeps_the_ids(start, tmp_path):
    options = ["-", "--checkpoint", tmp_path / "state", "--out", tmp_path / "log"]
    summaries = []
    step = pl.int_range(pl.len()).over(pl.col("rf_mhz") // 10)
    early, late = PULSES.filter(step < 200), PULSES.filter(step >= 1200)
    for number, data, pulses in [(signal.SIGINT, early, 200), (signal.SIGTERM, late, 500)]:
        running = start(*options)
        running.process.stdin.write(data.write_csv().encode())
        running.process.stdin.flush()
        assert running.heard(pulses)["provisional"]
        summaries.append(running.stop(number))
    assert [each["pulses"] for each in summaries] == [400, 1000]
    assert [sorted(pris(each)) for each in summaries] == [[0, 1], [0, 1]]
    assert len(pdwkit.read_log(tmp_path / "log").collect()) == 1000


def test_a_slow_source_is_in_the_log_and_can_be_named_before_a_batch_fills(start, tmp_path, capsys):
    running = start("-", "--out", log := tmp_path / "log", "--checkpoint-every", 0.1)
    running.process.stdin.write(PULSES[:400].write_csv().encode())
    running.process.stdin.flush()
    running.heard(200)

    def is_logged():
        return (
            any(log.glob("[!.]*.parquet")) and pdwkit.read_log(log).collect()["emitter"].min() > 0
        )

    wait_until(is_logged)
    wait_until(lambda: "stable" in (log / "emitters.json").read_text())
    running.process.kill()
    running.process.wait()
    logged = pdwkit.read_log(log).sort("row").collect()
    assert logged.select(PULSES.columns).equals(PULSES[:400])
    assert pdwkit.score(logged["rf_mhz"] > 5000, logged["emitter"]).ari == 1

    teach = ["library", "add", str(tmp_path / "a.json"), str(log), "--name", "Ferry", "--emitter"]
    assert (main([*teach, "0"]), main([*teach, "p0"])) == (1, 0)
    assert "provisional emitter, write p0" in capsys.readouterr().err
    assert main(["stream", "-", "--out", str(log)]) == 1
    assert "log of another stream" in capsys.readouterr().err


def test_an_emitter_can_be_named_once_seen_in_a_library_that_is_new(start, tmp_path):
    log, library = tmp_path / "log", tmp_path / "site.json"
    running = start("-", "--out", log, "--checkpoint-every", 1000, "--library", library)
    running.process.stdin.write(PULSES[:400].write_csv().encode())
    running.process.stdin.flush()
    running.line_with("no such library", "stderr")
    running.line_with('"new"')
    assert main(["library", "add", str(library), str(log), "--name=Ferry", "--emitter=p0"]) == 0
    assert json.loads(running.line_with("Ferry"))["event"] == "identified"


def test_a_checkpoint_keeps_a_header_that_waits_for_its_rows(tmp_path, capsys):
    path = tmp_path / "a.csv"
    rest = PULSES[1000:].select(rf_ghz=pl.col("rf_mhz") / 1000, toa_us="toa_us")
    for rows in (0, 1000, 2000):
        path.write_text(PULSES[:1000].write_csv() + rest[:rows].write_csv())
        stream(capsys, path, "--checkpoint", tmp_path / "state", "--out", tmp_path / "log")
    log = pdwkit.read_log(tmp_path / "log").sort("row").collect()
    np.testing.assert_allclose(log.select(PULSES.columns), PULSES, rtol=1e-12)


def test_a_state_is_stored_with_no_copy_of_it_in_memory(tmp_path):
    state = [np.full(20_000, number) for number in range(100)]
    tracemalloc.start()
    store(tmp_path / "a", "state", state)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < sum(each.nbytes for each in state) / 10
    np.testing.assert_array_equal(restore(tmp_path / "a", "state", list[np.ndarray]), state)


def test_a_closed_output_pipe_ends_the_stream_cleanly(tmp_path):
    command = [sys.executable, "-m", "pdwkit", "stream", "-", "--out", str(tmp_path)]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*command, "--flush", "0.1"], **pipes) as process:
        process.stdout.close()
        process.stdin.write(PULSES[:400].write_csv().encode())
        process.stdin.flush()
        assert process.wait(PATIENCE_S) == 0
        assert b"Error" not in process.stderr.read()
    assert len(pdwkit.read_log(tmp_path).collect()) == 400


@pytest.mark.parametrize("options", [[], ["--json"]], ids=["table", "json"])
def test_a_closed_terminal_loses_no_pulse(options, tmp_path):
    command = [sys.executable, "-m", "pdwkit", "stream", "-", "--out", str(tmp_path), *options]
    window, terminal = os.openpty()
    pipes = {"stdin": subprocess.PIPE, "stdout": terminal, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=os.environ | {"TERM": "xterm"}, **pipes) as process:
        os.close(terminal)
        process.stdin.write(PULSES[:400].write_csv().encode())
        process.stdin.flush()
        shown = b""
        while b"stable" not in shown:
            shown += os.read(window, 4096)
        os.close(window)
        process.send_signal(signal.SIGHUP)
        assert process.wait(PATIENCE_S) == 0, process.stderr.read()
    assert len(pdwkit.read_log(tmp_path).collect()) == 400


def test_nohup_keeps_its_meaning():
    usual = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        with stop_signals() as requests:
            signal.raise_signal(signal.SIGHUP)
    finally:
        signal.signal(signal.SIGHUP, usual)
    assert not requests


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a full device")
def test_a_full_disk_under_the_events_loses_no_pulse(tmp_path):
    command = [sys.executable, "-m", "pdwkit", "stream", "-", "--out", str(tmp_path)]
    with Path("/dev/full").open("wb") as full:
        data = PULSES[:400].write_csv().encode()
        done = subprocess.run(command, input=data, stdout=full, stderr=subprocess.PIPE, check=False)
    assert done.returncode == 1
    assert b"stdout: cannot be written" in done.stderr.splitlines()[-1]
    assert len(pdwkit.read_log(tmp_path).collect()) == 400


def test_a_growing_file_is_followed_through_its_rotation(start, tmp_path):
    text = PULSES[:400].write_csv()
    (path := tmp_path / "a.csv").write_text(text[:1000])
    running = start(path, "--follow")
    running.line_with('"new"')
    with path.open("a") as file:
        file.write(text[1000:])
    path.rename(tmp_path / "a.csv.1")
    PULSES[400:].write_csv(path)
    running.heard(1500)
    summary = running.stop()
    assert (summary["pulses"], summary["breaks"], summary["bad_lines"]) == (3000, 1, 0)


@pytest.mark.parametrize("way", ["renamed", "copied", "packed", "twice", "after the header"])
def test_rows_added_between_a_stop_and_a_rotation_are_read(way, tmp_path, capsys):
    path, header = tmp_path / "a.csv", PULSES[:0].write_csv()
    command = [path, "--checkpoint", tmp_path / "state", "--out", tmp_path / "log"]
    path.write_text(header if way == "after the header" else PULSES[:1000].write_csv())
    stream(capsys, *command)
    path.write_text(text := PULSES[:2000].write_csv())
    if way == "copied":
        (tmp_path / "a-20270104.csv").write_text(text)
    elif way == "packed":
        (tmp_path / "a.csv.1.gz").write_bytes(gzip.compress(text.encode()))
        path.unlink()
    else:
        path.rename(tmp_path / "a.csv.2")
    if way == "twice":
        PULSES[2000:2500].write_csv(tmp_path / "a.csv.1")
    PULSES[:50].write_csv(tmp_path / "another.csv")
    PULSES[2500 if way == "twice" else 2000 :].write_csv(path)

    summary = stream(capsys, *command)[-1]
    assert (summary["breaks"], summary["bad_lines"]) == (1 + (way == "twice"), 0)
    log = pdwkit.read_log(tmp_path / "log").sort("row").collect()
    assert log.select(PULSES.columns).equals(PULSES)


@pytest.mark.parametrize("cannot_wait", [False, True])
def test_a_fast_source_is_held_back_or_its_losses_counted(cannot_wait, monkeypatch):
    monkeypatch.setattr(intake, "MAX_BYTES", 1000)
    sent, stalled = [], threading.Event()

    def pieces(closed):
        for number in range(50):
            sent.append(number)
            if number == 10 and not cannot_wait:
                stalled.set()
            yield bytes(100)
        stalled.set()

    queued = intake.Intake(pieces, cannot_wait=cannot_wait)
    assert stalled.wait(PATIENCE_S)
    time.sleep(0.05)
    assert len(sent) == (50 if cannot_wait else 11)
    received = b"".join(iter(queued.take, None))
    assert (len(received), queued.dropped_messages) == ((1000, 40) if cannot_wait else (5000, 0))


def save_samples(path, pulses):
    bursts = [Burst(1000 + 2500 * number, 100, 25, frequency=0.2) for number in range(pulses)]
    samples = render(bursts, 2600 * pulses, np.random.default_rng(0)).view(np.float32)
    path.write_bytes((127.5 + 4 * samples).round().astype("u1").tobytes())
    return path


def test_samples_on_stdin_give_the_emitter(tmp_path, capsys, monkeypatch):
    with save_samples(tmp_path / "samples", 100).open() as file:
        monkeypatch.setattr(sys, "stdin", file)
        events = stream(capsys, "-", "--format", "cu8", "--rate", "250k", "--centre", "433.92M")
    (emitter,) = events[-1]["emitters"]
    assert (emitter["pulses"], round(emitter["pri_us"])) == (100, 10_000)
    assert emitter["rf_mhz"] == pytest.approx(433.97, abs=1e-3)


@pytest.mark.parametrize("pulses", [100, 255])
def test_samples_that_start_again_are_not_said_to_wrap(pulses, tmp_path, capsys, monkeypatch):
    options = ["--format", "cu8", "--rate", "250k", "--checkpoint", str(tmp_path / "state")]
    for _ in range(2):
        with save_samples(tmp_path / "samples", pulses).open() as file:
            monkeypatch.setattr(sys, "stdin", file)
            assert main(["stream", "-", *options]) == 0
    printed = capsys.readouterr()
    assert "wraps" not in printed.err
    summary = json.loads(printed.out.splitlines()[-1])
    assert (summary["clock_resets"], summary["late"]) == (1, 0)
    assert [each["pulses"] for each in summary["emitters"]] == [2 * pulses]


def test_a_terminal_gets_a_table(tmp_path, capsys, monkeypatch):
    PULSES.write_csv(tmp_path / "a.csv")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert main(["stream", str(tmp_path / "a.csv")]) == 0
    printed = capsys.readouterr().out
    assert "2 emitters in 3,000 pulses" in printed
    assert printed.count("stable") >= 2


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["missing.csv"], 1, "cannot be read"),
        (["udp://127.0.0.1:1"], 2, "tcp://HOST:PORT"),
        (["a.csv", "--listen"], 2, "needs an address"),
        (["-", "--format", "cu8"], 2, "--rate"),
        (["a.csv", "--reorder", "0"], 2, "--reorder"),
        (["a.csv", "--checkpoint", "a.csv"], 1, "left as it is"),
        (["a.csv", "--checkpoint", "a.csv/state"], 1, "cannot be written"),
        (["a.csv", "--checkpoint", "state", "--batch", "9"], 1, "was made with no --batch"),
        (["a.csv", "--column", "toa=Time"], 1, 'no column "Time"'),
    ],
)
def test_a_mistake_gets_one_line(arguments, status, words, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    PULSES[:2].write_csv("a.csv")
    stream(capsys, "a.csv", "--checkpoint", "state")
    assert main(["stream", *arguments]) == status
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line
    assert pl.read_csv("a.csv").equals(PULSES[:2])


def test_a_source_of_bad_lines_alone_is_a_failure(tmp_path, capsys):
    (path := tmp_path / "a.csv").write_text("toa_us,pa_db\n1,(44)\n2,(45)\n")
    assert main(["stream", str(path)]) == 1
    assert '"pa_db" is "(44)"' in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('// Site 4\n[{"toa_us":1},{"toa_us":2}]\n', "one JSON list"),
        ('# Site 4\n\n# roof\n[\n{"toa_us":1},\n{"toa_us":2}\n]\n', "one JSON list"),
        ('Site 4\n[{"toa_us":1},{"toa_us":2}]\n', "arrival time"),
        ("permission denied\n", "arrival time"),
        ('{"toa_us":1', "arrival time"),
        ("no", "arrival time"),
    ],
)
def test_text_that_is_no_table_is_a_failure(text, words, tmp_path, capsys):
    (path := tmp_path / "a.txt").write_text(text)
    assert main(["stream", str(path)]) == 1
    assert words in capsys.readouterr().err


@pytest.mark.parametrize("text", ["", "\n", "toa_us,rf_mhz\n"])
def test_a_source_with_no_pulse_is_no_failure(text, tmp_path, capsys):
    (path := tmp_path / "a.csv").write_text(text)
    assert stream(capsys, path)[-1]["pulses"] == 0


def test_killed_at_random_and_resumed_it_ends_as_an_unbroken_run(start, tmp_path, capsys):
    """benchmarks/kills.py does the same with more kills."""
    simulate("paper", seed=1, pulses=90_000).write_csv(path := tmp_path / "a.csv")
    options = [path, "--batch", 4000, "--log-rows", 9000, "--checkpoint-every", 0.001]
    unbroken = stream(capsys, *options, "--out", tmp_path / "whole")

    options += ["--out", tmp_path / "log", "--checkpoint", tmp_path / "state"]
    rng, data = random.Random(0), path.read_bytes()
    for third, number in enumerate((signal.SIGKILL, signal.SIGTERM, signal.SIGKILL), start=1):
        path.write_bytes(data[: len(data) * third // 3])
        files = len(list(tmp_path.glob("log/pulses-*")))
        running = start(*options, "--follow")
        while len(list(tmp_path.glob("log/pulses-*"))) == files:
            assert running.process.poll() is None
            time.sleep(0.005)
        if number == signal.SIGTERM:
            assert main(["stream", *map(str, options)]) == 1
            assert "another stream is using it" in capsys.readouterr().err
        time.sleep(rng.uniform(0, 0.05))
        running.process.send_signal(number)
        running.process.wait(PATIENCE_S)

    for _ in range(2):
        assert stream(capsys, *options)[-1] == unbroken[-1]
        logs = [pl.read_parquet(tmp_path / name / "*.parquet") for name in ("log", "whole")]
        assert logs[0].equals(logs[1])


def test_only_our_own_temporary_files_are_cleared_away(tmp_path, capsys):
    write_table(PULSES, tmp_path / "a.csv")
    theirs = [tmp_path / name for name in (".20240517-emitters.json", ".my-uncommitted-notes")]
    for path in theirs:
        path.touch()
    ours = []
    for name in ("emitters.json", ".uncommitted-00000009"):
        with replacing(tmp_path / name) as left:
            left.touch()
        ours.append((tmp_path / name).rename(left))
    stream(capsys, tmp_path / "a.csv", "--out", tmp_path)
    assert [path.exists() for path in theirs + ours] == [True, True, False, False]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("\ufeff" + PULSES.write_json(), []),
        ("\r\n" * 9 + "  " + PULSES.write_json(), []),
        (PULSES.write_json(), ["--format", "json"]),
        (PULSES.write_ndjson(), ["--format", "json"]),
    ],
    ids=["BOM", "blank lines", "list", "lines"],
)
def test_a_file_of_json_is_read_as_analyze_reads_it(text, options, tmp_path, capsys):
    (tmp_path / "a.json").write_text(text, encoding="utf-8")
    summary = stream(capsys, tmp_path / "a.json", *options)[-1]
    assert (summary["pulses"], sorted(pris(summary).values())) == (3000, [990, 1000])
