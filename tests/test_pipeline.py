"""`pdwkit.Pipeline`, against the simulator's truth and against itself under other chunking."""

from itertools import pairwise

import msgspec
import numpy as np
import polars as pl
import pytest

import pdwkit
from pdwkit.ahead import all_ready
from pdwkit.cli import main
from pdwkit.deinterleave import box_sorter
from pdwkit.events import FIRST_PROVISIONAL_ID
from pdwkit.live import order
from pdwkit.recognize import modes
from pdwkit.simulate import simulate
from tests.stored import stored_bytes

METHODS = [{"batch": 2000}, {"method": "box", "batch": 1000, "min_pulses": 16}]


def train(rf_mhz, pri_us, start_s=0.0, stop_s=10.0, pw_us=2.0):
    times = np.arange(start_s * 1e6, stop_s * 1e6, pri_us)
    rng = np.random.default_rng(int(rf_mhz))
    return pl.DataFrame(
        {
            "toa_us": times + rng.uniform(1, 1.05, len(times)),
            "rf_mhz": rf_mhz + rng.uniform(-0.4, 0.4, len(times)),
            "pw_us": pw_us + rng.uniform(-0.02, 0.02, len(times)),
            "label": int(rf_mhz),
        }
    )


def mixed(*trains):
    return pl.concat(trains).sort("toa_us")


def run(chunks, **options):
    pipeline = pdwkit.Pipeline(**options)
    return [event for chunk in chunks for event in pipeline.push(chunk)] + pipeline.finish()


def as_json(events):
    return [msgspec.json.encode(event, enc_hook=lambda array: array.tolist()) for event in events]


def of_kind(events, *kinds):
    return [event for event in events if event["event"] in kinds]


def final_labels(events):
    """Replay the events as a user would, checking that each row comes once and ids are known."""
    rows = np.concatenate([event["rows"] for event in of_kind(events, "labelled")])
    assert np.array_equal(np.sort(rows), np.arange(events[-1]["pulses"]))
    labels, alive, used = np.full(len(rows), -1), set(), set()
    for event in events[:-1]:
        if event["event"] == "labelled":
            assert set(event["emitters"].tolist()) <= alive | {-1}
            labels[event["rows"]] = event["emitters"]
            continue
        if event["event"] == "new":
            assert event["emitter"] not in used
            used.add(event["emitter"])
            alive.add(event["emitter"])
        assert {event["emitter"], event.get("into", event["emitter"])} <= alive
        if event["event"] == "split":
            labels[event["rows"]] = event["into"]
        elif event["event"] == "merged":
            labels[labels == event["emitter"]] = event["into"]
            alive.remove(event["emitter"])
    return labels


@pytest.fixture(scope="module")
def untidy():
    """A scene with blank times, late pulses, and a clock that starts again."""
    frame = simulate("modes", seed=3)[:9000].select(pl.exclude(pl.String))
    rng = np.random.default_rng(0)
    times = frame["toa_us"].to_numpy().copy()
    times[6000:] -= times[6000]
    times[rng.choice(np.arange(1, 9000), 20)] = np.nan
    times[rng.choice(np.arange(4000, 5000), 10)] -= 120_000
    places = np.argsort(np.arange(9000) + rng.uniform(0, 20, 9000) * (np.arange(9000) < 3000))
    return frame.with_columns(toa_us=times)[places]


@pytest.mark.parametrize("options", METHODS)
def test_events_do_not_depend_on_chunking(untidy, options):
    whole = run([untidy], **options)
    assert final_labels(whole).max() > 3
    assert whole[-1]["late"] and whole[-1]["clock_resets"] and whole[-1]["rows_left_out"]
    rng = np.random.default_rng(1)
    for cuts in ([1, 2, 2, 3, 2000, 8999], rng.integers(0, 9000, 5), rng.integers(0, 9000, 80)):
        edges = [0, *sorted(cuts), 9000]
        chunks = [untidy[start:stop] for start, stop in pairwise(edges)]
        assert as_json(run(chunks, **options)) == as_json(whole)


@pytest.mark.parametrize("options", METHODS)
def test_a_sorter_that_runs_ahead_changes_no_event(untidy, options, monkeypatch):
    in_step = run([untidy], **options)
    monkeypatch.setattr("pdwkit.pipeline._ROWS_WORTH_A_THREAD", 1)
    assert as_json(run(untidy.iter_slices(5000), **options)) == as_json(in_step)


