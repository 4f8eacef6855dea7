from dataclasses import replace

import numpy as np
import pytest

from pdwkit.emitters import Emitter, Mode
from pdwkit.errors import PdwkitError
from pdwkit.identify.library import Library, load_library
from pdwkit.identify.sheets import sheet_entries
from pdwkit.identify.storage import Contents
from pdwkit.identify.teaching import adapt_to, teach

PLAIN = {
    "pulses": 500,
    "first_toa_us": 0.0,
    "last_toa_us": 5e5,
    "rf_mhz": 9410.0,
    "pw_us": 1.0,
    "pri_us": 1000.0,
    "pa_db": -40.0,
    "aoa_deg": 359.0,
    "rf_noise_mhz": 0.5,
    "pw_noise_us": 0.02,
    "rf_pattern": "fixed",
    "rf_confidence": 1.0,
    "pri_pattern": "stable",
    "pri_confidence": 1.0,
}


def radar(id=0, **changes):
    return Emitter(id=id, **PLAIN | changes)


def contents_of(emitters, **options):
    contents = Contents()
    teach(contents, emitters, "carrier", {e.id: f"type {e.id}" for e in emitters}, **options)
    return contents


def identity(taught, heard, kind="carrier", **options):
    return Library(contents_of(taught, **options)).identify([heard], kind)[0]


@pytest.mark.parametrize(
    "change",
    [
        {"aoa_deg": 120.0, "pa_db": -70.0},
        {"rf_mhz": 9412.0, "pw_us": 1.03, "pri_us": 1002.0},
        {"pw_us": 1.3, "pw_noise_us": 0.6, "pulses": 20},
        {"pri_us": None, "pri_pattern": "unknown"},
        {"pri_us": 3000.0, "lost_share": 0.8, "pri_confidence": 0.5},
        {"rf_mhz": None, "rf_pattern": "unknown"},
        {"pri_pattern": "stagger", "pri_confidence": 0.5},
    ],
)
def test_site_drift_and_poor_measurements_do_not_veto(change):
    found = identity([radar()], radar(**change))
    assert (found.status, found.candidates[0].name) == ("known", "type 0")


@pytest.mark.parametrize(
    ("change", "parameter"),
    [
        ({"rf_mhz": 9430.0}, "rf_mhz"),
        ({"pw_us": 1.2}, "pw_us"),
        ({"pri_us": 1020.0}, "pri_us"),
        ({"rf_pattern": "agile", "rf_range_mhz": (9360.0, 9460.0)}, "rf_mhz"),
        ({"pri_pattern": "jitter", "pri_range_us": (900.0, 1100.0)}, "pri_us"),
    ],
)
def test_one_clear_difference_is_unknown_even_with_a_single_entry(change, parameter):
    found = identity([radar()], radar(**change))
    assert (found.status, found.candidates) == ("unknown", ())
    assert parameter in found.nearest.disagrees and parameter not in found.nearest.agrees


def test_staggers_with_the_same_mean_and_ends_differ_by_their_levels():
    one = radar(pri_pattern="stagger", pri_levels_us=(800.0, 900.0, 1100.0, 1200.0))
    other = replace(one, pri_levels_us=(800.0, 980.0, 1020.0, 1200.0))
    assert identity([one], one).status == "known"
    assert identity([one], other).nearest.disagrees == ("pri_levels_us",)


def test_two_names_that_fit_are_ambiguous_and_two_modes_of_one_are_not():
    found = identity([radar(0), radar(1, rf_mhz=9411.0)], radar(rf_mhz=9410.8))
    assert (found.status, [c.name for c in found.candidates]) == ("ambiguous", ["type 1", "type 0"])
    rows = [{"name": "A", "mode": mode, "pw_us": 1, "pri_us": "900-1100"} for mode in "xy"]
    [found] = Library(Contents(sheet_entries(rows, "s"))).identify([radar()], "carrier")
    assert found.status == "known"


@pytest.mark.parametrize(
    "change",
    [
        {"rf_pattern": "agile", "rf_range_mhz": (9000.0, 9400.0)},
        {"pri_pattern": "jitter", "pri_range_us": (900.0, 1100.0)},
    ],
)
def test_a_swing_does_not_pass_for_a_sheets_steady_emitter(change):
    rows = [{"name": "A", "rf_mhz": "9380-9440", "pri_us": 1000, "pri_pattern": "stable"}]
    found = Library(Contents(sheet_entries(rows, "s"))).identify(
        [radar(), radar(**change)], "carrier"
    )
    assert [one.status for one in found] == ["known", "unknown"]


def test_one_parameter_of_three_names_nothing():
    assert identity([radar()], radar(rf_mhz=None, pri_us=None)).status == "ambiguous"


def test_carriers_and_offsets_are_never_compared():
    found = identity([radar()], radar(rf_mhz=-0.1), kind="offset")
    assert found.status == "known" and "rf_mhz" not in found.candidates[0].agrees


def test_bearing_counts_when_asked_for_and_wraps():
    assert identity([radar()], radar(aoa_deg=1.0), use=["aoa"]).status == "known"
    assert identity([radar()], radar(aoa_deg=30.0), use=["aoa"]).status == "unknown"


def test_every_mode_is_taught():
    modes = Mode(**PLAIN), Mode(**PLAIN | {"pulses": 200, "pri_us": 250.0})
    assert identity([radar(modes=modes)], radar(pri_us=250.0)).status == "known"
    assert (
        identity([radar(modes=modes)], radar(), modes={0: "search"}).candidates[0].mode == "search"
    )


