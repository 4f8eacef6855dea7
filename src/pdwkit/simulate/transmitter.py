"""An emitter's pulses as they reach the receiver, before any loss or noise."""

from collections.abc import Iterator

import numpy as np

from pdwkit.arrays import FloatArray
from pdwkit.pulses import FULL_CIRCLE_DEG
from pdwkit.simulate.modes import US_PER_S
from pdwkit.simulate.population import Beam, TrueEmitter

# With these, a beam of either shape is 3 dB down at half its width.
_GAUSSIAN_FALL_DB = 12.0
_SINC_NULLS_A_WIDTH = 0.886


class Transmitter:
    """Sends an emitter's pulses, a stretch of time after another."""

    def __init__(self, emitter: TrueEmitter) -> None:
        self.emitter = emitter
        self.next_us = emitter.start_us
        self._sent = 0
        self._mode = 0
        self._index = 0
        self._mode_start_us = emitter.start_us

    @property
    def finished(self) -> bool:
        """Whether it has sent its last pulse."""
        return self.next_us >= self.emitter.stop_us or self._sent >= self.emitter.pulses

    def until(self, end_us: float) -> Iterator[tuple[int, FloatArray]]:
        """Yield runs of pulses: the mode's number, and rows of time and each of `FEATURES`."""
        emitter = self.emitter
        while self.next_us < end_us and not self.finished:
            mode = emitter.modes[self._mode]
            mode_end_us = self._mode_start_us + mode.lasts_us
            stop_us = min(end_us, mode_end_us, emitter.stop_us)
            wanted = min(
                (stop_us - self.next_us) / mode.mean_interval_us * 1.05 + 32,
                emitter.pulses - self._sent,
                mode.lasts_pulses - self._index,
            )
            index = np.arange(self._index, self._index + int(wanted))
            times = self.next_us + np.concatenate([[0.0], np.cumsum(mode.intervals_us(index))])
            count = max(int(np.searchsorted(times[:-1], stop_us)), 1)
            index, toa_us = index[:count], times[:count]
            pa_db = emitter.pa_db + _gain_db(emitter.beam, toa_us)
            turned_deg = emitter.aoa_deg_per_s * (toa_us - emitter.start_us) / US_PER_S
            rows = [toa_us, mode.rf.at(index), mode.pw.at(index), pa_db]
            yield self._mode, np.array([*rows, emitter.aoa_deg + turned_deg])

            self.next_us = float(times[count])
            self._sent += count
            self._index += count
            if self.next_us >= mode_end_us or self._index >= mode.lasts_pulses:
                self._mode = (self._mode + 1) % len(emitter.modes)
                self._index, self._mode_start_us = 0, self.next_us


def _gain_db(beam: Beam | None, toa_us: FloatArray) -> FloatArray:
    if beam is None:
        return np.zeros(len(toa_us))
    turns = toa_us / beam.period_us + beam.phase
    widths_off = (turns - np.rint(turns)) * (FULL_CIRCLE_DEG / beam.width_deg)
    if beam.shape == "gaussian":
        return np.maximum(-_GAUSSIAN_FALL_DB * widths_off**2, beam.sidelobe_db)
    field = np.abs(np.sinc(_SINC_NULLS_A_WIDTH * widths_off))
    return np.asarray(20 * np.log10(np.maximum(field, 10 ** (beam.sidelobe_db / 20))))
