import numpy as np
import pytest

from pdwkit.emitters import Emitter, Mode
from pdwkit.pulses import RF, Pulses
from pdwkit.report.sampling import OVERVIEW_PULSES, TIME_BINS, sample

ROWS = 600_000
RARE = [17, 300_000, 599_000]


@pytest.fixture(scope="module")
def capture():
    """A dense emitter that hops over four channels, two others, and one of three pulses."""
    rng = np.random.default_rng(0)
    labels = rng.choice([5, 2, -1], ROWS, p=[0.7, 0.05, 0.25])
    labels[200_000:400_000][labels[200_000:400_000] == 2] = -1
    labels[250_000] = 2
    labels[RARE] = 9
    pulses = Pulses.of(np.cumsum(rng.exponential(5, ROWS)), rf_mhz=np.cumsum(labels == 5) % 4)
    emitters = []
    for number in (5, 2, 9):
        own = pulses.toa_us[labels == number]
        times = {"pulses": len(own), "first_toa_us": own[0], "last_toa_us": own[-1]}
        modes = (Mode(**times, spans_us=((0, 1e3), (2e6, 3e6))), Mode(**times)) * (number == 5)
        emitters.append(Emitter(id=number, **times, modes=modes, scan_period_us=1e5))
    return pulses, labels, emitters


def sampled(capture, truth=None):
    pulses, labels, emitters = capture
    batches = (pulses[start : start + 50_001] for start in range(0, ROWS, 50_001))
    return sample(emitters, int((labels < 0).sum()), batches, labels, truth)


def test_thinning_keeps_small_emitters_whole_and_large_ones_even(capture):
    _, labels, _ = capture
    drawn = sampled(capture)
    assert len(set(drawn.pulses.rows)) == len(drawn.pulses) == pytest.approx(OVERVIEW_PULSES, abs=4)
    assert (np.array([5, 2, 9, -1])[drawn.slots] == labels[drawn.pulses.rows]).all()
    assert drawn.pulses.rows[drawn.slots == 2].tolist() == RARE
    assert (drawn.slots == 1).sum() == (labels == 2).sum()
    channels = np.bincount(drawn.pulses.features[drawn.slots == 0, RF].astype(int))
    assert channels == pytest.approx(channels.mean(), rel=0.05)


def test_intervals_and_timeline_are_those_of_the_whole_capture(capture):
    pulses, labels, emitters = capture
    drawn = sampled(capture)
    for slot, emitter in enumerate(emitters):
        own = pulses[labels == emitter.id]
        intervals = np.full(ROWS, np.nan)
        intervals[own.rows[1:]] = np.diff(own.toa_us)
        kept = drawn.slots == slot
        np.testing.assert_array_equal(drawn.intervals_us[kept], intervals[drawn.pulses.rows[kept]])
        heard = np.histogram(own.toa_us, TIME_BINS, drawn.span_us)[0] > 0
        assert (drawn.on_air[:, slot] == heard).all()


def test_runs_are_consecutive_pulses_of_a_modes_longest_span(capture):
    pulses, labels, _ = capture
    drawn = sampled(capture)
    expected = pulses.rows[(labels == 5) & (pulses.toa_us >= 2e6)][:1000]
    assert drawn.runs[0][0].rows.tolist() == expected.tolist()
    assert drawn.runs[2][0].rows.tolist() == RARE
    assert list(drawn.scans) == [0]
    assert np.ptp(drawn.scans[0].toa_us) == pytest.approx(3e5, rel=0.15)


def test_a_true_emitter_lost_in_a_large_one_is_still_drawn(capture):
    _, labels, _ = capture
    truth = (labels >= 0).astype(np.int64)
    lost = np.flatnonzero(labels == 5)[[10, 2000, 90_000]]
    truth[lost] = 2
    assert set(lost) <= set(sampled(capture, truth).pulses.rows)