def test_what_was_made_ahead_comes_before_an_error():
    taken = []
    with pytest.raises(ZeroDivisionError):
        for ready in all_ready((6 // number for number in (3, 2, 1, 0, 6)), 8):
            taken += ready
    assert taken == [2, 3, 6]


@pytest.mark.parametrize("options", METHODS)
def test_save_load_and_go_on_equals_an_unbroken_run(untidy, options, tmp_path):
    pipeline, events = pdwkit.Pipeline(**options), []
    for chunk in untidy.iter_slices(1234):
        pipeline.save(tmp_path / "state")
        pipeline = pdwkit.Pipeline.load(tmp_path / "state")
        events += pipeline.push(chunk)
    assert as_json(events + pipeline.finish()) == as_json(run([untidy], **options))


@pytest.mark.parametrize("options", METHODS)
def test_a_stream_sorts_as_a_file_does(options):
    frame = simulate("one_antenna", seed=2)[:12_000]
    events = run(frame.iter_slices(5000), **options)
    labels = final_labels(events)
    assert pdwkit.score(pdwkit.analyze(frame, **options).labels, labels).ari == 1
    assert all(each.pulses == (labels == each.id).sum() for each in events[-1]["emitters"])


def test_a_damaged_or_newer_state_is_refused(tmp_path):
    pdwkit.Pipeline().save(path := tmp_path / "state")
    data = path.read_bytes()
    for damaged, word in [
        (data[:-1], "damaged"),
        (data[:-20] + bytes([data[-20] ^ 1]) + data[-19:], "damaged"),
        (b"", "damaged"),
        (data.replace(b'"format":1', b'"format":2'), "format 2"),
    ]:
        path.write_bytes(damaged)
        with pytest.raises(pdwkit.PdwkitError, match=word):
            pdwkit.Pipeline.load(path)


@pytest.mark.parametrize("options", METHODS)
def test_an_emitter_comes_goes_and_returns_under_one_id(options):
    frame = mixed(train(3000, 1000, 0, 16), train(9400, 730, 2, 5), train(9400, 730, 11, 16))
    events = run(frame.iter_slices(3000), **options)
    (new,) = (e for e in of_kind(events, "new") if e["description"].rf_mhz > 9000)
    assert new["toa_us"] == pytest.approx(2e6, abs=2)
    assert (new["description"].pri_pattern, round(new["description"].pri_us)) == ("stable", 730)

    (lost,) = of_kind(events, "lost")
    assert (lost["emitter"], lost["toa_us"]) == (new["emitter"], pytest.approx(5e6, abs=730))
    later = events[next(i for i, event in enumerate(events) if event is lost) + 1 :]
    back = [event for event in later if event.get("emitter") == new["emitter"]]
    assert {event["event"] for event in back} == {"updated"}
    assert back[-1]["description"].pulses == (frame["label"] == 9400).sum()


def test_an_emitter_that_pauses_by_habit_is_not_lost_each_time():
    passes = [train(9400, 730, start, start + 0.05) for start in range(0, 50, 5)]
    events = run([mixed(train(3000, 2000, 0, 47), *passes)], **METHODS[1])
    assert len(of_kind(events, "new")) == 2
    assert len(of_kind(events, "lost")) <= 1


def test_each_change_of_mode_is_told_once():
    stays = [(500, 0, 6), (830, 6, 15), (500, 15, 21)]
    events = run([mixed(*(train(3000, *stay) for stay in stays))], **METHODS[1])
    changes = [(e["toa_us"], e["mode"].pri_us) for e in of_kind(events, "mode_changed")]
    assert np.array(changes) == pytest.approx(np.array([(6e6, 830), (15e6, 500)]), rel=1e-3)


def test_a_name_added_to_the_library_is_used_at_once(tmp_path, caplog):
    library = tmp_path / "library.json"

    def teach(name, rf_mhz, pri_us):
        pdwkit.analyze(train(rf_mhz, pri_us, 0, 1)).save(tmp_path / name, report=False)
        command = ["library", "add", library, tmp_path / name, "--emitter", "0", "--name", name]
        assert main(list(map(str, command))) == 0

    def names(events):
        return [event["identity"].candidates[0].name for event in of_kind(events, "identified")]

    teach("Tower", 3000, 1000)
    chunks = mixed(train(3000, 1000), train(9400, 730)).iter_slices(8000)
    pipeline = pdwkit.Pipeline(library=library, batch=2000)
    assert names(pipeline.push(next(chunks))) == ["Tower"]
    teach("Ferry", 9400, 730)
    assert names(pipeline.push(next(chunks)[:1])) == ["Ferry"]

    library.write_text("{")
    assert names(pipeline.finish()) == []
    assert "stays as last read" in caplog.text
    assert {emitter.identity.status for emitter in pipeline.emitters} == {"known"}


@pytest.mark.parametrize("options", METHODS)
def test_a_flush_tells_early_under_steady_ids_and_changes_no_other_event(options):
    frame = mixed(train(9400, 730, 0, 3), train(3000, 1000, 0.1, 3), train(1300, 610, 0.2, 3))
    pipeline, events = pdwkit.Pipeline(**options), []
    for number, chunk in enumerate(frame.iter_slices(150)):
        events += pipeline.push(chunk)
        if number < 8 or number % 16 == 0:
            events += pipeline.flush()
            assert pipeline.flush() == []
        if number == 5:
            assert len(of_kind(events, "new")) == 3
    events += pipeline.finish()

    firm = [event for event in events if not event.get("provisional")]
    assert as_json(firm) == as_json(run([frame], **options))
    final_labels(events)
    rf_mhz = {e["emitter"]: round(e["description"].rf_mhz, -1) for e in of_kind(events, "new")}
    guesses = {emitter for emitter in rf_mhz if emitter >= FIRST_PROVISIONAL_ID}
    assert len(guesses) == 3
    assert {event["emitter"] for event in of_kind(events, "merged")} == guesses
    assert all(rf_mhz[e["emitter"]] == rf_mhz[e["into"]] for e in of_kind(events, "merged"))


@pytest.mark.parametrize("options", METHODS)
def test_the_waiting_rows_are_the_unlabelled_ones_and_asking_changes_nothing(untidy, options):
    pipeline = pdwkit.Pipeline(**options)
    labelled = of_kind(pipeline.push(untidy[:5500]), "labelled")
    before = stored_bytes(pipeline.state)
    rows = np.concatenate([event["rows"] for event in labelled + pipeline.waiting()])
    assert (sorted(rows), stored_bytes(pipeline.state) == before) == (list(range(5500)), True)


def test_a_silent_source_loses_its_emitters_for_the_time_being():
    pipeline = pdwkit.Pipeline()
    pipeline.push(train(3000, 1000, 0, 0.1))
    (new,) = pipeline.flush()
    assert pipeline.flush(silent_s=1) == []
    assert [(e["event"], e["emitter"]) for e in pipeline.flush(3)] == [("lost", new["emitter"])]
    pipeline.push(train(3000, 1000, 4, 4.1))
    assert [(e["event"], e["emitter"]) for e in pipeline.flush()] == [("updated", new["emitter"])]


def test_pulses_are_reordered_within_the_window_and_counted_beyond_it():
    frame = mixed(train(3000, 1000), train(9400, 730))
    delays_us = np.random.default_rng(0).uniform(0, 99_000, len(frame))
    too_late = np.r_[5000:5300, 9000, 12_345]
    delays_us[too_late] = 2e6
    arrival = np.argsort(frame["toa_us"].to_numpy() + delays_us)
    events = run(frame[arrival].iter_slices(777), batch=2000)

    assert (events[-1]["late"], events[-1]["clock_resets"]) == (len(too_late), 0)
    assert sorted(arrival[final_labels(events) < 0]) == list(too_late)
    patient = run([frame[arrival]], batch=2000, reorder=2.5)
    assert patient[-1]["emitters"] == run([frame], batch=2000)[-1]["emitters"]


def test_a_time_far_ahead_costs_one_pulse():
    frame = train(3000, 1000)
    frame[4000, "toa_us"] = 4e12
    events = run([frame], batch=2000)
    assert np.flatnonzero(final_labels(events) < 0).tolist() == [4000]
    assert (events[-1]["clock_resets"], of_kind(events, "lost")) == (0, [])


@pytest.mark.parametrize("seconds", [0.434, 5.55])
def test_emitters_keep_their_ids_when_the_clock_resets(seconds, caplog):
    frame = mixed(train(3000, 1000, 0, seconds), train(9400, 730, 0, seconds))
    events = run([frame] * 3, batch=2000)
    assert (events[-1]["clock_resets"], events[-1]["late"]) == (2, 0)
    score = pdwkit.score(pl.concat([frame] * 3)["label"], final_labels(events))
    assert (score.recovered, score.reported) == (1, 1)
    assert f"went back at row {len(frame) + 1:,}" in caplog.text


@pytest.mark.parametrize("cycle_us", [20_000, 23_456, 54_321, 65_536, 154_321])
def test_a_clock_that_keeps_restarting_within_the_window(cycle_us):
    frame = mixed(train(3000, 1000, 0, 4), train(9400, 730, 0, 4))
    summary = run(frame.with_columns(pl.col("toa_us") % cycle_us).iter_slices(999), batch=2000)[-1]
    found = sorted((each.pri_pattern, round(each.pri_us or 0)) for each in summary["emitters"])
    assert (found, summary["late"]) == ([("stable", 730), ("stable", 1000)], 0)
    assert (summary["clock_resets"] == 0) == (cycle_us in (20_000, 65_536))


def test_resets_that_keep_coming_are_no_scan():
    frame = mixed(train(3000, 1000, 0, 12), train(9400, 730, 0, 12))
    summary = run([frame.with_columns(pl.col("toa_us") % 731_234.5)])[-1]
    assert summary["clock_resets"] == 16
    assert [each.scan_period_us for each in summary["emitters"]] == [None, None]
    assert summary["emitters"][0].last_toa_us == pytest.approx(12e6, rel=0.002)


def test_the_window_shrinks_rather_than_hold_without_end(monkeypatch):
    monkeypatch.setattr(order, "MAX_HELD_PULSES", 1000)
    pipeline = pdwkit.Pipeline(reorder=1e6, batch=1000)
    labelled = of_kind(pipeline.push(train(3000, 1000)), "labelled")
    assert sum(len(event["rows"]) for event in labelled) >= 8000


def test_each_receiver_has_its_own_clock_and_ids():
    north = mixed(train(3000, 1000, 0, 3), train(9400, 730, 0, 3)).with_columns(site=pl.lit("N"))
    south = north.with_columns(pl.col("toa_us") + 9e7, pl.col("label") + 1, site=pl.lit("S"))
    frame = pl.concat([each.with_row_index() for each in (north, south)]).sort("index")
    events = run(frame.iter_slices(999), sensor="site", batch=2000)
    assert pdwkit.score(frame["label"], final_labels(events)).ari == 1
    assert sorted(emitter.sensor for emitter in events[-1]["emitters"]) == ["N", "N", "S", "S"]
    assert as_json(run([frame], sensor="site", batch=2000)) == as_json(events)


def test_a_chunk_with_too_many_receivers_changes_nothing():
    pipeline = pdwkit.Pipeline(sensor="site")
    pipeline.push({"toa_us": np.arange(64), "site": np.arange(64)})
    with pytest.raises(pdwkit.PdwkitError, match="over 64 receivers"):
        pipeline.push({"toa_us": [64, 65], "site": [3, 64]})
    assert (pipeline.reading.rows, len(pipeline.state.lanes)) == (64, 64)


def test_each_batch_is_sorted_as_soon_as_the_window_has_passed():
    pipeline = pdwkit.Pipeline(method="box", batch=500, reorder=1.2)
    chunks = train(3000, 1000).iter_slices(500)
    counts = [len(of_kind(pipeline.push(chunk), "labelled")) for chunk in chunks]
    assert counts[10:] == [1] * 10


def test_a_renewal_studies_only_the_pulses_that_have_changed(monkeypatch):
    pipeline = pdwkit.Pipeline(**METHODS[1])
    pipeline.push(mixed(train(3000, 500, 0, 6), train(3000, 830, 6, 15)))
    (before,) = pipeline.emitters
    studied, describe_runs = [], modes.describe_runs

    def spy(runs, *more):
        studied.extend(runs)
        return describe_runs(runs, *more)

    monkeypatch.setattr(modes, "describe_runs", spy)
    pipeline.push(train(3000, 830, 15, 17))
    (after,) = pipeline.emitters
    assert (len(after.modes), after.pulses > before.pulses, len(studied)) == (2, True, 0)


def test_what_the_sorter_forgets_is_forgotten(monkeypatch):
    monkeypatch.setattr(box_sorter, "MAX_TRACKS", 4)
    pipeline, events, sizes = pdwkit.Pipeline(method="box", batch=100), [], []
    for number in range(48):
        events += pipeline.push(train(1000 + 300 * number, 1000, number / 5, (number + 1) / 5))
        sizes.append(len(stored_bytes(pipeline.state)))
    assert max(sizes[32:]) < 1.05 * max(sizes[8:24])
    remembered = {emitter.id for emitter in pipeline.emitters}
    assert len(remembered) <= 8
    born, lost = ({e["emitter"] for e in of_kind(events, kind)} for kind in ("new", "lost"))
    assert born - lost == remembered


def test_an_empty_stream_has_a_summary_and_a_finished_one_takes_no_more():
    pipeline = pdwkit.Pipeline()
    assert pipeline.flush() == []
    (summary,) = pipeline.finish()
    assert (summary["pulses"], summary["emitters"]) == (0, ())
    with pytest.raises(pdwkit.PdwkitError, match="finished"):
        pipeline.push({"toa_us": [1.0]})


@pytest.mark.parametrize(("rf_mhz", "status"), [(9410, "unknown"), (5600, "ambiguous")])
def test_the_built_in_library_keeps_to_its_bands(rf_mhz, status):
    table = {"toa_us": np.arange(200) * 1428.0, "rf_mhz": [rf_mhz] * 200, "pw_us": [1.0] * 200}
    pipeline = pdwkit.Pipeline(library="dfs")
    pipeline.push(table)
    pipeline.finish()
    emitters = [*pdwkit.analyze(table, library="dfs").emitters, *pipeline.emitters]
    assert [each.identity.status for each in emitters] == [status] * 2
