import io
import sys
from dataclasses import replace
from html.parser import HTMLParser

import pytest
from rich.cells import cell_len

from pdwkit.emitters import Emitter
from pdwkit.identities import Candidate, Identity
from pdwkit.readings import Reading
from pdwkit.report.notebook import summary_html
from pdwkit.report.terminal import print_emitters
from pdwkit.report.words import sentence

NAME = "Harbour radar on the north pier, 港口雷达 [bold] <b>"
BARE = Emitter(id=0, pulses=9, first_toa_us=0, last_toa_us=1)
FULL = replace(
    BARE,
    id=112,
    pulses=1_234_567,
    rf_mhz=12_410.123,
    rf_pattern="triangular",
    pri_us=871.75,
    pri_pattern="dwell_switch",
    pri_levels_us=(812, 905, 760, 1010),
    pw_us=0.35,
    pa_db=-41.27,
    aoa_deg=359.1,
    lost_share=0.12,
    identity=Identity(status="known", candidates=(Candidate(name=NAME, mode="search", score=1),)),
)
READING = Reading(name="a.csv", rows=1_300_002, rows_left_out=2)


def test_piped_output_has_one_whole_line_an_emitter(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    print_emitters([FULL], READING)
    headline, _, header, row = capsys.readouterr().out.splitlines()
    assert headline == (
        "a.csv: 1 emitter in 1,300,000 pulses; 65,433 unassigned (5.0 %); 2 rows left out"
    )
    assert dict(zip(header.split()[:9], row.split(), strict=False)) == {
        "id": "112",
        "pulses": "1,234,567",
        "rf_mhz": "12410.1",
        "rf_pattern": "triangular",
        "pri_us": "871.75",
        "pri_pattern": "dwell_switch",
        "pw_us": "0.3500",
        "pa_db": "-41.3",
        "aoa_deg": "359.1",
    }
    assert row.endswith(f"{NAME} (search)  intervals 812, 905, 760, 1010 µs; 12 % lost")


def test_an_80_column_terminal_loses_nothing(capsys, monkeypatch):
    emitters = [FULL, replace(BARE, pri_us=20e6, pw_us=2500.0)]
    print_emitters(emitters, READING)
    piped = capsys.readouterr().out
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    print_emitters(emitters, READING)
    shown = capsys.readouterr().out
    assert max(map(cell_len, shown.splitlines()[1:])) <= 80
    assert [word for word in piped.split() if word not in shown] == ["details"]


def test_users_text_cannot_steer_or_break_the_terminal(monkeypatch):
    stdout = io.TextIOWrapper(io.BytesIO(), encoding="ascii")
    monkeypatch.setattr(sys, "stdout", stdout)
    print_emitters([replace(BARE, group="a\x1b[2J\nø")], Reading(rows=9))
    stdout.seek(0)
    assert stdout.read().splitlines()[-1].split()[:2] == ["0", r"a\x1b[2J\n\xf8"]


def test_a_slow_tag_near_the_centre_gets_readable_units(capsys):
    print_emitters([replace(BARE, rf_mhz=0.0040895, pri_us=4_998_748)], Reading(rows=9))
    header, row = map(str.split, capsys.readouterr().out.splitlines()[2:])
    cells = dict(zip(header, row, strict=True))
    assert (cells["rf_khz"], cells["pri_ms"]) == ("4.08950", "4998.7")


def test_no_emitters_give_an_empty_table(capsys):
    print_emitters([], Reading())
    headline, _, header = capsys.readouterr().out.splitlines()
    assert (headline, header.split()[:2]) == ("0 emitters in 0 pulses", ["id", "pulses"])


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({}, "Interval pattern unknown"),
        (
            {"pri_pattern": "stable", "pri_us": 1000, "rf_pattern": "fixed", "rf_mhz": -0.0041},
            "Stable interval 1 ms, fixed at -4.1 kHz",
        ),
        (
            {"pri_pattern": "stable", "pri_confidence": 0.57},
            "Stable interval, PRI pattern only 57 % sure",
        ),
        (
            {"pri_pattern": "jitter", "pri_us": 500, "pri_range_us": (450, 550)},
            "Interval 500 µs with jitter of ±10 %",
        ),
        (
            {"pri_pattern": "sine", "pri_range_us": (900, 1100), "pri_period_pulses": 24.46},
            "Interval on a sinusoid between 900 µs and 1.1 ms every 24.5 pulses",
        ),
        (
            {
                "pri_pattern": "stagger",
                "rf_mhz": 2,
                "rf_pattern": "hopping",
                "rf_levels_mhz": (1, 3),
            },
            "Stagger, hopping over 2 channels",
        ),
    ],
)
def test_sentences(values, expected):
    assert sentence(replace(BARE, **values)) == expected


def test_the_notebook_shows_names_as_typed():
    texts = []
    parser = HTMLParser()
    parser.handle_data = texts.append
    parser.feed(summary_html(READING, [FULL] * 101))
    assert texts.count(f"{NAME} (search)") == 100