@pytest.mark.parametrize(
    ("width", "interval", "pulses", "name"),
    [(1, 1428, 18, "FCC 0"), (3, 180, 25, "FCC 2"), (1, 333, 9, "FCC 6"), (25, 300, 20, "ETSI 4")],
)
def test_the_built_in_library_ranks_the_right_signal_first(width, interval, pulses, name):
    burst = radar(rf_mhz=5500.0, pw_us=width, pri_us=interval, pulses=pulses)
    assert load_library("dfs").identify([burst], "carrier")[0].candidates[0].name == name


@pytest.mark.parametrize(
    ("rf_mhz", "kind", "fits"),
    [(5300.0, "carrier", 1), (3600.0, "carrier", 1), (2.5, "offset", 1), (9410.0, "carrier", 0)],
)
def test_a_radar_in_another_band_is_no_test_signal(rf_mhz, kind, fits):
    burst = radar(rf_mhz=rf_mhz, pw_us=25.0, pri_us=300.0, pulses=20)
    [found] = load_library("dfs").identify([burst], kind)
    assert [each.name for each in found.candidates] == ["ETSI 4"] * fits
    if not fits:
        assert (found.nearest.name, found.nearest.disagrees) == ("ETSI 4", ("rf_mhz",))


def types(count, seed, first_id=0):
    values = np.random.default_rng(seed).uniform([9200, 0.5, 400], [9500, 4, 1200], (count, 3))
    return [
        radar(first_id + i, rf_mhz=rf, pw_us=pw, pri_us=pri)
        for i, (rf, pw, pri) in enumerate(values.tolist())
    ]


def shifted(emitters):
    return [
        replace(e, rf_mhz=e.rf_mhz + 70, pw_us=1.2 * e.pw_us + 0.2, pri_us=1.005 * e.pri_us)
        for e in emitters
    ]


def named(library, emitters):
    found = library.identify(emitters, "carrier")
    return [one.candidates[0].name if one.status == "known" else one.status for one in found]


@pytest.mark.parametrize(("on_air", "labels"), [(3, 3), (10, 3), (10, 1), (12, 0)])
def test_adapting_restores_names_and_leaves_the_entries_alone(on_air, labels):
    known = types(50, 0)
    contents, names = contents_of(known), [f"type {e.id}" for e in known]
    heard = shifted(known[:on_air] + types(20, 1, first_id=50))
    adapt_to(contents, "roof", heard, "carrier", dict(enumerate(names[:labels])))
    assert contents.entries == contents_of(known).entries
    assert named(Library(contents), heard)[:on_air] == names[:on_air]
    assert named(Library(contents), heard).count("unknown") >= 19
    assert named(Library(contents), shifted(known)) == names
    assert named(Library(contents), known) == names
    assert named(Library(contents, "none"), shifted(known)).count("unknown") > 40


@pytest.mark.parametrize("seed", range(1, 6))
def test_adapting_to_strangers_is_refused(seed):
    contents = contents_of(types(50, 0))
    with pytest.raises(PdwkitError, match="evidence is thin"):
        adapt_to(contents, "roof", types(30, seed), "carrier", {})
    assert not contents.receivers


def test_thin_evidence_asks_for_as_many_labels_as_it_lacks():
    known = types(4, 0)
    with pytest.raises(PdwkitError, match="Name 1 more with --label"):
        adapt_to(contents_of(known), "roof", shifted(known), "carrier", {})
    assert len(adapt_to(contents_of(known), "roof", shifted(known), "carrier", {0: "type 0"})) == 4


@pytest.mark.parametrize(
    ("taught", "heard", "words"), [(2, 7, "library 1 more.*--reference"), (7, 2, "3 emitters or")]
)
def test_thin_evidence_asks_for_no_label_that_cannot_be_given(taught, heard, words):
    known, labels = types(7, 0), {0: "type 0", 1: "type 1"}
    with pytest.raises(PdwkitError, match=words) as error:
        adapt_to(contents_of(known[:taught]), "roof", shifted(known[:heard]), "carrier", labels)
    assert "--label" not in str(error.value)


def test_a_wrong_label_is_named(caplog):
    known = types(50, 0)
    labels = {0: "type 0", 1: "type 1", 2: "type 30"}
    with pytest.raises(PdwkitError, match="2='type 30'"):
        adapt_to(contents_of(known), "roof", shifted(known[:3]), "carrier", labels)
    matched = adapt_to(contents_of(known), "roof", shifted(known[:12]), "carrier", labels)
    assert 2 not in matched and "2='type 30'" in caplog.text


@pytest.mark.parametrize("method", ["tradaboost", "em", "online", "online-tradaboost", "transfer"])
def test_each_learner_can_adapt(method):
    known = types(12, 0)
    contents = contents_of(known)
    adapt_to(
        contents, "roof", shifted(known), "carrier", {i: f"type {i}" for i in range(3)}, method
    )
    assert named(Library(contents), shifted(known)) == [f"type {i}" for i in range(12)]


@pytest.mark.parametrize(
    ("field", "unit", "swing", "part", "far"),
    [
        ("rf", "mhz", (9380.0, 9440.0), 9425.0, 9460.0),
        ("pri", "us", (900.0, 1100.0), 1070.0, 1400.0),
    ],
)
def test_part_of_a_cycle_fits_the_whole(field, unit, swing, part, far):
    sine = {f"{field}_pattern": "sine"}
    taught = [radar(**sine, **{f"{field}_range_{unit}": swing})]
    for mean, status in ((part, "known"), (far, "unknown")):
        heard = radar(pulses=30, **sine, **{f"{field}_{unit}": mean})
        assert identity(taught, heard).status == status


@pytest.mark.parametrize(("step", "status"), [(0.2, "known"), (50.0, "unknown")])
def test_levels_closer_than_a_clock_drifts_are_one_interval(step, status):
    heard = radar(pri_pattern="dwell_switch", pri_levels_us=(1000 - step, 1000 + step))
    assert identity([radar()], heard).status == status
