"""The pulses in a window of samples, with overlapping ones taken apart where that can be done."""

import math
from dataclasses import dataclass, replace

import numpy as np

from pdwkit.arrays import FloatArray, IntArray
from pdwkit.extract import measure as m
from pdwkit.extract import tones
from pdwkit.extract.floor import quiet_level
from pdwkit.extract.raw import CELL, FLOOR, Levels, find_regions
from pdwkit.extract.samples import Encoding, Window

# Pulses joined only by what lies 26 dB under them, such as their own tails, are separate.
_JOINING_POWER = 1 / 400
# Samples next to a pulse's edge, which belong to neither it nor its surroundings.
_EDGE_SAMPLES = 3
# One half of a slow edge or a tail has over this many times the power of the other.
_FADING = 2.0


@dataclass(frozen=True)
class Search:
    """Samples, and what is known of their noise: the floor and correlation of each segment."""

    window: Window
    noise: FloatArray
    encoding: Encoding
    levels: Levels

    def regions(self, cell: int, taken_to: int, known_to: int) -> tuple[IntArray, int]:
        """Return the regions that `find_regions` finds, and the cell to go on from."""
        found = np.empty((max(known_to // CELL - cell, 0), 2), np.int64)
        samples = self.window.values, self.levels, self.window.cells
        count, cell = find_regions(*samples, self.noise, cell, taken_to, known_to, found)
        return found[:count].copy(), cell

    def pulses(self, regions: IntArray) -> FloatArray:
        """Measure the regions, in order. One that holds several pulses gives a row for each."""
        rows = self._measure(regions)
        tangled = np.flatnonzero(rows[:, m.TANGLED])
        if not len(tangled):
            return rows
        parts = [self._untangle(int(regions[n, 0]), int(regions[n, 1]), rows[n]) for n in tangled]
        rows = np.concatenate([rows[rows[:, m.TANGLED] == 0], *parts])
        return rows[rows[:, m.START].argsort(kind="stable")]

    def _measure(self, regions: IntArray) -> FloatArray:
        return m.measure(self.window, self.levels, self.noise, regions)

    def _untangle(self, first: int, last: int, whole: FloatArray) -> FloatArray:
        for method in (self._as_tones, self._as_layers):
            if (rows := method(first, last, whole)) is not None:
                return rows
        return whole[np.newaxis]

    def _as_tones(self, first: int, last: int, whole: FloatArray) -> FloatArray | None:
        """Part pulses of any strengths, if each keeps to a frequency of its own."""
        # Clipping mixes tones, so that they no longer add up.
        if self.encoding.is_clipped(whole[m.REACH], whole[m.POWER]):
            return None
        iq, _ = self.window.samples(self.levels, [(first, last)])
        fitted = tones.fit_tones(iq.view(np.complex64), whole[m.FLOOR])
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
        raised = replace(self, noise=self.noise.copy())
        raised.noise[:, FLOOR] = floor
        end = min(last + m.SURROUNDINGS // 2, len(self.window))
        regions = raised.regions(first // CELL, first, end)[0]
        rows = raised._measure(regions[regions[:, 0] < last])
        rows = rows[rows[:, m.VERDICT] == m.PULSE]
        if not len(rows):
            return None
        rows[:, m.FLOOR] = whole[m.FLOOR]
        rows[:, m.POWER] += floor - base
        under = self._underneath(first, last, rows)
        if under is not None:
            rows[:, m.TANGLED] = 1
        return np.concatenate([rows] if under is None else [rows, under])

    def _underneath(self, first: int, last: int, above: FloatArray) -> FloatArray | None:
        """Return the weaker pulse that shows between stronger ones, or None if none does."""
        starts = np.append(first, above[:, m.STOP] + _EDGE_SAMPLES).astype(np.int64)
        stops = np.append(above[:, m.START] - _EDGE_SAMPLES + 1, last).astype(np.int64)
        lengths = stops - starts
        clear = int(lengths.argmax())
        if lengths[clear] < CELL:
            return None
        row = self._measure(np.array([[starts[clear], stops[clear]]]))
        _, power = self.window.samples(self.levels, [(starts[clear], stops[clear])])
        early, late = (half.mean() for half in np.array_split(power, 2))
        fades = max(early, late) > _FADING * min(early, late)
        if row[0, m.VERDICT] != m.PULSE or row[0, m.TANGLED] or fades:
            return None
        if lengths[0] < CELL / 2:
            return row[:0]  # its arrival is hidden
        row[0, m.START], row[0, m.STOP], row[0, m.TANGLED] = first - 0.5, last - 0.5, 1
        ends = self._measure(np.array([[max(first, last - CELL), last]]))
        row[0, m.CUT] = first == 0 or lengths[-1] < CELL / 2 or ends[0, m.CUT]
        return row
