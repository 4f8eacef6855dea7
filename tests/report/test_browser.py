"""The page, driven in headless Chromium."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

import pdwkit
from pdwkit.emitters import Emitter
from pdwkit.identities import Candidate, Identity
from pdwkit.pulses import FEATURES, Pulses
from pdwkit.readings import Reading
from pdwkit.report.page import render_page
from pdwkit.simulate import draw_emitters, simulate

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="the report's browser tests need chromium")

HARBOUR = Path(__file__).parents[2] / "examples" / "harbour.toml"
HOSTILE = "</script><b>x"
DIMMED, INK = "dde1e7", "1b2430"


def scene_page(features=FEATURES, with_truth=False):
    """The truth of a small crowded scene, but for a merge of 0 with 1 and a miss of 2."""
    frame = simulate("crowded", 1, pulses=8000)
    truth = frame["label"].to_numpy()
    labels = np.where(truth == 1, 0, np.where(truth == 2, -1, truth))
    pulses = Pulses.of(frame["toa_us"], **{name: frame[name] for name in features})
    emitters = [
        Emitter(
            id=true.label,
            pulses=len(own),
            first_toa_us=float(own[0]),
            last_toa_us=float(own[-1]),
            pri_pattern="stable",
            pri_us=true.modes[0].pri.mean,
            rf_mhz=true.modes[0].rf.mean if features else None,
        )
        for true in draw_emitters("crowded", 1, pulses=8000)
        if len(own := pulses.toa_us[labels == true.label])
    ]
    candidate = Candidate(name=HOSTILE, mode=None, score=0.9, agrees=("pri",), disagrees=("pw",))
    emitters[1] = replace(emitters[1], identity=Identity(status="known", candidates=(candidate,)))
    reading = Reading(name="/home/someone/<!--<script>.csv", rows=len(frame), notes=(HOSTILE,))
    names = [None if n < 0 else f"<i>{n}" for n in truth] if with_truth else None
    return render_page(reading, emitters, [pulses], labels, truth=names)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def show(browser, tmp_path):
    """Open HTML as a file. Any console message, error or request of its own fails the test."""
    page, problems = browser.new_page(), []
    path = tmp_path / "report.html"
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", problems.append)
    page.on("request", lambda r: r.url == path.as_uri() or problems.append(r.url))

    def open_page(html):
        path.write_text(html, encoding="utf-8")
        page.goto(path.as_uri())
        return page

    yield open_page
    settle(page)
    page.close()
    assert problems == []


def settle(page):
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")


def pictures(page):
    settle(page)
    script = "all => Object.fromEntries(all.map(c => [c.ariaLabel, c.toDataURL()]))"
    return page.eval_on_selector_all("#plots canvas", script)


def changed(before, after):
    return {title for title in before if before[title] != after[title]}


def colours(page, title):
    """The colours within the frame of a plot."""
    settle(page)
    script = """c => {
        const pixels = c.getContext("2d").getImageData(65, 7, c.width - 80, c.height - 45).data;
        const opaque = [...new Set(new Uint32Array(pixels.buffer))].filter(p => p >>> 24 === 255);
        return opaque.map(p => p.toString(16).match(/../g).reverse().slice(0, 3).join(""));
    }"""
    return set(page.eval_on_selector(f"#plots canvas[aria-label='{title}']", script)) - {"e9ecf0"}


def test_choosing_an_emitter_changes_every_plot(show):
    page = show(scene_page())
    before = pictures(page)
    assert len(before) == 8
    assert len(colours(page, "Frequency")) == 10
    page.click("#emitters tbody tr:nth-child(3)")
    assert changed(before, pictures(page)) == set(before)
    assert len(colours(page, "Frequency") - {DIMMED}) == 1
    expect(page.locator("#detail h2")).to_have_text("Emitter 4")
    expect(page.locator("#detail canvas")).to_have_count(4)
    page.keyboard.press("Escape")
    assert pictures(page) == before
    page.click("#unassigned")
    assert colours(page, "Frequency") == {INK}


def test_names_are_shown_as_typed(show):
    html = scene_page()
    assert "someone" not in html
    page = show(html)
    expect(page.locator("h1")).to_have_text("Emitters in <!--<script>.csv")
    expect(page.locator(".notes li")).to_have_text(HOSTILE)
    page.fill("#search", HOSTILE)
    page.locator("#emitters tbody tr:visible").click()
    expect(page.locator("#detail h2")).to_have_text(f"Emitter 3: {HOSTILE}")
    expect(page.locator(".candidates td")).to_have_text([HOSTILE, "0.90", "pri", "pw"])
    assert page.locator("main b").count() == 0


def test_the_table_sorts_by_keyboard(show):
    page = show(scene_page())
    for descending in (False, True):
        page.get_by_role("button", name="Pulses", exact=True).press("Enter")
        cells = page.locator("#emitters td:nth-child(2)").all_inner_texts()
        counts = [int(cell.replace(",", "")) for cell in cells]
        assert counts == sorted(counts, reverse=descending)


def test_zoom_is_linked_by_keyboard_and_by_mouse(show):
    page = show(scene_page())
    before = pictures(page)
    plot = page.locator("#plots canvas[aria-label='Amplitude']")
    plot.press("+")
    assert changed(before, pictures(page)) == set(before)
    plot.press("0")
    assert pictures(page) == before
    box = plot.bounding_box()
    page.mouse.move(box["x"] + 200, box["y"] + 20)
    page.mouse.down()
    page.mouse.move(box["x"] + 200, box["y"] + 80)
    page.mouse.up()
    assert changed(before, pictures(page)) == {"Amplitude"}
    page.click("#reset")
    assert pictures(page) == before


def test_a_pulse_can_be_pointed_at_and_clicked(show):
    pulses = Pulses.of([0, 500, 1000], rf_mhz=[9000, 9410.5, 9821])
    emitter = Emitter(id=7, pulses=1, first_toa_us=500, last_toa_us=500)
    page = show(render_page(Reading(rows=3), [emitter], [pulses], np.array([-1, 7, -1])))
    plot = page.locator("#plots canvas[aria-label='Frequency']")
    box = plot.bounding_box()
    middle = {"x": box["width"] / 2 + 26, "y": box["height"] / 2 - 14}  # between the margins
    plot.hover(position=middle)
    expect(page.locator("#tip")).to_have_text("Emitter 7 Time: 500 µs Frequency: 9410.5 MHz")
    plot.click(position=middle)
    expect(page.locator("#emitters tbody tr")).to_have_attribute("aria-current", "true")


def test_the_truth_shows_what_was_merged_and_missed(show):
    page = show(scene_page(with_truth=True))
    faults = page.locator("#matches tr:has(.fault)")
    rows = [text.split()[:2] for text in faults.all_inner_texts()]
    assert ["<i>2", "missed"] in rows
    assert {name for name, outcome in rows if outcome == "merged"} <= {"<i>0", "<i>1"}
    faults.filter(has_text="missed").click()
    assert colours(page, "Frequency") == {DIMMED, INK}
    page.select_option("#choice", "emitter:0")
    page.check("#by-truth")
    assert len(colours(page, "Frequency") - {DIMMED}) == 2


def test_a_phone_needs_no_sideways_scrolling_and_print_has_every_row(show):
    page = show(scene_page(with_truth=True))
    page.set_viewport_size({"width": 360, "height": 700})
    page.select_option("#choice", "emitter:1")
    settle(page)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.emulate_media(media="print")
    assert page.eval_on_selector_all(
        ".scroller", "s => s.every(e => e.scrollHeight <= e.clientHeight)"
    )


def test_an_analysis_shows_each_mode_with_its_fitted_pattern(show, tmp_path):
    pdwkit.analyze(simulate(HARBOUR, pulses=40_000), group_by="name").save(tmp_path / "out")
    page = show((tmp_path / "out" / "report.html").read_text(encoding="utf-8"))
    page.locator("#emitters tr", has_text="Ferry").click()
    sentences = []
    for mode in (0, 1):
        page.select_option("#detail select", index=mode)
        sentences.append(page.inner_text(".sentence").split(",")[0])
        expect(page.locator("#detail figcaption").first).to_contain_text("line: fitted pattern")
    assert sorted(sentences) == ["Stable interval 1.25 ms", "Stable interval 480 µs"]


def test_a_rotating_radar_opens_on_one_pass(show, tmp_path):
    sent_us = np.cumsum(np.resize([2500.0, 2800.0, 3100.0], 30_000))
    heard_us = sent_us[sent_us % 12.345e6 < 120_000]
    pdwkit.analyze({"toa_us": heard_us, "one": 0 * heard_us}, group_by="one").save(tmp_path / "out")
    page = show((tmp_path / "out" / "report.html").read_text(encoding="utf-8"))
    page.click("#emitters tbody tr")
    settle(page)
    # Two passes would leave the middle of the plot empty, but for its grid.
    script = """c => new Set(new Uint32Array(
        c.getContext("2d").getImageData(c.width / 2, 7, 60, c.height - 45).data.buffer)).size"""
    assert page.eval_on_selector("#detail canvas", script) > 10


def test_a_capture_of_times_alone_plots_intervals(show):
    page = show(scene_page(features=()))
    assert list(pictures(page)) == ["On the air", "Interval since the emitter's last pulse"]


@pytest.mark.parametrize(
    ("rows", "text"), [(0, "no usable pulses"), (1, "No emitter"), (50, "No emitter")]
)
def test_a_capture_with_no_emitter_says_so(show, rows, text):
    pulses = Pulses.of(np.arange(rows), rf_mhz=0.0, pw_us=0.0)
    page = show(render_page(Reading(rows=rows), [], [pulses], np.full(rows, -1)))
    expect(page.locator("main > .empty")).to_contain_text(text)
    if rows:
        assert INK in colours(page, "Frequency")
