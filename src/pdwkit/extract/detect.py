"""The pulses in a window of samples, with overlapping ones taken apart where that can be done."""

import math
from dataclasses import dataclass, replace

import numpy as np

from pdwkit.arrays import FloatArray, IntArray
from pdwkit.extract import measure as m
from pdwkit.extract import tones
from pdwkit.extract.floor import SEGMENT, quiet_level
from pdwkit.extract.regions import find_regions
from pdwkit.extract.samples import CELL, Window

# A pulse may straddle two cells, so a cell starts a region somewhat under the noise's ceiling.
_TRIGGER_SHARE = 0.65
# Pulses joined only by what lies 26 dB under them, such as their own tails, are separate.
_JOINING_POWER = 1 / 400
# Samples next to a pulse's edge, which belong to neither it nor its surroundings.
_EDGE_SAMPLES = 3


@dataclass(frozen=True)
class Search:
    """Samples, and what is known of their noise: a floor for each segment, and its correlation."""

    window: Window
    floors: FloatArray
    correlation: float
    dc: tuple[float, float]

    def regions(self, cell: int, taken_to: int, known_to: int) -> tuple[IntArray, int]:
        """Return the regions that `find_regions` finds, and the cell to go on from."""
        found = np.empty((max(known_to // CELL - cell, 0), 2), np.int64)
        trigger = _TRIGGER_SHARE * m.noise_ceiling(float(CELL), self.correlation)
        noise = (self.floors, self.correlation, trigger)
        count, cell = find_regions(
            self.window.power, self.window.cells, *noise, cell, taken_to, known_to, found
        )
        return found[:count], cell

    def pulses(self, regions: IntArray) -> FloatArray:
        """Measure the regions, in order. One that holds several pulses gives a row for each."""
        rows = self._measure(regions)
        tangled = np.flatnonzero(rows[:, m.TANGLED])
        if not len(tangled):
            return rows
        parts = [self._untangle(*regions[n].tolist(), rows[n]) for n in tangled]
        rows = np.concatenate([rows[rows[:, m.TANGLED] == 0], *parts])
        return rows[rows[:, m.START].argsort(kind="stable")]

    def _measure(self, regions: IntArray) -> FloatArray:
        return m.measure(self.window, self.floors, self.correlation, self.dc, regions)

    def _untangle(self, first: int, last: int, whole: FloatArray) -> FloatArray:
        for method in (self._as_tones, self._as_layers):
            if (rows := method(first, last, whole)) is not None:
                return rows
        return whole[np.newaxis]

    def _as_tones(self, first: int, last: int, whole: FloatArray) -> FloatArray | None:
        """Part pulses of any strengths, if each keeps to a frequency of its own."""
        samples = self.window.iq[2 * first : 2 * last].view(np.complex64)
        fitted = tones.fit_tones(samples, whole[m.FLOOR])
        if fitted is None:
            return None
        rows = np.array([whole] * len(fitted))
        for row, (start, stop, omega, real, imaginary) in zip(rows, fitted.tolist(), strict=True):
            row[m.START], row[m.STOP] = first + start - 0.5, first + stop - 0.5
            row[m.POWER], row[m.VERDICT] = real**2 + imaginary**2, m.PULSE
            row[m.FREQUENCY], row[m.SWEEP] = math.remainder(omega, 2 * math.pi), 0
            row[m.CUT] = first + start == 0 or first + stop == len(self.window)
        return rows

    def _as_layers(self, first: int, last: int, whole: FloatArray) -> FloatArray | None:
        """Part strong pulses of any kind from what they stand on, by taking that for the floor."""
        cell = -(-first // CELL)
        cells = self.window.cells[cell : last // CELL]
        if len(cells) < 2:
            return None
        base = quiet_level(cells, 0.0, 1 + len(cells) // 32)[0]
        floor = max(base, _JOINING_POWER * float(cells.max()), whole[m.FLOOR])
        raised = replace(self, floors=np.full(len(self.window) // SEGMENT + 1, floor))
        end = min(last + m.SURROUNDINGS // 2, len(self.window))
        regions = raised.regions(first // CELL, first, end)[0]
        rows = raised._measure(regions[regions[:, 0] < last])
        rows = rows[rows[:, m.VERDICT] == m.PULSE]
        if not len(rows):
            return None
        rows[:, m.FLOOR] = whole[m.FLOOR]
        rows[:, m.POWER] += floor - base
        under = self._underneath(first, last, rows)
        if under is None:
            return rows
        rows[:, m.TANGLED] = 1
        return np.concatenate([rows, under])

    def _underneath(self, first: int, last: int, above: FloatArray) -> FloatArray | None:
        """Return the weaker pulse that shows between stronger ones, or None if none does."""
        starts = np.append(first, above[:, m.STOP] + _EDGE_SAMPLES).astype(np.int64)
        stops = np.append(above[:, m.START] - _EDGE_SAMPLES + 1, last).astype(np.int64)
        lengths = stops - starts
        clear = int(lengths.argmax())
        if lengths[clear] < CELL:
            return None
        row = self._measure(np.array([[starts[clear], stops[clear]]]))
        seen = row[0, m.STOP] - row[0, m.START]
        # A tail fades, so that only a part of it is over half its own height.
        if row[0, m.VERDICT] != m.PULSE or row[0, m.TANGLED] or seen < 0.8 * lengths[clear]:
            return None
        if lengths[0] < CELL / 2:
            return row[:0]  # its arrival is hidden
        row[0, m.START], row[0, m.STOP], row[0, m.TANGLED] = first - 0.5, last - 0.5, 1
        ends = self._measure(np.array([[max(first, last - CELL), last]]))
        row[0, m.CUT] = first == 0 or lengths[-1] < CELL / 2 or ends[0, m.CUT]
        return row
