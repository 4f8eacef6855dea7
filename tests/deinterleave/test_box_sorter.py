import numpy as np
from sklearn.metrics import adjusted_rand_score

from pdwkit.deinterleave.carry_over import CarryOver, batch_trains, reach_of
from pdwkit.deinterleave.sorter import Sorter
from pdwkit.simulate import simulate
from tests.deinterleave.captures import as_pulses, cycle, emitter, final_labels, mix, noise

THRESHOLDS = {"rf": 20, "pw": 0.5, "pa": 4, "aoa": 5}


def test_the_papers_scene():
    pulses, truth = as_pulses(simulate("paper", 5))
    labels = final_labels(pulses, Sorter.by_box({}, 64, 3000))
    assert labels.max() == 42
    assert adjusted_rand_score(truth, labels) == 1


def test_a_slow_emitter_is_carried_until_it_makes_a_train_and_its_tail_joins_it():
    rng = np.random.default_rng(0)
    fast, slow = emitter(rng, cycle(rng, [10.0], 3e5)), emitter(rng, cycle(rng, [2e3], 3e5), rf=3e3)
    pulses, truth = mix([fast, slow])
    sizes = [len(train) for trains in batch_trains([pulses], THRESHOLDS) for train in trains]
    assert min(sizes) >= 64
    assert sum(sizes) < len(pulses)
    assert np.array_equal(final_labels(pulses, Sorter.by_box(THRESHOLDS, 64, 3000)), truth)


def test_an_id_follows_a_bearing_round_north_and_pulses_with_a_blank_join_it():
    rng = np.random.default_rng(0)
    times = cycle(rng, [100.0], 3e6)
    pulses, _ = mix([emitter(rng, times, aoa=340 + times * 1.5e-5)])
    pulses.features[::7, 1] = np.nan
    assert not final_labels(pulses, Sorter.by_box(THRESHOLDS, 64, 3000)).any()


def test_noise_does_not_pile_up():
    pulses, _ = mix([], noise(np.random.default_rng(0), 40_000, 1e6))
    by_age = CarryOver(reach_of(THRESHOLDS), 64, max_batches=3)
    by_size = CarryOver(reach_of(THRESHOLDS), 64, max_pulses=2500)
    for start in range(0, len(pulses), 1000):
        for carry_over in (by_age, by_size):
            assert (carry_over.push(pulses[start : start + 1000])[1] == -1).all()
    assert (len(by_age.waiting), len(by_size.waiting)) == (3000, 2500)
